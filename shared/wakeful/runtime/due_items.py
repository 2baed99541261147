"""The kinds of item that fall due, and who serves each.

How urgently is its record's `URGENCY`, since ingress commits these records too and must not load their servers.
"""

from collections.abc import Callable
from typing import NamedTuple

from wakeful.backends.table import Item, Key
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
from wakeful.substrate.store import Change, Store, orphans
from wakeful.substrate.store.records import Record
from wakeful.tools import overpass
from wakeful.triggers.location.devices import Device
from wakeful.triggers.schedules import schedules
from wakeful.triggers.schedules.records import Schedule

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
