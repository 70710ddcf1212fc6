"""Build the book's website."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from math import ceil
from pathlib import Path
from typing import Any

import nbformat
from joblib import cpu_count
from nbformat import NotebookNode

from flowps._io.files import ASSETS, create_temporary_directory
from flowps.book import STALE_RECORD_KEY
from flowps.book.kernel import kill_kernels
from flowps.book.layout import convert_table_links, format_page
from flowps.book.notebook import filter_parameters, read_chapters
from flowps.book.pages import execute_with_cache, hash_project
from flowps.book.parameters import EXECUTION_PARAMETERS, parse_parameters
from flowps.book.progress import BuildProgress
from flowps.errors import InputError


def build_site(
    output_directory: Path, parameters: dict[str, Any], *, allow_stale: bool = False
) -> Path:
    """Execute the notebooks and render the site.

    Parameters
    ----------
    output_directory : Path
        The site is written to its subdirectory ``html``, which is returned.
    parameters : dict
        Each notebook receives those that it declares.
    allow_stale : bool, default=False
        Whether a stale record is accepted in a checkout without uncommitted edits.
    """
    site_directory = output_directory / "html"
    if any(site_directory.glob("*")) and not (site_directory / ".buildinfo").exists():
        raise InputError(f"{site_directory} is not a built book. Choose another --out.")
    parse_parameters(parameters)  # fail before any kernel starts
    notebooks = read_chapters()
    applicable = {name: filter_parameters(nb, parameters) for name, nb in notebooks.items()}
    if unknown := set(parameters).difference(*applicable.values()):
        raise InputError(f"No notebook has a parameter {', '.join(sorted(unknown))}.")

    output_directory.mkdir(parents=True, exist_ok=True)
    # One notebook can compute while another imports and plots, but the full profile measures time.
    is_serial = parameters.get("jobs") == 1 or parameters.get("profile") == "full"
    if not is_serial and _has_default_workload(parameters):
        # Two such notebooks keep all cores busy, and more workers would only repeat the imports.
        for settings in applicable.values():
            if "jobs" in settings:
                settings["jobs"] = ceil(cpu_count() / 2)
    reject_stale = not allow_stale and _is_unedited_checkout()
    with BuildProgress([*notebooks, "site"]) as progress:
        pages = _build_pages(notebooks, applicable, 1 if is_serial else 2, progress, reject_stale)
        progress.start_step("site")
        _render_site(pages, notebooks, site_directory)
        progress.finish_step("site", "rendered")
    return site_directory


def _has_default_workload(parameters: dict[str, Any]) -> bool:
    """Tell whether `parameters` leave the cohorts and the number of processes at their defaults."""
    names = parameters.keys() - {"profile", "seed", *EXECUTION_PARAMETERS}
    return not names and parameters.get("jobs") == -1


def _render_site(
    pages: dict[str, NotebookNode], notebooks: dict[str, NotebookNode], site_directory: Path
) -> None:
    """Replace `site_directory` with the rendered `pages`, and the `notebooks` for download."""
    with create_temporary_directory(site_directory.parent.resolve()) as temporary_directory:
        _write_sources(temporary_directory / "book", pages)
        _run_sphinx(temporary_directory)
        html_directory = temporary_directory / "_build" / "html"
        for name, notebook in notebooks.items():
            nbformat.write(notebook, html_directory / "notebooks" / f"{name}.ipynb")
        if site_directory.exists():
            site_directory.rename(temporary_directory / "replaced")
        html_directory.rename(site_directory)


def _is_unedited_checkout() -> bool:
    """Tell whether flowps runs from a git checkout whose experiments are as committed."""
    if not ((ASSETS / ".git").exists() and shutil.which("git")):
        return False
    paths = ["flowps", "notebooks", "data", ":!data/results"]
    command = ["git", "diff", "--quiet", "HEAD", "--", *paths]
    return subprocess.run(command, cwd=ASSETS, capture_output=True).returncode == 0


def _build_pages(
    notebooks: dict[str, NotebookNode],
    parameters: dict[str, dict[str, Any]],
    thread_count: int,
    progress: BuildProgress,
    reject_stale: bool,
) -> dict[str, NotebookNode]:
    """Execute and format `notebooks`. The first failure stops all of them."""
    project_hash = hash_project()

    def build_page(name: str) -> NotebookNode:
        settings, log = parameters[name], progress.start_step(name)
        executed, status = execute_with_cache(notebooks[name], name, settings, project_hash, log)
        progress.finish_step(name, status)
        if reject_stale:
            _validate_records(executed, name)
        visible = {key: settings[key] for key in settings if key not in EXECUTION_PARAMETERS}
        return format_page(executed, name, visible)

    with ThreadPoolExecutor(thread_count) as executor:
        # The longest go first. A short notebook may reuse their jobs, and must not repeat them.
        order = sorted(notebooks, key=progress.weights.__getitem__, reverse=True)
        names = {executor.submit(build_page, name): name for name in order}
        try:
            pending = set(names)
            while pending:
                finished, pending = wait(pending, timeout=1, return_when=FIRST_EXCEPTION)
                for future in finished:
                    future.result()  # raises a notebook's error
                progress.refresh()
            return {name: future.result() for future, name in names.items()}
        finally:  # after a failure or Ctrl-C, do not wait for the other notebooks
            running = {future for future in names if not future.cancel()}
            while wait(running, timeout=0.2).not_done:
                kill_kernels()


def _validate_records(executed: NotebookNode, name: str) -> None:
    """Raise InputError if the outputs of the notebook `name` report a stale record."""
    outputs = [output for cell in executed.cells for output in cell.get("outputs", [])]
    messages = [output.get("metadata", {}).get(STALE_RECORD_KEY) for output in outputs]
    if any(messages):
        raise InputError(
            f"{name} has a stale record. {' '.join(filter(None, messages))} "
            "To build the page with a notice instead, pass --allow-stale."
        )


def _write_sources(directory: Path, pages: dict[str, NotebookNode]) -> None:
    """Write Sphinx's input to `directory`: the book's Markdown files and the `pages`."""
    shutil.copytree(ASSETS / "book", directory, copy_function=shutil.copyfile)
    for subdirectory in [directory, *directory.rglob("*/")]:
        subdirectory.chmod(0o755)  # copytree copies the mode of a read-only installation
    for path in directory.rglob("*.md"):
        path.write_text(convert_table_links(path.read_text("utf-8")), "utf-8")
    (directory / "notebooks").mkdir()
    for name, page in pages.items():
        nbformat.write(page, directory / "notebooks" / f"{name}.ipynb")


def _run_sphinx(directory: Path) -> None:
    """Render ``directory/book`` to ``directory/_build/html``. Any warning is an error."""
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build"]
    command += [str(directory / "book"), "--config", str(ASSETS / "_config.yml")]
    command += ["--path-output", str(directory), "-W", "-n", "--keep-going", "--all", "-q"]
    process = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"NO_COLOR": "1"}
    )
    if process.returncode:
        raise InputError(f"Sphinx could not render the book:\n{process.stderr}")
