"""Several lines of work in one execution. Each is a *strand*, and they take turns, so the worker stays the only writer.

A strand is a greenlet, so a call's code is the same in a branch as in the handler itself. It runs until it pauses, and
it never pauses within a commit. Only an effect outside gets a thread. While the trunk pauses, it runs the others, and
when none of them is at work it parks the run.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from queue import Empty, SimpleQueue
from typing import Literal, NamedTuple, TypeVar

from greenlet import getcurrent, greenlet

from wakeful.backends.table import TurnedAway
from wakeful.errors import Refused
from wakeful.kernel.engine.fence import Fence, Suspended
from wakeful.kernel.engine.journal import Journal
from wakeful.kernel.engine.limits import Stopped, Timer
from wakeful.kernel.runs import lifecycle
from wakeful.kernel.runs.records import Node, Run, WaitingFor
from wakeful.substrate.store import Change, Store

T = TypeVar("T")

AT_A_TIME = 25  # results in one commit
LONGEST_PAUSE_SECONDS = 0.5
EFFECT_POLL_SECONDS = 0.005  # a thread that ends cannot interrupt a wait for the sandbox
TURN_SECONDS = 2.0  # for which a branch that computes holds up its rivals' later answers

State = Literal[
    "running",
    "ready",
    "computing",  # in the sandbox, between two calls
    "stepping",  # in the sandbox, in a step
    "acting",  # outside, in a thread
    "stalled",  # until another's effect is over
    "recording",  # its result, with the next commit
    "waiting",  # for a node's answer or deadline
    "queueing",  # with an answer, behind a rival that had one earlier
    "joining",  # the strands that it has started
    "leaving",  # for another invocation, once the others have finished their calls
]
_SEEN_THROUGH: tuple[State, ...] = ("acting", "recording")  # even by a strand that is abandoned


class Abandoned(BaseException):
    """Unwinds a strand that is to make no further call."""


@dataclass(eq=False)
class Strand:
    parent: "Strand | None" = None
    race: "Strand | None" = None  # the strand that holds the outermost race that it is in
    children: dict["Strand", None] = field(default_factory=dict)  # in order of starting
    state: State = "running"
    abandoned: bool = False


class Unrecorded(NamedTuple):
    node: Node
    build: Callable[[Change], None]
    log_bytes: int


class Scheduler:
    def __init__(
        self,
        store: Store,
        fence: Fence,
        journal: Journal,
        timer: Timer,
        start_thread: Callable[[Callable[[], None]], None],
    ) -> None:
        self._store, self._clock, self._fence, self._journal, self._timer = store, store.clock, fence, journal, timer
        self._start_thread = start_thread
        # Waits so many seconds for a word from the sandbox, and wakes the strand that it is for.
        self.listen: Callable[[float], None] = lambda seconds: None
        self.current = self._trunk = Strand()
        self._home = getcurrent()  # the trunk's greenlet
        self._greenlets: dict[Strand, greenlet] = {}  # of all but the trunk
        self._ready: deque[Strand] = deque()
        self._paused: dict[State, dict[Strand, None]] = defaultdict(dict)
        self._acted: SimpleQueue[Strand] = SimpleQueue()
        self._unrecorded: list[Unrecorded] = []
        self._waits: dict[Strand, tuple[int, WaitingFor]] = {}
        self._queue: dict[Strand, tuple[tuple[datetime, str], float]] = {}
        self._answers = fence.run.answers  # that the journal's nodes are known to show
        self._ending = False

    @property
    def others(self) -> int:
        """How many strands there are besides the trunk."""
        return len(self._greenlets)

    @contextmanager
    def supervising(self) -> Iterator[None]:
        """For an attempt. While the run is ours, effects that are under way at its end get their results recorded."""
        self._timer.let_calls_finish = self.let_calls_finish
        try:
            yield
        except (Stopped, Refused, TurnedAway):
            self._wind_down()
            raise
        else:
            self._wind_down()
        finally:
            for each in list(self._greenlets.values()):
                each.throw()
            # Both are cycles, which would keep the whole journal in memory until a full garbage collection.
            self._timer.let_calls_finish, self.listen = lambda: None, lambda seconds: None

    def start(self, work: Callable[[], None], *, racing: bool = False) -> None:
        """A child of the current strand. It begins once that pauses."""
        parent = self.current
        strand = Strand(parent, parent.race or (parent if racing else None))

        def serve() -> None:
            try:
                with suppress(Abandoned):
                    self.check()
                    work()
            finally:
                del self._greenlets[strand], parent.children[strand]
                if parent.state == "joining" or (self._ending and self._trunk.state == "joining"):
                    self.wake(self._trunk if self._ending else parent)

        self._greenlets[strand] = greenlet(serve, self._home)
        parent.children[strand] = None
        self.wake(strand)

    def abandon(self, strand: Strand) -> None:
        strand.abandoned = True
        if strand.state not in ("running", *_SEEN_THROUGH):
            self.wake(strand)
        for child in strand.children:
            self.abandon(child)

    def check(self) -> None:
        if self.current.abandoned:
            raise Abandoned

    def pause(self, state: State) -> None:
        """Until the strand is woken. One that is `joining` is woken whenever a child of it ends."""
        strand = self.current
        if state not in _SEEN_THROUGH:
            self.check()
        strand.state, self._paused[state][strand] = state, None
        try:
            self._run_others() if strand is self._trunk else self._home.switch()
        finally:
            strand.state = "running"
            self._paused[state].pop(strand, None)
        if state not in _SEEN_THROUGH:
            self.check()

    def wake(self, strand: Strand) -> None:
        if strand.state != "ready":
            self._paused[strand.state].pop(strand, None)
            strand.state = "ready"
            self._ready.append(strand)

    def act(self, effect: Callable[[], T]) -> T:
        """The other strands go on meanwhile, so `effect` must not touch the journal."""
        if not self._greenlets:
            return effect()
        strand, result = self.current, Future[T]()

        def perform() -> None:
            try:
                result.set_result(effect())
            except BaseException as error:
                result.set_exception(error)
            self._acted.put(strand)

        self._start_thread(perform)
        self.pause("acting")
        for stalled in list(self._paused["stalled"]):  # they go on once this strand has recorded its result
            self.wake(stalled)
        return result.result()

    def record(self, result: Unrecorded) -> None:
        """Store a new node and nothing else. Those that come at the same moment share a commit."""
        self._unrecorded.append(result)
        self.pause("recording") if self._greenlets else self._store_results()

    def wait(self, node: Node, waiting_for: WaitingFor) -> None:
        """Until the journal has the node's answer, or its time is up."""
        strand = self.current
        self._waits[strand] = node.seq, waiting_for
        try:
            self.pause("waiting")
        finally:
            del self._waits[strand]

    def await_turn(self, answered: tuple[datetime, str]) -> None:
        """A resumed run may find several of a race's waits answered. They go on in the order of their answers."""
        if (strand := self.current).race:
            self._queue[strand] = answered, self._clock.monotonic() + TURN_SECONDS
            try:
                self.pause("queueing")
            finally:
                del self._queue[strand]

    def let_calls_finish(self) -> None:
        """Before a hand-over, which would cut the others' steps and effects short."""
        if self._greenlets:
            self.pause("leaving")

    def _run_others(self) -> None:
        while True:
            while not self._ready:
                self._idle()
            if (strand := self._ready.popleft()) is self._trunk:
                return
            self.current, strand.state = strand, "running"
            try:
                self._greenlets[strand].switch()
            finally:
                self.current = self._trunk

    def _idle(self) -> None:
        """No strand can go on. Do the next thing that may let one."""
        in_sandbox = self._paused["computing"] or self._paused["stepping"]
        if self._unrecorded:
            if in_sandbox and len(self._unrecorded) < AT_A_TIME:
                self.listen(0)
            if not self._ready:
                self._store_results()
            return
        self._fence.keep_lease()
        seconds = LONGEST_PAUSE_SECONDS if self._ending else min(LONGEST_PAUSE_SECONDS, self._timer.seconds_left())
        while not self._acted.empty():
            self.wake(self._acted.get())
        if self._waits:
            seconds = min(seconds, self._wake_waiters())
        if self._queue and not self._ready:
            self._give_turns()
        if self._ready:
            return
        if in_sandbox:
            self.listen(min(seconds, EFFECT_POLL_SECONDS) if self._paused["acting"] else seconds)
        elif self._paused["acting"]:
            with suppress(Empty):
                self.wake(self._acted.get(timeout=seconds))
        elif self._paused["leaving"]:
            self.wake(next(iter(self._paused["leaving"])))
        elif self._fence.commit(self._park_unless_answered):
            raise Suspended

    def _store_results(self) -> None:
        results, strands = self._unrecorded[:AT_A_TIME], list(self._paused["recording"])[:AT_A_TIME]
        del self._unrecorded[:AT_A_TIME]
        nodes = [self._journal.numbered(each.node) for each in results]

        def build(change: Change, run: Run) -> None:
            for each in results:
                each.build(change)
                run.log_bytes += each.log_bytes

        if len(results) > 1 or not self._fence.try_append(*results[0]):
            self._fence.commit(build, nodes)
        self._journal.keep(nodes)
        for strand in strands:
            self.wake(strand)

    def _wake_waiters(self) -> float:
        """Gives the seconds until the next deadline."""
        if self._answers != self._fence.run.answers:
            self._answers = self._fence.run.answers
            found = self._store.get_many(Node, [node.key for node in self._journal.unanswered()])
            self._journal.keep(node for node in found if node.status != "waiting")
        now, seconds = self._clock.now(), LONGEST_PAUSE_SECONDS
        for strand, (seq, _) in self._waits.items():
            node = self._journal.nodes[seq]
            if not node.waits or node.lapsed(now):
                self.wake(strand)
            elif node.until:
                seconds = min(seconds, (node.until - now).total_seconds())
        return seconds

    def _give_turns(self) -> None:
        busy, now = {strand.race for strand in self._paused["computing"]}, self._clock.monotonic()
        served = set()
        for strand, (_, at_the_latest) in sorted(self._queue.items(), key=lambda entry: entry[1]):
            if strand.race not in served and (strand.race not in busy or now >= at_the_latest):
                self.wake(strand)
            served.add(strand.race)

    def _park_unless_answered(self, change: Change, run: Run) -> bool:
        if run.answers != self._answers:
            return False
        waits = (waiting_for for _, waiting_for in self._waits.values())
        lifecycle.park(change, run, min(waits, key=lambda wait: (wait.until is None, wait.until or change.now)))
        return True

    def _wind_down(self) -> None:
        self._ending = True
        with suppress(ValueError):
            self._ready.remove(self._trunk)  # it was woken, and then met another strand's exception
        for strand in self._greenlets:
            self.abandon(strand)
        while self._greenlets:
            self.pause("joining")
