"""Find values on the grid that keep some linear bounds, and lie near a proposal.

This is a depth-first search with interval propagation. The features are set one by one, each to the
value nearest its proposal from which the later ones could still reach the bounds. So the last
features make up for the first. At a dead end, the latest feature takes its next nearest value.
"""

from typing import NamedTuple

import numpy as np

from moc.common.arrays import Floats, Ints, Mask
from moc.common.jit import kernel
from moc.data.grid import Grid

# A first pass tries few values per feature, and so many sets of features. A second pass tries many
# values, which unequal weights or steps need in order to meet an equality.
_TRIES_PER_FEATURE = (3, 100)
_SPARE_NODES = 200  # A pass gives up after so many values, beyond one for each feature.
_CONTINUOUS_TRIES = 4  # A continuous feature goes through its interval in so many strides.
_CANCELLED = 1e-12  # A weight that elimination has shrunk by this factor is 0.
_LOW, _HIGH = range(2)
# The state of one feature: its interval, the next values below and above its proposal, the stride
# between values, the tries so far, whether its own value is untried, and the changes before it.
_DOWN, _UP, _STRIDE, _TRIES, _OWN_IS_OPEN, _CHANGES = range(2, 8)


class Domains(NamedTuple):
    """The values that each feature may take."""

    own: Floats
    may_stay: Mask
    is_free: Mask  # If not, the feature keeps its proposed value.
    ends: Floats  # the least and the greatest new value, as two rows
    step: Floats
    choices: Floats  # Feature j's are ``starts[j]:starts[j + 1]``. With none, it takes any step.
    starts: Ints

    @classmethod
    def of(cls, grid: Grid, features: Ints, is_free: Mask) -> "Domains":
        choices = [grid.choices.get(j, np.empty(0)) for j in features.tolist()]
        return cls(
            grid.x[features],
            ~grid.forced[features],
            is_free,
            np.array([grid.low[features], grid.high[features]]),
            grid.step[features],
            np.concatenate([[], *choices]),
            np.cumsum([0, *map(len, choices)]),
        )


def nearest_solutions(
    proposed: Floats,
    order: Ints,
    most_changes: Ints,
    weights: Floats,
    bounds: Floats,
    tolerance: Floats,
    domains: Domains,
) -> Floats:
    """A solution for each proposal, or the proposal itself if none was found.

    Parameters
    ----------
    proposed, order
        Per row: a value for each feature, and the order in which the features are set.
    most_changes
        Per row, how many free features may differ from their own value.
    weights, bounds, tolerance
        A row of weights for each sum; the lower and the upper bounds, as two rows; and per row and
        sum, by how much a bound may be missed.
    """
    (n, k), m = proposed.shape, len(weights)
    values, is_solved = np.array(proposed, order="C"), np.zeros(n, dtype=bool)
    system = np.empty((m, k)), np.empty((3, m)), np.empty((2, k + 1, m))
    scratch = np.empty((k + 1, m)), np.empty((k + 1, _CHANGES + 1)), np.empty(k)
    given = order, most_changes, np.ascontiguousarray(weights), bounds, tolerance
    for tries in _TRIES_PER_FEATURE:
        _solve(values, is_solved, *given, domains, tries, *system, *scratch)
    return values


@kernel
def _solve(
    values: Floats,
    is_solved: Mask,
    order: Ints,
    most_changes: Ints,
    weights: Floats,
    bounds: Floats,
    tolerance: Floats,
    domains: Domains,
    most_tries: int,
    terms: Floats,
    limits: Floats,
    rest: Floats,
    totals: Floats,
    states: Floats,
    chosen: Floats,
) -> None:
    k = values.shape[1]
    for i in range(len(values)):
        if is_solved[i]:
            continue
        _eliminate(order[i], weights, bounds, tolerance[i], terms, limits)
        _reach_of_the_rest(order[i], values[i], terms, domains, rest)
        for r in range(len(weights)):
            totals[0, r] = 0
        depth, n_nodes, states[0, _TRIES], states[0, _CHANGES] = 0, 0, 0, 0
        while 0 <= depth < k and n_nodes < k + _SPARE_NODES:
            j, state = order[i, depth], states[depth]
            if state[_TRIES] == 0:
                _interval(terms[:, depth], limits, totals[depth], rest[:, depth + 1], state)
            value = _next_value(j, values[i, j], domains, state[_CHANGES] < most_changes[i], state)
            if np.isnan(value) or state[_TRIES] > most_tries:
                depth -= 1
                continue
            for r in range(len(weights)):
                totals[depth + 1, r] = totals[depth, r] + terms[r, depth] * value
            chosen[j], depth, n_nodes = value, depth + 1, n_nodes + 1
            states[depth, _TRIES] = 0
            states[depth, _CHANGES] = state[_CHANGES] + (
                domains.is_free[j] and value != domains.own[j]
            )
        is_solved[i] = depth == k
        for j in range(k * (depth == k)):
            values[i, j] = chosen[j]


@kernel
def _eliminate(
    order: Ints, weights: Floats, bounds: Floats, tolerance: Floats, terms: Floats, limits: Floats
) -> None:
    """Put the weights in order, and take each equality's last feature out of the other sums.

    That feature then has only one sum to meet. ``limits`` gets the bounds and the tolerance.
    """
    m, k = weights.shape
    for r in range(m):
        limits[_LOW, r], limits[_HIGH, r], limits[2, r] = bounds[0, r], bounds[1, r], tolerance[r]
        for depth in range(k):
            terms[r, depth] = weights[r, order[depth]]
    for e in range(m):
        last = k - 1
        while last >= 0 and terms[e, last] == 0:
            last -= 1
        for r in range(m * (last >= 0 and bounds[_LOW, e] == bounds[_HIGH, e])):
            factor = terms[r, last] / terms[e, last] * (r != e)
            for depth in range(k):
                left = terms[r, depth] - factor * terms[e, depth]
                terms[r, depth] = left * (abs(left) > _CANCELLED * abs(terms[r, depth]))
            limits[_LOW, r] -= factor * limits[_LOW, e]
            limits[_HIGH, r] -= factor * limits[_HIGH, e]
            limits[2, r] += abs(factor) * limits[2, e]


@kernel
def _reach_of_the_rest(
    order: Ints, proposed: Floats, terms: Floats, domains: Domains, rest: Floats
) -> None:
    """Per depth and sum, the least and the most that the features from there on can add."""
    m, k = terms.shape
    for r in range(m):
        rest[_LOW, k, r] = rest[_HIGH, k, r] = 0
    for depth in range(k - 1, -1, -1):
        j = order[depth]
        low = high = proposed[j]
        if domains.is_free[j]:
            own = domains.own[j] if domains.may_stay[j] else low
            low = min(min(low, own), domains.ends[_LOW, j])
            high = max(max(high, own), domains.ends[_HIGH, j])
        for r in range(m):
            a, b = terms[r, depth] * low, terms[r, depth] * high
            rest[_LOW, depth, r] = rest[_LOW, depth + 1, r] + min(a, b)
            rest[_HIGH, depth, r] = rest[_HIGH, depth + 1, r] + max(a, b)


@kernel
def _interval(weights: Floats, limits: Floats, totals: Floats, rest: Floats, state: Floats) -> None:
    """The values of one feature that leave every sum within reach.

    The interval includes the tolerance. ``_DOWN`` and ``_UP`` start as its ends without that.
    """
    state[_LOW] = state[_DOWN] = -np.inf
    state[_HIGH] = state[_UP] = np.inf
    for r in range(len(weights)):
        if weights[r] != 0:
            a = (limits[_LOW, r] - totals[r] - rest[_HIGH, r]) / weights[r]
            b = (limits[_HIGH, r] - totals[r] - rest[_LOW, r]) / weights[r]
            low, high, slack = min(a, b), max(a, b), limits[2, r] / abs(weights[r])
            state[_DOWN], state[_UP] = max(state[_DOWN], low), min(state[_UP], high)
            state[_LOW], state[_HIGH] = (
                max(state[_LOW], low - slack),
                min(state[_HIGH], high + slack),
            )


@kernel
def _next_value(
    j: int, proposed: float, domains: Domains, may_change: bool, state: Floats
) -> float:
    """Feature j's next value in the interval, in order of distance from its proposal; or NaN."""
    own, low, high = domains.own[j], state[_LOW], state[_HIGH]
    is_first, is_free = state[_TRIES] == 0, domains.is_free[j]
    state[_TRIES] += 1
    least, most = max(low, domains.ends[_LOW, j]), min(high, domains.ends[_HIGH, j])
    if is_first:
        state[_OWN_IS_OPEN] = domains.may_stay[j] and low <= own <= high and own != proposed
        _start_beside(j, proposed, domains, least, most, state)
        if low <= proposed <= high and (may_change or proposed == own or not is_free):
            return proposed
    while is_free:
        best, distance = np.nan, np.inf
        for side in range(_DOWN, _UP + 1):
            value = _value_at(j, state[side], domains)
            if may_change and least <= value <= most and abs(value - proposed) < distance:
                best, distance, taken = value, abs(value - proposed), side
        if state[_OWN_IS_OPEN] and abs(own - proposed) <= distance:
            state[_OWN_IS_OPEN] = 0
            return own
        if np.isnan(best):
            break
        state[taken] += state[_STRIDE] if taken == _UP else -state[_STRIDE]
        # The proposal and the own value are tried by themselves, also if they lie on the grid.
        if min(abs(best - proposed), abs(best - own)) > _CANCELLED * abs(best):
            return best
    return np.nan


@kernel
def _start_beside(
    j: int, proposed: float, domains: Domains, least: float, most: float, state: Floats
) -> None:
    """Set ``_DOWN`` and ``_UP`` to the positions of the allowed values around the proposal."""
    first, end, step = domains.starts[j], domains.starts[j + 1], domains.step[j]
    near, stride = min(max(proposed, least), most), 1.0
    if first < end:
        at = first
        while at < end and domains.choices[at] <= near:
            at += 1
        down = float(at - 1)
    elif step:
        down = np.floor(near / step + 1e-6)
        down -= _value_at(j, down, domains) > most
    else:
        down = min(max(min(max(proposed, state[_DOWN]), state[_UP]), least), most)
        width = min(most, state[_UP]) - max(least, state[_DOWN])
        stride = width / _CONTINUOUS_TRIES if width > _CANCELLED * abs(down) else np.inf
    state[_DOWN], state[_UP], state[_STRIDE] = down, down + stride, stride


@kernel
def _value_at(j: int, position: float, domains: Domains) -> float:
    """A position counts the choices or the steps. For a continuous feature it is the value."""
    if domains.starts[j] < domains.starts[j + 1]:
        is_inside = domains.starts[j] <= position < domains.starts[j + 1]
        return domains.choices[int(position)] if is_inside else np.nan
    if not domains.step[j]:
        return position
    value, low, high = position * domains.step[j], domains.ends[_LOW, j], domains.ends[_HIGH, j]
    # A multiple of the step may miss an end of the range by its last bits.
    return min(max(value, low), high) if low - value < domains.step[j] / 2 > value - high else value
