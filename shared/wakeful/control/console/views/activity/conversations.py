"""The list of conversations."""

import re

from wakeful.client import ApiClient
from wakeful.control.console.viewing import PAGE, Done, Form, Query, Shown, items
from wakeful.names import Handle
from wakeful.routes import Route, segment
from wakeful.text import shortened
from wakeful.values import Json


def conversations(api: ApiClient, query: Query) -> Shown:
    sound = (Handle(each["handle"]) for each in items(api, Route.LIST_AUTOMATIONS) if not each["faults"])
    bots = [handle for handle in sound if handle.is_agent]
    page = api.call(Route.LIST_CONVERSATIONS, order="activity", limit=PAGE, cursor=query.get("cursor"))
    return Shown("conversations", {"conversations": page, "bots": bots, "topic_of": _topic_of})


def _topic_of(conversation: Json) -> str:
    """What tells it from its handle's others: a name such as `heartbeat`, or in place of a bare id, its first words."""
    suffix: str = conversation["id"].partition("~")[2]
    return shortened(conversation["opening"] or "", 80) if re.search("[0-9a-z]{26}", suffix) else suffix


def start_conversation(api: ApiClient, form: Form) -> Done:
    started = api.call(Route.CREATE_CONVERSATION, agents=[form.get("agent", "")])
    return Done(path=f"/conversations/{segment(started['id'])}")


VIEWS = {"/conversations": conversations}
ACTIONS = {"/conversations": start_conversation}
