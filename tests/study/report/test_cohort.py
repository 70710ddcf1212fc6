"""The patient characteristics, and the meaning of the outcome."""

from dataclasses import replace

from helpers import make_synthetic_table
from study.report.html_tools import extract_text

from flowps.cohorts.read import read_cohort
from flowps.study.report import characteristics
from flowps.study.report.characteristics import summarise_characteristics
from flowps.study.report.outcome import describe_outcomes


def test_characteristics_are_counted_by_outcome_and_omit_identifiers():
    table = make_synthetic_table(24).assign(
        age=[None, *range(41, 64)],
        stage=["II", "missing", None, "I"] * 6,
        mouse=[700 + index // 4 * 2 + index % 2 for index in range(24)],
        PatientID=range(9000, 9024),
    )
    result = summarise_characteristics(read_cohort(table, groups="mouse").cohort, ["mouse"])
    result = result.query("omitted == ''").set_index(["characteristic", "category", "outcome"])
    result = result.sort_index()
    assert set(result.index.unique("characteristic")) == {"age", "stage"}
    assert result.loc[("age", "", 1), ["count", "median"]].tolist() == [11, 52]
    assert result.loc[("age", "missing"), "count"].tolist() == [0, 1]
    assert result.loc["stage", "count"].tolist() == [6, 0, 0, 6, 6, 6]


def test_baseline_columns_come_first_and_none_is_dropped_silently(evaluation, monkeypatch):
    monkeypatch.setattr(characteristics, "_MAX_COLUMN_COUNT", 14)
    columns = {f"stage {index}": ["I", "I", "II"] * 8 for index in range(15)}
    columns = {"os_months": range(24), "surgeon": list("abcdefghijkl") * 2, **columns}
    cohort = read_cohort(make_synthetic_table(24).assign(age=range(40, 64), **columns)).cohort
    table = summarise_characteristics(cohort)
    assert table["characteristic"].unique().tolist() == ["age", *list(columns)[1:], "os_months"]
    section = extract_text(replace(evaluation, characteristics=table), "cohort")
    assert "stage 12 I 8 (67%)" in section
    assert "Not summarised (too many or too rare categories): 'surgeon'." in section
    assert "first 14 columns): 'stage 13', 'stage 14', 'os_months'." in section
    redacted = extract_text(replace(evaluation, characteristics=table), "cohort", ids=False)
    assert "surgeon" not in redacted


def test_outcome_is_explained_by_the_response_categories_that_determine_it(evaluation):
    table = make_synthetic_table(24)
    is_responder = table["response"] == "R"
    categories = is_responder.map({True: "PR", False: "PD"})
    reading = read_cohort(table.assign(recist=categories))
    section = extract_text(replace(evaluation, notes=describe_outcomes([reading])), "answer")
    assert (
        "The outcome. 'response' is 'R' where 'recist' is 'PR', and 'NR' where it is 'PD'."
        in section
    )
    redacted = extract_text(
        replace(evaluation, notes=describe_outcomes([reading])), "answer", ids=False
    )
    assert "The outcome." not in redacted
    assert describe_outcomes([read_cohort(table.assign(recist=["PR", "PD", "PD"] * 8))]) == []


def test_outcome_of_a_known_cohort_is_explained_by_its_source():
    reading = read_cohort(make_synthetic_table(24))
    for name, kind, expected in [
        ("chop", "embedded", "3 years"),
        ("GSE25066", "fetched", "burden"),
    ]:
        assert not describe_outcomes([replace(reading, cohort=replace(reading.cohort, name=name))])
        cohort = replace(reading.cohort, name=name, kind=kind)
        [note] = describe_outcomes([replace(reading, cohort=cohort)])
        assert expected in note
        table = make_synthetic_table(24)
        relabelled = read_cohort(table.drop(columns="response"), labels=table["response"])
        assert not describe_outcomes([replace(relabelled, cohort=cohort)])
