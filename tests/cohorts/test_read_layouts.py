"""Variations of the layouts in tests/inputs, and the columns of sites and patients."""

import bz2
import csv
import io
import lzma
import zipfile
from compression import zstd
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from helpers import make_synthetic_table
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from reader_helpers import read_expression

from flowps.cohorts.directory import write_directory
from flowps.cohorts.read import read_cohort, read_patients
from flowps.cohorts.reader import cells, names
from flowps.cohorts.reader.columns import parse_numbers
from flowps.cohorts.reader.genes import match_genes
from flowps.cohorts.reader.sources import load_cells
from flowps.cohorts.reader.text import DelimitedText, sniff_delimiter, split_record
from flowps.errors import InputError

RNG = np.random.default_rng(0)
GENES = ["TP53", "ESR1", "HLA-A", "KRT5"]
IDS = pd.Index([f"P{n:02}" for n in range(24)], name="sample")
X = pd.DataFrame(RNG.normal(8, 1, (24, 4)).round(2), IDS, GENES)
Y = pd.Series([1, 0] * 12, IDS, name="response")
TABLE = X.assign(response=Y)
COUNTS = pd.DataFrame(RNG.integers(300, 5000, X.shape), IDS, GENES)
TWO_GROUPS = ["a"] * 12 + ["b"] * 12


def assert_is_the_cohort(reading, genes=GENES):
    assert list(reading.cohort.expression) == genes
    np.testing.assert_array_equal(reading.cohort.X, X)
    np.testing.assert_array_equal(reading.cohort.y, Y)


def join_notes(reading):
    return " ".join(reading.notes)


@pytest.mark.parametrize(
    ("table_id", "label_id"),
    [
        ("TCGA-AB-10{:02}-01A-11R-A00Z-07", "TCGA-AB-10{:02}-01"),
        ("TCGA.AB.10{:02}.01A", "tcga-ab-10{:02}"),
        ("TARGET-20-PAAA{:02}-09A-01R", "TARGET-20-PAAA{:02}"),
        ("X{}.pre", "{} pre"),
        ("{}", "{:04}"),
        ("/data/star/S{}Aligned.sortedByCoord.out.bam", "S{}"),
        ("C:\\runs\\S{}\\quant.sf", "S{}"),
        ("GSM10{:02}_tumour.CEL.gz", "GSM10{:02}"),
        ("S{}", "S{}.bam"),
        ("X.data.star.S_{}.sorted.bam", "S_{}"),
        ("./S{}.hisat2.filtered.bam", "S{}"),
    ],
)
def test_ids_that_differ_in_a_regular_way(write_file, table_id, label_id):
    table, labels = (
        part.set_axis([template.format(n + 1) for n in range(24)])
        for part, template in [(X, table_id), (Y, label_id)]
    )
    reading = read_cohort(write_file(table.T), labels=write_file(labels[::-1], "labels.csv"))
    assert_is_the_cohort(reading)
    assert f"{table_id.format(1)!r} to {label_id.format(1)!r}" in join_notes(reading)


def test_ambiguous_id_pairs_are_listed():
    cases = [f"TCGA-AB-10{n:02}" for n in range(24)]
    table = X.set_axis([f"{case}-01A" for case in cases[:23]] + [f"{cases[0]}-11A"])
    with pytest.raises(InputError, match=r"'TCGA-AB-1000-01A', 'TCGA-AB-1000-11A' where.*1000'"):
        read_cohort(table, labels=Y.set_axis(cases))


def test_only_common_words_are_removed_from_file_names():
    files = [f"run.S{n}.pre.bam" for n in range(23)] + ["run.S23.post.bam"]
    with pytest.raises(InputError, match=r"--labels differ.*'S0'.*'run.S0.pre.bam'"):
        read_cohort(X.set_axis(files), labels=Y.set_axis([f"S{n}" for n in range(24)]))


def test_number_in_file_name_is_not_an_id():
    with pytest.raises(InputError, match="--labels differ"):
        read_cohort(X.set_axis([f"lane_{n}.bam" for n in range(24)]), labels=Y.set_axis(range(24)))


def test_normal_sample_does_not_match_tumour_label():
    ids = [f"TCGA-AB-10{n:02}-01" for n in range(24)]
    table = X.set_axis([f"{name}A" for name in ids[:23]] + ["TCGA-AB-1023-11A"])
    assert len(read_cohort(table, labels=Y.set_axis(ids)).cohort.y) == 23


def test_two_columns_that_pair_differently_are_refused_until_one_is_dropped():
    table = X.set_axis([str(n) for n in range(1, 25)])
    labels = pd.DataFrame({"patient": range(24, 0, -1), "rna": table.index, "response": list(Y)})
    with pytest.raises(InputError, match=r"Both 'patient', 'rna'.*pair them differently"):
        read_cohort(table, labels=labels)
    assert_is_the_cohort(read_cohort(table, labels=labels, drop=["patient"]))


def test_row_numbers_do_not_replace_unmatched_ids(write_file):
    labels = Y.reset_index().set_axis(range(1, 25))
    with pytest.raises(InputError, match=r"ids of the table and of --labels differ.*'P00'"):
        read_cohort(write_file(X.set_axis(range(1, 25)).T), labels=write_file(labels, "labels.csv"))


@pytest.mark.parametrize(
    "name",
    [
        *["USUBJID", "SUBJID", "patient id:ch1", "cases.submitter_id", "X_PATIENT", "Case ID"],
        *["submitter_id", "icgc_donor_id", "Patient #", "pat_id", "MRN", "PATIENT_DISPLAY_NAME"],
    ],
)
def test_patient_columns(name):
    patients = [f"C{n}" for n in range(11)] * 2 + ["[Not Available]"] * 2
    labels = Y.to_frame().assign(**{name: patients})
    assert list(read_cohort(X, labels=labels).cohort.groups) == [*range(11), *range(11), 11, 12]


@pytest.mark.parametrize("name", ["pT", "case", "patient age", "Pt dose"])
def test_other_columns_with_repeats_are_not_patients(name):
    assert read_cohort(X, labels=Y.to_frame().assign(**{name: TWO_GROUPS})).cohort.groups is None


def test_near_duplicates_merge_with_declared_patients():
    values = np.random.default_rng(1).normal(8, 1, (24, 300))
    values[2] = values[0] + 0.1 * (values[2] - 8)
    labels = Y.to_frame().assign(patient=[*IDS[:4], "P02", *IDS[5:]])
    reading = read_cohort(pd.DataFrame(values, IDS).add_prefix("G"), labels=labels)
    assert list(reading.cohort.groups[:6]) == [0, 1, 0, 2, 0, 3]
    assert {"P00", "P02"} <= set(*reading.repeats)


@pytest.mark.parametrize(
    "unknown",
    [
        *["[Not Evaluated]", "not_reported", "UNK", "N.A.", "'--", "Not evaluable (NE)", "—"],
        *["Unknown/Not reported", "Unknown or not reported", "Missing data", "no information"],
        *["Unable to assess", "Lost to follow-up", "not_allowed_to_collect", "#VALUE!"],
    ],
)
def test_unknown_outcomes_are_missing(unknown):
    labels = pd.Series(["R", "NR"] * 11 + [unknown] * 2, IDS)
    for options in ({}, {"positive": "R"}, {"negative": "NR"}):
        assert list(read_cohort(X, labels=labels, **options).cohort.y) == list(Y[:22])


@pytest.mark.parametrize("label", ["No response", "None", "PD, site unknown", "Non-CR", "✗"])
def test_labels_resembling_missing_values_are_a_class(label):
    labels = pd.Series(["CR", label] * 12, IDS)
    assert list(read_cohort(X, labels=labels, positive="CR").cohort.y) == list(Y)


def test_negative_excludes_other_labels_and_counts_each():
    labels = pd.Series(["CR", "PD", "SD", "плохо"] * 6, IDS)
    reading = read_cohort(X, labels=labels, positive="CR", negative="PD,плохо")
    assert list(reading.cohort.y) == [1, 0, 0] * 6
    assert "'CR' 6 (positive), 'PD' 6 (negative), 'SD' 6 (excluded)" in join_notes(reading)
    assert [count for _, count in reading.flow] == [24, 24, 24, 18]
    with pytest.raises(InputError, match="name the same label"):
        read_cohort(X, labels=labels, positive="CR", negative="CR,PD")


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("name", ["batch_id", "Study site", "Centre", "plate", "batch:ch1"])
def test_site_column_is_found_even_if_numeric(write_file, name, transposed):
    table = TABLE.assign(**{name: [1] * 12 + [2] * 12})
    reading = read_cohort(write_file(table.T if transposed else table))
    assert_is_the_cohort(reading)
    assert (reading.cohort.site_column, list(reading.cohort.sites)) == (name, [0] * 12 + [1] * 12)


@pytest.mark.parametrize(
    ("columns", "options", "sites"),
    [
        (
            {"biopsy_site": TWO_GROUPS, "tumor_site": TWO_GROUPS, "metastatic site": TWO_GROUPS},
            {},
            None,
        ),
        ({"batch": "a"}, {}, None),
        ({"batch": IDS}, {}, None),
        ({"batch": TWO_GROUPS}, {"drop": "batch"}, None),
        ({"batch": [*TWO_GROUPS[:20], "B", "B", None, None]}, {}, [0] * 12 + [1] * 10 + [2] * 2),
        ({"site": TWO_GROUPS, "plate": [1, 1, 2, 2] * 6}, {}, [0, 0, 1, 1] * 3 + [2, 2, 3, 3] * 3),
        ({"batch": [1, 1, 2, 2] * 6, "lab": TWO_GROUPS}, {"site": "Lab"}, [0] * 12 + [1] * 12),
    ],
)
def test_which_columns_are_sites(columns, options, sites):
    np.testing.assert_equal(read_cohort(TABLE.assign(**columns), **options).cohort.sites, sites)


def test_fetched_directory_has_sites_and_covariates(tmp_path):
    samples = Y.to_frame().assign(subseries=TWO_GROUPS, ldh=np.arange(24))
    write_directory(tmp_path / "GSE1", X, samples, {"origin": "GEO GSE1"})
    reading = read_cohort(tmp_path / "GSE1", covariates=["LDH"])
    assert_is_the_cohort(reading)
    assert (reading.cohort.site_column, reading.covariates) == ("subseries", ["ldh"])


def test_covariate_is_not_a_gene_and_may_have_decimal_commas(write_file):
    table = TABLE.assign(LDH=np.arange(24) + 0.5).to_csv(sep=";", decimal=",")
    reading = read_cohort(write_file(table), covariates="LDH")
    assert_is_the_cohort(reading)
    assert parse_numbers(reading.cohort.samples["LDH"]).iloc[1] == 1.5


def test_early_censoring_needs_a_horizon():
    table = X.assign(time=np.arange(24) + 1, relapse=[1, 1, 0] * 8)
    with pytest.raises(InputError, match="--horizon"):
        read_cohort(table)
    cohort = read_cohort(table, time="time", event="relapse", horizon=12.5).cohort
    assert (cohort.outcome.name, list(cohort.y)) == ("relapse", [1] * 8 + [0] * 12)


@pytest.mark.parametrize("factor", [1e300, -1e30, 1e-160, 1e-25])
def test_values_that_cannot_be_squared_name_their_cell(factor):
    with pytest.raises(InputError, match=r"'P00' has .*e.* for 'ESR1'"):
        read_cohort(TABLE.assign(ESR1=X["ESR1"] * factor))
    with pytest.raises(InputError, match=r"'P00' has .*e.* for 'TP53'"):
        read_expression(X[:1] * factor, GENES)


def test_isolated_tiny_value_is_zero():
    table = TABLE.assign(RARE=[1e-160] + [0] * 23)
    assert not read_cohort(table).cohort.expression["RARE"].any()
    assert read_expression(table[:1], ["TP53", "RARE"]).iloc[0].tolist() == [X.iloc[0, 0], 0]


@pytest.mark.parametrize(
    "name",
    [
        *["N_unmapped", "Unassigned_NoFeatures", "Assigned", "mapped_reads", "Grand Total"],
        *["ERCC-00002", "SIRV101", "AFFX-BioB-5_at", "NEG_H", "NEG_CTRL_ANT1", "NegativeControl"],
        *["GE_BrightCorner", "(+)E1A_r60_1"],
    ],
)
def test_counters_and_controls_are_not_genes(write_file, name):
    reading = read_cohort(write_file(X.assign(**{name: np.arange(24)}).T), labels=Y)
    assert_is_the_cohort(reading)
    assert repr(name) in join_notes(reading)


@pytest.mark.parametrize("transposed", [False, True])
def test_symbols_resembling_metadata_names_are_genes(write_file, transposed):
    genes = ["PTCH1", "CPM", "PVALB", "MAX"]
    table = X.set_axis(genes, axis=1)
    file = write_file(table.T if transposed else table)
    assert_is_the_cohort(read_cohort(file, labels=Y), genes)
    pd.testing.assert_frame_equal(read_expression(file, genes), table)


def test_full_gene_names_are_kept():
    genes = [
        "PDCD1 programmed cell death 1",
        "tumor necrosis factor",
        "ERCC1",
        "TP53|tumor protein",
    ]
    assert_is_the_cohort(read_cohort(X.set_axis(genes, axis=1), labels=Y), genes)
    described = [f"SCML{n} sex comb on midleg like {n}" for n in range(200)]
    assert list(names.match_clinical([*described, "time to death in days"]).nonzero()[0]) == [200]
    assert names.match_clinical(
        ["estrogen receptor status", "time to progression", "PFStime"]
    ).all()


def test_many_columns_of_text_beside_a_few_genes(write_file):
    assert_is_the_cohort(
        read_cohort(write_file(TABLE.assign(**dict.fromkeys("abcdefg", TWO_GROUPS))))
    )


def test_with_labels_other_columns_are_not_samples(write_file):
    table = X.T.assign(log2FoldChange=0.5, seqnames=[1, 2, "X", "MT"], padj=[0.1, "<1e-9", 1, 1])
    assert_is_the_cohort(read_cohort(write_file(table), labels=Y))


def test_row_of_outcomes_above_an_unnamed_header(write_file):
    text = ",".join(["response", *Y.astype(str)]) + "\n" + X.T.to_csv()
    assert_is_the_cohort(read_cohort(write_file(text)))


def test_model_genes_are_found_in_any_text_column(write_file):
    table = X[:2].T.assign(hgnc=GENES).set_axis(list("abcd"))
    pd.testing.assert_frame_equal(read_expression(write_file(table), GENES), X[:2])


@pytest.mark.parametrize(
    "columns",
    [["TPM"], ["FPKM", "TPM"], ["count", "TPM"], ["Start", "Coverage", "FPKM", "TPM"]],
    ids=str,
)
def test_one_patient_in_several_units_is_one_patient(write_file, columns):
    file = pd.DataFrame({name: X.iloc[0] * n for n, name in enumerate(columns[::-1], 1)})
    new = read_expression(write_file(file[columns].rename_axis("gene"), "P00.tsv"), GENES)
    pd.testing.assert_frame_equal(new, X[:1])


@pytest.mark.parametrize(
    "name", ["log2FoldChange", "logFC", "adj.P.Val", "pvalue", "FDR", "seqnames", "width", "TPM"]
)
def test_statistics_of_genes_are_not_new_patients(write_file, name):
    table = X[:3].T.assign(**{name: [1.5, 2, 3, 4]})
    pd.testing.assert_frame_equal(read_expression(write_file(table), GENES), X[:3])


def test_row_of_units_below_the_ids_is_not_the_header(write_file):
    ids, values = X.T.to_csv(sep="\t", index_label="Hybridization REF").split("\n", 1)
    text = "\n".join([ids, "gene_id" + "\tnormalized_count" * 24, values])
    assert_is_the_cohort(read_cohort(write_file(text), labels=Y))


@pytest.mark.parametrize("style", [{}, {"index_label": False, "quoting": csv.QUOTE_NONNUMERIC}])
def test_decimal_commas_between_spaces(write_file, style):
    text = X.T.rename_axis("gene").to_csv(sep=" ", **style).replace(".", ",")
    assert_is_the_cohort(read_cohort(write_file(text), labels=Y))


@given(
    delimiter=st.sampled_from(",;\t"),
    title=st.sampled_from(["", "Trial 7\n", "Trial 7, second export\n", "# by x; v2\n\n"]),
    id_=st.sampled_from(["Patient {}", "biopsy of patient {}", "P{}|7", "P{}, pre"]),
    note=st.sampled_from(["a b c d", "chr1;chr1;chr1", "5' end", "1,2,3", "x|y|z"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_punctuation_in_cells_is_not_the_delimiter(delimiter, title, id_, note, quoting):
    table = pd.DataFrame({"Sample ID": map(id_.format, range(12)), "note": note})
    text = title + table.to_csv(sep=delimiter, quoting=quoting, index=False, lineterminator="\n")
    assert sniff_delimiter(io.StringIO(text)) == delimiter


def test_ragged_row_does_not_make_the_decimal_comma_a_delimiter(write_file):
    lines = (X.T + 0.001).to_csv(sep=";", decimal=",", index_label="gene").splitlines()
    lines[2] += ";"
    np.testing.assert_allclose(
        read_cohort(write_file("\n".join(lines)), labels=Y).cohort.X, X + 0.001
    )


def build_zip(*files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for file in files:
            archive.writestr(file, TABLE.to_csv())
    return stream.getvalue()


@pytest.mark.parametrize(
    "compress",
    [bz2.compress, lzma.compress, zstd.compress, lambda _: build_zip("a.csv", "__MACOSX/._a.csv")],
)
def test_compressed_files(write_file, compress):
    assert_is_the_cohort(read_cohort(write_file(compress(TABLE.to_csv().encode()))))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (build_zip("a.csv", "b.csv"), "zip archive of 'a.csv', 'b.csv'"),
        (b"X\n\0\0\0\3", "R data file"),
        (b"Rar!\x1a", "RAR archive"),
        (X.to_json(), "is JSON"),
        (COUNTS.T.to_csv(header=False), "values of 'TP53'. Add a header"),
        (X.stack().rename_axis(["sample", "gene"]).swaplevel().to_csv(), "long format"),
        (X.T.assign(note=['"5 prime', "", '3"', ""]).to_csv(sep="\t", quoting=3), "not closed"),
    ],
    ids=["zip", "rds", "rar", "json", "no header", "long", "quote"],
)
def test_unsupported_files_are_named(write_file, content, message):
    with pytest.raises(InputError, match=message):
        read_cohort(write_file(content), labels=Y)


def test_error_in_a_workbook_names_its_cell(tmp_path):
    TABLE.assign(ESR1=["#DIV/0!", *X["ESR1"][1:]]).to_excel(tmp_path / "table.xlsx")
    with pytest.raises(InputError, match="'P00' has '#DIV/0!' for 'ESR1'"):
        read_cohort(tmp_path / "table.xlsx")


@pytest.mark.parametrize("form", [{}, {"quoting": 2}, {"sep": ";", "decimal": ","}])
def test_all_batches_are_parsed_identically(write_file, monkeypatch, form):
    monkeypatch.setattr(cells, "_CELLS_PER_BATCH", 9000)
    values = pd.DataFrame(RNG.normal(8, 1, (500, 24)), columns=IDS).add_prefix("G", axis=0)
    values.iloc[300, 3] = np.nan
    table = values.assign(about=["one, or\ntwo" if n % 150 == 0 else "x" for n in range(500)])
    patients = ["007", "7", *map(str, range(10, 31)), "7"]
    last = form.get("sep", ",").join(["patient_id", *patients, "\n"])
    cohort = read_cohort(write_file(table.to_csv(**form) + last), labels=Y).cohort
    np.testing.assert_array_equal(cohort.X, values.T)
    assert list(cohort.samples["patient_id"]) == patients


NUMBERS = {"1.5": 1.5, "-2e-3": -0.002, " 7": 7, "+2": 2, "−3": -3, "007": 7}
TEXTS, NA_MARKERS = ["a, b", "a\nb", '5" end', "1e", "0x1F", "1,5"], ["", "NA", "nan", "-", "?"]


@given(
    values=arrays(
        object,
        (9, 3),
        elements=st.sampled_from([*NUMBERS, *TEXTS, *NA_MARKERS]),
        fill=st.just("1.5"),
    ),
    batch_size=st.sampled_from([1, 10, 1000]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_parsing_is_independent_of_batch_size(tmp_path_factory, values, batch_size, quoting):
    table = pd.DataFrame(values, IDS[:9], GENES[:3]).assign(KRT5="1.5")
    table.to_csv(path := tmp_path_factory.getbasetemp() / "cells.csv", quoting=quoting)
    with patch.object(cells, "_CELLS_PER_BATCH", batch_size):
        result = load_cells(path, names.NOTHING, None, [])
    np.testing.assert_array_equal(result.numbers, table.map(lambda cell: NUMBERS.get(cell, np.nan)))
    expected = [[*index, cell] for index, cell in np.ndenumerate(values) if cell in TEXTS]
    assert result.texts.to_numpy().tolist() == expected


@given(
    rows=st.lists(st.lists(st.text('1a,;" \n', max_size=4), min_size=1, max_size=4), max_size=5),
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_records_are_those_of_the_csv_module(rows, delimiter, quoting):
    stream, expected = io.StringIO(), {}
    writer = csv.writer(stream, delimiter=delimiter, quoting=quoting, lineterminator="\n")
    for row in rows:
        if any(map(str.strip, row)):
            expected[stream.getvalue().count("\n") + 1] = list(map(str.strip, row))
        writer.writerow(row)
    records = DelimitedText("table.csv", stream, delimiter).read_records()
    assert {number: split_record(record) for number, record in records} == expected


def test_genes_are_matched_only_if_unambiguous():
    matches = match_genes(["A-1", "A_1", "Abc", "NM_01.2"], ["A.1", "ABC", "abc", "NM_01.3"])
    assert matches == {"NM_01.2": "NM_01.3"}


MAPS = {
    "two columns": "probe,symbol\n1,TP53\n2,ESR1\n3,HLA-A\n4,KRT5\n",
    "no header": "TP53\t1\nESR1\t2\nHLA-A\t3\nKRT5\t4\n",
    "HGNC": "hgnc_id\tsymbol\talias_symbol\tentrez_id\n"
    + "".join(f'HGNC:{n}\t{gene}\t"a|b"\t{n}\n' for n, gene in enumerate(GENES, 1)),
    "GEO": "^Annotation\n#ID = id, name\n!platform_table_begin\nID\tGene title\tGene symbol\n"
    + "".join(f"{n}\t5' end\t{gene}\n" for n, gene in enumerate(GENES, 1))
    + "!platform_table_end\n",
}


@pytest.mark.parametrize("kind", MAPS)
def test_gene_maps(write_file, kind):
    table, gene_map = (
        write_file(X.set_axis(list("1234"), axis=1).T),
        write_file(MAPS[kind], "map.txt"),
    )
    assert_is_the_cohort(read_cohort(table, labels=Y, gene_map=gene_map))
    new = read_expression(table, GENES[::-1], gene_map=gene_map)
    pd.testing.assert_frame_equal(new, X[GENES[::-1]])


def test_probe_of_several_genes_keeps_its_name():
    gene_map = pd.DataFrame({"id": [*GENES[:3], "ESR1"], "symbol": ["A///B", "C", "D", "E"]})
    assert_is_the_cohort(read_cohort(TABLE, gene_map=gene_map), ["TP53", "ESR1", "D", "KRT5"])


@pytest.mark.parametrize(
    "header",
    ["Name Length EffectiveLength TPM NumReads", "target_id length eff_length tpm est_counts"],
)
def test_transcripts_are_summed_to_gene_counts(write_file, header):
    reading = read_cohort(COUNTS * [1, 10, 100, 1000], labels=Y)
    counts = COUNTS.iloc[0] * [1, 10, 100, 1000]
    pairs = [(f"ENST0{n}{half}", gene) for n, gene in enumerate(GENES) for half in (1, 2)]
    rows = [f"{id_}.4 900 800 {1e7 / counts[gene]} {counts[gene] / 2}" for id_, gene in pairs]
    patients = read_patients(
        write_file("\n".join([header, *rows]).replace(" ", "\t"), "P00.quant.sf"),
        GENES,
        gene_map=pd.DataFrame(pairs, columns=["transcript", "symbol"]),
        normalisation=reading.normalisation,
    )
    pd.testing.assert_frame_equal(patients.expression, reading.cohort.expression[:1])
    assert repr(header.split()[-1]) in join_notes(patients)
    assert "summed" in join_notes(patients)


def test_absent_genes_may_be_allowed():
    new = read_expression(X.rename(columns={"HLA-A": "HLA.A"}), ["HLA-A", "B"], allow_absent=True)
    pd.testing.assert_frame_equal(new, X[["HLA-A"]])


@pytest.mark.parametrize("gene_count", [40, 3000])
@pytest.mark.parametrize(
    "style",
    [{}, {"quoting": csv.QUOTE_ALL}, {"sep": ";", "decimal": ","}, {"sep": "\t"}, {"space": True}],
    ids=str,
)
@pytest.mark.parametrize("has_missing", [False, True])
def test_late_rows_are_read_as_the_first_ones(tmp_path, gene_count, style, has_missing):
    table = make_synthetic_table(240 if gene_count < 100 else 80, gene_count)
    table.insert(3, "stage", ["II, early", "I"] * (len(table) // 2))
    table.iloc[-3, -2] = np.nan if has_missing else 1e-3
    if style == {"space": True}:
        text = table.drop(columns="stage").to_csv(quoting=csv.QUOTE_NONNUMERIC).replace(",", ", ")
    else:
        text = table.to_csv(**style)
    (tmp_path / "table.csv").write_text(text)
    cohort = read_cohort(tmp_path / "table.csv").cohort
    assert list(cohort.outcome.index) == list(table.index)
    np.testing.assert_array_equal(cohort.y, table["response"] == "R")
    np.testing.assert_array_equal(cohort.X, table.filter(like="G"))
