"""Read a cohort for `flowps evaluate`, `fit` and `validate`, or new patients for `predict`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from flowps.cohorts import counts, follow_up
from flowps.cohorts.cohort import Cohort
from flowps.cohorts.reader import names, orientation, values
from flowps.cohorts.reader.columns import mask_na_markers, parse_numbers
from flowps.cohorts.reader.genes import load_gene_map, merge_genes
from flowps.cohorts.reader.labels import add_labels, join_labels, read_labels
from flowps.cohorts.reader.names import find_column
from flowps.cohorts.reader.orientation import GenesIn
from flowps.cohorts.reader.outcome import (
    MIN_PATIENTS,
    Classes,
    Direction,
    detect_leakage,
    find_unknown,
    infer_direction,
    select_outcome,
    validate_class_sizes,
)
from flowps.cohorts.reader.samples import (
    assign_patients,
    assign_sites,
    exclude_controls,
    find_near_duplicates,
    get_patients,
)
from flowps.cohorts.reader.sources import Source, get_source_name
from flowps.errors import InputError
from flowps.notes import Note, list_names


@dataclass(frozen=True)
class Reading:
    """A user's cohort, and how it was read.

    Attributes
    ----------
    cohort : Cohort
        Missing values stay NaN. Declared patients are in ``samples["patient_id"]``.
    positive : str
        The user's label of class 1.
    negative : str
        The user's label of class 0.
    outcome : str
        The name of the outcome column.
    normalisation : dict
        The transformation of the values; see `flowps.cohorts.counts`.
    covariates : list of str
        The requested columns of ``cohort.samples``. They hold text.
    flow : list of (str, int)
        Each step that can exclude samples, and the sample count after it.
    notes : list of str
        What was detected, decided and excluded.
    direction : {"good", "bad"} or None
        Whether class 1 is a good or a bad outcome; None if its name and labels do not say.
    library_sizes : Series or None
        Each sample's total count, if the values were divided by it.
    current_symbols : dict
        The current symbol for each lower-case previous one in `gene_map`.
    time : str or None
        For a survival outcome, the name of the time column. `outcome` is then the event column.
    """

    cohort: Cohort
    positive: str
    negative: str
    outcome: str
    normalisation: counts.Normalisation
    covariates: list[str]
    flow: list[tuple[str, int]]
    notes: list[Note]
    direction: Direction = None
    library_sizes: pd.Series | None = None
    current_symbols: Mapping[str, str] = field(default_factory=dict)
    time: str | None = None

    @property
    def repeats(self) -> list[list[str]]:
        """The sets of near-duplicate samples."""
        return [list(sample_ids) for sample_ids in self.cohort.near_duplicates]


@dataclass(frozen=True)
class NewPatients:
    """The values of a model's genes, the covariates as text, and how both were read."""

    expression: pd.DataFrame
    samples: pd.DataFrame
    normalisation: counts.Normalisation
    notes: list[Note]


def read_cohort(
    table: Source,
    *,
    labels: Source | pd.Series | None = None,
    outcome: str | None = None,
    positive: str | None = None,
    negative: str | None = None,
    groups: str | None = None,
    site: str | None = None,
    time: str | None = None,
    event: str | None = None,
    horizon: float | None = None,
    drop: Sequence[str] = (),
    genes_in: GenesIn = None,
    log: bool | None = None,
    normalise: str = "auto",
    gene_map: Source | None = None,
    covariates: Sequence[str] = (),
    clinical_columns: Sequence[str] = (),
    normalisation: counts.Normalisation | None = None,
) -> Reading:
    """Read expression values and a binary or a survival outcome.

    Parameters
    ----------
    table, labels : path, cohort id or DataFrame
        The values and, unless they are in the same table, the outcomes by sample id.
    outcome, groups, site : str, optional
        The columns of the outcome, the patient, and the site or batch.
    positive, negative : str, optional
        The comma-separated labels of class 1 and class 0, or of the event and its absence. If
        only one is given, the remaining labels are the other class.
    time, event, horizon : optional
        In place of `outcome`: two columns, and the time by which the event counts. Without
        `horizon`, the outcome is the survival time, and censored patients are kept.
    drop, covariates : sequence of str
        Columns to exclude, and clinical columns to keep.
    clinical_columns : sequence of str
        Other columns that are not genes. They stay in ``cohort.samples``, even as the outcome.
    genes_in : {"rows", "columns"}, optional
        Needed only if neither the ids in `labels` nor the outcome determine it.
    log : bool, optional
        Whether to take logarithms. By default they are taken if the values look unlogged.
    normalise : {"auto", "cpm", "none"}
        Whether to divide by library size. By default counts are divided.
    gene_map : path or DataFrame, optional
        The symbols of the table's probes or ids, and previous symbols.
    normalisation : dict, optional
        That of an earlier `Reading`, to apply in place of `log` and `normalise`.

    Raises
    ------
    InputError
        If the input cannot be used. The message gives the cause and the remedy.
    """
    notes: list[Note] = []
    if bool(time) != bool(event) or (horizon is not None and not time):
        raise InputError("--time and --event go together, and --horizon needs both.")
    drop, covariates = ([x] if isinstance(x, str) else list(x) for x in (drop, covariates))
    positive, negative = (None if x is None else str(x) for x in (positive, negative))
    outcome = event or outcome
    named = [name for name in (outcome, groups, site, time, *covariates, *clinical_columns) if name]

    sheet = None if labels is None else read_labels(labels, outcome, notes)
    cells, samples = orientation.load_cohort_table(table, sheet, outcome, named, genes_in, notes)
    flow = [("In the table", len(samples))]
    all_names = [*samples, *cells.metadata_names, *cells.numbers, *samples.index]
    all_names += [] if sheet is None else list(sheet)
    drop = [find_column(name, dict.fromkeys(all_names), "--drop") for name in drop]
    samples = candidates = samples.drop(index=drop, columns=drop, errors="ignore")
    if sheet is not None:
        sheet = sheet.drop(columns=drop, errors="ignore")
        candidates = join_labels(samples.index, sheet, 2 * MIN_PATIENTS, named, notes)
        samples = add_labels(samples[samples.index.isin(candidates.index)], candidates)
        flow.append(("Named in the labels", len(samples)))
    outcome = outcome or select_outcome(mask_na_markers(candidates), positive or negative)
    outcome, time, covariates = _resolve_columns(samples, outcome, time, covariates, all_names)
    samples = mask_na_markers(samples, covariates)
    samples = exclude_controls(samples, find_unknown(samples[outcome], is_event=bool(time)), notes)
    non_genes = [name for name in samples if name in cells.metadata_names and name != outcome]
    expression = values.extract_expression(cells, samples.index, non_genes, drop, notes)
    provenance = cells.provenance or {"name": get_source_name(table), "kind": "table"}
    exit_times = cells.exit_times if outcome == "response" and sheet is None and not time else None
    del cells  # at most two copies of the values exist at a time

    measured = samples.loc[expression.index, ~samples.columns.duplicated()]
    classes = follow_up.encode_outcome(measured, outcome, time, horizon, positive, negative, notes)
    y, survival_time = classes.y, time if horizon is None else None
    flow += [("With values", len(measured)), ("With a known outcome", len(y))]
    is_requested = names.match_names(names.build_pattern(clinical_columns), measured.columns)
    is_kept = is_requested | ~measured.columns.isin([outcome, survival_time])
    samples = assign_patients(measured.loc[y.index, is_kept], groups, notes)
    if classes.times is None:
        validate_class_sizes(classes, get_patients(samples))
        clinical = measured.loc[y.index, measured.columns.isin(non_genes) & ~is_requested]
        detect_leakage(clinical.apply(parse_numbers).astype(float), y, [])
    else:
        follow_up.validate_survival(classes.times, y, get_patients(samples))

    symbols = load_gene_map(gene_map)
    expression = values.clean_expression(expression, y, notes)
    library_genes = counts.get_library_genes(normalisation)
    gene_names = symbols.resolve_names(expression.columns, library_genes, notes)
    expression = merge_genes(expression, gene_names, notes)
    values.describe_genes(expression, notes)
    normalisation = normalisation or counts.choose_normalisation(expression, normalise, log, notes)
    library_sizes = counts.compute_library_sizes(expression, normalisation)
    expression = _normalise_expression(expression, normalisation)

    direction = (
        "bad" if survival_time else infer_direction(outcome, classes.positive, classes.negative)
    )
    y = y.rename("event" if survival_time else "relapse" if direction == "bad" else "response")
    near_duplicates = () if groups else find_near_duplicates(samples, expression, y, notes)
    samples, sites = assign_sites(samples, measured, site, notes)
    exit_times = classes.exit_times if horizon else exit_times
    cohort = Cohort(
        expression=expression,
        outcome=y.set_axis(expression.index),
        samples=samples.set_axis(expression.index),
        site_column=str(sites.name) or None,
        near_duplicates=near_duplicates,
        censoring_weights=follow_up.compute_censoring_weights(exit_times, y.index, sites, notes),
        times=None if classes.times is None else classes.times.to_numpy(float),
        **provenance,
    )
    summary = _summarise_cohort(get_source_name(table), expression, outcome, survival_time, classes)
    return Reading(
        cohort,
        classes.positive,
        classes.negative,
        outcome,
        normalisation,
        covariates,
        flow,
        summary + notes,
        direction,
        library_sizes,
        symbols.current_symbols,
        survival_time,
    )


def _resolve_columns(
    samples: pd.DataFrame,
    outcome: str,
    time: str | None,
    covariates: list[str],
    all_names: list[str],
) -> tuple[str, str | None, list[str]]:
    """Return the outcome, the time and the covariates as `samples` spells them."""
    outcome = find_column(outcome, samples, "--event" if time else "--outcome", all_names)
    time = time and find_column(time, samples, "--time", all_names)
    covariates = [find_column(name, samples, "--covariates", all_names) for name in covariates]
    if time == outcome:
        raise InputError(f"--time and --event both name {time!r}. Give two columns.")
    for name in {outcome, time}.intersection(covariates):
        raise InputError(f"--covariates: {name!r} is the outcome. Remove it.")
    return outcome, time, covariates


def _normalise_expression(
    expression: pd.DataFrame, normalisation: counts.Normalisation
) -> pd.DataFrame:
    """Return the normalised values, with both axes in pandas' default string dtype."""
    result = counts.apply_normalisation(expression, normalisation)
    ids = pd.Index(list(result.index), name="sample")
    return pd.DataFrame(result.to_numpy(), ids, list(result.columns), copy=False)


def _summarise_cohort(
    name: str, expression: pd.DataFrame, outcome: str, time: str | None, classes: Classes
) -> list[Note]:
    """Return the notes on the size of the cohort and on its outcome."""
    (sample_count, gene_count), y = expression.shape, classes.y
    size = t"{sample_count:,} samples and {gene_count:,} genes were read from {name!r}."
    coding = (
        t"The outcome is the time {time!r} to the event {outcome!r}: {y.sum():,} samples had the "
        t"event, and {(1 - y).sum():,} are censored."
        if time
        else t"The outcome is {outcome!r}: {classes.positive!r} is the positive class ({y.sum():,} "
        t"samples) and {classes.negative!r} the negative one ({(1 - y).sum():,})."
    )
    return [Note("table_read", size), Note("outcome", coding)]


def read_patients(
    table: Source,
    genes: Sequence[str],
    *,
    labels: Source | None = None,
    covariates: Sequence[str] = (),
    genes_in: GenesIn = None,
    gene_map: Source | None = None,
    normalisation: counts.Normalisation | None = None,
    normalise: str = "auto",
    log: bool | None = None,
    allow_absent: bool = False,
    optional_genes: Sequence[str] = (),
) -> NewPatients:
    """Read `genes` and `covariates` of patients whose outcome may be unknown.

    The options are those of `read_cohort`; without `normalisation`, one is chosen for this table.
    An absent gene is an error unless `allow_absent` is set. `optional_genes` follow `genes` where
    the table has them, and are otherwise ignored.
    """
    notes: list[Note] = []
    name, symbols = get_source_name(table), load_gene_map(gene_map)
    required = list(dict.fromkeys([*genes, *counts.get_library_genes(normalisation)]))
    requested = list(dict.fromkeys([*required, *optional_genes]))
    cells, samples = orientation.load_patient_table(
        table, requested, covariates, genes_in, symbols, normalisation, notes
    )
    if labels is not None:
        sheet = read_labels(labels, next(iter(covariates), None), notes)
        samples = add_labels(samples, join_labels(samples.index, sheet, 1, list(covariates), []))
    samples = samples[[find_column(covariate, samples, "The model") for covariate in covariates]]
    samples = mask_na_markers(samples, list(samples))

    gene_names = symbols.resolve_names(cells.numbers.columns, requested, notes)
    absent = pd.Index(genes).difference(gene_names, sort=False)
    if len(absent) == len(genes) or (len(absent) and not allow_absent):
        hint = ", or give --gene-map" if gene_map is None else ""
        raise InputError(
            f"{name} lacks {len(absent):,} of the model's {len(genes):,} genes: "
            f"{list_names(absent, limit=30)}. It has {list_names(gene_names, 3)}. Add their values "
            f"under the training table's names{hint}."
        )
    # Choosing a normalisation takes every gene; applying a stored one takes only the required.
    is_required = gene_names.isin(required) | (normalisation is None)
    is_used = is_required | gene_names.isin(optional_genes)
    expression = values.extract_model_genes(
        cells.select(columns=is_used), is_required[is_used], notes
    )
    expression = merge_genes(expression, gene_names[is_used], notes)
    normalisation = normalisation or counts.choose_normalisation(expression, normalise, log, notes)
    expression = _normalise_expression(expression, normalisation)
    ordered = pd.Index([*genes, *optional_genes]).intersection(expression.columns, sort=False)

    summary = (
        t"From {name!r}, {expression.columns.isin(genes).sum():,} of the model's {len(genes):,} "
        t"genes were read for these samples ({len(expression):,}): "
        t"{list_names(expression.index, 5)}."
    )
    samples = samples.set_axis(list(covariates), axis=1).set_axis(expression.index)
    return NewPatients(
        expression[ordered], samples, normalisation, [Note("table_read", summary), *notes]
    )
