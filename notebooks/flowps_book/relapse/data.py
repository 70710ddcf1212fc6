"""Load the thesis's values, and prepare a cohort for the thesis's study."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from flowps._io.files import ASSETS
from flowps.cohorts import Cohort, load_cohort
from flowps.errors import InputError

_MIN_CLASS_SIZE = 8


def load_thesis_table(name: str) -> pd.DataFrame:
    """Load the thesis's values for its private cohort: ``cohort``, ``performance`` or ``genes``."""
    return pd.read_csv(ASSETS / "data" / "thesis" / f"{name}.csv", dtype={"table": str})


def prepare_cohort(cohort: Cohort, n_genes: int | None = None, seed: int = 0) -> Cohort:
    """Code the bad outcome as 1, and keep each patient's first sample and the complete genes.

    If more than `n_genes` genes remain, sample that many, and add the count to the cohort's name.
    """
    if n_genes is not None and not (isinstance(n_genes, int) and n_genes >= 2):
        raise InputError(f"n_genes: expected an integer of at least 2, or None; got {n_genes!r}.")
    cohort = replace(cohort, expression=cohort.expression.dropna(axis=1))
    if n_genes and n_genes < cohort.expression.shape[1]:
        cohort = replace(
            cohort,
            expression=cohort.expression.sample(n_genes, axis=1, random_state=seed),
            name=f"{cohort.name} ({n_genes:,} random genes)",
        )
    if cohort.groups is not None:
        cohort = cohort.take(~pd.Index(cohort.groups).duplicated())
    if (minority_size := np.bincount(cohort.y, minlength=2).min()) < _MIN_CLASS_SIZE:
        raise InputError(
            f"{cohort.name} has {minority_size} patients in its smaller class. A test set and "
            f"cross-validation need at least {_MIN_CLASS_SIZE} per class; choose a larger cohort."
        )
    if cohort.outcome.name == "relapse":
        return cohort
    return replace(cohort, outcome=(1 - cohort.outcome).rename("relapse"))


def load_yeoh2002() -> list[Cohort]:
    """Load the childhood leukaemia cohort of the recorded runs from ``FLOWPS_DATA``."""
    return [prepare_cohort(load_cohort("Yeoh2002"))]


def split_train_test(y: np.ndarray, seed: int) -> list[np.ndarray]:
    """Return the row indices of the training set and of a stratified 25% test set."""
    return train_test_split(np.arange(len(y)), test_size=0.25, stratify=y, random_state=seed)
