"""`flowps evaluate` with a survival time as the outcome."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_synthetic_table
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression, Ridge

import flowps
from flowps.errors import InputError
from flowps.learners import get_learners
from flowps.protocols import AllGenes, Trial
from flowps.study.dataset.load import read_study
from flowps.study.evaluation.clinical import ClinicalModel
from flowps.survival_models import fit_cox

OPTIONS = {"time": "months", "event": "died"}


def make_survival_table(n=60, effect=1.5, censoring_hazard=0.4, log_hazards=0.0, seed=0):
    """Make a table in which the genes G0 to G4 raise the hazard."""
    rng = np.random.default_rng(seed)
    risk, X = rng.normal(size=n), rng.normal(7, 1, (n, 30))
    X[:, :5] += risk[:, None]
    event_times = rng.exponential(np.exp(-effect * risk - log_hazards))
    times = np.minimum(event_times, rng.exponential(size=n) / censoring_hazard)
    table = pd.DataFrame(X, [f"s{seed}-{i}" for i in range(n)]).add_prefix("G")
    return table.assign(months=times, died=(times == event_times) * 1).rename_axis("sample")


@pytest.fixture(scope="module")
def table():
    return make_survival_table(80).assign(age=np.arange(80) % 37 + 30.0, site=["A", "B"] * 40)


@pytest.fixture(scope="module")
def evaluation(table):
    comparators = {
        "covariates": "age",
        "signatures": {"known": ["G0", "G1"], "protective": ["-G0", "-G1"]},
    }
    return flowps.evaluate(table, permutations=19, jobs=1, **comparators, **OPTIONS)


def test_every_comparator_gets_a_c_index(evaluation):
    summary = evaluation.summary.drop_duplicates("learner", keep="last").set_index("learner")
    assert (
        summary.loc[["gene-score", "ridge-all", "clinical+genes", "known"], "c_index"] > 0.65
    ).all()
    assert summary.loc[["clinical", "site"], "c_index"].between(0.35, 0.62).all()
    assert summary.at["gene-score", "p_permutation"] == 0.05
    assert evaluation.better_than_chance
    assert "Expression adds to the clinical covariates" in " ".join(evaluation.verdict)


def test_a_protective_signature_is_explained(evaluation):
    c_index = evaluation.summary.set_index("learner").at["known", "c_index"]
    [sentence] = [sentence for sentence in evaluation.verdict if "reverse its signs" in sentence]
    assert sentence.startswith("The signature protective")
    assert sentence.endswith(f"gives {c_index:.2f}.")


def test_nothing_is_called_an_auc(evaluation):
    assert "AUC" not in " ".join([*evaluation.verdict, *evaluation.caveats])
    tables = [value for value in vars(evaluation).values() if isinstance(value, pd.DataFrame)]
    assert not [column for table in tables for column in table if "auc" in column]
    assert evaluation.rates.empty


def test_predictions_and_markers_describe_the_risk(evaluation, table):
    predictions = evaluation.predictions.query("learner == 'gene-score'")
    assert predictions["time"].tolist() == pytest.approx(table["months"].tolist())
    top = evaluation.markers[:3]
    assert set(top["gene"]) < {f"G{i}" for i in range(5)}
    assert set(top["direction"]) == {"higher"}


class FirstGene(BaseEstimator):
    """An estimator with scikit-survival's interface."""

    def fit(self, X, y):
        assert y.dtype.names == ("event", "time")
        return self

    def predict(self, X):
        return X[:, 0]


def test_a_survival_estimator_runs_without_censored_patients():
    table = make_survival_table(30, censoring_hazard=1e-9)
    evaluation = flowps.evaluate(table, learners=AllGenes(FirstGene()), jobs=1, **OPTIONS)
    predictions = evaluation.predictions
    assert predictions["outcome"].all()
    assert predictions["plain"].tolist() == pytest.approx(table["G0"].tolist())


@pytest.mark.parametrize(
    "options",
    [
        {"learners": "svm"},
        {"learners": ["gene-score", flowps.GeneScoreClassifier()]},
        {"learners": AllGenes(LogisticRegression())},
        {"learners": AllGenes(Ridge())},
        {"protocol": "published"},
    ],
)
def test_what_needs_two_classes_asks_for_a_horizon(table, options):
    with pytest.raises(InputError, match="Give --horizon"):
        flowps.evaluate(table, **options, **OPTIONS)


def test_a_survival_learner_asks_for_times():
    with pytest.raises(InputError, match="needs survival times"):
        flowps.evaluate(make_synthetic_table(), learners=flowps.gene_score.GeneScoreSurvival())


def make_trial(table, sites=None):
    X, y, times = table.filter(like="G").to_numpy(), table["died"], table["months"]
    return Trial(X, y.to_numpy(), sites=sites, times=times.to_numpy())


def test_permutations_move_time_and_event_together_within_sites(table):
    trial = make_trial(table, np.arange(80) % 2)
    permuted = trial.permute_outcomes(0)
    assert (permuted.times != trial.times).mean() > 0.8
    for site in (0, 1):
        first, second = (np.sort(t.get_target(t.sites == site)) for t in (trial, permuted))
        assert (first == second).all()


def test_held_out_outcomes_do_not_affect_the_scores(table):
    changed = table.copy()
    changed.loc[changed.index[60:], ["months", "died"]] = 0.01, 1
    learners, splits = get_learners(["gene-score", "ridge-all"]), [np.split(np.arange(80), [60])]
    first, second = (
        make_trial(t).replace_protocol(tau=None).run(learners, splits=splits)
        for t in (table, changed)
    )
    for name in learners:
        assert first[name].scores["plain"].equals(second[name].scores["plain"])


def test_the_clinical_model_approaches_the_stratified_cox_model():
    sites = np.arange(400) % 2
    table = make_survival_table(400, log_hazards=2 * sites)
    covariates = pd.DataFrame({"grade": np.where(table["G0"] > 7, "high", "low")})
    y, times = table["died"].to_numpy(), table["months"].to_numpy()
    model = ClinicalModel.fit(covariates, y, sites=sites, times=times)
    expected = fit_cox(times, y, (table[["G0"]] > 7).to_numpy(float), sites)
    assert np.ptp(model.compute_log_odds(covariates)) == pytest.approx(
        expected.coefficients[0], rel=0.03
    )


@pytest.mark.parametrize("affects_hazard", [True, False])
def test_a_batch_is_adjusted_for_only_if_it_predicts_survival(affects_hazard):
    batch = np.random.default_rng(1).permutation(100) % 2
    rates = (
        {"log_hazards": 1.2 * batch} if affects_hazard else {"censoring_hazard": 0.1 + 2 * batch}
    )
    table = make_survival_table(100, effect=0, **rates)
    table.iloc[:, 5:30] += batch[:, None] * np.resize([1.5, -1.5], 25)
    check = read_study(table.assign(wave=np.take(["x", "y"], batch)), None, **OPTIONS).confounders
    assert check.added_names == (["wave"] if affects_hazard else [])
    assert (check.table.set_index("candidate").at["wave", "censoring_p"] > 0.001) == affects_hazard


@pytest.mark.parametrize("transform", [lambda t: 7 + t / 4, np.log1p, lambda t: 365 * t**0.7])
def test_a_copy_of_the_time_among_the_genes_is_refused(table, transform):
    with pytest.raises(InputError, match=r"'G9'.*target leakage"):
        read_study(table.assign(G9=transform(table["months"])), None, **OPTIONS)


def test_pooled_studies_report_every_comparator_in_each_study():
    tables = [make_survival_table(30, seed=seed) for seed in range(3)]
    tables[2]["months"] *= 365
    evaluation = flowps.evaluate(tables, signatures={"known": ["G0"]}, jobs=1, **OPTIONS)
    by_study = evaluation.study_summary.set_index("study")
    primary = by_study.query("primary")["c_index"]
    assert primary.to_dict() == evaluation.studies.set_index("study")["c_index"].to_dict()
    signature = by_study.query("learner == 'known'")
    expected = [
        flowps.metrics.compute_auc(t["died"], t["G0"], times=t["months"].to_numpy()) for t in tables
    ]
    assert signature["c_index"].tolist() == pytest.approx(expected)
    assert signature["vs_primary"].tolist() == pytest.approx((expected - primary).tolist())
    assert evaluation.predictions["study"][:90].tolist() == primary.index.repeat(30).tolist()
    kinds = {getattr(note, "kind", "") for note in [*evaluation.notes, *evaluation.verdict]}
    assert kinds > {"time_units", "pooled_differences"}
