"""Execute tasks with joblib: in threads, in worker processes or on a Dask cluster."""

import multiprocessing
import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sized
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import closing, suppress
from multiprocessing.pool import ThreadPool
from threading import Thread
from typing import Any

from joblib import Parallel, ParallelBackendBase, delayed, effective_n_jobs
from threadpoolctl import ThreadpoolController

from flowps._io.signals import MEMORY_HINT, get_worker_options
from flowps.errors import InputError, require_extra
from flowps.jobs.tasks import CodeMismatchError, Task, run_in_worker

#: The time to start a worker process. None is started unless twice as much work remains.
STARTUP_SECONDS = 2.0
#: One task per batch, so that each result is stored as soon as it exists.
_STREAMING = {"batch_size": 1, "return_as": "generator_unordered"}

type Results = Generator[tuple[Task, Any]]


def run_tasks(tasks: list[Task], n_jobs: int, scheduler: str | None, threads: bool) -> Results:
    """Execute `tasks` and yield ``(task, result)`` pairs in order of completion."""
    pending, n_jobs = dict.fromkeys(tasks), effective_n_jobs(n_jobs)
    controller = ThreadpoolController()

    def run_locally(task: Task) -> tuple[Task, Any]:
        with controller.select(user_api="openmp").limit(limits=1):  # this limit is per thread
            return task, task.run()

    def run_stages() -> Results:
        if scheduler:
            yield from _run_on_cluster(pending, scheduler)
        elif n_jobs > 1 and len(pending) > 1 and not threads:
            yield from _run_in_processes(deque(pending), n_jobs, run_locally)
        thread_count = min(n_jobs, len(pending)) if threads and pending else 1
        parallel = Parallel(thread_count, "threading", **_STREAMING)
        yield from parallel(map(delayed(run_locally), list(pending)))  # whatever is left

    with warnings.catch_warnings(), controller.limit(limits=1), closing(run_stages()) as results:
        # After Ctrl-C or a full disk, joblib would advise on the tasks that it had to cancel.
        warnings.filterwarnings("ignore", ".*adjusting the input task iterator", UserWarning)
        for task, result in results:
            del pending[task]
            yield task, result


def _run_in_processes(queue: deque[Task], n_jobs: int, run_locally: Callable) -> Results:
    """Start in this process, and move to worker processes once the work proves to be long."""
    start_time, task_count, running = time.monotonic(), len(queue), None
    with ThreadPool(1) as pool:
        while queue and not multiprocessing.active_children():  # else workers are already started
            elapsed = time.monotonic() - start_time
            remaining = elapsed * len(queue) / max(task_count - len(queue) - 1, 1)
            if elapsed > STARTUP_SECONDS and remaining > 2 * STARTUP_SECONDS:
                break
            running = running or pool.apply_async(run_locally, [queue.popleft()])
            running.wait(timeout=0.2)
            if running.ready():
                yield running.get()
                running = None
        try:
            if queue:
                yield from _run_in_workers(queue, n_jobs, "loky", **get_worker_options())
        except CodeMismatchError:
            print("Code was edited after it was imported: running on one core.", file=sys.stderr)
        except BrokenExecutor as error:
            raise InputError(
                f"A worker process was killed, most likely for lack of memory. {MEMORY_HINT} "
                "Finished jobs are cached."
            ) from error
        if running:
            yield running.get()


def _run_in_workers(tasks: Iterable[Task], n_jobs: int, backend: Any, **options: Any) -> Results:
    """Yield the results of those `tasks` that can be sent to a worker and back."""
    submitted: dict[int, Task] = {}

    def generate_calls() -> Generator:
        for index, task in enumerate(tasks):  # lazily, since each call holds a copy of the data
            if arguments := task.serialise():
                submitted[index] = task
                yield delayed(run_in_worker)(index, *arguments)

    with closing(Parallel(n_jobs, backend, **_STREAMING, **options)(generate_calls())) as results:
        yield from ((submitted[index], result) for index, result in results if result)


class _DaskBackend(ParallelBackendBase):
    """Submit joblib's batches to a Dask client.

    joblib's own Dask backend runs tasks locally on a cluster of one thread, and never returns if
    the scheduler gives up on a task whose workers keep dying.
    """

    supports_retrieve_callback = True

    def __init__(self, client: Any) -> None:
        super().__init__(nesting_level=0)
        self.client = client

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def submit(self, func: Callable, callback: Callable | None = None) -> Any:
        future = self.client.submit(func, pure=False)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        return out.result()


def _run_on_cluster(pending: dict[Task, None], address: str) -> Results:
    """Execute the `pending` tasks on a Dask cluster, and retry once after a failure."""
    require_extra("cluster", "distributed")
    from distributed import KilledWorker

    try:
        try:
            yield from _run_with_client(pending, address)
        except InputError:
            raise
        except Exception, CancelledError:  # a cluster failure may be transient; a job's will recur
            yield from _run_with_client(pending, address)
    except KilledWorker as error:
        raise InputError(
            "Every Dask worker that ran one of the jobs died, most likely for lack of memory. "
            "Give the workers more memory. Finished jobs are cached."
        ) from error


def _run_with_client(pending: dict[Task, None], address: str) -> Results:
    from distributed import Client

    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}.") from error
    queue = deque(pending)

    def count_threads() -> int:
        return sum(client.nthreads().values())

    def take_tasks(thread_limit: int) -> Generator[Task]:
        while queue and count_threads() <= thread_limit:
            yield queue.popleft()

    with client:
        Thread(target=_report_waiting, args=(client, address, pending), daemon=True).start()
        while queue:  # joblib fixes its queue length per call, so call again if the cluster grows
            n_jobs = count_threads() + 2
            yield from _run_in_workers(take_tasks(2 * n_jobs), n_jobs, _DaskBackend(client))


def _report_waiting(client: Any, address: str, pending: Sized) -> None:
    """Print a message whenever the cluster has no worker, until `client` is closed."""
    reported_count = None  # a worker may join and leave between polls, but `pending` shrinks
    with suppress(Exception, CancelledError):  # the run itself reports a lost scheduler
        while client.status == "running":
            if not client.nthreads() and reported_count != len(pending):
                reported_count = len(pending)
                print(f"Waiting for a Dask worker to join {address}.", file=sys.stderr)
            time.sleep(1)
