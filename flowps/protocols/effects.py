"""Find the genes with the largest effects on held-out scores."""

import numpy as np
import pandas as pd

from flowps.protocols.adapters import LearnerAdapter
from flowps.protocols.data import TrialData

_SHOWN_GENE_COUNT = 3


def find_largest_effects(
    trial: TrialData,
    adapter: LearnerAdapter,
    train: np.ndarray,
    test: np.ndarray,
    markers: np.ndarray,
) -> pd.DataFrame:
    """List the column indices of up to three ``genes_up`` and ``genes_down`` per `test` row."""
    effects, genes = adapter.explain_split(trial, train, test, markers)

    def select_positive(values: np.ndarray) -> np.ndarray:
        top: list[np.intp] = []
        while len(top) < _SHOWN_GENE_COUNT and values.max(initial=0) > 0:
            top.append(values.argmax())
            values[top[-1]] = 0
        return genes[top]

    rows = [(select_positive(row.copy()), select_positive(-row)) for row in effects]
    return pd.DataFrame(rows, test, ["genes_up", "genes_down"], dtype=object)
