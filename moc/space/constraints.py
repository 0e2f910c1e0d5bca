"""What the user allows a counterfactual to do."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from numbers import Integral, Real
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
from moc.space.clauses import Clause

Rule: TypeAlias = Callable[[pd.DataFrame], Any]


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
    increase, decrease
        Numbers or ordered levels that may move only that way from the row's value.
    max_shift
        ``{feature: size}``: how far an action may move a number, or how many ranks a level.
        A size such as ``"30%"`` is relative to the row's own value.
    max_changes
        The most features that may be acted on at once.
    together
        Groups of features that change only to combinations found in the data.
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
        increase: Names = (),
        decrease: Names = (),
        max_shift: Mapping[Any, float | str] | None = None,
        max_changes: int | None = None,
        together: Iterable[Names] = (),
        require: Rule | Iterable[Rule] | Mapping[str, Rule] = (),
    ) -> None:
        self.fixed = as_tuple(fixed)
        self.only = None if only is None else as_tuple(only)
        self.ranges = {
            name: _pair(name, bounds)
            for name, bounds in as_dict(ranges, "ranges", '{"amount": (500, None)}').items()
        }
        self.levels = {
            name: as_tuple(allowed)
            for name, allowed in as_dict(levels, "levels", '{"home": ["rent"]}').items()
        }
        self.increase = as_tuple(increase)
        self.decrease = as_tuple(decrease)
        self.max_shift = {
            name: _size(name, size)
            for name, size in as_dict(max_shift, "max_shift", '{"income": 20}').items()
        }
        self.max_changes = None if max_changes is None else whole_number(max_changes, "max_changes")
        self.together = _groups(together)
        self.require = _described_rules(require)
        self._reject_contradictions()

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
        return [clause.say() for clause in clauses_of(self)]

    def __repr__(self) -> str:
        return f"Constraints({'; '.join(self.describe())})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constraints) and vars(self) == vars(other)

    def _reject_contradictions(self) -> None:
        if both := [name for name in self.increase if name in self.decrease]:
            raise ValueError(
                f"{listing(both)} is in both increase and decrease. Keep one, or use fixed."
            )
        if both := [name for name in self.only or () if name in self.fixed]:
            raise ValueError(f"{listing(both)} is in both fixed and only. Keep one.")
        if empty := [name for name, allowed in self.levels.items() if not allowed]:
            raise ValueError(f"levels allows nothing for {listing(empty)}. List at least one.")


def clauses_of(given: Constraints) -> list[Clause]:
    said = [Clause("fixed", (name,)) for name in given.fixed]
    if given.only is not None:
        said.append(Clause("only" if given.only else "nothing", given.only))
    for name, bounds in given.ranges.items():
        sides = zip(("at_least", "at_most"), bounds, strict=True)
        said += [
            Clause(side, (name,), (_plain(bound),)) for side, bound in sides if bound is not None
        ]
    said += [
        Clause("levels", (name,), tuple(map(_plain, allowed)))
        for name, allowed in given.levels.items()
    ]
    said += [Clause("increase", (name,)) for name in given.increase]
    said += [Clause("decrease", (name,)) for name in given.decrease]
    said += [
        Clause("max_percent", (name,), size=percent_in(size))
        if isinstance(size, str)
        else Clause("max_shift", (name,), size=size)
        for name, size in given.max_shift.items()
    ]
    if given.max_changes is not None:
        said.append(Clause("max_changes", size=given.max_changes))
    said += [Clause("together", group) for group in given.together]
    return said + [Clause("text", values=(f"{rule} holds",)) for rule in given.require]


def percent_in(size: str) -> float:
    return float(size.removesuffix("%"))


def _size(name: Hashable, size: Any) -> float | str:
    """A number, or a percentage in its one spelling."""
    if not isinstance(size, str):
        return non_negative(size, f"max_shift[{name!r}]")
    if not (found := re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*%\s*", size)):
        raise ValueError(
            f'max_shift[{name!r}] must be a number, or a percentage such as "30%", not {size!r}.'
        )
    return f"{np.format_float_positional(float(found[1]), trim='-')}%"


def _plain(value: Any) -> Any:
    """Any kind of fraction as the float that it reads as, which can be worded and stored."""
    if isinstance(value, Real) and not isinstance(value, Integral):
        return float(str(value) if isinstance(value, np.floating) else value)
    return value


def _pair(name: Hashable, bounds: Any) -> tuple[Any, ...]:
    if len(pair := as_tuple(bounds)) != 2:
        raise ValueError(f"ranges[{name!r}] must be a pair (low, high), not {bounds!r}.")
    return pair


def _groups(together: Any) -> tuple[tuple[Hashable, ...], ...]:
    groups = tuple(as_tuple(group) for group in as_tuple(together))
    if groups and all(len(group) == 1 for group in groups):
        groups = (tuple(name for (name,) in groups),)  # one group, given without the outer list
    for group in groups:
        if len(set(group)) < 2:
            raise ValueError(
                f'together needs groups of two or more, such as [("city", "region")], not {group}.'
            )
    return groups


def _described_rules(require: Any) -> dict[str, Rule]:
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
