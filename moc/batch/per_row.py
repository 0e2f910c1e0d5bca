"""``PerRow``, and how a batch resolves options that differ from row to row."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set, Sized
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from moc.common.checks import listing
from moc.common.examples import EXPLAINER, examples_start_with

T = TypeVar("T")
U = TypeVar("U")


@examples_start_with(EXPLAINER)
class PerRow:
    """One target, ``Constraints`` or ``effort`` for each row of a batch.

    Parameters
    ----------
    values
        A sequence, matched by position; a Series, matched by index; or a function of the row,
        which gets it as a Series with all of its columns.

    Examples
    --------
    >>> more = moc.PerRow(lambda row: moc.Value(at_least=row.income - 2 * row.debt + 4))
    >>> explainer.explain_many(data, more).summary().status.unique().tolist()
    ['found']
    """

    def __init__(self, values: Any) -> None:
        is_listed = isinstance(values, Sequence | pd.Series | pd.Index | np.ndarray)
        if isinstance(values, str | bytes | Mapping) or not (is_listed or callable(values)):
            raise TypeError(
                "PerRow takes a sequence, a Series or a function of the row, "
                f"not {type(values).__name__}."
            )
        self._values = values

    def __repr__(self) -> str:
        size = "a function" if callable(self._values) else f"{len(self._values):,} values"
        return f"PerRow({size})"


def for_each_row(
    given: Any, rows: pd.DataFrame | None, option: str, check: Callable[[Any], T]
) -> list[T]:
    """Check an option, and return one value per row for a ``PerRow``, or else one for all rows.

    ``rows`` is None outside a batch.
    """
    where = f"{option}=PerRow(...)"
    if not isinstance(given, PerRow):
        if rows is None or not isinstance(given, list | pd.Series):
            return [check(given)]
        with _errors_with(after=f" For one per row, pass {where}."):
            return [check(given)]
    if rows is None:
        raise TypeError(
            f"{where} is for explain_many and advise_many, and for shared_actions and review. "
            "Give this row's own value."
        )
    # The key is a value's identity, so that rows which share a value share the work.
    checked: dict[int, T] = {}
    values = _values(given._values, rows, where)
    for label, value in zip(rows.index, values, strict=True):
        if id(value) not in checked:
            with _errors_with(before=f"{where}, row {label!r}: "):
                checked[id(value)] = check(value)
    return [checked[id(value)] for value in values]


def side_by_side(first: list[T], second: list[U]) -> list[tuple[T, U]]:
    """Pair up two results of ``for_each_row``. A list of one value serves every row."""
    if len(first) == 1:
        return [(first[0], each) for each in second]
    return list(zip(first, second * len(first) if len(second) == 1 else second, strict=True))


def carried_over(given: PerRow, made_for: pd.DataFrame, rows: pd.DataFrame, option: str) -> PerRow:
    """Adapt a ``PerRow`` that was given for the rows ``made_for`` to other rows.

    Values that were matched by position belong to the rows that they were given for, so they can
    serve only a subset of those.
    """
    values = given._values
    if callable(values) or isinstance(values, pd.Series) or rows.equals(made_for):
        return given
    if made_for.index.is_unique:
        positions = made_for.index.get_indexer(rows.index)
        if (positions >= 0).all() and rows.equals(made_for.iloc[positions]):
            return PerRow([values[position] for position in positions])
    raise ValueError(
        f"The actions were made with {option}=PerRow(...) as a list, which says nothing of other "
        f"rows. Pass {option}= for these, or make it a function of the row."
    )


def refuse_a_label_per_row(target: Any, rows: pd.DataFrame, classes: Sequence[Any] | None) -> None:
    """Raise if the target looks like one label for each row.

    Several labels mean "any of these", which such a user does not intend.
    """
    if isinstance(target, Set | Mapping) or not pd.api.types.is_list_like(target):
        return
    if not isinstance(target, Sized) or len(target) != len(rows) or len(rows) < 2:
        return
    labels = pd.Series(np.ravel(np.array(target, dtype=object)))
    distinct = set(labels.astype(str))
    allows_anything = bool(classes) and distinct >= {str(label) for label in classes or ()}
    if isinstance(target, pd.Series) or len(distinct) < len(labels) or allows_anything:
        raise ValueError(
            f"target has one entry for each of the {len(rows):,} rows, but several labels mean "
            '"any of these". For one per row, pass target=PerRow(...); for any of them, a set.'
        )


@contextmanager
def _errors_with(before: str = "", after: str = "") -> Iterator[None]:
    """Add text before and after the message of a ValueError or TypeError."""
    try:
        yield
    except (ValueError, TypeError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{before}{error}{after}") from error


def _values(values: Any, rows: pd.DataFrame, where: str) -> list[Any]:
    if callable(values):
        return [_called(values, row, where) for _, row in rows.astype(object).iterrows()]
    if isinstance(values, pd.Series) and not values.index.equals(rows.index):
        absent = rows.index[~rows.index.isin(values.index)]
        if len(absent) or not values.index.is_unique:
            fault = f"lacks {listing(absent)}" if len(absent) else "repeats labels"
            raise ValueError(
                f"{where} has an index that does not match the rows': it {fault}. "
                "To match by position, pass a list."
            )
        values = values.loc[rows.index]
    if len(values) != len(rows):
        raise ValueError(
            f"{where} has the wrong length: {len(values)} values for {len(rows)} rows. "
            "Give one each."
        )
    return list(values)


def _called(function: Callable[[pd.Series], Any], row: pd.Series, where: str) -> Any:
    try:
        return function(row)
    except Exception as error:
        raise ValueError(
            f"{where} raised {type(error).__name__} for row {row.name!r}: {error}. "
            "It gets one row, as a Series."
        ) from error
