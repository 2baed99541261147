"""The API's values as people read them: addresses, times, sums and the bars of a waterfall."""

import json
import secrets
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from wakeful.catalog.faults import Fault, shown
from wakeful.catalog.time.timetable import Cron
from wakeful.control.pages.approval import arguments_of, outcome_of
from wakeful.control.pages.markdown import as_html, as_line
from wakeful.control.wording import COMMAND, for_stack, in_a_sentence, trigger_in_words
from wakeful.names import Handle
from wakeful.routes import query_of, segment, with_query
from wakeful.text import shortened

LONGEST_VALUE = 4_000  # characters. A run's page has hundreds of values, and must fit a Lambda's reply
THINNEST_BAR = 0.8  # percent

_UNITS = (("d", 86_400), ("h", 3_600), ("min", 60), ("s", 1))


class Display:
    """Templates know it as `show`."""

    arguments = staticmethod(arguments_of)
    outcome = staticmethod(outcome_of)
    short = staticmethod(shortened)
    query = staticmethod(query_of)
    subjects = staticmethod(in_a_sentence)
    line = staticmethod(as_line)
    markdown = staticmethod(as_html)

    def __init__(self, root: str, now: datetime, zone: ZoneInfo, *, deployed: bool) -> None:
        self._root, self._now, self._zone = root, now, zone
        self._stack = "NAME" if deployed else None  # a function is not told its stack's name

    def pieces(self, text: str) -> list[str]:
        """Words, and the commands that they suggest, by turns."""
        return COMMAND.split(for_stack(text, self._stack))

    def fault(self, fault: Mapping[str, Any]) -> str:
        return str(Fault(**fault))

    def trigger(self, trigger: Mapping[str, Any]) -> str:
        if trigger["kind"] != "cron":
            return trigger_in_words(trigger)
        return Cron(trigger["expr"]).description + (f" ({trigger['tz']})" if trigger.get("tz") else "")

    def url(self, *names: str, **query: object) -> str:
        return with_query("/".join([self._root, *map(segment, names)]), **query)

    def url_of(self, handle: str, *names: str) -> str:
        """An automation's or an agent's page. What has none, such as a tool, leads to its runs."""
        handle = Handle(handle)
        if handle.is_agent:
            return self.url("agents", handle.name)
        if handle.is_automation and not handle.has_prefix:
            return self.url("automations", handle.app, handle.name, *names)
        return self.url("runs", handle=handle)

    def key(self) -> str:
        return f"console-{secrets.token_hex(12)}"

    def date(self, at: str, form: str = "%a %d %b %Y, %H:%M:%S %Z") -> str:
        return datetime.fromisoformat(at).astimezone(self._zone).strftime(form)

    def exact(self, at: str) -> str:
        """Short enough for a phone: the year is left out while it is this one."""
        moment = datetime.fromisoformat(at).astimezone(self._zone)
        year = "" if moment.year == self._now.astimezone(self._zone).year else f" {moment.year}"
        return f"{moment.day} {moment:%b}{year}, {moment:%H:%M:%S %Z}"

    def relative(self, at: str) -> str:
        seconds = (datetime.fromisoformat(at) - self._now).total_seconds()
        if abs(seconds) < 5:
            return "just now" if seconds <= 0 else "in a moment"
        amount = next(f"{round(abs(seconds) / size)} {unit}" for unit, size in _UNITS if abs(seconds) >= size)
        return f"in {amount}" if seconds > 0 else f"{amount} ago"

    def midnight(self, day: str, later: int = 0) -> str:
        """When a day begins, or one that is so many days later."""
        return (datetime.fromisoformat(day).replace(tzinfo=self._zone) + timedelta(days=later)).isoformat()

    def took(self, start: str, end: str | None) -> str:
        return self.duration(self._seconds(start, end) * 1000)

    def duration(self, ms: float) -> str:
        if ms < 1000:
            return f"{ms:.0f} ms"
        return next(f"{ms / 1000 / size:.1f} {unit}" for unit, size in _UNITS if ms / 1000 >= size)

    def dollars(self, usd: float) -> str:
        if 0 < usd < 0.0001:
            return "< $0.0001"
        return f"${usd:.4f}".removesuffix("0").removesuffix("0") if 0 < usd < 0.1 else f"${usd:,.2f}"

    def size(self, count: int) -> str:
        return f"{count} B" if count < 1000 else f"{count / 1e3:.1f} kB" if count < 1e6 else f"{count / 1e6:.1f} MB"

    def value(self, value: object, most: int = LONGEST_VALUE) -> str:
        text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
        left_out = len(text) - most
        return f"{text[:most]}\n… and {left_out:,} more characters" if left_out > 0 else text

    def data(self, value: object, most: int = LONGEST_VALUE) -> str:
        """A text is in quotes, so that "123" is not taken for 123."""
        return f'"{self.value(value, most)}"' if isinstance(value, str) else self.value(value, most)

    def log_fields(self, line: Mapping[str, Any]) -> str:
        fields = {name: value for name, value in (line.get("fields") or {}).items() if name != "traceback"}
        return shortened(" ".join(f"{name}={shown(value, 500)}" for name, value in fields.items()), 1000)

    def bar(self, run: Mapping[str, Any], start: str, end: str | None) -> tuple[float, float]:
        """A call's start and width, in percent of the run."""
        origin = run["startedAt"] or run["createdAt"]
        whole = self._seconds(origin, run["endedAt"]) or 1
        left = min(100 * self._seconds(origin, start) / whole, 100 - THINNEST_BAR)
        width = 100 * self._seconds(start, end) / whole
        return round(left, 1), round(min(max(width, THINNEST_BAR), 100 - left), 1)

    def edit(self, old: object, new: object) -> str:
        """One text in place of another, as the lines of a diff."""
        marked = (mark + line for mark, text in (("-", old), ("+", new)) for line in str(text).splitlines())
        return self.value("\n".join(marked))

    def _seconds(self, start: str, end: str | None) -> float:
        until = datetime.fromisoformat(end) if end else self._now
        return max((until - datetime.fromisoformat(start)).total_seconds(), 0)
