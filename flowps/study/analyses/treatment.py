"""Read and validate the arms that ``--treatment COLUMN=ARM`` names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from flowps.cohorts.cohort import encode_categories
from flowps.cohorts.reader.columns import parse_categories, read_categories
from flowps.errors import InputError
from flowps.notes import Note, list_names
from flowps.study.analyses.endpoint import Endpoint

_MIN_ARM_SIZE = 10


@dataclass(frozen=True)
class Treatment:
    """The arms of a trial.

    Attributes
    ----------
    column : str
        The column of the arms.
    experimental, control : list of str
        The labels of each arm.
    arms : ndarray of shape (n_samples,)
        1 in the experimental arm, 0 in the control arm, and -1 if the arm is missing.
    centres : ndarray of shape (n_samples,)
        The index of the declared site or study, within which the arms are compared. Unlike
        `Cohort.sites`, it ignores detected batches: a trial's samples are often processed by arm.
    """

    column: str
    experimental: list[str]
    control: list[str]
    arms: np.ndarray
    centres: np.ndarray

    @property
    def settings(self) -> dict[str, Any]:
        """The arms' definition, as it is stored with a result."""
        experimental = ", ".join(self.experimental)
        return {"column": self.column, "experimental": experimental, "control": self.control}

    def select_comparable(self, endpoint: Endpoint) -> Endpoint:
        """Return the samples with a known arm, in the centres that have both arms."""
        arms, centres = self.arms[endpoint.rows], self.centres[endpoint.rows]
        shared_centres = np.intersect1d(centres[arms == 0], centres[arms == 1])
        return endpoint.take((arms >= 0) & np.isin(centres, shared_centres))


def split_treatment(text: str) -> tuple[str, str]:
    """Return the two parts of ``COLUMN=ARM``."""
    column, _, arm = map(str.strip, str(text).partition("="))
    if not (column and arm):
        raise InputError(
            f"--treatment: expected COLUMN=ARM, where ARM is the experimental arm; got {text!r}."
        )
    return column, arm


def read_treatment(
    text: str,
    samples: pd.DataFrame,
    site_column: str | None,
    endpoints: Sequence[Endpoint],
    notes: list[Note],
) -> Treatment:
    """Read ``COLUMN=ARM``. Raise InputError unless the arms can be compared on each endpoint.

    `site_column` names the declared sites or studies in `samples`.
    """
    column, arm = split_treatment(text)
    labels = read_categories(samples, column, "--treatment")
    column, levels = str(labels.name), sorted(labels.dropna().unique())
    experimental = _match_labels(arm, levels, column)
    if not (control := [level for level in levels if level not in experimental]):
        raise InputError(
            f"--treatment: {column!r} has only one arm, {list_names(levels)}. A marker of benefit "
            "needs a control arm; an empty cell is a missing arm, not a control."
        )
    arms = np.select([labels.isin(experimental), labels.isin(control)], [1, 0], -1)
    centres = encode_categories(samples[site_column]) if site_column else np.zeros_like(arms)
    treatment = Treatment(column, experimental, control, arms, centres)
    _validate_one_arm_per_patient(treatment, samples)
    for endpoint in endpoints:
        _validate_arm_sizes(treatment, endpoint)

    message = (
        t"In {column!r}, the experimental arm is {list_names(experimental)} "
        t"({(arms == 1).sum():,} samples), and the control arm is {list_names(control)} "
        t"({(arms == 0).sum():,})."
    )
    if missing_count := (arms < 0).sum():
        message += t" {missing_count:,} samples have no arm, and are excluded from the comparison."
    if unpaired_count := (arms >= 0).sum() - len(treatment.select_comparable(endpoints[0]).rows):
        message += t" {unpaired_count:,} samples are excluded because their site has one arm."
    notes.append(Note("treatment_arms", message))
    return treatment


def _match_labels(arm: str, levels: list[str], column: str) -> list[str]:
    """Return the `levels` that `arm` names: one label, or several separated by commas."""
    spellings = {level.casefold(): level for level in levels}
    for labels in ([arm], arm.split(",")):
        keys = parse_categories(pd.Series(labels)).fillna("").str.casefold()
        if keys.isin(list(spellings)).all():
            return [spellings[key] for key in keys.unique()]
    raise InputError(
        f"--treatment: {column!r} has no arm {arm!r}. Its arms are: {list_names(levels, 20)}."
    )


def _validate_one_arm_per_patient(treatment: Treatment, samples: pd.DataFrame) -> None:
    patients = samples.get("patient_id", samples.index).to_numpy()
    if conflicts := sorted(set(patients[treatment.arms == 0]) & set(patients[treatment.arms == 1])):
        raise InputError(
            f"--treatment: these patients have samples in both arms of {treatment.column!r}: "
            f"{list_names(conflicts)}. Give each patient's assigned arm, or check --groups."
        )


def _validate_arm_sizes(treatment: Treatment, endpoint: Endpoint) -> None:
    comparable = treatment.select_comparable(endpoint)
    for arm, labels in ((1, treatment.experimental), (0, treatment.control)):
        if (count := endpoint.count_patients(treatment.arms[endpoint.rows] == arm)) < _MIN_ARM_SIZE:
            raise InputError(
                f"--treatment: the arm {list_names(labels)} of {treatment.column!r} is too small: "
                f"{count} patients with {endpoint.name!r}. Each arm needs at least {_MIN_ARM_SIZE}."
            )
    counts = [comparable.count_patients(treatment.arms[comparable.rows] == arm) for arm in (0, 1)]
    if min(counts) < _MIN_ARM_SIZE:
        raise InputError(
            f"--treatment: {treatment.column!r} is confounded with the site or study. The sites "
            f"with both arms have {counts[1]} experimental and {counts[0]} control patients, and "
            f"each arm needs at least {_MIN_ARM_SIZE}. If a site column only restates the arm, "
            "exclude it with --drop."
        )
