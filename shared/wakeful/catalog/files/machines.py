"""A machine, as wakeful.json declares it."""

import re
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from wakeful.catalog.faults import BadValue, Fault, shown
from wakeful.catalog.matching import lookup
from wakeful.catalog.reading.declared import Declared, Duration, SecretName, Url
from wakeful.catalog.reading.documents import Document
from wakeful.catalog.reading.layout import LOCAL, settings_of

LONGEST_AGE = timedelta(hours=7)  # a MicroVM ends after 8, and must be saved before
# As the daemon's proxy reads one. That is a program of its own, so a test keeps the two alike.
_HOST = r"(?:\*|(?:\*\.)?[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(?::(\d{1,5}))?"


def _host(entry: str) -> str:
    found = re.fullmatch(_HOST, entry.lower())
    if not found or not 0 < int(found[1] or 1) < 2**16:
        remedy = 'Write it like "example.com", "*.example.com" or "example.com:8443".'
        raise BadValue("Host", entry, "It must be a host, with no scheme or path.", remedy)
    return entry


class Repo(Declared):
    url: Url
    branch: str | None = Field(default=None, min_length=1, description="Without it, the repository's default.")
    secret: SecretName | None = Field(default=None, description="A token, which no command can read.")


class MachineLimits(Declared):
    count: int = Field(default=5, ge=1, le=1000, description="How many of this machine may run at once.")
    age: Duration = Field(
        default=LONGEST_AGE,
        ge=timedelta(minutes=1),
        le=LONGEST_AGE,
        description="After this long it is saved and replaced.",
    )
    disk_mb: int = Field(default=4096, ge=1, le=2**20)
    memory_mb: int = Field(default=2048, ge=16, le=2**20)
    processes: int = Field(default=512, ge=8, le=100_000)
    output_mb: int = Field(default=8, ge=1, le=8, description="Of one command.")


class DeclaredMachine(Declared):
    description: str | None = Field(default=None, description="What a model is told that it is for.")
    repo: Repo | None = Field(default=None, description="What is checked out in its workspace.")
    setup: str | None = Field(default=None, min_length=1, description="A command that runs once, before any other.")
    network: list[Annotated[str, AfterValidator(_host)]] = Field(
        default=[], max_length=100, description="The only hosts that its commands can reach."
    )
    idle: Duration = Field(
        default=timedelta(minutes=10),
        ge=timedelta(seconds=1),
        le=LONGEST_AGE,
        description="After this long without a call it is saved and released.",
    )
    limits: MachineLimits = Field(default_factory=MachineLimits)
    isolation: Literal["required", "none"] = Field(
        default="required", description="`none` runs its commands as you, unconfined. Only in wakeful.local.json."
    )


def isolation_faults(document: Document) -> Iterator[Fault]:
    """To run commands unconfined is a choice for one computer, which a project that is shared must not make."""
    machines, local = lookup(document.data, "machines"), settings_of(LOCAL)
    for name, machine in machines.items() if isinstance(machines, dict) and document.file != local else ():
        if isinstance(said := lookup(machine, "isolation"), str) and said.strip().lower() == "none":
            rule = f"Only {local} may turn isolation off."
            yield document.fault(("machines", name, "isolation"), shown(said), rule, "Move it there.")
