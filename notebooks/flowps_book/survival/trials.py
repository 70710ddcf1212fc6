"""Synthetic randomised trials, on which the test for a marker of benefit is calibrated.

A latent standard normal marker drives 20 of 500 genes, each with a correlation of 0.71. Effects
are log odds ratios of response; a log hazard ratio is minus half as large, which carries about the
same information.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from flowps.cohorts import Cohort
from flowps.learners import GENE_SCORE, get_learners
from flowps.protocols import Trial
from flowps.study.analyses.endpoint import Endpoint
from flowps.study.analyses.interaction import ArmComparison
from flowps.study.analyses.treatment import read_treatment
from flowps.study.evaluation.benefit import plan_benefit_scores

PATIENT_COUNT, GENE_COUNT, MARKER_GENE_COUNT = 400, 500, 20
OUTCOME_KINDS = "response", "survival"
_BASELINE_LOG_ODDS, _MAX_FOLLOW_UP = -0.7, 4.0


class Scenario(NamedTuple):
    """The effects in a synthetic trial.

    Attributes
    ----------
    prognosis : float
        The effect of one standard deviation of the marker, in both arms.
    benefit : float
        Its additional effect in the experimental arm.
    treatment : float
        The effect of the experimental arm at the marker's mean.
    experimental_fraction : float
        The probability of the experimental arm.
    """

    prognosis: float = 0.0
    benefit: float = 0.0
    treatment: float = 0.0
    experimental_fraction: float = 0.5


SCENARIOS = {
    "no marker": Scenario(),
    "prognostic": Scenario(prognosis=0.75),
    "strongly prognostic, effective treatment": Scenario(prognosis=2.0, treatment=1.0),
    "strongly prognostic, effective treatment, 3:1 arms": Scenario(2.0, 0.0, 1.0, 0.75),
    "moderate benefit": Scenario(benefit=1.0),
    "strong benefit": Scenario(benefit=1.5),
}


def make_trial_cohort(scenario: Scenario, outcome_kind: str, seed: int) -> Cohort:
    """Draw a trial whose ``arm`` is "experimental" or "control"."""
    rng = np.random.default_rng(seed)
    marker = rng.normal(size=PATIENT_COUNT)
    values = rng.normal(size=(PATIENT_COUNT, GENE_COUNT))
    values[:, :MARKER_GENE_COUNT] = (values[:, :MARKER_GENE_COUNT] + marker[:, None]) / np.sqrt(2)
    is_treated = rng.random(PATIENT_COUNT) < scenario.experimental_fraction
    effect = scenario.prognosis * marker
    effect += is_treated * (scenario.treatment + scenario.benefit * marker)
    if outcome_kind == "response":
        y, times = rng.random(PATIENT_COUNT) < expit(_BASELINE_LOG_ODDS + effect), None
    else:
        event_times = rng.exponential(np.exp(effect / 2))
        times = np.minimum(event_times, rng.uniform(0, _MAX_FOLLOW_UP, PATIENT_COUNT))
        y = times == event_times
    outcome = pd.Series(y.astype(int), name="response" if times is None else "event")
    samples = pd.DataFrame({"arm": np.where(is_treated, "experimental", "control")})
    return Cohort("synthetic trial", pd.DataFrame(values), outcome, samples, "table", times=times)


def simulate_interaction(
    scenario: str, outcome_kind: str, seed: int, learner: str = GENE_SCORE
) -> dict:
    """Return the row of ``interaction.csv`` for one trial of ``SCENARIOS[scenario]``.

    These are the steps of `flowps.evaluate` with ``treatment="arm=experimental"``, without the
    reader and the models of the outcome.
    """
    cohort = make_trial_cohort(SCENARIOS[scenario], outcome_kind, seed)
    endpoint = Endpoint.from_cohort(cohort, outcome_kind)
    treatment = read_treatment("arm=experimental", cohort.samples, None, [endpoint], [])
    trial = Trial(cohort.X, cohort.y, times=cohort.times)
    jobs, combine = plan_benefit_scores(
        trial, get_learners([learner]), trial.make_outer_splits(), treatment, endpoint
    )
    scores = combine([job() for job in jobs])[learner]
    return ArmComparison(treatment, endpoint, learner, scores).test_interaction()
