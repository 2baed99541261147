"""Markdown, cron expressions and diffs, as people read them."""

import re

import pytest

from tests.support.models import says
from tests.support.talk import declare
from wakeful.control.pages.diffs import marked_lines
from wakeful.control.pages.markdown import as_html, as_line

PULL = "https://git.example/o/r/pull/7"


@pytest.mark.parametrize("path", ["", "/runs", "/automations/a/b", "/conversations"])
def test_a_summary_in_a_row_is_plain_words_and_an_error_is_as_it_was_raised(world, console, path):
    world.automation("a/b", "def handler(input): assert input, 'no **kwargs or `x`**'; return {'summary': input}")
    world.run("a/b")
    assert "no **kwargs or `x`**" in console.get(path).text
    world.advance("1s")
    world.run("a/b", f"# Done\n**Two** <i>fixes</i> in [a pull request]({PULL})")
    page = console.get(path)
    assert "Done Two <i>fixes</i> in a pull request" in page.text
    assert "<i>fixes" not in page.html


@pytest.mark.parametrize("path", ["/timeline", "/agents/ada", "/conversations"])
def test_a_reply_in_a_row_is_plain_words_and_a_persons_message_is_as_typed(world, console, model, path):
    declare(world)
    model.install(world)
    model.script(says("It is **eight**, by `pow`."))
    console.api("POST", "conversations/agent:ada/messages", {"text": "What is **2**3?"})
    assert "What is **2**3?" in console.get(path).text
    world.advance()
    assert "It is eight, by pow." in console.get(path).text


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("> a\n\n---\n- b\n- c", "a • b • c"),
        ("| a | b |\n|---|---|\n| 1 | 2 |", "a b 1 2"),
        ("**Mended** app/__init__.py, 2*3*4", "Mended app/__init__.py, 2*3*4"),
        ("---", "---"),
    ],
)
def test_a_line_has_the_words_and_none_of_the_layout(text, line):
    assert as_line(text) == line


@pytest.mark.parametrize("path", ["/runs/{id}", "/conversations/a/b"])
def test_an_address_in_a_summary_is_a_link(world, console, path):
    world.automation("a/b", "def handler(input): return {'summary': input}")
    html = console.get(path.format(**world.run("a/b", f"**Opened** {PULL}. <script>"))).html
    link = f'<a target="_blank" rel="noreferrer" href="{PULL}">{PULL}</a>'
    assert f"<strong>Opened</strong> {link}. &lt;script&gt;" in html


@pytest.mark.parametrize("start", ["", "**Done** "])
@pytest.mark.parametrize(
    ("text", "links"),
    [
        (f"(see {PULL}), or {PULL}?a=1&b=2!", [PULL, f"{PULL}?a=1&amp;b=2"]),
        ("https://w.example/Café_(film)。次", ["https://w.example/Café_(film)"]),
        (f"{PULL}/app/__init__.py#L3.", [f"{PULL}/app/__init__.py#L3"]),
        (f'{PULL}"onclick="x', [PULL]),
        (f"{PULL}\u202eabc", [PULL]),
        (f"[{PULL}/files]({PULL})", [PULL]),
        (f"`{PULL}` javascript:alert(1) setup.py https://", []),
    ],
)
def test_a_bare_address_ends_where_a_reader_would_end_it(start, text, links):
    assert re.findall('<a [^>]*href="([^"]*)">', as_html(start + text)) == links


def test_a_page_keeps_the_marks_that_nobody_meant_as_emphasis():
    assert "<em>Mended</em> app/__init__.py, 2*3*4" in as_html("*Mended* app/__init__.py, 2*3*4")


def test_a_cron_trigger_is_in_words_and_its_own_pages_have_the_expression(world, console):
    world.automation("a/b", triggers=[{"kind": "cron", "expr": "30 8 * * 1-5", "tz": "Europe/Oslo"}])
    world.advance()
    words = console.api("GET", "schedules")["items"][0]["description"]
    listed = console.get("/automations").text
    assert f"{words} (Europe/Oslo)" in listed
    assert "30 8" not in listed
    for path in ("/automations/a/b", "/schedules"):
        assert re.search(f"{words} .*30 8 \\* \\* 1-5", console.get(path).text)


def test_a_files_header_is_no_change_and_a_change_that_looks_like_one_is():
    file = [("", "diff --git a/q b/q"), ("@", "--- a/q"), ("@", "+++ b/q"), ("@", "@@ -1,2 +1,2 @@"), ("", " same")]
    hunk = [("-", "--- a/q"), ("", "\\ No newline at end of file"), ("+", "+++ b/q")]
    push = [("", "commit 1"), ("", "    - Mend it"), ("", "---"), ("", " q | 2 +-"), *file, *hunk, *file, *hunk]
    for lines in (push, hunk):
        assert list(marked_lines("\n".join(line for _, line in lines))) == lines
