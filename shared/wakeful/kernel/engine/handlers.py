"""The worker's end of the talk that `wakeful.sandbox.channel` describes, for a handler and for an app alike."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from wakeful.catalog.reading.schemas import violation
from wakeful.clock import stamp
from wakeful.errors import Refused
from wakeful.kernel.access.tools import AppCode, ToolFailed
from wakeful.kernel.engine import forks, retries
from wakeful.kernel.engine.execution import CallFailed, Execution
from wakeful.kernel.engine.journal import Call
from wakeful.kernel.engine.limits import Stopped
from wakeful.kernel.engine.sandboxing import is_isolated, sandbox_for
from wakeful.kernel.engine.scheduler import Abandoned
from wakeful.kernel.engine.switchboard import HANDLER, Switchboard
from wakeful.kernel.runs.lifecycle import Ending, failed
from wakeful.kernel.runs.records import FORKS, Node, OpenStep
from wakeful.kernel.sandboxes.messages import Begun, Called, Ended, Logged, Message, Next, Raised, Returned, Stepped
from wakeful.kernel.sandboxes.pool import Sandbox
from wakeful.names import Handle
from wakeful.sandbox.process import SandboxLost
from wakeful.substrate.store.payloads import size_of
from wakeful.values import Json, encode

_OUT_OF_TURN = "reported on a step that it was not running"
PAGE_BYTES = 2**20  # of a map's results, so that the worker never holds them all


def run_app_code(execution: Execution, code: AppCode) -> Json:
    with execution.kernel.sandboxes.lease(Handle.of("app", code.app)) as sandbox:
        try:
            end = _serve_app(execution, sandbox, code)
        except SandboxLost as loss:
            message = f"{code.subject} failed: its process {loss}. It must return or raise."
            raise Refused(message, code="sandbox_exited") from None
    if isinstance(end, Returned):
        return end.value
    if end.error.traceback:
        execution.logs.add("error", f"{code.subject} failed.", {"traceback": end.error.traceback})
    raise ToolFailed(f"{code.subject} failed: {end.error.message}")


def _serve_app(execution: Execution, sandbox: Sandbox, code: AppCode) -> Returned | Raised:
    """It runs within a commit, so no other strand does meanwhile. The lease is kept and the timeout holds."""
    until = execution.clock.monotonic() + code.seconds
    sandbox.send(code.opening)
    while (left := until - execution.clock.monotonic()) > 0:
        execution.fence.keep_lease()
        match sandbox.receive(min(0.5, left, execution.timer.seconds_left())):
            case None:
                pass
            case Logged() as line:
                execution.logs.add(line.level, str(line.message), line.fields)
            case Called() as call:
                sandbox.send(code.reply(call.kind, call.name, call.args))
            case Returned() | Raised() as end:
                return end
            case _:
                raise SandboxLost(_OUT_OF_TURN)
    raise Refused(
        f"{code.subject} took over {code.seconds} seconds. Move slow work into an automation.", code="timeout"
    )


def run_handler(execution: Execution) -> Ending:
    """Raises `Suspended` if the run is to go on later, or elsewhere."""
    with sandbox_for(execution) as sandbox:
        dialogue = _Dialogue(execution, Switchboard(execution, sandbox), HANDLER)
        try:
            return dialogue.ending()
        except Stopped as stop:
            return dialogue.placed(stop.ending)
        except SandboxLost as loss:
            message = f"The handler's process {loss}. A handler must return or raise; see its logs for a cause."
            return dialogue.placed(failed("sandbox_exited", message, retryable=True))


class _Dialogue:
    """With the handler itself, or with one of its branches."""

    def __init__(self, execution: Execution, switchboard: Switchboard, line: int) -> None:
        self._execution, self._switchboard, self._line = execution, switchboard, line
        self._ahead = False  # whether the code may begin a step unasked

    def ending(self) -> Ending:
        match self._hold(self._start()):
            case Returned(value=value):
                return _ending(value, self._execution.automation.manifest.output_schema)
            case Raised() as raised:
                return self._failure(raised)
        raise SandboxLost(_OUT_OF_TURN)

    def placed(self, ending: Ending) -> Ending:
        """Say which step was cut short, since it left no node."""
        names = [step.name for step, _ in self._execution.fence.open_steps]
        if not names or ending.error is None:
            return ending
        others = f" and {len(names) - 1} more" if names[1:] else ""
        message = f"{ending.error.message} It was in step {names[0]!r}{others}."
        return replace(ending, error=ending.error.model_copy(update={"message": message}))

    def _hold(self, opening: Json) -> Message:
        """Start the code, and answer its calls until it says something else."""
        self._send(opening)
        while True:
            match self._switchboard.receive(self._line, "computing"):
                case Called() as call:
                    self._send(self._reply(Call(call.kind, call.name, call.args, call.step, call.retries)))
                case Begun(name=name) if self._ahead:
                    self._send(self._reply(Call("step", name, {}, name), begun=True))
                case end:
                    return end

    def _failure(self, raised: Raised) -> Ending:
        journal, cursor = self._execution.journal, self._execution.cursor
        blamed = journal.with_causes(cursor.blamed_for(raised.nodes))
        acted_on = [] if blamed else journal.with_causes(cursor.last_acted_on)
        error = raised.error.failure(self._execution.masks)
        return Ending("failed", error=error, retryable=raised.retry, blamed=blamed, acted_on=acted_on)

    def _send(self, message: Json) -> None:
        """An isolated handler is never ahead: it starts afresh for each message."""
        execution = self._execution
        try:
            execution.masks.check_whole(message, execution.run.handle)
        except Refused as refusal:  # not the handler's to catch: once the secret is listed, a retry reads the value
            raise Stopped(failed(refusal.code, str(refusal))) from None
        unasked = not is_isolated(execution) and not execution.kernel.scripted_step
        self._ahead = unasked and execution.would_start_any_step()
        self._switchboard.send(self._line, {**message, "ahead": True} if self._ahead else message)

    def _start(self) -> Json:
        run, (input, headers) = self._execution.run, self._execution.given()
        return {
            "directory": str(self._execution.automation.real_directory),
            "project": str(self._execution.kernel.catalog.real_root),
            "config": self._execution.kernel.catalog.settings.config,
            "runId": run.id,
            "input": input,
            "attempt": run.retries + 1,
            "trigger": {
                "kind": run.cause.kind,
                "firingId": run.cause.firing_id,
                "scheduledFor": run.cause.scheduled_for and stamp(run.cause.scheduled_for),
                "zone": run.cause.zone,
                "event": run.cause.event,
                "headers": headers or {},
            },
        }

    def _reply(self, call: Call, *, begun: bool = False) -> Json:
        try:
            if call.kind == "step":
                return {"value": self._step(call, begun)}
            if call.kind in FORKS:
                return self._fork(call)
            if call.kind not in self._execution.kernel.operations():
                raise SandboxLost(f"made a call of the unknown kind {call.kind!r}")
            return {"value": self._execution.kernel.operations()[call.kind](self._execution, call)}
        except CallFailed as failure:
            return self._told(*failure.nodes)

    def _told(self, first: Node, *others: Node) -> Json:
        output = self._execution.store.payloads.unpack(first.output)
        if first.status == "succeeded":
            return {"value": output}
        seqs = [node.seq for node in (first, *others)]
        self._execution.cursor.open_failures += seqs
        return {"error": first.error and first.error.model_dump(), "exception": output, "nodes": seqs}

    def _fork(self, call: Call) -> Json:
        """The last page of its results, once the code has had the others."""
        self._execution.timer.end_promise()
        *earlier, last = _pages(forks.fork(self._execution, call, self._play))
        for page in earlier:
            self._send({"results": [(key, self._told(end)) for key, end in page], "more": True})
            if not isinstance(self._switchboard.receive(self._line, "computing"), Next):
                raise SandboxLost(_OUT_OF_TURN)
        return {"results": [(key, self._told(end)) for key, end in last], "more": False}

    def _play(self, branch: Execution, key: forks.Key) -> Ended:
        with self._switchboard.line(branch) as line:
            dialogue = _Dialogue(branch, self._switchboard, line)
            end = dialogue._hold({"begin": key, "of": self._line})
            if not isinstance(end, Ended):
                raise self._cut_short(end, "did not report on its branch")
        return end

    def _cut_short(self, said: Message, otherwise: str) -> Exception:
        """SystemExit and the like are not for a step or a branch to record."""
        if isinstance(said, Raised):
            return Stopped(Ending("failed", error=said.error.failure(self._execution.masks), retryable=said.retry))
        return SandboxLost(otherwise)

    def _step(self, call: Call, begun: bool) -> Json:
        execution = self._execution
        node = execution.begin(call, acts=True)
        allowed = retries.of(execution, node, call)
        while node.open:
            retries.serve_backoff(execution, node)
            report = execution.kernel.scripted_step(call.name) if execution.kernel.scripted_step else None
            report = report or self._try_step(node, begun)
            outcome = report.error.failure(execution.masks) if report.error else report.value
            retries.conclude(execution, node, outcome, allowed if report.retry else None, report.exception)
        return execution.outcome(node)

    def _try_step(self, node: Node, begun: bool) -> Stepped:
        execution = self._execution
        if not begun:
            execution.outside(node).start_step(partial(self._switchboard.send, self._line))
        step = OpenStep(name=node.name, started_at=execution.clock.now(), fork=node.fork, branch=node.branch)
        execution.fence.open_steps.append(opened := (step, execution.logs.lines))
        began = execution.clock.monotonic()
        try:
            report = self._switchboard.receive(self._line, "stepping")
        except Abandoned:
            execution.fence.open_steps.remove(opened)
            raise
        if not isinstance(report, Stepped):
            raise self._cut_short(report, "did not report on its step")
        execution.fence.open_steps.remove(opened)
        execution.timer.note_step(execution.clock.monotonic() - began)
        return report


def _pages(ends: dict[forks.Key, Node]) -> Iterator[list[tuple[forks.Key, Node]]]:
    page: list[tuple[forks.Key, Node]] = []
    size = 0
    for key, end in ends.items():
        if size > PAGE_BYTES:
            yield page
            page, size = [], 0
        page.append((key, end))
        size += size_of(end.output)
    yield page


def _ending(value: Json, output_schema: Json) -> Ending:
    """`{"summary", "output"}`, or either alone, is taken apart. Any other value is the output."""
    encode(value, "The handler's result")
    summary, output = None, value
    if isinstance(value, dict) and isinstance(value.get("summary"), str | None):
        summary = value.get("summary")
        if value and value.keys() <= {"summary", "output"}:
            output = value.get("output")
    if output_schema is not None and (mismatch := violation(output_schema, output)):
        return failed("invalid_output", f"The output does not fit outputSchema: {mismatch}. Mend one or the other.")
    return Ending("succeeded", summary, output)
