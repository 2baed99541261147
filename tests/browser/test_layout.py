"""What must hold on every page."""

import pytest

from wakeful.control.console.navigation import GROUPS

SECTIONS = [section.path for group in GROUPS.values() for section in group]
DETAILS = ["/automations/shop/hook", "/firings/shop/order", "/state/shop/order", "/agents/helper", "/schedules/new"]


@pytest.mark.parametrize("project", ["empty", "seeded"])
def test_no_page_scrolls_sideways_or_logs_an_error(site, page, model, alarms, project):
    paths = SECTIONS
    if project == "seeded":
        runs = site.seed(model)
        paths = [*paths, *DETAILS, "/conversations/agent:helper", *(f"/runs/{id}" for id in runs.values())]
    page.on("console", lambda message: message.type == "error" and alarms.append(f"{page.url}: {message.text}"))

    for path in paths:
        site.open(path)
        for width in (1280, 390):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width, path


def test_a_phone_shows_why_a_run_failed_in_the_list(site, page):
    site.seed()
    page.set_viewport_size({"width": 390, "height": 800})
    reason = site.open("/runs").get_by_text("The warehouse answered 502")
    assert reason.evaluate("it => it.scrollWidth <= it.clientWidth && it.scrollHeight <= it.clientHeight")


def test_a_page_that_is_no_section_marks_the_one_that_it_belongs_to(site):
    site.world.automation("a/b")
    for path in ("/automations/a/b", "/firings/a/b", "/state/a/b"):
        assert site.open(path).locator("#nav [aria-current]").inner_text().strip() == "Automations"


@pytest.mark.parametrize("width", [1280, 390])
def test_long_triggers_and_events_are_neither_cut_nor_squeezed(site, page, width):
    triggers = [{"kind": "cron", "expr": "*/15 8-17 * * 1-5", "tz": "America/Argentina/Buenos_Aires"}]
    site.world.automation("a/b", "def handler(ctx): ctx.wait_for('order.' * 15 + 'paid', '1d')", triggers=triggers)
    site.do(site.world.run, "a/b")
    page.set_viewport_size({"width": width, "height": 800})
    is_whole = "it => it.scrollWidth <= it.clientWidth && it.scrollHeight <= it.clientHeight"
    for path, section in (("/automations", "#apps"), ("/events", "#waiting"), ("/automations/a/b", "#triggers")):
        assert site.open(path).locator(f"{section} .what small").evaluate(is_whole), path
    assert page.locator("#triggers .what").bounding_box()["width"] > 250
