"""Claims, the fence, takeover, and waiting for a deploy."""

import json
import re
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock, patch

import pytest

from tests.support.claims import cancel, claim, step, take_over
from wakeful.backends.local.disk import DiskFull
from wakeful.backends.table import Put, Unavailable
from wakeful.clock import FakeClock
from wakeful.kernel.engine.fence import Suspended
from wakeful.kernel.engine.journal import Call
from wakeful.kernel.operations import commands
from wakeful.kernel.runs import lifecycle
from wakeful.kernel.runs.records import Node, Run
from wakeful.runtime.wake import wake
from wakeful.substrate.store import Store

COUNTER = "def handler(ctx): return ctx.state.increment('n')"


def increment(execution):
    return execution.kernel.operations()["state.increment"](execution, Call("state.increment", "n", {"by": 1}))


def set_format(world, key, number):
    item = world.table.get(key)
    data = json.dumps({**json.loads(item.data), "format": number})
    assert world.table.commit([Put(replace(item, data=data), item.version)])


@pytest.fixture
def run_id(world):
    world.automation("app/job", COUNTER)
    return world.fire("app/job")


def test_of_two_workers_that_race_to_claim_one_runs_the_handler(world, run_id):
    world.table.before_commit(lambda: wake(world.kernel, Run.key_of(run_id)))
    world.local.drain()
    assert world.show(run_id)["output"] == 1
    assert world.store.get(Run, Run.key_of(run_id)).epoch == 1


def test_a_run_is_taken_over_only_when_its_lease_ends(world, run_id):
    claim(world, run_id)
    world.advance("50s")
    assert world.show(run_id)["status"] == "running"
    world.advance("10s")
    assert world.show(run_id)["status"] == "succeeded"


def test_a_wakeup_for_a_claimed_run_puts_it_off_until_its_lease_ends_and_its_worker_goes_on(world, run_id):
    execution = claim(world, run_id)
    assert world.store.get(Run, Run.key_of(run_id)).due_at == world.clock.now()

    wake(world.kernel, Run.key_of(run_id))

    assert world.store.get(Run, Run.key_of(run_id)).due_at == world.clock.now() + lifecycle.LEASE
    assert increment(execution) == 1


def test_a_worker_at_work_renews_its_lease(world, run_id):
    execution = claim(world, run_id)
    for _ in range(5):
        world.advance("35s")
        execution.fence.keep_lease()
    assert increment(execution) == 1


@pytest.mark.parametrize("rival", [take_over, cancel])
def test_a_stale_worker_cannot_commit(world, run_id, rival):
    stale = claim(world, run_id)
    world.table.before_commit(lambda: rival(world, run_id))
    with pytest.raises(Suspended):
        increment(stale)
    with pytest.raises(Suspended):
        stale.commit(lambda change, run: lifecycle.finish(change, run, lifecycle.Ending("succeeded")))
    assert world.show(run_id)["nodes"] == []
    assert world.run("app/job")["output"] == 1


def test_an_idle_worker_notices_that_it_is_stale(world, run_id):
    stale = claim(world, run_id)
    cancel(world, run_id)
    world.clock.sleep(2)
    with pytest.raises(Suspended):
        stale.fence.keep_lease()


def test_a_worker_that_loses_to_a_harmless_write_goes_on(world, run_id):
    execution = claim(world, run_id)
    commands.pin(world.kernel, run_id)
    assert increment(execution) == 1
    assert world.show(run_id)["pinned"]


def test_three_claims_without_progress_fail_the_run_and_shut_out_the_last_worker(world, run_id):
    stale = [claim(world, run_id) for _ in range(3)][-1]
    world.advance("61s")
    assert world.show(run_id)["error"]["code"] == "crashed"
    with pytest.raises(Suspended):
        increment(stale)


def test_a_run_that_makes_progress_outlives_any_number_of_workers(world):
    world.automation(
        "app/job",
        """
        def handler(ctx, input):
            def work():
                with open(input, "a") as file:
                    file.write(".")
            for _ in range(5):
                ctx.step("work", work)
        """,
    )
    effects = world.folder / "effects"
    run_id = world.fire("app/job", str(effects))
    for _ in range(5):
        world.clock.sleep(61)
        with world.crashing_after(2):  # the claim, and one step
            wake(world.kernel, Run.key_of(run_id))
        assert world.crashed
    world.advance("61s")
    assert (world.show(run_id)["status"], effects.read_text()) == ("succeeded", ".....")


def test_a_run_moves_to_a_fresh_invocation_when_this_one_is_short(world):
    world.automation("app/job", "def handler(ctx): return [ctx.state.increment('n') for _ in range(3)]")
    run_id = world.fire("app/job")
    wake(world.kernel, Run.key_of(run_id), seconds=30)
    run = world.show(run_id)
    assert (run["status"], len(run["nodes"])) == ("queued", 1)
    world.local.drain()
    assert world.show(run_id)["output"] == [1, 2, 3]


def remove(world):
    shutil.rmtree(world.project / "apps")
    world.deploy()


def test_an_unknown_handle_waits_for_the_deploy(world, run_id):
    remove(world)
    for _ in range(5):
        world.advance("2m")
    assert world.show(run_id)["waitingFor"]["kind"] == "deploy"
    world.automation("app/job", COUNTER)
    world.advance("15s")
    assert world.show(run_id)["output"] == 1


def test_an_unknown_handle_fails_its_run_after_15_minutes(world, run_id):
    remove(world)
    world.advance()
    world.advance("14m")
    assert world.show(run_id)["status"] == "waiting"
    world.advance("1m")
    assert world.show(run_id)["error"]["code"] == "unavailable"


@pytest.mark.parametrize("key_of", [Run.key_of, lambda run_id: Node.key_of(run_id, 1)], ids=["run", "node"])
def test_an_unknown_format_waits_for_the_deploy(world, run_id, key_of):
    increment(claim(world, run_id))
    set_format(world, key_of(run_id), 99)
    for _ in range(3):
        world.advance("5m")
    set_format(world, key_of(run_id), 1)
    world.advance("5m")
    assert world.show(run_id)["output"] == 1


def test_a_journal_that_stays_unreadable_fails_its_run_and_says_why(world, run_id):
    increment(claim(world, run_id))
    set_format(world, Node.key_of(run_id, 1), 99)
    for _ in range(5):
        world.advance("5m")
    (run,) = world.runs()
    assert run["error"]["code"] == "unavailable"
    assert "Upgrade Wakeful" in run["error"]["message"]


@pytest.mark.parametrize("rival", [take_over, cancel])
def test_a_stale_worker_cannot_add_a_step(world, run_id, rival):
    stale = claim(world, run_id)
    step(stale, "first")
    rival(world, run_id)
    with pytest.raises(Suspended):
        step(stale, "second")
    assert [node["name"] for node in world.show(run_id)["nodes"]] == ["first"]


def test_a_takeover_finds_a_step_that_was_added_just_before_its_claim(world):
    world.automation("app/job", "def handler(ctx): return [ctx.step(name, lambda: 'again') for name in 'ab']")
    run_id = world.fire("app/job")
    stale = claim(world, run_id)
    step(stale, "a")
    later = FakeClock(stale.run.leased_until)
    ahead = Store(world.table, world.store.blobs, world.store.wakeups, later, world.store.signal)
    world.table.before_commit(lambda: step(stale, "b"))
    wake(replace(world.kernel, store=ahead), Run.key_of(run_id))  # by whose clock the lease has ended
    assert world.show(run_id)["output"] == ["by the first worker"] * 2


def test_slow_steps_count_against_the_timeout_even_if_their_worker_is_lost(world, run_id):
    execution = claim(world, run_id)
    for name in "ab":
        world.clock.sleep(5)
        step(execution, name)
    assert world.store.get(Run, Run.key_of(run_id)).active_ms >= 10_000


@pytest.mark.parametrize(
    ("error", "code", "words"),
    [
        (KeyError("private"), "internal", "fault of its own (KeyError)"),
        (DiskFull(Path("/data")), "unavailable", "/data is full"),
    ],
)
def test_a_fault_of_the_worker_s_own_is_not_blamed_on_the_handler(world, caplog, error, code, words):
    world.automation("app/job", "def handler(ctx): ctx.now()")
    run_id = world.fire("app/job")
    with patch.dict(world.kernel.operations(), now=Mock(side_effect=error)):
        for _ in range(4):
            with suppress(DiskFull):
                world.advance("5m")

    failure = world.show(run_id)["error"]
    assert (failure["code"], words in failure["message"]) == (code, True)
    assert not {"memory", "private"} & {*re.findall(r"\w+", failure["message"])}
    assert code != "internal" or (f"run#{run_id}" in caplog.text and "Traceback" in caplog.text)

    commands.retry(world.kernel, run_id)
    world.advance()
    assert world.show(run_id)["status"] == "succeeded"


@pytest.mark.parametrize(
    ("body", "status"),
    [("pass", "succeeded"), ("ctx.sleep('1h')", "waiting"), ("ctx.state.increment('runs')", "running")],
)
def test_a_lost_response_on_the_last_claim_does_not_fail_a_run_that_got_on(world, body, status):
    world.automation("app/job", f"def handler(ctx): {body}")
    run_id = world.fire("app/job")
    for _ in range(lifecycle.MAX_IDLE_CLAIMS - 1):
        with world.crashing_after(1):
            wake(world.kernel, Run.key_of(run_id))
        world.clock.sleep(61)

    world.table.lose_response(2)  # the commit after the claim
    with suppress(Unavailable):
        wake(world.kernel, Run.key_of(run_id))

    assert world.show(run_id)["status"] == status
    world.advance("2h")
    assert world.show(run_id)["status"] == "succeeded"


def test_an_outage_of_the_secrets_uses_up_no_claims(world):
    world.automation("app/job", COUNTER, requires={"secrets": ["key"]})
    run_id = world.fire("app/job")
    with patch.object(world.kernel.secrets, "get", side_effect=Unavailable("The secrets cannot be read.")):
        for _ in range(lifecycle.MAX_IDLE_CLAIMS + 1):
            with suppress(Unavailable):
                world.advance("5m")

    assert world.store.get(Run, Run.key_of(run_id)).epoch == 0
    world.advance("5m")
    assert world.show(run_id)["output"] == 1
