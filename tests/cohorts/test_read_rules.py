"""The rules for a table's content: outcomes, patients, genes and scale."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reader_helpers import read_expression

from flowps.cohorts.read import read_cohort, read_patients
from flowps.errors import InputError

RNG = np.random.default_rng(0)
GENES = ["TP53", "ESR1", "AGER", "BMI1"]
X = pd.DataFrame(RNG.normal(8, 1, (24, 4)).round(3), [f"S{i}" for i in range(24)], GENES)
Y = pd.Series([1, 0] * 12, X.index, name="response")
TABLE = X.assign(response=Y)
COUNTS = pd.DataFrame(RNG.integers(0, 5000, X.shape), X.index, GENES)


@pytest.fixture
def read_csv_cohort(tmp_path):
    def read_csv_cohort(table, **options):
        table.to_csv(tmp_path / "table.csv")
        return read_cohort(tmp_path / "table.csv", **options)

    return read_csv_cohort


def has_note(reading, *words):
    return any(all(word in note for word in words) for note in reading.notes)


@given(
    pair=st.sampled_from(["100 0", "1.0 0.0", "TRUE FALSE", "yes no", "R NR", "pCR RD"]),
    spellings=st.lists(
        st.sampled_from([str.upper, str.lower, " {} ".format]), min_size=24, max_size=24
    ),
)
def test_usual_codings_in_any_spelling(pair, spellings):
    one, zero = pair.split()
    labels = [spell(one if y else zero) for y, spell in zip(Y, spellings, strict=True)]
    reading = read_cohort(X.assign(result=labels), outcome="Result")
    np.testing.assert_array_equal(reading.cohort.y, Y)
    assert (reading.positive.lower(), reading.negative.lower()) == (one.lower(), zero.lower())
    assert has_note(reading, f"{reading.positive!r} is the positive class")


def test_other_codings_need_positive(read_csv_cohort):
    table = X.assign(response=["CR", "PD", "PR", "SD"] * 5 + ["CR", "PD", "unknown", None])
    with pytest.raises(InputError, match=r"'CR', 'PD', 'PR', 'SD'.*--positive"):
        read_csv_cohort(table)
    with pytest.raises(InputError, match="but not 'MR'"):
        read_csv_cohort(table, positive="MR")
    reading = read_csv_cohort(table, positive="cr, PR")
    np.testing.assert_array_equal(reading.cohort.y, Y[:22])
    assert (reading.positive, reading.negative) == ("CR, PR", "PD, SD")
    assert has_note(reading, "no outcome (2)", "'S22', 'S23'")


def test_positive_can_reverse_a_usual_coding(read_csv_cohort):
    np.testing.assert_array_equal(read_csv_cohort(TABLE, positive="0").cohort.y, 1 - Y)


def test_outcome_of_any_name_is_found_if_it_is_the_only_one(read_csv_cohort):
    words = Y.map({1: "pCR", 0: "RD"})
    assert read_csv_cohort(X.assign(surgery=words, sex=[0, 0, 1] * 8)).outcome == "surgery"
    with pytest.raises(InputError, match=r"--outcome.*'surgery', 'smoker'"):
        read_csv_cohort(X.assign(surgery=words, smoker=["yes", "yes", "no"] * 8))
    with pytest.raises(InputError, match="--outcome"):
        read_csv_cohort(pd.concat([Y.rename("sex"), X], axis=1))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (X.assign(response=1), {}, "two classes are needed"),
        (TABLE[:9], {}, "5 with '1' and 4 with '0'"),
        (TABLE.assign(patient_id=list("abcdef") * 4), {}, "3 with '1' and 3 with '0'"),
        (TABLE, {"outcome": "respons"}, "--outcome: .* Did you mean 'response'"),
        (X.assign(benefit=Y), {"outcome": "benfit"}, "No row or column is named 'benfit'"),
        (X.assign(benefit=["good", "poor"] * 12), {}, "'good', 'poor'.*--positive"),
        (TABLE, {"groups": "who"}, "--groups: there is no column 'who'"),
        (TABLE, {"drop": ["TP5"]}, "--drop: .* Did you mean 'TP53'"),
        (TABLE, {"genes_in": "cells"}, "--genes-in"),
        (TABLE, {"drop": GENES}, "no numeric gene columns"),
        (pd.concat([TABLE, 1 - Y], axis=1), {}, "2 columns are named 'response'"),
        (pd.concat([TABLE, TABLE[:1].set_axis(["T"])]), {}, "identical values: 'S0', 'T'"),
        (X, {"labels": pd.concat([Y, 1 - Y[:1]])}, "two outcomes at once.*'S0'"),
        (X, {"labels": Y.add_prefix("X"), "genes_in": "columns"}, "'S0'.*'XS0'"),
        (X, {"labels": Y.add_suffix("b").rename({"S0b": "S0"})}, "Only 1 sample ids match"),
        (X, {"labels": Y[1:].rename("1").rename_axis("S0")}, "Add a header"),
        (TABLE.assign(TP53=X["TP53"] - 8), {"log": True}, "negative"),
    ],
)
def test_refusals(read_csv_cohort, table, options, message):
    with pytest.raises(InputError, match=message):
        read_csv_cohort(table, **options)


def test_join_reports_excluded_samples(read_csv_cohort):
    table = X.copy()
    table.loc["S2"] = np.nan
    reading = read_csv_cohort(table.T, labels=pd.concat([Y[:0:-1], Y[:1].set_axis(["S99"])]))
    assert reading.cohort.outcome.to_dict() == Y.drop(["S0", "S2"]).to_dict()
    assert has_note(reading, "no outcome", "'S0'")
    assert has_note(reading, "no values", "'S2'")
    assert has_note(reading, "only in --labels", "'S99'")


def test_labels_are_joined_on_whichever_column_holds_the_ids(read_csv_cohort):
    labels = pd.DataFrame({"barcode": X.index, "response": Y}).set_axis("GSM" + X.index)
    np.testing.assert_array_equal(read_csv_cohort(X, labels=labels[::-1]).cohort.y, Y)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("column", "groups"), [("Patient ID", None), ("mouse", "mouse")])
def test_repeat_biopsies_are_grouped(read_csv_cohort, column, groups, transposed):
    patients = ["007", "7", "1.10", "1.1", *"abcdefg"] * 2 + [None, None]
    table = TABLE.assign(**{column: patients})
    reading = read_csv_cohort(table.T if transposed else table, groups=groups)
    assert list(reading.cohort.samples["patient_id"][:22]) == patients[:22]
    assert list(reading.cohort.groups) == [*range(11), *range(11), 11, 12]
    assert has_note(reading, "24 samples come from 13 patients")
    assert read_csv_cohort(table, drop=[column]).cohort.groups is None


@pytest.mark.parametrize("name", ["age", "OS.time", "efs_days", "survivalMonths", "EFS", "stage"])
def test_clinical_columns_are_named_and_not_used(read_csv_cohort, name):
    reading = read_csv_cohort(TABLE.assign(**{name: np.arange(24) + 0.5}, site=list("abc") * 8))
    assert list(reading.cohort.expression) == GENES
    assert has_note(reading, "not used as genes", repr(name), "'site'")


def test_efs_is_a_gene_in_a_transcriptome():
    table = pd.DataFrame(np.random.default_rng(1).random((24, 1000)), X.index).assign(EFS=X["TP53"])
    reading = read_cohort(table, labels=Y)
    assert "EFS" in reading.cohort.expression
    assert has_note(reading, "--drop EFS")


@pytest.mark.parametrize("name", ["G5", "event"])
@pytest.mark.parametrize("copy", [Y, 1 - Y, 2.5 + Y, Y.mask(Y.index == "S3")])
def test_copy_of_the_outcome_is_refused_until_dropped(read_csv_cohort, name, copy):
    with pytest.raises(InputError, match=f"equal the outcome.*'{name}'.*--drop"):
        read_csv_cohort(TABLE.assign(**{name: copy}))
    assert (
        list(read_csv_cohort(TABLE.assign(**{name: copy}), drop=[name]).cohort.expression) == GENES
    )


def test_unrecognised_survival_time_is_reported(read_csv_cohort):
    reading = read_csv_cohort(TABLE.assign(Tage=400 * Y + np.arange(24) + 100))
    assert has_note(reading, "integers", "'Tage'")
    assert has_note(reading, "separate the classes perfectly", "'Tage'")
    assert reading.normalisation == {"method": "as given"}


def test_repeated_gene_is_averaged_and_a_date_is_reported(read_csv_cohort):
    reading = read_csv_cohort(X.set_axis(["A", "2-Sep", "A", "B"], axis=1).assign(response=Y))
    assert list(reading.cohort.expression) == ["A", "2-Sep", "B"]
    np.testing.assert_allclose(reading.cohort.expression["A"], (X["TP53"] + X["AGER"]) / 2)
    assert has_note(reading, "averaged", "'A'")
    assert has_note(reading, "dates", "'2-Sep'")


def test_missing_values_and_constant_genes_are_kept_and_counted(read_csv_cohort):
    table = TABLE.assign(FLAT=1.5, SPARSE=["", "NA", "n/a", *X["TP53"][3:]])
    reading = read_csv_cohort(table)
    assert reading.cohort.expression.isna().sum().tolist() == [0, 0, 0, 0, 0, 3]
    assert has_note(reading, "Missing values: 3, in 1")
    assert has_note(reading, "constant", "(1): 'FLAT'")


@pytest.mark.parametrize(
    ("values", "log", "logged"),
    [(COUNTS, None, True), (COUNTS, False, False), (COUNTS - 900, None, False), (X, True, True)],
)
def test_the_log_rule(read_csv_cohort, values, log, logged):
    reading = read_csv_cohort(values, labels=Y, log=log, normalise="none")
    assert (reading.normalisation["method"] != "as given") is logged
    np.testing.assert_array_equal(reading.cohort.X, np.log2(values + 1) if logged else values)
    assert has_note(reading, "log2(x + 1)" if logged else "kept as given")


def test_thousands_separators_are_not_taken_for_decimal_commas(read_csv_cohort):
    with pytest.raises(InputError, match="thousands separator"):
        read_csv_cohort((COUNTS // 3).map("{:,}".format), labels=Y)


@settings(max_examples=10)
@given(st.permutations(range(24)), st.integers(17, 24), st.permutations(list(Y)))
def test_values_depend_on_neither_outcomes_nor_other_patients(order, size, outcomes):
    table = COUNTS.set_axis(["A", "B", "A", "C"], axis=1)
    whole, labels = read_cohort(table, labels=Y), pd.Series(outcomes, X.index)
    part = read_cohort(table.iloc[order[:size]], labels=labels, normalisation=whole.normalisation)
    pd.testing.assert_frame_equal(
        part.cohort.expression, whole.cohort.expression.iloc[order[:size]]
    )


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("size", [1, 2, 24])
def test_new_patients_are_matched_by_gene_name(tmp_path, size, transposed):
    table = COUNTS[:size].assign(site="a", response=None)
    (table.T if transposed else table).to_csv(tmp_path / "new.csv")
    expression = read_expression(tmp_path / "new.csv", ["BMI1", "TP53"])
    assert list(expression) == ["BMI1", "TP53"]
    assert expression.to_dict() == COUNTS[:size][["BMI1", "TP53"]].to_dict()


def test_new_patients_get_the_training_rules():
    table = X.set_axis(["A", "B", "A", "C"], axis=1)
    expression = read_expression(table[:1], ["A", "B", "C"])
    pd.testing.assert_frame_equal(expression, read_cohort(table, labels=Y).cohort.expression[:1])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (X.drop(columns="ESR1"), "lacks 1 of the model's 4 genes: 'ESR1'"),
        (X[:0], "no samples"),
        (X.add_prefix("probe"), "lacks 4 of"),
        (X.assign(ESR1=np.inf), "'S0' has an infinite value for 'ESR1'"),
        (X.rename(index={"S1": "S0"}), "twice"),
        (X.reindex(["S0", "S99"]), "no values, or only zeros: 'S99'"),
        (X[:1] * 0, "no values, or only zeros: 'S0'"),
    ],
)
def test_new_patients_refusals(table, message):
    with pytest.raises(InputError, match=message):
        read_expression(table, GENES)


@pytest.mark.parametrize("label", ["None", "U", "UE", "-999", "Death before scan"])
def test_unfamiliar_label_does_not_join_the_other_class(label):
    labels = pd.Series(["CR", "PD", "PR", "Stable Disease"] * 5 + [label] * 4, X.index)
    with pytest.raises(InputError, match=f"'{label}' may not belong.*--negative"):
        read_cohort(X, labels=labels, positive="CR,PR")
    with pytest.raises(InputError, match=f"'{label}' may not belong.*--positive"):
        read_cohort(X, labels=labels, negative="PD,Stable Disease")
    reading = read_cohort(X, labels=labels, positive="CR,PR", negative="PD,Stable Disease")
    assert list(reading.cohort.y) == list(Y[:20])


def test_near_duplicates_share_a_fold_but_count_as_patients():
    values = np.random.default_rng(1).normal(8, 1, (24, 300))
    values[2] = values[0] + 0.1 * (values[2] - 8)
    table = pd.DataFrame(values, X.index).add_prefix("G")
    labels = pd.DataFrame({"response": Y * (np.arange(24) < 10), "mouse": X.index + "m"})
    cohort = read_cohort(table, labels=labels).cohort  # exactly 5 positive patients
    assert cohort.near_duplicates == (("S0", "S2"),)
    assert (len(set(cohort.patients)), len(set(cohort.groups))) == (24, 23)
    assert read_cohort(table, labels=labels, groups="mouse").cohort.groups is None


def test_label_rows_per_visit_must_agree_on_named_columns(read_csv_cohort):
    visits = pd.concat([Y.to_frame().assign(ldh=200, age=60), Y.to_frame().assign(ldh=300)])
    reading = read_csv_cohort(X, labels=visits, covariates=["age"])
    assert (list(reading.cohort.y), set(reading.cohort.samples["age"])) == (list(Y), {"60"})
    with pytest.raises(InputError, match=r"several rows per id.*'ldh' differs"):
        read_csv_cohort(X, labels=visits, covariates=["ldh"])


def test_table_rows_per_visit_name_the_layout(read_csv_cohort):
    visits = pd.concat([TABLE.assign(visit="pre"), TABLE.assign(visit="on", TP53=1)])
    with pytest.raises(InputError, match="one row per id and 'visit'"):
        read_csv_cohort(visits)


@pytest.mark.parametrize("order", [["sample", "name"], ["name", "sample"]])
@pytest.mark.parametrize("gene_column", ["gene", "Assay", "Target", "marker"])
def test_long_format_is_named(tmp_path, order, gene_column):
    table = X.stack().rename_axis(["sample", "name"]).reorder_levels(order).sort_index()
    table.rename_axis(index={"name": gene_column}).rename("Ct").to_csv(tmp_path / "long.csv")
    with pytest.raises(InputError, match="long format"):
        read_cohort(tmp_path / "long.csv", labels=Y)


def test_group_names_are_not_averaged_as_genes():
    table = pd.concat([X] * 3, axis=1).set_axis(["Panel A", "Panel B"] * 6, axis=1)
    with pytest.raises(InputError, match="12 genes have only 2 distinct names"):
        read_cohort(table, labels=Y)


def test_library_sizes_are_the_totals_before_normalisation():
    assert read_cohort(COUNTS, labels=Y).library_sizes.to_dict() == COUNTS.sum(axis=1).to_dict()
    assert read_cohort(TABLE).library_sizes is None


def test_optional_genes_never_cause_an_error():
    table = X[:2].assign(AGER=["low", "7"], BMI1=[np.inf, 3])
    optional_genes = ["BMI1", "ABSENT", "ager", "TP53"]
    expression = read_expression(table, ["ESR1", "TP53"], optional_genes=optional_genes)
    assert list(expression) == ["ESR1", "TP53", "BMI1", "ager"]
    np.testing.assert_array_equal(expression.iloc[:, 2:], [[np.nan, np.nan], [3, 7]])


def test_notes_mark_every_name_from_the_files(read_csv_cohort):
    labels = Y.to_frame("secret_outcome").assign(patient_id=["secret", *X.index[1:-1], "secret"])
    table = X.assign(secret_text="a").rename(index={"S1": "secret_sample"})
    notes = read_csv_cohort(table, labels=labels).notes
    literal_text = "".join(part for note in notes for part in note.parts if isinstance(part, str))
    assert "secret" in "".join(notes)
    assert "secret" not in literal_text
    assert "table.csv" not in literal_text


@pytest.mark.parametrize("in_labels", [False, True])
def test_minus_in_a_covariate_is_kept_without_a_plus(write_file, in_labels):
    clinical = Y.to_frame().assign(er=["-"] * 23 + ["NA"], stage="-")
    table = write_file(X if in_labels else X.join(clinical))
    options = {"labels": clinical if in_labels else None, "covariates": ["er"]}
    samples = read_cohort(table, **options).cohort.samples
    assert samples.to_dict("list") == {"er": ["-"] * 23 + [None], "stage": [None] * 24}
    assert list(read_patients(table, GENES, **options).samples["er"]) == list(samples["er"])


def test_chance_ties_in_a_small_rounded_panel_are_accepted():
    values = np.random.default_rng(0).normal(8, 0.5, (200, 3)).round(1)
    table = pd.DataFrame(values, columns=GENES[:3]).add_prefix("S", axis=0)
    assert table.duplicated().any()
    assert len(read_expression(table, GENES[:3])) == 200
