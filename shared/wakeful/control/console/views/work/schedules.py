"""Schedules and tasks."""

from wakeful.client import ApiClient
from wakeful.control.console.viewing import PAGE, Done, Form, Query, Shown, items, json_in
from wakeful.names import Handle
from wakeful.routes import Route, with_query
from wakeful.values import Json


def schedules(api: ApiClient, query: Query) -> Shown:
    filters = {"handle": query.get("handle"), "deleted": query.get("deleted")}
    values = {
        "schedules": api.call(Route.LIST_SCHEDULES, limit=PAGE, cursor=query.get("cursor"), **filters),
        "filters": filters,
    }
    return Shown("schedules", values)


def new_schedule(api: ApiClient, query: Query) -> Shown:
    sound = [Handle(each["handle"]) for each in items(api, Route.LIST_AUTOMATIONS) if each["enabled"]]
    return Shown("schedule_new", {"handles": sound})


def create(api: ApiClient, form: Form) -> Done:
    def given(name: str) -> str | None:
        return form.get(name, "").strip().replace("\r\n", "\n") or None

    handle = Handle(form.get("handle", ""))
    what = {"agent" if handle.is_agent else "run": handle, "instruction": given("instruction") or ""}
    when = {name: given(name) for name in ("cronExpression", "runAt", "timezone", "on")}
    values = {"input": json_in(form, "input", "The input"), "match": json_in(form, "match", "The match")}
    made = api.call(Route.CREATE_SCHEDULE, title=given("title"), **what, **when, **values)
    return Done(f"{_named(made)} is scheduled: {made['description']}.", with_query("/schedules", handle=handle))


def pause(api: ApiClient, form: Form, name: str) -> Done:
    return Done(f"Paused {_subject(name, api.call(Route.PAUSE_SCHEDULE, name)['items'])}.")


def resume(api: ApiClient, form: Form, name: str) -> Done:
    found = api.call(Route.RESUME_SCHEDULE, name)["items"]
    resumed, kept = [each for each in found if not each["paused"]], [each for each in found if each["paused"]]
    sentences = [f"Resumed {_subject(name, resumed)}."] if resumed else []
    sentences += [f"Still paused, having been paused separately: {_subject(name, kept)}."] if kept else []
    return Done(" ".join(sentences))


def delete(api: ApiClient, form: Form, name: str) -> Done:
    return Done(f"Deleted {_subject(name, api.call(Route.DELETE_SCHEDULE, name)['items'])}.")


def backfill(api: ApiClient, form: Form, name: str) -> Done:
    slots = api.call(Route.BACKFILL, name, **{end: form.get(end, "").strip() for end in ("from", "to")})["items"]
    skipped = [each for each in slots if each["outcome"] != "started"]
    why = f" The first of the others: {skipped[0]['detail']}" if skipped else ""
    return Done(f"Started {len(slots) - len(skipped)} of the {len(slots)} slots of {name} in that time.{why}")


def _subject(name: str, found: list[Json]) -> str:
    return _named(found[0]) if len(found) == 1 else f"{len(found)} schedules of {name}"


def _named(schedule: Json) -> str:
    return f"“{schedule['title'] or schedule['description']}” of {schedule['handle']}"


VIEWS = {"/schedules": schedules, "/schedules/new": new_schedule}
ACTIONS = {
    "/schedules": create,
    "/schedules/(.+)/pause": pause,
    "/schedules/(.+)/resume": resume,
    "/schedules/(.+)/delete": delete,
    "/schedules/(.+)/backfill": backfill,
}
