"""`flowps cohorts` and `flowps fetch`."""

from typing import Annotated

from typer import Argument

from flowps.errors import InputError


def cohorts() -> None:
    """List the cohorts and whether each is available locally."""
    from flowps.cohorts import list_cohorts

    table = list_cohorts()
    rows = [list(table.columns), *table.to_numpy().tolist()]
    column_widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, column_widths, strict=True)).rstrip())


def fetch(
    ids: Annotated[list[str] | None, Argument(help="Catalogue ids. Default: all.")] = None,
) -> None:
    """Download and prepare the paper's cohorts."""
    from flowps.cohorts.fetch.run import fetch_cohorts

    errors = fetch_cohorts(ids or [])
    for name, error in errors.items():
        print(f"{name}: {'ready' if error is None else f'failed. {error}'}")
    if failed_ids := [name for name, error in errors.items() if error is not None]:
        raise InputError(
            f"{len(failed_ids)} of {len(errors)} cohorts failed: {', '.join(failed_ids)}."
        )
