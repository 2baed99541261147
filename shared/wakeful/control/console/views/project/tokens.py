"""The ways in: the API's tokens, and the console's links and sessions."""

from wakeful.client import ApiClient
from wakeful.control.console.viewing import Done, Form, Query, Shown, items
from wakeful.names import Handle
from wakeful.routes import Route


def tokens(api: ApiClient, query: Query) -> Shown:
    logins = sorted(items(api, Route.LIST_LOGINS), key=lambda each: each["createdAt"], reverse=True)
    values = {"tokens": items(api, Route.LIST_TOKENS), "logins": logins, "agents": items(api, Route.LIST_AGENTS)}
    return Shown("tokens", values)


def create_token(api: ApiClient, form: Form) -> Done:
    wanted = {"name": form.get("name", "").strip(), "scope": form.get("scope", "read"), "agent": form.get("agent")}
    made = api.call(Route.CREATE_TOKEN, **wanted)
    return Done(path="/tokens", secret={"what": f"The token {made['name']}", "text": made["token"]})


def revoke_token(api: ApiClient, form: Form, name: str) -> Done:
    api.call(Route.REVOKE_TOKEN, name)
    return Done(f"The token {name} is revoked.")


def create_login(api: ApiClient, form: Form) -> Done:
    what = "A link that signs one browser in as you, within 10 minutes"
    return Done(path="/tokens", secret={"what": what, "text": api.call(Route.CREATE_LOGIN)["url"]})


def end_login(api: ApiClient, form: Form, id: str) -> Done:
    ended = api.call(Route.END_LOGIN, id)
    return Done(f"{Handle(ended['agent']).short}'s {ended['kind']} {id} has ended.")


VIEWS = {"/tokens": tokens}
ACTIONS = {
    "/tokens": create_token,
    "/tokens/([^/]+)/revoke": revoke_token,
    "/logins": create_login,
    "/logins/([^/]+)/end": end_login,
}
