import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier

import pytest

from flowps._io.publish import publish_directory, publish_file, write_files
from flowps.errors import InputError

FILE_NAMES = ["a.csv", "b.csv", "report.html"]


def read_tree(directory):
    paths = [path for path in directory.rglob("*") if path.is_file()]
    return {str(path.relative_to(directory)): path.read_text() for path in paths}


def publish_text(out, text, names=FILE_NAMES, *, overwrite=False):
    with publish_directory(out, FILE_NAMES, overwrite=overwrite) as files:
        files.update(dict.fromkeys(names, text))


def publish_in_subprocess(out, setup):
    code = f"""
import os, resource
from flowps._io.publish import publish_directory
with publish_directory({str(out)!r}, {FILE_NAMES}, overwrite=True) as files:
    files.update({{"a.csv": "patients", "b.csv": "patients" * 1000}})
    {setup}
"""
    return subprocess.run([sys.executable, "-c", code], check=False, capture_output=True, text=True)


@pytest.mark.parametrize("has_unnamed_files", [True, False])
def test_output_is_complete_and_owner_only(tmp_path, monkeypatch, has_unnamed_files):
    if not has_unnamed_files:
        monkeypatch.setattr("flowps._io.publish._OPEN_FILES", tmp_path / "absent")
    publish_text(tmp_path / "new", "Müller\r\n", ["a.csv", "figures/roc.svg"])
    with publish_file(tmp_path / ("x" * 255), overwrite=False) as stream:
        stream.write("one\n")
    assert (tmp_path / "new" / "a.csv").read_bytes() == "Müller\r\n".encode()
    assert read_tree(tmp_path).keys() == {"new/a.csv", "new/figures/roc.svg", "x" * 255}
    assert [path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")] == [0] * 5


@pytest.mark.parametrize("overwrite", [False, True])
def test_concurrent_runs_never_mix_or_silently_replace_output(tmp_path, overwrite):
    barrier = Barrier(6)

    def run(text):
        with suppress(InputError):
            with publish_directory(tmp_path / "out", FILE_NAMES, overwrite=overwrite) as files:
                files.update(dict.fromkeys(FILE_NAMES, text))
                barrier.wait()
            return text
        return None

    with ThreadPoolExecutor(6) as executor:
        successful = list(filter(None, executor.map(run, "uvwxyz")))
    assert len(successful) == (6 if overwrite else 1)
    assert read_tree(tmp_path / "out") in [dict.fromkeys(FILE_NAMES, text) for text in successful]


def test_a_file_that_appears_during_the_run_is_kept(tmp_path):
    path = tmp_path / "model.json"
    with pytest.raises(InputError, match="already exists"), publish_file(path, overwrite=False):
        path.write_text("other run")
    with pytest.raises(InputError, match="already exists"):
        write_files({tmp_path / "weights.csv": "new", path: "new"}, overwrite=False)
    assert read_tree(tmp_path) == {"model.json": "other run"}


def test_overwrite_deletes_only_obsolete_output(tmp_path):
    (tmp_path / "report.html").write_text("unrelated")
    (tmp_path / "notes.txt").write_text("unrelated")
    publish_text(tmp_path, "first", ["a.csv"], overwrite=True)
    assert (tmp_path / "report.html").read_text() == "unrelated"
    publish_text(tmp_path, "second", overwrite=True)
    publish_text(tmp_path, "third", ["a.csv"], overwrite=True)
    assert read_tree(tmp_path) == {"a.csv": "third", "notes.txt": "unrelated"}


def test_a_failed_write_names_the_path_and_keeps_the_earlier_output(tmp_path):
    publish_text(tmp_path, "earlier")
    process = publish_in_subprocess(
        tmp_path, "resource.setrlimit(resource.RLIMIT_FSIZE, (999,) * 2)"
    )
    assert f"Cannot write {tmp_path / 'b.csv'}: File too large." in process.stderr
    assert read_tree(tmp_path) == dict.fromkeys(FILE_NAMES, "earlier")


@pytest.mark.skipif(sys.platform != "linux", reason="unnamed files need O_TMPFILE")
def test_sigkill_during_writing_leaves_no_content(tmp_path):
    process = publish_in_subprocess(tmp_path, "os.fsync = lambda _: os.kill(os.getpid(), 9)")
    assert process.returncode == -9
    assert not any(read_tree(tmp_path).values())


def test_the_next_run_deletes_what_sigkill_left_before_the_rename(tmp_path):
    process = publish_in_subprocess(tmp_path, "os.replace = lambda *_: os.kill(os.getpid(), 9)")
    assert process.returncode == -9
    publish_text(tmp_path, "next")
    assert sorted(path.name for path in tmp_path.rglob("*")) == FILE_NAMES
