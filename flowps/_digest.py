"""Hash the source that a project module can reach, for the job cache and numba's cache."""

import ast
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

_PROJECT_PACKAGES = "flowps", "flowps_book"
#: These decide where a job runs and is stored, never its result, and they have mutable state.
_IGNORED_MODULES = "flowps._digest", "flowps.jobs"
#: `flowps` imports this module first, so its other modules are loaded after this time.
_IMPORT_TIME = time.time()
#: For each active `trust_new_imports`, the modules that were loaded before it.
_earlier_modules: list[frozenset[str]] = []


class UncacheableError(Exception):
    """No key can identify the code that would run. The message gives the reason."""


def is_project_module(module: str) -> bool:
    """Return whether `module` names one of the project's packages or something inside one."""
    return module.partition(".")[0] in _PROJECT_PACKAGES


def read_unmodified_file(path: Path) -> bytes:
    """Read `path`, or raise UncacheableError if it may differ from what this process imported."""
    content, status = path.read_bytes(), path.stat()
    if _IMPORT_TIME < max(status.st_mtime, status.st_ctime) <= time.time():
        raise UncacheableError(f"{path} was modified after flowps was imported")
    return content


@contextmanager
def trust_new_imports() -> Iterator[None]:
    """Declare that no user code runs in the block, so that what it imports is not monkeypatched."""
    _earlier_modules.append(frozenset(sys.modules))
    try:
        yield
    finally:
        _earlier_modules.pop()


def is_trusted(module: str) -> bool:
    """Return whether `module` was first imported inside an active `trust_new_imports`."""
    return any(module not in modules for modules in _earlier_modules)


def hash_sources(
    modules: Iterable[str],
    read_source: Callable[[str, Path], bytes] = lambda _, path: read_unmodified_file(path),
) -> tuple[str, set[str]]:
    """Hash `modules` and every project module that they import, inside functions too.

    Comments, docstrings and formatting do not affect the digest.

    Parameters
    ----------
    modules : iterable of str
    read_source : callable, optional
        Returns the source of a module, given its name and path.

    Returns
    -------
    digest : str
    packages : set of str
        The top-level packages outside the project that were reached.
    """
    digests, visited, pending = {}, set(), set(modules)
    while pending:
        visited.add(module := pending.pop())
        if module.startswith(_IGNORED_MODULES) or not is_project_module(module):
            continue
        if path := _find_source_file(module):
            package = module if path.stem == "__init__" else module.rpartition(".")[0]
            try:
                digests[module], imports = _parse_source(read_source(module, path), package)
            except (OSError, SyntaxError) as error:
                raise UncacheableError(f"{path} cannot be parsed") from error
            pending |= imports - visited
        elif module in sys.modules:
            raise UncacheableError(f"{module} has no source file")
    packages = {module.partition(".")[0] for module in visited if not is_project_module(module)}
    return sha256(repr(sorted(digests.items())).encode()).hexdigest(), packages


def list_submodules(module: str) -> set[str]:
    """Return `module` and, if it is a project package, every module inside it."""
    path = _find_source_file(module) if is_project_module(module) else None
    if not path or path.stem != "__init__":
        return {module}
    files = (file.relative_to(path.parent).with_suffix("") for file in path.parent.rglob("*.py"))
    return {".".join([module, *file.parts]).removesuffix(".__init__") for file in files}


@cache
def _find_source_file(module: str) -> Path | None:
    """Locate a project module without importing it. Return None for a function or class name."""
    package, *parts = module.split(".")
    if not (spec := find_spec(package)) or not spec.origin:
        return None
    stem = Path(spec.origin).parent.joinpath(*parts)
    return next(filter(Path.is_file, [stem / "__init__.py", stem.with_suffix(".py")]), None)


@cache
def _parse_source(source: bytes, package: str) -> tuple[str, set[str]]:
    """Return the digest of a module's syntax tree without docstrings, and the names it imports."""
    tree, imports = ast.parse(source), set()
    for node in _walk_statements(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[ast.get_docstring(node, clean=False) is not None :]
        elif isinstance(node, ast.Import):
            imports |= {module for alias in node.names for module in list_submodules(alias.name)}
        elif isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            exports = sys.modules["flowps"].LAZY_EXPORTS if parent == "flowps" else {}
            names = (exports.get(alias.name, alias.name) for alias in node.names)
            imports |= {parent, *(f"{parent}.{name}" for name in names)}
    return sha256(ast.dump(tree).encode()).hexdigest(), imports


def _walk_statements(node: Any) -> Iterator[Any]:
    """Yield `node` and its nested statements; `ast.walk` would also visit every expression."""
    yield node
    for block in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, block, ()):
            yield from _walk_statements(child)
