"""Finding runs by key, text and time. Only time has an index, so a page is bounded, and says how far it looked."""

import json
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice
from typing import Literal, NamedTuple

from wakeful.backends.table import Entry, Key
from wakeful.clock import first_id, stamp, time_of
from wakeful.kernel.admission.firings import ActivationRecord, Firing, shown_key
from wakeful.kernel.ledger import ledger, views
from wakeful.kernel.ledger.views import RunPage, RunView, Searched
from wakeful.kernel.runs import lanes
from wakeful.kernel.runs.records import Input, Run, Status
from wakeful.substrate.store import Store
from wakeful.substrate.store.marks import MARK, map_strings
from wakeful.substrate.store.payloads import BlobMissing

MAX_SECONDS = 10  # for one page. Each large value is a request of its own, and the gateway gives up after 30
MAX_TEXT = 1000
AT_A_TIME = 100

_START = "z" * 26  # the cursor that comes before every run


class Search(NamedTuple):
    """What is not given does not narrow it. `since` and `until` bound the time of creation, and `until` is left out."""

    handle: str | None = None
    status: Status | Literal["unfinished"] | None = None
    key: str | None = None
    text: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    among: Sequence[str] = ()  # as for `ledger.listing`

    def fits(self, run: Run) -> bool:
        """In all that its own item can tell, but for the key."""
        return (
            (not run.ended if self.status == "unfinished" else self.status in (None, run.status))
            and (self.since is None or self.since <= run.created_at)
            and (self.until is None or run.created_at < self.until)
        )


def search_runs(
    store: Store,
    wanted: Search,
    handles: Iterable[str],
    may_read: Callable[[Run], bool],
    limit: int = 20,
    cursor: str | None = None,
) -> RunPage:
    """In the order of `ledger.runs`, after the runs that one of `handles` is remembered to have started for the key.

    A run that may not be read is not compared either, or the place where a page ends would tell what it holds.
    """
    deadline = store.clock.monotonic() + MAX_SECONDS
    status = None if wanted.status == "unfinished" else wanted.status
    after_all = first_id(wanted.until + timedelta(seconds=1)).ljust(26, "0") if wanted.until else None
    entries = ledger.listing(store, wanted.handle, status, AT_A_TIME, cursor, after_all, wanted.since, wanted.among)
    remembered = _remembered(store, [wanted.handle] if wanted.handle else handles, wanted.key)

    def is_candidate(run: Run) -> bool:
        has_key = wanted.key is None or run.key in remembered or run.cause.key == shown_key(wanted.key)
        return has_key and wanted.fits(run) and may_read(run)

    first = remembered[:limit]
    ahead = [Entry(_START, key) for key in first if cursor is None]
    rest = (entry for entry in entries if entry.key not in first)
    found: list[RunView] = []
    looked, size, last = 0, 0, None
    for entry, run, given in _read(store, ahead, rest, is_candidate):
        spent = looked >= ledger.MAX_SCANNED or size > ledger.MAX_PAGE_BYTES or store.clock.monotonic() > deadline
        if last and entry.sort != _START and (len(found) >= limit or spent):
            back_to = None if last.sort == _START else stamp(time_of(last.sort))
            return RunPage(items=found, cursor=last.sort, searched=Searched(runs=looked, back_to=back_to))
        looked, last = looked + 1, entry
        with suppress(BlobMissing):  # it is being removed from history
            view = run and views.view_run(store.payloads, run, given, lanes.holder(store, run))
            if run and view and (not wanted.text or _holds(view, wanted.text)):
                found.append(view)
                size += ledger.run_size(run, given)
    return RunPage(items=found, searched=Searched(runs=looked, back_to=None))


def _remembered(store: Store, handles: Iterable[str], key: str | None) -> list[Key]:
    """A firing's identity is made of its key, so these are found at once among any number. Newest first."""
    if key is None:
        return []
    firings = (Firing.by_hand(handle, store.clock.now(), key=key) for handle in handles)
    activations = store.readable(ActivationRecord, [ActivationRecord.key_of(each.id) for each in firings])
    return sorted((Run.key_of(each.run_id) for each in activations if each.run_id), reverse=True)


def _read(
    store: Store, ahead: list[Entry], rest: Iterator[Entry], is_candidate: Callable[[Run], bool]
) -> Iterator[tuple[Entry, Run | None, Input | None]]:
    """Each entry and, if it is of a candidate, the run and its input."""
    batch = ahead or list(islice(rest, AT_A_TIME))
    while batch:
        runs = {run.key: run for run in store.readable(Run, [entry.key for entry in batch]) if is_candidate(run)}
        keys = [Input.key_of(run.id) for run in runs.values()]
        inputs = {Run.key_of(each.run_id): each for each in store.readable(Input, keys)}
        yield from ((entry, runs.get(entry.key), inputs.get(entry.key)) for entry in batch)
        batch = list(islice(rest, AT_A_TIME))


def _holds(run: RunView, text: str) -> bool:
    """In what is shown of the run, so never in a secret. Nor in the mark that stands for one."""
    error = run.error and f"{run.error.code}: {run.error.message}"
    values = [each for each in (run.key, run.input, run.summary, run.output, error) if each is not None]
    shown = _folded(json.dumps(map_strings(values, _without_marks), ensure_ascii=False)[1:-1])
    text = _folded(text)
    return text in shown or json.dumps(text, ensure_ascii=False)[1:-1] in shown  # as JSON, or as within a string


def _without_marks(text: str) -> str:
    return MARK.sub("\ufffc", text)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()
