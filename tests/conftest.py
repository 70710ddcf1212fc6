import os
import sys

import pytest
from helpers import make_synthetic_table
from hypothesis import settings

from flowps.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_cohorts_directory():
    """The FLOWPS_DATA that the test run was started with, if any."""
    return os.environ.get("FLOWPS_DATA")


@pytest.fixture(scope="session", autouse=True)
def isolate_directories(real_cohorts_directory, tmp_path_factory):
    """Keep the tests away from the user's cohorts and cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FLOWPS_DATA", str(tmp_path_factory.mktemp("cohorts")))
        patch.setenv("FLOWPS_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def run(monkeypatch, tmp_path, capsys):
    """Run a command in a directory with cohort.csv, and return its error message or None."""
    monkeypatch.chdir(tmp_path)
    make_synthetic_table(effect=1.5).to_csv("cohort.csv")

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["flowps", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return f"{exit_info.value.code} {capsys.readouterr().err}" if exit_info.value.code else None

    return run_command
