"""Wakeful on AWS: the kernel that a function's environment describes, and the scheduler and worker functions."""

import logging
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from functools import cache, partial
from typing import Any

import boto3

from wakeful.backends.aws.clients import client, quick_session
from wakeful.backends.aws.eventbridge import EventBridgeBus
from wakeful.backends.aws.invocations import LONGEST_SECONDS, Invocations
from wakeful.backends.aws.sqs import copies_in, key_of, messages_in
from wakeful.backends.aws.sts import HandlerRole
from wakeful.backends.table import Unavailable
from wakeful.catalog.files.spending import Model
from wakeful.kernel.access.tools import no_machines
from wakeful.kernel.engine.kernel import Kernel
from wakeful.kernel.runs import seats
from wakeful.kernel.sandboxes.aws import no_credentials
from wakeful.kernel.sandboxes.pool import Sandboxes
from wakeful.machines.aws.microvms import MicroVms
from wakeful.runtime import deferred, due_items  # noqa: F401  # a function loads them as it starts, and not under a lease
from wakeful.runtime.aws_intake import Environment, Function, open_intake, start
from wakeful.runtime.health import PassRecorder, scheduling_since
from wakeful.runtime.reconcile import reconcile
from wakeful.runtime.sweep import Routes, sweep
from wakeful.runtime.wake import wake
from wakeful.runtime.wiring import wire
from wakeful.sandbox.process import Link, in_layers
from wakeful.substrate.store import Signals
from wakeful.triggers import hooks

WIND_DOWN_SECONDS = 10  # kept back from a worker's invocation, to hand its run over
TOO_LATE = timedelta(minutes=10)
DEAD_LETTER_MINUTES = 5  # between looks, as long as the alarm's period

logger = logging.getLogger(__name__)


def open_kernel() -> Kernel:
    return connect(*start())


def connect(env: Environment, signal: Signals) -> Kernel:
    boto3.setup_default_session(botocore_session=quick_session())
    intake, packages = open_intake(env, signal), env.packages or in_layers("wakeful_project_packages")
    role = env.handler_role and HandlerRole(lambda: client("sts"), env.handler_role, intake.store.clock)
    microvms = MicroVms(lambda: client("lambda-microvms", read_timeout=30), env.machine_image, intake.store.clock)
    return replace(
        wire(intake.store, intake.secrets, intake.catalog.root, Sandboxes(packages, _line_to(env)), env.stack_name),
        aws=role.environment if role else no_credentials,
        base_url=env.url,
        bus=EventBridgeBus(lambda: client("events"), env.endings_bus) if env.endings_bus else None,
        default_model=Model(id=f"bedrock/{env.default_model.removeprefix('bedrock/')}") if env.default_model else None,
        machines=(lambda: microvms) if env.machine_image else no_machines,
        seats=seats.among(env.urgent_concurrency),
        scheduling_since=partial(scheduling_since, intake.store),
    )


def scheduler_function() -> Function:
    env, signal = start()
    kernel = connect(env, signal)
    passes, routes, sqs = PassRecorder(kernel.store), Routes(), cache(lambda: client("sqs"))

    def tick(event: dict[str, Any], context: Any) -> None:
        try:
            late = sweep(kernel.store, routes=routes)
            passes.record()
        finally:  # second, so that a long reconciliation delays nothing that is due; it sends its own wake-ups
            reconcile(kernel)
        if env.release:
            hooks.notice_deploy(kernel, env.release)
        # Logged as errors, and so they raise the alarm for those: an alarm of their own would cost as much again.
        if late > TOO_LATE:
            logger.error("Overdue: work has waited %d minutes for a worker", late // timedelta(minutes=1))
        looks = env.dead_letter_queue_url and kernel.store.clock.now().minute % DEAD_LETTER_MINUTES == 0
        if looks and (count := messages_in(sqs(), env.dead_letter_queue_url)):
            logger.error("DeadLetters: the dead-letter queue holds about %d messages", count)

    return tick


def worker_function() -> Function:
    env, signal = start()
    kernel = connect(env, signal)
    urgent_queue = env.urgent_queue_url.rpartition("/")[2]

    def work(event: dict[str, Any], context: Any) -> dict[str, Any]:
        failures = []
        for message in event["Records"]:
            try:
                seconds = context.get_remaining_time_in_millis() / 1000 - WIND_DOWN_SECONDS
                urgent = bool(urgent_queue) and message.get("eventSourceARN", "").endswith(f":{urgent_queue}")
                body = message["body"]
                wake(kernel, key_of(body), seconds, resend=False, urgent=urgent, copies=copies_in(body))
            except (Unavailable, ValueError):
                logger.exception("A wake-up was not served")
                failures.append({"itemIdentifier": message["messageId"]})
        return {"batchItemFailures": failures}

    return work


def _line_to(env: Environment) -> Callable[[], Link] | None:
    # Made on first use. It never retries, which could run a step twice.
    invoker = cache(lambda: client("lambda", read_timeout=LONGEST_SECONDS, retries=False))
    function = env.sandbox_function
    return (lambda: Invocations(invoker(), function, tenants=env.sandbox_tenants)) if function else None
