"""Cache executed notebooks whose inputs are all known.

The notebooks listed in ``book/notebooks.sha256`` read only their parameters, the cohorts and the
project's own files. Any other notebook, edited or new, may read anything, so it is always executed.
"""

import hashlib
import json
import sys
from contextlib import suppress
from importlib.metadata import distributions
from importlib.util import find_spec
from io import TextIOBase
from pathlib import Path
from typing import Any

import jupytext
import nbformat
from nbformat import NotebookNode

from flowps._io.files import ASSETS, get_cache_directory, get_cohorts_directory, write_atomically
from flowps.book.notebook import execute_notebook, list_code_cells
from flowps.book.parameters import EXECUTION_PARAMETERS, is_existing_path, parse_parameters


def hash_project() -> str:
    """Hash the inputs that all pages share: code, templates, records, cohorts and libraries."""
    specs = filter(None, map(find_spec, ["flowps", "flowps_book"]))
    packages = [Path(spec.origin).parent for spec in specs if spec.origin]
    digest = hashlib.sha256()
    for directory in [*packages, ASSETS / "data"]:
        for path in sorted(directory.rglob("*")):
            # In a wheel, assets/ holds the notebooks and the manual.
            is_excluded = {"__pycache__", "assets"} & set(path.relative_to(directory).parts)
            if path.is_file() and not is_excluded:
                digest.update(bytes(path) + path.read_bytes())
    for path in filter(Path.exists, sorted(get_cohorts_directory().glob("*/*"))):
        status = path.stat()
        digest.update(repr([path, status.st_size, status.st_mtime_ns, status.st_ctime_ns]).encode())
    libraries = sorted(f"{library.name} {library.version}" for library in distributions())
    digest.update(repr([sys.version, libraries]).encode())
    return digest.hexdigest()


def execute_with_cache(
    notebook: NotebookNode,
    name: str,
    parameters: dict[str, Any],
    project_hash: str,
    log: TextIOBase | None = None,
) -> tuple[NotebookNode, str]:
    """Load an executed notebook from the cache, or execute it.

    Parameters
    ----------
    notebook : NotebookNode
    name : str
        The notebook's file name, without the suffix.
    parameters : dict
        The parameters to inject.
    project_hash : str
        The result of `hash_project` at the start of the build.
    log : text stream, optional
        Receives the notebook's standard error.

    Returns
    -------
    notebook : NotebookNode
        The notebook with its outputs.
    status : str
        Whether it was executed, for the build's log.
    """
    if not _is_listed(notebook, name):
        status = "executed, not cached (differs from book/notebooks.sha256)"
        return execute_notebook(notebook, name, parameters, log), status
    if _contains_path(list(parse_parameters(parameters).values())):
        status = "executed, not cached (a parameter names a file)"
        return execute_notebook(notebook, name, parameters, log), status

    settings = {key: value for key, value in parameters.items() if key not in EXECUTION_PARAMETERS}
    cells = [(cell.cell_type, cell.source, cell.metadata) for cell in notebook.cells]
    key = hashlib.sha256(repr([project_hash, cells, settings]).encode()).hexdigest()
    path = get_cache_directory() / "pages" / f"{key}.json"
    with suppress(OSError, ValueError):  # a missing or corrupt entry
        return nbformat.from_dict(json.loads(path.read_bytes())), "cached"
    executed = execute_notebook(notebook, name, parameters, log)
    if hash_project() == project_hash:  # no input changed during the build
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(json.dumps(executed), "utf-8")
    return executed, "executed"


def _is_listed(notebook: NotebookNode, name: str) -> bool:
    """Tell whether `notebook` has the code of a script whose checksum is listed."""
    script = ASSETS / "notebooks" / f"{name}.py"
    checksums = (ASSETS / "book" / "notebooks.sha256").read_text("utf-8").split()
    if hashlib.sha256(script.read_bytes()).hexdigest() not in checksums:
        return False
    return list_code_cells(jupytext.read(script)) == list_code_cells(notebook)


def _contains_path(value: Any) -> bool:
    """Tell whether a parameter's value may name a file."""
    if isinstance(value, list | tuple):
        return any(map(_contains_path, value))
    # A mapping holds options for `evaluate`, which have their own syntax for naming files.
    return isinstance(value, dict) or (isinstance(value, str) and is_existing_path(value))
