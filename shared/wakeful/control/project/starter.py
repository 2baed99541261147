"""What `wakeful init` writes."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from wakeful.backends.local.disk import DiskFull, is_full
from wakeful.catalog.files import json_schemas
from wakeful.catalog.reading.layout import SETTINGS
from wakeful.control.project import template
from wakeful.control.project.template import carried
from wakeful.errors import Refused

DEPLOY_ROLE = "infra/deploy-role.yaml"
EXAMPLES = ("apps/", "tests/")
MAX_STACK_NAME = 40  # CloudFormation puts it in the names of resources, some of which may have only 64 characters
SHORT_NAME = 20  # so much of the stack's name is in each of those, however it is shortened


def dev_command(folder: Path) -> str:
    """What to type, where `init` was run, to serve the project."""
    return "wakeful dev" if folder.samefile(".") else f"cd {shlex.quote(str(folder))} && wakeful dev"


def write(folder: Path, stack: str | None, examples: Mapping[str, str] | None = None) -> dict[str, bool]:
    """Each file's name, and whether it was written. What is there stays, and a project gets no second starter.

    `examples` take the place of the usual ones.
    """
    if stack is not None and not re.fullmatch("[A-Za-z][A-Za-z0-9-]{0,127}", stack):
        raise Refused(f"A stack cannot be called {stack!r:.140}. Use a letter, then up to 127 letters, digits or '-'.")
    files = _files(stack or _stack_name(folder))
    try:
        if examples or (folder / SETTINGS).exists() or (folder / "apps").exists():
            files = {name: text for name, text in files.items() if not name.startswith(EXAMPLES)}
        files |= examples or {}
        return {name: _create(folder / name, files[name]) for name in sorted(files)}
    except OSError as error:
        if is_full(error):
            raise DiskFull(folder) from error
        raise Refused(f"{error.filename} cannot be made: {error.strerror}. Name a folder that you may write.") from None


def _stack_name(folder: Path) -> str:
    """Named after the folder, so that a second project does not deploy over the first."""
    words = re.findall("[a-z0-9]+", Path(os.path.realpath(folder)).name.lower())
    return "-".join(words if words[:1] == ["wakeful"] else ["wakeful", *words])[:MAX_STACK_NAME].rstrip("-")


def _files(stack: str) -> dict[str, str]:
    starter = carried("infra/starter")
    paths = (path for path in starter.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    config, schemas = carried("samconfig.toml").read_text("utf-8"), json_schemas.all()
    return {
        **{path.relative_to(starter).as_posix(): path.read_text("utf-8") for path in paths},
        **{f"{json_schemas.FOLDER}/{name}": json.dumps(schema, indent=2) + "\n" for name, schema in schemas.items()},
        DEPLOY_ROLE: _deploy_role(stack),
        "samconfig.toml": config.replace('stack_name = "wakeful"', f'stack_name = "{stack}"'),
        template.TEMPLATE: template.for_project(),
    }


def _deploy_role(stack: str) -> str:
    text = carried(DEPLOY_ROLE).read_text("utf-8").replace("Default: wakeful\n", f'Default: "{stack}"\n')
    return text.replace('Default: ""', f'Default: "{stack[:SHORT_NAME]}"') if len(stack) > SHORT_NAME else text


def _create(path: Path, text: str) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True
