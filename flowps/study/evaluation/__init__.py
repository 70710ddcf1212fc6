"""Cross-validate learners on a cohort and compare them."""

from flowps.study.evaluation.result import Evaluation

__all__ = ["Evaluation"]
