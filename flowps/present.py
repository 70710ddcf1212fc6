"""Display prose, tables and figures identically in Jupyter and on the book's pages.

Importing this module sets the book's figure style.
"""

import base64
import io
import re
from collections.abc import Collection
from html import escape
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from IPython.display import HTML, Markdown, display
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pandas.io.formats.style import Styler

from flowps._io.spreadsheet import format_csv
from flowps.formatting import format_interval, format_p_value

sns.set_theme(
    context="notebook",
    style="whitegrid",
    palette="colorblind",
    font_scale=0.9,
    rc={"figure.constrained_layout.use": True, "figure.figsize": (7.5, 4), "image.cmap": "viridis"},
)
_PALETTE = sns.color_palette("colorblind")
#: The colour of each method, in every figure.
METHOD_COLOURS = {"plain": _PALETTE[0], "flowps": _PALETTE[1], "baseline": _PALETTE[2]}
#: In a vector file, a heatmap or a scatter plot with more marks than this is an embedded image.
_MAX_VECTOR_MARKS = 2000
_BOUNDS = "low", "high"


def _encode_data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _format_caption(label: str, caption: str) -> tuple[str, str]:
    anchor = label.lower().replace(" ", "-").replace(".", "-")
    return anchor, f"<strong>{escape(label)}.</strong> {escape(caption)}"


def _get_cell_class(cell: object) -> str:
    """Get the CSS class of a table cell. The style sheet wraps only cells with long text."""
    length = len(cell) if isinstance(cell, str) else 0
    return "prose" if length > 90 else "text" if length > 25 else ""


def add_figure_legend(ax: Axes, **options: Any) -> None:
    """Add a legend above the figure of `ax`, with one entry for each label in `ax`."""
    handles, labels = ax.get_legend_handles_labels()
    entries = dict(zip(labels, handles, strict=True))
    ax.figure.legend(
        entries.values(), entries, loc="outside upper center", ncols=len(entries), **options
    )


def say(text: str) -> None:
    """Display Markdown `text`. It is not escaped, so it must not contain text from user files."""
    display(Markdown(text))


def _get_null_value(column: object) -> float | None:
    """Get the value of no effect of the measure that an unsigned `column` is named after."""
    name = str(column).lower()
    return 1 if re.search(r"\bratio\b", name) else 0.5 if re.search("auc|c.index", name) else None


def _format_p_cell(p_value: float) -> str:
    """Format a p-value with two significant digits, or more if it would round to 0.05."""
    return text if (text := f"{p_value:.2g}") != "0.05" else format_p_value(p_value)


def _format_intervals(frame: pd.DataFrame, digits: int, signed: Collection[str]) -> pd.DataFrame:
    """Merge each set of columns ``X``, ``X low`` and ``X high`` into one column of text."""
    formatted = frame.copy()
    for column in frame:
        *group, title = column if isinstance(column, tuple) else (column,)
        bound_columns = [
            (*group, f"{title} {bound}") if group else f"{title} {bound}" for bound in _BOUNDS
        ]
        options: dict[str, Any] = {"digits": digits, "signed": title in signed}
        if all(bound in frame for bound in bound_columns):
            intervals = frame[[column, *bound_columns]].astype(float).to_numpy()
            options["null"] = None if title in signed else _get_null_value(column)
            formatted[column] = [format_interval(*interval, **options) for interval in intervals]
            formatted = formatted.loc[:, ~formatted.columns.isin(bound_columns)]
        elif title in signed:
            formatted[column] = [format_interval(x, **options) for x in frame[column].astype(float)]
    return formatted


def table(
    frame: pd.DataFrame,
    label: str,
    caption: str,
    *,
    digits: int = 2,
    signed: Collection[str] = (),
    download: pd.DataFrame | None = None,
) -> HTML:
    """Render a captioned table with a link to download it as CSV.

    Parameters
    ----------
    frame : DataFrame
        Its cells are escaped, and its index is displayed if it has a name. The columns ``X``,
        ``X low`` and ``X high`` are merged, as in "0.71 (0.62 to 0.80)". A column whose name is
        ``p`` or starts with ``p`` and a space holds p-values, and keeps two significant digits.
    label : str
        The table's number, such as ``"Table 1"``. It also gives the HTML anchor.
    caption : str
        Plain text.
    digits : int, default=2
        The number of decimal places.
    signed : collection of str, optional
        The columns that are displayed with a plus or minus sign.
    download : DataFrame, optional
        The content of the CSV file; by default `frame`.
    """
    anchor, title = _format_caption(label, caption)
    has_named_index = any(frame.index.names)
    csv_content = format_csv(frame if download is None else download)
    link = _encode_data_url(csv_content.encode("utf-8-sig"), "text/csv")
    values = _format_intervals(frame, digits, signed)
    formatted = values.reset_index(drop=not has_named_index)
    is_long = len(frame) > 35
    # The first level is displayed once per group, unless that row could scroll out of view.
    if has_named_index and frame.index.nlevels > 1 and not is_long:
        first = formatted.iloc[:, 0].astype(str)
        formatted.isetitem(0, first.mask(first == first.shift(), ""))
    titles = zip(formatted.columns, formatted.columns.get_level_values(-1), strict=True)
    formats: dict[Any, Any] = dict.fromkeys(formatted.select_dtypes("float"), f"{{:z.{digits}f}}")
    formats |= {
        column: _format_p_cell for column, title in titles if str(title).split(" ")[0] == "p"
    }
    styled = (
        Styler(formatted, uuid=anchor, cell_ids=False)
        .format(formats, precision=digits, na_rep="–", escape="html")
        .format_index(escape="html", axis=1)
        .hide()
        .set_td_classes(formatted.map(_get_cell_class))
    )
    css_classes, index_column_count = "flowps-scroll", formatted.shape[1] - values.shape[1]
    if is_long:
        css_classes += " long"
        title += f" Scroll in the table for all {len(frame):,} rows."
    return HTML(
        f'<figure class="flowps-table tex2jax_ignore mathjax_ignore" id="{anchor}"><figcaption>'
        f'{title} <a download="{anchor}.csv" href="{link}">Download CSV</a></figcaption>'
        f'<div class="{css_classes}" data-names="{index_column_count}" tabindex="0">'
        f"{styled.to_html()}</div></figure>"
    )


def figure(drawing: Figure, label: str, caption: str, *, alt: str) -> HTML:
    """Render `drawing` as a captioned PNG image with a link to download it as SVG, and close it.

    `alt` is the image's alternative text.
    """
    anchor, title = _format_caption(label, caption)
    # The layout is computed once, and both files use it.
    drawing.draw_without_rendering()
    drawing.set_layout_engine("none")
    bounds = drawing.get_tightbbox().padded(plt.rcParams["savefig.pad_inches"])
    drawing.savefig(image := io.BytesIO(), format="png", dpi=150, bbox_inches=bounds)
    for collection in (collection for ax in drawing.axes for collection in ax.collections):
        colours, offsets = np.asarray(collection.get_array()), np.asarray(collection.get_offsets())
        if max(colours.size, len(offsets)) > _MAX_VECTOR_MARKS:
            collection.set_rasterized(True)
    with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": anchor}):  # real text, fixed ids
        metadata = {"Title": f"{label}. {caption}", "Creator": None, "Date": None}
        drawing.savefig(
            vector := io.BytesIO(), format="svg", dpi=300, bbox_inches=bounds, metadata=metadata
        )
    plt.close(drawing)
    width = round(100 * drawing.get_figwidth())  # so that text has one size in all figures
    return HTML(
        f'<figure class="flowps-figure" id="{anchor}"><img alt="{escape(alt)}" '
        f'src="{_encode_data_url(image.getvalue(), "image/png")}" width="{width}" '
        'style="max-width: 100%">'
        f'<figcaption>{title} <a download="{anchor}.svg" '
        f'href="{_encode_data_url(vector.getvalue(), "image/svg+xml")}">Download SVG</a>'
        "</figcaption></figure>"
    )
