"""The places in wakeful.json, and the trigger that a phone's comings and goings fire."""

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime, timedelta
from typing import Literal, Self

from pydantic import Field, model_validator

from wakeful.catalog.faults import BadValue, Fault
from wakeful.catalog.matching import lookup
from wakeful.catalog.reading.declared import Declared, Duration, Name, Url
from wakeful.catalog.reading.documents import Document
from wakeful.catalog.reading.layout import SETTINGS
from wakeful.catalog.reading.validation import unknown_name
from wakeful.catalog.time.durations import format_duration
from wakeful.catalog.triggers.kind import OWN, Listening
from wakeful.values import Json

TRANSITION = f"{OWN}location"

Transition = Literal["enter", "exit", "dwell"]


class Place(Declared):
    lat: float = Field(ge=-90, le=90)
    lon: float = Field(ge=-180, le=180)
    radius_meters: float = Field(default=100, gt=0, le=1_000_000)
    categories: list[Name] = Field(default=[], max_length=10)


class Poi(Declared):
    provider: Literal["overpass"]
    url: Url = "https://overpass-api.de/api/interpreter"
    radius_meters: float = Field(default=75, gt=0, le=500)
    contact: str | None = Field(default=None, pattern=r"^[!-~]{3,200}$")  # an address or a URL, for the User-Agent


class LocationSettings(Declared):
    places: dict[Name, Place] = Field(default_factory=dict)
    poi: Poi | None = None


class LocationTrigger(Listening):
    kind: Literal["location"] = "location"
    place: Name | None = None
    category: Name | None = None
    on: Transition = "enter"
    once: bool = False
    max_age: Duration = Field(default=timedelta(hours=1), gt=timedelta())

    own_event = TRANSITION
    cause = "A device's location changed"

    @classmethod
    def in_words(cls, fields: Mapping[str, Json]) -> str:
        return f"{fields['on']} {fields['place'] or 'any ' + fields['category']}"

    @classmethod
    def reference_faults(cls, manifest: Document, places: Collection[str]) -> Iterator[Fault]:
        triggers, remedy = lookup(manifest.data, "triggers"), f'Declare it under "location", "places" in {SETTINGS}.'
        for index in range(len(triggers) if isinstance(triggers, list) else 0):
            yield from unknown_name(manifest, ("triggers", index, "place"), "place", places, remedy)

    @property
    def single_use(self) -> str | None:
        return f"{self.on} {self.place or f'any {self.category}'}" if self.once else None

    def hears(self, data: Json) -> bool:
        here = data["place"] == self.place if self.place else self.category in data["categories"]
        return bool(here and data["on"] == self.on)

    def staleness(self, data: Json, now: datetime) -> str | None:
        if now - datetime.fromisoformat(data["at"]) <= self.max_age:
            return None
        return (
            f"The {self.on} at {data['place']} happened at {data['at']}, and was older than the trigger's maxAge of "
            f"{format_duration(self.max_age)} when it got here. The phone may have been offline."
        )

    def label(self, data: Json) -> str:
        return self.on

    @model_validator(mode="after")
    def _one_subject(self) -> Self:
        if (self.place is None) == (self.category is None):
            rule = 'A location trigger takes either "place" or "category".'
            raise BadValue("Trigger", "location", rule, "Give exactly one of them.")
        return self
