"""State what a binary outcome means, from its cohort's metadata and from the clinical columns."""

from collections.abc import Iterator, Sequence
from string.templatelib import Template

from flowps.cohorts import Cohort
from flowps.cohorts.catalogue import load_catalogue
from flowps.cohorts.directory import EXTRACTS
from flowps.cohorts.embedded import EMBEDDED
from flowps.cohorts.read import Reading
from flowps.cohorts.reader.columns import parse_categories
from flowps.cohorts.reader.names import RESPONSE_CATEGORY, match_names
from flowps.notes import Names, Note, list_names

#: The kind of the notes that a report shows under its title.
OUTCOME_MEANING = "outcome_meaning"


def describe_outcomes(readings: Sequence[Reading]) -> list[Note]:
    """Return notes on the meaning of each table's outcome; none where it is unknown."""
    notes = []
    for reading in readings:
        table_name = Names((reading.cohort.name,), quoted=False)
        prefix = t"{table_name}: " if len(readings) > 1 else t""
        if reading.cohort.times is None:
            notes += [Note(OUTCOME_MEANING, prefix + text) for text in _describe_outcome(reading)]
    return notes


def _describe_outcome(reading: Reading) -> Iterator[Template]:
    cohort, outcome = reading.cohort, reading.outcome
    has_labels = "Named in the labels" in dict(reading.flow)  # they may replace the source's
    if outcome == "response" and not has_labels and (definition := _get_definition(cohort)):
        yield t"In this cohort's source, {outcome!r} is {definition}."
        return
    for name, column in cohort.samples.items():
        labels = [str(label).strip() for label in column.dropna().unique()]
        if not 1 < len(labels) <= 12 or match_names(RESPONSE_CATEGORY, labels).mean() < 0.5:
            continue
        categories = parse_categories(column)
        positive, negative = (set(categories[cohort.y == y].dropna()) for y in (1, 0))
        if positive and negative and not positive & negative:
            yield (
                t"{outcome!r} is {reading.positive!r} where {name!r} is "
                t"{list_names(sorted(positive))}, and {reading.negative!r} where it is "
                t"{list_names(sorted(negative))}."
            )
            return


def _get_definition(cohort: Cohort) -> str:
    """Get the definition of ``response`` in a cohort that flowps knows; empty for any other."""
    if cohort.kind == "embedded" and (entry := EMBEDDED.get(cohort.name)):
        horizon = f"{entry['horizon']} {entry['unit']}"
        return (
            f"1 if the patient had no event for more than {horizon}, and 0 after an earlier event"
        )
    if cohort.kind == "fetched" and (catalogue_entry := load_catalogue().get(cohort.name)):
        return f"1 or 0 by this rule: {catalogue_entry.rule.removesuffix('.')}"
    definitions = (
        extract.get("response", "")
        for key, extract in EXTRACTS.items()
        if (key.partition("/")[0], extract["origin"]) == (cohort.name, cohort.origin)
    )
    return next(definitions, "")
