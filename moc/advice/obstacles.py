"""Which constraints stand in the way: search without them, and see what the answers break."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from moc.advice.caution import Caution
from moc.advice.round_grid import Menus
from moc.advice.survey import Survey
from moc.common.arrays import MISSING, Floats, Ints, Mask
from moc.problem.costs import Cost
from moc.problem.task import Task
from moc.search.archive import Archive
from moc.space.bounds import within_shift
from moc.space.clauses import Clause
from moc.space.constraints import Constraints, clauses_of
from moc.space.encoded import EncodedConstraints
from moc.space.grid import Grid
from moc.space.space import Space

_BREACH, _EFFORT = 0.1, 0.002  # the fewest breaches win, and the sum stays within the hypervolume
_MOST_SETS = 3


class _Breaches(Cost):
    """Counts the moves that a grid does not allow."""

    def __init__(self, effort: Cost, grid: Grid) -> None:
        self._effort, self._grid = effort, grid

    def of_moves(self, features: Ints, values: Floats) -> Floats:
        grid = self._grid
        inside = (values >= grid.low[features]) & (values <= grid.high[features])
        for j in grid.choices.keys() & np.unique(features).tolist():
            inside &= (features != j) | np.isin(values, grid.choices[j])
        breaks = (values != grid.x[features]) & ~(inside & grid.movable[features])
        return _BREACH * breaks + _EFFORT * self._effort.of_moves(features, values)


def unconstrained(task: Task, menus: Menus, survey: Survey, standard: Caution) -> Task:
    """Of the constraints, only ranges that reach beyond the data are kept, as they allow more."""
    space, wider = task.space, {}
    schema = space.original.schema
    for j, (low, high) in space.constraints.ranges.items():
        feature = schema.features[j]
        own = feature.low if space.x[j] == MISSING else space.x[j]
        if feature.is_number:
            wider[feature.name] = (
                low if low is not None and low < min(feature.low, own) else None,
                high if high is not None and high > max(feature.high, own) else None,
            )
    lifted = EncodedConstraints(Constraints(ranges=wider), schema, np.array, space.mechanism)
    free = Space(space.original, lifted, space.mechanism, task.metric.data[:0])
    ladders = Menus(free, survey, may_fill=True).ladders(standard)
    return replace(task, space=ladders, cost=_Breaches(task.cost, menus.unrounded.grid))


def obstacles(space: Space, menus: Menus, found: Archive) -> tuple[tuple[Clause, ...], ...]:
    """The smallest sets of constraints without which some row that was found would be allowed."""
    entries = found.in_order(found.valid)
    broken = list(_broken(space, menus, found, entries)) if len(entries) else []
    table = np.transpose([by_entry for _, by_entry in broken])
    sets = [tuple(np.flatnonzero(row).tolist()) for row in table if row.any()]
    fewest = min(map(len, sets), default=0)
    best = [each for each in dict.fromkeys(sets) if len(each) == fewest][:_MOST_SETS]
    return tuple(tuple(broken[place][0] for place in each) for each in best)


def _broken(
    space: Space, menus: Menus, found: Archive, entries: Ints
) -> Iterator[tuple[Clause, Mask]]:
    schema, rows = space.original.schema, found.rows[entries]
    acted = found.actions[entries] != space.x
    joint = iter(space.breaches(rows).T)
    for limit in space.constraints.on_cells:
        j, (allowed, is_kept) = limit.position, limit.allows(space.original)
        keeps = np.where(rows[:, j] == space.x[j], is_kept, np.isin(rows[:, j], allowed.nonzero()))
        yield limit.clause, ~keeps
    on_cells = [limit.clause for limit in space.constraints.on_cells]
    for clause in (c for c in clauses_of(space.constraints.given) if c not in on_cells):
        if clause.kind in ("only", "nothing"):
            for j in np.flatnonzero(
                ~space.constraints.actionable & ~space.constraints.fixed
            ).tolist():
                yield Clause("unlisted", (schema.names[j],)), acted[:, j]
        elif clause.kind == "max_changes":
            yield clause, acted.sum(axis=1) > clause.size
        elif clause.kind in ("together", "text"):
            yield clause, next(joint)
        elif clause.features[0] not in schema.held:
            j = schema.names.index(clause.features[0])
            yield clause, _breaks(clause.kind, space, j, rows[:, j], acted[:, j])
    for j in menus.unfilled:
        yield Clause("unfilled", (schema.names[j],)), acted[:, j]


def _breaks(kind: str, space: Space, j: int, values: Floats, acted: Mask) -> Mask:
    """Whether a constraint on one feature rules out each of its final values."""
    constraints, own = space.constraints, float(space.x[j])
    if kind == "fixed":
        return values != own
    if kind == "levels":
        return ~np.isin(values, constraints.levels[j])
    if kind in ("at_least", "at_most"):
        least, most = np.array(constraints.ranges[j], dtype=float)
        return (values != MISSING) & (values < least if kind == "at_least" else values > most)
    if own == MISSING:
        return np.zeros_like(acted)
    if kind in ("increase", "decrease"):
        return values < own if kind == "increase" else values > own
    low, high = within_shift(own, constraints.max_shift[j], constraints.schema.features[j].storage)
    return acted & ((values < low) | (values > high))
