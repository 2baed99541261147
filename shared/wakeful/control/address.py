"""Where a local Wakeful is reached. A command that sends a link serves no page itself, so it names `dev`'s address."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from wakeful.catalog.faults import BadValue
from wakeful.catalog.reading.urls import is_http_url

if TYPE_CHECKING:
    from wakeful.substrate.store import Signal

HOST = "127.0.0.1"
PORT = 8787
SIGNALS = "signals.jsonl"  # in the data folder, while `dev` runs

_FILE = "address"


def public() -> str:
    """A tunnel's address, for links that are opened on a phone. Empty if there is none."""
    url = os.environ.get("WAKEFUL_URL", "").strip()
    if url and not is_http_url(url):
        remedy = "Write it like https://tunnel.example, or unset it."
        raise BadValue("WAKEFUL_URL", url, "This is not an HTTP address.", remedy)
    return url


def remember(data_dir: Path, url: str) -> None:
    (data_dir / _FILE).write_text(url)


def remembered(data_dir: Path) -> str:
    """Where `dev` last served this folder. Empty if it never has."""
    with suppress(OSError, ValueError):
        return (data_dir / _FILE).read_text().strip()
    return ""


def tell_dev(data_dir: Path, signal: "Signal") -> None:
    """A command is its own worker, so a `dev` beside it would not otherwise hear of its runs."""
    with suppress(OSError), os.fdopen(os.open(data_dir / SIGNALS, os.O_WRONLY | os.O_APPEND), "w") as file:
        file.write(json.dumps([signal.name, dict(signal.about)]) + "\n")


def recall(data_dir: Path) -> str:
    return public() or remembered(data_dir) or f"http://{HOST}:{PORT}"
