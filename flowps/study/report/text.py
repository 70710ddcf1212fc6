"""Format the names and numbers of a report."""

from collections.abc import Iterable
from typing import Any

_COMPARATOR_DESCRIPTIONS = {
    "ridge-all": "ridge regression on all genes",
    "clinical": "the covariates alone",
    "clinical+genes": "covariates and gene score",
    "site": "the stratum alone",
}


def format_class_names(settings: dict[str, Any]) -> dict[int, str]:
    """Name each class. A label such as 1, R or True is prefixed with the outcome column."""
    if settings.get("outcome_kind") == "survival":
        return {1: "event", 0: "censored"}
    labels = {1: settings["positive"], 0: settings["negative"]}
    needs_prefix = min(map(len, labels.values())) < 4 or labels[1].lower() == "true"
    prefix = f"{settings['outcome']} = " if needs_prefix else ""
    return {outcome: prefix + label for outcome, label in labels.items()}


def format_model_name(learner: str, method: str, settings: dict[str, Any]) -> str:
    """Name a row of the summary as the verdict does."""
    if settings["learner_kinds"].get(learner) == "gene_score":
        return learner if method == "flowps" else f"{learner} without trimming"
    return f"{learner} with FloWPS" if method == "flowps" else learner


def describe_model(name: str, settings: dict[str, Any]) -> str:
    """Return the full name of a row of the summary; empty for a user-defined learner."""
    if name in settings["learner_descriptions"]:
        return settings["learner_descriptions"][name]
    return _COMPARATOR_DESCRIPTIONS.get(name, "known signature")


def join_words(items: Iterable[object]) -> str:
    """Join items with commas and a final "and".

    >>> join_words(["age", "sex", "stage"])
    'age, sex and stage'
    """
    *leading, last = map(str, items)
    return f"{', '.join(leading)} and {last}" if leading else last
