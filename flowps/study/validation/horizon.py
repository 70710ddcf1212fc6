"""Reduce a survival cohort to its state at one time, where the probabilities are tested."""

import numpy as np
import pandas as pd

from flowps.cohorts.follow_up import compute_censoring_weights, cut_at_horizon
from flowps.cohorts.read import Reading
from flowps.cohorts.reader.names import split_words
from flowps.errors import InputError
from flowps.study.model.baseline_hazard import list_horizons
from flowps.study.model.schema import ModelSchema

#: A default horizon is kept if this many samples have the event by then, and this many outlast it.
_MIN_CLASS_SIZE = 10
#: Median event times that differ by more than this factor suggest another unit. The smallest
#: factor between two usual units is 12, from years to months.
_MAX_TIME_RATIO = 6
_UNITS = {"day", "week", "month", "year"}


def select_horizon(model: ModelSchema, reading: Reading, requested: float | None) -> float | None:
    """Return the `requested` horizon or, for survival, a default that the follow-up supports.

    The choice does not depend on any score.
    """
    baseline, time = model.survival, reading.time
    times, events = reading.cohort.times, reading.cohort.y
    if baseline is None or time is None or times is None:
        return requested
    _validate_unit_names(baseline.time, time)
    if requested is not None:
        return baseline.resolve_horizons(requested)[0]
    median = np.median(times[events == 1])

    def count_smaller_class(horizon: float) -> int:
        return int(min(events[times <= horizon].sum(), (times > horizon).sum(), _MIN_CLASS_SIZE))

    candidates = [baseline.default_horizon, *baseline.horizons, *list_horizons(times, events)]
    horizon = max((x for x in candidates if x <= baseline.max_horizon), key=count_smaller_class)
    is_similar = 1 / _MAX_TIME_RATIO < median / baseline.default_horizon < _MAX_TIME_RATIO
    if not (is_similar and count_smaller_class(horizon)):
        raise InputError(
            f"--time: the median event time is {median:.3g} in {time!r}, but was about "
            f"{baseline.default_horizon:g} in the model's {baseline.time!r}. Convert the times to "
            "the model's unit. If the unit is the same, give --horizon a time for the calibration."
        )
    return horizon


def cut_samples(samples: pd.DataFrame, time: str, horizon: float) -> pd.DataFrame:
    """Return the samples whose state at `horizon` is known, weighted for censoring.

    Their ``outcome`` is 1 for an event by then.
    """
    classes = cut_at_horizon(samples["time"].rename(time), samples["outcome"], horizon, [])
    sites = samples["site"].astype(str)
    weights = compute_censoring_weights(classes.exit_times, classes.y.index, sites, [])
    return samples.loc[classes.y.index].assign(
        outcome=classes.y, weight=1.0 if weights is None else weights
    )


def _validate_unit_names(model_time: str, cohort_time: str) -> None:
    """Raise InputError if the names of the two time columns state different units."""
    model_units, cohort_units = (
        _UNITS & {word.removesuffix("s") for word in split_words(name).split()}
        for name in (model_time, cohort_time)
    )
    if model_units and cohort_units and model_units != cohort_units:
        raise InputError(
            f"--time: {cohort_time!r} is in another unit than the model's {model_time!r}. Convert "
            "the column, and name it after its new unit."
        )
