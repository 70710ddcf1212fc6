"""Locate the project's files, validate output paths, and read and write versioned JSON."""

import errno
import json
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import Any

from platformdirs import user_cache_path

from flowps import __version__
from flowps._io.locks import reserve_temporary_path
from flowps._io.signals import unwind_on_signals
from flowps.errors import InputError

_PACKAGE = Path(__file__).parents[1]
#: Contains book/, notebooks/, data/ and _config.yml: package data in a wheel, else the checkout.
ASSETS = _PACKAGE / "assets" if (_PACKAGE / "assets").is_dir() else _PACKAGE.parent
#: The files of a cohort directory.
COHORT_FILES = "expression.csv.gz", "samples.csv", "provenance.json"
#: The errors of `write`, for which Python names no file.
_WRITE_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}


def get_cohorts_directory() -> Path:
    """Return the directory that `flowps fetch` downloads cohorts to."""
    return Path(os.environ.get("FLOWPS_DATA") or user_cache_path("flowps") / "cohorts").expanduser()


def get_cache_directory() -> Path:
    """Return the directory of cached job results."""
    return Path(os.environ.get("FLOWPS_CACHE") or user_cache_path("flowps") / "jobs").expanduser()


def get_versions() -> dict[str, str]:
    """Return the versions of flowps and of the libraries that results depend on."""
    libraries = ("numba", "numpy", "scikit-learn")
    return {"flowps": __version__} | {name: version(name) for name in libraries}


def validate_output_path(
    out: str | Path,
    inputs: Iterable[object] = (),
    *,
    overwrite: bool,
    file_names: Iterable[str] | None = None,
) -> Path:
    """Raise InputError if `out` is not writable, is an input, or exists without `overwrite`.

    Parameters
    ----------
    out : path
        A file, or a directory if `file_names` is given.
    inputs : iterable
        Files, cohort directories and cohort ids, or lists of them. Other values are ignored.
    overwrite : bool
        Whether existing files may be replaced. Inputs are never replaced.
    file_names : iterable of str, optional
        The names of the files that will be written to the directory `out`.

    Returns
    -------
    Path
        `out`, with ``~`` expanded and a symbolic link resolved.
    """
    out = Path(os.path.expanduser(out))  # noqa: PTH111  (Path's raises for an unknown user)
    resolved = Path(os.path.realpath(out))
    targets = [resolved] if file_names is None else [resolved / name for name in file_names]
    try:
        if file_names is not None and resolved.exists() and not resolved.is_dir():
            raise InputError(f"{out} is a file. --out must be a directory.")
        input_files = _list_input_files(inputs)
        for target in targets:
            _validate_target(target, out / target.relative_to(resolved), input_files, overwrite)
        _probe_directory(resolved.parent if file_names is None else resolved, resolved.name)
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}. Change --out.") from error
    return resolved if out.is_symlink() or ".." in out.parts else out


def _validate_target(
    target: Path, display_path: Path, input_files: list[Path], overwrite: bool
) -> None:
    """Raise InputError if `target` exists and must not be replaced."""
    try:
        mode = target.stat().st_mode  # `Path.exists` would turn every OSError into False
    except FileNotFoundError:
        return
    if input_file := next(filter(target.samefile, input_files), None):
        raise InputError(
            f"Writing {display_path} would destroy the input {input_file}. Change --out."
        )
    if not stat.S_ISREG(mode):
        kind = "a directory" if stat.S_ISDIR(mode) else "not a regular file"
        raise InputError(f"{display_path} is {kind}. Change --out.")
    if not overwrite:
        raise InputError(
            f"{display_path} already exists. Choose another --out, or add --overwrite."
        )


def _list_input_files(inputs: Iterable[object]) -> list[Path]:
    """List the existing files that `inputs` refer to."""
    files = []
    for item in inputs:
        if isinstance(item, list | tuple):
            files += _list_input_files(item)
        elif isinstance(item, str | os.PathLike):
            with suppress(RuntimeError):  # "~name" of an unknown user
                path = Path(item).expanduser()
                directories = path, get_cohorts_directory() / path
                members = [directory / name for directory in directories for name in COHORT_FILES]
                files += filter(Path.is_file, [path, *members])
    return files


def _probe_directory(directory: Path, file_name: str) -> None:
    """Raise the OSError that creating `directory`, and `file_name` in it, would raise."""
    ancestor = next(path for path in (directory, *directory.parents) if os.path.lexists(path))
    TemporaryFile(dir=ancestor).close()
    for name in (*directory.relative_to(ancestor).parts, file_name):
        with suppress(
            FileNotFoundError
        ):  # a name's length is checked only in an existing directory
            (ancestor / name).lstat()


def format_versioned_json(kind: str, format_version: int, content: dict[str, Any]) -> str:
    """Serialise `content` under a format header. NumPy values and paths become JSON values."""
    header = {"format": f"flowps-{kind}", "format_version": format_version}
    return json.dumps(header | content, allow_nan=False, default=_convert_to_builtin) + "\n"


def _convert_to_builtin(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):  # NumPy scalars and arrays, without importing NumPy
        return value.tolist()
    raise TypeError(f"Cannot store a value of type {type(value).__name__} as JSON.")


def read_versioned_json(path: Path, kind: str, latest_version: int) -> dict[str, Any]:
    """Parse a file of `format_versioned_json`, and return its content without the header."""
    try:
        content = json.loads(path.read_bytes())
        kind_matches = content.pop("format") == f"flowps-{kind}"
        format_version = content.pop("format_version")
    except ValueError, KeyError, TypeError, AttributeError:
        kind_matches = False
    if not kind_matches:
        raise InputError(f"{path} is not a flowps {kind}, or is damaged. Check the path.")
    if format_version not in range(1, latest_version + 1):
        raise InputError(f"{path} has format version {format_version}. Upgrade flowps to open it.")
    return content


def create_directory(directory: Path, *, private: bool = True) -> None:
    """Create `directory` and its missing parents, with owner-only permissions if `private`."""
    for path in reversed([directory, *directory.parents]):
        if not path.is_dir():
            path.mkdir(0o700 if private else 0o777, exist_ok=True)


@contextmanager
def create_temporary_directory(parent: Path | None = None) -> Iterator[Path]:
    """Yield an owner-only temporary directory in `parent`, by default the system's.

    It is deleted on exit, SIGTERM and SIGHUP. After SIGKILL, the next call for `parent` deletes it.
    """
    with unwind_on_signals(), reserve_temporary_path(parent or Path(gettempdir())) as directory:
        directory.mkdir(0o700)
        yield directory


@contextmanager
def write_atomically(target: Path, *, private: bool = True) -> Iterator[Path]:
    """Yield a temporary path for a file or directory, and rename it to `target` on success.

    If `private`, it and any new parent directories get owner-only permissions. This is for caches
    and downloads; the output of a command goes through `flowps._io.publish`.
    """
    create_directory(target.parent, private=private)
    with create_temporary_directory(target.parent) as directory:
        temporary_path = directory / target.name
        try:
            yield temporary_path
        except OSError as error:
            if error.errno in _WRITE_ERRORS:
                error.filename = str(target)
            raise
        for path in directory.rglob("*") if private else ():
            path.chmod(0o700 if path.is_dir() else 0o600)
        temporary_path.replace(target)
