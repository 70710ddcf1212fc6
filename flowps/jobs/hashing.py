"""Hash Python values by their pickled content."""

import pickle
from collections.abc import Callable
from types import CodeType, FunctionType, MethodType, SimpleNamespace
from typing import Any

from xxhash import xxh3_128


def hash_value(value: Any, substitute: Callable[[Any], Any]) -> str:
    """Hash `value`, in which each part is replaced by ``substitute(part)`` unless that is None.

    Unlike `joblib.hash`, this lets the caller inspect every function and class, and reuse the
    digest of an array that many jobs share. It raises whatever pickling raises.
    """
    digest = xxh3_128()
    pickler = _SubstitutingPickler(SimpleNamespace(write=digest.update), protocol=5)
    pickler.substitute = substitute
    pickler.fast = True  # no memo, so equal values hash equally whether or not they are identical
    pickler.dump(value)
    return digest.hexdigest()


class _SubstitutingPickler(pickle.Pickler):
    substitute: Callable[[Any], Any]

    def persistent_id(self, value: Any) -> Any:
        if type(value) in (str, bytes, int, float, tuple):
            return None
        return self.substitute(value) or _describe_builtin(value, self.substitute)


def _describe_builtin(value: Any, substitute: Callable[[Any], Any]) -> Any:
    """Describe the types that pickle rejects, stores by name only, or stores in arbitrary order."""
    if type(value) in (set, frozenset):
        return "set", sorted(hash_value(item, substitute) for item in value)
    if type(value) is MethodType:
        return value.__func__, value.__self__
    if type(value) is FunctionType:
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__code__, value.__defaults__, value.__kwdefaults__, closure
    if type(value) is CodeType:
        names = value.co_names, value.co_varnames  # no line numbers, which a comment changes
        return value.co_code, value.co_exceptiontable, repr(names), value.co_consts
    return None
