"""Measure time and memory. Both timings of a ratio come from one run, with an empty job cache."""

import os
import platform
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any
from warnings import catch_warnings

import numpy as np
import pandas as pd
import psutil
import pyarrow.csv
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from flowps._io.files import ASSETS
from flowps.cohorts.read import read_cohort
from flowps.cohorts.reader.sources import load_cells
from flowps.jobs import Runner
from flowps.lattice import loo_lattice
from flowps.protocols import PUBLISHED, Trial
from flowps_book.survival.comparison import COXNET_SCRIPT

_PROGRAMS = {
    "python": [sys.executable],
    "flowps": [sys.executable, "-c", "from flowps.cli import main; main()"],
    "nested_glmnet.R": ["Rscript", str(Path(__file__).with_name("nested_glmnet.R"))],
    "nested_coxnet.R": ["Rscript", str(COXNET_SCRIPT)],
    "30_report.ipynb": [sys.executable, "-m", "papermill", f"{ASSETS}/notebooks/30_report.ipynb"],
}
_UNQUOTED = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")


def make_synthetic_data(n_samples: int, n_genes: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Generate log-scale values with one shared factor, and an outcome effect on 15 genes."""
    rng, y = np.random.default_rng([seed, n_samples]), np.arange(n_samples) % 2
    X = rng.normal(8, 1, (n_samples, n_genes)) + 0.4 * rng.normal(size=(n_samples, 1))
    X[:, :15] += 0.5 * y[:, None]
    return X, y


def _make_synthetic_frame(
    n_samples: int, n_genes: int, seed: int
) -> tuple[pd.DataFrame, pd.Series]:
    """Return `make_synthetic_data` with sample and gene ids, rounded to three decimals."""
    X, y = make_synthetic_data(n_samples, n_genes, seed)
    expression = pd.DataFrame(X.round(3)).add_prefix("g").add_prefix("s", axis=0)
    return expression, pd.Series(y, expression.index, name="response")


def _time_call(function: Callable[[], Any], min_total_seconds: float = 1.0) -> float:
    """Call `function` repeatedly for at least `min_total_seconds`, and return the minimum time."""
    durations: list[float] = []
    while sum(durations) < min_total_seconds:
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return min(durations)


def _run_reference_loop(X: np.ndarray, y: np.ndarray, estimator: Any, cells: np.ndarray) -> None:
    """Fit one scaler and one `estimator` for each (m, k, patient index) in `cells`."""
    for m, k, i in cells:
        X_train, y_train = np.delete(X, i, axis=0), np.delete(y, i)
        kept = np.minimum((X_train > X[i]).sum(axis=0), (X_train < X[i]).sum(axis=0)) >= m
        rows = np.argsort(((X_train - X[i])[:, kept] ** 2).sum(axis=1), kind="stable")[:k]
        if kept.any() and np.ptp(y_train[rows]):
            window, scaler = X_train[rows][:, kept], StandardScaler()
            model = clone(estimator).fit(scaler.fit_transform(window), y_train[rows])
            model.predict(scaler.transform(X[[i]][:, kept]))


def time_lattice(X: np.ndarray, y: np.ndarray, estimator: Any, seed: int) -> tuple[float, float]:
    """Return a lattice's seconds on one core, for the loop (extrapolated) and for the kernel."""
    m_values, k_values = np.arange(len(y) // 4 + 1), np.arange(32, len(y))
    rng = np.random.default_rng(seed)
    cells = rng.integers([0, 32, 0], [len(m_values), len(y), len(y)], (200, 3))
    compute_lattice = partial(loo_lattice, X, y, estimator, random_state=seed)
    with threadpool_limits(1), catch_warnings(action="ignore", category=ConvergenceWarning):
        compute_lattice([0], [32])  # compile the kernel, or load it from numba's cache
        cell_seconds = _time_call(partial(_run_reference_loop, X, y, estimator, cells)) / len(cells)
        kernel_seconds = _time_call(partial(compute_lattice, m_values, k_values))
    return cell_seconds * len(m_values) * len(k_values) * len(y), kernel_seconds


def time_parallel_lattice(estimator: Any, seed: int) -> list[tuple[str, float, float, bool]]:
    """Time a lattice through `loo_lattice` and through `Runner`.

    Each row has the call, its seconds on one core and on two, and whether the scores are identical.
    """
    X, y = make_synthetic_data(100, 15, seed)
    trial = Trial(X, y, PUBLISHED, seed=seed)

    def run_directly(core_count: int) -> np.ndarray:
        grid = range(26), range(32, 100)
        return loo_lattice(X, y, estimator, *grid, n_jobs=core_count, random_state=seed)

    def run_as_jobs(core_count: int) -> np.ndarray:
        with TemporaryDirectory() as cache_directory:
            runner = Runner(core_count, cache=Path(cache_directory), progress=False)
            [results] = runner.gather([trial.plan({"": estimator})], threads=True)
            return results[""].scores["flowps"]

    rows = []
    for call, run in {"loo_lattice(n_jobs=2)": run_directly, "Runner(jobs=2)": run_as_jobs}.items():
        is_identical = np.array_equal(run(1), run(2), equal_nan=True)
        serial, parallel = (_time_call(partial(run, n), min_total_seconds=5) for n in (1, 2))
        rows.append((call, serial, parallel, is_identical))
    return rows


def _measure_process(command: list[str], directory: str) -> tuple[float, float]:
    """Run `command` in `directory`; return its seconds, and its peak GB with all subprocesses."""
    with TemporaryDirectory() as cache_directory, TemporaryFile("w+") as stderr:
        start, peak_bytes = time.perf_counter(), 0
        process = psutil.Popen(
            command,
            cwd=directory,
            env=os.environ | {"FLOWPS_CACHE": cache_directory},
            stdout=subprocess.DEVNULL,
            stderr=stderr,
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                processes = [process, *process.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(p.memory_info().rss for p in processes))
            time.sleep(0.03)
        if process.returncode:
            stderr.seek(0)
            raise RuntimeError(f"{shlex.join(command)} failed:\n{stderr.read()}")
        return time.perf_counter() - start, peak_bytes / 1e9


def _write_inputs(directory: Path, text: str, n_samples: int, n_genes: int, seed: int) -> None:
    """Write those of the synthetic input files that the commands in `text` name."""
    expression, labels = _make_synthetic_frame(n_samples, n_genes, seed)
    rng = np.random.default_rng(seed)
    event_times, censoring_times = rng.exponential([1 + labels, 3 + 0 * labels])
    follow_up = {
        "time": np.minimum(event_times, censoring_times),
        "event": (event_times < censoring_times).astype(int),
    }
    clinical_tables = {
        "cohort.csv": labels.to_frame(),
        "survival.csv": pd.DataFrame(follow_up, labels.index),
        "trial.csv": labels.to_frame().assign(arm=rng.choice(["new", "standard"], n_samples)),
        "patient.csv": pd.DataFrame(index=labels.index[:1]),
    }
    for name, clinical in clinical_tables.items():
        if name in text:
            table = clinical.join(expression).reset_index(names="sample")
            pyarrow.csv.write_csv(pyarrow.table(table), directory / name, _UNQUOTED)


def measure_commands(
    commands: dict[str, str], n_samples: int, n_genes: int, seed: int, repeats: int
) -> pd.DataFrame:
    """Measure each command's minimum seconds and peak memory over `repeats` runs.

    A command may read the synthetic ``cohort.csv``, ``survival.csv``, ``trial.csv`` and
    ``patient.csv``. The commands are interleaved, so that a temporary load on the machine affects
    them all equally.
    """
    rows = []
    with TemporaryDirectory() as directory:
        _write_inputs(Path(directory), " ".join(commands.values()), n_samples, n_genes, seed)
        for name, command in [*commands.items()] * repeats:
            program, *arguments = shlex.split(command)
            rows.append((name, *_measure_process([*_PROGRAMS[program], *arguments], directory)))
    runs = pd.DataFrame(rows, columns=["command", "seconds", "peak_gb"])
    summary = runs.groupby("command", sort=False).agg({"seconds": "min", "peak_gb": "max"})
    return summary.reset_index().assign(patients=n_samples, genes=n_genes)


def pivot_by_size(timings: pd.DataFrame, column: str) -> pd.DataFrame:
    """Arrange a `column` of `measure_commands` with a row per command and a column per size."""
    sizes = [f"{rows:,} × {columns:,}" for rows, columns in timings[["patients", "genes"]].values]
    return timings.assign(size=sizes).pivot_table(column, "command", "size", sort=False)


def measure_reading(n_samples: int, n_genes: int, genes_in: str, seed: int) -> dict[str, Any]:
    """Time the fastest library and flowps on a synthetic CSV file."""
    expression, labels = _make_synthetic_frame(n_samples, n_genes, seed)
    frame = expression if genes_in == "columns" else expression.T
    time_reader = partial(_time_call, min_total_seconds=3)
    with TemporaryDirectory() as directory:
        frame.to_csv(path := Path(directory, "values.csv"), index_label="id")
        value_columns = range(1, frame.shape[1] + 1)
        readers: dict[str, Callable[[], Any]] = {
            "NumPy": partial(np.loadtxt, path, delimiter=",", skiprows=1, usecols=value_columns),
            "pandas": partial(pd.read_csv, path, index_col=0),
        }
        if genes_in == "rows":  # on 20,000 columns, pyarrow is by far the slowest
            readers["pyarrow"] = lambda: pyarrow.csv.read_csv(path).to_pandas()
        library_seconds = {name: time_reader(reader) for name, reader in readers.items()}
        read_file = partial(read_cohort, path, labels=labels)
        return {
            "library": min(library_seconds, key=library_seconds.__getitem__),
            "library_seconds": min(library_seconds.values()),
            "parsing_seconds": time_reader(lambda: load_cells(path, "response", None, [])),
            "read_cohort_seconds": time_reader(read_file),
        }


def describe_hardware() -> str:
    """Describe this machine's processor, memory, operating system and Python version."""
    processor = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        model_field = Path("/proc/cpuinfo").read_text().split("model name")[1]
        processor = model_field.splitlines()[0].strip("\t: ")
    return (
        f"{processor}, {os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}"
    )
