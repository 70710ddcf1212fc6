"""Cohorts in which no biology predicts survival, and the verdicts of `flowps evaluate` on them.

A generator takes a random generator and a real cohort to draw expression from (None for synthetic
expression). Event times are drawn without regard to the genes, as permuted times would be.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from flowps.cohorts import Cohort
from flowps.learners import GENE_SCORE
from flowps_book.false_claims.generators import draw_expression, make_table
from flowps_book.false_claims.verdicts import compute_verdict


def make_survival_table(
    rng: Generator,
    X: np.ndarray,
    hazard: np.ndarray | float = 1.0,
    censoring_hazard: np.ndarray | float = 0.5,
    resolution: float = 1e-4,
) -> pd.DataFrame:
    """Add exponential ``time`` and ``event`` columns to `X`, rounded up to the `resolution`."""
    event_times, censoring_times = (
        rng.exponential(size=len(X)) / rate for rate in (hazard, censoring_hazard)
    )
    table = make_table(X, (event_times <= censoring_times).astype(int))
    times = np.ceil(np.minimum(event_times, censoring_times) / resolution) * resolution
    return table.rename(columns={"response": "event"}).assign(time=times)


def simulate_random_times(
    rng: Generator, real: Cohort | None, sample_count: int = 100, **follow_up: float
) -> pd.DataFrame:
    """Simulate times with no confounder; `follow_up` holds options of `make_survival_table`."""
    return make_survival_table(rng, draw_expression(rng, real, sample_count), **follow_up)


def simulate_sites(
    rng: Generator,
    real: Cohort | None,
    hazards: tuple[float, float] = (1, 1),
    censoring_hazards: tuple[float, float] = (0.1, 2),
    column_name: str | None = None,
    shuffle: bool = True,
    resolution: float = 1e-4,
) -> pd.DataFrame:
    """Simulate two sites of 50 patients, whose genes shift by a random 0.2 to 1 deviations.

    By default, 9% are censored in one site and 67% in the other. The site is recorded under
    `column_name`, if any. Without `shuffle`, the sites are the two halves of the table.
    """
    X, site = draw_expression(rng, real, 100), np.repeat([0, 1], 50)
    site = rng.permutation(site) if shuffle else site
    X += site[:, None] * rng.normal(0, rng.uniform(0.2, 1), X.shape[1])
    rates = np.take(hazards, site), np.take(censoring_hazards, site)
    table = make_survival_table(rng, X, *rates, resolution)
    return table.assign(**{column_name: np.take(["A", "B"], site)}) if column_name else table


def simulate_small_sites(rng: Generator, real: Cohort | None) -> pd.DataFrame:
    """Simulate 15 declared sites of 2 patients, so that a fold has few pairs to compare."""
    return simulate_random_times(rng, real, 30).assign(site=[f"S{row // 2}" for row in range(30)])


def simulate_expression_censoring(
    rng: Generator, real: Cohort | None, resolution: float = 1e-4
) -> pd.DataFrame:
    """Simulate 100 patients whose censoring hazard triples per deviation of the first component."""
    X = draw_expression(rng, real, 100)
    component = np.linalg.eigh(X @ X.T)[1][:, -1] * np.sqrt(len(X))
    return make_survival_table(rng, X, 1, 0.7 * 3**component, resolution)


def simulate_level_shift(rng: Generator, real: Cohort | None) -> pd.DataFrame:
    """Simulate 100 patients whose hazard rises by half per deviation of a shift in all genes."""
    X, shift = draw_expression(rng, real, 100), rng.normal(size=100)
    return make_survival_table(rng, X + shift[:, None] / 2, 1.5**shift)


def simulate_repeated_patients(rng: Generator, real: Cohort | None) -> pd.DataFrame:
    """Simulate two unlabelled samples of each of 40 patients, with a correlation of 0.6."""
    patient, X = np.repeat(np.arange(40), 2), draw_expression(rng, real, 120)
    table = make_survival_table(rng, np.sqrt(0.6) * X[patient] + np.sqrt(0.4) * X[40:])
    return table.assign(**{name: table[name].to_numpy()[patient] for name in ("time", "event")})


def simulate_prognostic_subtype(rng: Generator, real: Cohort | None) -> pd.DataFrame:
    """Simulate 120 patients whose ``subtype``, coded 1 to 4, alone decides the hazard."""
    subtype, X = rng.integers(0, 4, 120), draw_expression(rng, real, 120)
    X[:, :100] += rng.normal(size=(4, 100))[subtype]
    return make_survival_table(rng, X, np.take([0.5, 2, 2, 0.5], subtype)).assign(
        subtype=subtype + 1
    )


def simulate_studies(rng: Generator, real: Cohort | None) -> list[pd.DataFrame]:
    """Simulate three studies of 40 patients that differ in hazard and in censoring."""
    matrices = np.split(draw_expression(rng, real, 120), 3)
    return [
        make_survival_table(rng, X, *rates).add_prefix(prefix, axis=0)
        for prefix, X, rates in zip("ABC", matrices, [(1, 0.1), (2, 2), (0.5, 0.5)], strict=True)
    ]


#: The generator of each design, by its label in the book.
NULL_DESIGNS: dict[str, Callable[..., Any]] = {
    "100 patients": simulate_random_times,
    "20 patients": partial(simulate_random_times, sample_count=20),
    "85% censored": partial(simulate_random_times, censoring_hazard=5.7),
    "Tied times": partial(simulate_random_times, resolution=0.5),
    "Sites of two patients": simulate_small_sites,
    "Censoring by site, declared": partial(simulate_sites, column_name="site"),
    "Censoring by site, undeclared": simulate_sites,
    "Censoring by site, undeclared, tied times": partial(simulate_sites, resolution=0.25),
    "Censoring by expression": simulate_expression_censoring,
    "Censoring by expression, tied times": partial(simulate_expression_censoring, resolution=0.25),
    "Hazard by site, declared": partial(simulate_sites, hazards=(0.7, 2), column_name="site"),
    "Hazard by an unnamed batch column": partial(simulate_sites, hazards=(0.7, 2), column_name="x"),
    "Hazard by row order": partial(simulate_sites, hazards=(0.7, 2), shuffle=False),
    "Hazard by a shift in all genes": simulate_level_shift,
    "Hazard by a subtype that is a covariate": simulate_prognostic_subtype,
    "Unlabelled repeat samples": simulate_repeated_patients,
    "Three pooled studies": simulate_studies,
}


def compute_null_verdict(
    design: str, seed: int, run: int, real: Cohort | None = None
) -> dict[str, Any]:
    """Compute the gene score's verdict on cohort number `run` of one of `NULL_DESIGNS`.

    The result is that of `compute_verdict`: ``claim`` is true for a false claim. `real` needs at
    least 120 samples.
    """
    tables = NULL_DESIGNS[design](np.random.default_rng([seed, run]), real)
    return compute_verdict(tables, GENE_SCORE, time="time", event="event")
