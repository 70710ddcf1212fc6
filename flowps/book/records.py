"""Compute an experiment's table, or read it from a record, together with its provenance.

An experiment is a function in a notebook that returns a table. `computed` runs it. `recorded`
replaces a run that is too long for a build, or needs cohorts that cannot be distributed: it reads
``data/results/<record>/<function>.csv``, which `flowps record` writes by running the same call.
"""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import Markdown, display

from flowps._io.files import ASSETS, get_versions, write_atomically
from flowps.book import RECORD_REQUEST_VARIABLE, STALE_RECORD_KEY
from flowps.book.settings import describe_setting, hash_code
from flowps.cohorts import Cohort, load_cohort
from flowps.errors import InputError, get_option

RESULTS_DIRECTORY = ASSETS / "data" / "results"
type Experiment = Callable[..., pd.DataFrame]
type CohortSource = Sequence[str] | Callable[[], Sequence[Cohort]] | None


@dataclass(frozen=True)
class Run:
    """An experiment's table and its provenance. It holds no patient data.

    Attributes
    ----------
    table : DataFrame
        The experiment's result.
    provenance : dict
        The ``date``, ``versions``, ``inputs``, ``settings`` and a hash of the ``code``.
    is_recorded : bool
        Whether `table` was read from a record.
    edited : tuple of str
        What differs between the notebook and the record: names of settings, ``"cohorts"`` or
        ``"code"``. If it is not empty, the record is stale.
    """

    table: pd.DataFrame
    provenance: dict[str, Any]
    is_recorded: bool = False
    edited: tuple[str, ...] = ()

    @property
    def cohorts(self) -> list[str]:
        """The names of the input cohorts."""
        return list(dict.fromkeys(entry["cohort"] for entry in self.provenance["inputs"]))

    @property
    def settings(self) -> dict[str, Any]:
        """The experiment's keyword arguments, as JSON values."""
        return self.provenance["settings"]

    @property
    def source(self) -> str:
        """The label of this run's rows in a table, such as ``"recorded"``."""
        if self.edited:
            return "recorded before the edit"
        return "recorded" if self.is_recorded else "just computed"

    @property
    def label(self) -> str:
        """The `source`, with a record's date and flowps version."""
        if not self.is_recorded:
            return self.source
        version = self.provenance["versions"]["flowps"]
        suffix = f", before the edit to {' and '.join(self.edited)}" if self.edited else ""
        return f"recorded on {self.provenance['date']} with flowps {version}{suffix}"

    @property
    def caption(self) -> str:
        """The `label` and the cohorts, as a sentence for a caption."""
        cohorts = f", on {', '.join(self.cohorts)}" if self.cohorts else ""
        return f"{self.label[0].upper()}{self.label[1:]}{cohorts}."


def select_by_profile(profile: str, *, smoke: Any, quick: Any, full: Any) -> Any:
    """Select the argument that `profile` names."""
    return get_option({"smoke": smoke, "quick": quick, "full": full}, profile, "profile")


def computed(
    experiment: Experiment, cohorts: Sequence[Cohort] | None = None, /, **settings: Any
) -> Run:
    """Run ``experiment(cohorts, **settings)``, or ``experiment(**settings)`` without cohorts."""
    provenance = {
        "date": date.today().isoformat(),
        "versions": get_versions(),
        "settings": describe_setting(settings),
        "code": hash_code(experiment),
        "inputs": [
            {"cohort": c.name, "kind": c.kind, "origin": c.origin, "sha256": c.digest}
            for c in cohorts or ()
        ],
    }
    table = experiment(**settings) if cohorts is None else experiment(cohorts, **settings)
    has_named_index = any(name is not None for name in table.index.names)
    return Run(table.reset_index(drop=not has_named_index), provenance)


def recorded(
    record: str, experiment: Experiment, cohorts: CohortSource = None, /, **settings: Any
) -> Run:
    """Read the table that ``flowps record`` last computed for this call.

    If the call or the experiment's code has changed since, display a notice and set `Run.edited`.

    Parameters
    ----------
    record : str
        The directory under ``data/results``. Write it as a string literal: ``flowps record`` finds
        the calls by searching the notebooks' text.
    experiment : callable
        Its name is the table's name.
    cohorts : sequence of str or callable, optional
        Cohort ids, or a function that loads the cohorts. Only ``flowps record`` loads them.
    **settings
        The experiment's keyword arguments.
    """
    name, directory = experiment.__name__, RESULTS_DIRECTORY / record
    request = json.loads(os.environ.get(RECORD_REQUEST_VARIABLE, "{}"))
    if request.get("record") == record and name in request["tables"]:
        directory = Path(request["directory"])
        store_run(computed(experiment, _load_cohorts(cohorts, name), **settings), directory, name)
    provenance = _read_provenance(directory).get(name)
    if provenance is None:
        raise InputError(
            f"The record {record!r} has no table {name!r}. Create it with: flowps record {record}"
        )
    if edited := _find_edits(provenance, experiment, cohorts, settings):
        message = (
            f"The {' and '.join(edited)} of `{name}` changed after it was recorded. "
            f"`flowps record {record} --table {name}` recomputes it."
        )
        notice = Markdown(f"**The record is out of date.** {message}")
        display(notice, metadata={STALE_RECORD_KEY: message})
    table = pd.read_csv(directory / f"{name}.csv", keep_default_na=False, na_values=[""])
    return Run(table, provenance, is_recorded=True, edited=tuple(edited))


def concat_runs(
    runs: Iterable[Run], summarise: Callable[[pd.DataFrame], pd.DataFrame] = pd.DataFrame
) -> pd.DataFrame:
    """Concatenate a summary of each run's table. The outer index level, ``run``, is its source."""
    runs = list(runs)
    summaries = [summarise(run.table) for run in runs]
    return pd.concat(summaries, keys=[run.source for run in runs], names=["run"])


def store_run(run: Run, directory: Path, name: str) -> None:
    """Write `run` as the table `name` of the record in `directory`, replacing an existing one."""
    tables = _read_provenance(directory) | {name: run.provenance}
    index = {"command": f"flowps record {directory.name}", "tables": tables}
    with (
        write_atomically(directory / "provenance.json", private=False) as index_path,
        write_atomically(directory / f"{name}.csv", private=False) as table_path,
    ):
        index_path.write_text(json.dumps(index, indent=1) + "\n", "utf-8")
        run.table.to_csv(table_path, index=False, float_format="%.6g")


def _find_edits(
    provenance: dict[str, Any],
    experiment: Experiment,
    cohorts: CohortSource,
    settings: dict[str, Any],
) -> list[str]:
    """List what differs between a call of `recorded` and the stored `provenance`."""
    requested, stored = describe_setting(settings), provenance["settings"]
    edits = [key for key in requested | stored if requested.get(key, ...) != stored.get(key, ...)]
    stored_ids = [entry["cohort"] for entry in provenance["inputs"]]
    if not callable(cohorts) and list(cohorts or ()) != stored_ids:
        edits.append("cohorts")
    if hash_code(experiment) != provenance["code"]:
        edits.append("code")
    return edits


def _load_cohorts(cohorts: CohortSource, table: str) -> Sequence[Cohort] | None:
    if cohorts is None:
        return None
    loaded = cohorts() if callable(cohorts) else [load_cohort(name) for name in cohorts]
    if cohorts and not loaded:
        raise InputError(f"None of the cohorts of {table} is available. Run `flowps fetch` first.")
    return loaded


def _read_provenance(directory: Path) -> dict[str, dict[str, Any]]:
    """Read the provenance of each table of the record in `directory`."""
    path = directory / "provenance.json"
    return json.loads(path.read_text("utf-8")).get("tables", {}) if path.exists() else {}
