"""`ctx.state`, `ctx.now` and `ctx.runs` touch only our table. A change commits with its node, so it happens once."""

from pydantic import Field

from wakeful.backends.table import Key
from wakeful.clock import stamp
from wakeful.errors import Refused
from wakeful.kernel.engine.execution import Execution
from wakeful.kernel.engine.journal import Call
from wakeful.kernel.ledger import ledger
from wakeful.kernel.runs.records import Run
from wakeful.substrate.content.taint import Taint, merged, through
from wakeful.substrate.store import Change, orphans
from wakeful.substrate.store.marks import map_strings
from wakeful.substrate.store.payloads import BlobMissing, Payload, digest
from wakeful.substrate.store.records import Record
from wakeful.values import Json

FOLDER = "state/"


class StateValue(Record):
    """One of an automation's own values."""

    handle: str
    name: str
    value: Payload | None = None
    name_digest: str | None = None  # if `name` is masked
    taint: Taint = Field(default=[])

    @property
    def key(self) -> Key:
        return Key(f"state#{self.handle}", self.name_digest or digest(self.name))


def get(execution: Execution, call: Call) -> Json:
    def read(change: Change) -> Json:
        entry, value = _read(change, execution, call.name)
        return {"value": value} if entry.stored else {}

    return execution.journaled(call, read, acts=False)


def set_value(execution: Execution, call: Call) -> Json:
    def write(change: Change) -> None:
        _replace(change, _entry(change, execution, call.name), call.args.get("value"), execution.run.taint)

    return execution.journaled(call, write, acts=True)


def delete(execution: Execution, call: Call) -> Json:
    def remove(change: Change) -> None:
        entry = _entry(change, execution, call.name)
        orphans.replace(change, FOLDER, [entry.value], [])
        change.delete(entry)

    return execution.journaled(call, remove, acts=True)


def increment(execution: Execution, call: Call) -> Json:
    def add(change: Change) -> Json:
        entry, value = _read(change, execution, call.name)
        current, by = value if entry.stored else 0, call.args.get("by", 1)
        if type(current) not in (int, float) or type(by) not in (int, float):
            raise Refused(f"State {call.name!r} holds {current!r:.80}, and {by!r:.80} cannot be added. Use numbers.")
        try:
            total = current + by
        except OverflowError:
            raise Refused(f"State {call.name!r} is too large to add {by!r:.80} to. Use whole numbers.") from None
        _replace(change, entry, total, merged(entry.taint, execution.run.taint))
        return total

    return execution.journaled(call, add, acts=True)


def now(execution: Execution, call: Call) -> Json:
    return execution.journaled(call, lambda change: stamp(change.now), acts=False)


def earlier_runs(execution: Execution, call: Call) -> Json:
    run = execution.run

    def read(change: Change) -> Json:
        status, limit = call.args.get("status"), call.args.get("limit", 20)
        page = ledger.runs(change.store, handle=run.handle, status=status, limit=limit, before=run.id)
        tainted = change.store.get_many(Run, [Run.key_of(view.id) for view in page.items if view.tainted_by])
        run.reads(change, *(through(f"run {each.id}", each.taint) for each in tainted))
        # As the ledger shows them, or one run that was handed another's secret would stop all later ones.
        return map_strings([view.json_value() for view in page.items], str)

    return execution.journaled(call, read, acts=False)


def _entry(change: Change, execution: Execution, name: str) -> StateValue:
    shown = execution.masks.of_granted.text(name)
    blank = StateValue(handle=execution.run.handle, name=shown, name_digest=None if shown == name else digest(name))
    return change.get_or(blank)


def _read(change: Change, execution: Execution, name: str) -> tuple[StateValue, Json]:
    entry = _entry(change, execution, name)
    while True:
        try:
            value = change.payloads.unpack(entry.value)
            execution.run.reads(change, through(f"the state {entry.name!r}", entry.taint))
            return entry, value
        except BlobMissing:  # another run has just replaced the value
            stale, entry = entry, _entry(change, execution, name)
            if entry.value == stale.value:
                raise


def _replace(change: Change, entry: StateValue, value: Json, taint: Taint) -> None:
    [entry.value] = orphans.replace(change, FOLDER, [entry.value], [value])
    change.put(entry).taint = taint
