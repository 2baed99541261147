"""The worker's side of `ctx.map` and `ctx.race`.

What a fork answers follows from the nodes that end its branches. Its own node gives them their place, and shows how it
stands. So a retry sets aside only the ends that failed, and the fork opens again with all else kept.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from wakeful.kernel.engine.execution import Execution
from wakeful.kernel.engine.journal import UNNUMBERED, Call
from wakeful.kernel.engine.waits import withdraw
from wakeful.kernel.runs import nodes
from wakeful.kernel.runs.records import BRANCH, Failure, Node
from wakeful.kernel.sandboxes.messages import Ended
from wakeful.sandbox.context import MAX_ITEMS, MAX_RIVALS
from wakeful.sandbox.process import NOT_A_MESSAGE, SandboxLost

# Each has a thread in the sandbox and may have one here, and Lambda allows 1,024. A fork always gets its first branch.
MAX_AT_ONCE = 400

Key = int | str
Play = Callable[[Execution, Key], Ended]  # has the sandbox run a branch, and answers its calls


class _Plan(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)

    count: int = Field(default=0, ge=0, le=MAX_ITEMS)
    keys: list[str] = Field(default=[], max_length=MAX_RIVALS)
    limit: int = Field(default=1, ge=1)
    errors: Literal["raise", "return"] = "raise"


def fork(execution: Execution, call: Call, play: Play) -> dict[Key, Node]:
    """The ends of the branches that count: a map's in the order of its items, or a race's winner."""
    try:
        plan = _Plan.model_validate(call.args)
    except ValidationError:
        raise SandboxLost(NOT_A_MESSAGE) from None
    if call.kind == "race" and not plan.keys:
        raise SandboxLost(NOT_A_MESSAGE)
    identity = {name: value for name, value in call.args.items() if name not in ("limit", "errors")}
    opened = _Fork(execution, execution.begin(Call(call.kind, call.name, identity, call.name), acts=True), play)
    return opened.race(plan.keys) if call.kind == "race" else opened.map(plan)


class _Fork:
    def __init__(self, execution: Execution, node: Node, play: Play) -> None:
        self._execution, self._node, self._play = execution, node, play
        self._journal, self._scheduler = execution.journal, execution.scheduler
        self._strand = self._scheduler.current
        self._ends: dict[Key, Node] = {}
        self._unfinished = 0
        self._failed = False

    def map(self, plan: _Plan) -> dict[Key, Node]:
        stops = plan.errors == "raise"
        for index in self._recall(range(plan.count)):
            while self._unfinished >= (plan.limit if self._scheduler.others < MAX_AT_ONCE else 1):
                self._scheduler.pause("joining")
            has_begun = bool(self._journal.at((self._node.seq, str(index))))  # in an earlier pass
            if has_begun or not (stops and self._failed):
                self._start(index)
        while self._unfinished:
            self._scheduler.pause("joining")
        ends = dict(sorted(self._ends.items()))
        failures = {index: end for index, end in ends.items() if stops and end.error}
        self._settle(next((end.error for end in failures.values()), None))
        return failures or ends

    def race(self, keys: Sequence[str]) -> dict[Key, Node]:
        unended = self._recall(keys)
        for key in () if self._ends else unended:
            self._start(key)
        while not self._ends:
            self._scheduler.pause("joining")
        [(key, winner)] = self._ends.items()
        if self._node.open:
            for last, loser in self._journal.unfinished_in(self._node.seq):
                withdraw(self._execution, loser, unread=last)
        self._settle(winner.error, key)
        return self._ends

    def _recall(self, keys: Sequence[Key]) -> list[Key]:
        """Take the ends that the journal has. Gives the keys that have none."""
        for key in keys:
            if end := self._journal.end_of((self._node.seq, self._name_of(key))):
                self._ends[key] = end
                self._failed |= end.error is not None
        return [key for key in keys if key not in self._ends]

    def _name_of(self, key: Key) -> str:
        return self._execution.masks.of_granted.text(key) if isinstance(key, str) else str(key)

    def _start(self, key: Key) -> None:
        if self._node.stored is None or not self._node.open:
            nodes.reopen(self._node)
            self._execution.commit(lambda change, run: None, [self._node])
        self._unfinished += 1
        self._scheduler.start(partial(self._serve, key), racing=self._node.kind == "race")

    def _serve(self, key: Key) -> None:
        branch = self._execution.branch(self._node.seq, self._name_of(key))
        began = branch.clock.now()
        report = self._play(branch, key)
        self._failed |= report.error is not None
        if self._node.kind == "race":  # at once, so that no second end is ever recorded
            for rival in [each for each in self._strand.children if each is not self._scheduler.current]:
                self._scheduler.abandon(rival)
        self._ends[key] = _record_end(branch, self._node, report, began)
        self._unfinished -= 1

    def _settle(self, error: Failure | None, output: Key | None = None) -> None:
        """On a resume it is settled already, unless a deploy has changed a map's `errors`."""
        if self._node.open or self._node.error != error:
            self._execution.record(self._node, error or output)


def _record_end(branch: Execution, of: Node, report: Ended, began: datetime) -> Node:
    first = next(iter(branch.journal.at(branch.place)), None)
    end = Node(
        run_id=of.run_id,
        seq=UNNUMBERED,
        kind=BRANCH,
        name=of.name,
        status="running",
        started_at=min(began, first.started_at) if first else began,
        fork=of.seq,
        branch=branch.place[1],
    )
    if report.error:
        end.blamed = branch.cursor.blamed_for(report.nodes) or branch.cursor.last_acted_on
    failure = report.error.failure(branch.masks) if report.error else None
    if expected := branch.cursor.expected():
        branch.journal.left_out.append((expected, failure))
    branch.append(end, lambda change: nodes.settle(change, end, failure or report.value, report.exception))
    return end
