"""Hooks as they are declared: the project's list of what may fire, and the trigger that asks to be on it."""

import json
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from typing import Literal

from pydantic import Field

from wakeful.catalog.faults import Fault, shown
from wakeful.catalog.reading.declared import Declared
from wakeful.catalog.reading.layout import MANIFEST, SETTINGS, folder_of
from wakeful.catalog.triggers.kind import TriggerKind
from wakeful.errors import did_you_mean

Occasion = Literal["gateway.start", "gateway.shutdown", "command.execute"]


class HookTrigger(TriggerKind):
    kind: Literal["hook"] = "hook"
    on: Occasion

    cause, headline = "A lifecycle hook fired", ("on",)


class Allowed(Declared):
    on: Occasion
    run: str

    @property
    def handle(self) -> str:
        return unicodedata.normalize("NFC", self.run)


class Hooks(Declared):
    allow: list[Allowed] = Field(default=[])

    def handles(self, on: Occasion) -> list[str]:
        return list(dict.fromkeys(entry.handle for entry in self.allow if entry.on == on))

    def faults(self, known: Collection[str]) -> Iterator[Fault]:
        """An entry that names nothing leaves the other settings in force."""
        for index, entry in enumerate(self.allow):
            if entry.handle not in known:
                remedy = did_you_mean(entry.run, known).strip() or "Use a handle: APP/ID or agent:NAME."
                rule = "There is no such automation or agent."
                yield Fault(SETTINGS, f"hooks.allow[{index}].run", shown(entry.run), rule, remedy)

    def warnings(self, handle: str, triggers: Sequence[Declared]) -> Iterator[Fault]:
        """One for each hook trigger that will never fire."""
        for index, trigger in enumerate(triggers):
            if isinstance(trigger, HookTrigger) and handle not in self.handles(trigger.on):
                entry = json.dumps({"on": trigger.on, "run": handle}, ensure_ascii=False)
                rule = f"The hook {trigger.on} is not allowed to run {handle}, so this trigger never fires."
                remedy = f"Add {entry} to hooks.allow in {SETTINGS}."
                yield Fault(f"{folder_of(handle)}/{MANIFEST}", f"triggers[{index}].on", shown(trigger.on), rule, remedy)
