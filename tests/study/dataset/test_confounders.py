"""The confounder check: no claim from a technical cause, and no loss of a biological signal."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import flowps
from flowps.cohorts import Cohort
from flowps.errors import InputError
from flowps.metrics import compute_auc
from flowps.study.dataset.confounders.adjustment import assign_strata
from flowps.study.dataset.confounders.candidates import Candidate
from flowps.study.dataset.load import read_study
from flowps_book.false_claims import generators


def simulate(generator, seed=0, **options):
    return generator(np.random.default_rng(seed), None, **options)


def evaluate_gene_score(table, **options):
    return flowps.evaluate(table, learners="gene-score", jobs=1, **options)


def make_batches(rates=(0.2, 0.8), shuffle=True, effect=0.0, **columns):
    """Return 100 patients in two batches. Each keyword is a column's labels for the batches."""
    rng, batch = np.random.default_rng(0), np.arange(100) // 50
    y = np.concatenate([rng.permutation(np.arange(50) < 50 * rate) for rate in rates]).astype(int)
    X = rng.normal(7, 1, (100, 300)) + batch[:, None] * rng.normal(0, 0.7, 300)
    X[:, :20] += effect * y[:, None] * (-1) ** np.arange(20)
    table = generators.make_table(X, y)
    table = table.assign(**{name: np.array(labels)[batch] for name, labels in columns.items()})
    return table.iloc[rng.permutation(100)] if shuffle else table


def get_candidates(evaluation):
    return evaluation.confounders.set_index("candidate")


@pytest.mark.parametrize("name", ["study", "platform", "flowcell", "seq_run", "zone", "col7"])
def test_a_batch_column_is_adjusted_for_under_any_name(name):
    table = make_batches(**{name: ["x", "y"]})
    data = read_study(table, None)
    row = data.confounders.table.set_index("candidate").loc[name]
    assert (row["kind"], row["adjusted"], row["outcome_auc"]) == ("technical", True, 0.8)
    np.testing.assert_array_equal(data.cohort.sites, pd.factorize(table[name])[0])


def test_a_rounded_measurement_is_not_split_into_categories():
    table = make_batches(batch_index=[0, 1])
    fractions = np.random.default_rng(0).integers(1, 13, 100) / 25 + table.pop("batch_index") / 2
    clinical = table[["response"]].assign(purity=fractions, rin=10 * fractions)
    data = read_study(table.drop(columns="response"), None, labels=clinical)
    level_counts = data.confounders.table.set_index("candidate")["level_count"]
    assert "purity" not in level_counts
    assert np.isnan(level_counts["rin"])  # a technical number, which is binned


def test_an_adjusted_batch_column_gives_no_claim():
    evaluation = evaluate_gene_score(make_batches(col7=["x", "y"]))
    assert not evaluation.better_than_chance
    primary_auc = evaluation.summary.query("primary")["auc"].item()
    assert get_candidates(evaluation).at["col7", "stratified_auc"] == primary_auc


def test_batches_in_the_row_order_are_found_without_a_column():
    data = read_study(make_batches(shuffle=False), None)
    assert data.confounders.added_names == ["row order"]
    np.testing.assert_array_equal(data.cohort.sites, np.arange(100) // 50)
    assert not evaluate_gene_score(make_batches(shuffle=False)).better_than_chance


@pytest.mark.parametrize("options", [{"shuffle": False}, {"flowcell": ["x", "y"]}])
def test_a_signal_within_batches_is_still_found(options):
    assert evaluate_gene_score(make_batches(effect=1.2, **options)).better_than_chance


@pytest.mark.parametrize(
    "table",
    [
        partial(make_batches, (0, 1), shuffle=False),
        partial(make_batches, (0, 1), zone=["x", "y"]),
        partial(simulate, generators.simulate_detection_limit, fractions=(0.05, 0.2)),
        partial(simulate, generators.simulate_depth, ratio=3, log_tpm=True),
        partial(simulate, generators.simulate_depth, ratio=3),
    ],
)
def test_complete_confounding_is_detected(table):
    assert read_study(table(), None).confounders.is_inseparable


@pytest.mark.parametrize(
    "table",
    [
        partial(make_batches, (0, 1), shuffle=False),
        partial(simulate, generators.simulate_detection_limit, fractions=(0.05, 0.2)),
    ],
)
def test_complete_confounding_gives_no_estimate(table):
    evaluation = evaluate_gene_score(table())
    assert not evaluation.better_than_chance
    assert "cannot be separated" in evaluation.verdict[0]
    assert evaluation.rates.empty
    assert not flowps.fit(table(), jobs=1).better_than_chance


def test_a_shift_of_all_genes_is_technical():
    table = simulate(generators.simulate_class_sizes, sizes=(40, 40))
    offsets = table["response"] * 0.6 + np.random.default_rng(1).normal(0, 0.4, 80)
    table.iloc[:, :-1] += offsets.to_numpy()[:, None]
    evaluation = evaluate_gene_score(table)
    assert get_candidates(evaluation).at["median level", "adjusted"]
    assert not evaluation.better_than_chance


def test_a_numeric_quality_metric_is_adjusted_for():
    rng = np.random.default_rng(0)
    rin = rng.normal(7, 1, 150)
    y = (rin + rng.normal(0, 1.2, 150) > 7).astype(int)
    X = rng.normal(7, 1, (150, 300)) + (rin[:, None] - 7) * rng.normal(0, 0.4, 300)
    evaluation = evaluate_gene_score(generators.make_table(X, y).assign(RIN=rin))
    assert get_candidates(evaluation).at["RIN", "adjusted"]
    assert not evaluation.better_than_chance


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize(
    "column", [{"er_status": ["0", "1"]}, {"subtype": ["x", "y"]}, {"ihc7": ["neg", "pos"]}]
)
def test_a_biological_column_is_reported_and_not_adjusted_for(column, shuffle):
    evaluation = evaluate_gene_score(make_batches(shuffle=shuffle, **column))
    assert evaluation.better_than_chance
    row = get_candidates(evaluation).loc[next(iter(column))]
    assert (row["kind"], row["adjusted"]) == ("biological", False)
    assert row["stratified_auc_low"] < 0.5


@pytest.mark.parametrize("option", ["biological", "covariates"])
def test_the_user_can_declare_a_column_biological(option):
    evaluation = evaluate_gene_score(make_batches(zone=["x", "y"]), **{option: "zone"})
    assert evaluation.better_than_chance
    assert get_candidates(evaluation).at["zone", "kind"] == "biological"


def test_sorting_by_outcome_and_recoding_it_cost_nothing():
    table = simulate(generators.simulate_class_sizes, sizes=(40, 40)).sort_values("response")
    table.iloc[:, :60] += 1.5 * table[["response"]].to_numpy() * (-1) ** np.arange(60)
    table["zone"] = np.where(table["response"], "good", np.resize(["poor", "worse"], 80))
    evaluation = evaluate_gene_score(table)
    assert evaluation.better_than_chance
    assert not evaluation.confounders["adjusted"].any()


def test_a_batch_inside_one_of_several_tables_is_adjusted_for():
    clean = simulate(generators.simulate_class_sizes, sizes=(20, 20)).rename(index="T{}".format)
    data = read_study([make_batches(study=["x", "y"]), clean], None)
    assert len(set(data.cohort.sites)) == 3


def test_a_recoded_outcome_in_one_of_several_tables_is_no_batch():
    first, second = (
        simulate(generators.simulate_class_sizes, seed, sizes=(30, 30)).add_prefix(
            f"{seed}", axis=0
        )
        for seed in (0, 1)
    )
    shifts = (-1) ** np.arange(60)
    first.iloc[:, :60] += 0.8 * first[["response"]].to_numpy() * shifts
    first["zone"] = np.where(first["response"], "good", np.resize(["poor", "worse"], 60))
    first["fraction"] = np.arange(60) % 30 / 30
    check = read_study([first, second], None).confounders
    assert check.added_names == []
    assert "fraction" not in check.table["candidate"].tolist()


def test_the_papers_protocols_only_report():
    table = make_batches(study=["x", "y"])
    evaluation = flowps.evaluate(table, learners="bnb", protocol="published", m=[1], k=[50])
    assert evaluation.settings["site"] is None
    assert get_candidates(evaluation).at["study", "outcome_p"] < 1e-6


@pytest.mark.parametrize(
    "columns",
    [
        lambda y, rng: {"BCFB": np.where(y, -60, 10) + rng.normal(0, 20, len(y))},
        lambda y, rng: {"DOR": rng.gamma(np.where(y, 9, 2), 2)},
        lambda y, rng: {"NCYC": rng.poisson(np.where(y, 10, 6))},
        lambda y, rng: {"DOR": rng.gamma(np.where(y, 9, 2), 2), "BCFB": rng.normal(-50 * y, 20)},
    ],
)
def test_a_column_unlike_the_genes_that_predicts_best_stops_the_run(columns):
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    columns = columns(y, rng)
    table = generators.make_table(rng.normal(7, 1, (80, 2000)), y).assign(**columns)
    with pytest.raises(InputError, match="target leakage") as error:
        read_study(table, None)
    assert all(repr(name) in str(error.value) for name in columns)
    for option, gene_count in (("drop", 2000), ("biological", 2000 + len(columns))):
        assert read_study(table, None, **{option: list(columns)}).cohort.X.shape[1] == gene_count


@pytest.mark.parametrize("effect", [1, 3, 8])
def test_one_strong_gene_does_not_stop_the_run(effect):
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    X = rng.normal(7, 1, (80, 500))
    X[:, 0] += effect * y
    assert read_study(generators.make_table(X, y), None).cohort.X.shape[1] == 500


@given(st.integers(0, 999), st.floats(-4, 4), st.integers(10, 80))
def test_the_strata_of_a_number_are_ordered_intervals(seed, shift, sample_count):
    y = np.arange(sample_count) % 2
    values = np.random.default_rng(seed).normal(shift * y)
    cohort = Cohort("", pd.DataFrame(values), pd.Series(y), pd.DataFrame(index=y), "table")
    strata = assign_strata(cohort, Candidate("x", "column", "technical", values))
    steps = np.diff(strata[np.argsort(values)])
    assert (steps >= 0).all() or (steps <= 0).all()
    if compute_auc(y, values) in (0, 1):
        assert np.isnan(compute_auc(y, values, strata))
