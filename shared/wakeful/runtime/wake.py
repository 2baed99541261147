"""Receiving a wake-up. It names an item: the item says whether it is due, and `due_items` says who serves it."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from wakeful.backends.table import Item, Key, Put, Unavailable
from wakeful.backends.wakeups import Wakeup
from wakeful.kernel.engine.kernel import Kernel
from wakeful.kernel.runs.records import Run
from wakeful.substrate.store import HORIZON, Signal, Store
from wakeful.substrate.store.records import Record, Unreadable, new_version, split, wakeup_of

if TYPE_CHECKING:
    from wakeful.runtime.due_items import Kind

logger = logging.getLogger(__name__)

WAITED_OUT = timedelta(seconds=1.5)  # SQS delays are whole seconds, so a wake-up may come that early
POSTPONEMENT = timedelta(minutes=5)


def kind_of(key: Key) -> "Kind | None":
    """None for an item that is never due, or is a later release's."""
    from wakeful.runtime.due_items import KINDS  # with the engine, which a command that only reads does without

    return KINDS.get(split(key)[0])


def record_of(key: Key) -> type[Record] | None:
    return kind.record if (kind := kind_of(key)) else None


def _run_in(item: Item | None) -> Run | None:
    """None for any other item, and for a run that cannot be read."""
    with suppress(Unreadable):
        return Run.from_item(item) if item and record_of(item.key) is Run else None
    return None


def wakeup_for(key: Key, at: datetime, item: Item | None) -> Wakeup:
    """The same as the item's own commit would send. Only a run's depends on more than its key."""
    if run := _run_in(item):
        return run.wakeup(at)
    return wakeup_of(key, at, kind.record.URGENCY) if (kind := kind_of(key)) else Wakeup(key, at)


def wake(
    kernel: Kernel,
    key: Key,
    seconds: float = math.inf,
    *,
    resend: bool = True,
    urgent: bool = False,
    copies: Sequence[Item] = (),
) -> None:
    """Work for up to `seconds`. `Unavailable` is left to the caller: the item stays due, and is swept again.

    `resend` is for a queue that keeps one wake-up for each key, where an early one has displaced the right one. In a
    queue that keeps them all, each repeat would follow a frequent schedule for ever, and each sweep would add another.

    An `urgent` worker passes on what is no longer urgent, such as a run that was retried after its wake-up was sent.

    `copies` stand in for reading a new run. They may be out of date, and then its claim loses, and reads it after all.
    """
    store = kernel.store
    copied = {each.key: each for each in copies} if record_of(key) is Run else {}
    item = copied.get(key) or store.table.get(key)
    if item is None or item.due_at is None:
        return
    early = item.due_at - store.clock.now()
    if early > WAITED_OUT:
        # Not for a run under lease, which a repeated wake-up would otherwise follow for as long as it works.
        if resend and early <= HORIZON and not ((run := _run_in(item)) and run.status == "running"):
            store.wakeups.send([wakeup_for(key, item.due_at, item)])
        return
    if urgent and (wakeup := wakeup_for(key, item.due_at, item)).queue != "urgent":
        store.wakeups.send([wakeup])
        return
    if early > timedelta():
        store.clock.sleep(early.total_seconds())
    with postponing(store, key):
        if (kind := kind_of(key)) is None:
            raise Unreadable(f"{key} is of a kind that this release does not know. Upgrade Wakeful.")
        if key in copied:
            from wakeful.kernel.engine import worker  # likewise

            worker.advance(kernel, item, seconds, copied)
        else:
            kind.serve(kernel, item, seconds)


@contextmanager
def postponing(store: Store, key: Key) -> Iterator[None]:
    """For serving an item. Whatever goes wrong, but for an outage, is logged and postpones it."""
    try:
        yield
    except Unavailable:
        raise
    except Exception:
        logger.exception("%s was postponed, since it could not be served", key.partition)
        # Out of the way without being read, so that it blocks nothing and loses nothing.
        store.signal(Signal("Postponed", {"item": key.partition}))
        set_due(store, key, store.clock.now() + POSTPONEMENT)


def set_due(store: Store, key: Key, at: datetime) -> None:
    """If it is due at all."""
    if (item := store.table.get(key)) and item.due_at:
        store.table.commit([Put(replace(item, version=new_version(), due_at=at), item.version)])
