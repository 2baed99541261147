"""What the project needs to reach other services: secrets, sign-ins and channels."""

from wakeful.client import ApiClient
from wakeful.control.console.viewing import Done, Form, Query, Shown, items
from wakeful.routes import Route


def secrets(api: ApiClient, query: Query) -> Shown:
    values = {"missing": api.call(Route.GET_STATUS)["missingSecrets"], "sign_ins": items(api, Route.LIST_SIGN_INS)}
    return Shown("secrets", values)


def set_secret(api: ApiClient, form: Form, name: str = "") -> Done:
    """As on the command line, a line ending that was copied along is not part of the value."""
    name, value = name or form.get("name", "").strip(), form.get("value", "").replace("\r\n", "\n").rstrip("\n")
    api.call(Route.SET_SECRET, name, value=value)
    return Done(f"The secret {name} is set.")


def begin_sign_in(api: ApiClient, form: Form, name: str) -> Done:
    return Done(path="/secrets", secret={"name": name, **api.call(Route.BEGIN_SIGN_IN, name)})


def finish_sign_in(api: ApiClient, form: Form, name: str) -> Done:
    done = api.call(Route.FINISH_SIGN_IN, name, ticket=form.get("ticket", ""), address=form.get("address", ""))
    ends = f" It gave no refresh token, so this ends at {done['endsAt']}." if done["endsAt"] else ""
    return Done(f"Signed in to {name}.{ends}")


def end_sign_in(api: ApiClient, form: Form, name: str) -> Done:
    api.call(Route.END_SIGN_IN, name)
    return Done(f"Signed out of {name}.")


def connect_channel(api: ApiClient, form: Form) -> Done:
    return Done(path="/secrets", secret=api.call(Route.CONNECT_CHANNEL, form.get("channel", "").strip()))


VIEWS = {"/secrets": secrets}
ACTIONS = {
    "/secrets": set_secret,
    "/secrets/([^/]+)": set_secret,
    "/connections/([^/]+)/begin": begin_sign_in,
    "/connections/([^/]+)/finish": finish_sign_in,
    "/connections/([^/]+)/end": end_sign_in,
    "/channels": connect_channel,
}
