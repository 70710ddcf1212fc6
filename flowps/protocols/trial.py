"""Plan and run the jobs that score learners on a cohort under a protocol."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from flowps._plans import join_plans
from flowps.errors import InputError
from flowps.protocols.adapters import Learner, adapt_learner
from flowps.protocols.cross_validation import plan_folds
from flowps.protocols.data import TrialData
from flowps.protocols.folds import Split
from flowps.result import Result

_NEEDS_CLASSES = (
    "needs two classes, and the outcome is a survival time. Give --horizon T to predict an event "
    "by time T"
)


@dataclass(frozen=True)
class Trial(TrialData):
    """A cohort under a protocol.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_genes)
        Expression values; NaN marks a missing value.
    y : ndarray of shape (n_samples,)
        Outcomes, 0 or 1; with `times`, the event indicators.
    protocol : Protocol, default=NESTED
        How the held-out scores are computed.
    groups : ndarray of shape (n_samples,), optional
        Each sample's patient index, from 0. A patient's samples share a fold.
    seed : int, default=0
        Seeds the folds, permutations and learners.
    sites : ndarray of shape (n_samples,), optional
        Each sample's site or batch index, from 0. Folds, permutations, AUCs and rates are
        stratified by site.
    weights : ndarray of shape (n_samples,), optional
        Each sample's inverse probability of censoring, which weights thresholds and rates.
    times : ndarray of shape (n_samples,), optional
        Each sample's time of the event or of censoring. With it, learners are fitted to
        scikit-survival's structured array, a higher score is a higher risk, and each AUC is
        Harrell's C-index.
    """

    def run(self, learners: Mapping[str, Learner], **options: Any) -> dict[str, Result]:
        """Execute the jobs of `plan` in this process, without a cache."""
        jobs, combine = self.plan(learners, **options)
        return combine([job() for job in jobs])

    def plan(
        self,
        learners: Mapping[str, Learner],
        *,
        importances: bool = False,
        splits: list[Split] | None = None,
    ) -> tuple[list[partial], Callable[[list], dict[str, Result]]]:
        """Plan the jobs that score `learners`.

        Parameters
        ----------
        learners : dict
            By name: a scikit-learn estimator, `AllGenes`, or a function that returns either for
            the training outcomes.
        importances : bool, default=False
            Compute `Result.importances`. This requires a shared lattice.
        splits : list of (train, test) row indices, optional
            Replaces the protocol's outer loop.

        Returns
        -------
        jobs : list of callable
            Independent jobs that take no arguments.
        combine : callable
            Converts the list of the jobs' outputs to a `Result` for each learner.
        """
        self.validate_learners(learners)
        markers, fold_learners, plans = None, dict(learners), []
        if not self.protocol.markers_in_fold:
            markers = self.select_markers()
            adapters = {name: adapt_learner(learner, self.y) for name, learner in learners.items()}
            fold_learners = dict(adapters)
            for name, adapter in adapters.items():
                if self.protocol.shared_lattice and adapter.uses_windows:
                    from flowps.protocols.shared_lattice import plan_lattice  # imports numba

                    plans.append(plan_lattice(self, name, adapter.estimator, markers, importances))
                    del fold_learners[name]
        if fold_learners:
            plans.append(plan_folds(self, fold_learners, markers, splits))
        jobs, combine = join_plans(plans)

        def combine_in_order(outputs: Iterable) -> dict[str, Result]:
            results = ChainMap(*combine(outputs))
            return {name: results[name] for name in learners}

        return jobs, combine_in_order

    def validate_learners(self, learners: Mapping[str, Learner]) -> None:
        """Raise InputError unless the protocol and `learners` support this kind of outcome."""
        if self.times is not None and not (self.protocol.markers_in_fold and self.protocol.folds):
            raise InputError(f"The {self.protocol.name} protocol {_NEEDS_CLASSES}.")
        for name, learner in learners.items():
            outcome_kinds = adapt_learner(learner, self.get_target()).get_outcome_kinds()
            if self.times is not None and "survival" not in outcome_kinds:
                raise InputError(
                    f"The learner {name!r} {_NEEDS_CLASSES}, or use gene-score, ridge-all or a "
                    "survival estimator wrapped in AllGenes."
                )
            if self.times is None and "binary" not in outcome_kinds:
                raise InputError(
                    f"The learner {name!r} needs survival times. Give --time and --event without "
                    "--horizon."
                )
