import errno
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from flowps.errors import InputError
from flowps.jobs import Runner, backends

#: Prints the results of 40 slow jobs on a large matrix, given the cache, cores and scheduler.
LONG_RUN = """
import signal, sys, numpy as np
from functools import partial
from pathlib import Path
from slow_library import sum_row
from flowps.jobs import Runner, backends
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell would ignore it
backends.STARTUP_SECONDS = 0.01
X = np.random.default_rng(0).normal(size=(40, 5000))
runner = Runner(int(sys.argv[2]), *sys.argv[3:], cache=Path(sys.argv[1]))
print(list(runner.map(partial(sum_row, X, row) for row in range(40))))
"""
SLOW_LIBRARY = """
import time
def sum_row(X, row):
    time.sleep(0.04)
    return X[row].sum()
"""
LOCAL_CLUSTER = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(scope="module", autouse=True)
def install_slow_library(tmp_path_factory):
    """Make `sum_row` a library function for subprocesses, since the user's code is not cached."""
    directory = tmp_path_factory.mktemp("site-packages", numbered=False)
    (directory / "slow_library.py").write_text(SLOW_LIBRARY)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(directory), prepend=os.pathsep)
        yield


def start_run(*arguments, **options):
    command = [sys.executable, "-c", LONG_RUN, *map(str, arguments)]
    options |= {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    return subprocess.Popen(command, **options)


def read_output(process):
    output = process.communicate(timeout=240)[0]
    assert process.returncode == 0
    return output


def list_entries(cache):
    return {path: path.stat().st_mtime_ns for path in cache.glob("*/[0-9a-f]*.gz")}


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def make_small_jobs(count=3):
    return [partial(np.corrcoef, np.random.default_rng(n).random((20, 9))) for n in range(count)]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return read_output(start_run(tmp_path_factory.mktemp("cache"), 1))


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_resumes(signal_number, expected, tmp_path):
    process = start_run(tmp_path, 1)
    wait_until(lambda: len(list_entries(tmp_path)) >= 3)
    os.killpg(process.pid, signal_number)
    process.communicate()
    cached_entries = list_entries(tmp_path)
    assert len(cached_entries) < 40
    assert read_output(start_run(tmp_path, 1)) == expected
    assert cached_entries.items() <= list_entries(tmp_path).items()


def test_two_runs_share_a_cache(expected, tmp_path):
    assert (
        list(map(read_output, [start_run(tmp_path, 2), start_run(tmp_path, 1)])) == [expected] * 2
    )


def test_a_cluster_waits_for_its_workers(expected, tmp_path):
    distributed = pytest.importorskip("distributed")
    address_file, cache = tmp_path / "scheduler.json", tmp_path / "cache"
    with ExitStack() as stack:

        def start_dask(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1"]
            command += ["--scheduler-file", address_file, "--no-dashboard"]
            command += ["--dashboard-address", "127.0.0.1:0"]
            environment = os.environ | {"FLOWPS_CACHE": str(tmp_path / "worker-cache")}
            process = stack.enter_context(subprocess.Popen(command, env=environment, cwd=tmp_path))
            stack.callback(process.kill)
            return process

        start_dask("scheduler", "--port", "0")
        start_worker = partial(start_dask, "worker", "--nthreads", "1", "--no-nanny")
        with distributed.Client(scheduler_file=address_file, timeout=120) as client:
            run = start_run(cache, 1, client.scheduler.address, stderr=subprocess.PIPE)
            stack.callback(run.kill)
            (deadline := threading.Timer(180, run.kill)).start()  # so that silence fails the test
            stack.callback(deadline.cancel)
            assert any("Waiting for a Dask worker" in line for line in run.stderr)
            first = start_worker()
            wait_until(lambda: len(list_entries(cache)) >= 3)
            first.kill()
            assert any("Waiting for a Dask worker" in line for line in run.stderr)
            assert len(list_entries(cache)) < 40
            start_worker()
            assert read_output(run) == expected
    assert not (tmp_path / "worker-cache").exists()


def test_a_worker_that_leaves_between_polls_is_reported(monkeypatch, capsys):
    client, pending = SimpleNamespace(status="running", nthreads=dict), ["a", "b"]
    events = [lambda: None, pending.pop, lambda: setattr(client, "status", "closed")]
    monkeypatch.setattr(backends, "time", SimpleNamespace(sleep=lambda _: events.pop(0)()))
    backends._report_waiting(client, "the scheduler", pending)
    assert capsys.readouterr().err.count("Waiting for a Dask worker") == 2


def test_a_transient_cluster_failure_is_retried(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    result, calls = distributed.Future.result, []

    def fail_second_call(future):
        calls.append(future.key)
        if len(calls) == 2:
            raise ConnectionResetError
        return result(future)

    monkeypatch.setattr(distributed.Future, "result", fail_second_call)
    with distributed.LocalCluster(n_workers=1, processes=False, **LOCAL_CLUSTER) as cluster:
        results = list(Runner(1, cluster.scheduler_address, tmp_path).map(make_small_jobs()))
    np.testing.assert_array_equal(results, [job() for job in make_small_jobs()])
    assert len(calls) > 3


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-20], lambda data: data[:90] + b"x" + data[91:]]
)
def test_a_damaged_entry_is_recomputed(damage, tmp_path):
    runner = Runner(1, cache=tmp_path)
    before = list(runner.map(make_small_jobs()))
    path = next(iter(list_entries(tmp_path)))
    path.write_bytes(damage(path.read_bytes()))
    np.testing.assert_array_equal(list(runner.map(make_small_jobs())), before)


def test_a_full_disk_leaves_only_complete_entries(tmp_path, monkeypatch, recwarn):
    runner, write = Runner(2, cache=tmp_path), Path.write_bytes

    def write_until_full(path, content):
        if len(list_entries(tmp_path)) < 2:
            return write(path, content)
        write(path, content[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_until_full)
        with pytest.raises(OSError, match="No space"):
            runner.map(make_small_jobs(9), threads=True)
    assert len(list(tmp_path.glob("*/*"))) == 2
    assert not recwarn
    np.testing.assert_array_equal(
        list(runner.map(make_small_jobs())), [job() for job in make_small_jobs()]
    )


def test_the_cache_is_owner_only(tmp_path):
    Runner(1, cache=tmp_path / "cache").map(make_small_jobs())
    assert {path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")} == {0}


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_run_leaves_no_worker_and_no_shared_matrix(signal_number, tmp_path):
    psutil = pytest.importorskip("psutil")
    process = start_run(tmp_path, 2)
    wait_until(lambda: len(list_entries(tmp_path)) >= 6)
    children = psutil.Process(process.pid).children()
    assert len(children) >= 2
    assert not list(Path("/dev/shm").glob(f"joblib_memmapping_folder_{process.pid}_*/*"))
    process.send_signal(signal_number)
    process.communicate(timeout=60)  # the workers hold its output open for as long as they live


def get_process_id(number):
    return os.getpid()


@pytest.mark.parametrize("threads", [False, True])
def test_short_work_starts_no_process(threads, tmp_path, monkeypatch):
    monkeypatch.setattr(backends, "STARTUP_SECONDS", 60)
    monkeypatch.setattr("multiprocessing.active_children", list)
    process_ids = Runner(2, cache=tmp_path).map(
        [partial(get_process_id, n) for n in range(6)], threads=threads
    )
    assert set(process_ids) == {os.getpid()}


def test_threads_run_concurrently_and_propagate_errors(tmp_path):
    runner, barrier = Runner(2, cache=tmp_path), threading.Barrier(2, timeout=60)
    assert sorted(runner.map([partial(barrier.wait)] * 2, threads=True)) == [0, 1]
    with pytest.raises(ZeroDivisionError):
        runner.map([partial(divmod, 1, n) for n in range(3)], threads=True)


def test_a_killed_worker_raises_input_error(tmp_path, monkeypatch):
    monkeypatch.setattr("multiprocessing.active_children", lambda: ["a started worker"])
    with pytest.raises(InputError, match="lack of memory"):
        Runner(2, cache=tmp_path).map([partial(os._exit, code) for code in (1, 2)])


def test_user_code_runs_in_workers_without_being_cached(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("multiprocessing.active_children", lambda: ["a started worker"])
    jobs = [partial(get_process_id, 0), partial(lambda: os.getpid()), partial(threading.Lock)]
    *process_ids, lock = Runner(2, cache=tmp_path).map(jobs)
    assert os.getpid() not in process_ids
    assert not lock.locked()  # it cannot be pickled, so it was recomputed here
    assert not list_entries(tmp_path)
    assert capsys.readouterr().err.count("will not be cached") == 1


def test_a_cluster_of_one_thread_runs_the_jobs(tmp_path):
    distributed = pytest.importorskip("distributed")
    jobs = [partial(lambda: threading.current_thread().name)]
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, **LOCAL_CLUSTER
    ) as cluster:
        [thread_name] = Runner(1, cluster.scheduler_address, tmp_path).map(jobs)
    assert "Dask" in thread_name


def test_a_job_that_kills_every_dask_worker_raises_input_error(tmp_path):
    distributed = pytest.importorskip("distributed")
    with (
        pytest.importorskip("dask").config.set({"distributed.scheduler.allowed-failures": 0}),
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **LOCAL_CLUSTER) as cluster,
        pytest.raises(InputError, match="Every Dask worker"),
    ):
        Runner(1, cluster.scheduler_address, tmp_path).map([partial(os._exit, 1)])


def test_gather_starts_the_first_job_of_each_plan_early_and_keeps_the_order(tmp_path):
    started = []

    def record_start(name):
        started.append(name)
        return name

    plans = [([partial(record_start, name) for name in names], "".join) for names in ("abc", "de")]
    assert Runner(1, cache=tmp_path, progress=False).gather(plans) == ["abc", "de"]
    assert started == list("adbce")
