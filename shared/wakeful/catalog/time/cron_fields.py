"""Reads a cron expression into plain lists of values.

croniter sees only these lists, because it misreads some of what people write: `9-9` as `*`, `*/90` as hourly, `R` as a
random time.
"""

import re
from typing import NamedTuple

from wakeful.catalog.faults import BadValue, shown
from wakeful.errors import did_you_mean

_LONGEST = 1000
_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_MONTH_NAMES = "january february march april may june july august september october november december"
_DAY_NAMES = "sunday monday tuesday wednesday thursday friday saturday"


class _Unreadable(Exception):
    """Carries a rule and a remedy up to where the whole expression is known."""


class _Field(NamedTuple):
    label: str
    low: int
    size: int
    names: str = ""
    wraps_to_low: bool = False
    """The number past the last one is the first again: Sunday is 0 or 7."""

    def values(self, items: list[str]) -> list[int]:
        return sorted({value for item in items for value in self._expand(item)})

    def number(self, word: str) -> int:
        for number, name in enumerate(self.names.split(), self.low):
            if word in (name, name[:3]):
                return number
        high = self.low + self.size - (not self.wraps_to_low)
        if re.fullmatch("[0-9]+", word) and self.low <= int(word) <= high:
            return int(word)
        names = f", or a name such as {self.names[:3].upper()}" if self.names else ""
        raise _Unreadable(
            f"The {self.label} cannot be {shown(word.upper())}.", f"Use a number from {self.low} to {high}{names}."
        )

    def _expand(self, item: str) -> list[int]:
        span, slash, step = item.partition("/")
        start, dash, end = span.partition("-")
        high = self.low + self.size - 1
        if span == "*":
            first, last = self.low, high
        else:
            first = self.number(start)
            last = self.number(end) if dash else high if slash else first
        if last < first:
            last += self.size
        values = [self.low + (value - self.low) % self.size for value in range(first, last + 1)]
        return values[:: self._step(step, len(values))] if slash else values

    def _step(self, word: str, span: int) -> int:
        if not re.fullmatch("[0-9]+", word) or int(word) == 0:
            raise _Unreadable(f"The {self.label}'s step cannot be {shown(word)}.", "Use a whole number above 0.")
        if int(word) > span:
            raise _Unreadable(
                f"The {self.label}'s step of {shown(int(word))} is longer than its range, which has {span} values, "
                "and a step starts afresh with each range.",
                "For a fixed period, use an interval trigger.",
            )
        return int(word)


_MINUTE = _Field("minute", 0, 60)
_HOUR = _Field("hour", 0, 24)
_DAY = _Field("day of the month", 1, 31)
_MONTH = _Field("month", 1, 12, _MONTH_NAMES)
_WEEKDAY = _Field("day of the week", 0, 7, _DAY_NAMES, wraps_to_low=True)


class CronFields(NamedTuple):
    text: str
    """Five fields, with single spaces and short names."""
    minutes_of_day: list[int]
    follows_clock: bool
    """The minute or the hour starts with `*`, so the expression names no fixed time."""
    day_patterns: list[str]
    """Day, month and weekday in croniter's spelling. A day has slots if it fits all three fields of any pattern."""


def read_fields(expr: str) -> CronFields:
    try:
        return _read(*_split(expr))
    except _Unreadable as error:
        raise BadValue("Cron expression", expr, *error.args) from None


def read_weekdays(text: str) -> list[int]:
    """A day-of-the-week field by itself. Sunday is 0."""
    try:
        return _WEEKDAY.values("".join(text[:_LONGEST].lower().split()).split(","))
    except _Unreadable as error:
        raise BadValue("Days", text, *error.args) from None


def _split(expr: str) -> list[str]:
    if len(expr) > _LONGEST:
        raise _Unreadable(f"An expression has at most {_LONGEST} characters.", "Use ranges and steps.")
    text = expr.strip().lower()
    if text.startswith("@") and text not in _MACROS:
        remedy = did_you_mean(text, _MACROS).strip() or f"Use one of {', '.join(_MACROS)}."
        raise _Unreadable("There is no such shorthand.", remedy)
    fields = _MACROS.get(text, text).split()
    if len(fields) != 5:
        raise _Unreadable(
            f"An expression has five fields, and this has {len(fields)}.",
            "Write minute, hour, day of the month, month and day of the week: no seconds, no year, no space in a list.",
        )
    return fields


def _read(minute: str, hour: str, day: str, month: str, weekday: str) -> CronFields:
    day, weekday = ("*" if field == "?" else field for field in (day, weekday))
    minutes, hours = _MINUTE.values(minute.split(",")), _HOUR.values(hour.split(","))
    days, months, weekdays = _days(day), _listed(_MONTH, month.split(",")), _weekdays(weekday)
    if day.startswith("*") or weekday.startswith("*"):
        patterns = [f"{days} {months} {each}" for each in weekdays]
    else:
        patterns = [f"{days} {months} *", *(f"* {months} {each}" for each in weekdays)]
        if days == "*" or "*" in weekdays:  # Either field is enough, and one of them has every day.
            day = weekday = "*"
    text = f"{minute} {hour} {day} {month} {weekday}"
    for name in f"{_MONTH_NAMES} {_DAY_NAMES}".split():
        text = text.replace(name, name[:3])
    return CronFields(
        text=text.upper(),
        minutes_of_day=[60 * h + m for h in hours for m in minutes],
        follows_clock=minute.startswith("*") or hour.startswith("*"),
        day_patterns=patterns,
    )


def _listed(field: _Field, items: list[str]) -> str:
    values = field.values(items)
    return "*" if len(values) == field.size else ",".join(map(str, values))


def _days(text: str) -> str:
    items = text.split(",")
    numbered = _listed(_DAY, [item for item in items if item != "l"])
    return f"{numbered},L".lstrip(",") if "l" in items and numbered != "*" else numbered


def _weekdays(text: str) -> list[str]:
    """The plain weekdays as one list, and each `5L` or `1#2` apart: croniter cannot mix them."""
    plain, counted = [], []
    for item in text.split(","):
        if last := re.fullmatch("(.+)l", item):
            counted.append(f"L{_WEEKDAY.number(last[1]) % 7}")
        elif nth := re.fullmatch("(.+)#(.*)", item):
            if not re.fullmatch("[1-5]", nth[2]):
                raise _Unreadable(f"A month has no week {shown(nth[2])}.", "After #, use a number from 1 to 5.")
            counted.append(f"{_WEEKDAY.number(nth[1]) % 7}#{nth[2]}")
        else:
            plain.append(item)
    return sorted(set(counted)) + ([_listed(_WEEKDAY, plain)] if plain else [])
