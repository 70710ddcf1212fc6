"""Validate the notebooks' parameters, which papermill and shells often pass as text."""

import ast
import os
import re
from collections.abc import Callable, Mapping, MutableMapping
from contextlib import suppress
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

from flowps.errors import InputError, get_option

PROFILES = "smoke", "quick", "full"
#: The parameters that select where jobs run. They do not affect results.
EXECUTION_PARAMETERS = "jobs", "scheduler"


def validate_parameters(namespace: MutableMapping[str, Any]) -> None:
    """Validate and convert a notebook's parameters in place; call it with ``globals()``.

    Raises
    ------
    InputError
        If a value is invalid, or papermill injected a parameter that the notebook does not declare.
    """
    _validate_injected_names(namespace.get("In", []))
    parameters = {name: namespace[name] for name in _PARSERS if name in namespace}
    namespace.update(parse_parameters(parameters))


def parse_parameters(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Convert the book's parameters to their types. Other names are passed through."""
    parsed = dict(parameters)
    for name, value in parameters.items():
        if name in _OPTIONAL and str(value) in ("", "None"):
            parsed[name] = None
        elif name in _PARSERS:
            try:
                parsed[name] = _PARSERS[name](value)
            except ValueError as error:
                raise InputError(f"Invalid parameter {name}={value!r}. {error}") from None
    return parsed


def parse_cohort_names(value: Any) -> list[str]:
    """Split a list of cohort ids and paths. An existing file's name may hold commas and spaces.

    >>> parse_cohort_names("vdv chop, my cohort.csv")
    ['vdv', 'chop', 'my cohort.csv']
    """
    if isinstance(literal := _parse_literal(value), list | tuple):
        return [_parse_text(item) for item in literal]
    text = _parse_text(value)
    if text.startswith("[") and text.endswith("]"):  # a shell has removed the list's quotes
        text = text[1:-1]
    names, parts = [], text.split(",")
    while parts:
        prefixes = (",".join(parts[:count]).strip() for count in range(len(parts), 0, -1))
        name = next(filter(is_existing_path, prefixes), parts[0].strip())
        names += [name] if is_table_path(name) else name.split()
        del parts[: name.count(",") + 1]
    return names


def is_existing_path(text: str) -> bool:
    """Tell whether `text` names a file or a directory."""
    return os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111  (Path("") exists)


def is_table_path(name: str) -> bool:
    """Tell whether `name` is the path of a table, existing or not, rather than a cohort id."""
    return Path(name).expanduser().is_file() or Path(name).suffix.lstrip(".").isalpha()


def _validate_injected_names(cell_sources: list[str]) -> None:
    """Reject undeclared parameters, which papermill only warns about and then ignores.

    `cell_sources` is IPython's input history. papermill inserts its cell, which starts with
    ``# Parameters``, after the cell that declares them.
    """
    if len(cell_sources) < 3 or not cell_sources[-2].startswith("# Parameters\n"):
        return
    declared, injected = (re.findall(r"(?m)^(\w+) *[=:]", text) for text in cell_sources[-3:-1])
    unknown = [name for name in injected if name not in declared and "PAPERMILL" not in name]
    if unknown and _PARSERS.keys() & declared:
        raise InputError(
            f"This notebook has no parameter {', '.join(unknown)}. Its parameters are "
            f"{', '.join(declared)}. Set anything else in the cells tagged 'experiment'."
        )


def _parse_literal(value: Any) -> Any:
    """Evaluate `value` if it is the text of a Python literal."""
    if isinstance(value, str):
        with suppress(ValueError, SyntaxError, TypeError):
            return ast.literal_eval(value.strip())
    return value


def _parse_text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float | os.PathLike):
        raise ValueError("Expected one name or path.")
    if not (text := str(value).strip()):
        raise ValueError("Expected a name or path, not empty text.")
    return text


def _parse_integer(value: Any, minimum: int = -(2**31)) -> int:
    number = _parse_literal(value)
    if isinstance(number, float) and number.is_integer():
        number = int(number)
    if isinstance(number, bool) or not isinstance(number, Integral):
        raise ValueError("Expected an integer.")
    if not minimum <= int(number) < 2**32:
        raise ValueError(f"Expected an integer from {minimum} to {2**32 - 1}.")
    return int(number)


def _parse_job_count(value: Any) -> int:
    if not (count := _parse_integer(value)):
        raise ValueError("Expected 1 or more, or -1 for one process per core.")
    return count


def _parse_profile(value: Any) -> str:
    return get_option({name: name for name in PROFILES}, _parse_text(value), "profile")


def _parse_studies(value: Any) -> list[str]:
    if len(names := list(dict.fromkeys(parse_cohort_names(value)))) < 2:
        raise ValueError("Expected at least two cohort ids, such as chop,rchop.")
    return names


def _parse_labels(value: Any) -> str:
    """Join outcome labels as ``--positive`` takes them."""
    labels = _parse_literal(value)
    return ",".join(map(str, labels)) if isinstance(labels, list | tuple) else str(value)


def _parse_mapping(value: Any) -> dict[str, Any]:
    if not isinstance(mapping := _parse_literal(value), Mapping):
        raise ValueError("Expected a mapping, such as {'site': 'hospital'}.")
    return dict(mapping)


def _parse_source(value: Any) -> Any:
    """Convert a path, or an id that was read as a number, to text. A table in memory is kept."""
    return str(value) if isinstance(value, int | os.PathLike) else value


_PARSERS: dict[str, Callable[[Any], Any]] = {
    "jobs": _parse_job_count,
    "n_genes": partial(_parse_integer, minimum=1),
    "options": _parse_mapping,
    "positive": _parse_labels,
    "profile": _parse_profile,
    "seed": partial(_parse_integer, minimum=0),
    "studies": _parse_studies,
    **dict.fromkeys(["cohorts", "survival_cohorts"], parse_cohort_names),
    **dict.fromkeys(["cohort", "labels", "learner", "test", "train"], _parse_source),
    **dict.fromkeys(["outcome", "results", "scheduler"], _parse_text),
}
#: The parameters for which None selects a default.
_OPTIONAL = _PARSERS.keys() - {"jobs", "learner", "profile", "seed", "studies", "test", "train"}
