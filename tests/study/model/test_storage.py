"""The content of a model file, its migration from older formats, and damaged files."""

import json
import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_synthetic_table
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import flowps
from flowps.errors import InputError
from flowps.notes import Note, decode_note

STORED = Path(__file__).parents[2] / "stored"


@pytest.mark.parametrize(
    ("file", "table", "predictions"),
    [
        ("model-1.json", "new-patients.csv", "predictions-1.csv"),
        *(
            (f"model-2-{name}.json", "new-patients-2.csv", f"predictions-2-{name}.csv")
            for name in ("gene-score", "ridge-all", "bnb")
        ),
        *(
            (f"model-3-{name}.json", "new-patients-3.csv", f"predictions-3-{name}.csv")
            for name in ("gene-score", "ridge-all", "bnb")
        ),
        *(
            (f"model-3-{name}.json", "new-patients-3-counts.csv", f"predictions-3-{name}.csv")
            for name in ("survival", "cox", "panel")
        ),
    ],
)
def test_stored_models_reproduce_their_predictions(file, table, predictions, tmp_path):
    expected = pd.read_csv(STORED / predictions, dtype={"sample": str, "call": str})
    flowps.Model.load(STORED / file).save(tmp_path / "again.json")
    for path in (STORED / file, tmp_path / "again.json"):
        model = flowps.Model.load(path)
        result = model.predict(STORED / table)
        if not model.better_than_chance:  # format 2 made calls even so
            expected["call"] = np.nan
        assert list(result.columns[: expected.shape[1]]) == list(expected.columns)
        columns = expected.loc[:, :"no_gene"].columns.union(
            expected.columns.intersection(["score"])
        )
        pd.testing.assert_frame_equal(
            result[columns], expected[columns], check_dtype=False, rtol=1e-9
        )


@pytest.mark.parametrize("path", sorted(STORED.glob("model-*.json")), ids=lambda path: path.name)
def test_migration_keeps_every_field_and_structures_the_notes(path, tmp_path):
    content, model = json.loads(path.read_text()), flowps.Model.load(path)
    model.save(tmp_path / "again.json")
    reloaded = flowps.Model.load(tmp_path / "again.json")
    assert reloaded == model
    for name in ("notes", "caveats"):
        assert getattr(reloaded, name) == [decode_note(note) for note in content.get(name, [])]
        assert all(isinstance(note, Note) for note in getattr(reloaded, name))
    if content["format_version"] > 1:
        rewritten = json.loads((tmp_path / "again.json").read_text())
        unchanged = set(content) - {"format_version", "sha256", "notes", "caveats"}
        assert all(rewritten[key] == content[key] for key in unchanged)


def test_a_model_from_before_censoring_weights_warns_of_inflated_risk():
    model = flowps.Model.load(STORED / "model-2-ridge-all.json")
    predictions = replace(model, positive="event by 24").predict(STORED / "new-patients-2.csv")
    assert predictions["warning"].str.contains("without censoring weights").all()


def test_a_format_2_model_detects_a_covariate_in_another_unit():
    model = flowps.Model.load(STORED / "model-2-gene-score.json")
    table = pd.read_csv(STORED / "new-patients-2.csv", index_col=0)
    assert model.predict(table.assign(age=table["age"] * 365))["score"].isna().all()


def test_format_1_keeps_its_optimistic_flag_its_outcome_and_its_logarithm(tmp_path):
    original = json.loads((STORED / "model-1.json").read_text())
    original |= {"verdict": "Optimistic result.", "notes": ["The outcome is 'relapse': '1' is ..."]}
    original |= {"logged": True, "thresholds": original["thresholds"] | {"1": 2.0}}
    (path := tmp_path / "model.json").write_text(json.dumps(original))
    model = flowps.Model.load(path)
    assert (model.optimistic, model.outcome) == (True, "relapse")
    assert "Fit it again" in model.describe_calls()
    assert "calls nobody" in model.describe_calls()
    counts = np.exp2(pd.read_csv(STORED / "new-patients.csv", index_col=0)) - 1
    expected = pd.read_csv(STORED / "predictions-1.csv")
    np.testing.assert_allclose(model.predict(counts)["flowps"], expected["flowps"])


@pytest.mark.parametrize(
    ("key", "change"),
    [
        ("outcomes", lambda original: [7, *original[1:]]),
        ("outcomes", lambda original: [1] * len(original)),
        ("outcomes", lambda original: original[1:]),
        ("values", lambda original: [[None, *original[0][1:]], *original[1:]]),
        ("values", lambda original: [[np.nan, *original[0][1:]], *original[1:]]),
        ("values", lambda original: [[1e300, *original[0][1:]], *original[1:]]),
        ("values", lambda original: [original[0][1:], *original[1:]]),
        ("genes", lambda original: original[1:]),
        ("genes", lambda original: [original[1], *original[1:]]),
        ("accountable", lambda original: np.zeros_like(original).tolist()),
        ("k_values", lambda original: original[::-1]),
        ("m_values", lambda original: [-1, *original[1:]]),
        ("calibration", lambda original: original[:1]),
        ("thresholds", lambda original: original | {"4": np.inf}),
        ("parameters", lambda original: {"alpha": None}),
        ("learner", lambda original: "xgboost"),
        *(
            (key, lambda original: None)
            for key in ("logged", "positive", "seed", "verdict", "notes")
        ),
    ],
)
def test_a_damaged_format_1_file_raises_an_input_error(key, change, tmp_path):
    original = json.loads((STORED / "model-1.json").read_text())
    (path := tmp_path / "model.json").write_text(
        json.dumps(original | {key: change(original[key])})
    )
    with pytest.raises(InputError, match="damaged"):
        flowps.Model.load(path)


@given(data=st.data())
def test_any_change_to_a_file_is_refused(model, windowed_model, tmp_path_factory, data):
    path = tmp_path_factory.mktemp("damaged") / "model.json"
    data.draw(st.sampled_from([model, windowed_model])).save(path)
    content = container = json.loads(path.read_text())
    key = data.draw(st.sampled_from(sorted(set(content) - {"notes", "format_version"})))
    while isinstance(inner := container[key], dict | list) and inner:
        container, keys = inner, list(inner) if isinstance(inner, dict) else range(len(inner))
        key = data.draw(st.sampled_from(keys))
    values = [item for item in (None, 7, 0.5, np.nan, "x", []) if item != container[key]]
    container[key] = data.draw(st.sampled_from(values))
    path.write_text(json.dumps(content))
    with pytest.raises(InputError, match="damaged"):
        flowps.Model.load(path)


def test_a_file_may_be_reformatted_but_not_truncated_or_newer(model, new_patients, tmp_path):
    model.save(path := tmp_path / "model.json")
    content = json.loads(text := path.read_text())
    path.write_text(json.dumps(content, indent=2, sort_keys=True))
    pd.testing.assert_frame_equal(
        flowps.Model.load(path).predict(new_patients), model.predict(new_patients)
    )
    later = json.dumps(content | {"format_version": 4})
    for changed, message in {text[:200]: "damaged", "[]": "not a", later: "Upgrade"}.items():
        path.write_text(changed)
        with pytest.raises(InputError, match=message):
            flowps.Model.load(path)


def test_the_default_model_is_private_and_stores_no_ids_or_values(run_command):
    table = make_synthetic_table(60, effect=1.2).rename(index="SECRET{}".format)
    table.iloc[0, 0] = None
    table.iloc[3, 1:] = table.iloc[2, 1:] + np.linspace(-0.01, 0.01, 60)
    table.to_csv("cohort.csv")
    output = run_command("fit", "cohort.csv", "--out", "model.json", "--jobs", 1)
    assert "SECRET000" in output
    assert "its sensitivity is" in output
    assert "Both are patient data" in output
    for path in map(Path, ("model.json", "model-weights.csv")):
        assert "SECRET" not in path.read_text()
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        assert not [x for x in table.iloc[:, 1:].to_numpy().flat if f"{x:.4f}," in path.read_text()]
    weights = pd.read_csv("model-weights.csv")
    assert set(weights["gene"][:6]) < {f"G{i}" for i in range(8)}
    assert len(weights) == 60


def test_no_output_overwrites_an_input(run_command):
    Path("m-weights.csv").write_text(table := Path("cohort.csv").read_text())
    Path("link.csv").symlink_to("cohort.csv")
    run_command("fit", "cohort.csv", "--out", "model.json", "--jobs", 1)
    Path("out").mkdir()
    Path("out/predictions.csv").write_text(table)
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    for command in (
        "fit cohort.csv --out ./link.csv",
        "fit cohort.csv m-weights.csv --out m.json",
        "predict model.json cohort.csv --out out/../model.json",
        "predict model.json cohort.csv --reference m-weights.csv --out m-weights.csv",
        "validate model.json out/predictions.csv --out out",
    ):
        assert "the input" in run_command(*command.split(), "--overwrite")
    assert "--overwrite" in run_command("fit", "cohort.csv", "--out", "m.json")
    assert before == {path: path.read_bytes() for path in Path().rglob("*.*")}
