"""One automation: running it by hand, and holding or releasing its firings."""

from wakeful.client import ApiClient
from wakeful.control.console.viewing import STRIP, Done, Form, Query, Shown, idempotent, json_in, started
from wakeful.routes import Route

FIRINGS = 3  # of each outcome. Their own page has the rest
SCHEDULES = 10


def automation(api: ApiClient, query: Query, app: str, id: str) -> Shown:
    found = api.call(Route.GET_AUTOMATION, app, id)
    schedules = api.call(Route.LIST_SCHEDULES, handle=found["handle"], limit=SCHEDULES)
    values = {
        "automation": {**found, "schedules": [each for each in schedules["items"] if each["enabled"]]},
        "names": (app, id),
        "outlook": api.call(Route.GET_OUTLOOK, app, id)["items"],
        "runs": api.call(Route.LIST_RUNS, handle=found["handle"], limit=STRIP)["items"],
        "slots": STRIP,
        "runless": {
            outcome: api.call(Route.LIST_FIRINGS, app, id, outcome=outcome, limit=FIRINGS)["items"][:FIRINGS]
            for outcome in ("held", "skipped")
        },
    }
    return Shown("automation", values)


@idempotent
def run_now(api: ApiClient, form: Form, app: str, id: str) -> Done:
    return started(api.call(Route.RUN_NOW, app, id, input=json_in(form, "input", "The input"), key=form.get("key")))


def hold(api: ApiClient, form: Form, app: str, id: str) -> Done:
    return Done(
        f"The firings of {api.call(Route.PAUSE_AUTOMATION, app, id)['handle']} are held until you release them."
    )


def release(api: ApiClient, form: Form, app: str, id: str) -> Done:
    resumed = api.call(Route.RESUME_AUTOMATION, app, id)
    return Done(f"{resumed['handle']} is resumed, and what was held ({resumed['held']:,}) is being released in order.")


VIEWS = {"/automations/([^/]+)/([^/]+)": automation}
ACTIONS = {
    "/automations/([^/]+)/([^/]+)/run": run_now,
    "/automations/([^/]+)/([^/]+)/hold": hold,
    "/automations/([^/]+)/([^/]+)/release": release,
}
