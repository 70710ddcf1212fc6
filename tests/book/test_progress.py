"""The progress display of a build."""

import io
import sys

import pytest
from tqdm import tqdm

from flowps.book import progress
from flowps.book.progress import BuildProgress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def clock(monkeypatch):
    """A list whose only item is the time that the display reads."""
    now = [0.0]
    monkeypatch.setattr(progress, "monotonic", lambda: now[0])
    return now


def test_log_has_one_line_per_step_and_message_and_no_bar(clock, capsys):
    with BuildProgress("abc") as display:
        for step in "ab":
            log = display.start_step(step)
            print("Compiling.", file=log)
            list(tqdm(range(3), "Fitting", file=log))
            clock[0] += 10
            display.finish_step(step, "executed")
    assert capsys.readouterr().err.splitlines() == [
        "Compiling.",
        "a: executed [33%, 00:10 elapsed, about 00:20 left]",
        "b: executed [67%, 00:20 elapsed, about 00:10 left]",
    ]


def test_silent_log_gets_the_progress_of_the_jobs(clock, capsys):
    with BuildProgress("ab") as display:
        display.start_step("a")
        display.finish_step("a", "cached")
        tqdm(desc="Fitting", total=9, initial=5, file=display.start_step("b")).close()
        clock[0] += 90
        display.refresh()
        display.refresh()
    _, line = capsys.readouterr().err.splitlines()
    assert line == "[50%, 01:30 elapsed, about 01:30 left] b (Fitting 5/9)"


def test_terminal_has_one_status_line_for_concurrent_steps(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with BuildProgress("ab") as display:
        for step in "ab":
            display.start_step(step)
    assert "elapsed] a; b" in terminal.getvalue()
    assert "\n" not in terminal.getvalue()
