"""The backends and the project that a function's environment names, and the ingress function, which needs no more."""

import logging
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from aws_lambda_powertools import Logger, single_metric
from botocore.session import Session
from pydantic import BaseModel, ConfigDict

from wakeful.backends.aws.clients import client, overlap, quick_session
from wakeful.backends.aws.dynamodb import DynamoTable
from wakeful.backends.aws.s3 import S3Blobs
from wakeful.backends.aws.sqs import SqsWakeups
from wakeful.backends.aws.ssm import SsmSecrets
from wakeful.catalog.matching import lookup
from wakeful.clock import SystemClock
from wakeful.kernel.intake import Intake, LiveCatalog
from wakeful.runtime import ingress
from wakeful.sandbox.process import in_layers
from wakeful.substrate.store import Signal, Signals, Store

Function = Callable[[dict[str, Any], Any], Any]

logger = logging.getLogger(__name__)


class Environment(BaseModel):
    model_config = ConfigDict(alias_generator=lambda name: f"WAKEFUL_{name.upper()}")

    table: str
    bucket: str
    queue_url: str
    urgent_queue_url: str = ""  # without one, the other queue takes everything
    worker_concurrency: int = 2
    urgent_concurrency: int = 0
    dead_letter_queue_url: str = ""
    secrets_prefix: str
    stack_name: str | None = None
    handler_role: str | None = None  # an ARN; only the worker may assume it
    machine_image: str = ""  # an ARN, if the stack has machines; only the worker may run it
    url: str | None = None
    sandbox_function: str | None = None
    sandbox_tenants: bool = False  # whether that function isolates tenants
    default_model: str = ""  # as Bedrock names it
    endings_bus: str = ""
    release: str = ""  # differs from one deploy to the next
    project: Path | None = None
    packages: Path | None = None


def start() -> tuple[Environment, Signals]:
    """A function's environment, and where its signals go."""
    Logger(service="wakeful")  # makes JSON of what any of our modules logs
    # Lambda's own format would mark a library's complaint, say of an MCP server that is down, as it marks a crash.
    for handler in logging.getLogger().handlers:
        handler.setFormatter(logging.Formatter("%(name)s: %(message)s\n"))
    return Environment.model_validate(dict(os.environ)), emit_metric


def open_intake(env: Environment, signal: Signals, session: Session | None = None) -> Intake:
    clock, client_of = SystemClock(), partial(client, session=session)
    urgent_queue_url = env.urgent_queue_url or env.queue_url
    store = Store(
        DynamoTable(client_of("dynamodb"), env.table, clock),
        S3Blobs(lambda: client_of("s3"), env.bucket),
        SqsWakeups(client_of("sqs"), {"urgent": urgent_queue_url, "ordinary": env.queue_url}, clock),
        clock,
        signal,
        overlap,
    )
    project = env.project or in_layers("wakeful_project") or Path("wakeful_project")
    secrets = SsmSecrets(client_of("ssm"), env.secrets_prefix, clock)
    # By default 4, which with the 5 workers leaves one of a new account's 10 Lambdas for all that is brief.
    return Intake(store, secrets, LiveCatalog(project, env.stack_name), open_requests=2 * env.worker_concurrency)


def ingress_function() -> Function:
    intake = open_intake(*start(), quick_session())

    def serve(event: Any, context: Any) -> dict[str, Any]:
        # A gateway fixes the top-level keys of its events, so no request can pass for one of EventBridge's.
        if isinstance(event, dict) and "requestContext" in event:
            return ingress.serve(intake, event)
        if lookup(event, "Records.0.eventSource") == "aws:ses":
            from wakeful.channels import mail

            return mail.receive(intake, event)
        from wakeful.triggers import eventbridge

        return eventbridge.receive(intake, event)

    return serve


def is_metric(signal: Signal) -> bool:
    """A metric is billed for each hour in which it has data, and an idle agent skips heartbeats all month."""
    return (signal.name, signal.about.get("trigger")) != ("FiringSkipped", "heartbeat")


def emit_metric(signal: Signal) -> None:
    """One line that is both a metric and a log entry. Handles and ids are no dimensions, each of which is billed."""
    if not is_metric(signal):
        logger.info(signal.name, extra=signal.about)
        return
    namespace = os.environ.get("POWERTOOLS_METRICS_NAMESPACE", "Wakeful")
    with single_metric(signal.name, signal.unit, signal.value, namespace=namespace) as metric:  # type: ignore[arg-type]
        for name, value in signal.about.items():
            metric.add_metadata(name, value)
