"""Lanes: at most `limit` runs at a time, first in, first out. A run keeps its place while it waits, but for a turn
that waits for a person or a child: that steps aside in its conversation, and lines up again to go on.

Every change to a lane's tickets rewrites the lane in the same commit, so its version guards them.

A throttle is a lane too. There a run gives up its place as it starts, and the place stays taken for one period more.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from itertools import islice

from pydantic import Field

from wakeful.backends.table import Index, Item, Key, Range
from wakeful.catalog.automation import Automation
from wakeful.catalog.matching import MISSING, canonical, lookup
from wakeful.kernel.runs.records import LanePlace, Run, WaitingFor
from wakeful.substrate.store import Change, Signal, Store
from wakeful.substrate.store.payloads import digest
from wakeful.substrate.store.records import Record, Unreadable
from wakeful.text import shortened
from wakeful.values import Json

MAX_PROMOTIONS = 5  # for one run that leaves. More than one is let in only after the limit was raised
MAX_LISTED = 1000  # holders that a lane names, so that it stays a small item
MAX_STARTS = 100  # times that a throttle remembers, for the same reason
THROTTLED = "throttled"  # the listing of throttles that have a queue
LOOK_AGAIN = timedelta(minutes=5)  # at a queued run that could not be read


class Lane(Record):
    KEY = Key("lane#{name}")

    name: str
    limit: int
    held: int = 0
    queued: int = 0
    issued: int = 0
    holders: list[str] = Field(default=[])  # not those beyond `MAX_LISTED`, or let in by an older release
    passed_over: int = 0  # of those queued, since they could not be read. They keep their tickets, and block nobody
    # Of a throttle: whose it is, and how many runs started at which time within its period, oldest first.
    handle: str | None = None
    period: timedelta | None = None
    starts: list[tuple[datetime, int]] = Field(default=[])

    @property
    def oldest_format(self) -> int:
        return 2 if self.period else 1

    @property
    def listings(self) -> Mapping[Index, Key]:
        return {"owner": Key(THROTTLED, self.name)} if self.period and self.queued else {}

    @property
    def taken(self) -> int:
        return self.held + sum(count for _, count in self.starts)

    def has_room(self, limit: int) -> bool:
        return self.queued <= self.passed_over and self.taken < limit

    def forget_old_starts(self, now: datetime) -> None:
        """One that a clock dated ahead counts from now."""
        self.starts = [(min(at, now), count) for at, count in self.starts if self.period and now < at + self.period]

    def add_start(self, now: datetime) -> None:
        """Past `MAX_STARTS`, the two nearest count from the later one. That can only delay a run."""
        starts = self.starts = [*self.starts, (now, 1)]
        if len(starts) > MAX_STARTS:
            near = min(range(MAX_STARTS), key=lambda each: starts[each + 1][0] - starts[each][0])
            starts[near : near + 2] = [(starts[near + 1][0], starts[near][1] + starts[near + 1][1])]


class Ticket(Record):
    KEY = Key("lane#{lane}", "ticket#{number:012}")

    lane: str
    number: int
    run_id: str


def places_for(change: Change, automation: Automation, input: Json, conversation_id: str) -> list[LanePlace]:
    """Always in this order, so that no two runs each hold a lane that the other queues for."""
    handle, manifest, places = automation.handle, automation.manifest, []
    input = manifest.keyed_part(input)
    if concurrency := manifest.concurrency:
        value, label = value_at(change, handle, concurrency.key, input)
        skips = concurrency.on_busy == "skip"
        places.append(LanePlace(lane=digest(handle, value), name=label, limit=concurrency.limit, skips=skips))
    if automation.program == "turn":
        places.append(LanePlace(lane=of_conversation(conversation_id), name=conversation_id, limit=1))
    if throttle := manifest.throttle:
        value, label = value_at(change, handle, throttle.key, input)
        lane = digest(handle, "throttle", throttle.key or "", value)
        # Ahead of the lanes that all keys share, or one key's backlog would fill those while it waits here.
        position = len(places) if not throttle.key else 1 if concurrency and concurrency.key else 0
        places.insert(position, LanePlace(lane=lane, name=label, limit=throttle.limit, period=throttle.period))
    return places


def of_conversation(conversation_id: str) -> str:
    return digest(conversation_id)


def members(store: Store, name: str, most_queued: int) -> Iterator[Run]:
    """Its holders, and then its queue."""
    lane = store.get(Lane, Lane.key_of(name))
    tickets = store.scan(Ticket, Range(Lane.key_of(name).partition, "ticket#", "ticket#~", limit=most_queued))
    ids = [*lane.holders, *(each.run_id for each in islice(tickets, most_queued))] if lane else []
    return store.readable(Run, [Run.key_of(each) for each in ids])


def value_at(change: Change, handle: str, key: str | None, input: Json) -> tuple[str, str]:
    """What the input has at a manifest's `key`, as text to compare and as a label. Inputs without one share a value."""
    payloads = change.payloads
    if not key or (value := lookup(payloads.reveal_value(input), key)) is MISSING:
        return "", str(handle)
    shown = lookup(payloads.from_text(payloads.to_text(input)), key)  # as it is stored, with secrets masked
    return canonical(value), f"{handle} {key}={shortened(canonical(None if shown is MISSING else shown), 60)}"


def places_again(change: Change, run: Run, automation: Automation, input: Json) -> list[LanePlace]:
    """For a retry: its schedule's lane, and then those of today's manifest, since a place sets its lane's limit."""
    own = places_for(change, automation, input, run.conversation_id)
    if run.cause.kind not in ("cron", "interval", "heartbeat"):
        return own
    not_its_schedules = digest(run.handle, ""), digest(run.conversation_id), *(place.lane for place in own)
    return [*(place for place in run.places if place.lane not in not_its_schedules and not place.period), *own]


def is_full(change: Change, place: LanePlace) -> bool:
    lane = change.get(Lane, Lane.key_of(place.lane))
    return lane is not None and not lane.has_room(place.limit)


def queued_at(run: Run) -> LanePlace | None:
    return next((place for place in run.places if place.ticket is not None), None)


def held_up_by(run: Run) -> LanePlace | None:
    """For a run that queues: the first lane ahead of it that time alone does not empty."""
    return next((place for place in run.places if not (place.held or place.period)), None) if queued_at(run) else None


def holder(store: Store, run: Run) -> str | None:
    """Of the lane that the run queues for: the one that has been in it longest."""
    place = queued_at(run)
    lane = next(store.readable(Lane, [Lane.key_of(place.lane)]), None) if place else None
    return lane.holders[0] if lane and lane.holders else None


def line_up(change: Change, run: Run) -> None:
    """Enter the run's lanes in order, and queue at the first that is full. With all of them held, it is due.

    A run that is to start later enters none until then.
    """
    if run.starts_at and run.starts_at > change.now:
        run.status, run.due_at = "waiting", run.starts_at
        run.waiting_for = WaitingFor(kind="start", until=run.starts_at)
        return
    run.status, run.starts_at = "queued", None
    for place in run.places:
        if place.held:
            continue
        lane = change.put(change.get(Lane, Lane.key_of(place.lane)) or Lane(name=place.lane, limit=place.limit))
        lane.limit = place.limit
        if place.period:
            lane.handle, lane.period = run.handle, place.period
            lane.forget_old_starts(change.now)
        if not lane.has_room(lane.limit):
            lane.queued += 1
            place.ticket = lane.issued = lane.issued + 1
            change.put(Ticket(lane=lane.name, number=place.ticket, run_id=run.id))
            run.waiting_for = WaitingFor(kind="throttle" if place.period else "lane", name=place.name)
            run.due_at = None
            _keep_time(change, lane)
            return
        _enter(lane, run, place)
    run.waiting_for, run.due_at = None, change.now


def count_start(change: Change, run: Run) -> None:
    """A throttle counts from the claim, and not from when it let the run in, since a worker may be long in coming."""
    if (place := next((each for each in run.places if each.period), None)) is None:
        return
    run.places.remove(place)
    if lane := change.get(Lane, Lane.key_of(place.lane)):
        _exit(change.put(lane), run)
        lane.forget_old_starts(change.now)
        lane.add_start(change.now)
        _keep_time(change, lane)


def step_aside(change: Change, run: Run) -> None:
    """From its conversation's lane, if it is a turn. That is its last lane, so lining up again closes no cycle."""
    leave(change, run, [place for place in run.places if place.lane == of_conversation(run.conversation_id)])


def stands_aside(run: Run) -> bool:
    return run.status == "waiting" and run.started_at is not None and not all(place.held for place in run.places)


def leave(change: Change, run: Run, places: list[LanePlace] | None = None) -> None:
    """Give up these places and their tickets, or all, and promote whoever is next."""
    for place in run.places if places is None else places:
        if not place.held and place.ticket is None:
            continue
        lane = change.get(Lane, Lane.key_of(place.lane))
        if lane is None:
            continue  # only if `run` is out of date, and then this commit fails
        change.put(lane)
        if place.held:
            _exit(lane, run)
        elif ticket := change.get(Ticket, Ticket.key_of(lane.name, place.ticket or 0)):
            lane.queued -= 1
            change.delete(ticket)
        place.held, place.ticket = False, None
        promote(change, lane)


def hand_on(change: Change, run: Run, successor: Run) -> None:
    """The successor has been given the run's places, so nobody is let in between them."""
    for place in run.places:
        if lane := change.get(Lane, Lane.key_of(place.lane)):
            change.put(lane).holders = [successor.id if each == run.id else each for each in lane.holders]
    run.places = []


def _enter(lane: Lane, run: Run, place: LanePlace) -> None:
    lane.held += 1
    lane.holders = [*lane.holders, run.id][:MAX_LISTED]
    lane.expires_at = None
    place.held, place.ticket = True, None


def _exit(lane: Lane, run: Run) -> None:
    lane.held -= 1
    lane.holders = [each for each in lane.holders if each != run.id]


def _keep_time(change: Change, lane: Lane) -> None:
    """A throttle with a queue is due when it next has room. An idle one expires with its last start."""
    if not lane.period:
        return
    if lane.queued > lane.passed_over and lane.taken < lane.limit:
        lane.due_at = min(lane.due_at or change.now, change.now)
    elif lane.queued > lane.passed_over and lane.starts:
        lane.due_at = lane.starts[0][0] + lane.period
    idle = lane.starts and not lane.held and not lane.queued
    lane.expires_at = lane.starts[-1][0] + lane.period + timedelta(seconds=1) if idle else None


def promote(change: Change, lane: Lane) -> None:
    lane.forget_old_starts(change.now)
    room, lane.passed_over = min(lane.limit - lane.taken, lane.queued, MAX_PROMOTIONS), 0
    tickets = change.store.items(Range(lane.key.partition, "ticket#", "ticket#~", limit=MAX_PROMOTIONS + 1))
    while room > 0 and (item := next(tickets, None)):
        if item.key in change.staged:
            continue
        try:
            ticket, run = _read_queued(change, item)
        except Unreadable:
            lane.passed_over += 1
            change.signal(Signal("Postponed", {"item": lane.key.partition}))
            continue
        change.delete(ticket)
        lane.queued -= 1
        if run and (place := queued_at(run)):
            room -= 1
            _enter(lane, run, place)
            line_up(change, change.put(run))
    lane.due_at = change.now + LOOK_AGAIN if lane.passed_over else None
    lane.announced = None  # so that it gets a wake-up even if no time has passed
    _keep_time(change, lane)
    if not lane.taken and not lane.queued:
        change.delete(lane)


def _read_queued(change: Change, item: Item) -> tuple[Ticket, Run | None]:
    """With the lanes that the run goes on to, so that nothing is staged for one that cannot."""
    ticket = Ticket.from_item(item)
    run = change.get(Run, Run.key_of(ticket.run_id))
    for place in run.places if run else ():
        change.get(Lane, Lane.key_of(place.lane))
    return ticket, run
