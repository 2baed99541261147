"""`history.keep`: removing old runs with their nodes and blobs. Activations, which dedupe, are never touched.

The `status` index lists a handle's ended runs by their time of ending. So a rule comes to a bound in each listing, and
only the runs below it are read, however many are kept above it.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import chain, islice, takewhile
from typing import NamedTuple
from zoneinfo import ZoneInfo

from pydantic import Field

from wakeful.backends.table import Delete, Entry, Item, Key, Range
from wakeful.catalog.automation import Automation
from wakeful.catalog.catalog import Catalog
from wakeful.catalog.files.manifest import KeepCount, KeepDays, Manifest
from wakeful.clock import first_id, time_of
from wakeful.kernel.runs import exports, seals
from wakeful.kernel.runs.records import ENDED, Node, Run, Status, folder_of, status_partition
from wakeful.substrate.store import Change, Store
from wakeful.substrate.store.payloads import BLOB
from wakeful.substrate.store.records import Record, Unreadable, Urgency

AT_A_TIME = 50
INDEX_LAG = timedelta(minutes=1)  # far more than is usual
FAILURES_KEPT = timedelta(days=30)  # whatever the count
REPLIES_KEPT = timedelta(hours=1)  # likewise, so that a sender's repeat gets the same answer
AWAITED_FOR = timedelta(seconds=30)  # a run with a key, for a client that polls. Less than `INDEX_LAG`, the next look
SELDOM = timedelta(hours=6)  # between looks that no ending asks for, so that runs which age go in batches
DAYS_TALLIED = 14

_AFTER_ALL = "~"


class Removal(NamedTuple):
    """A run to remove, unless it changes first. It is noted beforehand, so that a crash leaves none half removed."""

    run_id: str
    version: str
    has_blob: bool  # in its own item, which goes first


class Review(Record):
    """An automation's history needs a look. One serves all the runs that end before it is done."""

    KEY = Key("history#{handle}")
    URGENCY = Urgency.BACKGROUND

    handle: str
    doomed: list[Removal] = Field(default=[])
    # A look has found nothing to remove. Listings lag, so one more follows before that is believed.
    looked: bool = False
    # For each listing, the entry up to which all is kept by a pin or a parent, and need not be read again.
    passed: dict[str, str] = Field(default_factory=dict)
    # How many runs it has doomed, by status and day of ending. Here, since this item is written anyway.
    removed: dict[Status, dict[str, int]] = Field(default_factory=dict)

    @property
    def wants_wakeup(self) -> bool:
        return bool(self.doomed)

    def tally(self, doomed: list[Run], now: datetime, zone: ZoneInfo) -> None:
        """So that a count of runs by day does not fall when they go. One that escapes its removal counts twice."""
        for run in doomed:
            days, day = self.removed.setdefault(run.status, {}), str((run.ended_at or now).astimezone(zone).date())
            days[day] = days.get(day, 0) + 1
        over = str(now.astimezone(zone).date() - timedelta(days=DAYS_TALLIED))
        recent = {status: {day: n for day, n in days.items() if day > over} for status, days in self.removed.items()}
        self.removed = {status: days for status, days in recent.items() if days}


def review_soon(change: Change, handle: str, *, afresh: bool = False) -> None:
    """`afresh` says that a pin or a parent has let go of a run."""
    pending = change.get(Review, Review.key_of(handle)) or Review(handle=handle)
    if pending.stored is None or pending.looked or afresh:
        change.put(pending)
        pending.looked, pending.due_at = False, change.now
    if afresh:
        pending.passed = {}


def review(store: Store, catalog: Catalog, key: Key) -> None:
    store.transact(lambda change: _review(change, catalog, key))


def _review(change: Change, catalog: Catalog, key: Key) -> None:
    pending = change.get(Review, key)
    if pending is None:
        return
    store = change.store
    if remains := list(chain.from_iterable(store.overlap(partial(_remove, store), pending.doomed))):
        store.table.discard(remains)
    look, automation = _Look(change, pending), catalog.get(pending.handle)
    surplus: list[Run] = []
    if isinstance(automation, Automation):
        surplus = list(islice(look.surplus(automation.manifest), AT_A_TIME))
    elif automation:  # broken, so there is no rule to go by until it is mended
        look.again_at(change.now)

    pending.doomed = [Removal(run.id, run.stored.version, BLOB in run.stored.data) for run in surplus if run.stored]
    pending.tally(surplus, change.now, ZoneInfo(catalog.settings.timezone))
    if surplus or look.relisted:
        pending.due_at, pending.looked = change.now, False
    else:
        pending.due_at, pending.looked = look.again if pending.looked else change.now + INDEX_LAG, True
    if pending.due_at or pending.passed or pending.removed:
        change.put(pending)
    else:
        change.delete(pending)


class _Look:
    """One look through a handle's ended runs."""

    def __init__(self, change: Change, pending: Review) -> None:
        self._store = change.store
        self._now = change.now
        self._pending = pending
        self.again: datetime | None = None  # when a run will have aged enough, though no other ends
        self.relisted = 0

    def surplus(self, manifest: Manifest) -> Iterator[Run]:
        keep = manifest.history.keep
        if isinstance(keep, KeepDays):
            for status in ENDED:
                yield from self._below(_AFTER_ALL, status, timedelta(days=keep.days))
        elif keep != "all":
            bound = self._oldest_of(keep.count) if isinstance(keep, KeepCount) else _AFTER_ALL
            if bound:
                yield from self._below(bound, "succeeded", REPLIES_KEPT if manifest.reply else timedelta())
                yield from self._below(bound, "cancelled")
            if bound and keep != "errors":
                yield from self._below(bound, "failed", FAILURES_KEPT)

    def again_at(self, at: datetime) -> None:
        at = max(at, self._now + SELDOM)
        self.again = min(at, self.again or at)

    def _oldest_of(self, count: int) -> str | None:
        """The entry that the newest `count` end with, if there are more. What a clock dated ahead takes no place."""
        partitions = [status_partition(status, self._pending.handle) for status in ENDED]
        within = Range("", high=first_id(self._now + INDEX_LAG), descending=True, limit=min(count + 2, 1000))
        edge = list(islice(self._store.entries("status", partitions, within), count - 1, count + 1))
        return edge[0].sort if len(edge) == 2 else None

    def _below(self, bound: str, status: Status, age: timedelta = timedelta()) -> Iterator[Run]:
        """Oldest first: those that ended before `bound`, and at least `age` ago."""
        passed = self._pending.passed.get(status, "")
        within = Range("", passed or None, bound, limit=AT_A_TIME)
        listed = self._store.entries("status", [status_partition(status, self._pending.handle)], within)
        entries = (entry for entry in listed if passed < entry.sort < bound)

        def has_aged(entry: Entry) -> bool:
            return not age or self._has_aged(time_of(entry.sort), age)

        unbroken = True  # every run so far is kept until someone lets go of it
        for run in self._store.listed(Run, takewhile(has_aged, entries), AT_A_TIME):
            if self.relisted == AT_A_TIME:
                return
            if run.cause.key and run.ended_at and not self._has_aged(run.ended_at, AWAITED_FOR):
                return  # and the rest, which ended later still, are not read
            if run.status != status or run.due_at:  # retried since, or its follow-up is still to come
                unbroken = False
            elif run.stored and run.stored.listings != run.listings and not self._is_surplus(run, bound, age):
                self._relist(run)
                unbroken = False
            elif run.sealed_at and not self._has_aged(run.sealed_at, seals.NEEDED_FOR):
                unbroken = False  # or a worker that was shut out would find its slot free again
            elif exports.is_pending(self._store, run):
                unbroken = False
            elif not run.pinned and not _parent_needs(self._store, run):
                unbroken = False
                yield run
            # Not past a child that succeeded on a retry: its parent lets go without a word, by taking its result.
            elif unbroken := unbroken and (run.pinned or status != "succeeded"):
                assert run.stored
                self._pending.passed[status] = run.stored.listings["status"].sort

    def _is_surplus(self, run: Run, bound: str, age: timedelta) -> bool:
        return run.ending_id < bound and (not age or self._has_aged(time_of(run.ending_id), age))

    def _has_aged(self, second: datetime, age: timedelta) -> bool:
        """If not, the next look is set for when it has. A pretended clock ages only what ended under one."""
        real, at = self._now - self._store.clock.ahead, second + age + timedelta(seconds=1)
        if at <= (self._now if second > real else real):
            return True
        self.again_at(at)
        return False

    def _relist(self, run: Run) -> None:
        """The first release listed it by its creation. Any write moves it, so a lost race does as well as this."""
        change = Change(self._store)
        change.put(run)
        self._store.commit(change)
        self.relisted += 1


def _parent_needs(store: Store, run: Run) -> bool:
    """Until it has the child's result: its error names the child, and its retry may take what the child's has made."""
    if not (run.parent_node and run.lineage.run_id):
        return False
    try:
        node = store.get(Node, Node.key_of(run.lineage.run_id, run.parent_node))
    except Unreadable:
        return True
    wanted = node is not None and (node.status != "succeeded" or run.status != "succeeded")
    return wanted and store.table.get(Run.key_of(run.lineage.run_id)) is not None


def _remove(store: Store, removal: Removal) -> list[Key]:
    """Delete a run's own item, so that nothing can pin or retry it, and then its blobs. Returns its other items."""
    key = Run.key_of(removal.run_id)
    if not store.table.commit([Delete(key, removal.version)]) and store.table.get(key):
        return []
    has_blob, remains, released = removal.has_blob, [], set()
    for item in store.items(Range(key.partition, limit=500)):
        has_blob |= BLOB in item.data
        remains.append(item.key)
        released.add(_handle_of_kept_child(item))
    for handle in filter(None, released):
        store.transact(partial(review_soon, handle=handle, afresh=True))
    if has_blob:  # few runs have any, and asking S3 costs as much as a quarter of a run
        store.blobs.delete_folder(folder_of(removal.run_id))
    return remains


def _handle_of_kept_child(item: Item) -> str | None:
    with suppress(Unreadable):
        if '"child_run_id"' in item.data and (node := Node.from_item(item)).status != "succeeded":  # few are parsed
            return node.name
    return None
