"""Execute a chapter, optionally with edited cells, and parse its outputs."""

import base64
import io
import linecache
import re
from dataclasses import dataclass
from html import unescape
from pathlib import Path

import pandas as pd

from flowps.book.notebook import execute_notebook, filter_parameters, read_pair

NOTEBOOKS_DIRECTORY = Path(__file__).parents[2] / "notebooks"
SMOKE_PARAMETERS = {"profile": "smoke", "jobs": 1}


@dataclass
class Page:
    """A notebook's Markdown output, and the HTML of each table and figure by its label."""

    prose: str
    items: dict[str, str]

    def get_caption(self, label):
        html = re.search(r"<figcaption>(.*?)</figcaption>", self.items[label], re.DOTALL)[1]
        return unescape(re.sub(r"<.*?>", "", html))

    def read_table(self, label):
        """Parse the CSV download of the table `label`."""
        encoded = re.search(r"text/csv;base64,([^\"]*)", self.items[label])[1]
        return pd.read_csv(io.BytesIO(base64.b64decode(encoded)))


def read_edited_notebook(name, edits=None):
    """Read a notebook and apply `edits`. Each key must occur in it exactly once."""
    notebook = read_pair(NOTEBOOKS_DIRECTORY / f"{name}.py")
    for old, new in (edits or {}).items():
        [cell] = [cell for cell in notebook.cells if old in cell.source]
        assert cell.source.count(old) == 1
        cell.source = cell.source.replace(old, new)
    return notebook


def parse_page(notebook):
    data = [out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", [])]
    fragments = [item["text/html"] for item in data if "<figcaption>" in item.get("text/html", "")]
    items = {re.search(r"<strong>(.*?)\.</strong>", html)[1]: html for html in fragments}
    return Page("\n".join(item.get("text/markdown", "") for item in data), items)


def run_chapter(name, edits=None, **parameters):
    """Execute a notebook with papermill at the smoke profile, and return its `Page`."""
    notebook = read_edited_notebook(name, edits)
    return parse_page(
        execute_notebook(notebook, name, filter_parameters(notebook, SMOKE_PARAMETERS) | parameters)
    )


def load_definitions(name, until, **parameters):
    """Execute cells in this process until one defines `until`, and return the namespace."""
    namespace = {"__name__": "__main__"}
    for index, cell in enumerate(read_edited_notebook(name).cells):
        if cell.cell_type == "code" and until not in namespace:
            filename = f"<{name} cell {index}>"  # `hash_code` reads the source from linecache
            linecache.cache[filename] = (
                len(cell.source),
                None,
                f"{cell.source}\n".splitlines(True),
                filename,
            )
            exec(compile(cell.source, filename, "exec"), namespace)
            if "parameters" in cell.metadata.get("tags", []):
                namespace |= SMOKE_PARAMETERS | parameters
    return namespace
