"""Workspaces, with their members: creating and removing them."""

from functools import partial

from wakeful.client import ApiClient
from wakeful.control.console.viewing import Done, Form, Query, Shown, items
from wakeful.names import Scope
from wakeful.routes import Route


def workspaces(api: ApiClient, query: Query) -> Shown:
    return Shown(
        "workspaces",
        {
            "workspaces": items(api, Route.LIST_WORKSPACES),
            "agents": items(api, Route.LIST_AGENTS),
            "scope_of": partial(Scope.of, "workspace"),
        },
    )


def create(api: ApiClient, form: Form) -> Done:
    created = api.call(Route.CREATE_WORKSPACE, name=form.get("name", "").strip())
    return Done(f"The workspace {created['name']} is created.")


def remove(api: ApiClient, form: Form, name: str) -> Done:
    api.call(Route.REMOVE_WORKSPACE, name)
    return Done(f"The workspace {name} is removed.")


VIEWS = {"/workspaces": workspaces}
ACTIONS = {"/workspaces": create, "/workspaces/([^/]+)/remove": remove}
