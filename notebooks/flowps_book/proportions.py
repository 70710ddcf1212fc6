"""Format a count out of a total, for generated prose."""

import numpy as np
from numpy.typing import ArrayLike


def format_proportion(mask: ArrayLike) -> str:
    """Format the number of true values in `mask`, to precede a plural noun.

    >>> [format_proportion(mask) for mask in ([False, False], [True, False], [True, True])]
    ['none of the 2', '1 of the 2', 'all 2']
    """
    count, total = np.count_nonzero(mask), np.size(mask)
    return f"all {total:,}" if count == total else f"{count or 'none'} of the {total:,}"
