"""Who waits for whom: each queue has its own workers, and here only the urgent queue's are free."""

from datetime import timedelta

import pytest

from tests.runtime.test_sweep import PlainQueue
from tests.support.talk import declare, post
from wakeful.backends.table import Expect, Item, Key, Put
from wakeful.backends.wakeups import Wakeup
from wakeful.kernel.operations import commands
from wakeful.kernel.runs import seats
from wakeful.kernel.runs.records import Run
from wakeful.runtime import health
from wakeful.runtime.due_items import KINDS
from wakeful.runtime.sweep import Routes, sweep
from wakeful.runtime.wake import wake

FAILS = "def handler(): raise ValueError('no')"


@pytest.fixture
def queue(world, model):
    world.wakeups.inner = PlainQueue(world.clock)
    world.rewire(scheduling_since=lambda: health.scheduling_since(world.store))
    model.install(world)
    declare(world, heartbeat={"every": "7d"})
    world.automation("app/job")
    return world.wakeups.inner


def serve_urgent(world):
    messages = world.wakeups.inner.messages
    while ready := [each for each in messages if each.queue == "urgent" and each.at <= world.clock.now()]:
        messages.remove(ready[0])
        wake(world.kernel, ready[0].key, resend=False, urgent=True)


def operate(world, minutes, *, scheduler=True, workers=True):
    for second in range(0, minutes * 60, 10):
        if scheduler and second % 60 == 0:
            sweep(world.store)
            world.local.passes.record()
        if workers:
            serve_urgent(world)
        world.clock.sleep(10)


def status(world, run_id):
    return world.show(run_id)["status"]


def hold(world, run_id):
    """Leave the run claimed, as a worker at work on it does."""
    queue = world.wakeups.inner
    with world.crashing_after(1):
        wake(world.kernel, Run.key_of(run_id), urgent=True)
    world.wakeups.inner = queue
    assert status(world, run_id) == "running"


@pytest.mark.parametrize("lost", [False, True])
def test_slots_and_chats_go_on_behind_a_backlog_of_handlers(world, queue, lost):
    backlog = [world.fire("app/job") for _ in range(80)]
    operate(world, 4)  # by now the sweep backs off from the backlog
    world.wakeups.losing = lost
    world.automation("app/cron", triggers=[{"kind": "cron", "expr": "* * * * *"}])
    [turn] = post(world, "Hello")
    operate(world, 1)
    world.wakeups.losing = False
    operate(world, 2)

    assert status(world, turn) == "succeeded"
    assert [each["outcome"] for each in world.why("app/cron")] == ["started"] * 3
    assert {status(world, run_id) for run_id in backlog} == {"queued"}


def test_a_follow_up_and_its_delivery_are_urgent(world, queue):
    world.write("wakeful.json", {"channels": {"ops": {"kind": "slack", "secret": "never-set"}}})
    world.automation("app/bad", FAILS, delivery={"channel": "ops", "mode": "notify"})
    wake(world.kernel, Run.key_of(world.fire("app/bad")))
    serve_urgent(world)

    assert world.runs("delivery:ops")[0]["startedAt"]


def test_each_automation_is_a_group_whether_a_commit_or_the_sweep_sends(world, queue):
    world.automation("app/other")
    ids = [world.fire("app/job"), world.fire("app/other"), *post(world, "Hello")]
    committed, queue.messages = {each.key: each[2:4] for each in queue.messages}, []
    sweep(world.store)

    routes = [("ordinary", "app/job"), ("ordinary", "app/other"), ("urgent", "agent:ada")]
    assert committed == {each.key: each[2:4] for each in queue.messages}
    assert [committed[Run.key_of(run_id)] for run_id in ids] == routes


def test_an_urgent_worker_passes_on_a_run_that_was_retried_meanwhile(world, queue):
    world.automation("app/bad", FAILS)
    key = Run.key_of(run_id := world.fire("app/bad"))
    wake(world.kernel, key)
    serve_urgent(world)
    commands.retry(world.kernel, run_id)
    queue.messages = [Wakeup(key, world.clock.now(), "urgent")]
    serve_urgent(world)

    assert status(world, run_id) == "queued"
    assert [each.queue for each in queue.messages if each.key == key] == ["ordinary"]


def test_an_ordinary_worker_serves_what_the_last_release_queued_for_it(world, queue):
    [turn] = post(world, "Hello")
    wake(world.kernel, Run.key_of(turn), resend=False)

    assert status(world, turn) == "succeeded"


@pytest.mark.parametrize("freed_by", ["an ending", "a lapsed lease"])
def test_a_turn_waits_for_a_seat_while_short_work_goes_on(world, queue, freed_by):
    world.rewire(seats=seats.among(2))
    declare(world, "bob", heartbeat={"every": "7d"})
    [slow] = post(world, "Think hard", ["bob"])
    hold(world, slow)
    queue.messages.clear()
    [turn] = post(world, "Hello")
    world.automation("app/tick", triggers=[{"kind": "interval", "every": 10}])
    for _ in range(2):
        world.clock.sleep(10)
        serve_urgent(world)
    assert (status(world, turn), len(world.runs("app/tick"))) == ("queued", 2)

    if freed_by == "an ending":
        commands.cancel(world.kernel, slow)
    world.clock.sleep(2 if freed_by == "an ending" else 41)
    serve_urgent(world)
    assert status(world, turn) == "succeeded"


def test_the_tries_for_a_seat_do_not_multiply_with_each_sweep(world, queue, monkeypatch):
    world.rewire(seats=1)
    monkeypatch.setattr(seats, "take", lambda *_: False)
    [turn] = post(world, "Hello")
    operate(world, 20)
    world.wakeups.sent.clear()
    operate(world, 1)

    assert len([each for each in world.wakeups.sent if each.key == Run.key_of(turn)]) <= 8


def test_of_two_turns_that_race_for_the_last_seat_one_waits(world, queue):
    world.rewire(seats=1)
    declare(world, "bob", heartbeat={"every": "7d"})
    [first], [second] = post(world, "Hello"), post(world, "Hello", ["bob"])
    world.table.before_commit(lambda: hold(world, first))
    wake(world.kernel, Run.key_of(second), urgent=True)

    assert status(world, second) == "queued"


def test_an_unreadable_record_of_seats_holds_up_no_turn(world, queue):
    world.rewire(seats=1)
    world.table.commit([Put(Item(seats.Seats.KEY, "{", "v1"), Expect.ABSENT)])
    [turn] = post(world, "Hello")
    serve_urgent(world)

    assert status(world, turn) == "succeeded"


@pytest.mark.parametrize("catch_up", ["latest", "none"])
def test_a_slot_that_only_waited_for_a_worker_is_not_missed(world, queue, catch_up):
    world.automation("app/cron", triggers=[{"kind": "cron", "expr": "* * * * *", "catchUp": catch_up}])
    operate(world, 25, workers=False)
    serve_urgent(world)

    assert [each["outcome"] for each in world.why("app/cron")] == ["started"] * 25


@pytest.mark.parametrize(("minutes", "scheduler"), [(5, False), (70, True)])
def test_an_outage_of_the_scheduler_or_a_long_one_of_workers_follows_catch_up(world, queue, minutes, scheduler):
    world.automation("app/cron", triggers=[{"kind": "cron", "expr": "* * * * *"}])
    world.local.passes.record()
    operate(world, minutes, scheduler=scheduler, workers=False)
    world.local.passes.record()
    serve_urgent(world)

    assert {(each["reason"], each["count"]) for each in world.why("app/cron")} == {(None, 1), ("missed", minutes - 1)}


def test_a_backlog_is_read_once_for_its_routes(world, queue, monkeypatch):
    keys, routes, read = {Run.key_of(world.fire("app/job")) for _ in range(20)}, Routes(), []
    get_many = world.table.get_many
    monkeypatch.setattr(world.table, "get_many", lambda keys: read.extend(keys) or get_many(keys))
    for _ in range(3):
        sweep(world.store, routes=routes)
        world.clock.sleep(60)

    assert sorted(read) == sorted(keys)


def test_dev_sends_what_another_process_made_due_however_long_its_queue(world, queue):
    routes = Routes(send_new=True)
    for _ in range(80):
        world.fire("app/job")
    sweep(world.store, routes=routes)
    world.wakeups.losing = True
    keys = {Run.key_of(world.fire("app/job")) for _ in range(10)}
    world.wakeups.losing, before = False, len(queue.messages)
    sweep(world.store, routes=routes)

    assert {each.key for each in queue.messages[before:]} == keys


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_due_item_has_code_that_serves_it(world, kind, caplog):
    """The item is damaged, so whatever serves it has to object."""
    item = Item(Key(f"{kind}#x"), "{", "v1", due_at=world.clock.now() - timedelta(seconds=1))
    world.table.commit([Put(item, Expect.ABSENT)])
    wake(world.kernel, item.key)

    assert f"is not a valid {KINDS[kind].record.__name__}" in caplog.text
