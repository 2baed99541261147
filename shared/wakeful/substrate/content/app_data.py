"""An app's collections, and transactions over them.

Each collection has a head, which every write replaces. A transaction reads the head before anything else in the
collection, and commits only if it is unchanged. So one condition covers all that it read, listed or found absent.
"""

import heapq
import re
from collections.abc import Iterator
from itertools import islice

from pydantic import Field

from wakeful.backends.table import Key, Range
from wakeful.errors import Refused, TooLarge
from wakeful.substrate.content.taint import Taint, merged, through
from wakeful.substrate.store import Change, Store, orphans
from wakeful.substrate.store.payloads import Payload
from wakeful.substrate.store.records import Record
from wakeful.values import MAX_VALUE_BYTES, Json, encode

# With the run, its node and a note of orphans, these fit the 100 items of a commit.
MAX_WRITES = 50
MAX_COLLECTIONS = 20
MAX_ID = 200
MAX_LISTED = 1000

_AFTER_ALL = "\U0010ffff"  # not printable, so in no id


class DataHead(Record):
    KEY = Key("collections#{app}", "{collection}")

    app: str
    collection: str


class Value(Record):
    KEY = Key("collection#{app}#{collection}", "{id}")

    app: str
    collection: str
    id: str
    value: Payload | None = None
    taint: Taint = Field(default=[])


class Transaction:
    """Its arguments are users' own, and unchecked. Writes are held back until `stage`."""

    def __init__(self, store: Store, app: str) -> None:
        self._store = store
        self._app = app
        self.taint: Taint = []  # of what it has read
        self._heads: dict[str, DataHead] = {}
        self._written: dict[tuple[str, str], dict[str, Json]] = {}  # as `get` answers

    def get(self, collection: str, id: Json) -> dict[str, Json]:
        """`{"value": ...}`, or `{}` if there is none."""
        place = self._enter(collection), _checked_id(id)
        if place in self._written:
            return self._written[place]
        record = self._record(*place)
        return {"value": self._read(record)} if record.stored else {}

    def list(self, collection: str, prefix: Json, after: Json, limit: Json, reverse: bool) -> list[dict[str, Json]]:
        if type(limit) is not int or not 1 <= limit <= MAX_LISTED:
            raise Refused(f"db.list was given the limit {limit!r:.80}. Use 1 to {MAX_LISTED:,}, and page with `after`.")
        prefix, after = "" if prefix == "" else _checked_id(prefix), None if after is None else _checked_id(after)
        found, size = [], 0
        for entry in islice(self._entries(self._enter(collection), prefix, after, limit, reverse), limit):
            found.append(entry)
            if (size := size + len(encode(entry["value"]))) > MAX_VALUE_BYTES:
                raise TooLarge(f"db.list found over {MAX_VALUE_BYTES:,} bytes in {collection!r}. Lower its limit.")
        return found

    def put(self, collection: str, id: Json, value: Json) -> None:
        self._write(collection, id, {"value": value})

    def delete(self, collection: str, id: Json) -> None:
        self._write(collection, id, {})

    def is_current(self) -> bool:
        """Whether all that it has read is still true."""
        return all(self._head(name).stored == head.stored for name, head in self._heads.items())

    def stage(self, change: Change, taint: Taint | None = None) -> None:
        """`taint` is the caller's."""
        for head in self._heads.values():
            change.check(head)
        records = [self._record(*place) for place in self._written]
        values = [written.get("value") for written in self._written.values()]
        payloads = orphans.replace(change, "apps/", [record.value for record in records], values)
        for record, payload in zip(records, payloads, strict=True):
            change.put(self._heads[record.collection])
            if self._written[record.collection, record.id]:
                change.put(record).value, record.taint = payload, merged(taint or [], self.taint)
            else:
                change.delete(record)

    def _read(self, record: Value) -> Json:
        self.taint = merged(self.taint, through(f"the collection {record.collection} of {self._app}", record.taint))
        return self._store.payloads.unpack(record.value)

    def _write(self, collection: str, id: Json, written: dict[str, Json]) -> None:
        place = self._enter(collection), _checked_id(id)
        if place not in self._written and len(self._written) == MAX_WRITES:
            raise TooLarge(f"An action may put or delete {MAX_WRITES} values, and {id!r} is one more. Split it up.")
        self._written[place] = written

    def _entries(
        self, collection: str, prefix: str, after: str | None, limit: int, reverse: bool
    ) -> Iterator[dict[str, Json]]:
        low, high = prefix, prefix + _AFTER_ALL
        if after:
            low, high = (low, min(high, after)) if reverse else (max(low, after), high)
        if low > high:
            return
        partition = Value.key_of(self._app, collection, "").partition
        within = Range(partition, low or None, high, reverse, min(limit + 1, 100))
        own = {id: written for (name, id), written in self._written.items() if name == collection and low <= id <= high}
        stored = ((each.id, each) for each in self._store.scan(Value, within) if each.id not in own)
        pending = sorted(((id, None) for id, written in own.items() if written), reverse=reverse)
        for id, record in heapq.merge(stored, pending, key=lambda each: each[0], reverse=reverse):
            if id != after:
                yield {"id": id, "value": self._read(record) if record else own[id]["value"]}

    def _enter(self, collection: str) -> str:
        if collection not in self._heads:
            if not re.fullmatch(r"[\w.-]{1,64}", collection):
                raise Refused(f"{collection!r:.80} cannot name a collection. Use 1 to 64 letters, digits, '._-'.")
            if len(self._heads) == MAX_COLLECTIONS:
                raise TooLarge(
                    f"A query or action may use {MAX_COLLECTIONS} collections, and {collection!r} is one more. "
                    "Keep related values in one, under ids with a prefix."
                )
            self._heads[collection] = self._head(collection)
        return collection

    def _head(self, collection: str) -> DataHead:
        blank = DataHead(app=self._app, collection=collection)
        return self._store.get(DataHead, blank.key) or blank

    def _record(self, collection: str, id: str) -> Value:
        blank = Value(app=self._app, collection=collection, id=id)
        return self._store.get(Value, blank.key) or blank


def _checked_id(id: Json) -> str:
    if not isinstance(id, str) or not 0 < len(id) <= MAX_ID or not id.isprintable():
        raise Refused(f"{id!r:.80} is not an id. Use text of 1 to {MAX_ID} printable characters.")
    return id
