"""`cancelOn`."""

from dataclasses import replace
from datetime import timedelta
from functools import partial

import pytest

from wakeful.backends.table import Expect, Put, Range
from wakeful.kernel.admission.firings import Firing, admit
from wakeful.kernel.events import cancellations, events
from wakeful.kernel.operations import commands
from wakeful.kernel.runs.records import Run
from wakeful.runtime.wake import wake
from wakeful.substrate.store import Change

DRIP = "shop/drip"
RULE = {"event": "order.cancelled", "same": {"orderId": "id"}}
SLEEPS = """
    def handler(ctx):
        ctx.sleep("1d")
        return "sent"
"""


@pytest.fixture
def shop(world):
    world.automation(DRIP, SLEEPS, cancelOn=[RULE])
    return world


def emit(world, data, name="order.cancelled"):
    return world.store.transact(lambda change: events.emit(change, name, data))


def cancel_order(world, order):
    emit(world, {"orderId": order})
    world.advance()


def statuses(world, *run_ids):
    return [world.show(each)["status"] for each in run_ids]


def test_an_event_cancels_the_waiting_runs_that_have_its_value_and_no_other(shop):
    runs = [shop.run(DRIP, given)["id"] for given in ({"id": 7}, {"id": 7}, {"id": 8}, {"id": "7"}, {}, None)]
    cancel_order(shop, 7)
    assert statuses(shop, *runs) == ["cancelled"] * 2 + ["waiting"] * 4
    assert "The event order.cancelled" in shop.show(runs[0])["error"]["message"]


def test_two_things_without_an_id_are_not_the_same(shop):
    run = shop.run(DRIP, {"id": None})["id"]
    cancel_order(shop, None)
    assert statuses(shop, run) == ["waiting"]


def test_a_rule_may_match_on_the_event_and_need_compare_nothing(world):
    world.automation(DRIP, SLEEPS, cancelOn=[RULE, {"event": "stop", "match": {"all": True}}])
    run = world.run(DRIP, {"id": 7})["id"]
    for everything, status in ((False, "waiting"), (True, "cancelled")):
        emit(world, {"all": everything}, "stop")
        world.advance()
        assert statuses(world, run) == [status]


def test_it_reaches_a_run_that_queues_and_one_that_starts_later(world):
    world.automation(DRIP, SLEEPS, cancelOn=[RULE], concurrency={"limit": 1})
    first, queued = (world.run(DRIP, {"id": each})["id"] for each in (1, 7))
    firing = Firing(DRIP, "manual", "later", world.clock.now(), {"id": 7}).starting(world.clock.now() + timedelta(9))
    world.store.transact(lambda change: admit(change, world.kernel.catalog, firing))
    cancel_order(world, 7)
    assert statuses(world, first, queued, firing.run_id) == ["waiting", "cancelled", "cancelled"]


def test_it_stops_a_run_at_work(world):
    source = """
        def handler(ctx):
            ctx.emit("order.cancelled", {"orderId": 7})
            ctx.state.set("went on", True)
    """
    world.automation(DRIP, source, cancelOn=[RULE])
    set_state = world.kernel.operations()["state.set"]

    def meanwhile(execution, call):
        world.local.drain()
        return set_state(execution, call)

    world.kernel.operations()["state.set"] = meanwhile
    assert world.run(DRIP, {"id": 7})["status"] == "cancelled"
    assert not list(world.store.items(Range(f"state#{DRIP}")))


def test_an_event_spares_a_run_that_came_after_it_even_if_it_is_dispatched_later(shop):
    emit(shop, {"orderId": 7})
    assert shop.run(DRIP, {"id": 7})["status"] == "waiting"
    assert shop.run(DRIP, {"id": 7})["status"] == "waiting"


def test_an_event_that_is_served_while_the_run_is_being_admitted_cancels_it(shop):
    firing = Firing(DRIP, "webhook", "7", shop.clock.now(), {"id": 7})
    admit(racing := Change(shop.store), shop.kernel.catalog, firing)
    cancel_order(shop, 7)
    assert not shop.store.commit(racing)
    shop.store.transact(lambda change: admit(change, shop.kernel.catalog, firing))
    shop.advance()
    assert (statuses(shop, firing.run_id), shop.show(firing.run_id)["startedAt"]) == (["cancelled"], None)


def test_an_event_that_overtakes_the_one_that_starts_the_run_cancels_it(world):
    world.automation(DRIP, SLEEPS, cancelOn=[RULE], triggers=[{"kind": "event", "name": "order.placed"}])
    emit(world, {"id": 7}, "order.placed")
    second = emit(world, {"orderId": 7})
    wake(world.kernel, events.Dispatch.key_of(second.name, second.id))
    world.advance()
    assert [run["status"] for run in world.runs(DRIP)] == ["cancelled"]


def test_the_event_that_starts_a_run_cancels_only_earlier_ones(world):
    triggers, rule = [{"kind": "event", "name": "edited"}], {"event": "edited", "same": {"id": "id"}}
    world.automation(DRIP, SLEEPS, cancelOn=[rule], triggers=triggers)
    for _ in range(2):
        emit(world, {"id": 7}, "edited")
        world.advance()
    assert [run["status"] for run in world.runs(DRIP)] == ["waiting", "cancelled"]


def test_an_event_that_comes_while_the_manifest_is_broken_cancels_what_waits_and_what_is_held(shop):
    waiting = shop.run(DRIP, {"id": 7})["id"]
    shop.write("apps/shop/automations/drip/automation.json", "{")
    shop.deploy()
    held = Firing(DRIP, "webhook", "7", shop.clock.now(), {"id": 7})
    assert shop.store.transact(lambda change: admit(change, shop.kernel.catalog, held)).activation.held
    cancel_order(shop, 7)
    shop.advance("2d")
    shop.automation(DRIP, SLEEPS, cancelOn=[RULE])
    shop.advance()
    assert [run["status"] for run in shop.runs(DRIP)] == ["cancelled", "cancelled"]
    assert shop.show(waiting)["output"] is None


def test_a_run_that_is_older_than_the_rule_is_cancelled_before_it_goes_on(world):
    world.automation(DRIP, SLEEPS)
    run = world.run(DRIP, {"id": 7})["id"]
    world.automation(DRIP, SLEEPS, cancelOn=[RULE])
    cancel_order(world, 7)
    world.advance("1d")
    assert statuses(world, run) == ["cancelled"]


def test_a_retry_outranks_the_event_that_cancelled_the_run_but_not_the_next(shop):
    run = shop.run(DRIP, {"id": 7})["id"]
    cancel_order(shop, 7)
    commands.retry(shop.kernel, run)
    shop.advance()
    assert statuses(shop, run) == ["waiting"]
    cancel_order(shop, 7)
    assert statuses(shop, run) == ["cancelled"]


def test_an_event_that_is_dispatched_after_a_restart_cancels_the_run_that_goes_on(world):
    world.automation(DRIP, "def handler(ctx, input): ctx.sleep('1h'); ctx.restart(input)", cancelOn=[RULE])
    first = world.run(DRIP, {"id": 7})["id"]
    world.clock.sleep(3600)
    emit(world, {"orderId": 7})
    wake(world.kernel, Run.key_of(first))
    world.advance()
    assert [run["status"] for run in world.runs(DRIP)] == ["cancelled", "succeeded"]


def test_an_event_cancels_a_debounced_firing_that_came_before_it(world):
    world.automation(DRIP, SLEEPS, cancelOn=[RULE], debounce={"period": "1m", "key": "id"})
    for order in (7, 8):
        firing = Firing(DRIP, "webhook", str(order), world.clock.now(), {"id": order})
        world.store.transact(partial(admit, catalog=world.kernel.catalog, firing=firing))
    cancel_order(world, 7)
    world.advance("1m")
    assert {run["input"]["id"]: run["status"] for run in world.runs(DRIP)} == {7: "cancelled", 8: "waiting"}


def test_comparing_the_input_of_a_batch_is_a_fault(world):
    world.automation(DRIP, cancelOn=[RULE], batch={"size": 2, "period": "1m"})
    assert "list of inputs" in str(world.kernel.catalog.faults[0])


def test_a_reply_from_a_run_that_is_held_is_a_fault(world):
    trigger = {"kind": "webhook", "secret": "key", "reply": {}}
    world.automation(DRIP, triggers=[trigger], debounce={"period": "1m"})
    assert "no run to wait for" in str(world.kernel.catalog.faults[0])


def test_a_run_that_ends_leaves_no_watch(shop):
    run = shop.run(DRIP, {"id": 7})["id"]
    [watch] = shop.store.get(Run, Run.key_of(run)).watches
    shop.advance("1d")
    assert (statuses(shop, run), shop.table.get(watch)) == (["succeeded"], None)


def test_one_event_cancels_more_runs_than_one_wakeup_does(shop, monkeypatch):
    monkeypatch.setattr(cancellations, "AT_A_TIME", 2)
    runs = [shop.run(DRIP, {"id": 7})["id"] for _ in range(5)]
    cancel_order(shop, 7)
    assert statuses(shop, *runs) == ["cancelled"] * 5


def test_a_damaged_run_spares_no_other(shop):
    damaged, sound = (shop.run(DRIP, {"id": 7})["id"] for _ in range(2))
    shop.table.commit([Put(replace(shop.table.get(Run.key_of(damaged)), data="{"), Expect.ANYTHING)])
    cancel_order(shop, 7)
    assert statuses(shop, sound) == ["cancelled"]


@pytest.mark.parametrize("commits", range(8))
def test_a_crash_at_any_commit_loses_no_cancel(shop, commits):
    runs = [shop.run(DRIP, {"id": 7})["id"] for _ in range(2)]
    emit(shop, {"orderId": 7})
    with shop.crashing_after(commits):
        shop.local.drain()
    shop.advance("5m")
    assert statuses(shop, *runs) == ["cancelled"] * 2


def test_children_with_the_most_rules_fit_their_commits(world):
    rules = [{"event": f"stop{number}", "same": {"id": "id"}} for number in range(5)]
    world.automation(DRIP, "def handler(input): return input", cancelOn=rules, concurrency={"key": "id"})
    world.automation("shop/all", "def handler(ctx): return len(ctx.invoke_all('drip', [{'id': n} for n in range(11)]))")
    assert world.run("shop/all")["output"] == 11


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"event": "no spaces"}, "An event's name"),
        ({"event": "stop", "same": "id"}, '{"orderId": "id"}'),
        ({"event": "stop", "same": {"id": "$.id"}}, "not a dotted path"),
    ],
)
def test_a_rule_that_cannot_work_is_a_fault(world, rule, words):
    world.automation(DRIP, cancelOn=[rule])
    assert words in str(world.kernel.catalog.faults[0])
