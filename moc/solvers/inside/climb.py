"""Look among the trees' split points for a closer row than the search found."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from moc.common.arrays import MISSING, Floats
from moc.models.replica.links import Demand, UnreadableError
from moc.problem.objectives import N_CHANGES
from moc.problem.task import Task
from moc.solvers.archive import Candidates
from moc.solvers.base import Solver
from moc.solvers.inside.atlas import demands_of
from moc.solvers.inside.beam import Beam
from moc.solvers.inside.pieces import Pieces, stated
from moc.solvers.inside.stand_in import StandIn
from moc.solvers.inside.terrain import Terrain

_PROPOSALS = 8  # a rule may reject the closest
_CALLS_TO_COME = 5


class Climb(Solver):
    """It proposes nothing unless the read models are trees."""

    def __init__(self, *parts: Any, stand_in: StandIn) -> None:
        super().__init__(*parts)
        self._stand_in = stand_in

    def propose(self) -> Iterator[Candidates]:
        space, budget, chart = self.task.space, self.budget, self._stand_in.chart
        if space.mechanism.links or chart.replica.ensemble.is_linear.any():
            return
        if not (budget.room() and budget.has_time_for(_CALLS_TO_COME)):
            return
        try:
            demands = demands_of(chart.replica, self.task.scorer.target)
        except UnreadableError:
            return
        radius = self.archive.closest_distance
        pieces = _cells_within(self._stand_in, self.task, radius)
        terrain = Terrain(chart, pieces, radius, space.constraints.max_changes)
        actions = climbed(self, terrain, demands, budget.seconds_left(_CALLS_TO_COME))
        budget.resume()
        yield self.archive.candidates(actions)


def climbed(solver: Solver, terrain: Terrain, demands: Sequence[Demand], seconds: float) -> Floats:
    """Starting from the original, and from the archive's closest row within the cap."""
    task, archive = solver.task, solver.archive
    if not demands:
        return archive.actions[:0]
    front = archive.in_order(archive.valid_front)
    front = front[archive.objectives[front, N_CHANGES] <= terrain.cap][:1]
    seeds = terrain.locate(np.vstack([task.space.start, archive.actions[front]]))
    points = Beam(terrain, demands, solver.rng).closest_points(seeds, time.monotonic() + seconds)
    pieces = terrain.pieces[points[:_PROPOSALS].ravel()]
    return stated(task, pieces, pieces.near).reshape(-1, len(task.space.x))


def _cells_within(stand_in: StandIn, task: Task, radius: float) -> Pieces:
    """The stand-in's cells that hold an allowed value within the radius, or the search's start."""
    space, grid = task.space, task.space.grid
    last = np.flatnonzero(stand_in.ends_a_cell)
    first = np.append(0, last[:-1] + 1)
    j, low, high = stand_in.feature[first], stand_in.values[first], stand_in.values[last]
    start = stand_in.locate(np.arange(len(space.x)), space.start)[0]
    start = start.clip(stand_in.chart.starts[:-1])[j]
    is_start, near = (first <= start) & (start <= last), task.anchor[j].clip(low, high)
    is_near = grid.movable[j] & (low != MISSING) & (task.cost.of_moves(j, near) <= radius)
    first, j, low, high, near, is_start = (
        each[is_start | is_near] for each in (first, j, low, high, near, is_start)
    )
    goes_down = near < task.anchor[j]
    far = np.where(goes_down, low, high).clip(grid.low[j], grid.high[j])
    # The nearest allowed value may lie just before the cell, or anywhere if they are listed.
    nearest = grid.nearest_action(near, j)
    for second_try in (nearest + np.where(goes_down, -1, 1) * grid.step[j], far):
        is_outside = (nearest < low) | (nearest > high)
        nearest[is_outside] = grid.nearest_action(second_try[is_outside], j[is_outside])
    near = np.where(is_start, space.start[j], nearest)
    is_own, none = near == space.x[j], np.zeros((len(j), 2, 0))
    ends = np.column_stack([near, np.where(is_start, near, far)])
    samples = np.column_stack([first, first]) - stand_in.chart.starts[j, None]
    costs, slides = task.cost.of_moves(j[:, None], ends), np.zeros_like(is_own)
    pieces = Pieces(j, samples, ends, costs, none, none[:, 0], is_own, slides)
    return pieces[is_start | ((low <= near) & (near <= high) & ~is_own)]
