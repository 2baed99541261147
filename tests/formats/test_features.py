"""What each feature stored goes on working: see features.py."""

from pathlib import Path
from unittest.mock import Mock

import pytest

from tests.formats import features
from tests.formats.features import emit
from tests.formats.test_formats import as_then
from tests.support import apps, talk
from tests.support.collector import Collector
from tests.support.console import call
from tests.support.machines import needs_jail
from tests.support.models import says
from tests.support.phones import Phone
from tests.support.servers import Reply
from tests.support.tables import STORES
from tests.support.world import http_event
from wakeful.control.console.submissions import Submissions
from wakeful.runtime import ingress
from wakeful.substrate.store.records import FORMAT
from wakeful.tools.oauth.sign_ins import SignIn


@pytest.fixture(params=[(format, store) for format in range(2, FORMAT + 1) for store in STORES], ids=str)
def world(request, tmp_path):
    format, store = request.param
    with features.restored(Path(__file__).parent / str(format) / features.FOLDER, tmp_path, store) as world:
        yield world


def run(world, name):
    return world.show(world.saved["runs"][name])


def outputs(world, handle):
    return [world.show(each["id"])["output"] for each in world.runs(handle, status="succeeded")]


def test_all_is_shown_as_it_was_and_what_was_encrypted_opens(world):
    for view, then in world.saved["shown"].items():
        assert then.get("items", True), f"{view} shows nothing."
        assert as_then(call(world, "GET", view), then) == then, view
    assert SignIn.at(world.kernel, "calendar").token().endswith(world.saved["tokenEnd"])
    assert Submissions(world.store, features.SESSION).once(features.FORM, pytest.fail).notice == "It is done."


def test_waits_end_by_event_by_callback_and_by_cancellation(world):
    emit(world, "counted", {"counts": True, "n": 1}, key="first")  # a repeat
    for number in (2, 3):
        world.clock.sleep(1)
        emit(world, "counted", {"counts": True, "n": number})
    emit(world, "dropped", {"id": 1})
    ingress.serve(world.kernel, http_event("POST", world.saved["callback"], body=b"Built"))
    world.advance("1s")

    assert [1, 2, 3] in outputs(world, "a/count")
    assert (run(world, "job")["output"], run(world, "follow")["status"]) == ("Built", "cancelled")


def test_what_was_held_or_left_undone_is_done(world):
    world.rewire(bus=(bus := Mock()))
    world.advance("2h")

    assert (outputs(world, "a/batch"), outputs(world, "a/reply")) == ([[1, 2]], [8])
    assert 9 in outputs(world, "a/echo")
    assert world.saved["runs"]["ended"] in [each.args[2]["runId"] for each in bus.put.call_args_list]
    assert world.saved["runs"]["ended"] in Collector(world.peers.collector).text
    assert run(world, "paced")["status"] == "queued"
    call(world, "POST", "automations/a/paced/resume")
    world.advance()
    assert run(world, "paced")["output"] == 2


def test_an_apps_data_a_grant_and_a_trigger_that_fires_once_are_remembered(world):
    assert apps.write(world, "add")["output"] == 6
    assert world.run("a/call", ["get_time", {}])["status"] == "succeeded"
    world.peers.overpass.script(Reply(200, features.SHOPS))
    Phone(world, "second").walk(0)
    assert 'has "once", and fired' in world.why("a/bread")[0]["detail"]


def test_a_conversation_goes_on_from_its_summary(world):
    world.peers.model.script(says("Yes."))
    talk.chat(world, "Are you there?")

    [request] = world.peers.model.requests
    assert features.SUMMARY in request["messages"][0]["content"]
    assert "Message 0" not in world.peers.model.prompts[0]


@needs_jail
def test_a_machine_starts_again_with_its_files(world):
    read = call(world, "POST", "tools/machine_exec/calls", {"args": {"machine": "box", "command": "cat note"}})
    world.advance()

    assert world.show(read["runId"])["output"]["output"] == "Kept"
