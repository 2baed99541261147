"""Approvals and questions, and deciding them."""

from wakeful.client import ApiClient, Declined
from wakeful.control.console.viewing import INBOX, Done, Form, Query, Shown, idempotent
from wakeful.control.pages.approval import outcome_of
from wakeful.names import Handle
from wakeful.routes import Route
from wakeful.values import Json

_DECISIONS: dict[str, tuple[Route, Json]] = {
    "approve": (Route.APPROVE, {}),
    "always": (Route.APPROVE, {"always": True}),
    "answer": (Route.ANSWER, {}),
    "deny": (Route.DENY, {}),
    **{outcome: (Route.RESOLVE, {"as": outcome}) for outcome in ("done", "retry", "fail")},
}
_NOTICES = {
    "approve": "Approved",
    "always": "Approved, for now and later,",
    "answer": "Answered",
    "deny": "Denied",
    **dict.fromkeys(("done", "retry", "fail"), "Settled"),
}


def approvals(api: ApiClient, query: Query) -> Shown:
    return Shown("approvals", {"approvals": api.call(Route.LIST_APPROVALS, limit=INBOX, cursor=query.get("cursor"))})


def approval(api: ApiClient, query: Query, id: str) -> Shown:
    return Shown("approval", {"approval": api.call(Route.GET_APPROVAL, id)})


@idempotent
def decide(api: ApiClient, form: Form, id: str) -> Done:
    decision = form.get("decision", "")
    if decision not in _DECISIONS:
        raise Declined(400, "Nothing was decided. Use one of the buttons.")
    route, body = _DECISIONS[decision]
    if field := {"answer": "text", "deny": "reason"}.get(decision):
        body = {field: form.get("text", "").replace("\r\n", "\n")}
    try:
        closed = api.call(route, id, **body)
    except Declined as refusal:
        if refusal.status != 409:
            raise
        closed = api.call(Route.GET_APPROVAL, id)
        if closed["status"] != decision or decision == "answer":  # another answer may have had other words
            raise Declined(409, f"Your answer to {_subject(closed)} came too late. {outcome_of(closed)}") from None
    return Done(f"{_NOTICES[decision]} {_subject(closed)}.")


def _subject(approval: Json) -> str:
    what = "question" if approval["kind"] in ("question", "ask") else f"call of {approval['tool']}"
    return f"{Handle(approval['agent']).short}'s {what}"


VIEWS = {"/approvals": approvals, "/approvals/([^/]+)": approval}
ACTIONS = {"/approvals/([^/]+)": decide}
