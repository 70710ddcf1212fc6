"""A minimal SVG canvas, since importing Matplotlib would slow a small evaluation.

A drawing has presentation attributes and real text only, so it needs no style sheet or font file,
and a vector editor can change it. One unit is one CSS pixel.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from unicodedata import east_asian_width
from xml.etree.ElementTree import Element, SubElement, tostring

FONT_SIZE, LINE_HEIGHT = 12, 15
GREY = "#888888"
#: Colour-blind-safe colours, as in the style sheet.
COLOURS = "#1b7fc0", "#dd6b00", "#009e73", "#cc79a7", "#c9a800", "#56c4e9", "#8a5a3c", GREY
_MAX_LINE_COUNT = 8
#: Control characters and others that XML 1.0 forbids.
_INVALID_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
#: Upper bounds on the widths of Arial's characters, as fractions of the font size.
_CHARACTER_WIDTHS = {
    **dict.fromkeys("abcdeghknopqsuvxyz0123456789_–", 0.56),
    **dict.fromkeys("ijl'", 0.23),
    **dict.fromkeys(" ftI.,:;/", 0.28),
    **dict.fromkeys("r()-", 0.34),
    **dict.fromkeys("mMW%@…—", 1.0),
}


def estimate_text_width(text: str, size: float = FONT_SIZE) -> float:
    """Estimate the width of `text`, erring on the wide side."""
    return size * sum(
        _CHARACTER_WIDTHS.get(character) or (1 if east_asian_width(character) in "WF" else 0.75)
        for character in text
    )


def wrap_text(text: str, width: float, size: float = FONT_SIZE) -> list[str]:
    """Split `text` into lines of at most `width`. A word that is wider is split too.

    >>> wrap_text("a long name_without_any_space", 80)
    ['a long', 'name_without', '_any_space']
    """
    lines: list[str] = []
    for word in text.split():
        if lines and estimate_text_width(joined := f"{lines[-1]} {word}", size) <= width:
            lines[-1] = joined
            continue
        lines.append("")
        for character in word:
            if lines[-1] and estimate_text_width(lines[-1] + character, size) > width:
                lines.append("")
            lines[-1] += character
    if len(lines) > _MAX_LINE_COUNT:
        lines[_MAX_LINE_COUNT - 1 :] = [lines[_MAX_LINE_COUNT - 1][:-2] + "…"]
    return lines


def _format_attributes(attributes: Mapping[str, object]) -> dict[str, str]:
    return {
        name.replace("_", "-"): f"{round(value, 1):g}" if isinstance(value, float) else str(value)
        for name, value in attributes.items()
        if value is not None
    }


@dataclass
class Drawing:
    """A list of SVG elements, with the size of the area that they cover."""

    width: float
    height: float = 0
    elements: list[Element] = field(default_factory=list)

    def add_element(self, tag: str, *children: Element, **attributes: object) -> Element:
        """Add an element. An underscore in an attribute's name stands for a hyphen."""
        element = Element(tag, _format_attributes(attributes))
        element.extend(children)
        self.elements.append(element)
        return element

    def add_line(self, x1: float, y1: float, x2: float, y2: float, **style: object) -> None:
        """Add a straight line, which is grey by default."""
        self.add_element("line", x1=x1, y1=y1, x2=x2, y2=y2, **{"stroke": GREY} | style)

    def add_text(
        self,
        text: str,
        x: float,
        top: float,
        *,
        width: float | None = None,
        anchor: str | None = None,
        size: float = FONT_SIZE,
        bold: bool = False,
    ) -> float:
        """Add `text` below `top`, wrapped to `width`, and return the y of its lower edge."""
        text = _INVALID_XML.sub(" ", text)
        line_height = LINE_HEIGHT * size / FONT_SIZE
        lines = [text] if width is None else wrap_text(text, width, size * (1.1 if bold else 1))
        for index, line in enumerate(lines):
            self.add_element(
                "text",
                x=x,
                y=top + index * line_height + 0.95 * size,
                text_anchor=anchor,
                font_size=None if size == FONT_SIZE else size,
                font_weight="bold" if bold else None,
            ).text = line
        return top + len(lines) * line_height

    def add_drawing(self, other: Drawing, x: float, y: float, **attributes: object) -> None:
        """Add `other` with its upper left corner at (`x`, `y`), and extend the height to fit it."""
        self.add_element("g", *other.elements, transform=f"translate({x:g} {y:g})", **attributes)
        self.height = max(self.height, y + other.height)

    def render_inline(self, description: str, css_class: str) -> str:
        """Return the ``svg`` element, for a page that shows its own caption."""
        attributes = {"class": css_class, "aria-label": _INVALID_XML.sub(" ", description)}
        return _serialise_element(self._build_root(role="group", **attributes))

    def render_file(self, title: str, subtitle: str, description: str) -> str:
        """Return an SVG file on a white background, headed by `title` and `subtitle`."""
        margin = 10
        heading, page = Drawing(self.width), Drawing(self.width + 2 * margin)
        top = heading.add_text(title, 0, 0, width=self.width, size=14, bold=True)
        heading.height = heading.add_text(subtitle, 0, top + 2, width=self.width, size=11) + 6
        page.add_element("title").text = _INVALID_XML.sub(" ", title)
        page.add_element("desc").text = _INVALID_XML.sub(" ", description)
        page.add_element("rect", width="100%", height="100%", fill="#ffffff")
        page.add_drawing(heading, margin, margin, id="heading")
        page.add_drawing(self, margin, page.height, id="figure")
        page.height += margin
        root = page._build_root(xmlns="http://www.w3.org/2000/svg")
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{_serialise_element(root)}\n'

    def _build_root(self, **attributes: str) -> Element:
        width, height = round(self.width), round(self.height)
        attributes |= {"viewBox": f"0 0 {width} {height}"}
        font = {"font_family": "Arial, Helvetica, sans-serif", "font_size": FONT_SIZE}
        root = Element("svg", _format_attributes({**attributes, "width": width, "height": height}))
        SubElement(root, "g", _format_attributes(font)).extend(self.elements)
        return root


def arrange_drawings(drawings: Sequence[Drawing], column_count: int = 2) -> Drawing:
    """Arrange `drawings` of equal width in a grid."""
    gap, top = 16, 0.0
    cell_width = drawings[0].width + gap
    grid = Drawing(min(len(drawings), column_count) * cell_width - gap)
    for index, drawing in enumerate(drawings):
        if index and index % column_count == 0:
            top = grid.height + gap
        grid.add_drawing(drawing, index % column_count * cell_width, top)
    return grid


def _serialise_element(element: Element) -> str:
    return tostring(element, encoding="unicode")
