from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from flowps.gene_score import make_survival_target
from flowps.learners import cox
from flowps.learners.cox import PartialLikelihood, RidgeCox

STORED = Path(__file__).parents[1] / "stored" / "concordance"
COHORT = pd.read_csv(STORED / "cohort.csv")
GENES = COHORT.filter(like="G").to_numpy()
TARGET = make_survival_target(COHORT["event"], COHORT["time"])


@pytest.mark.parametrize("column", ["unstratified", "stratified"])
@pytest.mark.parametrize("max_tuning_samples", [1200, 20])
def test_coefficients_match_r(column, max_tuning_samples, monkeypatch):
    monkeypatch.setattr(cox, "_MAX_TUNING_SAMPLES", max_tuning_samples)
    model = RidgeCox(5).fit(GENES, TARGET, COHORT["site"] if column == "stratified" else None)
    assert model.coef_ == pytest.approx(pd.read_csv(STORED / "cox.csv")[column], abs=1e-4)


def test_more_genes_than_patients_match_r():
    # 16 copies of each gene with 16 times the penalty are the same model.
    model = RidgeCox(5 * 16).fit(np.tile(GENES, 16), TARGET)
    expected = pd.read_csv(STORED / "cox.csv")["unstratified"]
    assert 16 * model.coef_[:6] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("is_stratified", [False, True])
def test_score_statistic_matches_r(is_stratified):
    sites = COHORT["site"].to_numpy() if is_stratified else None
    likelihood = PartialLikelihood(TARGET["event"], TARGET["time"], sites)
    expected = pd.read_csv(STORED / "concordance.csv").at[int(is_stratified), "score_statistic"]
    assert likelihood.compute_score_test(GENES[:, 1:3]) == (pytest.approx(expected), 2)


def test_the_penalty_is_stronger_for_noise_than_for_signal():
    signal, noise = (RidgeCox().fit(genes, TARGET) for genes in (GENES[:, :3], GENES[:, 3:]))
    assert noise.penalty_ > 3 * signal.penalty_


def test_constant_genes_give_a_constant_score():
    assert not RidgeCox().fit(np.ones((60, 80)), TARGET).predict(np.zeros((2, 80))).any()
