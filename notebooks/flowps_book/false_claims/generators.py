"""Generators of cohorts in which no biology predicts the outcome.

A generator takes a random generator and a real cohort to draw expression from (None for synthetic
expression). It returns a table as a user would supply it, or a list of tables to pool.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.random import Generator

from flowps.cohorts import Cohort

_GENE_COUNT, _LARGE_GENE_COUNT, _FACTOR_COUNT = 500, 2000, 3


def make_table(X: np.ndarray, y: np.ndarray, id_prefix: str = "S") -> pd.DataFrame:
    """Return a table with one row per sample, and the outcome in ``response``."""
    ids = pd.Index([f"{id_prefix}{row}" for row in range(len(y))], name="sample")
    return pd.DataFrame(X, ids).add_prefix("G").assign(response=y)


def draw_expression(
    rng: Generator, real: Cohort | None, sample_count: int, gene_count: int = _GENE_COUNT
) -> np.ndarray:
    """Draw standardised values. Three factors explain half of the variance of a synthetic gene."""
    if real is not None:
        X = _subsample(rng, real, sample_count, gene_count)
        return (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-9)
    factors = rng.normal(size=(sample_count, _FACTOR_COUNT))
    shared = factors @ rng.normal(size=(_FACTOR_COUNT, gene_count))
    return (shared / np.sqrt(_FACTOR_COUNT) + rng.normal(size=shared.shape)) / np.sqrt(2)


def _subsample(rng: Generator, real: Cohort, sample_count: int, gene_count: int) -> np.ndarray:
    rows, genes = (rng.permutation(size) for size in real.expression.shape)
    return real.X[np.ix_(rows[:sample_count], genes[:gene_count])]


def _draw_outcomes(rng: Generator, positive_count: int, negative_count: int) -> np.ndarray:
    return rng.permutation(np.repeat([1, 0], [positive_count, negative_count]))


def simulate_class_sizes(
    rng: Generator, real: Cohort | None, sizes: tuple[int, int]
) -> pd.DataFrame:
    """Simulate random outcomes with the given class `sizes`, and no confounder."""
    return make_table(draw_expression(rng, real, sum(sizes)), _draw_outcomes(rng, *sizes))


def simulate_depth(
    rng: Generator, real: Cohort | None, ratio: float, log_tpm: bool = False
) -> pd.DataFrame:
    """Simulate counts of 20 against 20 patients, with responders sequenced `ratio` times deeper.

    With `log_tpm`, the table holds log2(TPM + 0.001) for genes of equal length.
    """
    y = _draw_outcomes(rng, 20, 20)
    if real is None:
        log_means = rng.normal(4, 2, _LARGE_GENE_COUNT)
        log_means = log_means + draw_expression(rng, None, 40, _LARGE_GENE_COUNT) / 2
        counts = rng.poisson(np.exp(log_means + rng.normal(0, 0.2, (40, 1))))
    else:
        counts = _subsample(rng, real, 40, _LARGE_GENE_COUNT).astype(int)
    counts = rng.binomial(counts, np.where(y, 1, 1 / ratio)[:, None])
    if log_tpm:
        return make_table(np.log2(1e6 * counts / counts.sum(axis=1, keepdims=True) + 0.001), y)
    return make_table(counts, y)


def simulate_batches(
    rng: Generator,
    real: Cohort | None,
    rates: tuple[float, float],
    column_names: Sequence[str] = (),
    shuffle: bool = True,
) -> pd.DataFrame:
    """Simulate two batches of 40 patients with different response `rates`.

    Genes shift between the batches at random, with a standard deviation that is drawn from 0.2 to
    1. The batch is recorded under one of `column_names`, if there are any. Without `shuffle`, the
    batches are the two halves of the table.
    """
    y = np.concatenate([_draw_outcomes(rng, round(40 * r), 40 - round(40 * r)) for r in rates])
    X, batch = draw_expression(rng, real, 80), np.repeat([0, 1], 40)
    X += batch[:, None] * rng.normal(0, rng.uniform(0.2, 1), X.shape[1])
    order = rng.permutation(80) if shuffle else np.arange(80)
    table = make_table(X[order], y[order])
    if column_names:
        table[str(rng.choice(column_names))] = np.array(["A", "B"])[batch[order]]
    return table


def simulate_repeats(rng: Generator, real: Cohort | None, correlation: float) -> pd.DataFrame:
    """Simulate two unlabelled samples of each of 30 patients, with a `correlation` per gene."""
    patient, X = np.repeat(np.arange(30), 2), draw_expression(rng, real, 90)
    X = np.sqrt(correlation) * X[patient] + np.sqrt(1 - correlation) * X[30:]
    return make_table(X, _draw_outcomes(rng, 15, 15)[patient])


def draw_real_repeats(rng: Generator, real: Cohort | None) -> pd.DataFrame:
    """Draw 30 patients with two biopsies from `real`; without it, simulate a correlation of 0.6."""
    if real is None:
        return simulate_repeats(rng, None, 0.6)
    pairs = [rows for rows in real.samples.groupby("patient_id").indices.values() if len(rows) == 2]
    X = real.X[rng.permutation(pairs)[:30].ravel()]
    return make_table(X, _draw_outcomes(rng, 15, 15).repeat(2))


def simulate_missing_values(
    rng: Generator, real: Cohort | None, fractions: tuple[float, float]
) -> pd.DataFrame:
    """Simulate skewed values of 30 against 30 patients, missing at random by class."""
    X, y = np.exp(draw_expression(rng, real, 60)), _draw_outcomes(rng, 30, 30)
    return make_table(np.where(rng.random(X.shape) < np.array(fractions)[y, None], np.nan, X), y)


def simulate_detection_limit(
    rng: Generator, real: Cohort | None, fractions: tuple[float, float]
) -> pd.DataFrame:
    """Simulate 30 against 30 patients, with each gene's lowest values missing by class."""
    X, y = draw_expression(rng, real, 60), _draw_outcomes(rng, 30, 30)
    return make_table(np.where(np.quantile(X, fractions, axis=0)[y] > X, np.nan, X), y)


def simulate_post_treatment_column(
    rng: Generator, real: Cohort | None, standardise: bool = False
) -> pd.DataFrame:
    """Simulate 30 against 30 patients, with a tumour's change in size among 2,000 genes.

    With `standardise`, that column is scaled like the genes.
    """
    X, y = draw_expression(rng, real, 60, _LARGE_GENE_COUNT), _draw_outcomes(rng, 30, 30)
    change = np.where(y, rng.uniform(-100, -30, 60), rng.uniform(-30, 60, 60))
    X[:, -1] = (change - change.mean()) / change.std() if standardise else change
    return make_table(X, y)


def simulate_coded_subtype(rng: Generator, real: Cohort | None) -> pd.DataFrame:
    """Simulate 120 patients whose ``subtype``, coded 1 to 4, alone decides the response rate."""
    subtype, X = rng.integers(0, 4, 120), draw_expression(rng, real, 120)
    X[:, :100] += rng.normal(size=(4, 100))[subtype]
    y = rng.random(120) < np.array([0.2, 0.8, 0.8, 0.2])[subtype]
    return make_table(X, y.astype(int)).assign(subtype=subtype + 1)


def simulate_unrelated_studies(rng: Generator, real: Cohort | None) -> list[pd.DataFrame]:
    """Simulate two studies of 60 patients, each with its own random differences between classes.

    A model of one study then has a true AUC in the other that varies around 0.5.
    """
    tables = []
    for prefix, X in zip("AB", np.split(draw_expression(rng, real, 120), 2), strict=True):
        y = _draw_outcomes(rng, 30, 30)
        tables.append(make_table(X + y[:, None] * rng.normal(0, 0.3, X.shape[1]), y, prefix))
    return tables
