"""The baseline hazard of a survival model, and the times at which it may be used."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from msgspec import Meta, Struct

from flowps.errors import InputError
from flowps.study.model.scale import NonNegative, Positive

#: Survival is predicted up to the last time at which this many training patients were at risk.
_MIN_AT_RISK = 5
_MAX_HORIZON_COUNT = 100


class BaselineHazard(Struct, frozen=True, forbid_unknown_fields=True):
    """Breslow's estimate of the cumulative hazard at a log relative hazard of 0.

    Attributes
    ----------
    time : str
        The training table's time column, whose unit all times have.
    event_times : list of float
        The increasing times at which the cumulative hazard rises, up to `max_horizon`.
    cumulative_hazard : list of float
        Its value from each of `event_times` on.
    horizons : list of float
        The default times of a prediction: the quartiles of the event times, rounded.
    max_horizon : float
        The latest time of a prediction.
    """

    time: str
    event_times: list[NonNegative]
    cumulative_hazard: list[NonNegative]
    horizons: Annotated[list[Positive], Meta(min_length=1)]
    max_horizon: Positive

    def __post_init__(self) -> None:
        """Validate the fields."""
        if len(self.event_times) != len(self.cumulative_hazard):
            raise ValueError("the event times do not match the cumulative hazard")

    @classmethod
    def fit(
        cls,
        time: str,
        times: np.ndarray,
        events: np.ndarray,
        log_hazards: np.ndarray,
        groups: np.ndarray,
    ) -> Self:
        """Estimate the baseline for fixed `log_hazards`. `groups` holds each row's patient."""
        distinct_times, indices = np.unique(times, return_inverse=True)
        event_counts = np.bincount(indices, events)
        risk_totals = np.bincount(indices, np.exp(log_hazards))[::-1].cumsum()[::-1]
        cumulative_hazard = (event_counts / risk_totals).cumsum()
        patient_times = np.sort(times[np.unique(groups, return_index=True)[1]])
        max_horizon = float(patient_times[-_MIN_AT_RISK:][0])
        if not max_horizon:
            raise InputError(f"--time: fewer than {_MIN_AT_RISK} patients have {time!r} above 0.")
        is_stored = (event_counts > 0) & (distinct_times <= max_horizon)
        horizons = [value for value in list_horizons(times, events) if value <= max_horizon]
        return cls(
            time,
            distinct_times[is_stored].tolist(),
            cumulative_hazard[is_stored].tolist(),
            horizons or [max_horizon],
            max_horizon,
        )

    @property
    def default_horizon(self) -> float:
        """The middle one of `horizons`."""
        return self.horizons[len(self.horizons) // 2]

    def get_cumulative_hazard(self, horizon: float) -> float:
        """Return the baseline cumulative hazard at `horizon`."""
        return [0.0, *self.cumulative_hazard][np.searchsorted(self.event_times, horizon, "right")]

    def compute_survival(self, log_hazards: np.ndarray, horizon: float) -> np.ndarray:
        """Compute the probability of no event by `horizon`, for each log relative hazard."""
        return np.exp(-self.get_cumulative_hazard(horizon) * np.exp(np.minimum(log_hazards, 100)))

    def describe_horizons(self) -> str:
        """State the unit, the defaults and the limit of the times of a prediction."""
        return (
            f"Times are in the unit of {self.time!r}. `predict --horizon` takes any up to "
            f"{self.max_horizon:g}; the default is {', '.join(f'{x:g}' for x in self.horizons)}."
        )

    def resolve_horizons(self, requested: float | Sequence[float] | None) -> list[float]:
        """Return the `requested` times in order, or the defaults; refuse to extrapolate."""
        if requested is None:
            return self.horizons
        horizons = np.unique(np.asarray(requested, float)).tolist()
        if not 0 < len(horizons) <= _MAX_HORIZON_COUNT:
            raise InputError(
                f"--horizon: expected 1 to {_MAX_HORIZON_COUNT} times, got {len(horizons):,}."
            )
        for horizon in horizons:
            if not 0 < horizon <= self.max_horizon:
                raise InputError(
                    f"--horizon: expected a time above 0 and up to {self.max_horizon:g}, in the "
                    f"unit of {self.time!r}, got {horizon:g}. Fewer than {_MIN_AT_RISK} training "
                    "patients were followed for longer."
                )
        return horizons


def list_horizons(times: np.ndarray, events: np.ndarray) -> list[float]:
    """List the positive quartiles of the event times, each rounded to one significant digit.

    >>> list_horizons(np.array([3.1, 4.2, 11, 26, 40, 90]), np.array([1, 1, 1, 1, 1, 0]))
    [4.0, 10.0, 30.0]
    """
    quartiles = np.quantile(times[events == 1], [0.25, 0.5, 0.75])
    return sorted({float(f"{quartile:.1g}") for quartile in quartiles} - {0})
