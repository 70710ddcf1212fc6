"""Key a job on its arguments, the project source that it can reach, and library versions."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial, reduce
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path, PurePath
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from xxhash import xxh3_128_hexdigest

from flowps._digest import (
    UncacheableError,
    hash_sources,
    is_project_module,
    list_submodules,
    read_unmodified_file,
)
from flowps.jobs.hashing import hash_value
from flowps.jobs.loaded_source import read_loaded_source

#: The libraries that flowps computes with. Their versions identify them, so no file is hashed.
_NUMERICAL_PACKAGES = {"imblearn", "numba", "numpy", "pandas", "scipy", "sklearn", "statsmodels"}
_DISTRIBUTIONS = {"imblearn": "imbalanced-learn", "sklearn": "scikit-learn"}


class CodeHasher:
    """Hash code for one batch of jobs, during which only an import can change it.

    A module is examined at most twice: before it is loaded, and after.
    """

    def __init__(self) -> None:
        self._sources: dict[tuple[str, bool], bytes] = {}
        self._digests: dict[tuple[frozenset[str], int], str] = {}

    def hash_modules(self, modules: frozenset[str]) -> str:
        """Hash the project source that `modules` can reach, and the libraries that it imports."""
        if (state := (modules, len(sys.modules))) not in self._digests:
            self._digests[state] = self._compute_digest(modules)
        return self._digests[state]

    def has_digest(self, modules: frozenset[str], digest: str) -> bool:
        """Return whether `modules` hash to `digest` now: a job may have imported an edited file."""
        with suppress(UncacheableError):
            return self.hash_modules(modules) == digest
        return False

    def _read_source(self, module: str, path: Path) -> bytes:
        if (state := (module, module in sys.modules)) not in self._sources:
            self._sources[state] = read_loaded_source(module, path)
        return self._sources[state]

    def _compute_digest(self, modules: frozenset[str]) -> str:
        source_digest, packages = hash_sources(modules, self._read_source)
        if user_packages := sorted(filter(is_user_module, packages)):
            raise UncacheableError(f"the project imports your own module {user_packages[0]}")
        libraries = sorted((packages | {"numpy", "scipy"}) - sys.stdlib_module_names)
        versions = [(name, _get_version(name)) for name in libraries]
        referenced = {module.partition(".")[0] for module in modules}
        third_party = sorted(referenced.intersection(libraries) - _NUMERICAL_PACKAGES)
        parts = source_digest, versions, list(map(_hash_library, third_party)), sys.version_info[:2]
        return xxh3_128_hexdigest(repr(parts).encode())


def hash_job(
    job: partial, array_digests: dict[int, tuple[np.ndarray, str]]
) -> tuple[str, frozenset[str]]:
    """Hash the arguments of `job`, and list the modules it refers to, or raise UncacheableError.

    Pass the same `array_digests` for all jobs of a batch, so that a shared matrix is hashed once.
    It holds each array as well as its digest, so that no id is reused.
    """
    modules: set[str] = set()

    def substitute(value: Any) -> Any:
        if type(value) is np.ndarray and not value.dtype.hasobject:
            if id(value) not in array_digests:
                content = value.ravel("F" if value.flags.fnc else "C").view(np.uint8)
                array_digests[id(value)] = value, xxh3_128_hexdigest(content.data)
            return str(value.dtype), value.shape, value.flags.fnc, array_digests[id(value)][1]
        if isinstance(value, PurePath):
            raise UncacheableError(f"a job holds the path {value}, whose content may change")
        if not (module := get_defining_module(value)):
            return None
        name = getattr(value, "__qualname__", module)
        if owner := next(filter(is_user_module, [module, *_list_method_modules(value)]), None):
            raise UncacheableError(f"a job holds your own code ({name}, from {owner})")
        modules.update(list_submodules(module) if isinstance(value, ModuleType) else [module])
        return (module, name) if isinstance(value, ModuleType) or _is_importable(value) else None

    try:
        return hash_value(job, substitute), frozenset(modules)
    except UncacheableError:
        raise
    except Exception as error:  # each class decides what its pickling raises
        raise UncacheableError(f"a job cannot be pickled ({error})") from error


def get_defining_module(value: Any) -> str | None:
    """Return the name of the module that defines a function, class or module, and else None."""
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, FunctionType):  # `functools.wraps` copies `__module__`
        return value.__globals__.get("__name__", "__main__")
    is_code = isinstance(value, type) or (callable(value) and _is_importable(value))
    return value.__module__ if is_code else None


def is_user_module(module: str) -> bool:
    """Return whether `module` is neither the project's, nor Python's, nor an installed library."""
    return not is_project_module(module) and not _is_library(module.partition(".")[0])


@cache
def _is_library(package: str) -> bool:
    if package == "__main__":
        return False
    try:
        spec = find_spec(package)
    except ValueError:  # a module that was created in memory
        return False
    if spec is None:  # an optional dependency that is not installed
        return package not in sys.modules
    path = Path(spec.origin or next(iter(spec.submodule_search_locations or []), ""))
    if package in sys.stdlib_module_names:  # unless a user's file shadows it
        standard_library = Path(sys.base_prefix).resolve()
        return not path.is_absolute() or path.resolve().is_relative_to(standard_library)
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return is_installed or package in _NUMERICAL_PACKAGES


def _is_importable(value: Any) -> bool:
    with suppress(AttributeError, KeyError, TypeError):
        return (
            reduce(getattr, value.__qualname__.split("."), sys.modules[value.__module__]) is value
        )
    return False


def _list_method_modules(value: Any) -> Iterable[str]:
    """List the modules that define the methods of a class, to detect monkeypatched ones."""
    bases = value.__mro__ if isinstance(value, type) else ()
    members = (member for base in bases for member in vars(base).values())
    scopes = (member.__globals__ for member in members if type(member) is FunctionType)
    return (scope["__name__"] for scope in scopes if "__spec__" in scope)  # not generated code


def _get_version(package: str) -> str:
    """Return the loaded version of a numerical library, and else the installed version."""
    module = sys.modules.get(package) if package in _NUMERICAL_PACKAGES else None
    return getattr(module, "__version__", None) or _read_installed_version(package)


@cache
def _read_installed_version(package: str) -> str:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(_DISTRIBUTIONS.get(package, package))
    return ""


@cache
def _hash_library(package: str) -> str:
    """Hash a third-party library's Python files, since it may be reinstalled under one version."""
    module = sys.modules[package]
    paths = [path for root in getattr(module, "__path__", []) for path in Path(root).rglob("*.py")]
    paths = sorted(paths) or [Path(name) for name in [getattr(module, "__file__", None)] if name]
    return xxh3_128_hexdigest(b"\0".join(map(read_unmodified_file, paths)))
