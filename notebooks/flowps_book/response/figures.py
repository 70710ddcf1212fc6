"""The figures of the chapter on response."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from flowps.present import METHOD_COLOURS, add_figure_legend


def plot_differences(summaries: Mapping[str, pd.DataFrame], goals: pd.Series) -> Figure:
    """Plot the gene score's difference from each comparator in `goals`, in a panel per summary."""
    figure, axes = plt.subplots(1, len(summaries), sharex=True, sharey=True, figsize=(7.5, 3.2))
    colour, positions = METHOD_COLOURS["flowps"], np.arange(len(goals))
    for ax, (title, summary) in zip(axes, summaries.items(), strict=True):
        rows = summary.reindex(goals.index)
        ax.axvline(0, color="0.3", linewidth=1)
        ax.hlines(positions, rows["difference low"], rows["difference high"], color=colour)
        ax.plot(rows["difference"], positions, "o", color=colour, label="Measured")
        shown_goals = goals.where(rows["difference"].notna())
        ax.plot(shown_goals, positions, "|", color="black", markersize=14, mew=1.5, label="Goal")
        ax.set_title(title)
    figure.supxlabel("AUC of the gene score minus that of the comparator", size="medium")
    axes[0].set_yticks(positions, goals.index)
    axes[0].invert_yaxis()
    axes[0].locator_params(axis="x", nbins=4)
    add_figure_legend(axes[0])
    return figure


def plot_cohorts(panels: Mapping[str, pd.DataFrame], comparator_aucs: pd.DataFrame) -> Figure:
    """Plot each cohort's ``auc`` with its interval, beside its row of `comparator_aucs`."""
    heights = [len(cohorts) + 1 for cohorts in panels.values()]
    size = 7, 1 + 0.25 * sum(heights)
    figure, axes = plt.subplots(
        len(panels), sharex=True, height_ratios=heights, figsize=size, squeeze=False
    )
    for ax, (title, cohorts) in zip(axes[:, 0], panels.items(), strict=True):
        rows = cohorts.sort_values("patients")
        positions, comparators = np.arange(len(rows)), comparator_aucs.loc[rows.index].to_numpy()
        ax.axvline(0.5, color="0.3", linewidth=1)
        ax.hlines(positions, rows["auc low"], rows["auc high"], color=METHOD_COLOURS["flowps"])
        style = {"color": METHOD_COLOURS["plain"], "markersize": 8, "mew": 1.3}
        ax.plot(comparators, positions, "|", label="Comparator", **style)
        ax.plot(rows["auc"], positions, "o", color=METHOD_COLOURS["flowps"], label="Gene score")
        ax.set_yticks(positions, [f"{name} ({count})" for name, count in rows["patients"].items()])
        ax.set(title=title, xlim=(0, 1.01), ylim=(-0.8, len(rows) - 0.2))
    axes[-1, 0].set_xlabel("Cross-validated AUC")
    add_figure_legend(axes[0, 0])
    return figure
