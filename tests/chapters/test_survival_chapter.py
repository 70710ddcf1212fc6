"""Survival and treatment benefit: the records follow the plan, and a sample of each recomputes."""

import numpy as np
import pytest
from chapters.tools import load_definitions

from flowps import GeneScoreSurvival, load_cohort
from flowps_book.survival import PLAN, batches, comparison
from flowps_book.survival.candidates import CANDIDATES


@pytest.fixture(scope="module")
def chapter():
    return load_definitions("14_survival", "real_trials")


def test_selected_candidate_is_the_product_and_saw_no_test_cohort(chapter):
    assert type(CANDIDATES[PLAN["selected"]]) is GeneScoreSurvival
    assert list(CANDIDATES) == list(PLAN["candidates"])
    assert chapter["candidates"].cohorts == PLAN["selection"]
    assert chapter["tested"].cohorts == chapter["coxnet"].cohorts == PLAN["test"]
    assert not set(PLAN["selection"]) & set(PLAN["test"])


@pytest.mark.parametrize(
    ("record", "cohort", "models"),
    [("tested", "gse4335", None), ("candidates", "chop", CANDIDATES)],
)
def test_embedded_cohort_recomputes(chapter, record, cohort, models):
    cohorts = comparison.load_survival_cohorts([cohort])
    recomputed = chapter["score_models"](cohorts, models or chapter["models"], seed=0)
    stored, columns = chapter[record].table.query("cohort == @cohort"), ["c_index", "low", "high"]
    np.testing.assert_allclose(recomputed[columns], stored[columns], atol=0.005)


@pytest.mark.parametrize("design", ["100 patients", "Hazard by row order", "Three pooled studies"])
def test_null_design_recomputes(chapter, design):
    recomputed = batches.run_null_design(design, load_cohort("DLBCL"), range(1), seed=0)
    stored = chapter["nulls"].table.query("design == @design and run == 0")
    columns = ["auc", "low", "high"]
    np.testing.assert_allclose(recomputed[columns], stored[columns], atol=0.005)


@pytest.mark.parametrize("outcome", ["response", "survival"])
def test_synthetic_trial_recomputes(chapter, outcome):
    recomputed = batches.run_trials("prognostic", outcome, range(1))
    rows = chapter["simulated"].table.query("scenario == 'prognostic' and outcome == @outcome")
    columns = ["estimate", "p"]
    np.testing.assert_allclose(recomputed[columns], rows[columns].head(1), atol=0.001)
