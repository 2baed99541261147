"""What became of each firing of an automation or an agent."""

from wakeful.client import ApiClient
from wakeful.control.console.viewing import PAGE, Query, Shown
from wakeful.names import Handle
from wakeful.routes import Route


def firings(api: ApiClient, query: Query, name: str) -> Shown:
    handle, asked = Handle.parse(name), {"outcome": query.get("outcome"), "cursor": query.get("cursor"), "limit": PAGE}
    if handle.is_agent:
        page = api.call(Route.LIST_AGENT_FIRINGS, handle.name, **asked)
    else:
        page = api.call(Route.LIST_FIRINGS, handle.app or "?", handle.name, **asked)
    return Shown("firings", {"handle": handle, "firings": page, "outcome": asked["outcome"]})


VIEWS = {"/firings/(.+)": firings}
