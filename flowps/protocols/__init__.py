"""Protocols that compute a held-out score for every patient of a cohort."""

from flowps.protocols.adapters import AllGenes, Learner, LearnerAdapter, adapt_learner
from flowps.protocols.presets import DESCRIBED, NESTED, PROTOCOLS, PUBLISHED, Protocol
from flowps.protocols.trial import Trial

__all__ = [
    "DESCRIBED",
    "NESTED",
    "PROTOCOLS",
    "PUBLISHED",
    "AllGenes",
    "Learner",
    "LearnerAdapter",
    "Protocol",
    "Trial",
    "adapt_learner",
]
