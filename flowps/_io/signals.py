"""Clean up when a process receives a termination signal or runs out of memory."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flowps.errors import InputError

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
MEMORY_HINT = "Use fewer --jobs, fewer genes, or a machine with more memory."


@contextmanager
def unwind_on_signals() -> Iterator[None]:
    """Raise SystemExit on SIGTERM and SIGHUP, and re-raise the signal after the block unwinds.

    A signal that is ignored (as under nohup) or already handled keeps its handler.
    """
    candidates = _SIGNALS if threading.current_thread() is threading.main_thread() else []
    handled = [number for number in candidates if signal.getsignal(number) == signal.SIG_DFL]
    received: list[int] = []

    def raise_exit(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # a second signal must not interrupt the clean-up
            raise SystemExit(128 + number)

    for number in handled:
        signal.signal(number, raise_exit)
    try:
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


@contextmanager
def handle_termination() -> Iterator[None]:
    """Wrap a command: clean up on a signal, and convert MemoryError to InputError."""
    try:
        with unwind_on_signals():
            yield
    except MemoryError as error:
        raise InputError(f"There is too little memory for this run. {MEMORY_HINT}") from error


def get_worker_options() -> dict[str, Any]:
    """Return options for `joblib.Parallel` that leave no memmap file or orphan after SIGKILL."""
    return {"max_nbytes": None, "initializer": _exit_with_parent, "initargs": (os.getpid(),)}


def _exit_with_parent(parent_id: int) -> None:
    """Start a thread that terminates this worker once process `parent_id` has exited."""

    def poll_parent() -> None:
        while os.getppid() == parent_id:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":  # elsewhere a process's parent never changes
        threading.Thread(target=poll_parent, daemon=True).start()
