"""Windows: where firings are held, in order, until they can be admitted.

window#<name>  -                Window      due when it is next looked at
               firing#<number>  HeldFiring
               item#<key>       HeldItem    a record that was due, and could not be served

A handle's own window is shut by a broken file or a pause, and `runtime.release` lets out what is in it. With `debounce`
or `batch`, a firing that gets past it is *gathered* in a window for the value at its key, which `admission.gathering`
makes runs of. Whatever enters a window rewrites it in the same commit, so its version guards the numbers.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from typing import Any

from pydantic import Field

from wakeful.backends.table import Index, Key, Range
from wakeful.catalog.automation import Automation
from wakeful.catalog.catalog import Catalog
from wakeful.catalog.files.flow import Batch, Debounce
from wakeful.catalog.files.manifest import Broken
from wakeful.substrate.store import Change, Store
from wakeful.substrate.store.payloads import Payload, digest
from wakeful.substrate.store.records import Part, Record
from wakeful.text import clip

LISTING, GATHERING = "windows", "gathering"
FIRST_LOOK = timedelta(minutes=1)  # a typo that is mended sooner alerts nobody
LOOK_AGAIN = timedelta(minutes=5)  # at something in it that could not be read
ITEM_SLEEP = timedelta(hours=12)  # after which a held item is due by itself, for a release that knows no windows
MAX_RACES = 5  # that a firing loses before it is set aside


class Window(Record):
    KEY = Key("window#{name}")

    handle: str
    since: datetime
    fault: str = ""  # as last seen
    held: int = 0
    issued: int = 0
    alerted: bool = False
    paused_by: str | None = None
    # Of one that gathers:
    group: str | None = None  # stands for its key's path and value
    path: str | None = None
    terms: str | None = None  # stands for the rule that its due time was set by
    latest: datetime | None = None  # when a firing last entered

    @property
    def name(self) -> str:
        return f"{self.handle}#{self.group}" if self.group else self.handle

    @property
    def listings(self) -> Mapping[Index, Key]:
        return {"owner": Key(GATHERING if self.group else LISTING, self.name)}


class Merge(Part):
    """Which of a window's firings have become one run, and what each is to say of that."""

    spans: list[tuple[int, int]] = Field(default=[])  # of numbers. Only a damaged firing leaves a gap
    run_id: str | None = None
    skip: dict[str, Any] = Field(default_factory=dict)

    def add(self, number: int) -> None:
        start = self.spans.pop()[0] if self.spans and self.through == number - 1 else number
        self.spans.append((start, number))

    def __contains__(self, number: int) -> bool:
        return any(start <= number <= end for start, end in self.spans)

    @property
    def through(self) -> int:
        return self.spans[-1][1]

    @property
    def count(self) -> int:
        return sum(end - start + 1 for start, end in self.spans)


class HeldFiring(Record):
    KEY = Key("window#{window}", "firing#{number:012}")

    window: str
    number: int = 0
    firing: dict[str, Any]  # its fields, but for these two
    input: Payload | None = None
    headers: Payload | None = None
    since: datetime | None = None
    merge: Merge | None = None

    @staticmethod
    def all_of(window: str) -> Range:
        return Range(Window.key_of(window).partition, "firing#", "firing$")

    @property
    def arrival(self) -> str:
        return str(self.firing.get("arrival"))


class Aside(Record):
    """A firing that kept losing the race for its window. Nobody else writes this, so its sender gets an answer."""

    KEY = Key("aside#{id}")

    id: str
    window: Window  # as it would be opened
    held: HeldFiring


class HeldItem(Record):
    window: str
    item: Key
    until: datetime  # the item's due time. If that has changed, it has been served since

    @staticmethod
    def all_of(window: str) -> Range:
        return Range(Window.key_of(window).partition, "item#", "item$")

    @property
    def key(self) -> Key:
        return Key(Window.key_of(self.window).partition, "#".join(("item", *self.item)))


def fault_of(catalog: Catalog, handle: str) -> str | None:
    """Why nothing can be fired for the handle: a fault in its own files, or in wakeful.json."""
    if isinstance(found := catalog.get(handle), Broken):
        return found.summary
    return str(catalog.settings_faults[0]) if catalog.settings_faults else None


def fault_of_app(catalog: Catalog, handle: str) -> str | None:
    """In the app of an automation that uses its data. Only workers ask, since reading an app is slow to import."""
    found = catalog.get(handle)
    if not isinstance(found, Automation) or found.is_built_in or found.app is None:
        return None
    if not any(fnmatchcase(tool, glob) for tool in ("app_read", "app_write") for glob in found.manifest.requires.tools):
        return None
    app = catalog.app(found.app)
    return str(app.faults[0]) if app and app.faults else None


def rule_of(catalog: Catalog, handle: str) -> Debounce | Batch | None:
    found = catalog.get(handle)
    if not isinstance(found, Automation) or not found.manifest.enabled:
        return None
    return found.manifest.debounce or found.manifest.batch


def terms_of(rule: Debounce | Batch | None) -> str | None:
    return digest(rule.model_dump_json()) if rule else None


def paused(change: Change, handle: str) -> bool:
    return bool((window := change.get(Window, Window.key_of(handle))) and window.paused_by)


def is_releasing(change: Change, handle: str) -> bool:
    window = change.get(Window, Window.key_of(handle))
    return bool(window and window.due_at and window.due_at <= change.now)


def own(change: Change, handle: str, fault: str) -> Window:
    """The handle's own window, as it would be opened."""
    return Window(handle=handle, since=change.now, fault=clip(fault, 1000), due_at=change.now + FIRST_LOOK)


def gathering(change: Change, handle: str, rule: Debounce | Batch, value: str) -> Window:
    """The window for a value at the rule's key, as it would be opened."""
    group, due_at = digest(rule.key or "", value), change.now + rule.period
    return Window(handle=handle, since=change.now, group=group, path=rule.key, terms=terms_of(rule), due_at=due_at)


def enter(change: Change, new: Window) -> Window:
    """Count one more into a window, which is opened if need be."""
    window = change.put(change.get_or(new))
    window.held += 1
    window.issued += 1
    return window


def hold_firing(change: Change, new: Window, held: HeldFiring) -> Window:
    window = enter(change, new)
    held.number, held.since = window.issued, change.now
    change.put(held)
    if window.group:
        window.latest = change.now  # its due time is left behind, since moving it costs two index writes
    return window


def let_in(change: Change, key: Key) -> None:
    """A worker takes what was set aside to its window, which then decides what is due."""
    if aside := change.get(Aside, key):
        change.delete(aside)
        hurry(change, hold_firing(change, aside.window, aside.held))


def hurry(change: Change, window: Window) -> None:
    if not window.paused_by:
        window.due_at = min(window.due_at or change.now, change.now)


def make_due(change: Change, key: Key) -> None:
    if (window := change.get(Window, key)) and not window.paused_by:
        change.put(window).due_at = change.now
        window.announced = None  # so that it gets a wake-up even if no time has passed


def hold_item(change: Change, handle: str, fault: str, record: Record) -> None:
    """Put a due record to sleep. It is made due again when the window is released."""
    change.put(record).due_at = until = change.now + ITEM_SLEEP
    held = HeldItem(window=handle, item=record.key, until=until)
    if earlier := change.get(HeldItem, held.key):
        change.put(earlier).until = until
    else:
        enter(change, own(change, handle, fault))
        change.put(held)


def listed(store: Store, listing: str = LISTING) -> Iterator[Window]:
    return store.listed(Window, store.entries("owner", [listing], Range("")), 100)
