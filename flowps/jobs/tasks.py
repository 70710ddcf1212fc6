"""Execute one job, here or in a worker, and confirm that it ran the code that its key covers."""

import gzip
import io
import pickle
import sys
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits

from flowps._digest import UncacheableError
from flowps.errors import InputError
from flowps.jobs.keys import CodeHasher, get_defining_module, hash_job, is_user_module


class CodeMismatchError(InputError):
    """A worker has different code from the process that submitted the job."""


@dataclass(frozen=True)
class Pickled:
    """A result in the format of a cache entry: a pickle under gzip, whose CRC detects damage."""

    content: bytes

    def load(self) -> Any:
        """Return the result."""
        return pickle.loads(gzip.decompress(self.content))


@dataclass(frozen=True, eq=False)
class Task:
    """A job with its cache key.

    Attributes
    ----------
    job : partial
    hasher : CodeHasher
        The hasher of the job's batch.
    key : str
        Empty if the result must not be cached.
    modules : frozenset of str
        The modules that the job refers to.
    code_digest : str
        Their digest, which is part of `key`.
    """

    job: partial
    hasher: CodeHasher
    key: str = ""
    modules: frozenset[str] = frozenset()
    code_digest: str = ""

    def run(self) -> Any:
        """Execute the job in this process. The result is `Pickled` if it may be cached."""
        result = self.job()
        if self.key and self.hasher.has_digest(self.modules, self.code_digest):
            return _pickle_result(result) or result
        return result

    def serialise(self) -> tuple[bytes, frozenset[str], str] | None:
        """Return arguments for `run_in_worker`, or None if no worker can reproduce the job."""
        with suppress(Exception), ExitStack() as stack:  # unpicklable, or monkeypatched code
            pickler = _JobPickler(buffer := io.BytesIO(), stack)
            pickler.dump(self.job)
            modules = self.modules or frozenset(pickler.modules)
            digest = self.code_digest or self.hasher.hash_modules(modules)
            return buffer.getvalue(), modules, digest
        return None


def create_tasks(jobs: list[partial]) -> list[Task]:
    """Return a task for each job. Jobs with equal keys share one task."""
    hasher, tasks, reason = CodeHasher(), [], None
    tasks_by_key: dict[str, Task] = {}
    array_digests: dict = {}
    for job in jobs:
        try:
            job_digest, modules = hash_job(job, array_digests)
            code_digest = hasher.hash_modules(modules)
        except UncacheableError as error:
            reason = reason or str(error)
            tasks.append(Task(job, hasher))
        else:
            key = job_digest + code_digest
            tasks.append(tasks_by_key.setdefault(key, Task(job, hasher, key, modules, code_digest)))
    if reason:
        print(f"These results will not be cached: {reason}.", file=sys.stderr)
    return tasks


class _JobPickler(cloudpickle.Pickler):
    """Pickle the user's modules by value, since a worker would import them without live changes."""

    def __init__(self, file: io.BytesIO, stack: ExitStack) -> None:
        super().__init__(file)
        self.stack, self.modules = stack, set[str]()

    def reducer_override(self, value: Any) -> Any:
        module = get_defining_module(value)
        if module and not is_user_module(module):
            self.modules.add(module)
        elif module in sys.modules and module not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[module])
            self.stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[module])
        return super().reducer_override(value)


def run_in_worker(
    index: int, pickled_job: bytes, modules: frozenset[str], digest: str
) -> tuple[int, Pickled | None]:
    """Execute a job if `modules` hash to `digest`. The result is None if it cannot be pickled."""
    job, hasher = None, _get_worker_hasher(digest)
    with suppress(ImportError, AttributeError):
        job = pickle.loads(pickled_job)
    if job and hasher.has_digest(modules, digest):
        with threadpool_limits(1):  # no oversubscription, and the same rounding on any core count
            result = job()
        if hasher.has_digest(modules, digest):
            return index, _pickle_result(result)
    raise CodeMismatchError(
        "A worker has different code or library versions from this process. Install the same "
        "versions on every machine, and restart the workers and this process after an edit."
    )


@cache
def _get_worker_hasher(digest: str) -> CodeHasher:
    """Return one hasher per expected `digest`, since a worker outlives many batches."""
    return CodeHasher()


def _pickle_result(result: Any) -> Pickled | None:
    with suppress(pickle.PicklingError, AttributeError, TypeError):
        return Pickled(gzip.compress(pickle.dumps(result), compresslevel=1))
    return None
