"""Who may read, change and run what."""

from wakeful.client import ApiClient, Declined
from wakeful.control.console.viewing import Done, Form, Query, Shown, items
from wakeful.names import Handle
from wakeful.routes import Route


def permissions(api: ApiClient, query: Query) -> Shown:
    answer = None
    if query.get("agent") and query.get("scope"):
        try:
            answer = api.call(Route.CHECK_PERMISSION, agent=query["agent"], scope=query["scope"], rights="rwx")
        except Declined as refusal:
            answer = {"problem": str(refusal)}
    page = api.call(Route.LIST_PERMISSIONS, cursor=query.get("cursor"))
    return Shown("permissions", {"permissions": page, "agents": items(api, Route.LIST_AGENTS), "answer": answer})


def set_permission(api: ApiClient, form: Form) -> Done:
    wanted = {name: form.get(name, "").strip() for name in ("agent", "scope")}
    given = api.call(Route.SET_PERMISSION, **wanted, rights=form.get("rights", "").replace("\n", ""))
    rights = f"the rights {given['rights']}" if given["rights"] else "no rights"
    return Done(f"{Handle(given['agent']).short} now has {rights} on {given['scope']}.")


def unset_permission(api: ApiClient, form: Form) -> Done:
    """Either name may hold a slash, so they come as fields. In the path they only tell the forms apart."""
    gone = api.call(Route.UNSET_PERMISSION, agent=form.get("agent", ""), scope=form.get("scope", ""))
    return Done(f"{Handle(gone['agent']).short}'s permission on {gone['scope']} is removed.")


VIEWS = {"/permissions": permissions}
ACTIONS = {"/permissions": set_permission, "/permissions/.+/unset": unset_permission}
