"""The list of runs, and retrying or cancelling many of them."""

from collections import Counter
from collections.abc import Container
from time import monotonic

from wakeful.client import ApiClient, Declined
from wakeful.control.console.viewing import PAGE, Done, Form, Query, Shown, find
from wakeful.control.retrying import reason_to_leave
from wakeful.routes import Route, with_query
from wakeful.values import Json

AT_A_TIME = 200
SECONDS = 20  # for one form. The gateway gives up after 30
MAX_PAGES = 2  # of a search for them, each of which may take 10 s

_FILTERS = ("handle", "status", "search", "key", "since", "until", "removed")
_COMMANDS = {"retry": (Route.RETRY_RUN, "Retrying"), "cancel": (Route.CANCEL_RUN, "Cancelled")}


def runs(api: ApiClient, query: Query) -> Shown:
    filters = _filters(query)
    page = api.call(Route.LIST_RUNS, limit=PAGE, cursor=query.get("cursor"), **_asked(filters))
    return Shown("runs", {"runs": page, "filters": filters})


def review(api: ApiClient, query: Query) -> Shown:
    """What would be done to the runs that were ticked or, with `all`, to those that the filters find."""
    command, filters = query.get("all") or query.get("ticked", ""), _filters(query)
    if command not in _COMMANDS:
        raise Declined(400, "Choose runs in the list, and then Retry or Cancel.")
    found: list[Json] = []
    more = False
    if "all" in query:
        asked = _asked({**filters, "status": filters["status"] or ("failed" if command == "retry" else "unfinished")})
        for number, page in enumerate(api.pages(Route.LIST_RUNS, limit=AT_A_TIME, **asked), 1):
            found, more = found + page["items"], bool(page["cursor"])
            if number == MAX_PAGES or sum(not _reason_to_leave(command, run, ()) for run in found) >= AT_A_TIME:
                break
    else:
        ticked = [name.removeprefix("run-") for name in query if name.startswith("run-")][:PAGE]
        found = [run for id in ticked if (run := find(api, Route.GET_RUN, id, journal="false"))]
    ids = {run["id"] for run in found}
    reasons = [(run, _reason_to_leave(command, run, ids)) for run in found]
    # Newest first for a cancel, so that no run is let into its lane by the end of the one before it.
    chosen = sorted((run for run, why in reasons if not why), key=lambda run: run["id"], reverse=command == "cancel")
    values = {
        "command": command,
        "chosen": chosen,
        "counts": Counter(run["handle"] for run in chosen).most_common(),
        "left": [(run, why) for run, why in reasons if why],
        "more": more,
        "filters": filters,
    }
    return Shown("runs_review", values)


def act_on_many(api: ApiClient, form: Form) -> Done:
    if form.get("command") not in _COMMANDS:
        raise Declined(400, "Nothing was done. Use one of the buttons.")
    (route, verb), ids = _COMMANDS[form["command"]], form.get("ids", "").split()
    done: Counter[str] = Counter()
    refusals, deadline = [], monotonic() + SECONDS
    for id in ids:
        if monotonic() > deadline:
            refusals.append("Time ran out. Choose them again.")
            break
        try:
            done[api.call(route, id)["handle"]] += 1
        except Declined as refusal:  # it has changed since it was listed, or is not this viewer's to change
            if refusal.status >= 500:
                raise
            refusals.append(str(refusal))
    counted = ", ".join(f"{count:,} run{'s' * (count > 1)} of {handle}" for handle, count in done.most_common(5))
    notice = f"{verb} {counted}{' and others' if len(done) > 5 else ''}." if done else "No run was changed."
    if refusals:
        notice += f" {len(ids) - done.total():,} left alone: {refusals[-1]}"
    return Done(notice, with_query("/runs", **{name: form.get(f"of-{name}") for name in _FILTERS}))


def _filters(query: Query) -> dict[str, str | None]:
    return {name: query.get(name, "").strip() or None for name in _FILTERS}


def _asked(filters: dict[str, str | None]) -> dict[str, str | None]:
    """To find those of removed automations too, the API must look through all runs."""
    return {**filters, "removed": None, "current": None if filters["removed"] else "true"}


def _reason_to_leave(command: str, run: Json, together: Container[str]) -> str | None:
    if command == "retry":
        return reason_to_leave(run) if run["error"] else f"It is {run['status']}, so there is nothing to retry."
    if run["endedAt"]:
        return "It has ended."
    return "It is cancelled with its parent." if run["parentRunId"] in together else None


VIEWS = {"/runs": runs, "/runs/many/review": review}
ACTIONS = {"/runs/many/act": act_on_many}
