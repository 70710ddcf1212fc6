"""`flowps fit`, `predict` and `validate`. Imports inside the commands shorten the start-up."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import flowps
from flowps._io.files import validate_output_path
from flowps._io.publish import write_files
from flowps.cli import options
from flowps.cli.options import collect_options
from flowps.study.outputs import VALIDATION_FILES

_INPUT_PARAMETERS = "model", "table", "labels", "gene_map", "reference"

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that `fit` wrote.")]
Reference = Annotated[
    str | None,
    Option(metavar="TABLE", help="Samples from another platform, to map it to the model's scale."),
]
Balance = Annotated[
    float | None,
    Option(
        metavar="B",
        help="The cost of a false positive: 0.1, 0.25, 1, 4 or 10. Default: balanced classes.",
    ),
]


def _list_inputs(context: typer.Context) -> list[Any]:
    return [context.params.get(name) for name in _INPUT_PARAMETERS]


def fit(
    context: typer.Context,
    table: options.Tables,
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write.")],
    labels: options.Labels = None,
    outcome: options.Outcome = None,
    positive: options.Positive = None,
    negative: options.Negative = None,
    groups: options.Groups = None,
    site: options.Site = None,
    time: options.Time = None,
    event: options.Event = None,
    horizon: options.Horizon = None,
    drop: options.Drop = None,
    genes_in: options.GenesIn = None,
    log: options.Log = None,
    normalise: options.Normalise = None,
    gene_map: options.GeneMap = None,
    covariates: options.Covariates = None,
    biological: options.Biological = None,
    learner: Annotated[str, Option(metavar="NAME", help="The learner to fit.")] = "gene-score",
    panel_size: options.PanelSize = None,
    markers: options.Markers = None,
    m: options.M = None,
    k: options.K = None,
    confidence: options.Confidence = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
) -> None:
    """Fit a model to a cohort, for `predict` and `validate`."""
    weights_path = out.with_name(f"{out.name.removesuffix('.json')}-weights.csv")
    validate_output_path(out, _list_inputs(context), overwrite=overwrite)
    validate_output_path(weights_path, [*_list_inputs(context), out], overwrite=overwrite)
    from flowps._io.spreadsheet import format_csv
    from flowps.study.model.storage import serialise_model

    model = flowps.fit(**collect_options(context, "out", "overwrite"))
    texts: dict[str | Path, str] = {
        out: serialise_model(model),
        weights_path: format_csv(model.weights()),
    }
    write_files(texts, _list_inputs(context), overwrite=overwrite)
    print(*model.notes, "", model.verdict, *model.caveats, model.describe_calls(), sep="\n")
    if model.survival:
        print(model.survival.describe_horizons())
    print(
        f"Wrote {out}, a model of {model.describe_genes()}, and its weights to {weights_path}. "
        f"Both are patient data, so do not publish them: the model holds {model.scorer.contents}."
    )


def predict(
    context: typer.Context,
    model: ModelFile,
    table: options.Table,
    out: Annotated[Path, Option(metavar="FILE", help="The CSV file to write.")],
    balance: Balance = None,
    horizon: Annotated[
        list[float] | None,
        Option(
            metavar="T", help="Give the probability of survival at this time. Repeat for several."
        ),
    ] = None,
    reference: Reference = None,
    labels: Annotated[str | None, Option(metavar="FILE", help="Covariates by sample id.")] = None,
    genes_in: options.GenesIn = None,
    gene_map: options.GeneMap = None,
    normalise: options.Normalise = None,
    log: options.Log = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score new patients with a fitted model."""
    validate_output_path(out, _list_inputs(context), overwrite=overwrite)
    from flowps._io.spreadsheet import format_csv

    fitted = flowps.Model.load(model)
    predictions = fitted.predict(**collect_options(context, "model", "out", "overwrite"))
    write_files({out: format_csv(predictions)}, _list_inputs(context), overwrite=overwrite)
    print(*predictions.attrs["notes"], "", sep="\n")
    names = f" ({', '.join(fitted.training_cohorts)})" if fitted.training_cohorts else ""
    print(f"On its training cohort{names}, held out: {fitted.verdict}")
    if fitted.outcome_meaning:
        print(fitted.outcome_meaning)
    calls = predictions["call"].dropna()
    if len(calls) or fitted.no_call_reason:
        print(fitted.describe_calls(balance))
    if len(calls) > 1 and calls.nunique() == 1:
        print(f"Warning: every call in this table is {calls.iloc[0]!r}.")
    target, positive = repr(fitted.positive), fitted.call_labels[1]
    if fitted.survival:
        print(fitted.survival.describe_horizons())
        target = f"the risk of {fitted.outcome!r}"
    print(
        f"Wrote {out}, with scores for {target}. Samples: {len(predictions):,}. "
        f"Called {positive!r}: {(calls == positive).sum():,}. "
        f"Without a call: {len(predictions) - len(calls):,}. "
        f"Outside the training range: {predictions['outside_range'].sum():,}. "
        f"Without a score: {predictions['score'].isna().sum():,}."
    )


def validate(
    context: typer.Context,
    model: ModelFile,
    table: options.Table,
    out: Annotated[Path, Option(metavar="DIR", help="The output directory.")],
    reference: Reference = None,
    balance: Balance = None,
    labels: options.Labels = None,
    outcome: options.Outcome = None,
    positive: options.Positive = None,
    negative: options.Negative = None,
    groups: options.Groups = None,
    site: options.Site = None,
    time: options.Time = None,
    event: options.Event = None,
    horizon: Annotated[
        float | None,
        Option(metavar="T", help="Test the probabilities of an event by this time."),
    ] = None,
    signatures: options.Signatures = None,
    survival: options.Survival = None,
    treatment: options.Treatment = None,
    subgroups: options.Subgroups = None,
    drop: options.Drop = None,
    genes_in: options.GenesIn = None,
    gene_map: options.GeneMap = None,
    normalise: options.Normalise = None,
    log: options.Log = None,
    biological: options.Biological = None,
    report: Annotated[bool, Option(help="Write report.html.")] = True,
    ids: options.Ids = True,
    overwrite: options.Overwrite = False,
) -> None:
    """Test a fitted model on a cohort with known outcomes."""
    validate_output_path(
        out, _list_inputs(context), overwrite=overwrite, file_names=VALIDATION_FILES
    )
    from flowps.study.validation.result import validate_report_options

    validate_report_options(report=report, ids=ids)
    result = flowps.validate(**collect_options(context, "out", "report", "ids", "overwrite"))
    result.write(out, report=report, ids=ids, overwrite=overwrite)
    print(*result.notes, "", *result.verdict, *result.caveats, f"Wrote {out}.", sep="\n")
