"""The console's pages, one module each, in the groups that its navigation has.

A module's `VIEWS`, `ACTIONS` and `CALLS` map patterns of paths to its functions for pages, forms and scripts.
"""

import pkgutil
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, Literal


@cache
def gathered(table: Literal["VIEWS", "ACTIONS", "CALLS"]) -> dict[str, Callable[..., Any]]:
    """Longer patterns come first, so that a `(.+)` at the end of one does not take the paths below it."""
    modules = [import_module(each.name) for each in pkgutil.walk_packages(__path__, f"{__name__}.")]
    found = {pattern: function for module in modules for pattern, function in getattr(module, table, {}).items()}
    return {pattern: found[pattern] for pattern in sorted(found, key=len, reverse=True)}
