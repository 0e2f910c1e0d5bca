"""Spend the model only on children that could improve the answer.

Most objectives are known without the model, and the ICE curves guess whether a child is valid.
"""

from enum import IntEnum
from functools import reduce

import numpy as np
from scipy.special import expit

from moc.common.arrays import TINY, Floats, Ints, row_sums
from moc.problem.objectives import DATA_DISTANCE, DISTANCE, N_CHANGES
from moc.problem.problem import Candidates
from moc.search.nsga2.state import SearchState
from moc.search.strategies import distances_to_beat

_DOUBT = 0.3  # the curves' error, as a share of the effects that they add up
_LEAST_CHANCE = 0.25  # what the curves rule out is still tried at times, as they miss interactions
_LEAST_LEAD = 1e-3  # of a row's distance; a row that adds less only makes the front larger
_PAIRS = 2**15  # of a point and a rival are compared at once; they fit the processor's cache


class Aim(IntEnum):
    """What a child is bred for. That decides who its parents are, and what it has to beat."""

    CLOSEST = 0  # to be the closest valid row
    STRATEGY = 1  # to be the closest valid row of its strategy
    FRONT = 2  # to be a new point of the front
    OBJECTIVE = 3  # to be the best valid row in an objective beyond the standard ones


def screen(state: SearchState, children: Floats, parents: Ints, aims: Ints) -> Candidates:
    """The children that are new and allowed and could meet their aim, the most promising first."""
    archive, rng = state.archive, state.rng
    actions, rows, kept = archive.new_and_allowed(children)
    for_front = (aims[kept] == Aim.FRONT.value) | (aims[kept] == Aim.OBJECTIVE.value)
    for_strategy = aims[kept] == Aim.STRATEGY.value
    chance = _chance_of_being_valid(state, actions, parents[kept])

    to_beat = np.where(for_front, np.inf, state.closest_distance)
    strategies = archive.strategy_of(actions[for_strategy])
    to_beat[for_strategy] = distances_to_beat(archive, strategies, state.closest_per_strategy)
    extends_a_curve = (actions != state.start).sum(axis=1) == 1
    hopeful = for_front | extends_a_curve | (rng.random(len(actions)) < chance)
    hopeful[~for_front] &= state.problem.cost.distance(actions[~for_front]) <= to_beat[~for_front]
    candidates, for_front = archive.measure(actions[hopeful], rows[hopeful]), for_front[hopeful]

    lead = lead_over(archive.objectives[archive.valid_front], candidates.objectives)
    promise = np.where(for_front, lead * chance[hopeful], 1) * rng.random(len(candidates))
    # Once there is an answer, bettering it or its strategies comes before filling in the front.
    promise += ~for_front * bool(len(archive.valid_front))
    order = np.argsort(-promise, kind="stable")
    adds = ~for_front | (lead >= _LEAST_LEAD * candidates.objectives[:, DISTANCE])
    return candidates[order[adds[order]]]


def lead_over(front: Floats, points: Floats) -> Floats:
    """By how much each point would beat the front if it were valid; negative if it is dominated.

    A point's rivals are those of the front that are as close and have no more changes. It leads a
    rival by its greatest advantage in any other objective. The result is the least such lead, on
    the scale of the distance and at most 1.
    """
    lead = np.ones(len(points))
    # An objective that awaits the model is NaN, and could turn out better than any rival's.
    if len(front) and not np.isnan(points[:, DATA_DISTANCE:]).any():
        spans = np.ptp(np.hstack([front.T, points.T]), axis=1)
        scale = (spans[DISTANCE] or 1) / np.where(spans > 0, spans, 1)
        for part in np.array_split(np.arange(len(points)), 1 + len(points) * len(front) // _PAIRS):
            own, rivals = points[part].T.copy(), front.T[:, :, None]
            others = range(DATA_DISTANCE, len(scale))
            advantage = reduce(np.maximum, ((rivals[m] - own[m]) * scale[m] for m in others))
            is_rival = (rivals[DISTANCE] <= own[DISTANCE]) & (rivals[N_CHANGES] <= own[N_CHANGES])
            lead[part] = np.where(is_rival, advantage, 1).min(axis=0, initial=1)
    return lead


def _chance_of_being_valid(state: SearchState, actions: Floats, parents: Ints) -> Floats:
    # The curves say too little if they have led nowhere yet, or if the model gives labels alone.
    if np.isinf(state.closest_distance) or not state.has_scores:
        return np.ones(len(actions))
    change = state.curves.effects(actions) - state.effects_of(parents)
    doubt = (_DOUBT * row_sums(abs(change))).clip(TINY)
    return _LEAST_CHANCE + expit((state.surplus[parents] + row_sums(change)) / doubt)
