"""Scale, clip and trim expression values for the gene score. No step uses the outcomes."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import assert_all_finite, check_consistent_length
from sklearn.utils.validation import column_or_1d

#: Scaled values are clipped at this magnitude.
CLIP = 2.0
#: A gene is trimmed for a patient who is this many standard deviations or more from its mean.
TRIM = 3.0
_VALUES_PER_BLOCK = 2**17


def get_row_indices(X: np.ndarray, rows: ArrayLike | None) -> np.ndarray:
    """Convert `rows`, indices or a mask, to indices into `X`; None selects all rows."""
    indices = np.arange(len(X))
    return indices if rows is None else indices[np.asarray(rows)]


def make_row_blocks(n_patients: int, n_genes: int) -> list[slice]:
    """Split the rows into blocks that fit in the CPU cache."""
    block_size = 1 + _VALUES_PER_BLOCK // n_genes
    return [slice(start, start + block_size) for start in range(0, n_patients, block_size)]


def shift_rows(X: np.ndarray, rows: np.ndarray, dtype: type) -> tuple[np.ndarray, np.ndarray]:
    """Copy the `rows` of `X` minus an origin, and return the copy and the origin.

    The origin is each gene's first observed value. Relative to it, the values fit single
    precision, and a constant gene is exactly 0.
    """
    origin = _find_first_observed(X, rows)
    values: np.ndarray = np.empty((len(rows), X.shape[1]), dtype)
    for block in make_row_blocks(*values.shape):
        np.subtract(X[rows[block]], origin, out=values[block])
    return values, origin


def compute_terms(X: np.ndarray, genes: dict[str, np.ndarray]) -> np.ndarray:
    """Compute the unweighted terms of the trimmed score; those of the plain one if none remains."""
    terms, omitted = _scale_queries(X.astype(float), genes)
    no_gene = omitted.all(axis=1)
    plain_terms = terms[no_gene] - genes["plain_centre"]
    terms -= genes["flowps_centre"]
    terms[omitted] = 0
    terms[no_gene] = plain_terms
    return terms


def compute_scores(
    X: np.ndarray, rows: np.ndarray, genes: dict[str, np.ndarray], weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Compute ``plain``, ``flowps`` and ``no_gene`` for the `rows` of `X`.

    The ``flowps`` score equals ``compute_terms(X[rows], genes) @ weights``, in fewer passes.
    """
    plain, flowps, no_gene = np.empty(len(rows)), np.empty(len(rows)), np.empty(len(rows), bool)
    for block in make_row_blocks(len(rows), X.shape[1]):
        scaled, omitted = _scale_queries(X[rows[block]].astype(float, copy=False), genes)
        # Unlike a matrix product, vecdot rounds a row's sum identically in every batch.
        plain[block] = np.vecdot(scaled, weights)
        np.copyto(scaled, genes["flowps_centre"], where=omitted)
        flowps[block], no_gene[block] = np.vecdot(scaled, weights), omitted.all(axis=1)
    plain -= np.vecdot(genes["plain_centre"], weights)
    flowps -= np.vecdot(genes["flowps_centre"], weights)
    return {"plain": plain, "flowps": np.where(no_gene, plain, flowps), "no_gene": no_gene}


def _scale_queries(values: np.ndarray, genes: dict[str, np.ndarray]) -> tuple[np.ndarray, ...]:
    """Scale and clip `values` in place, and return them with the mask of the omitted ones.

    A missing value is omitted, and replaced by its gene's ``plain_centre``.
    """
    values -= genes["mean"]
    values /= genes["scale"]
    magnitudes = np.abs(values)
    omitted = magnitudes >= genes["reach"]
    if has_missing := not np.isfinite(magnitudes.max()):
        assert_all_finite(values, allow_nan=True, input_name="X")
    values.clip(-CLIP, CLIP, out=values)
    if has_missing:
        missing = np.isnan(values)
        np.copyto(values, genes["plain_centre"], where=missing)
        omitted |= missing
    return values, omitted


class TrainingMatrix:
    """The scaled training values, which are independent of the outcomes.

    Attributes
    ----------
    values : ndarray of shape (n_patients, n_genes)
        Scaled, clipped and centred within each site, in single precision; 0 where missing.
    missing : ndarray of shape (n_patients, n_genes) or None
        The mask of missing values; None if there are none.
    rows : ndarray of shape (n_patients,)
        The indices of the training rows in `X`.
    site : ndarray of shape (n_patients,)
        The site index of each row.
    members : ndarray of shape (n_sites, n_patients)
        The indicator matrix of the sites.
    varies : ndarray of shape (n_genes,)
        The mask of non-constant genes.
    incomplete : ndarray
        The indices of the non-constant genes with missing values.
    variance : ndarray of shape (n_genes,)
        The variance of each column of `values`.
    summaries : dict of ndarray of shape (n_genes,)
        See `GeneScoreClassifier.gene_table`.
    """

    def __init__(self, X: np.ndarray, sites: ArrayLike | None, rows: ArrayLike | None) -> None:
        check_consistent_length(X, sites)
        self.rows = get_row_indices(X, rows)
        site = np.zeros(len(X)) if sites is None else column_or_1d(sites)
        self.site = pd.factorize(site[self.rows], use_na_sentinel=False)[0]
        self.members = (self.site == np.arange(self.site.max() + 1)[:, None]).astype(np.float32)
        self.blocks = make_row_blocks(len(self.rows), X.shape[1])
        self.values, origin = shift_rows(X, self.rows, np.float32)
        self.missing: np.ndarray | None = None

        sums = self.members @ self.values
        counts = np.broadcast_to(np.bincount(self.site)[:, None], sums.shape)
        if not np.isfinite(sums).all():
            assert_all_finite(self.values, allow_nan=True, input_name="X")
            self.missing = np.isnan(self.values)
            self.values[self.missing] = 0
            sums, counts = self.members @ self.values, counts - self.members @ self.missing
        n_observed = np.maximum(counts.sum(axis=0), 1)
        offset = sums.sum(axis=0) / n_observed
        mean, std = origin + offset, np.sqrt(self._centre(offset[None]) / n_observed)

        self.varies = std > 1e-10 * np.abs(mean)
        self.incomplete = np.flatnonzero(self.varies & (n_observed < len(self.rows)))
        mean, std = mean * self.varies, std * self.varies
        scale = std + (np.median(std[self.varies]) if self.varies.any() else 1)
        self.summaries = {"mean": mean, "scale": scale, "reach": TRIM * std / scale}
        trimmed_sum, n_trimmed = self._scale_and_clip()

        sums = self.members @ self.values
        n_kept = np.maximum(n_observed - n_trimmed, 1)
        self.summaries["plain_centre"] = sums.sum(axis=0) / n_observed
        self.summaries["flowps_centre"] = (sums.sum(axis=0) - trimmed_sum) / n_kept
        self.variance = self._centre(sums / np.maximum(counts, 1)) / len(self.rows)

    def _centre(self, centres: np.ndarray) -> np.ndarray:
        """Subtract `centres` (one row, or one per site), and return each gene's sum of squares."""
        centres, squares = centres.astype(np.float32), np.zeros(centres.shape[1])
        for block in self.blocks:
            values = self.values[block]
            values -= centres if len(centres) == 1 else centres[self.site[block]]
            if self.missing is not None:
                values *= ~self.missing[block]
            squares += np.einsum("pg,pg->g", values, values)
        return squares

    def _scale_and_clip(self) -> tuple[np.ndarray, np.ndarray]:
        """Scale and clip in place; return each gene's sum and count of values beyond ``reach``."""
        factor = (self.varies / self.summaries["scale"]).astype(np.float32)
        reach = np.where(self.varies, self.summaries["reach"], 1).astype(np.float32)
        genes, trimmed = [], []
        for block in self.blocks:
            values = self.values[block]
            values *= factor
            cells = np.flatnonzero(np.abs(values) >= reach)
            values.clip(-CLIP, CLIP, out=values)
            genes.append(cells % len(reach))
            trimmed.append(values.take(cells))
        gene, value = np.concatenate(genes), np.concatenate(trimmed)
        return np.bincount(gene, value, len(reach)), np.bincount(gene, minlength=len(reach))


def _find_first_observed(X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Find each gene's first non-missing value in `rows`; 0 if there is none."""
    first = X[rows[0]].astype(float)
    for row in rows:
        if not (is_missing := np.isnan(first)).any():
            break
        first[is_missing] = X[row, is_missing]
    return np.where(np.isfinite(first), first, 0)
