"""Test whether a score predicts the benefit of a treatment, or only the prognosis."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from flowps.formatting import format_interval, format_p_value
from flowps.notes import Note, list_names
from flowps.study.analyses.endpoint import Endpoint
from flowps.study.analyses.scores import HeldOutScores
from flowps.study.analyses.survival import estimate_curves
from flowps.study.analyses.treatment import Treatment

_SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True)
class ArmComparison:
    """One learner's scores against the two arms, on one endpoint.

    Attributes
    ----------
    treatment : Treatment
        The arms.
    endpoint : Endpoint
        The samples in which the arms are compared; see `Treatment.select_comparable`.
    learner : str
        The name of the scores.
    scores : HeldOutScores
        Fixed scores or, if they are cross-validated, scores of benefit on this endpoint.
    """

    treatment: Treatment
    endpoint: Endpoint
    learner: str
    scores: HeldOutScores

    def test_interaction(self) -> dict[str, Any]:
        """Fit the endpoint to the arm, the standardised score and their product."""
        endpoint, is_learned = self.endpoint, self.scores.is_cross_validated
        arms, z_scores = self.treatment.arms[endpoint.rows], self.scores.standardise(endpoint)
        terms = np.column_stack([arms, z_scores, arms * z_scores])
        _, control, interaction = endpoint.estimate_effects(terms, self._inflation, robust=True)
        favours_high_scores = (interaction.estimate < 0) == endpoint.is_adverse
        is_significant = interaction.p < _SIGNIFICANCE_LEVEL
        return {
            "endpoint": endpoint.name,
            "learner": self.learner,
            "patients": endpoint.count_patients(),
            "measure": endpoint.measure,
            **interaction._asdict(),
            **{f"control_{name}": value for name, value in control._asdict().items()},
            "learned": is_learned,
            "predictive": bool(is_significant and (favours_high_scores or not is_learned)),
        }

    def estimate_treatment_effects(self) -> Iterator[dict[str, Any]]:
        """Yield the effect of the experimental arm in the high and in the low scorers."""
        by_centre = replace(self.endpoint, sites=self.treatment.centres[self.endpoint.rows])
        for group, members in self.scores.split_at_cutoff(by_centre).items():
            arms = self.treatment.arms[members.rows]
            # The two effects' difference has the interaction's variance, and their mean is not
            # inflated, so each takes the excess variance in proportion to the other group's size.
            other_fraction = 1 - len(arms) / len(self.endpoint.rows)
            inflation = 1 + (self._inflation - 1) * other_fraction
            [effect] = members.estimate_effects(arms[:, None], inflation)
            yield {
                "endpoint": members.name,
                "learner": self.learner,
                "group": group,
                "measure": members.measure,
                **dict(zip(("effect", "low", "high", "p"), effect.exponentiate(), strict=True)),
                "experimental_patients": members.count_patients(arms == 1),
                "control_patients": members.count_patients(arms == 0),
                "experimental_events": members.count_patients((arms == 1) & (members.y == 1)),
                "control_events": members.count_patients((arms == 0) & (members.y == 1)),
            }

    def estimate_arm_curves(self) -> Iterator[pd.DataFrame]:
        """Yield each arm's Kaplan-Meier curves, for a survival endpoint."""
        arms = self.treatment.arms[self.endpoint.rows]
        for arm, name in ((1, "experimental"), (0, "control")):
            members = self.endpoint.take(arms == arm)
            yield from estimate_curves(members, self.scores, self.learner, arm=name)

    @property
    def _inflation(self) -> float:
        return self.scores.compute_inflation(self.endpoint, self.endpoint)


def describe_interactions(tables: Mapping[str, pd.DataFrame]) -> Iterator[Note]:
    """Yield sentences on each endpoint's first learner, and on the other predictive scores."""
    interaction, effects = tables["interaction"], tables["treatment_effects"]
    is_first = ~interaction["endpoint"].duplicated()
    for row in interaction[is_first].itertuples():
        if np.isnan(row.p):
            message = (
                t"For {row.endpoint!r}, the interaction with the treatment cannot be estimated: "
                t"the score is constant, or the outcomes of an arm vary too little."
            )
        else:
            message = t"For {row.endpoint!r}, {_describe_finding(row)}"
            message += t"{_describe_effects(row, effects)}"
        yield Note("interaction", message)
    for endpoint, rows in (
        interaction[~is_first].query("predictive").groupby("endpoint", sort=False)
    ):
        yield Note(
            "other_interactions",
            t"For {endpoint!r}, these other scores interact with the treatment at p < 0.05: "
            t"{list_names(rows['learner'])}. The p-values are not adjusted for the "
            t"{len(interaction):,} tests.",
        )


def _describe_finding(row: Any) -> str:
    subject = f"the score of benefit that {row.learner} learned" if row.learned else "the score"
    finding = f"there is no clear evidence that {subject} is predictive of the treatment's effect"
    if row.predictive:
        finding = f"{subject} is predictive of the treatment's effect"
    elif row.p < _SIGNIFICANCE_LEVEL:
        finding += ", since its interaction is in the wrong direction"
    ratio = format_interval(
        *np.exp([row.estimate, row.low, row.high]), null=1, label="95% interval"
    )
    return (
        f"{finding}: each standard deviation multiplies the treatment's {row.measure} by {ratio}, "
        f"with an interaction p-value of {format_p_value(row.p)}."
    )


def _describe_effects(row: Any, effects: pd.DataFrame) -> str:
    if effects.empty:
        return ""
    effects = effects[(effects["endpoint"] == row.endpoint) & (effects["learner"] == row.learner)]
    phrases = [
        f"{format_interval(group.effect, group.low, group.high, null=1)} in {group.group} scorers"
        for group in effects.dropna(subset="effect").itertuples()
    ]
    return f" The {row.measure} is {', and '.join(phrases)}." if len(phrases) == 2 else ""


def list_treatment_caveats(treatment: Treatment, outcome: Endpoint) -> Iterator[Note]:
    """Yield the conditions under which the arms' differences are effects of the treatment."""
    yield Note(
        "randomisation",
        t"Only randomised arms support a causal reading. If {treatment.column!r} was not assigned "
        t"at random, a difference between the arms may reflect which patients were treated.",
    )
    compared = treatment.select_comparable(outcome)
    arm_counts = (
        pd.Series(treatment.arms[compared.rows]).groupby(compared.sites).transform("nunique")
    )
    if (fraction := (arm_counts == 1).mean()) > 0.5:
        yield Note(
            "arms_in_batches",
            t"{fraction:.0%} of the samples are in a technical stratum with only one arm. A "
            t"difference between the arms' measurements could then look like an interaction.",
        )
