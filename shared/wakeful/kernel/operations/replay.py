"""Replay: today's code on a run's recorded answers, with no effects. It serves `runs replay` and `validate`.

It is a real execution that has no `Outside`, over a store that commits nothing.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from wakeful.backends.blobs import Blobs
from wakeful.backends.table import Range
from wakeful.catalog.automation import Automation
from wakeful.catalog.matching import canonical
from wakeful.kernel.engine.execution import Execution, Unanswered
from wakeful.kernel.engine.fence import Suspended
from wakeful.kernel.engine.kernel import Kernel
from wakeful.kernel.engine.worker import attempt
from wakeful.kernel.ledger import ledger
from wakeful.kernel.ledger.views import ErrorView, View
from wakeful.kernel.operations.commands import require
from wakeful.kernel.runs.lifecycle import Ending, failed
from wakeful.kernel.runs.records import Failure, Run, status_partition
from wakeful.substrate.store import Change, Store


class Rehearsed(View):  # the schema's name in the admin API
    run_id: str
    handle: str
    status: Literal["succeeded", "failed", "cancelled", "waiting", "stopped"] = Field(
        description="`waiting`: it reached a wait with no answer. `stopped`: it reached a step or tool with no record."
    )
    summary: str | None = None
    output: Any = None
    error: ErrorView | None = None
    same: bool | None = Field(default=None, description="Whether it ended as the run did; null if either has not.")
    new_calls: list[str] = Field(default=[], description="Calls that the journal lacks. None took effect.")


def replay(kernel: Kernel, run_id: str, seconds: float) -> Rehearsed:
    run = ledger.find(kernel.store, run_id)
    replayed = _play(_execution(kernel, run, require(kernel.catalog, run.handle), seconds))
    if (result := run.result) and replayed.status in ("succeeded", "failed"):
        summary, output = map(kernel.store.payloads.unpack, (result.summary, result.output))
        replayed.same = _gist(summary, output, result.error) == _gist(replayed.summary, replayed.output, replayed.error)
    return replayed


def dry_resume(kernel: Kernel, handle: str, seconds: float) -> Iterator[Rehearsed]:
    """Each waiting run of an automation that the kernel's catalog would break: it does not get back to its wait."""
    store, automation = kernel.store, kernel.catalog.get(handle)
    for run in store.listed(Run, store.entries("status", [status_partition("waiting", handle)], Range("")), 25):
        if run.status != "waiting":
            continue
        if not isinstance(automation, Automation):
            problem = (
                automation.summary if automation else f"The project no longer has {handle}. Cancel its runs first."
            )
            yield _view(run, failed("unavailable", problem))
        elif broken := _broken(_execution(kernel, run, automation, seconds)):
            yield broken


def _execution(kernel: Kernel, run: Run, automation: Automation, seconds: float) -> Execution:
    run = run.model_copy(update={"status": "running", "active_ms": 0, "leased_until": None})
    return Execution(replace(kernel, store=_DryStore(kernel.store)), run, automation, seconds, replay=True)


def _play(execution: Execution) -> Rehearsed:
    recorded, not_made = set(execution.journal.nodes), []
    try:
        replayed = _view(execution.run, attempt(execution))
        replayed.summary, replayed.output = map(execution.masks.value, (replayed.summary, replayed.output))
    except Suspended as stop:
        if isinstance(stop, Unanswered) and stop.node.status != "cancelled":
            not_made.append(stop.node)
        status: Literal["waiting", "stopped"] = "stopped" if not_made else "waiting"
        replayed = Rehearsed(run_id=execution.run.id, handle=execution.run.handle, status=status)
    new = [node for seq, node in execution.journal.nodes.items() if seq not in recorded]
    replayed.new_calls = [f"{node.kind} {node.name}".strip() for node in (*new, *not_made)]
    return replayed


def _broken(execution: Execution) -> Rehearsed | None:
    replayed, expected = _play(execution), execution.cursor.expected()
    if replayed.error and (expected or replayed.error.code == "diverged"):
        return replayed
    if replayed.status == "succeeded" and expected:
        return _view(execution.run, execution.divergence(expected, "it returns without that call"))
    if execution.journal.left_out:
        expected, error = execution.journal.left_out[0]
        diverged = execution.divergence(expected, "its branch ends without that call")
        return _view(execution.run, Ending("failed", error=error) if error else diverged)
    return None


class _DryStore(Store):
    def __init__(self, real: Store) -> None:
        super().__init__(real.table, _DryBlobs(real.blobs), real.wakeups, real.clock, real.signal)

    def commit(self, change: Change) -> bool:
        return True


class _DryBlobs:
    def __init__(self, real: Blobs) -> None:
        self._real = real
        self._written: dict[str, bytes] = {}

    def put(self, key: str, data: bytes) -> None:
        self._written[key] = data

    def get(self, key: str) -> bytes | None:
        return self._written[key] if key in self._written else self._real.get(key)

    def delete(self, key: str) -> None:
        self._written.pop(key, None)

    def delete_folder(self, prefix: str) -> None:
        self._written = {key: data for key, data in self._written.items() if not key.startswith(prefix)}


def _gist(summary: str | None, output: Any, error: ErrorView | Failure | None) -> str:
    """Without the traceback, which any edit moves."""
    return canonical([summary, output, error and [error.code, error.message]])


def _view(run: Run, ending: Ending) -> Rehearsed:
    return Rehearsed.of(ending, run_id=run.id, handle=run.handle, error=ending.error and ErrorView.of(ending.error))
