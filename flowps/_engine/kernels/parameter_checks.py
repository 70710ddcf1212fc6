"""Checks of parameter values. If one fails, scikit-learn fits or rejects the estimator."""

from collections.abc import Callable
from math import inf
from numbers import Integral, Real
from typing import Any

type Check = Callable[[Any], bool]


def make_range_check(minimum: float, maximum: float = inf) -> Check:
    """Make a check for a finite number from `minimum` to `maximum`."""
    return lambda value: (
        isinstance(value, Real) and minimum <= float(value) <= maximum and float(value) < inf
    )


def make_choice_check(*options: Any) -> Check:
    """Make a check for membership in `options`."""
    return lambda value: any(
        value is option or (isinstance(value, str) and value == option) for option in options
    )


def is_positive_integer(value: Any) -> bool:
    """Return whether `value` is an integer of at least 1."""
    return isinstance(value, Integral) and int(value) >= 1


def accept_any(value: Any) -> bool:
    """Accept any value, for a parameter that has no effect or that `draw_seed` reads."""
    return True
