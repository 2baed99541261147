import re
from pathlib import Path

import pytest

import wakeful
from tests.support.budgets import PricedModel
from tests.support.console import seed
from tests.support.gated import decide, equip
from tests.support.talk import chat, declare
from wakeful.control.insight import sentences, timeline
from wakeful.kernel.access.tools import ToolFailed

ADA = "/v1/agents/ada/timeline"


@pytest.fixture
def talked(world):
    PricedModel(world)
    declare(world)
    declare(world, "bob")
    for text, agent in (("one", "ada"), ("private", "bob"), ("two", "ada")):
        world.clock.sleep(10)
        chat(world, text, agent)


def test_an_agents_four_logs_are_joined_by_time(talked, api):
    entries = api("GET", ADA).json["items"]

    assert [each["log"] for each in entries] == ["signal", "activation", "stream", "stream"] * 2 + ["mutation"]
    assert [each["detail"] for each in entries if each["log"] == "stream"] == ["done", "two", "done", "one"]
    assert "650 tokens, $0.60" in entries[0]["detail"]
    assert api("GET", f"{ADA}?since={entries[0]['at']}").json["items"] == entries[:4]


@pytest.mark.parametrize("path", [ADA, "/v1/timeline"])
def test_pages_lose_and_repeat_nothing_though_times_tie_and_reads_are_bounded(talked, api, monkeypatch, path):
    whole = api("GET", path).json["items"]
    monkeypatch.setattr(timeline, "MAX_SCANNED", 2)

    for limit in (1, 50):
        pages = api.pages(path, limit)
        assert [each for page in pages for each in page] == whole
        assert max(map(len, pages)) <= 2


def test_a_timeline_shows_only_what_the_caller_may_read(talked, api):
    reader = api.member("reader", {"agent:ada": "r", "conversation:agent:ada": ""})

    assert reader("GET", "/v1/agents/bob/timeline").status == 403
    assert {each["log"] for each in reader("GET", ADA).json["items"]} == {"signal", "activation", "mutation"}
    assert not [word for word in (b"bob", b"private") if word in reader("GET", "/v1/timeline").raw]


def test_an_automations_signals_tell_of_errors(world, api):
    world.automation("a/b", "def handler(ctx): ctx.step('fetch', lambda: 1 / 0)")
    world.run("a/b")

    signal, _ = api("GET", "/v1/automations/a/b/timeline").json["items"]

    assert signal["title"] == "run failed"
    assert "division by zero" in signal["detail"]


def test_what_is_no_agent_cursor_or_time_is_refused(api):
    paths = (ADA, "/v1/automations/a/b/timeline", "/v1/timeline?cursor=x", "/v1/timeline?since=x")

    assert [api("GET", path).status for path in paths] == [404, 404, 400, 400]


def test_a_folded_timeline_tells_of_a_message_in_three_plain_sentences(talked, api):
    entries = api("GET", f"{ADA}?folded=true&limit=3").json["items"]

    assert [each["sentence"] for each in entries] == [
        "A turn of ada succeeded",
        "ada replied",
        "ann wrote in the chat with ada",
    ]
    assert entries[0]["detail"].startswith("A message arrived")


def test_folding_keeps_the_firings_that_have_no_run_to_speak_for_them(world, api):
    world.automation("a/b", history={"keep": "errors"})
    world.run("a/b")
    world.advance(300)

    entries = api("GET", "/v1/automations/a/b/timeline?folded=true").json["items"]

    assert [(each["sentence"], each["detail"]) for each in entries] == [("a/b was started", "Someone ran it")]


@pytest.mark.parametrize("log", ["signal", "activation", "stream", "mutation"])
def test_one_log_can_be_read_alone(talked, api, log):
    whole = api("GET", "/v1/timeline").json["items"]

    assert api("GET", f"/v1/timeline?log={log}").json["items"] == [each for each in whole if each["log"] == log] != []


def test_a_run_names_each_tool_that_it_called(world, api):
    source = "def handler(ctx): ctx.tool('get_time', {}); ctx.tool('get_time', {})"
    world.automation("a/b", source, requires={"tools": ["get_time"]})
    world.run("a/b")

    assert "tools: get_time (2 times)" in api("GET", "/v1/timeline?log=signal").json["items"][0]["detail"]


def test_each_kind_of_change_has_a_sentence():
    calls = (
        call
        for file in Path(wakeful.__file__).parent.rglob("*.py")
        for call in re.findall(r"\b(?:mutate|_record)\(change, .*", file.read_text())
    )
    actions = {action for call in calls for action in re.findall(r'"(\w+\.\w+)"', call)}

    assert "token.create" in actions
    assert actions <= sentences.CHANGES.keys()


def test_idle_heartbeats_do_not_bury_the_rest(world, api):
    declare(world)
    world.advance("1h")

    folded, whole = (api("GET", f"{ADA}?folded={each}").json["items"] for each in ("true", "false"))

    assert ("Wakeful added the heartbeat of ada", "Every 30m") in [
        (each["sentence"], each["detail"]) for each in folded
    ]
    assert "ada was triggered, and did not run" in {each["sentence"] for each in whole}
    assert "skipped" not in {each["status"] for each in folded if "missed" not in each["title"]}


def test_a_run_says_that_it_waits_for_a_person_and_then_who_decided(world, api):
    seed(world)

    def refund():
        return api("GET", "/v1/automations/shop/refund/timeline").json["items"][0]

    assert refund()["sentence"] == "A run of shop/refund is waiting for a person"
    (approval,) = (each for each in api("GET", "/v1/approvals").json["items"] if each["kind"] == "call")
    api("POST", f"/v1/approvals/{approval['id']}/deny", {})
    assert "owner denied tool http_request" in refund()["detail"]


@pytest.mark.parametrize(
    ("kind", "action", "body", "words"),
    [
        ("question", "approve", {}, "owner approved its question"),
        ("question", "deny", {}, "owner denied its question"),
        ("ask", "answer", {"text": "Post"}, "owner answered its question"),
        ("ask", "deny", {}, "owner denied its question"),
    ],
)
def test_a_run_says_what_became_of_its_question(world, api, kind, action, body, words):
    seed(world)
    (approval,) = (each for each in api("GET", "/v1/approvals").json["items"] if each["kind"] == kind)
    api("POST", f"/v1/approvals/{approval['id']}/{action}", body)
    world.advance()

    assert words in api("GET", f"/v1/automations/{approval['handle']}/timeline?log=signal").json["items"][0]["detail"]


def test_a_failed_write_that_has_used_up_its_approval_was_still_approved(world, api):
    source = "def handler(ctx): ctx.tool('pay', {'to': 'ada'}, retries={'max': 1, 'backoff': '1h'})"
    equip(world, source).script = [ToolFailed("The bank refused.")]
    world.run("a/pay")
    decide(world, "approve")

    assert "ann approved tool pay" in api("GET", "/v1/automations/a/pay/timeline?log=signal").json["items"][0]["detail"]
