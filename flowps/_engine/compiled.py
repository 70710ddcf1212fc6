"""Compilation helpers for numba, and the counter-based random numbers of the kernels."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from pathlib import Path
from threading import Lock
from typing import Any

import numba
import numpy as np
from numba.core import event

from flowps._digest import UncacheableError, hash_sources

_compile: Any = partial(numba.njit, nogil=True, error_model="numpy")
#: For functions that only compiled code calls. They are cached as part of their callers. They have
#: no wrapper for Python, which shortens compilation; a call from Python would crash the process.
jit: Any = partial(_compile, no_cpython_wrapper=True, no_cfunc_wrapper=True)
#: The same for functions that allocate no array. They skip the atomic reference counts.
leaf_jit: Any = partial(jit, _nrt=False)
_COMPILATION_LOCK = Lock()


class _CompilationNotifier(event.Listener):
    """Print a message the first time that numba compiles a function of this package."""

    notified = False

    def on_start(self, compile_event: event.Event) -> None:
        if not self.notified and compile_event.data["dispatcher"].py_func.__module__.startswith(
            "flowps."
        ):
            self.notified = True
            print("Compiling the kernels that this run needs. That happens once.", file=sys.stderr)

    def on_end(self, compile_event: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationNotifier())


def cached_jit(function: Callable) -> Any:
    """Compile a function that Python calls on first use, and cache it on disk if possible."""
    # numba's cache key covers only the function's own file, not the imported code that it inlines.
    try:
        function.__qualname__ += f"_{hash_sources([function.__module__])[0][:8]}"
        return _compile(cache=True)(function)
    except RuntimeError, UncacheableError:  # RuntimeError: no writable cache directory
        return _compile(function)


def compile_for_signature(function: Any, signature: Any) -> Any:
    """Compile a jitted function for one `signature`, to which its arguments are then converted."""
    with _COMPILATION_LOCK:  # a second thread would find compiling disabled
        return _compile_once(function, signature)


@cache
def _compile_once(function: Any, signature: Any) -> Any:
    with _lock_uncached(function):
        function.compile(signature)
    function.disable_compile()
    return function


def _lock_uncached(function: Any) -> AbstractContextManager:
    """Lock `function` unless it is cached on disk, so that other processes wait and load it."""
    directory, name = function.stats.cache_path, function.py_func.__qualname__
    if directory is None or any(Path(directory).glob(f"*.{name}-*.nbc")):
        return nullcontext()
    from filelock import FileLock  # slow to import

    return FileLock(Path(directory, f"{function.__module__}.lock"))


@jit
def mix_bits(state: np.uint64, salt: int) -> np.uint64:
    """Hash `state` and `salt` to a random 64-bit integer, with the SplitMix64 finaliser."""
    z = state + (np.uint64(salt) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@jit
def draw_below(bits: np.uint64, bound: int) -> np.uint64:
    """Map the low 32 random `bits` to an integer in [0, `bound`)."""
    return ((bits & np.uint64(0xFFFFFFFF)) * np.uint64(bound)) >> np.uint64(32)


@jit(inline="always")
def draw_item(items: np.ndarray, position: int, state: np.uint64) -> int:
    """Swap a random item from `position` onward to `position`, and return it (Fisher-Yates)."""
    swap_index = np.uint64(position) + draw_below(mix_bits(state, position), len(items) - position)
    items[position], items[swap_index] = items[swap_index], items[position]
    return items[position]
