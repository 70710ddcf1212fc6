"""The result of `flowps validate`, in memory and as an output directory."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from flowps._io.publish import publish_directory
from flowps._io.spreadsheet import format_csv
from flowps.errors import InputError
from flowps.study.model.fitted import Model
from flowps.study.outputs import ANALYSIS_CSVS, VALIDATION_FILES
from flowps.study.report import Report, list_figure_files


@dataclass(frozen=True)
class Validation:
    """The performance of a fitted model on a cohort with known outcomes.

    Attributes
    ----------
    verdict : list of str
        The conclusions.
    better_than_chance : bool
        Whether the AUC or C-index is free of leakage, and its confidence interval lies above 0.5.
    caveats : list of str
        The limitations of the verdict.
    summary : DataFrame
        Each ``measure`` with its ``value``, and the ``low`` and ``high`` confidence limits.
    predictions : DataFrame
        The columns of `Model.predict`, with each sample's ``outcome`` (1 is the model's positive
        class), ``patient``, ``site`` and censoring ``weight``, and whether it was ``used``. For
        survival, ``outcome`` is the event indicator at ``time``, and ``probability`` is that of an
        event by ``settings["horizon"]``.
    comparators : DataFrame
        For the clinical model and each signature, as ``learner`` and ``kind``: its AUC or C-index
        (``value``), and the model's paired ``difference`` from it, with confidence limits.
    calibration : DataFrame
        The ``predicted`` and ``observed`` fraction of positives, by bins of probability.
    decision_curve : DataFrame
        At each ``threshold``, the net benefit of treating by the ``model``, ``all`` or ``none``.
    survival, kaplan_meier, interaction, treatment_effects, treatment_curves, subgroups : DataFrame
        As in an `Evaluation`, at the model's own threshold; empty unless they apply.
    patients : DataFrame
        As in an `Evaluation`, in the order of `predictions`.
    characteristics : DataFrame
        The clinical columns by outcome, as in an `Evaluation`.
    flow : DataFrame
        The number of samples after each step that can exclude some.
    notes : list of str
        How the input was read.
    settings : dict
        The options and versions of the run.
    model : Model
        The model that was tested.
    inputs : list of path
        The input files, which `write` never replaces.
    """

    verdict: list[str]
    better_than_chance: bool
    caveats: list[str]
    summary: pd.DataFrame
    predictions: pd.DataFrame
    comparators: pd.DataFrame
    calibration: pd.DataFrame
    decision_curve: pd.DataFrame
    survival: pd.DataFrame
    kaplan_meier: pd.DataFrame
    interaction: pd.DataFrame
    treatment_effects: pd.DataFrame
    treatment_curves: pd.DataFrame
    subgroups: pd.DataFrame
    patients: pd.DataFrame
    characteristics: pd.DataFrame
    flow: pd.DataFrame
    notes: list[str]
    settings: dict[str, Any]
    model: Model = field(repr=False)
    inputs: list[Any] = field(repr=False)

    def write(
        self, out: str | Path, *, report: bool = True, ids: bool = True, overwrite: bool = False
    ) -> None:
        """Write the tables as CSV, ``report.html`` and ``figures/*.svg`` to the directory `out`.

        With ``ids=False``, the report names no sample. The files are readable by their owner only,
        and none appears until all are complete. Other files in `out` are not modified.
        """
        validate_report_options(report=report, ids=ids)
        names = [*VALIDATION_FILES, *list_figure_files(out)]
        with publish_directory(out, names, self.inputs, overwrite=overwrite) as files:
            for name in ("summary", "predictions", *ANALYSIS_CSVS):
                if not (table := getattr(self, name)).empty:
                    files[f"{name}.csv"] = format_csv(table)
            if report:
                files |= Report(self, ids=ids).render_files()


def validate_report_options(*, report: bool, ids: bool) -> None:
    """Raise InputError if ids are to be withheld from a report that is not written."""
    if not (report or ids):
        raise InputError(
            "--no-ids has no effect with --no-report: predictions.csv always names the samples."
        )
