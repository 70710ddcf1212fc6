"""Display the static figures of the method's page, with their generated prose."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from IPython.display import display
from matplotlib.axes import Axes
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from flowps import FloWPSClassifier
from flowps.present import METHOD_COLOURS, add_figure_legend, figure, say

#: The label, colour and marker of outcomes 0 and 1.
OUTCOME_STYLES = [("poor outcome", "#762a83", "v"), ("good outcome", "#1b7837", "o")]
_LOOP_STEPS = {
    "Loop 1: core markers": "Leave each patient out, rank the genes by AUC,\n"
    "and keep those that are always in the top 30.",
    "Loop 3: for each patient i": "Hold out patient i.",
    "Loop 2: for each other patient j, and each (m, k)": "Select j's window from the rest,\n"
    "fit the learner on it, and score j.",
    "The accountable set of i": "The cells whose AUC over all j exceeds\n0.9 times the best.",
    "The FloWPS score of i": "The mean of i's scores in those cells.",
}


def _plot_patients(ax: Axes, X: np.ndarray, y: np.ndarray, alpha: float = 1.0) -> None:
    for outcome, (label, colour, marker) in enumerate(OUTCOME_STYLES):
        points = X[y == outcome]
        ax.scatter(
            points[:, 0], points[:, 1], 16, color=colour, marker=marker, alpha=alpha, label=label
        )
    ax.set(xlabel="gene 1", ylabel="gene 2", aspect="equal")
    ax.grid(False)


def show_local_order(
    model: FloWPSClassifier,
    X_train: np.ndarray,
    y_train: np.ndarray,
    X_test: np.ndarray,
    y_test: np.ndarray,
) -> None:
    """Show Figure 2 for the first two genes, and the test AUCs with two genes and with all."""
    two_gene_model = clone(model).fit(X_train[:, :2], y_train)
    mesh = np.mgrid[-6:6:60j, -6:6:60j].reshape(2, -1).T
    scores, levels = two_gene_model.score_details(mesh), np.linspace(0, 1, 11)
    drawing, axes = plt.subplots(1, 2, sharey=True)
    for ax, method, title in zip(
        axes, ("plain", "flowps"), ("One global fit", "FloWPS"), strict=True
    ):
        contours = ax.tricontourf(*mesh.T, scores[method], levels, cmap="PRGn", alpha=0.5)
        _plot_patients(ax, X_train, y_train)
        ax.set_title(title)
    drawing.colorbar(contours, ax=axes, label="score", shrink=0.7)
    add_figure_legend(ax)
    k_values = two_gene_model.k_values_
    caption = (
        f"{model.estimator} on {len(y_train)} synthetic patients with two genes, fitted once and "
        f"in windows of {k_values[0]} to {k_values[-1]} neighbours."
    )
    alt = (
        "Two maps of a plane with a sinusoidal boundary between the classes. The global fit shades "
        "it in straight bands; FloWPS follows the boundary."
    )
    display(figure(drawing, "Figure 2", caption, alt=alt))

    two_gene_aucs, all_gene_aucs = (
        {method: roc_auc_score(y_test, test_scores[method]) for method in ("plain", "flowps")}
        for test_scores in (
            two_gene_model.score_details(X_test[:, :2]),
            clone(model).fit(X_train, y_train).score_details(X_test),
        )
    )
    say(
        f"On {len(y_test)} synthetic test patients, the global fit has an AUC of "
        f"{two_gene_aucs['plain']:.2f}, and FloWPS {two_gene_aucs['flowps']:.2f}. With "
        f"{X_train.shape[1] - 2} more genes that are pure noise, the AUCs are "
        f"{all_gene_aucs['plain']:.2f} and {all_gene_aucs['flowps']:.2f}."
    )


def show_windows(model: FloWPSClassifier, queries: np.ndarray) -> None:
    """Show Figure 3: the first window of each of two `queries`, for a `model` of two genes."""
    drawing, axes = plt.subplots(1, 2, sharey=True, figsize=(7.5, 4.5))
    windows = model.windows(queries).groupby("sample").first()
    for window in windows.itertuples():
        ax, query = axes[window.Index], queries[window.Index]
        _plot_patients(ax, model.X_, model.y_, alpha=0.2)
        ax.scatter(query[0], query[1], 170, color="black", marker="*", label="query", zorder=3)
        _plot_patients(ax, model.X_[window.neighbours], model.y_[window.neighbours])
        for gene, draw_line in enumerate((ax.axvline, ax.axhline)):
            style = "-" if gene in window.genes else ":"
            draw_line(query[gene], color="0.4", linewidth=0.8, linestyle=style)
        ax.set_title("Kept: " + " and ".join(f"gene {gene + 1}" for gene in window.genes))
    add_figure_legend(ax)
    caption = (
        f"Windows at m = {window.m} and k = {window.k} on the same synthetic patients. A gene is "
        "dropped if the query is near the edge of its range; the other then selects the neighbours."
    )
    alt = (
        "Left: the neighbours of a central query form a disc. Right: those of a query at the edge "
        "form a horizontal band."
    )
    display(figure(drawing, "Figure 3", caption, alt=alt))


def show_loops() -> None:
    """Show Figure 4: the three leave-one-out loops of the paper's section 4.2."""
    drawing, ax = plt.subplots(figsize=(6, 5.2))
    ax.axhspan(-4.3, -0.6, 0.02, 0.98, fill=False, edgecolor=METHOD_COLOURS["flowps"], linewidth=2)
    arrow = {"arrowstyle": "->", "color": "0.3"}
    for index, (title, text) in enumerate(_LOOP_STEPS.items()):
        ax.text(0.5, 0.17 - index, title, ha="center", va="center", weight="bold")
        ax.text(0.5, 0.05 - index, text, ha="center", va="top")
        if index:
            ax.annotate("", (0.5, 0.28 - index), (0.5, 0.65 - index), arrowprops=arrow)
    ax.set(xlim=(0, 1), ylim=(-4.5, 0.4))
    ax.axis("off")
    caption = (
        "The three leave-one-out loops as the paper describes them. Loop 1 lies outside the frame: "
        "it uses the outcome of patient i, which is leakage."
    )
    alt = (
        "A flow chart. Core markers are selected first. Then, for each patient, the other patients "
        "are scored at every m and k, the accountable set is selected, and the patient's scores "
        "are averaged."
    )
    display(figure(drawing, "Figure 4", caption, alt=alt))


def show_auc_map(model: FloWPSClassifier, cohort_name: str) -> None:
    """Show Figure M1: AUC(m, k) of a fitted `model`, with a dot on each accountable cell."""
    drawing, ax = plt.subplots()
    aucs = pd.DataFrame(model.auc_, model.m_values_, model.k_values_)
    sns.heatmap(aucs, cmap="viridis", cbar_kws={"label": "AUC"}, ax=ax)
    m_indices, k_indices = np.nonzero(model.accountable_)
    ax.scatter(k_indices + 0.5, m_indices + 0.5, 14, "white", edgecolor="black", linewidth=0.5)
    ax.set(xlabel="k, the number of neighbours", ylabel="m, the patients on each side")
    ax.tick_params(axis="y", rotation=0)
    ax.invert_yaxis()
    caption = (
        f"AUC(m, k) of {model.estimator_} on {cohort_name}, equalised; just computed. Dots mark "
        f"the accountable set, {len(m_indices)} of {aucs.size} cells. The values are optimistic, "
        "because the markers were selected on the same patients."
    )
    alt = "A heat map of AUC over m and k, with dots on the cells near the best."
    display(figure(drawing, "Figure M1", caption, alt=alt))
