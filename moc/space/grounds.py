"""What limited a search besides the user's constraints: all that a verdict of "none" rests on."""

from collections.abc import Iterator

import numpy as np

from moc.common.numerals import without_noise
from moc.data.features import NO_DUMMY, Feature
from moc.data.rounding import as_stored, as_typed
from moc.space.clauses import Clause
from moc.space.space import Space


def grounds_of(space: Space) -> Iterator[Clause]:
    constraints, schema = space.constraints, space.original.schema
    for j in np.flatnonzero(constraints.actionable).tolist():
        if j not in constraints.levels:
            yield from _of_an_action(space, j)
    for j in np.flatnonzero(constraints.is_child & ~constraints.actionable).tolist():
        if schema.is_number[j] and not constraints.fixed[j] and j not in constraints.levels:
            yield from _of_a_consequence(space, j)
    if (given := constraints.given).only is None:
        yield from (Clause("fixed", (name,)) for name in schema.held if name not in given.fixed)


def _of_an_action(space: Space, j: int) -> Iterator[Clause]:
    feature, grid = space.original.schema.features[j], space.grid
    if feature.is_number:
        # A bound that is shown rounded must not seem to include a value that it excludes.
        ends = (grid.bounds[j].low, grid.low[j]), (grid.bounds[j].high, grid.high[j])
        low, high = (feature.value(a if _is_short(a, feature) else b) for a, b in ends)
        kind = "value" if low == high else "steps" if feature.step else "span"
        yield Clause(kind, (feature.name,), (low, high), feature.step)
        if codes := [feature.value(code) for code in feature.sentinels if low <= code <= high]:
            yield Clause("sentinels", (feature.name,), tuple(codes))
        return
    unseen = [feature.levels[code] for code in feature.unseen if code != space.x[j]]
    if unseen := [level for level in unseen if level != NO_DUMMY]:
        yield Clause("unseen", (feature.name,), tuple(unseen))


def _of_a_consequence(space: Space, j: int) -> Iterator[Clause]:
    """The sides that the user left to the data."""
    feature, bounds = space.original.schema.features[j], space.grid.bounds[j]
    low, high = space.constraints.ranges.get(j, (None, None))
    if low is None:
        yield Clause("at_least", (feature.name,), (feature.value(bounds.floor),))
    if high is None:
        yield Clause("at_most", (feature.name,), (feature.value(bounds.ceiling),))


def _is_short(bound: float, feature: Feature) -> bool:
    shown = without_noise(as_typed(bound, feature.storage))
    return bool(as_stored(float(shown), feature.storage) == bound)
