"""Run the analyses of a design on held-out scores."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import pandas as pd

from flowps.notes import Note
from flowps.study.analyses.design import Design
from flowps.study.analyses.interaction import (
    ArmComparison,
    describe_interactions,
    list_treatment_caveats,
)
from flowps.study.analyses.scores import HeldOutScores
from flowps.study.analyses.subgroups import describe_subgroups, tabulate_subgroups
from flowps.study.analyses.survival import describe_survival, estimate_curves, tabulate_survival

type NamedScores = Mapping[str, HeldOutScores]


class Analyses(NamedTuple):
    """The tables by name, of which an unrequested one has no column, and the sentences on them."""

    tables: dict[str, pd.DataFrame]
    verdict: list[Note]
    caveats: list[Note]


def run_analyses(
    design: Design,
    scores: NamedScores,
    benefit_scores: Mapping[str, NamedScores] | None = None,
    *,
    is_optimistic: bool = False,
) -> Analyses:
    """Judge scores by survival, by their interaction with the treatment, and within subgroups.

    Parameters
    ----------
    design : Design
        The endpoints, arms and subgroups.
    scores : dict of str to HeldOutScores
        Scores of the outcome by learner. The sentences describe the first.
    benefit_scores : dict of str to dict, optional
        For each endpoint's name, the scores to test against the arms. By default `scores`.
    is_optimistic : bool, default=False
        Whether the scores leak the outcome, which each sentence then says.
    """
    curves = (
        curve
        for endpoint in design.endpoints
        for name in scores
        for curve in estimate_curves(endpoint, scores[name], name)
    )
    benefit_scores = benefit_scores or {endpoint.name: scores for endpoint in design.endpoints}
    tables = {
        "survival": tabulate_survival(design, scores),
        "kaplan_meier": _concatenate_tables(curves),
        **_compare_arms(design, benefit_scores),
        "subgroups": tabulate_subgroups(design.subgroups, design.outcome, design.weights, scores),
    }
    verdict = [] if tables["survival"].empty else [*describe_survival(tables["survival"])]
    verdict += describe_interactions(tables) if design.treatment else []
    verdict += describe_subgroups(tables["subgroups"]) if design.subgroups else []
    if is_optimistic:
        verdict = [Note(note.kind, t"Optimistic result: {note}") for note in verdict]
    caveats = (
        [*list_treatment_caveats(design.treatment, design.outcome)] if design.treatment else []
    )
    return Analyses(tables, verdict, caveats)


def _compare_arms(design: Design, scores: Mapping[str, NamedScores]) -> dict[str, pd.DataFrame]:
    """Build the tables on the treatment. Only each endpoint's first learner gets curves."""
    interactions, effects, curves = [], [], []
    for endpoint in design.endpoints if design.treatment else []:
        assert design.treatment is not None
        comparable = design.treatment.select_comparable(endpoint)
        comparisons = [
            ArmComparison(design.treatment, comparable, name, learner_scores)
            for name, learner_scores in scores[endpoint.name].items()
        ]
        interactions += [comparison.test_interaction() for comparison in comparisons]
        effects += [row for item in comparisons for row in item.estimate_treatment_effects()]
        curves += list(comparisons[0].estimate_arm_curves())
    return {
        "interaction": pd.DataFrame(interactions),
        "treatment_effects": pd.DataFrame(effects),
        "treatment_curves": _concatenate_tables(curves),
    }


def _concatenate_tables(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(list(tables) or [pd.DataFrame()], ignore_index=True)
