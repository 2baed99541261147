"""Jobs: the schedules that run an automation with an input, and that no file declares.

There may be one for each customer, so nothing here reads them all. A job is found by its name, and counted in a tally.
"""

import re
from itertools import islice

from wakeful.catalog.catalog import Catalog
from wakeful.catalog.files.agents import Agent
from wakeful.catalog.matching import canonical
from wakeful.catalog.reading.layout import AGENT, MANIFEST
from wakeful.clock import new_id
from wakeful.errors import Refused, TooLarge, WrongState
from wakeful.names import Handle
from wakeful.substrate.store import Change, Store
from wakeful.substrate.store.payloads import Payload, digest
from wakeful.triggers.schedules import schedules, tasks
from wakeful.triggers.schedules.records import Schedule, Task
from wakeful.triggers.schedules.tasks import Creator, Roster, Tally, TaskRequest

LONGEST_INPUT = 8000  # as JSON. A page of 500 must fit a response


def require_automation(catalog: Catalog, name: str) -> Handle:
    """A broken one will do: its slots are held."""
    if not Handle(name).is_automation:
        raise Refused(f"`run` takes an automation, and {name!r:.140} is none. Give APP/ID, or an agent an instruction.")
    if (found := catalog.get(name)) is None:
        raise catalog.not_found(name)
    return found.handle


def name_for(key: str) -> str:
    """A key that is safe in an id stays readable there."""
    return f"key-{key}" if re.fullmatch(r"[A-Za-z0-9_.@-]{1,100}", key) else f"key.{digest(key)}"


def find(store: Store, handle: str, name: str) -> Schedule | None:
    return store.get(Schedule, Schedule.job_key(handle, name))


def first(store: Store, handle: str, count: int, after: str | None = None) -> list[Schedule]:
    """In the order of their names."""
    within = Schedule.jobs_of(handle)._replace(low=after, limit=count + 1)
    return list(islice((each for each in store.scan(Schedule, within) if each.name != after), count))


def create(change: Change, catalog: Catalog, creator: Creator, handle: Handle, request: TaskRequest) -> Schedule:
    """It replaces the job that has its key or, without one, the same input and times. A pause outlasts that."""
    job, task = _draft(change, catalog, creator, handle, request)
    earlier = change.get(Schedule, job.key)
    if earlier and earlier.task:
        _inherit(change, catalog, job, task, earlier)
    else:
        _enrol(change, catalog, task.holder)
    if not creator.operator:
        tasks.check_reach(job, [each for each in [catalog.agent(creator.agent)] if isinstance(each, Agent)])
    change.put(job, replacing=earlier)
    _log(change, job, creator.agent, "update" if earlier else "create")
    return job


def cancel(change: Change, job: Schedule, by: str) -> None:
    """It leaves no tombstone, since its customer may come back. For an agent, that must be no way round a pause."""
    if Handle(by).is_automation:
        tasks.remove(change, job)
    else:
        tasks.cancel(change, job, by)


def _draft(
    change: Change, catalog: Catalog, creator: Creator, handle: Handle, request: TaskRequest
) -> tuple[Schedule, Task]:
    title, _ = request.wording()
    rhythm = request.rhythm(catalog.settings.timezone)
    slot, input = request.first_slot(rhythm, change.now), change.payloads.to_text(request.input)
    if len(input) > LONGEST_INPUT:
        rule = f"The schedule's input has {len(input):,} characters as JSON, and may have {LONGEST_INPUT:,}."
        raise TooLarge(f"{rule} Give an id, and have the handler look up the rest.")
    declared = not creator.operator and catalog.get(creator.agent) is not None
    task = Task(
        title=title,
        instruction="",
        creator=creator.agent,
        origin=handle,
        lineage=creator.lineage,
        since=new_id(change.now),
        key=request.key,
        input=Payload(input),
        holder=creator.agent if declared else handle,
    )
    gist = digest(canonical(change.payloads.from_text(input)), rhythm.expr or str(slot), rhythm.zone)
    name = name_for(request.key) if request.key else tasks.PREFIX + gist[:20]
    job = Schedule(handle=handle, name=name, rhythm=rhythm, anchor=slot or change.now, task=task)
    job.move_to(slot)
    return job, task


def _inherit(change: Change, catalog: Catalog, job: Schedule, task: Task, earlier: Schedule) -> None:
    assert earlier.task
    job.paused, job.paused_for, task.holder = earlier.paused, earlier.paused_for, earlier.task.holder
    job.paused_by_id = earlier.paused_by_id
    # Replacing makes nothing new, so a job's own run may do it each time without going deeper.
    shallowest = min(task.lineage, earlier.task.lineage, key=lambda lineage: len(lineage.chain))
    task.lineage = shallowest.model_copy(update={"taint": task.lineage.taint, "address": task.lineage.address})
    if earlier.rhythm.expr and earlier.is_due(change.now):
        if job.rhythm == earlier.rhythm:
            job.move_to(earlier.next_at)  # a slot that waits for a worker is not lost
        else:
            schedules.fire(change, catalog, earlier)


def _enrol(change: Change, catalog: Catalog, holder: str) -> None:
    found, agent = catalog.get(holder), catalog.agent(holder)
    tally = change.put(change.get_or(Tally(holder=holder)))
    kept = tally.jobs
    if isinstance(agent, Agent):
        change.check(roster := change.get_or(Roster(agent=holder)))
        limit, file, kept = agent.declared.limits.schedules, AGENT, kept + len(roster.ids)
    elif found and found.manifest:
        limit, file = found.manifest.limits.schedules, MANIFEST
    else:
        raise WrongState(f"{holder} is broken, so its limit is not known. See `wakeful validate`.", code="unavailable")
    if kept >= limit:
        raise Refused(
            f"{holder} keeps {kept:,} schedules, and may keep {limit:,}. "
            f"Delete one, or raise limits.schedules in its {file}.",
            code="limit",
        )
    tally.jobs += 1


def _log(change: Change, job: Schedule, by: str, verb: str) -> None:
    """What a handler does is in its journal, and would drown the mutations."""
    if not Handle(by).is_automation:
        job.log(change, by, verb)
