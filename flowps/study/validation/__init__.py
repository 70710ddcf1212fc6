"""Test a fitted model on an external cohort."""

from flowps.study.validation.result import Validation

__all__ = ["Validation"]
