"""Sequencing depth must not reach a score."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from flowps.cohorts.counts import apply_normalisation, choose_normalisation
from flowps.errors import InputError
from flowps.gene_score import GeneScoreClassifier


def simulate_counts(n=30, genes=1200, median=100, depth=1.5, signal=1.0, seed=0):
    """Negative-binomial counts; the odd samples are sequenced deeper."""
    rng = np.random.default_rng(seed)
    mean = rng.lognormal(np.log(median), 2, genes) * np.resize([1, depth], n)[:, None]
    mean[1::2, :40] *= np.resize([signal, 1 / signal], min(genes, 40))
    values = rng.negative_binomial(10, 10 / (10 + mean)).astype(float)
    return pd.DataFrame(values).rename(index="P{}".format, columns="G{}".format)


def choose_and_serialise(table, normalise="auto", log=None):
    return json.loads(json.dumps(choose_normalisation(table, normalise, log, [])))


def compute_held_out_auc(table, normalise="auto"):
    X = apply_normalisation(table, choose_and_serialise(table, normalise)).to_numpy()
    y = np.arange(len(X)) % 2
    return roc_auc_score(
        y[100:], GeneScoreClassifier().fit(X[:100], y[:100]).decision_function(X[100:])
    )


KINDS = {
    "counts": lambda table: table,
    "expected counts": lambda table: (
        table * np.random.default_rng(0).uniform(0.9, 1.1, table.shape)
    ),
    "logged counts": lambda table: np.log2(table + 1).round(4),
    "panel": lambda table: table.loc[:, table.mean().between(100, 300)].iloc[:, :8],
}
TABLE = simulate_counts()
STORED = choose_and_serialise(TABLE)


@pytest.mark.parametrize("kind", KINDS)
def test_depth_does_not_raise_auc(kind):
    table = KINDS[kind](simulate_counts(400, 3000, median=10, depth=3))
    assert compute_held_out_auc(table, "none") > 0.95
    assert compute_held_out_auc(table) == pytest.approx(0.5, abs=0.09)


def test_simulated_signal_is_preserved():
    assert compute_held_out_auc(simulate_counts(200, signal=1.3)) > 0.95


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 29), st.floats(0.1, 100))
def test_values_ignore_depth_other_patients_and_extra_genes(row, factor):
    alone = (TABLE.iloc[[row], ::-1] * factor).assign(extra=1e7)
    expected = apply_normalisation(TABLE, STORED).iloc[[row]]
    pd.testing.assert_frame_equal(apply_normalisation(alone, STORED), expected, rtol=1e-12)


def test_absent_and_missing_genes_do_not_shift_the_others():
    subset, complete = TABLE.iloc[:, 300:], apply_normalisation(TABLE, STORED)
    absent = apply_normalisation(subset, STORED)
    missing = apply_normalisation(subset.reindex(columns=TABLE.columns), STORED)
    assert (absent - complete).abs().max().max() < 0.2
    pd.testing.assert_frame_equal(missing[absent.columns], absent)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.iloc[:, :30], "too few genes for a library size"),
        (TABLE.mul(TABLE.index != "P3", axis=0), "no reads: 'P3'"),
        (np.log2(TABLE + 1), "look logged"),
        (TABLE - TABLE.mean(), "negative"),
    ],
)
def test_new_tables_without_a_library_size_are_refused(table, message):
    with pytest.raises(InputError, match=message):
        apply_normalisation(table, STORED)


def test_model_of_logged_counts_refuses_raw_ones():
    with pytest.raises(InputError, match="are not logged"):
        apply_normalisation(TABLE, choose_and_serialise(np.log2(TABLE + 1)))


def test_panel_is_named_and_one_gene_is_refused():
    notes = []
    choose_normalisation(TABLE.iloc[:, :8], "auto", None, notes)
    assert "panel of 8 genes has too few for a true library size" in notes[-1]
    with pytest.raises(InputError, match="too few genes"):
        choose_and_serialise(TABLE[[TABLE.mean().idxmax()]])


LOGGED = pd.DataFrame(np.random.default_rng(0).normal(8, 1, (20, 8))).add_prefix("G")


@pytest.mark.parametrize(
    ("table", "normalise", "log", "method"),
    [
        (TABLE, "auto", True, "log2 CPM"),
        (TABLE, "auto", False, "as given"),
        (TABLE, "none", None, "log2(x+1)"),
        (TABLE, "cpm", False, "CPM"),
        (TABLE.clip(upper=40), "auto", None, "log2 CPM"),
        (TABLE.div(TABLE.sum(axis=1), axis=0) * 1e6, "auto", None, "log2(x+1)"),
        (TABLE.rank(axis=1, method="first"), "auto", None, "log2(x+1)"),
        (TABLE.rank(axis=1, method="first").iloc[:, 2:], "auto", None, "log2(x+1)"),
        (TABLE - 5, "auto", None, "as given"),
        (2**LOGGED, "auto", None, "log2(x+1)"),
        (LOGGED, "auto", None, "as given"),
        (LOGGED.round(), "auto", None, "as given"),
        (LOGGED, "auto", True, "log2(x+1)"),
    ],
)
def test_the_method_follows_the_options_and_the_kind_of_values(table, normalise, log, method):
    assert choose_and_serialise(table, normalise, log)["method"] == method


@pytest.mark.parametrize(("normalise", "log"), [("cpm", None), ("auto", True), ("tmm", None)])
def test_impossible_options_are_refused(normalise, log):
    with pytest.raises(InputError, match=r"--normalise|--log"):
        choose_and_serialise(LOGGED - 8, normalise, log)


def test_fpkm_keeps_the_genes_that_its_counts_would():
    table = simulate_counts(median=20)
    kept, as_fpkm = (
        choose_and_serialise(table)["genes"],
        choose_and_serialise(table / 37.3)["genes"],
    )
    assert len(as_fpkm) == pytest.approx(len(kept), rel=0.02)


def test_clinical_column_does_not_trigger_the_log():
    notes = []
    stored = choose_normalisation(LOGGED.assign(LDH=LOGGED.G0 * 40), "auto", None, notes)
    assert stored == {"method": "as given"}
    assert "'LDH'" in notes[0]


def test_the_plain_logarithm_is_that_of_format_1_models():
    table = pd.DataFrame({"G": [-3, 0, 7, np.nan]})
    np.testing.assert_array_equal(
        apply_normalisation(table, {"method": "log2(x+1)"}).G, [-1, 0, 3, np.nan]
    )
