"""Apps: the list, an app's own page in its frame, and the calls that the page makes."""

from wakeful.client import ApiClient, Declined
from wakeful.control.console.app_frames import SANDBOX
from wakeful.control.console.viewing import Form, Query, Shown, items
from wakeful.names import Handle
from wakeful.routes import Route
from wakeful.values import Json, decode

ROUTES = {"read": Route.POST_QUERY, "write": Route.POST_ACTION}


def apps(api: ApiClient, query: Query) -> Shown:
    found = items(api, Route.LIST_APPS)
    return Shown("apps", {"apps": sorted(found, key=lambda each: not each["hasUi"])})


def app(api: ApiClient, query: Query, id: str) -> Shown:
    found = api.call(Route.GET_APP, id)
    return Shown("app", {"app": found, "handle": Handle.of("app", found["id"]), "sandbox": SANDBOX})


def call(api: ApiClient, form: Form, app: str, verb: str) -> Json:
    """While its run has not ended, the page sends the same key again."""
    if verb == "describe":
        return {"output": api.call(Route.GET_APP, app)}
    input = decode(form.get("input", "{}"), "The input")
    run = api.call(ROUTES[verb], app, form.get("name", ""), input=input, key=form.get("key"))
    if run["status"] == "cancelled":
        raise Declined(409, f"Run {run['id']} was cancelled.", "cancelled")
    return {"output": run["output"]} if run["status"] == "succeeded" else {"status": run["status"]}


VIEWS = {"/apps": apps, "/apps/([^/]+)": app}
CALLS = {"/apps/([^/]+)/(describe|read|write)": call}
