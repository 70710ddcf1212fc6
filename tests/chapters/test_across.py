"""The chapter on pooling: its training sets and its record."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from chapters.tools import load_definitions
from helpers import make_synthetic_table

from flowps.cohorts.read import read_cohort
from flowps_book.across import PLAN, make_pool


@pytest.fixture(scope="module")
def chapter():
    return load_definitions("12_across_cohorts", "trimming")


def make_study(name, seed, offset=0.0, effect=1.5, shared_profile=None):
    table = make_synthetic_table(50, 200, effect=effect, seed=seed).rename(
        index=f"{name}{{}}".format
    )
    if shared_profile is not None:
        table.iloc[0, 1:] = shared_profile + np.random.default_rng(seed).normal(0, 0.05, 200)
    table.iloc[:, 1:] += offset * np.random.default_rng(seed).normal(size=200)
    reading = read_cohort(table)
    return replace(reading, cohort=replace(reading.cohort, name=name))


def test_training_sets_share_test_folds_and_exclude_test_patients(chapter):
    first = make_study("a", 0)
    pool = make_pool([first, make_study("b", 1, offset=1, shared_profile=first.cohort.X[0])])
    folds, training_sets = chapter["make_training_sets"](pool, "b", chapter["protocol"], 0)
    _, [(train, test)] = training_sets["other studies"]
    assert list(train) == list(range(1, 50)) and list(test) == list(range(50, 100))
    _, pooled_splits = training_sets["pooled"]
    for (study_train, study_test), (train, test) in zip(folds, pooled_splits, strict=True):
        assert list(test) == list(study_test + 50)
        assert list(train[train >= 50]) == list(study_train + 50)
        assert (0 in train) == (50 not in test)


@pytest.mark.parametrize("effect", [1.5, -1.5])
def test_transferred_model_learns_only_from_other_studies(chapter, effect):
    pool = make_pool([make_study("a", 0, effect=effect), make_study("b", 1, offset=1)])
    rows = chapter["score_study"](pool, "b", ["gene-score"], chapter["protocol"], ["G0", "G1"], 0)
    aucs = rows[rows["method"] == "plain"].set_index("training")["auc"]
    assert aucs["own study"] > 0.8 and aucs["signature"] > 0.7
    assert np.sign(effect) * (aucs["other studies"] - 0.5) > 0.3


def test_record_covers_the_plan_and_supports_the_audit_verdict(chapter):
    assert not chapter["fast_run"].edited and not chapter["slow_run"].edited
    expected = {name for group in PLAN["learner_groups"].values() for name in group["learners"]}
    rows, aucs = chapter["all_rows"], chapter["aucs"]
    assert set(rows["learner"]) == expected and rows["auc"].notna().all()
    assert pd.crosstab(rows["study"], rows["learner"]).all(axis=None) and len(aucs) == 14
    assert aucs["pooled"].mean() < aucs["own study"].mean()
    assert chapter["trimming"].query("p < 0.05 and difference > 0").empty
