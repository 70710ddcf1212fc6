"""Run the examples in the README and the manual verbatim."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_synthetic_table

import flowps
from flowps.errors import InputError
from flowps.study.evaluation.result import Evaluation

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "book" / "manual").glob("*.md"))]
# These need the network or build the whole book, and have tests of their own.
SKIPPED_COMMANDS = ("make ", "flowps fetch", "flowps book", "source ")
# pytest's warning filters do not apply to subprocesses. This matches a warning whose caller is
# the example itself or a module of the project.
DEPRECATED_CALL_PATTERN = (
    rf"(<string>|{re.escape(str(ROOT))}.(flowps|notebooks)\S+):\d+: "
    r"(Deprecation|Future|Pandas\d)\w*Warning"
)


def extract_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def run_process(command_line):
    process = subprocess.run(command_line, capture_output=True, text=True)
    assert process.returncode == 0, f"{command_line}\n{process.stderr}"
    assert not re.search(DEPRECATED_CALL_PATTERN, process.stderr), process.stderr


def format_interval(estimate, low, high):
    return f"{estimate:.2f} ({low:.2f} to {high:.2f})"


def assert_tutorial_matches_outputs(text):
    """Compare the tutorial's figures with the files that its commands wrote."""
    evaluation = Evaluation.read("study")
    summary = evaluation.summary.groupby("learner").last()
    assert summary.at["gene-score", "primary"] and evaluation.better_than_chance
    for learner, column in ("clinical+genes", "vs_clinical"), ("proliferation", "vs_primary"):
        assert summary.at[learner, f"{column}_low"] < 0 < summary.at[learner, f"{column}_high"]
    aucs, panel = summary["auc"], flowps.Model.load("panel.json")
    full_validation, panel_validation = (
        pd.read_csv(f"{name}/summary.csv", index_col="measure")
        for name in ("validation", "panel-validation")
    )
    assert full_validation.at["sensitivity", "value"] < 0.5
    phrases = [
        f"`gse1992` has {sum(panel.class_sizes)} to learn from",
        f"`gse4335` has {len(pd.read_csv('validation/predictions.csv'))} from",
        "the AUC is {:.2f}, with a 95% interval of {:.2f} to {:.2f}".format(
            *summary.loc["gene-score", ["auc", "auc_low", "auc_high"]]
        ),
        f"{aucs['clinical']:.2f} alone, and {aucs['clinical+genes']:.2f} with the genes",
        f"it reaches {aucs['proliferation']:.2f}",
        f"The AUC falls to {format_interval(*full_validation.loc['auc'])}",
        f"Ten genes reach {format_interval(*panel.auc)} in cross-validation",
        f"{format_interval(*panel_validation.loc['auc'])} in the second study",
        f"own training patients is {panel.gene_aucs[0]:.2f}",
    ]
    assert [phrase for phrase in phrases if phrase not in " ".join(text.split())] == []
    with pytest.raises(InputError, match="could disclose"):
        flowps.export("model.json", "refused")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if extract_code_blocks(page, "(?:console|python)")],
    ids=lambda page: page.stem,
)
def test_examples_run(page, run, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONWARNINGS", "default::DeprecationWarning")
    shutil.copy(ROOT / "tests" / "reference" / "cohort.csv", tmp_path)
    shutil.copytree(ROOT / "notebooks", "notebooks")
    table = make_synthetic_table()
    recist = np.where(table.pop("response") == "R", ["CR", "CR", "PR", "PR"] * 10, "PD")
    pd.DataFrame({"recist": recist}, table.index).to_excel("clinical.xlsx")
    np.exp2(table).round().T.to_csv("counts.tsv.gz", sep="\t")
    if page.stem == "inputs":
        table.to_csv("predictions.csv")

    lines = "".join(extract_code_blocks(page, "console")).replace("\\\n", "").splitlines()
    commands = [line[2:] for line in lines if line.startswith("$ ")]
    command_lines = [
        shlex.split(line, comments=True)
        for line in commands
        if not line.startswith(SKIPPED_COMMANDS)
    ]
    for command_line in command_lines:
        # A new process spends seconds on imports, so only the README's commands each get one.
        if command_line[0] == "flowps" and page.stem != "README":
            assert run(*command_line[1:]) is None, command_line
        else:
            run_process(command_line)
    if page.stem == "tutorial":
        assert_tutorial_matches_outputs(page.read_text("utf-8"))
    # Under this name, pytest's filters make a deprecated call in the example an error.
    exec("\n".join(extract_code_blocks(page, "python")), {"__name__": "tests.manual"})
