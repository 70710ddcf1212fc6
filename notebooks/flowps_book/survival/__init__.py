"""Survival and treatment benefit: the choice of the score, its comparators and its error rates."""

import tomllib

from flowps._io.files import ASSETS

#: The candidates, cohorts, trials and goal, as they were fixed before the run.
PLAN = tomllib.loads((ASSETS / "data" / "survival_plan.toml").read_text("utf-8"))
