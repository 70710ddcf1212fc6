"""Numbers, missing values and categories in clinical columns, and the names of those columns."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowps.cohorts.reader.columns import (
    mask_sentinels,
    parse_categories,
    parse_numbers,
    require_numbers,
)
from flowps.cohorts.reader.names import is_post_treatment
from flowps.cohorts.reader.outcome import infer_direction
from flowps.errors import InputError


@given(
    values=st.lists(st.integers(-(10**9), 10**9), min_size=1),
    marks=st.sampled_from(
        [("", "."), ("", ","), (",", "."), (".", ","), ("\xa0", ","), ("'", ".")]
    ),
    suffix=st.sampled_from(["", " ", "%", " %"]),
)
def test_numbers_round_trip_in_any_locale(values, marks, suffix):
    translation = str.maketrans(dict(zip(",.", marks, strict=True)))
    cells = [f"{value / 100:,.2f}".translate(translation) + suffix for value in values]
    np.testing.assert_allclose(require_numbers(pd.Series(cells)), np.array(values) / 100)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,020", "850", "12,500"], [1020, 850, 12500]),
        (["1,020", "0,512"], [1.02, 0.512]),
        (["1.125", "3", "2.375"], [1.125, 3, 2.375]),
        (["1.020", "850,5"], [1020, 850.5]),
        (["1.5", "2,5"], [1.5, 2.5]),
        (["1,234,567", "1,020"], [1234567, 1020]),
        (["5", "#NULL!", "[Not Available]", "'--", "unknown", None], [5, *[np.nan] * 5]),
        ([1.125, 850, 900], [1.125, 850, 900]),
    ],
)
def test_other_cells_decide_the_decimal_mark(cells, expected):
    np.testing.assert_array_equal(require_numbers(pd.Series(cells)), expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,020"], "'1,020'.*thousands separator"),
        (["1.020", "850", "900"], r"'1\.020'.*thousands separator"),
        (["35%", "0.4"], "'35%'"),
        (["60", "65 years"], "'65 years'.*without a unit"),
        (["60", "inf"], "'inf'"),
    ],
)
def test_ambiguous_numbers_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        require_numbers(pd.Series(cells))
    assert parse_numbers(pd.Series(cells)).isna().any()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([40, 55, 70, 999, -99, -1], [999, -99, -1]),
        ([0, 1, 2, 3, 9], [9]),
        ([0, 1, 99], [99]),
        ([40, 55, 70, 99, 88, 9], []),
        ([400, 850, 999, 1200], []),
        ([-1, 0, 1], []),
        ([-2.5, -1, 0.5, 3], []),
    ],
)
def test_sentinel_codes_lie_outside_the_other_values(values, expected):
    numbers, notes = pd.Series(values, dtype=float), []
    assert list(numbers[mask_sentinels(numbers, notes).isna()]) == expected
    assert len(notes) == bool(expected)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([2.0, "2", "2.0", "2,0", "2.5"], ["2", "2", "2", "2", "2.5"]),
        (["Zürich", "Zu\u0308rich", "ZÜRICH."], ["Zürich"] * 3),
        (["+", "-", "?", "++"], ["+", "-", "", "++"]),
        (["NE", "None", "-", "Not Reported"], ["NE", "None", "", ""]),
    ],
)
def test_categories(cells, expected):
    assert list(parse_categories(pd.Series(cells)).fillna("")) == expected


@pytest.mark.parametrize(
    "name",
    [
        *[
            "os_months_since_diagnosis",
            "age_at_death",
            "tte",
            "mfs",
            "OSCensor",
            "PFSmonths",
            "OSWK",
        ],
        *[
            "AgeAtLastFollowUp",
            "ypT",
            "irRECIST",
            "days_to_progression",
            "time",
            "post_ki67",
            "pCR",
        ],
    ],
)
def test_post_treatment_names(name):
    assert is_post_treatment(name)


@pytest.mark.parametrize(
    "name",
    [
        *["age_months", "days_to_birth", "months_since_diagnosis", "post_menopausal", "pr_status"],
        *[
            "prior_response",
            "baseline os_months",
            "OS9",
            "progesterone",
            "liver_metastasis",
            "dose",
        ],
    ],
)
def test_baseline_names(name):
    assert not is_post_treatment(name)


@pytest.mark.parametrize(
    ("outcome", "positive", "negative", "expected"),
    [
        ("response", "1", "0", "good"),
        ("response", "0", "100", "bad"),
        ("response", "PD", "CR, PR, SD", "bad"),
        ("recist", "CR, PR", "PD, SD", "good"),
        ("NonResponder", "yes", "no", "bad"),
        ("progression", "TRUE", "FALSE", "bad"),
        ("relapse_free", "1", "0", "good"),
        ("OS_STATUS", "1:DECEASED", "0:LIVING", "bad"),
        ("os_flag", "event by 24", "event-free at 24", "bad"),
        ("remission", "event by 3", "event-free at 3", "good"),
        ("label", "1", "0", None),
    ],
)
def test_outcome_direction(outcome, positive, negative, expected):
    assert infer_direction(outcome, positive, negative) == expected
