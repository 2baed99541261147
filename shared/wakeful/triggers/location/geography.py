"""Fixes, areas, and the distance between them.

Points of interest are asked for and cached by the cell of a grid, so that the provider never learns a position.
"""

import math
from datetime import datetime
from typing import NamedTuple

from pydantic import Field

from wakeful.backends.table import Key
from wakeful.catalog.catalog import Catalog
from wakeful.catalog.triggers.location import TRANSITION, LocationSettings, LocationTrigger, Poi
from wakeful.substrate.store.payloads import digest
from wakeful.substrate.store.records import Part, Record

EARTH_RADIUS_METERS = 6_371_000
CELLS_PER_DEGREE = 100  # 1.1 km from north to south


class Fix(Part):
    lat: float
    lon: float
    at: datetime  # by the phone's clock


class Area(Part):
    id: str  # a declared place's name, or `osm:node/1`, which no name can be
    name: str
    lat: float
    lon: float
    radius: float
    categories: list[str]
    declared: bool = False

    def meters_beyond(self, fix: Fix) -> float:
        """Negative inside. By the haversine formula, which holds across the date line and at the poles."""
        here, there, across = map(math.radians, (self.lat, fix.lat, fix.lon - self.lon))
        chord = math.sin((there - here) / 2) ** 2 + math.cos(here) * math.cos(there) * math.sin(across / 2) ** 2
        return 2 * EARTH_RADIUS_METERS * math.asin(math.sqrt(min(1, chord))) - self.radius


def declared_areas(settings: LocationSettings) -> dict[str, Area]:
    return {
        name: Area(
            id=name,
            name=name,
            lat=place.lat,
            lon=place.lon,
            radius=place.radius_meters,
            categories=place.categories,
            declared=True,
        )
        for name, place in settings.places.items()
    }


class Question(NamedTuple):
    poi: Poi
    categories: tuple[str, ...]
    row: int
    column: int

    @property
    def id(self) -> str:
        return digest(self.poi.model_dump_json(exclude={"contact"}), str(self.row), str(self.column), *self.categories)

    @property
    def box(self) -> tuple[float, float, float, float]:
        """South, west, north and east: the cell, and a margin for the areas that reach into it."""
        south, west, side = self.row / CELLS_PER_DEGREE, self.column / CELLS_PER_DEGREE, 1 / CELLS_PER_DEGREE
        tall = math.degrees(self.poi.radius_meters / EARTH_RADIUS_METERS)
        wide = tall / max(0.01, math.cos(math.radians(abs(south) + side)))
        north, east = south + side + tall, west + side + wide
        return max(-90, south - tall), max(-180, west - wide), min(90, north), min(180, east)


class Survey(Record):
    KEY = Key("survey#{id}")

    id: str
    ask_again_at: datetime
    areas: list[Area] = Field(default=[])
    failed: bool = False


def question_for(catalog: Catalog, fix: Fix) -> Question | None:
    """None unless the project has opted in, and an enabled trigger has a use for the answer."""
    poi = catalog.settings.location.poi
    if poi is None:
        return None
    manifests = (each.manifest for each in catalog.listening_for(TRANSITION) if each.manifest.enabled)
    triggers = (each for manifest in manifests for each in manifest.triggers if isinstance(each, LocationTrigger))
    categories = tuple(sorted({trigger.category for trigger in triggers if trigger.category}))
    row, column = (math.floor(degrees * CELLS_PER_DEGREE) for degrees in (fix.lat, fix.lon))
    return Question(poi, categories, row, column) if categories else None
