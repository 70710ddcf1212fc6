"""An export: its R script against `predict`, its contents and its refusals."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_synthetic_table
from msgspec.structs import replace

import flowps
from flowps.errors import InputError
from flowps.study.export.run import export

STORED_DIRECTORY = Path(__file__).parents[2] / "stored"
GENE_NAMES = ["HLA-A", "=1+1", 'a "b", c', "Müller", "1-Mar", "');q()#", "<b>_x_|", "ENSG01.7"]
SAMPLE_IDS = ["007", "1E5", "NA", "@x", 'p "1", é', "TRUE", "it's #1"]
needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")


def make_table(kind, seed):
    table = make_synthetic_table(40, 24, effect=1.5, seed=seed)
    table = table.rename(columns={f"G{index}": name for index, name in enumerate(GENE_NAMES)})
    table.index = [*SAMPLE_IDS, *table.index[len(SAMPLE_IDS) :].map("patient{}".format)]
    rng, response, genes = np.random.default_rng(seed + 10), table.pop("response"), table.columns
    if kind == "unlogged":
        table = np.exp2(table)
    elif kind == "counts":
        table = np.exp2(table + rng.normal(4, 0.5, (40, 1))).round()
    table[genes] = table.mask(rng.random(table.shape) < 0.03)
    age = (60 + 5 * (response == "R") + rng.normal(0, 8, 40)).round(5)
    stage = rng.choice(["early", "Late", "=2"], 40)
    if kind == "survival":
        times = rng.exponential(np.where(response == "R", 3, 30)).round(5)
        table = table.assign(months=times, event=(rng.random(40) < 0.8).astype(int))
    else:
        table = table.assign(response=response)
    return table.assign(age=age, stage=stage).rename_axis("sample")


SURVIVAL = {"time": "months", "event": "event"}
CASES = {
    "panel": ("logged", {"panel_size": 8, "covariates": ["age", "stage"]}),
    "unlogged": ("unlogged", {"normalise": "none"}),
    "counts": ("counts", {}),
    "count panel": ("counts", {"panel_size": 9}),
    "survival": ("survival", {"panel_size": 8, "covariates": ["age"], **SURVIVAL}),
}


@pytest.fixture(scope="module")
def models():
    return {
        name: flowps.fit(
            make_table(kind, 0),
            drop=[] if "covariates" in options else ["age"],
            jobs=1,
            **options,
        )
        for name, (kind, options) in CASES.items()
    }


def run_script(directory, table_path, *options):
    """Return the scores by sample, or the error message."""
    out = directory / "scores.csv"
    command = ["Rscript", "--default-packages=stats,utils", directory / "score.R", table_path, out]
    process = subprocess.run([*command, *options], capture_output=True, encoding="utf-8")
    if process.returncode:
        return process.stderr
    assert "Warning" not in process.stderr
    scores = pd.read_csv(out, dtype={"sample": str}, keep_default_na=False, na_values={"score": ""})
    return scores.set_index("sample")["score"]


def assert_equal_scores(scores, predictions):
    assert not isinstance(scores, str), scores
    assert list(scores.index) == [re.sub("^@", "'@", name) for name in predictions["sample"]]
    np.testing.assert_allclose(scores, predictions["score"], atol=1e-10)


@needs_r
@pytest.mark.parametrize("name", CASES)
def test_script_reproduces_predict(models, name, tmp_path):
    model, table = models[name], make_table(CASES[name][0], 1)
    weights = model.weights()["gene"]
    table.loc["007", weights[0]] *= 30  # trimmed
    table.loc["1E5", weights[:-2]] = np.nan  # no score
    table.loc["NA", "age"], table.loc["@x", ["age", "stage"]] = 600, np.nan
    table["stage"] = table["stage"].str.upper().replace({"=2": "not available"})
    table = table.drop(columns=weights.iloc[-1])
    table = table.rename(columns={"HLA-A": "hla.a", "ENSG01.7": "ENSG01.9"})
    table.to_csv(tmp_path / "new.csv")
    export(model, tmp_path / "an export", allow_disclosure=True)
    predictions = model.predict(tmp_path / "new.csv")
    assert 0 < predictions["score"].isna().sum() < 4
    assert_equal_scores(run_script(tmp_path / "an export", tmp_path / "new.csv"), predictions)


@needs_r
def test_script_reads_one_patient_with_genes_in_rows_and_separate_labels(models, tmp_path):
    model, table = models["panel"], make_table("logged", 1).iloc[[4]]
    table[model.genes[::-1]].T.to_csv(tmp_path / "new.tsv.gz", sep="\t", lineterminator="\r\n")
    table[["stage", "age"]].to_csv(tmp_path / "labels.csv", encoding="utf-8-sig")
    export(model, tmp_path, allow_disclosure=True)
    scores = run_script(tmp_path, tmp_path / "new.tsv.gz", "--labels", tmp_path / "labels.csv")
    assert_equal_scores(scores, model.predict(table))


@needs_r
@pytest.mark.parametrize("name", ["2-gene-score", "3-ridge-all"])
def test_script_reproduces_stored_models(name, tmp_path):
    model_path = STORED_DIRECTORY / f"model-{name}.json"
    table_path = STORED_DIRECTORY / f"new-patients-{name[0]}.csv"
    with pytest.raises(InputError, match="--allow-disclosure"):
        export(model_path, tmp_path)
    export(model_path, tmp_path, allow_disclosure=True)
    predictions = flowps.Model.load(model_path).predict(table_path)
    assert_equal_scores(run_script(tmp_path, table_path), predictions)


@needs_r
def test_script_reproduces_a_cox_model(tmp_path):
    model = flowps.fit(
        make_table("survival", 0), learner="ridge-all", drop=["age"], jobs=1, **SURVIVAL
    )
    make_table("survival", 1).to_csv(tmp_path / "new.csv")
    export(model, tmp_path, allow_disclosure=True)
    assert_equal_scores(
        run_script(tmp_path, tmp_path / "new.csv"), model.predict(tmp_path / "new.csv")
    )


@needs_r
def test_pooled_model_needs_a_reference(models, tmp_path):
    model, path = replace(models["panel"], normalisation=None), tmp_path / "new.csv"
    make_table("logged", 1).to_csv(path)
    export(model, tmp_path, allow_disclosure=True)
    assert "--reference TABLE" in run_script(tmp_path, path)
    predictions = model.predict(path, reference=path)
    assert_equal_scores(run_script(tmp_path, path, "--reference", path), predictions)


@needs_r
@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("panel", lambda table: table.assign(stage="IV"), "expected one of"),
        ("panel", lambda table: table.assign(**{"HLA-A": "1,5"}), "has '1,5' for 'HLA-A'"),
        ("panel", lambda table: table.iloc[:, 4:], "The limit is 25%"),
        ("panel", lambda table: table.set_index("HLA-A"), "has no sample ids"),
        ("panel", lambda table: table.assign(note="two\nlines"), "a quote is not closed"),
        ("counts", lambda table: np.log2(table.iloc[:, :24] + 1), "look logged"),
    ],
)
def test_script_rejects_invalid_tables(models, name, edit, message, tmp_path):
    edit(make_table(CASES[name][0], 1)).to_csv(tmp_path / "new.csv")
    export(models[name], tmp_path, allow_disclosure=True)
    assert message in run_script(tmp_path, tmp_path / "new.csv")
    assert not (tmp_path / "scores.csv").exists()


@needs_r
def test_script_never_replaces_its_input(models, tmp_path):
    make_table("logged", 1).to_csv(path := tmp_path / "scores.csv")
    content = path.read_bytes()
    export(models["panel"], tmp_path, allow_disclosure=True)
    assert "no earlier output" in run_script(tmp_path, path) and path.read_bytes() == content


@pytest.mark.parametrize("name", ["panel", "survival"])
def test_export_holds_no_id_digest_or_value_of_a_patient(models, name, tmp_path):
    model, table = models[name], make_table(CASES[name][0], 0)
    export(model, tmp_path, allow_disclosure=True)
    text = "\n".join(path.read_text("utf-8") for path in tmp_path.iterdir())
    assert not re.search(r"patient\d", text)
    assert not any(digest in text for item in model.fingerprints for digest in item.digests)
    numbers = set(map(float, re.findall(r"\d+\.\d{3,}", text)))
    assert not numbers & set(table.select_dtypes(float).to_numpy().ravel())
    assert "<b>" not in (card := (tmp_path / "model-card.md").read_text("utf-8"))
    assert r"\<b\>\_x\_\|" in card


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"gene_aucs": (0.95, 0.7)}, "a gap of 0.250"),
        ({"gene_aucs": None}, "the risk is unknown"),
        ({"gene_aucs": (1.0, 1.0), "class_sizes": (4, 4)}, "8 weights for 8 training samples"),
    ],
)
def test_disclosure_is_refused_by_default(models, fields, message, tmp_path):
    model = replace(models["panel"], **fields)
    with pytest.raises(InputError, match=message):
        export(model, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    export(model, tmp_path, allow_disclosure=True)
    assert "Treat these files as patient data" in (tmp_path / "model-card.md").read_text("utf-8")


def test_panel_fitted_to_noise_is_refused(tmp_path):
    model = flowps.fit(make_synthetic_table(effect=0), panel_size=10, jobs=1)
    with pytest.raises(InputError, match="could disclose"):
        export(model, tmp_path)


def test_windowed_model_cannot_be_exported(tmp_path):
    with pytest.raises(InputError, match="needs the training patients' values"):
        export(STORED_DIRECTORY / "model-3-bnb.json", tmp_path, allow_disclosure=True)


def test_command_replaces_an_export_only_on_request(models, run):
    models["panel"].save("clinical.json")
    models["count panel"].save("counts.json")
    assert run("export", "clinical.json", "--out", "shared") is None
    assert "--overwrite" in run("export", "counts.json", "--out", "shared")
    assert Path("shared/clinical.csv").exists()
    assert run("export", "counts.json", "--out", "shared", "--overwrite") is None
    assert not Path("shared/clinical.csv").exists()
