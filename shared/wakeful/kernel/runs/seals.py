"""Seals. A worker records a step with a plain put at the journal's free slot, so filling that slot shuts it out.

A seal only keeps the place: the next node takes its number and replaces it, conditional on its version. The slot is
then never empty again, and a seal that is written anew also shuts out a worker that was about to replace it.

To the first release a seal is a finished node that answers no call, so a sealed run survives a rollback.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import timedelta

from wakeful.backends.table import Item
from wakeful.kernel.runs.records import Node, Run
from wakeful.substrate.store import Change, Store
from wakeful.substrate.store.records import Unreadable

KIND = "seal"
NEEDED_FOR = timedelta(hours=1)  # a worker on Lambda lives for 15 minutes at most


def seal(change: Change, run: Run, last: Item | None) -> Node:
    """`last` is the journal's last item, read after the run. The commit loses if a node has been stored since."""
    seq, standing = free_slot(last)
    if run.appends_from and seq > run.appends_from:
        run.idle_claims = 0  # a plain put could not say so
    run.appends_from, run.sealed_at = None, change.now
    return change.put(standing or Node(run_id=run.id, seq=seq, kind=KIND, status="succeeded", started_at=change.now))


def free_slot(last: Item | None) -> tuple[int, Node | None]:
    """The next node's number, and the seal that it must replace, if there is one."""
    if last is None:
        return 1, None
    with suppress(Unreadable):
        if (node := Node.from_item(last)).kind == KIND:
            return node.seq, node
    return Node.seq_of(last.key) + 1, None


def last_item(store: Store, run_id: str) -> Item | None:
    return next(store.items(Node.all_of(run_id)._replace(descending=True, limit=1)), None)


def without_seals(nodes: Iterable[Node]) -> Iterator[Node]:
    return (node for node in nodes if node.kind != KIND)
