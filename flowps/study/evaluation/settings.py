"""Validate the options that `evaluate` and `fit` share, and turn them into learners and a trial."""

from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone

from flowps.cohorts import Cohort
from flowps.errors import InputError, get_option
from flowps.grid import Grid
from flowps.learners import BASELINE, DEFAULTS, GENE_SCORE, NAMED
from flowps.protocols import PROTOCOLS, Learner, Trial, adapt_learner

_MAX_SCORE_COUNT, _MAX_SEED = 250_000_000, 2**31
#: Any outcomes serve to find a learner's kind, which does not depend on them.
_ANY_OUTCOMES = np.array([0, 1])


def get_default_learners(protocol: str, reading_options: Mapping[str, Any]) -> tuple[str, ...]:
    """Return the names of `evaluate`'s default learners, given the options of `read_cohort`."""
    if reading_options.get("time") is not None and reading_options.get("horizon") is None:
        return (GENE_SCORE,)
    return (GENE_SCORE, "bnb") if protocol == "nested" else ("bnb", "svm", "rr")


def resolve_learners(learners: Any, panel_size: int | None = None) -> dict[str, Learner]:
    """Return learners by name, given a name or estimator, a list of those, or a mapping.

    `panel_size` sets ``max_genes`` of every gene score among them.
    """
    if isinstance(learners, Mapping):
        pairs = [(str(name), learner) for name, learner in learners.items()]
    else:
        learners = learners if isinstance(learners, list | tuple | Set) else [learners]
        pairs = [(_get_learner_name(learner), learner) for learner in learners]
    if not pairs:
        raise InputError("Name at least one learner.")
    resolved: dict[str, Learner] = {}
    for name, learner in pairs:
        if isinstance(learner, str):
            resolved[name] = get_option(NAMED, learner, "learner")
        elif isinstance(learner, type) or not hasattr(_get_estimator(learner), "fit"):
            raise InputError(f"A learner is a name or a scikit-learn estimator; got {learner!r}.")
        else:
            resolved[f"{name} {len(resolved) + 1}" if name in resolved else name] = learner
    if resolved.get(BASELINE, NAMED[BASELINE]) is not NAMED[BASELINE]:
        raise InputError(f"{BASELINE} is the baseline's name. Give your learner another.")
    return resolved if panel_size is None else resolved | _limit_gene_scores(resolved, panel_size)


def _limit_gene_scores(learners: Mapping[str, Learner], panel_size: int) -> dict[str, Learner]:
    """Return the gene scores among `learners`, with ``max_genes=panel_size``."""
    max_genes = validate_count(panel_size, "--panel-size", minimum=1)
    limited: dict[str, Learner] = {}
    for name, learner in learners.items():
        if learner is NAMED[GENE_SCORE]:
            limited[name] = partial(NAMED[GENE_SCORE], max_genes=max_genes)
        elif not callable(learner):
            adapter = adapt_learner(learner, _ANY_OUTCOMES)
            if adapter.kind == "gene_score":
                limited[name] = clone(adapter.estimator).set_params(max_genes=max_genes)
    if not limited:
        raise InputError(
            f"--panel-size limits the gene score, and has no effect on {', '.join(learners)}. "
            f"Remove the option, or add --learner {GENE_SCORE}."
        )
    return limited


def _get_estimator(learner: Any) -> Any:
    return learner if callable(learner) else adapt_learner(learner, _ANY_OUTCOMES).estimator


def _get_learner_name(learner: Any) -> str:
    if isinstance(learner, str):
        return learner
    estimator = _get_estimator(learner)
    return type(estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator).__name__


def validate_count(value: Any, option: str, maximum: float = np.inf, *, minimum: int = 0) -> int:
    """Return `value` as an int, or raise InputError unless it is a whole number within range."""
    if not isinstance(value, Integral) or not minimum <= int(value) <= maximum:
        limit = "up" if np.isinf(maximum) else f"to {maximum:,}"
        raise InputError(f"{option} takes a whole number from {minimum} {limit}; got {value!r}.")
    return int(value)


def make_trial(
    cohort: Cohort,
    learners: Mapping[str, Learner] | Collection[str],
    protocol: str = "nested",
    markers: int | str | None = None,
    m: Sequence[int] | None = None,
    k: Sequence[int] | None = None,
    confidence: float | None = None,
    seed: int = 0,
) -> Trial:
    """Validate the options of `flowps.evaluate`, and return the trial that they describe.

    An option that is None keeps the protocol's value.
    """
    preset = get_option(PROTOCOLS, protocol, "protocol")
    if not isinstance(learners, Mapping):
        learners = resolve_learners(list(learners))
    trial = Trial(
        cohort.X, cohort.y, preset, cohort.groups, 0, cohort.sites, cohort.weights, cohort.times
    )
    trial.validate_learners(learners)
    window_options = {"--markers": markers, "--m": m, "--k": k, "--confidence": confidence}
    window_options["--protocol"] = None if protocol == "nested" else protocol
    if not any(adapt_learner(learner, cohort.y).uses_windows for learner in learners.values()):
        _validate_unused_options(window_options, learners)
    if markers not in (None, "all") and not (str(markers).isdecimal() and int(str(markers)) > 0):
        raise InputError(f"--markers takes a number from 1 up, or 'all'; got {markers!r}.")
    if confidence is not None and not 0 <= confidence <= 1:
        raise InputError(f"--confidence lies between 0 and 1; got {confidence}.")
    min_k = DEFAULTS["knn"].n_neighbors if "knn" in learners else 1
    switches = replace(
        preset,
        n_top=None if markers == "all" else int(markers or preset.n_top or 0),
        grid=_make_grid(preset.grid, m, k, min_k, len(cohort.y), int(preset.shared_lattice)),
        confidence=preset.confidence if confidence is None else float(confidence),
    )
    return replace(trial, protocol=switches, seed=validate_count(seed, "--seed", _MAX_SEED))


def _validate_unused_options(options: Mapping[str, Any], learners: Collection[str]) -> None:
    if unused := [option for option, value in options.items() if value is not None]:
        raise InputError(
            f"{', '.join(unused)}: no effect on {', '.join(learners)}, which is not fitted in "
            f"windows. Remove the option, or choose a --learner from: {', '.join(DEFAULTS)}."
        )


def _make_grid(
    default: Grid,
    m: Sequence[int] | None,
    k: Sequence[int] | None,
    min_k: int,
    sample_count: int,
    left_out_count: int,
) -> Grid:
    """Return the `default` grid with the requested values, if they are valid and fit in memory."""
    if k is not None and not (len(k) and min_k <= min(k) <= sample_count):
        raise InputError(f"--k must start between {min_k} and the {sample_count} samples; got {k}.")
    if m is not None and not (len(m) and 0 <= min(m) <= max(m) <= sample_count):
        raise InputError(f"--m must lie between 0 and the {sample_count} samples; got {m}.")
    m_values = None if m is None else np.asarray(m)
    # Every k beyond the training size is the same window.
    k_values = None if k is None else np.minimum(k, sample_count - left_out_count)
    m_count = (default.n_m or sample_count // 2) if m is None else len(m)
    k_count = (default.n_k or sample_count) if k_values is None else len(np.unique(k_values))
    if m_count * k_count * sample_count > _MAX_SCORE_COUNT:
        raise InputError(
            f"Up to {m_count:,} values of m by {k_count:,} of k by {sample_count:,} samples "
            f"exceeds the limit of {_MAX_SCORE_COUNT:,} scores, which take about 10 GB. Narrow "
            "the grid with --m and --k."
        )
    return replace(default, m_values=m_values, k_values=k_values)
