"""One run, and what an operator can do to it."""

from wakeful.catalog.faults import shown
from wakeful.client import ApiClient
from wakeful.control.api.http import Reply
from wakeful.control.console.viewing import Done, Form, Query, Shown, items, number_in, started
from wakeful.control.console.waterfall import ROWS, Row, Waterfall, attempts
from wakeful.routes import Route, segment
from wakeful.values import Json

CHILDREN = 100
LOG_LINES = 200

_COMMANDS: dict[str, tuple[Route, Json, str]] = {
    "cancel": (Route.CANCEL_RUN, {}, "is cancelled"),
    "retry": (Route.RETRY_RUN, {}, "is being retried"),
    "force": (Route.RETRY_RUN, {"force": True}, "is being retried"),
    "pin": (Route.PIN_RUN, {}, "is pinned, so it stays in history"),
    "unpin": (Route.UNPIN_RUN, {}, "is no longer pinned"),
}


def run(api: ApiClient, query: Query, id: str) -> Shown:
    found = api.call(Route.GET_RUN, id)
    waterfall, nodes = Waterfall(found, query.get("unfold")), found["nodes"]
    first = number_in(query, "row", waterfall.opening())
    rows = waterfall.rows[first : first + ROWS]
    _fill_in(api, id, rows)
    has_children = any(node["childRunId"] or node["kind"] == "start" for node in nodes)
    pending = items(api, Route.LIST_APPROVALS, 100) if found["status"] == "waiting" else []
    first_line = number_in(query, "line", max(len(found["logs"]) - LOG_LINES, 0))
    values = {
        "run": found,
        "attempts": attempts(found),
        "culprit": next(
            (row for row in reversed(waterfall.rows) if row.kind == "call" and _is_to_blame(found, row)), None
        ),
        "rows": rows,
        "row_span": (first, ROWS, len(waterfall.rows)),
        "lines": found["logs"][first_line : first_line + LOG_LINES],
        "line_span": (first_line, LOG_LINES, len(found["logs"])),
        "children": has_children and api.call(Route.LIST_CHILDREN, id, limit=CHILDREN, cursor=query.get("child")),
        "approvals": [each for each in pending if each["runId"] == id],
        "attached": _attached(found),
    }
    return Shown("run", values)


def _is_to_blame(run: Json, row: Row) -> bool:
    """For the run's failure, or for its wait: a call that is to be tried again keeps its last error meanwhile."""
    if not (error := row.node["error"]) or row.node["kind"] in ("map", "race"):
        return False
    return row.status == "waiting" or bool(run["error"] and error["message"].rstrip(".") in run["error"]["message"])


def _attached(run: Json) -> list[str]:
    """The files of the message that a turn answers."""
    files = (
        run["input"].get("artifacts", ())
        if run["trigger"]["kind"] == "message" and isinstance(run["input"], dict)
        else ()
    )
    return [each["name"] for each in files]


def _fill_in(api: ApiClient, id: str, rows: list[Row]) -> None:
    """A long run's detail leaves out its later values."""
    if abridged := {row.node["seq"]: row for row in rows if row.node and row.node.get("abridged")}:
        for node in api.call(Route.LIST_NODES, id, limit=500, cursor=min(abridged) - 1)["items"]:
            if row := abridged.get(node["seq"]):
                row.node = node


def run_file(api: ApiClient, query: Query, id: str) -> Reply:
    reply = api.reply(Route.GET_RUN, id)
    reply["headers"]["content-disposition"] = f'attachment; filename="run-{segment(id)}.json"'
    return reply


def artifact(api: ApiClient, query: Query, id: str) -> Reply:
    """The name is in the query, since a browser would resolve a `..` in the path."""
    return api.reply(Route.GET_ARTIFACT, id, query.get("name", "?"))


def rerun(api: ApiClient, form: Form, id: str) -> Done:
    return started(api.call(Route.RERUN, id))


def replay(api: ApiClient, form: Form, id: str) -> Done:
    replayed = api.call(Route.REPLAY_RUN, id)
    if replayed["status"] in ("waiting", "stopped"):
        outcome = "gets as far as " + ", ".join(replayed["newCalls"][-1:] or ["a call that has no answer yet"])
    elif error := replayed["error"]:
        outcome = f"fails {'as it did' if replayed['same'] else 'otherwise'}: {shown(error['message'], 200)}"
    else:
        outcome = (
            "ends as it did" if replayed["same"] else f"succeeds, with the output {shown(replayed['output'], 200)}"
        )
    return Done(f"With today's code, this run of {replayed['handle']} {outcome}. Nothing was changed.")


def command_run(api: ApiClient, form: Form, id: str, command: str) -> Done:
    route, body, outcome = _COMMANDS[command]
    return Done(f"This run of {api.call(route, id, **body)['handle']} {outcome}.")


VIEWS = {"/runs/([^/]+)": run, "/runs/([^/]+)/json": run_file, "/runs/([^/]+)/artifact": artifact}
ACTIONS = {
    "/runs/([^/]+)/rerun": rerun,
    "/runs/([^/]+)/replay": replay,
    "/runs/([^/]+)/(cancel|retry|force|pin|unpin)": command_run,
}
