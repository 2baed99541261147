"""The first page: how the project is doing, and what needs a person."""

from datetime import datetime

from wakeful.client import ApiClient
from wakeful.control.console import charts
from wakeful.control.console.viewing import Query, Shown, find, items
from wakeful.routes import Route

ROWS = 5  # of each list


def overview(api: ApiClient, query: Query) -> Shown:
    schedules, activity = items(api, Route.LIST_SCHEDULES), api.call(Route.GET_ACTIVITY)
    status = find(api, Route.GET_STATUS)
    shut = {each["handle"] for each in (status["held"] if status else ()) if each["reason"] in ("paused", "invalid")}
    coming = [each for each in schedules if each["nextAt"] and each["handle"] not in shut]
    days = {each["day"]: {"failed": each["failed"], "succeeded": each["succeeded"]} for each in activity["days"]}
    failing = (each["handle"] for each in activity["failing"][:ROWS])
    values = {
        "status": status,
        "activity": activity,
        "chart": charts.bars(days),
        "last_failures": {each: items(api, Route.LIST_RUNS, 1, handle=each, status="failed") for each in failing},
        "paused": [each for each in schedules if each["paused"] and each["enabled"]],
        "recent": items(api, Route.LIST_RUNS, ROWS + 1),
        "coming": sorted(coming, key=lambda each: datetime.fromisoformat(each["nextAt"]))[:ROWS],
        "spend": items(api, Route.LIST_SPEND),
        "rows": ROWS,
    }
    return Shown("overview", values)


VIEWS = {"": overview}
