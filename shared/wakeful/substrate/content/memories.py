"""Memories. Each lies on the shelf of a scope: an agent's or automation's if it is private, a workspace's if shared."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from pydantic import Field

from wakeful.backends.table import Key, Range
from wakeful.errors import NotFound, Refused
from wakeful.names import Scope
from wakeful.substrate.content.taint import Taint, through
from wakeful.substrate.store import Change, Store
from wakeful.substrate.store.payloads import digest
from wakeful.substrate.store.records import Record

Kind = Literal["fact", "preference", "commitment", "reference"]

# A search reads whole shelves, which these two keep cheap.
MAX_MEMORIES = 500
MAX_TEXT = 1000


class Memory(Record):
    id: str
    scope: str
    kind: Kind
    text: str
    author: str
    run_id: str
    conversation: str
    created_at: datetime
    supersedes: str | None = None
    taint: Taint = Field(default=[])
    seen: bool = False  # by a person, who gave these words or was shown them

    @staticmethod
    def key_for(scope: str, memory_id: str) -> Key:
        return Key(f"memories#{digest(scope)}", f"memory#{memory_id}")

    @property
    def key(self) -> Key:
        return self.key_for(self.scope, self.id)

    @property
    def shared(self) -> bool:
        return Scope(self.scope).kind == "workspace"

    @property
    def is_instruction(self) -> bool:
        """Being untainted is not enough: an earlier reply may have repeated a stranger's words."""
        return self.kind == "preference" and self.seen and not (self.taint or self.shared)

    @property
    def passed_on(self) -> Taint:
        return through(f"the memory {self.id}", self.taint)


class Shelf(Record):
    """Every save and removal rewrites it, so saves that race cannot pass the cap."""

    scope: str
    count: int = 0

    @property
    def key(self) -> Key:
        return Key(f"memories#{digest(self.scope)}")


def id_of(scope: str, text: str) -> str:
    """The same words are one memory, however often they are saved."""
    return digest(scope, " ".join(text.casefold().split()))[:12]


def listed(store: Store, scope: str) -> Iterator[Memory]:
    first = Memory.key_for(scope, "")
    return store.scan(Memory, Range(first.partition, first.sort, limit=MAX_MEMORIES + 1))


def require(change: Change, scope: str, memory_id: str, remedy: str) -> Memory:
    plausible = memory_id.isascii() and memory_id.isalnum() and len(memory_id) <= 32
    if plausible and (memory := change.get(Memory, Memory.key_for(scope, memory_id))):
        return memory
    raise NotFound(f"{scope:.200} has no memory {memory_id!r:.80}. {remedy}")


def save(change: Change, memory: Memory) -> Memory:
    if same := change.get(Memory, memory.key):
        same.taint = same.taint if memory.taint else []  # someone untainted has now said the same
        same.seen |= memory.seen
        return change.put(same)
    shelf = change.get_or(Shelf(scope=memory.scope))
    if shelf.count >= MAX_MEMORIES:
        message = f"{memory.scope} has {MAX_MEMORIES} memories, the most that are kept. Supersede or forget one."
        raise Refused(message, code="memory_full")
    change.put(shelf).count += 1
    return change.put(memory)


def forget(change: Change, memory: Memory) -> None:
    change.delete(memory)
    change.put(change.get_or(Shelf(scope=memory.scope))).count -= 1
