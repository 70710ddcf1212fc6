"""FloWPS: refit a learner for each patient on a window of genes and nearest neighbours."""

from importlib import import_module
from typing import Any

from flowps import _digest  # noqa: F401  (first, to record the time of this import)

__version__ = "0.3.0"

#: The module of each public name. It is imported on first use, so that `flowps --help` loads
#: neither numba nor scikit-learn.
LAZY_EXPORTS = {
    "CoreMarkers": "markers",
    "FloWPSClassifier": "classifier",
    "GeneScoreClassifier": "gene_score",
    "GeneScoreSurvival": "gene_score",
    "Model": "study.model.fitted",
    "StabilitySelector": "stability",
    "evaluate": "study.evaluation.run",
    "export": "study.export.run",
    "fit": "study.model.fit",
    "load_cohort": "cohorts",
    "loo_lattice": "lattice",
    "validate": "study.validation.run",
}
__all__ = sorted(LAZY_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in LAZY_EXPORTS:
        raise AttributeError(f"module 'flowps' has no attribute {name!r}")
    return getattr(import_module(f"flowps.{LAZY_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
