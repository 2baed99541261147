import pytest
from playwright.sync_api import expect

from tests.support.gated import ALLOW, equip
from wakeful.backends.table import Unavailable
from wakeful.kernel.access import approvals
from wakeful.kernel.access.tools import NoAnswer


def card(page, text):
    return page.locator(".approval", has_text=text)


def pending(site):
    return {each["handle"]: each["id"] for each in site.api("GET", "approvals")["items"]}


@pytest.mark.parametrize("gone", ["shop/refund", "shop/ship"])
def test_a_card_that_is_decided_elsewhere_stays_and_nothing_moves(site, page, gone):
    site.seed()
    site.open("/approvals")
    places = [each.bounding_box() for each in page.locator(".approval").all()]

    site.api("POST", f"approvals/{pending(site)[gone]}/deny", {"reason": "Too early 👩‍💻"})

    expect(card(page, gone)).to_contain_text("It was denied by owner.")
    expect(card(page, gone)).to_contain_text("Too early 👩‍💻")
    assert card(page, gone).get_by_role("button").count() == 0
    page.evaluate("refresh()")
    assert [each.bounding_box() for each in page.locator(".approval").all()] == places


@pytest.mark.parametrize("change", ["grows", "shrinks"])
def test_what_is_under_the_pointer_stays_there_when_a_list_changes(site, page, change):
    for name in ("b", "c"):
        site.api("POST", "tokens", {"name": name})
    site.open("/tokens")
    button = page.locator("#token-c").get_by_role("button", name="Revoke", exact=True)
    button.hover()
    before = button.bounding_box()["y"]

    site.api("POST", "tokens", {"name": "a"}) if change == "grows" else site.api("DELETE", "tokens/b")

    expect(page.locator("#tokens li")).to_have_count(3 if change == "grows" else 1)
    assert button.bounding_box()["y"] == pytest.approx(before, abs=1)


def test_each_kind_is_decided_in_place_by_a_double_click(site, page, world):
    runs = site.seed()
    site.open("/approvals")
    card(page, "Which carrier?").get_by_label("Your answer").fill("Post\nNord")
    site.press("Answer")
    site.press("Approve", card(page, "Ship order"))
    card(page, "shop/refund").get_by_label("a reason").fill("Wrong order")
    site.press("Deny", card(page, "shop/refund"))

    expect(page.locator(".approval.closed")).to_have_count(3)
    expect(page.get_by_role("alert")).to_have_count(0)
    site.work()
    assert [world.show(runs[kind])["output"] for kind in ("ask", "question")] == ["Post\nNord", True]
    assert "Wrong order" in world.show(runs["call"])["error"]["message"]


@pytest.mark.parametrize("where", ["console", "link"])
@pytest.mark.parametrize(
    ("choice", "button", "status", "calls"),
    [
        ("done", "It happened: carry on", "succeeded", 1),
        ("retry", "It did not: make it again", "waiting", 2),
        ("fail", "Let it fail", "failed", 1),
    ],
)
def test_a_double_click_settles_an_unknown_outcome_once(site, page, world, where, choice, button, status, calls):
    """The repeated call has no answer either, and the second click must not settle that one too."""
    pay = site.do(equip, world, policy=ALLOW)
    pay.script = [NoAnswer("The bank fell silent.")] * 2
    run = site.do(world.run, "a/pay")["id"]
    if where == "console":
        site.open("/approvals")
        site.press(button, meanwhile=site.work)
        expect(page.locator(".approval.closed")).to_contain_text("by owner")
    else:
        page.goto(site.url + approvals.mint_link(world.store, pending(site)["a/pay"]))
        assert page.request.post(page.url, form={"decision": choice}).ok
        site.work()
        page.get_by_role("button", name=button).dblclick()
        expect(page.get_by_role("button")).to_have_count(0)

    expect(page.get_by_role("alert")).to_have_count(0)
    site.work()
    assert (world.show(run)["status"], len(pay.calls)) == (status, calls)


def test_always_says_what_it_covers_and_its_grant_is_revoked(site, page):
    site.seed()
    site.open("/approvals")
    covered = "any POST request to every path of 127.0.0.1:9"
    expect(card(page, "shop/refund").get_by_role("heading")).to_contain_text("at 127.0.0.1:9")
    expect(card(page, "shop/refund")).to_contain_text(covered)
    site.press("Always allow")

    site.open("/grants")
    expect(page.locator("main li")).to_contain_text(covered)
    site.press("Revoke")
    site.press("Revoke the grant")
    expect(page.get_by_text("shop/refund must ask again")).to_be_visible()
    assert site.api("GET", "grants")["items"] == []


def test_a_refused_answer_says_why_and_keeps_what_was_typed(site, page, world):
    site.do(equip, world)
    site.do(world.run, "a/pay")
    site.open("/approvals")
    page.get_by_label("a reason").fill("no " * 400)
    site.press("Deny")
    expect(page.get_by_role("alert")).to_contain_text("the limit is 1,000")
    expect(page.get_by_label("a reason")).to_have_value("no " * 400)


def test_a_decision_that_meets_a_server_error_is_sent_again(site, page, world, monkeypatch):
    pay = site.do(equip, world)
    site.do(world.run, "a/pay")
    decide, failures = approvals.decide, [Unavailable("The store is away.")]

    def fails_once(*arguments, **options):
        if failures:
            raise failures.pop()
        return decide(*arguments, **options)

    monkeypatch.setattr(approvals, "decide", fails_once)
    site.open("/approvals").get_by_role("button", name="Approve").click()

    expect(page.get_by_text("Approved a/pay's call of pay.")).to_be_visible()
    site.work()
    assert (failures, len(pay.calls)) == ([], 1)
