"""Correlate the gene importances of different learners (section 2.4)."""

from collections.abc import Mapping
from itertools import combinations

import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.naive_bayes import BernoulliNB
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

from flowps.errors import InputError
from flowps.metrics import METHODS
from flowps.result import Result, stack_tables

KINDS = ["pearson", "spearman"]
#: Section 4.5 defines an importance for each patient and gene. The paper does not say whether it
#: correlates those, or their means over the patients.
EACH, MEANS = "each patient", "gene means"
_WITH_IMPORTANCES = LinearSVC, RandomForestClassifier, KernelRidge, BernoulliNB, MLPClassifier


def has_importances(learner: object) -> bool:
    """Return whether section 4.5 defines the importances of `learner`."""
    return isinstance(learner, _WITH_IMPORTANCES)


def join_importances(results: Mapping[str, Result], method: str) -> pd.DataFrame:
    """Tabulate the importances, with a row per patient and gene and a column per learner."""
    if missing := [name for name, result in results.items() if result.importances is None]:
        raise InputError(
            f"There are no importances of {', '.join(missing)}. They need a protocol with a shared "
            "lattice, such as PUBLISHED, and a learner that has an importance for each gene."
        )
    return pd.concat({name: r.importances for name, r in results.items()}, axis=1).xs(method, 1, 1)


def correlations(results: Mapping[str, Result]) -> pd.DataFrame:
    """Correlate the importances of each pair of learners, under both readings of the paper."""
    rows = []
    for method in METHODS:
        points = join_importances(results, method)
        for reading, values in {EACH: points, MEANS: points.groupby("gene").mean()}.items():
            matrices = [values.corr(kind) for kind in KINDS]
            for pair in combinations(results, 2):
                rows.append((reading, method, *pair, *(matrix.loc[pair] for matrix in matrices)))
    return pd.DataFrame(rows, columns=["reading", "method", "first", "second", *KINDS])


def tabulate_correlations(results: Mapping[tuple[str, str], Mapping[str, Result]]) -> pd.DataFrame:
    """Tabulate the `correlations` of the results of each ``cohort`` and choice of ``classes``."""
    return stack_tables({key: correlations(results[key]) for key in results}, "cohort", "classes")
