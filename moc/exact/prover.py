"""The solver behind ``Search(exact=True)``: it proves the closest row for each cap on changes."""

import time
from collections.abc import Generator, Iterator, Sequence

import numpy as np

from moc.common import limits
from moc.common.arrays import Floats
from moc.data.dataset import Dataset
from moc.exact.beam import beam_proposals
from moc.exact.bins import Bins, rounded_outwards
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

_ROUNDS = 200  # solves per attempt; each learns from a row that a model refused
_TIME_FOR_TOP_CAP, _TIME_FOR_LOWER_CAP = 0.7, 0.5  # the share of the remaining time that a cap gets
_QUICK_SHARE = 0.15  # The beam search and the first attempt each get this share of a cap's time.
# The radii of the later attempts are these shares of the closest distance so far.
_RADII = (1e-3, 0.01, 0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 0.8, np.inf)
_CALLS_TO_COME = 5  # Time is held back to score the optimum, and to finish and confirm.
_FINER = 1e-5  # An optimum is rounded this much more finely than other moves, to ten digits.
# These margins, as shares of the scores' size, are tried in turn to get a row accepted.
_MARGINS = 1e-9, 1e-7, 1e-5, 1e-3


def refuse_the_unprovable(
    parsed: ParsedModel, target: Target, constraints: Sequence[Constraint], dataset: Dataset
) -> None:
    """Raise if a proof cannot cover the constraints, the causal equations or the target."""
    for part in parsed.overridden:
        raise UnreadableError(
            f"the {part} predicts with a method of your own, so no probe can rule out that what "
            "was read differs from its own answer. Pass the plain model"
        )
    for constraint in constraints:
        if reason := constraint.why_unprovable():
            raise UnreadableError(reason)
    for link in dataset.mechanism.links:
        where, name = "causal" if link.noisy else "derived", dataset.schema.names[link.child]
        raise UnreadableError(f"{where} has an equation for {name!r}. Leave it out")
    inequalities_of(parsed, target)


class Prover(Solver):
    """Solves a relaxation of the problem, whose optimum is a lower bound on the distance.

    The optimum goes to the model. If the model refuses it, the relaxation is tightened and solved
    again. A cap is closed once its bound meets the distance of its closest valid row.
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
        self._bounds = np.zeros(most)
        bin_table = BinTable(self._parsed, space.grid)
        bin_table.explore(self.problem.dataset.marginals)
        self._relaxation = Relaxation(bin_table, self.problem)
        # Nothing is known of an untried value, so no bound may exceed the cost of moving there.
        costs = (self.problem.cost.of_moves(np.array(j), v) for j, v in bin_table.untried.items())
        self._reach = min((float(cost.min(initial=np.inf)) for cost in costs), default=np.inf)
        for _round in range(2):  # The second round uses the time that closed caps left over.
            for cap in (most, *range(1, most)):
                share = _TIME_FOR_TOP_CAP if cap == most else _TIME_FOR_LOWER_CAP
                is_last = all(self._is_closed(k) for k in range(1, most + 1) if k != cap)
                seconds = self.budget.seconds_left(_CALLS_TO_COME) * (1 if is_last else share)
                yield from self._prove(cap, seconds)
        self.is_exhaustive = min(self._bounds[-1], self._reach) == np.inf

    def _prove(self, cap: int, seconds: float) -> Iterator[Candidates]:
        """Try to close one cap within the time.

        A proof that is cut short shows nothing. So if a quick attempt at the whole radius fails,
        growing radii are cleared in turn, and each raises the bound.
        """
        deadline, relaxation = time.monotonic() + seconds, self._relaxation
        if self._is_closed(cap) or seconds <= 0:
            return
        if not self._parsed.ensemble.is_linear.any():
            subproblem = relaxation.subproblem(self._closest(cap), cap)
            yield from self._offer(
                beam_proposals(self, subproblem, relaxation.inequalities, _QUICK_SHARE * seconds)
            )
        if (yield from self._attempt(cap, np.inf, time.monotonic() + _QUICK_SHARE * seconds)):
            return
        for share in _RADII:
            if not (yield from self._attempt(cap, share * min(self._closest(cap), 1), deadline)):
                return

    def _attempt(
        self, cap: int, radius: float, deadline: float
    ) -> Generator[Candidates, None, bool]:
        """Raise the cap's bound as far as the radius. Returns False if more time would help."""
        relaxation, margins = self._relaxation, list(_MARGINS)
        for _ in range(_ROUNDS):
            closest = self._closest(cap)
            if self._is_closed(cap) or self._bounds[cap - 1] >= radius:
                break
            if time.monotonic() >= deadline:
                return False
            subproblem = relaxation.subproblem(min(radius, closest), cap)
            if (solver := self._solver_for(subproblem)) is None:
                return False
            inequalities = relaxation.loosened(solver.LEAST_LEAD)
            found = solver.solve(inequalities, 1, deadline - time.monotonic())
            if found.bound == np.inf and closest <= min(radius, 1):
                break  # The solver overlooked a valid row, so its bound is not trusted.
            self._bounds[:cap] = self._bounds[:cap].clip(min=min(found.bound, radius))
            self.lower_bounds = self._bounds.clip(max=self._reach)
            if found.point is None:
                return found.is_final
            actions = self._actions_at(subproblem.bins[found.point], found.values)
            is_valid = yield from self._offer(actions[None])
            if self._is_closed(cap):
                break
            has_learnt, shortfall = relaxation.learn(subproblem, found.point, actions, is_valid)
            if not is_valid and subproblem.bins.is_sloped.any() and margins:
                # In a sloped bin the optimum may only be a limit, so a row just past it is sought.
                margin = margins[0] * float(abs(subproblem.bins.gains).max()) + 2 * shortfall
                safe = solver.solve(relaxation.tightened(margin), -1, deadline - time.monotonic())
                if safe.point is not None:
                    actions = self._actions_at(subproblem.bins[safe.point], safe.values)
                    if not ((yield from self._offer(actions[None])) or has_learnt):
                        margins, has_learnt = margins[1:], True
            if not (has_learnt or self._closest(cap) < closest):
                return found.is_final
        return True

    def _actions_at(self, bins: Bins, values: Floats) -> Floats:
        """Round an optimum. If that breaks a sum, the value deepest inside its bin makes up."""
        actions = rounded_outwards(self.problem, bins, values, _FINER)
        depth = abs(bins.ends - actions[:, None]).min(axis=1) * self.problem.original.scale
        return self.problem.space.repair_sums(actions[None], 1 - depth.clip(max=1)[None] / 2)[0]

    def _solver_for(self, subproblem: Subproblem) -> BranchAndBound | IntegerProgram | None:
        """Branch and bound for trees alone, or else the integer program; None if too large."""
        relaxation, space = self._relaxation, self.problem.space
        if relaxation.inequalities and not (self._parsed.ensemble.is_linear.any() or space.sums):
            return BranchAndBound(subproblem, relaxation.ruled_out)
        is_small = (subproblem.reachable.split == NONE).sum() <= limits.PROGRAMMED_LEAVES
        return IntegerProgram(subproblem, relaxation.ruled_out, space) if is_small else None

    def _offer(self, actions: Floats) -> Generator[Candidates, None, bool]:
        """Have the rows scored, and return whether the models accept any of them."""
        self.budget.resume()
        yield self.archive.candidates(actions)
        entries = self.archive.find(actions)
        return bool(self.archive.is_valid[entries[entries >= 0]].any())

    def _closest(self, cap: int) -> float:
        """The distance of the closest valid row so far that keeps to the cap."""
        front = self.archive.objectives[self.archive.valid_front]
        return float(front[front[:, N_CHANGES] <= cap, DISTANCE].min(initial=np.inf))

    def _is_closed(self, cap: int) -> bool:
        return bool(is_closed(self._bounds[cap - 1], self._closest(cap)))
