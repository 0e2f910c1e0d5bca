"""Prove the closest row for each cap on the changes."""

import time
from collections.abc import Generator, Iterator
from typing import Any

import numpy as np

from moc.common import limits
from moc.common.arrays import Floats
from moc.models.replica import Replica
from moc.models.replica.links import UnreadableError
from moc.problem.objectives import DISTANCE, N_CHANGES
from moc.problem.targets import Target
from moc.solvers.archive import Candidates
from moc.solvers.base import Solver, is_closed
from moc.solvers.inside.atlas import Atlas, demands_of
from moc.solvers.inside.branching import Branching
from moc.solvers.inside.chart import Chart
from moc.solvers.inside.climb import climbed
from moc.solvers.inside.pieces import stated
from moc.solvers.inside.program import Program
from moc.solvers.inside.relaxation import Relaxation
from moc.solvers.inside.sides import NONE
from moc.solvers.inside.terrain import Terrain
from moc.space.consequences import Mechanism
from moc.space.encoded import EncodedConstraints

_ROUNDS = 200  # per attempt; each learns from a row that a model refused
_FOR_THE_CLOSEST, _FOR_A_LOWER_CAP = 0.7, 0.5  # of the time that is left
# A proof that is cut short shows nothing. So if it is not quick, smaller radii are cleared first.
_QUICK = 0.15  # of a cap's time
_RADII = (1e-3, 0.01, 0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 0.8, np.inf)
_CALLS_TO_COME = 5  # for the optimum, the finish and the confirmation
_FINER = 1e-5  # than other moves: an optimum is stated to ten digits
_MARGINS = 1e-9, 1e-7, 1e-5, 1e-3  # of the scores' size, tried in turn to get a row accepted


def refuse_the_unprovable(
    replica: Replica, target: Target, constraints: EncodedConstraints, mechanism: Mechanism
) -> None:
    given, names = constraints.given, constraints.schema.names
    for rule in given.require:
        raise UnreadableError(f"require has the Python rule {rule!r}. Say it with ranges or levels")
    for group in given.together:
        raise UnreadableError(f"together ties {list(group)}. Leave it out, or fix those features")
    for link in mechanism.links:
        where = "causal" if link.noisy else "derived"
        raise UnreadableError(f"{where} has an equation for {names[link.child]!r}. Leave it out")
    demands_of(replica, target)


class Exact(Solver):
    """The optimum of a relaxation is a bound, and goes to the model.

    If the model refuses it, the relaxation learns from that and is solved again.
    """

    def __init__(self, *parts: Any, atlas: Atlas, replica: Replica) -> None:
        super().__init__(*parts)
        self._atlas, self._replica = atlas, replica
        self.tested_steps = replica.unknown_steps

    def propose(self) -> Iterator[Candidates]:
        space = self.task.space
        self.budget.release(self._replica.seconds)
        if not self.budget.has_time_for(_CALLS_TO_COME):
            return
        most = max(min(space.constraints.max_changes, int(space.grid.movable.sum())), 1)
        self.lower_bounds = self._bounds = np.zeros(most)
        chart = Chart(self._replica, space)
        chart.explore(self._atlas.data)
        self._relaxation = Relaxation(chart, self.task)
        for _round in range(2):  # the second has the time that closed lines left over
            for cap in (most, *range(1, most)):
                share = _FOR_THE_CLOSEST if cap == most else _FOR_A_LOWER_CAP
                is_last = all(self._is_closed(k) for k in range(1, most + 1) if k != cap)
                seconds = self.budget.seconds_left(_CALLS_TO_COME) * (1 if is_last else share)
                yield from self._prove(cap, seconds)
        self.is_exhaustive = self._bounds[-1] == np.inf

    def _prove(self, cap: int, seconds: float) -> Iterator[Candidates]:
        deadline, relaxation = time.monotonic() + seconds, self._relaxation
        if self._is_closed(cap) or seconds <= 0:
            return
        if not self._replica.ensemble.is_linear.any():
            terrain = relaxation.terrain(self._closest(cap), cap)
            yield from self._offer(climbed(self, terrain, relaxation.demands, _QUICK * seconds))
        if (yield from self._attempt(cap, np.inf, time.monotonic() + _QUICK * seconds)):
            return
        for share in _RADII:
            if not (yield from self._attempt(cap, share * min(self._closest(cap), 1), deadline)):
                return

    def _attempt(
        self, cap: int, radius: float, deadline: float
    ) -> Generator[Candidates, None, bool]:
        """Raise the bound as far as the radius. Returns False if more time would help."""
        relaxation, margins = self._relaxation, list(_MARGINS)
        for _ in range(_ROUNDS):
            closest = self._closest(cap)
            if self._is_closed(cap) or self._bounds[cap - 1] >= radius:
                break
            if time.monotonic() >= deadline:
                return False
            terrain = relaxation.terrain(min(radius, closest), cap)
            if (engine := self._engine(terrain)) is None:
                return False
            demands = relaxation.lenient(engine.LEAST_LEAD)
            found = engine.solve(demands, 1, deadline - time.monotonic())
            if found.bound == np.inf and closest <= min(radius, 1):
                break  # it overlooked a row that the model accepts, so its word is not taken
            self._bounds[:cap] = self._bounds[:cap].clip(min=min(found.bound, radius))
            if found.point is None:
                return found.is_final
            actions = stated(self.task, terrain.pieces[found.point], found.values, _FINER)
            is_valid = yield from self._offer(actions[None])
            if self._is_closed(cap):
                break
            has_learnt, shortfall = relaxation.learn(terrain, found.point, actions, is_valid)
            if not is_valid and terrain.pieces.slides.any() and margins:
                # On a slope the optimum may only be approached, so a row just past it is sought.
                margin = margins[0] * float(abs(terrain.pieces.gains).max()) + 2 * shortfall
                safe = engine.solve(relaxation.harsh(margin), -1, deadline - time.monotonic())
                if safe.point is not None:
                    actions = stated(self.task, terrain.pieces[safe.point], safe.values, _FINER)
                    if not ((yield from self._offer(actions[None])) or has_learnt):
                        margins, has_learnt = margins[1:], True
            if not (has_learnt or self._closest(cap) < closest):
                return found.is_final
        return True

    def _engine(self, terrain: Terrain) -> Branching | Program | None:
        relaxation = self._relaxation
        if relaxation.demands and not self._replica.ensemble.is_linear.any():
            return Branching(terrain, relaxation.ruled_out)
        is_small = (terrain.woods.split == NONE).sum() <= limits.PROGRAMMED_LEAVES
        return Program(terrain, relaxation.ruled_out) if is_small else None

    def _offer(self, actions: Floats) -> Generator[Candidates, None, bool]:
        """Returns whether the models accept any."""
        self.budget.resume()
        yield self.archive.candidates(actions)
        entries = self.archive.find(actions)
        return bool(self.archive.is_valid[entries[entries >= 0]].any())

    def _closest(self, cap: int) -> float:
        front = self.archive.objectives[self.archive.valid_front]
        return float(front[front[:, N_CHANGES] <= cap, DISTANCE].min(initial=np.inf))

    def _is_closed(self, cap: int) -> bool:
        return bool(is_closed(self._bounds[cap - 1], self._closest(cap)))
