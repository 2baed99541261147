"""A run's transitions. Each stages one commit, which is conditional on the run's version.

queued → running ⇄ waiting → succeeded | failed | cancelled
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from wakeful.backends.table import Item, Key
from wakeful.catalog.files.manifest import Retries
from wakeful.errors import WrongState
from wakeful.kernel.runs import lanes, retention, seals, watches, windows
from wakeful.kernel.runs.nodes import answer
from wakeful.kernel.runs.records import Ended, Failure, Node, Result, Run, WaitingFor, folder_of
from wakeful.substrate.content.taint import through
from wakeful.substrate.store import Change, Signal
from wakeful.values import Json

LEASE = timedelta(seconds=60)
PROMPTLY = timedelta(seconds=5)  # of falling due, a cold start included
MAX_IDLE_CLAIMS = 3
MAX_BACKOFF = timedelta(hours=6)
DEPLOY_GRACE = timedelta(minutes=15)
DEPLOY_POLL = timedelta(seconds=15)
MAX_SANDBOX_WAIT = timedelta(seconds=60)


class Restart(NamedTuple):
    input: Json


@dataclass(frozen=True)
class Ending:
    """How an attempt ended."""

    status: Ended
    summary: str | None = None
    output: Json = None
    error: Failure | None = None
    restart: Restart | None = None
    retryable: bool = False
    blamed: list[int] = field(default_factory=list)
    acted_on: list[int] = field(default_factory=list)


def failed(code: str, message: str, *, retryable: bool = False) -> Ending:
    return Ending("failed", error=Failure.of(code, message), retryable=retryable)


def claim(change: Change, run: Run, last: Item | None) -> Node | None:
    """Start, resume or take over, given the journal's last item. Returns the seal that the next node must replace.

    A takeover seals even against a worker that needs no seal, so that it loses if the journal has grown meanwhile.
    """
    change.put(run).epoch += 1
    slot, seal = seals.free_slot(last)
    if run.status == "running":
        seal = seals.seal(change, run, last)
    if run.idle_claims >= MAX_IDLE_CLAIMS:
        message = (
            f"{run.handle} lost its worker {MAX_IDLE_CLAIMS} times without finishing a call. It may use more memory or "
            "time between two calls than a worker has. Split the work into steps, or raise the worker's memory."
        )
        finish(change, run, failed("crashed", message))
        return None
    lanes.count_start(change, run)
    if run.started_at is None:
        run.started_at = change.now
        late = change.now - (run.cause.scheduled_for or run.created_at)
        change.signal(Signal("StartDelay", _about(run), late.total_seconds() * 1000, "Milliseconds"))
    run.status, run.waiting_for, run.leased_until = "running", None, change.now + LEASE
    # `due_at` stays behind: moving it costs two index writes, and most claims end within moments. Not after a late
    # claim, though: the run would look overdue, and in a backlog the sweep takes what is overdue to be in the queue.
    if run.due_at is None or change.now - run.due_at > PROMPTLY:
        run.due_at = run.leased_until
    run.idle_claims += 1
    run.sender_waits, run.under_way = False, None
    run.appends_from = slot
    return seal


def shut_out(change: Change, run: Run) -> None:
    """Once this commits, whichever worker has the run can write nothing more for it."""
    change.put(run).epoch += 1
    if run.appends_from:
        seals.seal(change, run, seals.last_item(change.store, run.id))


def extend_lease(run: Run, until: datetime) -> None:
    if run.leased_until is None or run.leased_until < until:
        run.leased_until = run.due_at = until


def park(change: Change, run: Run, waiting_for: WaitingFor) -> None:
    run.status, run.waiting_for, run.due_at = "waiting", waiting_for, waiting_for.until
    run.under_way = None
    if waiting_for.kind in ("approval", "children"):  # either may take days, and the conversation must go on
        lanes.step_aside(change, run)
    change.signal(Signal("RunParked", _about(run) | {"waitingFor": waiting_for.kind}))


def hand_over(change: Change, run: Run) -> None:
    """Leave the rest to a fresh invocation."""
    run.status, run.due_at, run.under_way = "queued", change.now, None


def take_away(change: Change, run: Run) -> None:
    """Hand over a run whose worker is being stopped, so that the next need not wait for the lease."""
    if run.status == "running":
        shut_out(change, run)
        run.idle_claims = 0  # being stopped is no crash
        hand_over(change, run)


def await_deploy(change: Change, run: Run, problem: str) -> None:
    """The worker may be older or newer than whoever admitted the run. That passes when the deploy ends."""
    change.put(run)
    waiting = run.waiting_for
    until = waiting.until if waiting and waiting.kind == "deploy" and waiting.until else change.now + DEPLOY_GRACE
    if change.now >= until:
        finish(change, run, failed("unavailable", f"{problem} Mend it, then run `wakeful runs retry {run.id}`."))
        return
    shut_out(change, run)
    run.status, run.waiting_for = "waiting", WaitingFor(kind="deploy", name=run.handle, until=until)
    run.due_at = min(until, change.now + DEPLOY_POLL)


def await_sandbox(change: Change, run: Run, reason: str) -> None:
    """Lambda would not start the sandbox function. Each claim raises the epoch, so the wait grows."""
    delay = min(timedelta(seconds=2 ** min(run.epoch, 16)), MAX_SANDBOX_WAIT)
    spread = timedelta(milliseconds=int(random.uniform(500, 1000) * delay.total_seconds()))
    park(change, run, WaitingFor(kind="sandbox", name=reason, until=change.now + spread))


def await_mend(change: Change, run: Run, fault: str) -> None:
    """For as long as a file that it needs is broken."""
    shut_out(change, run)
    run.status, run.waiting_for = "waiting", WaitingFor(kind="deploy", name=run.handle)
    windows.hold_item(change, run.handle, fault, run)


def await_resume(change: Change, run: Run) -> None:
    """It was admitted ahead of its start, or by a restart, and its automation is paused."""
    run.status, run.waiting_for = "waiting", WaitingFor(kind="paused", name=run.handle)
    windows.hold_item(change, run.handle, "", run)


def back_off(change: Change, run: Run, retries: Retries) -> None:
    """Wait before the next attempt."""
    run.retries += 1
    run.earlier_ms, run.active_ms = run.earlier_ms + run.active_ms, 0
    park(change, run, WaitingFor(kind="retry", until=change.now + pause_before(run.retries, retries)))


def pause_before(retry: int, retries: Retries) -> timedelta:
    """From retry 1: twice as long each time, and up to a quarter more so that retries spread out."""
    delay = min(retries.backoff * 2 ** min(retry - 1, 16), max(MAX_BACKOFF, retries.backoff))
    return delay + timedelta(milliseconds=int(random.uniform(0, 250) * delay.total_seconds()))


def finish(change: Change, run: Run, ending: Ending, logs: Sequence[Json] = ()) -> None:
    """The result, the lanes, the parent's answer and, after an error, a due follow-up."""
    change.put(run)
    summary, output, lines = (
        change.payloads.pack(folder_of(run.id), each) for each in (ending.summary, ending.output, list(logs) or None)
    )
    if slow := run.under_way:  # if its worker was shut out, this is all that is known of its last moments
        run.active_ms += slow.ms_since(min(change.now, run.leased_until or change.now))
        lines, slow.logs = lines or slow.logs, None
    run.result = Result(
        summary=summary, output=output, error=ending.error, logs=lines, blamed=ending.blamed, acted_on=ending.acted_on
    )
    run.status, run.ended_at, run.waiting_for = ending.status, change.now, None
    run.due_at = change.now if ending.error else None
    lanes.leave(change, run)
    watches.unwatch(change, run)
    if run.parent_node and run.lineage.run_id:
        taint = through(f"run {run.id}", run.taint)
        answer(change, run.lineage.run_id, run.parent_node, _for_parent(run, ending), taint=taint)
    retention.review_soon(change, run.handle)
    cause = {"error": ending.error.code} if ending.error else {}
    change.signal(Signal(f"Run{ending.status.title()}", {**_about(run), **cause}))


def cancel(change: Change, run: Run, why: str) -> None:
    """A run at work takes two commits, since a fast worker could win every race for the slot that is to be sealed.

    The first flags the run, which stops that worker within a second. It leaves the run due, in case no second follows.
    """
    if run.ended:
        raise WrongState(f"Run {run.id} has already ended as {run.status}. Only an unfinished run can be cancelled.")
    if run.appends_from and not run.cancelling:
        change.put(run)
        run.cancelling, run.due_at = why, change.now
        change.afterwards.append(partial(change.store.transact, partial(complete_cancel, key=run.key)))
        return
    shut_out(change, run)
    run.cancelling = None
    finish(change, run, Ending("cancelled", error=Failure.of("cancelled", why)))


def flag_cancel(change: Change, run: Run, why: str) -> None:
    """For ingress, which may not delete a lane or a ticket. The run does nothing more, and a worker ends it."""
    change.put(run)
    run.cancelling, run.due_at = why, change.now
    if not run.wants_wakeup:
        change.afterwards.append(partial(change.store.wakeups.send, [run.wakeup(change.now)]))


def complete_cancel(change: Change, key: Key) -> None:
    if (run := change.get(Run, key)) and run.cancelling:
        cancel(change, run, run.cancelling)


def reopen(change: Change, run: Run, result: Result, repeats: list[int]) -> None:
    """An operator's retry. The old result moves into the journal, as after any failed attempt."""
    seq, seal = seals.free_slot(seals.last_item(change.store, run.id))
    node = change.put(retry_node(run, seq, change.now, result.error, repeats), replacing=seal)
    node.logs, node.started_at = result.logs, run.ended_at or change.now
    run.status, run.ended_at, run.result, run.under_way = "queued", None, None, None
    run.earlier_ms += run.active_ms
    if run.trace:
        run.trace.since = seq
    run.idle_claims = run.retries = run.active_ms = run.log_bytes = 0
    lanes.line_up(change, change.put(run))


def retry_node(run: Run, seq: int, now: datetime, error: Failure | None, blamed: list[int]) -> Node:
    return Node(
        run_id=run.id, seq=seq, kind="retry", status="failed", error=error, repeats=blamed, started_at=now, ended_at=now
    )


def _for_parent(run: Run, ending: Ending) -> Json | Failure:
    if ending.error is None:
        return ending.output
    return Failure.of("child_failed", f"{run.handle} (run {run.id}) {ending.status}: {ending.error.message}")


def _about(run: Run) -> dict[str, str | None]:
    return {"handle": run.handle, "runId": run.id, "trigger": run.cause.kind}
