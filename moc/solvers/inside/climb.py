"""Look among the trees' split points for a closer row than the search found."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from moc.common.arrays import Floats
from moc.models.replica.links import Demand
from moc.problem.objectives import N_CHANGES
from moc.solvers.archive import Candidates
from moc.solvers.base import Solver
from moc.solvers.inside.atlas import Atlas, demands_of
from moc.solvers.inside.beam import closest_points
from moc.solvers.inside.chart import Chart
from moc.solvers.inside.pieces import pieces_of, stated
from moc.solvers.inside.terrain import Terrain

_PROPOSALS = 8  # a rule may reject the closest
_CALLS_TO_COME = 5


class Climb(Solver):
    """It proposes nothing unless the models are trees that can be read."""

    def __init__(self, *parts: Any, atlas: Atlas) -> None:
        super().__init__(*parts)
        self._atlas = atlas

    def propose(self) -> Iterator[Candidates]:
        space, budget = self.task.space, self.budget
        if space.mechanism.links or not (budget.room() and budget.has_time_for(_CALLS_TO_COME)):
            return
        if (known := self._atlas.split_points) is None:
            return
        of_the_data, values = known
        chart = Chart(of_the_data.replica, space, of_the_data.owner)
        try:
            demands = demands_of(chart.replica, self.task.scorer.target)
            movable = np.flatnonzero(space.grid.movable).tolist()
            chart.add({j: chart.allowed(j, np.append(values[j], space.start[j])) for j in movable})
        except Exception:  # such as a target that is not read, or steps that were since refitted
            return
        pieces, cap = pieces_of(chart, self.task, {}), space.constraints.max_changes
        terrain = Terrain(chart, pieces, self.archive.closest_distance, cap)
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
    points = closest_points(terrain, demands, seeds, solver.rng, time.monotonic() + seconds)
    pieces = terrain.pieces[points[:_PROPOSALS].ravel()]
    return stated(task, pieces, pieces.near).reshape(-1, len(task.space.x))
