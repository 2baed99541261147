"""What ingress loads and asks of AWS before its first reply. `make bench` times it."""

import sys

import pytest

from tests.support.cold_start import cold_starts


@pytest.fixture(scope="module")
def first():
    with cold_starts([sys.executable]) as start:
        return start()


def loaded(first, package):
    """Its modules, without the packages that hold them."""
    names = {name for name in first.modules if name.startswith(f"wakeful.{package}.")}
    return {name.rpartition(".")[2] for name in names - {name.rpartition(".")[0] for name in names}}


def test_ingress_loads_nothing_that_runs_a_run(first):
    assert loaded(first, "kernel") == {"firings", "intake", "lanes", "records", "tracing", "windows"}
    assert not loaded(first, "catalog") & {"agents", "apps", "heartbeats"}
    assert loaded(first, "triggers") == {"content", "endpoints", "formats", "packing", "webhooks"}
    assert loaded(first, "catalog.schemes") == {"http", "scheme", "standard"}
    assert loaded(first, "runtime") == {"aws_intake", "ingress"}
    assert not any(loaded(first, package) for package in ("agents", "tools", "control"))


def test_ingress_loads_no_slow_library_that_it_can_do_without(first):
    slow = {"babel", "croniter", "cryptography", "httpx", "jinja2", "jsonschema", "mcp", "pydantic_ai", "sqlite3"}
    assert not (slow | {"boto3"}) & set(first.modules)


def test_ingress_loads_only_the_kinds_of_channel_that_its_project_has(first):
    kinds = ["discord", "email", "ntfy", "slack", "telegram", "webhook"]
    assert [kind for kind in kinds if f"wakeful.catalog.channels.{kind}" in first.modules] == ["discord", "ntfy"]


def test_the_first_reply_takes_five_requests(first):
    assert first.requests == ["GetParameter", "BatchGetItem", "UpdateItem", "TransactWriteItems", "SendMessageBatch"]
