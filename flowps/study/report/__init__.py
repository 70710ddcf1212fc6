"""The report of `flowps evaluate` and `flowps validate`: one page, or its parts in a notebook.

The part ``name`` is the macro ``render_name`` in ``templates/``. The templates hold the prose, and
escape all user input. This package imports neither `Evaluation` nor `Validation`, which import it.
"""

import copy
import os
import re
from base64 import b64encode
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from markupsafe import Markup

from flowps._io.publish import write_files
from flowps._io.spreadsheet import format_csv
from flowps.errors import get_option
from flowps.study.report import redaction, tables, text
from flowps.study.report.charts import ForestPlot, Plot
from flowps.study.report.environment import create_environment
from flowps.study.report.svg import arrange_drawings

_PART_NAMES = (
    *("answer", "accuracy", "confounders", "studies", "calls", "probabilities", "cohort"),
    *("panel", "survival", "treatment", "subgroups"),
    *("genes", "patients", "windows", "methods", "notes", "settings", "terms"),
)
#: The names of the figures' files. A figure that a report can have several of is numbered.
_FIGURE_NAME = re.compile(
    r"(accuracy|roc|components|studies|calibration|decision-curve|panel-size"
    r"|kaplan-meier|treatment-effect|treatment-curves|subgroups)(-\d+)?\.svg"
)


def list_figure_files(output_directory: str | Path) -> list[str]:
    """List the figures of an earlier report in `output_directory`, relative to it."""
    paths = Path(os.path.expanduser(output_directory), "figures").glob("*.svg")  # noqa: PTH111
    return [f"figures/{path.name}" for path in paths if _FIGURE_NAME.fullmatch(path.name)]


def _rename_c_indices(result: Any) -> Any:
    """Give the C-index columns their AUC names, so that one template serves both outcomes."""
    changes = {
        name: table.rename(columns=lambda column: column.replace("c_index", "auc"))
        for name, table in vars(result).items()
        if isinstance(table, pd.DataFrame) and name != "survival"
    }
    return copy.replace(result, **changes)


@dataclass(frozen=True, repr=False)
class ReportFragment:
    """The HTML of some parts of a report, which a notebook displays."""

    html: str

    def _repr_html_(self) -> str:
        return self.html


class Report:
    """The report of an `Evaluation` or a `Validation`.

    Parameters
    ----------
    result : Evaluation or Validation
    ids : bool, default=True
        If False, withhold sample and patient ids, every column that the user did not name, and
        every category of fewer than five patients.
    prefix : str, default=""
        The prefix of each table and figure number, such as the C in "Table C1".
    """

    def __init__(self, result: Any, *, ids: bool = True, prefix: str = "") -> None:
        self.ids, self.prefix = ids, prefix
        self.is_survival = result.settings.get("outcome_kind") == "survival"
        if hasattr(result, "model"):
            self.kind, samples = "validation", tables.join_validation_samples(result)
        else:
            self.kind, samples = "evaluation", tables.join_evaluation_samples(result)
        self.result, self.samples = (
            (result, samples) if ids else redaction.redact_result(result, samples)
        )
        if self.is_survival:
            self.result = _rename_c_indices(self.result)
        self._caption_numbers: dict[str, dict[str, int]] = defaultdict(dict)
        self._figure_files: dict[str, str] = {}

    def render_page(self) -> str:
        """Return the whole report as one self-contained HTML page."""
        return self._render_template("page.html")

    def render_files(self) -> dict[str, str]:
        """Return ``report.html`` and each of its figures as a standalone SVG, by relative path."""
        self._figure_files.clear()
        return {"report.html": self.render_page(), **self._figure_files}

    def write(self, path: str | Path) -> None:
        """Write `render_page` to `path`, with owner-only permissions."""
        write_files({path: self.render_page()}, overwrite=True)

    def show(self, *parts: str) -> ReportFragment:
        """Return the named parts, without their headings. A part that does not apply is empty.

        Both reports have ``answer``, ``accuracy``, ``survival``, ``treatment``, ``subgroups``,
        ``cohort``, ``genes``, ``patients``, ``methods``, ``notes``, ``settings`` and ``terms``. An
        evaluation's also has ``panel``, ``confounders``, ``studies``, ``calls`` and ``windows``,
        and a validation's has ``probabilities``.
        """
        for part in parts:
            get_option(dict.fromkeys(_PART_NAMES), part, "report part")
        return ReportFragment(self._render_template("parts.html", parts=parts))

    def get_caption_label(self, kind: str, key: str) -> str:
        """Return the label of a "Table" or "Figure", numbered in order of first appearance."""
        numbers = self._caption_numbers[kind]
        return f"{kind} {self.prefix}{numbers.setdefault(key, len(numbers) + 1)}"

    def encode_csv_url(self, table: pd.DataFrame) -> str:
        """Return a data URL of `table` as CSV, with the ``optimistic`` flag in each row."""
        if self.is_survival:
            table = table.rename(columns=lambda name: name.replace("auc", "c_index"))
        optimistic = table.get("optimistic", self.result.settings["optimistic"])
        content = format_csv(table.assign(optimistic=optimistic))
        return f"data:text/csv;base64,{b64encode(content.encode('utf-8-sig')).decode()}"

    def render_chart(
        self, key: str, chart: ForestPlot | list[Plot], title: str, subtitle: str, caption: str
    ) -> tuple[Markup, str]:
        """Draw `chart` for the page and as ``figures/{key}.svg``.

        Returns
        -------
        html : Markup
            Its ``svg`` elements: one for each panel, or the two layouts of a forest plot.
        url : str
            A data URL of the file.
        """
        if isinstance(chart, ForestPlot):
            drawing = chart.draw()
            elements = [(drawing, "wide"), (chart.draw(compact=True), "compact")]
        else:
            elements = [(plot.draw(), "panel") for plot in chart]
            drawing = arrange_drawings([panel for panel, _ in elements])
        content = drawing.render_file(title, subtitle, caption)
        self._figure_files[f"figures/{key}.svg"] = content
        html = "".join(element.render_inline(title, css_class) for element, css_class in elements)
        return Markup(html), f"data:image/svg+xml;base64,{b64encode(content.encode()).decode()}"

    def _render_template(self, template_name: str, **variables: Any) -> str:
        return (
            create_environment()
            .get_template(template_name)
            .render(
                report=self,
                result=self.result,
                samples=self.samples,
                settings=self.result.settings,
                is_survival=self.is_survival,
                measure="C-index" if self.is_survival else "AUC",
                measures="C-indices" if self.is_survival else "AUCs",
                class_names=text.format_class_names(self.result.settings),
                **variables,
            )
        )
