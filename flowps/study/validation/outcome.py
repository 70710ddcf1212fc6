"""Read a validation cohort so that its class 1 means the same as the model's positive class."""

from dataclasses import replace
from typing import Any

import pandas as pd

from flowps.cohorts.read import Reading, read_cohort
from flowps.cohorts.reader.columns import parse_categories
from flowps.cohorts.reader.names import split_words
from flowps.cohorts.reader.outcome import infer_direction
from flowps.errors import InputError
from flowps.notes import Note
from flowps.study.model.schema import ModelSchema

#: Labels whose meaning depends on the name of their column.
_TRUTH_VALUES = {"1", "100", "true", "yes", "y", "0", "false", "no", "n"}

#: The name of an outcome column, and the labels of its positive and its negative class.
type Coding = tuple[str, str, str]


def read_matching_cohort(model: ModelSchema, table: Any, options: dict[str, Any]) -> Reading:
    """Read `table` with the model's outcome column and labels, unless `options` name others."""
    if model.survival:
        return _read_survival_cohort(model, model.survival.time, table, options)
    if "time" in options and "horizon" not in options:
        raise InputError(
            "The model predicts two classes, so --time and --event need --horizon. To judge its "
            "score by a survival time as well, give --survival TIME,EVENT."
        )
    if model.outcome and not {"outcome", "event"} & set(options):
        if model.has_horizon:
            raise InputError(
                f"The model predicts {model.outcome!r}: {model.positive!r}. Give --time, --event "
                "and --horizon, or give --outcome a column that holds this state."
            )
        options = options | {"outcome": model.outcome}
    has_labels = bool({"positive", "negative"} & set(options))
    if has_labels or "event" in options:
        reading = read_cohort(table, **options)
    else:
        reading = _read_with_model_labels(model, table, options)
    model_coding, cohort_coding = ((x.outcome, x.positive, x.negative) for x in (model, reading))
    if not is_reversed(model_coding, cohort_coding, confirmed=has_labels):
        return reading
    if "horizon" in options:  # class 1 is always the event, so no option could correct it
        return _swap_classes(model, reading)
    raise InputError(
        f"The model predicts {model.outcome!r} = {model.positive!r}, but this cohort's positive "
        f"class, {reading.outcome!r} = {reading.positive!r}, has the opposite direction. If "
        f"{reading.negative!r} corresponds to the model's class, give it to --positive."
    )


def is_reversed(model: Coding, cohort: Coding, *, confirmed: bool) -> bool:
    """Return whether the cohort's positive class corresponds to the model's negative class.

    Raise InputError if the classes overlap, or if neither the column names nor the labels show the
    direction and the user has not `confirmed` the positive class.
    """
    model_positive, model_negative, cohort_positive, cohort_negative = map(
        _split_labels, (*model[1:], *cohort[1:])
    )
    same = (model_positive & cohort_positive) | (model_negative & cohort_negative)
    swapped = (model_positive & cohort_negative) | (model_negative & cohort_positive)
    is_same_column = split_words(model[0]) == split_words(cohort[0])
    if same and swapped and is_same_column:
        raise InputError(
            f"The model compares {model[1]!r} with {model[2]!r}, but this cohort was read as "
            f"{cohort[1]!r} against {cohort[2]!r}. Match them with --positive and --negative."
        )
    model_direction, cohort_direction = infer_direction(*model), infer_direction(*cohort)
    if model_direction and cohort_direction:
        return model_direction != cohort_direction
    if bool(same) != bool(swapped) and (is_same_column or (same | swapped) - _TRUTH_VALUES):
        return bool(swapped)
    if not confirmed:
        raise InputError(
            f"The model predicts {model[0]!r} = {model[1]!r}, and it is not clear whether "
            f"{cohort[0]!r} = {cohort[1]!r} means the same. Give --positive the label that does."
        )
    return False


def _read_survival_cohort(
    model: ModelSchema, time: str, table: Any, options: dict[str, Any]
) -> Reading:
    """Read every patient's follow-up. ``horizon`` is the time of calibration, and cuts nothing."""
    if "outcome" in options:
        raise InputError(
            f"--outcome: the model predicts the survival time {time!r}. Remove the option or, if "
            "this cohort's columns have other names, replace it by --time and --event."
        )
    options = {"time": time, "event": model.outcome} | options | {"horizon": None}
    is_same_column = split_words(options["event"]) == split_words(model.outcome)
    # A stated label overrode the reader's detection, which would repeat its mistake here.
    if model.event_label_stated and is_same_column and not {"positive", "negative"} & set(options):
        options |= {"positive": model.positive, "negative": model.negative or None}
    return read_cohort(table, **options)


def _read_with_model_labels(model: ModelSchema, table: Any, options: dict[str, Any]) -> Reading:
    """Read the outcome column with the model's labels or, failing that, with detected ones."""
    positive: dict[str, Any] = {"positive": model.positive}
    errors = []
    for labels in (positive, {**positive, "negative": model.negative}, {}):
        try:
            return read_cohort(table, **options, **labels)
        except InputError as error:
            errors.append(str(error))
    if errors[0] == errors[-1]:
        raise InputError(
            f"Reading the outcome {options.get('outcome', model.outcome)!r}: {errors[0]}"
        )
    raise InputError(
        f"With the model's positive class, {model.positive!r}: {errors[0]} Without it: {errors[-1]}"
    )


def _swap_classes(model: ModelSchema, reading: Reading) -> Reading:
    note = Note(
        "classes_swapped",
        t"The model predicts {model.outcome!r} = {model.positive!r}, which corresponds to "
        t"{reading.outcome!r} = {reading.negative!r}. The classes were swapped to make it class 1.",
    )
    return replace(
        reading,
        cohort=replace(reading.cohort, outcome=1 - reading.cohort.outcome),
        positive=reading.negative,
        negative=reading.positive,
        notes=[*reading.notes, note],
    )


def _split_labels(labels: str) -> set[str]:
    return {label.casefold() for label in parse_categories(pd.Series(labels.split(","))).dropna()}
