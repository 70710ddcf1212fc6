"""Fit a model to a cohort, with its accuracy, calibration and thresholds from cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from scipy.special import logit

from flowps._io.files import get_versions
from flowps.cohorts.reader.genes import match_genes
from flowps.jobs import Runner
from flowps.learners import GENE_SCORE, fit_scorer
from flowps.metrics import compute_auc
from flowps.protocols import Trial
from flowps.result import Result
from flowps.study.dataset.load import StudyData, read_study
from flowps.study.evaluation import verdict
from flowps.study.evaluation.clinical import COMBINED, ClinicalModel
from flowps.study.evaluation.comparators import score_clinical_models
from flowps.study.evaluation.experiment import Experiment
from flowps.study.evaluation.panel_learner import restrict_to_panel
from flowps.study.evaluation.scoring import plan_held_out_scores
from flowps.study.evaluation.settings import make_trial, resolve_learners
from flowps.study.model.calibration import (
    fit_calibration,
    fit_survival_calibration,
    match_threshold,
)
from flowps.study.model.fitted import Model
from flowps.study.model.sample_digests import SampleDigests
from flowps.study.model.scale import Scale, ScoreSpread
from flowps.study.model.schema import DEFAULT_BALANCE, Rates
from flowps.study.model.scorers import AnyScorer, GeneScore
from flowps.study.model.shift import ShiftDetector
from flowps.study.report.outcome import describe_outcomes


@dataclass(frozen=True)
class _CrossValidation:
    """The held-out scores of the model that is being fitted.

    Attributes
    ----------
    title : str
        The model's name in the verdict.
    result : Result
        Its column `method` holds the scores, on the scale of the predictions' ``score``.
    method : str
        "plain" or "flowps".
    rates : DataFrame
        The rows of `Result.rates` for `method`, as `flowps.evaluate` reports them.
    """

    title: str
    result: Result
    method: str
    rates: pd.DataFrame


def fit(
    table: Any,
    *,
    learner: str = GENE_SCORE,
    covariates: str | Sequence[str] | None = None,
    panel_size: int | None = None,
    markers: int | str | None = None,
    m: Sequence[int] | None = None,
    k: Sequence[int] | None = None,
    confidence: float | None = None,
    seed: int = 0,
    jobs: int = -1,
    scheduler: str | None = None,
    **reading: Any,
) -> Model:
    """Cross-validate one learner as `flowps.evaluate` does, and then fit it to all patients.

    The reported AUC, the probabilities and the thresholds come from the held-out scores only.

    Parameters
    ----------
    table : path, cohort id or DataFrame, or a list of them
        Several tables are pooled.
    learner : str, default="gene-score"
        Any name that `flowps.evaluate` accepts.
    covariates : sequence of str, optional
        Clinical columns to combine with the learner's score.
    panel_size : int, optional
        Limit the gene score to this many genes. The model then stores and needs no other.
    markers, m, k, confidence : optional
        As for `flowps.evaluate`. They are an error unless the learner is windowed.
    seed, jobs, scheduler, **reading
        As for `flowps.evaluate`, including ``biological``. With ``time`` and ``event`` but no
        ``horizon``, the outcome is the survival time.

    Returns
    -------
    Model
        The fitted model, which is patient data.
    """
    learners = resolve_learners([learner], panel_size)
    data = read_study(table, covariates, **reading)
    trial = make_trial(data.cohort, learners, "nested", markers, m, k, confidence, seed)
    experiment = Experiment(data, trial, learners, Runner(jobs, scheduler))
    held_out = _cross_validate(experiment)
    gene_fields, clinical_fields = _fit_genes(experiment, held_out), dict[str, Any]()
    if not data.covariates.empty:
        clinical_fields, held_out = _fit_clinical(experiment, held_out)
    fit_rules = _fit_decision_rules if trial.times is None else _fit_survival_rules
    return Model(
        learner=learner,
        panel_size=None if panel_size is None else int(panel_size),
        training_cohorts=_list_cohort_names(table, data),
        versions=get_versions(),
        **_describe_outcome(data, reading),
        **_assess_accuracy(data, trial, held_out),
        **fit_rules(data, held_out),
        **gene_fields,
        **clinical_fields,
    )


def _cross_validate(experiment: Experiment) -> _CrossValidation:
    name, method = experiment.primary, experiment.primary_method
    plan = plan_held_out_scores(experiment.data, experiment.trial, experiment.learners)
    result = experiment.run_plans([plan], "Cross-validating")[0][name]
    title, rates = experiment.adapters[name].format_name(name), result.rates(detailed=True)
    return _CrossValidation(title, result, method, rates[rates["method"] == method])


def _fit_clinical(
    experiment: Experiment, genes: _CrossValidation
) -> tuple[dict[str, Any], _CrossValidation]:
    """Fit the covariates alone and with the held-out gene scores; cross-validate the latter."""
    covariates, trial = experiment.data.covariates, experiment.trial
    gene_score = genes.result.scores.groupby("row")[genes.method].mean().to_numpy()
    fields = {
        name: ClinicalModel.fit(
            covariates, trial.y, score, trial.sites, weights=trial.weights, times=trial.times
        )
        for name, score in {"clinical": gene_score, "clinical_only": None}.items()
    }
    results = score_clinical_models(
        trial, experiment.splits, covariates, genes.result, genes.method
    )
    result = results[COMBINED]
    log_odds = result.scores.assign(plain=logit(result.scores["plain"].clip(1e-15, 1 - 1e-15)))
    rates = result.rates(detailed=True)
    return fields, _CrossValidation(COMBINED, replace(result, scores=log_odds), "plain", rates)


def _list_cohort_names(table: Any, data: StudyData) -> list[str] | None:
    """List the training tables' names; None if one is a DataFrame, which has no name."""
    tables = table if isinstance(table, list | tuple) else [table]
    if any(isinstance(item, pd.DataFrame) for item in tables):
        return None
    return [reading.cohort.name for reading in data.readings]


def _describe_outcome(data: StudyData, options: dict[str, Any]) -> dict[str, Any]:
    """Return the model's fields on the outcome and its classes, given the reading `options`."""
    reading, cohort = data.readings[0], data.cohort
    fields = {
        "outcome": reading.outcome,
        "outcome_meaning": " ".join(describe_outcomes(data.readings)) or None,
        "positive": reading.positive,
        "negative": reading.negative,
        "class_sizes": tuple(np.bincount(cohort.y).tolist()),
    }
    if cohort.times is None:
        return fields | {"prevalence": float(np.average(cohort.y, weights=cohort.weights))}
    is_stated = any(options.get(name) is not None for name in ("positive", "negative"))
    return fields | {"event_label_stated": is_stated}


def _assess_accuracy(data: StudyData, trial: Trial, held_out: _CrossValidation) -> dict[str, Any]:
    """Return the model's fields on its held-out accuracy."""
    interval = held_out.result.interval(held_out.method)
    better_than_chance, sentence = verdict.state_accuracy(held_out.title, interval, data, trial)
    return {
        "verdict": f"{sentence} {verdict.RESEARCH_ONLY}",
        "caveats": verdict.list_caveats(data, trial),
        "better_than_chance": better_than_chance,
        "optimistic": bool(verdict.describe_leakage(trial, data.cohort)),
        "auc": np.where(np.isnan(interval), (0.5, 0, 1), interval).tolist(),
    }


def _fit_decision_rules(data: StudyData, held_out: _CrossValidation) -> dict[str, Any]:
    """Return the model's fields that convert a score to a probability and a call."""
    cohort = data.cohort
    odds = float((cohort.weights @ cohort.y) / (cohort.weights @ (1 - cohort.y)))
    calibration, thresholds, rates = (0.0, float(np.log(odds))), {}, {}
    if not data.confounders.is_inseparable:
        calibration = fit_calibration(held_out.result, held_out.method)
        for row in held_out.rates.itertuples():
            key = DEFAULT_BALANCE if row.equal_classes else f"{row.B:g}"
            thresholds[key] = match_threshold(held_out.result, held_out.method, row.SN, row.SP)
            rates[key] = Rates((row.SN, row.SN_low, row.SN_high), (row.SP, row.SP_low, row.SP_high))
    return {
        "calibration": calibration,
        "thresholds": thresholds,
        "rates": rates,
        "default_balance": odds,
    }


def _fit_survival_rules(data: StudyData, held_out: _CrossValidation) -> dict[str, Any]:
    """Return the model's fields that convert a score to a survival curve and a risk group."""
    result, method, is_confounded = (
        held_out.result,
        held_out.method,
        data.confounders.is_inseparable,
    )
    calibration, baseline = fit_survival_calibration(
        result, method, str(data.readings[0].time), is_confounded=is_confounded
    )
    return {
        "calibration": calibration,
        "survival": baseline,
        "thresholds": {} if is_confounded else {DEFAULT_BALANCE: result.choose_threshold(method)},
        "rates": {},
        "default_balance": 1.0,
    }


def _fit_genes(experiment: Experiment, held_out: _CrossValidation) -> dict[str, Any]:
    """Fit the learner to all patients, and return the model's fields on its genes."""
    data, trial, name = experiment.data, experiment.trial, experiment.primary
    learner, expression = experiment.learners[name], data.cohort.expression
    columns, scorer_fields = fit_scorer(name, trial, expression.index.tolist(), learner)
    genes, scorer = expression.columns[columns].tolist(), msgspec.convert(scorer_fields, AnyScorer)
    data = restrict_to_panel(data, learner, genes)
    values, classes = data.cohort.expression[genes], _get_risk_classes(trial)
    strata = classes if trial.sites is None else 2 * trial.sites + classes
    detectors = [ShiftDetector.fit(values, strata)]
    # Other genes reveal a shift that markers may not. An assay of a panel measures none.
    if len(genes) < expression.shape[1] and not isinstance(scorer, GeneScore):
        detectors.insert(0, ShiftDetector.fit(expression, strata))
    scores, gene_aucs = held_out.result.scores, None
    if not experiment.adapters[name].uses_windows:
        training_scores = scorer.compute_scores(values.to_numpy(float))
        training_auc = compute_auc(trial.y, training_scores, trial.sites, trial.times)
        aucs = np.array([training_auc, held_out.result.auc(held_out.method)])
        gene_aucs = tuple(aucs.tolist()) if np.isfinite(aucs).all() else None
    return {
        "normalisation": None if data.pooled else data.readings[0].normalisation,
        "genes": genes,
        "scorer": scorer,
        "gene_aucs": gene_aucs,
        "scale": Scale.fit(values.to_numpy(float)),
        "score_spread": ScoreSpread.fit(scores[held_out.method], classes[scores["row"]]),
        "shift_detectors": detectors,
        "fingerprints": _compute_sample_digests(data, genes),
        "notes": list(data.notes),
    }


def _get_risk_classes(trial: Trial) -> np.ndarray:
    """Return the classes or, for survival, the indicator of the earlier half of the events."""
    if trial.times is None:
        return trial.y
    return trial.y * (trial.times <= np.median(trial.times[trial.y == 1]))


def _compute_sample_digests(data: StudyData, genes: list[str]) -> list[SampleDigests]:
    """Compute the digests of each table's values as they were before pooling."""
    digests = []
    for expression in (reading.cohort.expression for reading in data.readings):
        table_genes = list(match_genes(genes, expression.columns).values())
        values = expression.iloc[:, expression.columns.get_indexer(table_genes)]
        digests += SampleDigests.fit_sets(values.set_axis(genes, axis=1))
    return digests
