"""The commands `flowps book` and `flowps record`."""

from ast import literal_eval
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from flowps.cli.options import Jobs, Scheduler, Seed
from flowps.errors import InputError, require_extra

Profile = StrEnum("Profile", ["smoke", "quick", "full"])


def _parse_assignment(text: str) -> tuple[str, Any]:
    """Split NAME=VALUE. The value is evaluated if it is a Python literal, and otherwise is text."""
    name, separator, value = text.partition("=")
    if not separator:
        raise InputError(f"Write a parameter as NAME=VALUE, not {text!r}.")
    with suppress(ValueError, SyntaxError):
        return name, literal_eval(value)
    return name, value


def book(
    profile: Annotated[Profile, Option(help="How much of each grid to compute.")] = Profile.quick,
    out: Annotated[Path, Option(metavar="DIR", help="Write DIR/html.")] = Path("_build"),
    parameter: Annotated[
        list[str] | None, Option("--parameter", "-p", metavar="NAME=VALUE", help="Set a parameter.")
    ] = None,
    allow_stale: Annotated[
        bool, Option("--allow-stale", help="Show a notice for a stale record instead of failing.")
    ] = False,
    seed: Seed = 0,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Execute the notebooks and build the site."""
    require_extra("book", "jupyter_book", "SurvSet")
    from flowps.book.site import build_site

    parameters = {"profile": profile.value, "seed": seed, "jobs": jobs, "scheduler": scheduler}
    parameters |= dict(map(_parse_assignment, parameter or []))
    site_directory = build_site(out.expanduser(), parameters, allow_stale=allow_stale)
    print(f"Open {site_directory / 'index.html'}")


def record(
    name: Annotated[str, Argument(help="The record to recompute, such as paper or audit.")],
    out: Annotated[Path, Option(metavar="DIR", help="Write DIR/NAME.")] = Path("data/results"),
    table: Annotated[
        list[str] | None, Option(metavar="NAME", help="Recompute only this table.")
    ] = None,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Recompute and replace one of the book's recorded runs."""
    require_extra("book", "papermill", "jupytext")
    from flowps.book.notebook import recompute_record

    directory = out.expanduser() / name
    tables = recompute_record(name, directory, table or [], {"jobs": jobs, "scheduler": scheduler})
    print(f"Recorded {', '.join(tables)} in {directory}")
