"""Lock files, and the removal of temporary files that a killed process left behind."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

_TEMPORARY_PREFIX = ".flowps-tmp-"


@contextmanager
def hold_lock(path: Path, *, blocking: bool = True) -> Iterator[None]:
    """Hold an exclusive lock on the file `path`, and delete that file afterwards.

    The operating system releases the lock of a killed process. Unless `blocking`, raise
    TimeoutError if another process or thread holds the lock.
    """
    from filelock import FileLock  # `flowps --help` imports this module

    with FileLock(path, blocking=blocking):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows cannot delete an open file; filelock does it there
                path.unlink()


@contextmanager
def reserve_temporary_path(directory: Path) -> Iterator[Path]:
    """Yield an unused path in `directory`, and delete the directory tree at that path afterwards.

    The path stays locked while in use. A later call for the same `directory` deletes the paths
    whose lock is free, which are those of killed processes.
    """
    for lock_path in directory.glob(f"{_TEMPORARY_PREFIX}*.lock"):
        with suppress(OSError), hold_lock(lock_path, blocking=False):
            shutil.rmtree(lock_path.with_suffix(""), ignore_errors=True)
    path = directory / f"{_TEMPORARY_PREFIX}{uuid4().hex}"
    with hold_lock(path.with_suffix(".lock")):
        try:
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)
