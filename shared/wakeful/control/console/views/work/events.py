"""Events: who listens or waits for which, and emitting one."""

from wakeful.client import ApiClient
from wakeful.control.console.viewing import Done, Form, Query, Shown, idempotent, items, json_in
from wakeful.routes import Route

WAITING = 100


def events(api: ApiClient, query: Query) -> Shown:
    waiting = api.call(Route.LIST_RUNS, status="waiting", current="true", limit=WAITING)
    listeners = [
        (each["handle"], trigger)
        for each in items(api, Route.LIST_AUTOMATIONS)
        for trigger in each["triggers"]
        if trigger["kind"] == "event"
    ]
    values = {
        "listeners": listeners,
        "signals": [each for each in items(api, Route.LIST_SCHEDULES) if each["on"]],
        "waiting": [run for run in waiting["items"] if (run["waitingFor"] or {}).get("kind") == "event"],
        "more_waiting": bool(waiting["cursor"]),
    }
    return Shown("events", values)


@idempotent
def emit(api: ApiClient, form: Form) -> Done:
    name, data = form.get("name", "").strip(), json_in(form, "data", "The data")
    return Done(f"The event {api.call(Route.EMIT, name=name, data=data, key=form.get('key'))['name']} is emitted.")


VIEWS = {"/events": events}
ACTIONS = {"/events": emit}
