"""The clinical model: its fit, its adjustment of the gene score, and new covariate values."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import flowps
from flowps.errors import InputError
from flowps.study.evaluation.clinical import ClinicalModel


def make_covariates(sample_count=300):
    rng = np.random.default_rng(0)
    age, stage = rng.uniform(30, 80, sample_count), rng.choice(["1", "2", "3a"], sample_count)
    y = (rng.random(sample_count) < expit((age - 55) / 15 + (stage == "2"))).astype(int)
    return pd.DataFrame({"age": age, "stage": pd.Series(stage, dtype=object)}), y


def test_linear_effects_match_scikit_learn():
    covariates, y = make_covariates()
    age = covariates["age"]
    design = np.column_stack([(age - age.mean()) / age.std(), pd.get_dummies(covariates["stage"])])
    expected = LogisticRegression(tol=1e-9).fit(design, y).decision_function(design)
    actual = ClinicalModel.fit(covariates, y).compute_log_odds(covariates)
    np.testing.assert_allclose(actual, expected, atol=0.1)


@pytest.mark.parametrize("code_count", [4, 12])
def test_each_code_of_a_numeric_category_gets_its_own_probability(code_count):
    rng = np.random.default_rng(0)
    codes = rng.integers(1, code_count + 1, 150 * code_count)
    probability = np.where(codes % 3 == 1, 0.2, 0.8)
    covariates = pd.DataFrame({"subtype": codes.astype(float)})
    model = ClinicalModel.fit(covariates, (rng.random(len(codes)) < probability).astype(int))
    np.testing.assert_allclose(expit(model.compute_log_odds(covariates)), probability, atol=0.1)


@pytest.mark.parametrize("kind", ["four codes", "twelve codes", "u-shaped"])
def test_genes_that_reproduce_a_covariate_do_not_add_to_it(kind):
    rng = np.random.default_rng(0)
    covariate = {
        "four codes": rng.integers(1, 5, 160),
        "twelve codes": rng.integers(1, 13, 160),
        "u-shaped": rng.uniform(30, 80, 160),
    }[kind]
    is_high = np.abs(covariate - 55) > 12 if kind == "u-shaped" else covariate % 3 == 1
    table = pd.DataFrame(rng.normal(7, 1, (160, 100))).add_prefix("G").rename(index="s{}".format)
    table.iloc[:, :30] += 1.5 * is_high[:, None]
    table["response"] = (rng.random(160) < np.where(is_high, 0.8, 0.2)).astype(int)
    evaluation = flowps.evaluate(
        table.assign(subtype=covariate), learners="gene-score", covariates="subtype", jobs=1
    )
    combined = evaluation.summary.set_index("learner").loc["clinical+genes"]
    assert combined["vs_clinical_low"] < 0
    assert combined["vs_clinical"] < 0.04


def test_a_gene_score_that_is_a_function_of_the_covariates_changes_no_prediction():
    covariates, y = make_covariates(60)
    gene_score = 3.0 * (covariates["stage"] == "2").to_numpy()
    combined = ClinicalModel.fit(covariates, y, gene_score).compute_log_odds(covariates, gene_score)
    expected = ClinicalModel.fit(covariates, y).compute_log_odds(covariates)
    np.testing.assert_allclose(combined, expected, atol=1e-3)


def test_weights_set_the_mean_probability():
    covariates, y = make_covariates()
    weights = np.where(y, 1.0, 3.0)
    probability = expit(
        ClinicalModel.fit(covariates, y, weights=weights).compute_log_odds(covariates)
    )
    assert weights @ probability == pytest.approx(weights @ y, rel=1e-3)


def test_new_categories_match_despite_letter_case_and_a_decimal_point():
    model = ClinicalModel.fit(*make_covariates())
    samples = pd.DataFrame({"age": ["50", None, "61.5"], "stage": ["2.0", "3A ", None]})
    assert model.parse_covariates(samples)["stage"].fillna("").tolist() == ["2", "3a", ""]
    with pytest.raises(InputError, match="'4'"):
        model.parse_covariates(samples.assign(stage="4"))
    with pytest.raises(InputError, match="'old'"):
        model.parse_covariates(samples.assign(age="old"))


def test_a_lone_minus_is_a_category_if_the_training_table_had_plus():
    covariates, y = pd.DataFrame({"er": ["+", "-"] * 10}), np.arange(20) % 2
    model = ClinicalModel.fit(covariates, y)
    alone = model.parse_covariates(pd.DataFrame({"er": ["-"]}, ["new"]))
    assert model.compute_log_odds(alone) == pytest.approx(model.compute_log_odds(covariates)[1])
