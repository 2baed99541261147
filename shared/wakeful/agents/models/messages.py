"""What is said to a model, what it answers and how it refuses, in no provider's format.

A `ModelReply` is journaled, so it must open in every later release: add fields with defaults, and rename none.
"""

import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import Field

from wakeful.errors import Refused
from wakeful.substrate.store.records import Part
from wakeful.values import Json

Stop = Literal[
    "end",
    "tool_calls",
    "length",  # cut off: the text is incomplete, and so may the last tool call be
    "refused",  # by the model, or by its provider's filter
    "malformed",  # the provider could make no sense of the model's output
]


class ToolSpec(Part):
    name: str
    description: str
    parameters: dict[str, Json]  # a JSON Schema


class ToolCall(Part):
    id: str
    name: str
    args: dict[str, Json] = Field(default_factory=dict)
    malformed: str | None = None  # what the model wrote, if it is no JSON object; `args` is then empty
    echo: Json = None  # what the provider wants back with the call


def new_call_id() -> str:
    """Nine letters and digits, which is all that Mistral takes."""
    return secrets.token_hex(5)[:9]


class Attached(Part):
    """A file of a message or of a tool's result. The journal has only its blob's key."""

    name: str
    blob: str
    media_type: str | None = None
    # Once it is loaded for a request:
    data: bytes | None = Field(default=None, exclude=True, repr=False)
    tokens: int = Field(default=0, exclude=True)  # at the most
    instead: str = Field(default="", exclude=True)  # the words for a model that does not get the data

    @classmethod
    def of(cls, artifact: Json) -> Self:
        """From one of an utterance's `artifacts`."""
        return cls(name=artifact["name"], blob=artifact["blob"], media_type=artifact["mediaType"])

    @property
    def label(self) -> str:
        return f"The file {json.dumps(self.name, ensure_ascii=False)}"


class ToolResult(Part):
    call_id: str
    name: str
    content: str
    failed: bool = False
    files: list[Attached] = Field(default_factory=list)


class Reasoning(Part):
    """Providers sign it, and want it back unchanged with the results of the calls that it led to."""

    text: str
    id: str | None = None
    signature: str | None = None
    provider: str | None = None


class Message(Part):
    """Every call in an assistant's message needs a result in the user's message after it."""

    role: Literal["user", "assistant"]
    text: str = ""
    tool_calls: list[ToolCall] = Field(default_factory=list)
    tool_results: list[ToolResult] = Field(default_factory=list)
    reasoning: list[Reasoning] = Field(default_factory=list)
    files: list[Attached] = Field(default_factory=list)


class ModelReply(Part):
    model: str = ""  # its id
    text: str = ""
    tool_calls: list[ToolCall] = Field(default_factory=list)
    reasoning: list[Reasoning] = Field(default_factory=list)
    stop: Stop = "end"
    input_tokens: int = 0  # cached ones included
    cached_tokens: int = 0  # read from the provider's cache
    cache_write_tokens: int = 0
    output_tokens: int = 0
    usd: float | None = None  # None if the model has no known price
    estimated: bool = False  # the provider reported no usage

    @property
    def message(self) -> Message:
        """The reply as the next request repeats it."""
        return Message(role="assistant", text=self.text, tool_calls=self.tool_calls, reasoning=self.reasoning)


@dataclass(frozen=True)
class ModelRequest:
    model: str  # a name from wakeful.json, or an id
    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    schema: dict[str, Json] | None = None
    """Asks for JSON of this shape as the reply's text. Not every model obeys, so the caller checks it."""
    max_tokens: int | None = None
    """Lowers the model's own `maxTokens`."""
    earlier: int = 0
    """How many of the first messages are history, which may be left out to make room."""
    cut_off: ModelReply | None = None
    """The last of the turn's replies to be cut off, which may show that the context was full."""
    may_fall_back: bool = True

    @property
    def worth_caching(self) -> bool:
        """Writing to a cache costs extra, so it is for requests that a longer one is likely to follow."""
        return bool(self.tools) or len(self.messages) > 1


class NoModel(Refused):
    """No model is set, or its key is not. No retry mends that."""

    code = "no_model"


class ModelRejected(Refused):
    """The provider will not serve the request: a bad key, an unknown model, no quota."""

    code = "model_rejected"


class UnreadableReply(Refused):
    """Neither a reply nor an error. The model may have done the work, so its worst case stays spent."""

    code = "malformed_reply"


class PromptTooLong(ModelRejected):
    """A shorter one may be served."""


class FilesRefused(ModelRejected):
    """The request may be served without its images and PDFs."""


class ReplyTooLarge(ModelRejected):
    """The model may have done the work, so its worst case stays spent."""
