import json
import subprocess
import sys

import pytest

from tests.e2e.ministack import TOOLS
from tests.support.models import KEY, says
from wakeful.control.project.layers import MIB, SIZE_LIMIT

IMPORT_EVERYTHING = """
import importlib, json, pkgutil, runpy, sys

layer, *entry_points = sys.argv[1:]
sys.path.insert(0, layer)
for entry_point in entry_points:
    assert callable(runpy.run_path(entry_point)["handler"])

import wakeful
missing = set()
for module in pkgutil.walk_packages(wakeful.__path__, "wakeful."):
    try:
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    except ModuleNotFoundError as error:
        missing.add(error.name)
print(json.dumps(sorted(missing)))
"""

USE_PANDAS_AND_A_MODEL = """
import json, sys

*folders, entry, key = sys.argv[1:]
sys.path[:0] = folders
import numpy.testing, pandas
from wakeful.agents.models.messages import Message, ModelRequest
from wakeful.agents.models.providers import complete
from wakeful.catalog.files.spending import Model

request = ModelRequest("default", "", [Message(role="user", text="Hello")])
reply = complete(Model.model_validate_json(entry), request, 60, key=key)
print(reply.text, pandas.DataFrame({"a": numpy.arange(4)}).a.sum())
"""

USE_WHAT_LOADS_LATE = """
import io, sys

sys.path.insert(0, sys.argv[1])
import brotli, croniter, greenlet, jsonschema, markdown_it, mcp.client.streamable_http, mcp.server, regress, yaml
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from PIL import Image
from wakeful.agents.models.files import _FORMATS, _scaled
from wakeful.agents.readable import of_page, of_pdf

for format in _FORMATS:
    Image.new("RGB", (3136, 2), "red").save(picture := io.BytesIO(), format)
    assert Image.open(io.BytesIO(_scaled(picture.getvalue()).data)).size == (1568, 1), format
Image.open(picture).save(pdf := io.BytesIO(), "PDF")
key = Ed25519PrivateKey.generate()
key.public_key().verify(key.sign(b"Hi"), b"Hi")
assert brotli.decompress(brotli.compress(b"Hi")) == b"Hi"
assert greenlet.greenlet(lambda: yaml.load("a: 1", yaml.CSafeLoader)).switch() == {"a": 1}
assert regress.Regex("i").find("Hi")
print(of_pdf(pdf.getvalue()).pages, of_page("<b>Hi</b>"))
"""

LOAD_EACH_BINARY_AND_SERVICE = """
import ctypes, pathlib, sys

sys.path.insert(0, sys.argv[1])
import boto3

binaries = [ctypes.CDLL(file) for file in pathlib.Path(sys.argv[1]).rglob("*.so")]
session = boto3.Session("id", "secret", region_name="us-east-1")
clients = [session.client(service) for service in session.get_available_services()]
assert "TableName" in str(session.client("dynamodb").get_item.__doc__)  # the only reader of botocore's examples
print(len(binaries), len(clients))
"""


@pytest.fixture(scope="module")
def with_pandas(tmp_path_factory):
    """Both layers of a project that asks for pandas and numpy, and for nothing else."""
    project, build = tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("build")
    (project / "requirements.txt").write_text("pandas\nnumpy\n")
    for layer in ("wakeful", "project"):
        subprocess.run(
            [sys.executable, "-m", "wakeful.control.project.layers", layer, build / layer], cwd=project, check=True
        )
    return build


def size_of(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def test_a_project_that_fitted_beside_the_last_release_still_fits(with_pandas):
    assert size_of(with_pandas / "wakeful") <= 111 * MIB


def test_pandas_and_numpy_fit_with_room_to_spare(with_pandas):
    assert size_of(with_pandas) < SIZE_LIMIT - 25 * MIB


def test_pandas_and_each_provider_work_from_the_layers(with_pandas, any_model):
    any_model.script(says("Hi"))
    folders = with_pandas / "project/python/wakeful_project_packages", with_pandas / "wakeful/python"
    bare = [TOOLS / "ministack/bin/python", "-I", "-S", "-B", "-c", USE_PANDAS_AND_A_MODEL]

    assert subprocess.check_output([*bare, *folders, json.dumps(any_model.entry()), KEY], text=True) == "Hi 6\n"


def test_the_libraries_that_load_on_first_use_work_without_their_source(with_pandas):
    bare = [TOOLS / "ministack/bin/python", "-I", "-S", "-B", "-c", USE_WHAT_LOADS_LATE]
    assert subprocess.check_output([*bare, with_pandas / "wakeful/python"], text=True) == "1 **Hi**\n"


def test_each_binary_loads_and_each_aws_service_has_a_client(with_pandas):
    bare = [TOOLS / "ministack/bin/python", "-I", "-S", "-B", "-c", LOAD_EACH_BINARY_AND_SERVICE]
    binaries, clients = map(int, subprocess.check_output([*bare, with_pandas / "wakeful/python"]).split())
    assert binaries > 15 and clients > 400


def test_the_template_passes_sams_linter(stack):
    assert "is a valid SAM Template" in stack.sam("validate", "--lint")


def test_the_layer_holds_all_that_the_functions_import(stack):
    # Functions on MiniStack also see its own packages, which would hide a missing one. -I and -S leave none.
    bare = [TOOLS / "ministack/bin/python", "-I", "-S", "-B", "-c", IMPORT_EVERYTHING]
    entry_points = sorted(stack.repository.glob("functions/*/app.py"))
    done = subprocess.run([*bare, stack.build / "WakefulLayer/python", *entry_points], capture_output=True, text=True)

    assert entry_points
    assert done.returncode == 0, done.stderr
    assert set(json.loads(done.stdout)) <= {"rich", "typer"}


def test_the_layer_has_bytecode_and_no_local_tools(stack):
    packages = stack.build / "WakefulLayer/python"

    assert (packages / "wakeful/__pycache__/errors.cpython-313.pyc").exists()
    # Not uvicorn, which the MCP SDK requires.
    assert not {"awscrt", "rich", "typer", "pytest", "moto"} & {package.name for package in packages.iterdir()}
