"""Conversations. What was said in one is its stream; the handler runs that belong to it are read from the ledger."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from pydantic import Field

from wakeful.backends.table import Index, Key
from wakeful.names import Scope
from wakeful.substrate.content.taint import Taint
from wakeful.substrate.identity.permissions import DEFAULT_WORKSPACE, is_storable
from wakeful.substrate.store import Change, Store
from wakeful.substrate.store.records import Record

LISTING = "conversations"


class Conversation(Record):
    KEY = Key("conversation#{id}")

    id: str
    handle: str  # whose it is: an automation's or an agent's
    created_at: datetime
    workspace: str = DEFAULT_WORKSPACE
    agents: list[str] = Field(default=[])  # the bots that take part
    parent_id: str | None = None
    fresh_after: int = 0  # the offset of the latest `/new`. No turn is shown what came before
    active_at: dict[str, datetime] = Field(default_factory=dict)  # when each agent was last woken, or last spoke
    caught_up: int = 0  # the last that it has copied of its channel's posts to no known chat
    unanswered: Taint = Field(default=[])  # of what others have posted since a person last wrote

    @property
    def listings(self) -> Mapping[Index, Key]:
        return {"owner": Key(LISTING, self.id)}

    @property
    def stream(self) -> str:
        return stream_of(self.id)

    def is_cooling(self, agent: str, cooldown: timedelta, now: datetime) -> bool:
        return agent in self.active_at and now - self.active_at[agent] < cooldown


def find(store: Store, conversation_id: str) -> Conversation | None:
    return store.get(Conversation, Conversation.key_of(conversation_id)) if is_storable(conversation_id) else None


def handle_of(conversation_id: str) -> str:
    """An id is a handle, or `HANDLE~SUFFIX`."""
    return conversation_id.partition("~")[0]


def ensure(change: Change, conversation: Conversation) -> Conversation:
    """The stored conversation of that id, which is this one if there was none."""
    return change.get(Conversation, conversation.key) or change.put(conversation)


def stream_of(conversation_id: str) -> str:
    return Scope.of("conversation", conversation_id)
