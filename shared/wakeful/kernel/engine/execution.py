"""One pass of a run's program: its calls are answered from the journal, or made and recorded there."""

import copy
import math
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Self, TypeVar

from wakeful.catalog.automation import Automation
from wakeful.errors import Refused
from wakeful.kernel.engine.fence import Fence, Suspended
from wakeful.kernel.engine.journal import UNNUMBERED, Call, Cursor, Diverged, Journal
from wakeful.kernel.engine.kernel import Kernel
from wakeful.kernel.engine.limits import Logs, ReplayTimer, Stopped, Timer
from wakeful.kernel.engine.outside import Outside
from wakeful.kernel.engine.scheduler import Scheduler, Unrecorded
from wakeful.kernel.engine.secrets import RunSecrets
from wakeful.kernel.runs import callbacks
from wakeful.kernel.runs.lifecycle import Ending, failed
from wakeful.kernel.runs.nodes import settle
from wakeful.kernel.runs.records import TRUNK, Failure, Input, Node, Run, folder_of
from wakeful.substrate.store import Change
from wakeful.text import clip
from wakeful.values import Json, encode

T = TypeVar("T")

MAX_NODES = 25_000
MAX_JOURNAL_BYTES = 128 * 2**20  # without its blobs. A worker holds all of it


class Unanswered(Suspended):
    """A replay has come to a call that the journal does not answer."""

    def __init__(self, node: Node) -> None:
        self.node = node


class CallFailed(Exception):
    """A call's journaled failure, on its way to the handler."""

    def __init__(self, *nodes: Node) -> None:
        self.nodes = nodes


class Execution:
    def __init__(
        self,
        kernel: Kernel,
        run: Run,
        automation: Automation,
        seconds: float = math.inf,
        nodes: Sequence[Node] | None = None,
        secrets: RunSecrets | None = None,
        input: Input | None = None,
        *,
        seal: Node | None = None,
        replay: bool = False,
    ) -> None:
        """`seconds` is how long this invocation may work. `nodes`, `secrets` and `input` are read, unless given."""
        self.kernel, self.automation, self.folder = kernel, automation, folder_of(run.id)
        self.secrets = secrets or RunSecrets(kernel, automation)
        self.masks = self.secrets.masks
        self.store, self.clock = kernel.store.using(self.masks), kernel.store.clock
        self.fence = Fence(self.store, run, seal)
        timer = ReplayTimer if replay else Timer
        timeout = timedelta.max if kernel.sandboxes.debug else automation.manifest.timeout
        self.timer = timer(self.clock, self.fence, timeout, seconds, kernel.stopping)
        self.journal = Journal(self.store.scan(Node, Node.all_of(run.id)) if nodes is None else nodes)
        self.scheduler = Scheduler(self.store, self.fence, self.journal, self.timer, kernel.start_thread)
        self.place, self.cursor = TRUNK, Cursor(self.journal, TRUNK)
        self.logs = Logs(self.clock, self.fence, self.cursor, self.masks)
        self.denial_reason: str | None = None  # of its latest `ctx.approve` or `ctx.ask`
        self._input = input
        self._outside = None if replay else Outside(kernel.tools, self.masks)
        self._recorded_calls = {(node.digest, node.step) for node in self.journal.nodes.values()}
        if any(node.kind == callbacks.KIND for node in self.journal.nodes.values()):
            for callback in callbacks.of_run(self.store, run.id):
                callback.grant_to(self.masks)

    def branch(self, fork: int, name: str) -> Self:
        """The same pass, for the calls and logs of one branch."""
        other = copy.copy(self)
        other.place, other.cursor = (fork, name), Cursor(self.journal, (fork, name))
        other.denial_reason = None
        other.logs = Logs(self.clock, self.fence, other.cursor, self.masks)
        return other

    @property
    def run(self) -> Run:
        return self.fence.run

    @property
    def is_replay(self) -> bool:
        return self._outside is None

    def input(self) -> Json:
        return self.given()[0]

    def given(self) -> tuple[Json, Json]:
        """The input and its headers. If it came with a secret of this run's, the ledger gets a masked copy to show."""
        given = self._input or self.store.get(Input, Input.key_of(self.run.id)) or Input(run_id=self.run.id)
        input, headers = map(self.masks.unpack, (given.value, given.headers))
        if handed := [each for name in self.masks.lacking(input) if (each := callbacks.named(self.store, name))]:
            for callback in handed:  # by the run that made it, for this one to use
                callback.grant_to(self.masks)
            input = self.masks.unpack(given.value)
        if not given.shown and self.masks.finds_in(input):
            shown = self.masks.of_granted.value(input)
            if shown != self.kernel.store.payloads.unpack(given.value):
                change = Change(self.store)
                change.put(given).shown = self.masks.pack(self.folder, shown)
                self.store.commit(change)  # it loses only to a worker that has done the same
        return input, headers

    def journaled(self, call: Call, effect: Callable[[Change], Json], *, acts: bool) -> Json:
        """A call whose effect, if it has one, is on our own table, and so commits with its node."""
        node = self.begin(call, acts=acts)
        if node.open:
            self.apply(node, effect)
        return self.outcome(node)

    def apply(self, node: Node, effect: Callable[[Change], Json]) -> None:
        try:
            self.commit(lambda change, run: settle(change, node, effect(change)), [node])
        except Refused as refusal:
            self.record(node, self.failure(refusal))

    def failure(self, refusal: Refused) -> Failure:
        return Failure.of(refusal.code, self.masks.text(str(refusal)))

    def begin(self, call: Call, *, acts: bool) -> Node:
        """The call's recorded node, or a new one that is not yet stored."""
        self.scheduler.check()
        self.run.acquire(self.journal.taint)  # before the call is judged or starts anything. The next commit stores it
        given, call = call.args, self.secrets.as_journaled(call, self._recorded_calls)
        try:
            node, occurrence = self.cursor.match(call, acts=acts)
        except Diverged as divergence:
            raise Stopped(self.divergence(divergence.recorded, _show(call, call.args))) from None
        if node:
            self.logs.clear()  # they were stored with this node
            if node.status == "cancelled" and not self._outside:  # the run ended during this wait
                raise Unanswered(node)
            return node
        self.timer.start_call()
        if not self._has_room():
            excess = (
                f"{MAX_NODES:,} calls" if self.journal.calls >= MAX_NODES else f"{MAX_JOURNAL_BYTES:,} bytes of calls"
            )
            message = f"{self.run.handle} made over {excess} in one run. Share them out with ctx.invoke_all."
            raise Stopped(failed("journal_limit", message))
        return Node(
            run_id=self.run.id,
            seq=UNNUMBERED if call.kind == "step" and self.scheduler.others else self.journal.next_seq(),
            kind=call.kind,
            name=call.name,
            step=call.step,
            digest=call.digest,
            occurrence=occurrence,
            inserted_after=self.cursor.insertion_point(),
            acts=acts,
            status="running",
            args=self.store.payloads.pack(self.folder, given or None),
            started_at=self.clock.now(),
            fork=self.place[0],
            branch=self.place[1],
        )

    def record(self, node: Node, outcome: Json | Failure) -> None:
        self.commit(lambda change, run: settle(change, node, outcome), [node])

    def outcome(self, node: Node) -> Json:
        if node.status != "succeeded":
            raise CallFailed(node)
        return self.store.payloads.unpack(node.output)

    def outside(self, node: Node, seconds: float = 0) -> Outside:
        """For a call that acts beyond our own table, and may take `seconds`. A replay ends here."""
        if not self._outside:
            raise Unanswered(node)
        self.scheduler.check()
        self.timer.seconds_left()
        self.timer.make_room(seconds)
        return self._outside

    def would_start_any_step(self) -> bool:
        """Whether `begin` and `outside` are sure to let one start, whatever its name, if it comes at once."""
        fits = self._has_room() and not self.scheduler.others
        return bool(self._outside) and fits and self.timer.has_room_to_spare() and not self.cursor.has_unclaimed_names

    def divergence(self, recorded: Node, instead: str) -> Ending:
        was = _show(recorded, self.kernel.store.payloads.unpack(recorded.args))
        return failed(
            "diverged",
            f"The handler no longer fits run {self.run.id}. Recorded, as node {recorded.seq}: {was}. Now: {instead}. "
            'Restore the recorded call and retry the run, name new calls with step="...", or start afresh with rerun.',
        )

    def commit(self, build: Callable[[Change, Run], T], nodes: Sequence[Node] = (), *, progress: bool = True) -> T:
        """Commit `nodes`, and whatever `build` stages, if the run is still ours."""
        fresh = [self.journal.numbered(node) for node in nodes if node.stored is None]

        def with_logs(change: Change, run: Run) -> T:
            run.acquire(self.journal.taint)
            result = build(change, run)
            run.acquire(*(node.taint for node in nodes if not node.open))
            if fresh and self.logs.lines:  # only now, since an app's query or action prints during `build`
                fresh[0].logs = self.store.payloads.pack(self.folder, self.logs.lines)
                run.log_bytes += self.logs.bytes
            return result

        result = self.fence.commit(with_logs, nodes, progress=progress)
        self.journal.keep(nodes)
        if fresh:
            self.logs.clear()
        return result

    def append(self, node: Node, build: Callable[[Change], None]) -> None:
        """Commit a new node and nothing else."""
        node.logs = self.store.payloads.pack(self.folder, self.logs.lines or None)
        result = Unrecorded(node, build, self.logs.bytes)
        self.logs.clear()
        self.scheduler.record(result)

    def _has_room(self) -> bool:
        return self.journal.calls < MAX_NODES and self.journal.bytes <= MAX_JOURNAL_BYTES


def _show(call: Call | Node, args: Json) -> str:
    parts = [repr(call.name)] if call.name else []
    parts += [f"{name}={clip(encode(value), 300)}" for name, value in (args or {}).items()]
    parts += [f"step={call.step!r}"] if call.step is not None and call.kind != "step" else []
    return f"{call.kind}({', '.join(parts)})"
