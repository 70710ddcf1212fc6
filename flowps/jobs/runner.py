"""Run jobs on this machine or on a Dask cluster, and cache each result."""

import pickle
import zlib
from collections.abc import Container, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

from flowps._io.files import get_cache_directory, write_atomically
from flowps._plans import Plan, join_plans
from flowps.jobs.backends import run_tasks
from flowps.jobs.tasks import Pickled, Task, create_tasks


@dataclass(frozen=True)
class Runner:
    """Run jobs in parallel, and reuse the cached results of earlier runs.

    A job is a `functools.partial` of a function whose result depends only on its arguments. A job
    that holds your own function or class is never cached. Only this process accesses the cache, so
    workers need no shared disk.

    Parameters
    ----------
    jobs : int, default=-1
        The number of cores; -1 is all. Worker processes start only for several seconds of work.
    scheduler : str, optional
        The address of a Dask scheduler to send the jobs to instead.
    cache : Path, optional
        The cache directory; by default ``FLOWPS_CACHE``, else one in the user's cache directory.
    progress : bool, default=True
        Whether to show a progress bar while jobs are running.
    """

    jobs: int = -1
    scheduler: str | None = None
    cache: Path = field(default_factory=get_cache_directory)
    progress: bool = True

    def map(
        self, jobs: Iterable[partial], title: str = "Fitting", *, threads: bool = False
    ) -> Iterator[Any]:
        """Run the jobs that are not cached, and return an iterator over all results, in order.

        Parameters
        ----------
        jobs : iterable of functools.partial
        title : str, default="Fitting"
            The label of the progress bar.
        threads : bool, default=False
            Use threads, which share this process's data, instead of worker processes. Choose it if
            the jobs spend their time in compiled kernels or NumPy, which release the GIL.
        """
        return self._run(list(jobs), title, threads)

    def gather(
        self, plans: Iterable[Plan], title: str = "Fitting", *, threads: bool = False
    ) -> list[Any]:
        """Run the jobs of all `plans` as one `map`, and return each plan's combined result.

        The first job of each plan starts early, since it may prepare what the plan's other jobs
        share, such as a kernel or a sort, for which all cores would otherwise wait.
        """
        plans = list(plans)
        jobs, combine = join_plans(plans)
        first_indices = accumulate((len(plan_jobs) for plan_jobs, _ in plans), initial=0)
        return combine(self._run(jobs, title, threads, set(first_indices)))

    def _run(
        self, jobs: list[partial], title: str, threads: bool, early_indices: Container[int] = ()
    ) -> Iterator[Any]:
        tasks = create_tasks(jobs)
        early = [task for index, task in enumerate(tasks) if index in early_indices]
        missing = [task for task in dict.fromkeys(early + tasks) if not self._is_cached(task)]
        uncached_results = self._execute(missing, title, threads)

        def get_result(task: Task) -> Any:
            if task not in uncached_results:
                with suppress(OSError, EOFError, zlib.error, pickle.UnpicklingError):
                    return self._load(task)
                uncached_results.update(self._execute([task], title, threads))  # a damaged entry
            return uncached_results[task] if task in uncached_results else self._load(task)

        return (get_result(task) for task in tasks)

    def _execute(self, tasks: list[Task], title: str, threads: bool) -> dict[Task, Any]:
        """Execute `tasks` and store their results. Return the results that cannot be stored."""
        if not tasks:
            return {}
        from tqdm import tqdm  # a fully cached run skips this import

        uncached_results = {}
        with closing(run_tasks(tasks, self.jobs, self.scheduler, threads)) as results:
            progress = tqdm(results, title, len(tasks), mininterval=1, disable=not self.progress)
            for task, result in progress:
                if not isinstance(result, Pickled):
                    uncached_results[task] = result
                elif task.key:
                    self._store(task, result)
                else:
                    uncached_results[task] = result.load()
        return uncached_results

    def _is_cached(self, task: Task) -> bool:
        return bool(task.key) and self._get_path(task).exists()

    def _get_path(self, task: Task) -> Path:
        return Path(self.cache, task.key[:2], f"{task.key}.gz")

    def _load(self, task: Task) -> Any:
        return Pickled(self._get_path(task).read_bytes()).load()

    def _store(self, task: Task, result: Pickled) -> None:
        try:
            with write_atomically(self._get_path(task)) as temporary_path:
                temporary_path.write_bytes(result.content)
        except OSError as error:
            raise OSError(
                f"Cannot write to the cache in {self.cache}: {error.strerror}. Free some space, or "
                "set FLOWPS_CACHE to another directory. Finished jobs are cached."
            ) from error
