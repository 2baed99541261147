"""Callbacks: URLs that take one answer each for a run.

The token in a URL is a secret of the run's, so it is stored in one place, and as a mark everywhere else. An answer and
the start of a wait both write the callback, so whichever comes second sees the other.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from pydantic import Field

from wakeful.backends.table import Key, Range
from wakeful.kernel.runs.nodes import answer
from wakeful.kernel.runs.records import ID, Node, Run, folder_of
from wakeful.substrate.content.taint import Source
from wakeful.substrate.store import Change, Store
from wakeful.substrate.store.masks import Masks
from wakeful.substrate.store.payloads import Payload
from wakeful.substrate.store.records import Record
from wakeful.values import Json

KIND, WAIT = "callback", "callback.wait"  # of nodes
PATH = "/callbacks/"

_NAME = re.compile(rf"callback\.({ID})\.([0-9]{{1,6}})")

TAINT = [Source("the answer to a callback")]

Outcome = Literal["taken", "duplicate", "answered", "closed"]


class Callback(Record):
    KEY = Key("run#{run_id}", "callback#{seq:06}")

    run_id: str
    seq: int  # of the node that made it
    token: str
    until: datetime
    body: Payload | None = None
    waits: list[int] = Field(default=[])  # the nodes that began to wait before there was a body

    @property
    def path(self) -> str:
        return f"{PATH}{self.run_id}/{self.seq}/{self.token}"

    def grant_to(self, masks: Masks) -> None:
        masks.grant(f"callback.{self.run_id}.{self.seq}", self.token)


def of_run(store: Store, run_id: str) -> Iterator[Callback]:
    return store.scan(Callback, Range(Run.key_of(run_id).partition, "callback#", "callback$", limit=500))


def named(store: Store, secret_name: str) -> Callback | None:
    found = _NAME.fullmatch(secret_name)
    return store.get(Callback, Callback.key_of(found[1], int(found[2]))) if found else None


def take_answer(change: Change, key: Key, body: Json) -> Outcome:
    """A run that has failed still takes one, for its retry."""
    callback = change.get(Callback, key)
    run = change.get(Run, Run.key_of(callback.run_id)) if callback else None
    if callback is None or run is None:
        return "closed"
    if callback.body:
        return "duplicate" if callback.body == change.payloads.pack(folder_of(run.id), body) else "answered"
    waits = change.store.get_many(Node, [Node.key_of(run.id, seq) for seq in callback.waits])
    timed_out = change.now >= callback.until or any(wait.status == "succeeded" for wait in waits)
    if timed_out or run.status in ("succeeded", "cancelled"):
        return "closed"
    change.put(callback).body = change.payloads.pack(folder_of(run.id), body)
    for wait in waits:
        if wait.status == "waiting":
            change.put(wait)  # as it was read here, or it may have timed out since
            answer(change, run.id, wait.seq, body, taint=TAINT)
    return "taken"
