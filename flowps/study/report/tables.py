"""Build the tables of a report from those of an `Evaluation` or a `Validation`."""

from itertools import batched
from math import ceil
from typing import Any

import pandas as pd

from flowps.cohorts.cohort import encode_categories
from flowps.formatting import format_interval
from flowps.study.report.text import format_model_name

_INTERVAL_SUFFIXES = "", "_low", "_high"
_MAX_PRINTED_COLUMN_COUNT = 6
_ID_COLUMNS = "sample", "patient", "near_duplicate_set"
_PATIENT_TABLE_COLUMNS = (
    *("sample", "outcome", "time", "score", "probability", "call", "site", "patient"),
    *("near_duplicate_set", "genes_up", "genes_down", "covariates", "warning"),
)
_COMPARATORS = {
    "vs_primary": "the primary result",
    "vs_plain": "itself without trimming",
    "vs_baseline": "ridge-all",
    "vs_clinical": "clinical",
}


def join_evaluation_samples(evaluation: Any) -> pd.DataFrame:
    """Return a row per sample: its ``patients`` row and the primary learner's held-out scores."""
    settings, predictions = evaluation.settings, evaluation.predictions
    scores = predictions[predictions["learner"] == settings["primary"]]
    scores = scores.assign(score=scores[settings["primary_method"]], used=True)
    return _join_samples(evaluation.patients, scores)


def join_validation_samples(validation: Any) -> pd.DataFrame:
    """Return a row per sample: its ``patients`` row and the model's prediction."""
    return _join_samples(validation.patients, validation.predictions)


def _join_samples(patients: pd.DataFrame, predictions: pd.DataFrame) -> pd.DataFrame:
    """Join two tables that list the samples in the same order."""
    predictions = predictions.drop(columns=patients.columns, errors="ignore")
    samples = patients.join(predictions.set_axis(patients.index))
    return samples.assign(stratum_index=encode_categories(samples["site"]))


def select_rows(table: pd.DataFrame, **values: object) -> pd.DataFrame:
    """Select the rows that have `values` in the named columns. An empty table may lack them."""
    for column, value in values.items():
        table = table if table.empty else table[table[column] == value]
    return table


def group_rows(table: pd.DataFrame, column: str, **values: object) -> list[tuple]:
    """Group the rows that `select_rows` selects by `column`, in order of appearance."""
    rows = select_rows(table, **values)
    return [] if rows.empty else list(rows.groupby(column, sort=False))


def format_intervals(table: pd.DataFrame, column: str, **options: Any) -> list[str]:
    """Format `column` of each row with its interval; `options` are those of `format_interval`."""
    intervals = table[[column + suffix for suffix in _INTERVAL_SUFFIXES]].to_numpy(float)
    return [format_interval(*interval, **options) for interval in intervals]


def split_columns(names: list[str]) -> list[tuple[str, ...]]:
    """Split the columns of a matrix into even blocks that each fit a printed page.

    >>> split_columns(list("abcdefg"))
    [('a', 'b', 'c', 'd'), ('e', 'f', 'g')]
    """
    block_count = ceil(len(names) / _MAX_PRINTED_COLUMN_COUNT)
    return list(batched(names, ceil(len(names) / block_count), strict=False))


def format_accuracy(summary: pd.DataFrame, settings: dict[str, Any], measure: str) -> pd.DataFrame:
    """Format each AUC or C-index, and its paired differences from the comparators in `summary`."""
    columns = {measure: format_intervals(summary, "auc", null=0.5)} | {
        f"Difference from {comparator}": format_intervals(summary, column, signed=True)
        for column, comparator in _COMPARATORS.items()
        if summary[column].notna().any()
    }
    return pd.DataFrame(columns, _build_model_index(summary, settings))


def format_rates(rates: pd.DataFrame, settings: dict[str, Any]) -> pd.DataFrame:
    """Format every model's rates at the default threshold, and the primary result's at each B."""
    is_primary = (rates["learner"] == settings["primary"]) & (
        rates["method"] == settings["primary_method"]
    )
    rows = rates.assign(primary=is_primary)[rates["equal_classes"] | is_primary]
    rows = rows.sort_values(["equal_classes", "primary"], ascending=False)
    thresholds = rows["B"].map("B = {:g}".format).mask(rows["equal_classes"], "default")
    columns = {
        "Threshold": thresholds.tolist(),
        "Sensitivity": format_intervals(rows, "SN"),
        "Specificity": format_intervals(rows, "SP"),
    }
    return pd.DataFrame(columns, _build_model_index(rows, settings))


def name_models(summary: pd.DataFrame, settings: dict[str, Any]) -> pd.DataFrame:
    """Add the ``model`` name of each row, and move the rows of the primary result first."""
    named = summary.assign(model=_build_model_index(summary, settings))
    return named.sort_values("primary", ascending=False, kind="stable")


def _build_model_index(table: pd.DataFrame, settings: dict[str, Any]) -> pd.Index:
    names = [format_model_name(row.learner, row.method, settings) for row in table.itertuples()]
    return pd.Index(names, name="Model")


def split_characteristics(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """Return the summarised rows, and the names of the omitted columns by reason."""
    if "omitted" not in table:  # an evaluation from 0.2.0 or earlier
        return table, {}
    is_omitted = table["omitted"] != ""
    names = table[is_omitted].groupby("omitted", sort=False)["characteristic"].agg(list)
    summarised = table[~is_omitted].drop(columns="omitted")
    return summarised.astype({"outcome": int, "count": int}), names.to_dict()


def format_characteristics(characteristics: pd.DataFrame) -> dict[str, dict[str, list[str]]]:
    """Format the cells of the positive and the negative class, by characteristic and category."""
    totals = characteristics.groupby(["characteristic", "outcome"])["count"].transform("sum")
    cells: dict[str, dict[str, list[str]]] = {}
    for row, total in zip(characteristics.to_dict("records"), totals, strict=True):
        if row["category"]:
            cell = f"{row['count']:,} ({row['count'] / total:.0%})" if total else "–"
        else:
            median, q1, q3 = (_format_quantile(row[key]) for key in ("median", "q1", "q3"))
            cell = f"{median} ({q1} to {q3})" if row["count"] else "–"
        categories = cells.setdefault(row["characteristic"], {})
        categories.setdefault(row["category"] or "median (quartiles)", []).append(cell)
    return cells


def _format_quantile(value: float) -> str:
    return f"{value:z,.0f}" if abs(value) >= 100 else f"{value:z.3g}"


def format_patients(samples: pd.DataFrame, class_names: dict[int, str], ids: bool) -> pd.DataFrame:
    """Select the non-empty columns, and sort by score: the input's row order identifies too."""
    columns = [name for name in _PATIENT_TABLE_COLUMNS if ids or name not in _ID_COLUMNS]
    table = samples.filter(columns).assign(outcome=samples["outcome"].map(class_names))
    if ids:
        table["near_duplicate_set"] = table["near_duplicate_set"].astype("Int64")
        # Pooling prefixes each id with the name of its table.
        patient, sample = (table[name].astype(str) for name in ("patient", "sample"))
        is_sample_id = patient.str.rpartition(": ")[2] == sample.str.rpartition(": ")[2]
        table["patient"] = patient.mask(is_sample_id & ~patient.duplicated(keep=False))
    table = table.sample(frac=1, random_state=0)  # break ties at random
    table = table.sort_values("score", ascending=False, ignore_index=True)
    table = table.astype(object).where(table.notna(), "")
    return table.loc[:, table.ne("").any()]


def list_validation_aucs(validation: Any, key: str) -> list[tuple[str, str, list[float], str]]:
    """List the name, subtitle, interval and kind of each estimate of the measure named `key`."""
    model = validation.model
    measures = validation.summary.set_index("measure")[["value", "low", "high"]]
    rows = [("The model, on these patients", "", measures.loc[key].tolist(), "primary")]
    genes_alone, untrimmed = (measures.loc[f"{key}_{method}"] for method in ("flowps", "plain"))
    if model.covariates:
        rows.append(("Its genes alone", "without the covariates", genes_alone.tolist(), "model"))
    if not untrimmed.equals(genes_alone):
        rows.append(("Its genes without trimming", "", untrimmed.tolist(), "model"))
    for row in validation.comparators.itertuples():
        subtitle = "the covariates alone" if row.kind == "clinical" else "known signature"
        rows.append((row.learner, subtitle, [row.value, row.low, row.high], row.kind))
    subtitle = "cross-validated, optimistic" if model.optimistic else "cross-validated"
    return [*rows, ("In its training cohort", subtitle, model.auc, "baseline")]
