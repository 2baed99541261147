"""The project's health, and a checkup that tries its parts from a worker.

A request cannot wait for the probes, so the page's address lists their runs, and the page shows each as it ends.
"""

from wakeful.client import ApiClient, Declined
from wakeful.control.console.viewing import Done, Form, Query, Shown, find
from wakeful.routes import Route, with_query

MAX_PROBES = 100


def doctor(api: ApiClient, query: Query) -> Shown:
    runs = (find(api, Route.GET_RUN, id) for id in query.get("runs", "").split()[:MAX_PROBES])
    return Shown("doctor", {"status": api.call(Route.GET_STATUS), "probes": list(filter(None, runs))})


def begin(api: ApiClient, form: Form) -> Done:
    checkup = api.call(Route.BEGIN_CHECKUP)
    subjects = {
        "isolated": [None],
        "secrets": [None],
        "oauth": checkup["oauth"],
        "mcp": checkup["mcpServers"],
        "machine": checkup["machines"],
        "model": checkup["models"] if form.get("models") else [],
        "channel": checkup["channels"] if form.get("channels") else [],
    }
    admitted = [
        api.call(Route.START_PROBE, checkup["id"], name=name, subject=subject)
        for name in subjects
        for subject in subjects[name]
    ]
    if refused := next((each["firing"]["detail"] for each in admitted if each["runId"] is None), None):
        api.call(Route.END_CHECKUP, checkup["id"])
        raise Declined(409, f"The checkup could not start: {refused}")
    return Done(path=with_query("/doctor", checkup=checkup["id"], runs=" ".join(each["runId"] for each in admitted)))


def end(api: ApiClient, form: Form, id: str) -> Done:
    api.call(Route.END_CHECKUP, id)
    return Done("The checkup has ended, and its runs are removed.", "/doctor")


VIEWS = {"/doctor": doctor}
ACTIONS = {"/doctor": begin, "/doctor/([^/]+)/end": end}
