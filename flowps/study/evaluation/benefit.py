"""Learn a score of treatment benefit inside each training fold.

The target is a modified outcome: the patient's residual within their arm and site, signed so that
higher is better, times the arm indicator minus its mean in the centre. A gene's covariance with it
is proportional to the difference between the gene's slopes in the two arms. A purely prognostic
gene therefore has none, whatever the sizes of the arms and the treatment's main effect.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from flowps._plans import Plan
from flowps.gene_score.base import BaseGeneScore
from flowps.gene_score.scaling import TrainingMatrix
from flowps.protocols import Learner, adapt_learner
from flowps.protocols.cross_validation import score_split
from flowps.protocols.data import TrialData
from flowps.protocols.folds import Split
from flowps.study.analyses import HeldOutScores
from flowps.study.analyses.endpoint import Endpoint
from flowps.study.analyses.treatment import Treatment
from flowps.study.evaluation.held_out import pool_folds

_MIN_CLASS_SIZE = 3


class _BenefitScore(BaseGeneScore):
    """The gene score for a numeric target."""

    def fit(self, X: np.ndarray, y: np.ndarray, sites: np.ndarray | None, rows: np.ndarray) -> Self:
        """Fit the `rows` of `X` and `sites` to the targets `y`, which has an item for each."""
        self.n_features_in_ = X.shape[1]
        self._fit_targets(TrainingMatrix(X, sites, rows), y)
        return self

    def _compute_targets(self, training: TrainingMatrix, outcomes: np.ndarray) -> np.ndarray:
        return outcomes


def plan_benefit_scores(
    trial: TrialData,
    learners: Mapping[str, Learner],
    splits: Sequence[Split],
    treatment: Treatment,
    endpoint: Endpoint,
) -> Plan:
    """Plan each learner's `HeldOutScores` of benefit on `endpoint`; higher is more benefit.

    A job receives the endpoint of its training rows only. A fold's cut-off is the
    median score of those rows.
    """
    jobs = []
    for train, test in splits:
        training = treatment.select_comparable(endpoint.take(np.isin(endpoint.rows, train)))
        jobs.append(partial(_score_fold, trial, dict(learners), treatment, training, test))

    def pool_learners(folds: list[dict[str, pd.DataFrame]]) -> dict[str, HeldOutScores]:
        return {
            name: pool_folds(
                pd.concat(
                    [fold[name].assign(fold=i) for i, fold in enumerate(folds)], ignore_index=True
                )
            )
            for name in learners
        }

    return jobs, pool_learners


def compute_modified_outcomes(treatment: Treatment, endpoint: Endpoint) -> np.ndarray:
    """Compute the target of a score of benefit, for samples whose arms are comparable."""
    arms, centres = treatment.arms[endpoint.rows], treatment.centres[endpoint.rows]
    residuals = endpoint.compute_residuals(2 * endpoint.sites + arms)
    propensities = pd.Series(arms).groupby(centres).transform("mean").to_numpy()
    return (arms - propensities) * (-residuals if endpoint.is_adverse else residuals)


def _score_fold(
    trial: TrialData,
    learners: Mapping[str, Learner],
    treatment: Treatment,
    training: Endpoint,
    test: np.ndarray,
) -> dict[str, pd.DataFrame]:
    """Fit each learner to the `training` samples, and tabulate the scores of the `test` rows."""
    targets = compute_modified_outcomes(treatment, training)
    scored_rows, tables = np.r_[test, training.rows], {}
    for name, learner in learners.items():
        adapter = adapt_learner(learner, trial.get_target())
        if adapter.kind != "gene_score":
            scores = _score_by_classes(trial, learner, treatment, training, targets, scored_rows)
        elif targets.any():
            model = _BenefitScore(adapter.estimator.max_genes)
            model.fit(trial.X, targets, trial.sites, training.rows)
            scores = model.score_details(trial.X, rows=scored_rows)["flowps"].to_numpy()
        else:
            scores = np.zeros(len(scored_rows))
        cutoff = np.median(scores[len(test) :]) if targets.any() else 0.0
        tables[name] = pd.DataFrame({"row": test, "score": scores[: len(test)], "cutoff": cutoff})
    return tables


def _score_by_classes(
    trial: TrialData,
    learner: Learner,
    treatment: Treatment,
    training: Endpoint,
    targets: np.ndarray,
    scored_rows: np.ndarray,
) -> np.ndarray:
    """Fit a learner to the sign of the `targets`, and score the `scored_rows`.

    Class 1 did well in the experimental arm, or badly in the control arm. The sign loses the
    weights that offset unequal arms, so the larger arm of each centre is subsampled. For a survival
    learner, class 1 has the events, in descending order of the target.
    """
    is_used = _mask_equal_arms(treatment, training.rows, trial.seed) & (targets != 0)
    classes = targets > 0
    if (
        min(training.count_patients(is_used & (classes == label)) for label in (0, 1))
        < _MIN_CLASS_SIZE
    ):
        return np.zeros(len(scored_rows))
    y, times = np.zeros(len(trial.y), int), np.zeros(len(trial.y))
    y[training.rows], times[training.rows] = classes, rankdata(-targets)
    modified = replace(trial, y=y, times=None if trial.times is None else times, weights=None)
    [fit] = score_split(modified, {"": learner}, training.rows[is_used], scored_rows).values()
    return fit.scores[adapt_learner(learner, trial.get_target()).primary_method].to_numpy()


def _mask_equal_arms(treatment: Treatment, rows: np.ndarray, seed: int) -> np.ndarray:
    """Mask the `rows` of each centre's smaller arm, and a random subset as large of the other."""
    table = pd.DataFrame({"arm": treatment.arms[rows], "centre": treatment.centres[rows]})
    table = table.sample(frac=1, random_state=seed)
    by_arm = table.groupby(["centre", "arm"])["arm"]
    smaller_sizes = by_arm.transform("size").groupby(table["centre"]).transform("min")
    return (by_arm.cumcount() < smaller_sizes).sort_index().to_numpy()
