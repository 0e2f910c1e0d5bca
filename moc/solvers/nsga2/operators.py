"""Selection, mutation and crossover as pymoo operators on the counterfactual problem."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from pymoo.core.crossover import Crossover
from pymoo.core.mutation import Mutation
from pymoo.core.population import Population
from pymoo.core.selection import Selection

from moc.common.arrays import Floats, Ints
from moc.problem.objectives import DISTANCE, N_CHANGES
from moc.problem.problem import CounterfactualProblem
from moc.solvers.nsga2.guide import Guide
from moc.solvers.nsga2.population import entries_of

Move: TypeAlias = Callable[[Guide, Ints], Floats]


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
        by_entry = np.argsort(entries, kind="stable")
        return by_entry[np.searchsorted(entries[by_entry], pool[entrants.min(axis=0)])]


class Neighbours(Selection):
    """Pairs of valid members with as many changes, and no other between them."""

    def __init__(self, guide: Guide) -> None:
        super().__init__()
        self._archive = guide.archive

    def _do(
        self, problem: Any, pop: Population, n_select: int, n_parents: int, *, random_state: Any
    ) -> Ints:
        entries = entries_of(pop)
        objectives = self._archive.objectives[entries]
        order = np.lexsort((objectives[:, DISTANCE], objectives[:, N_CHANGES]))
        order = order[np.isin(entries[order], self._archive.valid_front)]
        pairs = np.column_stack([order[:-1], order[1:]])
        pairs = pairs[np.diff(objectives[order, N_CHANGES]) == 0]
        return pairs[random_state.integers(len(pairs), size=n_select)] if len(pairs) else pairs


class Moves(Mutation):
    """One of the moves for each individual, which must be in the archive."""

    def __init__(self, guide: Guide, shares: Mapping[Move, float]) -> None:
        super().__init__()
        self._guide, self._shares = guide, shares

    def _do(self, problem: CounterfactualProblem, X: Floats, **_: Any) -> Floats:
        guide, before = self._guide, problem._unpack(X)[0]
        ends = np.cumsum(list(self._shares.values()))
        litters = np.split(guide.archive.find(before), (len(X) * ends[:-1] / ends[-1]).astype(int))
        after = np.vstack([move(guide, of) for move, of in zip(self._shares, litters, strict=True)])
        # Under a cap on the changes, what the move changed comes before what it inherited.
        firmness = (1 - guide.rng.random(after.shape) + (after != before)) / 2
        return problem._pack(after, firmness)


class Blend(Crossover):
    """A point on the line between two parents."""

    def __init__(self) -> None:
        super().__init__(n_parents=2, n_offsprings=1, prob=1.0)

    def _do(
        self, problem: CounterfactualProblem, X: Floats, *, random_state: Any, **_: Any
    ) -> Floats:
        first, second = (problem._unpack(parents)[0] for parents in X)
        share = random_state.random((len(first), 1))
        slides = problem._task.space.original.has_direction
        nearer = np.where(share < 0.5, first, second)
        return problem._pack(np.where(slides, first + share * (second - first), nearer))[None]
