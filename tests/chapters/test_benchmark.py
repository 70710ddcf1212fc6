"""The benchmark's measurements run on the current reader, commands and job runner.

A build reads the recorded timings, so it does not execute this code. No duration is asserted.
"""

import pandas as pd
import pytest
from sklearn.naive_bayes import BernoulliNB

from flowps.book.records import RESULTS_DIRECTORY
from flowps_book import benchmark


@pytest.fixture(autouse=True)
def call_once(monkeypatch):
    """Replace the timing loop by a single call."""

    def call_function(function, min_total_seconds=None):
        function()
        return 1.0

    monkeypatch.setattr(benchmark, "_time_call", call_function)


def read_recorded_columns(name):
    return list(pd.read_csv(RESULTS_DIRECTORY / "benchmark" / f"{name}.csv"))


@pytest.mark.parametrize("genes_in", ["rows", "columns"])
def test_reading_has_recorded_columns(genes_in):
    row = benchmark.measure_reading(20, 50, genes_in, seed=0)
    assert ["patients", "genes", "genes in", *row] == read_recorded_columns("time_reading")


def test_commands_have_recorded_columns():
    commands = {"read": 'python -c \'open("survival.csv"); open("patient.csv")\''}
    table = benchmark.measure_commands(commands, 20, 50, seed=0, repeats=2)
    assert [*table, "glmnet"] == read_recorded_columns("time_commands")
    assert list(table["command"]) == ["read"]


def test_failed_command_reports_its_stderr():
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        benchmark.measure_commands({"fail": "python -c '1 / 0'"}, 20, 50, seed=0, repeats=1)


def test_loop_time_is_extrapolated_to_whole_lattice():
    X, y = benchmark.make_synthetic_data(36, 15, seed=0)
    loop_seconds, _ = benchmark.time_lattice(X, y, BernoulliNB(), seed=0)
    assert loop_seconds == pytest.approx(10 * 4 * 36 / 200)  # m × k × patients / sampled cells


def test_two_cores_give_identical_scores():
    rows = benchmark.time_parallel_lattice(BernoulliNB(), seed=0)
    assert [is_identical for *_, is_identical in rows] == [True, True]
