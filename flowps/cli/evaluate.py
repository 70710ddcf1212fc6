"""`flowps evaluate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from flowps._io.files import validate_output_path
from flowps.cli import options as o
from flowps.errors import InputError
from flowps.study.outputs import EVALUATION_FILES


def evaluate(
    context: typer.Context,
    table: o.Tables,
    out: Annotated[Path, Option(metavar="DIR", help="The output directory.")],
    labels: o.Labels = None,
    outcome: o.Outcome = None,
    positive: o.Positive = None,
    negative: o.Negative = None,
    time: o.Time = None,
    event: o.Event = None,
    horizon: o.Horizon = None,
    groups: o.Groups = None,
    site: o.Site = None,
    drop: o.Drop = None,
    genes_in: o.GenesIn = None,
    gene_map: o.GeneMap = None,
    normalise: o.Normalise = None,
    log: o.Log = None,
    learners: Annotated[
        list[str] | None,
        Option(
            "--learner",
            metavar="NAME",
            help="Repeat for several. Default: gene-score and, for two classes, bnb.",
        ),
    ] = None,
    covariates: o.Covariates = None,
    signatures: o.Signatures = None,
    survival: o.Survival = None,
    treatment: o.Treatment = None,
    subgroups: o.Subgroups = None,
    panel_size: o.PanelSize = None,
    biological: o.Biological = None,
    protocol: Annotated[
        str, Option(metavar="NAME", help="nested, described or published.")
    ] = "nested",
    markers: o.Markers = None,
    m: o.M = None,
    k: o.K = None,
    confidence: o.Confidence = None,
    permutations: Annotated[
        int, Option(min=0, metavar="N", help="Permutations for a p-value.")
    ] = 0,
    report: Annotated[bool, Option(help="Write report.html.")] = True,
    ids: o.Ids = True,
    overwrite: o.Overwrite = False,
    seed: o.Seed = 0,
    jobs: o.Jobs = -1,
    scheduler: o.Scheduler = None,
) -> None:
    """Estimate how well a cohort's outcome can be predicted."""
    if not (report or ids):
        raise InputError("--no-ids applies only to the report, and has no effect with --no-report.")
    inputs = [table, labels, gene_map, signatures]
    validate_output_path(out, inputs, overwrite=overwrite, file_names=EVALUATION_FILES)

    from flowps.study.evaluation import run  # slow to import

    evaluation = run.evaluate(**o.collect_options(context, "out", "report", "ids", "overwrite"))
    evaluation.write(out, report=report, ids=ids, overwrite=overwrite)
    paragraphs = evaluation.notes, evaluation.caveats, evaluation.verdict
    print(*("\n".join(lines) for lines in paragraphs if lines), sep="\n\n")
    print(f"\nThe results are in {out}.")
