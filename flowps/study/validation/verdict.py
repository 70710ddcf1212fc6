"""State the conclusions and the caveats of an external validation."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from flowps.formatting import format_interval
from flowps.notes import Note, list_names
from flowps.study.evaluation.verdict import describe_difference, format_auc
from flowps.study.model.predict import describe_shift
from flowps.study.model.schema import ModelSchema

#: An external validation needs about this many patients in each class (Collins et al., 2016).
_RECOMMENDED_CLASS_SIZE = 100
_SHOWN_SIGNATURE_COUNT = 3
_METRIC_NAMES = {"auc": "AUC", "c_index": "C-index"}


def state_verdict(
    model: ModelSchema,
    summary: pd.DataFrame,
    settings: dict[str, Any],
    leakage: str,
    balance: float | None,
) -> tuple[bool, list[Note]]:
    """Return whether the model beats chance on this cohort, and the sentences on the model.

    `leakage` is the reason why the result is optimistic, or is empty.
    """
    measures = summary.set_index("measure")[["value", "low", "high"]]
    estimate, low, high = measures.loc[model.metric]
    if settings["site_decides"] or np.isnan(estimate):
        message = t"The outcome cannot be separated from the site or a technical variable here."
        return False, [Note("confounded", message)]
    accuracy = f"{_METRIC_NAMES[model.metric]} is {format_auc((estimate, low, high))}"
    if leakage:
        opening = Note(
            "optimistic",
            t"Optimistic result, no external validation: the {accuracy}, but {leakage}.",
        )
    elif low > 0.5:
        opening = Note(
            "better_than_chance",
            t"The model ranks these patients better than chance: its {accuracy}.",
        )
    else:
        opening = Note(
            "no_evidence", t"There is no clear evidence that the model holds here: its {accuracy}."
        )
    return bool(low > 0.5 and not leakage), [
        opening,
        _describe_training(model, settings["model_name"]),
        _describe_calibration(model, measures, settings),
        _describe_calls(model, measures, balance, settings["horizon"]),
    ]


def _describe_training(model: ModelSchema, model_name: str | None) -> Note:
    """Name the model and its training cohort, and give its accuracy there."""
    subject = t"The model {model_name!r}" if model_name else t"The model"
    source = t" of {list_names(model.training_cohorts)}" if model.training_cohorts else t""
    qualifier = ", itself optimistic," if model.optimistic else ""
    return Note(
        "training_cohort",
        t"{subject} ({model.learner}, {model.describe_genes()}) was fitted to "
        t"{sum(model.class_sizes):,} samples{source}. Its held-out {_METRIC_NAMES[model.metric]} "
        t"there{qualifier} was {model.auc[0]:.2f}.",
    )


def _describe_calibration(
    model: ModelSchema, measures: pd.DataFrame, settings: dict[str, Any]
) -> Note:
    intercept, slope = measures.loc["calibration_intercept"], measures.loc["calibration_slope"]
    findings = {
        "too low on average": intercept["low"] > 0,
        "too high on average": intercept["high"] < 0,
        "too extreme": slope["high"] < 1,
        "too cautious": slope["low"] > 1,
        "the same for every patient": not model.calibration[0],
    }
    description = " and ".join(finding for finding, applies in findings.items() if applies)
    subject, null_name, null_model = t"", "brier_of_prevalence", "the training prevalence"
    if model.survival:
        subject = t" of an event by {settings['time']!r} = {settings['horizon']:g}"
        null_name, null_model = "brier_of_kaplan_meier", "this cohort's Kaplan-Meier risk"
    brier, null_brier = measures.loc[["brier", null_name], "value"]
    return Note(
        "calibration",
        t"Its probabilities{subject} are {description or 'not clearly miscalibrated'}. Their Brier "
        t"score is {brier:.3f}, against {null_brier:.3f} for always predicting {null_model}; lower "
        t"is better.",
    )


def _describe_calls(
    model: ModelSchema, measures: pd.DataFrame, balance: float | None, horizon: float | None
) -> Note:
    if model.no_call_reason:
        return Note("no_calls", t"There are no calls: {model.no_call_reason}.")
    sensitivity, specificity = (
        format_interval(*measures.loc[name], label="95% interval")
        for name in ("sensitivity", "specificity")
    )
    target = " for an event by then" if model.survival else ""
    return Note(
        "calls",
        t"{model.describe_threshold(balance, horizon)} At that threshold, the sensitivity{target} "
        t"is {sensitivity} and the specificity {specificity}.",
    )


def describe_comparators(comparators: pd.DataFrame, metric: str) -> Iterator[Note]:
    """Yield a sentence on the model against its covariates, and against the best signatures."""
    signatures = comparators[comparators["kind"] == "signature"]
    best = signatures.sort_values("value", ascending=False).head(_SHOWN_SIGNATURE_COUNT)
    for _, row in pd.concat([comparators.drop(signatures.index), best]).iterrows():
        comparator, reversal = t"its clinical covariates alone", ""
        if row["kind"] == "signature":
            comparator = t"the signature {row['learner']!r}"
            reversal = " Its direction is opposite to its signs." if row["high"] < 0.5 else ""
        relation, figures = describe_difference(row, "difference")
        yield Note(
            "comparator",
            t"The model is {relation} {comparator}, whose {_METRIC_NAMES[metric]} is "
            t"{row['value']:.2f} {figures}.{reversal}",
        )
    if len(signatures) > len(best):
        message = t"Those are the best of {len(signatures)} signatures, so they are optimistic."
        yield Note("best_signatures", message)


def list_caveats(
    model: ModelSchema, predictions: pd.DataFrame, settings: dict[str, Any]
) -> list[str]:
    """Return the limitations of the verdict. None of them names a patient."""
    used = predictions[predictions["used"]]
    class_sizes = used.groupby("outcome")["patient"].nunique()
    limiting_size = class_sizes[1] if model.survival else class_sizes.min()
    limiting_class = "with an event" if model.survival else "in the smaller class"
    seen_count, unscored_count = predictions["seen"].sum(), predictions["score"].isna().sum()
    site_count, missing_weight = used["site"].nunique(), used["weight_missing"].mean()
    outcome, positive, negative = (
        str(settings[key]) for key in ("outcome", "positive", "negative")
    )
    model_coding = f"{model.outcome} {model.positive} {model.negative}"
    candidates = {
        "coding_differs": (
            model_coding.lower() != f"{outcome} {positive} {negative}".lower(),
            t"The model predicts {model.outcome!r}: {model.positive!r} against {model.negative!r}. "
            t"Here that is {outcome!r}: {positive!r} against {negative!r}.",
        ),
        "few_patients": (
            limiting_size < _RECOMMENDED_CLASS_SIZE,
            t"Few patients: {limiting_size:,} {limiting_class}, where a precise "
            t"validation needs about {_RECOMMENDED_CLASS_SIZE}.",
        ),
        "training_samples_excluded": (
            seen_count and not used["seen"].any(),
            t"Samples excluded because they were in the training cohort: {seen_count:,}.",
        ),
        "unscored_samples_excluded": (
            unscored_count,
            t"Samples excluded because they have no score: {unscored_count:,}.",
        ),
        "repeated_patients": (
            settings["patient_count"] < len(used),
            t"The {len(used):,} samples come from {settings['patient_count']:,} patients. Each "
            t"patient counts once in the confidence intervals.",
        ),
        "stratified_by_site": (
            site_count > 1,
            t"The {_METRIC_NAMES[model.metric]}, calibration slope, sensitivity and specificity "
            t"are stratified by {settings['site']!r} ({site_count:,} strata). The other measures "
            t"pool the strata, and may be confounded.",
        ),
        "missing_weight": (
            missing_weight >= 0.01,
            t"Absent genes and missing values carry {missing_weight:.0%} of the model's weight.",
        ),
        "reference": (
            settings["reference"],
            t"A reference mapped the genes to the model's scale. The probabilities and calls hold "
            t"only for a reference with this case mix.",
        ),
        "training_samples_unknown": (
            not model.fingerprints,
            t"The model has too few genes to recognise its training samples. Check that this "
            t"cohort has none of them.",
        ),
        "constant_call": (used["call"].nunique() == 1, t"Every patient gets the same call."),
        "preselected": (
            model.optimistic,
            t"The model's genes were preselected with its training patients' outcomes.",
        ),
    }
    caveats = [Note(kind, message) for kind, (applies, message) in candidates.items() if applies]
    consequence = "They are tested here, but `predict` would give them no probability or call."
    return [*caveats, *([] if settings["reference"] else describe_shift(model, used, consequence))]
