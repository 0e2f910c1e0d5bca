"""Constraints checked against the data and put into encoded terms, before any row is known."""

import math
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from moc.common.arrays import Floats, Mask
from moc.common.checks import number
from moc.data.consequences import Mechanism
from moc.data.features import Feature
from moc.data.rounding import as_stored, stored
from moc.data.schema import Schema
from moc.space.cells import cell_limits
from moc.space.constraints import Constraints


class EncodedConstraints:
    """Masks have one entry per feature, and dicts are keyed by a feature's position."""

    def __init__(
        self,
        constraints: Constraints | None,
        schema: Schema,
        combinations: Callable[[tuple[int, ...]], Floats],
        mechanism: Mechanism,
    ) -> None:
        """``combinations`` gives those that the data has of some features."""
        if not isinstance(constraints, Constraints | None):
            raise TypeError(
                f"constraints must be a moc.Constraints(...), not {type(constraints).__name__}."
            )
        self.given = given = constraints or Constraints()
        self.schema, self.is_child, derived = schema, mechanism.is_child, mechanism.is_derived

        self.on_cells, dummies = cell_limits(given, schema), schema.inferred_dummies
        apart = {limit.clause.features[0] for limit in self.on_cells}
        fixed = [name for name in given.fixed if name not in schema.held and name not in dummies]
        self.fixed = self._mask(fixed, "fixed")
        for j in {dummies[name] for name in given.fixed if name in dummies}:
            self.fixed[j] |= set(schema.features[j].columns) <= set(given.fixed)
        self.actionable = ~self.fixed & ~derived
        for where, names in (("only", given.only or ()), ("max_shift", given.max_shift)):
            if (wrong := self._mask(names, where) & derived).any():
                raise ValueError(
                    f"{where}: {schema.names[int(wrong.argmax())]!r} is derived, so it cannot be "
                    "acted on. Name the features that it is computed from, or bound it in ranges."
                )
        if given.only is not None:
            self.actionable &= self._mask(given.only, "only")
        self.increase = self._mask([n for n in given.increase if n not in apart], "increase", True)
        self.decrease = self._mask([n for n in given.decrease if n not in apart], "decrease", True)
        self.max_changes = given.max_changes or len(schema.features)
        self.max_shift = dict(
            self._max_shift(*i) for i in given.max_shift.items() if i[0] not in apart
        )
        self.ranges = dict(self._range(n, *b) for n, b in given.ranges.items() if n not in apart)
        self.levels = dict(self._levels(*i) for i in given.levels.items() if i[0] not in dummies)
        groups = [np.flatnonzero(self._mask(group, "together")) for group in given.together]
        self.together = [(group, combinations(tuple(group.tolist()))) for group in groups]

    def _position(self, name: Hashable, where: str, ordered: bool = False) -> int:
        position = self.schema.position(name, where)
        if ordered and not self.schema.is_ordered[position]:
            raise ValueError(
                f"{where}: the levels of {name!r} have no order. Restrict them with levels=, "
                f"or order them with Explainer(..., ordinal={{{name!r}: [...]}})."
            )
        return position

    def _mask(self, names: Iterable[Hashable], where: str, ordered: bool = False) -> Mask:
        mask = np.zeros(len(self.schema.features), dtype=bool)
        mask[[self._position(name, where, ordered) for name in names]] = True
        return mask

    def _max_shift(self, name: Hashable, size: float | str) -> tuple[int, float | str]:
        position = self.schema.position(name, "max_shift")
        if isinstance(size, str) and not self.schema.is_number[position]:
            raise ValueError(
                f"max_shift[{name!r}] is {size!r}, but {name!r} has levels, and a percentage needs "
                "a number. Restrict them with levels=, or give an ordered one a number of ranks."
            )
        return self._position(name, "max_shift", ordered=True), size

    def _range(self, name: Hashable, low: Any, high: Any) -> tuple[int, list[float | None]]:
        position = self._position(name, "ranges", ordered=True)
        feature = self.schema.features[position]
        first, last = bounds = [
            None
            if b is None
            else wider(encode_value(feature, v, "ranges") for v in _readings(b, feature))
            for b, wider in ((low, min), (high, max))
        ]
        if first is not None and last is not None and first > last:
            raise ValueError(f"ranges[{name!r}] is ({low!r}, {high!r}). Put the lower bound first.")
        return position, [None if b is None else as_stored(b, feature.storage) for b in bounds]

    def _levels(self, name: Hashable, allowed: tuple[Any, ...]) -> tuple[int, Floats]:
        position = self._position(name, "levels")
        feature = self.schema.features[position]
        codes = np.unique([encode_value(feature, level, "levels") for level in allowed])
        if np.dtype(feature.storage).kind != "f" and (codes != np.rint(codes)).any():
            raise ValueError(f"levels: {name!r} holds whole numbers only, not {allowed}.")
        if wrong := [level for level in allowed if level in feature.sentinels]:
            raise ValueError(f"levels: {wrong[0]!r} is a sentinel of {name!r}, which is never set.")
        return position, stored(codes, feature.storage)


def _readings(bound: Any, feature: Feature) -> list[Any]:
    """A float32's 0.3 stands for its own value, and for the decimal that it reads as."""
    is_narrow = feature.is_number and isinstance(bound, np.floating)
    return [bound, float(str(bound))] if is_narrow else [bound]


def encode_value(feature: Feature, value: Any, where: str) -> float:
    if not feature.is_number:
        return float(feature.code(value, where))
    encoded = number(value, f"Each value in {where}[{feature.name!r}]")
    if isinstance(value, int) and encoded != value:
        raise ValueError(
            f"{where}[{feature.name!r}]: {value} has more digits than a float holds. "
            f"Use {int(encoded)} or {int(math.nextafter(encoded, value * 2))}."
        )
    return encoded
