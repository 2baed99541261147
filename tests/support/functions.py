"""The entry points in functions/, on moto, with events shaped as AWS's."""

import json
import runpy
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import pytest
from moto import mock_aws

from tests.support.dynamodb import create_table
from tests.support.world import SECRET, http_event, sign
from wakeful.backends.aws.clients import client
from wakeful.runtime import aws, aws_intake

FUNCTIONS = Path(__file__).parents[2] / "functions"
CONTEXT = SimpleNamespace(get_remaining_time_in_millis=lambda: 900_000)


class Request(NamedTuple):
    ended: float
    began: float
    operation: str


class Stack:
    def __init__(self, clock, queue_url, requests):
        self.clock, self.sqs, self.queue_url = clock, client("sqs"), queue_url
        self.requests = requests  # the functions' own, and not those that Lambda makes of the queue
        self.kernel = aws.open_kernel()
        self.handlers = {
            name: runpy.run_path(FUNCTIONS / name / "app.py")["handler"] for name in ("ingress", "scheduler", "worker")
        }

    def invoke(self, name, event):
        return self.handlers[name](event, CONTEXT)

    def post(self, handle, body, delivery="msg_1"):
        """The id of the run that a signed webhook starts."""
        headers = sign(body, delivery, SECRET, int(self.clock.now().timestamp()))
        response = self.invoke("ingress", http_event("POST", f"/webhooks/{handle}", headers, body))
        assert response["statusCode"] == 202, response
        return json.loads(response["body"])["runId"]

    def receive(self):
        """The next message, as Lambda would hand it to a worker."""
        response = self.sqs.receive_message(QueueUrl=self.queue_url)
        for message in response.get("Messages", []):
            self.sqs.delete_message(QueueUrl=self.queue_url, ReceiptHandle=message["ReceiptHandle"])
            return {"body": message["Body"]}
        return None

    def deliver(self, *messages):
        records = [{"messageId": str(number), **message} for number, message in enumerate(messages)]
        return self.invoke("worker", {"Records": records})["batchItemFailures"]

    def work(self):
        while message := self.receive():
            assert self.deliver(message) == []

    def delayed(self):
        name = "ApproximateNumberOfMessagesDelayed"
        return int(self.sqs.get_queue_attributes(QueueUrl=self.queue_url, AttributeNames=[name])["Attributes"][name])


@contextmanager
def on_moto(world):
    """The world's project, clock and sandboxes, with the secret `key`."""
    requests = []

    def watched(service, **options):
        def before(context, **_):
            context["began"] = time.time()

        def after(context, model, **_):
            requests.append(Request(time.time(), context["began"], model.name))

        made = client(service, **options)
        made.meta.events.register("before-call", before)
        made.meta.events.register("after-call", after)
        return made

    with pytest.MonkeyPatch.context() as patch, mock_aws():
        patch.setattr(aws_intake, "SystemClock", lambda: world.clock)
        patch.setattr(aws_intake, "client", watched)
        patch.setattr(aws, "Sandboxes", lambda *_: world.kernel.sandboxes)
        create_table(client("dynamodb"), "table")
        client("s3").create_bucket(Bucket="bucket")
        client("ssm").put_parameter(Name="/wakeful/test/key", Value=SECRET, Type="SecureString")
        queue_url = client("sqs").create_queue(QueueName="queue")["QueueUrl"]
        settings = {"TABLE": "table", "BUCKET": "bucket", "QUEUE_URL": queue_url, "SECRETS_PREFIX": "/wakeful/test/"}
        for name, value in {**settings, "PROJECT": str(world.project)}.items():
            patch.setenv(f"WAKEFUL_{name}", value)
        yield Stack(world.clock, queue_url, requests)
