"""The table: the one source of truth. DynamoDB and SQLite implement it, under the same limits."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from typing import Literal, NamedTuple, Protocol

from wakeful.clock import stamp

# All are sparse and hold keys only. `due` is derived from an item's `due_at`; the others are listings that it asks for.
Index = Literal["due", "owner", "recent", "status"]

SHARDS = 8


class Key(NamedTuple):
    partition: str
    sort: str = "-"


@dataclass(frozen=True, slots=True)
class Item:
    key: Key
    data: str
    # Random for each write, so a writer can recognise its own, and an item that was deleted and made again differs.
    version: str
    due_at: datetime | None = None
    # From this second on the item counts as absent, in reads and in conditions, whenever it is really removed.
    expires_at: datetime | None = None
    listings: Mapping[Index, Key] = field(default_factory=dict)

    def index_keys(self) -> dict[Index, Key]:
        keys = dict(self.listings)
        if self.due_at:
            keys["due"] = Key(due_partition(shard_of("/".join(self.key))), stamp(self.due_at))
        return keys


class Expect(Enum):
    ABSENT = "absent"
    ANYTHING = "anything"


Condition = Expect | str  # text is the version that the item must have


class Put(NamedTuple):
    item: Item
    expect: Condition
    # If no write of a commit asks for it, a power cut may undo that commit until the next one. DynamoDB always syncs.
    sync: bool = True

    @property
    def key(self) -> Key:
        return self.item.key


@dataclass(frozen=True, slots=True)
class Delete:
    key: Key
    expect: Condition


@dataclass(frozen=True, slots=True)
class Check:
    key: Key
    expect: Condition


Write = Put | Delete | Check


class Range(NamedTuple):
    """Up to `limit` sort keys of one partition, from `low` to `high`, both included."""

    partition: str
    low: str | None = None
    high: str | None = None
    descending: bool = False
    limit: int = 100


class Entry(NamedTuple):
    """What an index says of an item. It may be out of date."""

    sort: str
    key: Key


class Table(Protocol):
    """Reads of items are consistent. Indexes lag: they propose candidates, and a commit decides.

    A query returns fewer than `limit` results only at the end of its range. To go on, pass the last one as `after`.
    """

    def get(self, key: Key) -> Item | None: ...

    def get_many(self, keys: Sequence[Key]) -> dict[Key, Item]: ...

    def query(self, within: Range, after: Key | None = None) -> list[Item]: ...

    def query_index(self, index: Index, within: Range, after: Entry | None = None) -> list[Entry]: ...

    def commit(self, writes: Sequence[Write]) -> bool:
        """Apply all of the writes or, if any condition fails, none. After `Unavailable`, either may have happened."""

    def discard(self, keys: Sequence[Key]) -> None:
        """Delete any number of items, with no conditions and not as one: half the price of a commit."""

    def count(self, key: Key, limit: int, expires_at: datetime) -> bool:
        """Add one to a counter, unless it has reached `limit`. A key serves one window, and is not used again."""


class Unavailable(Exception):
    """A backend gave no answer, even after retries."""


class TurnedAway(Unavailable):
    """The sandbox function was refused before anything ran, so another try repeats nothing."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason


class OverLimit(Exception):
    """A write that DynamoDB would refuse: a fault in the caller, which must keep users' data within bounds."""


def shard_of(text: str) -> int:
    return zlib.crc32(text.encode()) % SHARDS


def due_partition(shard: int) -> str:
    return f"due#{shard}"
