"""Receiving a wake-up. It names an item: the item says whether it is due, and `KINDS` says who serves it.

How urgently is its record's `URGENCY`, since ingress commits these records too and must not load their servers.
"""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from wakeful.backends.table import Item, Key, Put, Unavailable
from wakeful.backends.wakeups import Wakeup
from wakeful.catalog.catalog import Catalog
from wakeful.kernel.admission import runaways
from wakeful.kernel.engine import worker
from wakeful.kernel.engine.kernel import Kernel
from wakeful.kernel.events import cancellations, events
from wakeful.kernel.notices import alerts
from wakeful.kernel.notices.publications import Publication, publish
from wakeful.kernel.operations import checkups
from wakeful.kernel.runs import lanes, retention, throttles, windows
from wakeful.kernel.runs.exports import Export
from wakeful.kernel.runs.records import Run
from wakeful.kernel.runs.watches import Cancellation
from wakeful.kernel.spend import budgets
from wakeful.machines.leases import Fleet, Lease
from wakeful.runtime import release
from wakeful.substrate.store import HORIZON, Change, Signal, Store, orphans
from wakeful.substrate.store.records import Record, Unreadable, new_version, split, wakeup_of
from wakeful.tools import overpass
from wakeful.triggers.location.devices import Device
from wakeful.triggers.schedules import schedules
from wakeful.triggers.schedules.records import Schedule

logger = logging.getLogger(__name__)

WAITED_OUT = timedelta(seconds=1.5)  # SQS delays are whole seconds, so a wake-up may come that early
POSTPONEMENT = timedelta(minutes=5)

Server = Callable[[Kernel, Item, float], object]  # which may work for that many seconds


class Kind(NamedTuple):
    record: type[Record]
    serve: Server
    chore: bool = True  # serving it early does no harm


def _in_steps(serve: Callable[[Store, Catalog, Key], object]) -> Server:
    return lambda kernel, item, _: serve(kernel.store, kernel.catalog, item.key)


def _in_one_commit(build: Callable[[Change, Catalog, Key], object]) -> Server:
    return lambda kernel, item, _: kernel.store.transact(lambda change: build(change, kernel.catalog, item.key))


def _fire(kernel: Kernel, item: Item, _: float) -> None:
    since = kernel.scheduling_since
    kernel.store.transact(lambda change: schedules.fire_if_due(change, kernel.catalog, item.key, since))


def _dispatch(kernel: Kernel, item: Item, _: float) -> None:
    events.dispatch(kernel.store, kernel.catalog, item.key, kernel.on_event)


def _export(kernel: Kernel, item: Item, _: float) -> None:
    from wakeful.runtime import collector  # only in a project that has `telemetry`

    collector.export(kernel, item.key)


def _keep_up(kernel: Kernel, item: Item, _: float) -> None:
    from wakeful.machines.upkeep import Upkeep  # only in a project that has machines

    Upkeep.of(kernel).serve(item.key)


def _sweep_machines(kernel: Kernel, item: Item, _: float) -> None:
    from wakeful.machines import strays  # likewise

    strays.sweep(kernel, item.key)


# By what an item's partition key has before `#`.
KINDS = {
    "run": Kind(Run, worker.advance, chore=False),
    "schedule": Kind(Schedule, _fire, chore=False),
    "device": Kind(Device, _in_steps(overpass.serve_device), chore=False),
    "checkup": Kind(checkups.Checkup, lambda kernel, item, _: checkups.end(kernel.store, item.key), chore=False),
    "dispatch": Kind(events.Dispatch, _dispatch),
    "cancellation": Kind(Cancellation, lambda kernel, item, _: cancellations.serve(kernel.store, item.key)),
    "publication": Kind(Publication, lambda kernel, item, _: publish(kernel.store, kernel.bus, item.key)),
    "export": Kind(Export, _export),
    "alert": Kind(alerts.Alert, _in_one_commit(alerts.close_window)),
    "exhaustion": Kind(budgets.Exhaustion, _in_one_commit(alerts.alert_exhaustion)),
    "runaway": Kind(runaways.Runaway, _in_one_commit(alerts.alert_runaway)),
    "lane": Kind(lanes.Lane, _in_one_commit(throttles.look_again)),
    "window": Kind(windows.Window, _in_steps(release.serve)),
    "aside": Kind(windows.Aside, _in_one_commit(lambda change, _, key: windows.let_in(change, key))),
    "history": Kind(retention.Review, _in_steps(retention.review)),
    "machine": Kind(Lease, _keep_up),
    "fleet": Kind(Fleet, _sweep_machines),
    "litter": Kind(orphans.Orphans, lambda kernel, item, _: orphans.collect(kernel.store, item.key)),
}


def kind_of(key: Key) -> Kind | None:
    """None for an item that is never due, or is a later release's."""
    return KINDS.get(split(key)[0])


def record_of(key: Key) -> type[Record] | None:
    return kind.record if (kind := kind_of(key)) else None


def _run_in(item: Item | None) -> Run | None:
    """None for any other item, and for a run that cannot be read."""
    with suppress(Unreadable):
        return Run.from_item(item) if item and record_of(item.key) is Run else None
    return None


def wakeup_for(key: Key, at: datetime, item: Item | None) -> Wakeup:
    """The same as the item's own commit would send. Only a run's depends on more than its key."""
    if run := _run_in(item):
        return run.wakeup(at)
    return wakeup_of(key, at, kind.record.URGENCY) if (kind := kind_of(key)) else Wakeup(key, at)


def wake(
    kernel: Kernel,
    key: Key,
    seconds: float = math.inf,
    *,
    resend: bool = True,
    urgent: bool = False,
    copies: Sequence[Item] = (),
) -> None:
    """Work for up to `seconds`. `Unavailable` is left to the caller: the item stays due, and is swept again.

    `resend` is for a queue that keeps one wake-up for each key, where an early one has displaced the right one. In a
    queue that keeps them all, each repeat would follow a frequent schedule for ever, and each sweep would add another.

    An `urgent` worker passes on what is no longer urgent, such as a run that was retried after its wake-up was sent.

    `copies` stand in for reading a new run. They may be out of date, and then its claim loses, and reads it after all.
    """
    store = kernel.store
    copied = {each.key: each for each in copies} if record_of(key) is Run else {}
    item = copied.get(key) or store.table.get(key)
    if item is None or item.due_at is None:
        return
    early = item.due_at - store.clock.now()
    if early > WAITED_OUT:
        # Not for a run under lease, which a repeated wake-up would otherwise follow for as long as it works.
        if resend and early <= HORIZON and not ((run := _run_in(item)) and run.status == "running"):
            store.wakeups.send([wakeup_for(key, item.due_at, item)])
        return
    if urgent and (wakeup := wakeup_for(key, item.due_at, item)).queue != "urgent":
        store.wakeups.send([wakeup])
        return
    if early > timedelta():
        store.clock.sleep(early.total_seconds())
    with postponing(store, key):
        if (kind := kind_of(key)) is None:
            raise Unreadable(f"{key} is of a kind that this release does not know. Upgrade Wakeful.")
        if key in copied:
            worker.advance(kernel, item, seconds, copied)
        else:
            kind.serve(kernel, item, seconds)


@contextmanager
def postponing(store: Store, key: Key) -> Iterator[None]:
    """For serving an item. Whatever goes wrong, but for an outage, is logged and postpones it."""
    try:
        yield
    except Unavailable:
        raise
    except Exception:
        logger.exception("%s was postponed, since it could not be served", key.partition)
        # Out of the way without being read, so that it blocks nothing and loses nothing.
        store.signal(Signal("Postponed", {"item": key.partition}))
        set_due(store, key, store.clock.now() + POSTPONEMENT)


def set_due(store: Store, key: Key, at: datetime) -> None:
    """If it is due at all."""
    if (item := store.table.get(key)) and item.due_at:
        store.table.commit([Put(replace(item, version=new_version(), due_at=at), item.version)])
