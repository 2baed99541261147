"""What a kind of trigger says of itself. Most are scheduled, or listen for events."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from typing import ClassVar, Literal

from wakeful.catalog.faults import Fault
from wakeful.catalog.matching import canonical
from wakeful.catalog.reading.declared import Declared, Duration
from wakeful.catalog.reading.documents import Document, Location
from wakeful.values import Json

OWN = "@"  # starts the names of Wakeful's own events. No user's event has it, so none can pass for one of them.


class TriggerKind(Declared):
    cause: ClassVar[str]  # what the ledger says of a firing
    headline: ClassVar[tuple[str, ...]] = ()  # the fields that a listing shows
    kind: str

    @classmethod
    def in_words(cls, fields: Mapping[str, Json]) -> str:
        """`fields` are as the API gives them, perhaps from another release."""
        return " ".join([fields["kind"], *filter(None, map(fields.get, cls.headline))])

    @property
    def secret_names(self) -> list[str]:
        return []

    def waits_for(self, handle: str) -> str | None:
        """What `why` says that it waits for, unless its schedule or `hooks.allow` tells."""
        return None

    @classmethod
    def reference_faults(cls, manifest: Document, places: Collection[str]) -> Iterator[Fault]:
        """Names that wakeful.json lacks. The manifest may have other faults too, so this reads it as it is written."""
        return iter(())

    def faults_without_settings(self, document: Document, location: Location) -> Iterator[Fault]:
        """Why it cannot work while wakeful.json is broken."""
        return iter(())


class Scheduled(TriggerKind):
    catch_up: Literal["latest", "all", "none"] = "latest"
    overlap: Literal["allow", "skip", "queue"] = "allow"
    jitter: Duration | None = None

    @abstractmethod
    def rhythm(self, zone: str) -> dict[str, Json]:
        """The fields of its schedule's `Rhythm`. `zone` is the project's."""


class Listening(TriggerKind):
    kind: str
    own_event: ClassVar[str] = ""  # if it hears one of Wakeful's own

    @property
    def event_name(self) -> str:
        """The events whose dispatch asks this trigger."""
        return self.own_event

    def waits_for(self, handle: str) -> str:
        declared = self.model_dump(mode="json", exclude={"kind"}, exclude_defaults=True)
        return f"It waits for its {self.kind} trigger: {canonical(declared)}."

    @property
    def single_use(self) -> str | None:
        """For a trigger that starts one run only: what tells it from its automation's other triggers."""
        return None

    def hears(self, data: Json) -> bool:
        """Whether such an event is this trigger's business. One that is not leaves no trace in `why`."""
        return True

    def misfit(self, data: Json) -> str | None:
        """Why an event that it hears starts no run, and is recorded as `filtered`."""
        return None

    def staleness(self, data: Json, now: datetime) -> str | None:
        """Why an event that fits has come too late, and is recorded as `stale`. None if it has not."""
        return None

    def label(self, data: Json) -> str:
        """What the run sees as `ctx.trigger.event`."""
        return self.event_name.removeprefix(OWN)
