"""The real cohorts that the SurvSet package installs, with outcomes at a fixed horizon."""

import tomllib

import pandas as pd

from flowps._io.files import ASSETS
from flowps.cohorts.cohort import Cohort
from flowps.errors import require_extra

EMBEDDED = tomllib.loads((ASSETS / "data" / "embedded.toml").read_text("utf-8"))


def load_embedded(name: str) -> Cohort:
    """Load a cohort without its censored patients. Outcome 1 is event-free past the horizon."""
    cohort, is_known = load_with_censored(name)
    return cohort.take(is_known)


def load_with_censored(name: str) -> tuple[Cohort, pd.Series]:
    """Load all patients and a mask of those whose outcome at the horizon is known."""
    require_extra("book", "SurvSet")
    from SurvSet.data import SurvLoader

    entry = EMBEDDED[name]
    dataset = SurvLoader().load_dataset(entry.get("set", name))
    table = dataset["df"].iloc[entry.get("first_row") : entry.get("end_row")]
    table = table.set_index(pd.Index(table["pid"].astype(str), name="sample"))
    prefix = entry.get("prefix", "num_")
    genes = table.loc[:, table.columns.str.startswith(prefix)].astype(float)
    # SurvSet prefixes factors with fac_ and numbers with num_. Of a pair, the number is kept.
    other_columns = table.columns.difference(genes.columns)
    clinical = {
        column[4:]: table[column].mask(table[column].isin(["missing", "na", "x"]))
        for column in other_columns[other_columns.str.match("fac_|num_")]
    }
    is_event_free = table["time"] > entry["horizon"]
    cohort = Cohort(
        name,
        expression=genes.set_axis(genes.columns.str.removeprefix(prefix), axis=1),
        outcome=is_event_free.astype(int).rename("response"),
        samples=table[["time", "event"]].assign(**clinical),
        kind="embedded",
        origin=f"SurvSet 0.2.11, from {dataset['ref']}",
    )
    return cohort, is_event_free | (table["event"] == 1)
