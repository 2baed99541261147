"""The answer of every route that fires something."""

from pydantic import Field

from wakeful.control.api.routing import Response
from wakeful.kernel.admission.firings import Admission
from wakeful.kernel.ledger.views import FiringView, View, view_firing
from wakeful.kernel.runs.records import Run
from wakeful.substrate.store import Store


class Admitted(View):
    run_id: str | None = Field(description="Null if the firing was skipped; `firing` says why.")
    duplicate: bool
    firing: FiringView


def reply_admitted(store: Store, admission: Admission) -> Response[Admitted]:
    activation, duplicate = admission
    run = store.get(Run, Run.key_of(activation.run_id)) if activation.run_id else None
    admitted = Admitted(run_id=activation.run_id, duplicate=duplicate, firing=view_firing(activation, run))
    return Response(200 if duplicate else 202, admitted)
