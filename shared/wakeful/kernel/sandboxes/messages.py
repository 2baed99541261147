"""What a sandbox may say. Users' code runs there, so each message is checked like any outside input."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from wakeful.kernel.runs.records import Failure
from wakeful.sandbox.process import NOT_A_MESSAGE, SandboxLost
from wakeful.substrate.store.masks import Masks
from wakeful.values import Json, encode


class _Message(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)


class _Said(_Message):
    branch: int = 0  # its number, or 0 for the handler itself


class Error(_Message):
    code: Any
    message: Any
    traceback: Any = None

    def failure(self, masks: Masks) -> Failure:
        code, message, traceback = (masks.text(str(each or "")) for each in (self.code, self.message, self.traceback))
        return Failure.of(code, message, traceback or None)


class Logged(_Said):
    type: Literal["log"] = "log"
    level: str = Field(max_length=16)
    message: Any
    fields: dict[str, Any] | None = None


class Called(_Said):
    type: Literal["call"]
    kind: str = Field(max_length=64)
    name: str = Field(max_length=256)
    args: dict[str, Any]
    step: str | None = Field(max_length=256)
    retries: Any = None


class Begun(_Said):
    type: Literal["begun"]
    name: str = Field(max_length=256)


class Stepped(_Said):
    type: Literal["stepped"]
    value: Any = None
    error: Error | None = None
    exception: Any = None
    retry: bool = True


class Ended(_Said):
    type: Literal["ended"]
    value: Any = None
    error: Error | None = None
    exception: Any = None
    nodes: list[int] = Field(default=[])


class Next(_Said):
    type: Literal["next"]


class Returned(_Said):
    type: Literal["returned"]
    value: Any
    reusable: bool


class Raised(_Said):
    type: Literal["raised"]
    error: Error
    nodes: list[int]
    retry: bool
    reusable: bool


Message = Logged | Called | Begun | Stepped | Ended | Next | Returned | Raised

_MESSAGE: TypeAdapter[Message] = TypeAdapter(
    Annotated[Message, Field(discriminator="type")], config=ConfigDict(defer_build=True)
)


def parse(said: Json) -> Message:
    try:
        message = _MESSAGE.validate_python(said)
    except (ValueError, RecursionError):
        raise SandboxLost(NOT_A_MESSAGE) from None
    if isinstance(message, Called) and message.args:
        encode(message.args, "What a call was given")  # `ctx` has checked that, unless the handler went round it
    return message
