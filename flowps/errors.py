"""Errors in the user's input. The command line prints them without a traceback."""

from collections.abc import Mapping
from importlib.util import find_spec


class InputError(ValueError):
    """Invalid input. The message states the cause and how to correct it."""


def get_option[T](options: Mapping[str, T], name: str, kind: str) -> T:
    """Return ``options[name]``, or raise an InputError that lists the valid names of `kind`."""
    if name not in options:
        raise InputError(f"There is no {kind} {name!r}. Choose from: {', '.join(options)}.")
    return options[name]


def require_extra(extra: str, *modules: str) -> None:
    """Raise an InputError that names the `extra` to install if any of `modules` is missing."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise InputError(
            f"This needs the '{extra}' extra ({', '.join(missing)} not found). "
            f'Install it from a checkout with: pip install ".[{extra}]"'
        )
