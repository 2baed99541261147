"""Tools: what there is, and one call through the gate."""

from typing import Annotated, Any

from pydantic import Field

from wakeful.control.api.admitted import Admitted, reply_admitted
from wakeful.control.api.routing import Api, Body, Cursor, Limit, Response, page_of
from wakeful.errors import Refused
from wakeful.kernel.access import directory, gate
from wakeful.kernel.access.tools import Caller, Tool
from wakeful.kernel.ledger.views import Page, View
from wakeful.kernel.operations import commands
from wakeful.names import Handle, Scope
from wakeful.routes import Route
from wakeful.substrate.identity.permissions import DEFAULT_WORKSPACE

Whose = Annotated[str | None, Field(description="Only those that this agent may use.")]


class ToolView(View):
    name: str = Field(description="`SERVER__*` for an MCP server that could not be asked.")
    description: str
    input_schema: dict[str, Any] | None = None
    fault: str | None = Field(default=None, description="Why it cannot be called now.")


class CallRequest(Body):
    args: Any = Field(default_factory=dict)
    agent: str | None = Field(default=None, description="Whose call it is, if not the token's. It takes x on them.")
    key: str | None = Field(default=None, min_length=1, description="One key gives one run, for 30 days.")


def add_routes(api: Api) -> None:
    def need_to_list() -> None:
        api.need("rx", Scope.of("workspace", DEFAULT_WORKSPACE))

    @api.serves(Route.LIST_TOOLS, needs=need_to_list, summary="List tools, by name")
    def list_tools(agent: Whose = None, limit: Limit = 100, cursor: Cursor = None) -> Page[ToolView]:
        kernel, catalog, whose = api.kernel, api.kernel.catalog, Handle.parse(agent) if agent else api.agent
        if agent:
            api.need("r", whose)
        workspace = directory.require(kernel, whose).workspace
        caller = gate.as_declared(catalog, Caller(whose, whose, ("*",), workspace=workspace))
        tools = kernel.tools.listed_for(catalog, caller)
        if agent:
            tools = [tool for tool in tools if not gate.ruled_out(kernel.store, catalog, caller, tool)]
        shown = [tool for tool in tools if tool.name > (cursor or "") and api.may("rx", Scope.of("tool", tool.name))]
        return page_of(map(_view, sorted(shown, key=lambda tool: tool.name)), limit, lambda view: view.name)

    @api.serves(Route.CALL_TOOL, summary="Call a tool, as a run", status_code=202)
    def call_tool(name: str, body: CallRequest) -> Response[Admitted]:
        agent = api.agent if body.agent is None else Handle.parse(body.agent)
        api.need_to_act_as(agent)  # the rest is for the gate, which leaves a record
        directory.require(api.kernel, agent)
        admission = commands.call_tool(api.kernel, agent, name, body.args, key=body.key, lineage=api.lineage)
        return reply_admitted(api.kernel.store, admission)


def _view(tool: Tool) -> ToolView:
    try:
        return ToolView(name=tool.name, description=tool.description, input_schema=tool.schema())
    except Refused as refusal:
        return ToolView(name=tool.name, description=tool.description, fault=str(refusal))
