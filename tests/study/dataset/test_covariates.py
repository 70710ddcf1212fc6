"""Covariates, from the reader to a prediction."""

import pytest
from helpers import make_synthetic_table

import flowps


def test_minus_category_scores_the_same_alone_as_in_a_batch():
    table = make_synthetic_table(40)
    table["er"] = ["+" if (n % 2 == 0) ^ (n % 7 == 0) else "-" for n in range(40)]
    model = flowps.fit(table, covariates="er", jobs=1)
    new = make_synthetic_table(2, seed=2).drop(columns="response")
    batch, alone, missing = (
        model.predict(new.assign(er=cells))["score"].iloc[0] for cells in (["-", "+"], "-", None)
    )
    assert alone == pytest.approx(batch)
    assert alone != pytest.approx(missing)
