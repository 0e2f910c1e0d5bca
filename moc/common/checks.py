"""Checks on arguments, with errors that name the mistake and what would work."""

import difflib
import functools
import inspect
import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, TypeAlias, TypeVar

import numpy as np

from moc.common.arrays import Ints

Class = TypeVar("Class", bound=type)
Names: TypeAlias = Hashable | Iterable[Hashable]
"""One column's name, or several."""


def listing(items: Iterable[Any], most: int = 12) -> str:
    """The items as readable text, cut short when there are many."""
    items = list(items)
    shown = ", ".join(repr(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def suggestion(name: Any, known: Iterable[Any]) -> str:
    """A sentence that offers the nearest of the known names, or lists them."""
    known = list(known)
    by_spelling = {str(option).casefold(): option for option in known}
    nearest = difflib.get_close_matches(str(name).casefold(), by_spelling, n=1)
    guess = f"Did you mean {by_spelling[nearest[0]]!r}? " if nearest else ""
    return f"{guess}Choose from {listing(known)}."


def require_known(name: Any, known: Iterable[Any], what: str, where: str) -> None:
    known = list(known)
    if name not in known:
        raise ValueError(f"{where}: unknown {what} {name!r}. {suggestion(name, known)}")


def as_tuple(value: Any) -> tuple[Any, ...]:
    """A collection as a tuple. A single item stands for a collection of one."""
    if value is None:
        return ()
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        return (value,)
    # A set's order differs between processes, and results must not.
    return tuple(sorted(value, key=repr) if isinstance(value, set | frozenset) else value)


def as_dict(value: Any, name: str, example: str) -> dict[Hashable, Any]:
    if value is None:
        return {}
    if not isinstance(value, Mapping) and not hasattr(value, "items"):
        raise TypeError(f"{name} must be a dict such as {example}, not {value!r}.")
    return dict(value.items())


def as_positions(key: Any, n: int, hint: str) -> Ints:
    """The positions that a mask, a slice or some positions pick out of ``n``."""
    if isinstance(key, slice):
        return np.arange(n)[key]
    key = np.atleast_1d(key)
    if key.size and key.dtype.kind not in "biu":
        raise TypeError(f"Index by a mask, a slice or positions. {hint}")
    return np.arange(n)[key if key.size else key.astype(int)]


def whole_number(value: Any, name: str, *, at_least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < at_least:
        raise ValueError(f"{name} must be a whole number of at least {at_least}, not {value!r}.")
    return int(value)


def number(value: Any, name: str) -> float:
    if not isinstance(value, Real) or math.isnan(value):
        raise ValueError(f"{name} must be a number, not {value!r}.")
    return float(value)


def non_negative(value: Any, name: str) -> float:
    if not 0 <= number(value, name) < math.inf:
        raise ValueError(f"{name} must be a finite number, zero or more, not {value!r}.")
    return float(value)


def as_seed(random_state: int | None) -> int:
    """The seed for a ``random_state``. None draws a fresh seed, which the result then records."""
    if random_state is None:
        return int(np.random.default_rng().integers(2**32))
    return whole_number(random_state, "random_state", at_least=0)


def spellchecked(cls: Class) -> Class:
    """Make the public methods of a class answer a misspelt option with the nearest name."""
    for name, member in list(vars(cls).items()):
        if inspect.isfunction(member) and (name == "__init__" or not name.startswith("_")):
            setattr(cls, name, _spellchecked(member, cls.__name__ if name == "__init__" else name))
    return cls


def _spellchecked(method: Callable[..., Any], title: str) -> Callable[..., Any]:
    options = list(inspect.signature(method).parameters)[1:]

    @functools.wraps(method)
    def checked(*args: Any, **kwargs: Any) -> Any:
        for name in kwargs:
            if name not in options:
                raise TypeError(f"{title}() has no option {name!r}. {suggestion(name, options)}")
        return method(*args, **kwargs)

    return checked if options else method
