"""Redact a result for ``--no-ids``, before any template sees it.

Any column can identify a patient, whatever its name. So names and columns pass through allowlists,
and the page, its figures and its downloads are all rendered from the redacted copy.
"""

import copy
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from flowps.notes import Names, Note
from flowps.study.analyses.subgroups import MISSING
from flowps.study.report.outcome import OUTCOME_MEANING

#: The label of merged rare categories.
OTHER_CATEGORIES = "all others"
_MIN_PATIENT_COUNT = 5
_WITHHELD_NAME, _WITHHELD_NAMES = "(name withheld)", "(names withheld)"
_WITHHELD_NOTE = "(A message was withheld, because it could contain identifiers.)"
_WARNINGS = "excluded from the estimates", "unlike the training samples"
#: The names that pooling gives to its strata.
_POOLED_STRATUM_NAMES = "study", "site"
_PUBLIC_SAMPLE_COLUMNS = (
    *("outcome", "score", "plain", "baseline", "probability", "call", "pc1", "pc2"),
    *("stratum_index", "used", "seen", "weight_missing", "near_duplicate_set"),
)
#: The tables that compare groups of patients, and their columns of group sizes.
_GROUP_SIZE_COLUMNS = {
    "kaplan_meier": ["patients"],
    "treatment_effects": ["experimental_patients", "control_patients"],
    "treatment_curves": ["patients"],
}


def redact_result(result: Any, samples: pd.DataFrame) -> tuple[Any, pd.DataFrame]:
    """Return redacted copies of an `Evaluation` or `Validation`, and of its table of `samples`."""
    settings, public_names = result.settings, _list_public_names(result)
    # Fewer patients than the minimum cannot supply this many samples, whichever they are.
    sample_counts = samples["patient"].value_counts(dropna=False)
    min_sample_count = sample_counts.nlargest(_MIN_PATIENT_COUNT - 1).sum() + 1

    analysis_tables = _redact_analyses(result)
    public_labels = _list_public_labels(settings, analysis_tables["subgroups"])
    redact_note = partial(_redact_note, public_names=public_names, public_labels=public_labels)
    changes: dict[str, Any] = {
        **analysis_tables,
        "settings": _redact_settings(settings, public_names),
        # By contract, a sentence of the verdict that is no Note names no column or sample.
        "verdict": [
            redact_note(text) if isinstance(text, Note) else text for text in result.verdict
        ],
        "caveats": list(map(redact_note, result.caveats)),
        # Without its names, a note on the outcome's meaning says nothing.
        "notes": [
            redacted
            for note, redacted in zip(result.notes, map(redact_note, result.notes), strict=True)
            if redacted == note or getattr(note, "kind", "") != OUTCOME_MEANING
        ],
        "characteristics": _redact_characteristics(
            result.characteristics, settings["named_columns"], min_sample_count
        ),
        "patients": pd.DataFrame(),
        "predictions": pd.DataFrame(),
    }
    public_samples = _redact_samples(samples, settings, min_sample_count)
    if not hasattr(result, "model"):
        changes["confounders"] = _redact_confounders(result.confounders, public_names)
        # An evaluation only names these genes. A validation's entries would reveal the weights.
        public_samples = public_samples.join(samples.filter(["genes_up", "genes_down"]))
    return copy.replace(result, **changes), public_samples


def _redact_settings(settings: dict[str, Any], public_names: set[str]) -> dict[str, Any]:
    """Withhold the site's name unless it is public, and the labels of the control arm."""
    changes: dict[str, Any] = {}
    if settings["site"] and not _is_public(settings["site"], public_names):
        changes["site"] = f"a variable {_WITHHELD_NAME}"
    if settings.get("treatment"):
        changes["treatment"] = settings["treatment"] | {"control": []}
    return settings | changes


def _redact_analyses(result: Any) -> dict[str, pd.DataFrame]:
    """Withhold the subgroups, and the comparisons of groups, that rest on a few patients."""
    tables = {}
    for name, count_columns in _GROUP_SIZE_COLUMNS.items():
        table = getattr(result, name)
        if not table.empty:
            # The other groups go too, since the totals would give the small group's counts.
            comparisons = table[count_columns].min(axis=1).groupby([table.endpoint, table.learner])
            table = table[comparisons.transform("min") >= _MIN_PATIENT_COUNT]
        tables[name] = table
    public_rows = [
        _drop_rare_subgroups(rows)
        for (column, _), rows in _group_subgroups(result.subgroups)
        if column in result.settings["named_columns"]
    ]
    return tables | {"subgroups": pd.concat(public_rows or [pd.DataFrame()])}


def _drop_rare_subgroups(rows: pd.DataFrame) -> pd.DataFrame:
    """Drop the rare subgroups of one column, and the next smallest if it would reveal them."""
    is_rare = rows["patients"] < _MIN_PATIENT_COUNT
    # Subtraction reveals no characteristic of patients whose value is missing.
    if (rows.loc[is_rare, "value"] == MISSING).all():
        return rows[~is_rare]
    return rows[~_mask_rare_categories(rows["value"], rows["patients"], _MIN_PATIENT_COUNT)]


def _group_subgroups(subgroups: pd.DataFrame) -> Any:
    return [] if subgroups.empty else subgroups.groupby(["column", "learner"], sort=False)


def _list_public_labels(settings: dict[str, Any], subgroups: pd.DataFrame) -> dict[str, set[str]]:
    """List the labels that the redacted report shows, by column."""
    labels = {column: set(rows["value"]) for (column, _), rows in _group_subgroups(subgroups)}
    labels.setdefault(settings["outcome"], set()).update(
        (settings["positive"], settings["negative"])
    )
    if treatment := settings.get("treatment"):
        labels.setdefault(treatment["column"], set()).add(treatment["experimental"])
    return labels


def _redact_samples(
    samples: pd.DataFrame, settings: dict[str, Any], min_sample_count: int
) -> pd.DataFrame:
    """Keep the public columns, with codes for the patients and fixed texts for the warnings."""
    is_shifted = np.equal(samples.get("shifted", False), True)
    public_samples = samples.filter(_PUBLIC_SAMPLE_COLUMNS).assign(
        patient=pd.factorize(samples["patient"])[0],
        site="",
        warning=np.select([~samples["used"], is_shifted], _WARNINGS, ""),
    )
    if settings["site"] in settings["named_columns"]:
        is_rare = _mask_rare_categories(samples["site"], 1, min_sample_count)
        if not is_rare.all():
            public_samples["site"] = samples["site"].mask(is_rare, OTHER_CATEGORIES)
    return public_samples


def _list_public_names(result: Any) -> set[str]:
    """List the names that the user typed as arguments, and those that flowps itself assigns."""
    settings = result.settings
    names = {settings["cohort"], settings["outcome"], *settings["named_columns"]}
    names.update(result.flow.get("table", ()), _POOLED_STRATUM_NAMES)
    names.update(settings["signatures"], filter(None, [settings.get("time")]))
    if model := getattr(result, "model", None):
        names.update(
            model.covariates, model.training_cohorts or (), result.comparators.get("learner", ())
        )
        model_names = model.outcome, model.survival and model.survival.time, settings["model_name"]
        return names.union(filter(None, model_names))
    names.update(result.confounders.query("source != 'column'")["candidate"])
    return names.union(settings["learners"], result.studies.get("study", ()))


def _is_public(name: str, public_names: set[str]) -> bool:
    """Check a name, or each variable in the name of crossed strata, such as "study and batch"."""
    return name in public_names or public_names.issuperset(name.split(" and "))


def _redact_note(note: str, public_names: set[str], public_labels: dict[str, set[str]]) -> str:
    """Withhold the names in a `Note` that are not public, or all of a plain string."""
    if not isinstance(note, Note):
        return _WITHHELD_NOTE
    # A label such as 1 could also be a sample id, unless the note names its column.
    allowed = public_names | {
        label
        for column, labels in public_labels.items()
        for label in labels
        if Names((column,)) in note.parts or not label.isdigit()
    }

    def redact_part(part: str | Names) -> str | Names:
        if not isinstance(part, Names) or all(_is_public(name, allowed) for name in part.values):
            return part
        return _WITHHELD_NAMES if len(part.values) > 1 else _WITHHELD_NAME

    return Note(note.kind, map(redact_part, note.parts))


def _mask_rare_categories(
    categories: pd.Series, sample_counts: pd.Series | int, min_sample_count: int
) -> pd.Series:
    """Mask the categories to merge: the rare ones, and the next smallest if they stay rare."""
    totals = pd.Series(sample_counts, categories.index).groupby(categories).sum().sort_values()
    rare_count = (totals < min_sample_count).sum()
    if rare_count and totals.iloc[:rare_count].sum() < min_sample_count:
        rare_count += 1
    return categories.isin(totals.index[:rare_count])


def _redact_characteristics(
    characteristics: pd.DataFrame, named_columns: list[str], min_sample_count: int
) -> pd.DataFrame:
    """Keep the named columns, without rare categories or the quartiles of a few patients."""
    if characteristics.empty:
        return characteristics
    if "omitted" in characteristics:
        characteristics = characteristics[characteristics["omitted"] == ""]
    tables = [characteristics.iloc[:0]]
    for name, rows in characteristics.groupby("characteristic", sort=False):
        if name not in named_columns:
            continue
        if not (quartiles := rows[rows["category"] == ""]).empty:
            if quartiles["count"].min() >= min_sample_count:
                has_many_missing = rows["count"].drop(quartiles.index).sum() >= min_sample_count
                tables.append(rows if has_many_missing else quartiles)
            continue
        is_rare = _mask_rare_categories(rows["category"], rows["count"], min_sample_count)
        if not is_rare.all():
            merged = rows.assign(category=rows["category"].mask(is_rare, OTHER_CATEGORIES))
            keys = ["characteristic", "category", "outcome"]
            merged["count"] = merged.groupby(keys)["count"].transform("sum")
            tables.append(pd.concat([merged[~is_rare], merged[is_rare]]).drop_duplicates(keys))
    return pd.concat(tables, ignore_index=True)


def _redact_confounders(confounders: pd.DataFrame, public_names: set[str]) -> pd.DataFrame:
    """Drop the columns that the user did not name. One that is adjusted for only loses its name."""
    if confounders.empty:
        return confounders
    is_public = confounders["candidate"].map(lambda name: _is_public(name, public_names))
    candidates = confounders["candidate"].where(is_public, _WITHHELD_NAME)
    return confounders.assign(candidate=candidates)[is_public | confounders["adjusted"]]
