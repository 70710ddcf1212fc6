"""Build the tables of an evaluation from held-out results."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from flowps import metrics
from flowps.cohorts import Cohort
from flowps.cohorts.read import Reading
from flowps.learners import BASELINE
from flowps.learners.cox import PartialLikelihood
from flowps.metrics import METHODS
from flowps.protocols import NESTED
from flowps.result import Result, stack_tables
from flowps.study.evaluation.clinical import CLINICAL
from flowps.study.evaluation.cross_study import select_fold
from flowps.study.evaluation.experiment import Experiment

#: These come from a cross-validation of their own, which is nested under every protocol.
_ALWAYS_NESTED_TABLES = ("interaction", "treatment_effects", "treatment_curves")


def tabulate_summary(
    results: Mapping[str, Result], kinds: Mapping[str, str], primary: tuple[str, str]
) -> pd.DataFrame:
    """Return each result's AUC and paired differences; `primary` is a (learner, method)."""
    rows = []
    for name, result in results.items():
        for method in result.methods:
            row: dict = {"learner": name, "method": method}
            row |= _name_interval("auc", result.interval(method))
            comparators = {
                "vs_plain": (name, "plain"),
                "vs_baseline": (BASELINE, "plain"),
                "vs_primary": primary,
                "vs_clinical": (CLINICAL, "plain"),
            }
            for column, (other_name, other_method) in comparators.items():
                other, interval = results.get(other_name), (np.nan, np.nan, np.nan)
                is_same = (other_name, other_method) == (name, method)
                if other and not is_same and _are_paired(result, other):
                    interval = result.interval(method, (other, other_method))
                row |= _name_interval(column, interval)
            rows.append(row | {"primary": (name, method) == primary, "kind": kinds[name]})
    return pd.DataFrame(rows).assign(p_permutation=np.nan)


def tabulate_study_summary(
    results: Mapping[str, Result],
    kinds: Mapping[str, str],
    primary: tuple[str, str],
    studies: np.ndarray | None,
) -> pd.DataFrame:
    """Apply `tabulate_summary` to each held-out ``study``; empty if there is one table."""
    if studies is None:
        return pd.DataFrame()
    names = [name for name in results if kinds[name] != "site"]
    summaries = {
        study: tabulate_summary({n: select_fold(results[n], fold) for n in names}, kinds, primary)
        for fold, study in enumerate(pd.unique(studies))
    }
    return stack_tables(summaries, "study").drop(columns="p_permutation")


def _name_interval(column: str, interval: tuple[float, ...]) -> dict[str, float]:
    return dict(zip((column, f"{column}_low", f"{column}_high"), interval, strict=True))


def _are_paired(first: Result, second: Result) -> bool:
    """Return whether two AUCs use the same folds and the same stratification."""
    folds = [result.scores[["fold", "row"]].to_numpy() for result in (first, second)]
    return np.array_equal(*folds) and (first.sites is None) == (second.sites is None)


def tabulate_folds(results: Mapping[str, Result], cohort: Cohort) -> pd.DataFrame:
    """Return every held-out score, by sample id."""
    scores = pd.concat(result.scores.assign(learner=name) for name, result in results.items())
    scores["sample"] = cohort.outcome.index[scores["row"]]
    columns = ["sample", "outcome", "learner", "fold", *METHODS, "no_gene"]
    if cohort.times is not None:
        scores["time"] = cohort.times[scores["row"]]
        columns.insert(2, "time")
    return scores[columns].reset_index(drop=True)


def tabulate_predictions(
    folds: pd.DataFrame, learners: list[str], cohort: Cohort, studies: np.ndarray | None = None
) -> pd.DataFrame:
    """Return one row per learner and sample, in input order, averaged over the repeats."""
    aggregations = {"outcome": "first", "plain": "mean", "flowps": "mean", "no_gene": "any"}
    means = folds.groupby(["learner", "sample"]).agg(aggregations)
    order = pd.MultiIndex.from_product([learners, cohort.outcome.index], names=means.index.names)
    table = means.reindex(order).reset_index()
    table["baseline"] = table["sample"].map(means.loc[BASELINE, "plain"])
    table = table[["sample", "outcome", "learner", *METHODS, "baseline", "no_gene"]]
    if cohort.times is not None:
        table.insert(2, "time", np.tile(cohort.times, len(learners)))
    return table if studies is None else table.assign(study=np.tile(studies, len(learners)))


def tabulate_rates(results: Mapping[str, Result]) -> pd.DataFrame:
    """Return sensitivity and specificity at each B of the paper, and with equal class weights."""
    return stack_tables(
        {name: result.rates(detailed=True) for name, result in results.items()}, "learner"
    )


def tabulate_markers(top_genes: list[np.ndarray], cohort: Cohort) -> pd.DataFrame:
    """Return the fraction (``share``) of training sets that selected each gene, and its direction.

    ``effect`` is the standardised mean difference between the classes or, for survival, the log
    hazard ratio per standard deviation (Peto's one-step estimate), both within sites.
    """
    columns, counts = np.unique(np.concatenate([np.arange(0), *top_genes]), return_counts=True)
    values = cohort.expression.iloc[:, columns]
    if cohort.times is None:
        effect = _compute_mean_differences(values, cohort.y, cohort.sites)
    else:
        effect = _estimate_log_hazard_ratios(
            values, PartialLikelihood(cohort.y, cohort.times, cohort.sites)
        )
    table = pd.DataFrame({"gene": values.columns, "share": counts / max(len(top_genes), 1)})
    table = table.assign(direction=np.where(effect > 0, "higher", "lower"), effect=effect)
    return table.sort_values(["share", "effect"], key=abs, ascending=False, ignore_index=True)


def _compute_mean_differences(
    values: pd.DataFrame, y: np.ndarray, sites: np.ndarray | None
) -> np.ndarray:
    site_weights = metrics.compute_site_weights(y, sites)
    negative_mean, positive_mean = (
        values.mul(weights, axis=0).sum() / values.notna().mul(weights, axis=0).sum()
        for weights in (site_weights * (y == 0), site_weights * (y == 1))
    )
    return ((positive_mean - negative_mean) / values.std()).fillna(0).to_numpy()


def _estimate_log_hazard_ratios(values: pd.DataFrame, likelihood: PartialLikelihood) -> np.ndarray:
    z = ((values - values.mean()) / values.std()).fillna(0).to_numpy()
    information = np.array([likelihood.compute_information(gene[:, None]).item() for gene in z.T])
    return (
        likelihood.compute_null_residuals() @ z / np.where(information > 1e-8, information, np.inf)
    )


def tabulate_flow(readings: list[Reading]) -> pd.DataFrame:
    """Return the number of samples left in each table after each step of reading."""
    rows = [(reading.cohort.name, *step) for reading in readings for step in reading.flow]
    return pd.DataFrame(rows, columns=["table", "step", "samples"])


def label_tables(
    tables: Mapping[str, pd.DataFrame], experiment: Experiment, settings: Mapping[str, Any]
) -> dict[str, pd.DataFrame]:
    """Label each row with its protocol, and name the ``auc`` columns ``c_index`` for survival.

    Tables that would only describe the sites are emptied.
    """
    labelled = {}
    for name, table in tables.items():
        if settings["site_decides"] and name in ("rates", "markers"):
            table = table.iloc[:0]
        table = table.assign(protocol=settings["protocol"], optimistic=settings["optimistic"])
        if "learner" in table and not experiment.trial.protocol.folds:
            is_nested = ~table["learner"].isin(experiment.windowed_learners)
            is_nested |= name in _ALWAYS_NESTED_TABLES
            table.loc[is_nested, "protocol"] = NESTED.name
            table.loc[is_nested, "optimistic"] = experiment.data.cohort.known_preselected
        if experiment.trial.times is not None:
            table.columns = table.columns.str.replace("auc", "c_index")
        labelled[name] = table
    labelled["summary"].insert(2, "protocol", labelled["summary"].pop("protocol"))
    return labelled
