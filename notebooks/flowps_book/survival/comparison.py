"""Load the plan's cohorts and trials, and score Cox glmnet on them."""

import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from flowps.cohorts import EMBEDDED, Cohort
from flowps.cohorts.directory import find_cohort_directories
from flowps.cohorts.read import read_cohort
from flowps.study.evaluation.result import Evaluation
from flowps.study.evaluation.run import evaluate
from flowps_book.survival import PLAN

COXNET_SCRIPT = Path(__file__).with_name("nested_coxnet.R")
_TRIAL_ENDPOINTS: dict[str, dict[str, Any]] = {
    "response": {"outcome": "response"},
    "overall survival": {"time": "os_months", "event": "os_event"},
    "progression-free survival": {"time": "pfs_months", "event": "pfs_event"},
}


def get_endpoint_columns(name: str) -> tuple[str, str]:
    """Get the time and event columns of the cohort `name`."""
    default = ("time", "event") if name in EMBEDDED else ("os_months", "os_event")
    time, event = PLAN["endpoints"].get(name, default)
    return time, event


def load_survival_cohorts(names: Sequence[str]) -> list[Cohort]:
    """Load every patient of each cohort, with the endpoint that the plan gives it."""
    endpoints = {name: get_endpoint_columns(name) for name in names}
    return [
        read_cohort(name, time=time, event=event).cohort
        for name, (time, event) in endpoints.items()
    ]


def pivot_c_indices(rows: pd.DataFrame) -> pd.DataFrame:
    """Convert a row per cohort and model to a row per cohort, with each model's interval."""
    rows = rows.set_index(["cohort", "patients", "events"])
    tables = [
        group[["c_index", "low", "high"]].set_axis([name, f"{name} low", f"{name} high"], axis=1)
        for name, group in rows.groupby("model", sort=False)
    ]
    return pd.concat(tables, axis=1).reset_index(["patients", "events"])


def evaluate_trial(name: str, endpoint: str, experimental_arm: str, **options: Any) -> Evaluation:
    """Run `flowps.evaluate` with a treatment, on the randomised patients of the cohort `name`."""
    directory, columns = find_cohort_directories()[name], _TRIAL_ENDPOINTS[endpoint]
    samples = pd.read_csv(directory / "samples.csv", index_col="sample").query("randomised")
    return evaluate(
        directory / "expression.csv.gz",
        labels=samples[[*columns.values(), "arm"]],
        treatment=f"arm={experimental_arm}",
        **columns,
        **options,
    )


def compute_coxnet_c_index(cohort: Cohort, gene_count: int, alpha: float) -> float:
    """Run ``nested_coxnet.R`` on `cohort`, and return its mean C-index over the folds."""
    # glmnet rejects a time of 0. A Cox model depends only on the order of the times.
    endpoint = pd.DataFrame({"event": cohort.outcome}).assign(time=cohort.times)
    endpoint = endpoint.assign(time=endpoint["time"].rank())[["time", "event"]]
    with TemporaryDirectory() as directory:
        path = Path(directory, "cohort.csv")
        endpoint.join(cohort.expression.round(4)).to_csv(path, index_label="sample")
        command = ["Rscript", str(COXNET_SCRIPT), str(path), str(gene_count), str(alpha)]
        return float(subprocess.run(command, check=True, capture_output=True, text=True).stdout)


def get_glmnet_version() -> str:
    """Get the version of the glmnet package that ``Rscript`` loads."""
    command = ["Rscript", "-e", "cat(format(packageVersion('glmnet')))"]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout
