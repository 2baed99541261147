"""One call of the command line: where it works, and where its answers go."""

import os
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from wakeful.catalog.time.times import parse_time
from wakeful.clock import Clock, SystemClock
from wakeful.control import address
from wakeful.control.cli.targets import LocalTarget, Target
from wakeful.control.cli.terminal.output import Output

if TYPE_CHECKING:
    from wakeful.runtime.local import Local
    from wakeful.substrate.store import Signals

IN_A_CHECKOUT = Path("functions/project")


class Session:
    DATA_DIR = Path(".wakeful")

    def __init__(
        self,
        project: Path | None = None,
        data_dir: Path | None = None,
        stack: str | None = None,
        now: str | None = None,
        json: bool = False,
    ) -> None:
        usual = IN_A_CHECKOUT if IN_A_CHECKOUT.is_dir() else "."
        self.project = project or Path(os.environ.get("WAKEFUL_PROJECT") or usual)
        self.data_dir = (data_dir or Path(os.environ.get("WAKEFUL_DATA_DIR") or self.DATA_DIR)).absolute()
        self.stack = stack
        self.out = Output(json, stack)
        self.debug = False  # whether handlers stop at `breakpoint()`
        self.resources = ExitStack()
        self._now = None if stack else now or os.environ.get("WAKEFUL_NOW")

    @cached_property
    def target(self) -> Target:
        if self.stack is not None:
            from wakeful.backends.aws.stack import AdminFunction

            function = AdminFunction(self.stack)
            return Target(function, function.where)
        return LocalTarget(self.open_local(), self.data_dir)

    def lend_terminal(self) -> None:
        """To handlers' `breakpoint()`. Call it before `target` is used."""
        if self.stack is not None:
            raise typer.BadParameter("A stack's handlers have no terminal. Debug locally.", param_hint="--debug")
        self.debug, self.out.spins = True, False

    def start_clock(self) -> Clock:
        """Call it after slow imports, so that they use up none of the time that `--now` sets."""
        return SystemClock(parse_time(self._now) if self._now else None)

    def open_local(self, signal: "Signals | None" = None, base_url: str | None = None, workers: int = 0) -> "Local":
        if self.stack is not None:
            raise typer.BadParameter("This command is local: a stack has its own scheduler.", param_hint="--stack")
        from wakeful.runtime.local import open_local

        signal = signal or partial(address.tell_dev, self.data_dir)
        base_url = base_url or address.recall(self.data_dir)
        opening = open_local(
            self.project, self.data_dir, self.start_clock(), signal, base_url, workers, debug=self.debug
        )
        return self.resources.enter_context(opening)

    def changed(self, what: str) -> None:
        self.out.note(f"{what} in {self.target.where}.")
