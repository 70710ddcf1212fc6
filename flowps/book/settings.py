"""Serialize an experiment's settings and hash its code, to detect a stale record.

The results are committed, so they must not depend on the machine, the Python version or the
formatting: code is hashed by its syntax tree, and floats are rounded.
"""

import ast
import hashlib
import inspect
import json
import linecache
import math
import re
import symtable
from collections.abc import Mapping, Set
from dataclasses import fields, is_dataclass
from functools import cached_property, partial
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from flowps.jobs import Runner

#: The last bits of `np.logspace` and the like depend on the CPU and on the NumPy build.
_FLOAT_FORMAT = "%.10g"
#: Fields of a syntax node that do not affect what a function computes.
_IGNORED_FIELDS = {"annotation", "ctx", "kind", "returns", "type_comment", "type_params"}
#: Attributes that Python adds to a class. They vary with its version and the source's layout.
_IMPLICIT_ATTRIBUTE = re.compile(r"__\w+__|_abc_impl")


def describe_setting(value: Any, parents: tuple[Any, ...] = ()) -> Any:
    """Convert a setting to JSON values. An object becomes a call without its default arguments.

    `parents` holds the objects that are being described, to stop at a reference cycle.

    >>> from sklearn.svm import LinearSVC
    >>> describe_setting({"svm": LinearSVC(C=2), "sizes": range(2), "step": 0.1 + 0.2})
    {'svm': 'LinearSVC(C=2)', 'sizes': [0, 1], 'step': 0.3}
    """
    if any(value is parent for parent in parents):
        return "<cycle>"
    describe_child = partial(describe_setting, parents=(*parents, value))
    match value:
        case np.ndarray() | np.generic() | pd.Index():
            return describe_child(value.tolist())
        case float():
            return "nan" if math.isnan(value) else float(_FLOAT_FORMAT % value)
        case None | str() | int():
            return value
        case Mapping():
            return {str(describe_child(key)): describe_child(item) for key, item in value.items()}
        case Set():
            return sorted(map(describe_child, value), key=json.dumps)
        case list() | tuple() | range():
            return [describe_child(item) for item in value]
        case pd.DataFrame() | pd.Series():
            return f"table {_hash_json(value.to_csv(float_format='%.6g', lineterminator=' '))}"
        case PurePath():
            return value.as_posix()
        case np.random.Generator():
            return describe_child(value.bit_generator.state)
        case np.random.RandomState():
            return describe_child(value.get_state())
        case property():
            return describe_child(value.fget)
        case cached_property():
            return describe_child(value.func)
        case staticmethod() | classmethod():
            return describe_child(value.__func__)
    if inspect.ismethod(value):
        return f"{describe_child(value.__self__)}.{describe_child(value.__func__)}"
    if hasattr(value, "__name__") and callable(value):
        return f"{value.__name__} {hash_code(value, parents)}".strip()
    return _format_call(value, (*parents, value))


def hash_code(definition: Any, parents: tuple[Any, ...] = ()) -> str:
    """Hash a notebook's function or class, with the notebook's variables that it reads.

    Formatting, comments, docstrings and annotations are ignored. A definition from a package
    gives an empty string: the record's ``versions`` identify it.
    """
    definition = inspect.unwrap(definition)
    if getattr(definition, "__module__", None) != "__main__":
        return ""
    parents = (*parents, definition)
    if not inspect.isfunction(definition):
        members = {
            name: member
            for name, member in sorted(vars(definition).items())
            if _is_in_notebook(member) or not _IMPLICIT_ATTRIBUTE.fullmatch(name)
        }
        return _hash_json(
            describe_setting([getattr(definition, "__bases__", ()), members], parents)
        )
    node = _find_syntax_node(definition.__code__)
    variables = _get_free_variables(definition, node)
    defaults = [definition.__defaults__, definition.__kwdefaults__]
    return _hash_json([_serialize_syntax(node), describe_setting([variables, defaults], parents)])


def _is_in_notebook(member: Any) -> bool:
    """Tell whether `member` is a method that a cell defines, rather than a generated one."""
    return (
        inspect.isfunction(member)
        and member.__module__ == "__main__"
        and not member.__name__.startswith("__annotate")
        and inspect.unwrap(member).__code__.co_filename != "<string>"
    )


def _find_syntax_node(code: CodeType) -> ast.AST:
    """Find the ``def`` or ``lambda`` that `code` was compiled from."""
    tree = ast.parse("".join(linecache.getlines(code.co_filename)))
    # A line can hold several lambdas. Only the right one's body ends where an instruction does.
    ends = {(end_line, end_column) for _, end_line, _, end_column in code.co_positions()}
    lambdas = []
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
            if first_line == code.co_firstlineno:
                return node
        elif isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno:
            lambdas.append(node)
    if not lambdas:
        raise OSError(f"Cannot hash {code.co_name}: its source code is not available.")
    return max(lambdas, key=lambda node: (node.body.end_lineno, node.body.end_col_offset) in ends)


def _serialize_syntax(node: Any) -> Any:
    """Convert a syntax tree to JSON values.

    Unlike `ast.dump`, this omits every empty field, so also those that a later Python adds.
    """
    if isinstance(node, list):
        return [_serialize_syntax(item) for item in node if not _is_docstring(item)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if not isinstance(node, ast.AST):
        return node
    children = {
        name: _serialize_syntax(child)
        for name, child in ast.iter_fields(node)
        if child and name not in _IGNORED_FIELDS
    }
    return [type(node).__name__, dict(sorted(children.items()))]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _get_free_variables(function: FunctionType, node: ast.AST) -> dict[str, Any]:
    """Get the global and enclosed variables that `function` reads, except modules and runners."""
    names = set()
    scopes = [symtable.symtable(ast.unparse(node), "<cell>", "exec")]
    while scopes:
        scope = scopes.pop()
        if scope.get_type() != symtable.SymbolTableType.ANNOTATION:
            scopes += scope.get_children()
            symbols = scope.get_symbols()
            names |= {s.get_name() for s in symbols if s.is_global() and s.is_referenced()}
    namespace = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    return {
        name: namespace[name]
        for name in sorted(names & namespace.keys())
        if not isinstance(namespace[name], ModuleType | Runner)
    }


def _format_call(instance: Any, parents: tuple[Any, ...]) -> str:
    """Format `instance` as the call that would construct it."""
    constructor: Any = type(instance)
    if isinstance(instance, partial):
        constructor, arguments = instance.func, dict(enumerate(instance.args)) | instance.keywords
    elif isinstance(instance, BaseEstimator):
        arguments = _drop_defaults(constructor, instance.get_params(deep=False), parents)
    elif is_dataclass(instance):
        values = {field.name: getattr(instance, field.name) for field in fields(instance)}
        arguments = _drop_defaults(constructor, values, parents)
    elif not (arguments := getattr(instance, "__dict__", {})) and " at 0x" not in repr(instance):
        return repr(instance)
    formatted = (
        f"{key}={describe_setting(value, parents)}"
        if isinstance(key, str)
        else str(describe_setting(value, parents))
        for key, value in arguments.items()
    )
    return f"{describe_setting(constructor, parents)}({', '.join(formatted)})"


def _drop_defaults(
    constructor: type, arguments: dict[str, Any], parents: tuple[Any, ...]
) -> dict[Any, Any]:
    """Omit the `arguments` that equal a package's defaults. A notebook's defaults may be edited."""
    if constructor.__module__ == "__main__":
        return arguments
    parameters = inspect.signature(constructor).parameters
    return {
        name: value
        for name, value in arguments.items()
        if name not in parameters
        or repr(describe_setting(value, parents))
        != repr(describe_setting(parameters[name].default))
    }


def _hash_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
