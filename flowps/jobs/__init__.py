"""Execute jobs in parallel and cache their results."""

from flowps.jobs.runner import Runner

__all__ = ["Runner"]
