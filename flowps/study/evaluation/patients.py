"""Describe a cohort with a row per sample."""

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from flowps.cohorts import Cohort

#: The PCA uses this many genes, selected by their variance in about this many samples.
_PCA_GENE_COUNT, _VARIANCE_SAMPLE_COUNT = 2000, 100
_GENES_PER_BLOCK = 1000  # bounds the temporary arrays


def build_patient_table(cohort: Cohort) -> pd.DataFrame:
    """Build a row per sample: its patient, outcome, stratum and first two principal components.

    ``near_duplicate_set`` numbers the sets of `Cohort.near_duplicates` from 1.
    """
    sample_ids, components = cohort.outcome.index, _compute_components(cohort.expression)
    set_numbers = {
        sample_id: number
        for number, members in enumerate(cohort.near_duplicates, 1)
        for sample_id in members
    }
    columns = {
        "patient": cohort.samples.get("patient_id", sample_ids),
        "outcome": cohort.outcome,
        "site": cohort.samples[cohort.site_column].fillna("") if cohort.site_column else "",
        "pc1": components[:, 0],
        "pc2": components[:, 1],
        "near_duplicate_set": pd.Series(set_numbers, dtype=float).reindex(sample_ids),
    }
    return pd.DataFrame(columns, sample_ids).rename_axis("sample").reset_index()


def _compute_components(expression: pd.DataFrame) -> np.ndarray:
    """Compute the first two principal components of the most variable genes."""
    values = expression.to_numpy(float)
    rows = values[:: max(1, len(values) // _VARIANCE_SAMPLE_COUNT)]
    blocks = np.array_split(rows, 1 + rows.shape[1] // _GENES_PER_BLOCK, axis=1)
    variances = np.concatenate([pd.DataFrame(block).var() for block in blocks])
    centred = values.take(np.argsort(-variances)[:_PCA_GENE_COUNT], axis=1)
    centred -= pd.DataFrame(centred, copy=False).mean().to_numpy()
    counts = np.isfinite(centred).sum(axis=0)
    np.nan_to_num(centred, copy=False)
    # Clip at 3 standard deviations, so that one outlier does not dominate a component.
    limits = 3 * np.sqrt(np.einsum("pg,pg->g", centred, centred) / np.maximum(counts - 1, 1))
    centred.clip(-limits, limits, out=centred)
    left_vectors, singular_values, _ = randomized_svd(centred, 2, random_state=0)
    return np.pad(left_vectors * singular_values, ((0, 0), (0, 2 - len(singular_values))))
