"""Prove the closest row for each cap on the changes."""

import time
from collections.abc import Generator, Iterator, Sequence

import numpy as np

from moc.common import limits
from moc.common.arrays import Floats
from moc.data.dataset import Dataset
from moc.exact.beam import climbed
from moc.exact.bins import stated
from moc.exact.branch_and_bound import BranchAndBound
from moc.exact.integer_program import IntegerProgram
from moc.exact.relaxation import Relaxation
from moc.exact.subproblem import Subproblem, inequalities_of
from moc.models.compiled.bin_table import BinTable
from moc.models.compiled.split_sides import NONE
from moc.models.parsing.links import UnreadableError
from moc.models.parsing.model import ParsedModel
from moc.problem.constraints.base import Constraint
from moc.problem.objectives import DISTANCE, N_CHANGES
from moc.problem.problem import Candidates
from moc.problem.targets import Target
from moc.search.solver import Solver, is_closed

_ROUNDS = 200  # per attempt; each learns from a row that a model refused
_FOR_THE_CLOSEST, _FOR_A_LOWER_CAP = 0.7, 0.5  # of the time that is left
# A proof that is cut short shows nothing. So if it is not quick, smaller radii are cleared first.
_QUICK = 0.15  # of a cap's time
_RADII = (1e-3, 0.01, 0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 0.8, np.inf)
_CALLS_TO_COME = 5  # for the optimum, the finish and the confirmation
_FINER = 1e-5  # than other moves: an optimum is stated to ten digits
_MARGINS = 1e-9, 1e-7, 1e-5, 1e-3  # of the scores' size, tried in turn to get a row accepted


def refuse_the_unprovable(
    parsed: ParsedModel, target: Target, constraints: Sequence[Constraint], dataset: Dataset
) -> None:
    for constraint in constraints:
        if reason := constraint.why_unprovable():
            raise UnreadableError(reason)
    for link in dataset.mechanism.links:
        where, name = "causal" if link.noisy else "derived", dataset.schema.names[link.child]
        raise UnreadableError(f"{where} has an equation for {name!r}. Leave it out")
    inequalities_of(parsed, target)


class Prover(Solver):
    """The optimum of a relaxation is a bound, and goes to the model.

    If the model refuses it, the relaxation learns from that and is solved again.
    """

    def propose(self) -> Iterator[Candidates]:
        if not self.budget.search.exact:
            return
        space, self._parsed = self.problem.space, self.problem.predictor.parsed
        self.tested_steps = self._parsed.unknown_steps
        self.budget.release(self._parsed.seconds)
        if not self.budget.has_time_for(_CALLS_TO_COME):
            return
        most = max(min(space.grid.max_changes, int(space.grid.movable.sum())), 1)
        self.lower_bounds = self._bounds = np.zeros(most)
        bin_table = BinTable(self._parsed, space.grid)
        bin_table.explore(self.problem.dataset.marginals)
        self._relaxation = Relaxation(bin_table, self.problem)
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
        if not self._parsed.ensemble.is_linear.any():
            subproblem = relaxation.subproblem(self._closest(cap), cap)
            yield from self._offer(
                climbed(self, subproblem, relaxation.inequalities, _QUICK * seconds)
            )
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
            subproblem = relaxation.subproblem(min(radius, closest), cap)
            if (engine := self._engine(subproblem)) is None:
                return False
            inequalities = relaxation.lenient(engine.LEAST_LEAD)
            found = engine.solve(inequalities, 1, deadline - time.monotonic())
            if found.bound == np.inf and closest <= min(radius, 1):
                break  # it overlooked a row that the model accepts, so its word is not taken
            self._bounds[:cap] = self._bounds[:cap].clip(min=min(found.bound, radius))
            if found.point is None:
                return found.is_final
            actions = stated(self.problem, subproblem.bins[found.point], found.values, _FINER)
            is_valid = yield from self._offer(actions[None])
            if self._is_closed(cap):
                break
            has_learnt, shortfall = relaxation.learn(subproblem, found.point, actions, is_valid)
            if not is_valid and subproblem.bins.slides.any() and margins:
                # On a slope the optimum may only be approached, so a row just past it is sought.
                margin = margins[0] * float(abs(subproblem.bins.gains).max()) + 2 * shortfall
                safe = engine.solve(relaxation.harsh(margin), -1, deadline - time.monotonic())
                if safe.point is not None:
                    actions = stated(self.problem, subproblem.bins[safe.point], safe.values, _FINER)
                    if not ((yield from self._offer(actions[None])) or has_learnt):
                        margins, has_learnt = margins[1:], True
            if not (has_learnt or self._closest(cap) < closest):
                return found.is_final
        return True

    def _engine(self, subproblem: Subproblem) -> BranchAndBound | IntegerProgram | None:
        relaxation = self._relaxation
        if relaxation.inequalities and not self._parsed.ensemble.is_linear.any():
            return BranchAndBound(subproblem, relaxation.ruled_out)
        is_small = (subproblem.reachable.split == NONE).sum() <= limits.PROGRAMMED_LEAVES
        return IntegerProgram(subproblem, relaxation.ruled_out) if is_small else None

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
