"""The options that several commands share."""

import re
from enum import StrEnum
from typing import Annotated, Any

import typer
from typer import Argument, Option

Orientation = StrEnum("Orientation", ["rows", "columns"])
Normalisation = StrEnum("Normalisation", ["auto", "cpm", "none"])
_UNSET: tuple = (None, (), [])


def _parse_range(text: str) -> range:
    match = re.fullmatch(r"\s*(\d{1,5})\s*(?::\s*(\d{1,5}))?\s*", text)
    if not (match and (values := range(int(match[1]), int(match[2] or match[1]) + 1))):
        raise typer.BadParameter(f"expected an increasing range such as 1:13, got {text!r}")
    return values


def _validate_job_count(number: int) -> int:
    if not number:
        raise typer.BadParameter("use 1 or more, or -1 for one per core")
    return number


Tables = Annotated[
    list[str],
    Argument(metavar="TABLE...", help="A file, cohort directory or cohort id. Several are pooled."),
]
Table = Annotated[str, Argument(metavar="TABLE", help="A file, a cohort directory or a cohort id.")]
Labels = Annotated[str | None, Option(metavar="FILE", help="Outcomes by sample id.")]
Outcome = Annotated[str | None, Option(metavar="COLUMN", help="The outcome's column.")]
Positive = Annotated[str | None, Option(metavar="VALUES", help="The labels of class 1.")]
Negative = Annotated[str | None, Option(metavar="VALUES", help="The labels of class 0.")]
Site = Annotated[str | None, Option(metavar="COLUMN", help="Each sample's site or batch.")]
Time = Annotated[str | None, Option(metavar="COLUMN", help="Time to the event or last follow-up.")]
Event = Annotated[str | None, Option(metavar="COLUMN", help="Whether the event happened.")]
Horizon = Annotated[
    float | None,
    Option(metavar="T", help="Predict an event by this time. By default, the survival time."),
]
Survival = Annotated[
    list[str] | None,
    Option(metavar="TIME,EVENT", help="Also judge the score by this endpoint. Repeat for several."),
]
Treatment = Annotated[
    str | None,
    Option(metavar="COLUMN=ARM", help="Test for benefit from this arm against all others."),
]
Subgroups = Annotated[
    list[str] | None,
    Option("--subgroup", metavar="COLUMN", help="Accuracy within each value. Repeat for several."),
]
PanelSize = Annotated[
    int | None, Option(min=1, metavar="N", help="Limit the gene score to N genes.")
]
Signatures = Annotated[
    list[str] | None,
    Option(
        "--signature",
        metavar="NAME=GENE,-GENE|FILE",
        help="A known signature to compare with: genes, a file, or interferon-gamma, "
        "cytolytic-activity or proliferation. Repeat for several.",
    ),
]
Normalise = Annotated[
    Normalisation | None, Option(help="Divide by library size. By default, of counts.")
]
GeneMap = Annotated[str | None, Option(metavar="FILE", help="Maps gene ids to symbols.")]
Covariates = Annotated[str | None, Option(metavar="A,B", help="Clinical columns to model too.")]
Groups = Annotated[str | None, Option(metavar="COLUMN", help="Each sample's patient.")]
Drop = Annotated[list[str] | None, Option(metavar="COLUMN", help="Exclude a column.")]
GenesIn = Annotated[Orientation | None, Option(help="The orientation, if it is ambiguous.")]
Log = Annotated[bool | None, Option(help="Take log2(x + 1). By default, of unlogged values.")]
Biological = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="Confirm a gene or a candidate confounder as biological."),
]
Markers = Annotated[
    str | None, Option(metavar="N|all", help="Top-ranked genes for the core markers. Default: 30.")
]
M = Annotated[range | None, Option("--m", parser=_parse_range, metavar="A:B", help="Values of m.")]
K = Annotated[range | None, Option("--k", parser=_parse_range, metavar="A:B", help="Values of k.")]
Confidence = Annotated[
    float | None, Option(help="Fraction of the best AUC that a cell must exceed. Default: 0.9.")
]
Seed = Annotated[int, Option(min=0, max=2**31, help="Seeds draws, folds and learners.")]
Jobs = Annotated[int, Option(callback=_validate_job_count, help="Cores to use; -1 is all.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to run on.")]
Ids = Annotated[bool, Option(help="Show ids in the report. Omit them to share it.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier output.")]


def collect_options(context: typer.Context, *excluded: str) -> dict[str, Any]:
    """Return the options that have a value, except `excluded`, as keyword arguments."""
    options = context.params.items()
    return {key: value for key, value in options if key not in excluded and value not in _UNSET}
