"""What an automation keeps with `ctx.state`."""

from wakeful.client import ApiClient
from wakeful.control.console.viewing import Query, Shown
from wakeful.routes import Route


def state(api: ApiClient, query: Query, app: str, id: str) -> Shown:
    page = api.call(Route.LIST_STATE, app, id, cursor=query.get("cursor"))
    return Shown("state", {"handle": f"{app}/{id}", "state": page})


VIEWS = {"/state/([^/]+)/([^/]+)": state}
