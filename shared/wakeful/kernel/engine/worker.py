"""What a worker does for a run that is due: it claims the run, makes an attempt, and judges how that ended."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from wakeful.backends.table import Item, Key, TurnedAway, Unavailable
from wakeful.catalog.automation import Automation
from wakeful.catalog.catalog import Catalog
from wakeful.catalog.files.manifest import Broken
from wakeful.errors import Refused
from wakeful.kernel.admission.firings import Admission, Firing, admit, is_awaited
from wakeful.kernel.engine import restarts
from wakeful.kernel.engine.execution import CallFailed, Execution
from wakeful.kernel.engine.fence import Suspended
from wakeful.kernel.engine.followups import finish, follow_up
from wakeful.kernel.engine.journal import Call, Journal
from wakeful.kernel.engine.kernel import Kernel
from wakeful.kernel.engine.limits import Stopped
from wakeful.kernel.engine.retries import FINAL, is_final
from wakeful.kernel.engine.secrets import RunSecrets
from wakeful.kernel.runs import lanes, lifecycle, seals, seats, watches, windows
from wakeful.kernel.runs.lifecycle import Ending
from wakeful.kernel.runs.records import Failure, Input, Node, Run
from wakeful.substrate.store import Change
from wakeful.substrate.store.records import Unreadable, Urgency
from wakeful.text import clip


class _Claim(NamedTuple):
    run: Run
    automation: Automation
    nodes: list[Node]
    seal: Node | None
    secrets: RunSecrets  # read before the claim commits, so that an outage of their store counts against no run
    input: Input | None = None  # None if it must be read


def advance(kernel: Kernel, item: Item, seconds: float, copies: Mapping[Key, Item] | None = None) -> None:
    """Take the run as far as it goes within `seconds`. Its item is read again only if the claim loses a race.

    `copies` are all that its admission wrote in its partition. A claim that wins at once shows that they still hold.
    """
    first, clock = Run.from_item(item), kernel.store.clock
    seen, ends = iter([first]), clock.monotonic() + seconds
    match kernel.store.transact(lambda change: _claim(change, kernel, next(seen, None) or change.get(Run, item.key))):
        case Run() as ended:
            follow_up(kernel, ended.id)
        case _Claim() as claim:
            if copies and claim.run is first:
                copy = copies.get(Input.key_of(first.id))
                claim = claim._replace(input=Input.from_item(copy) if copy else Input(run_id=first.id))
            _execute(kernel, claim, ends - clock.monotonic())


def admit_and_claim(change: Change, kernel: Kernel, firing: Firing) -> Admission:
    """A caller that is its own worker claims the run in the commit that admits it. For any other, this is `admit`."""
    admission = admit(change, kernel.catalog, firing)
    if kernel.take_on and not admission.duplicate and (run_id := admission.activation.run_id):
        claim = _claim(change, kernel, change.get(Run, Run.key_of(run_id)))
        if isinstance(claim, _Claim):
            claim.run.due_at = claim.run.leased_until  # its entry in the index is yet to be written, so this is free
            claim = claim._replace(input=change.get(Input, Input.key_of(run_id)) or Input(run_id=run_id))
            change.afterwards.append(partial(kernel.take_on, claim.run.key, partial(_execute, kernel, claim, math.inf)))
        change.sync = True  # unlike a claim, an admission must outlast a power cut
    return admission


def _execute(kernel: Kernel, claim: _Claim, seconds: float) -> None:
    execution = Execution(
        kernel, claim.run, claim.automation, seconds, claim.nodes, claim.secrets, claim.input, seal=claim.seal
    )
    with suppress(Suspended), _handing_over_on_ctrl_c(kernel, claim.run), _failing_on_last_claim(execution):
        _work(execution)


def _work(execution: Execution) -> None:
    nodes, active_ms = len(execution.journal.nodes), execution.run.active_ms
    try:
        ending = attempt(execution)
    except TurnedAway as refusal:
        reason = refusal.reason

        def wait(change: Change, run: Run) -> None:
            if len(execution.journal.nodes) == nodes:  # or enough refusals would use up its timeout
                run.active_ms = active_ms
            lifecycle.await_sandbox(change, run, reason)

        execution.commit(wait)
    else:
        _conclude(execution, ending)


def _claim(change: Change, kernel: Kernel, run: Run | None) -> _Claim | Run | None:
    """A claim to work on, a run that has ended and awaits its follow-up, or nothing to do."""
    if run is None or run.due_at is None or run.due_at > change.now:
        return None
    if run.ended:
        return run
    if run.cancelling:
        lifecycle.cancel(change, run, run.cancelling)
        return run
    if (run.starts_at or (run.first_id and not run.started_at)) and windows.paused(change, run.handle):
        lifecycle.await_resume(change, run)
        return None
    if run.starts_at or lanes.stands_aside(run):
        lanes.line_up(change, change.put(run))
        if run.waiting_for:
            return None
    if run.leased_until and run.is_leased(change.now):
        change.put(run).due_at = run.leased_until  # or each sweep would find it overdue
        # In case its worker is dead: the sweep that sent this wake-up has already looked past the lease's end.
        change.afterwards.append(partial(kernel.store.wakeups.send, [run.wakeup(run.leased_until)]))
        return None
    automation = kernel.catalog.get(run.handle)
    if automation is None:
        lifecycle.await_deploy(change, run, f"The project has no automation {run.handle}.")
        return None
    if isinstance(automation, Broken):
        lifecycle.await_mend(change, run, automation.summary)
        return None
    if rules := automation.manifest.cancel_on:
        watches.watch_again(change, run, rules)
        if run.cancelling:
            lifecycle.cancel(change, run, run.cancelling)
            return run
    if fault := _fault_elsewhere(kernel.catalog, automation, run):
        lifecycle.await_mend(change, run, fault)
        return None
    try:
        nodes = list(kernel.store.scan(Node, Node.all_of(run.id))) if run.epoch else []
    except Unreadable as error:
        lifecycle.await_deploy(change, run, str(error))
        return None
    if run.urgency is Urgency.ATTENDED and kernel.seats and not seats.take(change, run, kernel.seats):
        if run.sender_waits:  # for seconds only, so it tries the ordinary queue
            change.put(run)
            run.sender_waits, run.announced = False, None
            return None
        # Left overdue, it would get one more wake-up from each sweep, and each of those would try again for ever.
        change.put(run).due_at = seats.retry_at(run, change.now)
        return None
    last, nodes = nodes[-1].stored if nodes else None, list(seals.without_seals(nodes))
    if nodes and nodes[-1].repeats and run.retries:  # an automatic retry, which the first release may have planned
        _keep_final_failures(change, nodes[-1], Journal(nodes[:-1]))
    seal = lifecycle.claim(change, run, last)
    if run.ended:
        return run
    change.sync = False  # a power cut that undoes the claim also ends its worker, and leaves the run due
    return _Claim(run, automation, nodes, seal, RunSecrets(kernel, automation))


def _keep_final_failures(change: Change, retry: Node, earlier: Journal) -> None:
    if (repeats := earlier.not_acted_on(retry.repeats)) != sorted(retry.repeats):
        change.put(retry).repeats = repeats


def _fault_elsewhere(catalog: Catalog, automation: Automation, run: Run) -> str | None:
    """In wakeful.json or its app, for which its calls would be refused."""
    if not is_awaited(run.handle, run.cause.kind):
        return windows.fault_of(catalog, run.handle) or windows.fault_of_app(catalog, run.handle)
    requires = automation.manifest.requires
    unwatched = run.epoch or run.parent_node  # whoever started it may have left by the time it resumes
    return windows.fault_of(catalog, run.handle) if unwatched and (requires.tools or requires.model) else None


@contextmanager
def _handing_over_on_ctrl_c(kernel: Kernel, claimed: Run) -> Iterator[None]:
    """For a command that is its own worker. If this fails too, the lease ends as after a crash."""

    def let_go(change: Change) -> None:
        if (run := change.get(Run, claimed.key)) and run.epoch == claimed.epoch:
            lifecycle.take_away(change, run)

    try:
        yield
    except KeyboardInterrupt:
        with suppress(Unavailable):
            kernel.store.transact(let_go)
        raise


@contextmanager
def _failing_on_last_claim(execution: Execution) -> Iterator[None]:
    """A fault of the worker's own may pass, so the run is left to the next claim. The last one says what it was."""
    try:
        yield
    except Suspended:
        raise
    except Exception as error:
        if execution.run.idle_claims >= lifecycle.MAX_IDLE_CLAIMS:
            execution.commit(partial(_fail_if_still_idle, _ending_for(execution, error)), progress=False)
        raise  # to be logged


def _fail_if_still_idle(ending: Ending, change: Change, run: Run) -> None:
    """The fault may be the lost response of a commit that made progress."""
    if run.idle_claims >= lifecycle.MAX_IDLE_CLAIMS:
        lifecycle.finish(change, run, ending)


def _ending_for(execution: Execution, error: Exception) -> Ending:
    run = execution.run
    remedy = f"run `wakeful runs retry {run.id}`"
    if isinstance(error, Unavailable):
        cause = execution.masks.text(str(error)).removesuffix(".")
        return lifecycle.failed("unavailable", f"{run.handle} could not go on: {cause}. After that, {remedy}.")
    return lifecycle.failed(  # without the exception's text, which may hold anything
        "internal",
        f"Wakeful met a fault of its own ({type(error).__name__}) while it ran {run.handle}; the handler is not to "
        f"blame. The traceback is in the worker's log, under {run.key.partition}: the output of `wakeful dev` or of "
        f"the command that worked on it, or the worker function's log group on a stack. Report it, and {remedy} once "
        "it is mended.",
    )


def _conclude(execution: Execution, ending: Ending) -> None:
    retries = execution.automation.manifest.retries
    if ending.restart:
        restarts.conclude(execution, ending.restart)
    elif ending.retryable and retries and execution.run.retries < retries.max:
        seq, now = execution.journal.next_seq(), execution.clock.now()
        node = lifecycle.retry_node(execution.run, seq, now, ending.error, ending.blamed)
        execution.commit(lambda change, run: lifecycle.back_off(change, run, retries), [node])
    else:
        execution.commit(partial(finish, execution, ending))


def attempt(execution: Execution) -> Ending:
    """A user's handler in its sandbox, or a built-in one here. Raises `Suspended` if the run is to go on later."""
    try:
        with execution.scheduler.supervising():
            ending = execution.kernel.programs[execution.automation.program](execution)
    except Stopped as stop:
        ending = stop.ending
    except CallFailed as failure:
        blamed = [node.seq for node in failure.nodes]
        ending = Ending("failed", error=failure.nodes[0].error, retryable=True, blamed=blamed)
    except Refused as refusal:
        ending = Ending("failed", error=execution.failure(refusal))
    return ending if ending.error is None else _judged(execution, ending, ending.error)


def _judged(execution: Execution, ending: Ending, error: Failure) -> Ending:
    """Which failed calls a retry makes again, and whether one follows by itself."""
    nodes, message = execution.journal.nodes, execution.masks.text(error.message)
    reactions = execution.journal.reactions_to([*ending.blamed, *ending.acted_on])
    repeats = [seq for seq in ending.blamed if seq not in reactions]
    if reactions:
        first = min(reactions)
        message = (
            f"{clip(message, 3000).removesuffix('.')}. After {_named(nodes[first])} failed, the handler went on to "
            f"{_named(reactions[first])}, so that failure is final. To make the call again all the same, run "
            f"`wakeful runs retry {execution.run.id} --force`."
        )
    # By its nodes too, since the handler may have wrapped the failure in an exception of its own.
    hopeless = any(is_final(nodes[seq].kind, nodes[seq].error) for seq in repeats)
    final = error.code in FINAL or hopeless or (ending.blamed and not repeats)
    error = Failure.of(error.code, message, error.traceback)
    retryable = ending.retryable and not final
    return replace(ending, error=error, retryable=retryable, blamed=repeats, acted_on=sorted(reactions))


def _named(call: Call | Node) -> str:
    return f"{call.kind} {call.name!r}" if call.name else call.kind
