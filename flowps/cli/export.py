"""`flowps export`. The import inside the command shortens the start-up."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flowps.cli import options


def export(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file that `fit` wrote.")],
    out: Annotated[Path, Option(metavar="DIR", help="The output directory.")],
    allow_disclosure: Annotated[
        bool,
        Option(
            "--allow-disclosure",
            help="Export even if the weights disclose the training patients' outcomes.",
        ),
    ] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a model's weights, formula, model card and R script, to share."""
    from flowps.study.export import run

    print(run.export(model, out, allow_disclosure=allow_disclosure, overwrite=overwrite))
    print(f"Wrote {out}. Start with model-card.md.")
