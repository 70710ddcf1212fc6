"""The named learners: the paper's seven, the gene score and the whole pipelines."""

from flowps.learners.registry import (
    BASELINE,
    BEST,
    DEFAULTS,
    DESCRIPTIONS,
    GENE_SCORE,
    NAMED,
    WHOLE,
    describe_learner,
    fit_scorer,
    get_learners,
    make_learner,
)

__all__ = [
    "BASELINE",
    "BEST",
    "DEFAULTS",
    "DESCRIPTIONS",
    "GENE_SCORE",
    "NAMED",
    "WHOLE",
    "describe_learner",
    "fit_scorer",
    "get_learners",
    "make_learner",
]
