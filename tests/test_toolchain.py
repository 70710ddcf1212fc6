"""Test make's choice of interpreter, with stub interpreters on an isolated PATH."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
# Reports VERSION and its own path. `-m venv` copies it to .venv/bin/python.
STUB_SOURCE = """\
import pathlib, shutil, sys

sys.version_info, sys.executable = VERSION, sys.argv[0]
if sys.argv[1] == "-c":
    code, sys.argv = sys.argv[2], sys.argv[2:]
    exec(code)
elif sys.argv[2] == "venv":
    shutil.rmtree(".venv", ignore_errors=True)
    pathlib.Path(".venv/bin").mkdir(parents=True)
    pathlib.Path(".venv/bin/pip3").touch()
    shutil.copy(sys.executable, ".venv/bin/python")
"""


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / ".python-version", tmp_path)


def write_executable(path, source):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(source)
    path.chmod(0o755)


def write_python_stub(path, minor_version):
    header = f"#!{sys.executable} -IS\nVERSION = (3, {minor_version}, 0)\n"
    write_executable(path, header + STUB_SOURCE)


def create_venv(requested_python=""):
    """Run the script with shims/ and bin/ as PATH."""
    write_executable("bin/cat", f'#!/bin/sh\nexec {shutil.which("cat")} "$@"')
    return subprocess.run(
        ["/bin/sh", ROOT / ".ci" / "create-venv.sh", requested_python],
        env={"PATH": f"{Path.cwd()}/shims:{Path.cwd()}/bin"},
        capture_output=True,
        text=True,
    )


def assert_venv_version(minor_version):
    assert f"(3, {minor_version}, 0)" in Path(".venv/bin/python").read_text()


@pytest.mark.parametrize(
    ("interpreters", "expected_version"),
    [
        ({"python3": 15, "python3.14": 14}, 14),
        ({"python3": 15}, 15),
        ({"python3": 11, "python3.15": 15}, 15),
    ],
)
def test_supported_python_is_selected_despite_failing_shim(interpreters, expected_version):
    write_executable("shims/python3.14", "#!/bin/sh\nexit 127")
    for name, minor_version in interpreters.items():
        write_python_stub(f"bin/{name}", minor_version)
    assert create_venv().returncode == 0
    assert_venv_version(expected_version)


def test_shim_that_rejects_python_version_file_resolves_to_global_version():
    write_python_stub("versions/python", 15)
    shim_source = f'#!/bin/sh\n[ ! -e .python-version ] && exec {Path.cwd()}/versions/python "$@"'
    write_executable("shims/python3", shim_source)
    assert create_venv().returncode == 0
    assert_venv_version(15)


@pytest.mark.parametrize("requested_python", ["", "python3", "missing"])
def test_unsupported_python_is_reported_and_venv_is_kept(requested_python):
    write_python_stub("bin/python3", 13)
    write_python_stub(".venv/bin/python", 11)
    process = create_venv(requested_python)
    assert process.returncode == 1
    assert "Install Python 3.14" in process.stderr
    assert_venv_version(11)


@pytest.mark.parametrize(
    ("venv_version", "requested_python", "expected_version"),
    [(11, "", 14), (15, "", 15), (15, "python3.14", 14)],
)
def test_venv_is_replaced_only_if_unsupported_or_another_python_is_requested(
    venv_version, requested_python, expected_version
):
    write_python_stub("bin/python3.14", 14)
    write_python_stub(".venv/bin/python", venv_version)
    assert create_venv(requested_python).returncode == 0
    assert_venv_version(expected_version)


def test_constraints_pin_every_requirement_within_its_bounds():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lines = (ROOT / "constraints.txt").read_text("utf-8").splitlines()
    pins = (line.split("==") for line in lines if not line.startswith("#"))
    versions = {canonicalize_name(name): version for name, version in pins}
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for requirement in map(Requirement, group):
            if requirement.name != "flowps":
                assert versions[canonicalize_name(requirement.name)] in requirement.specifier
