"""What is stored of a schedule, whoever made it.

schedule#<handle>  <number>                 a manifest's trigger
                   heartbeat[-<workspace>]  an agent's heartbeat
                   task-<digest>            a task or a work signal, made by an agent, a handler or an operator
schedule#<handle>#jobs  key-<key>, task-<digest>  a job: a task that runs an automation
"""

import hashlib
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from pydantic import Field

from wakeful.backends.table import Index, Key, Range
from wakeful.catalog.matching import canonical
from wakeful.catalog.time.timetable import Cron, Interval, Timetable
from wakeful.clock import stamp
from wakeful.kernel.access.directory import scope_of
from wakeful.kernel.runs.records import LanePlace, Lineage
from wakeful.names import Handle
from wakeful.substrate.content.taint import Taint, through
from wakeful.substrate.identity.mutations import mutate
from wakeful.substrate.identity.permissions import DEFAULT_WORKSPACE
from wakeful.substrate.store import Change
from wakeful.substrate.store.payloads import Payload, digest
from wakeful.substrate.store.records import Part, Record

# Separate listings, so that reconciliation never meets what no file declares.
DECLARED = "schedules"
TASKS = "tasks"
JOBS = "jobs"
LAST = "~"  # before a job's entry, so that in a merged listing a crowd of them hides no other schedule

Kind = Literal["cron", "interval", "heartbeat", "signal"]


class Rhythm(Part):
    """When a schedule fires. A signal fires once: on an event, or else at the schedule's anchor."""

    kind: Kind
    zone: str
    expr: str | None = None
    every: int | None = None  # seconds
    on: str | None = None
    match: dict[str, Any] | None = None

    def timetable(self, anchor: datetime) -> Timetable:
        return Cron(self.expr, self.zone) if self.expr else Interval(timedelta(seconds=self.every or 0), anchor)

    @property
    def description(self) -> str:
        if self.kind != "signal":
            return self.timetable(datetime.fromtimestamp(0, UTC)).description  # which no anchor changes
        return (
            "Once" + (f", on {self.on}" if self.on else "") + (f" with {canonical(self.match)}" if self.match else "")
        )


class SlotPolicy(Part):
    """How slots become runs. It is no part of the rhythm, so changing it moves no slot."""

    catch_up: Literal["latest", "all", "none"] = "latest"
    overlap: Literal["allow", "skip", "queue"] = "allow"
    jitter: float = 0  # seconds


class Task(Part):
    title: str
    instruction: str
    creator: str
    origin: str  # the conversation that its results go back to
    in_origin: bool = False  # it runs there too, and has no conversation of its own
    lineage: Lineage = Field(default_factory=Lineage)
    since: str  # an id from when it began to wait, so that no earlier event fires it
    heard: str | None = None  # the id of its event, if that came while it could not fire
    key: str | None = None  # by which it is replaced or deleted
    input: Payload | None = None  # of a job's runs, always inline
    holder: str = ""  # whose `limits.schedules` a job counts against


class Beat(Part):
    """What the files said when they were last reconciled, and what the agent has set in place of that."""

    filed_every: int
    filed_checklist: str  # a digest
    every: int | None = None  # 0 is off
    checklist: str | None = None
    taint: Taint = Field(default=[])  # of `checklist`, while there is one
    told: list[str] = Field(default=[])  # ids of the items that a heartbeat has already reported


class Schedule(Record):
    KEY = Key("schedule#{handle}", "{name}")

    handle: str
    number: int = 0  # of a manifest's trigger
    name: str = ""  # of any other
    workspace: str = DEFAULT_WORKSPACE
    rhythm: Rhythm
    policy: SlotPolicy = Field(default_factory=SlotPolicy)
    anchor: datetime  # what an interval counts from, or when a signal is due
    next_at: datetime | None = None  # the cursor: the first slot not yet recorded. None once the trigger is removed
    enabled: bool = True
    paused: bool = False
    paused_by_id: bool = False  # so resuming all of its handle's leaves it paused
    held: bool = False  # by a broken file. The cursor stands still, and `catchUp` decides once that is mended
    paused_for: str | None = None  # the error, if no operator paused it
    deleted_by: str | None = None  # makes it a tombstone
    task: Task | None = None
    beat: Beat | None = None
    recent: list[str] = Field(default=[])  # the runs that it last started, oldest first
    strikes: list[str] = Field(default=[])  # those of them that ended in a permanent error

    @staticmethod
    def all_of(handle: str, prefix: str = "") -> Range:
        return Range(f"schedule#{handle}", prefix or None, f"{prefix}~")

    @staticmethod
    def jobs_of(handle: str) -> Range:
        """Apart from the others, which reconciliation reads whole."""
        return Range(f"schedule#{handle}#jobs")

    @staticmethod
    def job_key(handle: str, name: str) -> Key:
        return Key(Schedule.jobs_of(handle).partition, name)

    @staticmethod
    def is_job_key(key: Key) -> bool:
        return key.partition.endswith("#jobs")

    @property
    def taint(self) -> Taint:
        """Of the words that a run has left in it."""
        if self.beat and self.beat.checklist:
            return through(f"the checklist of {self.id}", self.beat.taint)
        return through(f"the task {self.id}", self.task.lineage.taint) if self.task else []

    @property
    def is_job(self) -> bool:
        return self.task is not None and Handle(self.handle).is_automation

    @property
    def oldest_format(self) -> int:
        return 2 if self.is_job else 1  # the first release would run it with an instruction for its input

    @property
    def id(self) -> str:
        return f"{self.handle}:{self.name or self.number}"

    @property
    def key(self) -> Key:
        if self.is_job:
            return self.job_key(self.handle, self.name)
        return self.key_of(self.handle, self.name or f"{self.number:06}")

    @property
    def listings(self) -> Mapping[Index, Key]:
        entry = f"{self.handle} {self.key.sort}"
        listing = Key(JOBS, LAST + entry) if self.is_job else Key(TASKS if self.task else DECLARED, entry)
        return {"owner": listing} if self.live or self.deleted_by else {}

    @property
    def live(self) -> bool:
        """Neither retired nor deleted."""
        return bool(self.next_at or self.rhythm.on) and not self.deleted_by

    @property
    def wakes_agent(self) -> bool:
        return bool(self.task or self.beat) and not self.is_job

    @property
    def conversation(self) -> str:
        """Where the turns of a heartbeat or a task take place."""
        return self.task.origin if self.task and self.task.in_origin else f"{self.handle}~{self.name}"

    @property
    def timetable(self) -> Timetable:
        """Not for a signal."""
        return self.rhythm.timetable(self.anchor)

    @property
    def description(self) -> str:
        return self.rhythm.description

    def slots_through(self, last: datetime) -> int:
        """How many there are from the cursor on. A task's first slot need not be one of its timetable's."""
        if self.next_at is None or self.next_at > last:
            return 0
        return (
            1 if self.rhythm.kind == "signal" else 1 + self.timetable.count(self.next_at + timedelta(seconds=1), last)
        )

    @property
    def overlap(self) -> str:
        # An agent takes one turn at a time, or those of a day would pile up behind one that waits for an approval.
        return "skip" if self.wakes_agent and self.rhythm.kind != "signal" else self.policy.overlap

    @property
    def places(self) -> tuple[LanePlace, ...]:
        """The lane that keeps its runs apart, if one does."""
        if self.overlap == "allow":
            return ()
        return (LanePlace(lane=digest("schedule", self.id), name=self.id, limit=1, skips=self.overlap == "skip"),)

    @property
    def fires_at(self) -> datetime | None:
        """The cursor's slot, with its jitter."""
        return self.next_at and self.next_at + self.delay(self.next_at)

    def is_due(self, now: datetime) -> bool:
        return (at := self.fires_at) is not None and at <= now

    def delay(self, slot: datetime) -> timedelta:
        """A slot's jitter, the same whoever asks. It ends before the next slot, so slots keep their order."""
        if not self.policy.jitter:
            return timedelta()
        window = min(self.policy.jitter, (self.timetable.next_after(slot) - slot).total_seconds())
        draw = int.from_bytes(hashlib.sha256(f"{self.id}@{stamp(slot)}".encode()).digest()[:4]) / 2**32
        return timedelta(milliseconds=int(draw * window * 1000))

    def move_to(self, slot: datetime | None) -> None:
        self.next_at, self.held = slot, False
        self.due_at = self.fires_at

    def log(self, change: Change, author: str, verb: str) -> None:
        """The mutation for what has just been done to it."""
        details = {**self.rhythm.model_dump(exclude_none=True), "enabled": self.enabled}
        details |= {"title": self.task.title} if self.task else {}
        scope = scope_of(self.handle)
        mutate(change, author, f"schedule.{verb}", self.id, scope=scope, workspace=self.workspace, **details)
