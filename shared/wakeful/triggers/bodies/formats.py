"""What each type of body gives as an input. XML stays text, since no one mapping to JSON keeps all of it."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import parse_qsl

from wakeful.errors import Refused, TooLarge
from wakeful.triggers.bodies.content import Content
from wakeful.values import Json, decode, encode, text_from

MAX_ITEMS = 100_000  # fields of a form, or lines of JSON: a sender waits while each is read

_JSON = re.compile(r".*[/+](x-)?json")
_JSON_LINES = re.compile(r".*[/+](x-)?(nd-?json|jsonl|json-?lines|json-seq)")


def parse(content: Content) -> Json:
    kind, start = content.kind, content.data.removeprefix(b"\xef\xbb\xbf").lstrip()[:1]
    if not start:
        return None
    if _JSON_LINES.fullmatch(kind):
        return _json_lines(_json_text(content))
    if _JSON.fullmatch(kind):
        return _json(_json_text(content))
    if kind != "text/plain" and start in b"{[":
        with suppress(Refused):  # JSON under no type, or under the form type that `curl -d` gives it
            return decode(_json_text(content))
    if kind.startswith("multipart/"):
        return _multipart(content)
    # `curl -d` gives this type to a sentence or to XML too.
    if kind == "application/x-www-form-urlencoded" and b"=" in content.data and start not in b"{[<":
        return _form(content)
    return content.plain


def _json_text(content: Content) -> str:
    """JSON is Unicode, and some clients call all that they send Latin-1. So a charset counts only if it is not."""
    with suppress(ValueError):
        return text_from(content.data, "surrogatepass")
    if (text := content.text) is None:
        rule = "its bytes are not UTF-8, nor text in a charset that its Content-Type names"
        raise Refused(f"The body is not JSON: {rule}. Send UTF-8, or name the charset.", code="not_json")
    return text


def _json(text: str) -> Json:
    try:
        return decode(text, "The body")
    except Refused as refusal:
        if refusal.code == "not_json" and text.lstrip().startswith("{"):
            with suppress(Refused):  # log shippers send their lines under JSON's own type
                return _json_lines(text)
        if refusal.code == "not_json":
            with suppress(Refused, ValueError, RecursionError):  # a sender's template pastes line breaks into strings
                encode(value := json.loads(text, strict=False))
                return value
        raise


def _json_lines(text: str) -> list[Json]:
    _check_count(text.strip().count("\n") + 1, "lines")
    lines = (line.strip("\x1e \t\r") for line in text.split("\n"))  # not `splitlines`: a string may hold U+2028
    return [decode(line, f"Line {number} of the body") for number, line in enumerate(lines, 1) if line]


def _form(content: Content) -> Json:
    _check_count(content.data.count(b"&") + 1, "fields")
    # Latin-1 keeps each byte as it is, so that a field which is not text spoils no other.
    pairs = parse_qsl(content.data.decode("latin-1"), keep_blank_values=True, encoding="latin-1")
    named = dict(pairs)
    inner = named.get("_charset_") or named.get("charset")  # where HTML's forms say it, and where PayPal does

    def read(escaped: str) -> Json:
        field = Content(escaped.encode("latin-1"), charset=content.charset or "utf-8")
        return (field._replace(charset=inner) if inner and field.text is None else field).plain

    decoded = [(read(name), read(value)) for name, value in pairs]
    if not all(isinstance(name, str) for name, _ in decoded):
        return content.plain
    fields = _gathered(decoded)
    return fields if (payload := _payload(fields)) is None else payload


def _multipart(content: Content) -> Json:
    from wakeful.triggers.bodies.multipart import fields_of  # not at the start of ingress

    fields = _gathered(fields_of(content))
    if isinstance(payload := _payload(fields), dict):  # Plex sends a picture beside it, with some events
        del fields["payload"]
        return fields | payload
    return fields


def _gathered(pairs: Iterable[tuple[str, Json]]) -> dict[str, Json]:
    found: dict[str, list[Json]] = {}
    for name, value in pairs:
        found.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in found.items()}


def _payload(fields: dict[str, Json]) -> Json:
    """How GitHub and Slack send JSON in a form."""
    if isinstance(payload := fields.get("payload"), str):
        with suppress(Refused):
            return decode(payload)
    return None


def _check_count(count: int, things: str) -> None:
    if count > MAX_ITEMS:
        raise TooLarge(f"The body has {count:,} {things}; the limit is {MAX_ITEMS:,}. Send fewer at a time.")
