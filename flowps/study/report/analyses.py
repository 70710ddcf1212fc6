"""Build the figures and tables of survival endpoints, treatment effects and subgroups."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from flowps.formatting import format_interval, format_p_value
from flowps.study.report import figures
from flowps.study.report.charts import Axis, ForestPlot, ForestRow, Plot
from flowps.study.report.tables import format_intervals
from flowps.survival_models import count_at_risk

#: A forest plot's axis of ratios ends at this value and its inverse, at the latest.
_MAX_RATIO = 64


def format_ratios(table: pd.DataFrame, *columns: str, logged: bool = False) -> list[str]:
    """Format the ratios in three `columns`: the estimate and its bounds, or their logarithms."""
    values = table[list(columns)].to_numpy(float)
    return [format_interval(*row, null=1) for row in (np.exp(values) if logged else values)]


def _format_p_clause(p_value: float) -> str:
    return f"p = {format_p_value(p_value)}".replace("= <", "< ").replace("= –", "not estimable")


def _build_grouped_table(table: pd.DataFrame, *keys: str, columns: dict) -> pd.DataFrame:
    return pd.DataFrame(columns).set_axis(pd.MultiIndex.from_frame(table[list(keys)]))


def format_survival(survival: pd.DataFrame) -> pd.DataFrame:
    """Format the hazard ratios and the C-index, by endpoint and learner."""
    columns = {
        "Events / patients": [f"{r.events:,} / {r.patients:,}" for r in survival.itertuples()],
        "Hazard ratio": format_ratios(survival, "hazard_ratio", "low", "high"),
        "p": list(map(format_p_value, survival["p"])),
    }
    if survival["adjusted_hazard_ratio"].notna().any():
        adjusted = "adjusted_hazard_ratio", "adjusted_low", "adjusted_high"
        columns["Adjusted hazard ratio"] = format_ratios(survival, *adjusted)
        columns["Adjusted p"] = list(map(format_p_value, survival["adjusted_p"]))
    columns["C-index"] = format_intervals(survival, "c_index", null=0.5)
    return _build_grouped_table(survival, "endpoint", "learner", columns=columns)


def format_interactions(interaction: pd.DataFrame) -> pd.DataFrame:
    """Format each score's interaction with the arm and its effect in the control arm, as ratios."""
    control = "control_estimate", "control_low", "control_high"
    columns = {
        "Score": np.where(interaction["learned"], "of benefit", "fixed"),
        "Interaction": format_ratios(interaction, "estimate", "low", "high", logged=True),
        "p": list(map(format_p_value, interaction["p"])),
        "In the control arm": format_ratios(interaction, *control, logged=True),
        "Predictive": np.where(interaction["predictive"], "yes", "not shown"),
    }
    labelled = interaction.assign(endpoint=interaction["endpoint"] + ": " + interaction["measure"])
    return _build_grouped_table(labelled, "endpoint", "learner", columns=columns)


def plot_kaplan_meier(
    curves: Mapping[str, pd.DataFrame], endpoint: str, max_time: float, annotation: str = ""
) -> Plot:
    """Plot `curves` by label, with their confidence bands, censoring marks and numbers at risk."""
    x_axis = Axis(f"Time ({endpoint})", 0, max_time or 1)
    counts = {
        label: count_at_risk(curve, list(x_axis.ticks)).tolist() for label, curve in curves.items()
    }
    y_axis = Axis("Probability of no event")
    plot = Plot(x_axis, y_axis, [], counts, "Number at risk", annotation, axis_height=220)
    for colour, (label, curve) in enumerate(curves.items()):
        times = np.repeat(curve["time"].to_numpy(), 2)[1:]
        survival, low, high = (
            np.repeat(curve[key].fillna(curve["survival"]).to_numpy(), 2)[:-1]
            for key in ("survival", "low", "high")
        )
        plot.add_band(colour, times, low, high).add_line(label, colour, times, survival)
        censored = curve[curve["censored"] > 0]
        plot.add_ticks(colour, censored["time"], censored["survival"])
    return plot


def plot_score_groups(curves: pd.DataFrame, row: Any, *, is_risk: bool) -> Plot:
    """Plot the Kaplan-Meier `curves` of high and low scorers, for one `row` of ``survival``."""
    noun = "risk" if is_risk else "score"
    labelled = {f"{group} {noun}": curves[curves["group"] == group] for group in ("high", "low")}
    hazard_ratio = format_interval(row.hazard_ratio, row.low, row.high, null=1, label="95% CI")
    annotation = (
        f"Log-rank {_format_p_clause(row.log_rank_p)}. "
        f"Hazard ratio per standard deviation of the score: {hazard_ratio}."
    )
    labelled = {label: curve for label, curve in labelled.items() if len(curve)}
    return plot_kaplan_meier(labelled, row.endpoint, curves["time"].max(), annotation)


def plot_treatment_curves(
    curves: pd.DataFrame, effects: pd.DataFrame, row: Any, experimental_arm: str
) -> list[Plot]:
    """Plot the Kaplan-Meier `curves` of both arms, in a panel for each group of scores.

    `effects` has each group's hazard ratio, and `row` is that of ``interaction``.
    """
    labels = {"experimental": experimental_arm, "control": "control arm"}
    plots = []
    for group, rows in curves.groupby("group"):
        by_arm = {label: rows[rows["arm"] == arm] for arm, label in labels.items()}
        by_arm = {label: curve for label, curve in by_arm.items() if len(curve)}
        interval = effects.set_index("group").loc[group, ["effect", "low", "high"]]
        annotation = (
            f"Hazard ratio {format_interval(*interval, null=1, label='95% CI')}. "
            f"Interaction of the score with the arm: {_format_p_clause(row.p)}."
        )
        plot = plot_kaplan_meier(by_arm, row.endpoint, curves["time"].max(), annotation)
        noun = "score of benefit" if row.learned else "score"
        plots.append(replace(plot, title=f"{str(group).capitalize()} {noun}"))
    return plots


def plot_treatment_effects(effects: pd.DataFrame, interaction: pd.DataFrame) -> ForestPlot:
    """Plot one endpoint's treatment effect in the high and the low scorers of each learner."""
    tests, rows = interaction.set_index("learner"), []
    for learner, groups in effects.groupby("learner", sort=False):
        name = f"{learner}, score of benefit" if tests.at[learner, "learned"] else str(learner)
        rows.append(ForestRow(name, f"interaction: {_format_p_clause(tests.at[learner, 'p'])}"))
        for row in groups.itertuples():
            counts = (
                f"events: {row.experimental_events:,} of {row.experimental_patients:,} against "
                f"{row.control_events:,} of {row.control_patients:,}"
            )
            interval = row.effect, row.low, row.high
            rows.append(ForestRow(f"{row.group} score", counts, interval, int(row.group == "low")))
    measure = effects["measure"].iloc[0].capitalize()
    ratios = effects[["low", "high"]].to_numpy(float).clip(1 / _MAX_RATIO, _MAX_RATIO)
    low, high = np.nanmin([0.5, *ratios.flat]), np.nanmax([2, *ratios.flat])
    limits = 2 ** np.floor(np.log2(low)), 2 ** np.ceil(np.log2(high))
    axis = Axis(f"{measure}, experimental against control arm", *limits, 1, is_logarithmic=True)
    return ForestPlot(rows, axis, measure)


def format_subgroups(subgroups: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Format one learner's measures in each subgroup, and each column's tests of heterogeneity."""
    count_column = "events" if "events" in subgroups else "positives"
    titles = {"auc": measure, "sensitivity": "Sensitivity", "specificity": "Specificity"}
    blocks = {}
    for column, rows in subgroups.groupby("column", sort=False):
        cells = {
            name.capitalize(): [*rows[name].map("{:,}".format), ""]
            for name in ("patients", count_column)
        }
        for key, title in titles.items():
            if key in subgroups and (key == "auc" or subgroups[key].notna().any()):
                p_value = format_p_value(rows[f"{key}_heterogeneity_p"].iloc[0])
                cells[title] = [*format_intervals(rows, key, null=0.5 * (key == "auc")), p_value]
        blocks[column] = pd.DataFrame(cells, [*rows["value"], "p for heterogeneity"])
    return pd.concat(blocks)


def plot_subgroups(subgroups: pd.DataFrame, measure: str) -> ForestPlot:
    """Plot one learner's discrimination in each subgroup."""
    rows = []
    for column, values in subgroups.groupby("column", sort=False):
        clause = _format_p_clause(values["auc_heterogeneity_p"].iloc[0])
        rows.append(ForestRow(str(column), f"heterogeneity: {clause}"))
        rows += [
            ForestRow(
                f"{row.value} (n = {row.patients:,})", "", (row.auc, row.auc_low, row.auc_high)
            )
            for row in values.itertuples()
        ]
    return figures.plot_discrimination(rows, measure)
