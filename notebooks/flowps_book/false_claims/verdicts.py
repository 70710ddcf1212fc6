"""Compute the verdict of `flowps evaluate` on many simulated cohorts."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from flowps._plans import Plan
from flowps.cohorts import Cohort
from flowps.errors import InputError
from flowps.gene_score import GeneScoreClassifier
from flowps.learners import GENE_SCORE, get_learners
from flowps.metrics import compute_auc
from flowps.study.dataset.load import StudyData, read_study
from flowps.study.evaluation.clinical import CLINICAL, COMBINED
from flowps.study.evaluation.comparators import score_clinical_models
from flowps.study.evaluation.scoring import make_evaluation_splits, plan_held_out_scores
from flowps.study.evaluation.settings import make_trial
from flowps.study.evaluation.verdict import state_accuracy
from flowps_book.false_claims.generators import draw_expression, make_table

_RUNS_PER_JOB, _TEST_SAMPLE_COUNT = 25, 1000


def compute_verdict(tables: Any, learner: str, **reading: Any) -> dict[str, Any]:
    """Compute the primary result of `flowps.evaluate`, without its thresholds and tables.

    ``claim`` is the verdict "better than chance" or, if the table has a ``subtype``, "expression
    adds to the covariates". ``adjusted`` says whether the confounder check added strata,
    ``inseparable`` whether it allowed no estimate, and ``stopped`` whether the table was rejected.
    `reading` holds options of `read_cohort`.
    """
    has_subtype = isinstance(tables, pd.DataFrame) and "subtype" in tables
    try:
        data = read_study(tables, "subtype" if has_subtype else None, **reading)
    except InputError:
        return {"claim": False, "adjusted": False, "inseparable": False, "stopped": True}
    check = data.confounders
    flags = {"adjusted": bool(check.added_names), "inseparable": check.is_inseparable}
    return _assess(data, learner) | flags | {"stopped": False}


def _assess(data: StudyData, learner: str) -> dict[str, Any]:
    learners = get_learners([learner])
    trial = make_trial(data.cohort, learners)
    if data.covariates.empty:
        trial = trial.replace_protocol(tau=None)
    jobs, combine = plan_held_out_scores(data, trial, learners)
    result = combine([job() for job in jobs])[learner]
    if not data.covariates.empty:
        models = score_clinical_models(
            trial, make_evaluation_splits(data, trial), data.covariates, result, "flowps"
        )
        return {"claim": models[COMBINED].interval("plain", (models[CLINICAL], "plain"))[1] > 0}
    interval = result.interval("flowps")
    claim, _ = state_accuracy(learner, interval, data, trial)
    return dict(zip(("claim", "auc", "low", "high"), (claim, *interval), strict=True))


def run_null_cohorts(
    generator: Callable[..., Any], real: Cohort | None, learner: str, runs: range, seed: int
) -> pd.DataFrame:
    """Compute the verdict on one cohort from `generator` for each ``run``."""
    return pd.DataFrame(
        {"run": run} | compute_verdict(generator(np.random.default_rng([seed, run]), real), learner)
        for run in runs
    )


def run_planted_cohorts(
    signal: tuple[int, float], sample_count: int, real: Cohort | None, runs: range, seed: int
) -> pd.DataFrame:
    """Compute the gene score's verdict, given a `signal` of (gene count, standardised shift).

    ``claim_unadjusted`` is the verdict without the confounder check. ``true_auc`` is that of a fit
    on the whole cohort, for 1,000 more synthetic patients or the rest of the real cohort.
    """
    (gene_count, shift), rows = signal, []
    total = sample_count + _TEST_SAMPLE_COUNT if real is None else len(real.y)
    train, test = slice(sample_count), slice(sample_count, total)
    for run in runs:
        rng, y = np.random.default_rng([seed, run]), np.arange(total) % 2
        X = draw_expression(rng, real, total)
        X[:, :gene_count] += shift * y[:, None] * (-1) ** np.arange(gene_count)
        table = make_table(X[train], y[train])
        verdict = unadjusted = compute_verdict(table, GENE_SCORE)
        if verdict["adjusted"]:
            unadjusted = _assess(read_study(table, None, adjust_confounders=False), GENE_SCORE)
        scores = GeneScoreClassifier().fit(X[train], y[train]).decision_function(X[test])
        extra = {"claim_unadjusted": unadjusted["claim"], "true_auc": compute_auc(y[test], scores)}
        rows.append({"run": run} | verdict | extra)
    return pd.DataFrame(rows)


def plan_runs(job: partial, run_count: int) -> Plan:
    """Plan `run_count` runs of `job`, in batches."""
    runs = range(run_count)
    batches = [runs[start : start + _RUNS_PER_JOB] for start in runs[::_RUNS_PER_JOB]]
    return [partial(job, batch) for batch in batches], pd.concat
