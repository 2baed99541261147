"""Whatever a sandbox says, the worst that comes of it is that its own call or run fails."""

import json
from contextlib import contextmanager

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.apps import shop
from wakeful.kernel.runs.records import FORKS
from wakeful.kernel.sandboxes.pool import Trusted
from wakeful.sandbox.process import SandboxLost, read_message

JOB = "shop/job"
# A sound call of each kind: its name and its arguments.
CALLS = {
    "now": ("", {}),
    "step": ("work", {}),
    "runs.list": ("", {"status": "failed", "limit": 1}),
    "state.get": ("key", {}),
    "state.set": ("key", {"value": 1}),
    "state.delete": ("key", {}),
    "state.increment": ("count", {"by": 1}),
    "artifacts.put": ("file", {"text": "text"}),
    "artifacts.get": ("file", {"run_id": None}),
    "sleep": ("", {"duration": 0}),
    "emit": ("paid", {"data": 1}),
    "wait_for": ("paid", {"timeout": 0, "match": {}}),
    "invoke": ("child", {"inputs": []}),
    "start": ("child", {"input": 1, "key": "k", "at": "2030-01-01T00:00:00Z"}),
    "restart": ("", {"input": 1}),
    "callback": ("", {"timeout": 60}),
    "callback.wait": ("", {"node": 1}),
    "map": ("rows", {"count": 1, "checksum": 0, "limit": 1, "errors": "raise"}),
    "race": ("first", {"keys": ["a"]}),
    "tool": ("get_time", {"add_days": 1}),
    "approve": ("", {"question": "Go on?", "timeout": 60}),
    "ask": ("", {"question": "Which one?", "timeout": 60}),
    "denial_reason": ("", {}),
    "secret": ("key", {}),
    "agent": ("", {"prompt": "Hello", "schema": None, "tools": []}),
}
DB_CALLS = {
    "db.get": ("totals", {"id": "all"}),
    "db.list": ("totals", {"prefix": "", "after": None, "limit": 1, "reverse": False}),
    "db.put": ("totals", {"id": "all", "value": 1}),
    "db.delete": ("totals", {"id": "all"}),
}
RETURNED = {"type": "returned", "value": None, "reusable": False}
OTHER_MESSAGES = [
    RETURNED,
    {"type": "log", "level": "info", "message": "hello", "fields": {}},
    {"type": "stepped", "value": 1, "error": None, "exception": None},
    {"type": "ended", "branch": 1, "value": 1},
    {"type": "next"},
    {"type": "raised", "error": {"code": "c", "message": "m"}, "nodes": [1], "retry": False, "reusable": False},
]

ODD = [None, True, -1, 0.5, 10**400, 1e308, float("nan"), "", "é", "\0", "\ud800", "a/../b", "x" * 3000, [], {}]
DEEP = json.loads("[" * 600 + "]" * 600)
FIELDS = st.sampled_from(["", "\ud800", "code", "message", "type", "$ref", "base64", "a.b", "summary"])
VALUES = st.recursive(
    st.sampled_from(ODD), lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner), max_leaves=3
)
WRONG = [None, -1, 10**400, float("nan"), "\ud800", [[]], {"": {}}, DEEP]


class Script:
    """Stands in for a sandbox's process."""

    unread = False

    def __init__(self, messages):
        self.lines = [json.dumps(message).encode() for message in messages]

    def send(self, message):
        json.dumps(message)

    def receive(self, seconds):
        if not self.lines:
            raise SandboxLost("exited with status 0")
        return read_message(self.lines.pop(0))


def call(kind, **changes):
    name, args = (CALLS | DB_CALLS)[kind]
    return {"type": "call", "kind": kind, "name": name, "args": args, "step": None, **changes}


@pytest.fixture
def hear(world):
    """Runs a handler that says those things, and returns the run. The project has no model, and may send no request."""
    world.write("wakeful.json", {"policy": {"rules": [{"tool": "http_request", "decision": "deny"}]}})
    shop(world)
    world.automation("shop/child")
    world.automation(JOB, requires={"tools": ["*"]}, history={"keep": "all"})
    scripts = {}

    @contextmanager
    def lease(handle, environment=None):
        yield Trusted(Script([*scripts.get(handle, ()), RETURNED]), world.clock.now())

    def hear(*messages, action=()):
        scripts.update({JOB: messages, "app:shop": action})
        world.signals.clear()
        run = world.run(JOB)
        assert "Postponed" not in [signal.name for signal in world.signals], ascii([messages, action])[:500]
        assert run["status"] in ("succeeded", "failed", "waiting")
        return run

    world.kernel.sandboxes.lease = lease
    return hear


def has_failure(run):
    return run["status"] == "failed" or any(node["status"] == "failed" for node in run["nodes"])


def test_every_kind_of_call_is_tried_here(world):
    assert CALLS.keys() == {*world.kernel.operations(), *FORKS, "step"}


@pytest.mark.parametrize("kind", CALLS)
def test_no_argument_of_a_call_troubles_the_worker(hear, kind):
    hear(call(kind, args={}))
    hear(call(kind, args={"\ud800": DEEP}))
    for name in ("", "\0/../é", "\ud800"):
        hear(call(kind, name=name, step=name))
    for field in CALLS[kind][1]:
        for value in WRONG:
            hear(call(kind, args={**CALLS[kind][1], field: value}))


@pytest.mark.parametrize(
    ("kind", "args"),
    [
        ("runs.list", {"status": [], "limit": "1"}),
        ("state.increment", {"by": "1"}),
        ("state.set", {"value": float("nan")}),
        ("state.set", {"value": DEEP}),
        ("artifacts.put", {}),
        ("artifacts.put", {"text": 1}),
        ("artifacts.put", {"base64": "é"}),
        ("artifacts.put", {"base64": "!!!!"}),
        ("sleep", {"duration": []}),
        ("wait_for", {"timeout": 1, "match": []}),
        ("invoke", {}),
        ("invoke", {"inputs": "text"}),
        ("invoke", {"inputs": {"a": 1}}),
        ("tool", {"add_days": "1"}),
        ("approve", {"question": 1}),
        ("agent", {"prompt": ["Hello"]}),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_call_of_the_wrong_shape_fails(hear, kind, args):
    assert has_failure(hear(call(kind, args=args)))


@st.composite
def spoilt(draw, sound):
    """A sound message, with one field or argument replaced."""
    message = dict(draw(st.sampled_from(sound)))
    fields = message
    if message.get("args") and draw(st.integers(0, 3)):
        fields = message["args"] = dict(message["args"])
    fields[draw(st.sampled_from(list(fields)))] = draw(VALUES)
    return message


def talks(sound):
    return st.lists(st.sampled_from(sound) | spoilt(sound), min_size=1, max_size=3)


fuzzed = settings(max_examples=25, suppress_health_check=list(HealthCheck))


@fuzzed
@given(talks([*map(call, CALLS), *OTHER_MESSAGES]))
def test_no_talk_of_a_handler_troubles_the_worker(hear, messages):
    hear(*messages)


@fuzzed
@given(spoilt(OTHER_MESSAGES))
def test_no_report_on_a_step_troubles_the_worker(hear, report):
    hear(call("step"), report)


@fuzzed
@given(talks([*map(call, DB_CALLS), *OTHER_MESSAGES]))
def test_no_talk_of_an_action_troubles_the_worker(hear, messages):
    hear(call("tool", name="app_write", args={"app": "shop", "action": "add", "input": {}}), action=messages)


@fuzzed
@given(st.data())
def test_no_arguments_of_a_built_in_tool_trouble_the_worker(world, hear, data):
    name = data.draw(st.sampled_from(sorted(world.kernel.tools.built_in)))
    fields = world.kernel.tools.built_in[name].schema()["properties"]
    sound = {field: st.sampled_from(schema.get("enum", ["shop", 1])) for field, schema in fields.items()}
    args = data.draw(st.fixed_dictionaries({}, optional={field: each | VALUES for field, each in sound.items()}))
    hear(call("tool", name=name, args=args))
