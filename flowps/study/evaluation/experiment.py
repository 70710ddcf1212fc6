"""The design of one evaluation: its data, learners and protocol, and the primary result."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from flowps._plans import Plan
from flowps.errors import InputError
from flowps.jobs import Runner
from flowps.protocols import NESTED, Learner, Trial, adapt_learner
from flowps.protocols.adapters import LearnerAdapter
from flowps.protocols.folds import Split
from flowps.study.dataset.load import StudyData
from flowps.study.evaluation.panel_learner import adapt_count_panels
from flowps.study.evaluation.scoring import make_evaluation_splits


@dataclass(frozen=True)
class Experiment:
    """What every step of `evaluate` reads.

    Attributes
    ----------
    data : StudyData
        The patients.
    trial : Trial
        The cohort under the requested protocol, which applies to the windowed learners.
    learners : dict
        The requested learners, by name.
    runner : Runner
        Executes the jobs.
    """

    data: StudyData
    trial: Trial
    learners: dict[str, Learner]
    runner: Runner

    def __post_init__(self) -> None:
        """Reject inputs that need folds under leave-one-out, and adapt gene panels to counts."""
        if not self.trial.protocol.folds and (self.data.pooled or not self.data.covariates.empty):
            raise InputError("Several tables and --covariates need the nested protocol.")
        learners = adapt_count_panels(self.learners, self.data, self.trial.get_target())
        object.__setattr__(self, "learners", learners)

    @cached_property
    def adapters(self) -> dict[str, LearnerAdapter]:
        """Each learner's adapter."""
        return {
            name: adapt_learner(item, self.trial.get_target())
            for name, item in self.learners.items()
        }

    @cached_property
    def windowed_learners(self) -> dict[str, Learner]:
        """The learners that are fitted in windows."""
        return {name: self.learners[name] for name, a in self.adapters.items() if a.uses_windows}

    @cached_property
    def nested_trial(self) -> Trial:
        """The trial for models on all genes, whose pooled leave-one-out scores would be biased."""
        return self.trial if self.trial.protocol.folds else replace(self.trial, protocol=NESTED)

    @cached_property
    def splits(self) -> list[Split]:
        """The outer splits of `trial`."""
        return make_evaluation_splits(self.data, self.trial)

    @cached_property
    def nested_splits(self) -> list[Split]:
        """The outer splits of `nested_trial`."""
        if self.nested_trial is self.trial:
            return self.splits
        return make_evaluation_splits(self.data, self.nested_trial)

    @cached_property
    def primary(self) -> str:
        """The verdict's learner: the first with a FloWPS score under the requested protocol."""
        names = self.learners if self.trial.protocol.folds else self.windowed_learners
        return min(names, key=lambda name: self.adapters[name].primary_method != "flowps")

    @property
    def primary_method(self) -> str:
        """The score that the verdict uses, ``"flowps"`` or ``"plain"``."""
        return self.adapters[self.primary].primary_method

    def run_plans(self, plans: list[Plan], title: str) -> list[Any]:
        """Execute the jobs of all `plans`, and return each plan's result."""
        threads = all(adapter.can_run_in_threads(self.trial) for adapter in self.adapters.values())
        return self.runner.gather(plans, title, threads=threads)
