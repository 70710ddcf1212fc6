"""The result of `flowps evaluate`, in memory and as a directory."""

import json
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd

from flowps._io.files import format_versioned_json, read_versioned_json
from flowps._io.publish import publish_directory
from flowps._io.spreadsheet import format_csv
from flowps.errors import InputError
from flowps.notes import decode_note, encode_note
from flowps.study.evaluation.migration import DEFAULT_SETTINGS, migrate_evaluation
from flowps.study.outputs import (
    ANALYSIS_TABLES,
    EVALUATION_CSVS,
    EVALUATION_FILES,
    OPTIONAL_EVALUATION_CSVS,
)
from flowps.study.report import Report, list_figure_files

_FORMAT_VERSION = 3
_TABLE_FIELDS = (
    *(*EVALUATION_CSVS, *ANALYSIS_TABLES, "study_summary"),
    *("patients", "characteristics", "flow", "studies", "transfer", "panel_curve"),
)
_NOTE_FIELDS = "verdict", "caveats", "notes"
_CONFOUNDER_COLUMNS = (
    *("candidate", "source", "kind", "level_count", "outcome_auc", "outcome_p", "adjusted"),
    *("stratified_auc", "stratified_auc_low", "stratified_auc_high"),
)


@dataclass(frozen=True)
class Evaluation:
    """How well a cohort's outcome can be predicted.

    Attributes
    ----------
    verdict : list of str
        The conclusion, as sentences.
    better_than_chance : bool
        Whether the primary result is leak-free and its 95% confidence interval lies above 0.5.
    summary : DataFrame
        The AUC of each learner and comparator, with confidence intervals and paired differences.
        For a survival outcome, every table has ``c_index`` in place of ``auc``.
    predictions : DataFrame
        Each sample's held-out scores from each learner, averaged over the repeats.
    folds : DataFrame
        The held-out scores of each fold.
    rates : DataFrame
        Sensitivity and specificity for each B, with confidence intervals.
    markers : DataFrame
        The fraction of training sets in which the primary learner selected each gene, and the
        gene's direction. A gene score selects the genes of largest absolute weight.
    auc_map : DataFrame
        The AUC at each m and k of the first windowed learner.
    notes : list of str
        How the input was read.
    settings : dict
        The options, the methods used, a checksum of the data and the library versions.
    caveats : list of str
        The limitations of the conclusion.
    patients : DataFrame
        Each sample's patient, stratum and first two principal components, and the genes that
        contribute most to its primary score.
    characteristics : DataFrame
        The clinical columns by outcome.
    flow : DataFrame
        The number of samples left after each step of reading.
    studies : DataFrame
        With several tables, the AUC in each when it is held out.
    study_summary : DataFrame
        With several tables, the rows of `summary` within each held-out ``study``.
    transfer : DataFrame
        With several tables, the AUC of a model trained on each and tested on each.
    confounders : DataFrame
        A row per candidate confounder: its AUC for the outcome, whether it is adjusted for, and
        the primary AUC within its strata. Empty in an evaluation from 0.2.0 or earlier.
    survival : DataFrame
        Each score's hazard ratio and C-index for each survival endpoint. This table and the
        following ones are empty unless an option requests them.
    kaplan_meier : DataFrame
        The survival curves of high and low scorers, with the numbers at risk.
    interaction : DataFrame
        The test of each score's interaction with the treatment arm, for each endpoint.
    treatment_effects : DataFrame
        The effect of the treatment in high and in low scorers.
    treatment_curves : DataFrame
        Each arm's survival curves in the primary learner's high and low scorers of benefit.
    subgroups : DataFrame
        The accuracy within each value of a clinical column, with tests of heterogeneity.
    panel_curve : DataFrame
        With a panel size, the AUC of panels of 5 to 200 genes and, in the last row, of all genes.
    """

    verdict: list[str]
    better_than_chance: bool
    summary: pd.DataFrame
    predictions: pd.DataFrame
    folds: pd.DataFrame
    rates: pd.DataFrame
    markers: pd.DataFrame
    auc_map: pd.DataFrame
    notes: list[str]
    settings: dict[str, Any]
    caveats: list[str] = field(default_factory=list)
    patients: pd.DataFrame = field(default_factory=pd.DataFrame)
    characteristics: pd.DataFrame = field(default_factory=pd.DataFrame)
    flow: pd.DataFrame = field(default_factory=pd.DataFrame)
    studies: pd.DataFrame = field(default_factory=pd.DataFrame)
    transfer: pd.DataFrame = field(default_factory=pd.DataFrame)
    confounders: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=_CONFOUNDER_COLUMNS)
    )
    survival: pd.DataFrame = field(default_factory=pd.DataFrame)
    kaplan_meier: pd.DataFrame = field(default_factory=pd.DataFrame)
    interaction: pd.DataFrame = field(default_factory=pd.DataFrame)
    treatment_effects: pd.DataFrame = field(default_factory=pd.DataFrame)
    treatment_curves: pd.DataFrame = field(default_factory=pd.DataFrame)
    subgroups: pd.DataFrame = field(default_factory=pd.DataFrame)
    panel_curve: pd.DataFrame = field(default_factory=pd.DataFrame)
    study_summary: pd.DataFrame = field(default_factory=pd.DataFrame)
    #: The input files, which `write` never replaces. They are not stored.
    inputs: list[Any] = field(default_factory=list, repr=False, compare=False)

    def write(
        self, out: str | Path, *, report: bool = True, ids: bool = True, overwrite: bool = False
    ) -> None:
        """Write the main tables as CSV, everything as ``evaluation.json``, and ``report.html``.

        Parameters
        ----------
        out : path
            The output directory. No file appears in it until all are complete, and unrelated
            files are kept.
        report : bool, default=True
            Whether to write ``report.html`` and ``figures/*.svg``.
        ids : bool, default=True
            If False, the report withholds sample and patient ids, every column that the user did
            not name, and every category of fewer than five patients. The other files keep them.
        overwrite : bool, default=False
            Whether to replace an earlier evaluation in `out`.
        """
        file_names = [*EVALUATION_FILES, *list_figure_files(out)]
        optional_names = [name for name in OPTIONAL_EVALUATION_CSVS if len(getattr(self, name))]
        with publish_directory(out, file_names, self.inputs, overwrite=overwrite) as files:
            files["evaluation.json"] = self._encode_json()
            for name in (*EVALUATION_CSVS, *optional_names):
                files[f"{name}.csv"] = format_csv(getattr(self, name))
            if report:
                files |= Report(self, ids=ids).render_files()

    def _encode_json(self) -> str:
        content = {name: value for name, value in vars(self).items() if name != "inputs"}
        for name in _TABLE_FIELDS:
            table_json = content[name].to_json(orient="split", index=False, double_precision=15)
            content[name] = json.loads(table_json)
        for name in _NOTE_FIELDS:
            content[name] = [encode_note(note) for note in content[name]]
        return format_versioned_json("evaluation", _FORMAT_VERSION, content)

    @classmethod
    def read(cls, folder: str | Path) -> Self:
        """Read the directory `folder`, which `write` created in this release or an earlier one."""
        path = Path(folder, "evaluation.json").expanduser()
        content = read_versioned_json(path, "evaluation", _FORMAT_VERSION)
        try:
            for name in content.keys() & _TABLE_FIELDS:
                table = pd.DataFrame(**content[name])
                null_columns = table.columns[table.isna().all()]
                content[name] = table.astype(dict.fromkeys(null_columns, float))
            content["settings"] = deepcopy(DEFAULT_SETTINGS) | content["settings"]
            if "confounders" not in content:  # formats 1 and 2
                return cls(**migrate_evaluation(content))
            for name in _NOTE_FIELDS:
                content[name] = [decode_note(value) for value in content[name]]
            return cls(**content)
        except (TypeError, ValueError, LookupError, AttributeError) as error:
            raise InputError(f"{path} is damaged. Evaluate the cohort again.") from error
