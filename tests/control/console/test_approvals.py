import re

import pytest

from tests.support.gated import equip, pending
from wakeful.control.pages.rendering import readable
from wakeful.kernel.runs.records import Node


def test_a_second_decision_from_another_page_gets_one_true_sentence(world, console):
    equip(world)
    world.run("a/pay")
    action = f"/approvals/{pending(world)[0].id}"
    first, same, other = (console.post(action, decision=each) for each in ("approve", "approve", "deny"))
    assert (first.status, same.status, other.status) == (303, 303, 409)
    assert "Your answer to a/pay's call of pay came too late. It was approved by owner." in other.text


def test_a_diff_is_shown_whole_and_as_text(world, console):
    equip(world)
    world.run("a/pay")
    [approval] = pending(world)

    def propose(change):
        node = change.put(change.get(Node, Node.key_of(approval.run_id, approval.seq)))
        node.preview = change.payloads.pack("preview", "diff\n--- a\n+++ b\n@@\n same\n-\told\n+<b>\u202e")

    world.store.transact(propose)
    diff = re.search('<pre class="diff">(.*?)</pre>', console.get("/approvals").html, re.S)[1]
    assert diff == "diff\n--- a\n+++ b\n@@\n same\n<del>-   old</del>\n<ins>+&lt;b&gt;\\u202e</ins>\n"


def test_arguments_spell_out_what_prose_would_not(world, console):
    equip(world)
    world.run("a/pay", {"to": "a\u200dda"})
    assert "a\\u200dda" in console.get("/approvals").text


@pytest.mark.parametrize(
    "text", ["👩‍💻", "می‌خواهم", "a\tb\u00a0c", "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"]
)
def test_prose_keeps_emoji_and_scripts(text):
    assert readable(text) == text


def test_prose_spells_out_what_hides_or_reverses_words():
    assert readable("a\u202e\x1b\U000e0041\ud800") == "a\\u202e\\x1b\\U000e0041\\ud800"
