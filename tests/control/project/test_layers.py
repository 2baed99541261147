import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path
from types import SimpleNamespace

import botocore.credentials
import pytest
from botocore.loaders import Loader
from botocore.model import ServiceModel

from tests.support.template import ROOT
from wakeful.control.project import layers
from wakeful.control.project.layers import MIB, check_size, copy_project, lambda_dependencies, lighten_models
from wakeful.control.project.template import carried
from wakeful.errors import Refused


def write(path, size=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(bytes(size))


def test_the_layers_dependencies_are_pinned_and_leave_out_the_command_lines():
    names = {re.match(r"[\w.-]+", requirement)[0] for requirement in lambda_dependencies()}
    pinned = {line.partition("==")[0] for line in carried("infra/constraints.txt").read_text().splitlines()}

    assert {"boto3", "tzdata"} <= names <= pinned
    assert not names & {"rich", "typer", "uv", "uvicorn"}
    assert "crt" not in " ".join(lambda_dependencies())


def test_a_plain_install_reads_the_profiles_of_aws_login():
    declared = tomllib.loads(carried("pyproject.toml").read_text())["project"]["dependencies"]

    assert "botocore[crt]" in declared
    assert botocore.credentials.EC is not None  # what botocore asks before it reads one


def test_secrets_data_tests_environments_and_builds_are_not_shipped(tmp_path):
    shipped = {"wakeful.json", "apps/tests/automations/infra/handler.py"}
    hidden = {".env", ".wakeful/secrets.json", "apps/tests/__pycache__/handler.pyc"}
    local = {"data/table.sqlite", "data/secrets.json", "env/pyvenv.cfg", "env/bin/python", "out/WakefulLayer/x.py"}
    for name in {*shipped, *hidden, *local, "tests/test_a.py", "template.yaml", "infra/Makefile", "schemas/a.json"}:
        write(tmp_path / name)
    layer = tmp_path / "out/ProjectLayer"

    copy_project(tmp_path, layer)

    assert {file.relative_to(layer).as_posix() for file in layer.rglob("*") if file.is_file()} == shipped


def test_a_file_that_cannot_be_shipped_is_named(tmp_path):
    (tmp_path / "data.csv").symlink_to("nowhere")

    with pytest.raises(Refused, match=r"data\.csv cannot be copied"):
        copy_project(tmp_path, tmp_path / ".build")


def test_the_size_limit_is_on_the_sum_of_the_layers(tmp_path):
    write(tmp_path / "WakefulLayer/python/wakeful/big", 2 * MIB)
    check_size(tmp_path, limit=3 * MIB)

    write(tmp_path / "ProjectLayer/python/wakeful_project_packages/scipy/big", 3 * MIB)
    with pytest.raises(Refused, match=r"come to 5 MiB, and Lambda allows 3 MiB.* scipy \(3 MiB\), Wakeful \(2 MiB\)"):
        check_size(tmp_path, limit=3 * MIB)


def test_a_packages_tests_are_dropped_and_what_it_may_import_is_kept(tmp_path):
    kept = {"numpy/testing/__init__.py", "numpy/_core/tests/_natype.py", "numpy/test_tools.py", "tests/test_own.py"}
    for name in {*kept, "numpy/tests/test_a.py", "numpy/_core/tests/deep/test_b.py"}:
        write(tmp_path / name)

    layers.drop_tests(tmp_path)

    assert {file.relative_to(tmp_path).as_posix() for file in tmp_path.rglob("*.py")} == kept


@pytest.mark.parametrize("service", ["ssm", "sns", "s3"])
def test_a_lightened_model_has_every_operation_and_shape(tmp_path, service):
    data = tmp_path / "botocore/data"
    shutil.copytree(Path(botocore.__file__).parent / "data" / service, data / service)

    lighten_models(tmp_path)

    loaders = Loader([str(data)], include_default_search_paths=False), Loader()
    light, whole = (ServiceModel(loader.load_service_model(service, "service-2")) for loader in loaders)
    assert (light.operation_names, light.shape_names) == (whole.operation_names, whole.shape_names)
    assert whole.documentation and not light.documentation
    assert len(light.client_context_parameters) == len(whole.client_context_parameters)  # each request reads them


def test_a_file_that_is_only_named_like_a_library_is_not_stripped(tmp_path):
    (file := tmp_path / "libc.so").write_text(text := "GROUP ( libc.so.6 )\n" * 9)
    layers.strip_symbols(file)
    assert file.read_text() == text


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def bare_host(tmp_path, monkeypatch):
    """No Python 3.13, and no micromamba."""
    (tmp_path / "bin").mkdir()
    for program in ("sh", "mkdir", "cp"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("PYENV_ROOT", str(tmp_path))
    monkeypatch.delenv("PYTHON313", raising=False)
    monkeypatch.setattr(layers, "sys", SimpleNamespace(version_info=(3, 11)))


def test_a_host_without_python_313_fetches_one(tmp_path, bare_host):
    script(tmp_path / "python3.13", "echo fetched")
    uv = script(tmp_path / "uv", "mkdir -p .tools/python/cpython/bin && cp python3.13 .tools/python/cpython/bin")

    assert layers.require_python313(uv) == "fetched"


def test_a_build_that_can_make_no_bytecode_stops(tmp_path, bare_host, capfd):
    with pytest.raises(Refused, match=r"needs Python 3\.13"):
        layers.build_wakeful(tmp_path / "layer", script(tmp_path / "uv", "exit 1"), tmp_path)

    assert "set PYTHON313" in capfd.readouterr().err


@pytest.mark.parametrize("variable", ["WAKEFUL_PYTHON", "PYTHON313"])
def test_a_clone_does_not_build_with_the_hosts_python(tmp_path, variable):
    chosen = script(tmp_path / "chosen", 'if [ "$1" = -c ]; then echo "$0"; else echo built with "$@"; fi')
    too_old = script(tmp_path / "python3", "exit 1")
    environment = os.environ | {"WAKEFUL_PYTHON": "", variable: str(chosen), "ARTIFACTS_DIR": "out"}
    make = ["make", "-s", "-f", "infra/Makefile", "build-ProjectLayer", f"PYTHON={too_old}", f"UV={too_old}"]

    assert subprocess.check_output(make, cwd=ROOT, env=environment, text=True).startswith("built with")
