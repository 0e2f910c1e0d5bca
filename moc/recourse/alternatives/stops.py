"""The few values at which each helpful feature may stop, and what each gains by itself."""

from typing import NamedTuple

import numpy as np

from moc.common.arrays import Floats, Ints, evenly_spread
from moc.models.predictor import Steps
from moc.recourse.round_moves import RoundMoves

_FEATURES_TRIED, _FEATURES_KEPT = 20, 10  # The plans' own features are always kept.
_ROWS, _LEAST_VALUES = 400, 6  # in all, and per feature
_ON_THE_WAY, _BEYOND = 8, 4  # stops short of a plan's value, and past it
_WHERE_IT_PASSES = 3  # further stops, between the last that fails and the first that passes
_OTHER_STOPS = 10  # for a feature that no plan moves
# Where the scores show no slope, a feature's stops are taken to gain up to this share of the need.
_ASSUMED_GAIN = 0.01


class Stops(NamedTuple):
    """A line for each feature. It starts at the row's value, and is padded with its last stop."""

    features: Ints  # those of the plans first
    values: Floats
    gains: Floats  # the most margin that the feature alone gains, at this stop or before it
    side: int  # the edge of the target that the row misses, as a column of ``Scores.margins``
    margin: float  # the row's own, at that edge

    def of(self, line: int) -> Floats:
        """The stops of one line, without its start and its padding."""
        values = self.values[line]
        return values[1:][values[1:] != values[:-1]]


class StopFinder:
    """Tries each feature by itself, in one call to the model.

    ``plans`` and ``known`` are actions that meet the target, the best first. Their features come
    first, and then the ``others``.
    """

    def __init__(self, moves: RoundMoves, plans: Floats, known: Floats, others: Ints) -> None:
        self._moves, self._space, x = moves, moves.space, moves.space.x
        self._plans, self._known, self.spent = plans, np.vstack([plans, known]), 0
        features = dict.fromkeys([*np.nonzero(self._known != x)[1].tolist(), *others.tolist()])
        self._n_planned = int((plans != x).any(axis=0).sum())
        self._features = list(features)[: max(_FEATURES_TRIED, self._n_planned)]

    def steps(self, passing: Floats, most_rows: int) -> Steps[Stops | None]:
        """``passing`` is the least margin at each edge. None if the rows do not suffice."""
        n_values = max(min(_ROWS, most_rows) // len(self._features), _LEAST_VALUES)
        space, tried = self._space, [self._to_try(j, n_values) for j in self._features]
        n_features = int((np.cumsum([len(values) for values in tried]) < most_rows).sum())
        if n_features < self._n_planned:
            return None
        features, tried = self._features[:n_features], tried[:n_features]
        owners = np.repeat(features, [len(values) for values in tried])
        actions = np.tile(space.start, (1 + len(owners), 1))
        actions[1 + np.arange(len(owners)), owners] = np.concatenate(tried)
        _, rows, is_allowed = space.repair_and_apply(actions)
        rows[0], is_allowed[0] = np.where(is_allowed[0], rows[0], space.x), True
        self.spent = int(is_allowed.sum())
        margins = (yield rows[is_allowed]).margins
        side, gains = int(margins[0].argmin()), np.zeros(len(rows))
        gains[is_allowed] = margins[:, side] - margins[0, side]
        each = {
            j: (values, gains[1:][owners == j]) for j, values in zip(features, tried, strict=True)
        }
        return self._stops(each, side, float(margins[0, side]), float(passing[side]))

    def _stops(
        self, tried: dict[int, tuple[Floats, Floats]], side: int, margin: float, passing: float
    ) -> Stops | None:
        """``tried`` has each feature's values and their gains. None if no feature may help."""
        has_only_labels = len(np.unique(np.hstack([0, *(g for _, g in tried.values())]))) <= 2
        start, lines = self._space.start, {}
        for j in tried:
            stops, own = self._line(j, *tried[j])
            stops, own = np.append(start[j], stops), np.maximum.accumulate(np.append(0, own))
            if has_only_labels or not own.any():
                own += np.linspace(0, _ASSUMED_GAIN * abs(margin), len(own))
            if len(stops) > 1:
                lines[j] = self._refined(j, stops, own, passing - margin)
        if not (kept := self._most_helpful(lines)):
            return None
        places = np.arange(max(len(lines[j][0]) for j in kept))
        values, gains = np.stack([np.take(lines[j], places, 1, mode="clip") for j in kept], axis=1)
        return Stops(np.array(kept), values, gains, side, margin)

    def _to_try(self, j: int, most: int) -> Floats:
        """For a number that the plans move, these are its stops already, in outward order."""
        x, moves = self._space.x[j], self._moves
        values = moves.without_tiny_moves(j, moves.values(j, density=1))
        planned = np.setdiff1d(self._plans[:, j], x)
        if not (len(planned) and self._space.original.has_direction[j]):
            return np.setdiff1d([*evenly_spread(values, most), *planned], x)
        way = np.sign(planned[0] - x)
        goal = planned[abs(planned - x).argmax()]
        short = moves.without_tiny_moves(j, moves.between(j, x, goal, _ON_THE_WAY))
        beyond = evenly_spread(values[way * values > way * goal], _BEYOND)
        return way * np.unique(way * np.concatenate([short, planned, beyond]))

    def _line(self, j: int, values: Floats, gains: Floats) -> tuple[Floats, Floats]:
        """The stops among the values that were tried, and their gains; none if none may help."""
        x, used = self._space.x[j], self._known[self._known[:, j] != self._space.x[j], j]
        if not len(values) or (gains.max() <= 0 and not len(used)):
            return values[:0], gains[:0]
        is_planned = np.isin(values, self._plans[:, j])
        best = values[gains.argmax()] if gains.max() > 0 else used[0]
        if not self._space.original.has_direction[j]:
            chosen = np.flatnonzero(is_planned | (values == best))
            chosen = chosen[np.argsort(~is_planned[chosen], kind="stable")]
        elif is_planned.any():
            chosen = np.arange(len(values))
        else:
            chosen = np.flatnonzero(np.sign(values - x) == np.sign(best - x))
            chosen = evenly_spread(chosen[np.argsort(abs(values[chosen] - x))], _OTHER_STOPS)
        return values[chosen], gains[chosen]

    def _refined(self, j: int, stops: Floats, gains: Floats, need: float) -> tuple[Floats, Floats]:
        """A few more stops where a number alone starts to pass. Their gains are interpolated."""
        original, moves, place = self._space.original, self._moves, gains.searchsorted(need)
        is_amount = original.schema.features[j].is_amount and original.has_direction[j]
        if not (is_amount and 0 < place < len(stops)):
            return stops, gains
        near, far = stops[place - 1 : place + 1]
        more = moves.without_tiny_moves(j, moves.between(j, near, far, _WHERE_IT_PASSES))
        more = more[np.argsort(abs(more - near))]
        guesses = np.interp(abs(more - near), [0, abs(far - near)], gains[place - 1 : place + 1])
        return np.insert(stops, place, more), np.insert(gains, place, guesses)

    def _most_helpful(self, lines: dict[int, tuple[Floats, Floats]]) -> list[int]:
        """The plans' features, and then those that can gain the most."""
        planned = [j for j in self._features[: self._n_planned] if j in lines]
        others = sorted(lines.keys() - {*planned}, key=lambda j: (-lines[j][1][-1], j))
        return [*planned, *others[: max(_FEATURES_KEPT - len(planned), 0)]]
