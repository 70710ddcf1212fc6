"""Find the outcome column, and encode the labels of an outcome or an event as two classes."""

from functools import reduce
from math import comb
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from flowps.cohorts.reader import names
from flowps.cohorts.reader.columns import VALUE_SEPARATOR, find_missing, format_cells
from flowps.cohorts.reader.names import contains_words, find_column, match_names
from flowps.cohorts.reader.samples import validate_ids
from flowps.errors import InputError
from flowps.notes import Note, list_names

#: The codings of an outcome that need no --positive: class 1, then class 0.
_CODINGS = [("100", "0"), ("1", "0"), ("true", "false"), ("yes", "no"), ("r", "nr"), ("pcr", "rd")]
MIN_PATIENTS = 5

type Direction = Literal["good", "bad"] | None


class Classes(NamedTuple):
    """The class of each sample whose outcome is known, and the labels of class 1 and class 0.

    A survival outcome has `times`. An outcome at a horizon has `exit_times`, for its weights.
    """

    y: pd.Series
    positive: str
    negative: str
    times: pd.Series | None = None
    exit_times: pd.Series | None = None


def _normalise_labels(labels: pd.Series) -> pd.Series:
    """Return the labels in lower case, with ``1.0`` and cBioPortal's ``1:DECEASED`` as ``1``."""
    return (
        format_cells(labels).str.lower().str.replace(r"^(-?\d+)([.,]0+|\s*:.*)$", r"\1", regex=True)
    )


def find_unknown(labels: pd.Series, *, is_event: bool = False) -> np.ndarray:
    """Return a mask of the missing labels. For an event, "lost to follow-up" means censored."""
    is_censored = is_event & match_names(names.NO_EVENT, format_cells(labels))
    return find_missing(labels, names.MISSING_OUTCOME) & ~is_censored


def infer_events(labels: pd.Series) -> pd.Series:
    """Return 1 or 0 for labels that state whether an event occurred, and NaN for the others."""
    keys = _normalise_labels(labels)
    has_event = match_names(f"{names.TRUE}|{names.EVENT}", keys)
    is_clear = has_event | match_names(f"{names.FALSE}|{names.NO_EVENT}", keys)
    return pd.Series(has_event, labels.index, float).where(is_clear)


def _find_coding(labels: pd.Series) -> tuple[str, str] | None:
    keys = set(_normalise_labels(labels[~find_unknown(labels)]))
    return next((coding for coding in _CODINGS if keys == set(coding)), None)


def select_outcome(samples: pd.DataFrame, requested_labels: str | None) -> str:
    """Return the column with a usual outcome name, or else the only one coded like an outcome."""
    for name in names.OUTCOMES:
        if name in samples.columns.str.lower():
            return find_column(name, samples.columns, "--outcome")
    others = samples.loc[:, ~match_names(f"{names.COVARIATE}|{names.PATIENT}", samples.columns)]
    keys = set(_normalise_labels(pd.Series((requested_labels or "").split(","))))
    candidates = [
        str(name)
        for name, labels in others.items()
        if (keys <= set(_normalise_labels(labels)) if requested_labels else _find_coding(labels))
    ]
    if others.shape[1] == 1 and others.iloc[:, 0].nunique() == 2:
        candidates = list(others.columns)
    if len(candidates) == 1:
        return candidates[0]
    validate_ids(samples, "the table")  # repeated ids indicate the layout, a likelier cause
    candidates = candidates or list(samples.columns)
    raise InputError(
        "Cannot determine the outcome column. Name it with --outcome, or give a file of outcomes "
        "with --labels." + (f" Candidates: {list_names(candidates)}." if candidates else "")
    )


def encode_labels(
    labels: pd.Series,
    positive: str | None,
    negative: str | None,
    notes: list[Note],
    *,
    is_event: bool = False,
) -> Classes:
    """Encode the labels of an outcome or, with `is_event`, of an event indicator.

    `positive` and `negative` are comma-separated labels. If one is given, the remaining labels are
    the other class. If neither is, the labels must follow a standard coding.
    """
    labels = format_cells(labels)
    if len(conflicts := labels[labels.str.contains(VALUE_SEPARATOR)]):
        raise InputError(
            f"These samples have two outcomes at once, such as {conflicts.iloc[0]!r}: "
            f"{list_names(conflicts.index)}. Give --labels with one row and outcome per sample."
        )
    keys = _normalise_labels(labels[labels != ""])
    spellings = labels[keys.index].groupby(keys).first()
    known = spellings[~find_unknown(spellings, is_event=is_event)]
    listed = list_names(spellings) if len(spellings) else "no values"
    context = f"The {'event' if is_event else 'outcome'} {labels.name!r} holds {listed}"
    ones = _parse_option("--positive", positive, spellings.index, context)
    zeros = _parse_option("--negative", negative, spellings.index, context)
    if set(ones) & set(zeros):
        raise InputError("--positive and --negative name the same label. Give it to one of them.")
    if not ones and not zeros and (is_event or len(known) > 1):
        ones, zeros = _infer_classes(known, is_event, context)
    elif not ones or not zeros:
        remaining = known.drop([*ones, *zeros], errors="ignore")
        _validate_remaining(remaining, "--negative" if ones else "--positive", is_event, context)
        ones, zeros = (ones, list(remaining.index)) if ones else (list(remaining.index), zeros)
    if not is_event and not (ones and zeros):
        raise InputError(f"{context}, and two classes are needed. Check the table and --outcome.")
    roles = dict.fromkeys(ones, "event" if is_event else "positive")
    roles |= dict.fromkeys(zeros, "no event" if is_event else "negative")
    message, counts = t"Samples with each label of {labels.name!r}", keys.value_counts()
    for index, (key, label) in enumerate(spellings.iloc[:30].items()):
        message += (
            t"{',' if index else ':'} {label!r} {counts[key]:,} ({roles.get(key, 'excluded')})"
        )
    event = t" {list_names(spellings[ones])} was taken as the event." if is_event else ""
    notes.append(Note("label_counts", message + t".{event}"))
    y = keys[keys.isin(roles)].isin(ones).astype(int)
    return Classes(y, ", ".join(spellings[ones]), ", ".join(spellings[zeros]))


def _parse_option(option: str, value: str | None, available: pd.Index, context: str) -> list[str]:
    """Return the keys of the labels in `value`: one label, or several separated by commas."""
    if not value:
        return []
    for labels in value.split(","), [value]:
        if set(keys := _normalise_labels(pd.Series(labels))) <= set(available):
            return list(dict.fromkeys(keys))
    raise InputError(f"{context}, but not {value!r}. Give one of them to {option}.")


def _infer_classes(labels: pd.Series, is_event: bool, context: str) -> tuple[list[str], list[str]]:
    """Return the keys of class 1 and class 0 for a standard coding of distinct `labels`."""
    if not is_event and (coding := _find_coding(labels)):
        return [coding[0]], [coding[1]]
    is_reversible = contains_words(names.REVERSIBLE_EVENT, labels.name) and (
        match_names(names.TRUE, labels).any() or match_names(r"1[.,]0+", labels).any()
    )
    if is_event and not is_reversible and (events := infer_events(labels)).notna().all():
        return list(events.index[events == 1]), list(events.index[events == 0])
    meaning = "mean that it occurred" if is_event else "are class 1"
    raise InputError(f"{context}. Name the labels that {meaning} with --positive.")


def _validate_remaining(labels: pd.Series, option: str, is_event: bool, context: str) -> None:
    """Raise InputError if several `labels` would form one class and one may not belong to it."""
    pattern = names.RESPONSE_CATEGORY
    if is_event or match_names(names.EVENT, labels).all():
        pattern = names.EVENT
    if is_event and option == "--negative":  # a competing event censors the requested one
        pattern += f"|{names.NO_EVENT}|{names.FALSE}"
    if len(labels) > 1 and not (is_category := match_names(pattern, labels)).all():
        raise InputError(
            f"{context}. {list_names(labels[~is_category])} may not belong to the other class. "
            f"List its labels with {option}; samples with any other label are then excluded."
        )


def infer_direction(outcome: str, positive: str, negative: str) -> Direction:
    """Return whether class 1 is a good or a bad outcome, or None if nothing indicates it.

    `outcome` is the column name. `positive` and `negative` are comma-separated labels.

    >>> infer_direction("death", "1", "0"), infer_direction("response", "PD", "CR, PR")
    ('bad', 'bad')
    """
    if positive.startswith("event by "):
        is_response = contains_words(names.RESPONSE, outcome) and _get_sign(outcome) > 0
        return "good" if is_response else "bad"

    def get_class_sign(text: str) -> int:
        keys = _normalise_labels(labels := pd.Series(text.split(",")))
        truth = match_names(names.TRUE, keys).astype(int) - match_names(names.FALSE, keys)
        signs = labels.map(_get_sign)
        return np.sign(signs.where(signs != 0, truth * _get_sign(outcome)).sum())

    difference = get_class_sign(positive) - get_class_sign(negative)
    return None if difference == 0 else "good" if difference > 0 else "bad"


def _get_sign(text: str) -> int:
    """Return 1 for the name of a good outcome, -1 for a bad one, and otherwise 0."""
    sign = contains_words(names.GOOD_OUTCOME, text) - contains_words(names.BAD_OUTCOME, text)
    return -sign if contains_words(names.NEGATION, text) else sign


def validate_class_sizes(classes: Classes, patients: pd.Series) -> None:
    """Raise InputError if a class has fewer than `MIN_PATIENTS` patients."""
    positive_count, negative_count = (patients[classes.y == label].nunique() for label in (1, 0))
    if min(positive_count, negative_count) < MIN_PATIENTS:
        raise InputError(
            f"Too few patients: {positive_count} with {classes.positive!r} and {negative_count} "
            f"with {classes.negative!r}. Each class needs at least {MIN_PATIENTS}. Add patients, "
            "or check --outcome and --positive."
        )


def detect_leakage(numbers: pd.DataFrame, y: pd.Series, notes: list[Note]) -> None:
    """Raise InputError for a recoded copy of the outcome; note perfectly separating columns."""
    if min(y.sum(), (1 - y).sum()) < MIN_PATIENTS:  # a survival outcome needs no censoring
        return
    values, bounds = numbers.to_numpy(), []
    for label in (0, 1):
        rows = [values[row] for row in np.flatnonzero(y == label)]
        bounds += [reduce(np.fmin, rows), reduce(np.fmax, rows)]
    low0, high0, low1, high1 = bounds
    separates = (low1 > high0) | (high1 < low0)
    separates[separates] = np.isfinite(values[:, separates]).mean(axis=0) > 0.5
    if (is_copy := separates & (low0 == high0) & (low1 == high1)).any():
        raise InputError(
            f"These columns equal the outcome or its inverse (target leakage): "
            f"{list_names(numbers.columns[is_copy])}. Exclude them with --drop."
        )
    if separates.any() and comb(len(y), y.sum()) > 200 * len(separates):  # p < 0.01
        columns = list_names(numbers.columns[separates])
        message = (
            t"These columns separate the classes perfectly: {columns}. If one is a survival time "
            t"or derives from the outcome, exclude it with --drop."
        )
        notes.append(Note("perfect_separation", message))
