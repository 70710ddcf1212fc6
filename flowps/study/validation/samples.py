"""Read a validation cohort, and select the samples on which a model is measured."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from flowps.cohorts import Cohort
from flowps.cohorts.read import NewPatients, Reading
from flowps.cohorts.reader.genes import match_genes
from flowps.cohorts.reader.names import build_pattern, match_names
from flowps.errors import InputError
from flowps.notes import list_names
from flowps.study.dataset.confounders.check import ConfounderCheck, check_confounders
from flowps.study.model.predict import list_control_genes, suggest_reference
from flowps.study.model.schema import ModelSchema
from flowps.study.validation.outcome import read_matching_cohort

_MIN_CLASS_SIZE = 5


def read_labelled_patients(
    model: ModelSchema, table: Any, reference: NewPatients | None, options: dict[str, Any]
) -> tuple[Reading, NewPatients]:
    """Read the cohort, and extract its genes and covariates under the model's names."""
    fixed = {"normalisation": (reference or model).normalisation, "covariates": model.covariates}
    with suggest_reference(reference):
        reading = read_matching_cohort(model, table, options | fixed)
    cohort = reading.cohort
    requested = [*model.genes, *list_control_genes(model)]
    genes = match_genes(requested, cohort.expression.columns, reading.current_symbols)
    expression = cohort.expression[list(genes.values())].set_axis(list(genes), axis=1)
    covariates = cohort.samples[reading.covariates].set_axis(model.covariates, axis=1)
    return reading, NewPatients(expression, covariates, reading.normalisation, list(reading.notes))


def stratify_cohort(
    reading: Reading, biological: str | Sequence[str], exempt_columns: Sequence[str]
) -> tuple[Cohort, ConfounderCheck]:
    """Return the cohort with its technical confounders added to its sites, and the check.

    The `exempt_columns`, such as the treatment arm, count as `biological`.
    """
    biological = [biological] if isinstance(biological, str) else list(biological)
    columns = reading.cohort.samples.columns
    exempt = columns[match_names(build_pattern(exempt_columns), columns)]
    cohort, check = check_confounders(reading.cohort, [reading], [*biological, *exempt])
    candidates = [name for name in check.table["candidate"] if name != reading.cohort.site_column]
    if unknown := [name for name in biological if name not in candidates]:
        raise InputError(
            f"--biological: expected a candidate confounder ({list_names(candidates, 30)}), "
            f"got {list_names(unknown)}."
        )
    return cohort, check


def _get_groups(cohort: Cohort) -> np.ndarray:
    return cohort.patients if cohort.groups is None else cohort.groups


def add_outcomes(predictions: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    """Add the cohort's columns, and extend ``seen`` to all samples of a recognised patient."""
    predictions.insert(1, "outcome", cohort.y)
    if cohort.times is not None:
        predictions.insert(2, "time", cohort.times)
    return predictions.assign(
        patient=cohort.samples.get("patient_id", cohort.samples.index).to_numpy(),
        site=cohort.samples[cohort.site_column].to_numpy() if cohort.site_column else "",
        weight=cohort.weights,
        seen=predictions["seen"].groupby(_get_groups(cohort)).transform("any"),
    )


def select_samples(predictions: pd.DataFrame, cohort: Cohort) -> tuple[pd.Series, str]:
    """Return the mask of the samples to measure on, and why the result is optimistic, if it is."""
    classes, requirement = [0, 1], f"each class needs {_MIN_CLASS_SIZE} patients"
    if cohort.times is not None:
        classes, requirement = [1], f"{_MIN_CLASS_SIZE} patients with an event are needed"

    def has_enough_patients(mask: pd.Series) -> bool:
        class_sizes = predictions[mask].groupby("outcome")["patient"].nunique()
        return bool(class_sizes.reindex(classes, fill_value=0).min() >= _MIN_CLASS_SIZE)

    scored = predictions["score"].notna()
    if not has_enough_patients(scored):
        raise InputError(
            f"Only {scored.sum():,} of {len(scored):,} samples have a score; {requirement}. The "
            "others have genes or covariates that are missing or out of range. Check the "
            "covariates' units or, for another platform, give --reference."
        )
    if not has_enough_patients(unseen := scored & ~predictions["seen"]):
        return scored, "the model was fitted to these same patients"
    if cohort.known_preselected:
        return unseen, "this extract's genes were chosen upstream with the same patients' outcomes"
    return unseen, ""


def encode_samples(model: ModelSchema, predictions: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    """Return the used samples in the numeric form that the metrics take."""
    samples = predictions.assign(
        group=_get_groups(cohort),
        site=0 if cohort.sites is None else cohort.sites,
        call=predictions["call"]
        .map(dict(zip(model.call_labels, (0, 1), strict=True)))
        .astype(float),
    )
    return samples[samples["used"]]


def count_samples(reading: Reading, predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the number of samples after each step that can exclude some."""
    steps = [
        *reading.flow,
        ("With a score", predictions["score"].count()),
        ("Used in the figures", predictions["used"].sum()),
    ]
    rows = [(reading.cohort.name, *step) for step in steps]
    return pd.DataFrame(rows, columns=["table", "step", "samples"])
