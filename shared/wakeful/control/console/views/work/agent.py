"""One agent, with its timeline."""

from wakeful.client import ApiClient
from wakeful.control.console.viewing import PAGE, Done, Form, Query, Shown, find, schedules_by_handle
from wakeful.routes import Route


def agent(api: ApiClient, query: Query, name: str) -> Shown:
    found = api.call(Route.GET_AGENT, name)
    values = {
        "agent": found,
        "timeline": api.call(Route.AGENT_TIMELINE, name, limit=PAGE, cursor=query.get("cursor"), folded=True),
        "outlook": find(api, Route.GET_AGENT_OUTLOOK, name) if found["kind"] == "bot" else None,
        "schedules": schedules_by_handle(api)[found["id"]],
    }
    return Shown("agent", values)


def remove(api: ApiClient, form: Form, name: str) -> Done:
    removed = api.call(Route.REMOVE_AGENT, name)
    return Done(f"The {removed['kind']} {removed['name']} is removed.", path="/agents")


VIEWS = {"/agents/([^/]+)": agent}
ACTIONS = {"/agents/([^/]+)/remove": remove}
