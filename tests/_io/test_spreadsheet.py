import csv
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowps._io.spreadsheet import format_csv


def round_trip(frame):
    return list(csv.reader(StringIO(format_csv(frame), newline=""), quoting=csv.QUOTE_NONNUMERIC))


def test_ids_stay_text_and_numbers_stay_numbers():
    ids = pd.Index(["007", "1E5", "12-3", "NA", "-1", "Müller"], name="sample")
    frame = pd.DataFrame({"score": [-0.1] * 5 + [np.nan], "k": 3}, ids)
    rows = [[name, -0.1, 3] for name in ids[:5]]
    assert round_trip(frame) == [["sample", "score", "k"], *rows, ["Müller", "", 3]]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1+1", "\tx", "\rx"])
def test_formulas_are_escaped_in_cells_and_headers(text):
    frame = pd.DataFrame({text: pd.Categorical([text])})
    assert round_trip(frame) == [["'" + text], ["'" + text]]


@given(st.from_regex(r'\w[\w ,;"=+@\n-]*', fullmatch=True))
def test_other_text_is_unchanged(text):
    assert round_trip(pd.DataFrame({"gene": [text]})) == [["gene"], [text]]
