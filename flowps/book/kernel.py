"""Start and kill the Jupyter kernels that execute the notebooks."""

import atexit
import json
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from threading import Lock
from typing import Any
from weakref import WeakSet

import psutil
from ipykernel.kernelspec import get_kernel_dict
from jupyter_client import AsyncKernelManager, LocalProvisioner
from jupyter_client.kernelspec import KernelSpec

_MANAGERS: WeakSet[AsyncKernelManager] = WeakSet()
_SERVER_LOCK = Lock()


class LocalKernelManager(AsyncKernelManager):
    """Start a kernel of this interpreter, whichever kernels are installed, and discard its log."""

    @property
    def kernel_spec(self) -> KernelSpec:
        """The specification of this interpreter's kernel."""
        return KernelSpec(**get_kernel_dict())

    def start_kernel(self, **options: Any) -> Any:
        """Start the kernel; on Linux, by a fork. The system libraries of macOS forbid that."""
        _MANAGERS.add(self)
        if sys.platform == "linux":
            self.provisioner = _ForkProvisioner(kernel_spec=self.kernel_spec, parent=self)
        return super().start_kernel(stderr=DEVNULL, **options)


def kill_kernels() -> None:
    """Kill the kernels that any thread has started."""
    for manager in list(_MANAGERS):
        if process := getattr(manager.provisioner, "process", None):
            process.kill()


class _ForkedProcess:
    """The part of `Popen` that a provisioner uses, for a child of the fork server."""

    stdin = stdout = stderr = None

    def __init__(self, pid: int) -> None:
        self._process = psutil.Process(pid)

    def poll(self) -> int | None:
        with suppress(psutil.NoSuchProcess):
            if self._process.status() != psutil.STATUS_ZOMBIE:
                return None
        return 0

    wait = poll  # called only after the process has ended

    def send_signal(self, number: int) -> None:
        with suppress(psutil.NoSuchProcess):
            self._process.send_signal(number)

    def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self._process.kill()


class _ForkProvisioner(LocalProvisioner):
    """Request the kernel from `flowps.book.fork_server`, or else start a new process."""

    async def launch_kernel(self, cmd: list[str], **options: Any) -> Any:
        request = {
            "arguments": cmd[cmd.index("-f") :],
            "environment": options["env"],
            "directory": str(options.get("cwd") or Path.cwd()),
        }
        reply = ""
        with _SERVER_LOCK, suppress(OSError):
            server = _start_server(os.environ.get("PYTHONPATH"))
            print(json.dumps(request), file=server.stdin, flush=True)
            reply = server.stdout.readline()
        if not reply:  # if an import failed, the new process shows the error in its cell
            return await super().launch_kernel(cmd, **options)
        self.pid = self.pgid = int(reply)
        self.process = _ForkedProcess(self.pid)  # type: ignore[assignment]
        return self.connection_info


@cache
def _start_server(python_path: str | None) -> Any:
    """Start one fork server for each `python_path`, which a kernel cannot change after the fork."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("fork_server.py"))]
    server = Popen(
        command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, text=True, start_new_session=True
    )
    atexit.register(server.communicate)  # closes its input, and waits
    return server
