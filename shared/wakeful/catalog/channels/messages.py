"""What goes to a channel, and what comes from one, in no service's own terms."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from wakeful.media import UNKNOWN
from wakeful.substrate.content.addresses import Address

MAX_FILES = 10  # of one message, in either direction
MAX_FILE_BYTES = 20 * 2**20

_WRAP = r"(?:=?\r?\n)?"  # a saved mail or a PDF breaks a line anywhere
_SLASH = f"{_WRAP}(?:/|%2F)"  # a link scanner may have encoded it
_APPROVAL_LINK = re.compile(
    rf"(?i)(?:/|%2F){_WRAP}{_WRAP.join('approvals')}{_SLASH}(?:{_WRAP}\w)+{_SLASH}(?:{_WRAP}[\w-]){{32}}"
)


def without_approval_links(text: str) -> str:
    """A reply may quote one, and whoever read the run could then decide. Use it before a cut, which may leave most."""
    return _APPROVAL_LINK.sub("/approvals/…", text)


class Button(NamedTuple):
    label: str
    value: str  # up to 64 bytes of ASCII, which come back in a `Press`


@dataclass(frozen=True)
class Upload:
    name: str
    media_type: str
    data: bytes = field(repr=False, compare=False)


@dataclass(frozen=True)
class OutgoingMessage:
    text: str
    run_id: str  # the run that it is about, and that has the whole of it
    link: str | None = field(default=None, repr=False)  # whoever has it can decide an approval, so it is never stored
    verbatim: bool = False  # someone will act on what it says, so no markup may disguise that
    address: Address = field(default=Address(""))  # without a `chat`, it goes where the channel's settings say
    buttons: tuple[Button, ...] = ()  # only with `verbatim`, and so on a message of one part
    files: tuple[Upload, ...] = ()
    to: tuple[str, ...] = ()  # in place of the channel's recipients
    subject: str | None = None

    @property
    def shortening_note(self) -> str:
        return f"… [shortened; see `wakeful runs show {self.run_id}`]"


@dataclass(frozen=True)
class Attachment:
    name: str
    media_type: str = UNKNOWN
    ref: str = ""  # what the service's `fetch` needs. It is stored, so it holds no secret
    size: int | None = None
    data: bytes | None = field(default=None, repr=False)  # if it came with the message, and needs no fetching


class Heard(NamedTuple):
    """A message. With its sender and its address, `id` tells a repeat."""

    id: str
    user: str  # as `inbound.allow` lists them
    address: Address
    text: str  # may be empty if there are attachments
    attachments: tuple[Attachment, ...] = ()
    by_bot: bool = False
    addressed: bool = True  # if not, it is heard only in a thread that the agent takes part in
    unwanted: str | None = None  # the service's own reason to wake nobody, for `wakeful why`
    passes_on: str | None = None  # what in the text is not the sender's own, and so taints: "a forwarded message"
    earlier: Attachment | None = None  # the thread so far, for an agent that is only now called into it


class Press(NamedTuple):
    """Of a `Button`. The address's `message` is the one that has the button."""

    id: str
    user: str
    address: Address
    value: str
    reason: str = ""  # for a denial, where the service lets people give one
