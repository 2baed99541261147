"""What a kind of channel says of its service: its limits, how to send, and what it hears."""

from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache, partial
from typing import ClassVar

from wakeful.catalog.channels.markdown.parsing import fenced
from wakeful.catalog.channels.markdown.simplifying import simplified
from wakeful.catalog.channels.markdown.splitting import split
from wakeful.catalog.channels.messages import Heard, OutgoingMessage, Press, Upload
from wakeful.catalog.channels.sending import Mail, Post, Sending
from wakeful.catalog.channels.setup import Setup
from wakeful.catalog.reading.declared import Declared, SecretName
from wakeful.catalog.schemes import SchemeName
from wakeful.catalog.schemes.http import Reply, VerifiedRequest
from wakeful.errors import Refused
from wakeful.names import Handle
from wakeful.substrate.content.addresses import Address
from wakeful.values import Json

MAX_PARTS = 20
COMMANDS = {"stop": "Stop what you are doing", "new": "Start a new conversation"}  # for services' menus

ReadSecret = Callable[[str], str | None]  # by its name


def in_markdown(message: OutgoingMessage, text: str) -> str:
    text = fenced(text) if message.verbatim else text
    return f"{text}\n<{message.link}>" if message.link else text


def utf16_units(text: str) -> int:
    """An emoji counts twice. It is the stricter of the two things that a service may mean by a character."""
    return len(text.encode("utf-16-le")) // 2


class Service(Declared):
    limit: ClassVar[int] = 64_000  # of `size`. This one is our own, where a service has none to speak of
    splits: ClassVar[bool] = False  # whether a longer text goes in parts, or is shortened
    idempotent: ClassVar[bool] = False  # whether the receiver knows a repeat by its key
    is_mail: ClassVar[bool] = False  # a message takes `to` and `subject`, and its files go in it and not after it
    kind: str

    @property
    def secret_name(self) -> str | None:
        return getattr(self, "secret", None)

    @property
    def secret_is_url(self) -> bool:
        return False

    @property
    def takes_files(self) -> bool:
        return self.is_mail

    def knows(self, recipient: str) -> bool:
        """Whether wakeful.json names them. A message to anyone else is a write, for the policy to decide."""
        return False

    @classmethod
    def size(cls, message: OutgoingMessage, text: str) -> int:
        """As the service counts what would be sent for this text."""
        return len(text.encode())

    def parts(self, message: OutgoingMessage) -> tuple[str, ...]:
        """The texts to send, in order. What someone will act on stays whole, so its link is never apart from it."""
        if self.splits and not message.verbatim:
            return _split(type(self), OutgoingMessage(message.text, message.run_id, message.link))
        return (self.fitted(message),)

    def fitted(self, message: OutgoingMessage) -> str:
        """As much of the text as the channel takes. `size` counts escapes and the link, so a cut splits neither."""
        text, limit = message.text, self.limit
        if len(text) <= limit and self.size(message, text) <= limit:
            return text
        note = message.shortening_note
        lengths = range(1, min(len(text), limit) + 1)
        return text[: bisect_right(lengths, limit, key=lambda length: self.size(message, text[:length] + note))] + note

    def compose(self, message: OutgoingMessage, text: str, sending: Sending) -> Post | Mail:
        """`text` is one of the message's parts. A service that needs more than one request overrides `send` instead."""
        raise NotImplementedError

    def send(self, message: OutgoingMessage, text: str, sending: Sending) -> Address | None:
        """One part. Returns where it landed, with its own id as `message`, if the service says."""
        sending.request(self.compose(message, text, sending))
        return None

    def send_file(self, message: OutgoingMessage, file: Upload, sending: Sending) -> Address | None:
        """For one that `takes_files`. Each is a part of its own, after the text. Returns the chat, if that is news."""
        raise Refused(f"The channel {sending.channel} takes no files. Send a link instead.")

    def connect(self, setup: Setup) -> list[str]:
        """Set up the service's side. Returns paragraphs for a person: what was done, and what is left to do."""
        return [f"The channel {setup.name} needs nothing set up at its service."]

    def status_meant(self, answer: dict[str, Json]) -> int | None:
        """The status that this body stands for, if the service refuses with a 200."""
        return None

    def retry_after(self, answer: dict[str, Json]) -> Json:
        """The seconds that this body of a 429 asks for."""
        return answer.get("retry_after")

    def spent_quota(self, answer: dict[str, Json]) -> str | None:
        """What to do about it, if this body of a 429 says that the day's messages are used up."""
        return None


class UrlChannel(Service):
    secret: SecretName
    """It holds the URL, since whoever knows that can post."""
    splits = True

    @property
    def secret_is_url(self) -> bool:
        return True


@lru_cache(maxsize=8)  # it is asked again for each part that is sent
def _split(service: type[Service], message: OutgoingMessage) -> tuple[str, ...]:
    # Twice what could be sent, since marks take room that their rendering does not.
    text, read = message.text, 2 * MAX_PARTS * service.limit
    text = simplified(text[:read]) + (f"\n{message.shortening_note}" if text[read:] else "")
    return tuple(split(text, service.limit, partial(service.size, message), MAX_PARTS, message.shortening_note))


class Inbound(Declared):
    agent: str
    allow: list[str] | None = None
    """The ids of the people who may speak and press buttons. None lets anyone speak, and nobody press."""
    secret: SecretName | None = None
    channel_id: str | None = None
    """The one Slack or Discord channel to listen in. None means wherever the app is called."""

    @property
    def handle(self) -> Handle:
        return Handle.of_agent(self.agent)

    def lists(self, user: str) -> bool:
        return user.casefold() in (each.casefold() for each in self.allow or ())


class SignedInbound(Inbound):
    secret: SecretName
    """It verifies what comes in: Slack's signing secret, or Discord's public key."""


class ChatChannel(Service):
    """One that people can answer in."""

    scheme: ClassVar[SchemeName | None] = None  # that verifies what comes in, if that is by webhook
    working_lasts: ClassVar[float | None] = None  # the seconds after which `show_working` must be repeated
    threads_from_messages: ClassVar[bool] = False  # a thread's id is that of the message it hangs under
    splits = True
    inbound: Inbound | None = None

    @property
    def home(self) -> str:
        """The chat that a message without an address goes to. Empty if only the service knows, as for a webhook."""
        return (self.inbound and self.inbound.channel_id) or ""

    @property
    def takes_presses(self) -> bool:
        """Whether its messages get buttons."""
        return bool(self.inbound and self.inbound.allow)

    def is_private(self, address: Address) -> bool:
        """Whether only allowed people read there, so that it may be sent an approval's link."""
        return False

    def webhook_secret(self, read: ReadSecret) -> str | None:
        """What its `scheme` verifies with."""
        return read(self.inbound.secret) if self.inbound and self.inbound.secret else None

    def hear(self, name: str, delivery: VerifiedRequest, read: ReadSecret) -> Heard | Press | None:
        """None if it is nothing for an agent. `name` is the channel's, for the address."""
        return None

    def acknowledge(self, heard: Heard | Press, words: str) -> Reply | None:
        """The webhook's answer, if not its scheme's usual one."""
        return None

    def answer_press(self, press: Press, words: str, closed: bool, sending: Sending) -> None:
        """A worker tells the presser what came of it. If the approval is `closed`, the buttons are of no more use."""
        if closed:
            self.send(OutgoingMessage(words, "", address=press.address), words, sending)

    def show_working(self, address: Address, working: bool, sending: Sending) -> None:
        """As a turn starts or resumes, and with False as it ends or waits. A failure is only logged."""

    def fetch(self, ref: str, sending: Sending) -> bytes:
        """An attachment's content."""
        raise Refused(f"The channel {sending.channel} cannot fetch files.")
