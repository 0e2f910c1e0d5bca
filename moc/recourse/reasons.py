"""Why a row misses the target: the features in which it falls furthest behind its peers.

The peers are the rows of the data that only just meet the target.
"""

import math
import time
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from moc.common.arrays import MISSING, Floats, Ints, evenly_spread
from moc.common.rounding import to_digits
from moc.data.source import no_rows_for
from moc.models.predictor import Request, Steps
from moc.models.scores import DataScores, Scores, with_less_smoothing
from moc.problem.problem import Problem
from moc.problem.space import Space
from moc.recourse.margins import MarginScale
from moc.results.result import Reasons

N_REASONS = 4
"""The commentary to the US Regulation B finds more reasons than this unhelpful."""
_VALUES_PER_CALL = 32  # for each feature
# A wide table is screened with fewer values, and its strongest features are then measured again.
_SCREEN_ROWS, _LEAST_VALUES, _FINALISTS = 512, 4, 12
_SCREEN_BUDGET_SHARE = 0.6  # at most
_NOISE = 1e-5  # of the scores' spread, by which a score may depend on the size of its batch
_LEAST_SHARE_OF_STRONGEST = 0.02  # A feature with less of that shortfall is no reason.
_DIGITS = 3  # of an average
# Bands above the cut-off, in standard deviations of the scores. For a usual credit model, the
# first band is a probability of 50% to 60%.
_JUST_ABOVE, _NEAR = 0.25, 0.5
_ENOUGH_PEERS = 50  # for steady averages; the band is widened up to "near" to get so many
_MOVES = 1024  # of one feature; if it has more, so many evenly spread ones stand for all
_LEAST_MOVES = 8  # of each feature that may cause a consequence


class _PeerValues(NamedTuple):
    """A few of the peers' values of one feature, each standing for a share of the peers."""

    donors: Ints  # the positions of peers who have these values
    codes: Floats
    shares: Floats


class _Gains(NamedTuple):
    """How much the row's score rises when one feature alone takes each of the peers' values."""

    values: _PeerValues
    each: Floats

    @property
    def shortfall(self) -> float:
        return float(self.values.shares @ self.each)


class ReasonFinder:
    """Finds up to ``k`` reasons, scoring at most ``n_rows``. Past the deadline it refines none."""

    def __init__(
        self, problem: Problem, scale: MarginScale, k: int, n_rows: int, deadline: float = math.inf
    ) -> None:
        self._problem, self._scale, self._n_rows, self._deadline = problem, scale, n_rows, deadline
        self._n_features = len(problem.space.x)
        self._k, self.spent = min(k, self._n_features), 0

    def steps(self) -> Steps[Reasons]:
        if not self._problem.dataset.has_rows:
            raise no_rows_for("find reasons, which compare with those who only just pass")
        affordable = (
            int(_SCREEN_BUDGET_SHARE * (self._n_rows - 1 - 2 * self._k)) // self._n_features
        )
        n_values = min(
            max(_SCREEN_ROWS // self._n_features, _LEAST_VALUES), _VALUES_PER_CALL, affordable
        )
        if n_values < 1:
            raise ValueError(
                f"The budget is too small for {self._n_features} features. Raise max_evaluations, "
                "or ask Explainer.reasons."
            )
        own = yield from self._ask(self._problem.space.x[None])
        if own.gap[0] == 0:
            return Reasons.none()
        edges = self._scale.edges
        missed = int(np.argmin([own.margins[0, edge.side] for edge in edges]))
        self._edge, self._data_scores = edges[missed], self._scale.data_scores[missed]
        self._own_margin = float(own.margins[0, self._edge.side])
        self._peers = _peers(self._data_scores, self._edge.offset, self._scale.width)
        if not len(self._peers.rows):
            raise ValueError("The model raised an error on every row of the data.")

        gains = yield from self._gains(np.arange(self._n_features), n_values)
        finalists = _strongest_first(gains)[: max(_FINALISTS, 2 * self._k)]
        finer = min(_VALUES_PER_CALL, (self._rows_left - 2 * self._k) // 2 // len(finalists))
        if finer > n_values and time.monotonic() < self._deadline:
            gains = yield from self._gains(finalists, finer)
        ranked = _strongest_first(gains)[: self._k].tolist()
        noise = _NOISE * max(self._data_scores.spread, abs(self._own_margin))
        least = max(noise, _LEAST_SHARE_OF_STRONGEST * gains[ranked[0]].shortfall)
        chosen = [j for j in ranked if gains[j].shortfall > least]
        moves = yield from self._responsiveness(chosen)
        return Reasons(
            features=tuple(chosen),
            typical=tuple(self._typical(j, gains[j]) for j in chosen),
            directions=tuple(self._direction(j, gains[j]) for j in chosen),
            shortfall=tuple(gains[j].shortfall for j in chosen),
            responsive=tuple(each.share() for each in moves),
            n_near=self._peers.n_near,
        )

    @property
    def _rows_left(self) -> int:
        return self._n_rows - self.spent

    def _ask(self, rows: Request) -> Steps[Scores]:
        self.spent += len(rows)
        return (yield rows)

    def _gains(self, features: Ints, n_values: int) -> Steps[dict[int, _Gains]]:
        """Give each feature in turn the peers' values. No constraint or equation applies."""
        values = [self._peers.values(j, n_values) for j in features.tolist()]
        sizes, donors = [len(each.donors) for each in values], [each.donors for each in values]
        rows = self._variations(np.repeat(features, sizes), np.concatenate(donors))
        margins = (yield from self._ask(rows)).margins[:, self._edge.side]
        scores = np.append(margins, self._own_margin) + self._edge.offset
        if self._data_scores.are_log_odds:
            scores = with_less_smoothing(scores, scores[-1])
        gains = np.split(scores[:-1] - scores[-1], np.cumsum(sizes)[:-1])
        return dict(zip(features.tolist(), map(_Gains, values, gains), strict=True))

    def _variations(self, features: Ints, donors: Ints) -> Request:
        """The row with each feature from its donor: encoded, unless a cell has no exact code."""
        original, codes = self._problem.original, self._peers.rows[donors, features]
        if (codes >= original.schema.first_unknown[features]).any():
            return original.with_cells_of(self._peers.table, features, donors)
        rows = np.tile(original.x, (len(codes), 1))
        rows[np.arange(len(codes)), features] = codes
        return rows

    def _responsiveness(self, features: list[int]) -> Steps[list["Responsiveness"]]:
        each = [Responsiveness(self._problem.space, j) for j in features]
        for is_first_call in (True, False):
            if each and (is_first_call or time.monotonic() < self._deadline):
                rows = [
                    one.propose(min(_VALUES_PER_CALL, self._rows_left // len(each))) for one in each
                ]
                if (ends := np.cumsum([len(part) for part in rows]))[-1]:
                    scores = yield from self._ask(np.vstack(rows))
                    for one, part, end in zip(each, rows, ends, strict=True):
                        one.record(scores[end - len(part) : end])
        return each

    def _typical(self, j: int, gains: _Gains) -> float:
        """The peers' mean, or their commonest better level."""
        if not self._problem.original.schema.is_number[j]:
            return float(gains.values.codes[np.argmax(gains.values.shares * (gains.each > 0))])
        known = self._peers.rows[self._peers.rows[:, j] != MISSING, j]
        return float(to_digits(float(known.mean()), _DIGITS)) if len(known) else MISSING

    def _direction(self, j: int, gains: _Gains) -> int:
        """1 if the peers' higher values help more, -1 if their lower ones, 0 if neither helps."""
        (_, codes, shares), own = gains.values, self._problem.space.x[j]
        if own == MISSING or not self._problem.original.schema.is_number[j]:
            return 0
        sides, weighted = np.sign(codes - own) * (codes != MISSING), shares * gains.each
        return max((0, 1, -1), key=lambda side: weighted[sides == side].sum() if side else 0)


class Peers:
    """The rows of the data at or just above the cut-off. If none passes, the nearest misses."""

    def __init__(self, scores: DataScores, offset: float, width: float) -> None:
        """On the scale of the scores, the target starts at ``offset`` and is ``width`` wide."""
        above_cut_off = scores.margins - offset - scores.threshold
        # With no offset, the model's own decisions count, as it may have a threshold of its own.
        met = (above_cut_off >= 0 if offset else scores.met) & (above_cut_off <= width)
        # A model may give only a few scores. Then the lowest score that passes is the cut-off.
        lowest = above_cut_off == above_cut_off[met].min(initial=np.inf)
        n_just, self.n_near = (
            int((met & (lowest | (above_cut_off <= band * scores.spread))).sum())
            for band in (_JUST_ABOVE, _NEAR)
        )
        fewest = min(int(met.sum()), Reasons.FEW) or Reasons.FEW
        chosen = np.lexsort((abs(above_cut_off), ~met))[
            : max(n_just, min(self.n_near, _ENOUGH_PEERS), fewest)
        ]
        self.table: pd.DataFrame = scores.table.iloc[chosen]
        self.rows, self._features = scores.rows[chosen], scores.schema.features
        self._known: dict[tuple[int, int], _PeerValues] = {}

    def values(self, j: int, most: int) -> _PeerValues:
        """All distinct values if they are few. Otherwise one from each equal share of the peers."""
        if (j, most) not in self._known:
            self._known[j, most] = self._values(j, most)
        return self._known[j, most]

    def _values(self, j: int, most: int) -> _PeerValues:
        codes = self.rows[:, j]
        keys = codes.copy()
        if self._features[j].sentinels:  # They are all encoded as missing, but the model sees them.
            # Each gets a different multiple of the code for missing, which keeps it last in order.
            cells = self.table[self._features[j].name]
            keys[codes == MISSING] *= 2 + pd.factorize(cells)[0][codes == MISSING]
        _, donors, counts = np.unique(keys, return_index=True, return_counts=True)
        if len(donors) > most:
            # The greatest value, which may lie far out, and "missing" get groups of their own.
            share = np.cumsum(counts) * (most - 1) // len(codes)
            starts = np.flatnonzero(np.diff(share + (codes[donors] == MISSING), prepend=-1))[:most]
            groups = np.split(np.arange(len(donors)), starts[1:])
            middles = [g[_nearest_the_mean(codes[donors[g]], counts[g])] for g in groups]
            donors, counts = donors[middles], np.add.reduceat(counts, starts)
        return _PeerValues(donors, codes[donors], counts / len(codes))


_PEERS: WeakKeyDictionary[DataScores, tuple[tuple[float, float], Peers]] = WeakKeyDictionary()


def _peers(scores: DataScores, offset: float, width: float) -> Peers:
    """All rows with one target have the same peers, so the latest are kept with the scores."""
    if (known := _PEERS.get(scores)) is None or known[0] != (offset, width):
        known = _PEERS[scores] = (offset, width), Peers(scores, offset, width)
    return known[1]


class Responsiveness:
    """Estimates the share of one feature's allowed moves that reach the target by themselves.

    It tries some of the moves, and interpolates the outcome of those in between.
    """

    def __init__(self, space: Space, j: int) -> None:
        # A feature that only follows from others is moved by acting on those.
        follows = space.mechanism.is_child[j] and not space.grid.movable[j]
        causes = np.flatnonzero(space.grid.movable).tolist() if follows else [j]
        most = max(_MOVES // max(len(causes), 1), _LEAST_MOVES)
        self._rows = np.vstack([space.x[None][:0], *(_moves(space, i, j, most) for i in causes)])
        self._is_tried, self._passed, self._is_above = np.zeros((3, len(self._rows)), dtype=bool)
        self._asked: Ints = np.arange(0)

    def propose(self, most: int) -> Floats:
        """The first call spans all moves. The next looks between moves whose outcomes differed."""
        in_doubt = np.flatnonzero(~self._is_tried)
        # If none has passed and the rest are few, trying them all settles that none does.
        may_settle = len(in_doubt) <= most and not self._passed.any()
        if len(tried := np.flatnonzero(self._is_tried)) > 1 and not may_settle:
            after = np.searchsorted(tried, in_doubt)
            # A target interval may lie between a miss below it and a miss above it.
            outcome = self._passed + 2 * self._is_above
            in_doubt = in_doubt[outcome[tried[after - 1]] != outcome[tried[after]]]
        self._asked = evenly_spread(in_doubt, most)
        return self._rows[self._asked]

    def record(self, scores: Scores) -> None:
        self._is_tried[self._asked], self._passed[self._asked] = True, scores.gap == 0
        self._is_above[self._asked] = scores.margins[:, 1] < 0

    def share(self) -> float:
        if not len(tried := np.flatnonzero(self._is_tried)):
            return 0.0
        return float(np.interp(np.arange(len(self._rows)), tried, self._passed[tried]).mean())


def _moves(space: Space, cause: int, j: int, most: int) -> Floats:
    """The allowed final rows in which acting on ``cause`` alone changes feature ``j``."""
    values = space.grid.even_values(cause, most)
    actions = np.tile(space.start, (len(values), 1))
    actions[:, cause] = values
    _, rows, allowed = space.repair_and_apply(actions)
    return rows[allowed & (rows[:, j] != space.x[j])]


def _strongest_first(gains: dict[int, _Gains]) -> Ints:
    return np.array(sorted(gains, key=lambda j: -gains[j].shortfall))


def _nearest_the_mean(values: Floats, counts: Ints) -> int:
    return int(abs(values - np.average(values, weights=counts)).argmin())
