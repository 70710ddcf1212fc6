"""Repeat Tables 1 to 3 under every combination of the choices that the paper leaves open."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from flowps._io.files import ASSETS
from flowps.cohorts import Cohort
from flowps.jobs import Runner
from flowps.protocols import PUBLISHED, Learner, Trial
from flowps_book.paper.cohorts import is_logged
from flowps_book.paper.experiments import run_trials, tabulate_scores
from flowps_book.paper.tables import RATES

PLAN = tomllib.loads((ASSETS / "data" / "paper" / "plan.toml").read_text("utf-8"))
CHOICES = ["n_top", "scale", "marker_selection", "draw"]
_BEFORE, _NOT_EQUALISED = "before equalising", "not equalised"


def _make_variants(
    cohort: Cohort, plan: Mapping[str, Any], equalise: bool
) -> Iterator[tuple[tuple, Trial]]:
    """Yield each combination of `CHOICES`, with a trial that holds only its core markers."""
    whole = Trial(cohort.X, cohort.y, PUBLISHED)
    whole_markers = {
        n_top: whole.replace_protocol(n_top=n_top).select_markers() for n_top in plan["n_top"]
    }
    orders = plan["marker_selection"] if equalise else [_NOT_EQUALISED]
    for draw in range(plan["draw_count"] if equalise else 1):
        drawn = cohort.equalised(draw) if equalise else cohort
        rows = cohort.outcome.index.get_indexer(drawn.outcome.index)
        for n_top, order in product(plan["n_top"], orders):
            markers = whole_markers[n_top]
            if order not in (_BEFORE, _NOT_EQUALISED):
                markers = whole.replace_protocol(n_top=n_top).select_markers(rows)
            logged = whole.X[np.ix_(rows, markers)]  # markers depend on ranks, not on the scale
            for scale in plan["scale"]:
                values = np.exp2(logged) if scale == "linear" and is_logged(cohort) else logged
                trial = Trial(values, drawn.y, PUBLISHED, seed=draw).replace_protocol(n_top=None)
                yield (n_top, scale, order, draw), trial


def vary_choices(
    cohorts: Sequence[Cohort],
    learners: Mapping[str, Learner],
    plan: Mapping[str, Any],
    runner: Runner,
    *,
    equalise: bool,
) -> pd.DataFrame:
    """Compute one of Tables 1 to 3 for each combination of choices.

    Parameters
    ----------
    cohorts : sequence of Cohort
    learners : dict
        scikit-learn estimators, by name.
    plan : dict
        The ``open_choices`` table of ``data/paper/plan.toml``.
    runner : Runner
    equalise : bool
        Whether to equalise the classes. If not, the draw and the order of selection do not apply.

    Returns
    -------
    DataFrame
        For each combination of `CHOICES` and each ``learner``, the medians over the cohorts of
        the number of ``markers``, the ``plain`` and ``flowps`` AUC, and the `RATES` with FloWPS.
    """
    variants: dict[tuple, dict[str, Trial]] = {}
    for cohort in cohorts:
        for choices, trial in _make_variants(cohort, plan, equalise):
            variants.setdefault(choices, {})[cohort.name] = trial
    fast = {name: learners[name] for name in learners if name not in plan["first_draw_only"]}
    tables = {}
    for choices, trials in variants.items():
        if selected := (fast if choices[-1] else learners):
            results = run_trials(list(trials.values()), selected, plan["steps"], runner)
            scores = tabulate_scores(dict(zip(trials, results, strict=True)), PUBLISHED)
            aucs = scores.pivot_table("auc", "learner", "method", "median", sort=False)
            rates = scores[scores["method"] == "flowps"].groupby("learner")[RATES].median()
            marker_count = np.median([trial.X.shape[1] for trial in trials.values()])
            tables[choices] = aucs.join(rates).assign(markers=marker_count)
    return pd.concat(tables, names=CHOICES).reset_index()
