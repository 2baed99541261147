"""Builds one of the stack's two layers for Lambda, on any host with Python 3.11 or later.

    wakeful   python/wakeful, with its dependencies beside it
    project   python/wakeful_project, and its requirements in python/wakeful_project_packages

The project's requirements get a folder of their own, which only handlers have on their path, so that they cannot
replace a dependency of Wakeful's. Given --uv, this needs only the standard library, so a bare checkout can build.
"""

import argparse
import gzip
import json
import math
import os
import re
import shutil
import struct
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path

from wakeful.control.project.template import FOLDER, PACKAGE, TEMPLATE, carried, check_edition
from wakeful.errors import Refused

# uv rather than pip, which would evaluate markers such as `python_version >= "3.13"` for the host.
FOR_LAMBDA = ("--python-version", "3.13", "--python-platform", "x86_64-manylinux_2_34", "--only-binary", ":all:")
LOCAL_ONLY = {"botocore[crt]", "rich", "typer", "uv", "uvicorn"}
PROJECT, PROJECT_PACKAGES = "wakeful_project", "wakeful_project_packages"
NOT_FOR_LAMBDA = {TEMPLATE, "samconfig.toml", "wakeful.local.json", "infra", "schemas", "tests"}  # at a project's top
LOCAL_FOLDER_MARKS = ("table.sqlite", "pyvenv.cfg")  # a data folder and a virtual environment, under any name
READ_AT_EACH_START = ("dynamodb", "sqs", "ssm")  # of botocore's models
KEEP_SOURCES = ("wakeful", "anyio")  # ours is in tracebacks and machines' images, and anyio reads its own
FOR_TOOLS_ONLY = {".pyi", ".c", ".cpp", ".h", ".hpp"}  # type checkers and compilers
NEVER_USED = (
    # Wakeful applies no colour profile and draws no text. Pillow's codecs link none of these, not even libpng.
    "PIL/_imagingcms.*.so",
    "pillow.libs/liblcms2-*",
    "PIL/_imagingft.*.so",
    "pillow.libs/libfreetype-*",
    "pillow.libs/libharfbuzz-*",
    "pillow.libs/libpng16-*",
    "pillow.libs/libbrotli*",
    # Documentation.
    "botocore/data/*/*/examples-1.json",
    "pydantic_ai/.agents/**/*.md",
)
MIB = 2**20
SIZE_LIMIT = 250 * MIB  # for a function and all its layers, unpacked


def lambda_dependencies() -> list[str]:
    """The package's dependencies, without those of the command line, the dev server and this builder."""
    declared = tomllib.loads(carried("pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
    return [requirement for requirement in declared if re.split("[<=>!~; ]", requirement)[0] not in LOCAL_ONLY]


def copy_project(project: Path, target: Path) -> None:
    """Hidden files stay behind, since that is where secrets live. So does a build, wherever it has been put."""

    def stays(path: Path) -> bool:
        return (
            path.name.startswith(".")
            or path.name == "__pycache__"
            or (path.parent == project and path.name in NOT_FOR_LAMBDA)
            or any((path / mark).exists() for mark in LOCAL_FOLDER_MARKS)
            or target.is_relative_to(path)
        )

    try:
        shutil.copytree(project, target, ignore=lambda folder, names: [n for n in names if stays(Path(folder, n))])
    except shutil.Error as error:
        file, _, cause = error.args[0][0]
        raise Refused(f"{file} cannot be copied into the layer: {cause}. Mend or remove it.") from None


def install(uv: Path, target: Path, *requirements: str, folder: Path) -> None:
    """Paths in `requirements`, and in the files that they name, are relative to `folder`."""
    command = [str(uv), "pip", "install", "--quiet", "--python", sys.executable, "--link-mode", "copy", *FOR_LAMBDA]
    if subprocess.run([*command, "--target", str(target), *requirements], cwd=folder).returncode:
        raise Refused(
            f"Cannot install {' '.join(requirements)} in {folder}. Each needs a Python 3.13 wheel for x86_64 Linux."
        )


def drop_tests(packages: Path) -> None:
    """A package's own tests can outweigh it, as pandas' do. Their helpers stay, since some packages import those."""
    for file in list(packages.glob("*/**/tests/**/test_*.py")):
        file.unlink()


def lighten_models(packages: Path) -> None:
    """botocore's models are mostly documentation. Every service stays, since a handler may call any."""
    for file in list(packages.glob("botocore/data/*/*/service-2.json.gz")):
        model = json.loads(gzip.decompress(file.read_bytes()), object_hook=_undocumented)
        light = json.dumps(model, separators=(",", ":")).encode()
        file.unlink()  # it may be a link into uv's cache
        if file.parts[-3] in READ_AT_EACH_START:
            file.with_suffix("").write_bytes(light)
        else:
            file.write_bytes(gzip.compress(light, compresslevel=6, mtime=0))


def _undocumented(fields: dict[str, object]) -> dict[str, object]:
    """The field stays, empty: botocore reads that of S3's client parameters for every request."""
    return {**fields, "documentation": ""} if isinstance(fields.get("documentation"), str) else fields


def strip_symbols(library: Path) -> None:
    """Cuts a 64-bit ELF file off after its last segment. The loader reads nothing beyond: the rest is for debuggers.

    A host that is not x86_64 Linux has no `strip` that could do this.
    """
    with library.open("r+b") as file:
        header = bytearray(file.read(64))
        if not header.startswith(b"\x7fELF\x02\x01"):
            return
        table, count = struct.unpack_from("<32xQ16xH", header)  # e_phoff, e_phnum
        file.seek(table)
        segments = struct.iter_unpack("<8xQ16xQ16x", file.read(56 * count))  # p_offset, p_filesz
        file.truncate(max(file.tell(), *(offset + size for offset, size in segments)))
        header[40:48], header[60:64] = bytes(8), bytes(4)  # it now has no table of sections
        file.seek(0)
        file.write(header)


def find_python313() -> str:
    if sys.version_info[:2] == (3, 13):
        return sys.executable
    return subprocess.check_output(["sh", carried("infra/python313.sh")], text=True).strip()


def require_python313(uv: Path) -> str:
    """One that is there, or else one that is fetched into .tools/."""
    if found := find_python313():
        return found
    fetch = subprocess.run(["sh", carried("infra/python313.sh"), "--install", uv], stdout=subprocess.PIPE, text=True)
    if fetch.returncode:
        raise Refused("The build needs Python 3.13 for its bytecode. Without that, cold starts take twice as long.")
    return fetch.stdout.strip()


def compile_bytecode(python313: str, packages: Path, layer: Path) -> None:
    """Lambda's disk is read-only, so without bytecode each cold start compiles all that it imports."""
    # A zip keeps no exact times, so the bytecode must not depend on them. The paths are those that Lambda will use.
    options = ["-qq", "-j0", "--invalidation-mode", "unchecked-hash", "-s", str(layer), "-p", "/opt"]
    # Without columns, tracebacks still have their lines. The host's settings must not move or rename the bytecode.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    environment["PYTHONNODEBUGRANGES"] = "1"
    # Some packages ship files that are not meant to compile; those fail here, and are left as they are.
    subprocess.run([python313, "-m", "compileall", *options, str(packages)], cwd=layer, env=environment)


def drop_sources(package: Path) -> None:
    """Python runs bytecode that stands in its source's place. Tracebacks still name each file, line and function."""
    for bytecode in list(package.glob("**/__pycache__/*.cpython-313.pyc")):
        module = bytecode.parents[1] / bytecode.name.replace(".cpython-313", "")
        bytecode.rename(module)
        module.with_suffix(".py").unlink()
    for file in [each for each in package.rglob("*") if each.suffix in FOR_TOOLS_ONLY]:
        file.unlink()


def check_size(build: Path, limit: int = SIZE_LIMIT) -> None:
    """The limit is on the layers' sum, which the one that is built last can see."""
    sizes: Counter[str] = Counter()
    for file in build.glob("*/python/**/*"):
        if file.is_file():
            folder, *inside = file.relative_to(build).parts[2:]
            sizes[inside[0] if folder in (PROJECT, PROJECT_PACKAGES) else "Wakeful"] += file.stat().st_size
    if sizes.total() > limit:
        largest = ", ".join(f"{name} ({size / MIB:.0f} MiB)" for name, size in sizes.most_common(5))
        raise Refused(
            f"The layers come to {math.ceil(sizes.total() / MIB)} MiB, and Lambda allows {limit // MIB} MiB. "
            f"The largest parts are {largest}. "
            "Remove large packages from the project's requirements.txt, or large files from the project."
        )


def build_wakeful(layer: Path, uv: Path, project: Path) -> None:
    packages, python313 = layer / "python", require_python313(uv)
    install(uv, packages, "--constraint", "constraints.txt", *lambda_dependencies(), folder=carried("infra"))
    drop_tests(packages)
    lighten_models(packages)
    for file in [each for pattern in NEVER_USED for each in packages.glob(pattern)]:
        file.unlink()
    for library in packages.rglob("*.so"):
        strip_symbols(library)
    shutil.copytree(PACKAGE, packages / "wakeful", ignore=shutil.ignore_patterns(".*", "__pycache__", FOLDER))
    compile_bytecode(python313, packages, layer)
    for package in packages.iterdir():  # what this saves is room for the project's requirements
        if package.is_dir() and package.name not in KEEP_SOURCES:
            drop_sources(package)


def build_project(layer: Path, uv: Path, project: Path) -> None:
    copy_project(project, layer / "python" / PROJECT)
    if (project / "requirements.txt").exists():
        packages, python313 = layer / "python" / PROJECT_PACKAGES, require_python313(uv)
        install(uv, packages, "--requirement", "requirements.txt", folder=project)
        drop_tests(packages)
        compile_bytecode(python313, packages, layer)


def main() -> None:
    builders = {"wakeful": build_wakeful, "project": build_project}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("layer", choices=builders)
    parser.add_argument("target", type=Path, help="the layer's folder, beside the other layer's")
    parser.add_argument("--project", type=Path, default=Path())
    parser.add_argument("--uv", type=Path, help="by default, the one that was installed with Wakeful")
    arguments = parser.parse_args()

    target, project = arguments.target.absolute(), arguments.project.absolute()
    try:
        check_edition(project)
        builders[arguments.layer](target, (arguments.uv or _installed_uv()).absolute(), project)
        check_size(target.parent)
    except Refused as refusal:
        sys.exit(str(refusal))


def _installed_uv() -> Path:
    from uv import find_uv_bin

    return Path(find_uv_bin())


if __name__ == "__main__":
    main()
