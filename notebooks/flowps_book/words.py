"""Format names and numbers for the book's prose and tables."""

from collections.abc import Iterable

import pandas as pd

from flowps.formatting import format_interval

_DISPLAY_NAMES = {
    **{name: name.upper() for name in ("svm", "rf", "rr", "bnb", "ada", "mlp")},
    "knn": "kNN",
    "flowps": "FloWPS",
    "auc": "AUC",
    "pearson": "Pearson",
    "spearman": "Spearman",
}
#: The columns whose values are keys of `_DISPLAY_NAMES`.
_KEY_COLUMNS = "learner", "method", "kind", "first", "second"


def get_display_name(key: str) -> str:
    """Get the display name of `key`, or `key` itself if it has none."""
    return _DISPLAY_NAMES.get(key, key)


def apply_display_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Replace keys with display names in the index, the header and the key columns of `frame`."""
    columns = [column for column in _KEY_COLUMNS if column in frame]
    values = frame.replace(dict.fromkeys(columns, _DISPLAY_NAMES)) if columns else frame
    return values.rename(index=_DISPLAY_NAMES, columns=_DISPLAY_NAMES)


def format_name_list(names: Iterable[str]) -> str:
    """Join the display names of `names` as an English list.

    >>> format_name_list(["svm", "knn", "rf"]), format_name_list([])
    ('SVM, kNN and RF', 'none')
    """
    *others, last = [get_display_name(name) for name in names] or ["none"]
    return f"{', '.join(others)} and {last}" if others else last


def format_range(values: Iterable[float], sign: str = "") -> str:
    """Format the minimum and maximum of `values`; with `sign` "+", each has a sign.

    >>> format_range([0.7, 0.514]), format_range([0.02, 0.021], "+")
    ('0.51 to 0.70', '+0.02')
    >>> format_range([-0.02, 0.001], "+")
    '-0.02 to 0.00'
    """
    series = pd.Series(list(values))
    limits = series.min(), series.max()
    texts = (format_interval(limit, signed=sign == "+") for limit in limits)
    return " to ".join(dict.fromkeys(texts))
