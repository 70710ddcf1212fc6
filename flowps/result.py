"""One learner's held-out scores on one cohort, and the metrics that are computed from them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from flowps import metrics
from flowps.metrics import BALANCES, METHODS, Interval

_INTERVAL_COLUMNS = ["SN_low", "SN_high", "SP_low", "SP_high"]
#: Multiplies the variance of independent folds, since a pair can share a fold in several repeats.
_FOLD_DEPENDENCE = 1.5


@dataclass(frozen=True)
class Result:
    """The output of a protocol for one learner.

    Attributes
    ----------
    scores : DataFrame
        ``row``, ``fold``, ``outcome``, ``plain``, ``flowps`` and ``no_gene`` for each held-out
        sample of each fold. Leave-one-out scores are pooled as fold 0.
    thresholds : DataFrame
        ``tau`` for each ``fold``, ``method`` and ``B``; empty if the protocol chooses none.
    markers : list of ndarray
        The column indices that each training set selected: its core markers, or the 30 genes with
        the largest absolute weight in a gene score. Empty for a whole pipeline.
    auc_map : DataFrame, optional
        AUC(m, k) of a shared lattice.
    importances : DataFrame, optional
        The ``plain`` and ``flowps`` importance for each ``row`` and ``gene``.
    groups : ndarray of shape (n_samples,), optional
        The patient index of each ``row``.
    sites : ndarray of shape (n_samples,), optional
        The site index of each ``row``. AUCs, thresholds and rates are stratified by site.
    inner_scores : DataFrame, optional
        Like `scores`, but for the *training* samples of each ``fold``, from a cross-validation
        within that training set.
    accountable : ndarray of shape (n_m, n_k, n_samples), optional
        The cells of a shared lattice that each score is the mean of.
    weights : ndarray of shape (n_samples,), optional
        The censoring weight of each ``row``, which applies to thresholds and rates.
    tau : {"inner", "same", None}
        The rule that chose `thresholds`; see `Protocol`.
    times : ndarray of shape (n_samples,), optional
        The follow-up time of each ``row``. With it, ``outcome`` is the event indicator, each AUC is
        Harrell's C-index, and there are no `thresholds` or rates.
    """

    scores: pd.DataFrame
    thresholds: pd.DataFrame
    markers: list[np.ndarray]
    auc_map: pd.DataFrame | None = None
    importances: pd.DataFrame | None = None
    groups: np.ndarray | None = None
    sites: np.ndarray | None = None
    inner_scores: pd.DataFrame | None = None
    accountable: np.ndarray | None = None
    weights: np.ndarray | None = None
    tau: str | None = None
    times: np.ndarray | None = None

    @property
    def methods(self) -> list[str]:
        """The methods, of ``plain`` and ``flowps``, that have a score for every sample."""
        return [method for method in METHODS if method in self.scores.dropna(axis=1)]

    def compute_fold_aucs(self, method: str) -> np.ndarray:
        """Compute the AUC of each fold; NaN for a fold with no comparable pair."""
        fold, y, scores = (self.scores[name].to_numpy() for name in ("fold", "outcome", method))
        _, sites = self.get_groups_and_sites(self.scores)
        times, aucs = self.get_times(self.scores), []
        for mask in (fold == index for index in np.unique(fold)):
            fold_times = None if times is None else times[mask]
            aucs.append(metrics.compute_auc(y[mask], scores[mask], sites[mask], fold_times))
        return np.array(aucs)

    def auc(self, method: str) -> float:
        """Average the AUC of `method`, "plain" or "flowps", over the folds with both classes."""
        return float(pd.Series(self.compute_fold_aucs(method)).mean())

    def interval(self, method: str, minus: tuple[Result, str] | None = None) -> Interval:
        """Compute the AUC, or a paired difference of AUCs, with a 95% confidence interval.

        For folds, this is a t interval that is corrected for overlapping training sets. For pooled
        scores, it is a jackknife over patients. Both have a minimum width that depends on the class
        sizes.

        Parameters
        ----------
        method : {"plain", "flowps"}
            The column of `scores`.
        minus : tuple of (Result, str), optional
            A result on the same folds, and its method, whose AUC is subtracted.

        Returns
        -------
        estimate, low, high : float
            The estimate and the limits of its interval.
        """
        values = self._compute_replicates(method) - (
            minus[0]._compute_replicates(minus[1]) if minus else 0
        )
        samples, sizes = self.scores["row"].unique(), self.compute_class_sizes()
        overlap, inflation = 0.0, 1.0
        if self.scores["fold"].any():
            test_fraction = len(self.scores) / self.scores["fold"].nunique() / len(samples)
            overlap, repeats = test_fraction / (1 - test_fraction), len(self.scores) / len(samples)
            # Two patients in different folds each train the other's model, which doubles the
            # variance. Repeats reduce only the part from pairs that share a fold.
            inflation = 2 * (1 - test_fraction + test_fraction / repeats)
            if self.sites is not None and not minus:
                inflation = max(inflation, self._compute_sparse_fold_inflation())
        interval = metrics.compute_mean_interval(values, overlap)
        if minus:
            return metrics.widen_difference_interval(interval, sizes)
        return metrics.widen_auc_interval(interval, sizes, inflation)

    def _compute_sparse_fold_inflation(self) -> float:
        """Divide the null variance of the mean fold AUC by that of one AUC on all samples.

        The ratio is large if sites are so small that few of their pairs share a fold.
        """
        rows, folds, y = (self.scores[name].to_numpy() for name in ("row", "fold", "outcome"))
        (groups, sites), times = self.get_groups_and_sites(self.scores), self.get_times(self.scores)
        subsets = [np.unique(rows, return_index=True)[1], *(folds == f for f in np.unique(folds))]
        overall, *variances = (
            metrics.compute_null_variance(
                y[i], groups[i], sites[i], None if times is None else times[i]
            )
            for i in subsets
        )
        defined = [variance for variance in variances if not np.isnan(variance)]
        return _FOLD_DEPENDENCE * sum(defined) / len(defined) ** 2 / overall if defined else 0.0

    def get_groups_and_sites(self, scores: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Return the patient index and the site index of each row of a table like `scores`."""
        rows = scores["row"].to_numpy()
        groups = rows if self.groups is None else self.groups[rows]
        return groups, np.zeros_like(rows) if self.sites is None else self.sites[rows]

    def get_times(self, scores: pd.DataFrame) -> np.ndarray | None:
        """Return the follow-up time of each row of a table like `scores`; None for two classes."""
        return None if self.times is None else self.times[scores["row"].to_numpy()]

    def compute_class_sizes(self) -> np.ndarray:
        """Apply `flowps.metrics.compute_class_sizes` to the held-out samples."""
        samples = self.scores.drop_duplicates("row")
        y, (groups, sites) = samples["outcome"].to_numpy(), self.get_groups_and_sites(samples)
        return metrics.compute_class_sizes(y, groups, sites, self.get_times(samples))

    def _compute_replicates(self, method: str) -> np.ndarray:
        if self.scores["fold"].any():
            return self.compute_fold_aucs(method)
        y, scores = self.scores["outcome"].to_numpy(), self.scores[method].to_numpy()
        groups, sites = self.get_groups_and_sites(self.scores)
        return metrics.compute_jackknife_aucs(y, scores, groups, sites, self.get_times(self.scores))

    def compute_weights(self, scores: pd.DataFrame) -> np.ndarray:
        """Compute the site and censoring weight of each row of a table like `scores`."""
        _, sites = self.get_groups_and_sites(scores)
        censoring = None if self.weights is None else self.weights[scores["row"].to_numpy()]
        return metrics.compute_site_weights(scores["outcome"].to_numpy(), sites, censoring)

    def choose_threshold(self, method: str, balance: float | None = None) -> float:
        """Choose the threshold for new patients, on all held-out scores.

        `balance` is B, the relative cost of a false positive; None weights the classes equally.
        With `times`, the threshold is the median score.
        """
        return self._choose_threshold_on(self.scores, method, balance)

    def assign_thresholds(self, tau: str | None) -> Self:
        """Return a copy whose `thresholds` are chosen by the rule `tau`; see `Protocol`."""
        result = replace(self, tau=tau)
        rows = [
            (fold, method, balance, threshold)
            for method in (self.methods if tau and self.times is None else [])
            for balance in BALANCES
            for fold, threshold in result._choose_fold_thresholds(method, balance).items()
        ]
        table = pd.DataFrame(rows, columns=["fold", "method", "B", "tau"])
        table = table.sort_values("fold", kind="stable", ignore_index=True)
        return replace(result, thresholds=table)

    def _choose_threshold_on(
        self, scores: pd.DataFrame, method: str, balance: float | None
    ) -> float:
        y, values = scores["outcome"].to_numpy(), scores[method].to_numpy()
        if self.times is not None:
            return float(np.median(values))
        return metrics.find_optimal_threshold(y, values, balance, self.compute_weights(scores))

    def _choose_fold_thresholds(self, method: str, balance: float | None) -> dict[int, float]:
        if self.tau == "same":
            return dict.fromkeys(
                np.unique(self.scores["fold"]), self.choose_threshold(method, balance)
            )
        assert self.inner_scores is not None
        return {
            fold: self._choose_threshold_on(table, method, balance)
            for fold, table in self.inner_scores.groupby("fold")
        }

    def rates(self, *, detailed: bool = False) -> pd.DataFrame:
        """Compute sensitivity and specificity, stratified by site and weighted for censoring.

        Parameters
        ----------
        detailed : bool, default=False
            Add the 95% intervals ``SN_low``, ``SN_high``, ``SP_low`` and ``SP_high``, and for each
            method a row marked ``equal_classes``, whose threshold weights the classes equally.

        Returns
        -------
        DataFrame
            Sensitivity ``SN`` and specificity ``SP`` for each ``method`` and ``B`` in `thresholds`.
        """
        folds, y = self.scores["fold"], self.scores["outcome"].to_numpy()
        groups, sites = self.get_groups_and_sites(self.scores)
        weights = np.ones(len(y)) if self.weights is None else self.weights[self.scores["row"]]
        rows = []
        for method, table in self.thresholds.groupby("method", sort=False):
            rules = [
                (balance, False, thresholds.set_index("fold")["tau"])
                for balance, thresholds in table.groupby("B", sort=False)
            ]
            if detailed:
                class_ratio = (weights @ y) / (weights @ (1 - y))
                rules.append((class_ratio, True, self._choose_fold_thresholds(method, None)))
            for balance, equal_classes, fold_thresholds in rules:
                calls = (self.scores[method] > folds.map(fold_thresholds)).to_numpy()
                sn, sp = metrics.compute_rates(y, calls, groups, sites, weights)
                rows.append((method, balance, sn[0], sp[0], equal_classes, *sn[1:], *sp[1:]))
        columns = ["method", "B", "SN", "SP"]
        rates = pd.DataFrame(rows, columns=[*columns, "equal_classes", *_INTERVAL_COLUMNS])
        return rates if detailed else rates[columns]


def tabulate_aucs(results: Mapping[str, Result]) -> pd.DataFrame:
    """Tabulate the ``auc`` of each ``learner`` and ``method``."""
    rows = [(name, method, results[name].auc(method)) for name in results for method in METHODS]
    return pd.DataFrame(rows, columns=["learner", "method", "auc"])


def stack_tables(tables: Mapping[Any, pd.DataFrame], *names: str) -> pd.DataFrame:
    """Concatenate `tables`, with their keys in leading columns called `names`."""
    return pd.concat(tables, names=names).reset_index(list(names)).reset_index(drop=True)
