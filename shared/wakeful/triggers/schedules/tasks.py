"""Tasks and work signals: the schedules that no file declares, the requests for them, and the bounds on making them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import Field

from wakeful.backends.table import Key
from wakeful.catalog.catalog import Catalog
from wakeful.catalog.files.agents import Agent
from wakeful.catalog.matching import canonical
from wakeful.catalog.reading.declared import dotted_keys
from wakeful.catalog.time.durations import format_duration
from wakeful.catalog.time.times import parse_time, zone
from wakeful.catalog.time.timetable import Cron
from wakeful.clock import new_id, stamp
from wakeful.errors import NotFound, Refused, WrongState, did_you_mean
from wakeful.kernel.admission.firings import MAX_DEPTH
from wakeful.kernel.events import events
from wakeful.kernel.ledger.views import in_zone
from wakeful.kernel.runs.records import Lineage
from wakeful.names import Handle
from wakeful.substrate.store import Change, Store
from wakeful.substrate.store.payloads import digest
from wakeful.substrate.store.records import Record
from wakeful.triggers.schedules.records import Rhythm, Schedule, Task
from wakeful.values import Json

PREFIX = "task-"
LONGEST_TITLE = 200
LONGEST_INSTRUCTION = 8000
LONGEST_MATCH = 2000
LONGEST_KEY = 200


@dataclass(frozen=True)
class TaskRequest:
    """The fields are `schedule_task`'s arguments."""

    instruction: str = ""
    title: str | None = None
    cron_expression: str | None = None
    run_at: str | None = None
    timezone: str | None = None
    on: str | None = None
    match: dict[str, Json] | None = None
    conversation: Literal["origin", "child"] = "origin"
    run: str | None = None
    input: Json = None
    key: str | None = None

    def wording(self) -> tuple[str, str]:
        """Its title and its instruction."""
        instruction = self.instruction.strip()
        title = " ".join((self.title or "").split()) or " ".join(instruction.split())[:60]
        if self.run and instruction:
            raise Refused("The task has both an automation to `run` and an instruction. Give one or the other.")
        if not (self.run or instruction):
            raise Refused("The task has no instruction. Say what is to be done when it fires, or what to `run`.")
        if self.input is not None and not self.run:
            raise Refused("The task has an input, and no automation to give it to. Name one with `run`.")
        for name, text, limit in (
            ("title", title, LONGEST_TITLE),
            ("instruction", instruction, LONGEST_INSTRUCTION),
            ("key", self.key or "", LONGEST_KEY),
        ):
            if len(text) > limit:
                raise Refused(f"The task's {name} has {len(text):,} characters, and may have {limit:,}. Shorten it.")
        return title, instruction

    def rhythm(self, project_zone: str) -> Rhythm:
        tz = zone(self.timezone or project_zone).key
        if self.match and not self.on:
            raise Refused("The task has a match, and no event to match. Name the event with `on`.")
        if self.on and self.run:
            raise Refused(f"`run` takes a time, and no event. Give {self.run:.140} an `event` trigger instead.")
        if self.on and (self.cron_expression or self.run_at):
            raise Refused(f"The task waits for the event {self.on!r:.80} and has a time too. Give one or the other.")
        if self.on:
            events.check_name(self.on)
            if len(canonical(self.match)) > LONGEST_MATCH:
                raise Refused(f"The task's match has over {LONGEST_MATCH:,} characters. Match on an id.")
            return Rhythm(kind="signal", zone=tz, on=self.on, match=dotted_keys(self.match or {}) or None)
        if self.cron_expression:
            return Rhythm(kind="cron", zone=tz, expr=" ".join(Cron(self.cron_expression, tz).expr.split()))
        if not self.run_at:
            raise Refused("The task does not say when. Give a cron_expression, a run_at, or an event with `on`.")
        return Rhythm(kind="signal", zone=tz)

    def first_slot(self, rhythm: Rhythm, now: datetime) -> datetime | None:
        """None if it waits for an event."""
        if not self.run_at:
            return None if rhythm.on else rhythm.timetable(now).next_after(now)
        at = parse_time(self.run_at, rhythm.zone).astimezone(UTC).replace(microsecond=0)
        if at <= now:
            raise Refused(
                f"run_at {self.run_at!r:.80} has passed: it is {in_zone(now, rhythm.zone)}. Give a later time."
            )
        return at


class Roster(Record):
    """The live tasks that an agent runs or has made. Each change to them rewrites it, so bounds hold under races."""

    KEY = Key("roster#{agent}")

    agent: str
    ids: list[str] = Field(default=[])


class Tally(Record):
    """How many jobs count against a limit. They are too many for a roster."""

    KEY = Key("tally#{holder}")

    holder: str
    jobs: int = 0


@dataclass(frozen=True)
class Creator:
    agent: str
    origin: str  # a conversation
    workspace: str
    lineage: Lineage = field(default_factory=Lineage)
    operator: bool = False  # who is bound by the cap alone


def require_agent(catalog: Catalog, name: str) -> Agent:
    agent = catalog.agent(name)
    if agent is None:
        hint = did_you_mean(Handle(name).short, catalog.agents) or " An agent is a folder under agents/."
        raise NotFound(f"The project has no agent {name!r:.80} to take a task.{hint}")
    if not isinstance(agent, Agent):
        raise WrongState(f"{agent.handle} is broken: {agent.summary}", code="unavailable")
    return agent


def workspace_for(agent: Agent, preferred: str) -> str:
    return preferred if preferred in agent.declared.workspaces else agent.declared.workspaces[0]


def create(change: Change, catalog: Catalog, creator: Creator, target: Agent, request: TaskRequest) -> Schedule:
    """Asking again for a task that exists gives that task. A key replaces its creator's task with that key."""
    schedule = _draft(change, catalog, creator, target, request)
    holders = _holders(catalog, schedule)
    change.put(change.get_or(Roster(agent=target.handle)))  # read before its tasks, so that its version guards them
    earlier = change.get(Schedule, schedule.key)
    if not creator.operator:
        _check_bounds(change.store, schedule, holders)
    if earlier and request.key:
        if not creator.operator:
            _check_not_stopped(earlier)
        withdraw(change, earlier)
        schedule.paused, schedule.paused_for = earlier.paused and earlier.live, earlier.paused_for
        schedule.paused_by_id = schedule.paused and earlier.paused_by_id
        if earlier.rhythm.expr and earlier.rhythm == schedule.rhythm and earlier.is_due(change.now):
            schedule.move_to(earlier.next_at)  # a slot that waits for a worker is not lost
    elif earlier and earlier.live:
        if earlier.task and (earlier.task.creator, earlier.task.origin) == (creator.agent, creator.origin):
            return earlier
        raise WrongState(f"The task {earlier.id} already does this, at the same times. Leave it be.", code="duplicate")
    if earlier:  # or a tombstone, which an operator may replace
        schedule.stored = earlier.stored
    _enrol(change, schedule, holders)
    schedule.log(change, creator.agent, "create")
    return schedule


def cancel(change: Change, schedule: Schedule, by: str) -> None:
    """An agent's own deleting leaves no tombstone, so it must not be a way round a pause."""
    if schedule.paused:
        remedy = f"That takes an operator's `wakeful schedules delete {schedule.id}`."
        raise WrongState(f"The task is paused, so an agent cannot delete it. {remedy}", code="paused")
    remove(change, schedule)
    schedule.log(change, by, "delete")


def remove(change: Change, schedule: Schedule) -> None:
    withdraw(change, schedule)
    change.delete(schedule)


def withdraw(change: Change, schedule: Schedule) -> None:
    """Free its places under the caps, and stop listening."""
    assert schedule.task
    if schedule.is_job:
        change.put(change.get_or(Tally(holder=schedule.task.holder))).jobs -= 1
        return
    for holder in (schedule.handle, schedule.task.creator):
        if schedule.id in (roster := change.get_or(Roster(agent=holder))).ids:
            change.put(roster).ids.remove(schedule.id)
    if schedule.rhythm.on:
        events.unsubscribe_item(change, schedule.key, schedule.rhythm.on, schedule.rhythm.match or {})


def restore(change: Change, catalog: Catalog, schedule: Schedule) -> None:
    """Lift a tombstone. A signal whose time has passed stays gone, and may be made again."""
    assert schedule.task
    schedule.deleted_by, schedule.task.since, schedule.task.heard = None, new_id(change.now), None
    if schedule.rhythm.kind == "cron":
        schedule.move_to(schedule.timetable.next_after(change.now))
    elif not schedule.rhythm.on and schedule.anchor > change.now:
        schedule.move_to(schedule.anchor)
    if schedule.live:
        _enrol(change, schedule, _holders(catalog, schedule))
    else:
        change.delete(schedule)


def held_by(store: Store, agent: str) -> list[Schedule]:
    """The live tasks that it runs or has made, oldest first."""
    roster = store.get(Roster, Roster(agent=agent).key)
    return store.get_many(Schedule, [Schedule.key_of(*each.rsplit(":", 1)) for each in roster.ids]) if roster else []


def run_by(store: Store, agent: str) -> Iterator[Schedule]:
    """With the tombstones."""
    return store.scan(Schedule, Schedule.all_of(agent, PREFIX))


def check_interval(agent: Agent, gap: timedelta, subject: str) -> None:
    if gap < (shortest := agent.declared.limits.shortest_interval):
        raise Refused(
            f"{subject} would fire {format_duration(gap)} apart, and the shortest interval of {agent.handle} is "
            f"{format_duration(shortest)}. Lengthen it, or lower limits.shortestInterval in its agent.json.",
            code="limit",
        )


def _draft(change: Change, catalog: Catalog, creator: Creator, target: Agent, request: TaskRequest) -> Schedule:
    """Its name is made of what it does and when, so a duplicate has the same key."""
    title, instruction = request.wording()
    rhythm, workspace = request.rhythm(catalog.settings.timezone), workspace_for(target, creator.workspace)
    first = request.first_slot(rhythm, change.now)
    when = (rhythm.expr, rhythm.zone) if rhythm.expr else (stamp(first),) if first else (rhythm.on, rhythm.match)
    task = Task(
        title=title,
        instruction=instruction,
        creator=creator.agent,
        origin=creator.origin,
        in_origin=rhythm.kind == "signal" and request.conversation == "origin",
        lineage=creator.lineage,
        since=new_id(change.now),
        key=request.key,
    )
    gist = ("key", creator.agent, request.key) if request.key else (_gist(instruction), canonical(when))
    name = PREFIX + digest(workspace, *gist)[:12]
    schedule = Schedule(
        handle=target.handle, name=name, workspace=workspace, rhythm=rhythm, anchor=first or change.now, task=task
    )
    schedule.move_to(first)
    return schedule


def _holders(catalog: Catalog, schedule: Schedule) -> list[Agent]:
    """Whose limits it counts against: the agent that runs it, and the one that made it."""
    assert schedule.task
    agents = map(catalog.agent, dict.fromkeys([schedule.handle, schedule.task.creator]))
    return [agent for agent in agents if isinstance(agent, Agent)]


def check_reach(schedule: Schedule, holders: list[Agent]) -> None:
    """How deep it lies, and how often it fires."""
    assert schedule.task
    if len(chain := schedule.task.lineage.chain) > MAX_DEPTH:
        rule = f"Runs may cause runs to a depth of {MAX_DEPTH}, and this task would go deeper: {' → '.join(chain)}."
        raise Refused(f"{rule} For work that repeats, use a cron_expression.", code="depth")
    if schedule.rhythm.expr:
        gap = Cron(schedule.rhythm.expr).shortest_gap
        for agent in holders:
            check_interval(agent, gap, f"The cron expression {schedule.rhythm.expr!r:.80}")


def _check_bounds(store: Store, schedule: Schedule, holders: list[Agent]) -> None:
    check_reach(schedule, holders)
    for other in run_by(store, schedule.handle):
        if _resembles(other, schedule):
            _check_not_stopped(other)


def _check_not_stopped(schedule: Schedule) -> None:
    if schedule.deleted_by or schedule.paused:
        done = "deleted" if schedule.deleted_by else "paused"
        remedy = f"Only an operator's `wakeful schedules resume {schedule.id}` allows it again."
        raise WrongState(f"This task was {done}, so it may not be made anew. {remedy}", code=done)


def _resembles(one: Schedule, other: Schedule) -> bool:
    """The same instruction at any time, or the same title at the same times."""
    assert one.task
    assert other.task
    same_times = one.rhythm == other.rhythm and bool(one.rhythm.expr or one.rhythm.on or one.anchor == other.anchor)
    same_title = _gist(one.task.title) == _gist(other.task.title)
    return _gist(one.task.instruction) == _gist(other.task.instruction) or (same_title and same_times)


def _gist(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".!")


def _enrol(change: Change, schedule: Schedule, holders: list[Agent]) -> None:
    for agent in holders:
        roster, limit = change.put(change.get_or(Roster(agent=agent.handle))), agent.declared.limits.schedules
        if (kept := len(roster.ids) + change.get_or(Tally(holder=agent.handle)).jobs) >= limit:
            raise Refused(
                f"{agent.handle} has {kept} tasks and work signals, and may have {limit}. "
                "Delete one, or raise limits.schedules in its agent.json.",
                code="limit",
            )
        roster.ids.append(schedule.id)
    if schedule.rhythm.on:
        events.subscribe_item(change, schedule.key, schedule.rhythm.on, schedule.rhythm.match or {})
    change.put(schedule)
