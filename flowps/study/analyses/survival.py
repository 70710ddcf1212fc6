"""Judge held-out scores by survival: hazard ratios, the C-index and Kaplan-Meier curves."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from flowps.formatting import format_interval, format_p_value
from flowps.notes import Note
from flowps.study.analyses.design import Design
from flowps.study.analyses.endpoint import NO_EFFECT_ESTIMATE, Endpoint
from flowps.study.analyses.scores import HeldOutScores
from flowps.survival_models import compute_log_rank, estimate_kaplan_meier

#: Categories with fewer samples are merged, since a level without events has no estimate.
_MIN_CATEGORY_SIZE = 5
#: The score of this learner is a function of the covariates, so it cannot be adjusted for them.
_COVARIATE_MODEL = "clinical"


def tabulate_survival(design: Design, scores: Mapping[str, HeldOutScores]) -> pd.DataFrame:
    """Return a row for each survival endpoint and learner."""
    return pd.DataFrame(
        {"endpoint": endpoint.name, "learner": name}
        | _measure_scores(design, endpoint, name, scores[name])
        for endpoint in design.endpoints
        if endpoint.times is not None
        for name in scores
    )


def _measure_scores(
    design: Design, endpoint: Endpoint, learner: str, scores: HeldOutScores
) -> dict[str, Any]:
    z_scores = scores.standardise(endpoint)[:, None]
    inflation = scores.compute_inflation(endpoint, design.outcome)
    [alone], adjusted = endpoint.estimate_effects(z_scores, inflation), NO_EFFECT_ESTIMATE
    if not design.covariates.empty and learner != _COVARIATE_MODEL:
        terms = np.hstack([_encode_covariates(design.covariates.iloc[endpoint.rows]), z_scores])
        adjusted = endpoint.estimate_effects(terms, inflation)[-1]
    c_index = scores.outcome_interval if endpoint is design.outcome else None
    sign = 1 if design.outcome.is_adverse else -1
    c_index = c_index or scores.estimate_discrimination(endpoint, inflation, sign)
    ratio_columns = "hazard_ratio", "low", "high", "p"
    return {
        "patients": endpoint.count_patients(),
        "events": endpoint.count_patients(endpoint.y == 1),
        **dict(zip(ratio_columns, alone.exponentiate(), strict=True)),
        **{f"adjusted_{c}": v for c, v in zip(ratio_columns, adjusted.exponentiate(), strict=True)},
        **dict(zip(("c_index", "c_index_low", "c_index_high"), c_index, strict=True)),
        "higher_is_risk": design.outcome.is_adverse,
        "log_rank_p": _compute_log_rank_p(endpoint, scores, inflation),
    }


def _encode_covariates(covariates: pd.DataFrame) -> np.ndarray:
    """Return z-scores and category indicators. A missing value is a category of its own."""
    terms = []
    for _, column in covariates.items():
        if column.dtype.kind in "fiu":
            terms.append(((column - column.mean()) / column.std()).fillna(0).to_numpy())
            column = column.isna()
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        counts = np.bincount(codes)
        counts[counts.argmax()] = 0  # the reference category, which the rare ones join
        terms += [codes == code for code in np.flatnonzero(counts >= _MIN_CATEGORY_SIZE)]
    return np.array(terms, float).reshape(-1, len(covariates)).T


def _compute_log_rank_p(endpoint: Endpoint, scores: HeldOutScores, inflation: float) -> float:
    """Compare the high and the low scorers within sites, by one sample of each patient."""
    if scores.is_high is None:
        return np.nan
    endpoint = _select_first_samples(endpoint.take(~np.isnan(scores.is_high[endpoint.rows])))
    assert endpoint.times is not None
    is_high = scores.is_high[endpoint.rows]
    statistic, _ = compute_log_rank(endpoint.times, endpoint.y, is_high, endpoint.sites)
    return float(chdtrc(1, statistic / inflation))


def _select_first_samples(endpoint: Endpoint) -> Endpoint:
    return endpoint.take(~pd.Index(endpoint.patients).duplicated())


def estimate_curves(
    endpoint: Endpoint, scores: HeldOutScores, learner: str, **labels: str
) -> Iterator[pd.DataFrame]:
    """Yield the Kaplan-Meier curves of the high and the low scorers, with `labels` as columns.

    A patient with several samples counts once, in the group of the first.
    """
    for group, members in scores.split_at_cutoff(_select_first_samples(endpoint)).items():
        if members.times is not None:
            curve = estimate_kaplan_meier(members.times, members.y)
            keys = {"endpoint": endpoint.name, "learner": learner, "group": group, **labels}
            yield pd.DataFrame({**keys, "patients": len(members.y), **curve})


def describe_survival(survival: pd.DataFrame) -> Iterator[Note]:
    """Yield a sentence on the first learner for each endpoint of a `tabulate_survival` table."""
    for row in survival.drop_duplicates("endpoint").itertuples():
        if np.isnan(row.hazard_ratio):
            yield Note("survival", t"For {row.endpoint!r}, the hazard ratio cannot be estimated.")
            continue
        finding = "is not clearly associated with the hazard"
        if row.p < 0.05:
            finding = f"is associated with a {'higher' if row.hazard_ratio > 1 else 'lower'} hazard"
            if (row.hazard_ratio > 1) != row.higher_is_risk:
                finding += ", contrary to its direction"
        ratio = format_interval(row.hazard_ratio, row.low, row.high, null=1, label="95% interval")
        message = (
            t"For {row.endpoint!r}, a higher score {finding}: the hazard ratio per standard "
            t"deviation is {ratio}, with a p-value of {format_p_value(row.p)}"
        )
        if not np.isnan(row.adjusted_hazard_ratio):
            adjusted = row.adjusted_hazard_ratio, row.adjusted_low, row.adjusted_high
            message += t". Adjusted for the covariates, it is {format_interval(*adjusted, null=1)}"
        yield Note("survival", message + t".")
