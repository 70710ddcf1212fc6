"""Choose a normalisation for a table, without the outcome, and apply it to any sample.

A normalisation is a dict that a model stores as JSON. Its ``method`` is "as given", "log2(x+1)",
"CPM" or "log2 CPM" (counts per million). The last two add:

- ``genes``: the genes that are kept and add up to the library size, each with its mean CPM;
- ``prior``: what is added before the logarithm;
- ``library``: the library size of a shallow training sample;
- ``from_log``: whether the table holds log2(count + 1), which is undone first;
- ``reference_genes``, for a gene panel: those of ``genes`` that replace the library size.

Dividing by the library size is not enough. The logarithm of a few reads is biased by the depth,
and a score over thousands of such genes recovers the depth. They are therefore excluded, and a
large prior damps the low counts that remain.
"""

from typing import Any

import numpy as np
import pandas as pd

from flowps.errors import InputError
from flowps.notes import Note, list_names

Normalisation = dict[str, Any]
AS_GIVEN, LOG, CPM, LOG_CPM = "as given", "log2(x+1)", "CPM", "log2 CPM"
_CHOICES = ("auto", "cpm", "none")

#: Values look unlogged if more than this fraction of them exceeds this value.
_UNLOGGED_FRACTION, _UNLOGGED_VALUE = 0.01, 50
#: Logged values stay below this.
_MAX_LOG_VALUE = 25
#: A table of fewer genes is a panel, whose total count depends on the biology of its genes.
_MAX_PANEL_SIZE = 1000
#: In a shallow sample, the reads that a gene must average, and the reads added before the log.
_MIN_READS, _PRIOR_READS = 10, 20


class NotCountsError(InputError):
    """A table cannot give the library sizes that a stored normalisation needs."""


def choose_normalisation(
    expression: pd.DataFrame, normalise: str, log: bool | None, notes: list[Note]
) -> Normalisation:
    """Return the normalisation that `normalise` and `log` imply for this table."""
    if normalise not in _CHOICES:
        raise InputError(f"--normalise must be one of {', '.join(_CHOICES)}, got {normalise!r}.")
    negative = bool(np.fmin.reduce(expression.to_numpy(), axis=None) < 0)
    if negative and (log or normalise == "cpm"):
        option = "--log" if log else "--normalise cpm"
        raise InputError(
            f"{option} cannot be used, as some values are negative. Remove the option."
        )
    subset = _subsample_rows(expression)
    if (is_outlier := _find_unlogged_columns(subset)).any():
        message = (
            t"Used as genes, although their values are far above the rest; exclude clinical ones "
            t"with --drop ({is_outlier.sum():,}): {list_names(expression.columns[is_outlier])}."
        )
        notes.append(Note("outlier_genes", message))
        subset = subset[:, ~is_outlier]
    unlogged = (subset > _UNLOGGED_VALUE).sum() > _UNLOGGED_FRACTION * np.isfinite(subset).sum()
    from_log = not (unlogged or negative or log) and _are_logged_counts(subset)

    reason = "As --normalise cpm requests," if normalise == "cpm" else None
    if normalise == "auto" and log is not False and not negative:
        if from_log:
            reason = "The values look like log2(count + 1), so that was undone and"
        elif _are_counts(subset):
            reason = "The values look like counts, so"
        elif (unlogged or log) and _differ_in_depth(subset):
            reason = "The values are unlogged and the samples' totals differ, so"
    if reason:
        return _fit_cpm(expression, LOG_CPM if log is not False else CPM, from_log, reason, notes)

    evidence = (
        f"The values look unlogged (over {_UNLOGGED_FRACTION:.0%} of them exceed {_UNLOGGED_VALUE})"
    )
    if log or (log is None and unlogged and not negative):
        reason = "As --log requests," if log else f"{evidence}, so"
        message = t"{reason} log2(x + 1) was taken. --no-log keeps them as given."
        notes.append(Note("log_taken", message))
        return {"method": LOG}
    if unlogged:
        reason = "some are negative" if log is None else "of --no-log"
        notes.append(Note("log_skipped", t"{evidence}, but were kept as given because {reason}."))
    return {"method": AS_GIVEN}


def apply_normalisation(expression: pd.DataFrame, normalisation: Normalisation) -> pd.DataFrame:
    """Return normalised values, which depend neither on other samples nor on unstored genes."""
    method = normalisation["method"]
    if method == AS_GIVEN:
        return expression
    if method == LOG:
        # A negative value is not a count, and maps to below the training range.
        values, genes = np.maximum(expression.to_numpy(float), -0.5), expression.columns
    else:
        values, genes = _compute_cpm(expression, normalisation)
    if method != CPM:
        values += normalisation.get("prior", 1)
        np.log2(values, out=values)
    return pd.DataFrame(values, expression.index, genes, copy=False)


def compute_depths(reference_counts: np.ndarray, mean_cpm: np.ndarray) -> np.ndarray:
    """Estimate each row's library size, in millions, from its reference genes; NaN if no reads."""
    ratios = np.ma.masked_invalid(reference_counts / mean_cpm).mean(axis=1)
    return np.ma.masked_less_equal(ratios, 0).filled(np.nan)


def _compute_cpm(table: pd.DataFrame, normalisation: Normalisation) -> tuple[np.ndarray, pd.Index]:
    """Return the counts per million, and their genes: the stored ones, or all for a panel."""
    mean_cpm, references = pd.Series(normalisation["genes"]), normalisation.get("reference_genes")
    fractions = (mean_cpm / mean_cpm.sum())[mean_cpm.index.isin(table.columns)]
    genes = table.columns if references else fractions.index
    if absent := [gene for gene in references or () if gene not in genes]:
        raise NotCountsError(f"The table lacks the model's reference genes {list_names(absent)}.")
    if not references and (len(fractions) < len(mean_cpm) / 2 or fractions.sum() < 0.5):
        raise NotCountsError(
            f"The table has too few genes for a library size: {len(fractions):,} of the "
            f"{len(mean_cpm):,} that the model normalises by, with {fractions.sum():.0%} of the "
            "reads. Half of each is needed. Give the counts of all genes, not only the markers."
        )
    # Each row is contiguous, so that its sum is the same alone as in a batch.
    values, indices = np.empty((len(table), len(genes))), table.columns.get_indexer(genes)
    for row, source in zip(values, table.to_numpy(float), strict=True):
        row[:] = source[indices]
    stored_values = values[:, genes.isin(mean_cpm.index)] if references else values
    _validate_counts(stored_values, table.index, normalisation)
    for row in values:
        row[:] = _to_counts(row, normalisation["from_log"])
        if not references:  # a gene that the sample lacks is assumed to have its mean fraction
            is_present = ~np.isnan(row)
            row *= 1e6 * fractions.to_numpy()[is_present].sum() / row[is_present].sum()
    if references:
        depths = compute_depths(
            values[:, genes.get_indexer(references)], mean_cpm[references].values
        )
        if len(samples := table.index[np.isnan(depths)]):
            raise NotCountsError(f"The reference genes have no reads in {list_names(samples)}.")
        values /= depths[:, None]
    return values, genes


def get_library_genes(normalisation: Normalisation | None) -> list[str]:
    """Return the genes whose counts sum to the library size, if the normalisation uses one."""
    return list((normalisation or {}).get("genes", ()))


def compute_library_sizes(
    expression: pd.DataFrame, normalisation: Normalisation
) -> pd.Series | None:
    """Return each sample's total count, or None if the normalisation does not divide by it."""
    if normalisation["method"] not in (CPM, LOG_CPM):
        return None
    rows = expression.to_numpy(float)
    totals = [np.nansum(_to_counts(row, normalisation["from_log"])) for row in rows]
    return pd.Series(totals, list(expression.index), name="library_size")


def _subsample_rows(expression: pd.DataFrame) -> np.ndarray:
    """Return a deterministic subset of the samples, for detecting the kind of values."""
    size = np.clip(500_000 // expression.shape[1], 25, 200)
    rows = np.random.default_rng(0).permutation(len(expression))[:size]
    return expression.to_numpy(float)[np.sort(rows)]


def _to_counts(values: np.ndarray, from_log: bool) -> np.ndarray:
    return np.exp2(values) - 1 if from_log else values


def _find_unlogged_columns(values: np.ndarray) -> np.ndarray:
    """Return a mask of the few high columns, such as age, in an otherwise logged table."""
    high = np.fmax.reduce(values) > _MAX_LOG_VALUE
    if high.sum() > min(20, (~high).sum()) or _compute_integer_fraction(values[:, ~high]) > 0.9:
        return np.zeros_like(high)
    are_few = high.sum() <= len(high) / 4 or _compute_integer_fraction(values[:, high]) == 1
    return high & are_few & bool((values > _UNLOGGED_VALUE).any())


def _compute_integer_fraction(values: np.ndarray) -> float:
    """Return the fraction of integers among the positive values."""
    positive = values > 0
    return float((positive & (values == np.rint(values))).sum() / max(positive.sum(), 1))


def _are_counts(values: np.ndarray) -> bool:
    """Return whether many values are integers, and are neither logarithms nor ranks."""
    highest, gene_count = np.nanmax(values), values.shape[1]
    ranks = (
        abs(highest / gene_count - 1) <= 0.1 and abs(np.nanmean(values) / gene_count - 0.5) < 0.05
    )
    return bool(highest > _MAX_LOG_VALUE and _compute_integer_fraction(values) > 0.3 and not ranks)


def _are_logged_counts(values: np.ndarray) -> bool:
    """Return whether a table of all genes holds log2(count + 1), to three decimals or more."""
    if values.shape[1] < _MAX_PANEL_SIZE or np.nanmax(values) > _UNLOGGED_VALUE:
        return False
    counts = _to_counts(values[(values > 0) & (values < 7) & (values != np.rint(values))], True)
    return bool(len(counts) > 100 and np.mean(np.abs(counts - np.rint(counts)) < 0.05) > 0.5)


def _differ_in_depth(values: np.ndarray) -> bool:
    """Return whether the totals differ, and the genes covary more than by chance."""
    values = np.where(np.isnan(values), pd.DataFrame(values).mean().fillna(0), values)
    totals = values.sum(axis=1)
    if totals.std() <= 0.01 * totals.mean():
        return False
    logs = np.log1p(values)
    variance_ratio = logs.sum(axis=1).var() / logs.var(axis=0).sum()
    return bool(variance_ratio > 1 + 2 * np.sqrt(2 / len(values)))


def _estimate_read_value(values: np.ndarray) -> float:
    """Return the value of one read: 1 in counts, and estimated from rare genes in FPKM."""
    if _compute_integer_fraction(values) > 0.3:
        return 1.0
    rare = values[:, (values == 0).mean(axis=0) >= 0.25]
    return min(float(np.quantile(rare[rare > 0], 0.25)), 1.0) if (rare > 0).any() else 0.0


def _fit_cpm(
    expression: pd.DataFrame, method: str, from_log: bool, reason: str, notes: list[Note]
) -> Normalisation:
    """Return the library size normalisation for this table's sequencing depth."""
    (fractions, sample_counts), totals = np.zeros((2, expression.shape[1])), []
    for row in expression.to_numpy(float):
        counts = _to_counts(np.ascontiguousarray(row), from_log)
        if (total := np.nansum(counts)) > 0:
            totals.append(total)
            fractions += np.fmax(counts, 0) / total
            sample_counts += ~np.isnan(counts)
    fractions /= np.maximum(sample_counts, 1)
    shallow_total = float(np.quantile(totals or [0], 0.1))
    read_value = 1.0 if from_log else _estimate_read_value(_subsample_rows(expression))
    kept = fractions * shallow_total > _MIN_READS * read_value
    if kept.sum() < 2:
        raise InputError(
            "The values need a library size, but too few genes have reads for one. Give the "
            "counts of all genes or, if the depth is already corrected, add --normalise none."
        )
    library = shallow_total * float(fractions[kept].sum())
    prior = float(f"{1e6 * (_PRIOR_READS * read_value or 1) / library:.3g}")

    formula = f"log2(CPM + {prior:g})" if method == LOG_CPM else "CPM"
    message = t"{reason} each sample was normalised by its library size, to counts per million: "
    notes.append(Note("library_size", message + t"{formula}. --normalise none turns that off."))
    if not kept.all():
        message = (
            t"Genes excluded for too few reads, since their values depend on the sequencing depth "
            t"({(~kept).sum():,}): {list_names(expression.columns[~kept])}."
        )
        notes.append(Note("low_count_genes", message))
    if len(kept) < _MAX_PANEL_SIZE:
        message = (
            t"A panel of {len(kept):,} genes has too few for a true library size. Its own total "
            t"was used, so a change that all its genes share is lost. Give the counts of all "
            t"genes or, if the panel is already normalised, add --normalise none."
        )
        notes.append(Note("panel_library_size", message))
    mean_cpm = [float(f"{cpm:.4g}") for cpm in 1e6 * fractions[kept] / fractions[kept].sum()]
    genes = dict(zip(expression.columns[kept], mean_cpm, strict=True))
    return {
        "method": method,
        "prior": prior,
        "library": library,
        "from_log": from_log,
        "genes": genes,
    }


def expects_high_counts(normalisation: Normalisation) -> bool:
    """Return whether a shallow sample's highest count is far above any logged value."""
    return normalisation["library"] * max(normalisation["genes"].values()) / 1e6 > 1000


def _validate_counts(values: np.ndarray, samples: pd.Index, normalisation: Normalisation) -> None:
    lowest, highest = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    errors = {"have negative values": lowest < 0, "have no reads": ~(highest > 0)}
    if normalisation["from_log"]:
        errors["are not logged"] = highest > _UNLOGGED_VALUE
    elif expects_high_counts(normalisation):
        errors["look logged, or have hardly any reads"] = highest < _MAX_LOG_VALUE
    for error, mask in errors.items():
        if mask.any():
            kind = "log2(count + 1)" if normalisation["from_log"] else "unlogged counts"
            raise NotCountsError(
                f"A library size needs {kind}, but these samples {error}: "
                f"{list_names(samples[mask])}. Give their {kind}, or remove them."
            )
