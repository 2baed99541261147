"""What an event becomes for an automation that listens for it: a run, a reason why not, or nothing."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from wakeful.backends.table import Key
from wakeful.catalog.catalog import Catalog
from wakeful.catalog.triggers import KINDS
from wakeful.catalog.triggers.kind import OWN, Listening
from wakeful.clock import stamp
from wakeful.kernel.admission.firings import Firing, Skip, admit, looping
from wakeful.kernel.events import cancellations
from wakeful.kernel.runs.records import Lineage
from wakeful.substrate.store import Change
from wakeful.substrate.store.records import Record
from wakeful.text import clip
from wakeful.values import Json

# The triggers that hear Wakeful's own events.
OWN_KINDS = {
    each.own_event: kind for kind, each in KINDS.models.items() if issubclass(each, Listening) and each.own_event
}


class Spent(Record):
    """A trigger that fires only once has done so. Unlike a firing's identity, this is kept for good."""

    KEY = Key("spent#{handle}", "{use}")

    handle: str
    use: str
    at: datetime


def firing_for(handle: str, name: str, event_id: str, data: Json, lineage: Lineage, now: datetime) -> Firing:
    kind, label = OWN_KINDS.get(name, "event"), None if name in OWN_KINDS else name
    firing = Firing(handle, kind, event_id, now, data, event=label, event_id=event_id, lineage=lineage)
    return replace(firing, adapter="event", context={"name": name})


def hear(change: Change, catalog: Catalog, firing: Firing) -> None:
    """If the triggers cannot be read, any event may be theirs. Each is held, and judged once they can."""
    found, name = catalog.get(firing.handle), firing.context["name"]
    if found is None or found.manifest is None:
        admit(change, catalog, firing)
        return
    compared = change.payloads.reveal_value(firing.input)
    cancellations.note(change, found.manifest.cancel_on, firing, compared)
    listening = (each for each in found.manifest.triggers if isinstance(each, Listening))
    if hearing := [each for each in listening if each.event_name == name and each.hears(compared)]:
        _offer(change, catalog, replace(firing, event=hearing[0].label(firing.input)), hearing)
    elif firing.released:
        detail = f"It was held, and none of the triggers that {firing.handle} has now listens for it."
        admit(change, catalog, replace(firing, skip=Skip(reason="filtered", detail=detail)))


def _offer(change: Change, catalog: Catalog, firing: Firing, hearing: Sequence[Listening]) -> None:
    """One firing, however many of the automation's triggers hear the event. Any one of them can make it a run."""
    skips = [_reason_to_skip(change, trigger, firing) for trigger in hearing]
    willing = [trigger for trigger, skip in zip(hearing, skips, strict=True) if skip is None]
    activation, duplicate = admit(change, catalog, firing if willing else replace(firing, skip=skips[0]))
    if (activation.run_id or activation.is_gathered) and not duplicate:
        for use in {trigger.single_use for trigger in willing if trigger.single_use}:
            change.put(Spent(handle=firing.handle, use=use, at=firing.at))


def _reason_to_skip(change: Change, trigger: Listening, firing: Firing) -> Skip | None:
    if misfit := trigger.misfit(firing.input):
        return Skip(reason="filtered", detail=clip(f"The {firing.event} event did not fit. {misfit}", 1000))
    if trigger.event_name.startswith(OWN) and (loop := looping(firing.handle, firing.lineage)):
        return loop
    use = trigger.single_use
    if use and (spent := change.get(Spent, Spent.key_of(firing.handle, use))):
        detail = f'The trigger has "once", and fired at {stamp(spent.at)}. Remove "once" to have it fire each time.'
        return Skip(reason="filtered", detail=detail)
    staleness = trigger.staleness(firing.input, change.now)
    return Skip(reason="stale", detail=staleness) if staleness else None
