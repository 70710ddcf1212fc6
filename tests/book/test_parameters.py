"""Notebook parameters, as papermill, YAML files and shells pass them."""

from pathlib import Path

import jupytext
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowps.book.notebook import execute_notebook, read_chapters
from flowps.book.parameters import parse_cohort_names, parse_parameters
from flowps.errors import InputError


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("seed", "1", 1),
        ("seed", 1.0, 1),
        ("jobs", " -1", -1),
        ("n_genes", "300", 300),
        ("n_genes", "None", None),
        ("scheduler", "", None),
        ("cohort", 2002, "2002"),
        ("cohort", Path("a.csv"), "a.csv"),
        ("positive", 1, "1"),
        ("positive", ["CR", "PR"], "CR,PR"),
        ("options", "{'site': 'hospital'}", {"site": "hospital"}),
        ("studies", "['chop', 'rchop']", ["chop", "rchop"]),
        ("undeclared", "1", "1"),
    ],
)
def test_parameter_is_converted(name, value, expected):
    parsed = parse_parameters({name: value})[name]
    assert (parsed, type(parsed)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("seed", "one"),
        ("seed", -1),
        ("seed", 1.5),
        ("seed", None),
        ("seed", True),
        ("jobs", 0),
        ("n_genes", 0),
        ("profile", "fast"),
        ("studies", "chop"),
        ("cohorts", {"vdv": 1}),
        ("options", "site=hospital"),
    ],
)
def test_error_names_invalid_parameter(name, value):
    with pytest.raises(InputError, match=f"Invalid parameter {name}="):
        parse_parameters({name: value})


@given(st.lists(st.from_regex(r"[a-z]{2}[\w-]{0,6}", fullmatch=True), min_size=1, max_size=4))
def test_every_list_notation_gives_the_same_names(names):
    notations = [names, tuple(names), str(names), ",".join(names), ", ".join(names)]
    for value in [*notations, " ".join(names), f"[{', '.join(names)}]"]:
        assert parse_cohort_names(value) == names


def test_file_name_may_contain_commas(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(name := "trial 2, final.csv").touch()
    assert parse_cohort_names(name) == [name]
    assert parse_cohort_names(f"vdv,{name}, b.csv") == ["vdv", name, "b.csv"]


def test_undeclared_parameter_stops_notebook():
    notebook = jupytext.reads(
        '# %% tags=["parameters"]\nseed = 0\n\n# %%\n'
        "from flowps.book.parameters import validate_parameters\nvalidate_parameters(globals())",
        "py:percent",
    )
    notebook.metadata.language_info = {"name": "python"}
    with pytest.raises(InputError, match=r"no parameter sead\. Its parameters are seed\."):
        execute_notebook(notebook, "x", {"sead": 1})


def test_report_notebook_takes_text_seed_and_reading_options(tmp_path):
    rows = [
        f"s{i},{['CR', 'PR', 'SD', 'PD'][i % 4]},{i % 7}.5,{i % 5}.25,{i % 3}.1" for i in range(24)
    ]
    (table := tmp_path / "cohort.csv").write_text("\n".join(["sample,response,A1,B1,C1", *rows]))
    parameters = {"cohort": str(table), "positive": "CR,PR", "seed": "1", "profile": "smoke"}
    parameters |= {"jobs": 1, "options": {"learners": "gene-score"}}
    executed = execute_notebook(read_chapters()["30_report"], "30_report", parameters)
    assert "12 with CR, PR" in str([cell.get("outputs") for cell in executed.cells])
