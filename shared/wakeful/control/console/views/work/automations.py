"""The list of automations."""

from collections import defaultdict
from typing import Any

from wakeful.client import ApiClient
from wakeful.control.console.viewing import (
    PAGE,
    STRIP,
    Query,
    Shown,
    schedules_by_handle,
)
from wakeful.names import Handle
from wakeful.routes import Route


def automations(api: ApiClient, query: Query) -> Shown:
    page, schedules = api.call(Route.LIST_AUTOMATIONS, limit=PAGE, cursor=query.get("cursor")), schedules_by_handle(api)
    groups: dict[str, dict[str, list[Any]]] = {kind: defaultdict(list) for kind in ("apps", "auto", "agents")}
    for each in page["items"]:
        handle, app = each["handle"], Handle(each["handle"]).app
        kind = "agents" if not app else "auto" if app.startswith("auto.") else "apps"
        runs = api.call(Route.LIST_RUNS, handle=handle, limit=STRIP)["items"]
        groups[kind][app].append({**each, "runs": runs, "schedules": schedules[handle]})
    return Shown("automations", {"groups": groups, "cursor": page["cursor"], "slots": STRIP})


VIEWS = {"/automations": automations}
