"""Checkups: what `wakeful doctor` starts. Each has probes, which are built-in runs, and takes them along as it ends."""

import re
import secrets
from datetime import timedelta

from pydantic import Field

from wakeful.backends.table import Delete, Expect, Key, Range, Unavailable
from wakeful.backends.wakeups import QUEUES, Wakeup
from wakeful.clock import new_id
from wakeful.errors import NotFound
from wakeful.kernel.admission.firings import ActivationRecord, Admission, Firing, admit
from wakeful.kernel.intake import Intake
from wakeful.kernel.runs.records import ID, Run, folder_of
from wakeful.kernel.runs.retention import Review
from wakeful.names import Handle
from wakeful.substrate.identity.permissions import SYSTEM
from wakeful.substrate.store import Change, Store
from wakeful.substrate.store.records import Part, Record

ABANDONED_AFTER = timedelta(minutes=10)  # its latest probe
SECOND_LOOK_AFTER = timedelta(minutes=2)


class Probe(Part):
    handle: str
    firing_id: str
    run_id: str


class Checkup(Record):
    """`due_at` is when a worker ends it, should its command have died."""

    KEY = Key("checkup#{id}")

    id: str
    secret: str | None = None  # that signs its webhook. None once it has begun to end
    probes: list[Probe] = Field(default=[])

    @property
    def wants_wakeup(self) -> bool:
        return False


def begin(change: Change) -> Checkup:
    return change.put(Checkup(id=new_id(change.now), secret=secrets.token_hex(32), due_at=change.now + ABANDONED_AFTER))


def under_way(store: Store, checkup_id: str) -> Checkup:
    checkup = store.get(Checkup, Checkup.key_of(checkup_id)) if re.fullmatch(ID, checkup_id) else None
    if checkup and checkup.secret and checkup.due_at and checkup.due_at > store.clock.now():
        return checkup
    raise NotFound(f"No checkup {checkup_id!r:.80} is under way. Run `wakeful doctor` again.")


def start_probe(intake: Intake, checkup_id: str, name: str, subject: str | None = None) -> Admission:
    """The webhook's run queues as any webhook's does, and the others as calls do, so both queues are tried."""
    kind, identity = "webhook" if name == "webhook" else "call", f"{checkup_id} {subject}"
    firing = Firing(Handle.of("doctor", name), kind, identity, intake.store.clock.now(), subject, agent=SYSTEM)

    def note_and_admit(change: Change) -> Admission:
        checkup = under_way(intake.store, checkup_id)
        admission = admit(change, intake.catalog, firing)
        if not admission.duplicate:  # in one commit, so that `end` misses none
            change.put(checkup).probes.append(Probe(handle=firing.handle, firing_id=firing.id, run_id=firing.run_id))
            checkup.due_at = change.now + ABANDONED_AFTER
        return admission

    try_queues(intake.store)
    return intake.store.transact(note_and_admit)


def try_queues(store: Store) -> None:
    """A role that may not send wake-ups only makes work wait for the sweep, which no probe's result would show."""
    if not store.wakeups.send([Wakeup(Checkup.key_of("none"), store.clock.now(), queue) for queue in QUEUES]):
        raise Unavailable("A queue did not take a wake-up (sqs:SendMessage), so work starts up to a minute late.")


def end(store: Store, key: Key) -> None:
    """Remove it with all that its probes stored. It may safely be done again."""

    def close(change: Change) -> Checkup | None:
        if checkup := change.get(Checkup, key):
            change.put(checkup).secret, checkup.due_at = None, change.now + SECOND_LOOK_AFTER
        return checkup

    checkup = store.transact(close)
    # A worker writes a blob before the commit that tells it that its run is gone. So that calls for a second look.
    if checkup and not sum(_remove(store, probe) for probe in checkup.probes):
        store.table.commit([Delete(key, Expect.ANYTHING)])


def _remove(store: Store, probe: Probe) -> bool:
    """Whether a worker had the run. Its own item goes first, which shuts that worker out."""

    def delete(change: Change) -> Run | None:
        if run := change.get(Run, Run.key_of(probe.run_id)):
            change.delete(run)
        return run

    run = store.transact(delete)
    keys = [item.key for item in store.items(Range(Run.key_of(probe.run_id).partition))]
    keys += [ActivationRecord.key_of(probe.firing_id), Review.key_of(probe.handle)]
    store.table.commit([Delete(key, Expect.ANYTHING) for key in keys])  # admin's role may not `discard`
    store.blobs.delete_folder(folder_of(probe.run_id))
    return run is not None and run.status == "running"
