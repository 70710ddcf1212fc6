"""Analyses of held-out scores that `evaluate` and `validate` share."""

from flowps.study.analyses.design import AnalysisOptions, Design, read_design
from flowps.study.analyses.run import Analyses, run_analyses
from flowps.study.analyses.sample_size import describe_sample_size
from flowps.study.analyses.scores import HeldOutScores

__all__ = [
    "Analyses",
    "AnalysisOptions",
    "Design",
    "HeldOutScores",
    "describe_sample_size",
    "read_design",
    "run_analyses",
]
