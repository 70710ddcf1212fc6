"""Build the figures of a report from a result's tables."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from flowps.metrics import compute_site_weights
from flowps.study.report.charts import REFERENCE_COLOUR, Axis, ForestPlot, ForestRow, Plot
from flowps.study.report.svg import COLOURS

_MAX_GRID_STEPS = 12
#: The colour of each kind of row in a forest plot.
KIND_COLOURS = {
    "model": 0,
    "clinical": 1,
    "outlier": 1,
    "signature": 2,
    "baseline": REFERENCE_COLOUR,
    "site": REFERENCE_COLOUR,
}


def make_row(
    name: str,
    subtitle: str = "",
    interval: Sequence[float] | None = None,
    kind: str = "model",
) -> ForestRow:
    """Make a row of a forest plot. `kind` is ``primary`` or a key of `KIND_COLOURS`."""
    return ForestRow(name, subtitle, interval, KIND_COLOURS.get(kind, 0), kind == "primary")


def _list_bounds(rows: Sequence[ForestRow]) -> np.ndarray:
    values = np.array([row.interval for row in rows if row.interval is not None], float)
    return values[np.isfinite(values)]


def plot_discrimination(rows: Sequence[ForestRow], measure: str) -> ForestPlot:
    """Plot AUCs or C-indices on an axis that includes 0.5 and every lower bound."""
    low = np.floor(_list_bounds(rows).min(initial=0.4) * 10) / 10
    quarters = {value: f"{value:g}" for value in (0, 0.25, 0.5, 0.75, 1) if value >= low}
    title, tick_labels = f"{measure} (0.5 is chance)", quarters if low < 0.35 else None
    axis = Axis(title, max(low, 0), null=0.5, tick_labels=tick_labels)
    return ForestPlot(rows, axis, measure)


def plot_roc(y: pd.Series, scores: Mapping[str, pd.Series], stratum_indices: pd.Series) -> Plot:
    """Plot a curve for each of `scores`, with weights that equalise the strata's prevalences."""
    weights = compute_site_weights(y.to_numpy(), pd.factorize(stratum_indices)[0])
    plot = Plot(Axis("1 − specificity"), Axis("Sensitivity"), axis_height=294)
    for colour, (label, values) in enumerate(scores.items()):
        if values.notna().all():
            plot.add_line(label, colour, *roc_curve(y, values, sample_weight=weights)[:2])
    return plot.add_line("chance", REFERENCE_COLOUR, [0, 1], [0, 1])


def plot_components(samples: pd.DataFrame, groups: pd.Series, first_colour: int = 0) -> Plot:
    """Plot the first two principal components of `samples`, coloured by `groups`."""
    axes = []
    for column, ordinal in (("pc1", "First"), ("pc2", "Second")):
        values = samples[column]
        margin = 0.04 * np.ptp(values) or 1
        title = f"{ordinal} principal component"
        axes.append(Axis(title, values.min() - margin, values.max() + margin))
    plot, groups = Plot(axes[0], axes[1]), groups.replace("", "unknown")
    if len(sizes := groups.value_counts()) > len(COLOURS):
        merged_label = f"{len(sizes) - len(COLOURS) + 1} others"
        groups = groups.where(groups.isin(sizes.index[: len(COLOURS) - 1]), merged_label)
    marker_size = 3.5 if len(samples) > 500 else 6
    sizes = groups.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    for index, (label, size) in enumerate(sizes.items(), first_colour):
        members, colour = samples[groups == label], index % len(COLOURS)
        plot.add_points(f"{label} ({size:,})", colour, members.pc1, members.pc2, marker_size)
    return plot


def plot_calibration(bins: pd.DataFrame) -> Plot:
    """Plot the observed fraction of positives, with its interval, against the predicted one."""
    plot = Plot(Axis("Predicted probability"), Axis("Observed fraction"), axis_height=294)
    plot.add_error_bars(0, bins["predicted"], bins["low"], bins["high"])
    plot.add_points("bins of patients (95% CI)", 0, bins["predicted"], bins["observed"])
    return plot.add_line("perfect calibration", REFERENCE_COLOUR, [0, 1], [0, 1])


def plot_decision_curve(benefits: pd.DataFrame) -> Plot:
    """Plot the net benefit of the model, of treating all and of treating none."""
    y_max = max(1.1 * benefits[["model", "all"]].max(axis=None), 0.02)
    y_axis = Axis("Net benefit", -y_max / 4, y_max)
    plot = Plot(Axis("Threshold probability"), y_axis, axis_height=294)
    plot.add_line("model", 0, benefits["threshold"], benefits["model"])
    plot.add_line("treat all", 1, benefits["threshold"], benefits["all"])
    return plot.add_line("treat none", REFERENCE_COLOUR, benefits["threshold"], benefits["none"])


def plot_panel_curve(curve: pd.DataFrame, measure: str) -> Plot:
    """Plot the accuracy against the panel size. The last row of `curve` is that of all genes."""
    panels, all_genes = curve.iloc[:-1], curve.iloc[-1]
    sizes, requested = panels["genes"].to_numpy(), panels[panels["requested"]]
    limits = sizes.min() / 1.3, sizes.max() * 1.3
    # The requested size may be too close to another for both to have a label.
    is_distant = np.abs(np.log(sizes[:, None] / requested["genes"].to_numpy())) > 0.25
    labelled = sizes[is_distant.all(axis=1) | panels["requested"]]
    labels = {size: f"{size:,}" for size in labelled.tolist()}
    x_axis = Axis("Genes in the panel", *limits, is_logarithmic=True, tick_labels=labels)
    low = np.floor(np.nanmin([0.5, *curve["auc_low"]]) * 10) / 10
    plot = Plot(x_axis, Axis(f"Held-out {measure}", max(low, 0)))
    plot.add_error_bars(0, sizes, panels["auc_low"], panels["auc_high"])
    plot.add_line("", 0, sizes, panels["auc"]).add_points("panel (95% CI)", 0, sizes, panels["auc"])
    if len(requested):
        plot.add_points("requested size", 1, requested["genes"], requested["auc"], 9)
    plot.add_line(f"all {all_genes['genes']:,} genes", 2, limits, [all_genes["auc"]] * 2)
    return plot.add_line("chance", REFERENCE_COLOUR, limits, [0.5, 0.5])


def subsample_grid(auc_map: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows of up to 12 evenly spaced values of m and of k."""
    for column in ("m", "k"):
        values = np.unique(auc_map[column])
        indices = np.linspace(0, len(values) - 1, _MAX_GRID_STEPS).round().astype(int)
        auc_map = auc_map[auc_map[column].isin(values[indices])]
    return auc_map
