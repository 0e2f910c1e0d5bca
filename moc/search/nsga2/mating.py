"""Breed a generation: select parents, apply the operators, and screen the children."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from moc.common.arrays import Floats, Ints
from moc.problem.objectives import DISTANCE, N_CHANGES, STANDARD_OBJECTIVES
from moc.problem.problem import Candidates
from moc.search.archive import Archive
from moc.search.nsga2 import operators
from moc.search.nsga2.operators import Mutation
from moc.search.nsga2.screen import Aim, screen
from moc.search.nsga2.state import SearchState
from moc.search.nsga2.stopping import closest_has_settled

RATES: dict[Aim, dict[Mutation, float]] = {
    Aim.CLOSEST: {
        operators.refine: 0.1,
        operators.exchange: 0.3,
        operators.mutate: 0.3,
        operators.scatter: 0.3,
    },
    Aim.STRATEGY: {operators.compose: 0.2, operators.exchange: 0.1},
    Aim.FRONT: {
        operators.approach: 0.5,
        operators.project: 0.5,
        operators.borrow: 0.7,
        operators.exchange: 0.15,
    },
    Aim.OBJECTIVE: {operators.exchange: 0.3, operators.perturb: 0.5},
}
"""Children per place in a generation. The rates add up to more than 1, as the screen drops many."""
CROSSOVER_RATE = 0.2
BRED_STRATEGIES = 10
"""The number of strategies that are worked on at once."""
# The closest answer is bettered from the few rows beside it, while every strategy gets its turn.
_TOURNAMENT_SIZES = {Aim.CLOSEST: 4, Aim.STRATEGY: 1, Aim.FRONT: 2, Aim.OBJECTIVE: 2}
_BEST_PER_OBJECTIVE = 4
_FEWEST_PLACES = 40  # so that a small population still uses every operator
# Constraints may reject nearly every child. Each retry then breeds twice as many.
_ENOUGH, _RETRIES = 10, 4


def mate(state: SearchState, population: Ints, n: int) -> Candidates:
    """Up to ``n`` children, the most promising first. The population is in order of fitness."""
    for attempt in range(_RETRIES):
        children = screen(state, *_breed(state, population, max(n, _FEWEST_PLACES) * 2**attempt))
        # Once there is an answer, a thin generation mostly means that little is left to find.
        is_settling = np.isfinite(state.closest_distance) and not state.archive.is_starved
        if len(children) >= min(n, 1 if is_settling else _ENOUGH):
            break
    return children[:n]


def _breed(state: SearchState, population: Ints, places: int) -> tuple[Floats, Ints, Ints]:
    """The children's repaired actions, with each one's first parent and its aim."""
    n_blends = int(CROSSOVER_RATE * places) * state.seeks_the_front
    first, second = _neighbors_on_the_front(state, population, n_blends)
    parents, aims = _select_parents(state, population, places)
    children = np.vstack([operators.blend(state, first, second), _mutate(state, parents)])
    all_parents = np.concatenate([first, *parents.values()])
    # If a repair cannot keep every cell, it prefers what an operator has just changed.
    space, priority = state.problem.space, np.broadcast_to(1.0, children.shape)
    if space.is_capped or space.joint_constraints:
        is_new = children != state.archive.actions[all_parents]
        priority = (1 - state.rng.random(children.shape) + is_new) / 2
    return (
        space.repair(children, priority),
        all_parents,
        np.append(np.full(len(first), Aim.FRONT.value), aims),
    )


def _select_parents(
    state: SearchState, population: Ints, places: int
) -> tuple[dict[Mutation, Ints], Ints]:
    """Each mutation's parents, by tournament; and in the same order, the aim of each child."""
    pools = {Aim.STRATEGY: state.strategies(population)[:BRED_STRATEGIES]}
    if state.seeks_the_front:
        pools[Aim.FRONT] = population
    has_settled = state.has_scores and closest_has_settled(state.archive.history)
    if state.seeks_the_closest and not (has_settled and state.seeks_the_front):
        pools[Aim.CLOSEST] = state.closest(population)
    if state.problem.n_obj > len(STANDARD_OBJECTIVES):
        pools[Aim.OBJECTIVE] = _best_in_further_objectives(state.archive, population)
    parents: dict[Mutation, list[Ints]] = defaultdict(list)
    aims: dict[Mutation, list[Ints]] = defaultdict(list)
    for aim, pool in pools.items():
        pool = pool if len(pool) else population
        for mutation, rate in RATES[aim].items():
            draws = state.rng.random(round(rate * places))
            # A tournament of k is won by the least of k uniform draws, which is distributed so.
            shares = 1 - (1 - draws) ** (1 / _TOURNAMENT_SIZES[aim])
            parents[mutation].append(pool[(shares * len(pool)).astype(np.intp)])
            aims[mutation].append(np.full(len(shares), aim.value))
    joined = {mutation: np.concatenate(each) for mutation, each in parents.items()}
    return joined, np.concatenate([part for each in aims.values() for part in each])


def _best_in_further_objectives(archive: Archive, population: Ints) -> Ints:
    """The best valid row in each further objective, then the second best in each, and so on."""
    valid = population[archive.is_valid[population]]
    values = archive.objectives[valid, len(STANDARD_OBJECTIVES) :]
    return valid[np.argsort(values, axis=0, kind="stable")[:_BEST_PER_OBJECTIVE].ravel()]


def _mutate(state: SearchState, parents: Mapping[Mutation, Ints]) -> Floats:
    """Apply each mutation to its parents, and then bring all the children to the target at once."""
    made = [mutation(state, entries) for mutation, entries in parents.items()]
    children = np.vstack([each.actions for each in made])
    may_change = np.vstack([np.broadcast_to(each.may_change, each.actions.shape) for each in made])
    is_new = np.concatenate([np.full(len(each.actions), each.is_from_scratch) for each in made])
    origins = np.where(is_new, state.start_entry, np.concatenate(list(parents.values())))
    at = np.flatnonzero(may_change.any(axis=1))
    children[at] = state.reach_target(children[at], origins[at], may_change[at], is_new[at])
    return children


def _neighbors_on_the_front(state: SearchState, population: Ints, n: int) -> Ints:
    """Draw pairs of valid rows that have equally many changes, and are adjacent in distance."""
    archive = state.archive
    valid = population[archive.among(population, archive.valid_front)]
    distance, n_changes = archive.objectives[valid, DISTANCE], archive.objectives[valid, N_CHANGES]
    order = np.lexsort((distance, n_changes))
    pairs = np.array([valid[order[:-1]], valid[order[1:]]])[:, np.diff(n_changes[order]) == 0]
    return pairs[:, state.rng.integers(pairs.shape[1], size=n)] if pairs.size else pairs
