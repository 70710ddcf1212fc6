import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import make_synthetic_data
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from flowps import GeneScoreClassifier
from flowps.learners import NAMED, describe_learner, fit_scorer
from flowps.protocols import NESTED, AllGenes, Trial, adapt_learner
from flowps.protocols.controls import plan_null_aucs

ONE_OF_EACH_KIND = ["bnb", "gene-score", "ridge-all"]


@pytest.fixture
def trial():
    return Trial(*make_synthetic_data(40, 60, effect=1.5), replace(NESTED, repeats=1, tau=None))


@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
def test_attributes_match_the_behaviour(trial, name):
    adapter, learners = adapt_learner(NAMED[name], trial.y), {name: NAMED[name]}
    result = trial.run(learners)[name]
    assert result.methods[-1] == adapter.primary_method
    assert ("FloWPS" in adapter.format_name(name)) == (name == "bnb")
    other = trial.replace_protocol(n_top=5, confidence=1).run(learners)[name]
    assert other.scores.equals(result.scores) != adapter.uses_windows


@pytest.mark.parametrize("name", ["bnb", "gene-score"])
def test_explanations_have_the_direction_of_the_outcome(trial, name):
    train, test = trial.make_outer_splits()[0]
    adapter = adapt_learner(NAMED[name], trial.y)
    effects, genes = adapter.explain_split(trial, train, test, trial.select_markers(train))
    assert effects.shape == (len(test), len(genes))
    np.testing.assert_array_equal(effects[:, genes < 8].sum(axis=1) > 0, trial.y[test])


@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
def test_null_aucs_equal_separate_runs_on_permuted_outcomes(trial, name):
    learner, splits = NAMED[name], trial.make_outer_splits()
    method = adapt_learner(learner, trial.y).primary_method
    jobs, combine = plan_null_aucs(trial, learner, 6, splits)
    results = [
        trial.permute_outcomes(i).run({name: learner}, splits=splits)[name] for i in range(6)
    ]
    expected = [result.auc(method) for result in results]
    np.testing.assert_allclose(combine([job() for job in jobs]), expected)


def test_only_estimators_that_release_the_gil_run_in_threads(trial):
    def can_run_in_threads(learner, trial=trial):
        return adapt_learner(learner, trial.y).can_run_in_threads(trial)

    assert all(can_run_in_threads(NAMED[name]) for name in ONE_OF_EACH_KIND)
    assert not can_run_in_threads(NAMED["relapse-l1"])
    assert can_run_in_threads(LinearSVC(C=2))
    assert not can_run_in_threads(
        LinearSVC(), Trial(*make_synthetic_data(20, 400)).replace_protocol(n_top=None)
    )
    assert not can_run_in_threads(LogisticRegression())
    assert not can_run_in_threads(type("Subclass", (GeneScoreClassifier,), {})())


@pytest.mark.parametrize(
    ("name", "tag"),
    [("bnb", "Windows"), ("gene-score", "GeneScore"), ("relapse-bagging", "Linear")],
)
def test_exported_scorers_are_json_values_with_the_stored_tag(trial, name, tag):
    columns, fields = fit_scorer(name, trial, [f"S{i}" for i in range(40)])
    assert json.loads(json.dumps(fields)) == fields
    assert fields["kind"] == tag
    assert set(range(8)) <= set(columns)


def test_exporting_a_nonlinear_pipeline_is_rejected(trial):
    with pytest.raises(ValueError, match="Cannot export 'forest'"):
        AllGenes(RandomForestClassifier(2)).export_scorer(trial, "forest", [], {})


def test_every_named_learner_has_a_description():
    assert all(map(describe_learner, NAMED.values()))
