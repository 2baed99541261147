"""The conversation at each address. It holds all that was said there, whichever run posted it."""

import re
from collections.abc import Sequence
from datetime import timedelta
from itertools import islice, takewhile

from pydantic import Field

from wakeful.agents import utterances
from wakeful.agents.utterances import LONGEST_EARLIER, Utterance
from wakeful.backends.table import Key
from wakeful.catalog.catalog import Catalog
from wakeful.catalog.channels.service import ChatChannel
from wakeful.catalog.files.agents import Agent
from wakeful.substrate.content import conversations
from wakeful.substrate.content.addresses import Address
from wakeful.substrate.content.conversations import Conversation
from wakeful.substrate.content.taint import Taint, merged, through
from wakeful.substrate.identity.permissions import DEFAULT_WORKSPACE
from wakeful.substrate.store import Change, Store, streams
from wakeful.substrate.store.payloads import digest
from wakeful.substrate.store.records import Record
from wakeful.text import clip

STARTS_KEPT = timedelta(days=31)
MAX_COPIED = 5  # messages that a conversation takes over at once

_PLAIN = re.compile(r"[A-Za-z0-9._-]{1,32}")


class ThreadStart(Record):
    """A message outside any thread, and the answers to it, in case someone opens a thread under it."""

    KEY = Key("thread#{id}")

    id: str
    said: list[tuple[str, utterances.Kind, str]] = Field(default=[])  # author, kind and text
    taint: Taint = Field(default=[])


def enter(change: Change, catalog: Catalog, channel: ChatChannel, address: Address) -> Conversation:
    """With what people can see there, and was said elsewhere as far as we knew."""
    assert channel.inbound
    agent = catalog.agent(handle := channel.inbound.handle)
    workspace = agent.declared.workspaces[0] if isinstance(agent, Agent) else DEFAULT_WORKSPACE
    new = Conversation(
        id=_id_of(channel, address), handle=handle, created_at=change.now, workspace=workspace, agents=[handle]
    )
    if (conversation := conversations.ensure(change, new)) is new and address.thread:
        start = change.get(ThreadStart, _start_key(address, address.thread))
        for author, kind, text in start.said if start else ():
            utterances.append(change, conversation, Utterance(author, kind, text))
        _pass_on(change, conversation, start.taint if start else [])
    posts_blindly = address.chat and channel.secret_is_url and not channel.home
    if posts_blindly and (unplaced := conversations.find(change.store, _id_of(channel, Address(address.channel)))):
        _catch_up(change, conversation, unplaced)
    return conversation


def takes_part(store: Store, channel: ChatChannel, address: Address) -> bool:
    """Whether this is a thread of the agent's, or one under a message to it or from it."""
    return bool(address.thread) and bool(
        conversations.find(store, _id_of(channel, address))
        or store.get(ThreadStart, _start_key(address, address.thread))
    )


def note_start(change: Change, channel: ChatChannel, address: Address, said: Utterance) -> None:
    """`said` is the address's `message`, or answers it."""
    if channel.threads_from_messages and address.message and not address.thread:
        start = change.put(change.get_or(ThreadStart(id=_start_id(address, address.message))))
        text, start.taint = clip(said.text, LONGEST_EARLIER), merged(start.taint, said.lineage.taint)
        start.said, start.expires_at = (
            [*start.said, (said.author, said.kind, text)][:MAX_COPIED],
            change.now + STARTS_KEPT,
        )


def landing(channel: ChatChannel, to: Address, landed: Address | None) -> Address:
    """Where a post is, whether or not the service has said so."""
    return landed or (to if to.chat else Address(to.channel, channel.home))


def note_posted(
    change: Change,
    catalog: Catalog,
    channel: ChatChannel,
    said: Utterance,
    to: Address,
    landed: Address | None,
    known: Sequence[str],
) -> None:
    """`known` are the conversations that have it already, as one has its turn's reply."""
    if not channel.inbound:
        return
    place = landing(channel, to, landed)
    if _id_of(channel, place) not in known:
        conversation = enter(change, catalog, channel, place)
        utterances.append(change, conversation, said)
        _pass_on(change, conversation, said.lineage.taint)
    for address in {each.message: each for each in (to, place)}.values():
        note_start(change, channel, address, said)


def _pass_on(change: Change, conversation: Conversation, taint: Taint) -> None:
    if taint:
        change.put(conversation).unanswered = merged(conversation.unanswered, through("a post in the chat", taint))


def _catch_up(change: Change, conversation: Conversation, unplaced: Conversation) -> None:
    """A webhook does not say which chat it posts in. All answers appear there, so whoever speaks may have read it."""
    latest = streams.read_back(change.store, unplaced.stream, at_a_time=MAX_COPIED)
    unread = list(takewhile(lambda each: each.offset > conversation.caught_up, islice(latest, MAX_COPIED)))
    for entry in reversed(unread):  # still packed, since ingress may not read their blobs
        streams.append(change, conversation.stream, entry.author, entry.kind, None, entry.run_id).body = entry.body
        change.put(conversation).caught_up = entry.offset
    if unread and unplaced.unanswered:
        _pass_on(change, conversation, unplaced.unanswered)
        change.put(unplaced).unanswered = []


def _id_of(channel: ChatChannel, address: Address) -> str:
    assert channel.inbound
    parts = [address.chat, address.thread] if address.chat else ["posts", address.channel]
    plain = (each if _PLAIN.fullmatch(each) else digest(each)[:16] for each in parts if each)
    return f"{channel.inbound.handle}~{'.'.join([channel.kind, *plain])}"


def _start_id(address: Address, message: str) -> str:
    return digest(address.channel, address.chat, message)


def _start_key(address: Address, message: str) -> Key:
    return ThreadStart.key_of(_start_id(address, message))
