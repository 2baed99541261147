"""Checkups, for `wakeful doctor`: beginning one, starting its probes, and ending it without a trace."""

from typing import Literal

from pydantic import Field

from wakeful.control.api.admitted import Admitted, reply_admitted
from wakeful.control.api.routing import Api, Body, Response
from wakeful.kernel.engine.kernel import Kernel
from wakeful.kernel.ledger.views import View
from wakeful.kernel.operations import checkups
from wakeful.routes import Route
from wakeful.substrate.identity.permissions import PROJECT
from wakeful.triggers.webhooks.checkups import ENDPOINT, signed


class SignedView(View):
    path: str
    headers: dict[str, str]
    body: str


class CheckupView(View):
    id: str
    webhook: SignedView = Field(description="A request to POST within 5 minutes. It starts the probe `webhook`.")
    isolates: bool = Field(description="Whether any of the project's automations is isolated.")
    requires_aws: bool = Field(description="Whether any of them has `requires.aws`.")
    oauth: list[str] = Field(description="The connections and MCP servers that a person signs in to.")
    mcp_servers: list[str]
    machines: list[str]
    models: list[str]
    channels: list[str]


class EndedCheckupView(View):
    id: str


class ProbeRequest(Body):
    name: Literal["isolated", "secrets", "aws", "oauth", "mcp", "machine", "model", "channel"]
    subject: str | None = Field(default=None, max_length=500, description="What to try, by its name.")


def add_routes(api: Api) -> None:
    kernel, store = api.kernel, api.kernel.store

    def need_all_rights(**names: str) -> None:
        for right in "rwx":  # a probe sees what the project has, spends its money and posts to its channels
            api.need(right, PROJECT)

    @api.serves(
        Route.BEGIN_CHECKUP, needs=need_all_rights, summary="Begin a checkup, as `wakeful doctor` does", tags=["status"]
    )
    def begin_checkup() -> CheckupView:
        checkup, settings = store.transact(checkups.begin), kernel.catalog.settings
        request = signed(checkup, store.clock.now())
        return CheckupView(
            id=checkup.id,
            webhook=SignedView(path=f"/webhooks/{ENDPOINT}", headers=dict(request.headers), body=request.body.decode()),
            isolates=any(each.manifest.sandbox == "isolated" for each in kernel.catalog.automations.values()),
            requires_aws=any(each.manifest.requires.aws for each in kernel.catalog.automations.values()),
            oauth=list(settings.with_oauth),
            mcp_servers=list(settings.mcp_servers),
            machines=list(settings.machines),
            models=_models(kernel),
            channels=list(settings.channels),
        )

    @api.serves(
        Route.START_PROBE,
        needs=need_all_rights,
        summary="Try one thing from a worker, as a run",
        tags=["status"],
        status_code=202,
    )
    def start_probe(id: str, body: ProbeRequest) -> Response[Admitted]:
        return reply_admitted(store, checkups.start_probe(kernel, id, body.name, body.subject))

    @api.serves(Route.END_CHECKUP, needs=need_all_rights, summary="End a checkup, and remove its runs", tags=["status"])
    def end_checkup(id: str) -> EndedCheckupView:
        checkups.end(store, checkups.under_way(store, id).key)
        return EndedCheckupView(id=id)


def _models(kernel: Kernel) -> list[str]:
    """Those that are declared, and those that are used by id or left to the stack's default."""
    catalog = kernel.catalog
    names = [*catalog.settings.models, "default" if kernel.default_model else None]
    names += [agent.declared.model or "default" for agent in catalog.agents.values()]
    names += [each.manifest.requires.model for each in catalog.automations.values()]
    return list(dict.fromkeys(filter(None, names)))
