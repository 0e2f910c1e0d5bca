"""Selection, mutation and crossover as pymoo operators on the counterfactual problem."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from pymoo.core.crossover import Crossover
from pymoo.core.mutation import Mutation
from pymoo.core.population import Population
from pymoo.core.selection import Selection

from moc.common.arrays import Floats, Ints
from moc.problem.objectives import DISTANCE, N_CHANGES
from moc.problem.problem import Problem
from moc.search.nsga2.moves import Litter
from moc.search.nsga2.population import entries_of
from moc.search.nsga2.state import SearchState

Move: TypeAlias = Callable[[SearchState, Ints], Litter]


class Tournament(Selection):
    """Among the entries that ``ranking`` picks from the population, best first; or among all."""

    def __init__(self, ranking: Callable[[Ints], Ints], n_entrants: int) -> None:
        super().__init__()
        self._ranking, self._n_entrants = ranking, n_entrants

    def _do(
        self, problem: Any, pop: Population, n_select: int, n_parents: int, *, random_state: Any
    ) -> Ints:
        entries = entries_of(pop)
        pool = ranked if len(ranked := self._ranking(entries)) else entries
        entrants = random_state.integers(len(pool), size=(self._n_entrants, n_select, n_parents))
        position = np.empty(entries.max() + 1, dtype=np.intp)
        position[entries] = np.arange(len(entries))
        return position[pool[entrants.min(axis=0)]]


class Neighbours(Selection):
    """Pairs of valid members with as many changes, and no other between them."""

    def __init__(self, state: SearchState) -> None:
        super().__init__()
        self._archive = state.archive

    def _do(
        self, problem: Any, pop: Population, n_select: int, n_parents: int, *, random_state: Any
    ) -> Ints:
        entries = entries_of(pop)
        objectives = self._archive.objectives[entries]
        order = np.lexsort((objectives[:, DISTANCE], objectives[:, N_CHANGES]))
        order = order[self._archive.among(entries[order], self._archive.valid_front)]
        pairs = np.column_stack([order[:-1], order[1:]])
        pairs = pairs[np.diff(objectives[order, N_CHANGES]) == 0]
        return pairs[random_state.integers(len(pairs), size=n_select)] if len(pairs) else pairs


class Moves(Mutation):
    """One of the moves for each individual, which must be in the archive."""

    def __init__(self, state: SearchState, moves: Sequence[Move]) -> None:
        super().__init__()
        self._state, self._moves = state, moves

    def children(self, parents: Ints, chosen: Ints) -> Floats:
        """The actions, from the parents' entries and the position of each one's move."""
        state, after = self._state, np.empty((len(parents), len(self._state.x)))
        lands_by, is_new = np.empty(after.shape, dtype=bool), np.empty(len(after), dtype=bool)
        for position, move in enumerate(self._moves):
            if len(its := (chosen == position).nonzero()[0]):
                after[its], lands_by[its], is_new[its] = move(state, parents[its])
        lands = np.flatnonzero(lands_by.any(axis=1))
        origins = np.where(is_new, state.base, parents)[lands]
        after[lands] = state.land(after[lands], origins, lands_by[lands], is_new[lands])
        return after


class Blend(Crossover):
    """A point on the line between two parents."""

    def __init__(self) -> None:
        super().__init__(n_parents=2, n_offsprings=1, prob=1.0)

    def children(self, problem: Problem, first: Floats, second: Floats, rng: Any) -> Floats:
        """The actions, from those of the parents."""
        share = rng.random((len(first), 1))
        slides = problem.original.has_direction
        nearer = np.where(share < 0.5, first, second)
        return np.where(slides, first + share * (second - first), nearer)
