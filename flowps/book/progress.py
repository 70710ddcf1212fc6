"""One progress display for a whole build, in place of each notebook's progress bars."""

import io
import re
import sys
import tomllib
from collections.abc import Callable, Iterable
from threading import RLock
from time import monotonic
from typing import Self

from tqdm import tqdm

from flowps._io.files import ASSETS

_JOB_BAR = re.compile(r"(?P<title>.*): +\d+%\|.*\| (?P<done>\d+)/(?P<total>\d+) \[.*")
#: Without a terminal, a line is printed for each finished step, and otherwise at this interval.
LOG_INTERVAL_SECONDS = 60.0
#: The part of a notebook that its jobs can complete. The rest is its tables and figures.
_JOB_FRACTION = 0.9


class BuildProgress:
    """Show the completed fraction of a build's steps, and the time remaining, on standard error.

    `weights` holds each step's duration from ``book/durations.toml``. Any thread may call a method.
    """

    def __init__(self, steps: Iterable[str]) -> None:
        durations = tomllib.loads((ASSETS / "book" / "durations.toml").read_text("utf-8"))
        self.weights = {step: durations.get(step, durations["default"]) for step in steps}
        self._fractions = dict.fromkeys(self.weights, 0.0)
        self._activities: dict[str, str] = {}
        self._messages: set[str] = set()
        self._start_time = self._log_time = monotonic()
        self._lock = RLock()
        self._bar = tqdm(bar_format="{desc}", disable=None, leave=False, dynamic_ncols=True)

    def __enter__(self) -> Self:
        """Return the display."""
        return self

    def __exit__(self, *exception: object) -> None:
        """Erase the status line."""
        self._bar.close()

    def start_step(self, step: str) -> io.TextIOBase:
        """Mark `step` as running, and return the stream for its standard error."""
        with self._lock:
            self._activities[step] = step
            self.refresh()
        return _LineStream(lambda line: self._read_line(step, line))

    def finish_step(self, step: str, status: str) -> None:
        """Print the `status` of `step`. If that is ``"cached"``, it is left out of the estimate."""
        with self._lock:
            self._activities.pop(step)
            self._fractions[step] = 1.0
            if status == "cached":
                self.weights[step] = 0
            suffix = f" [{self._format_estimate()}]" if self._bar.disable else ""
            self._print_line(f"{step}: {status}{suffix}")
            self.refresh()

    def refresh(self) -> None:
        """Update the status line, or print it if the log has been silent for long."""
        with self._lock:
            text = f"[{self._format_estimate()}] {'; '.join(self._activities.values())}"
            if not self._bar.disable:
                self._bar.set_description_str(text)
            elif monotonic() - self._log_time > LOG_INTERVAL_SECONDS:
                self._print_line(text)

    def _read_line(self, step: str, line: str) -> None:
        """Take the progress from a job runner's bar, and print any other distinct line."""
        with self._lock:
            if bar := _JOB_BAR.fullmatch(line):
                fraction = _JOB_FRACTION * int(bar["done"]) / int(bar["total"])
                self._fractions[step] = max(self._fractions[step], fraction)
                self._activities[step] = f"{step} ({bar['title']} {bar['done']}/{bar['total']})"
            elif line not in self._messages:
                self._messages.add(line)
                self._print_line(line)

    def _format_estimate(self) -> str:
        done = sum(weight * self._fractions[step] for step, weight in self.weights.items())
        fraction = done / (sum(self.weights.values()) or 1)
        elapsed = monotonic() - self._start_time
        text = f"{fraction:.0%}, {tqdm.format_interval(elapsed)} elapsed"
        if not 0.05 < fraction < 1:  # start-up would dominate an earlier estimate
            return text
        return f"{text}, about {tqdm.format_interval(elapsed * (1 - fraction) / fraction)} left"

    def _print_line(self, line: str) -> None:
        self._log_time = monotonic()
        tqdm.write(line, file=sys.stderr)


class _LineStream(io.TextIOBase):
    """Pass each line that is not blank to `callback`. A carriage return ends a line too."""

    def __init__(self, callback: Callable[[str], None]) -> None:
        self._callback, self._partial_line = callback, ""

    def write(self, text: str) -> int:
        *lines, self._partial_line = re.split("[\r\n]", self._partial_line + text)
        if _JOB_BAR.fullmatch(self._partial_line):  # tqdm ends a bar only when it writes the next
            lines.append(self._partial_line)
        for line in filter(str.strip, lines):
            self._callback(line.rstrip())
        return len(text)
