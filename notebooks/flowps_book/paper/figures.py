"""Plot the paper's results."""

import math
from collections.abc import Mapping
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from flowps.metrics import BALANCES, METHODS
from flowps.present import METHOD_COLOURS, add_figure_legend
from flowps.result import Result
from flowps_book.paper.agreement import KINDS, join_importances
from flowps_book.words import apply_display_names, get_display_name

_MARKERS = {"plain": "o", "flowps": "s"}
_SCATTER_COLUMN_COUNT = 5


def plot_performance(scores: pd.DataFrame) -> Figure:
    """Plot a row per learner: each cohort's AUC, then its SN and SP at each B, with the medians."""
    groups = scores.groupby("learner", sort=False)
    size = 7.5, 0.6 + 1.5 * len(groups)
    figure, axes = plt.subplots(
        len(groups), 3, figsize=size, sharex="col", width_ratios=[2, 3, 3], squeeze=False
    )
    for (learner, group), (auc_ax, *rate_axes) in zip(groups, axes, strict=True):
        aucs = group.pivot(index="method", columns="cohort", values="auc").loc[list(METHODS)]
        auc_ax.plot(["plain", "FloWPS"], aucs.to_numpy(), color="0.75", linewidth=0.8)
        auc_ax.set(
            ylabel=f"{get_display_name(learner)}\nAUC",
            ylim=(min(0.45, scores["auc"].min()), 1.03),
            xlim=(-0.4, 1.4),
        )
        for index, (method, rows) in enumerate(group.groupby("method", sort=False)):
            style = {"color": METHOD_COLOURS[method], "marker": _MARKERS[method]}
            auc_ax.plot(np.full(len(rows), index), rows["auc"], linestyle="", markersize=4, **style)
            for ax, rate in zip(rate_axes, ("SN", "SP"), strict=True):
                values = rows[[f"{rate} {balance:g}" for balance in BALANCES]]
                x = np.arange(len(BALANCES)) + 0.16 * index - 0.08
                ax.plot(x, values.T.to_numpy(), linestyle="", markersize=2, alpha=0.4, **style)
                ax.plot(x, values.median(), markersize=4, label=get_display_name(method), **style)
                ax.set_xticks(range(len(BALANCES)), [f"{balance:g}" for balance in BALANCES])
                ax.set(ylabel=rate, ylim=(-0.05, 1.05))
    for ax, title in zip(axes[-1], ("method", "B", "B"), strict=True):
        ax.set_xlabel(title)
    add_figure_legend(axes[0, 1])
    return figure


def plot_settings(scores: pd.DataFrame) -> Figure:
    """Plot the median AUC and interquartile range of each ``setting``, with a panel per source."""
    groups = scores.groupby("source", sort=False)
    size = 7.5, 1.2 + 0.3 * scores["setting"].nunique()
    figure, axes = plt.subplots(
        1, len(groups), figsize=size, sharex=True, sharey=True, squeeze=False
    )
    for ax, (source, group) in zip(axes[0], groups, strict=True):
        sns.pointplot(
            apply_display_names(group),
            x="AUC",
            y="setting",
            hue="method",
            estimator="median",
            errorbar=("pi", 50),
            palette=[METHOD_COLOURS[method] for method in METHODS],
            markers=list(_MARKERS.values()),
            linestyle="none",
            dodge=0.35,
            markersize=4,
            linewidth=1.2,
            ax=ax,
        )
        ax.set_title(source)
        ax.get_legend().remove()
    add_figure_legend(ax)
    return figure


def plot_correlation_maps(medians: pd.DataFrame) -> Figure:
    """Plot Table 4 as heat maps, with FloWPS above the diagonal and plain below."""
    learners = list(dict.fromkeys([*medians["first"], *medians["second"]]))
    groups = medians.groupby("source", sort=False)
    figure, axes = plt.subplots(
        2, len(groups), figsize=(2 + 2 * len(groups), 5.4), sharex=True, sharey=True, squeeze=False
    )
    for column, (source, group) in zip(axes.T, groups, strict=True):
        for ax, kind in zip(column, KINDS, strict=True):
            matrix = pd.DataFrame(np.nan, learners, learners)
            for row in group.itertuples():
                pair = row.first, row.second
                matrix.loc[pair if row.method == "flowps" else pair[::-1]] = getattr(row, kind)
            sns.heatmap(
                apply_display_names(matrix),
                vmin=-1,
                vmax=1,
                cmap="RdBu_r",
                annot=True,
                fmt="z.2f",
                annot_kws={"size": 8},
                cbar=False,
                ax=ax,
            )
            ax.set_title(f"{source}\n{get_display_name(kind)}", size=10)
            ax.grid(False)
    figure.colorbar(ax.collections[0], ax=axes, label="median correlation", shrink=0.7)
    figure.supxlabel("learner", size=11)
    figure.supylabel("learner", size=11)
    return figure


def plot_importances(results: Mapping[str, Result]) -> Figure:
    """Plot one cohort's importances for each pair of learners, as fractions of their maxima."""
    importances = {method: join_importances(results, method) for method in METHODS}
    pairs = list(combinations(results, 2))
    row_count = math.ceil(len(pairs) / _SCATTER_COLUMN_COUNT)
    size = 8.5, 0.4 + 1.9 * row_count
    figure, axes = plt.subplots(
        row_count, _SCATTER_COLUMN_COUNT, figsize=size, sharex=True, sharey=True
    )
    for unused in axes.flat[len(pairs) :]:
        unused.remove()
    for ax, (first, second) in zip(axes.flat, pairs, strict=False):
        for method, values in importances.items():
            x, y = (values[name] / values[name].max() for name in (first, second))
            style = {"color": METHOD_COLOURS[method], "marker": _MARKERS[method]}
            ax.scatter(x, y, 3, alpha=0.5, label=get_display_name(method), **style)
        ax.set(xlabel=get_display_name(first), ylabel=get_display_name(second))
    add_figure_legend(ax, markerscale=4)
    return figure


def plot_open_choices(variants: pd.DataFrame, paper: pd.DataFrame) -> Figure:
    """Plot the median AUC of each combination of choices, beside the `paper`'s value."""
    variants, paper = (
        rows.assign(
            row=[f"Table {r.table}: {get_display_name(r.learner)}" for r in rows.itertuples()]
        )
        for rows in (variants, paper)
    )
    paper = paper[paper["row"].isin(variants["row"])]
    size = 7.5, 1.2 + 0.3 * len(paper)
    figure, axes = plt.subplots(1, 2, figsize=size, sharex=True, sharey=True)
    for ax, method in zip(axes, METHODS, strict=True):
        style = {"color": "0.45", "alpha": 0.35, "s": 14, "label": "a combination of choices"}
        ax.scatter(variants[method], variants["row"], linewidths=0, **style)
        ax.scatter(paper[method], paper["row"], 130, "C3", "|", label="the paper's value")
        ax.set(title=get_display_name(method), xlabel="median AUC")
    ax.invert_yaxis()
    add_figure_legend(ax)
    return figure
