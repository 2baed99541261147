"""The timeline of the whole project, or of one agent or automation."""

from wakeful.client import ApiClient, Declined
from wakeful.control.console.viewing import PAGE, Query, Shown, items
from wakeful.control.wording import LOGS
from wakeful.names import Handle
from wakeful.routes import Route


def timeline(api: ApiClient, query: Query) -> Shown:
    of, only = Handle(query.get("handle", "")), query.get("only", "")
    if only and only not in LOGS:
        raise Declined(400, f"A timeline has no {only!r:.80}. Choose one of {', '.join(LOGS)}.")
    asked = {"limit": PAGE, "cursor": query.get("cursor"), "log": LOGS.get(only), "folded": not only}
    if of.is_automation:
        page = api.call(Route.AUTOMATION_TIMELINE, of.app, of.name, **asked)
    else:
        page = api.call(Route.AGENT_TIMELINE, of, **asked) if of else api.call(Route.PROJECT_TIMELINE, **asked)
    agents = {each["id"] for each in items(api, Route.LIST_AGENTS)}
    subjects = [*sorted(agents), *sorted({each["handle"] for each in items(api, Route.LIST_AUTOMATIONS)} - agents)]
    return Shown("timeline", {"timeline": page, "subjects": subjects, "filters": {"handle": of, "only": only}})


VIEWS = {"/timeline": timeline}
