"""The audit's figures."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from flowps.present import METHOD_COLOURS, add_figure_legend
from flowps_book.paired import INTERVAL_COLUMNS
from flowps_book.words import get_display_name

_MARKERS = {"response": "o", "prognosis": "x"}


def plot_gain_by_protocol(
    cohort_gains: pd.DataFrame, outcomes: pd.Series, tests: pd.DataFrame, titles: dict[str, str]
) -> Figure:
    """Plot each cohort's gain from FloWPS, and the mean in `tests`, at the steps in `titles`."""
    figure, ax = plt.subplots(figsize=(5.5, 3.4))
    for position, step in enumerate(titles):
        for outcome, gains in cohort_gains[step].groupby(outcomes, sort=False):
            x, marker = position + np.linspace(-0.3, -0.02, len(gains)), _MARKERS[outcome]
            ax.scatter(x, gains, 16, color="0.6", marker=marker, label=f"{outcome} cohort")
        mean, low, high = tests.loc[step, INTERVAL_COLUMNS]
        style = {"fmt": "o", "color": METHOD_COLOURS["flowps"], "linewidth": 2.5, "markersize": 8}
        ax.errorbar(position + 0.08, mean, (high - low) / 2, label="mean, 95% interval", **style)
        ax.text(position + 0.14, mean, f"{mean:+z.3f}", va="bottom", weight="bold", size="large")
    ax.axhline(0, color="0.2", linewidth=0.8)
    ax.set_xticks(range(len(titles)), titles.values())
    ax.set(xlim=(-0.5, len(titles) - 0.5), ylabel="gain in AUC from FloWPS")
    ax.grid(False, axis="x")
    add_figure_legend(ax)
    return figure


def plot_auc_by_step(true: pd.DataFrame, shuffled: pd.DataFrame) -> Figure:
    """Plot the mean AUC at each step on true and shuffled outcomes, by type of outcome."""
    outcomes = true.index.unique("cohorts").drop("all", errors="ignore")
    figure, [axes] = plt.subplots(1, len(outcomes), sharey=True, squeeze=False)
    for ax, outcome in zip(axes, outcomes, strict=True):
        for means, labels, line_style in ((true, "true", "-"), (shuffled, "shuffled", ":")):
            for method, marker in (("plain", "o"), ("flowps", "s")):
                label, aucs = f"{get_display_name(method)}, {labels}", means.loc[outcome][method]
                ax.plot(aucs, line_style, marker=marker, color=METHOD_COLOURS[method], label=label)
        ax.axhline(0.5, color="0.4", linewidth=0.8)
        ax.set_title(outcome.capitalize())
        ax.tick_params(axis="x", rotation=30)
    axes[0].set_ylabel("mean AUC")
    add_figure_legend(axes[0])
    return figure


def plot_gain_map(gains: pd.DataFrame) -> Figure:
    """Plot the gain by scenario, learner and cohort size. A star marks an interval without 0."""
    learners = gains.index.unique("learner")
    row_count = (len(learners) + 1) // 2
    figure, grid = plt.subplots(row_count, 2, figsize=(7, 2.5 * row_count), sharey=True)
    axes = grid.ravel()[: len(learners)]
    grid.flat[-1].set_visible(grid.size == len(learners))
    points = 100 * gains["difference"]
    stars = np.where(gains["difference low"] * gains["difference high"] > 0, "*", "")
    cells = pd.DataFrame({"gain": points, "text": points.map("{:z.0f}".format) + stars})
    style = {"fmt": "", "vmin": -30, "vmax": 30, "cmap": "RdBu", "cbar": False}
    for ax, name in zip(axes, learners, strict=True):
        panel = cells.xs(name, level="learner").unstack().loc[gains.index.unique("scenario")]
        sns.heatmap(panel["gain"], annot=panel["text"], ax=ax, **style)
        ax.set(title=get_display_name(name), ylabel="")
    figure.colorbar(ax.collections[0], ax=axes, label="gain in AUC × 100")
    return figure
