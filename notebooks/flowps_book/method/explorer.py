"""An interactive view of a classifier's windows, which needs neither a kernel nor a network.

`flowps` computes every window in advance. In the browser, ``explorer.js`` looks one up and Bokeh
draws it. Bokeh's script is inlined in an iframe, which works in a static page and in JupyterLab.
"""

from copy import copy
from html import escape
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from bokeh.document import Document
from bokeh.embed import file_html
from bokeh.layouts import column
from bokeh.models import ColumnDataSource, CustomJS, Range1d
from bokeh.models.annotations.legends import Legend
from bokeh.models.widgets.inputs import Select
from bokeh.models.widgets.markups import Div
from bokeh.models.widgets.sliders import Slider
from bokeh.plotting import figure
from bokeh.resources import INLINE
from IPython.display import HTML, display

from flowps import FloWPSClassifier
from flowps_book.method.figures import OUTCOME_STYLES

_OUTCOME_COLOURS = [colour for _, colour, _ in OUTCOME_STYLES]
_OUTCOME_MARKERS = ["inverted_triangle", "circle"]
_LEGEND_ENTRIES = [
    *zip(["poor", "good"], _OUTCOME_COLOURS, _OUTCOME_MARKERS, strict=True),
    ("query", "black", "star"),
]
_HEIGHT_PIXELS = 820


def collect_windows(
    model: FloWPSClassifier, X_test: pd.DataFrame, y_test: pd.Series
) -> list[dict[str, Any]]:
    """Collect the scores of each test patient, and their window in every cell of the grid.

    Returns
    -------
    list of dict
        For each patient, ``windows`` has an item for each m that keeps a gene: the indices of
        ``genes``, the indices of ``neighbours`` at the largest k, and the ``scores`` by k.
    """
    all_cells = copy(model)
    all_cells.accountable_ = np.ones_like(model.accountable_)
    all_cells.samples_ = np.arange(len(model.X_))
    windows_by_sample = dict(iter(all_cells.windows(X_test).groupby("sample")))
    return [
        {
            "outcome": OUTCOME_STYLES[y_test[sample]][0],
            "plain": scores["plain"],
            "flowps": scores["flowps"],
            "windows": [
                {
                    "genes": X_test.columns.get_indexer(cells["genes"].iloc[0]).tolist(),
                    "neighbours": cells["neighbours"].iloc[-1].tolist(),
                    "scores": cells["score"].round(6).tolist(),
                }
                for _, cells in windows_by_sample[sample].groupby("m")
            ]
            if sample in windows_by_sample
            else [],
        }
        for sample, scores in model.score_details(X_test).iterrows()
    ]


def _make_slider(name: str, title: str, values: np.ndarray) -> Slider:
    steps = np.unique(np.diff(values))
    if len(steps) != 1:
        raise ValueError(f"A slider needs 2 or more evenly spaced {name}_values; got {values}.")
    start, end, middle = values[[0, -1, len(values) // 2]].tolist()
    return Slider(name=name, title=title, start=start, end=end, value=middle, step=int(steps[0]))


def _plot_genes(model: FloWPSClassifier, points: ColumnDataSource, query: ColumnDataSource) -> Any:
    """Plot a row of training values for each gene, and the query's value on each."""
    genes = model.feature_names_in_.tolist()
    plot = figure(y_range=genes[::-1], x_axis_label="expression", tools="", toolbar_location=None)
    style: dict[str, Any] = {"color": "colour", "marker": "marker", "alpha": "alpha"}
    plot.scatter("value", "position", size=6, source=points, **style)
    plot.scatter(
        "value", "gene", marker="star", size=15, color="colour", line_color="black", source=query
    )
    plot.add_layout(Legend(orientation="horizontal", border_line_color=None, margin=2), "above")
    for label, colour, marker in _LEGEND_ENTRIES:
        # An invisible point, since a legend entry takes its symbol from one.
        plot.scatter([np.nan], genes[:1], color=colour, marker=marker, legend_label=label)
    plot.grid.visible = False
    return plot


def _plot_scores(model: FloWPSClassifier, curve: ColumnDataSource, cell: ColumnDataSource) -> Any:
    """Plot the score against k, and mark the selected k."""
    plot = figure(
        height=150,
        x_range=Range1d(start=model.k_values_[0] - 1, end=model.k_values_[-1] + 1),
        y_range=Range1d(start=-0.1, end=1.1),
        x_axis_label="k",
        y_axis_label="score at this m",
        tools="",
        toolbar_location=None,
    )
    plot.line("k", "score", source=curve, line_width=2)
    plot.scatter("k", "score", source=cell, size=10, color="black")
    return plot


def build_explorer(model: FloWPSClassifier, X_test: pd.DataFrame, y_test: pd.Series) -> str:
    """Build the explorer as a self-contained HTML document. See `show_explorer`."""
    (sample_count, gene_count), genes = model.X_.shape, X_test.columns.tolist()
    offsets = np.linspace(-0.25, 0.25, sample_count).round(3)  # separates overlapping points
    point_count = sample_count * gene_count
    points = {
        "value": model.X_.T.ravel(),
        "position": [(gene, offset) for gene in genes for offset in offsets],
        "marker": np.take(_OUTCOME_MARKERS, model.y_).tolist() * gene_count,
        "colour": ["white"] * point_count,
        "alpha": [0] * point_count,
    }
    sources = {
        "points": ColumnDataSource(points),
        "query": ColumnDataSource({"gene": [], "value": [], "colour": []}, name="query"),
        "curve": ColumnDataSource({"k": [], "score": []}),
        "cell": ColumnDataSource({"k": [], "score": []}, name="cell"),
    }
    options: Any = [(str(index), str(sample)) for index, sample in enumerate(X_test.index)]
    controls: dict[str, Any] = {
        "patient": Select(title="Test patient", value="0", options=options),
        "m": _make_slider("m", "m, training values on each side", model.m_values_),
        "k": _make_slider("k", "k, neighbours", model.k_values_),
    }
    data = {
        "genes": genes,
        "samples": model.samples_.astype(str).tolist(),
        "outcomes": model.y_.tolist(),
        "colours": _OUTCOME_COLOURS,
        "kValues": model.k_values_.tolist(),
        "accountable": model.accountable_.tolist(),
        "queries": X_test.to_numpy().tolist(),
        "patients": collect_windows(model, X_test, y_test),
    }
    summary = Div(render_as_text=True, disable_math=True, styles={"white-space": "pre-line"})
    update = CustomJS(
        args={"data": data, "summary": summary, **sources, **controls},
        code=files(__package__).joinpath("explorer.js").read_text("utf-8"),
    )
    for control in controls.values():
        control.js_on_change("value", update)
    gene_plot = _plot_genes(model, sources["points"], sources["query"])
    score_plot = _plot_scores(model, sources["curve"], sources["cell"])
    for item in (*controls.values(), summary, score_plot):
        item.update(sizing_mode="stretch_width", margin=(4, 10))
    gene_plot.sizing_mode = "stretch_both"
    document = Document()
    document.add_root(
        column(*controls.values(), gene_plot, score_plot, summary, sizing_mode="stretch_both")
    )
    document.js_on_event("document_ready", update)
    return file_html(document, INLINE, "Window explorer")


def show_explorer(
    model: FloWPSClassifier, X_test: pd.DataFrame, y_test: pd.Series, cohort_name: str
) -> None:
    """Show Figure M2, the explorer. It contains the patients' ids, outcomes and gene values.

    Parameters
    ----------
    model : FloWPSClassifier
        Fitted on a DataFrame, with evenly spaced `m_values` and `k_values`.
    X_test : DataFrame of shape (n_patients, n_genes)
        The patients that a reader can select.
    y_test : Series
        Their outcomes, 0 or 1.
    cohort_name : str
        For the caption.
    """
    caption = (
        f"The windows of {model.estimator_} on {cohort_name}, just computed: {len(model.X_)} "
        f"training patients, {len(X_test)} test patients and {X_test.shape[1]} core markers. Each "
        "row is a gene. The neighbours are coloured by outcome, and the other training patients "
        "are grey. A dropped gene is faded, and its star is hollow."
    )
    display(
        HTML(
            '<figure class="flowps-figure" id="figure-m2" style="margin-inline: 0">'
            f'<iframe title="Window explorer" height="{_HEIGHT_PIXELS}" '
            'style="background: white; border: 0; box-sizing: border-box; color-scheme: light; '
            'padding: 8px; width: 100%" '
            f'srcdoc="{escape(build_explorer(model, X_test, y_test))}"></iframe>'
            f"<figcaption><strong>Figure M2.</strong> {escape(caption)}</figcaption></figure>"
        )
    )
