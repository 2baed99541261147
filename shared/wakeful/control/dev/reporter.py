"""What `dev` and `tick` tell their user: the project as it was read, and each run's end, park and skip."""

import json
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wakeful.catalog.automation import Automation
from wakeful.catalog.required_secrets import missing_secrets
from wakeful.control.wording import trigger_in_words
from wakeful.kernel.engine.kernel import Kernel
from wakeful.kernel.runs.records import Run
from wakeful.names import Scope
from wakeful.substrate.store import Signal, Store
from wakeful.substrate.store.payloads import BlobMissing
from wakeful.text import shortened
from wakeful.values import Json

OUTCOMES = {
    "RunSucceeded": "succeeded",
    "RunFailed": "failed",
    "RunCancelled": "cancelled",
    "RunParked": "waiting",
    "FiringHeld": "held",
    "FiringSkipped": "skipped",
    "RequestRefused": "refused",
}


class Reporter:
    def __init__(self, say: Callable[[str], None]) -> None:
        self.say = say
        self._signals: deque[Signal] = deque()
        self._overheard: Callable[[], list[bytes]] = list

    def note(self, signal: Signal) -> None:
        """From any thread. It only takes note, so no request or run waits for a terminal."""
        if signal.name in OUTCOMES:
            self._signals.append(signal)

    @contextmanager
    def overhearing(self, file: Path) -> Iterator[None]:
        """Meanwhile it also reports the work of other commands, which append their signals to the file if it exists."""
        with file.open("a+b") as told:  # at its end, past what a killed `dev` left
            self._overheard = told.readlines
            try:
                yield
            finally:
                file.unlink(missing_ok=True)

    def report(self, store: Store) -> list[dict[str, str | None]]:
        for told in self._overheard():
            with suppress(ValueError):  # cut short by a full disk
                self.note(Signal(*json.loads(told)))
        reported: list[dict[str, str | None]] = []
        while self._signals:
            signal = self._signals.popleft()
            about, outcome = signal.about, OUTCOMES[signal.name]
            detail = about.get("waitingFor") or about.get("reason") or _gist(store, about.get("runId"))
            parts = (about.get("handle") or about.get("path"), about.get("trigger"), about.get("runId"), outcome)
            line = "  ".join(filter(None, parts)) + (f": {detail}" if detail else "")
            self.say(f"{store.clock.now():%H:%M:%S}Z  {line}")
            reported.append({"outcome": outcome, **about})
        return reported

    def introduce(self, kernel: Kernel, url: str) -> None:
        catalog = kernel.catalog
        width = max(map(len, catalog.automations), default=0)
        if catalog.automations:
            self.say("Automations:")
        elif not catalog.settings.inbound:
            self.say("No automations yet: add one with `wakeful new APP/ID`.")
        for handle, automation in catalog.automations.items():
            self.say(f"  {handle:{width}}  {_triggers(automation, url)}")
        for name, inbound in catalog.settings.inbound.items():
            ways = {"telegram": "write to its bot", "email": "try it with `wakeful mail FILE`"}
            how = ways.get(catalog.settings.channels[name].kind, f"POST {url}/webhooks/{Scope.of('channel', name)}")
            self.say(f"The channel {name} wakes {inbound.handle}: {how}")
        for fault in catalog.faults:
            self.say(f"Fault: {fault}")
        for warning in catalog.warnings:
            self.say(f"Warning: {warning}")
        for need in missing_secrets(catalog, kernel.secrets):
            self.say(f"{need.subject} lacks a secret. Run `wakeful secrets set {need.secret}`.")


def _gist(store: Store, run_id: str | None) -> str:
    if run_id and (run := store.get(Run, Run.key_of(run_id))) and (result := run.result):
        with suppress(BlobMissing):  # history.keep was quicker
            return shortened(result.error.message if result.error else store.payloads.unpack(result.summary) or "", 300)
    return ""


def _triggers(automation: Automation, url: str) -> str:
    def described(trigger: Json) -> str:
        if trigger["kind"] == "webhook":
            return f"POST {url}/webhooks/{automation.handle}"
        return trigger_in_words(trigger) + (f" (POST {url}/location)" if trigger["kind"] == "location" else "")

    triggers = ", ".join(described(each.model_dump(mode="json")) for each in automation.manifest.triggers)
    return (triggers or "manual") if automation.manifest.enabled else "disabled"
