"""The figure of the survival chapter."""

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from flowps.survival_models import count_at_risk


def plot_kaplan_meier(curves: pd.DataFrame, time_unit: str) -> Figure:
    """Plot one learner's rows of `Evaluation.kaplan_meier`, above the numbers at risk."""
    figure, (ax, counts_ax) = plt.subplots(2, sharex=True, height_ratios=[5, 1], figsize=(6.5, 4.2))
    groups = dict(list(curves.groupby("group")))
    for group, curve in groups.items():
        ax.step("time", "survival", data=curve, where="post", label=f"{group} risk score")
        ax.fill_between("time", "low", "high", data=curve, step="post", alpha=0.15, label="_band")
    ax.set(xlabel=f"Time ({time_unit})", ylabel="Probability of no event", ylim=(0, 1.02))
    ax.tick_params(labelbottom=True)
    ax.legend()
    ticks = [tick for tick in ax.get_xticks() if 0 <= tick <= curves["time"].max()]
    for row, curve in enumerate(groups.values()):
        for tick, count in zip(ticks, count_at_risk(curve, ticks), strict=True):
            counts_ax.text(tick, row, str(count), ha="center", va="center", size="small")
    counts_ax.set_yticks(range(len(groups)), [f"At risk, {group}" for group in groups])
    counts_ax.set(ylim=(len(groups) - 0.5, -0.5), frame_on=False)
    counts_ax.tick_params(labelbottom=False)
    counts_ax.grid(False)
    return figure
