from concurrent.futures import ThreadPoolExecutor
from threading import Event
from unittest.mock import Mock

import pytest

from tests.support.models import says
from tests.support.talk import declare
from wakeful.client import ApiClient, Declined
from wakeful.clock import SystemClock
from wakeful.control.console.submissions import WAIT_SECONDS, Submission, Submissions
from wakeful.control.console.viewing import Done


def test_a_send_that_overtakes_the_first_waits_for_its_outcome(world, monkeypatch):
    submissions, acting, waiting = Submissions(world.store, "session"), Event(), Event()
    monkeypatch.setattr(world.clock, "sleep", lambda seconds: (waiting.set(), SystemClock().sleep(seconds)))

    def act():
        acting.set()
        waiting.wait()
        return Done("First.")

    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(submissions.once, "id", act)
        acting.wait()
        assert submissions.once("id", lambda: Done("Second.")) == first.result() == Done("First.")


@pytest.mark.parametrize(("status", "is_repeated"), [(400, True), (503, False)])
def test_only_what_surely_had_no_effect_is_tried_again(world, status, is_repeated):
    submissions, tries = Submissions(world.store, "session"), []

    def act():
        tries.append(1)
        raise Declined(status, "No.")

    for _ in range(2):
        with pytest.raises(Declined):
            submissions.once("id", act)
    assert len(tries) == 1 + is_repeated


@pytest.mark.parametrize("failure", [Declined(503, "No."), KeyError("a fault")])
def test_a_send_does_not_wait_for_one_that_has_failed(world, failure):
    submissions = Submissions(world.store, "session")
    with pytest.raises(type(failure)):
        submissions.once("id", Mock(side_effect=failure))
    failed_at = world.clock.now()
    with pytest.raises(Declined, match="look before you repeat it"):
        submissions.once("id", Done)
    assert submissions.once("id", lambda: Done("Again."), idempotent=True) == Done("Again.")
    assert world.clock.now() == failed_at


def test_the_wait_for_a_send_that_died_counts_from_that_send(world):
    submissions, sent_at = Submissions(world.store, "session"), world.clock.now()
    with pytest.raises(SystemExit):
        submissions.once("id", Mock(side_effect=SystemExit))
    world.clock.sleep(20)
    for _ in range(2):
        with pytest.raises(Declined, match="look before you repeat it"):
            submissions.once("id", Done)
    assert (world.clock.now() - sent_at).total_seconds() == pytest.approx(WAIT_SECONDS, abs=1.5)


@pytest.mark.parametrize(
    ("path", "fields", "handle"),
    [
        ("/automations/a/b/run", {}, "a/b"),
        ("/events", {"name": "paid"}, "a/b"),
        ("/conversations/agent:ada/messages", {"text": "Hello"}, "agent:ada"),
        ("/tools/get_time/call", {}, "tool:get_time"),
    ],
)
def test_a_keyed_form_that_acted_and_then_failed_is_sent_again_and_acts_once(
    world, console, model, monkeypatch, path, fields, handle
):
    declare(world)
    model.install(world)
    model.script(says("Hi."))
    world.automation("a/b", triggers=[{"kind": "event", "name": "paid"}])
    call = ApiClient.call

    def answer_is_lost(*arguments, **body):
        answer = call(*arguments, **body)
        if "key" in body:
            raise Declined(503, "The store gave no answer.")
        return answer

    with monkeypatch.context() as patched:
        patched.setattr(ApiClient, "call", answer_is_lost)
        assert console.post(path, key="k", **fields).status == 503
    assert console.post(path, key="k", **fields).status == 303
    world.advance()
    assert len(world.runs(handle)) == 1


def test_other_words_under_the_same_key_are_another_submission(console):
    for name in ("a", "b", "a"):
        assert console.post("/tokens", key="k", name=name).status == 303
    assert len(console.api("GET", "tokens")["items"]) == 2


def test_an_outcome_is_for_its_own_session_and_only_for_a_moment(world, console):
    after = console.post("/tokens", key="k", name="ci").headers["location"].removeprefix("/console")
    token = console.get(after).text.partition("The token ci ")[2].split()[0]
    assert token not in world.store.table.get(Submission.key_of(after[-32:])).data
    assert Submissions(world.store, "another").recent(after[-32:]) is None
    world.advance("30s")
    assert token not in console.get(after).html


def test_a_used_link_opens_again_only_for_the_same_click(world, stranger):
    link = stranger.link()
    first, again, other = (stranger.send("POST", link, key) for key in (b"key=a", b"key=a", b"key=b"))
    assert (again.cookies, other.status) == (first.cookies, 410)
    world.advance("30s")
    assert stranger.send("POST", link, b"key=a").status == 410
