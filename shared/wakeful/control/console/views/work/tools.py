"""The tools that there are, and calling one."""

from wakeful.client import ApiClient
from wakeful.control.console.viewing import Done, Form, Query, Shown, idempotent, items, started
from wakeful.routes import Route
from wakeful.values import decode


def tools(api: ApiClient, query: Query) -> Shown:
    found = items(api, Route.LIST_TOOLS, agent=query.get("agent"))
    bots = [each["name"] for each in items(api, Route.LIST_AGENTS) if each["kind"] == "bot"]
    return Shown("tools", {"tools": found, "bots": bots})


@idempotent
def call(api: ApiClient, form: Form, name: str) -> Done:
    args = decode(form.get("args", "").strip() or "{}", "The text of the arguments")
    return started(api.call(Route.CALL_TOOL, name, args=args, agent=form.get("agent"), key=form.get("key")))


VIEWS = {"/tools": tools}
ACTIONS = {"/tools/([^/]+)/call": call}
