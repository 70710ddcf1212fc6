"""Cohorts: embedded, fetched, or read from a user's files."""

from flowps.cohorts.cohort import Cohort
from flowps.cohorts.embedded import EMBEDDED
from flowps.cohorts.registry import PaperCohort, list_cohorts, load_cohort, paper_cohorts

__all__ = ["EMBEDDED", "Cohort", "PaperCohort", "list_cohorts", "load_cohort", "paper_cohorts"]
