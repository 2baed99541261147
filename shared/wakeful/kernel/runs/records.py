"""A run, and the records that share its partition.

run#<id>  -            Run     small until it ends, since most commits for the run rewrite it
          input        Input
          node#<seq>   Node    the journal
          receipt#<id> an event that the run has had
          callback#<seq>  a URL that takes an answer for it
"""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, Literal, Self, get_args

from pydantic import Field

from wakeful.backends.table import Index, Key, Range, shard_of
from wakeful.backends.wakeups import Wakeup
from wakeful.clock import first_id
from wakeful.kernel.runs.tracing import Trace
from wakeful.names import Handle
from wakeful.substrate.content.addresses import Address
from wakeful.substrate.content.taint import Source, Taint, merged
from wakeful.substrate.identity.permissions import DEFAULT_WORKSPACE, PROJECT
from wakeful.substrate.store import Change
from wakeful.substrate.store.payloads import Payload
from wakeful.substrate.store.records import Part, Record, Urgency
from wakeful.text import clip

Status = Literal["queued", "running", "waiting", "succeeded", "failed", "cancelled"]
Ended = Literal["succeeded", "failed", "cancelled"]

STATUSES: tuple[Status, ...] = get_args(Status)
ENDED: tuple[Status, ...] = get_args(Ended)
# The other two pass quickly, and listing them would cost index writes in every run.
LISTED_BY_STATUS: tuple[Status, ...] = ("waiting", *ENDED)

Place = tuple[int | None, str]  # of a call: its `fork` and its `branch`
TRUNK: Place = (None, "")  # the handler itself
FORKS = ("map", "race")  # the kinds of node that have branches
BRANCH = "branch"  # the kind of node that ends one

ID = r"[0-9a-z]{26}"
NANO = 10**9

# The causes whose input is the project's own or its people's, but for what their lineage says. Any other taints.
OWN_CAUSES = frozenset(
    {"cron", "interval", "heartbeat", "signal", "hook", "location", "manual", "rerun", "call", "message", "ambient"}
    | {"event", "invoke", "start", "restart", "failure"}
)


def _empty() -> list[Any]:
    """Pydantic would copy a default of `[]` for each step, and parse the signature of `list` at each start."""
    return []


class Failure(Part):
    code: str
    message: str
    traceback: str | None = None

    @classmethod
    def of(cls, code: str, message: str, traceback: str | None = None) -> Self:
        """Bounded, and valid Unicode, whatever a handler put in its exception."""
        return cls(code=clip(code, 64), message=clip(message, 4000), traceback=traceback and clip(traceback, 12000))


class Cause(Part):
    """The firing that a run came from."""

    kind: str
    firing_id: str
    scheduled_for: datetime | None = None
    zone: str = "UTC"
    event: str | None = None
    event_id: str | None = None  # if it is one of our own events
    key: str | None = None  # that a user gave it

    def taint(self, handle: str) -> Taint:
        """A delivery only passes on words to where the project sends them, so no rule on taint holds it back."""
        own = self.kind in OWN_CAUSES or Handle(handle).kind in ("delivery", "doctor")
        return [] if own else [Source(f"the {self.kind} input of {handle}")]


class Lineage(Part):
    """What a run inherits from the run that caused it, so that nothing feeds itself without end."""

    run_id: str | None = None
    chain: list[str] = Field(default_factory=_empty)  # handles, from the root down to that run
    failures: int = 0  # how many of those links are `onFailure`
    # Whose budgets bind it, each with the first run that they paid for, from which their `usdPerRun` counts.
    payers: dict[str, str | None] = Field(default_factory=dict)
    sponsored: bool = False  # they pay in place of the run's own agent and automation
    traceparent: str | None = None  # of that run's span, or of a caller's
    taint: Taint = Field(default_factory=_empty)
    address: Address | None = None  # the chat in which a person asked for all this


class LanePlace(Part):
    """A run's place in a lane."""

    lane: str
    name: str | None = None  # of the lane, for people
    limit: int
    skips: bool = False  # if the lane is full, there is no run
    period: timedelta | None = None  # of a throttle
    ticket: int | None = None  # while it queues
    held: bool = False


class Usage(Part):
    """What model calls and machines use. All is counted in integers, so that no sum drifts past a budget."""

    input_tokens: int = 0
    cached_tokens: int = 0  # those of the input that the provider read from its cache
    output_tokens: int = 0
    nano_usd: int = 0
    model_calls: int = 0
    unpriced_calls: int = 0  # those whose cost is unknown, and so missing from `nano_usd`
    machine_ms: int = 0
    machine_nano_usd: int = 0  # the machines' part of `nano_usd`

    @classmethod
    def of_call(cls, input_tokens: int, output_tokens: int, usd: Decimal | float | None) -> Self:
        """`usd` is None if the model has no price. No count that a provider reports can earn a refund."""
        return cls(
            input_tokens=max(input_tokens, 0),
            output_tokens=max(output_tokens, 0),
            nano_usd=max(nano(usd or 0), 0),
            model_calls=1,
            unpriced_calls=int(usd is None),
        )

    @classmethod
    def total(cls, usages: Sequence["Usage"]) -> Self:
        return cls(**{name: sum(getattr(each, name) for each in usages) for name in Usage.model_fields})

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def model_nano_usd(self) -> int:
        return self.nano_usd - self.machine_nano_usd

    def __add__(self, other: "Usage") -> Self:
        return self._plus(other, 1)

    def __sub__(self, other: "Usage") -> Self:
        return self._plus(other, -1)

    def _plus(self, other: "Usage", sign: int) -> Self:
        sums = {name: getattr(self, name) + sign * getattr(other, name) for name in Usage.model_fields}
        return self.model_copy(update=sums)


class Verdict(Part):
    """What the gate made of a call."""

    decision: Literal["allow", "ask", "deny"]
    rule: str
    reason: str | None = None  # of a denial
    by: str | None = None  # the person who decided
    resolved_by: str | None = None  # the person who dealt with its unknown outcome


class WaitingFor(Part):
    kind: str
    name: str | None = None
    until: datetime | None = None


class OpenStep(Part):
    name: str
    started_at: datetime
    fork: int | None = None
    branch: str = ""


class UnderWay(Part):
    """Slow steps, for readers of the ledger: a step has no node until it ends. Nothing is resumed from this."""

    steps: list[OpenStep]
    logs: Payload | None = None  # their last lines
    at: datetime  # when the worker wrote this, with the run's active time

    def ms_since(self, until: datetime) -> int:
        return max((until - self.at) // timedelta(milliseconds=1), 0)


class Result(Part):
    summary: Payload | None = None
    output: Payload | None = None
    error: Failure | None = None
    logs: Payload | None = None  # what was logged after the last node
    blamed: list[int] = Field(default_factory=_empty)  # the failed calls that a retry would make again
    acted_on: list[int] = Field(default_factory=_empty)  # those that only a forced one would: the handler acted on them


class Run(Record):
    """`due_at` is when it next needs a worker: to start, to resume, to take over its lease, or to follow up its end."""

    KEY = Key("run#{id}")
    URGENCY = Urgency.BACKGROUND  # of one that cannot be read; see `urgency`

    id: str
    handle: Handle
    status: Status
    cause: Cause
    created_at: datetime
    agent: str | None = None  # whom it acts as, if not its own automation
    workspace: str = DEFAULT_WORKSPACE
    conversation: str | None = None  # if not its handle's own
    starts_at: datetime | None = None  # while it waits for a later start, outside its lanes
    started_at: datetime | None = None
    ended_at: datetime | None = None
    result: Result | None = None  # not an item of its own, which would make most endings a transaction
    lineage: Lineage = Field(default_factory=Lineage)
    parent_node: int | None = None  # the node of `lineage.run_id` that waits for this run
    taken_by: str | None = None  # of a turn: the earlier one that was at work when its message came, and took it
    first_id: str | None = None  # of its series, if it came of a restart
    next_id: str | None = None  # if it ended by restarting
    places: list[LanePlace] = Field(default_factory=_empty)
    waiting_for: WaitingFor | None = None
    children: int = 0  # still unanswered
    answers: int = 0  # to its waits, so a worker that is busy with other branches learns of one from the run alone
    epoch: int = 0  # raised by each claim and by cancel; a worker writes only while it is its own
    # The journal's free slot at the claim, for as long as that worker may add steps without a look at the run.
    appends_from: int | None = None
    sealed_at: datetime | None = None  # when a worker was last shut out by a seal
    cancelling: str | None = None  # the reason, from when a cancel is asked for until it has sealed the journal
    watches: list[Key] = Field(default_factory=_empty)  # for `cancelOn`, while it is unfinished
    cancellable_since: str | None = None  # see `watched_since`
    sender_waits: bool = False  # for its output, until it is first claimed
    leased_until: datetime | None = None  # of the latest claim. `due_at` may lag behind it: see `lifecycle.claim`
    idle_claims: int = 0  # in a row, without progress
    retries: int = 0
    active_ms: int = 0  # in this attempt
    earlier_ms: int = 0  # active, in the attempts before it
    under_way: UnderWay | None = None  # once it has ended: what that cut short
    log_bytes: int = 0
    pinned: bool = False
    usage: Usage = Field(default_factory=Usage)  # of its own model calls
    trace: Trace | None = None  # if the project had `telemetry` when it was admitted
    acquired: Taint = Field(default_factory=_empty)  # by what it has read since it began
    machines: list[str] = Field(default_factory=_empty)  # the leases that it has used

    @property
    def oldest_format(self) -> int:
        """The first release would take it over or cancel it without a seal, start it without its lanes, and give it
        the events that it had before a restart.
        """
        if any(place.period for place in self.places):
            return 2  # nor would it count its start for a throttle
        return 2 if self.cancelling or self.appends_from or self.starts_at or self.first_id else 1

    @property
    def listings(self) -> Mapping[Index, Key]:
        listings: dict[Index, Key] = {
            "owner": Key(handle_partition(self.handle), self.id),
            "recent": Key(recent_partition(shard_of(self.id)), self.id),
        }
        if self.status in LISTED_BY_STATUS:
            listings["status"] = Key(status_partition(self.status, self.handle), self.ending_id)
        return listings

    @property
    def ending_id(self) -> str:
        """Its id, with the time of ending for that of creation. The first release listed ended runs by `id`."""
        second = first_id(self.ended_at) if self.ended_at else ""
        return second + self.id[len(second) :]

    @property
    def watched_since(self) -> str:
        """The id after which an event of `cancelOn` cancels it."""
        return self.cancellable_since or self.cause.event_id or self.id

    @property
    def wants_wakeup(self) -> bool:
        return self.status != "running"  # a lease nearly always ends before it falls due

    @property
    def ended(self) -> bool:
        return self.status in ENDED

    @property
    def urgency(self) -> Urgency:
        if self.ended or self.handle.kind == "delivery":  # all that is left of the first is its follow-up
            return Urgency.SHORT
        asked_by_person = self.cause.kind in ("message", "call") and self.lineage.run_id is None
        return Urgency.ATTENDED if asked_by_person or self.sender_waits else Urgency.BACKGROUND

    def wakeup(self, at: datetime) -> Wakeup:
        return Wakeup(self.key, at, self.urgency.queue, self.handle)

    def is_leased(self, now: datetime) -> bool:
        return self.status == "running" and self.leased_until is not None and self.leased_until > now

    @property
    def events_since(self) -> str:
        """The id from which events count for it: its creation, or just after the event that started it."""
        return f"{self.cause.event_id}+" if self.cause.event_id else self.id

    @property
    def conversation_id(self) -> str:
        return self.conversation or self.handle

    @property
    def initial_taint(self) -> Taint:
        return merged(self.cause.taint(self.handle), self.lineage.taint)

    @property
    def taint(self) -> Taint:
        return merged(self.initial_taint, self.acquired)

    def acquire(self, *taints: Taint) -> None:
        self.acquired = merged(self.acquired, *taints)

    def reads(self, change: Change, *taints: Taint) -> None:
        """For the commit that shows it something stored, which has its own copy of the run."""
        if any(taints):
            change.put(change.get(Run, self.key) or self).acquire(*taints)

    def payers(self, *, own: bool) -> dict[str, str]:
        """As in `Lineage`, with this run where there is no earlier one."""
        inherited = self.lineage.payers
        names = (PROJECT, *inherited, *((self.agent or self.handle, self.handle) if own else ()))
        return {name: inherited.get(name) or self.id for name in names}

    def child_lineage(self, *, lasting: bool = False, sponsor: bool = False) -> Lineage:
        """`lasting` is for a schedule: each of its runs starts `usdPerRun` afresh. A `sponsor` pays for the child."""
        payers = self.payers(own=not self.lineage.sponsored)
        return self.lineage.model_copy(
            update={
                "run_id": self.id,
                "chain": [*self.lineage.chain, self.handle],
                "payers": dict.fromkeys(payers) if lasting else payers,
                "sponsored": sponsor,
                "taint": self.taint,
                "traceparent": self.trace and self.trace.passed_on(self.id, continued=not lasting),
            }
        )


class Input(Record):
    KEY = Key("run#{run_id}", "input")

    run_id: str
    value: Payload | None = None
    headers: Payload | None = None
    shown: Payload | None = None  # the value masked, if it holds a secret that the run lists


class Node(Record):
    """One call of a run. One that is `waiting` is a wait, and is answered once."""

    KEY = Key("run#{run_id}", "node#{seq:06}")

    run_id: str
    seq: int
    kind: str
    name: str = ""
    step: str | None = None
    digest: str = ""  # of kind, name and arguments
    occurrence: int = 0  # among the calls with the same `step` or, without one, the same digest
    inserted_after: int | None = None  # if a deploy added the call ahead of ones that were already recorded
    acts: bool = False  # more than a read, so it must not silently happen in a second form
    status: Literal["running", "waiting", "ready", "succeeded", "failed", "cancelled"]
    args: Payload | None = None
    output: Payload | None = None
    error: Failure | None = None
    logs: Payload | None = None  # what was logged since the node before
    started_at: datetime
    ended_at: datetime | None = None
    until: datetime | None = None
    verdict: Verdict | None = None
    approval_id: str | None = None
    approved: bool = False
    proposal: Payload | None = None  # what its tool will do, beyond what the arguments say
    preview: Payload | None = None  # the same as text, for whoever approves it
    idempotent: bool = False  # its intent may be carried out again if its result is missing
    tries: int = 0  # that came to nothing, and were followed by a backoff
    retries: int = 0  # those of the call's own `retries` that it has used
    parts: int = 1  # of an effect that is made of several, such as a long message
    parts_done: int = 0
    usage: Usage | None = None  # of a model call
    child_run_id: str | None = None
    topic: str | None = None  # of its subscription to events
    repeats: list[int] = Field(default_factory=_empty)  # of a `retry` node: the failed calls that are made again
    # In a branch: the number of its `map` or `race` node, and its index or key there. A node of the kind `branch` is
    # the last of a finished one, and holds its result. A race's first such node is its winner.
    fork: int | None = None
    branch: str = ""
    blamed: list[int] = Field(default_factory=_empty)  # of a `branch` node that failed: the calls that caused that
    # Of a branch's wait: the event that it got, and when that was sent.
    event_id: str | None = None
    event_at: datetime | None = None
    taint: Taint = Field(default_factory=_empty)  # of its answer. The run acquires it once the node is closed
    artifacts: dict[str, dict[str, Any]] = Field(default_factory=dict)  # that a tool has kept, by name

    @staticmethod
    def all_of(run_id: str, *, after: int = 0) -> Range:
        first = Node.key_of(run_id, after + 1)
        return Range(first.partition, first.sort, "node#~", limit=500)

    @staticmethod
    def seq_of(key: Key) -> int:
        return int(key.sort.removeprefix("node#"))

    @property
    def oldest_format(self) -> int:
        if self.retries and self.open:
            return 2  # the first release would give up at the next failure
        if self.parts_done and self.open:
            return 2  # the first release would begin the message again
        if self.kind == "callback":
            return 2  # the first release would not keep its URL out of the ledger
        return 2 if self.fork or self.kind in FORKS else 1  # the first release would answer the handler with it

    @property
    def place(self) -> Place:
        return self.fork, self.branch

    @property
    def open(self) -> bool:
        return self.status in ("running", "waiting", "ready")

    @property
    def waits(self) -> bool:
        """For an answer, or for the end of a backoff."""
        return self.status == "waiting" or (self.status == "ready" and self.until is not None)

    @property
    def at_last_part(self) -> bool:
        return self.parts_done + 1 >= self.parts

    def lapsed(self, now: datetime) -> bool:
        return self.until is not None and self.until <= now


def nano(usd: Decimal | float) -> int:
    """Rounded up. By way of text, since the float 0.1 is a little more than a tenth."""
    return math.ceil(Decimal(str(usd)) * NANO)


def dollars(nano_usd: int) -> str:
    whole, fraction = divmod(nano_usd, NANO)
    return f"${whole:,}.{f'{fraction:09}'.rstrip('0'):0<2}"


def folder_of(run_id: str) -> str:
    """Where a run's blobs are, and go from when it is removed."""
    return f"runs/{run_id}/"


def handle_partition(handle: str) -> str:
    return f"runs#{handle}"


def recent_partition(shard: int) -> str:
    return f"runs#{shard}"


def status_partition(status: Status, handle: str) -> str:
    return f"{status}#{handle}"
