"""Publish the output of a command: complete, private, and never over an input or another run's.

Content stays in memory until all of it is ready. It is then written to temporary files, which on
Linux have no name and so vanish with a killed process, and renamed under a lock.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from io import StringIO
from pathlib import Path

from flowps._io.files import create_directory, create_temporary_directory, validate_output_path
from flowps._io.locks import hold_lock
from flowps.errors import InputError

_LOCK_NAME = ".flowps.lock"
_OPEN_FILES = Path("/proc/self/fd")


@contextmanager
def publish_directory(
    out: str | Path, file_names: Iterable[str], inputs: Iterable[object] = (), *, overwrite: bool
) -> Iterator[dict[str, str]]:
    """Yield a dict to fill with text by file name, then publish all of it in the directory `out`.

    Parameters
    ----------
    out : path
        The output directory. Files in it that are not in `file_names` are left alone.
    file_names : iterable of str
        Every file that this kind of output can have. When an earlier output is replaced, those
        that the new one lacks are deleted.
    inputs : iterable
        The files that must never be replaced; see `validate_output_path`.
    overwrite : bool
        Whether existing files may be replaced. It is checked on entry, and again under the lock.
    """
    file_names, inputs = list(file_names), list(inputs)
    directory = validate_output_path(out, inputs, overwrite=overwrite, file_names=file_names)
    texts: dict[str, str] = {}
    yield texts
    validate = partial(
        validate_output_path, out, inputs, overwrite=overwrite, file_names=[*file_names, *texts]
    )
    obsolete_paths = [directory / name for name in file_names if name not in texts]
    _publish({directory / name: text for name, text in texts.items()}, validate, obsolete_paths)


@contextmanager
def publish_file(
    out: str | Path, inputs: Iterable[object] = (), *, overwrite: bool
) -> Iterator[StringIO]:
    """Yield a text stream, then publish its content as the file `out`; see `publish_directory`."""
    inputs = list(inputs)
    validate_output_path(out, inputs, overwrite=overwrite)
    yield (stream := StringIO())
    write_files({out: stream.getvalue()}, inputs, overwrite=overwrite)


def write_files(
    texts: Mapping[str | Path, str], inputs: Iterable[object] = (), *, overwrite: bool
) -> None:
    """Publish files that belong together, given their text by path; see `publish_directory`."""
    inputs = list(inputs)

    def resolve_targets() -> list[Path]:
        return [validate_output_path(out, inputs, overwrite=overwrite) for out in texts]

    _publish(dict(zip(resolve_targets(), texts.values(), strict=True)), resolve_targets, [])


def _publish(
    texts: dict[Path, str], validate: Callable[[], object], obsolete_paths: list[Path]
) -> None:
    """Write `texts` as UTF-8 if `validate` passes while their directories are locked."""
    with ExitStack() as stack:
        temporary_directories = {}
        for directory in sorted({path.parent.resolve() for path in texts}):  # sorted: no deadlock
            with _translate_os_error(directory):
                create_directory(directory)
                temporary_directories[directory] = stack.enter_context(
                    create_temporary_directory(directory)
                )
                stack.enter_context(hold_lock(directory / _LOCK_NAME))
        validate()
        temporary_paths = {
            path: temporary_directories[path.parent.resolve()] / path.name for path in texts
        }
        with ExitStack() as unnamed_files:
            for path, text in texts.items():
                unnamed_files.enter_context(_translate_os_error(path))
                unnamed_files.enter_context(_stage_file(temporary_paths[path], text.encode()))
        # Delete before renaming, so that a kill in between cannot mix the files of two runs.
        if any(map(Path.exists, texts)):
            for path in [*obsolete_paths, *list(texts)[1:]]:
                with _translate_os_error(path):
                    path.unlink(missing_ok=True)
        for path, temporary_path in temporary_paths.items():
            with _translate_os_error(path):
                temporary_path.replace(path)


@contextmanager
def _stage_file(path: Path, content: bytes) -> Iterator[None]:
    """Write `content` to an owner-only file, which is named `path` on exit at the latest."""
    descriptor = None
    if hasattr(os, "O_TMPFILE") and _OPEN_FILES.is_dir():
        with suppress(OSError):  # NFS, among others, has no unnamed files
            descriptor = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o600)
    target = path if descriptor is None else descriptor
    with open(target, "wb", opener=partial(os.open, mode=0o600)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
        yield
        if descriptor is not None:
            os.link(_OPEN_FILES / str(descriptor), path, follow_symlinks=True)


@contextmanager
def _translate_os_error(path: Path) -> Iterator[None]:
    """Raise an OSError as an InputError that names `path`, and not a temporary file."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
