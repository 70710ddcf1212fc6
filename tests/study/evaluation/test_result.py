"""An evaluation of any released format opens whole, and its report describes its own methods."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from study.report.html_tools import STORED_DIRECTORY, extract_text, write_page

from flowps.errors import InputError
from flowps.notes import Note, encode_note
from flowps.study.evaluation import Evaluation
from flowps.study.report import Report

STORED_NAMES = sorted(path.name for path in STORED_DIRECTORY.glob("evaluation-*"))


def read_json(directory):
    return json.loads((directory / "evaluation.json").read_text("utf-8"))


@pytest.mark.parametrize("name", STORED_NAMES)
def test_every_stored_value_is_read_unchanged(name):
    stored, evaluation = (
        read_json(STORED_DIRECTORY / name),
        Evaluation.read(STORED_DIRECTORY / name),
    )
    assert evaluation.settings.items() >= stored["settings"].items()
    assert evaluation.better_than_chance == stored["better_than_chance"]
    assert all(isinstance(note, Note) for note in evaluation.notes + evaluation.caveats)
    for field, value in stored.items():
        if isinstance(value, list) and stored["format_version"] < 3:
            assert getattr(evaluation, field) == value
        elif isinstance(value, list):
            encoded = json.dumps([encode_note(note) for note in getattr(evaluation, field)])
            assert json.loads(encoded) == value
        elif isinstance(value, dict) and "columns" in value:
            rows = [[np.nan if cell is None else cell for cell in row] for row in value["data"]]
            expected = pd.DataFrame(rows, columns=value["columns"])
            table = getattr(evaluation, field)[value["columns"]]
            pd.testing.assert_frame_equal(table, expected, check_dtype=False)


@pytest.mark.parametrize("name", STORED_NAMES)
def test_rewritten_evaluation_has_format_3_and_the_same_report(name, tmp_path):
    evaluation = Evaluation.read(STORED_DIRECTORY / name)
    page = write_page(evaluation, tmp_path)
    assert read_json(tmp_path)["format_version"] == 3
    rewritten = Evaluation.read(tmp_path)
    assert [note.parts for note in rewritten.notes] == [note.parts for note in evaluation.notes]
    assert Report(rewritten).render_page() == page
    assert Report(rewritten, ids=False).render_page() == Report(evaluation, ids=False).render_page()
    assert not re.search(r"\b(nan|None(?! was))\b", re.sub('base64,.*?"', "", page))


def test_format_1_gets_a_report(tmp_path):
    page = write_page(Evaluation.read(STORED_DIRECTORY / "evaluation-1"), tmp_path)
    assert "0.97 (0.81 to 1.00)" in page
    assert "<td>007</td>" in page
    assert "Bernoulli naive Bayes (bnb)" in page
    assert not re.search("Newcombe|Wilson", page)


@pytest.mark.parametrize("name", ["evaluation-1", "evaluation-2", "evaluation-2-pooled"])
def test_migrated_evaluation_claims_no_later_method(name):
    evaluation = Evaluation.read(STORED_DIRECTORY / name)
    methods = extract_text(evaluation, "methods")
    assert "inner cross-validation" in methods
    assert not re.search("confounder|Hartung|inverse probability|of 24 patients", methods)
    assert ("the normal distribution" in methods) == name.endswith("pooled")
    assert extract_text(evaluation, "confounders") == ""


@pytest.mark.parametrize("name", STORED_NAMES)
@pytest.mark.parametrize("changes", [{"notes": [1]}, {"summary": []}, {"extra": 1}])
def test_damaged_file_is_an_input_error(name, changes, tmp_path):
    content = read_json(STORED_DIRECTORY / name) | changes
    (tmp_path / "evaluation.json").write_text(json.dumps(content), "utf-8")
    with pytest.raises(InputError, match="damaged"):
        Evaluation.read(tmp_path)
