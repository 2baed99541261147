"""What the kernel works with. `runtime.wiring` puts it together, and nothing changes it afterwards.

Its ports are the only way in which a lower layer calls a higher one. Any other call is an import, and points down.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from threading import Event, Thread
from typing import Any

from wakeful.backends.table import Key
from wakeful.catalog.automation import Program
from wakeful.catalog.catalog import Catalog
from wakeful.catalog.files.spending import Model
from wakeful.kernel.access.tools import Toolbox, no_machines
from wakeful.kernel.engine.journal import Call
from wakeful.kernel.events.events import WakeItem
from wakeful.kernel.intake import Intake
from wakeful.kernel.notices.publications import Bus
from wakeful.kernel.runs.lifecycle import Ending
from wakeful.kernel.runs.records import Result, Run
from wakeful.kernel.sandboxes.aws import AwsAccess, no_credentials
from wakeful.kernel.sandboxes.messages import Stepped
from wakeful.kernel.sandboxes.pool import Sandboxes
from wakeful.substrate.store import Change
from wakeful.values import Json

# Given a model and a way to read a secret, the function that completes its requests.
Provider = Callable[[Model, Callable[[str], str]], Callable[..., Any]]


@dataclass(frozen=True)
class Kernel(Intake):
    sandboxes: Sandboxes

    # The ports. The first two take an `Execution`, which holds the kernel and so cannot be named here.
    operations: Callable[[], Mapping[str, Callable[[Any, Call], Json]]]  # what serves each kind of `ctx` call
    programs: Mapping[Program, Callable[[Any], Ending]]
    tools: Toolbox
    provider: Provider
    on_failure: Callable[[Change, Catalog, Run, Result], None]  # the schedules' part in a follow-up
    on_event: WakeItem  # and in a dispatch
    on_end: Callable[[Change, Run], None]  # the machines' part in a follow-up
    machines: Callable[[], Any] = no_machines  # gives their `Provider`, on first use
    # Since when a scheduler has made its passes without a break. None if none is making them.
    scheduling_since: Callable[[], datetime | None] = lambda: None
    # For a caller that is its own worker: it is handed the work on a run that it has admitted, and so has claimed.
    take_on: Callable[[Key, Callable[[], None]], None] | None = None
    # Set when the process is about to end. Its workers then hand their runs over before the next call.
    stopping: Event = field(default_factory=Event)
    # Under `wakeful.testing`: given a step's name, the report that stands in for running it, if there is one.
    scripted_step: Callable[[str], Stepped | None] | None = None
    holds_worker: bool = False  # there too: a long command is no wait, since a fake clock would not bring its end
    # For the effect of a branch's call, so that the others go on meanwhile.
    start_thread: Callable[[Callable[[], None]], None] = lambda work: Thread(target=work, daemon=True).start()

    aws: AwsAccess = no_credentials  # for handlers with `requires.aws`
    base_url: str | None = None  # where people reach this Wakeful, for links
    bus: Bus | None = None  # where runs' endings are published
    default_model: Model | None = None  # if wakeful.json names none
    seats: int | None = None  # for runs that a person waits for, if they share workers with short work

    def model(self, name_or_id: str) -> Model | None:
        return self.catalog.settings.model(name_or_id) or (self.default_model if name_or_id == "default" else None)
