"""A server that imports the common libraries once, and forks a Jupyter kernel for each request.

Importing them takes longer than most notebooks do. This file is run as a script, and imports no
project code, so each kernel loads the source as it is at that time. A request is one line of JSON
on the standard input, and the reply is the kernel's process id.
"""

import gc
import json
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

_PRELOADED_MODULES = (
    "ipykernel.kernelapp",
    "imblearn.ensemble",
    "jinja2",
    "numba",
    "pandas.io.formats.style",
    "seaborn",
    "sklearn.ensemble",
    "sklearn.kernel_ridge",
    "sklearn.neural_network",
    "statsmodels.api",
)


def serve_requests() -> dict[str, Any] | None:
    """Return the request in each forked child. In the server, return None at the end of input."""
    os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")
    for name in _PRELOADED_MODULES:
        import_module(name)
    gc.freeze()  # or each kernel's garbage collector would copy and scan these objects
    children = []
    for line in sys.stdin:
        if not (pid := os.fork()):
            return json.loads(line)
        children.append(pid)
        print(pid, flush=True)
    for pid in children:  # none has been waited for, so no id has been reused
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    return None


def run_kernel(arguments: list[str], environment: dict[str, str], directory: str) -> None:
    """Run a kernel in this forked process, in the state that a new process would have."""
    os.setsid()
    null_descriptor = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1):  # the server's pipes
        os.dup2(null_descriptor, descriptor)
    os.chdir(directory)
    backend = os.environ["MPLBACKEND"]
    os.environ.clear()
    os.environ.update({"MPLBACKEND": backend} | environment)
    import_module("numpy").random.seed()
    application = import_module("ipykernel.kernelapp").IPKernelApp
    application.launch_instance(arguments, parent_handle=os.getppid())


if __name__ == "__main__" and (request := serve_requests()):
    run_kernel(**request)
