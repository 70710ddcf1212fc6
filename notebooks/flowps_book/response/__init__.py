"""What predicts response: the selection of the gene score, and its comparison with other models."""

import tomllib

from flowps._io.files import ASSETS

#: The candidates, the development cohorts and the goal, as they were fixed before each run.
PLAN = tomllib.loads((ASSETS / "data" / "response_plan.toml").read_text("utf-8"))
#: The held-out cohorts and their analysis, as they were fixed before the run.
HELD_OUT_PLAN = tomllib.loads((ASSETS / "data" / "held_out_plan.toml").read_text("utf-8"))
