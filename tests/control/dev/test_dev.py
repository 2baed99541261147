import json
import signal
import socket
import subprocess

import pytest

from tests.support.cli import HANGS_ONCE, is_alive, pid_in
from wakeful.clock import SystemClock
from wakeful.kernel.runs.records import Run
from wakeful.runtime.local import open_local


def test_dev_fires_schedules_and_picks_up_edits(cli):
    each_minute = [{"kind": "cron", "expr": "* * * * *"}]
    cli.automation("a/pulse", "def handler(): return {'summary': 'beat'}", triggers=each_minute)
    with cli.dev("--now", "2027-01-01T08:59:58Z") as dev:
        dev.said(r"a/pulse  cron  \w+  succeeded: beat")

        cli.automation("a/hook", trigers=[])
        dev.said(r"Fault: .*trigers")
        cli.automation("a/hook", triggers=[{"kind": "webhook", "secret": "key"}])
        dev.said("wakeful secrets set key")
        assert dev.request("POST", "/webhooks/a/hook").json()["error"]["code"] == "missing_secret"


def test_commands_work_beside_dev(cli):
    cli.automation("a/nap", "def handler(ctx): ctx.sleep(1); return ctx.wait_for('go', '1h')")
    with cli.dev() as dev:
        run_id = cli.json("run", "a/nap")["id"]
        dev.said(rf"{run_id}  waiting: event")  # dev found the sleep that the command left behind
        bearer = {"authorization": f"Bearer {cli.json('tokens', 'create', 'me')['token']}"}
        assert dev.request("POST", "/v1/events", json={"name": "go", "data": 5}, headers=bearer).status == 202
        dev.said(rf"{run_id}  succeeded")

        assert cli.json("runs", "show", run_id)["output"] == 5
        assert dev.request("GET", "/v1/runs?status=failed", headers=bearer).json()["items"] == []
        assert dev.request("GET", "/v1/runs").status == 401


def test_dev_reports_each_run_once_though_another_command_worked_on_it(cli):
    cli.automation(
        "a/ask", "def handler(ctx): return ctx.approve('Go?')", triggers=[{"kind": "webhook", "secret": "key"}]
    )
    cli.automation("a/quick")
    cli("secrets", "set", "key", stdin="0123456789abcdef" * 2)
    before = cli.json("run", "a/quick")["id"]
    with cli.dev() as dev:
        sent = cli.json("send", "a/ask")["id"]
        dev.said(rf"a/ask  webhook  {sent}  waiting: approval")
        cli("approvals", "approve", cli.json("approvals", "list")[0]["id"])
        dev.said(rf"{sent}  succeeded")
        dev.said(rf"{cli.json('run', 'a/quick')['id']}  succeeded")
        dev.process.terminate()
        dev.process.wait()
    cli("run", "a/quick")

    assert [dev.log.read_text().count(run_id) for run_id in (before, sent)] == [0, 2]
    assert not list(cli.data_dir.glob("signals*"))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_stopping_kills_sandboxes_and_hands_their_runs_over(cli, tmp_path, stop):
    cli.automation("a/job", HANGS_ONCE)
    bearer = {"authorization": f"Bearer {cli.json('tokens', 'create', 'me')['token']}"}
    with cli.dev() as dev:
        dev.request("POST", "/v1/automations/a/job/runs", json={"input": str(tmp_path / "pid")}, headers=bearer)
        sandbox = pid_in(tmp_path / "pid")
        dev.process.send_signal(stop)
        assert dev.process.wait() == 0
    assert not is_alive(sandbox)
    assert "Traceback" not in dev.log.read_text()
    assert [each["outcome"] for each in cli.json("tick")] == ["succeeded"]


def test_after_a_kill_the_next_dev_takes_over_at_once_but_leaves_a_living_worker_its_run(cli, tmp_path):
    def epoch():
        with open_local(cli.project, cli.data_dir, SystemClock()) as local:
            run = local.kernel.store.get(Run, Run.key_of(run_id))
            return run.epoch, run.is_leased(local.kernel.store.clock.now())

    cli.automation("a/job", HANGS_ONCE)
    bearer = {"authorization": f"Bearer {cli.json('tokens', 'create', 'me')['token']}"}
    with cli.dev() as killed:
        killed.request("POST", "/v1/automations/a/job/runs", json={"input": str(tmp_path / "pid")}, headers=bearer)
        pid_in(tmp_path / "pid")
        [run_id] = [each["id"] for each in cli.json("runs", "list")]
        with cli.dev():
            assert epoch() == (1, True)
        killed.process.kill()
        killed.process.wait()
    with cli.dev() as dev:
        assert epoch() != (1, True)
        dev.said(rf"{run_id}  succeeded")


def test_with_json_standard_output_is_only_where_dev_is(cli):
    with cli.process("dev", "--port", 0, "--json", stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert "No automations yet" in process.stderr.readline()
        process.terminate()
        assert json.load(process.stdout)["dataDir"] == str(cli.data_dir)


def test_a_taken_port_is_a_plain_error(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Give another --port" in cli("dev", "--port", taken.getsockname()[1], status=1).err


@pytest.mark.parametrize("url", ["tunnel.example", "http://[x", "https://", "https://tunnel.example:port"])
@pytest.mark.parametrize("line", ["dev --port 0", "login"])
def test_a_bad_public_address_is_a_plain_error(cli, url, line):
    cli.environment["WAKEFUL_URL"] = url
    assert f'WAKEFUL_URL "{url}": This is not an HTTP address' in cli(*line.split(), status=1).err


def test_the_printed_address_leads_to_the_console_and_a_default_port_may_be_left_out(cli):
    cli.environment["WAKEFUL_URL"] = "https://tunnel.example:443"
    with cli.dev() as dev:
        assert dev.request("GET", "/", redirect=False).headers["location"] == "/console"
        assert dev.request("GET", "/console", headers={"host": "tunnel.example"}).status == 401
