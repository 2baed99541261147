"""What agents remember: reading, searching and forgetting."""

from wakeful.client import ApiClient
from wakeful.control.console.viewing import PAGE, Done, Form, Query, Shown, items
from wakeful.names import Handle, Scope
from wakeful.routes import Route
from wakeful.substrate.content.memories import MAX_MEMORIES
from wakeful.text import shortened


def memories(api: ApiClient, query: Query) -> Shown:
    shelves = {
        "Agents": [each["id"] for each in items(api, Route.LIST_AGENTS) if each["kind"] == "bot"],
        "Shared in a workspace": [Scope.of("workspace", each["name"]) for each in items(api, Route.LIST_WORKSPACES)],
        "Automations": [each["handle"] for each in items(api, Route.LIST_AUTOMATIONS)],
    }
    shelves["Automations"] = [each for each in shelves["Automations"] if not Handle(each).is_agent]
    scope = query.get("scope") or next((each for group in shelves.values() for each in group), None)
    found = items(api, Route.LIST_MEMORIES, MAX_MEMORIES, scope=scope, search=query.get("search")) if scope else []
    start = int(cursor) if (cursor := query.get("cursor", "")).isdecimal() and len(cursor) < 5 else 0
    values = {
        "shelves": shelves,
        "scope": scope,
        "memories": found[::-1][start : start + PAGE],
        "total": len(found),
        "cursor": start + PAGE if len(found) > start + PAGE else None,
        "governing": scope and Handle.parse(scope).scope,
    }
    return Shown("memories", values)


def forget(api: ApiClient, form: Form, id: str) -> Done:
    memory = api.call(Route.FORGET_MEMORY, id, scope=form.get("scope", ""))
    return Done(f"The memory “{shortened(memory['text'], 60)}” is forgotten.")


VIEWS = {"/memories": memories}
ACTIONS = {"/memories/([^/]+)/forget": forget}
