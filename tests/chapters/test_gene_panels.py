"""The chapter on gene panels: the package follows its plan and its record."""

import numpy as np
import pandas as pd
import pytest
from chapters.tools import load_definitions
from helpers import make_synthetic_data, make_synthetic_table

from flowps.book.records import RESULTS_DIRECTORY
from flowps.cohorts import load_cohort
from flowps.gene_score import GeneScoreClassifier
from flowps.gene_score.scaling import TrainingMatrix
from flowps.study.export.disclosure import MAX_GAP
from flowps_book.panels import PLAN, fit_candidates


def test_package_uses_the_planned_winner_and_limit():
    aucs = pd.read_csv(RESULTS_DIRECTORY / "panels" / "score_candidates.csv", index_col="cohort")
    aucs = aucs[aucs["all genes"] > PLAN["development_auc"]]
    means = aucs.apply(np.average, weights=aucs["weight"])
    winner = PLAN["candidates"][0]
    for names in PLAN["candidates"], PLAN["second_candidates"]:
        assert names[0] == winner
        if means[names].max() >= means[winner] + PLAN["tolerance"]:
            winner = means[names].idxmax()

    X, y = make_synthetic_data(30, 2500)
    names = list(means.index.drop(["weight", "all genes"]))
    panels = dict(
        zip(names, fit_candidates(TrainingMatrix(X, None, None), y, names, 30), strict=True)
    )
    assert {np.count_nonzero(weights) for weights in panels.values()} == {30}
    assert GeneScoreClassifier(30).fit(X, y).weights_ == pytest.approx(panels[winner])
    assert PLAN["inference"]["max_gap"] == MAX_GAP


def test_recorded_sizes_are_reproduced_on_an_embedded_cohort():
    chapter = load_definitions("15_gene_panels", "report")
    record = chapter["report"]
    computed = chapter["score_sizes"]([load_cohort("rchop")], **record.settings)
    expected = record.table.query("cohort == 'rchop'").reset_index(drop=True)
    pd.testing.assert_frame_equal(computed, expected, check_dtype=False, atol=0.002)


def test_live_run_fits_a_cohort_smaller_than_every_training_size(tmp_path, monkeypatch):
    table, directory = make_synthetic_table(24), tmp_path / "small"
    directory.mkdir()
    (table.pop("response") == "R").astype(int).to_csv(directory / "samples.csv")
    table.to_csv(directory / "expression.csv.gz")
    monkeypatch.setenv("FLOWPS_DATA", str(tmp_path))
    chapter = load_definitions("15_gene_panels", "live", cohort="small")
    assert set(chapter["live"].table["patients"]) == {20}
