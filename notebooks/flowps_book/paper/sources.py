"""Collect the runs behind a table's rows, and describe them in its caption."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import pandas as pd

from flowps.book.records import Experiment, Run, computed
from flowps.book.settings import describe_setting
from flowps.cohorts import Cohort
from flowps.cohorts.catalogue import load_catalogue
from flowps.protocols import PROTOCOLS, Protocol
from flowps.result import stack_tables
from flowps_book.paper.experiments import Steps, subsample_grid
from flowps_book.words import format_name_list

#: Values of a table's ``source`` column.
PAPER_VALUES, PAPER_COHORTS = "the paper's values", "ours, paper's cohorts"


@dataclass(frozen=True)
class Runs:
    """The runs of one experiment.

    Attributes
    ----------
    by_source : dict of Run
        The run on the paper's cohorts, if there is a valid one, then that on the chosen cohorts.
    record : Run or None
        The recorded run on the paper's cohorts, without the rows that an edit has invalidated.
    settings : dict
        The experiment's keyword arguments.
    """

    by_source: dict[str, Run]
    record: Run | None
    settings: dict[str, Any]

    @property
    def rows(self) -> pd.DataFrame:
        """All the runs' tables, with a ``source`` column."""
        return stack_tables({source: run.table for source, run in self.by_source.items()}, "source")

    def format_caption(self, *sources: str) -> str:
        """Describe the protocol, and the runs of `sources`; by default, all of them."""
        protocol = self.settings.get("protocol")
        sentences = [f"We use {_describe_protocol(protocol)}."] if protocol else []
        for source in sources or self.by_source:
            run = self.by_source[source]
            subject = "The paper's" if source == PAPER_COHORTS else source.split()[-1].capitalize()
            sentences.append(f"{subject} cohorts: {describe_run(run, protocol)}.")
            if source == PAPER_COHORTS:
                sentences.append(_describe_coverage(run))
                if "learner" in run.table and (
                    missing := self.settings["learners"].keys() - set(run.table["learner"])
                ):
                    sentences.append(
                        f"The record has no run of {format_name_list(sorted(missing))}."
                    )
        return " ".join(sentences)


def run_experiment(
    experiment: Experiment,
    chosen: Sequence[Cohort],
    paper_cohorts: Sequence[Cohort],
    record: Run,
    **settings: Any,
) -> Runs:
    """Run ``experiment(cohorts, **settings)`` on the `chosen` cohorts and on the paper's.

    Parameters
    ----------
    experiment : callable
        If it takes ``as_in_paper``, that is true for `paper_cohorts` and false for `chosen`.
    chosen : sequence of Cohort
    paper_cohorts : sequence of Cohort
        A leak-free protocol skips those with preselected genes.
    record : Run
        Replaces the run on `paper_cohorts` if there are none.
    **settings
        The experiment's keyword arguments.
    """

    def run_on(cohorts: Sequence[Cohort], as_in_paper: bool) -> Run:
        options = {"as_in_paper": as_in_paper} if "as_in_paper" in record.settings else {}
        return computed(experiment, cohorts, **settings, **options)

    if "protocol" in settings and settings["protocol"].markers_in_fold:
        paper_cohorts = [cohort for cohort in paper_cohorts if not cohort.known_preselected]
    valid_record = drop_stale_rows(record, settings.get("learners", {}))
    on_paper = run_on(paper_cohorts, True) if paper_cohorts else valid_record
    by_source = {PAPER_COHORTS: on_paper} if on_paper else {}
    is_embedded = all(cohort.kind == "embedded" for cohort in chosen)
    by_source["ours, embedded" if is_embedded else "ours, chosen"] = run_on(chosen, False)
    return Runs(by_source, valid_record, settings)


def drop_stale_rows(record: Run, learners: Mapping[str, Any]) -> Run | None:
    """Return the part of `record` that is still valid, or None.

    If only `learners` were edited, the rows of the unchanged ones are valid.
    """
    if record.edited != ("learners",) or "learner" not in record.table:
        return None if record.edited else record
    stored = record.settings["learners"]
    unchanged = [name for name in learners if describe_setting(learners[name]) == stored.get(name)]
    rows = record.table[record.table["learner"].isin(unchanged)]
    return replace(record, table=rows, edited=()) if unchanged else None


def describe_run(run: Run, protocol: Protocol | None) -> str:
    """Describe when `run` was computed, on which cohorts and, given its `protocol`, its grid."""
    grid = f", at {describe_grid(protocol, run.settings['steps'])}" if protocol else ""
    return f"{run.label} on {', '.join(run.table['cohort'].unique())}{grid}"


def describe_grid(protocol: Protocol, steps: Steps) -> str:
    """Describe the values of m and k that `steps` leaves to `protocol`.

    >>> describe_grid(PROTOCOLS["published"], {"rf": 12, "mlp": 12})
    'every m and every k (RF and MLP: 12 values of each, to limit the run time)'
    """
    if isinstance(steps, Mapping):
        named = {name: count for name, count in steps.items() if name != "others"}
        exceptions = (
            f"{format_name_list(name for name in named if named[name] == count)}: "
            f"{count} values of each"
            for count in dict.fromkeys(named.values())
        )
        default = describe_grid(protocol, steps.get("others"))
        return f"{default} ({'; '.join(exceptions)}, to limit the run time)"
    grid = subsample_grid(protocol, steps).grid

    def describe_axis(name: str, count: int | None, values: Any) -> str:
        if values is not None:
            return f"the given {name}"
        return f"{count} values of {name}" if count else f"every {name}"

    m_text = describe_axis("m", grid.n_m, grid.m_values)
    return f"{m_text} and {describe_axis('k', grid.n_k, grid.k_values)}"


def _describe_coverage(run: Run) -> str:
    covered = [
        e for e in load_catalogue().values() if e.row and {e.name, e.stand_in} & set(run.cohorts)
    ]
    extract_count = sum(entry["kind"] == "extract" for entry in run.provenance["inputs"])
    sentence = f"They represent {len(covered)} of the paper's 21 cohorts"
    if not extract_count:
        return f"{sentence}."
    quantity = "all" if extract_count == len(run.cohorts) else extract_count
    return f"{sentence}; for {quantity} of them, we have only a third party's processed copy."


def _describe_protocol(protocol: Protocol) -> str:
    preset = PROTOCOLS.get(protocol.name, protocol)
    changes = [
        f"{field.name}={describe_setting(getattr(protocol, field.name))}"
        for field in fields(protocol)
        if describe_setting(getattr(protocol, field.name))
        != describe_setting(getattr(preset, field.name))
    ]
    return f"the '{protocol.name}' protocol" + (f", with {', '.join(changes)}" if changes else "")
