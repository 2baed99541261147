"""The fields of a multipart body. Importing this imports python-multipart."""

import base64
import quopri
import re
from collections.abc import Iterator
from contextlib import contextmanager
from email.message import Message
from email.utils import collapse_rfc2231_value

from python_multipart import MultipartParser

from wakeful.errors import Refused, TooLarge
from wakeful.triggers.bodies.content import Content
from wakeful.values import Json

MAX_PARTS = 1_000


def fields_of(content: Content) -> Iterator[tuple[str, Json]]:
    with _refusing():
        for name, headers, data in parts_of(content):
            yield name, _value(headers, data, content.charset)


def parts_of(content: Content) -> Iterator[tuple[str, Message, bytes]]:
    """A part without a name, as in multipart/mixed, is named by its place."""
    with _refusing():
        for place, (headers, data) in enumerate(_Parts(content).found):
            yield collapse_rfc2231_value(headers.get_param("name", str(place), "content-disposition")), headers, data


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except ValueError:  # the library's errors are of this type too
        raise Refused(
            "The body is not whole multipart data. Its Content-Type must name its boundary, and it must end with the "
            "closing boundary.",
            code="not_multipart",
        ) from None


def _value(headers: Message, data: bytes, charset: str | None) -> Json:
    match headers.get("content-transfer-encoding", "").lower():
        case "base64":
            data = base64.b64decode(data)
        case "quoted-printable":
            data = quopri.decodestring(data)
    part = Content.of(headers.get("content-type"), data)
    if (filename := headers.get_filename()) is None:
        return part._replace(charset=part.charset or charset).plain
    held = part.plain
    return {"filename": filename, "contentType": part.kind, **({"text": held} if isinstance(held, str) else held)}


def _framed(content: Content) -> bytes:
    """As the parser takes it: with no preamble, and with CRLF around the parts, where a shell script writes LF."""
    boundary = f"--{content.boundary}".encode()
    data = content.data[content.data.index(boundary) :]
    if not data.startswith(boundary + b"\n"):
        return data
    frame = rb"(?:\A|\n)%b(?:--|\n(?:.+\n)*+\n?)" % re.escape(boundary)  # a boundary, and the headers after it
    return re.sub(frame, lambda found: found[0].replace(b"\n", b"\r\n"), data, count=MAX_PARTS + 2)


class _Parts:
    """Gathers what the parser hands over piece by piece."""

    def __init__(self, content: Content) -> None:
        self.found: list[tuple[Message, bytes]] = []
        self._headers, self._ended = Message(), False
        self._name, self._value, self._data = bytearray(), bytearray(), bytearray()
        parser = MultipartParser(
            content.boundary or "",
            {
                "on_header_field": lambda data, start, end: self._name.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
                "on_part_data": lambda data, start, end: self._data.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_part_end": self._end_part,
                "on_end": self._end,
            },
        )
        parser.write(_framed(content))
        if not self._ended:
            raise ValueError("cut short")

    def _end_header(self) -> None:
        self._headers[self._name.decode("latin-1")] = self._value.decode(errors="backslashreplace")
        self._name.clear()
        self._value.clear()

    def _end_part(self) -> None:
        if len(self.found) == MAX_PARTS:
            raise TooLarge(f"The body has over {MAX_PARTS:,} parts. Send fewer at a time.")
        self.found.append((self._headers, bytes(self._data)))
        self._headers = Message()
        self._data.clear()

    def _end(self) -> None:
        self._ended = True
