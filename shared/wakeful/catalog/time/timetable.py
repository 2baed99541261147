"""When a schedule's slots fall: by cron, after Debian's rule, or at an interval.

Times that go in have an offset; those that come out are in UTC. croniter walks the calendar, and knows nothing of
zones: given one, it fires a fixed time twice in a repeated hour. Each day's wall-clock times become instants (seconds
since the epoch) here.
"""

import heapq
import math
import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import groupby, islice, pairwise

from wakeful.catalog.faults import BadValue
from wakeful.catalog.time.cron_fields import read_fields
from wakeful.catalog.time.durations import format_duration
from wakeful.catalog.time.times import zone

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECOND = timedelta(seconds=1)
_DAY = timedelta(days=1)
_ORDINALS = {"1th": "1st", "2th": "2nd", "3th": "3rd"}


class Cron:
    """A `Timetable`, whose methods mean what `Interval`'s do."""

    def __init__(self, expr: str, tz: str = "UTC") -> None:
        self.expr = expr
        self.tz = tz
        self.zone = zone(tz)
        self._fields = read_fields(expr)
        # Only a day of the month can be missing from its months. The search loads croniter, which is slow.
        dated = all(not pattern.startswith("* ") for pattern in self._fields.day_patterns)
        if dated and next(self._days(_EPOCH), None) is None:
            rule = "It never fires: no such day falls in those months."
            raise BadValue("Cron expression", expr, rule, "Change the day or the month. L is a month's last day.")

    @cached_property
    def description(self) -> str:
        from cronsim.explain import explain

        # cronsim writes "21th".
        return re.sub(r"(?<=[2-5])[123]th", lambda ending: _ORDINALS[ending[0]], explain(self._fields.text))

    @property
    def shortest_gap(self) -> timedelta:
        """Between two slots, by the wall clock."""
        times = [timedelta(minutes=minute) for minute in self._fields.minutes_of_day]
        between_days = min(later - earlier for earlier, later in pairwise(islice(self._days(_EPOCH), 50)))
        return min(later - earlier for earlier, later in pairwise([*times, times[0] + between_days]))

    # A clock change at midnight can interleave two days' slots, so both searches compare the first two days' answers.

    def next_after(self, t: datetime) -> datetime:
        now = (t - _EPOCH) // _SECOND
        later = ([slot for slot in self._slots(day) if slot > now] for day in self._days(t))
        return _EPOCH + _SECOND * min(map(min, islice(filter(None, later), 2)))

    def latest(self, t: datetime) -> datetime:
        now = (t - _EPOCH) // _SECOND
        earlier = ([slot for slot in self._slots(day) if slot <= now] for day in self._days(t, backwards=True))
        return _EPOCH + _SECOND * max(map(max, islice(filter(None, earlier), 2)))

    def count(self, first: datetime, last: datetime) -> int:
        low, high = math.ceil((first - _EPOCH) / _SECOND), (last - _EPOCH) // _SECOND
        final_day = self._midnight(last) + _DAY
        total = 0
        day_before: set[int] = set()
        for day in self._days(first):
            if day > final_day:
                break
            slots = {slot for slot in self._slots(day) if low <= slot <= high}
            total += len(slots - day_before)  # A skipped 23:30 lands on the next day's 00:00.
            day_before = slots
        return total

    def _midnight(self, t: datetime) -> datetime:
        return datetime.combine(t.astimezone(self.zone).date(), datetime.min.time())

    def _days(self, t: datetime, *, backwards: bool = False) -> Iterator[datetime]:
        """The wall-clock midnights of the days that fit, starting one day short of `t`'s own."""
        start = self._midnight(t) + (2 if backwards else -2) * _DAY
        walks = (_walk(pattern, start, backwards) for pattern in self._fields.day_patterns)
        return (day for day, _ in groupby(heapq.merge(*walks, reverse=backwards)))

    def _slots(self, day: datetime) -> list[int]:
        minutes = self._fields.minutes_of_day
        start, end = self._instant(day, fold=0), self._instant(day + _DAY, fold=1)
        if end - start == 86_400 and start == self._instant(day, fold=1) == self._instant(day + _DAY, fold=0) - 86_400:
            return [start + 60 * minute for minute in minutes]
        return [slot for minute in minutes for slot in self._slots_at(day + timedelta(minutes=minute))]

    def _slots_at(self, wall: datetime) -> list[int]:
        by_old_offset, by_new_offset = self._instant(wall, fold=0), self._instant(wall, fold=1)
        if by_old_offset <= by_new_offset:  # The clock shows this time once, or twice.
            return [by_old_offset, by_new_offset] if self._fields.follows_clock else [by_old_offset]
        if self._fields.follows_clock:
            return []
        # The clock jumps over it, at some instant between the two readings.
        between = range(by_new_offset, by_old_offset + 1)
        return [between[bisect_left(between, wall, key=self._wall)]]

    def _instant(self, wall: datetime, *, fold: int) -> int:
        return (wall.replace(tzinfo=self.zone, fold=fold) - _EPOCH) // _SECOND

    def _wall(self, instant: int) -> datetime:
        return (_EPOCH + _SECOND * instant).astimezone(self.zone).replace(tzinfo=None)


def _walk(pattern: str, start: datetime, backwards: bool) -> Iterator[datetime]:
    from croniter import CroniterBadDateError, croniter

    # The rarest day, 29 February on a given weekday, can be 40 years away.
    days = croniter(f"0 0 {pattern}", start, day_or=False, max_years_between_matches=50)
    with suppress(CroniterBadDateError):
        while True:
            yield days.get_prev(datetime) if backwards else days.get_next(datetime)


@dataclass(frozen=True)
class Interval:
    """A slot at `anchor`, and at each multiple of `every` before and after it. Clock changes move none of them."""

    every: timedelta
    anchor: datetime

    def __post_init__(self) -> None:
        if self.every <= timedelta(0):
            raise BadValue("Interval", format_duration(self.every), "It must be above zero.", "Lengthen it.")

    @property
    def description(self) -> str:
        return f"Every {format_duration(self.every)}"

    def next_after(self, t: datetime) -> datetime:
        """The first slot strictly after `t`."""
        return self.latest(t) + self.every

    def latest(self, t: datetime) -> datetime:
        """The last slot at or before `t`."""
        t = t.astimezone(UTC)  # Arithmetic within any other zone goes by the wall clock.
        return t - (t - self.anchor) % self.every

    def count(self, first: datetime, last: datetime) -> int:
        """How many slots lie from `first` to `last`, both included."""
        return max(0, (self.latest(last) - first) // self.every + 1)


Timetable = Cron | Interval
