"""The figures of the relapse chapters."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from flowps.present import METHOD_COLOURS, add_figure_legend


def plot_selection_frequencies(frequencies: dict[str, pd.Series]) -> Figure:
    """Plot the nonzero selection frequencies by rank, with a panel per key of `frequencies`."""
    figure, axes = plt.subplots(1, len(frequencies), figsize=(7.5, 3.2), sharey=True)
    for ax, (title, values) in zip(axes, frequencies.items(), strict=True):
        nonzero = values[values > 0]
        ax.bar(np.arange(len(nonzero)) + 1, nonzero, width=1, linewidth=0)
        ax.set(title=title.capitalize(), xlabel="Gene, by rank", ylim=(0, 1))
    axes[0].set_ylabel("Selection frequency")
    return figure


def plot_f_statistics(observed: pd.Series, permuted: pd.Series) -> Figure:
    """Plot sorted F statistics for all genes, the top 2,000 and the top 500, as the thesis does."""
    figure, axes = plt.subplots(1, 3, figsize=(7.5, 3), sharey=True)
    for ax, count in zip(axes, [len(observed), 2000, 500], strict=True):
        ranks = np.arange(min(count, len(observed))) + 1
        ax.plot(ranks, observed.head(count), label="Real outcomes")
        ax.plot(ranks, permuted.head(count), label="Permuted", color="grey", linestyle="--")
        ax.set(title=f"First {len(ranks):,}", xlabel="Gene, by rank")
    axes[0].set_ylabel("F statistic")
    axes[2].axvline(50, color="black", linestyle=":", label="50 genes")
    axes[2].legend()
    return figure


def plot_explained_variance(cumulative_variance: np.ndarray) -> Figure:
    """Plot the fraction of variance explained against the number of principal components."""
    figure, ax = plt.subplots(figsize=(6, 2.8))
    ax.plot(np.arange(len(cumulative_variance)) + 1, cumulative_variance, marker=".")
    ax.axhline(0.9, color="grey", linestyle=":")
    ax.set(xlabel="Principal components", ylabel="Fraction of variance", ylim=(0, 1.03))
    return figure


def plot_test_against_validation(tables: dict[str, pd.DataFrame]) -> Figure:
    """Plot a point per split for two cohorts, with a panel each for F1 and AUC."""
    figure, axes = plt.subplots(1, 2, figsize=(7.5, 4))
    for ax, metric in zip(axes, ["F1", "AUC"], strict=True):
        for (name, splits), marker in zip(tables.items(), "o+", strict=True):
            values = [splits[f"{subset}_{metric.lower()}"] for subset in ("validation", "test")]
            ax.plot(*values, marker, label=name, alpha=0.8, clip_on=False)
        ax.axline((0, 0), slope=1, color="grey", linestyle=":")
        ax.set(xlabel=f"Validation {metric}", ylabel=f"Test {metric}", xlim=(0, 1), ylim=(0, 1))
    add_figure_legend(axes[0])
    return figure


def plot_correlations(correlations: pd.DataFrame) -> Figure:
    """Plot a heat map of the correlations between genes, in colour bins of 0.2."""
    figure, ax = plt.subplots(figsize=(5, 4))
    ranks = range(1, len(correlations) + 1)
    sns.heatmap(
        pd.DataFrame(correlations.to_numpy(), ranks, ranks),
        vmin=-1,
        vmax=1,
        cmap=sns.color_palette("RdBu_r", 10),
        cbar_kws={"label": "Pearson r", "ticks": [-1, -0.6, -0.2, 0.2, 0.6, 1]},
        xticklabels=5,
        yticklabels=5,
        ax=ax,
    )
    ax.set(xlabel="Gene, by rank", ylabel="Gene, by rank")
    ax.tick_params(axis="y", rotation=0)
    return figure


def plot_auc_intervals(comparisons: dict[str, pd.DataFrame]) -> Figure:
    """Plot each model's AUC and its confidence interval, with a panel per cohort."""
    figure, axes = plt.subplots(1, len(comparisons), figsize=(7.5, 5), sharex=True, sharey=True)
    for ax, (title, comparison) in zip(axes, comparisons.items(), strict=True):
        for row in comparison.query("quantity == 'auc'").itertuples():
            colour = METHOD_COLOURS["flowps" if "FloWPS" in row.model else "plain"]
            errors = [[row.value - row.low], [row.high - row.value]]
            ax.errorbar(row.value, row.model, xerr=errors, fmt="o", color=colour)
        ax.axvline(0.5, color="grey", linestyle=":")
        ax.set(title=title.replace(", ", ",\n"), xlabel="AUC")
    axes[0].set_ylabel("Model")
    axes[0].invert_yaxis()
    return figure
