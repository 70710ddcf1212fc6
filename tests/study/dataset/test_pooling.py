"""Several tables, held out one at a time."""

import numpy as np
import pytest
from helpers import make_synthetic_table
from statsmodels.stats.meta_analysis import combine_effects

import flowps
from flowps.errors import InputError
from flowps.metrics import Z_95
from flowps.study.dataset.load import read_study
from flowps.study.evaluation.cross_study import combine_estimates
from flowps.study.evaluation.scoring import make_evaluation_splits
from flowps.study.evaluation.settings import make_trial


def make_study(seed, effect=1.0, n=50, **options):
    """Return a synthetic study with its own scale per gene."""
    table, rng = (
        make_synthetic_table(n, 300, effect=effect, seed=seed, **options),
        np.random.default_rng(seed),
    )
    table.iloc[:, 1:] = table.iloc[:, 1:] * rng.uniform(0.5, 2, 300) + rng.uniform(0, 3, 300)
    return table.set_axis([f"s{seed}-{i}" for i in range(n)])


def recode_outcome(table, name):
    return table.assign(response=(table["response"] == "R") * 1).rename(columns={"response": name})


def evaluate_gene_score(tables, **options):
    return flowps.evaluate(tables, learners="gene-score", **options)


def test_each_study_is_held_out_whole_and_summarised(run):
    for seed in range(3):
        make_study(seed).to_csv(f"{seed}.csv")
    assert not run("evaluate", "0.csv", "1.csv", "2.csv", "--out", "out", "--no-report")
    evaluation = flowps.study.evaluation.Evaluation.read("out")
    assert evaluation.better_than_chance
    assert (evaluation.folds["sample"].str[1].astype(int) == evaluation.folds["fold"]).all()
    errors = (evaluation.studies["auc_high"] - evaluation.studies["auc_low"]) / (2 * Z_95)
    expected = combine_effects(evaluation.studies["auc"].to_numpy(), errors.to_numpy() ** 2)
    assert evaluation.summary.query("primary")["auc"].item() == pytest.approx(
        expected.mean_effect_re
    )
    assert len(evaluation.transfer) == 9
    assert evaluation.transfer["auc"].min() > 0.75


def test_differing_response_rates_do_not_raise_the_auc():
    rare, common = make_study(0, 0, positive_interval=5), make_study(1, 0, positive_interval=5)
    common["response"] = np.where(common["response"] == "R", "NR", "R")
    evaluation = evaluate_gene_score([rare, common, make_study(2, 0)], permutations=19)
    assert not evaluation.better_than_chance
    assert evaluation.summary.query("primary")["auc"].item() < 0.65


def test_a_study_that_disagrees_is_named():
    evaluation = evaluate_gene_score(
        [make_study(0), make_study(1), make_study(2), make_study(3, effect=-1)]
    )
    assert evaluation.studies["disagrees"].tolist()[3]
    assert "4 disagrees with the rest" in " ".join(evaluation.verdict)


def test_a_platforms_scale_and_gene_order_change_nothing():
    first, second = make_study(0), make_study(1)
    other = second.iloc[:, :0:-1].rename(columns=str.lower) / 2 + 1
    other = other.assign(response=second["response"], EXTRA=np.arange(50) / 7)
    aucs = [evaluate_gene_score([first, table]).summary["auc"] for table in (second, other)]
    np.testing.assert_allclose(*aucs, atol=1e-3)


def test_a_patient_in_two_tables_is_never_on_both_sides():
    first, second = make_study(0), make_study(1)
    genes = first.columns[1:]
    scaled = (first[genes] - first[genes].mean()) / first[genes].std()
    second.iloc[:4, 1:] = scaled[:4] * second[genes].std() + second[genes].mean()
    second = second.rename(index={"s1-9": "s0-9"})
    data = read_study([first, second], None)
    trial = make_trial(data.cohort, ["bnb"])
    (train, test), _ = make_evaluation_splits(data, trial)
    assert list(test) == list(range(50))
    assert sorted(set(range(50, 100)) - set(train)) == [50, 51, 52, 53, 59]
    assert "in two tables" in " ".join(data.notes)


def test_tables_that_number_their_patients_alike_are_not_merged():
    evaluation = evaluate_gene_score([make_synthetic_table(50, 300, seed=seed) for seed in (0, 1)])
    assert (
        evaluation.patients["patient"].nunique() == evaluation.patients["sample"].nunique() == 100
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.rename(columns=lambda c: c.replace("G", "P")), "--gene-map"),
        (lambda t: recode_outcome(t, "relapse"), "good outcome"),
        (lambda t: recode_outcome(t, "death"), "good outcome"),
        (lambda t: recode_outcome(t, "progression"), "good outcome"),
        (lambda t: recode_outcome(t, "label"), "same direction"),
        (lambda t: t.drop(columns="response"), "In table 2"),
        (lambda t: make_study(0), "Give each study once"),
    ],
)
def test_tables_that_cannot_be_pooled_get_a_message(change, message):
    with pytest.raises(InputError, match=message):
        evaluate_gene_score([make_study(0), change(make_study(1))])


def test_covariates_and_windows_work_across_studies():
    tables = [make_study(seed).assign(age=np.arange(50) % 17 + 40) for seed in range(2)]
    evaluation = flowps.evaluate(tables, learners="bnb", covariates="age", signatures="a=G0,G1")
    aucs = evaluation.summary.groupby("learner")["auc"].min()
    assert aucs[["bnb", "clinical+genes", "a"]].min() > 0.7 > aucs["clinical"]


@pytest.mark.parametrize("study_count", [2, 3, 5])
def test_the_pooled_interval_allows_for_variation_between_few_studies(study_count):
    rng = np.random.default_rng(0)
    estimates = 0.5 + rng.normal(0, np.hypot(0.1, 0.05), (300, study_count))
    intervals = np.array(
        [
            combine_estimates([(e, e - Z_95 * 0.05, e + Z_95 * 0.05) for e in row])[0]
            for row in estimates
        ]
    )
    assert np.mean((intervals[:, 1] < 0.5) & (intervals[:, 2] > 0.5)) > 0.92


def test_a_reversed_study_is_named():
    evaluation = evaluate_gene_score([make_study(0), make_study(1, effect=-1)])
    assert "coded in the same direction" in " ".join(evaluation.verdict)


def test_pooling_keeps_censoring_weights_and_declared_patients():
    def add_follow_up(table):
        rng, is_event = np.random.default_rng(0), table.pop("response") == "R"
        return table.assign(os_months=rng.uniform(1, 40, len(table)), os_event=is_event * 1)

    tables = [add_follow_up(make_study(seed)) for seed in range(2)]
    data = read_study(tables, None, time="os_months", event="os_event", horizon=20)
    expected = np.concatenate([reading.cohort.weights for reading in data.readings])
    np.testing.assert_array_equal(data.cohort.weights, expected)
    assert expected.max() > 1


def test_two_clear_studies_with_a_wide_summary_are_explained():
    evaluation = evaluate_gene_score([make_study(0, 1.5, n=100), make_study(1, 0.6, n=100)])
    assert (evaluation.studies["auc_low"] > 0.5).all()
    assert not evaluation.better_than_chance
    assert "in a new study" in evaluation.verdict[0]
    assert "works in each of these studies" in " ".join(evaluation.verdict)
