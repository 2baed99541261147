"""One conversation, as a chat."""

from collections import defaultdict

from wakeful.client import ApiClient
from wakeful.control.api.http import Reply, respond
from wakeful.control.console.viewing import Done, Form, Query, Shown, idempotent, items
from wakeful.media import MAX_POSTED_BYTES, File
from wakeful.routes import Route
from wakeful.values import Json, decode

MESSAGES = 50


def conversation(api: ApiClient, query: Query, id: str) -> Shown:
    found = api.call(Route.GET_CONVERSATION, id, limit=MESSAGES, before=query.get("before"))
    asked = defaultdict(list)
    if any(each["runStatus"] in ("running", "waiting") for each in found["messages"]):
        for each in items(api, Route.LIST_APPROVALS, 200):
            asked[each["runId"]].append(each)
    values = {"conversation": found, "asked": asked, "most_bytes": MAX_POSTED_BYTES}
    return Shown("conversation", {**values, "page_size": MESSAGES})


def file(api: ApiClient, query: Query) -> Reply:
    """A message's, or a turn's. It downloads, unless it is asked for as a picture and its bytes say that it is one."""
    name = query.get("name", "")
    if "run" in query:
        reply = api.reply(Route.GET_ARTIFACT, query["run"], name)
    else:
        reply = api.reply(Route.GET_ATTACHMENT, query.get("conversation", ""), offset=query.get("offset"), name=name)
    found = File.from_base64(reply["body"]) if query.get("as") == "picture" else None
    if found and found.media_type.startswith("image/"):
        return respond(200, {"content-type": found.media_type, "cache-control": "private, max-age=600"}, found.data)
    return reply


@idempotent
def say(api: ApiClient, form: Form, conversation: str) -> Done:
    files = [decode(line, "A file") for line in form.get("files", "").splitlines()]
    text = form.get("text", "").replace("\r\n", "\n")
    if files and not text.strip():
        text = "(a file)" if len(files) == 1 else "(files)"
    posted = api.call(Route.POST_MESSAGE, conversation, text=text, key=form.get("key"), attachments=files or None)
    return Done(_why_unanswered(posted["firings"]))


def _why_unanswered(firings: list[Json]) -> str | None:
    if any(each["runId"] or each["reason"] == "answer" for each in firings):
        return None
    details = " ".join(each["detail"] or "" for each in firings)
    is_command = any(each["reason"] == "command" for each in firings)
    return details if is_command else f"Your message is posted, but no agent woke. {details}"


VIEWS = {"/conversations/(.+)": conversation, "/files": file}
ACTIONS = {"/conversations/(.+)/messages": say}
