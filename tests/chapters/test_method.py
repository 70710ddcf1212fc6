"""The method's page: its imports, and the values of its explorer."""

import ast
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from flowps import FloWPSClassifier
from flowps_book.method.explorer import build_explorer, collect_windows

SCRIPT = Path(__file__).parents[2] / "notebooks" / "02_method.py"
Y = pd.Series(np.arange(30) % 2).add_prefix("p")
X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 4)), Y.index, list("DCBA"))


def test_page_imports_at_most_ten_project_names_and_no_study_module():
    imports = [
        node
        for node in ast.parse(SCRIPT.read_text("utf-8")).body
        if isinstance(node, ast.ImportFrom) and node.module.startswith("flowps")
    ]
    assert sum(len(node.names) for node in imports) <= 10
    check = "import sys; assert 'flowps.study' not in sys.modules"
    subprocess.run(
        [sys.executable, "-c", "\n".join([*map(ast.unparse, imports), check])], check=True
    )


def test_explorer_has_the_window_of_every_cell():
    m_values, k_values = [1, 5, 9, 13], [6, 12]
    X_test = X[26:].copy()
    X_test.iloc[0] = 100  # outside the training range, so no gene is kept
    model = FloWPSClassifier(m_values=m_values, k_values=k_values, confidence=1).fit(X[:26], Y[:26])
    patients = collect_windows(model, X_test, Y)
    assert patients[0]["windows"] == []
    assert [patient["flowps"] for patient in patients] == list(model.predict_proba(X_test)[:, 1])
    for m_index, k_index in np.ndindex(4, 2):
        k = k_values[k_index]
        cell_model = FloWPSClassifier(m_values=[m_values[m_index]], k_values=[k])
        expected = cell_model.fit(X[:26], Y[:26]).windows(X_test).set_index("sample")
        for sample, patient in zip(X_test.index, patients, strict=True):
            assert (m_index < len(patient["windows"])) == (sample in expected.index)
            for window in patient["windows"][m_index : m_index + 1]:
                row = expected.loc[sample]
                assert list(X.columns[window["genes"]]) == list(row["genes"])
                assert list(X.index[window["neighbours"][:k]]) == list(row["neighbours"])
                assert window["scores"][k_index] == pytest.approx(row["score"], abs=1e-6)


def test_explorer_rejects_an_uneven_grid():
    model = FloWPSClassifier(m_values=[0, 1, 5], k_values=[6, 12]).fit(X, Y)
    with pytest.raises(ValueError, match="evenly spaced m_values"):
        build_explorer(model, X, Y)
