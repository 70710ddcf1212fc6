"""Turn catalogue entries into cohort directories under FLOWPS_DATA."""

import re
import shutil
from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime

from flowps import __version__
from flowps._io.files import COHORT_FILES, get_cohorts_directory, write_atomically
from flowps.cohorts.catalogue import CatalogueEntry, load_catalogue
from flowps.cohorts.directory import read_provenance, write_directory
from flowps.cohorts.fetch.download import Downloader, SourceFileError
from flowps.cohorts.fetch.routes import SOURCE_LOADERS
from flowps.cohorts.fetch.rules import validate_class_counts
from flowps.errors import InputError


def _fetch_cohort(entry: CatalogueEntry, downloader: Downloader) -> None:
    """Write the directory of `entry`, unless it was already fetched with the same entry."""
    directory = get_cohorts_directory() / entry.name
    previous_record = read_provenance(directory) if directory.is_dir() else None
    if previous_record and CatalogueEntry(**previous_record["entry"]) == entry:
        return
    if directory.exists() and not (
        previous_record and {path.name for path in directory.iterdir()} <= set(COHORT_FILES)
    ):
        raise InputError(
            f"{directory} contains files that flowps fetch did not write, so it was not changed. "
            "Move it, or set FLOWPS_DATA to another directory."
        )
    expression, samples = SOURCE_LOADERS[entry.source](entry, downloader)
    validate_class_counts(samples, entry)
    expression = expression.loc[:, expression.max() > expression.min()]
    if expression.empty:
        raise InputError(
            f"No genes remain: the probes are not those of {entry.platform}, or a sample has no "
            "values. Correct the catalogue entry."
        )
    record = {
        "origin": " ".join([entry.source, *(entry.projects or [entry.matrix or entry.name])]),
        "fetched": datetime.now(UTC).isoformat(timespec="seconds"),
        "flowps": __version__,
        "entry": asdict(entry),
        "sources": downloader.sources,
    }
    with write_atomically(directory, private=False) as temporary_path:
        write_directory(temporary_path, expression, samples, record)
        if previous_record:
            shutil.rmtree(directory)


def fetch_cohorts(ids: Iterable[str] = ()) -> dict[str, str | None]:
    """Download and prepare cohorts. One cohort's failure does not stop the others.

    Parameters
    ----------
    ids : iterable of str
        Catalogue ids. If it is empty, the whole catalogue is fetched.

    Returns
    -------
    dict
        The error message for each id, or None if the cohort is ready.
    """
    catalogue = load_catalogue()
    unreachable_hosts: set[str] = set()
    errors: dict[str, str | None] = dict.fromkeys(list(ids) or catalogue)
    for name in errors:
        if name not in catalogue:
            errors[name] = f"Not in the catalogue. Choose from {', '.join(catalogue)}."
            continue
        downloader = Downloader(unreachable_hosts)
        try:
            _fetch_cohort(catalogue[name], downloader)
        except SourceFileError as error:
            errors[name] = str(error)
        except OSError as error:
            errors[name] = f"{error}. Set FLOWPS_DATA to a writable directory with free space."
        except InputError as error:
            downloader.delete_new_files()
            errors[name] = str(error)
        except (ValueError, TypeError, re.error) as error:
            errors[name] = f"The catalogue entry cannot be applied ({error}). Correct it."
    return errors
