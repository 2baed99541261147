"""Where users' code runs. The `trusted` sandbox is a warm child: it contains crashes, and is no security boundary."""

import json
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Protocol

from wakeful.clock import Clock, SystemClock
from wakeful.errors import Refused, TooLarge
from wakeful.kernel.sandboxes.messages import Called, Ended, Logged, Message, Next, Raised, Returned, Stepped, parse
from wakeful.sandbox.child import version_of
from wakeful.sandbox.function import MAX_PAYLOAD_BYTES, to_repeat
from wakeful.sandbox.process import NOT_A_MESSAGE, Link, Process, SandboxLost, import_path
from wakeful.values import Json

MOST_IDLE = 4  # few, since on AWS they share the worker's memory
MAX_AGE = timedelta(minutes=15)
TIDY_SECONDS = 1.0
MAX_ISOLATED_CALLS = 200  # each invocation replays all before it, so the cost grows with the square
GRACE_SECONDS = 1  # so that the worker, which can say why, is the first to see that time is up

Environment = Mapping[str, str]  # variables beyond those that every sandbox has
Tenant = tuple[str, Environment]  # a library keeps the credentials that it has found, so new ones need a new process


class Sandbox(Protocol):
    def send(self, message: Json) -> None: ...

    def receive(self, seconds: float) -> Message | None: ...


class Trusted:
    def __init__(self, process: Process, started_at: datetime) -> None:
        self.process = process
        self.started_at = started_at
        self.reusable = False
        self._files: dict[str, Json] = {}  # the versions of those that its runs have loaded

    def send(self, message: Json) -> None:
        self.reusable = False
        self.process.send(message)

    def receive(self, seconds: float) -> Message | None:
        if (said := self.process.receive(seconds)) is None:
            return None
        message = parse(said)
        self.reusable = isinstance(message, Returned) and message.reusable
        return message

    def is_ready(self) -> bool:
        """Whether it has tidied up after its last run, and none of its code has been edited."""
        deadline = time.monotonic() + TIDY_SECONDS
        with suppress(SandboxLost):
            while said := self.process.receive(deadline - time.monotonic()):
                if said.get("type") == "ready" and isinstance(files := said.get("files"), dict):
                    self._files = files | self._files
                    return self.process.alive and all(version_of(file) == was for file, was in self._files.items())
        return False


class Isolated:
    """To the worker it is one long talk; each turn is an invocation of `sandbox.function`."""

    def __init__(
        self, function: Link, folder: str, seconds_left: Callable[[], float], environment: Environment
    ) -> None:
        self._function = function
        self._place = {"folder": folder, "environment": dict(environment)}
        self._seconds_left = seconds_left
        self._start: Json = None
        self._transcript: list[dict[str, Json]] = []
        self._inbox: deque[Message | SandboxLost] = deque()

    def send(self, message: Json) -> None:
        if self._transcript:
            self._transcript[-1]["reply"] = message  # a step's recorded result takes the place of its `proceed`
        else:
            self._start = message
        seconds = self._seconds_left() + GRACE_SECONDS
        event = {**self._place, "start": self._start, "seconds": seconds, "transcript": self._transcript}
        if (size := len(json.dumps(event))) > MAX_PAYLOAD_BYTES:
            raise TooLarge(
                f"The input, calls and answers of this isolated run come to {size:,} bytes; the limit is "
                f"{MAX_PAYLOAD_BYTES:,}. Pass less through ctx, or share the work out with ctx.invoke_all."
            )
        self._function.send(event)

    def receive(self, seconds: float) -> Message | None:
        if not self._inbox:
            if (answer := self._function.receive(seconds)) is None:
                return None
            self._inbox.extend(self._messages_in(answer))
        message = self._inbox.popleft()
        if isinstance(message, SandboxLost):
            raise message
        if isinstance(message, Called | Ended | Next):
            self._note(message)
        return message

    def _note(self, call: Message) -> None:
        if len(self._transcript) == MAX_ISOLATED_CALLS:
            raise Refused(
                f"An isolated run may make {MAX_ISOLATED_CALLS} calls, and this one made more. "
                "Share them out with ctx.invoke_all.",
                code="journal_limit",
            )
        self._transcript.append({"call": to_repeat({name: getattr(call, name) for name in call.model_fields_set})})

    def _messages_in(self, answer: dict[str, Json]) -> list[Message | SandboxLost]:
        """The handler can tamper with its function, so an answer is checked like the handler's own words."""
        match answer:
            case {"logs": list(logs), "next": said}:
                return [*map(_log_line, logs), parse(said)]
            case {"logs": list(logs), "lost": str(fate)}:
                return [*map(_log_line, logs), SandboxLost(fate)]
            case {"type": "log"}:  # a local function's own output
                return [parse(answer)]
            case {"diverged": int(index), "next": said} if index in range(len(self._transcript)):
                raise Refused(
                    f"Call {index + 1} was {_show(parse(self._transcript[index]['call']))}. Started again, the handler "
                    f"gave {_show(parse(said))}. An isolated handler starts from the top after every call, so it must "
                    "repeat its calls and their arguments exactly. Move clocks and randomness into ctx.step.",
                    code="diverged",
                )
            case {"tooLarge": True}:
                raise TooLarge(
                    f"An isolated handler's call or result, with the logs before it, is over {MAX_PAYLOAD_BYTES:,} "
                    "bytes. Log less, or pass smaller values."
                )
        raise SandboxLost(NOT_A_MESSAGE)


class Sandboxes:
    """A warm process serves one automation or app only, so what a handler leaves behind cannot reach another's."""

    def __init__(
        self,
        packages: Path | None = None,
        function: Callable[[], Link] | None = None,
        most_idle: int = MOST_IDLE,
        *,
        debug: bool = False,
    ) -> None:
        """`function` opens a line to the sandbox function on AWS. Without it, that function is a child process."""
        self._most_idle = most_idle
        self.debug = debug  # whether `breakpoint()` may use this process's terminal
        self.clock: Clock = SystemClock()  # a process ages in real time, whatever time the store is told
        self._import_path = import_path(packages)
        self._function = function
        self._idle: list[tuple[Tenant, Trusted]] = []
        self._spares: list[Trusted] = []
        self._lock = threading.Lock()

    def start_spare(self) -> None:
        """For a command that is about to run a handler: Python starts there while the command loads its own code."""
        self._spares.append(self._start({}))

    @contextmanager
    def isolate(
        self, project: Path, directory: Path, seconds_left: Callable[[], float], environment: Environment
    ) -> Iterator[Isolated]:
        link = self._function() if self._function else Process(self._import_path, "function", project)
        try:
            yield Isolated(link, directory.relative_to(project).as_posix(), seconds_left, environment)
        finally:
            link.kill()

    @contextmanager
    def lease(self, handle: str, environment: Environment | None = None) -> Iterator[Trusted]:
        tenant = handle, environment or {}
        sandbox = self._take(tenant) or self._start(tenant[1])
        try:
            yield sandbox
        finally:
            if sandbox.reusable:
                with self._lock:
                    self._idle.append((tenant, sandbox))
                self._trim(self._most_idle)
            else:
                sandbox.process.kill()

    def close(self) -> None:
        self._trim(0)
        while self._spares:
            self._spares.pop().process.kill()

    def _start(self, environment: Environment) -> Trusted:
        return Trusted(Process(self._import_path, variables=environment, debug=self.debug), self.clock.now())

    def _take(self, tenant: Tenant) -> Trusted | None:
        while sandbox := self._pop(tenant):
            if abs(self.clock.now() - sandbox.started_at) < MAX_AGE and sandbox.is_ready():
                return sandbox
            sandbox.process.kill()
        with self._lock:
            return self._spares.pop() if self._spares and not tenant[1] else None

    def _pop(self, tenant: Tenant) -> Trusted | None:
        with self._lock:
            for entry in reversed(self._idle):
                if entry[0] == tenant:
                    self._idle.remove(entry)
                    return entry[1]
        return None

    def _trim(self, keep: int) -> None:
        with self._lock:
            surplus = self._idle[: max(0, len(self._idle) - keep)]
            del self._idle[: len(surplus)]
        for _, sandbox in surplus:
            sandbox.process.kill()


def _log_line(said: Json) -> Logged:
    if not isinstance(line := parse(said), Logged):
        raise SandboxLost(NOT_A_MESSAGE)
    return line


def _show(message: Message) -> str:
    match message:
        case Called(kind=kind, name=name):
            return f"{kind}({name!r})" if name else f"{kind}()"
        case Ended():
            return "the end of a branch"
        case Raised(error=error):
            return f"an error ({error.message})"
    return "a step's result" if isinstance(message, Stepped) else "its result"
