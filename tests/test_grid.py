"""The default values of m."""

import numpy as np
import pytest

from flowps.grid import find_largest_m


@pytest.mark.parametrize("group_count", [3, 20, 400])
def test_largest_m_counts_strict_inequalities_outside_each_group(group_count):
    rng = np.random.default_rng(group_count)
    X, groups = rng.normal(size=(60, 4)).round(1), rng.integers(group_count, size=60)
    depths = []
    for values, group in zip(X, groups, strict=True):
        others = X[groups != group]
        depths.append(np.minimum((others > values).sum(0), (others < values).sum(0)).max())
    assert find_largest_m(X, groups) == sorted(depths)[6]
