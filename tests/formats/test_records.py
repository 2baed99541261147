"""The fixtures hold every kind of record, and each of their items opens whole."""

import importlib
import json
import pkgutil
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from pydantic import BaseModel

import wakeful
from tests.support.tables import stored_rows
from wakeful.backends.table import Item, Key
from wakeful.substrate.store.records import Record, Unreadable


def kinds_below(base):
    for kind in base.__subclasses__():
        if kind.__module__.startswith("wakeful.") and (hasattr(kind, "KEY") or kind.key is not Record.key):
            yield kind
        yield from kinds_below(kind)


@pytest.fixture(scope="module")
def kinds():
    for module in pkgutil.walk_packages(wakeful.__path__, "wakeful."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    return set(kinds_below(Record))


@pytest.fixture(scope="module")
def opened(kinds, tmp_path_factory):
    """Each item of each fixture, with the records that it can be read as and that would be stored under its key."""

    def readings(item):
        for kind in kinds:
            with suppress(Unreadable):
                if (record := kind.from_item(item)).key == item.key:
                    yield record

    tables = [shutil.copy(file, tmp_path_factory.mktemp("table")) for file in Path(__file__).parent.glob("*/*/table.*")]
    rows = [row for file in tables for row in stored_rows(Path(file).parent) if row["tally"] is None]
    items = [Item(Key(row["pk"], row["sk"]), row["data"], row["version"]) for row in rows]
    return [(item, list(readings(item))) for item in items]


def unknown_fields(value):
    """Those that are kept only in case a later release wrote them, as a field is after it has been renamed."""
    if isinstance(value, BaseModel):
        yield from (f"{type(value).__name__}.{name}" for name in value.model_extra or ())
        value = dict(value)
    if isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from unknown_fields(inner)


def test_every_kind_of_record_is_in_a_fixture(kinds, opened):
    missing = kinds - {type(record) for _, records in opened for record in records}
    assert not missing, "Have features.py store one, and save the fixture."


def test_every_item_is_understood_and_would_be_written_as_it_was(opened):
    for item, records in opened:
        assert len(records) == 1, item.key
        assert not list(unknown_fields(records[0])), item.key
        assert json.loads(records[0].to_item().data) == json.loads(item.data), item.key
