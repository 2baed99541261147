"""An app's own page, in its frame."""

import shutil
import threading
from functools import partial
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.apps import shop
from wakeful.catalog.files.apps import MAX_FILE_BYTES

HYDRATE = Path(__file__).parents[2] / "functions/project/apps/hydrate"
PAGE = "<!doctype html><p>Ready"
OUTCOME = "call => eval(call).then(value => value, error => error.code ?? error.name)"


@pytest.fixture
def working(site, monkeypatch):
    """Does what is due whenever a call has been made, as a worker would.

    A call that waits skips 20 seconds of the fake clock, which would time out another call's query that is running.
    """
    world, turn = site.world, threading.RLock()

    def in_turn(function, *arguments):
        with turn:
            return function(*arguments)

    monkeypatch.setattr(world.clock, "sleep", partial(in_turn, world.clock.sleep))
    monkeypatch.setattr(world, "advance", partial(in_turn, world.advance))
    site.page.on("response", lambda response: response.request.method == "POST" and site.work())
    return site


def frame_of(site, app="shop"):
    page = site.open(f"/apps/{app}")
    expect(page.frame_locator("#app-frame").locator("body")).not_to_be_empty()
    return page.frames[1]


def with_page(site, html=PAGE):
    shop(site.world, actions={"fail": "def handler(): raise ValueError('No stock')"})
    site.world.write("apps/shop/index.html", html)


def test_the_hydration_page_shows_the_weekly_summary_and_a_double_click_is_one_drink(working):
    shutil.copytree(HYDRATE, working.world.project / "apps/hydrate")
    working.world.deploy()
    week = working.world.run("hydrate/weekly")["output"]["week"]
    working.open("/apps").get_by_role("link", name="Hydrate").click()
    app = working.page.frame_locator("#app-frame")
    expect(app.locator("#weeks")).to_contain_text(f"{week}0 ml, on target on 0 of 7 days")
    app.get_by_role("button", name="Add a glass").dblclick()
    expect(app.locator("#today")).to_have_text("250 ml of 2,000 ml")
    assert [run["input"]["tool"] for run in working.world.runs("app:hydrate")].count("app_write") == 1


def test_a_page_describes_reads_and_writes_its_app_and_is_told_why_a_call_failed(working):
    with_page(working)
    frame = frame_of(working)
    assert frame.evaluate("document.compatMode") == "CSS1Compat"
    assert frame.evaluate("wakeful.describe()")["name"] == "Shop"
    assert frame.evaluate("wakeful.write('add', {by: 2})") == 2
    assert frame.evaluate("wakeful.read('total')") == 2
    assert "No stock" in frame.evaluate("wakeful.write('fail').catch(error => error.message)")
    assert frame.evaluate(OUTCOME, "wakeful.read('totl')") == "not_found"


def test_a_page_has_only_its_viewers_rights(working):
    with_page(working)
    working.world.write("apps/other/index.html", PAGE)
    working.sign_in({"app:shop": "r", "tool:app_read": "x", "tool:app_write": "x"})
    frame = frame_of(working)
    assert frame.evaluate("wakeful.read('total')") == 0
    assert frame.evaluate(OUTCOME, "wakeful.write('add')") == "forbidden"
    assert working.open("/apps/other").locator("iframe").count() == 0


def test_a_page_reaches_neither_the_console_nor_another_app(site, alarms):
    with_page(site)
    site.world.write("apps/other/index.html", PAGE)
    frame = frame_of(site)
    for forbidden in ("document.cookie", "parent.document.title", "localStorage.length"):
        assert frame.evaluate(OUTCOME, f"(async () => {forbidden})()") == 18  # a SecurityError
    assert frame.evaluate(OUTCOME, "fetch('/console/runs')") == "TypeError"
    expect(site.page.locator("#app-note")).to_contain_text("/console/runs")
    assert site.page.request.get(frame.url.replace("/shop/", "/other/")).status == 401
    assert alarms == ["connect-src"]
    alarms.clear()


def test_its_address_opens_only_web_files_and_only_until_the_viewer_signs_out(site):
    with_page(site)
    for name in ("assets/data.json", "app.js", "keys.json", ".env", "assets/tool.py", "automations/call/mail.html"):
        site.world.write(f"apps/shop/{name}", "1")
    site.world.write("apps/shop/large.js", ";" * (MAX_FILE_BYTES + 1))
    folder, get = frame_of(site).url.removesuffix("index.html"), site.page.request.get
    assert [get(folder + name).text() for name in ("assets/data.json", "app.js")] == ["1", "1"]
    for name in ("keys.json", ".env", "assets/tool.py", "automations/call/mail.html", "app.json", "actions/add.py"):
        assert get(folder + name).status == 404
    assert "the limit is 4,194,304" in get(folder + "large.js").text()
    assert get(folder + "index.html").headers["content-security-policy"].startswith("sandbox allow-scripts")
    site.page.get_by_role("button", name="Sign out").click()
    site.page.wait_for_url("**/console")
    assert get(folder + "app.js").status == 401


@pytest.mark.parametrize(
    ("encoding", "head", "shown"),
    [
        ("utf-8-sig", "", "Café"),
        ("utf-16", "", "Café"),
        ("cp1252", "<meta charset=windows-1252>", "Café"),
        ("cp1252", "", "Save it as UTF-8"),
    ],
)
def test_a_page_reads_the_same_however_it_was_saved(site, encoding, head, shown):
    with_page(site)
    (site.world.project / "apps/shop/index.html").write_bytes(f"<!DOCTYPE html>\r\n{head}<p>Café".encode(encoding))
    expect(frame_of(site).locator("body")).to_contain_text(shown)
