"""The command line. Each command imports what it needs, so that `--help` starts quickly."""

import atexit
import gc
import os
import sys
from io import TextIOWrapper
from typing import Annotated

import typer
from typer import Option

from flowps import __version__
from flowps._digest import trust_new_imports
from flowps._io.signals import handle_termination
from flowps.cli import book, cohorts, evaluate, export, models
from flowps.errors import InputError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(requested: bool) -> None:
    if requested:
        print(__version__)
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Reproduce FloWPS, or try it on your own cohort."""


for command in (
    evaluate.evaluate,
    models.fit,
    models.predict,
    models.validate,
    export.export,
    cohorts.cohorts,
    cohorts.fetch,
    book.book,
    book.record,
):
    app.command()(command)


def main() -> None:
    """Run the command in `sys.argv`, and print input and OS errors without a traceback."""
    if isinstance(sys.stdout, TextIOWrapper):  # the terminal may not encode every id
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports create many long-lived objects, and garbage collection over them slows a short run.
    gc.set_threshold(200_000)
    # Arrow's own allocator keeps the reader's buffers, which NumPy then cannot reuse.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    atexit.register(gc.freeze)
    try:
        with handle_termination(), trust_new_imports():
            app()
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
