"""Describe a computation as jobs, independently of where they run."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from typing import Any

#: Jobs, and the function that combines the list of their results into one.
type Plan = tuple[list[partial], Callable[..., Any]]


def join_plans(plans: Iterable[Plan]) -> Plan:
    """Merge `plans` into one, whose result is the list of their results.

    Job results are consumed one plan at a time, so they need not all be in memory.
    """
    plans = list(plans)

    def combine_all(job_results: Iterable) -> list:
        iterator = iter(job_results)
        return [combine(list(islice(iterator, len(jobs)))) for jobs, combine in plans]

    return [job for jobs, _ in plans for job in jobs], combine_all
