"""The named learners, at the paper's settings."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.naive_bayes import BernoulliNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

from flowps._labels import is_survival_target
from flowps.errors import get_option
from flowps.gene_score import GeneScoreClassifier, GeneScoreSurvival
from flowps.learners.cox import RidgeCox
from flowps.learners.ridge import StandardisedRidge
from flowps.protocols import AllGenes, Learner, Trial, adapt_learner

GENE_SCORE, BASELINE = "gene-score", "ridge-all"

#: The windowed learners, with scikit-learn's defaults as in Table 1.
DEFAULTS = {
    "svm": LinearSVC(),
    "knn": KNeighborsRegressor(),
    "rf": RandomForestClassifier(),
    "rr": KernelRidge(),
    "bnb": BernoulliNB(),
    "ada": AdaBoostClassifier(),
    "mlp": MLPClassifier(),
}
#: The best settings according to section 2.2.
BEST: dict[str, dict] = {
    "rf": {"n_estimators": 30, "criterion": "entropy"},
    "bnb": {"alpha": 1.0, "binarize": 0.0, "fit_prior": False},
    "mlp": {"hidden_layer_sizes": 30, "alpha": 0.001},
}
_BALANCED_CLASS_WEIGHTS = {"svm": "balanced", "rf": "balanced_subsample"}


def _make_relapse_model(function_name: str) -> BaseEstimator:
    from flowps.learners import relapse  # imbalanced-learn is slow to import

    return getattr(relapse, function_name)()


#: Factories of whole pipelines, which select their own genes and use no windows.
WHOLE: dict[str, Callable[[], BaseEstimator]] = {
    BASELINE: StandardisedRidge,
    "relapse-l1": partial(_make_relapse_model, "make_baseline"),
    "relapse-bagging": partial(_make_relapse_model, "make_final_model"),
}
#: The full name of each learner, as a report shows it.
DESCRIPTIONS = {
    GENE_SCORE: "weighted sum of all genes",
    "svm": "linear support vector machine",
    "knn": "nearest neighbours",
    "rf": "random forest",
    "rr": "ridge regression",
    "bnb": "Bernoulli naive Bayes",
    "ada": "adaptive boosting",
    "mlp": "multilayer perceptron",
    BASELINE: "ridge regression on all genes",
    "relapse-l1": "lasso-penalised logistic regression",
    "relapse-bagging": "bagged logistic regressions on 50 genes",
}


def make_learner(
    name: str, y: np.ndarray, max_genes: int | None = None
) -> BaseEstimator | AllGenes:
    """Make a learner at the paper's best settings, with class weights if `y` is imbalanced.

    If `y` is a survival target, the gene score and the baseline are survival models. `max_genes` is
    the gene score's panel size.
    """
    is_survival = is_survival_target(y)
    if name == GENE_SCORE:
        return (GeneScoreSurvival if is_survival else GeneScoreClassifier)(max_genes=max_genes)
    if name == BASELINE and is_survival:
        return AllGenes(RidgeCox())
    if name in WHOLE:
        return AllGenes(WHOLE[name]())
    learner = clone(DEFAULTS[name]).set_params(**BEST.get(name, {}))
    if name in _BALANCED_CLASS_WEIGHTS and not is_survival and 2 * np.sum(y) != len(y):
        learner.set_params(class_weight=_BALANCED_CLASS_WEIGHTS[name])
    return learner


NAMED = {name: partial(make_learner, name) for name in (GENE_SCORE, *DEFAULTS, *WHOLE)}


def get_learners(names: Iterable[str]) -> dict[str, partial]:
    """Look up learner factories, which a `Trial` calls with each training set's outcomes."""
    return {name: get_option(NAMED, name, "learner") for name in names}


def describe_learner(learner: Learner, *, is_survival: bool = False) -> str:
    """Return the full name of a learner from `NAMED`, or "" for any other.

    Examples
    --------
    >>> describe_learner(NAMED["rf"]), describe_learner(LinearSVC())
    ('random forest', '')
    """
    if not (isinstance(learner, partial) and learner.func is make_learner):
        return ""
    if panel_size := learner.keywords.get("max_genes"):
        return f"weighted sum of at most {panel_size:,} genes"
    [name] = learner.args
    return (
        "ridge Cox model on all genes" if is_survival and name == BASELINE else DESCRIPTIONS[name]
    )


def fit_scorer(
    name: str, trial: Trial, sample_ids: Sequence[str], learner: Learner | None = None
) -> tuple[np.ndarray, dict[str, Any]]:
    """Fit `learner`, by default ``NAMED[name]``, on all rows; see `export_scorer`."""
    defaults = DEFAULTS[name].get_params() if name in DEFAULTS else {}
    adapter = adapt_learner(NAMED[name] if learner is None else learner, trial.get_target())
    return adapter.export_scorer(trial, name, sample_ids, defaults)
