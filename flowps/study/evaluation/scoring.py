"""The cross-validation that `evaluate` and `fit` share."""

from collections.abc import Mapping

from flowps._plans import Plan
from flowps.protocols import Learner, Trial
from flowps.protocols.folds import Split
from flowps.result import Result
from flowps.study.dataset.load import StudyData
from flowps.study.evaluation.cross_study import CrossStudyResult, make_study_splits


def make_evaluation_splits(data: StudyData, trial: Trial) -> list[Split]:
    """Make the protocol's folds or, with several tables, one split that holds out each."""
    return (
        trial.make_outer_splits()
        if data.studies is None
        else make_study_splits(trial, data.studies)
    )


def plan_held_out_scores(data: StudyData, trial: Trial, learners: Mapping[str, Learner]) -> Plan:
    """Plan the held-out scores of `learners` on the outer splits."""
    if not data.pooled:
        return trial.plan(learners)
    jobs, combine = trial.plan(learners, splits=make_evaluation_splits(data, trial))

    def combine_by_study(outputs: list) -> dict[str, Result]:
        results = combine(outputs)
        return {name: CrossStudyResult(**vars(result)) for name, result in results.items()}

    return jobs, combine_by_study
