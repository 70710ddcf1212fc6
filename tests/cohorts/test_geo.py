import gzip

import numpy as np
import pytest

from flowps.cohorts.reader.geo import read_samples, read_series_matrix, read_symbols
from flowps.errors import InputError

VALUES = b'"007"\t1.5\t2\n"NA"\tnull\t4\n'


def build_matrix(header=b"", values=VALUES):
    return (
        b'!Series_title\t"Synthetic"\n\n!Sample_title\t"one"\t"two"\n'
        b'!Sample_geo_accession\t"GSM1"\t"GSM2"\n' + header + b"!series_matrix_table_begin\n"
        b'"ID_REF"\t"GSM1"\t"GSM2"\n' + values + b"!series_matrix_table_end\n"
    )


def format_characteristics(*rows):
    return "".join(f'!Sample_characteristics_ch1\t"{a}"\t"{b}"\n' for a, b in rows).encode()


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (build_matrix(), "plain.txt"),
        (gzip.compress(build_matrix()), "packed.txt.gz"),
        (build_matrix().replace(b"\n", b"\r\n"), "windows.txt"),
        (build_matrix(b'!Sample_scan_protocol\t"a\rb"\t"5 \xb5g"\n'), "stray bytes.txt"),
        (build_matrix(b'!Sample_relation\t"an "odd quote"\t""\n'), "one more line.txt"),
    ],
)
def test_every_probe_is_read(write_file, content, name):
    expression, samples = read_series_matrix(write_file(content, name))
    assert list(expression.columns) == ["007", "NA"]
    np.testing.assert_array_equal(expression, [[1.5, np.nan], [2, 4]])
    assert list(expression.index) == list(samples.index) == ["GSM1", "GSM2"]
    assert list(samples["title"]) == ["one", "two"]


def test_cells_that_moved_up_a_row_are_read_by_their_own_key(write_file):
    header = format_characteristics(("age: 50", "pcr: no"), ("pcr: yes", ""))
    samples = read_samples(write_file(build_matrix(header)))
    assert samples[["age", "pcr"]].to_dict("list") == {"age": ["50", ""], "pcr": ["yes", "no"]}


@pytest.mark.parametrize(
    ("cell", "key", "value"),
    [
        ("er (0: negative, 1: positive): 1", "er (0: negative, 1: positive)", "1"),
        ("cd4:cd8 ratio: 2", "cd4:cd8 ratio", "2"),
        ("pcr = 1, rd = 0: 1", "pcr = 1, rd = 0", "1"),
        ("comment: dose: 80", "comment", "dose: 80"),
        ("treatment = PS341", "treatment", "PS341"),
        ("age:50", "age", "50"),
        ("bone marrow", "characteristics", "bone marrow"),
    ],
)
def test_keys(write_file, cell, key, value):
    assert (
        read_samples(write_file(build_matrix(format_characteristics((cell, ""))))).loc["GSM1", key]
        == value
    )


def test_repeated_key_keeps_every_value(write_file):
    header = format_characteristics(("drug: A", "drug: A"), ("drug: B", "drug: A"))
    assert list(read_samples(write_file(build_matrix(header)))["drug"]) == ["A /// B", "A"]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (
            build_matrix(values=b""),
            "no values.txt",
            "2 samples but holds no .* supplementary files",
        ),
        (build_matrix()[:-30], "cut.txt", "truncated"),
        (gzip.compress(build_matrix())[:-20], "cut.txt.gz", "truncated"),
        (b"<html></html>", "page.txt", "names no samples"),
        (build_matrix(values=b'"a"\t1\thigh\n'), "text.txt", "not a table of numbers"),
        (build_matrix().replace(b"GSM2", b"GSM3", 1), "other.txt", "different samples"),
    ],
)
def test_errors_name_the_cause(write_file, content, name, message):
    with pytest.raises(InputError, match=message):
        read_series_matrix(write_file(content, name))


def test_unbalanced_quotes_do_not_drop_probes(write_file):
    path = write_file(
        b"^Annotation\n#ID = probe\n!platform_table_begin\nID\tGene title\tGene symbol\n"
        b'1\t"5 prime\tNA\n2\tclone #4\tTP53\n!platform_table_end\n'
    )
    assert read_symbols(path).to_dict() == {"1": "NA", "2": "TP53"}
