"""The test of each new patient against the training patients."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_synthetic_table
from hypothesis import given, settings
from hypothesis import strategies as st

import flowps
from flowps.errors import InputError
from flowps.study.model.shift import ShiftDetector

STORED = Path(__file__).parents[2] / "stored"


def make_expression(sample_count, seed=1):
    table = make_synthetic_table(sample_count, effect=1.0, seed=seed)
    return table.drop(columns="response").rename(index="new {}".format)


def predict_calls(model, table):
    try:
        return model.predict(table)["call"].fillna("").tolist()
    except InputError as error:
        assert "another scale" in str(error)
        return [""] * len(table)


@pytest.mark.parametrize("fixture", ["model", "windowed_model"])
def test_shifted_patients_get_no_calls_in_batches_of_7(fixture, request):
    model, expression = request.getfixturevalue(fixture), make_expression(28)
    for start in range(0, 28, 7):
        batch = expression[start : start + 7]
        assert not any(predict_calls(model, batch + 1))
        assert all(predict_calls(model, batch))


@settings(max_examples=15)
@given(st.lists(st.tuples(st.floats(-1.5, 1.5) | st.just(9.0), st.booleans()), min_size=2))
def test_calls_do_not_depend_on_how_the_table_is_split(model, patients):
    shifts, in_first_batch = map(np.array, zip(*patients * 3, strict=True))
    table = make_expression(len(shifts)).add(shifts, axis=0)
    expected = np.array(predict_calls(model, table))
    for mask in (in_first_batch, ~in_first_batch, np.arange(len(table)) == 0):
        if mask.any():
            assert predict_calls(model, table[mask]) == expected[mask].tolist()


def test_a_shift_is_detected_despite_larger_correlated_variation():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(600, 1)) * rng.normal(0.7, 0.7, 300)
    X = rng.normal(size=(600, 300)) + factors
    detector = ShiftDetector.fit(pd.DataFrame(X[:100]).add_prefix("G"), np.arange(100) % 2)
    X_test = pd.DataFrame(X[100:]).add_prefix("G")[detector.genes].to_numpy()
    assert detector.detect(X_test).mean() < 0.04
    assert detector.detect(X_test + 1).mean() > 0.95


def test_gene_specific_offsets_and_compressed_values_are_detected(model):
    expression, offsets = make_expression(50), np.resize([1.5, -1.5], 60)
    assert model.predict(expression + offsets)["shifted"].mean() > 0.9
    assert model.predict(7 + (expression[:7] - 7) / 10)["shifted"].all()


def test_a_rare_class_with_a_strong_effect_keeps_its_calls():
    model = flowps.fit(make_synthetic_table(100, 10, effect=3, positive_interval=8), jobs=1)
    responders = make_synthetic_table(100, 10, effect=3, positive_interval=1, seed=1)
    assert (model.predict(responders)["call"] == "R").mean() > 0.95


def test_a_windowed_model_needs_only_its_markers(windowed_model):
    markers = make_expression(10)[windowed_model.genes]
    assert windowed_model.predict(markers)["call"].notna().all()


@pytest.mark.parametrize("name", ["2-ridge-all", "2-gene-score", "2-bnb"])
def test_models_of_older_formats_test_each_patient(name):
    [detector] = flowps.Model.load(STORED / f"model-{name}.json").shift_detectors
    mean, sd = np.array(detector.scale.mean), np.array(detector.scale.sd)
    X = mean + sd * np.random.default_rng(0).normal(size=(100, len(sd)))
    assert detector.detect(X).mean() < 0.1
    assert detector.detect(X + 4 * np.median(sd)).mean() > 0.8


def test_a_format_1_model_tests_each_patient_against_its_stored_samples():
    model = flowps.Model.load(STORED / "model-1.json")
    table = pd.read_csv(STORED / "new-patients.csv", index_col=0)
    table.iloc[0] += 6
    assert model.predict(table)["call"].isna().tolist() == [True, False, False, False]


def test_a_batch_effect_between_real_cohorts_is_reported():
    """Both are breast cancer cohorts of log ratios, on different arrays."""
    model = flowps.fit("gse1992", jobs=1)
    predictions = model.predict("gse4335")
    assert predictions["score"].notna().all()
    assert predictions["call"].isna().mean() > 0.5
    assert "far lower" in predictions.attrs["notes"][-1]
    assert "--reference" in flowps.validate(model, "gse4335").caveats[-1]
