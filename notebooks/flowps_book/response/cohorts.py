"""The cohorts of the comparison, prepared as the plans specify."""

from dataclasses import replace

import pandas as pd

from flowps.cohorts import Cohort
from flowps.protocols import NESTED, Trial
from flowps_book.audit.inputs import normalise, normalise_counts
from flowps_book.response import HELD_OUT_PLAN, PLAN

#: The comparison reports AUCs only, so it selects no threshold.
PROTOCOL = replace(NESTED, tau=None)
#: The ``role`` of each cohort, and whether its ``outcome`` is response or prognosis.
DESIGN = pd.DataFrame(
    [
        *((name, "held-out", "response") for name in HELD_OUT_PLAN["cohorts"]),
        *((name, "suspect", "response") for name in HELD_OUT_PLAN["suspect"]),
        *(
            (name, role, outcome)
            for role, outcomes in PLAN["cohorts"].items()
            for outcome, names in outcomes.items()
            for name in names
        ),
    ],
    columns=["cohort", "role", "outcome"],
).set_index("cohort")


def list_cohort_ids(*roles: str) -> list[str]:
    """List the ids of the cohorts that have any of `roles`, in the order of the plans."""
    return list(DESIGN.index[DESIGN["role"].isin(roles)])


def prepare_cohort(cohort: Cohort) -> Cohort:
    """Remove the samples that the held-out plan lists, and normalise counts and unlogged values."""
    excluded_ids = [
        sample_id
        for key in ("shared_samples", "repeated_samples")
        for sample_id in HELD_OUT_PLAN[key].get(cohort.name, ())
    ]
    cohort = cohort.take(~cohort.outcome.index.isin(excluded_ids))
    is_unlogged = cohort.name in HELD_OUT_PLAN["unlogged"]
    return normalise(cohort) if is_unlogged else normalise_counts(cohort)


def make_trial(cohort: Cohort, seed: int) -> Trial:
    """Make the trial on whose folds every model of the comparison is scored."""
    cohort = prepare_cohort(cohort)
    return Trial(cohort.X, cohort.y, PROTOCOL, cohort.groups, seed)
