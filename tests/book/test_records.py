"""Recorded runs: storing them, and detecting that one is stale."""

import json
import linecache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from flowps.book import RECORD_REQUEST_VARIABLE, notebook, records
from flowps.book.records import computed, concat_runs, recorded
from flowps.book.settings import describe_setting, hash_code
from flowps.cli import app
from flowps.cohorts import load_cohort
from flowps.errors import InputError

CELL = '''
factor = 2

def scaled(n):
    return factor * n

def sizes(cohorts, learner, offset=0):
    """Twice the patients."""
    rows = [(c.name, scaled(len(c.y)) + offset, "NA") for c in cohorts]
    return pd.DataFrame(rows, columns=["cohort", "size", "note"])
'''


def define_experiment(source=CELL):
    """Execute `source` as a notebook's cell, and return its function `sizes`."""
    names, file = {"__name__": "__main__", "np": np, "pd": pd}, f"<cell {hash(source)}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    exec(compile(source, file, "exec"), names)
    return names["sizes"]


@pytest.fixture
def record(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "RESULTS_DIRECTORY", tmp_path)
    run = computed(define_experiment(), [load_cohort("vdv")], learner=BernoulliNB())
    records.store_run(run, tmp_path / "demo", "sizes")
    return run


def test_record_returns_table_and_provenance(record):
    run = recorded("demo", define_experiment(), ["vdv"], learner=BernoulliNB())
    pd.testing.assert_frame_equal(run.table, record.table)
    assert (run.cohorts, run.settings, run.edited) == (["vdv"], {"learner": "BernoulliNB()"}, ())
    assert run.caption.startswith("Recorded on 2")
    assert record.caption == "Just computed, on vdv."
    assert list(concat_runs([run, record]).index.unique("run")) == ["recorded", "just computed"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("+ offset", "- offset"),
        ("factor = 2", "factor = 3"),
        ("factor * n", "factor + n"),
        ("offset=0", "offset=1"),
        ('"NA"', '"NA#2"'),
    ],
)
def test_edited_code_makes_record_stale(record, old, new, capsys):
    run = recorded(
        "demo", define_experiment(CELL.replace(old, new)), ["vdv"], learner=BernoulliNB()
    )
    assert run.edited == ("code",)
    assert "before the edit" in run.source
    assert "before the edit to code" in run.caption
    assert capsys.readouterr().out


def test_comments_and_formatting_keep_record_current(record):
    source = CELL.replace("Twice", "Two times").replace("(rows, ", "(  # all\n        rows, ")
    assert not recorded("demo", define_experiment(source), ["vdv"], learner=BernoulliNB()).edited


def test_edited_settings_or_cohorts_make_record_stale(record):
    run = recorded("demo", define_experiment(), ["chop"], learner=BernoulliNB(alpha=2), offset=1)
    assert run.edited == ("learner", "offset", "cohorts")
    assert run.cohorts == ["vdv"]


def test_nested_pipeline_parameter_changes_description():
    one, other = (make_pipeline(StandardScaler(), BernoulliNB(alpha=a)) for a in (2, 3))
    assert describe_setting(one) != describe_setting(other)


def test_missing_table_or_cohort_is_reported(record, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="flowps record other"):
        recorded("other", define_experiment(), ["vdv"], learner=None)
    request = {"record": "demo", "tables": ["sizes"], "directory": str(tmp_path / "demo")}
    monkeypatch.setenv(RECORD_REQUEST_VARIABLE, json.dumps(request))
    with pytest.raises(InputError, match="flowps fetch"):
        recorded("demo", define_experiment(), list, learner=None)


def test_record_command_executes_declaring_notebook(record, tmp_path, monkeypatch):
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "notebooks" / "01_demo.py").write_text(
        '# %% tags=["parameters"]\njobs = -1\n\n# %%\nimport pandas as pd\n'
        f"from flowps.book.records import recorded\n{CELL}\n"
        'recorded("demo", sizes, ["chop"], learner=None, offset=1)\n'
    )
    monkeypatch.setattr(notebook, "ASSETS", tmp_path)
    app(["record", "demo", "--out", str(tmp_path)], standalone_mode=False)
    run = recorded("demo", define_experiment(), ["chop"], learner=None, offset=1)
    assert (run.table["size"].tolist(), run.edited) == ([341], ())
    with pytest.raises(InputError, match=r"no record 'dem'.*demo"):
        app(["record", "dem"], standalone_mode=False)


def test_every_recorded_table_is_declared_by_a_notebook():
    declared = notebook.find_declared_records()
    results_directory = notebook.ASSETS / "data" / "results"
    files = {(path.parent.name, path.stem) for path in results_directory.glob("*/*.csv")}
    assert files == {(name, table) for name, tables in declared.items() for table in tables}


PROGRAM = """
from dataclasses import dataclass
from functools import cache

names = frozenset({"a", "b", "c"})
rng = np.random.default_rng(0)
steps = {"first": lambda n: n + 1, "second": lambda n: n * 2}

@dataclass
class Scaler:
    factor: float = 2.0

    def scale(self, n):
        return self.factor * n

@cache
def get_offset():
    return 1

def sizes(counts: list[int]):
    import math
    total = 0
    for count in counts:
        total += Scaler().scale(count) + get_offset() + rng.random()
    return [f"{step(total):.1f} of {math.pi!r}" for step in steps.values()], names, "a b"
"""


def test_hash_is_equal_on_every_machine_and_python_version():
    assert hash_code(define_experiment(PROGRAM)) == "70e33c3e4a48cf39"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("    return [f", "        return [f"),
        ('"a b"', '"ab"'),
        ("total = 0", "total = 0.0"),
        ("n * 2", "n * 3"),
        ("= 2.0", "= 2.5"),
        ("self.factor * n", "self.factor + n"),
        ("return 1", "return 2"),
        ("default_rng(0)", "default_rng(1)"),
        (":.1f", ":.2f"),
        ('"c"', '"d"'),
    ],
)
def test_hash_changes_with_meaning(old, new):
    original, edited = define_experiment(PROGRAM), define_experiment(PROGRAM.replace(old, new))
    assert hash_code(original) != hash_code(edited)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"', "'"),
        ("    ", "\t"),
        ("\n", "\n\n"),
        ("in counts:", "in (counts):  # each"),
        (": list[int])", ": tuple[int], ) -> Scaler"),
        (', "second"', ',\n    "second"'),
        ("class Scaler:", 'class Scaler:\n    "A docstring."'),
        ('"a", "b"', '"b", "a"'),
        ("names = ", "count = total = 5\nnames = "),
    ],
)
def test_hash_ignores_formatting_and_unused_variables(old, new):
    original, edited = define_experiment(PROGRAM), define_experiment(PROGRAM.replace(old, new))
    assert hash_code(original) == hash_code(edited)


@given(st.integers(-12, 12), st.sampled_from([-np.inf, np.inf]))
def test_description_ignores_last_bit_of_floats(exponent, direction):
    value = 10 ** (exponent / 2)
    descriptions = [
        describe_setting(make_pipeline(BernoulliNB(class_prior=np.array([prior]))))
        for prior in (value, np.nextafter(value, direction), value * 1.000001)
    ]
    assert descriptions[0] == descriptions[1] != descriptions[2]


def test_description_holds_no_memory_address():
    assert describe_setting([object(), np.random.RandomState(0)]) == describe_setting(
        [object(), np.random.RandomState(0)]
    )
