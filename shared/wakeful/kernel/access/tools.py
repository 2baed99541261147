"""What a tool is. The tools themselves are in `wakeful.tools`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, NoReturn, Protocol

from wakeful.catalog.automation import Program
from wakeful.catalog.catalog import Catalog
from wakeful.errors import NotFound, Refused, did_you_mean
from wakeful.kernel.runs.records import Node, Run
from wakeful.substrate.identity.permissions import DEFAULT_WORKSPACE
from wakeful.substrate.store import Change, Store
from wakeful.substrate.store.masks import Masks
from wakeful.values import Json


class Caller(NamedTuple):
    """Who makes a run's calls. It does not depend on what triggered the run."""

    agent: str
    handle: str
    tools: tuple[str, ...]  # globs
    app: str | None = None
    workspace: str = DEFAULT_WORKSPACE
    within: tuple[str, ...] = ("*",)  # globs that a tool must match as well: its agent's, or those of one `ctx.agent`

    def lists(self, tool: str) -> bool:
        return all(any(fnmatchcase(tool, glob) for glob in globs) for globs in (self.tools, self.within))


class Use(NamedTuple):
    """What the gate needs to know of one call."""

    resource: str | None = None  # a scope
    rights: str = "x"  # the caller needs any one of them on the resource
    own: bool = False  # the caller's own things, or a declared channel: no rule is needed
    target: str = ""  # with the caller and the tool, what "always" covers
    trusted: bool = False  # no stranger can write its result, or the tool passes on the taint of what it finds
    source: str = ""  # what any other result is, for a person: "a page of example.com"
    answers: bool = False  # it only speaks in the caller's own chat, as a reply would
    reminds: bool = False  # it only adds one later turn of the caller's, which keeps the run's taint
    contained: bool = False  # it only works in the caller's own machine


class AppCode(NamedTuple):
    """One run of an app's query or action."""

    app: str
    subject: str  # as messages name it
    opening: Json  # what its sandbox is sent first
    reply: Callable[[str, str, dict[str, Json]], Json]  # to a call's kind, name and arguments
    seconds: int


def no_machines() -> NoReturn:
    remedy = "Deploy it with the parameter Machines=true, in a region that has Lambda MicroVMs."
    raise Refused(f"This stack has no machines. {remedy}", code="no_machines")


class Invocation(NamedTuple):
    """One try of a tool call, and all that the tool may use for it."""

    caller: Caller
    args: dict[str, Json]
    key: str  # for idempotency: the same when this call is made again, after a crash or by a retry
    tries: int  # how often it has raised `TryLater`
    run: Run
    program: Program
    catalog: Catalog
    store: Store  # its payloads show the marks of the run's secrets, where a `Change`'s give their values
    masks: Masks
    base_url: str | None
    credential: Callable[[str], str]
    run_app_code: Callable[[AppCode], Json]
    part: int = 0  # which of an `OutsideTool`'s parts to perform
    seq: int = 0  # of its node
    proposal: Json = None  # for a tool that `proposes`, once it has: what it is now allowed to do
    # Given a name and bytes, it keeps them as an artifact of the run once the call succeeds, and describes that.
    keep: Callable[[str, bytes], dict[str, Json]] | None = None
    machines: Callable[[], Any] = no_machines  # as in `Kernel`
    holds_worker: bool = False  # likewise


class ToolFailed(Refused):
    """The call certainly failed."""

    code = "tool_failed"


class TryLater(Refused):
    """Nothing happened, and it is worth trying again. After the last try, it is the call's failure."""

    code = "unavailable"

    def __init__(self, message: str, seconds: float | None = None) -> None:
        super().__init__(message)
        self.seconds = seconds


class Unfinished(Refused):
    """A machine is still at work on the call. The run waits, and looks again. That uses up none of its tries."""

    def __init__(self, machine: str, seconds: float) -> None:
        super().__init__(f"The machine {machine} is still at work.")
        self.seconds = seconds


class Proposed(Refused):
    """Nothing has left Wakeful yet. `proposal` fixes what the call would do, and `preview` shows that to a person."""

    def __init__(self, proposal: dict[str, Json], preview: str) -> None:
        super().__init__("The call is ready to be judged.")
        self.proposal, self.preview = proposal, preview


class NoAnswer(Refused):
    """The request may have arrived, and no answer came."""

    code = "no_answer"


class Tool(ABC):
    name: str
    description: str
    read_only = False  # whatever its arguments
    guidance = ""  # for the system prompt, once for all the tools that share it
    remote = False  # whether `schema` may ask a server, and so raise `Refused` or `TryLater`

    @abstractmethod
    def schema(self) -> dict[str, Json]:
        """The JSON Schema of its arguments."""

    def is_of_use(self, catalog: Catalog) -> bool:
        """If not, no model is offered it."""
        return True

    def as_meant(self, catalog: Catalog, args: dict[str, Json]) -> dict[str, Json]:
        """What only this tool knows of a model's arguments, beyond its schema. They are not checked yet."""
        return args

    def reads(self, args: dict[str, Json]) -> bool:
        """Whether the call changes nothing. It is asked before the arguments are checked, and must do no I/O."""
        return self.read_only

    def use(self, catalog: Catalog, caller: Caller, args: dict[str, Json]) -> Use:
        """May raise `Refused`, as for a resource that does not exist."""
        return Use()

    def for_model(self, result: Json) -> Json:
        """What a model needs of a result: each thing once, and bytes as a `media.File`. It must do no I/O."""
        return result

    def as_instructions(self, result: Json) -> str | None:
        """A result that the project itself wrote, for a model to follow. Any other is shown as data."""
        return None

    def abridged(self, shown: Json, fits: Callable[[Json], bool]) -> Json:
        """A tool that can give the rest later cuts what a model is shown, and says how. Otherwise its end is lost."""
        return shown


class InsideTool(Tool):
    """Its effect is on our own table, so commits with its node and happens exactly once."""

    @abstractmethod
    def apply(self, change: Change, invocation: Invocation) -> Json:
        """Called again after a lost race."""


class OutsideTool(Tool):
    """Its effect is elsewhere, so its intent is journaled first."""

    seconds: float = 30  # the longest that `perform` takes
    max_tries: int | None = None  # if it is worth more patience than the usual
    # If its arguments do not say what it would do. `perform` is then called before any approval, without a `proposal`,
    # and raises `Proposed`, or returns if there is nothing to do.
    proposes = False

    def idempotent(self, invocation: Invocation) -> bool:
        """Whether a call that may or may not have happened can simply be made again."""
        return self.reads(invocation.args)

    def parts(self, invocation: Invocation) -> int:
        """How many effects the call has. Each is performed and journaled in turn, and the last gives the result."""
        return 1

    def intended(self, change: Change, invocation: Invocation) -> None:
        """Whatever is to commit before each try."""

    @abstractmethod
    def perform(self, invocation: Invocation) -> Json:
        """May raise `ToolFailed`, `TryLater`, `Unfinished` or `NoAnswer`."""

    def lost_result(self) -> Json:
        """What the caller gets when a person says that an unanswered call did happen."""
        return None

    def performed(self, change: Change, invocation: Invocation, result: Json) -> None:
        """Whatever is to commit with a successful result."""

    def answered(self, change: Change, invocation: Invocation) -> None:
        """Whatever is to commit with a result or a certain failure."""


class WaitingTool(Tool):
    """Its result comes from a person or a child run, so its call is a wait."""

    gives: str  # the field of its result that holds the wait's answer

    @abstractmethod
    def start(self, change: Change, run: Run, node: Node, invocation: Invocation) -> None:
        """Make the node wait, or settle it. Called again after a lost race."""


def no_such_tool(name: str, known: Iterable[str]) -> NotFound:
    return NotFound(f"There is no tool {name!r:.140}.{did_you_mean(name, known) or ' See `wakeful tools list`.'}")


def arguments(properties: dict[str, Json], *required: str) -> dict[str, Json]:
    """The schema of a tool that takes these arguments and no others."""
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


class Toolbox(Protocol):
    @property
    def built_in(self) -> Mapping[str, Tool]: ...

    def find(self, catalog: Catalog, name: str) -> Tool | None:
        """Without I/O."""

    def listed_for(self, catalog: Catalog, caller: Caller) -> list[Tool]:
        """Those that the caller's globs cover. An MCP server is asked only if one of them could name its tools.

        One that cannot be asked is listed as `<server>__*`, whose `schema` raises the reason.
        """
