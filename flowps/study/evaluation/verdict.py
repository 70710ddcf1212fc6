"""The verdict and the caveats of a result. None of them names a sample."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from flowps.cohorts import Cohort
from flowps.formatting import format_estimate_and_bounds, format_interval, format_p_value
from flowps.metrics import Interval
from flowps.notes import Note, list_names
from flowps.protocols import Trial
from flowps.study.dataset.load import StudyData
from flowps.study.evaluation.clinical import CLINICAL, COMBINED
from flowps.study.evaluation.comparators import score_sites

RESEARCH_ONLY = "This is for research, not for clinical decisions."
_SMALL_CLASS_SIZE, _SHOWN_SIGNATURE_COUNT = 20, 3
#: Censoring is said to depend on a technical variable below this p-value.
_CENSORING_SIGNIFICANCE = 0.01


def get_measure_name(cohort: Cohort, *, with_article: bool = False) -> str:
    """Return "AUC" for two classes, and "C-index" for survival."""
    article, name = ("an", "AUC") if cohort.times is None else ("a", "C-index")
    return f"{article} {name}" if with_article else name


def describe_leakage(trial: Trial, cohort: Cohort) -> str:
    """Describe the leakage that biases a trial's AUC for new patients; empty if there is none."""
    if not trial.protocol.markers_in_fold:
        return (
            f"the {trial.protocol.name} protocol chooses genes and thresholds with the outcomes of "
            "the patients that it scores"
        )
    if cohort.known_preselected:
        return "this extract's genes were chosen upstream with the same patients' outcomes"
    return ""


def format_auc(interval: Interval) -> str:
    """Format an AUC with its confidence interval."""
    return format_interval(*interval, null=0.5, label="95% interval")


def state_accuracy(
    name: str, interval: Interval, data: StudyData, trial: Trial
) -> tuple[bool, Note]:
    """Return whether a held-out AUC is better than chance, and the sentence that says so."""
    if data.confounders.is_inseparable or np.isnan(interval[0]):
        return False, _describe_missing_estimate(data.cohort)
    measure = get_measure_name(data.cohort, with_article=True)
    estimate = f"{name} has {measure} of {format_auc(interval)}"
    outcome = "the outcome" if data.cohort.times is None else "survival"
    if data.pooled:
        estimate += f" over {len(data.readings)} studies, each held out in turn"
    if leakage := describe_leakage(trial, data.cohort):
        return False, Note(
            "optimistic",
            t"Optimistic result, no estimate for new patients: {estimate}, but {leakage}.",
        )
    if interval[1] > 0.5:
        return True, Note(
            "better_than_chance",
            t"{outcome.capitalize()} can be predicted better than chance here: {estimate}.",
        )
    scope = "in a new study" if data.pooled else "here"
    return False, Note(
        "no_evidence",
        t"There is no clear evidence that {outcome} can be predicted {scope}: {estimate}.",
    )


def _describe_missing_estimate(cohort: Cohort) -> Note:
    if cohort.site_column is None:
        return Note(
            "no_comparable_pairs",
            t"Accuracy cannot be estimated here: no fold has two patients whose outcomes can be "
            t"ranked.",
        )
    compared = "the classes" if cohort.times is None else "short and long survival"
    return Note(
        "confounded",
        t"The outcome and {cohort.site_column!r} cannot be separated here: {compared} overlap too "
        t"little in it. A model that seems to predict the outcome may only detect this technical "
        t"difference.",
    )


def list_caveats(data: StudyData, trial: Trial) -> list[Note]:
    """List what weakens a result: small classes, confounders, repeats and missing values."""
    reading = data.readings[0]
    # A bare 1 or 0 is ambiguous without the name of its column.
    positive, negative = (
        f"{reading.outcome} = {label}" if label.isdecimal() else label
        for label in (reading.positive, reading.negative)
    )
    if data.cohort.times is not None:
        positive, negative = "an event", "censored follow-up"
    return [
        *_describe_class_sizes(data.cohort, positive, negative),
        *_describe_confounders(data, trial),
        *_describe_censoring(data),
        *_describe_repeats(data),
        *_describe_missing_values(trial, positive, negative),
    ]


def _describe_class_sizes(cohort: Cohort, positive: str, negative: str) -> Iterator[Note]:
    positive_count, negative_count = (len(set(cohort.patients[cohort.y == y])) for y in (1, 0))
    if cohort.times is not None:
        if positive_count < 2 * _SMALL_CLASS_SIZE:
            yield Note(
                "few_events",
                t"Few events: {positive_count:,} in {len(set(cohort.patients)):,} patients. The "
                t"intervals are wide, and a real effect can be missed.",
            )
    elif min(positive_count, negative_count) < _SMALL_CLASS_SIZE:
        yield Note(
            "small_classes",
            t"Few patients: {positive_count:,} with {positive} and {negative_count:,} with "
            t"{negative}. The intervals are wide, and a real effect can be missed.",
        )


def _describe_confounders(data: StudyData, trial: Trial) -> Iterator[Note]:
    if names := data.confounders.added_names:
        yield Note(
            "confounders_adjusted",
            t"Technical variables that predict the outcome: {list_names(names)}. The analysis is "
            t"stratified by them. If one is biological, name it with --biological.",
        )
    if trial.sites is not None:
        yield Note(
            "stratified",
            t"{data.cohort.site_column!r} alone ({trial.sites.max() + 1:,} strata) gives "
            t"{get_measure_name(data.cohort, with_article=True)} of "
            t"{score_sites(trial).auc('plain'):.2f}. Every other {get_measure_name(data.cohort)} "
            t"is stratified: it compares only patients of the same stratum.",
        )


def _describe_censoring(data: StudyData) -> Iterator[Note]:
    if data.cohort.times is None:
        return
    table = data.confounders.table
    is_unadjusted = (table["kind"] == "technical") & ~table["adjusted"].astype(bool)
    names = table["candidate"][is_unadjusted & (table["censoring_p"] < _CENSORING_SIGNIFICANCE)]
    if len(names):
        yield Note(
            "censoring_differs",
            t"Censoring depends on {list_names(names)}. The C-index remains valid if censoring "
            t"says nothing about a patient's risk, but a permutation p-value is approximate.",
        )


def _describe_repeats(data: StudyData) -> Iterator[Note]:
    cohort = data.cohort
    if (patient_count := len(set(cohort.patients))) < len(cohort.y):
        yield Note(
            "repeated_patients",
            t"The {len(cohort.y):,} samples come from {patient_count:,} patients, and each "
            t"patient's samples were held out together.",
        )
    if sample_count := len(set().union(*cohort.near_duplicates)):
        yield Note(
            "near_duplicates",
            t"{sample_count:,} samples have a near-duplicate, as repeat biopsies would. No sample "
            t"was scored by a model that was trained on its near-duplicate.",
        )


def _describe_missing_values(trial: Trial, positive: str, negative: str) -> Iterator[Note]:
    if (fractions := np.array([np.isnan(row).mean() for row in trial.X])).any():
        message = (
            t"Missing values: {fractions[trial.y == 1].mean():.1%} in patients with {positive}"
        )
        if not trial.y.all():
            message += t", and {fractions[trial.y == 0].mean():.1%} in those with {negative}"
        yield Note("missing_values", message + t".")


def describe_difference(row: pd.Series, column: str) -> tuple[str, str]:
    """Return the relation that a paired difference in the summary shows, and its figures."""
    _, low, high = interval = row[[column, f"{column}_low", f"{column}_high"]]
    relation = "not clearly different from"
    if low > 0 or high < 0:
        relation = "better than" if low > 0 else "worse than"
    figures = format_estimate_and_bounds(interval, signed=True)
    return relation, "(difference {}, 95% interval {} to {})".format(*figures)


def describe_comparisons(
    summary: pd.DataFrame, is_optimistic: bool, *, is_survival: bool = False
) -> Iterator[Note]:
    """Yield a sentence on the primary result against each comparator in the summary."""
    primary, rows = summary[summary["primary"]].iloc[0], summary.set_index("learner")
    measure = "C-index" if is_survival else "AUC"
    subject = "In these optimistic figures, the model" if is_optimistic else "The model"
    comparators = {
        "vs_plain": "the same learner without trimming",
        "vs_baseline": "ridge Cox regression on all genes" if is_survival else "ridge on all genes",
    }
    for column, comparator in comparators.items():
        if not np.isnan(primary[column]):
            relation, figures = describe_difference(primary, column)
            yield Note(column, t"{subject} is {relation} {comparator} {figures}.")
    if (rows["kind"] == "clinical").any():
        relation, figures = describe_difference(rows.loc[COMBINED], "vs_clinical")
        subject = "In these optimistic figures, expression" if is_optimistic else "Expression"
        finding = "adds to" if relation == "better than" else "shows no clear added value over"
        yield Note(
            "vs_clinical",
            t"{subject} {finding} the clinical covariates: the {measure} is "
            t"{rows.at[CLINICAL, 'auc']:.2f} with those alone, and "
            t"{rows.at[COMBINED, 'auc']:.2f} with the genes too {figures}.",
        )
    yield from _describe_signatures(rows[rows["kind"] == "signature"], is_survival)


def _describe_signatures(signatures: pd.DataFrame, is_survival: bool) -> Iterator[Note]:
    best = signatures.sort_values("auc", ascending=False).head(_SHOWN_SIGNATURE_COUNT)
    measure, plural = ("a C-index", "C-indices") if is_survival else ("an AUC", "AUCs")
    for name, row in best.iterrows():
        message = (
            t"The signature {name}, which needs no training, has {measure} of {row['auc']:.2f}"
        )
        if not np.isnan(row["vs_primary"]):
            relation, figures = describe_difference(row, "vs_primary")
            message += t", and is {relation} the model {figures}"
        message += t"."
        if is_survival and row["auc"] < 0.5:
            message += (
                t" It was taken as a score of risk; if it is protective, reverse its signs, which "
                t"gives {1 - row['auc']:.2f}."
            )
        elif row["auc_high"] < 0.5:
            message += t" Its direction is opposite to its signs."
        yield Note("vs_signature", message)
    if len(signatures) > len(best):
        yield Note(
            "best_signatures",
            t"Those are the best of {len(signatures)} signatures, so their {plural} are "
            t"optimistic.",
        )


def describe_pooled_differences(cohort: Cohort) -> Note:
    """Explain why a pooled difference is not the difference of two pooled estimates."""
    return Note(
        "pooled_differences",
        t"Each difference is taken within the studies and then pooled with its own weights, so it "
        t"need not equal one pooled {get_measure_name(cohort)} minus the other.",
    )


def describe_permutations(count: int, p: float, null_mean: float, cohort: Cohort) -> Note:
    """State the result of a permutation test."""
    return Note(
        "permutations",
        t"On {count:,} permutations of the outcomes, the model's mean {get_measure_name(cohort)} "
        t"is {null_mean:.2f}; the permutation p-value is {format_p_value(p)}.",
    )


def describe_heterogeneity(
    studies: pd.DataFrame, summary_low: float, *, is_survival: bool = False
) -> Iterator[Note]:
    """Yield sentences on the studies whose held-out AUC is outlying or reversed."""
    outliers, clear_count = studies[studies["disagrees"]], (studies["auc_low"] > 0.5).sum()
    agreement = " No study clearly disagrees with the rest." if outliers.empty else ""
    yield Note(
        "clear_studies",
        t"Taken alone, the interval lies above 0.5 in {clear_count} of the {len(studies)} "
        t"studies.{agreement}",
    )
    if clear_count == len(studies) and summary_low <= 0.5:
        yield Note(
            "few_studies",
            t"So the model works in each of these studies. The summary's interval is wide because "
            t"so few studies say little about the variation between studies.",
        )
    for row in outliers.itertuples():
        yield Note(
            "study_disagrees",
            t"{row.study} disagrees with the rest: its {'C-index' if is_survival else 'AUC'} is "
            t"{format_auc((row.auc, row.auc_low, row.auc_high))}, against {row.others_auc:.2f} "
            t"in the others.",
        )
    if len(reversed_studies := studies.loc[studies["auc_high"] < 0.5, "study"]):
        yield Note(
            "study_reversed",
            t"The interval lies below 0.5 in {', '.join(reversed_studies)}. Check that the "
            t"outcome is coded in the same direction in every table.",
        )
