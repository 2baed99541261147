"""The list of people and bots, and adding one."""

from wakeful.client import ApiClient
from wakeful.control.console.viewing import Done, Form, Query, Shown, items
from wakeful.routes import Route


def agents(api: ApiClient, query: Query) -> Shown:
    page = api.call(Route.LIST_AGENTS, limit=100, cursor=query.get("cursor"))
    return Shown("agents", {"agents": page, "workspaces": items(api, Route.LIST_WORKSPACES)})


def create(api: ApiClient, form: Form) -> Done:
    given = {name: form[name].strip() for name in ("name", "kind", "workspace") if name in form}
    agent = api.call(Route.CREATE_AGENT, **given)
    return Done(f"The {agent['kind']} {agent['name']} is added, with no permissions yet.")


VIEWS = {"/agents": agents}
ACTIONS = {"/agents": create}
