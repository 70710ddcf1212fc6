"""The jobs of the chapter's simulations. Each computes a row for each of a batch of `runs`."""

import pandas as pd

from flowps.cohorts import Cohort
from flowps_book.survival.false_claims import compute_null_verdict
from flowps_book.survival.trials import simulate_interaction


def run_null_design(design: str, real: Cohort | None, runs: range, seed: int) -> pd.DataFrame:
    """Compute the verdict on each null cohort."""
    return pd.DataFrame(
        {"run": run} | compute_null_verdict(design, seed, run, real) for run in runs
    )


def run_trials(scenario: str, outcome_kind: str, runs: range) -> pd.DataFrame:
    """Test the interaction in each synthetic trial, whose seed is its ``run``."""
    rows = [{"run": run} | simulate_interaction(scenario, outcome_kind, run) for run in runs]
    return pd.DataFrame(rows)[["run", "estimate", "p", "predictive"]]
