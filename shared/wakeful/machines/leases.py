"""A lease binds a machine to its holder, and lasts while the machine is released and started again.

machine#<id>  -  Lease
fleet#<name>  -  Fleet   the leases of one declared machine that count against its `limits.count`

saved → starting → running → releasing → saved

The holder's calls and the upkeep act on a machine only after a commit here has given them the right to.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any, Literal

from pydantic import Field

from wakeful.backends.table import Index, Key, Range
from wakeful.catalog.catalog import Catalog
from wakeful.kernel.runs.records import Run, Usage
from wakeful.kernel.spend import machines as spend
from wakeful.substrate.store import Change, Store
from wakeful.substrate.store.records import Part, Record, Urgency

LISTING = "machines"
KEPT = timedelta(days=30)  # saved files, from their last use
LOCK = timedelta(minutes=6)  # for a start, or for a step of a release, which is then taken to have crashed
WATCH = timedelta(minutes=2)  # between looks at a machine that has calls or costs money
SWEEP = timedelta(minutes=20)  # from a release to a look for strays. A worker on a stack lives for 15

State = Literal["saved", "starting", "running", "releasing"]


class Call(Part):
    """A tool call, from its intent to its result."""

    id: str  # by which the daemon knows it
    run_id: str
    seq: int  # of its node
    since: datetime
    command: bool = False
    cut_off: bool = False  # by a release, which may have saved what it did
    # `sent` is noted before the daemon hears of it. The result of one that is `kept` is in a blob.
    state: Literal["waiting", "sent", "kept", "lost"] = "waiting"


class Lease(Record):
    KEY = Key("machine#{id}")
    URGENCY = Urgency.BACKGROUND

    id: str
    machine: str  # its name in wakeful.json
    holder: str  # `run:ID`, `conversation:ID`, or the agent that uses `tools call`
    created_at: datetime
    # As of its latest call.
    used_at: datetime
    run_id: str
    handle: str
    idle: timedelta
    calls: dict[str, Call] = Field(default_factory=dict)  # by the invocation's key

    state: State = "saved"
    locked_by: str | None = None  # while it is starting or releasing
    locked_until: datetime | None = None
    # Of the machine that it has, unless it is saved.
    start_key: str | None = None
    spec: dict[str, Any] = Field(default_factory=dict)
    machine_id: str | None = None  # the provider's
    started_at: datetime | None = None
    charged_until: datetime | None = None
    release_asked: bool = False

    usage: Usage = Field(default_factory=Usage)  # of all its machines
    prepared: bool = False  # its checkout and its setup are done. Until then its files are not worth saving
    skills: str = ""  # a digest of those that it has been given
    changed: bool = False  # since it was last saved
    saved: str | None = None  # the folder of blobs, which are numbered from 0
    saved_parts: int = 0
    saved_at: datetime | None = None
    unsavable: bool = False  # the last try to save it was refused, so it is not released for being idle
    silent_since: datetime | None = None  # when it first gave no answer to a save
    loss: str | None = None  # why its latest changes are gone, for the next call to be told

    @property
    def listings(self) -> Mapping[Index, Key]:
        return {"owner": Key(LISTING, self.id)}

    @property
    def folder(self) -> str:
        """Of its blobs."""
        return f"machines/{self.id}/"

    @property
    def holding_run(self) -> str | None:
        return self.holder.removeprefix("run:") if self.holder.startswith("run:") else None

    @property
    def busy(self) -> bool:
        return any(call.state in ("waiting", "sent") for call in self.calls.values())

    @property
    def ends_at(self) -> datetime:
        """When its machine reaches `limits.age`."""
        assert self.started_at
        return self.started_at + timedelta(seconds=self.spec["lifetime"])

    def is_locked(self, now: datetime, me: str = "") -> bool:
        return self.locked_until is not None and self.locked_until > now and self.locked_by != me

    def lock(self, change: Change, state: State, by: str) -> None:
        self.state, self.locked_by, self.locked_until = state, by, change.now + LOCK
        self.put(change)

    def unlock(self, change: Change, state: State) -> None:
        self.state, self.locked_by, self.locked_until = state, None, None
        self.put(change)

    def put(self, change: Change) -> None:
        """Its due time only moves closer, since the upkeep moves it on, and most calls then write no index."""
        change.put(self).due_at = min(filter(None, (self.due_at, self.next_look(change.now))))

    def next_look(self, now: datetime) -> datetime:
        if self.locked_until:
            return min(self.locked_until, now + WATCH)
        if self.state == "releasing":  # it has met an outage
            return now + WATCH
        if self.release_asked:
            return now
        if self.state == "saved":
            return now + WATCH if self.busy else self.used_at + KEPT
        if self.busy:
            return min(now + WATCH, self.ends_at)
        return self.ends_at if self.unsavable else min(self.used_at + self.idle, self.ends_at)


class Fleet(Record):
    KEY = Key("fleet#{machine}")
    URGENCY = Urgency.BACKGROUND

    machine: str
    leases: list[str] = Field(default=[])
    vacated_at: datetime | None = None
    strays: dict[str, datetime] = Field(default_factory=dict)  # machines with no lease, and when each was first seen


def listed(store: Store) -> Iterator[Lease]:
    return store.listed(Lease, store.entries("owner", [LISTING], Range("")), 100)


def ask_release(change: Change, lease: Lease) -> None:
    """A worker kills its commands, saves its files and stops its machine."""
    if lease.state != "saved":
        lease.release_asked = True
        lease.put(change)


def charge(change: Change, catalog: Catalog, lease: Lease, usd_per_hour: float) -> None:
    """Its time so far goes to the run that last used it."""
    if lease.charged_until:
        seconds, run = (change.now - lease.charged_until).total_seconds(), change.get(Run, Run.key_of(lease.run_id))
        used = (
            spend.charge(change, catalog, run, seconds, usd_per_hour) if run else spend.usage_of(seconds, usd_per_hour)
        )
        change.put(lease).usage += used
        lease.charged_until = change.now


def vacate(change: Change, lease: Lease) -> None:
    """Its machine has stopped, or never started."""
    fleet = change.put(change.get_or(Fleet(machine=lease.machine)))
    fleet.leases = [each for each in fleet.leases if each != lease.id]
    fleet.vacated_at, fleet.due_at = change.now, fleet.due_at or change.now + SWEEP
    if lease.changed and lease.prepared:  # and not saved since
        lease.loss, lease.skills, lease.prepared = lease.loss or "It stopped by itself.", "", lease.saved is not None
    for call in lease.calls.values():
        if call.state == "sent":
            call.state, call.cut_off = "lost" if lease.changed or call.command else "waiting", True
    if lease.saved is None:
        lease.skills, lease.prepared = "", False
    lease.start_key = lease.machine_id = lease.started_at = lease.charged_until = lease.silent_since = None
    lease.changed = lease.unsavable = lease.release_asked = False
    lease.unlock(change, "saved")


def run_ended(change: Change, run: Run) -> None:
    """Its commands are to be killed, and its own machines released."""
    for lease_id in run.machines:
        if lease := change.get(Lease, Lease.key_of(lease_id)):
            change.put(lease).due_at = change.now
