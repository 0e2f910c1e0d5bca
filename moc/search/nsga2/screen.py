"""Spend the model only on children that could improve the answer.

Three of a child's objectives are known without the model, and the curves guess at the fourth.
"""

from enum import IntEnum

import numpy as np
from scipy.special import expit

from moc.common.arrays import TINY, Floats, Ints
from moc.common.jit import kernel
from moc.problem.objectives import DATA_DISTANCE, DISTANCE, N_CHANGES
from moc.problem.problem import Candidates
from moc.search.nsga2.state import SearchState
from moc.search.strategies import distances_to_beat

_DOUBT = 0.3  # the curves' error, as a share of the effects that they add up
_LEAST_CHANCE = 0.25  # what the curves rule out is still tried at times, as they miss interactions
_LEAST_LEAD = 1e-3  # of the distance; a point that adds less only makes the front heavier


class Aim(IntEnum):
    """What a child is bred for. That decides its parents, and what it has to beat."""

    CLOSEST = 0
    STRATEGY = 1
    FRONT = 2


def screen(state: SearchState, children: Floats, parents: Ints, aims: Ints) -> Candidates:
    """The children that are new, allowed and hopeful, the most promising first."""
    archive, rng = state.archive, state.rng
    actions, rows, kept = archive.new_and_allowed(children)
    for_front, for_strategy = aims[kept] == Aim.FRONT, aims[kept] == Aim.STRATEGY
    chance = _chance_of_being_valid(state, actions, parents[kept])

    to_beat = np.where(for_front, np.inf, state.closest_distance)
    strategies = archive.strategy_of(actions[for_strategy])
    to_beat[for_strategy] = distances_to_beat(archive, strategies, state.leaders)
    extends_a_curve = (actions != state.start).sum(axis=1) == 1
    hopeful = for_front | extends_a_curve | (rng.random(len(actions)) < chance)
    hopeful[~for_front] &= state.problem.cost.distance(actions[~for_front]) <= to_beat[~for_front]
    candidates, for_front = archive.measure(actions[hopeful], rows[hopeful]), for_front[hopeful]

    valid = archive.objectives[archive.valid_front]
    lead = np.ones(len(candidates))
    _lead_over(valid, candidates.objectives, lead)
    promise = np.where(for_front, lead * chance[hopeful], 1) * rng.random(len(candidates))
    # Once there is an answer, bettering it or its strategies comes before filling in the front.
    promise += ~for_front * bool(len(valid))
    order = np.argsort(-promise, kind="stable")
    adds = ~for_front | (lead >= _LEAST_LEAD * candidates.objectives[:, DISTANCE])
    return candidates[order[adds[order]]]


def _chance_of_being_valid(state: SearchState, actions: Floats, parents: Ints) -> Floats:
    # The curves say too little if they have led nowhere yet, or if the model gives labels alone.
    if np.isinf(state.closest_distance) or not state.has_scores:
        return np.ones(len(actions))
    change = state.curves.effects(actions) - state.effects_of(parents)
    doubt = (_DOUBT * abs(change).sum(axis=1)).clip(TINY)
    return _LEAST_CHANCE + expit((state.surplus[parents] + change.sum(axis=1)) / doubt)


@kernel
def _lead_over(front: Floats, points: Floats, lead: Floats) -> None:
    """How much nearer the data each point is than any of the front that is as close and short."""
    for i in range(len(points)):
        least = lead[i]
        for k in range(len(front)):
            is_as_close = front[k, DISTANCE] <= points[i, DISTANCE]
            if is_as_close & (front[k, N_CHANGES] <= points[i, N_CHANGES]):
                least = min(least, front[k, DATA_DISTANCE] - points[i, DATA_DISTANCE])
                if least < 0:
                    break
        lead[i] = least
