"""Firings: making one by hand, and reading what became of each."""

from typing import Annotated, Any

from pydantic import Field

from wakeful.control.api.admitted import Admitted, reply_admitted
from wakeful.control.api.routes.runs import need_to_start
from wakeful.control.api.routing import (
    Api,
    Body,
    Cursor,
    Limit,
    Response,
    Since,
    agent_handle,
    handle_of,
    is_plausible,
    time_of,
)
from wakeful.kernel.access.directory import scope_of
from wakeful.kernel.admission.firings import Runless
from wakeful.kernel.ledger import ledger
from wakeful.kernel.ledger.views import FiringView, Page
from wakeful.kernel.operations import commands
from wakeful.routes import Route
from wakeful.triggers.diagnosis import Finding, diagnose
from wakeful.triggers.schedules import commands as schedule_commands

Outcome = Annotated[Runless | None, Field(description="`skipped` leaves out slots that were idle, paused or disabled.")]


class RunRequest(Body):
    input: Any = None
    key: str | None = Field(default=None, min_length=1, description="One key gives one run, for 30 days.")
    at: str | None = Field(default=None, description="When the run starts, within a year: ISO 8601, with an offset.")


def add_routes(api: Api) -> None:
    content = {"application/json": {"model": Admitted}}
    outcomes = {
        202: {"description": "The firing is recorded.", "content": content},
        200: {"description": "The key has been used: this is what came of it then.", "content": content},
    }

    @api.serves(
        Route.RUN_NOW,
        needs=lambda app, id: api.need("x", scope_of(handle_of(app, id))),
        summary="Run now",
        status_code=202,
        responses=outcomes,
    )
    def run_now(app: str, id: str, body: RunRequest) -> Response[Admitted]:
        handle = handle_of(app, id)
        admission = commands.run_now(api.kernel, handle, body.input, body.key, time_of(body.at), api.lineage)
        return reply_admitted(api.kernel.store, admission)

    @api.serves(
        Route.RERUN,
        needs=lambda id: need_to_start(api, ledger.find(api.kernel.store, id)),
        summary="Start afresh, with a run's input",
        status_code=202,
    )
    def rerun(id: str) -> Response[Admitted]:
        return reply_admitted(api.kernel.store, commands.rerun(api.kernel, id, api.lineage))

    @api.serves(Route.LIST_FIRINGS, summary="List firings: overdue, then newest first")
    def list_firings(
        app: str, id: str, outcome: Outcome = None, since: Since = None, limit: Limit = 50, cursor: Cursor = None
    ) -> Page[FiringView]:
        return firings_of(readable(handle_of(app, id)), outcome, since, limit, cursor)

    @api.serves(Route.LIST_AGENT_FIRINGS, summary="List an agent's firings: each turn, or why not")
    def list_agent_firings(
        name: str, outcome: Outcome = None, since: Since = None, limit: Limit = 50, cursor: Cursor = None
    ) -> Page[FiringView]:
        return firings_of(readable(agent_handle(name)), outcome, since, limit, cursor)

    @api.serves(Route.GET_OUTLOOK, summary="Say what holds it back, and what comes next")
    def get_outlook(app: str, id: str) -> Page[Finding]:
        return Page(items=diagnose(api.kernel, readable(handle_of(app, id))))

    @api.serves(Route.GET_AGENT_OUTLOOK, summary="Say what holds an agent back, and what comes next")
    def get_agent_outlook(name: str) -> Page[Finding]:
        return Page(items=diagnose(api.kernel, readable(agent_handle(name))))

    def readable(handle: str) -> str:
        store, catalog = api.kernel.store, api.kernel.catalog
        api.need("r", scope_of(handle))
        if not is_plausible(handle) or not (catalog.get(handle) or ledger.firings(store, handle, limit=1).items):
            raise catalog.not_found(handle)
        return handle

    def firings_of(
        handle: str, outcome: Runless | None, since: str | None, limit: int, cursor: str | None
    ) -> Page[FiringView]:
        store = api.kernel.store
        page = ledger.firings(store, handle, outcome=outcome, since=time_of(since), limit=limit, cursor=cursor)
        if cursor is None:
            page.items[:0] = [
                each for each in schedule_commands.overdue(store, handle) if outcome in (None, each.outcome)
            ]
        return page
