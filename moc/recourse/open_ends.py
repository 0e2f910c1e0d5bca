"""Whether a plan still passes however far its numbers go, so that it may say "at least".

"However far" is to the end of the data. Only compiled models can show that.
"""

from collections import defaultdict

import numpy as np

from moc.common.arrays import MISSING, Floats, Mask
from moc.data.original import Original
from moc.exact.boxes import Box, never_hurts
from moc.problem.problem import Problem
from moc.problem.space import Space

_MOST_BOXES = 10  # Each takes a millisecond or two.


def open_numbers(problem: Problem, plans: Floats) -> Mask:
    """Per plan and feature, whether it is a number of a plan that is known to be open."""
    space, is_number = problem.space, moved_numbers(problem.original, plans)
    if problem.compiled is None or has_two_edges(problem):
        return np.zeros_like(is_number)
    ends = np.array([(feature.low, feature.high) for feature in problem.original.schema.features])
    furthest = np.minimum(plans, ends[:, 0]), np.maximum(plans, ends[:, 1])
    far = np.where(is_number, np.where(plans < space.x, *furthest), plans)
    is_allowed, is_open = _keep_the_rules(space, plans, far), np.ones(len(plans), dtype=bool)
    for j, end in {(j, far[i, j]) for i, j in np.argwhere(is_number).tolist()}:
        if not never_hurts(problem, j, space.x[j], end):
            is_open &= ~(is_number[:, j] & (far[:, j] == end))

    # Plans that differ only in how far their numbers go share a box. Short plans come first.
    groups, n_changes = defaultdict(list), (plans != space.x).sum(axis=1)
    for i in np.flatnonzero(is_allowed & ~is_open).tolist():
        groups[far[i].tobytes(), is_number[i].tobytes()].append(i)
    for rows in sorted(groups.values(), key=lambda rows: n_changes[rows[0]])[:_MOST_BOXES]:
        is_open[rows] = _pass_beyond(problem, plans[rows], far[rows[0]])
    return (far != plans) & (is_open & is_allowed)[:, None]


def moved_numbers(original: Original, plans: Floats) -> Mask:
    return (plans != original.x) & original.schema.is_number & original.has_direction


def has_two_edges(problem: Problem) -> bool:
    """Going ever further must leave an interval at last, if only beyond the data."""
    return len(problem.target._edges()) > 1


def ends_at_a_range(space: Space, j: int, is_rise: bool) -> bool:
    """Whether the user's ``ranges`` or ``levels`` end a number before the data does."""
    feature = space.original.schema.features[j]
    if (end := space.bounds.ranges.get(j, (None, None))[is_rise]) is None:
        return j in space.bounds.levels
    return end < feature.high if is_rise else end > feature.low


def _pass_beyond(problem: Problem, plans: Floats, far: Floats) -> Mask:
    space, features = problem.space, np.flatnonzero(moved_numbers(problem.original, far))
    nearest = plans[abs(plans - space.x).argmin(axis=0), np.arange(len(far))]
    row = space.consequences.apply(nearest[None])[1][0]
    box = Box.of(problem, row, features, far[features])
    return box.passes_beyond(plans[:, features]) if box else np.zeros(len(plans), dtype=bool)


def _keep_the_rules(space: Space, near: Floats, far: Floats) -> Mask:
    """Whether the way from each near row to its far one keeps all limits but ``max_shift``."""
    keeps, (low, high) = np.ones(len(near), dtype=bool), np.sort([near, far], axis=0)
    for j in np.flatnonzero((near != far).any(axis=0)).tolist():
        for is_rise, moves in ((True, far[:, j] > near[:, j]), (False, far[:, j] < near[:, j])):
            keeps &= ~(moves & ends_at_a_range(space, j, is_rise))
        for code in space.original.schema.features[j].sentinels:
            keeps &= (code <= low[:, j]) | (code >= high[:, j])
    near, far = (space.consequences.apply(each)[1] for each in (near, far))
    keeps &= (far != MISSING).all(axis=1, where=near != MISSING)
    for sums in space.sums:
        keeps &= sums.hold_between(near, far)
    if keeps.any():
        keeps[keeps] = ~space.violations(far[keeps]).any(axis=1)
    return keeps
