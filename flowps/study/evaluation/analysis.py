"""Analyse an evaluation's held-out scores by survival, by treatment arm and within subgroups."""

from collections.abc import Mapping, Sequence

from flowps.errors import InputError
from flowps.notes import Note, list_names
from flowps.result import Result
from flowps.study.analyses import (
    Analyses,
    AnalysisOptions,
    Design,
    HeldOutScores,
    read_design,
    run_analyses,
)
from flowps.study.evaluation.benefit import plan_benefit_scores
from flowps.study.evaluation.comparators import SITE
from flowps.study.evaluation.experiment import Experiment
from flowps.study.evaluation.held_out import convert_result, convert_signature
from flowps.study.evaluation.verdict import describe_leakage


def read_experiment_design(
    experiment: Experiment, options: AnalysisOptions, notes: list[Note]
) -> Design:
    """Apply `read_design`, and require a second trial to train on when a table is held out."""
    data = experiment.data
    design = read_design(options, data.cohort, data.readings[0], data.covariates, notes)
    if design.treatment is not None and data.studies is not None:
        for endpoint in design.endpoints:
            studies = set(data.studies[design.treatment.select_comparable(endpoint).rows])
            if len(studies) < 2:
                raise InputError(
                    f"--treatment: only {list_names(studies)} has both arms and {endpoint.name!r}, "
                    "so no table is left to learn benefit from when it is held out. Evaluate that "
                    "table alone."
                )
    return design


def analyse_scores(
    experiment: Experiment, design: Design, results: Mapping[str, Result], signatures: Sequence[str]
) -> Analyses:
    """Run the analyses of `design` on each result's last method, with the primary result first.

    Empty tables are omitted. There are none if the outcome cannot be separated from the sites.
    """
    if not design.has_analyses or experiment.data.confounders.is_inseparable:
        return Analyses({}, [], [])
    names = [name for name in dict.fromkeys([experiment.primary, *results]) if name != SITE]
    scores = {
        name: convert_signature(results[name], experiment.nested_splits)
        if name in signatures
        else convert_result(results[name], results[name].methods[-1])
        for name in names
    }
    benefit_scores = {
        endpoint: learned | {name: scores[name] for name in signatures}
        for endpoint, learned in _learn_benefit_scores(experiment, design).items()
    }
    is_optimistic = bool(describe_leakage(experiment.trial, experiment.data.cohort))
    analyses = run_analyses(design, scores, benefit_scores, is_optimistic=is_optimistic)
    tables = {name: table for name, table in analyses.tables.items() if not table.empty}
    return analyses._replace(tables=tables)


def _learn_benefit_scores(
    experiment: Experiment, design: Design
) -> dict[str, dict[str, HeldOutScores]]:
    """Cross-validate a score of benefit for each endpoint and requested learner."""
    if design.treatment is None:
        return {}
    trial, splits = experiment.nested_trial, experiment.nested_splits
    learners = {experiment.primary: experiment.learners[experiment.primary]} | experiment.learners
    plans = [
        plan_benefit_scores(trial, learners, splits, design.treatment, endpoint)
        for endpoint in design.endpoints
    ]
    names = [endpoint.name for endpoint in design.endpoints]
    return dict(zip(names, experiment.run_plans(plans, "Learning benefit"), strict=True))
