"""Where each device is. Its state changes in one commit with the events that the change causes, so a transition is
announced exactly once. Its `due_at` is the next dwell, or the next look-up of points of interest.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

from pydantic import Field

from wakeful.backends.table import Key
from wakeful.catalog.catalog import Catalog
from wakeful.catalog.triggers.location import TRANSITION, Transition
from wakeful.clock import stamp
from wakeful.kernel.admission.firings import REMEMBERED
from wakeful.kernel.events import events
from wakeful.substrate.store import Change
from wakeful.substrate.store.payloads import digest
from wakeful.substrate.store.records import Part, Record
from wakeful.triggers.location import geography
from wakeful.triggers.location.geography import Area, Fix, Survey, declared_areas

EXIT_MARGIN_METERS = 50  # so that a position that wavers at the edge enters once
DWELL = timedelta(minutes=10)
BACKLOG = timedelta(minutes=1)  # after a late enter, the time for the phone to send the exit that may follow it
LOOKED_UP_FOR = timedelta(hours=1)
FORGOTTEN = timedelta(days=90)

# At once, and apart, so that shops never crowd out a declared place. One fix can then cause a dwell, an exit and an
# enter for each of 15 visits, at two writes each, which fits the 100 of a commit.
MAX_DECLARED_VISITS = 10
MAX_FOUND_VISITS = 5


class Visit(Part):
    area: Area
    since: datetime
    dwell_due_at: datetime | None = None  # None once the dwell has been announced


class Lookup(Part):
    """The latest fix, while its cell awaits an answer. No other position of a device is stored."""

    fix: Fix
    at: datetime


class Device(Record):
    token: str  # its name: whoever holds one token cannot move another's devices
    name: str
    agent: str
    seen_at: datetime | None = None
    visits: list[Visit] = Field(default=[])
    lookup: Lookup | None = None

    @property
    def key(self) -> Key:
        return Key(f"device#{digest(self.token, self.agent, self.name)}")


def observe(change: Change, catalog: Catalog, sender: Device, fix: Fix) -> bool:
    """False, and nothing is written, for a fix that is repeated or out of order."""
    device = change.get(Device, sender.key) or sender.model_copy(deep=True)
    if device.seen_at and fix.at <= device.seen_at:
        return False
    device.seen_at = fix.at
    declared = declared_areas(catalog.settings.location)
    _follow_settings(device, declared)
    for visit in list(device.visits):
        if visit.dwell_due_at and visit.since + DWELL <= fix.at:
            _dwell(change, device, visit)
        if visit.area.meters_beyond(fix) > EXIT_MARGIN_METERS:
            device.visits.remove(visit)
            _announce(change, device, "exit", visit.area, fix.at)
    _enter(change, device, fix, declared.values(), MAX_DECLARED_VISITS)
    _enter_found(change, catalog, device, fix)
    _save(change, device)
    return True


def dwell_if_due(change: Change, catalog: Catalog, key: Key) -> Fix | None:
    """Returns the fix whose look-up is due, if there is one."""
    device = change.get(Device, key)
    if device is None:
        return None
    if any(_is_due(visit, change.now) for visit in device.visits):
        if not catalog.settings_faults:
            _follow_settings(device, declared_areas(catalog.settings.location))
        for visit in device.visits:
            if _is_due(visit, change.now):
                _dwell(change, device, visit)
        _save(change, device)
    return device.lookup.fix if device.lookup and device.lookup.at <= change.now else None


def _is_due(visit: Visit, now: datetime) -> bool:
    return visit.dwell_due_at is not None and visit.dwell_due_at <= now


def resume(change: Change, catalog: Catalog, key: Key) -> None:
    if (device := change.get(Device, key)) and device.lookup:
        _enter_found(change, catalog, device, device.lookup.fix)
        _save(change, device)


def _follow_settings(device: Device, declared: dict[str, Area]) -> None:
    """A place that was edited counts as it is now. One that was removed is forgotten, without an exit."""
    device.visits = [visit for visit in device.visits if not visit.area.declared or visit.area.id in declared]
    for visit in device.visits:
        visit.area = declared.get(visit.area.id, visit.area)


def _enter_found(change: Change, catalog: Catalog, device: Device, fix: Fix) -> None:
    """From the cache alone. What it lacks is left to the worker."""
    device.lookup = None
    question = geography.question_for(catalog, fix)
    if question is None:
        return
    survey = change.get(Survey, Survey.key_of(question.id))
    if survey:
        _enter(change, device, fix, survey.areas, MAX_FOUND_VISITS)
    if survey is None or survey.ask_again_at <= change.now:
        device.lookup = Lookup(fix=fix, at=change.now)
    elif survey.failed and change.now < fix.at + LOOKED_UP_FOR:
        device.lookup = Lookup(fix=fix, at=survey.ask_again_at)


def _enter(change: Change, device: Device, fix: Fix, areas: Iterable[Area], limit: int) -> None:
    """The smallest and then the nearest first, in case there is no room for all."""
    around = (area for area in areas if area.meters_beyond(fix) <= 0)
    for area in sorted(around, key=lambda area: (area.radius, area.meters_beyond(fix))):
        visited = [visit.area.id for visit in device.visits if visit.area.declared == area.declared]
        if area.id not in visited and len(visited) < limit:
            device.visits.append(Visit(area=area, since=fix.at, dwell_due_at=max(fix.at + DWELL, change.now + BACKLOG)))
            _announce(change, device, "enter", area, fix.at)


def _dwell(change: Change, device: Device, visit: Visit) -> None:
    visit.dwell_due_at = None
    _announce(change, device, "dwell", visit.area, visit.since + DWELL)


def _announce(change: Change, device: Device, on: Transition, area: Area, at: datetime) -> None:
    where = {"place": area.id, "name": area.name, "categories": area.categories, "lat": area.lat, "lon": area.lon}
    data = {"on": on, "at": stamp(at), "device": device.name, "agent": device.agent, **where}
    # No run can wait for these, so there is no need to keep someone's movements for as long as other events.
    events.announce(change, TRANSITION, data).expires_at = change.now + REMEMBERED


def _save(change: Change, device: Device) -> None:
    times = [*(visit.dwell_due_at for visit in device.visits), device.lookup.at if device.lookup else None]
    device.due_at, device.expires_at = min(filter(None, times), default=None), change.now + FORGOTTEN
    change.put(device)
