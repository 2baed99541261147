"""Bytes with their declared type: a whole body, or one field of a form. No encoding is guessed."""

import base64
import re
from email.message import Message
from typing import NamedTuple, Self

from wakeful.media import File, codec_of
from wakeful.values import Json

_BINARY = re.compile(r"(audio|font|image|video)/.*|application/(x-)?(cbor|gzip|msgpack|pdf|protobuf|tar|zip)")
_REPEATED = re.compile(r"\A([^,]+),\s*\1\Z")  # a header that was set twice arrives joined


class Content(NamedTuple):
    data: bytes
    kind: str = "text/plain"
    charset: str | None = None
    boundary: str | None = None

    @classmethod
    def of(cls, content_type: str | None, data: bytes) -> Self:
        header = Message()
        header["content-type"] = _REPEATED.sub(r"\1", content_type or "application/octet-stream")
        return cls(data, header.get_content_type(), header.get_content_charset(), header.get_boundary())

    @property
    def text(self) -> str | None:
        """None unless it is text as declared, so that nothing is ever damaged."""
        file = File(self.data, self.kind)
        if (_BINARY.fullmatch(self.kind) and not file.is_textual) or (self.charset and not codec_of(self.charset)):
            return None
        # XML's own word comes last, since .NET writes "utf-16" there whatever it then sends.
        text = file.text(self.charset)
        return file.own_text if text is None and not self.charset else text

    @property
    def plain(self) -> Json:
        """Its text, or else its bytes."""
        return {"base64": base64.b64encode(self.data).decode()} if (text := self.text) is None else text
