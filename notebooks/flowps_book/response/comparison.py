"""Compare a model with the others across cohorts: the gene score, or a reader's estimator."""

import json
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.naive_bayes import BernoulliNB

from flowps import GeneScoreClassifier
from flowps.book.records import RESULTS_DIRECTORY
from flowps.cohorts import EMBEDDED, load_cohort
from flowps.cohorts.directory import find_cohort_directories
from flowps.errors import InputError
from flowps.jobs import Runner
from flowps.learners import WHOLE
from flowps.metrics import compute_mean_interval
from flowps.protocols import AllGenes, Learner
from flowps_book.paired import compute_paired_tests
from flowps_book.response.cohorts import DESIGN, list_cohort_ids, make_trial
from flowps_book.response.models import GENE_SCORE, UNTRIMMED, tabulate_models

YOUR_ESTIMATOR = "your estimator"
_RECORDS = RESULTS_DIRECTORY / "held_out", RESULTS_DIRECTORY / "response"
#: The comparators that are scored again on a cohort whose values differ from the recorded copy.
_FAST_COMPARATORS: dict[str, Learner] = {
    GENE_SCORE: GeneScoreClassifier(),
    "BNB": BernoulliNB(fit_prior=False),
    "ridge": AllGenes(WHOLE["ridge-all"]()),
}


class Comparison(NamedTuple):
    """The result of `compare_estimator`.

    Attributes
    ----------
    summary : DataFrame
        A row for each model, as from `summarise_models`, with the estimator as the reference.
    by_cohort : DataFrame
        A row for each cohort: its ``role``, whether its ``comparators`` are recorded or just
        computed, and each model's AUC.
    """

    summary: pd.DataFrame
    by_cohort: pd.DataFrame


def summarise_models(aucs: pd.DataFrame, reference: str = GENE_SCORE) -> pd.DataFrame:
    """Summarise `aucs`, which has a row for each cohort and a column for each model.

    Returns
    -------
    DataFrame
        Each model's mean ``AUC``; the paired ``difference`` of `reference` minus that model; their
        95% t intervals; the Holm-adjusted ``p``; and the number of cohorts in which `reference` is
        ``higher``. `reference` comes first, then the others by descending AUC.
    """
    aucs = aucs.dropna(axis=1, how="all")
    intervals = [compute_mean_interval(column.dropna().to_numpy()) for _, column in aucs.items()]
    summary = pd.DataFrame(intervals, aucs.columns, ["AUC", "AUC low", "AUC high"])
    summary = summary.sort_values("AUC", ascending=False)
    if reference not in aucs:
        return summary
    differences = aucs.drop(columns=reference).rsub(aucs[reference], axis=0)
    higher = (differences > 0).sum().astype(str) + " of " + differences.count().astype(str)
    summary = summary.join(compute_paired_tests(differences))
    summary["higher in"] = higher.reindex(summary.index, fill_value="–")
    return summary.loc[[reference, *summary.index.drop(reference)]].rename_axis("model")


def compare_estimator(
    estimator: BaseEstimator, cohorts: Iterable[str] | None = None, *, runner: Runner | None = None
) -> Comparison:
    """Score `estimator` on the comparison's folds, beside the recorded comparators.

    A recorded AUC is reused only if the cohort's values and outcomes equal the recorded copy's. On
    any other copy, such as one from ``flowps fetch``, the gene score, BNB and ridge are scored
    again, and the other comparators are missing.

    Parameters
    ----------
    estimator : estimator
        A scikit-learn classifier, regressor or pipeline. It is fitted on all genes of each training
        fold, so it must do its own scaling and gene selection.
    cohorts : iterable of str, optional
        Cohort ids. By default, every held-out, test and selection cohort that is embedded or under
        ``FLOWPS_DATA``.
    runner : Runner, optional
        Executes the jobs. By default they run on all cores.
    """
    if cohorts is None:
        available_ids = {*EMBEDDED, *find_cohort_directories()}
        planned_ids = list_cohort_ids("held-out", "test", "selection")
        cohorts = [name for name in planned_ids if name in available_ids]
    cohort_ids = list(dict.fromkeys([cohorts] if isinstance(cohorts, str) else cohorts))
    if not cohort_ids or not set(cohort_ids) <= set(DESIGN.index):
        raise InputError(f"cohorts must be among {', '.join(DESIGN.index)}; got {cohort_ids}.")

    recorded_aucs, recorded_digests = _read_records()
    plans, is_recorded = {}, pd.Series(False, pd.Index(cohort_ids, name="cohort"))
    for cohort in map(load_cohort, cohort_ids):
        is_recorded[cohort.name] = cohort.digest == recorded_digests[cohort.name]
        learners = {} if is_recorded[cohort.name] else _FAST_COMPARATORS
        learners = {YOUR_ESTIMATOR: AllGenes(estimator), **learners}
        plans[cohort.name] = make_trial(cohort, seed=0).plan(learners)
    results = (runner or Runner()).gather(plans.values(), "Models")
    rows = pd.concat(
        [
            tabulate_models(dict(zip(plans, results, strict=True))),
            recorded_aucs[recorded_aucs["cohort"].isin(is_recorded.index[is_recorded])],
        ]
    )
    aucs = rows.pivot_table("auc", "cohort", "model", sort=False)
    aucs = aucs.drop(columns=UNTRIMMED).loc[cohort_ids]
    sources = is_recorded.map({True: "recorded", False: "just computed"})
    by_cohort = DESIGN.loc[cohort_ids, ["role"]].assign(comparators=sources).join(aucs)
    return Comparison(summarise_models(aucs, YOUR_ESTIMATOR), by_cohort)


def _read_records() -> tuple[pd.DataFrame, dict[str, str]]:
    """Read the recorded AUCs, and the SHA-256 of the copy of each cohort that they were run on."""
    tables = []
    digests: dict[str, str] = {}
    for directory in _RECORDS:
        tables += [pd.read_csv(directory / f"score_{name}.csv") for name in ("models", "glmnet")]
        provenance = json.loads((directory / "provenance.json").read_text("utf-8"))
        inputs = provenance["tables"]["score_models"]["inputs"]
        digests |= {entry["cohort"]: entry["sha256"] for entry in inputs}
    return pd.concat(tables), digests
