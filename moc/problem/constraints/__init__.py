"""The public ``Constraints``, which turns its arguments into a list of ``Constraint`` objects."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from moc.common.checks import (
    Names,
    as_dict,
    as_tuple,
    listing,
    non_negative,
    spellchecked,
    whole_number,
)
from moc.data.dataset import Dataset
from moc.data.original import Original
from moc.problem.constraints.base import Constraint, bounds_of
from moc.problem.constraints.bounding import (
    Direction,
    Fixed,
    Levels,
    MaxChanges,
    MaxShift,
    Only,
    Range,
    SwitchTo,
)
from moc.problem.constraints.joint import Rule, Together
from moc.problem.constraints.linear import Linear, LinearConstraints

Predicate: TypeAlias = Callable[[pd.DataFrame], Any]


@spellchecked
class Constraints:
    """Limits that every returned row keeps. One object serves any number of rows.

    Parameters
    ----------
    fixed
        Features that never change.
    only
        The features that may be acted on. Others can still change as a consequence.
    ranges
        ``{feature: (low, high)}``, where ``None`` leaves that side to the data's range.
        A row that starts outside is moved inside.
    levels
        ``{feature: [allowed values]}``. A row that has another value is moved to one of them.
    switch_to
        ``{feature: [new values]}``. The feature may take one of them, or stay as it is.
    increase, decrease
        Numbers or ordered levels that may move only that way from the row's value.
    max_shift
        ``{feature: size}``: how far an action may move a number, or how many ranks a level.
        A size such as ``"30%"`` is relative to the row's own value. A missing value stays missing.
    max_changes
        The most features that may be acted on at once.
    together
        Groups of features that change only to combinations found in the data.
    linear
        ``Linear`` bounds on weighted sums of features.
    require
        Functions from a pandas frame to one boolean per row. Give ``{description: function}``
        to choose how results describe them.

    Examples
    --------
    >>> import moc
    >>> moc.Constraints(fixed="Age", decrease=["Amount"], max_changes=3).describe()
    ['Age is fixed', 'Amount may only decrease', 'at most 3 changes']
    """

    def __init__(
        self,
        *,
        fixed: Names = (),
        only: Names | None = None,
        ranges: Mapping[Any, tuple[Any, Any]] | None = None,
        levels: Mapping[Any, Any] | None = None,
        switch_to: Mapping[Any, Any] | None = None,
        increase: Names = (),
        decrease: Names = (),
        max_shift: Mapping[Any, float | str] | None = None,
        max_changes: int | None = None,
        together: Iterable[Names] = (),
        linear: Linear | Iterable[Linear] = (),
        require: Predicate | Iterable[Predicate] | Mapping[str, Predicate] = (),
    ) -> None:
        fixed, increase, decrease = as_tuple(fixed), as_tuple(increase), as_tuple(decrease)
        only = None if only is None else as_tuple(only)
        ranges = as_dict(ranges, "ranges", '{"amount": (500, None)}')
        levels = as_dict(levels, "levels", '{"home": ["rent"]}')
        switch_to = as_dict(switch_to, "switch_to", '{"home": ["rent"]}')
        max_shift = as_dict(max_shift, "max_shift", '{"income": 20}')
        _reject_overlap(increase, decrease, "increase and decrease. Keep one, or use fixed.")
        _reject_overlap(only or (), fixed, "fixed and only. Keep one.")
        _reject_overlap(levels, list(switch_to), "levels and switch_to. Keep one.")
        self._items: tuple[Constraint, ...] = (
            *([Fixed(fixed)] if fixed else []),
            *([] if only is None else [Only(only)]),
            *(Range(name, *_pair(name, ends)) for name, ends in ranges.items()),
            *(Levels(name, _allowed(name, each, "levels")) for name, each in levels.items()),
            *(SwitchTo(name, _allowed(name, new, "switch_to")) for name, new in switch_to.items()),
            *(Direction(name, 1) for name in increase),
            *(Direction(name, -1) for name in decrease),
            *(MaxShift(name, _size(name, size)) for name, size in max_shift.items()),
            *(
                []
                if max_changes is None
                else [MaxChanges(whole_number(max_changes, "max_changes"))]
            ),
            *(Together(group) for group in _groups(together)),
            *_as_one(as_tuple(linear)),
            *(Rule(*described) for described in _described_rules(require).items()),
        )

    def describe(self) -> list[str]:
        """Each constraint in words.

        Returns
        -------
        list of str

        Examples
        --------
        >>> import moc
        >>> moc.Constraints(ranges={"Amount": (0.7 * 1300, None)}).describe()
        ['Amount is at least 910']
        """
        return [clause.say() for constraint in self._items for clause in constraint.describe()]

    def __repr__(self) -> str:
        return f"Constraints({'; '.join(self.describe())})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Constraints) or len(self._items) != len(other._items):
            return False
        return all(constraint in other._items for constraint in self._items)


def checked_constraints(given: Any, dataset: Dataset) -> tuple[Constraint, ...]:
    """The user's constraints as a list. A mistake that concerns every row is raised here."""
    if not isinstance(given, Constraints | None):
        raise TypeError(f"constraints must be a moc.Constraints(...), not {type(given).__name__}.")
    constraints = given._items if given else ()
    bounds_of(constraints, Original.blank(dataset.schema), dataset)
    return constraints


def _reject_overlap(first: Iterable[Hashable], second: Sequence[Hashable], options: str) -> None:
    if both := [name for name in first if name in second]:
        raise ValueError(f"{listing(both)} is in both {options}")


def _allowed(name: Hashable, levels: Any, option: str) -> tuple[Any, ...]:
    if not (allowed := as_tuple(levels)):
        raise ValueError(f"{option} allows nothing for {name!r}. List at least one.")
    return allowed


def _size(name: Hashable, size: Any) -> float | str:
    """A number, or a percentage. Equal percentages get the same spelling."""
    if not isinstance(size, str):
        return non_negative(size, f"max_shift[{name!r}]")
    if not (found := re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*%\s*", size)):
        raise ValueError(
            f'max_shift[{name!r}] must be a number, or a percentage such as "30%", not {size!r}.'
        )
    return f"{np.format_float_positional(float(found[1]), trim='-')}%"


def _pair(name: Hashable, bounds: Any) -> tuple[Any, ...]:
    if len(pair := as_tuple(bounds)) != 2:
        raise ValueError(f"ranges[{name!r}] must be a pair (low, high), not {bounds!r}.")
    return pair


def _groups(together: Any) -> tuple[tuple[Hashable, ...], ...]:
    groups = tuple(as_tuple(group) for group in as_tuple(together))
    if groups and all(len(group) == 1 for group in groups):
        groups = (tuple(name for (name,) in groups),)  # The outer list was left out.
    for group in groups:
        if len(set(group)) < 2:
            raise ValueError(
                f'together needs groups of two or more, such as [("city", "region")], not {group}.'
            )
    return groups


def _as_one(linears: tuple[Any, ...]) -> list[LinearConstraints]:
    for each in linears:
        if not isinstance(each, Linear):
            raise TypeError(
                f'linear takes bounds such as moc.Linear(["a", "b"], at_most=9), not {each!r}.'
            )
    return [LinearConstraints(linears)] if linears else []


def _described_rules(require: Any) -> dict[str, Predicate]:
    if isinstance(require, Mapping):
        rules = {str(description): rule for description, rule in require.items()}
    else:
        rules = {}
        for count, rule in enumerate(as_tuple(require), start=1):
            name = getattr(rule, "__name__", "")
            rules[f"rule {count} ({name})" if name.isidentifier() else f"rule {count}"] = rule
    for rule in rules.values():
        if not callable(rule):
            raise TypeError(
                f"require takes functions such as lambda d: d.tenure <= d.age, not {rule!r}."
            )
    return rules
