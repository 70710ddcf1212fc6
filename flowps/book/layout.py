"""Format an executed notebook as a page: collapse its code, and convert its links."""

import json
import re
from typing import Any

from docutils.nodes import make_id
from myst_parser.mdit_to_docutils.base import default_slugify
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

#: Cells with these tags are expanded. Jupyter Book's own hide- and remove- tags take precedence.
_VISIBLE_TAGS = {"experiment", "parameters"}
_LINK = re.compile(r"\[([^\[\]]+)\]\((?:([\w./-]+)\.(?:ipynb|md))?(#[\w-]+)?\)")
_HEADING = re.compile(r"^##+ (.+)$", re.MULTILINE)


def format_page(notebook: NotebookNode, name: str, parameters: dict[str, Any]) -> NotebookNode:
    """Modify `notebook` for display on the site, and add a download link under its title."""
    cells: list[NotebookNode] = []
    for cell in notebook.cells:
        tags = cell.metadata.setdefault("tags", [])
        if "injected-parameters" in tags:
            continue
        if cell.cell_type == "markdown":
            cell.source = _HEADING.sub(_add_heading_anchor, convert_table_links(cell.source))
        elif cell.cell_type == "code":
            for data in (output.get("data", {}) for output in cell.outputs):
                if "text/markdown" in data:  # Sphinx resolves no link in an output
                    data["text/markdown"] = _LINK.sub(_format_html_link, data["text/markdown"])
            if "parameters" in tags:
                cell.source = _substitute_parameters(cell.source, parameters)
            if not any(tag in _VISIBLE_TAGS or tag.startswith(("hide", "remove")) for tag in tags):
                is_prose = cell.source.startswith("say(")
                tags.append("remove-input" if is_prose else "hide-input")
            if cells and _is_collapsed_without_output(cells[-1]) and tags == ["hide-input"]:
                cell.source = f"{cells.pop().source.rstrip()}\n\n{cell.source}"
        cells.append(cell)
    link = (
        f'<p class="flowps-source"><a download href="{name}.ipynb">Download this notebook</a></p>'
    )
    notebook.cells = [*cells[:1], new_markdown_cell(link), *cells[1:]]
    return notebook


def convert_table_links(markdown: str) -> str:
    """Convert links to tables and figures to HTML: Sphinx does not see anchors in cell outputs.

    >>> convert_table_links("[Table 1](03_default.ipynb#table-1), [above](#the-loops)")
    '<a href="03_default.html#table-1">Table 1</a>, [above](#the-loops)'
    """

    def convert_link(link: re.Match) -> str:
        targets_output = (link[3] or "").startswith(("#table-", "#figure-"))
        return _format_html_link(link) if targets_output else link[0]

    return _LINK.sub(convert_link, markdown)


def _format_html_link(link: re.Match) -> str:
    text, page, anchor = link.groups("")
    return f'<a href="{page and page + ".html"}{anchor}">{text}</a>'


def _add_heading_anchor(heading: re.Match) -> str:
    """Add an anchor for the heading's MyST slug, which links in cell outputs refer to."""
    slug = default_slugify(heading[1])
    return heading[0] if slug == make_id(heading[1]) else f'<div id="{slug}"></div>\n\n{heading[0]}'


def _is_collapsed_without_output(cell: NotebookNode) -> bool:
    return cell.get("outputs") == [] and cell.metadata.tags == ["hide-input"]


def _substitute_parameters(source: str, parameters: dict[str, Any]) -> str:
    """Replace the defaults in the parameters cell's `source` with this build's values."""

    def replace_value(line: re.Match) -> str:
        name, comment = line.groups("")
        if name not in parameters:
            return line[0]
        value = parameters[name]
        text = json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
        return f"{name} = {text}{comment}"

    return re.sub(r"^(\w+) = .*?(  #.*)?$", replace_value, source, flags=re.MULTILINE)
