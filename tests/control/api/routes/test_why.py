import ast
import re
from pathlib import Path
from typing import get_args

import pytest

import wakeful
from tests.support.schedules import declare, pause
from wakeful.agents.messages import COMMAND
from wakeful.catalog.triggers import KINDS
from wakeful.kernel.ledger.views import CAUSES
from wakeful.triggers.diagnosis import Code
from wakeful.triggers.schedules import records

JOB = "app/job"
HOURLY = [{"kind": "cron", "expr": "0 * * * *"}]


def outlook(api, path=f"automations/{JOB}"):
    return {each["code"]: each["text"] for each in api("GET", f"/v1/{path}/outlook").json["items"]}


def calls_of(name):
    for file in Path(wakeful.__file__).parent.rglob("*.py"):
        if f"{name}(" in (source := file.read_text()):
            calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
            yield from (call for call in calls if ast.unparse(call.func).rpartition(".")[2] == name)


def documented(heading):
    page = (Path(__file__).parents[4] / "docs/reference/firings.md").read_text()
    table = page.partition(f"## {heading}\n")[2].partition("|---")[2].partition("\n\n")[0]
    return {word for row in table.splitlines()[1:] for word in re.findall(r"`(\w+)`", row.split("|")[1])}


def test_the_manual_lists_every_reason_and_every_finding():
    given = [word.value for call in calls_of("Skip") for word in call.keywords if word.arg == "reason"]
    given += [call.args[3] for call in calls_of("_hold") if len(call.args) > 3]
    given += [call.args[0] for call in calls_of("without_turn")]
    assert documented("Reasons") == {COMMAND, *(reason.value for reason in given if isinstance(reason, ast.Constant))}
    assert documented("Outlook") == set(get_args(Code))


def test_every_kind_of_firing_has_plain_words():
    declared = set(KINDS.models)
    named = {call.args[1].value for call in calls_of("Firing") if isinstance(call.args[1], ast.Constant)}
    sends = (call.args for call in calls_of("send") if len(call.args) > 5 and isinstance(call.args[3], ast.Constant))
    named |= {arguments[3].value for arguments in sends}  # deliveries
    assert {*declared, *named, *get_args(records.Kind)} - CAUSES.keys() == set()


@pytest.mark.parametrize(
    ("manifest", "code", "words"),
    [
        ({}, "no_triggers", "wakeful run app/job"),
        ({"triggers": HOURLY}, "next", "2026-03-02T10:00:00"),
        ({"triggers": HOURLY, "enabled": False}, "disabled", '"enabled": true'),
        ({"triggers": [{"kind": "cron", "expr": "61 * * * *"}]}, "invalid", "61"),
        ({"triggers": [{"kind": "webhook", "secret": "hook"}]}, "missing_secret", "wakeful secrets set hook"),
        ({"triggers": [{"kind": "event", "name": "paid"}]}, "next", "paid"),
        ({"triggers": [{"kind": "hook", "on": "gateway.start"}]}, "not_allowed", "hooks.allow"),
    ],
)
def test_absence_is_explained_and_invents_no_firing(world, api, manifest, code, words):
    world.automation(JOB, **manifest)
    assert words in outlook(api)[code]
    assert api("GET", f"/v1/automations/{JOB}/firings").json["items"] == []


def test_a_schedule_is_overdue_or_paused_in_place_of_having_a_next_slot(world, api):
    world.automation(JOB, triggers=HOURLY)
    world.clock.sleep(2 * 3600)
    assert list(outlook(api)) == ["overdue"]
    pause(world, JOB)
    assert list(outlook(api)) == ["paused"]


def test_an_agent_has_an_outlook_too(world, api):
    declare(world, heartbeat={"enabled": False})
    assert "agent.json" in outlook(api, "agents/ada")["disabled"]
    declare(world, nonsense=1)
    assert list(outlook(api, "agents/ada")) == ["invalid"]
