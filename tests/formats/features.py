"""A second project for each format from 2 on, which uses every feature that stores a kind of record of its own.

It is saved with work left undone, so that records which last only moments are there too. Its secrets are all fake.
"""

import json
import shutil
from contextlib import closing, contextmanager
from types import SimpleNamespace
from unittest.mock import Mock, patch

from tests.support import apps, talk
from tests.support.console import call
from tests.support.models import open_model, says
from tests.support.oauth import CLIENT_SECRET, open_provider, sign_in
from tests.support.phones import LAT, LON, Phone
from tests.support.servers import Reply, open_server
from tests.support.slack import ME, ROOM, Slack
from tests.support.tables import stored_rows
from tests.support.world import SECRET, open_world
from wakeful.backends.local.sqlite import SqliteTable
from wakeful.backends.table import Expect, Key, Put, Unavailable
from wakeful.catalog.time.times import parse_time
from wakeful.control.console.submissions import Submissions
from wakeful.control.console.viewing import Done
from wakeful.kernel.runs.callbacks import Callback
from wakeful.machines.local import LocalMachines
from wakeful.triggers import hooks

FOLDER = "features"
SUMMARY = "Ann is planning a trip to Kyoto."
LARGE = 17_000  # characters, which is too many for an item
SESSION, FORM = "a console session's secret", "0" * 32
SHOPS = {"elements": [{"type": "node", "id": 1, "lat": LAT, "lon": LON, "tags": {"shop": "supermarket"}}]}
# Paths of the admin API whose answers are saved.
VIEWS = (
    "automations/a/keep/state",
    "connections",
    "conversations",
    "grants",
    "logins",
    "machines",
    "schedules",
    "spend",
    "workspaces",
)

ECHO = "def handler(input): return {'output': input}"
AUTOMATIONS = {
    "a/keep": ("def handler(ctx, input): ctx.state.set('large', input)", {}),
    "a/count": (
        """
        def handler(ctx, input):
            heard = [*(input or []), ctx.wait_for("counted", "30d", match={"counts": True})["n"]]
            return {"output": heard} if len(heard) == 3 else ctx.restart(heard)
        """,
        {},
    ),
    "a/job": ("def handler(ctx): return {'output': ctx.callback('30d').wait()}", {}),
    "a/follow": ("def handler(ctx): ctx.sleep('30d')", {"cancelOn": [{"event": "dropped", "same": {"id": "id"}}]}),
    "a/loop": ("def handler(ctx): ctx.emit('again')", {"triggers": [{"kind": "event", "name": "again"}]}),
    "a/paced": (ECHO, {"throttle": {"limit": 1, "period": "1m"}}),
    "a/batch": (ECHO, {"triggers": [{"kind": "webhook", "secret": "hook"}], "batch": {"size": 9, "period": "1h"}}),
    "a/reply": (ECHO, {"triggers": [{"kind": "webhook", "secret": "hook", "reply": {"wait": "1s"}}]}),
    "a/bread": (ECHO, {"triggers": [{"kind": "location", "category": "grocery", "once": True}]}),
    "a/call": (apps.CALLER, {"requires": {"tools": ["get_time", "machine_*"]}}),
    "a/echo": (ECHO, {"triggers": [{"kind": "event", "name": "echoed"}]}),
}


@contextmanager
def _open(folder, store=None):
    """A world, with a stand-in for each service that it talks to."""
    with (
        open_world(folder, store) as world,
        open_model() as model,
        open_server() as slack,
        open_server() as collector,
        open_server() as overpass,
    ):
        machines = LocalMachines(folder / "machines")
        world.rewire(machines=lambda: machines, base_url="https://wakeful.example")
        world.peers = SimpleNamespace(model=model, slack=Slack(slack), collector=collector, overpass=overpass)
        try:
            yield world
        finally:
            for id in machines.list():
                machines.stop(id)


def _configure(world, connection, **more):
    """The stand-ins' addresses differ from run to run, so wakeful.json is not saved."""
    settings = {
        "alerts": {"channel": "team"},
        "connections": {"calendar": connection},
        "location": {"poi": {"provider": "overpass", "url": world.peers.overpass.url}},
        "machines": {"box": {}},
        "models": {"default": world.peers.model.entry()},
        "channels": {"team": world.peers.slack.entry(agent="bo")},
        "policy": {"default": {"write": "allow"}, "rules": [{"tool": "get_time", "decision": "ask"}]},
    }
    world.write("wakeful.json", settings | more)
    world.peers.model.install(world)
    world.peers.slack.install(world, agent="bo")
    assert not world.kernel.catalog.faults, world.kernel.catalog.faults


def _tracing(world):
    return {"telemetry": {"otlp": {"url": world.peers.collector.url}}}


def emit(world, name, data=None, **more):
    call(world, "POST", "events", {"name": name, "data": data, **more})


def _use_automations(world):
    """Returns the runs' ids, by what each stands for."""
    runs = {name: world.run(f"a/{name}")["id"] for name in ("count", "job")}
    runs["follow"] = world.run("a/follow", {"id": 1})["id"]
    world.run("a/keep", "x" * LARGE)
    apps.write(world, "add", {"by": 5})
    emit(world, "counted", {"counts": True, "n": 1}, key="first")
    emit(world, "dropped", {"id": 2})
    emit(world, "again")
    world.advance("1s")
    runs["paced"] = [world.run("a/paced", number)["id"] for number in (1, 2)][-1]
    call(world, "POST", "automations/a/paced/pause")
    call(world, "POST", "schedules", {"run": "a/echo", "input": 7, "key": "yearly", "cronExpression": "0 0 1 1 *"})
    world.peers.overpass.script(Reply(200, SHOPS))
    Phone(world).walk(0)
    world.advance("1m")
    return runs


def _use_agents(world):
    world.rewire(seats=2)
    world.peers.model.script(says(SUMMARY))  # for every answer, and so for the summary too
    for number in range(7):
        talk.chat(world, f"Message {number}")
    talk.post(world, "Hello", ["miser"])  # which its budget refuses
    world.peers.slack.say(f"{ME} hello", chat=ROOM)
    world.run("a/call", ["get_time", {}])
    [approval] = call(world, "GET", "approvals")["items"]
    call(world, "POST", f"approvals/{approval['id']}/approve", {"always": True})
    call(world, "POST", "tools/machine_write/calls", {"args": {"machine": "box", "path": "note", "text": "Kept"}})
    world.advance()
    [machine] = call(world, "GET", "machines")["items"]
    call(world, "POST", f"machines/{machine['id']}/release")
    world.advance("1s")


def _operate(world):
    call(world, "POST", "workspaces", {"name": "sales"})
    call(world, "POST", "logins")
    call(world, "POST", "checkups")
    Submissions(world.store, SESSION).once(FORM, lambda: Done("It is done."))
    hooks.notice_deploy(world.kernel, "a release")


def _leave_undone(world):
    """The collector and the bus are down, and then no worker comes."""
    world.peers.collector.script(Reply(503))
    world.rewire(bus=Mock(put=Mock(side_effect=Unavailable("The bus is down."))))
    with patch("wakeful.kernel.notices.publications.logger"):  # its traceback would look like a failure to save
        runs = {"ended": world.run("a/echo")["id"]}
        world.advance("1s")
    runs["reply"] = world.post("a/reply", b"8")[1]["runId"]
    emit(world, "echoed", 9)
    world.post("a/batch", b"1", "first")
    commit = world.table.commit

    def contended(writes):
        return not any(each.key.partition.startswith("window#") for each in writes) and commit(writes)

    with patch.object(world.table, "commit", contended):
        world.post("a/batch", b"2", "set aside")
    return runs


def save(scratch, target):
    with _open(scratch, "sqlite") as world, open_provider(world.clock) as provider:
        world.kernel.secrets.set("hook", SECRET)
        world.kernel.secrets.set("client-secret", CLIENT_SECRET)
        world.write("agents/ada/agent.json", {"limits": {"contextMessages": 10}})
        world.write("agents/bo/agent.json", {})
        world.write("agents/miser/agent.json", {"budget": {"tokensPerDay": 1}})
        _configure(world, provider.connection())
        apps.shop(world)
        for handle, (source, manifest) in AUTOMATIONS.items():
            world.automation(handle, source, **manifest)
        sign_in(world, "calendar")
        runs = _use_automations(world)
        _use_agents(world)
        _operate(world)
        _configure(world, provider.connection(), **_tracing(world))
        runs |= _leave_undone(world)
        saved = {
            "now": world.clock.now().isoformat(),
            "connection": provider.connection(),
            "tokenEnd": provider.issued[0][-16:],
            "callback": world.store.get(Callback, Callback.key_of(runs["job"], 1)).path,
            "runs": runs,
            "shown": {view: call(world, "GET", view) for view in (*VIEWS, *(f"runs/{id}" for id in runs.values()))},
        }
    left_out = shutil.ignore_patterns("wakeful.json", "__pycache__", "*.lock")
    shutil.rmtree(scratch / "machines")  # the live ones. What they saved is among the blobs
    shutil.copytree(scratch, target, ignore=left_out)
    (target / "saved.json").write_text(json.dumps(saved, indent=1) + "\n")


@contextmanager
def restored(fixture, folder, store):
    """A world at the moment when the fixture was saved. `world.saved` is its saved.json."""
    copy = shutil.copytree(fixture, folder / "copy")
    with _open(folder / "world", store) as world:
        shutil.copytree(copy, world.folder, ignore=shutil.ignore_patterns("table*"), dirs_exist_ok=True)
        world.saved = json.loads((copy / "saved.json").read_text())
        world.clock.sleep((parse_time(world.saved["now"]) - world.clock.now()).total_seconds())
        with closing(SqliteTable(copy / "table.db", world.clock)) as table:
            keys = [Key(row["pk"], row["sk"]) for row in stored_rows(copy) if row["tally"] is None]
            for item in filter(None, map(table.get, keys)):
                assert world.table.commit([Put(item, Expect.ABSENT)])
        # A sign-in holds only for the address that it was made at. Its token is fresh, so nothing is sent there.
        _configure(world, world.saved["connection"], **_tracing(world))
        yield world
