"""Fitting a request into a model's context: by `contextTokens` beforehand, and by the server's refusals afterwards."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

from wakeful.agents.marking import LEFT_OUT, bounded, shortened
from wakeful.agents.models import files
from wakeful.agents.models.messages import Message, ModelRequest

BYTES_A_TOKEN = 3  # English has about four, and JSON, code and Chinese about three
_KEPT = 2 / 3  # of a request that was refused. Few refusals say by how much it was over, and none is billed
_LEAST_CAP = 1024  # tokens: a longer reply may have met its provider's own limit
_CUTS = (32_000, 16_000, 12_000, 8_000, 6_000, 4_000, 3_000, 2_000, 1_000, 500)  # characters

# Servers share no code for it, so it is known by its subject and a word of excess, in either order.
_SUBJECT = (
    r"context|prompt|\binputs?\b|conversation|\bmessages\b|\b(sequence|model|seq) len|token (count|limit)|of tokens"
)
_EXCESS = r"exceed|overflow|too (long|large|big|many tokens)|(longer|larger|greater|more) than"
_TOO_LONG = re.compile(
    rf"({_SUBJECT}).{{0,80}}({_EXCESS})|({_EXCESS}).{{0,80}}({_SUBJECT})|too many (\w+ )?tokens"
    r"|max(imum)? (context|prompt|input) (length|size|window|tokens)|context length (is|of) only|reduce the length"
    r"|range of input length|tokens.{0,40}must (be <=|have less than)|tokens in request more than"
    r"|上下文|超长|超过最大长度",
    re.IGNORECASE,
)
_TOO_LARGE = re.compile(r"(request|payload|body) (entity |is )?too large", re.IGNORECASE)
_BUSY = re.compile(r"rate limit|throttl|quota|please wait|per (minute|day)|deadline|timed? ?out", re.IGNORECASE)


def is_too_long(status: int, body: object) -> bool:
    """Whether an error says that a shorter request would do. One that is over a whole minute's allowance does."""
    words = re.sub(r"\"\w+\":|_", " ", json.dumps(body, ensure_ascii=False, default=str)[:5_000])
    if status == 413 or _TOO_LARGE.search(words):
        return True
    return status not in (401, 402, 403, 429) and not _BUSY.search(words) and bool(_TOO_LONG.search(words))


def room_after(request: ModelRequest, max_tokens: int) -> int | None:
    """In tokens, if a reply was cut off far short of `max_tokens`: the server took a prompt that left it no room.

    That is a guess, so only history gives way to it.
    """
    reply = request.cut_off
    if reply is None or reply.estimated or reply.output_tokens >= min(max_tokens // 2, _LEAST_CAP):
        return None
    return max(reply.input_tokens // 2, math.ceil(_size(_without(request, request.earlier)) / BYTES_A_TOKEN))


def attempts(request: ModelRequest, tokens: int | None) -> Iterator[ModelRequest]:
    """The fullest form that seems to fit in `tokens`, then ever shorter ones. The last is the shortest there is.

    That one is offered even if it seems too long, since only the server can count.
    """
    room = float("inf") if tokens is None else tokens * BYTES_A_TOKEN
    offered = None
    wordy = _forms(files.described(request)) if any(files.of(request)) else ()
    for form in chain(_forms(request), wordy):
        if (size := _size(form)) <= room:
            yield replace(form, messages=joined(form.messages))
            offered, room = size, size * _KEPT
    if offered is None or size < offered:
        yield replace(form, messages=joined(form.messages))


def _forms(request: ModelRequest) -> Iterable[ModelRequest]:
    """Earlier messages go first, from the oldest, and then data is cut. What is asked, and every call, stays."""
    without, earlier = partial(_without, request), request.earlier
    return chain(map(without, range(earlier + 1)), (_cut(without(earlier), limit) for limit in _CUTS))


def _without(request: ModelRequest, count: int) -> ModelRequest:
    messages = [Message(role="user", text=LEFT_OUT), *request.messages[count:]]
    return replace(request, messages=messages) if count else request


def _cut(request: ModelRequest, limit: int) -> ModelRequest:
    def cut(message: Message) -> Message:
        text = (bounded if message.role == "assistant" else shortened)(message.text, limit)
        results = [each.model_copy(update={"content": shortened(each.content, limit)}) for each in message.tool_results]
        return message.model_copy(update={"text": text, "tool_results": results})

    return replace(request, system=shortened(request.system, limit), messages=[*map(cut, request.messages)])


def _size(request: ModelRequest) -> int:
    """In bytes, with a few tokens for the marks around each message."""
    texts = [request.system, str(request.schema or ""), *(tool.model_dump_json() for tool in request.tools)]
    for message in request.messages:
        texts += [message.text, *(str(call.args) for call in message.tool_calls)]
        texts += [*(result.content for result in message.tool_results), *(each.text for each in message.reasoning)]
    attached = sum(each.tokens for each in files.of(request)) * BYTES_A_TOKEN
    return attached + sum(len(text.encode(errors="replace")) + 4 * BYTES_A_TOKEN for text in texts)


def joined(messages: Iterable[Message]) -> list[Message]:
    """Roles must alternate, so neighbouring texts of one role become one message."""
    result: list[Message] = []
    for message in messages:
        if result and result[-1].role == message.role and not (result[-1].tool_calls or message.tool_results):
            last = result.pop()
            text = "\n\n".join(filter(None, (last.text, message.text)))
            both = {"text": text, "tool_results": last.tool_results, "files": [*last.files, *message.files]}
            message = message.model_copy(update=both)
        result.append(message)
    return result
