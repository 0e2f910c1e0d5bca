"""The constraints that bound single features, and the cap on the number of changes."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from moc.common import rounding
from moc.common.arrays import MISSING, Floats, Mask
from moc.common.checks import number
from moc.data.bounds import Bounds
from moc.data.features import Feature
from moc.data.schema import Schema
from moc.problem.constraints.base import BoundConstraint, Constraint
from moc.problem.constraints.clauses import Clause

if TYPE_CHECKING:
    from moc.problem.space import Space


@dataclass(frozen=True)
class FeatureConstraint(BoundConstraint):
    """A constraint on one column.

    moc may have found that a column of numbers holds levels, such as codes or the dummies of a
    one-hot group. The user still means its numbers, so the constraint then bars each level that
    would put a wrong number into the column.
    """

    name: Hashable
    _needs_order: ClassVar[bool] = True
    """If not, it can bound a column of codes as it is, and needs numbers only for a dummy."""

    @property
    @abstractmethod
    def option(self) -> str:
        """The argument of ``Constraints`` that error messages name."""

    @abstractmethod
    def _bound_feature(self, bounds: Bounds, j: int) -> None:
        """Narrow the bounds of feature ``j``, which is this column."""

    @abstractmethod
    def _breaks(self, numbers: Floats, own: float) -> Mask:
        """Whether each number breaks the constraint, in a row whose own number is ``own``."""

    def bound(self, bounds: Bounds) -> None:
        j = bounds.schema.position(self.name, self.option)
        bounds.is_named[j] |= not isinstance(self, Unchanged)
        if (numbers := self._numbers_of_levels(bounds.schema)) is None:
            self._bound_feature(bounds, j)
            return
        cells = bounds.original.frame[self.name].to_numpy(float, na_value=np.nan)
        own = cells[0] if len(cells) else np.nan
        is_barred = self._breaks(np.append(numbers, own), own)
        bounds.barred_levels.setdefault(j, []).extend(np.flatnonzero(is_barred[:-1]).tolist())
        bounds.must_change[j] |= is_barred[-1]

    def meaning(self, bounds: Bounds) -> list[tuple[str, Any]]:
        is_on_levels = self._numbers_of_levels(bounds.schema) is not None
        return [("cells", clause.say()) for clause in self.describe() if is_on_levels]

    def _numbers_of_levels(self, schema: Schema) -> Floats | None:
        is_needed = self._needs_order or self.name in schema.inferred_dummies
        return schema.numbers_in(self.name) if is_needed else None

    def _require_order(self, schema: Schema, j: int) -> None:
        if not schema.is_ordered[j]:
            raise ValueError(
                f"{self.option}: the levels of {self.name!r} have no order. Restrict them with "
                f"levels=, or order them with Explainer(..., ordinal={{{self.name!r}: [...]}})."
            )

    def _number(self, value: Any) -> float:
        return number(value, f"A limit on {self.name!r}")


@dataclass(frozen=True)
class Unchanged(FeatureConstraint):
    """No action changes the feature. If the cause is ``fixed``, no consequence does either."""

    cause: Literal["fixed", "unlisted", "unfilled", "protected"]
    _needs_order = False

    @property
    def option(self) -> str:
        return self.cause

    def describe(self) -> list[Clause]:
        return [Clause(self.cause, (self.name,))]

    def _bound_feature(self, bounds: Bounds, j: int) -> None:
        bounds.is_actionable[j] = False
        bounds.is_fixed[j] |= self.cause == "fixed"
        # Only a link that the user gave may change who a person is.
        bounds.is_fixed[j] |= self.cause == "protected" and j in bounds.dataset.mechanism.formulas

    def _breaks(self, numbers: Floats, own: float) -> Mask:
        return (numbers != own) & ~np.isnan(numbers)


@dataclass(frozen=True)
class Range(FeatureConstraint):
    """The final value lies between two ends. An end that is None is left to the data."""

    low: Any
    high: Any
    option = "ranges"

    def describe(self) -> list[Clause]:
        ends = {"at_least": self.low, "at_most": self.high}
        return [Clause(kind, (self.name,), (end,)) for kind, end in ends.items() if end is not None]

    def parts(self, bounds: Bounds) -> Sequence[Constraint]:
        sides = replace(self, high=None), replace(self, low=None)
        return [side for side in sides if side.describe()]

    def meaning(self, bounds: Bounds) -> list[tuple[str, Any]]:
        j = bounds.schema.position(self.name, self.option)
        if self._numbers_of_levels(bounds.schema) is not None or not self.describe():
            return super().meaning(bounds)
        return [("ranges", (j, self._ends(bounds.schema.features[j])))]

    def _ends(self, feature: Feature) -> tuple[float | None, float | None]:
        """The ends as they were given, encoded."""
        low, high = _encode_end(self.low, feature, min), _encode_end(self.high, feature, max)
        if low is not None and high is not None and low > high:
            raise ValueError(
                f"ranges[{self.name!r}] is ({self.low!r}, {self.high!r}). "
                "Put the lower bound first."
            )
        low, high = (end and rounding.as_stored(end, feature.storage) for end in (low, high))
        return low, high

    def _bound_feature(self, bounds: Bounds, j: int) -> None:
        self._require_order(bounds.schema, j)
        feature, x = bounds.schema.features[j], bounds.original.x[j]
        low, high = self._ends(feature)
        if feature.is_number:
            low = low and min(low, rounding.as_meant(self.low, feature.step, feature.storage))
            high = high and max(high, rounding.as_meant(self.high, feature.step, feature.storage))
        bounds.ranges[j] = low, high
        if x != MISSING:
            shown = feature.value(x) if feature.is_number else x
            bounds.must_change[j] |= low is not None and max(x, shown) < low
            bounds.must_change[j] |= high is not None and min(x, shown) > high

    def _breaks(self, numbers: Floats, own: float) -> Mask:
        low = -np.inf if self.low is None else self._number(self.low)
        high = np.inf if self.high is None else self._number(self.high)
        return (numbers < rounding.as_meant(low)) | (numbers > rounding.as_meant(high))


@dataclass(frozen=True)
class Levels(FeatureConstraint):
    """The final value is one of those listed."""

    allowed: tuple[Any, ...]
    option = "levels"
    _needs_order = False

    def describe(self) -> list[Clause]:
        return [Clause("levels", (self.name,), self.allowed)]

    def _bound_feature(self, bounds: Bounds, j: int) -> None:
        feature, name = bounds.schema.features[j], self.name
        codes = np.unique([feature.encode_value(level, self.option) for level in self.allowed])
        if np.dtype(feature.storage).kind != "f" and (codes != np.rint(codes)).any():
            raise ValueError(
                f"{self.option}: {name!r} holds whole numbers only, not {self.allowed}."
            )
        if wrong := [level for level in self.allowed if level in feature.sentinels]:
            raise ValueError(
                f"{self.option}: {wrong[0]!r} is a sentinel of {name!r}, which is never set. To "
                f"use it, pass sentinels={{{name!r}: []}} to Explainer."
            )
        codes, own = rounding.stored(codes, feature.storage), bounds.original.x[j]
        is_own = [rounding.as_meant(code) == own for code in codes.tolist()]
        bounds.levels[j] = np.where(is_own, own, codes)
        bounds.must_change[j] |= bounds.original.x[j] not in bounds.levels[j]

    def _breaks(self, numbers: Floats, own: float) -> Mask:
        return ~np.isin(numbers, [self._number(level) for level in self.allowed])


@dataclass(frozen=True)
class SwitchTo(Levels):
    """The final value is the row's own, or one of those listed."""

    option = "switch_to"

    def describe(self) -> list[Clause]:
        return [Clause("switch_to", (self.name,), self.allowed)]

    def meaning(self, bounds: Bounds) -> list[tuple[str, Any]]:
        return [*super().meaning(bounds), ("switch_to", bounds.schema.position(self.name, ""))]

    def _bound_feature(self, bounds: Bounds, j: int) -> None:
        must_change = bounds.must_change[j]
        super()._bound_feature(bounds, j)
        bounds.must_change[j] = must_change

    def _breaks(self, numbers: Floats, own: float) -> Mask:
        return super()._breaks(numbers, own) & (numbers != own) & ~np.isnan(numbers)


@dataclass(frozen=True)
class Direction(FeatureConstraint):
    """The final value is no lower than the row's own if the sign is 1, and no higher if -1."""

    sign: int

    @property
    def option(self) -> str:
        return "increase" if self.sign > 0 else "decrease"

    def describe(self) -> list[Clause]:
        return [Clause(self.option, (self.name,))]

    def _bound_feature(self, bounds: Bounds, j: int) -> None:
        self._require_order(bounds.schema, j)
        bounds.direction[j] = self.sign

    def _breaks(self, numbers: Floats, own: float) -> Mask:
        return (numbers - own) * self.sign < 0


@dataclass(frozen=True)
class MaxShift(FeatureConstraint):
    """An action moves the feature by at most a size, or a percentage such as "30%" of its value.

    A missing value stays missing.
    """

    size: float | str
    option = "max_shift"

    def describe(self) -> list[Clause]:
        kind = "max_percent" if isinstance(self.size, str) else "max_shift"
        return [Clause(kind, (self.name,), size=self._amount)]

    def meaning(self, bounds: Bounds) -> list[tuple[str, Any]]:
        j = bounds.schema.position(self.name, self.option)
        return super().meaning(bounds) or [("max_shift", (j, self.size))]

    def parts(self, bounds: Bounds) -> Sequence[Constraint]:
        """If the value is missing, what stands in the way is that it stays so."""
        return [] if bounds.is_unfilled[bounds.schema.position(self.name, self.option)] else [self]

    @property
    def _amount(self) -> float:
        return float(self.size.removesuffix("%")) if isinstance(self.size, str) else self.size

    def _bound_feature(self, bounds: Bounds, j: int) -> None:
        feature, x, size = bounds.schema.features[j], float(bounds.original.x[j]), self._amount
        _refuse_derived(bounds, j, self.option)
        if isinstance(self.size, str) and not feature.is_number:
            raise ValueError(
                f"max_shift[{self.name!r}] is {self.size!r}, but {self.name!r} has levels, and a "
                "percentage needs a number. Restrict them with levels=, or give an ordered one a "
                "number of ranks."
            )
        self._require_order(bounds.schema, j)
        if x == MISSING and len(bounds.original.frame):  # No fill is known to be a small move.
            bounds.is_unfilled[j], bounds.is_actionable[j] = bounds.is_actionable[j], False
            bounds.is_fixed[j] |= j in bounds.dataset.mechanism.formulas
        elif x != MISSING:
            size = max(size, rounding.as_meant(size))
            if isinstance(self.size, str):
                size = rounding.percent_of(x, size, feature.storage)
            low, high = (rounding.shifted(x, shift, feature.storage) for shift in (-size, size))
            bounds.action_ranges[j] = low, high

    def _breaks(self, numbers: Floats, own: float) -> Mask:
        size = self._amount * abs(own) / 100 if isinstance(self.size, str) else self._amount
        return (abs(numbers - own) > size) | (np.isnan(own) & ~np.isnan(numbers))


class ManyUnchanged(BoundConstraint):
    """A constraint whose ``parts`` each keep one feature unchanged."""

    def bound(self, bounds: Bounds) -> None:
        for part in self.parts(bounds):
            part.bound(bounds)

    def meaning(self, bounds: Bounds) -> list[tuple[str, Any]]:
        return [pair for part in self.parts(bounds) for pair in part.meaning(bounds)]


@dataclass(frozen=True)
class Fixed(ManyUnchanged):
    """These features never change."""

    names: tuple[Hashable, ...]

    def describe(self) -> list[Clause]:
        return [Clause("fixed", (name,)) for name in self.names]

    def parts(self, bounds: Bounds) -> Sequence[Constraint]:
        return [Unchanged(name, "fixed") for name in self.names if name not in bounds.schema.held]

    def bound(self, bounds: Bounds) -> None:
        super().bound(bounds)
        for group in _groups_named_by_dummies(self.names, bounds.schema):
            if set(group.columns) <= set(self.names):
                Unchanged(group.name, "fixed").bound(bounds)


@dataclass(frozen=True)
class Only(ManyUnchanged):
    """Only these features may be acted on."""

    names: tuple[Hashable, ...]

    def describe(self) -> list[Clause]:
        return [Clause("only" if self.names else "nothing", self.names)]

    def parts(self, bounds: Bounds) -> Sequence[Constraint]:
        schema, is_unlisted = bounds.schema, ~bounds.is_fixed
        for name in self.names:
            _refuse_derived(bounds, j := schema.position(name, "only"), "only")
            is_unlisted[j] = False
        unlisted = [schema.names[j] for j in np.flatnonzero(is_unlisted)]
        for group in _groups_named_by_dummies(self.names, schema):
            if group.name not in self.names:
                unlisted += [dummy for dummy in group.columns if dummy not in self.names]
        return [Unchanged(name, "unlisted") for name in unlisted]

    def bound(self, bounds: Bounds) -> None:
        super().bound(bounds)
        bounds.is_named[[bounds.schema.position(name, "only") for name in self.names]] = True


@dataclass(frozen=True)
class Protected(ManyUnchanged):
    """No action changes a protected feature, unless a constraint before this one names it."""

    also: tuple[int, ...] = ()  # the positions of those that the schema does not recognise
    is_stated = False

    def describe(self) -> list[Clause]:
        return [Clause.text("protected features stay as they are")]

    def parts(self, bounds: Bounds) -> Sequence[Constraint]:
        is_protected = bounds.schema.is_protected.copy()
        is_protected[list(self.also)] = True
        is_kept = is_protected & ~bounds.is_named
        return [Unchanged(bounds.schema.names[j], "protected") for j in np.flatnonzero(is_kept)]


@dataclass(frozen=True)
class NoFill(ManyUnchanged):
    """A missing value stays missing, unless ``ranges`` or ``levels`` names its feature.

    It looks at the bounds that the other constraints have set, so it comes after them.
    """

    is_stated = False

    def describe(self) -> list[Clause]:
        return [Clause.text("missing values stay missing")]

    def parts(self, bounds: Bounds) -> Sequence[Constraint]:
        names = bounds.schema.names
        return [Unchanged(names[j], "unfilled") for j in np.flatnonzero(bounds.is_unfilled)]

    def bound(self, bounds: Bounds) -> None:
        is_missing = bounds.original.x == MISSING
        is_missing[list(bounds.ranges)] = False
        bounds.is_unfilled |= is_missing & bounds.is_actionable & ~bounds.must_change
        super().bound(bounds)


@dataclass(frozen=True)
class MaxChanges(BoundConstraint):
    """At most so many features are acted on at once."""

    most: int

    def describe(self) -> list[Clause]:
        return [Clause("max_changes", size=self.most)]

    def bound(self, bounds: Bounds) -> None:
        bounds.max_changes = min(self.most, bounds.max_changes or self.most)

    def repair(self, space: Space, actions: Floats, priority: Floats) -> None:
        """Undo the changes of lowest priority, but never a forced one."""
        changed = actions != space.x
        if len(over := np.flatnonzero(changed.sum(axis=1) > self.most)):
            claim = np.where(space.grid.forced, np.inf, np.where(changed[over], priority[over], -1))
            dropped = np.argsort(-claim, axis=1, kind="stable")[:, self.most :]
            actions[over[:, None], dropped] = space.x[dropped]


def _encode_end(end: Any, feature: Feature, wider: Callable[..., float]) -> float | None:
    """A float32's 0.3 means both its own value and the decimal 0.3, so the wider one counts."""
    if end is None:
        return None
    is_narrow = feature.is_number and isinstance(end, np.floating)
    readings = [end, float(str(end))] if is_narrow else [end]
    return wider(feature.encode_value(reading, "ranges") for reading in readings)


def _refuse_derived(bounds: Bounds, j: int, option: str) -> None:
    mechanism = bounds.dataset.mechanism
    if mechanism.is_derived[j] and j not in mechanism.formulas:
        raise ValueError(
            f"{option}: {bounds.schema.names[j]!r} is derived, so it cannot be acted on. "
            "Name the features that it is computed from, or bound it in ranges."
        )


def _groups_named_by_dummies(names: Iterable[Hashable], schema: Schema) -> list[Feature]:
    dummies = schema.inferred_dummies
    return [schema.features[j] for j in sorted({dummies[n] for n in names if n in dummies})]
