"""Decide from the compiled models whether every row in a box meets the target, or none does.

A *box* lets some numbers of one row vary, each within an interval. The leaves that the box reaches
cut it into *cells*, in which the trees are constant. So checking each cell checks every value.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial, reduce
from itertools import product
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from moc.common.arrays import MISSING, Floats, Ints, Mask
from moc.exact.box_leaves import leaves_in
from moc.exact.subproblem import inequalities_of
from moc.models.compiled.model import CompiledModel
from moc.models.parsing.ensemble import SINGLE
from moc.models.parsing.links import UnreadableError
from moc.models.parsing.model import Part
from moc.problem.problem import Problem
from moc.problem.targets import Probability, Target

_MOST_NUMBERS = 6  # The work doubles with each further one.
_MOST_CELLS = 150_000  # So many take a few milliseconds. A box with more is checked only in part.
_SUM_NOISE = 1e-11  # of the largest score, by which running sums over the cells may be off


class _Condition(NamedTuple):
    """It holds if the ``pool`` of ``weights @ raw - floors`` is 0 or more."""

    weights: Floats
    floors: Floats
    pool: Callable[[Floats], Floats] = partial(np.max, axis=0)


class Outcome(NamedTuple):
    """For boxes that grow one around the other: how many of the first ones are as follows."""

    n_passing: int  # Every row in them meets the target.
    n_unrefuted: int  # No row in them is known to miss it. Rounding, or their size, leaves it open.


class Box:
    """The rows between ``row`` and a ``far`` value in each of some features.

    Inside, a feature that moves down is negated, so that every interval starts at the row's value.
    """

    def __init__(self, problem: Problem, row: Floats, features: Ints, far: Floats) -> None:
        assert problem.compiled is not None
        self._compiled, self._features = (compiled := problem.compiled), features
        self._is_linear = bool(compiled.parsed.ensemble.is_linear.any())
        self._signs = np.where(far < row[features], -1, 1)
        self._near, self._far = row[features] * self._signs, far * self._signs
        self._surely, self._possibly = _sure_and_possible(compiled, problem.target)
        self._weights = np.vstack([each.weights for each in self._surely])
        least, most = np.sort([row[features], far], axis=0)
        leaves, low, high = leaves_in(compiled, row, features, least, _just_above(most))
        self._values = compiled.parsed.ensemble.values[leaves] @ self._weights.T
        self._starts = np.where(self._signs > 0, low, _just_above(-high))
        self._stops = np.where(self._signs > 0, high, _just_above(-low))
        raw = compiled.raw_scores(row[None], row)
        assert raw is not None
        self._own = self._weights @ raw[0]

    @classmethod
    def of(cls, problem: Problem, row: Floats, features: Ints, far: Floats) -> "Box | None":
        """None unless the models are compiled, and nothing else changes with these features."""
        compiled = problem.compiled
        if compiled is None or len(features) > _MOST_NUMBERS or _is_a_cause(problem, features):
            return None
        _, is_known = compiled.locate(np.append(np.arange(len(row)), features), np.append(row, far))
        if not is_known.all():
            return None
        try:
            return cls(problem, row, features, far)
        except UnreadableError:
            return None

    def check(self, corners: Floats) -> Outcome:
        """Check the boxes from the row to each of the far ``corners``, which move outwards."""
        n_boxes, corners = len(corners), corners * self._signs
        edges = self._edges(corners)
        sizes = np.prod(
            [np.searchsorted(e, c, "right") for e, c in zip(edges, corners.T, strict=True)],
            axis=0,
            dtype=float,
        )
        n_affordable = max(int((sizes * len(self._weights) <= _MOST_CELLS).sum()), 1)
        if n_affordable < n_boxes:
            corners = corners[:n_affordable]
            edges = self._edges(corners)
        passes, misses = self._verdicts(edges, corners[-1])
        # A cell first belongs to the box that reaches it in every feature.
        first_box = reduce(np.maximum.outer, map(np.searchsorted, corners.T, edges))
        return Outcome(
            int(first_box[~passes].min(initial=len(corners))),
            int(first_box[misses].min(initial=n_boxes)),
        )

    def passes_beyond(self, points: Floats) -> Mask:
        """For each point in the box, whether all rows from there to the far corner surely pass."""
        points = points * self._signs
        starts = np.vstack([self._near, self._starts, points[: len(points) * self._is_linear]])
        edges = [np.unique(column) for column in starts.T]
        if np.prod([len(own) for own in edges], dtype=float) * len(self._weights) > _MOST_CELLS:
            return np.zeros(len(points), dtype=bool)
        least, _ = self._extremes(self._change_in_the_trees(edges, self._far), edges, self._far)
        passes = np.flip(self._hold(self._surely, least))
        for axis in range(len(edges)):
            passes = np.logical_and.accumulate(passes, axis)
        cells = (len(e) - e.searchsorted(p, "right") for e, p in zip(edges, points.T, strict=True))
        return passes[tuple(cells)]

    def _edges(self, corners: Floats) -> list[Floats]:
        """Per feature, where each cell starts. A linear term needs a new cell after each corner."""
        starts = self._starts[(self._starts <= corners[-1]).all(axis=1)]
        after = _just_above(corners[: len(corners) * self._is_linear])
        every = np.vstack([self._near, starts, np.minimum(after, corners[-1])])
        return [np.unique(column) for column in every.T]

    def _verdicts(self, edges: list[Floats], corner: Floats) -> tuple[Mask, Mask]:
        """Per cell: whether all of its rows meet the target, and whether all of them miss it."""
        change = self._change_in_the_trees(edges, corner)
        least, most = self._extremes(change, edges, corner)
        passes, misses = self._hold(self._surely, least), ~self._hold(self._possibly, most)
        if not self._is_linear:
            # A cell is as valid as the row if it is the row's own, or ties with it as a double.
            parsed = self._compiled.parsed
            is_exact = all(part.link.epsilon < SINGLE for part in parsed.parts)
            noise = _SUM_NOISE * parsed.ensemble.magnitude.max() if is_exact else -1
            is_as_the_row = (abs(change) <= noise).all(axis=0)
            is_as_the_row.flat[0] = True
            passes |= is_as_the_row & ~misses
        return passes, misses

    def _extremes(self, change: Floats, edges: list[Floats], corner: Floats) -> list[Floats]:
        """The least and the most change in each cell, once the linear terms are added."""
        least = most = change
        for axis, own in enumerate(edges if self._is_linear else ()):
            shape = [-1 if each == axis else 1 for each in range(len(edges))]
            low, high = self._linear_extremes(axis, own, corner[axis])
            least = least + low.reshape(len(low), *shape)
            most = most + high.reshape(len(high), *shape)
        return [least, most]

    def _change_in_the_trees(self, edges: list[Floats], corner: Floats) -> Floats:
        """Per weighted score and cell, what the trees add to the row's own.

        Each leaf adds its value at one corner of its cells and takes it back past the others, so
        running sums along the features give every cell's total.
        """
        is_inside = (self._starts <= corner).all(axis=1)
        values, shape = self._values[is_inside], tuple(len(own) + 1 for own in edges)
        ends = [
            [np.searchsorted(own, end[is_inside, axis]) for end in (self._starts, self._stops)]
            for axis, own in enumerate(edges)
        ]
        sides = np.array(list(product((0, 1), repeat=len(edges))))
        cells = np.ravel_multi_index(
            [np.array(e)[s] for e, s in zip(ends, sides.T, strict=True)], shape
        )
        signs = (-1.0) ** sides.sum(axis=1)[:, None]
        jumps = [np.bincount(cells.ravel(), (signs * v).ravel(), np.prod(shape)) for v in values.T]
        inside = (slice(None), *[slice(-1)] * len(edges))
        own_cell = (slice(None), *[slice(1)] * len(edges))
        totals = np.array(jumps, dtype=float).reshape(-1, *shape)[inside]
        for axis in range(len(edges)):
            totals = totals.cumsum(axis + 1)
        return totals - totals[own_cell]

    def _linear_extremes(self, axis: int, edges: Floats, end: float) -> tuple[Floats, Floats]:
        """Per weighted score and cell, the least and the most that one feature's terms add."""
        table, j, sign = self._compiled.bin_table, self._features[axis], self._signs[axis]
        is_known = table.values[j] != MISSING
        samples = table.values[j][is_known]
        terms = table.linear_terms(j)[is_known] @ self._weights.T
        inside = sign * samples[(sign * samples > edges[0]) & (sign * samples < end)]
        points = np.union1d(inside, [*edges, end])
        gains = np.array([np.interp(sign * points, samples, each) for each in terms.T])
        gains, starts = gains - gains[:, :1], np.searchsorted(points, edges)
        at_stops = gains[:, [*starts[1:], -1]]
        return (
            np.minimum(np.minimum.reduceat(gains, starts, axis=1), at_stops),
            np.maximum(np.maximum.reduceat(gains, starts, axis=1), at_stops),
        )

    def _hold(self, conditions: list[_Condition], change: Floats) -> Mask:
        floors = np.concatenate([each.floors for each in conditions])
        surplus = change + (self._own - floors).reshape(-1, *[1] * (change.ndim - 1))
        parts = np.split(surplus, np.cumsum([len(each.floors) for each in conditions])[:-1])
        return np.all(
            [each.pool(part) >= 0 for each, part in zip(conditions, parts, strict=True)], axis=0
        )


def never_hurts(problem: Problem, j: int, near: float, far: float) -> bool:
    """Whether a number's move from ``near`` to ``far`` never goes away from the target.

    That is known only for linear terms, which need no box since their effects add up.
    """
    compiled = problem.compiled
    if compiled is None or len(compiled.parsed.ensemble.roots) or _is_a_cause(problem, [j]):
        return False
    if not compiled.locate(np.array([j, j]), np.array([near, far]))[1].all():
        return False
    try:
        weights = [each.weights for each in _conditions(compiled, problem.target, 1)]
    except UnreadableError:
        return False
    samples, (low, high) = compiled.bin_table.values[j], sorted([near, far])
    inside = slice(samples.searchsorted(low, "right") - 1, samples.searchsorted(high) + 1)
    steps = np.diff(compiled.bin_table.linear_terms(j)[inside], axis=0) * np.sign(far - near)
    return bool(weights) and bool((steps @ np.vstack(weights).T >= 0).all())


def _is_a_cause(problem: Problem, features: Ints | list[int]) -> bool:
    return any(np.isin(features, link.parents).any() for link in problem.space.mechanism.links)


_CONDITIONS: WeakKeyDictionary[CompiledModel, tuple[Target, list[list[_Condition]]]]
_CONDITIONS = WeakKeyDictionary()


def _sure_and_possible(compiled: CompiledModel, target: Target) -> list[list[_Condition]]:
    """The conditions with rounding against a row, and for it. Those of the last target are kept."""
    if (known := _CONDITIONS.get(compiled)) is None or known[0] != target:
        surely, possibly = (list(_conditions(compiled, target, caution)) for caution in (1, -1))
        if not inequalities_of(compiled.parsed, target) or len(possibly) != len(surely):
            raise UnreadableError("a bound lies within rounding of the least output")
        known = _CONDITIONS[compiled] = target, [surely, possibly]
    return known[1]


def _conditions(compiled: CompiledModel, target: Target, caution: int) -> Iterator[_Condition]:
    """The target on the raw scores, with rounding against a row if ``caution`` is 1, or for it."""
    parsed = compiled.parsed
    noise = compiled.noise + _SUM_NOISE * parsed.ensemble.magnitude
    for part in parsed.parts:
        shifted = part._replace(link=replace(part.link, epsilon=-caution * part.link.epsilon))
        if isinstance(target, Probability) and part.link.kind == "softmax":
            conditions = list(_conditions_on_odds(shifted, target, len(noise)))
        else:
            each = inequalities_of(parsed, target, parts=[shifted])
            conditions = [_Condition(one.weights, one.floors) for one in each]
        for one in conditions:
            yield one._replace(floors=one.floors + caution * abs(one.weights) @ noise)


def _conditions_on_odds(part: Part, target: Probability, n_outputs: int) -> Iterator[_Condition]:
    """Among several classes the inequalities only relax the odds, so these are computed."""
    unit, own = np.eye(n_outputs)[part.outputs], (part.model.classes or []).index(target.label)
    leads = unit[own] - np.delete(unit, own, axis=0)
    low, high = np.nan_to_num(part.link.raw_bounds(*target.bounds), posinf=MISSING, neginf=-MISSING)
    has_low, has_high = np.isfinite(target.bounds)
    if has_low:
        yield _Condition(leads, np.full(len(leads), low), _soft_minimum)
    if has_high:
        yield _Condition(-leads, np.full(len(leads), -high), _soft_maximum)


def _soft_maximum(surplus: Floats) -> Floats:
    return np.logaddexp.reduce(surplus, axis=0)


def _soft_minimum(surplus: Floats) -> Floats:
    return -_soft_maximum(-surplus)


def _just_above(values: Floats) -> Floats:
    return np.nextafter(values, np.inf)
