"""Keep the genes that a sparse model selects most often over repeated folds."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.feature_selection import SelectFromModel, f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import validate_data

from flowps._io.signals import get_worker_options
from flowps.errors import InputError
from flowps.markers import OutcomeSelector


def make_l1_regression(random_state: int | None = None) -> LogisticRegression:
    """Make a class-balanced logistic regression with an L1 penalty and C = 0.1."""
    return LogisticRegression(
        C=0.1, l1_ratio=1, solver="liblinear", class_weight="balanced", random_state=random_state
    )


def compute_f_statistics(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Compute each gene's ANOVA F statistic; 0 for a constant gene."""
    with warnings.catch_warnings(action="ignore"):  # scikit-learn lists the constant genes
        return np.where(np.ptp(X, axis=0) > 0, np.abs(np.nan_to_num(f_classif(X, y)[0])), 0)


def _select_genes(selector: Any, X: np.ndarray, y: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return clone(selector).fit(StandardScaler().fit_transform(X[rows]), y[rows]).get_support()


class StabilitySelector(OutcomeSelector):
    """Keep the genes that another selector selects most often over repeated stratified folds.

    The selector is fitted on the standardised training part of every fold. Genes of equal
    frequency, those never selected included, are ranked by their ANOVA F statistic.

    It uses the outcomes, so put it in the pipeline that is cross-validated: genes chosen
    beforehand on all patients make any later validation optimistic.

    Parameters
    ----------
    selector : scikit-learn selector, optional
        By default, the genes with a weight in a balanced L1 logistic regression with C = 0.1.
        An explicit selector keeps its own random state.
    n_genes : int, default=10
        The number of genes to keep; all of them if there are fewer.
    n_splits : int, default=10
        Folds per repeat, or the size of the smaller class if that is less.
    n_repeats : int, default=100
        The number of times that the folds are drawn.
    n_jobs : int, optional
        The number of parallel fits; 1 by default. The result does not depend on it.
    random_state : int, RandomState instance or None, default=None
        Seeds the folds and the default selector.

    Attributes
    ----------
    frequencies_ : ndarray of shape (n_features,)
        The fraction of fits that selected each gene.
    ranking_ : ndarray of shape (n_features,)
        Each gene's rank; 1 is the most often selected.

    Examples
    --------
    >>> import numpy as np
    >>> X, y = np.random.default_rng(0).normal(size=(60, 40)), np.arange(60) % 2
    >>> X[:, [3, 7]] += 2 * y[:, None]
    >>> StabilitySelector(n_genes=2, n_repeats=2, random_state=0).fit(X, y).get_support(True)
    array([3, 7])
    """

    def __init__(
        self,
        selector: Any = None,
        *,
        n_genes: int = 10,
        n_splits: int = 10,
        n_repeats: int = 100,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.selector = selector
        self.n_genes = n_genes
        self.n_splits = n_splits
        self.n_repeats = n_repeats
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Count how often each gene is selected. Each of the two classes needs two samples."""
        for name, minimum in {"n_genes": 1, "n_splits": 2, "n_repeats": 1}.items():
            if not isinstance(value := getattr(self, name), Integral) or int(value) < minimum:
                raise InputError(f"{name} must be an integer of at least {minimum}; got {value!r}.")
        values, labels = validate_data(self, X, y, dtype=float, ensure_min_samples=2)
        check_classification_targets(labels)
        class_sizes = np.unique(labels, return_counts=True)[1]
        if len(class_sizes) != 2 or class_sizes.min() < 2:
            raise InputError(
                "Stability selection needs two classes of at least two samples each; "
                f"the class sizes are {class_sizes.tolist()}."
            )
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        selector = self.selector
        if selector is None:
            selector = SelectFromModel(make_l1_regression(seed), threshold=1e-5)
        folds = RepeatedStratifiedKFold(
            n_splits=min(self.n_splits, class_sizes.min()),
            n_repeats=self.n_repeats,
            random_state=seed,
        )
        selections = Parallel(self.n_jobs, **get_worker_options())(
            delayed(_select_genes)(selector, values, labels, rows)
            for rows, _ in folds.split(values, labels)
        )
        self.frequencies_ = np.mean(selections, axis=0)
        order = np.lexsort((-compute_f_statistics(values, labels), -self.frequencies_))
        self.ranking_ = np.argsort(order) + 1
        self.support_ = self.ranking_ <= self.n_genes
        return self
