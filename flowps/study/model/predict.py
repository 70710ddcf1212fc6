"""Score new patients with a model, and withhold the results that cannot be trusted.

Every test that withholds a score, probability or call looks at one patient only.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from flowps.cohorts.counts import NotCountsError
from flowps.cohorts.read import NewPatients, read_patients
from flowps.errors import InputError
from flowps.notes import Note, list_names
from flowps.study.model.explanations import explain_terms
from flowps.study.model.scale import Scale
from flowps.study.model.schema import ModelSchema

#: With a reference only the ranking is used, so absent genes may carry more of the weight.
_MAX_ABSENT_WEIGHT_WITH_REFERENCE = 0.5
#: A reference counts as a training table if they share this fraction of their samples.
_MIN_TRAINING_OVERLAP = 0.85
_COLUMNS = [
    *("plain", "flowps", "probability", "call", "B", "outside_range", "markers_outside"),
    *("markers_missing", "no_gene", "warning", "genes", "neighbours", "score", "seen"),
    *("weight_missing", "genes_up", "genes_down", "rest", "neighbour_shares", "covariates"),
    "shifted",
]
_TEXT_COLUMNS = [
    *("warning", "genes", "neighbours", "genes_up", "genes_down", "neighbour_shares"),
    "covariates",
]
_REFERENCE_HINT = (
    "give --reference a table of samples from the new platform; it may be this table itself."
)


def predict_table(
    model: ModelSchema,
    table: Any,
    balance: float | None,
    horizon: float | Sequence[float] | None,
    reference: Any,
    options: dict[str, Any],
) -> pd.DataFrame:
    """Read `table` with the reading `options` and score it; see `Model.predict`."""
    options = {name: value for name, value in options.items() if value is not None}
    validate_options(model, balance, reference, options)
    if horizon is not None and not model.survival:
        raise InputError(
            "--horizon has no effect, as this is no model of survival times. Remove it."
        )
    horizons = model.survival.resolve_horizons(horizon) if model.survival else []
    if "labels" in options and not model.covariates:
        raise InputError("--labels has no effect, as the model has no covariates. Remove it.")
    reference_samples = read_reference(model, reference, options)
    ranking_only = reference_samples and not _is_training_table(model, reference_samples)
    if ranking_only and balance is not None:
        raise InputError("--balance has no effect, as --reference withholds the calls. Remove it.")
    with suggest_reference(reference):
        patients = read_patients(
            table,
            model.genes,
            optional_genes=list_control_genes(model),
            covariates=model.covariates,
            normalisation=(reference_samples or model).normalisation,
            allow_absent=True,
            **options,
        )
    predictions = score_patients(model, patients, balance, horizons, reference_samples)
    notes = patients.notes
    calibrated_columns = predictions.columns.str.fullmatch("probability|survival_at_.*|call")
    predictions.loc[predictions["shifted"] | bool(ranking_only), calibrated_columns] = np.nan
    if ranking_only:
        _add_warning(predictions, True, "ranking only: the reference's case mix is unknown")
        message = (
            t"Probabilities and calls are withheld, because a reference with a different case mix "
            t"shifts them all. Rank by score, and test them with `flowps validate`."
        )
        notes.append(Note("ranking_only", message))
    else:
        notes += describe_shift(model, predictions, "They get no probability or call.")
    predictions.attrs["notes"] = notes
    return predictions


def validate_options(
    model: ModelSchema, balance: float | None, reference: Any, options: dict[str, Any]
) -> None:
    """Raise InputError for an invalid or ineffective option of `predict` or `validate`."""
    model.get_threshold(balance)
    if reference is None and model.normalisation is None:
        raise InputError(
            "This model pools several tables, each standardised separately, so new values must be "
            f"standardised too: {_REFERENCE_HINT}"
        )
    if fixed := [name for name in ("covariates", "normalisation") if name in options]:
        raise InputError(f"{fixed[0]}= cannot be set, as the model determines it. Remove it.")
    if reference is None and (unused := [name for name in ("normalise", "log") if name in options]):
        raise InputError(
            f"--{unused[0]} has no effect without --reference, as new values are normalised like "
            "the training table. Remove it."
        )


def list_control_genes(model: ModelSchema) -> list[str]:
    """Return the genes that only the shift detectors use."""
    genes = {gene for detector in model.shift_detectors for gene in detector.genes}
    return sorted(genes.difference(model.genes))


def read_reference(
    model: ModelSchema, reference: Any, options: dict[str, Any]
) -> NewPatients | None:
    """Read the reference samples, with a normalisation that is selected for their values."""
    if reference is None:
        return None
    shared_names = {"genes_in", "gene_map", "normalise", "log"} & set(options)
    return read_patients(
        reference,
        model.genes,
        optional_genes=list_control_genes(model),
        allow_absent=True,
        **{name: options[name] for name in shared_names},
    )


@contextmanager
def suggest_reference(reference: Any) -> Iterator[None]:
    """Add a hint about --reference to the error for non-count values given to a model of counts."""
    try:
        yield
    except NotCountsError as error:
        if reference is None:
            raise InputError(f"{error} If they are on another scale, {_REFERENCE_HINT}") from error
        raise


def score_patients(
    model: ModelSchema,
    patients: NewPatients,
    balance: float | None,
    horizons: Sequence[float],
    reference: NewPatients | None,
) -> pd.DataFrame:
    """Return the predictions, with calls even for shifted samples; extend ``patients.notes``."""
    values = _extract_values(patients, reference, model.genes, model.scale)
    weights = _compute_weight_fractions(model)
    _validate_absent_genes(model, patients, reference, weights)
    missing = np.isnan(values)
    outside, outside_tolerance = model.scorer.find_outside_range(values, model.scale)
    unscored = (missing | outside) @ weights > 0.5 + 1e-9
    shifted = np.zeros(len(values), bool)
    for detector in model.shift_detectors:
        shifted |= detector.detect(
            _extract_values(patients, reference, detector.genes, detector.scale)
        )
    if shifted.all() and not model.scale.is_compatible(values):
        raise InputError(_describe_scale_error(model, reference))

    index = patients.expression.index
    table = model.scorer.score_samples(pd.DataFrame(values, index, model.genes, copy=False))
    table, out_of_range = _add_covariates(model, table, patients.samples)
    if (threshold := model.get_threshold(balance)) is not None:
        table["call"] = np.take(model.call_labels, table["score"] > threshold)
    no_gene, table = table["no_gene"], table.reindex(columns=_COLUMNS)
    table = table.mask(pd.Series(unscored, index), axis=0).assign(
        B=model.default_balance if balance is None else balance,
        outside_range=(outside @ weights > outside_tolerance) | out_of_range.any(axis=1),
        markers_outside=outside.sum(axis=1),
        markers_missing=missing.sum(axis=1),
        weight_missing=missing @ weights,
        no_gene=no_gene,
        seen=np.any([item.match_samples(patients.expression) for item in model.fingerprints], 0),
        shifted=shifted,
    )
    table.loc[out_of_range.any(axis=1), ["score", "call"]] = np.nan
    table = _add_probabilities(model, table, horizons)
    table[_TEXT_COLUMNS] = table[_TEXT_COLUMNS].astype(object).fillna("")

    _add_warning(table, unscored, "no score: most markers are out of range or missing")
    for name, rows in out_of_range.items():
        _add_warning(table, rows, f"no score: {name} is outside the training range")
        if rows.any():
            message = (
                t"The covariate {name!r} is far outside its training range in these samples, which "
                t"get no score ({rows.sum():,}): {list_names(index[rows])}. Check its unit."
            )
            patients.notes.append(Note("covariate_out_of_range", message))
    _add_warning(table, shifted, "shifted: the values are unlike the training samples'")
    _add_warning(table, table["seen"], "in the training cohort, so the score is optimistic")
    _add_warning(
        table, patients.samples.isna().any(axis=1), "a missing covariate counts as average"
    )
    for warning in _list_model_warnings(model, balance):
        _add_warning(table, True, warning)
    if len(seen := index[table["seen"]]):
        message = t"Samples that were in the training cohort ({len(seen):,}): {list_names(seen)}."
        patients.notes.append(Note("training_samples", message))
    return table.rename_axis("sample").reset_index()


def describe_shift(model: ModelSchema, predictions: pd.DataFrame, consequence: str) -> list[Note]:
    """Return notes on the shifted samples, and on a shift in the table's mean score."""
    notes, hint = [], "--reference maps each gene to the model's scale."
    if shifted_count := predictions["shifted"].sum():
        message = (
            t"{shifted_count:,} of {len(predictions):,} samples are shifted from the training "
            t"samples, as in another batch or platform. {consequence} {hint}"
        )
        notes.append(Note("samples_shifted", message))
    scores = predictions.loc[~predictions["seen"], "flowps"].dropna()
    if model.score_spread and model.score_spread.is_shifted(scores):
        side = "higher" if scores.mean() > model.score_spread.means[0] else "lower"
        message = (
            t"The mean score is far {side} than in training patients of either outcome. This "
            t"suggests a batch effect, which would bias every probability and call. {hint}"
        )
        notes.append(Note("scores_shifted", message))
    return notes


def _extract_values(
    patients: NewPatients, reference: NewPatients | None, genes: list[str], scale: Scale
) -> np.ndarray:
    """Return the values of `genes`, mapped to `scale` if there is a reference; NaN if absent."""
    values = patients.expression.reindex(columns=genes).to_numpy(float)
    if reference is None:
        return values
    return scale.map_from_reference(
        values, reference.expression.reindex(columns=genes).to_numpy(float)
    )


def _compute_weight_fractions(model: ModelSchema) -> np.ndarray:
    """Return each gene's fraction of the absolute weight; equal ones if there are no weights."""
    weights = model.scorer.build_gene_table(model.genes)["weight"].abs().fillna(0).to_numpy()
    return weights / weights.sum() if weights.any() else np.full(len(weights), 1 / len(weights))


def _validate_absent_genes(
    model: ModelSchema, patients: NewPatients, reference: NewPatients | None, weights: np.ndarray
) -> None:
    """Raise InputError if absent genes carry too much weight, and otherwise append a note."""
    absent = ~pd.Index(model.genes).isin(patients.expression.columns)
    limit = model.scorer.max_absent_weight
    if reference:  # a gene that is constant in the reference has no scale
        absent |= ~(reference.expression.std().reindex(model.genes) > 0).to_numpy()
        limit = _MAX_ABSENT_WEIGHT_WITH_REFERENCE
    if not absent.any():
        return
    genes = np.array(model.genes)[absent][np.argsort(-weights[absent], kind="stable")]
    finding = Note(
        "genes_absent",
        t"{absent.sum():,} of the model's {len(absent):,} genes are absent, and carry "
        t"{weights[absent].sum():.1%} of its weight: {list_names(genes)}.",
    )
    if weights[absent].sum() > limit:
        raise InputError(
            f"{finding} The limit is {limit:.0%}. Add them, match their names with --gene-map, or "
            "fit a model to the genes that both tables have."
        )
    patients.notes.append(Note(finding.kind, t"{finding} They count as average."))


def _describe_scale_error(model: ModelSchema, reference: NewPatients | None) -> str:
    problem = "These values are on another scale than the model's, in every sample."
    if reference:
        return f"{problem} They do not match --reference: give it samples from the same platform."
    method = (model.normalisation or {})["method"]
    return (
        f"{problem} Give them in the form of the training table (normalisation: {method}), or "
        f"{_REFERENCE_HINT}"
    )


def _add_covariates(
    model: ModelSchema, table: pd.DataFrame, samples: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `table` with the combined log odds as ``score``, and the out-of-range covariates."""
    if (clinical := model.clinical) is None:
        return table, pd.DataFrame(index=table.index)
    covariates, gene_score = clinical.parse_covariates(samples), table["score"].to_numpy()
    terms = clinical.compute_contributions(covariates).assign(
        genes=clinical.gene_weight * gene_score, intercept=clinical.intercept
    )
    score = clinical.compute_log_odds(covariates, gene_score)
    table = table.assign(score=score, covariates=explain_terms(terms))
    return table, clinical.find_out_of_range(covariates)


def _add_probabilities(
    model: ModelSchema, table: pd.DataFrame, horizons: Sequence[float]
) -> pd.DataFrame:
    """Fill ``probability`` or, for survival, replace it by a column for each of `horizons`."""
    if not model.survival:
        return table.assign(probability=model.compute_probability(table["score"]))
    for horizon in horizons:
        survival = 1 - model.compute_probability(table["score"], horizon)
        table.insert(list(table).index("call"), f"survival_at_{horizon:.12g}", survival)
    return table.drop(columns=["probability", "B"])


def _list_model_warnings(model: ModelSchema, balance: float | None) -> list[str]:
    """Return the warnings that apply to every patient."""
    warnings = [model.describe_call_problem(balance)]
    if model.optimistic:
        warnings.append("the training genes were preselected")
    if model.has_horizon and model.prevalence is None:
        warnings.append("fitted without censoring weights, which inflates risk; fit it again")
    return list(filter(None, warnings))


def _add_warning(table: pd.DataFrame, rows: Any, warning: str) -> None:
    extended = (table["warning"] + f"; {warning}").str.removeprefix("; ")
    table["warning"] = np.where(rows, extended, table["warning"])


def _is_training_table(model: ModelSchema, reference: NewPatients) -> bool:
    """Return whether `reference` has the case mix that the probabilities assume."""
    return any(
        item.match_samples(reference.expression).sum()
        > _MIN_TRAINING_OVERLAP * max(len(item.digests), len(reference.expression))
        for item in model.fingerprints
    )
