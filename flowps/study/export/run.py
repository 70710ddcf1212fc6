"""`flowps.export`: write a model's weights, formula, model card and R script."""

import re
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from flowps._io.publish import publish_directory
from flowps._io.spreadsheet import format_csv
from flowps.errors import InputError
from flowps.notes import Names, Note
from flowps.study.export.disclosure import assess_disclosure
from flowps.study.export.tables import build_tables
from flowps.study.model.fitted import Model

_FILE_NAMES = (
    *("weights.csv", "settings.csv", "normalisation.csv", "clinical.csv"),
    *("score.R", "formula.md", "model-card.md"),
)
_MARKUP = re.compile(r"[\\`*\[\]<>|&$~{}]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")


def export(
    model: Model | str | Path,
    out: str | Path,
    *,
    allow_disclosure: bool = False,
    overwrite: bool = False,
) -> str:
    """Write a model as tables, a formula, a model card and a script in base R.

    The files hold no patient's id, digest or expression values.

    Parameters
    ----------
    model : Model or path
        A model with fixed gene weights, or its file.
    out : path
        The output directory. No file appears in it until all are complete.
    allow_disclosure : bool, default=False
        Export the model even if its weights disclose its training patients' outcomes.
    overwrite : bool, default=False
        Whether to replace an earlier export in `out`.

    Returns
    -------
    str
        What the weights disclose, as the model card states it.
    """
    inputs = [] if isinstance(model, Model) else [model]
    model = model if isinstance(model, Model) else Model.load(model)
    if model.scorer.stores_sample_ids:
        raise InputError(
            f"A {model.learner!r} model cannot be exported: it is refitted for each patient, so it "
            "needs the training patients' values and outcomes. Fit the gene score with "
            "--panel-size instead."
        )
    is_safe, evidence = assess_disclosure(model)
    if not (is_safe or allow_disclosure):
        raise InputError(
            f"This export could disclose the training patients' outcomes. {evidence} Fit with a "
            "smaller --panel-size or more patients. If the outcomes are public, or the recipients "
            "may see them, add --allow-disclosure."
        )
    if not is_safe:
        evidence += " Treat these files as patient data."
    with publish_directory(out, _FILE_NAMES, inputs, overwrite=overwrite) as texts:
        tables = build_tables(model)
        texts |= {name: format_csv(table) for name, table in tables.items()}
        texts["score.R"] = (files(__package__) / "score.R").read_text("utf-8")
        environment = Environment(
            loader=PackageLoader("flowps.study.export"),
            undefined=StrictUndefined,
            finalize=_escape_markdown,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        for name in ("formula.md", "model-card.md"):
            texts[name] = environment.get_template(name).render(
                model=model,
                tables=tables,
                disclosure=evidence,
                caveats=[_withhold_names(note) for note in model.caveats if isinstance(note, Note)],
            )
    return evidence


def _escape_markdown(value: object) -> str:
    """Format a template's value as one line of literal text."""
    text = f"{value:z.6g}" if isinstance(value, float) else re.sub(r"\s+", " ", str(value))
    return _MARKUP.sub(r"\\\g<0>", text)


def _withhold_names(note: Note) -> str:
    return "".join("(name withheld)" if isinstance(part, Names) else part for part in note.parts)
