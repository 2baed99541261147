import gc

import pytest

from tests.support.durable import state
from wakeful.kernel.engine.journal import Journal
from wakeful.runtime.wake import wake

COUNT = """
    def handler(ctx, log):
        for number in range(6):
            log(number)
            ctx.state.increment("n")
"""


def work_slowly(world):
    """Each call takes 100 seconds, and an invocation may last 300. Returns how many invocations were needed."""
    increment = world.kernel.operations()["state.increment"]

    def slow(execution, call):
        known = len(execution.journal.nodes)
        value = increment(execution, call)
        world.clock.sleep(100 * (len(execution.journal.nodes) - known))
        return value

    world.kernel.operations()["state.increment"] = slow
    invocations = 0
    while key := world.local.queue.take():
        wake(world.kernel, key, 300)
        invocations += 1
    return invocations


def test_a_run_longer_than_an_invocation_goes_on_in_the_next_and_repeats_nothing(world):
    world.automation("a/long", COUNT, timeout="1h")
    run_id = world.fire("a/long")

    assert work_slowly(world) == 3

    run = world.show(run_id)
    assert (run["status"], state(world, "a/long")) == ("succeeded", {"n": 6})
    assert [line["message"] for line in run["logs"]] == list("012345")


def test_the_timeout_counts_the_active_time_of_all_invocations(world):
    world.automation("a/long", COUNT, timeout="450s")
    run_id = world.fire("a/long")

    work_slowly(world)

    assert world.show(run_id)["error"]["code"] == "timeout"


def test_a_step_that_fits_no_invocation_fails_the_run_in_the_end(world):
    world.automation("a/long", "import time\ndef handler(ctx): ctx.step('long', lambda: time.sleep(600))")
    run_id = world.fire("a/long")

    while key := world.local.queue.take():
        wake(world.kernel, key, 0.05)

    assert world.show(run_id)["error"]["code"] == "crashed"


@pytest.mark.parametrize(
    "work", ['ctx.step("one", lambda: 1)', 'ctx.map("each", lambda ctx, item: item, [1, 2])', "ctx.sleep(5)", "1 / 0"]
)
def test_a_journal_is_freed_as_its_worker_leaves_it_and_waits_for_no_garbage_collection(world, work):
    def journals():
        return sum(type(each) is Journal for each in gc.get_objects())

    world.automation("a/job", f"def handler(ctx):\n    {work}")
    gc.collect()
    gc.disable()
    try:
        before, run_id = journals(), world.fire("a/job")
        world.local.drain()
        assert journals() == before
    finally:
        gc.enable()
    assert world.show(run_id)["status"] == {"1 / 0": "failed", "ctx.sleep(5)": "waiting"}.get(work, "succeeded")
