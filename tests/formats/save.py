"""`python -m tests.formats.save` saves the fixture of today's format. One that is released is never saved again."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from tests.formats import features
from tests.support.cli import Cli
from tests.support.models import KEY, calls, open_model, says
from tests.support.workers import SteppedWorker
from tests.support.world import SECRET, http_event, sign
from wakeful.catalog.time.times import parse_time
from wakeful.clock import FakeClock
from wakeful.kernel.operations import commands
from wakeful.kernel.runs.records import Run
from wakeful.runtime import ingress
from wakeful.runtime.local import open_local
from wakeful.substrate.store.records import FORMAT

RELEASED = 2  # the last format that users have. Raise it with each release that has a new one
NOW = "2030-01-01T09:00:30Z"

# Commands whose answers are saved, beside `runs show` for each run.
VIEWS = (
    "approvals list",
    "conversations show agent:aide",
    "memories list agent:aide",
    "mutations",
    "permissions list agent:ada",
    "schedules list",
    "spend --day 2030-01-01",
    "tokens list",
    "why shop/order",
)

ORDER = """\
    def handler(ctx, log, input):
        log.info("Ordered", item=input["item"])
        price = ctx.step("price", lambda: 0.1 + 0.2)
        ctx.artifacts.put("receipt.txt", f"1 × {input['item']}")
        ctx.step("large", lambda: "x" * 17_000)
        return {"summary": "Done", "output": [price, 10**30, ctx.state.increment("orders")]}
"""
NAP = """\
    def handler(ctx, input):
        began = ctx.now()
        ctx.sleep("1h" if input is None else input)
        return [began.year, ctx.state.increment("naps")]
"""
CHASE = """\
    def handler(ctx):
        return [ctx.state.increment("chased"), ctx.wait_for("paid", "30d", match={"order": 7})]
"""
RELAY = """\
    import uuid


    def handler(ctx):
        return [ctx.step(leg, lambda: uuid.uuid4().hex) for leg in ("first", "second", "third")]
"""


def point_at(model, cli):
    """The model's address is the one thing in the project that differs from run to run."""
    settings = {
        "models": {"default": model.entry(price={"input": 1, "output": 2})},
        "policy": {"rules": [{"tool": "get_time", "decision": "ask"}]},
    }
    (cli.project / "wakeful.json").write_text(json.dumps(settings))


def deliver(cli, delivery, later=timedelta()):
    """A signed webhook for shop/order. Returns ingress's answer."""
    clock, body = FakeClock(parse_time(NOW) + later), b'{"item": "tea"}'
    with open_local(cli.project, cli.data_dir, clock) as local:
        headers = sign(body, delivery, SECRET, int(clock.now().timestamp()))
        reply = ingress.serve(local.kernel, http_event("POST", "/webhooks/shop/order", headers, body))
        local.drain()
    return json.loads(reply["body"])


def _abandon(cli):
    """A run of shop/relay whose worker died between its second step and the record of it."""
    with open_local(cli.project, cli.data_dir, FakeClock(parse_time(NOW))) as local:
        run_id = commands.run_now(local.kernel, "shop/relay").activation.run_id
        worker = SteppedWorker(SimpleNamespace(kernel=local.kernel, store=local.kernel.store))
        worker.start(Run.key_of(run_id))
        worker.step(2)
        worker.die()
    return run_id


def _declare(cli):
    cli.automation("shop/relay", RELAY)
    cli.automation("shop/order", ORDER, triggers=[{"kind": "webhook", "secret": "shop-key"}])
    cli.automation("shop/misfit", "def handler():\n    return 1\n", outputSchema={"type": "string"})
    cli.automation("shop/nap", NAP, concurrency={"limit": 1})
    cli.automation("shop/chase", CHASE)
    cli.automation("shop/parent", 'def handler(ctx):\n    return ctx.invoke("chase")\n')
    cli.automation("shop/ask", 'def handler(ctx):\n    return ctx.approve("Ship it?", timeout="30d")\n')
    cli.automation("shop/daily", "def handler():\n    pass\n", triggers=[{"kind": "cron", "expr": "0 10 * * *"}])
    cli.automation("shop/paused", "def handler():\n    pass\n", triggers=[{"kind": "interval", "every": "1h"}])
    (cli.project / "agents/aide").mkdir(parents=True)
    (cli.project / "agents/aide/agent.json").write_text(json.dumps({"tools": ["get_time", "memory_*"]}))


def _use(cli, model):
    """Returns the runs' ids, by what each stands for."""
    cli("secrets", "set", "shop-key", stdin=SECRET)
    cli("secrets", "set", "model-key", stdin=KEY)
    cli("agents", "create", "ada")
    cli("permissions", "set", "ada", "app:shop", "rx")
    cli("tokens", "create", "ci", "--agent", "ada")
    cli("schedules", "pause", "shop/paused")
    cli("schedules", "create", "aide", "--instruction", "Thank them.", "--on", "shipped")
    runs = {
        "webhook": deliver(cli, "first")["runId"],
        "failed": cli.json("run", "shop/misfit", status=1)["id"],
        "cancelled": cli.json("runs", "cancel", cli.json("run", "shop/nap")["id"])["id"],
        "sleeping": cli.json("run", "shop/nap")["id"],
        "queued": cli.json("run", "shop/nap", "--input", "0")["id"],
        "parent": cli.json("run", "shop/parent")["id"],
        "child": cli.json("runs", "list", "shop/chase")[0]["id"],
        "question": cli.json("run", "shop/ask")["id"],
    }
    model.script(calls("memory_save", {"text": "Ada drinks tea."}), says("Noted."), calls("get_time"))
    runs["turn"] = cli.json("chat", "aide", "I drink tea.")["id"]
    runs["parked turn"] = cli.json("chat", "aide", "What time is it?")["id"]
    runs["sealed"] = cli.json("runs", "cancel", _abandon(cli))["id"]
    cli("tick")
    runs["abandoned"] = _abandon(cli)
    return runs


def main():
    target = Path(__file__).parent / str(FORMAT)
    if FORMAT <= RELEASED:
        sys.exit(f"Format {FORMAT} is released, and {target} stands for what users have stored. Raise FORMAT first.")
    with TemporaryDirectory() as scratch, open_model() as model:
        cli = Cli(Path(scratch))
        cli.environment["WAKEFUL_NOW"] = NOW
        _declare(cli)
        point_at(model, cli)
        runs = _use(cli, model)
        shown = {view: cli.json(*view.split()) for view in (*VIEWS, *(f"runs show {id}" for id in runs.values()))}
        with closing(sqlite3.connect(cli.data_dir / "table.sqlite")) as db:
            db.execute("VACUUM")
        shutil.rmtree(target, ignore_errors=True)
        # A data folder's .gitignore would keep the fixture out of git.
        left_out = shutil.ignore_patterns("wakeful.json", "__pycache__", ".gitignore", "*.lock")
        shutil.copytree(scratch, target, ignore=left_out)
    (target / "saved.json").write_text(json.dumps({"runs": runs, "shown": shown}, indent=1) + "\n")
    with TemporaryDirectory() as scratch:
        features.save(Path(scratch), target / features.FOLDER)


if __name__ == "__main__":
    main()
