"""The confounder check: its steps, and its table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from flowps.cohorts import Cohort
from flowps.cohorts.read import Reading
from flowps.result import Result
from flowps.study.dataset.confounders import adjustment
from flowps.study.dataset.confounders.candidates import Candidate, find_candidates, is_confounded

_COLUMNS = ["candidate", "source", "kind", "level_count", "outcome_auc", "outcome_p", "adjusted"]
_STRATIFIED_COLUMNS = ["stratified_auc", "stratified_auc_low", "stratified_auc_high"]
#: A numeric candidate measures its technical cause with error. From this AUC, the patients who
#: overlap in it still differ in the cause, so that stratification cannot remove the confounding.
_MAX_PROXY_AUC, _MAX_PROXY_C_INDEX = 0.85, 0.7


@dataclass(frozen=True)
class ConfounderCheck:
    """The result of `check_confounders`.

    Attributes
    ----------
    table : DataFrame
        One row per candidate, the declared site first. For survival, ``censoring_p`` tests
        whether censoring depends on the candidate.
    strata : list of ndarray
        Each candidate's stratum codes, in the order of `table`.
    added_names : list of str
        The candidates that were added to the cohort's sites.
    is_inseparable : bool
        Whether the outcome is too closely tied to the technical variables to assess any model.
    """

    table: pd.DataFrame
    strata: list[np.ndarray]
    added_names: list[str]
    is_inseparable: bool

    def tabulate_stratified_aucs(self, result: Result, method: str) -> pd.DataFrame:
        """Return `table` with the held-out AUC of `result` within each candidate's strata."""
        intervals = [
            result.interval(method)
            if is_adjusted
            else replace(result, sites=adjustment.cross_strata(result.sites, strata)).interval(
                method
            )
            for is_adjusted, strata in zip(self.table["adjusted"], self.strata, strict=True)
        ]
        return self.table.join(pd.DataFrame(intervals, columns=_STRATIFIED_COLUMNS, dtype=float))


def check_confounders(
    cohort: Cohort, readings: Sequence[Reading], biological: Collection[str], *, adjust: bool = True
) -> tuple[Cohort, ConfounderCheck]:
    """Test the candidates, and stratify `cohort` by the technical ones that predict the outcome.

    Parameters
    ----------
    cohort : Cohort
        The samples of all `readings`, in order.
    readings : sequence of Reading
        The tables before pooling.
    biological : collection of str
        Names of candidates that are reported as biological, whatever the data show.
    adjust : bool, default=True
        If False, the candidates are only reported.
    """
    candidates = [
        replace(candidate, kind="biological") if candidate.name in biological else candidate
        for candidate in find_candidates(cohort, readings)
    ]
    stratified, added_names = adjustment.stratify_cohort(cohort, candidates if adjust else [])
    tests = [(cohort, candidate, candidate.name in added_names) for candidate in candidates]
    if cohort.site_column and cohort.sites is not None:
        site = Candidate(cohort.site_column, "column", "technical", cohort.sites)
        tests.insert(0, (replace(cohort, site_column=None), site, True))
    table = pd.DataFrame([_describe_candidate(*test) for test in tests], columns=_COLUMNS)
    if cohort.times is not None:
        table["censoring_p"] = [
            adjustment.compute_outcome_p(replace(tested, outcome=1 - tested.outcome), candidate)
            for tested, candidate, _ in tests
        ]
    strata = [adjustment.assign_strata(cohort, candidate) for cohort, candidate, _ in tests]
    proxies = table[table["adjusted"] & table["level_count"].isna()]
    proxy_limit = _MAX_PROXY_AUC if cohort.times is None else _MAX_PROXY_C_INDEX
    is_inseparable = is_confounded(stratified, stratified.sites) or bool(
        (proxies["outcome_auc"] >= proxy_limit).any()
    )
    return stratified, ConfounderCheck(table, strata, added_names, is_inseparable)


def _describe_candidate(cohort: Cohort, candidate: Candidate, is_adjusted: bool) -> tuple:
    return (
        candidate.name,
        candidate.source,
        candidate.kind,
        np.nan if candidate.is_numeric else len(set(candidate.values)),
        adjustment.compute_outcome_auc(cohort, candidate),
        adjustment.compute_outcome_p(cohort, candidate),
        is_adjusted,
    )
