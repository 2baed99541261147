"""Seats keep runs that a person waits for, which may be slow, from holding every worker of the urgent queue."""

import math
from datetime import datetime, timedelta

from pydantic import Field

from wakeful.backends.table import Key
from wakeful.kernel.runs.records import Run
from wakeful.substrate.store import Change
from wakeful.substrate.store.records import Record

SOONEST_RETRY = timedelta(seconds=2)  # SQS rounds a delay down, and none at all would spin
LATEST_RETRY = timedelta(seconds=10)


class Seats(Record):
    """A seat is never given back: it is free once its run is no longer under a lease. So a crash loses none."""

    KEY = Key("seats")

    run_ids: list[str] = Field(default=[])


def among(workers: int) -> int:
    """A quarter of the workers, and at least one, is kept for short work."""
    return workers - math.ceil(workers / 4)


def take(change: Change, run: Run, limit: int) -> bool:
    """In the commit that claims the run. Of two that race for the last seat, one loses and looks again."""
    seats = change.store.readable_or(Seats())
    others = change.store.readable(Run, [Run.key_of(each) for each in seats.run_ids if each != run.id])
    seated = [other.id for other in others if other.is_leased(change.now)]
    if len(seated) >= limit:
        return False
    change.put(seats).run_ids = [*seated, run.id]
    return True


def retry_at(run: Run, now: datetime) -> datetime:
    """Less often as it ages, so that a crowd's tries do not themselves fill the queue."""
    return now + min(max((now - run.created_at) / 10, SOONEST_RETRY), LATEST_RETRY)
