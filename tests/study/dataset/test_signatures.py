"""Signature files as users save them."""

import gzip

import pandas as pd
import pytest

from flowps.errors import InputError
from flowps.study.dataset.signatures import match_signatures, read_signatures

GENES = pd.Index(["CD8A", "GZMB", "NUF2", "C10orf54", "TP53"])
IMMUNE, OTHER = {"CD8A": 1, "GZMB": 1, "NUF2": -1}, {"C10orf54": 1, "TP53": 1}
GMT = "Immune\thttp://a.b/c\tCD8A\tGZMB\t-NUF2\nOther\tna\tC10orf54\tTP53\n"
GMX = "Immune\tOther\nT cells\tna\nCD8A\tC10orf54\nGZMB\tTP53\n-NUF2\t\n"


def read_signs(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    signs = match_signatures(read_signatures(path, []), GENES, [])
    return {name: values.to_dict() for name, values in signs.items()}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("sets.gmt", GMT),
        ("sets.txt", GMT),
        ("sets.txt", GMT.replace("\tna", "\tBLACK")),
        ("sets.gmt.gz", gzip.compress(GMT.encode())),
        ("sets.gmt", GMT.replace("\n", "\t\t\r\n\r\n").encode("utf-16")),
        ("sets.gmt", "Immune\tCD8A\tGZMB\t-NUF2\nOther\tC10orf54\tTP53"),
        ("sets.csv", GMT.replace("\t", ",")),
        ("sets.gmx", GMX),
        ("sets.gmt", GMX),
        ("sets.gmx", "Supplementary table 3\t\n\n" + GMX),
        ("sets.csv", GMX.replace("\t", ";")),
        ("sets.gmx", GMX.replace("T cells\tna\n", "")),
    ],
    ids=range(12),
)
def test_several_signatures(tmp_path, name, content):
    assert read_signs(tmp_path / name, content) == {"Immune": IMMUNE, "Other": OTHER}


@pytest.mark.parametrize(
    "content",
    [
        "CD8A\nGZMB\n-NUF2\n",
        "# T cells\nGene symbol\r\nCD8A \r\n\r\ngzmb\r\n−NUF2",
        "CD8A, GZMB, -NUF2\n",
        "CD8A GZMB -NUF2",
        "CD8A;u\nGZMB;u\nNUF2;d\n",
        '"x"\n"CD8A"\n"GZMB"\n"-NUF2"\n',
    ],
)
def test_gene_lists(tmp_path, content):
    assert read_signs(tmp_path / "Immune.txt", content) == {"Immune": IMMUNE}


@pytest.mark.parametrize(
    "content", ["gene,weight\nCD8A,1\nNUF2,-1\n", "CD8A\tup\nNUF2\tdown\n", "A,B\nCD8A,TP53\n"]
)
def test_ambiguous_layouts_are_refused(tmp_path, content):
    with pytest.raises(InputError, match=r"Cannot determine the layout of genes\.csv"):
        read_signs(tmp_path / "genes.csv", content)


def test_absent_file_is_not_a_gene():
    with pytest.raises(InputError, match=r"absent\.txt' is neither .* existing file"):
        read_signatures("Immune=absent.txt", [])


def test_long_inline_signature_is_not_a_path():
    genes = [f"GENE{number}" for number in range(1000)]
    assert read_signatures("Long=" + ",".join(genes), []) == {"Long": genes}
