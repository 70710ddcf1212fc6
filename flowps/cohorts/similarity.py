"""Pairwise similarity of samples, computed without the outcome.

Similarity is the correlation of two samples after ridge whitening. Whitening shrinks the directions
that many samples share (subtype, purity), so that weaker structure becomes visible.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

_MIN_SAMPLE_COUNT, _MIN_GENE_COUNT = 8, 5
#: Large tables are subsampled to this many evenly spaced genes, or more if `max_values` allows.
_SUBSAMPLE_GENE_COUNT = 2000
#: The ridge penalty of the whitening, as a fraction of a sample's variance.
_RIDGE_PENALTY = 0.3
_MEDIAN_ROW_COUNT = 500


def standardise_genes(values: np.ndarray) -> np.ndarray:
    """Return each column's z-scores, clipped at 3; 0 for a missing value or a constant gene."""
    observed = np.isfinite(values)
    counts = np.maximum(observed.sum(axis=0), 1)
    z = np.where(observed, values - values.sum(axis=0, where=observed) / counts, 0)
    std = np.sqrt(np.einsum("ij,ij->j", z, z) / counts)
    varies = np.fmin.reduce(values) < np.fmax.reduce(values)
    z /= np.where(varies & (std > 0), std, np.inf)
    return z.clip(-3, 3, out=z).astype(np.float32)


def subsample_genes(expression: pd.DataFrame) -> np.ndarray:
    """Return the values of at most 2,000 evenly spaced genes."""
    step = -(-expression.shape[1] // _SUBSAMPLE_GENE_COUNT)
    return expression.to_numpy(float)[:, ::step]


def compute_similarity(
    tables: Sequence[pd.DataFrame], genes: pd.Index, max_values: int = 4_000_000
) -> np.ndarray | None:
    """Compute Fisher's z of the whitened correlation for every pair of samples.

    Parameters
    ----------
    tables : sequence of DataFrame
        Each is standardised within itself, and their rows are concatenated.
    genes : Index
        The columns to use, which every table has.
    max_values : int, default=4_000_000
        More than 2,000 genes are used only up to this number of values.

    Returns
    -------
    ndarray of shape (n_samples, n_samples) or None
        Centred on the median of each pair of tables, with 0 on the diagonal. None if there are
        too few samples or varying genes.
    """
    sample_count = sum(map(len, tables))
    if sample_count < _MIN_SAMPLE_COUNT or len(genes) < _MIN_GENE_COUNT:
        return None
    genes = genes[:: -(-len(genes) // max(_SUBSAMPLE_GENE_COUNT, max_values // sample_count))]
    z = np.empty((sample_count, len(genes)), np.float32)
    sources = [(table.to_numpy(float), table.columns.get_indexer(genes)) for table in tables]
    block_size = 1 + 100_000 // sample_count  # bounds the temporary arrays
    for start in range(0, len(genes), block_size):
        block = slice(start, start + block_size)
        z[:, block] = np.vstack(
            [standardise_genes(values[:, columns[block]]) for values, columns in sources]
        )
    if z.any(axis=0).sum() < _MIN_GENE_COUNT:
        return None
    similarity = _correlate_whitened(z)
    np.arctanh(similarity.clip(-0.9999, 0.9999, out=similarity), out=similarity)
    # Centring a table makes its own samples slightly dissimilar, so each block has its own median.
    starts = np.cumsum([len(table) for table in tables[:-1]], dtype=int)
    for rows in np.split(similarity, starts):
        for pairs in np.split(rows, starts, axis=1):
            pairs -= np.median(_subsample_rows(pairs))
    np.fill_diagonal(similarity, 0)
    return similarity


def estimate_null_std(similarity: np.ndarray) -> float:
    """Estimate the standard deviation among unrelated samples, by the median absolute deviation."""
    rows = _subsample_rows(similarity)
    return max(1.4826 * float(np.median(np.abs(rows[rows != 0]))), 1e-3)


def _correlate_whitened(z: np.ndarray) -> np.ndarray:
    """Scale Z (Z'Z + penalty)^-1 Z' to a unit diagonal, inverting the smaller Gram matrix."""
    sample_count, gene_count = z.shape
    z /= np.maximum(np.sqrt(np.einsum("ij,ij->i", z, z))[:, None], 1e-9)
    products: np.ndarray
    if sample_count <= gene_count:
        identity = np.eye(sample_count)
        products = identity - _RIDGE_PENALTY * np.linalg.inv(z @ z.T + _RIDGE_PENALTY * identity)
    else:
        from scipy.linalg import solve_triangular  # reading a wide table needs no SciPy

        factor = np.linalg.cholesky(z.T @ z + _RIDGE_PENALTY * np.eye(gene_count))
        whitened = solve_triangular(factor.astype(np.float32), z.T, lower=True, check_finite=False)
        products = whitened.T @ whitened
    norms = np.sqrt(np.maximum(products.diagonal(), 1e-9))
    products /= norms
    products /= norms[:, None]
    return products


def _subsample_rows(matrix: np.ndarray) -> np.ndarray:
    return matrix[:: -(-len(matrix) // _MEDIAN_ROW_COUNT)]
