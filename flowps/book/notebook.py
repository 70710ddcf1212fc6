"""Read the notebooks, and execute them with papermill."""

import json
import os
import re
import sys
from copy import deepcopy
from io import TextIOBase
from pathlib import Path
from typing import Any

import jupytext
import papermill
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from flowps._io.files import ASSETS
from flowps.book import RECORD_REQUEST_VARIABLE
from flowps.book.kernel import LocalKernelManager
from flowps.errors import InputError, get_option

_RECORDED_CALL = re.compile(r"""\brecorded\(\s*["']([\w-]+)["'],\s*([\w.]+)""")


def read_pair(script: Path) -> NotebookNode:
    """Read the newer file of a Jupytext pair, without outputs."""
    paths = [path for path in (script, script.with_suffix(".ipynb")) if path.exists()]
    notebook = jupytext.read(max(paths, key=lambda path: path.stat().st_mtime))
    notebook.metadata.pop("jupytext", None)
    notebook.metadata.kernelspec = {
        "name": "python3",
        "language": "python",
        "display_name": "Python 3",
    }
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.update(outputs=[], execution_count=None)
    return notebook


def read_chapters() -> dict[str, NotebookNode]:
    """Read the book's notebooks, keyed by file name without the suffix."""
    return {path.stem: read_pair(path) for path in sorted((ASSETS / "notebooks").glob("*.py"))}


def list_code_cells(notebook: NotebookNode) -> list[str]:
    """List the source of each code cell."""
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]


def execute_notebook(
    notebook: NotebookNode, name: str, parameters: dict[str, Any], log: TextIOBase | None = None
) -> NotebookNode:
    """Execute a copy of `notebook` in a new kernel of this interpreter.

    Its standard error, which holds progress bars, goes to `log` or else to the terminal, and not
    into the result. `name` identifies the notebook in error messages.
    """
    try:
        executed = papermill.execute_notebook(
            deepcopy(notebook),
            None,
            parameters,
            kernel_name="python3",
            kernel_manager_class=LocalKernelManager,
            extra_arguments=["--HistoryManager.enabled=False"],
            progress_bar=False,
            request_save_on_cell_execute=False,
            stderr_file=log or sys.stderr,
        )
    except papermill.PapermillExecutionError as error:
        raise InputError(
            f"{name} failed in code cell {error.exec_count}:\n\n{error.source}\n\n"
            f"{error.ename}: {error.evalue}"
        ) from error
    except DeadKernelError as error:
        raise InputError(f"The kernel of {name} died; it may have run out of memory.") from error
    executed.metadata.pop("papermill")
    for cell in executed.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return executed


def filter_parameters(notebook: NotebookNode, parameters: dict[str, Any]) -> dict[str, Any]:
    """Keep the `parameters` that `notebook` declares."""
    declared = papermill.inspect_notebook(deepcopy(notebook))
    return {name: value for name, value in parameters.items() if name in declared}


def find_declared_records() -> dict[str, dict[str, str]]:
    """Map each record to its tables, and each table to the chapter that calls `recorded` for it."""
    records: dict[str, dict[str, str]] = {}
    for chapter, notebook in read_chapters().items():
        for record, table in _RECORDED_CALL.findall("\n".join(list_code_cells(notebook))):
            records.setdefault(record, {}).setdefault(table.rpartition(".")[2], chapter)
    return records


def recompute_record(
    record: str, output_directory: Path, tables: list[str], parameters: dict[str, Any]
) -> list[str]:
    """Execute the notebooks that declare `tables` of `record`, and return the tables' names.

    An empty `tables` selects all of them.
    """
    declared = get_option(find_declared_records(), record, "record")
    chapter_by_table = {table: get_option(declared, table, "table") for table in tables or declared}
    directory = str(output_directory.resolve())
    request = {"record": record, "directory": directory, "tables": list(chapter_by_table)}
    notebooks = read_chapters()
    os.environ[RECORD_REQUEST_VARIABLE] = json.dumps(request)
    try:
        for name in dict.fromkeys(chapter_by_table.values()):
            # The profile affects only the tables that are not recorded.
            applicable = filter_parameters(notebooks[name], parameters | {"profile": "smoke"})
            execute_notebook(notebooks[name], name, applicable)
    finally:
        del os.environ[RECORD_REQUEST_VARIABLE]
    return list(chapter_by_table)
