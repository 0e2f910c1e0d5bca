"""Breed a generation from the population, in one litter for each aim."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from pymoo.core.infill import InfillCriterion
from pymoo.core.population import Population

from moc.common.arrays import Floats, Ints
from moc.problem.problem import Problem
from moc.search.nsga2 import moves
from moc.search.nsga2.operators import Blend, Move, Moves, Neighbours, Tournament
from moc.search.nsga2.population import Offspring, entries_of, offspring_of
from moc.search.nsga2.screen import Aim, screen
from moc.search.nsga2.state import SearchState
from moc.search.nsga2.stopping import closest_rests

BROOD: dict[Aim, dict[Move, float]] = {
    Aim.CLOSEST: {
        moves.refine: 0.1,
        moves.rescale: 0.05,
        moves.exchange: 0.3,
        moves.mutate: 0.3,
        moves.scatter: 0.3,
    },
    Aim.STRATEGY: {moves.compose: 0.35, moves.rescale: 0.15, moves.exchange: 0.2},
    Aim.FRONT: {
        moves.approach: 0.55,
        moves.project: 0.55,
        moves.borrow: 0.4,
        moves.exchange: 0.3,
        moves.mend: 0.2,
    },
}
"""Children per place in the generation. They make more than 1, since the screen drops most."""
BLENDS = 0.55  # the same, for the crossover
# The closest answer is bettered from the few rows beside it; every strategy gets its turn.
_ENTRANTS = {Aim.CLOSEST: 4, Aim.STRATEGY: 1, Aim.FRONT: 2}  # per tournament
BRED_STRATEGIES = 10  # at once
_SMALLEST_BROOD = 40  # places, so that a small population still uses every move
_ENOUGH, _RETRIES = 10, 4  # rules may reject nearly every child; then the brood doubles


class ScreenedMating(InfillCriterion):
    def __init__(self, state: SearchState) -> None:
        super().__init__()
        self._state = state
        rankings: dict[Aim, Callable[[Ints], Ints]] = {
            Aim.CLOSEST: state.closest,
            Aim.STRATEGY: partial(state.strategies, n=BRED_STRATEGIES),
            Aim.FRONT: lambda entries: entries,  # survival has sorted them
        }
        self._selections = {aim: Tournament(rankings[aim], _ENTRANTS[aim]) for aim in Aim}
        self._moves = list(dict.fromkeys(move for aim in Aim for move in BROOD[aim]))
        self._mutation = Moves(state, self._moves)
        self._neighbours, self._blend = Neighbours(state), Blend()

    def do(self, problem: Problem, pop: Population, n_offsprings: int, **_: Any) -> Offspring:
        for attempt in range(_RETRIES):
            places = max(n_offsprings, _SMALLEST_BROOD) * 2**attempt
            candidates = screen(self._state, *self._breed(problem, pop, places))
            if len(candidates) >= min(n_offsprings, _ENOUGH):
                break
        return offspring_of(candidates[:n_offsprings], problem, self._state.archive)

    def _breed(self, problem: Problem, pop: Population, places: int) -> tuple[Floats, Ints, Ints]:
        """The children's actions, with each one's first parent and its aim.

        The operators' ``do`` would build variables and an individual for each child, to no use.
        """
        state, entries = self._state, entries_of(pop)
        rng, actions = state.rng, state.archive.actions
        select = {"problem": problem, "pop": pop, "to_pop": False, "random_state": rng}
        pairs = self._neighbours.do(n_select=int(BLENDS * places), n_parents=2, **select)
        rests = state.has_scores and closest_rests(state.archive.history)
        parents, chosen, aims = [], [], [aim for aim in Aim if aim != Aim.CLOSEST or not rests]
        for aim in aims:
            sizes = [round(share * places) for share in BROOD[aim].values()]
            parents.append(self._selections[aim].do(n_select=sum(sizes), n_parents=1, **select))
            chosen.append(np.repeat([self._moves.index(move) for move in BROOD[aim]], sizes))
        (first, second), mutated = entries[pairs.T], entries[np.concatenate(parents)[:, 0]]
        blends = self._blend.children(problem, actions[first], actions[second], rng)
        children = np.vstack([blends, self._mutation.children(mutated, np.concatenate(chosen))])
        bred_for = np.repeat([Aim.FRONT, *aims], [len(litter) for litter in (pairs, *parents)])
        entries, space = np.concatenate([first, mutated]), state.problem.space
        priority = np.broadcast_to(1.0, children.shape)
        if (
            space.is_capped or space.joint_constraints
        ):  # then what a move changed comes before what it inherited
            priority = (1 - rng.random(children.shape) + (children != actions[entries])) / 2
        return space.repair(children, priority), entries, bred_for
