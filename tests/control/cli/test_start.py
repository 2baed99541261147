"""What a command loads before it answers. `make bench ROWS=commands` times it."""

import gc
import json
import os
import subprocess
import sys

import pytest

REPORTS = """
import atexit, gc, json, sys
atexit.register(lambda: print(json.dumps({{"modules": [*sys.modules], "threshold": gc.get_threshold()}})))
{}
"""
COMMAND = "from wakeful.control.cli import main; main()"


def at_exit(cli, code, *arguments):
    command = [sys.executable, "-c", REPORTS.format(code), *arguments]
    printed = subprocess.check_output(command, env=os.environ | cli.environment, text=True)
    return json.loads(printed.splitlines()[-1])


def under(package, modules):
    return {name.removeprefix(f"{package}.") for name in modules if name.startswith(f"{package}.")}


@pytest.mark.parametrize("command", [["list"], ["run", "a/job"]], ids=" ".join)
def test_a_command_loads_only_what_it_uses(cli, command):
    cli.automation("a/job")
    modules = set(at_exit(cli, COMMAND, *command, "--json")["modules"])

    assert under("wakeful.control.cli.commands", modules) == {"automations"}
    assert under("wakeful.control.api.routes", modules) <= {"automations", "firings", "runs"}
    assert not modules & {"wakeful.control.console", "wakeful.control.mcp"}
    assert under("wakeful.agents", modules) <= {"marking", "messages", "utterances"}
    assert under("wakeful.tools", modules) <= {"http", "http.client", "mcp", "overpass", "toolbox"}
    assert not modules & {"asyncio", "aws_lambda_powertools", "botocore", "croniter", "httpx2", "jinja2", "jsonschema"}


def test_a_command_that_only_reads_loads_no_engine(cli):
    cli.automation("a/job")
    modules = at_exit(cli, COMMAND, "list", "--json")["modules"]

    assert under("wakeful.kernel.engine", modules) == {"journal", "kernel"}


def test_a_command_reads_the_other_manifests_only_after_an_edit(cli):
    def checks_the_schema():
        return "jsonschema" in at_exit(cli, COMMAND, "run", "a/job", "--json")["modules"]

    cli.automation("a/job")
    cli.automation("a/other", outputSchema={"type": "object"})
    assert [checks_the_schema(), checks_the_schema()] == [True, False]
    cli.automation("a/other", outputSchema={"type": "string"})
    assert [checks_the_schema(), checks_the_schema()] == [True, False]


def test_listing_checks_a_schema_only_after_an_edit(cli):
    def checks_the_schema():
        return "jsonschema" in at_exit(cli, COMMAND, "list", "--json")["modules"]

    cli.automation("a/job", outputSchema={"type": "object"})
    assert [checks_the_schema(), checks_the_schema()] == [True, False]

    cli.automation("a/job", outputSchema={"type": "thing"})
    for _ in range(2):
        assert [fault["field"] for fault in cli.json("list")[0]["faults"]] == ["outputSchema"]


def test_a_command_reconciles_a_table_that_another_project_has_used_since(cli, tmp_path_factory):
    def schedules():
        return [each["handle"] for each in cli.json("schedules", "list") if each["nextAt"]]

    cli.automation("a/job", triggers=[{"kind": "interval", "every": "1h"}])
    assert schedules() == ["a/job"]
    cli.json("tick", "--project", str(tmp_path_factory.mktemp("empty")))
    assert schedules() == ["a/job"]


@pytest.mark.parametrize("host", ["runtime.aws", "control.dev.server"])
def test_a_host_of_workers_loads_the_engine_agents_and_tools_as_it_starts(cli, host):
    late = "runtime.deferred runtime.due_items kernel.calls kernel.engine.handlers kernel.operations.commands"
    assert {f"wakeful.{name}" for name in late.split()} <= set(at_exit(cli, f"import wakeful.{host}")["modules"])


def test_a_command_that_lasts_collects_garbage_as_usual(cli):
    grows = "import atexit; atexit.register(lambda: [[] for _ in range(400_000)])"
    assert at_exit(cli, f"{grows}; {COMMAND}", "--version")["threshold"] == [*gc.get_threshold()]
