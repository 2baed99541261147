"""Machines' leases, what was changed on them, and releasing one."""

from wakeful.client import ApiClient
from wakeful.control.console.viewing import PAGE, Done, Form, Query, Shown, find
from wakeful.routes import Route

RUNS = 5  # the latest that used it, whose changes are shown
CHANGES = 20
_CHANGING = ("repo_push", "machine_edit", "machine_write")


def machines(api: ApiClient, query: Query) -> Shown:
    return Shown("machines", {"leases": api.call(Route.LIST_MACHINES, limit=PAGE, cursor=query.get("cursor"))})


def machine(api: ApiClient, query: Query, id: str) -> Shown:
    lease = api.call(Route.GET_MACHINE, id)
    recent = api.call(Route.LIST_RUNS, handle=lease["handle"], limit=PAGE)["items"]
    ids = dict.fromkeys([lease["runId"], *(run["id"] for run in recent if id in run.get("machines", ()))])
    runs = [run for each in list(ids)[:RUNS] if (run := find(api, Route.GET_RUN, each))]
    changes = [
        (run, node)
        for run in runs
        for node in reversed(run["nodes"])
        if node["kind"] == "tool" and node["name"] in _CHANGING and node["args"].get("machine") == lease["machine"]
    ]
    return Shown("machine", {"lease": lease, "runs": runs, "changes": changes[:CHANGES]})


def release(api: ApiClient, form: Form, id: str) -> Done:
    return Done(
        f"The machine {api.call(Route.RELEASE_MACHINE, id)['machine']} is being saved and stopped.", "/machines"
    )


VIEWS = {"/machines": machines, "/machines/([^/]+)": machine}
ACTIONS = {"/machines/([^/]+)/release": release}
