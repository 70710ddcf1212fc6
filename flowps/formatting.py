"""Format estimates so that rounding never changes a conclusion."""

import math
from collections.abc import Iterable

#: A value that equals the null value to this many decimal places differs by floating-point error.
_MAX_DIGITS = 6
_SIGNIFICANCE_LEVEL = 0.05


def format_estimate_and_bounds(
    interval: Iterable[float], *, digits: int = 2, null: float | None = None, signed: bool = False
) -> tuple[str, str, str]:
    """Format an estimate and its confidence bounds.

    Parameters
    ----------
    interval : iterable of float
        The estimate, the lower bound and the upper bound.
    digits : int, default=2
        The number of decimal places.
    null : float, optional
        The value of no effect: 0.5 for an AUC, 1 for a ratio. By default 0. A bound that would
        round to it gets further digits, as does the estimate if the interval excludes it.
    signed : bool, default=False
        Whether positive values have a plus sign. Zero has no sign.

    Examples
    --------
    >>> format_estimate_and_bounds((-0.031, -0.06, -0.0009), signed=True)
    ('-0.03', '-0.06', '-0.001')
    >>> format_estimate_and_bounds((0.8, 0.64, 0.9971), null=1)
    ('0.80', '0.64', '0.997')
    """
    estimate, low, high = map(float, interval)
    null = null or 0.0

    def format_value(value: float, max_digits: int) -> str:
        candidates = range(digits, max_digits + 1)
        shown_digits = next((count for count in candidates if round(value, count) != null), digits)
        sign = "+" if signed and round(value, shown_digits) else ""
        return f"{value:{sign}z.{shown_digits}f}"

    return (
        format_value(estimate, _MAX_DIGITS if low > null or high < null else digits),
        format_value(low, _MAX_DIGITS),
        format_value(high, _MAX_DIGITS),
    )


def format_interval(
    estimate: float,
    low: float = math.nan,
    high: float = math.nan,
    *,
    digits: int = 2,
    null: float | None = None,
    signed: bool = False,
    label: str = "",
) -> str:
    """Format an estimate with its confidence interval, omitting missing values.

    `label` precedes the bounds. The other options are those of `format_estimate_and_bounds`.

    >>> format_interval(0.7, 0.5031, 0.8, null=0.5, label="95% interval")
    '0.70 (95% interval 0.503 to 0.80)'
    >>> format_interval(-0.001, signed=True), format_interval(math.nan, 0, 1)
    ('0.00', '–')
    """
    if math.isnan(estimate):
        return "–"
    estimate_text, low_text, high_text = format_estimate_and_bounds(
        (estimate, low, high), digits=digits, null=null, signed=signed
    )
    if math.isnan(low) or math.isnan(high):
        return estimate_text
    return f"{estimate_text} ({label}{' ' if label else ''}{low_text} to {high_text})"


def format_p_value(p_value: float) -> str:
    """Format a p-value with two significant digits, or more if it would round to 0.05.

    >>> [format_p_value(p_value) for p_value in (0.0312, 0.04996, 2e-9, math.nan)]
    ['0.031', '0.04996', '<0.001', '–']
    """
    if math.isnan(p_value):
        return "–"
    if p_value < 0.001:
        return "<0.001"
    candidates = [f"{p_value:#.{count}g}" for count in range(2, _MAX_DIGITS)]
    return next((text for text in candidates if float(text) != _SIGNIFICANCE_LEVEL), candidates[0])
