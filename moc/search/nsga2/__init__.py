"""pymoo's NSGA-II on the problem's problem, with operators that know what a counterfactual is."""

from collections.abc import Iterator
from typing import Any

from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.termination import NoTermination

from moc.problem.problem import Candidates
from moc.search import finish
from moc.search.budget import generation_size
from moc.search.nsga2.mating import BRED_STRATEGIES, ScreenedMating
from moc.search.nsga2.population import Offspring
from moc.search.nsga2.sampling import SweepAndNearRows
from moc.search.nsga2.state import SearchState
from moc.search.nsga2.stopping import Patience
from moc.search.nsga2.survival import RankAndCrowding, n_edges
from moc.search.solver import Solver

_THINNEST = 0.25  # of a generation; a call for fewer rows is not worth its cost


class _NSGA2(NSGA2):
    def _initialize_infill(self) -> Offspring:
        """The sampling repairs its rows itself."""
        sampling = self.initialization.sampling
        return sampling.do(self.problem, self.pop_size, random_state=self.random_state)

    def _set_optimum(self, **_: Any) -> None:
        """The archive holds the front of everything scored, so the population's is not needed."""


class Nsga2(Solver):
    """Driven by ask and tell, so that many searches can share each call to the model."""

    def propose(self) -> Iterator[Candidates]:
        archive, budget = self.archive, self.budget
        if not self.problem.space.grid.movable.any() or not budget.room():
            return
        size = generation_size(budget.search)
        state = SearchState(archive, self.rng, n_strategies=max(n_edges(size), BRED_STRATEGIES))
        algorithm = _NSGA2(
            pop_size=size,
            sampling=SweepAndNearRows(archive, budget.room(keep=finish.SHARE) or budget.room()),
            mating=ScreenedMating(state),
            survival=RankAndCrowding(state),
            eliminate_duplicates=False,  # the archive does that, across all generations
            output=None,
        )
        algorithm.setup(self.problem, termination=NoTermination(), seed=self.rng)
        patience = Patience(state)
        # Calls cost more than rows, so thin generations do not buy any number of them.
        for _generation in range(max(budget.search.max_evaluations // size, 1)):
            offspring: Offspring | None = algorithm.ask()
            if offspring is None or not len(offspring):
                return
            yield offspring.candidates
            state.update()
            algorithm.tell(infills=offspring)
            algorithm.n_offsprings = min(size, budget.room(keep=finish.SHARE))
            if algorithm.n_offsprings < _THINNEST * size or patience.has_run_out():
                return
