"""Compare a model with its covariates alone and with signatures, on the same patients."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from flowps.cohorts import Cohort
from flowps.metrics import METHODS
from flowps.notes import Note
from flowps.result import Result
from flowps.study.evaluation.clinical import CLINICAL, COMBINED
from flowps.study.evaluation.comparators import score_signature
from flowps.study.model.schema import ModelSchema

#: A signature of one of these names would repeat a measure's name in the summary.
RESERVED_NAMES = CLINICAL, COMBINED, *METHODS
_COLUMNS = [
    *("learner", "kind", "value", "low", "high"),
    *("difference", "difference_low", "difference_high"),
]


def score_comparators(
    model: ModelSchema,
    cohort: Cohort,
    covariates: pd.DataFrame,
    signs: Mapping[str, pd.Series],
    notes: list[Note],
) -> dict[str, np.ndarray]:
    """Score `cohort` by each comparator. None is fitted to its outcomes.

    The clinical model is the one from training. A signature, given by its genes' `signs`, is the
    mean of those genes, each standardised on `cohort`.
    """
    scores = {}
    if clinical := model.clinical_only:
        scores[CLINICAL] = clinical.compute_log_odds(covariates)
    elif model.covariates:
        message = (
            t"The model's file has no model of the covariates alone. Fit it again to compare them."
        )
        notes.append(Note("clinical_model_absent", message))
    rows = np.arange(len(cohort.y))
    template = _build_result(cohort, np.zeros(len(rows)))
    for name, gene_signs in signs.items():
        signed_values = (cohort.expression[gene_signs.index] * gene_signs).to_numpy()
        result = score_signature(signed_values, [(rows, rows)], template)
        scores[name] = result.scores["plain"].to_numpy()
    return scores


def tabulate_comparators(
    cohort: Cohort, model_scores: np.ndarray, scores: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    """Tabulate each comparator's AUC or C-index, and the model's paired difference from it."""
    model_result, rows = _build_result(cohort, model_scores), []
    for name, values in scores.items():
        result, kind = _build_result(cohort, values), CLINICAL if name == CLINICAL else "signature"
        difference = model_result.interval("plain", minus=(result, "plain"))
        rows.append((name, kind, *result.interval("plain"), *difference))
    return pd.DataFrame(rows, columns=_COLUMNS)


def list_comparator_measures(comparators: pd.DataFrame, metric: str) -> dict[str, tuple]:
    """Return the intervals in `comparators` by their names in the summary, after the `metric`."""
    measures = {}
    for name, _, *values in comparators.to_numpy():
        measures[f"{metric}_{name}"] = tuple(values[:3])
        measures[f"{metric}_minus_{name}"] = tuple(values[3:])
    return measures


def _build_result(cohort: Cohort, scores: np.ndarray) -> Result:
    """Wrap fixed scores as one fold, whose intervals are a jackknife over patients."""
    table = pd.DataFrame({"row": range(len(scores)), "fold": 0, "outcome": cohort.y})
    design: dict = {"groups": cohort.groups, "sites": cohort.sites, "times": cohort.times}
    return Result(table.assign(plain=scores), pd.DataFrame(), [], **design)
