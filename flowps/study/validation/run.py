"""Test a fitted model on a cohort with known outcomes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from flowps._io.files import get_versions
from flowps.cohorts.read import Reading
from flowps.learners import NAMED, describe_learner
from flowps.notes import Names, Note
from flowps.study import analyses
from flowps.study.dataset.signatures import match_signatures, read_signatures
from flowps.study.evaluation.clinical import COMBINED
from flowps.study.evaluation.patients import build_patient_table
from flowps.study.evaluation.provenance import list_input_paths
from flowps.study.evaluation.verdict import RESEARCH_ONLY
from flowps.study.model.fitted import Model
from flowps.study.model.predict import read_reference, score_patients, validate_options
from flowps.study.model.schema import DEFAULT_BALANCE
from flowps.study.report.characteristics import summarise_characteristics
from flowps.study.report.outcome import OUTCOME_MEANING, describe_outcomes
from flowps.study.validation import comparators, metrics, verdict
from flowps.study.validation.horizon import cut_samples, select_horizon
from flowps.study.validation.result import Validation
from flowps.study.validation.samples import (
    add_outcomes,
    count_samples,
    encode_samples,
    read_labelled_patients,
    select_samples,
    stratify_cohort,
)


def validate(
    model: Model | str | Path,
    table: Any,
    *,
    reference: Any = None,
    balance: float | None = None,
    signatures: Any = None,
    survival: str | Sequence[str] | None = None,
    treatment: str | None = None,
    subgroups: str | Sequence[str] | None = None,
    biological: str | Sequence[str] = (),
    **reading: Any,
) -> Validation:
    """Test a fitted model, unchanged, on a cohort with known outcomes.

    Samples that the model recognises from its training cohort are flagged and excluded.

    Parameters
    ----------
    model : Model or path
        A result of `flowps.fit`, or its file.
    table : path, cohort id or DataFrame
        The validation cohort.
    reference, balance
        As for `Model.predict`, except that no probability or call is withheld for a reference or
        a shift: the outcomes test them.
    signatures, survival, treatment, subgroups, biological
        As for `flowps.evaluate`. No score is learned: each analysis takes the model's as it is.
    **reading
        The options of `flowps.cohorts.read.read_cohort`. The outcome's columns are the model's,
        unless ``outcome``, ``time`` or ``event`` names others. For a model of survival times,
        ``horizon`` is the time at which the probabilities are tested, and excludes nobody.

    Returns
    -------
    Validation
        The measures, the predictions and the verdict.
    """
    inputs = list_input_paths(model, table, reference, signatures, *reading.values())
    options = {name: value for name, value in reading.items() if value is not None}
    model_name = None if isinstance(model, Model) else Path(model).name
    model = model if isinstance(model, Model) else Model.load(model)
    validate_options(model, balance, reference, options)
    gene_sets = read_signatures(signatures, taken=[model.learner, *comparators.RESERVED_NAMES])
    analysis_options = analyses.AnalysisOptions.parse(survival, treatment, subgroups)
    options["clinical_columns"] = analysis_options.columns

    reference_samples = read_reference(model, reference, options)
    cohort_reading, patients = read_labelled_patients(model, table, reference_samples, options)
    cohort, confounders = stratify_cohort(
        cohort_reading, biological, analysis_options.exempt_columns
    )
    notes = patients.notes
    signs = match_signatures(
        gene_sets, cohort.expression.columns, notes, cohort_reading.current_symbols
    )
    horizon = select_horizon(model, cohort_reading, options.get("horizon"))

    predictions = score_patients(
        model, patients, balance, [horizon] if horizon else [], reference_samples
    )
    predictions = add_outcomes(predictions, cohort)
    predictions["probability"] = model.compute_probability(predictions["score"], horizon)
    predictions["used"], leakage = select_samples(predictions, cohort)
    samples, tested = encode_samples(model, predictions, cohort), cohort.take(predictions["used"])
    covariates = tested.samples[cohort_reading.covariates].set_axis(model.covariates, axis=1)
    covariates = model.clinical.parse_covariates(covariates) if model.clinical else covariates
    scores = comparators.score_comparators(model, tested, covariates, signs, notes)
    comparisons = comparators.tabulate_comparators(tested, samples["score"].to_numpy(), scores)
    tables = _tabulate_accuracy(model, samples, comparisons, cohort_reading.time, horizon)
    covariates = covariates.set_axis(cohort_reading.covariates, axis=1)
    design = analyses.read_design(analysis_options, tested, cohort_reading, covariates, notes)
    all_scores = _collect_scores(model, samples, scores)
    findings = analyses.run_analyses(design, all_scores, is_optimistic=bool(leakage))

    settings = {
        **design.settings,
        **_describe_model(model, model_name, balance, horizon),
        **_describe_cohort(cohort_reading, options, design.columns),
        "horizon": horizon,
        "site": cohort.site_column,
        "site_decides": confounders.is_inseparable,
        "optimistic": bool(leakage),
        "patient_count": samples["patient"].nunique(),
        "reference": None if reference_samples is None else len(reference_samples.expression),
        "signatures": {name: gene_sets[name] for name in signs},
    }
    better_than_chance, sentences = verdict.state_verdict(
        model, tables["summary"], settings, leakage, balance
    )
    if sentences[0].kind != "confounded":
        sentences += [*verdict.describe_comparators(comparisons, model.metric), *findings.verdict]
        interval = tuple(tables["summary"].loc[0, "value":"high"])
        sentences += [] if leakage else analyses.describe_sample_size(interval, tested)
    for name, values in scores.items():
        predictions.loc[samples.index, f"score_{name}"] = values
    tables |= {"predictions": predictions, "comparators": comparisons, **findings.tables}
    return Validation(
        verdict=[*sentences, RESEARCH_ONLY],
        better_than_chance=better_than_chance,
        caveats=[*verdict.list_caveats(model, predictions, settings), *findings.caveats],
        patients=build_patient_table(cohort),
        characteristics=summarise_characteristics(
            tested, list(dict.fromkeys([*covariates, *design.baseline_columns]))
        ),
        flow=count_samples(cohort_reading, predictions),
        notes=[*notes, *_describe_outcomes(model, cohort_reading)],
        settings=settings,
        model=model,
        inputs=inputs,
        **{
            name: table.assign(optimistic=True) if leakage and len(table) else table
            for name, table in tables.items()
        },
    )


def _tabulate_accuracy(
    model: Model,
    samples: pd.DataFrame,
    comparisons: pd.DataFrame,
    time: str | None,
    horizon: float | None,
) -> dict[str, pd.DataFrame]:
    """Build the summary and the curves. Survival probabilities are tested at `horizon`."""
    measures = metrics.compute_discrimination(samples, model.metric)
    if time and horizon:
        samples = cut_samples(samples, time, horizon)
    measures |= metrics.compute_measures(samples, None if time else model.training_prevalence)
    measures |= comparators.list_comparator_measures(comparisons, model.metric)
    summary = pd.DataFrame(list(measures.values()), list(measures), ["value", "low", "high"])
    summary = summary.reset_index(names="measure")
    if time and horizon:
        summary["horizon"] = np.where(summary["measure"].str.startswith("c_index"), np.nan, horizon)
    return {
        "summary": summary,
        "calibration": metrics.compute_calibration_curve(samples),
        "decision_curve": metrics.compute_decision_curve(samples),
    }


def _collect_scores(
    model: Model, samples: pd.DataFrame, comparator_scores: Mapping[str, np.ndarray]
) -> dict[str, analyses.HeldOutScores]:
    """Return the model's scores with its calls, and then the comparators' scores."""
    scores = samples["score"].to_numpy()
    calls = None if model.no_call_reason else samples["call"].to_numpy()
    if model.survival and model.thresholds:  # the curves test the cut-off even without calls
        calls = (scores > model.thresholds[DEFAULT_BALANCE]).astype(float)
    name = COMBINED if model.clinical else model.learner
    wrap_scores = analyses.HeldOutScores.from_fixed
    return {name: wrap_scores(scores, calls)} | {
        name: wrap_scores(values, None) for name, values in comparator_scores.items()
    }


def _describe_model(
    model: Model, model_name: str | None, balance: float | None, horizon: float | None
) -> dict[str, Any]:
    """Return the settings that identify the model and its threshold."""
    threshold = model.get_threshold(balance)
    probability = (
        None if threshold is None else float(model.compute_probability(threshold, horizon))
    )
    description = describe_learner(NAMED.get(model.learner), is_survival=bool(model.survival))
    if model.panel_size:
        description = f"weighted sum of {len(model.genes):,} genes"
    return {
        "model_name": model_name,
        "training_cohort": ", ".join(model.training_cohorts or ()) or None,
        "outcome_kind": "survival" if model.survival else "binary",
        "learner_kinds": {model.learner: model.scorer.learner_kind},
        "learner_descriptions": {model.learner: description},
        "panel_size": model.panel_size,
        "balance": model.default_balance if balance is None else float(balance),
        "threshold": threshold,
        "threshold_probability": probability,
    }


def _describe_cohort(
    reading: Reading, options: dict[str, Any], analysis_columns: Sequence[str]
) -> dict[str, Any]:
    """Return the settings that identify the cohort and its outcome."""
    cohort = reading.cohort
    named_columns = [*reading.covariates, "site" in options and cohort.site_column, reading.time]
    return {
        "cohort": cohort.name,
        "outcome": reading.outcome,
        "time": reading.time,
        "positive": reading.positive,
        "negative": reading.negative,
        "named_columns": list(filter(None, [*named_columns, *analysis_columns])),
        "censoring_weighted": cohort.censoring_weights is not None or bool(reading.time),
        "sha256": cohort.digest,
        "versions": get_versions(),
    }


def _describe_outcomes(model: Model, reading: Reading) -> list[Note]:
    """Return notes on what the outcome means here and, if that differs, in training."""
    notes = describe_outcomes([reading])
    if model.outcome_meaning and model.outcome_meaning != " ".join(notes):
        meaning = Names((model.outcome_meaning,), quoted=False)
        notes.append(Note(OUTCOME_MEANING, t"The model's training cohort: {meaning}"))
    return notes
