"""What views and actions are written with."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from wakeful.client import ApiClient, Declined
from wakeful.routes import Route
from wakeful.values import Json, decode

Query = Mapping[str, str]
Form = Mapping[str, str]  # a field that was sent several times, as checkboxes are, has a line for each

PAGE = 40
STRIP = 14  # outcomes beside an automation
INBOX = 20
MAX_PAGES = 10


class Shown(NamedTuple):
    template: str
    values: dict[str, Any]


class Done(NamedTuple):
    notice: str | None = None  # a sentence that names its subject, which the next page shows for a moment
    path: str | None = None  # where to go, if not back
    secret: Json = None  # what the next page alone shows, as `done.secret`: a new token


Action = Callable[..., Done]
IDEMPOTENT: set[Action] = set()


def idempotent(action: Action) -> Action:
    """For an action that the API takes only once, as it does with the form's `key`. It is safe to try again."""
    IDEMPOTENT.add(action)
    return action


def inbox(api: ApiClient) -> Any:
    return api.call(Route.LIST_APPROVALS, limit=INBOX)


def find(api: ApiClient, route: Route, *names: str, **query: Any) -> Any:
    """None for what is gone, or hidden from this agent: the rest of the page is still worth showing."""
    try:
        return api.call(route, *names, **query)
    except Declined as error:
        if error.status in (403, 404):
            return None
        raise


def items(api: ApiClient, route: Route, most: int = 500, **query: Any) -> list[Any]:
    return api.items(route, most=most, max_pages=MAX_PAGES, limit=most, **query)


def number_in(query: Query, name: str, default: int) -> int:
    if not re.fullmatch("[0-9]{1,11}", given := query.get(name, str(default))):
        raise Declined(400, f"The address has {given!r:.80} for its {name}. Give a whole number.")
    return int(given)


def json_in(form: Form, name: str, subject: str) -> Json:
    return decode(text, subject) if (text := form.get(name, "").strip()) else None


def schedules_by_handle(api: ApiClient) -> dict[str, list[Any]]:
    by_handle = defaultdict(list)
    for each in items(api, Route.LIST_SCHEDULES):
        if each["enabled"]:
            by_handle[each["handle"]].append(each)
    return by_handle


def started(admitted: Json) -> Done:
    if admitted["runId"] is None:
        firing = admitted["firing"]
        raise Declined(409, f"No run was started: {firing['detail'] or firing['reason']}")
    return Done(path=f"/runs/{admitted['runId']}")
