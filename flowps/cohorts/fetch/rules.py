"""Apply a catalogue entry's rules to a table of samples.

Every pattern is a case-insensitive regular expression.
"""

import re

import pandas as pd

from flowps.cohorts.catalogue import CatalogueEntry
from flowps.cohorts.reader.geo import VALUE_SEPARATOR
from flowps.errors import InputError


def _get_field(samples: pd.DataFrame, key: str) -> pd.Series:
    """Return the column `key` as text, ignoring case and treating underscores as spaces."""
    for name in (key, *samples):
        if name in samples and name.lower().replace("_", " ") == key.lower().replace("_", " "):
            return samples[name].astype(str)
    if key == "geo_accession":
        return samples.index.to_series().astype(str)
    raise InputError(
        f"The samples have no field {key!r}; their fields are {', '.join(map(repr, samples))}. "
        "Correct the catalogue entry."
    )


def _match_values(values: pd.Series, pattern: str) -> pd.Series:
    return values.str.fullmatch(f"(?:{pattern})", case=False)


def match_field_patterns(samples: pd.DataFrame, patterns: dict[str, str]) -> pd.Series:
    """Return the mask of `samples` that fully match the pattern of every field in `patterns`."""
    mask = pd.Series(True, samples.index)
    for key, pattern in patterns.items():
        mask &= _match_values(_get_field(samples, key), pattern)
    return mask


def label_samples(samples: pd.DataFrame, entry: CatalogueEntry) -> pd.DataFrame:
    """Return the samples that `entry` keeps and labels, with `response` and the derived fields."""
    fields = samples.copy()
    for name, (key, pattern) in entry.derive.items():
        fields[name] = _get_field(samples, key).str.extract(pattern, re.IGNORECASE)[0].fillna("")
    selected = fields[match_field_patterns(fields, entry.keep)]
    if entry.outcome:
        cells = _get_field(selected, entry.outcome)
    else:
        cells = pd.concat(selected[column] for column in selected)
    values = cells.str.split(VALUE_SEPARATOR).explode()
    is_responder, is_non_responder = (
        selected.index.isin(values.index[_match_values(values, pattern)])
        for pattern in (entry.responder, entry.non_responder)
    )
    if conflicts := list(selected.index[is_responder & is_non_responder]):
        raise InputError(
            f"Sample {conflicts[0]} matches both responder and non_responder: "
            f"{VALUE_SEPARATOR.join(cells.loc[[conflicts[0]]])}. Correct the catalogue entry."
        )
    if not (is_responder.any() and is_non_responder.any()):
        raise InputError(
            f"responder or non_responder matches none of the {len(selected)} samples. The most "
            f"frequent values are {values.value_counts().head(12).to_dict()}. "
            "Correct the catalogue entry."
        )
    selected = selected.rename(columns={"response": "source_response"})
    selected.insert(0, "response", is_responder.astype(int))
    return selected[is_responder | is_non_responder]


def validate_class_counts(samples: pd.DataFrame, entry: CatalogueEntry) -> None:
    """Raise `InputError` if a class is empty, or its size is not that of `entry.counts`."""
    response = samples["response"][match_field_patterns(samples, entry.reading)]
    class_counts = [int((response == value).sum()) for value in (1, 0)]
    exceeds_tolerance = any(
        abs(actual - expected) > entry.tolerance
        for actual, expected in zip(class_counts, entry.counts, strict=False)
    )
    if exceeds_tolerance or 0 in class_counts:
        raise InputError(
            f"Found {class_counts[0]} responders and {class_counts[1]} non-responders, but "
            f"expected {' and '.join(map(str, entry.counts)) or 'at least 1 of each'}. The source "
            "has changed or the rule is wrong: check both, and correct the catalogue entry."
        )
