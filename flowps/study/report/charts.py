"""The two kinds of chart in a report: marks on two axes, and forest plots."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from flowps.formatting import format_interval
from flowps.study.report.svg import (
    COLOURS,
    GREY,
    LINE_HEIGHT,
    Drawing,
    estimate_text_width,
)

#: The widths of a journal's single column, and of a forest plot with its labels beside it.
COLUMN_WIDTH, FOREST_WIDTH = 360, 600
_PLOT_LEFT, _PLOT_RIGHT, _PLOT_TOP = 52, 346, 8
_SMALL_FONT_SIZE = 10.5
#: The dash pattern of each colour, so that lines can be distinguished in greyscale.
_DASHES = None, "7 3", "8 3 2 3", "2 2", "12 3", "4 4", "8 2 2 2 2 2", "2 3"
REFERENCE_COLOUR = COLOURS.index(GREY)


@dataclass(frozen=True)
class Axis:
    """A titled range of values. `null` is the value of no effect, which a forest plot marks."""

    title: str
    low: float = 0.0
    high: float = 1.0
    null: float | None = None
    is_logarithmic: bool = False
    tick_labels: Mapping[float, str] | None = None

    def scale_values(self, values: Any, start: float, end: float) -> Any:
        """Map `values` to coordinates, so that the axis runs from `start` to `end`."""
        transform = np.log if self.is_logarithmic else np.asarray
        low, high = transform([self.low, self.high])
        return start + (end - start) * (transform(np.asarray(values, float)) - low) / (high - low)

    @property
    def ticks(self) -> Mapping[float, str]:
        """The labels of a few round values."""
        if self.tick_labels is not None:
            return self.tick_labels
        if self.is_logarithmic:
            base = 2 if self.high / self.low <= 32 else 4
            values = [base**power for power in range(-6, 7)]
        else:
            span = self.high - self.low
            steps = np.array([0.1, 0.2, 0.5, 1, 2]) * 10 ** np.floor(np.log10(span))
            step = steps[span < 6.9 * steps][0]
            indices = np.arange(np.floor(self.low / step), np.ceil(self.high / step) + 1)
            values = (indices * step).round(12).tolist()
        tolerance = 1e-9 * (self.high - self.low)
        return {
            value: f"{value:z,.{2 if self.is_logarithmic else 6}g}".replace("-", "−")
            for value in values
            if self.low - tolerance <= value <= self.high + tolerance
        }


def _draw_horizontal_axis(
    drawing: Drawing, axis: Axis, left: float, right: float, y: float
) -> float:
    """Draw `axis` with its labels below `y`, and return the y of their lower edge."""
    drawing.add_line(left, y, right, y)
    for value, label in axis.ticks.items():
        x = axis.scale_values(value, left, right)
        drawing.add_line(x, y, x, y + 4)
        drawing.add_text(label, x, y + 5, anchor="middle")
    centre = (left + right) / 2
    width = 2 * min(centre, drawing.width - centre)
    return drawing.add_text(axis.title, centre, y + 22, width=width, anchor="middle")


class Mark(NamedTuple):
    """Points with a legend label and SVG attributes. `glyph` is the path at each, unless joined."""

    label: str
    x: np.ndarray
    y: np.ndarray
    style: dict[str, Any]
    glyph: str = ""


@dataclass(frozen=True)
class Plot:
    """Marks on two axes. `counts` has a row of numbers for each label, one at each tick of `x`."""

    x: Axis
    y: Axis
    marks: list[Mark] = field(default_factory=list)
    counts: dict[str, Sequence[int]] = field(default_factory=dict)
    counts_title: str = ""
    annotation: str = ""
    axis_height: float = 250
    title: str = ""

    def add_line(self, label: str, colour: int, x: ArrayLike, y: ArrayLike, **style: Any) -> Self:
        """Add a line through the points. `colour` is an index into `COLOURS`."""
        line_width = 1.2 if colour == REFERENCE_COLOUR else 1.8
        style = {"stroke_width": line_width, "stroke_dasharray": _DASHES[colour]} | style
        return self._add_mark(label, colour, x, y, style)

    def add_points(
        self, label: str, colour: int, x: ArrayLike, y: ArrayLike, size: float = 6
    ) -> Self:
        """Add a marker at each point. They are sorted, so as not to reveal the input's order."""
        order = np.lexsort((np.asarray(y), np.asarray(x)))
        shape = "square" if colour % 2 else "round"
        style = {"stroke_width": size, "stroke_opacity": 0.8, "stroke_linecap": shape}
        return self._add_mark(
            label, colour, np.asarray(x)[order], np.asarray(y)[order], style, "h.01"
        )

    def add_ticks(self, colour: int, x: ArrayLike, y: ArrayLike) -> Self:
        """Add a short vertical stroke at each point."""
        return self._add_mark("", colour, x, y, {"stroke_width": 0.8}, "m0 -3v6")

    def add_band(self, colour: int, x: np.ndarray, low: np.ndarray, high: np.ndarray) -> Self:
        """Shade the area between `low` and `high`."""
        style = {"fill": COLOURS[colour], "fill_opacity": 0.12, "stroke": None}
        return self._add_mark("", colour, np.r_[x, x[::-1]], np.r_[low, high[::-1]], style)

    def add_error_bars(self, colour: int, x: ArrayLike, low: ArrayLike, high: ArrayLike) -> Self:
        """Add a vertical line from `low` to `high` at each `x`."""
        for position, *bounds in np.column_stack([x, low, high]):
            style = {"stroke_width": 1.2, "stroke_dasharray": None}
            self.add_line("", colour, [position] * 2, bounds, **style)
        return self

    def _add_mark(
        self, label: str, colour: int, x: Any, y: Any, style: dict[str, Any], glyph: str = ""
    ) -> Self:
        points = np.array([x, y], float)
        x, y = points[:, np.isfinite(points).all(axis=0)]
        style = {"fill": "none", "stroke": COLOURS[colour]} | style
        self.marks.append(Mark(label, x, y, style, glyph))
        return self

    def draw(self) -> Drawing:
        """Draw the title, the axes, the marks, and the legend or the rows of counts."""
        drawing, bottom = Drawing(COLUMN_WIDTH), _PLOT_TOP + self.axis_height
        drawing.add_line(_PLOT_LEFT, _PLOT_TOP, _PLOT_LEFT, bottom)
        for value, label in self.y.ticks.items():
            y = self.y.scale_values(value, bottom, _PLOT_TOP)
            drawing.add_line(_PLOT_LEFT - 4, y, _PLOT_LEFT, y)
            drawing.add_line(_PLOT_LEFT, y, _PLOT_RIGHT, y, stroke_opacity=0.2)
            drawing.add_text(label, _PLOT_LEFT - 6, y - 7, anchor="end")
        title = Drawing(0)
        title.add_text(self.y.title, -(_PLOT_TOP + bottom) / 2, 0, anchor="middle")
        drawing.add_element("g", *title.elements, transform="rotate(-90)")
        top = _draw_horizontal_axis(drawing, self.x, _PLOT_LEFT, _PLOT_RIGHT, bottom) + 4
        for mark in self.marks:
            self._draw_mark(drawing, mark)
        top = self._draw_counts(drawing, top) if self.counts else self._draw_legend(drawing, top)
        drawing.height = drawing.add_text(self.annotation, 0, top + 2, width=COLUMN_WIDTH) + 2
        panel = Drawing(COLUMN_WIDTH)
        top = panel.add_text(self.title, _PLOT_LEFT, 0, width=_PLOT_RIGHT - _PLOT_LEFT, bold=True)
        panel.add_drawing(drawing, 0, top)
        return panel

    def _draw_mark(self, drawing: Drawing, mark: Mark) -> None:
        bottom, y = _PLOT_TOP + self.axis_height, mark.y
        x_coordinates = self.x.scale_values(mark.x, _PLOT_LEFT, _PLOT_RIGHT).tolist()
        y_coordinates = self.y.scale_values(y, bottom, _PLOT_TOP).tolist()
        points = [f"{x:.1f} {y:.1f}" for x, y in zip(x_coordinates, y_coordinates, strict=True)]
        if not points:
            return
        path = "M" + (f"{mark.glyph}M" if mark.glyph else "L").join(points) + mark.glyph
        drawing.add_element("path", d=path, **mark.style)
        if y.min() < self.y.low:  # a nested viewport clips the line at the horizontal axis
            drawing.add_element("svg", drawing.elements.pop(), width=COLUMN_WIDTH, height=bottom)

    def _draw_legend(self, drawing: Drawing, top: float) -> float:
        left, bottom = float(_PLOT_LEFT), top
        for mark in filter(lambda mark: mark.label, self.marks):
            width = 40 + estimate_text_width(mark.label)
            if left > _PLOT_LEFT and left + width > COLUMN_WIDTH:
                left, top = _PLOT_LEFT, bottom
            bottom = max(bottom, _draw_legend_entry(drawing, mark, left, top))
            left += width
        return bottom

    def _draw_counts(self, drawing: Drawing, top: float) -> float:
        """Draw each labelled mark's legend entry above its row of counts."""
        top = drawing.add_text(self.counts_title, 0, top, bold=True)
        positions = self.x.scale_values(list(self.x.ticks), _PLOT_LEFT, _PLOT_RIGHT)
        for mark in filter(lambda mark: mark.label, self.marks):
            top = _draw_legend_entry(drawing, mark, 0, top + 1)
            for x, count in zip(positions, self.counts[mark.label], strict=True):
                drawing.add_text(f"{count:,}", x, top, anchor="middle")
            top += LINE_HEIGHT
        return top


def _draw_legend_entry(drawing: Drawing, mark: Mark, left: float, top: float) -> float:
    path = f"M{left + 18 * bool(mark.glyph):.1f} {top + 7:.1f}{mark.glyph or 'h24'}"
    drawing.add_element("path", d=path, **mark.style)
    return drawing.add_text(mark.label, left + 28, top, width=COLUMN_WIDTH - left - 28)


class ForestRow(NamedTuple):
    """An estimate with its confidence interval. A row without one is the heading of a group."""

    name: str
    subtitle: str = ""
    interval: Sequence[float] | None = None
    colour: int = 0
    is_primary: bool = False


@dataclass(frozen=True)
class ForestPlot:
    """Labelled estimates on one `axis`. `measure` heads the column of their values."""

    rows: Sequence[ForestRow]
    axis: Axis
    measure: str

    def draw(self, *, compact: bool = False) -> Drawing:
        """Draw the plot. If `compact`, each interval is below its labels, to fit a phone."""
        drawing = Drawing(COLUMN_WIDTH if compact else FOREST_WIDTH)
        left, right = (12, COLUMN_WIDTH - 12) if compact else (240, FOREST_WIDTH - 145)
        top = drawing.add_text(
            f"{self.measure} (95% CI)", drawing.width, 0, anchor="end", bold=True
        )
        null_x = self.axis.scale_values(self.axis.null, left, right)
        reference_style = {"stroke_dasharray": _DASHES[REFERENCE_COLOUR]}
        for row in self.rows:
            if row.interval is None:
                top = drawing.add_text(row.name, 0, top + 6, width=drawing.width, bold=True)
                top = _draw_subtitle(drawing, row, top, drawing.width)
                continue
            row_top, label_width = top, drawing.width - 140 if compact else left - 12
            top = drawing.add_text(row.name, 0, top + 3, width=label_width, bold=row.is_primary)
            top = _draw_subtitle(drawing, row, top, drawing.width if compact else label_width) + 3
            y = top + 4 if compact else (row_top + top) / 2
            value = format_interval(*row.interval, null=self.axis.null).replace(
                "–", "not estimable"
            )
            value_top = row_top + 3 if compact else y - 7
            drawing.add_text(value, drawing.width, value_top, anchor="end", bold=row.is_primary)
            if compact:
                row_top, top = top - 4, top + 12
            drawing.add_line(null_x, row_top, null_x, top, **reference_style)
            self._draw_interval(drawing, row, left, right, y)
        drawing.height = _draw_horizontal_axis(drawing, self.axis, left, right, top + 2) + 2
        return drawing

    def _draw_interval(
        self, drawing: Drawing, row: ForestRow, left: float, right: float, y: float
    ) -> None:
        """Draw the estimate and its interval, with an arrowhead at each end beyond the axis."""
        values, colour = np.array(row.interval, float), COLOURS[row.colour]
        clipped = values.clip(self.axis.low, self.axis.high)
        x, start, end = self.axis.scale_values(clipped, left, right)
        if not np.isnan(start + end):
            drawing.add_line(start, y, end, y, stroke=colour, stroke_width=2)
            for tip, offset, index in ((start, 6, 1), (end, -6, 2)):
                if clipped[index] != values[index]:
                    path = f"M{tip:.1f} {y:.1f}l{offset} -4v8z"
                    drawing.add_element("path", d=path, fill=colour)
        if clipped[0] == values[0]:
            drawing.add_element("circle", cx=x, cy=y, r=5.5 if row.is_primary else 4, fill=colour)


def _draw_subtitle(drawing: Drawing, row: ForestRow, top: float, width: float) -> float:
    return drawing.add_text(row.subtitle, 0, top, width=width, size=_SMALL_FONT_SIZE)
