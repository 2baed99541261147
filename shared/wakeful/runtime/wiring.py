"""Putting a kernel together, from whichever backends. The caller replaces the defaults that its host can better."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any

from wakeful.backends.secrets import Secrets
from wakeful.catalog.reading.layout import LOCAL
from wakeful.kernel.engine.kernel import Kernel
from wakeful.kernel.intake import LiveCatalog
from wakeful.kernel.sandboxes.pool import Sandboxes
from wakeful.substrate.store import Store
from wakeful.tools.mcp import McpServers
from wakeful.tools.toolbox import Tools
from wakeful.triggers.schedules.schedules import count_failure, fire_on_event


def wire(
    store: Store, secrets: Secrets, project: Path, sandboxes: Sandboxes | None = None, stack: str | None = LOCAL
) -> Kernel:
    return Kernel(
        store,
        secrets,
        LiveCatalog(project, stack),
        sandboxes or Sandboxes(),
        operations=cache(_operations),
        programs={
            "handler": _deferred("run_handler", "wakeful.kernel.engine.handlers"),
            "turn": _deferred("run_turn"),
            "tool": _deferred("run_tool"),
            "delivery": _deferred("delivery.run"),
            "draft": _deferred("drafting.run"),
            "probe": _deferred("probes.run"),
        },
        tools=Tools(_deferred("built_in_tools"), McpServers(secrets, store)),
        provider=_deferred("provider"),
        on_failure=count_failure,
        on_event=fire_on_event,
        on_end=_deferred("run_ended", "wakeful.machines.leases"),
    )


def _operations() -> dict[str, Callable[..., Any]]:
    from wakeful.kernel.calls import OPERATIONS

    return {**OPERATIONS, "agent": _deferred("call_agent")}


def _deferred(name: str, module: str = "wakeful.runtime.deferred") -> Callable[..., Any]:
    """Loaded on first use: a command that only reads needs no engine, and most need no agent."""
    find = attrgetter(name)  # which may be dotted
    return lambda *arguments: find(import_module(module))(*arguments)
