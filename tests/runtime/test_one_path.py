"""Every kind of trigger, sent twice, gives one run, which meets the same gate and has a conversation."""

from collections.abc import Callable
from typing import NamedTuple, get_args

import pytest

from tests.support import ses, talk
from tests.support.models import calls, open_model
from tests.support.phones import LAT, LON, Phone
from tests.support.world import SECRET, http_event
from wakeful.agents import transcripts
from wakeful.backends.table import SHARDS, Range, due_partition
from wakeful.catalog.schemes import SchemeName
from wakeful.catalog.triggers import KINDS
from wakeful.channels import mail
from wakeful.kernel.events import events
from wakeful.runtime import ingress
from wakeful.runtime.wake import wake
from wakeful.triggers import eventbridge, hooks
from wakeful.triggers.schedules import commands
from wakeful.triggers.schedules.commands import backfill
from wakeful.triggers.schedules.tasks import TaskRequest
from wakeful.triggers.webhooks.senders import signed

JOB, ADA = "a/pay", "agent:ada"
SETTINGS = {
    "policy": {"rules": [{"tool": "pay", "decision": "ask"}]},
    "hooks": {"allow": [{"on": "gateway.start", "run": JOB}]},
    "location": {"places": {"shop": {"lat": LAT, "lon": LON}}},
    "channels": {"team": {"kind": "slack", "secret": "url", "inbound": {"agent": "ada", "secret": "key"}}},
}
MENTION = {
    "type": "event_callback",
    "event": {"type": "app_mention", "user": "U", "channel": "C", "ts": "1", "text": "Pay"},
}
BUS_EVENT = {"id": "e1", "source": "shop", "detail-type": "Ordered", "detail": {}}


class Case(NamedTuple):
    kind: str
    cause: Callable  # given the world, it returns what sends the trigger
    trigger: dict | None = None
    handle: str = JOB


def due_after(seconds, prepare=lambda world: None):
    """What is on the table is sent by its wake-up, so that is what comes twice."""

    def cause(world):
        prepare(world)
        world.clock.sleep(seconds)
        due = world.store.entries("due", map(due_partition, range(SHARDS)), Range(""))
        keys = [entry.key for entry in due]
        return lambda: [wake(world.kernel, key) for key in keys]

    return cause


def signed_post(scheme, path, body):
    def cause(world):
        request, secret = signed(scheme, body, "d1", "opened", SECRET, world.clock.now())
        world.kernel.secrets.set("key", secret)
        return lambda: ingress.serve(world.kernel, http_event("POST", path, request.headers, request.body))

    return cause


def webhook(scheme):
    body = {"discord": {"type": 2}, "slack": {"type": "event_callback"}}.get(scheme, {})
    return Case("webhook", signed_post(scheme, f"/webhooks/{JOB}", body), {"scheme": scheme, "secret": "key"})


def from_eventbridge(payload):
    return lambda world: lambda: eventbridge.receive(world.kernel, payload)


def by_mail(world):
    event = ses.received(world.store.blobs, ses.written("Pay"))
    return lambda: mail.receive(world.kernel, event)


def by_another(source, **manifest):
    def cause(world):
        world.automation("a/first", source, **manifest)
        return lambda: world.fire("a/first", key="once")

    return cause


def task(**when):
    return lambda world: commands.create(world.kernel, ADA, TaskRequest(instruction="Pay.", **when))


def heartbeat(world):
    world.write("agents/ada/HEARTBEAT.md", "Pay.")
    talk.declare(world, tools=["pay"], heartbeat={"every": "10m"})


def emit(world):
    world.store.transact(lambda change: events.emit(change, "paid", {}))


def arrive(world):
    phone = Phone(world)
    phone.walk(500)
    return lambda: phone.post(phone.fix())


def last_slot(world):
    slot = world.clock.now().replace(second=0)
    return lambda: backfill(world.kernel, JOB, slot, slot)


CASES = {
    "manual": Case("manual", lambda world: lambda: world.fire(JOB, key="once")),
    "cron": Case("cron", due_after(60), {"expr": "1 9 * * *"}),
    "backfill": Case("cron", last_slot, {"expr": "0 9 * * *"}),
    "interval": Case("interval", due_after(600), {"every": "10m"}),
    **{f"webhook {scheme}": webhook(scheme) for scheme in get_args(SchemeName)},
    "event": Case("event", due_after(0, emit), {"name": "paid"}),
    "bus event": Case("eventbridge", from_eventbridge(BUS_EVENT), {"source": "shop"}),
    "rule": Case("eventbridge", from_eventbridge({"fire": {"handle": JOB, "eventId": "e1"}})),
    "scheduler": Case(
        "eventbridge",
        from_eventbridge({"fire": {"handle": JOB, "schedule": "s", "scheduledTime": "2026-03-02T09:00Z"}}),
    ),
    "email": Case("email", by_mail, {"to": "example.com"}),
    "hook": Case("hook", lambda world: lambda: hooks.notice_deploy(world.kernel, "v1"), {"on": "gateway.start"}),
    "location": Case("location", arrive, {"place": "shop", "on": "enter"}),
    "invoke": Case("invoke", by_another("def handler(ctx): ctx.invoke('a/pay')")),
    "failure": Case("failure", by_another("def handler(): 1 / 0", onFailure=JOB)),
    "message": Case("message", lambda world: lambda: talk.post(world, "Pay", key="once"), handle=ADA),
    "chat": Case("message", signed_post("slack", "/webhooks/channel:team", MENTION), handle=ADA),
    "heartbeat": Case("heartbeat", due_after(600, heartbeat), handle=ADA),
    "task": Case("cron", due_after(60, task(cron_expression="1 9 * * *")), handle=ADA),
    "work signal": Case("signal", due_after(60, task(run_at="2026-03-02T09:01:00Z")), handle=ADA),
}


@pytest.fixture(scope="module")
def model():
    with open_model() as model:
        model.script(calls("pay", {"to": "ada"}))
        yield model


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_trigger_sent_twice_is_one_run_through_the_gate_in_a_conversation(world, model, case):
    world.write("wakeful.json", SETTINGS)
    model.install(world)
    talk.declare(world, tools=["pay"])
    triggers = [{"kind": case.kind, **case.trigger}] if case.trigger else []
    source = "def handler(ctx): ctx.tool('pay', {'to': 'ada'})"
    world.automation(JOB, source, requires={"tools": ["pay"]}, triggers=triggers)

    send = case.cause(world)
    for _ in range(2):
        send()
        world.advance()

    [run] = [world.show(each["id"]) for each in world.runs(case.handle)]
    [gate] = [node["gate"] for node in run["nodes"] if node["name"] == "pay" and node["gate"]]
    assert (run["trigger"]["kind"], gate["decision"], gate["rule"]) == (case.kind, "ask", "policy.rules[0]")
    assert (run["status"], world.pay.calls) == ("waiting", [])
    conversation = transcripts.require(world.kernel, run["conversationId"])
    assert run["id"] in [
        each.run_id for each in transcripts.latest(world.store, conversation, 10, lambda run: True).messages
    ]
    assert [each["runId"] for each in world.why(case.handle) if each["runId"]] == [run["id"]]


def test_the_table_has_every_kind_that_a_manifest_can_declare():
    declarable = set(KINDS.models)
    assert {case.trigger.get("kind", case.kind) for case in CASES.values() if case.trigger} == declarable
