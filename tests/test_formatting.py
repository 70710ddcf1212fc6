"""Rounding never moves a confidence bound onto the null value, or across it."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from flowps.formatting import format_estimate_and_bounds


@given(
    st.sampled_from([0, 0.5, 1]),
    st.lists(st.floats(1e-5, 0.1) | st.floats(-0.1, -1e-5), min_size=3, max_size=3).map(sorted),
)
def test_bounds_keep_their_side_of_the_null_value(null, offsets):
    low, estimate, high = null + np.array(offsets)
    shown = np.array(format_estimate_and_bounds((estimate, low, high), null=null), float)
    assert np.sign(shown[1:] - null).tolist() == np.sign(offsets[::2]).tolist()
    assert np.allclose(shown, [estimate, low, high], atol=0.00501)
    assert shown[1] <= shown[0] <= shown[2]
