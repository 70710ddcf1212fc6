"""Record what an evaluation was run on, and with which settings."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from flowps._io.files import get_versions
from flowps.learners import BASELINE, NAMED, describe_learner
from flowps.protocols import NESTED
from flowps.study.analyses import Design
from flowps.study.dataset.load import StudyData
from flowps.study.evaluation import verdict
from flowps.study.evaluation.experiment import Experiment


def record_data_settings(
    data: StudyData, design: Design, reading_options: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the settings that describe the cohort, its outcome and its other endpoints."""
    cohort, first = data.cohort, data.readings[0]
    site = first.cohort.site_column
    return {
        "cohort": cohort.name,
        "outcome": first.outcome,
        "outcome_kind": "binary" if cohort.times is None else "survival",
        "time": first.time,
        "positive": first.positive,
        "negative": first.negative,
        "genes": cohort.expression.shape[1],
        "patient_count": len(set(cohort.patients)),
        "normalisation": [reading.normalisation["method"] for reading in data.readings],
        "covariates": list(data.covariates),
        "named_columns": [
            *data.covariates,
            *design.columns,
            *([first.time] if first.time else []),
            *([site] if site and reading_options.get("site") else []),
        ],
        "site": cohort.site_column,
        "site_decides": data.confounders.is_inseparable,
        "missing": bool(np.isnan(cohort.X.sum())),
        "grouped": cohort.groups is not None,
        "horizon": reading_options.get("horizon"),
        "censoring_weighted": cohort.censoring_weights is not None,
        **design.settings,
        "sha256": cohort.digest,
        "versions": get_versions(),
    }


def record_method_settings(experiment: Experiment) -> dict[str, Any]:
    """Return the settings that describe the learners and the protocol."""
    trial, adapters = experiment.trial, experiment.adapters
    described = experiment.learners | {BASELINE: NAMED[BASELINE]}
    protocol, repeat_count = trial.protocol, 1 if experiment.data.pooled else NESTED.repeats
    return {
        "primary": experiment.primary,
        "primary_method": experiment.primary_method,
        "learners": {name: " ".join(repr(a.estimator).split()) for name, a in adapters.items()},
        "learner_kinds": {name: adapter.kind for name, adapter in adapters.items()},
        "learner_descriptions": {
            name: describe_learner(item, is_survival=trial.times is not None)
            for name, item in described.items()
        },
        "clinical_model": "additive",
        "protocol": protocol.name,
        "optimistic": bool(verdict.describe_leakage(trial, experiment.data.cohort)),
        "folds": len(experiment.nested_splits) // repeat_count,
        "repeats": repeat_count,
        "markers": str(protocol.n_top or "all"),
        "m": _format_grid_values(protocol.grid.m_values),
        "k": _format_grid_values(protocol.grid.k_values),
        "confidence": protocol.confidence,
        "thresholds": protocol.tau,
        "auc_interval": "newcombe",
        "pooled_interval": "hartung-knapp",
        "seed": trial.seed,
    }


def list_input_paths(*inputs: Any) -> list[str | PathLike]:
    """Return the inputs that may be paths, with lists flattened."""
    groups = (value if isinstance(value, list | tuple) else [value] for value in inputs)
    return [item for group in groups for item in group if isinstance(item, str | PathLike)]


def _format_grid_values(values: ArrayLike | None) -> str:
    """Format the values of m or k.

    >>> _format_grid_values((1, 13)), _format_grid_values(range(1, 14))
    ('1, 13', '1 to 13')
    """
    if values is None:
        return "default"
    distinct = np.unique(values).tolist()
    if len(distinct) > 2 and distinct[-1] - distinct[0] == len(distinct) - 1:
        return f"{distinct[0]} to {distinct[-1]}"
    return ", ".join(map(str, distinct))
