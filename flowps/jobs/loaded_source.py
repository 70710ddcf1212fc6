"""Find the source that a loaded module came from, which may not be what is on disk now.

A module's source is executed once more in a scratch namespace, and the two namespaces are compared.
That one check detects edits after import, partial reloads, stale bytecode and monkeypatching.
"""

import ast
import sys
from contextlib import suppress
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from flowps._digest import UncacheableError, is_trusted, read_unmodified_file
from flowps.jobs.hashing import hash_value

#: The source that each module last matched, so that later edits on disk do not matter.
_matched_sources: dict[str, bytes] = {}


def read_loaded_source(module: str, path: Path) -> bytes:
    """Return the source of `module` as it is loaded, or else as it would be imported from `path`.

    Raise UncacheableError if the loaded module matches no known source.
    """
    if module not in sys.modules:
        return path.read_bytes()
    namespace = vars(import_module(module))  # waits if another thread is still importing it
    if is_trusted(module) and module not in _matched_sources:
        with suppress(UncacheableError):  # the comparison decides about an edited file
            _matched_sources[module] = read_unmodified_file(path)
    if is_trusted(module) and module in _matched_sources:
        return _matched_sources[module]
    if module not in _matched_sources or _find_difference(_matched_sources[module], namespace):
        source = path.read_bytes()
        if name := _find_difference(source, namespace):
            raise UncacheableError(f"{module}.{name} differs from its source in {path.name}")
        _matched_sources[module] = source
    return _matched_sources[module]


def _find_difference(source: bytes, namespace: dict[str, Any]) -> str | None:
    """Return the first name that `source` defines differently from `namespace`."""
    scratch = {name: namespace[name] for name in ("__name__", "__package__", "__file__")}
    try:
        exec(_compile_definitions(source, scratch["__file__"]), scratch)
    except Exception as error:
        raise UncacheableError(f"{scratch['__file__']} raises {error!r}") from error
    actual, module = _list_definitions(namespace), namespace["__name__"]
    for name, value in _list_definitions(scratch).items():
        digest = None if actual.get(name) is value else _hash_definition(value, module)
        if digest and digest != _hash_definition(actual.get(name), module):
            return name
    return None


@cache
def _compile_definitions(source: bytes, file_name: str) -> CodeType:
    """Compile a module without its top-level calls, whose side effects must not be repeated."""
    tree = ast.parse(source)
    tree.body = [node for node in tree.body if not isinstance(node, ast.Expr)]
    return compile(tree, file_name, "exec", dont_inherit=True)


def _list_definitions(namespace: dict[str, Any]) -> dict[str, Any]:
    """Return a module's globals by name, with each of its own classes expanded into members."""
    definitions = _select_members(namespace)
    for name, value in list(definitions.items()):
        if isinstance(value, type) and value.__module__ == namespace["__name__"]:
            members = _select_members(vars(value))
            definitions[name] = value.__bases__, sorted(members)
            definitions |= {f"{name}.{member}": item for member, item in members.items()}
    return definitions


def _hash_definition(definition: Any, module: str) -> str | None:
    """Hash a value that `module` defines. Return None for one that cannot be pickled."""

    def substitute(value: Any) -> Any:
        if isinstance(value, type | ModuleType):
            return value.__qualname__ if getattr(value, "__module__", "") == module else id(value)
        if type(value).__module__.startswith("numba.core.types"):  # its pickle has a serial number
            return str(value)
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, cached_property):
            return (value.func,)
        if not isinstance(value, FunctionType) and hasattr(value, "__wrapped__"):
            return (value.__wrapped__,)  # staticmethod, functools.cache, numba.njit
        return None

    with suppress(Exception):  # a lock or a type alias, for example
        return hash_value(definition, substitute)
    return None


def _select_members(namespace: Any) -> dict[str, Any]:
    """Drop the interpreter's own entries, such as ``__spec__``, but keep special methods."""
    return {
        name: value
        for name, value in list(namespace.items())
        if not name.startswith("__") or (type(value) is FunctionType and "annotate" not in name)
    }
