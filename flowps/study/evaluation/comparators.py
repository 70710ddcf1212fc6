"""Comparators that are scored on a gene model's splits: covariates, signatures and sites."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from flowps.protocols import Trial
from flowps.protocols.folds import Split, take_rows
from flowps.result import Result
from flowps.study.dataset.confounders.outcome import compute_level_rates
from flowps.study.evaluation.clinical import CLINICAL, COMBINED, ClinicalModel

#: The name of the comparator that scores a sample by its stratum alone.
SITE = "site"


def _replace_scores(template: Result, fold_scores: Iterable[np.ndarray]) -> Result:
    """Return a result on the folds of `template`, with each fold's scores for its test rows."""
    plain = np.concatenate(list(fold_scores))
    scores = template.scores.assign(plain=plain, flowps=np.nan, no_gene=False)
    return replace(template, scores=scores, markers=[], inner_scores=None).assign_thresholds(None)


def score_clinical_models(
    trial: Trial, splits: list[Split], covariates: pd.DataFrame, gene_result: Result, method: str
) -> dict[str, Result]:
    """Score the covariates alone, and combined with the gene score.

    The combined model is fitted on the inner scores of its training patients, which are held out
    as the test patients' are. In-sample gene scores would inflate the genes' weight.
    """
    assert gene_result.inner_scores is not None
    inner_by_fold = gene_result.inner_scores.groupby("fold")
    outer_by_fold = gene_result.scores.groupby("fold")
    clinical_scores, combined_scores, combined_inner_scores = [], [], []
    for fold, (train, test) in enumerate(splits):
        X_train, X_test, y = covariates.iloc[train], covariates.iloc[test], trial.y[train]
        sites, weights = take_rows(trial.sites, train), take_rows(trial.weights, train)
        times = take_rows(trial.times, train)
        inner = inner_by_fold.get_group(fold).set_index("row").loc[train].reset_index()
        train_scores = inner[method].to_numpy()
        test_scores = outer_by_fold.get_group(fold)[method].to_numpy()
        clinical = ClinicalModel.fit(X_train, y, sites=sites, weights=weights, times=times)
        combined = ClinicalModel.fit(X_train, y, train_scores, sites, weights=weights, times=times)
        clinical_scores.append(expit(clinical.compute_log_odds(X_test)))
        combined_scores.append(expit(combined.compute_log_odds(X_test, test_scores)))
        probabilities = expit(combined.compute_log_odds(X_train, train_scores))
        combined_inner_scores.append(inner.assign(plain=probabilities, flowps=np.nan))
    combined_result = replace(
        _replace_scores(gene_result, combined_scores), inner_scores=pd.concat(combined_inner_scores)
    )
    return {
        CLINICAL: _replace_scores(gene_result, clinical_scores),
        COMBINED: combined_result.assign_thresholds("inner"),
    }


def score_signature(signed_values: np.ndarray, splits: list[Split], template: Result) -> Result:
    """Score by the mean of a signature's signed genes, each standardised on the training rows."""
    scores = []
    for train, test in splits:
        X_train = pd.DataFrame(signed_values[train])
        mean, std = X_train.mean().to_numpy(), X_train.std().replace(0, np.nan).to_numpy()
        scores.append(np.nan_to_num((signed_values[test] - mean) / std).mean(axis=1))
    return _replace_scores(template, scores)


def score_sites(trial: Trial) -> Result:
    """Score each sample by its site's rate of positives or events. This AUC is not stratified."""
    assert trial.sites is not None
    fold_scores = []
    for fold, (train, test) in enumerate(trial.make_outer_splits()):
        y, times = trial.y[train], take_rows(trial.times, train)
        rates = compute_level_rates(trial.sites[train], y, times).reindex(trial.sites[test])
        scores = rates.fillna(y.mean() if times is None else 1).to_numpy()
        columns = {"fold": fold, "row": test, "outcome": trial.y[test], "plain": scores}
        fold_scores.append(pd.DataFrame(columns))
    scores = pd.concat(fold_scores, ignore_index=True)
    return Result(scores, pd.DataFrame(), [], groups=trial.groups, times=trial.times)
