"""A panel model, on tables that hold only its genes."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import make_synthetic_table

import flowps
from flowps.errors import InputError


def simulate_counts(sample_count, seed):
    table = make_synthetic_table(sample_count, 200, effect=1.0, seed=seed)
    rng, values = np.random.default_rng(seed), table.drop(columns="response")
    values.iloc[:, -5:] = 9 + rng.normal(0, 0.02, (sample_count, 5))
    depths = rng.uniform(1, 6, (sample_count, 1))
    return table.assign(**(np.exp2(values + 2) * depths).round())


@pytest.fixture(scope="module")
def panel_model():
    return flowps.fit(make_synthetic_table(80, effect=1.0), panel_size=5, jobs=1)


def test_the_file_names_only_the_panel(panel_model, tmp_path):
    panel_model.save(path := tmp_path / "model.json")
    named_genes = [f"G{i}" for i in range(60) if json.dumps(f"G{i}") in path.read_text()]
    assert sorted(panel_model.genes) == sorted(named_genes)
    assert len(named_genes) == flowps.Model.load(path).panel_size == 5


def test_the_panel_alone_gives_the_results_of_the_full_table(panel_model, new_patients):
    training, X = make_synthetic_table(80, effect=1.0), new_patients.drop(columns="response")
    estimator = flowps.GeneScoreClassifier(max_genes=5)
    estimator.fit(training.drop(columns="response"), training["response"] == "R")
    expected, assay = panel_model.predict(new_patients), new_patients[panel_model.genes[::-1]]
    np.testing.assert_allclose(expected["score"], estimator.score_details(X)["flowps"], atol=1e-6)
    assert not expected["seen"].any()
    assert expected["shifted"].mean() < 0.03
    for table in (assay, assay.T, assay[:1], assay[:5].T):
        result = panel_model.predict(table)
        pd.testing.assert_frame_equal(result, expected[: len(result)])
    full = flowps.validate(panel_model, new_patients).summary
    for table in (assay, assay.T):
        result = flowps.validate(panel_model, table, labels=new_patients[["response"]])
        pd.testing.assert_frame_equal(result.summary, full)


def test_the_safeguards_work_on_the_panel_alone(panel_model, new_patients):
    assay = new_patients[panel_model.genes]
    assert panel_model.predict(make_synthetic_table(80, effect=1.0)[assay.columns])["seen"].all()
    assert panel_model.predict(assay + 3)["call"].isna().mean() > 0.5
    with pytest.raises(InputError, match="another scale"):
        panel_model.predict(np.exp2(assay))
    with pytest.raises(InputError, match="The limit is 25%"):
        panel_model.predict(assay.iloc[:, 2:])


def test_a_panel_of_counts_needs_no_library_size():
    model = flowps.fit(simulate_counts(60, 0), panel_size=8, jobs=1)
    table = simulate_counts(60, 1)
    assay = table[[*model.genes, *model.normalisation["reference_genes"]]]
    expected = model.predict(table)
    assert assay.shape[1] == 8
    assert expected["call"].notna().mean() > 0.9
    pd.testing.assert_frame_equal(model.predict(assay), expected)
    np.testing.assert_allclose(model.predict(assay * 3)["score"], expected["score"])
    result = flowps.validate(model, assay.join(table["response"]))
    assert result.better_than_chance
    np.testing.assert_allclose(result.predictions["score"], expected["score"])


def test_one_gene_marks_no_new_patient_as_seen(new_patients):
    model = flowps.fit(make_synthetic_table(80, effect=1.0).round(1), panel_size=1, jobs=1)
    result = flowps.validate(model, new_patients[["response", *model.genes]].round(1))
    assert not result.predictions["seen"].any()
    assert "training_samples_unknown" in [note.kind for note in result.caveats]


@pytest.mark.parametrize("options", [{"panel_size": 0}, {"panel_size": 5, "learner": "bnb"}])
def test_an_invalid_panel_size_is_an_error(options):
    with pytest.raises(InputError, match="--panel-size"):
        flowps.fit(make_synthetic_table(), jobs=1, **options)
