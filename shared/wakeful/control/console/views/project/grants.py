"""What "Always allow" has allowed, and taking it back."""

from wakeful.client import ApiClient
from wakeful.control.console.viewing import PAGE, Done, Form, Query, Shown
from wakeful.names import Handle
from wakeful.routes import Route


def grants(api: ApiClient, query: Query) -> Shown:
    return Shown("grants", {"grants": api.call(Route.LIST_GRANTS, limit=PAGE, cursor=query.get("cursor"))})


def revoke(api: ApiClient, form: Form, id: str) -> Done:
    grant = api.call(Route.REVOKE_GRANT, id)
    return Done(f"{Handle(grant['agent']).short} must ask again before such a call of {grant['tool']}.")


VIEWS = {"/grants": grants}
ACTIONS = {"/grants/([^/]+)/revoke": revoke}
