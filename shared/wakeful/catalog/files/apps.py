"""An app: its app.json, and the queries and actions through which its data is reached."""

import mimetypes
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, Field

from wakeful.catalog.faults import Fault, shown
from wakeful.catalog.reading.declared import Declared, DeclaredFile, Name
from wakeful.catalog.reading.documents import Document, UnreadableFile, read_document
from wakeful.catalog.reading.handlers import handler_faults
from wakeful.catalog.reading.layout import APP, INDEX, id_faults, tree
from wakeful.catalog.reading.schemas import check_unless_known
from wakeful.catalog.reading.validation import validate
from wakeful.media import UNKNOWN

Kind = Literal["query", "action"]
FOLDERS: dict[Kind, str] = {"query": "queries", "action": "actions"}
ASSETS = "assets"
MAX_FILE_BYTES = 4 * 2**20  # of its page's. In Base64, one must fit a Lambda's reply

# Stated here, since the system's own list may lack a type, or on Windows call a script plain text.
_WEB_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".mjs": "text/javascript",
    **{f".{each}": f"image/{each}" for each in ("avif", "gif", "jpeg", "png", "webp")},
    **{f".{each}": f"font/{each}" for each in ("otf", "ttf", "woff", "woff2")},
    ".jpg": "image/jpeg",
    ".svg": "image/svg+xml",
    ".ico": "image/x-icon",
    ".wasm": "application/wasm",
}


class Operation(Declared):
    name: Name
    description: str | None = None
    input_schema: Annotated[dict[str, Any], AfterValidator(check_unless_known)] = Field(default_factory=dict)


class AppManifest(DeclaredFile):
    name: str
    description: str | None = None
    queries: list[Operation] = Field(default=[])
    actions: list[Operation] = Field(default=[])

    def operations(self, kind: Kind) -> list[Operation]:
        return self.queries if kind == "query" else self.actions


class App(NamedTuple):
    """With faults, it serves no query or action. Its automations still run."""

    id: str
    directory: Path
    manifest: AppManifest
    has_ui: bool
    faults: list[Fault]


def page_files(app: App) -> dict[str, Path]:
    """What its page may load. Handlers may keep private data beside them, so other types count only in assets/."""

    def is_served(name: PurePosixPath) -> bool:
        if name.parts[0] == ASSETS:
            return name.suffix.lower() != ".py"
        return name.suffix.lower() in _WEB_TYPES and name.parts[0] not in ("automations", *FOLDERS.values())

    files = tree(app.directory) if app.has_ui else {}
    return {name: path for name, path in files.items() if is_served(PurePosixPath(name))}


def media_type_of(name: str) -> str:
    return _WEB_TYPES.get(PurePosixPath(name).suffix.lower()) or mimetypes.guess_type(name)[0] or UNKNOWN


def load_app(id: str, directory: Path, entries: Callable[[Path], dict[str, Path]]) -> App:
    found, file = entries(directory), f"apps/{id}/{APP}"
    try:
        document = read_document(found[APP], file) if APP in found else Document(file, {"name": id}, {(): 1})
        manifest, faults = validate(AppManifest, document)
    except UnreadableFile as error:
        manifest, faults = None, [error.fault]
    if APP in found:
        faults.extend(id_faults(id))
    if manifest:
        for kind, folder in FOLDERS.items():
            files = entries(found[folder]) if folder in found else {}
            faults.extend(_operation_faults(id, document, folder, manifest.operations(kind), files))
    return App(id, directory, manifest or AppManifest(name=id), INDEX in found, faults)


def _operation_faults(
    app: str, document: Document, folder: str, declared: list[Operation], files: dict[str, Path]
) -> Iterator[Fault]:
    names = [operation.name for operation in declared]
    for index, name in enumerate(names):
        location, file = (folder, index, "name"), f"apps/{app}/{folder}/{name}.py"
        if name in names[:index]:
            yield document.fault(location, shown(name), "This name is declared twice.", "Keep one of them.")
        elif f"{name}.py" not in files:
            remedy = "Create it, with `def handler(db, input):` in it."
            yield document.fault(location, shown(name), f"There is no file {file}.", remedy)
        else:
            yield from handler_faults(files[f"{name}.py"], file, "db")
    for name in files:
        if name.endswith(".py") and not name.startswith("_") and name.removesuffix(".py") not in names:
            remedy = f'Add it to "{folder}" there. A module that others import belongs beside {APP}.'
            yield Fault(f"apps/{app}/{folder}/{name}", rule=f"{APP} does not declare it.", remedy=remedy)
