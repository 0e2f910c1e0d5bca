"""Score every allowed row, if the space is small enough."""

import math
from collections.abc import Iterator

import numpy as np

from moc.common.arrays import Floats, Ints, Mask
from moc.problem.problem import Candidates
from moc.problem.space import Space
from moc.search.budget import generation_size
from moc.search.solver import Solver

# Constraints may reject most rows of the grid, so a grid this many times too large may still fit.
_SPARE_FACTOR = 20
_MOST_CELLS = 20_000_000  # 160 MB, for the rows before they are checked


class Enumeration(Solver):
    """It proposes the nearest rows first, so that running out of time loses only the furthest."""

    def propose(self) -> Iterator[Candidates]:
        space, budget = self.problem.space, self.budget
        if (actions := _every_action(space, budget.left)) is None:
            return
        actions, rows, _ = self.archive.new_and_allowed(actions)
        if len(actions) > budget.left:
            return
        waiting = np.argsort(self.problem.cost.distance(actions), kind="stable")
        most = generation_size(budget.search) if budget.search.time_limit else len(waiting)
        while len(waiting):
            part, waiting = np.split(waiting, [max(min(budget.room(), most), 1)])
            yield self.archive.measure(actions[part], rows[part])
        self.is_exhaustive = True


def _every_action(space: Space, most: int) -> Floats | None:
    """All the actions on the grid, or None if far more than ``most`` of them would be allowed."""
    room = most + 1
    if space.n_row_checks:
        room = max(room, min(room * _SPARE_FACTOR, _MOST_CELLS // len(space.x)))
    is_determined = _determined_by_equalities(space)
    if (units := _independent_units(space, room, is_determined)) is None:
        return None
    actions = _combine(units, space.x, space.grid.max_changes, room)
    if actions is None or not is_determined.any():
        return actions
    actions[:, is_determined] = space.grid.start[is_determined]
    return space.repair_sums(actions, np.broadcast_to(1.0 * ~is_determined, actions.shape))


def _determined_by_equalities(space: Space) -> Mask:
    """For each equality that shares no feature with an earlier one, its feature of most values.

    The repair computes that feature from the others, so its values need not be gone through.
    """
    grid, mechanism = space.grid, space.mechanism
    is_determined, is_taken = np.zeros((2, len(space.x)), dtype=bool)
    # The repair does not know what a feature does to its group, or to its consequences.
    is_taken[[j for group in space.groups for j in group.positions]] = True
    is_taken[[j for link in mechanism.links for j in (link.child, *link.parents)]] = True
    for sums in space.sums[:1]:
        for weights in sums.weights[sums.is_equality]:
            terms = sums.features[weights != 0]
            if not is_taken[terms].any():
                is_determined[sorted(terms.tolist(), key=grid.count)[-1:]] = is_taken[terms] = True
    return is_determined & grid.movable


def _independent_units(space: Space, room: int, left_out: Mask) -> list[tuple[Ints, Floats]] | None:
    """Each feature or group that can move, with all its settings; None if they are too many.

    Forced changes come first.
    """
    grid = space.grid
    alone = grid.movable & ~left_out
    grouped = np.zeros_like(alone)
    units = []
    for group in space.groups:
        if not grouped[group.positions].any():
            grouped[group.positions] = True
            units.append((group.positions, group.reachable))
    alone &= ~grouped
    if grid.forced.sum() == space.grid.max_changes:
        alone &= grid.forced
    positions = np.flatnonzero(alone).tolist()
    counts = [grid.count(j) for j in positions]
    if sum(counts) - len(counts) > room:
        return None
    if not space.is_capped and math.prod(counts) > room:
        return None
    for j in positions:
        own = [] if grid.forced[j] else [space.x[j]]
        units.append((np.array([j]), np.concatenate([own, grid.new_values(j)])[:, None]))
    return sorted(units, key=lambda unit: not grid.forced[unit[0]].any())


def _combine(
    units: list[tuple[Ints, Floats]], x: Floats, max_changes: int, room: int
) -> Floats | None:
    """Every combination of the settings within the cap; None if there are more than ``room``."""
    actions, n_changes = x[None], np.zeros(1, dtype=int)
    for positions, settings in units:
        cost = (settings != x[positions]).sum(axis=1)
        by_cost = np.argsort(cost, kind="stable")
        affordable = np.searchsorted(cost[by_cost], max_changes - n_changes, side="right")
        if affordable.sum() > room:
            return None
        base = np.repeat(np.arange(len(actions)), affordable)
        chosen = by_cost[np.arange(len(base)) - (np.cumsum(affordable) - affordable)[base]]
        actions, n_changes = actions[base], n_changes[base] + cost[chosen]
        actions[:, positions] = settings[chosen]
    return actions
