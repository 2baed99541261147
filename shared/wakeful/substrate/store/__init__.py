"""The store: reading records, and changing them in conditional commits."""

import copy
import heapq
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from itertools import islice
from typing import Any, Literal, Self, TypeVar, cast

from wakeful.backends.blobs import Blobs
from wakeful.backends.table import (
    Check,
    Condition,
    Delete,
    Entry,
    Expect,
    Index,
    Item,
    Key,
    Put,
    Range,
    Table,
    Unavailable,
    Write,
)
from wakeful.backends.wakeups import Wakeups
from wakeful.clock import Clock
from wakeful.substrate.store.payloads import Payloads
from wakeful.substrate.store.records import Record, Unreadable

R = TypeVar("R", bound=Record)
T = TypeVar("T")

# A sweep comes each minute, sometimes late. What falls due sooner than this cannot rely on the next one.
HORIZON = timedelta(seconds=75)
MAX_ATTEMPTS = 100


@dataclass(frozen=True)
class Signal:
    """Telemetry about what happened. It becomes a metric and a log entry on AWS, and a line in `dev`."""

    name: str
    about: Mapping[str, str | None] = field(default_factory=dict)  # ids, handles and codes; never users' values
    value: float = 1
    unit: Literal["Count", "Milliseconds"] = "Count"


Signals = Callable[[Signal], None]
Fetched = Mapping[Key, Item | None]  # None for a key that was found to have no item
Overlap = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # as `map`, but the calls may overlap


class Change:
    """One commit in the making. Each write is conditional on its record being as it was read."""

    def __init__(self, store: "Store", fetched: Fetched | None = None) -> None:
        self.store = store
        self.now = store.clock.now()
        self.payloads = store.payloads
        self.staged: dict[Key, tuple[Record | None, Condition]] = {}
        self.checks: dict[Key, Condition] = {}
        self.afterwards: list[Callable[[], object]] = []
        self.sync = True  # see `Put`
        self.enclosed: set[Key] = set()
        self.races_lost = 0  # by earlier attempts at it
        self._prefetched = dict(fetched or {})

    def prefetch(self, *keys: Key) -> None:
        """Read these in one request, for the first `get` of each."""
        if unread := [key for key in keys if key not in self._prefetched]:
            self._prefetched.update(self.store.fetch(*unread))

    def get(self, cls: type[R], key: Key) -> R | None:
        """The record as this change would leave it."""
        if key in self.staged:
            return cast(R | None, self.staged[key][0])
        if key in self._prefetched:
            return cls.from_item(item) if (item := self._prefetched.pop(key)) else None
        return self.store.get(cls, key)

    def get_or(self, blank: R) -> R:
        """The record that has this one's key, or else this one."""
        return self.get(type(blank), blank.key) or blank

    def put(self, record: R, *, replacing: R | None = None) -> R:
        """Write the record as it stands when the change is committed. A new one may be `replacing` one with its key."""
        key = record.key
        self.staged[key] = record, self._condition(key, replacing or record)
        return record

    def delete(self, record: Record) -> None:
        key = record.key
        self.staged[key] = None, self._condition(key, record)

    def check(self, record: Record) -> None:
        """Commit only if the record is still as it was read, or still absent."""
        key = record.key
        self.checks[key] = self._condition(key, record)

    def enclose(self, record: Record) -> None:
        """Have a new record's wake-up carry copies of what this change writes in its partition."""
        self.enclosed.add(record.key)

    def signal(self, signal: Signal) -> None:
        self.afterwards.append(partial(self.store.signal, signal))

    def abandon(self) -> None:
        """Forget all that was staged, so that the commit writes nothing."""
        self.staged, self.checks, self.afterwards = {}, {}, []

    def _condition(self, key: Key, record: Record) -> Condition:
        if key in self.staged:
            return self.staged[key][1]
        return record.stored.version if record.stored else Expect.ABSENT


class Store:
    def __init__(
        self, table: Table, blobs: Blobs, wakeups: Wakeups, clock: Clock, signal: Signals, overlap: Overlap = map
    ) -> None:
        self.table = table
        self.blobs = blobs
        self.payloads = Payloads(blobs)
        self.wakeups = wakeups
        self.clock = clock
        self.signal = signal
        self.overlap = overlap

    def using(self, payloads: Payloads) -> Self:
        other = copy.copy(self)
        other.payloads = payloads
        return other

    def get(self, cls: type[R], key: Key) -> R | None:
        item = self.table.get(key)
        return cls.from_item(item) if item else None

    def get_many(self, cls: type[R], keys: Sequence[Key]) -> list[R]:
        """Those that exist, in the order of their keys."""
        items = self.table.get_many(list(dict.fromkeys(keys))) if keys else {}
        return [cls.from_item(items[key]) for key in keys if key in items]

    def fetch(self, *keys: Key) -> Fetched:
        items = self.table.get_many(keys)
        return {key: items.get(key) for key in keys}

    def readable(self, cls: type[R], keys: Sequence[Key]) -> Iterator[R]:
        """As `get_many`, for listings: an item that cannot be read is signalled, and does not hide the others."""
        items = self.table.get_many(list(dict.fromkeys(keys))) if keys else {}
        for key in filter(items.__contains__, keys):
            try:
                yield cls.from_item(items[key])
            except Unreadable:
                self.signal(Signal("Unreadable", {"item": key.partition}))

    def readable_or(self, blank: R) -> R:
        """For a record that can be done without: one that is absent or unreadable starts blank."""
        item = self.table.get(blank.key)
        try:
            return blank.from_item(item) if item else blank
        except Unreadable:
            return blank.model_copy(update={"stored": item})

    def scan(self, cls: type[R], within: Range) -> Iterator[R]:
        return map(cls.from_item, self.items(within))

    def items(self, within: Range) -> Iterator[Item]:
        """The whole range, read consistently, `within.limit` at a time."""
        return _pages(lambda last: self.table.query(within, last.key if last else None), within.limit)

    def entries(self, index: Index, partitions: Iterable[str], within: Range) -> Iterator[Entry]:
        """A range of several partitions of an index, merged in order."""
        queries = [partial(self.table.query_index, index, within._replace(partition=each)) for each in partitions]
        return heapq.merge(*(_pages(query, within.limit) for query in queries), reverse=within.descending)

    def listed(self, cls: type[R], entries: Iterator[Entry], at_a_time: int) -> Iterator[R]:
        while keys := [entry.key for entry in islice(entries, at_a_time)]:
            yield from self.readable(cls, keys)

    def transact(self, build: Callable[[Change], T], fetched: Fetched | None = None) -> T:
        """Build a change and commit it. After a lost race, build it again from what is true then.

        The first attempt does not read again what has just been `fetched`.
        """
        for attempt in range(MAX_ATTEMPTS):
            change = Change(self, None if attempt else fetched)
            change.races_lost = attempt
            result = build(change)
            if self.commit(change):
                return result
            if attempt > 1:
                self.clock.sleep(random.uniform(0, min(0.25, 0.002 * 2**attempt)))
        raise Unavailable(f"A commit lost {MAX_ATTEMPTS} races in a row for {list(change.staged)[:3]}.")

    def commit(self, change: Change) -> bool:
        writes: list[Write] = [
            Put(record.to_item(), expect, change.sync) if record else Delete(key, expect)
            for key, (record, expect) in change.staged.items()
        ]
        checks = [Check(key, expect) for key, expect in change.checks.items() if key not in change.staged]
        if writes and not self.table.commit([*writes, *checks]):
            return False
        wakeups = []
        for write, (record, _) in zip(writes, change.staged.values(), strict=True):
            if record and isinstance(write, Put):
                at = record.wakeup_at
                if at and at != record.announced and at <= change.now + HORIZON:
                    copies = _in_partition(writes, write.key) if write.key in change.enclosed else ()
                    wakeups.append(record.wakeup(at)._replace(copies=copies))
                record.stored, record.announced = write.item, at
        if wakeups and not self.wakeups.send(wakeups):
            self.signal(Signal("WakeupsUnsent"))  # the commit stands, and the sweep will find what is due
        for action in change.afterwards:
            action()
        return True


def _in_partition(writes: Iterable[Write], key: Key) -> tuple[Item, ...]:
    return tuple(each.item for each in writes if isinstance(each, Put) and each.key.partition == key.partition)


def _pages(query: Callable[[T | None], list[T]], limit: int) -> Iterator[T]:
    """`query` is given the last result of the page before."""
    last = None
    while page := query(last):
        yield from page
        if len(page) < limit:
            return
        last = page[-1]
