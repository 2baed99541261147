"""A stream from any offset, such as a run's or an approval's history."""

from wakeful.client import ApiClient
from wakeful.control.console.viewing import Query, Shown, number_in
from wakeful.routes import Route

ENTRIES = 100


def stream(api: ApiClient, query: Query, name: str) -> Shown:
    offset = number_in(query, "offset", 1)
    entries = api.call(Route.READ_STREAM, name, offset=offset, limit=ENTRIES)
    return Shown("stream", {"name": name, "offset": offset, "entries": entries})


VIEWS = {"/streams/(.+)": stream}
