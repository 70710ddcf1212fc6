"""The shortcuts that keep cross-validation fast in large cohorts."""

import numpy as np
import pytest
from helpers import make_synthetic_data

from flowps.learners import get_learners
from flowps.protocols import Trial
from flowps.protocols.training import count_queries


@pytest.mark.parametrize(("positive_interval", "expected_count"), [(2, 420), (10, 800)])
def test_an_inner_subset_has_the_scores_of_some_training_rows(positive_interval, expected_count):
    X, y = make_synthetic_data(1200, 20, positive_interval=positive_interval)
    trial = Trial(X, y).replace_protocol(repeats=1)
    full, subset = (
        trial.replace_protocol(tau=tau).run(get_learners(["gene-score"]))["gene-score"]
        for tau in ("inner", "inner_subset")
    )
    assert subset.scores.equals(full.scores)
    counts = subset.inner_scores.groupby("fold").size()
    np.testing.assert_allclose(counts, expected_count, rtol=0.15)
    matches = subset.inner_scores.merge(full.inner_scores, on=["fold", "row", "flowps"])
    assert len(matches) == len(subset.inner_scores)


def test_a_baseline_that_fits_on_row_indices_ignores_the_test_rows():
    X, y = make_synthetic_data(40, 150)
    split = np.arange(10, 40), np.arange(10)
    other_X, other_y = X.copy(), y.copy()
    other_X[:9], other_y[:10] = 3 * X[:9], 1 - y[:10]
    before, after = (
        Trial(*cohort).run(get_learners(["ridge-all"]), splits=[split])["ridge-all"]
        for cohort in [(X, y), (other_X, other_y)]
    )
    assert before.scores["plain"][9] == pytest.approx(after.scores["plain"][9], abs=1e-12)
    assert before.thresholds.equals(after.thresholds)


def test_every_sample_of_a_small_training_fold_is_a_query():
    assert all(count_queries(sample_count) >= sample_count for sample_count in range(1, 421))
    assert [count_queries(sample_count) for sample_count in (600, 4000)] == [294, 200]
