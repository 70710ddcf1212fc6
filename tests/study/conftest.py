import sys

import pytest
from helpers import make_synthetic_table

import flowps
from flowps.cli import main


@pytest.fixture
def run_command(monkeypatch, tmp_path, capsys):
    """Run a command in a directory with cohort.csv, and return its output or its error message."""
    monkeypatch.chdir(tmp_path)
    make_synthetic_table(60, effect=1.2).to_csv("cohort.csv")

    def run_main(*arguments):
        monkeypatch.setattr(sys, "argv", ["flowps", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        output, exit_code = capsys.readouterr(), exit_info.value.code
        return f"{exit_code} {output.err}" if exit_code else output.out

    return run_main


@pytest.fixture(scope="session")
def model():
    """The default model, fitted to 80 synthetic patients."""
    return flowps.fit(make_synthetic_table(80, effect=1.0), jobs=1)


@pytest.fixture(scope="session")
def windowed_model():
    """Bernoulli naive Bayes with FloWPS, fitted to the same patients."""
    return flowps.fit(make_synthetic_table(80, effect=1.0), learner="bnb", jobs=1)


@pytest.fixture
def new_patients():
    """120 other patients from the same distribution, with their outcomes."""
    return make_synthetic_table(120, effect=1.0, seed=1).rename(index="new {}".format)
