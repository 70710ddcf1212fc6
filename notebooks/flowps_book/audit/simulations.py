"""Synthetic cohorts on which a local method might help, each with a synthetic test set."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from flowps.protocols import Learner, Protocol, Trial
from flowps.result import tabulate_aucs

GENE_COUNT, TEST_SIZE = 10, 300
SCENARIOS = {
    "global order": "Four of ten genes shift with the outcome.",
    "outliers": "The same, with 5% of all values replaced by outliers.",
    "local order": "The class boundary is a sine wave in two genes; eight more are noise.",
    "opposite subtypes": "Three genes mark two subtypes; four have opposite effects in them.",
    "subtypes in 2,000 genes": "The same among 2,000 genes, so that markers must be selected.",
}


def simulate(scenario: str, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Simulate `size` patients of one of the `SCENARIOS`. The informative genes come first."""
    X = rng.normal(size=(size, 2000 if "2,000" in scenario else GENE_COUNT))
    y = np.arange(size) % 2
    sign = (2 * y - 1)[:, None]
    if scenario == "local order":
        X[:, :2] = rng.uniform(-6, 6, (size, 2))
        y = (X[:, 1] + rng.normal(size=size) > 5 * np.sin(X[:, 0] * np.pi / 3)).astype(int)
    elif "subtypes" in scenario:
        subtype = rng.choice([-1, 1], (size, 1))
        X[:, :4] += 0.5 * sign * subtype
        X[:, 4:7] += 2 * subtype
    else:
        X[:, :4] += 0.5 * sign
    if scenario == "outliers":
        X = np.where(rng.random(X.shape) < 0.05, rng.normal(scale=15, size=X.shape), X)
    return X, y


def score_scenario(
    scenario: str,
    train_size: int,
    seed: list[int],
    learners: Mapping[str, Learner],
    protocol: Protocol,
    gene_count: int | None = None,
) -> pd.DataFrame:
    """Fit on `train_size` patients, and tabulate the AUCs on `TEST_SIZE` others.

    Only the first `gene_count` genes are used. Markers are selected if there are over `GENE_COUNT`.
    """
    X, y = simulate(scenario, train_size + TEST_SIZE, np.random.default_rng(seed))
    trial = Trial(X[:, :gene_count], y, protocol)
    if trial.X.shape[1] <= GENE_COUNT:
        trial = trial.replace_protocol(n_top=None)
    split = np.arange(train_size), train_size + np.arange(TEST_SIZE)
    return tabulate_aucs(trial.run(learners, splits=[split]))
