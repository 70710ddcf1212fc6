"""The comparators that scikit-learn does not provide, and the models' names in the records."""

import subprocess
import warnings
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestCentroid

from flowps.protocols.folds import Split
from flowps.result import Result, stack_tables, tabulate_aucs

GENE_SCORE, UNTRIMMED = "gene score", "gene score, untrimmed"


class Centroids(NearestCentroid):
    """Nearest shrunken centroids, scored by the mean discriminant per gene.

    With thousands of genes, the probabilities of `NearestCentroid` round to 0 or 1.
    """

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Fit the centroids, without a warning for genes that are constant in a small fold."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*zero standard deviation")
            return super().fit(X, y)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return the logistic of the mean discriminant, with a column for each class."""
        score = expit(self.decision_function(X) / self.n_features_in_)
        return np.column_stack([1 - score, score])


def compute_glmnet_auc(
    X: np.ndarray, y: np.ndarray, splits: list[Split], gene_count: int | None
) -> float:
    """Compute the mean AUC of R's glmnet over `splits`.

    A t-test in each training fold selects `gene_count` genes; None keeps all genes.
    """
    test_masks = [np.isin(np.arange(len(y)), test) for _, test in splits]
    with TemporaryDirectory() as directory:
        X.astype(float).T.tofile(Path(directory, "values"))
        np.savetxt(Path(directory, "folds.csv"), np.column_stack([y, *test_masks]), "%d", ",")
        script = Path(__file__).with_name("glmnet.R")
        subprocess.run(["Rscript", script, directory, str(gene_count or X.shape[1])], check=True)
        scores = np.loadtxt(Path(directory, "scores"))
    fold_scores = np.split(scores, np.cumsum([mask.sum() for mask in test_masks])[:-1])
    folds = zip(test_masks, fold_scores, strict=True)
    return float(np.mean([roc_auc_score(y[mask], score) for mask, score in folds]))


def tabulate_models(results: Mapping[str, Mapping[str, Result]]) -> pd.DataFrame:
    """Tabulate the ``auc`` of each ``cohort`` and ``model``, given results by cohort and learner.

    A learner with windows gives two models, such as "BNB" and "BNB with FloWPS".
    """
    aucs = stack_tables(
        {name: tabulate_aucs(result) for name, result in results.items()}, "cohort"
    ).dropna()
    models = aucs["learner"] + aucs["method"].map({"plain": "", "flowps": " with FloWPS"})
    models = models.replace({GENE_SCORE: UNTRIMMED, f"{GENE_SCORE} with FloWPS": GENE_SCORE})
    return aucs.assign(model=models)[["cohort", "model", "auc"]]
