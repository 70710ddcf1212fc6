import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from flowps._io.files import (
    format_versioned_json,
    read_versioned_json,
    validate_output_path,
    write_atomically,
)
from flowps._io.signals import handle_termination
from flowps.errors import InputError


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("FLOWPS_DATA", str(tmp_path / "cohorts"))
    (directory := tmp_path / "cohorts" / "trial").mkdir(parents=True)
    (path := directory / "samples.csv").write_text("kept")
    Path("soft").symlink_to(path)
    Path("hard").hardlink_to(path)
    Path("linked").symlink_to(directory)
    return path


SPELLINGS = [
    "cohorts/trial/samples.csv",
    "~/cohorts/trial/samples.csv",
    "cohorts/../cohorts/trial/samples.csv",
    "linked/samples.csv",
    "soft",
    "hard",
]


@pytest.mark.parametrize("out", [*SPELLINGS, "absent/../soft"])
def test_an_input_is_never_an_output(table, out):
    for source in [*SPELLINGS, table, table.parent, "trial", ["other", "soft"]]:
        with pytest.raises(InputError, match="destroy the input"):
            validate_output_path(out, [None, "A=" + "GENE," * 900, source], overwrite=True)


def test_a_directory_may_contain_inputs_under_other_names(table):
    assert validate_output_path("~/linked", [table], overwrite=False, file_names=["a.csv"]).is_dir()
    with pytest.raises(InputError, match="destroy the input"):
        validate_output_path("linked", [table], overwrite=True, file_names=["a.csv", table.name])


@pytest.mark.parametrize(
    ("out", "file_names", "message"),
    [
        ("hard", None, "already exists"),
        ("cohorts", None, "is a directory"),
        ("hard", ["a.csv"], "is a file"),
        ("hard/below/model.json", None, "Not a directory"),
        ("hard/below", ["a.csv"], "Not a directory"),
        ("x" * 300, None, "too long"),
        ("x" * 300, ["a.csv"], "too long"),
        ("absent/" + "x" * 300, None, "too long"),
        ("absent/" + "x" * 300 + "/out", ["a.csv"], "too long"),
        ("loop", None, "symbolic links"),
        ("loop", ["a.csv"], "symbolic links"),
        ("pipe", None, "not a regular file"),
    ],
)
def test_an_unusable_output_is_refused(table, out, file_names, message):
    os.mkfifo("pipe")
    Path("loop").symlink_to("loop")
    with pytest.raises(InputError, match=message):
        validate_output_path(out, overwrite=False, file_names=file_names)


def test_output_is_owner_only(tmp_path):
    with write_atomically(tmp_path / "new" / "deeper" / "directory") as temporary_path:
        temporary_path.mkdir()
        (temporary_path / "file").write_text("patients")
    assert [path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")] == [0] * 4
    (tmp_path / "plain").touch()
    with write_atomically(tmp_path / "public", private=False) as temporary_path:
        temporary_path.touch()
    assert (tmp_path / "public").stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_temporary_file(signal_number, tmp_path):
    code = f"""
import pathlib, signal
from flowps._io.files import write_atomically
signal.signal({signal_number.value}, signal.SIG_DFL)
with write_atomically(pathlib.Path({str(tmp_path)!r}, "model.json")) as temporary_path:
    temporary_path.write_text("patients")
    signal.raise_signal({signal_number.value})
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == -signal_number
    assert not list(tmp_path.iterdir())


def test_memory_error_becomes_input_error():
    with pytest.raises(InputError, match="too little memory"), handle_termination():
        bytearray(2**60)


def test_the_next_write_deletes_the_temporary_files_of_a_killed_process(tmp_path):
    code = f"""
import os, pathlib
from flowps._io.files import write_atomically
with write_atomically(pathlib.Path({str(tmp_path)!r}, "page.json")) as temporary_path:
    temporary_path.write_text("patients")
    os.kill(os.getpid(), 9)
"""
    subprocess.run([sys.executable, "-c", code], check=False)
    assert list(tmp_path.rglob("page.json"))
    with write_atomically(tmp_path / "outer") as outer_path:
        outer_path.touch()
        with write_atomically(
            tmp_path / "inner"
        ) as inner_path:  # must keep `outer_path`, which is in use
            inner_path.touch()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["inner", "outer"]


def test_versioned_json_accepts_numpy_values(tmp_path):
    content = {"seed": np.int64(1), "settings": [np.float32(0.5), np.True_, np.arange(2)]}
    (path := tmp_path / "model.json").write_text(format_versioned_json("model", 1, content))
    assert read_versioned_json(path, "model", 1) == {"seed": 1, "settings": [0.5, True, [0, 1]]}
