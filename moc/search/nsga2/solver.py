"""Run pymoo's NSGA-II on a problem, with our sampling, mating and survival."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.infill import InfillCriterion
from pymoo.core.population import Population
from pymoo.core.sampling import Sampling
from pymoo.core.survival import Survival
from pymoo.core.termination import NoTermination

from moc.problem.problem import Candidates, Problem
from moc.search.archive import Archive
from moc.search.budget import SHARE_FOR_THE_FINISH, Budget, generation_size
from moc.search.local.solver import SHARE_FOR_LAST_STEPS, LocalSearch
from moc.search.nsga2.mating import BRED_STRATEGIES, mate
from moc.search.nsga2.sampling import first_generation, random_allowed
from moc.search.nsga2.state import SearchState
from moc.search.nsga2.stopping import EarlyStopping
from moc.search.nsga2.survival import n_elites, survivors
from moc.search.solver import Solver

_THINNEST = 0.25  # of a generation; a call to the model for fewer rows is not worth its cost
_SHARE_FOR_LOCAL_SEARCH = 0.5  # of a generation, if there is an objective that it serves
_FEW = 10  # Under a rule that rejects nearly all rows, a smaller generation is filled at random.


class Nsga2(Solver):
    """It drives pymoo by ask and tell, so that many searches can share each call to the model."""

    def propose(self) -> Iterator[Candidates]:
        archive, budget = self.archive, self.budget
        if not self.problem.space.grid.movable.any() or not budget.room():
            return
        size = generation_size(budget.search)
        n_strategies = max(n_elites(size), BRED_STRATEGIES)
        state = SearchState(archive, self.rng, n_strategies, self.may_leave_the_closest)
        local = LocalSearch(self.problem, archive, budget, self.rng)
        keep = SHARE_FOR_THE_FINISH + SHARE_FOR_LAST_STEPS * bool(local.columns)
        algorithm = _Algorithm(
            pop_size=size,
            sampling=_Sampling(archive, budget),
            mating=_Mating(state, budget, local),
            survival=_Survival(state),
            eliminate_duplicates=False,  # The archive does that, across all generations.
            output=None,
        )
        algorithm.setup(self.problem, termination=NoTermination(), seed=self.rng)
        # Calls cost more than rows, so their number is capped even if the generations are thin.
        n_generations = max(budget.search.max_evaluations // size, 1)
        stopping = EarlyStopping(state, n_generations, has_local_search=bool(local.columns))
        for _generation in range(n_generations):
            offspring: _Offspring | None = algorithm.ask()
            if offspring is None or not len(offspring):
                return
            yield offspring.candidates
            state.update()
            algorithm.n_offsprings = min(size, budget.room(keep))
            if algorithm.n_offsprings < _THINNEST * size or stopping.should_stop():
                return
            algorithm.tell(infills=offspring)


class _Offspring(Population):
    """The archive's next entries, once their ``candidates`` are scored.

    A search makes thousands of individuals, so each is no more than its entry in the archive.
    """

    candidates: Candidates

    @classmethod
    def of(cls, candidates: Candidates, archive: Archive) -> "_Offspring":
        offspring: Any = np.arange(archive.size, archive.size + len(candidates)).view(cls)
        offspring.candidates = candidates
        return offspring

    def set(self, *_: Any, **__: Any) -> None:
        """Skip pymoo's marking of each individual with its generation."""


class _Algorithm(NSGA2):
    def _initialize_infill(self) -> _Offspring:
        """Skip pymoo's repair of the first generation, which the sampling has done."""
        sampling = self.initialization.sampling
        return sampling.do(self.problem, self.pop_size, random_state=self.random_state)

    def _set_optimum(self, **_: Any) -> None:
        """Skip the population's front. The archive has the front of everything that was scored."""


class _Sampling(Sampling):
    def __init__(self, archive: Archive, budget: Budget) -> None:
        super().__init__()
        self._archive, self._budget = archive, budget

    def do(self, problem: Problem, n_samples: int, *, random_state: Any) -> _Offspring:
        archive, budget = self._archive, self._budget
        most = budget.room(keep=SHARE_FOR_THE_FINISH) or budget.room()
        candidates = first_generation(archive, n_samples, most, random_state)
        return _Offspring.of(_filled_up(candidates, archive, budget, random_state)[:most], archive)


class _Mating(InfillCriterion):
    def __init__(self, state: SearchState, budget: Budget, local: LocalSearch) -> None:
        super().__init__()
        self._state, self._budget, self._local = state, budget, local

    def do(self, problem: Problem, pop: Population, n_offsprings: int, **_: Any) -> _Offspring:
        archive, children = self._state.archive, mate(self._state, np.asarray(pop), n_offsprings)
        if self._local.columns:
            steps = self._local.step(int(_SHARE_FOR_LOCAL_SEARCH * n_offsprings))
            children = archive.candidates(np.vstack([steps, children.actions])[:n_offsprings])
        children = _filled_up(children, archive, self._budget, self._state.rng)
        return _Offspring.of(children[:n_offsprings], archive)


def _filled_up(
    candidates: Candidates, archive: Archive, budget: Budget, rng: np.random.Generator
) -> Candidates:
    """The candidates and random rows, if the constraints leave too few to find a first answer."""
    if len(candidates) >= _FEW or len(archive.valid) or not archive.is_starved:
        return candidates
    more = random_allowed(archive, budget, _FEW, rng)
    return archive.candidates(np.vstack([candidates.actions, more]))


class _Survival(Survival):
    def __init__(self, state: SearchState) -> None:
        super().__init__(filter_infeasible=False)
        self._state = state

    def _do(self, problem: Problem, pop: Population, *, n_survive: int, **_: Any) -> Population:
        return pop[survivors(self._state, np.asarray(pop), n_survive)]
