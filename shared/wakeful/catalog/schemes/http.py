"""A request from outside, and its reply."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from wakeful.catalog.matching import lookup
from wakeful.values import Json


@dataclass(frozen=True)
class Request:
    headers: Mapping[str, str]  # names in lower case
    body: bytes  # as received
    received_at: datetime | None = None  # by the gateway, and so before a cold start
    query: Mapping[str, str] = field(default_factory=dict)


class VerifiedRequest(NamedTuple):
    """A request that is authentic, unpacked, and its parsed body."""

    request: Request
    body: Json

    def header(self, name: str) -> str:
        return self.request.headers.get(name, "")

    def field(self, *paths: str) -> str:
        """The first text that one of the paths leads to, or else an empty one."""
        return next((found for path in paths if isinstance(found := lookup(self.body, path), str) and found), "")


@dataclass(frozen=True)
class Reply:
    status: int
    body: Json  # None for an empty one
    headers: Mapping[str, str] = field(default_factory=dict)


class Rejected(Exception):
    """A request that is turned away. It has claimed no identity, so the sender may try again."""

    def __init__(
        self, status: int, code: str, message: str, *, retry_after: int | None = None, challenge: str | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        headers = {"retry-after": str(retry_after)} if retry_after else {}
        headers |= {"www-authenticate": challenge} if challenge else {}
        self.reply = Reply(status, {"error": {"code": code, "message": message}}, headers)
