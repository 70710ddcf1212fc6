"""List the genes and neighbours that contribute most to each patient's score."""

from collections.abc import Callable
from copy import copy
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from flowps.classifier import FloWPSClassifier

#: The number of genes listed in each direction, and of neighbours.
_LIST_LENGTH = 5
#: The maximum number of markers that are perturbed to explain one patient's windows.
_MAX_PERTURBED = 30


def explain_sum(
    contributions: np.ndarray, is_high: np.ndarray, genes: pd.Index, score: pd.Series
) -> pd.DataFrame:
    """List the largest contributions, and the ``rest`` with which they add up to `score`.

    `is_high`, of the shape of `contributions`, marks the values above the training average.
    """
    format_value = "{:+.4g}".format
    listed_rows = (row[np.concatenate(_find_extremes(row))] for row in contributions)
    listed_sums = [sum(float(format_value(value)) for value in row) for row in listed_rows]
    effects = pd.DataFrame(contributions, score.index, genes, copy=False)
    return _list_genes(effects, is_high, format_value).assign(rest=score - listed_sums)


def explain_terms(contributions: pd.DataFrame) -> list[str]:
    """List all contributions of each patient."""
    return [
        "; ".join(f"{name} ({value:+.4g})" for name, value in row.items())
        for _, row in contributions.iterrows()
    ]


def explain_windows(classifier: FloWPSClassifier, values: pd.DataFrame) -> pd.DataFrame:
    """List the most influential markers and training patients, with their fractions."""
    by_sample = classifier.windows(values).groupby("sample")["neighbours"]
    neighbours = {sample: _list_neighbours(windows) for sample, windows in by_sample}
    neighbour_table = pd.DataFrame(neighbours, ["neighbours", "neighbour_shares"]).T
    effects = _compute_marker_effects(classifier, values)
    is_high = values.to_numpy() > np.median(classifier.X_, axis=0)
    genes = _list_genes(effects, is_high, lambda fraction: f"{abs(fraction):.0%}")
    return genes.join(neighbour_table).fillna("")


def _find_extremes(effects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the largest positive and of the largest negative effects."""
    order = np.argsort(effects)
    highest, lowest = order[::-1][:_LIST_LENGTH], order[:_LIST_LENGTH]
    return highest[effects[highest] > 0], lowest[effects[lowest] < 0]


def _list_genes(
    effects: pd.DataFrame, is_high: np.ndarray, format_value: Callable[[float], str]
) -> pd.DataFrame:
    """List each patient's genes by effect, with their levels, as in ``ESR1 low (+0.068)``."""
    genes, rows = effects.columns.to_numpy(), []
    for row, high in zip(effects.to_numpy(), is_high, strict=True):
        extremes = _find_extremes(row)
        candidates = np.concatenate(extremes)
        largest = candidates[np.argsort(-np.abs(row[candidates]))[:_LIST_LENGTH]]
        up, down = (
            [f"{genes[i]} {'high' if high[i] else 'low'} ({format_value(row[i])})" for i in side]
            for side in extremes
        )
        rows.append(["; ".join(names) for names in (genes[largest], up, down)])
    return pd.DataFrame(rows, effects.index, ["genes", "genes_up", "genes_down"])


def _compute_marker_effects(classifier: FloWPSClassifier, values: pd.DataFrame) -> pd.DataFrame:
    """Compute each score minus its mean with one marker set to its two training quartiles.

    A patient's absolute effects are scaled to a sum of 1. To save fits, only the k with the most
    accountable cells is used.
    """
    reduced, k_index = copy(classifier), [np.argmax(classifier.accountable_.sum(axis=0))]
    reduced.k_values_ = classifier.k_values_[k_index]
    reduced.accountable_ = classifier.accountable_[:, k_index]
    X, y = classifier.X_, classifier.y_
    lower, median, upper = np.quantile(X, [0.25, 0.5, 0.75], axis=0)
    slopes = (X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0)) / (X.var(axis=0) + 1e-12)
    fractions = np.zeros(values.shape)
    for row, patient in enumerate(values.to_numpy()):
        markers = np.argsort(-np.abs(slopes * (patient - median)))[:_MAX_PERTURBED]
        variants = np.tile(patient, (2 * len(markers) + 1, 1))  # the last row is not perturbed
        cells = np.arange(2 * len(markers)), np.tile(markers, 2)
        variants[cells] = np.r_[lower[markers], upper[markers]]
        scores = reduced.predict_proba(pd.DataFrame(variants, columns=values.columns))[:, 1]
        effects = scores[-1] - scores[:-1].reshape(2, -1).mean(axis=0)
        fractions[row, markers] = effects / (np.abs(effects).sum() or 1)
    return pd.DataFrame(fractions, values.index, values.columns)


def _list_neighbours(windows: pd.Series) -> list[str]:
    """Divide each window equally among its patients, and list the largest totals, nearest first."""
    sizes = windows.map(len).to_numpy()
    weights = pd.Series(np.repeat(1 / sizes / len(sizes), sizes), np.concatenate(list(windows)))
    totals = weights.groupby(level=0, sort=False).sum().round(9).nlargest(_LIST_LENGTH)
    labels = (f"{sample} ({fraction:.1%})" for sample, fraction in totals.items())
    return ["; ".join(totals.index), "; ".join(labels)]
