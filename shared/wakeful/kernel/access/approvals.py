"""Approvals: a person's answer to one node of one run, and so to the exact call that the node holds."""

import hmac
import re
import secrets
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Literal

from pydantic import Field

from wakeful.backends.table import SHARDS, Index, Key, Range, shard_of
from wakeful.catalog.catalog import Catalog
from wakeful.catalog.channels.service import ChatChannel
from wakeful.clock import new_id
from wakeful.errors import NotFound, Refused, TooLarge, WrongState
from wakeful.kernel.access import grants
from wakeful.kernel.access.grants import Grant
from wakeful.kernel.notices import alerts, deliveries
from wakeful.kernel.runs.nodes import answer, approve, finish_part, wait_for_approval
from wakeful.kernel.runs.records import ID, Failure, Node, Run
from wakeful.substrate.content.addresses import Address
from wakeful.substrate.content.taint import Taint
from wakeful.substrate.store import Change, Store
from wakeful.substrate.store.payloads import digest
from wakeful.substrate.store.records import Record
from wakeful.text import well_formed
from wakeful.values import Json

KEPT = timedelta(days=90)  # once closed
MAX_LINKS = 20
LONGEST_ANSWER = 50_000  # as of a message
LONGEST_REASON = 1000

# A gated call; `ctx.approve`; `ctx.ask` or `ask_person`; a call whose outcome is unknown.
Kind = Literal["call", "question", "ask", "unknown"]
Choice = Literal["approve", "always", "answer", "deny", "done", "retry", "fail"]
State = Choice | Literal["pending", "expired", "cancelled"]

CHOICES: Mapping[Kind, tuple[Choice, ...]] = {
    "call": ("approve", "always", "deny"),
    "question": ("approve", "deny"),
    "ask": ("answer", "deny"),
    "unknown": ("done", "retry", "fail"),
}
_REMEDIES: Mapping[Kind, str] = {
    "call": "its call has not been made. Approve or deny it",
    "question": "it is a handler's question. Approve it, without --always, or deny it",
    "ask": "it is a question that takes a text. Answer it with `wakeful approvals answer`, or deny it",
    "unknown": "its call may already have happened. Resolve it as done, retry or fail",
}


class Approval(Record):
    KEY = Key("approval#{id}")

    id: str
    kind: Kind
    run_id: str
    seq: int
    handle: str
    agent: str  # whose call it is
    tool: str  # empty for a question
    target: str = ""
    taint: Taint = Field(default=[])  # of its run, when it asked
    created_at: datetime
    until: datetime
    status: State = "pending"
    decided_by: str | None = None
    decided_at: datetime | None = None
    links: list[str] = Field(default=[])  # hashes

    @property
    def oldest_format(self) -> int:
        return 2 if self.kind == "ask" else 1

    @property
    def asked_by(self) -> str:
        """The tool, or the call of `ctx`."""
        return self.tool or ("ctx.ask" if self.kind == "ask" else "ctx.approve")

    @property
    def listings(self) -> Mapping[Index, Key]:
        return {"owner": Key(_pending_partition(shard_of(self.id)), self.id)} if self.status == "pending" else {}

    def state(self, run: Run | None, now: datetime) -> State:
        """Its status, which a worker may have yet to write."""
        if self.status != "pending":
            return self.status
        if run is None or run.ended or run.cancelling:
            return "cancelled"
        return "pending" if now < self.until else "expired"


def ask(
    change: Change, catalog: Catalog, run: Run, node: Node, kind: Kind, until: datetime, target: str = ""
) -> Approval:
    """Make the node a wait, and tell the approvals channel and the chat that the run came from."""
    approval = Approval(
        id=new_id(change.now),
        kind=kind,
        run_id=run.id,
        seq=node.seq,
        handle=run.handle,
        agent=run.agent or run.handle,
        tool=node.name,
        target=target,
        taint=run.taint,
        created_at=change.now,
        until=until,
    )
    change.put(approval)
    wait_for_approval(node, approval.id, until)
    request, address, channel = {"approvalId": approval.id}, run.lineage.address, catalog.settings.approvals.channel
    if kind == "ask" and not address:
        address = _home_chat(catalog, run)
    if address:
        there = {**request, "address": address.as_json()}
        deliveries.send(change, catalog, address.channel, "approval", f"{approval.id} chat", there, run)
    if channel and not (address and _reaches_approvers(catalog, address)):
        deliveries.send(change, catalog, channel, "approval", approval.id, request, run)
    elif catalog.settings_faults:  # there may be such a channel, and nobody would learn that the run waits
        text = f"Run {run.id} of {run.handle} asked for an approval. See `wakeful approvals list`."
        alerts.alert(change, catalog, "approvals", text, run)
    return approval


def _home_chat(catalog: Catalog, run: Run) -> Address | None:
    """For the question of a run that no chat started, as a heartbeat: where it delivers, if its people answer there."""
    found = catalog.get(run.handle)
    delivery = found.manifest.delivery if found and found.manifest else None
    channel = catalog.settings.channels.get(delivery.channel) if delivery else None
    if delivery and isinstance(channel, ChatChannel) and channel.home and channel.inbound and channel.inbound.allow:
        return Address(delivery.channel, channel.home)
    return None


def may_link(catalog: Catalog, address: Address) -> bool:
    """Whoever reads a link can decide. So it goes where the approvals channel posts, or only allowed people read."""
    channel = catalog.settings.channels.get(address.channel)
    if not (address.chat and isinstance(channel, ChatChannel)):
        return address.channel == catalog.settings.approvals.channel or not address.chat
    at_home = channel.secret_is_url or address.chat == channel.home
    return channel.is_private(address) or (at_home and address.channel == catalog.settings.approvals.channel)


def _reaches_approvers(catalog: Catalog, address: Address) -> bool:
    """Whether a request at this address makes one to the approvals channel a repeat."""
    channel = catalog.settings.channels.get(address.channel)
    decidable = may_link(catalog, address) or (isinstance(channel, ChatChannel) and channel.takes_presses)
    return decidable and address.channel == catalog.settings.approvals.channel


def find(store: Store, approval_id: str) -> Approval:
    approval = _get(store, approval_id)
    if approval is None:
        raise NotFound(f"There is no approval {approval_id!r:.80}. See `wakeful approvals list`.")
    return approval


def candidates(store: Store, after: str | None = None) -> Iterator[Approval]:
    """Those that an index, which may lag, takes for pending. Oldest first."""
    entries = store.entries("owner", map(_pending_partition, range(SHARDS)), Range("", after))
    return (approval for approval in store.listed(Approval, entries, 25) if approval.id != after)


def decide(
    change: Change, approval_id: str, choice: Choice, by: str, text: str = "", taint: Taint | None = None
) -> Approval:
    """`by` must be a person, which is for whoever has authenticated them to check.

    `text` is the answer to a question, or the reason for a denial.
    """
    approval = find(change.store, approval_id)
    if choice not in CHOICES[approval.kind]:
        raise Refused(f"Approval {approval_id} cannot take {choice!r}: {_REMEDIES[approval.kind]}.")
    text = _checked(choice, text)
    run = change.get(Run, Run.key_of(approval.run_id))
    state = approval.state(run and change.put(run), change.now)  # so the commit is conditional on what was seen
    outcome = _outcome(approval, choice, by, text)
    node = answer(change, approval.run_id, approval.seq, outcome, taint=taint) if state == "pending" else None
    if node is None:
        state = find(change.store, approval_id).status if state == "pending" else state  # closed between the reads
        raise WrongState(f"Approval {approval_id} is closed ({state}). An approval is decided once, before it expires.")

    if approval.kind != "question" and choice in ("approve", "always", "retry"):
        approve(node)
    elif choice == "done" and not node.at_last_part:
        approve(node)
        finish_part(node)
    if node.verdict and approval.kind == "unknown":
        node.verdict.resolved_by = by
    elif node.verdict:
        node.verdict.by, node.verdict.reason = by, text if choice == "deny" and text else None
    if choice == "always":
        agent, target, handle = approval.agent, approval.target, approval.handle
        grant = Grant(agent=agent, tool=node.name, target=target, handle=handle, by=by, created_at=change.now)
        grants.give(change, grant)
    approval.status, approval.decided_by, approval.decided_at = choice, by, change.now
    approval.expires_at = change.now + KEPT
    return change.put(approval)


def expire(change: Change, approval_id: str) -> None:
    if approval := close(change, approval_id, "expired"):
        answer(change, approval.run_id, approval.seq, _outcome(approval, "expired", "nobody"))


def close(change: Change, approval_id: str, status: Literal["expired", "cancelled"]) -> Approval | None:
    approval = change.get(Approval, Approval.key_of(approval_id))
    if approval and approval.status == "pending":
        change.put(approval).status, approval.expires_at = status, change.now + KEPT
    return approval


def mint_link(store: Store, approval_id: str) -> str:
    """The path of a page for this approval alone. Only its hash is stored, so no reader of the ledger can follow it."""
    token = secrets.token_urlsafe(24)

    def remember(change: Change) -> None:
        approval = change.put(find(store, approval_id))
        approval.links = [*approval.links, digest(token)][-MAX_LINKS:]

    store.transact(remember)
    return f"/approvals/{approval_id}/{token}"


def follow_link(store: Store, approval_id: str, token: str) -> Approval | None:
    """The approval that the link was made for, in whatever state."""
    approval = _get(store, approval_id)
    return approval if approval and any(hmac.compare_digest(digest(token), link) for link in approval.links) else None


def _get(store: Store, approval_id: str) -> Approval | None:
    return store.get(Approval, Approval.key_of(approval_id)) if re.fullmatch(ID, approval_id) else None


def _pending_partition(shard: int) -> str:
    return f"approvals#{shard}"


def _checked(choice: Choice, text: str) -> str:
    text = well_formed(text).strip()
    what, longest = ("answer", LONGEST_ANSWER) if choice == "answer" else ("reason", LONGEST_REASON)
    if choice == "answer" and not text:
        raise Refused("The answer is blank. Give a text, or deny the question.")
    if len(text) > longest:
        raise TooLarge(f"The {what} has {len(text):,} characters, and the limit is {longest:,}. Shorten it.")
    return text


def _outcome(approval: Approval, choice: Choice | Literal["expired"], by: str, text: str = "") -> Json | Failure:
    if choice == "answer":
        return text
    if approval.kind == "ask" and (choice == "expired" or not approval.tool):
        return None
    if approval.kind == "question":
        return choice == "approve"
    if choice not in ("deny", "fail", "expired"):
        return None
    said = "expired undecided" if choice == "expired" else f"got the answer {choice!r} from {by}"
    if approval.kind == "unknown":
        return Failure.of("unknown_outcome", f"The call may or may not have happened. Approval {approval.id} {said}.")
    reason = f" Their reason: {text}" if text else ""
    return Failure.of("denied", f"The call was not approved: approval {approval.id} {said}.{reason}")
