"""The curve of accuracy against panel size, and panels of counts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import make_synthetic_table

import flowps
from flowps.errors import InputError
from flowps.gene_score import GeneScoreClassifier
from flowps.jobs import Runner
from flowps.metrics import compute_auc
from flowps.study.dataset.load import read_study
from flowps.study.evaluation.experiment import Experiment
from flowps.study.evaluation.panel_curve import plan_panel_curve
from flowps.study.evaluation.scoring import plan_held_out_scores
from flowps.study.evaluation.settings import make_trial, resolve_learners


def make_count_table(sample_count=40, effect=2.0, depth_ratio=1, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(sample_count) % 2
    means = np.geomspace(3000, 30, 60) * np.where(y[:, None] & (np.arange(60) % 9 == 1), effect, 1)
    depths = rng.lognormal(0, 0.4, sample_count) * np.where(y, depth_ratio, 1)
    counts = rng.poisson(means * rng.lognormal(0, 0.3, means.shape) * depths[:, None])
    return pd.DataFrame(counts).rename(index="P{}".format, columns="G{}".format).assign(response=y)


def make_experiment(table, panel_size, **reading):
    data, learners = read_study(table, None, **reading), resolve_learners("gene-score", panel_size)
    trial = make_trial(data.cohort, learners).replace_protocol(tau=None, repeats=1)
    return Experiment(data, trial, learners, Runner(1))


def run_plan(plan):
    jobs, combine = plan
    return combine([job() for job in jobs])


def cross_validate(experiment):
    return run_plan(plan_held_out_scores(experiment.data, experiment.trial, experiment.learners))


TABLE = make_synthetic_table(effect=0.5)
TIMES = np.random.default_rng(0).exponential(np.exp(7 - TABLE["G0"]))
DATASETS = {
    "logged": (TABLE, {}),
    "counts": (make_count_table(effect=1.2), {}),
    "pooled": ([TABLE, make_synthetic_table(effect=0.5, seed=1)], {}),
    "survival": (
        TABLE.drop(columns="response").assign(time=TIMES, event=(TIMES < 2).astype(int)),
        {"time": "time", "event": "event"},
    ),
}


@pytest.mark.parametrize("name", DATASETS)
def test_curve_equals_separate_cross_validations(name):
    table, reading = DATASETS[name]
    experiment = make_experiment(table, 7, **reading)
    curve = run_plan(plan_panel_curve(experiment, cross_validate(experiment))).set_index("genes")
    assert list(curve.index) == [5, 7, 10, 20, 30, 50, 60]
    assert list(curve.index[curve["requested"]]) == [7]
    for size in 7, 20, 60:
        learners = resolve_learners("gene-score", size)
        result = cross_validate(replace(experiment, learners=learners))["gene-score"]
        interval = curve.loc[size, ["auc", "auc_low", "auc_high"]].tolist()
        assert interval == pytest.approx(result.interval("flowps"))
    assert curve.at[7, "vs_all_genes"] == pytest.approx(
        curve.at[7, "auc"] - curve.at[60, "auc"], abs=0.02 if name == "pooled" else 1e-12
    )


def test_curve_needs_no_fit_without_a_panel():
    jobs, combine = plan_panel_curve(make_experiment(TABLE, None), {})
    assert not jobs and combine([]).empty


def test_count_panel_scores_its_own_genes_at_any_depth():
    table, new = make_count_table(), make_count_table(seed=1).drop(columns="response")
    model = flowps.fit(table, panel_size=8, jobs=1)
    panel = list(model.normalisation["genes"])
    assert len(panel) == 8 and len(model.genes) == 5
    scores = model.predict(new)["score"].to_numpy()
    assert compute_auc(table["response"].to_numpy(), scores) > 0.9
    for depth in 0.25, 1, 100:
        assert model.predict(new[panel] * depth)["score"].to_numpy() == pytest.approx(scores)
    assert model.predict(table[panel])["seen"].all()

    experiment = make_experiment(table, 8)
    rows = np.arange(len(table))
    evaluated = experiment.adapters["gene-score"].score_split(experiment.trial, rows, rows, None)
    assert model.predict(table[panel])["score"].to_numpy() == pytest.approx(
        evaluated.scores["flowps"].to_numpy()
    )

    references = model.normalisation["reference_genes"]
    with pytest.raises(InputError, match="lacks the model's reference genes"):
        model.predict(new.drop(columns=references[0]))
    with pytest.raises(InputError, match="have no reads in 'P0'"):
        model.predict(new.assign(**dict.fromkeys(references, np.arange(len(new)))))


def test_held_out_samples_do_not_select_the_reference_genes():
    experiment = make_experiment(make_count_table(), 8)
    adapter, trial, train = experiment.adapters["gene-score"], experiment.trial, np.arange(30)
    altered = trial.X.copy()
    altered[31:, adapter.select_reference_genes(trial.X)[0]] += 3
    first, second = (
        adapter.score_split(replace(trial, X=X), train, np.array([30]), None).scores
        for X in (trial.X, altered)
    )
    assert first.equals(second)


def test_depth_does_not_raise_a_count_panels_auc():
    table = make_count_table(400, effect=1, depth_ratio=4)
    data = read_study(table, None, adjust_confounders=False)
    learners = {"panel": GeneScoreClassifier(10)}
    trial = make_trial(data.cohort, learners).replace_protocol(tau=None, repeats=1)
    result = cross_validate(Experiment(data, trial, learners, Runner(1)))["panel"]
    assert result.auc("flowps") == pytest.approx(0.5, abs=0.08)


def test_count_panel_needs_room_for_its_reference_genes():
    with pytest.raises(InputError, match="includes 3 reference genes"):
        make_experiment(make_count_table(), 3)
