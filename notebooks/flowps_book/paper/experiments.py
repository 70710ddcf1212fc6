"""Score learners on cohorts, for the paper's Tables 1 to 5."""

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from flowps._plans import Plan, join_plans
from flowps.book.parameters import is_table_path, parse_cohort_names
from flowps.book.records import select_by_profile
from flowps.cohorts import EMBEDDED, Cohort, load_cohort
from flowps.cohorts.read import read_cohort
from flowps.errors import InputError
from flowps.jobs import Runner
from flowps.metrics import METHODS
from flowps.protocols import Learner, Protocol, Trial
from flowps.result import Result
from flowps_book.paper.agreement import has_importances
from flowps_book.paper.cohorts import rescale_extract, vary_classes

#: The maximum number of values of m and of k, for all learners or by a learner's name, with
#: ``"others"`` for the rest. None, or a missing entry, keeps the protocol's own grid.
type Steps = int | Mapping[str, int] | None


def choose_cohorts(names: str | Sequence[str] | None, profile: str) -> list[Cohort]:
    """Load the cohorts in `names`, by id or path; by default the embedded ones."""
    smoke_names = "vdv", "AML_Bull", "gse1992"
    default = select_by_profile(profile, smoke=smoke_names, quick=EMBEDDED, full=EMBEDDED)
    unique_names = dict.fromkeys(parse_cohort_names(names) if names else default)
    chosen = [_load_by_id_or_path(name) for name in unique_names]
    if len({cohort.name for cohort in chosen}) < len(chosen):
        raise InputError("Two of the cohorts have the same name. Rename one of their files.")
    return chosen


def _load_by_id_or_path(name: str) -> Cohort:
    if not is_table_path(name):
        return rescale_extract(load_cohort(name))
    reading = read_cohort(name)
    print(*reading.notes, sep="\n")
    return reading.cohort


def get_step_count(steps: Steps, learner: str) -> int | None:
    """Get the number of values of m and of k for the learner called `learner`."""
    return steps.get(learner, steps.get("others")) if isinstance(steps, Mapping) else steps


def subsample_grid(protocol: Protocol, steps: Steps, learner: str = "") -> Protocol:
    """Limit the grid of `protocol` to the `steps` of the learner called `learner`."""
    if (count := get_step_count(steps, learner)) is None:
        return protocol
    return replace(protocol, grid=replace(protocol.grid, n_m=count, n_k=count))


def make_trial(cohort: Cohort, protocol: Protocol, seed: int) -> Trial:
    """Make a `Trial`. As in the paper, a protocol that leaks counts each sample as a patient."""
    if not protocol.markers_in_fold:
        return Trial(cohort.X, cohort.y, protocol, seed=seed)
    return Trial(cohort.X, cohort.y, protocol, cohort.groups, seed, cohort.sites)


def run_trials(
    trials: Sequence[Trial],
    learners: Mapping[str, Learner],
    steps: Steps,
    runner: Runner,
    *,
    importances: bool = False,
) -> list[dict[str, Result]]:
    """Run each learner on its grid, and return each trial's results by learner.

    `importances` applies to the learners that have them, under a shared lattice.
    """
    plans = [_plan_learners(trial, learners, steps, importances) for trial in trials]
    return runner.gather(plans, threads=True)


def _plan_learners(
    trial: Trial, learners: Mapping[str, Learner], steps: Steps, importances: bool
) -> Plan:
    """Plan one batch for the learners that share a grid and the need for importances."""
    batches: dict[tuple[int | None, bool], dict[str, Learner]] = {}
    for name, learner in learners.items():
        key = get_step_count(steps, name), importances and has_importances(learner)
        batches.setdefault(key, {})[name] = learner
    jobs, combine = join_plans(
        replace(trial, protocol=subsample_grid(trial.protocol, count)).plan(
            batch, importances=with_importances
        )
        for (count, with_importances), batch in batches.items()
    )

    def merge_batches(outputs: Iterable) -> dict[str, Result]:
        results = ChainMap(*combine(outputs))
        return {name: results[name] for name in learners}

    return jobs, merge_batches


def score_learners(
    cohorts: Sequence[Cohort],
    learners: Mapping[str, Learner],
    protocol: Protocol,
    steps: Steps,
    seed: int,
    runner: Runner,
    *,
    importances: bool = False,
) -> pd.DataFrame:
    """Score each learner on each cohort, without and with FloWPS.

    Parameters
    ----------
    cohorts : sequence of Cohort
    learners : dict
        scikit-learn estimators, by name.
    protocol : Protocol
    steps : int, dict or None
        See `Steps`.
    seed : int
        Seeds the folds and the learners.
    runner : Runner
    importances : bool, default=False
        Also cache the gene importances, so that Tables 4 and 5 need no further fit.

    Returns
    -------
    DataFrame
        The table of `tabulate_scores`.
    """
    trials = [make_trial(cohort, protocol, seed) for cohort in cohorts]
    results = run_trials(trials, learners, steps, runner, importances=importances)
    return tabulate_scores(dict(zip((c.name for c in cohorts), results, strict=True)), protocol)


def compute_importances(
    cohorts: Sequence[Cohort],
    learners: Mapping[str, Mapping[str, Learner]],
    protocol: Protocol,
    steps: Steps,
    as_in_paper: bool,
    seed: int,
    runner: Runner,
) -> dict[tuple[str, str], dict[str, Result]]:
    """Compute each learner's result with its gene importances, by cohort and choice of classes.

    `learners` holds the ``"equalised"`` and the ``"unbalanced"`` learners; see `vary_classes`.
    """
    plans = {}
    for classes, cohort in vary_classes(cohorts, as_in_paper, seed):
        trial = make_trial(cohort, protocol, seed)
        plans[cohort.name, classes] = _plan_learners(trial, learners[classes], steps, True)
    return dict(zip(plans, runner.gather(plans.values(), threads=True), strict=True))


def tabulate_scores(
    results: Mapping[str, Mapping[str, Result]], protocol: Protocol
) -> pd.DataFrame:
    """Tabulate the `results` of each cohort, with a row per cohort, learner and method.

    The columns are ``auc``; ``SN`` and ``SP`` at each B, if `protocol` chooses thresholds;
    ``top ties``, the fraction of samples that share the highest score; and ``degenerate``.
    """
    rows = []
    for cohort, results_by_learner in results.items():
        for learner, result in results_by_learner.items():
            rates = result.rates()
            for method in METHODS:
                row = {"cohort": cohort, "learner": learner, "method": method}
                row_rates = {
                    f"{name} {rate.B:g}": getattr(rate, name)
                    for rate in rates[rates["method"] == method].itertuples()
                    for name in ("SN", "SP")
                }
                scores = result.scores[method]
                diagnostics = {
                    "top ties": (scores == scores.max()).mean(),
                    "degenerate": is_degenerate(result, method, protocol),
                }
                rows.append(row | {"auc": result.auc(method)} | row_rates | diagnostics)
    return pd.DataFrame(rows)


def is_degenerate(result: Result, method: str, protocol: Protocol) -> bool:
    """Return whether the scores of `method` show that the learner does not use the genes.

    Such scores are constant within each fold. Under leave-one-out they may instead follow the
    training set's majority, which is tilted against the left-out patient. That gives an AUC of 0.5
    or less even on genes that were selected with all the outcomes.
    """
    is_constant = (result.scores.groupby("fold")[method].nunique() == 1).all()
    return bool(is_constant or (not protocol.markers_in_fold and result.auc(method) <= 0.5))
