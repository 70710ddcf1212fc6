"""The plan, the candidate selections and the figure of the chapter on gene panels."""

import tomllib

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from flowps._io.files import ASSETS
from flowps.cohorts import Cohort, counts
from flowps.gene_score import GeneScoreClassifier
from flowps.gene_score.panel import reduce_weights
from flowps.gene_score.scaling import TrainingMatrix
from flowps.gene_score.weights import fit_weights
from flowps.present import add_figure_legend
from flowps.protocols.adapters import GeneScoreLearner
from flowps.study.evaluation.panel_learner import CountPanelLearner
from flowps_book import response

#: The candidates, cohorts and goal, as they were fixed before each run.
PLAN = tomllib.loads((ASSETS / "data" / "panel_plan.toml").read_text("utf-8"))
_CANDIDATE_COUNT = 500


def make_adapter(cohort: Cohort) -> GeneScoreLearner:
    """Make the gene score's adapter for a cohort as loaded; counts get reference genes."""
    if cohort.name not in response.PLAN["counts"]:
        return GeneScoreLearner(GeneScoreClassifier())
    normalisation = counts.choose_normalisation(cohort.expression, "auto", None, [])
    return CountPanelLearner(GeneScoreClassifier(), normalisation["prior"])


def fit_candidates(
    training: TrainingMatrix, y: np.ndarray, names: list[str], size: int
) -> np.ndarray:
    """Fit a row of weights for each of the plan's candidates `names`, or for "all genes"."""
    [weights], [expected] = fit_weights(training, y[None])
    contrast, by_weight = y - y.mean(), np.argsort(-np.abs(weights))
    differences = contrast @ training.values
    panels = np.zeros((len(names), len(weights)))
    for panel, name in zip(panels, names, strict=True):
        match name.split(", "):
            case ["all genes"]:
                panel[:] = weights
            case ["largest weights"]:
                panel[by_weight[:size]] = weights[by_weight[:size]]
            case ["largest differences"]:
                genes = np.argsort(-np.abs(differences))[:size]
                panel[genes] = differences[genes]
            case ["decorrelated"]:
                pool = by_weight[:_CANDIDATE_COUNT]
                genes = pool[_select_decorrelated(training.values[:, pool], weights[pool], size)]
                panel[genes] = differences[genes]
            case ["forward", penalty, *options]:
                scores = training.values @ weights
                if "corrected" in options:
                    scores -= (scores @ contrast / (contrast @ contrast) - expected) * contrast
                count = 2000 if "2000" in options else _CANDIDATE_COUNT
                [panel[:]] = reduce_weights(
                    training, y, weights, [size], count, float(penalty), scores
                )
            case _:
                raise ValueError(f"Unknown candidate {name!r}.")
    return panels


def _select_decorrelated(values: np.ndarray, weights: np.ndarray, size: int) -> list[int]:
    unit_columns = values / np.linalg.norm(values, axis=0)
    redundancy, selected = np.zeros(len(weights)), []
    for _ in range(size):
        selected.append(int(np.argmax(np.abs(weights) * (1 - redundancy))))
        redundancy = np.maximum(redundancy, (unit_columns[:, selected[-1]] @ unit_columns) ** 2)
    return selected


def plot_sizes(tests: dict[str, pd.DataFrame], margin: float) -> Figure:
    """Plot each table of `compute_paired_tests`, whose index is the panel size."""
    figure, ax = plt.subplots(figsize=(7, 3.6))
    ax.axhline(0, color="0.3", linewidth=1)
    ax.axhline(-margin, color="0.3", linewidth=1, linestyle=":", label="goal")
    for (label, rows), marker in zip(tests.items(), "os", strict=False):
        ax.plot(rows.index, rows["difference"], marker=marker, label=label)
        ax.fill_between(rows.index, rows["difference low"], rows["difference high"], alpha=0.15)
    ax.set(xscale="log", xlabel="Genes in the panel", ylabel="AUC minus that of all genes")
    ax.set_xticks(rows.index, map(str, rows.index))
    ax.minorticks_off()
    add_figure_legend(ax)
    return figure
