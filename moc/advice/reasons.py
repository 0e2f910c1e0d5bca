"""Why a row misses the target: where it falls furthest short of those who only just meet it."""

from collections.abc import Callable, Generator
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from moc.advice.caution import Caution
from moc.advice.readings import Reading
from moc.common.arrays import MISSING, Floats, Ints
from moc.common.numerals import rounded
from moc.data.gower import NoRecords
from moc.data.source import no_rows_for
from moc.problem.targets import Scores
from moc.problem.targets.base import sharpened
from moc.problem.task import Task
from moc.results.result import Reasons
from moc.search.lockstep import Request
from moc.space.space import Space

Answer = TypeVar("Answer")
Asking = Generator[Request, Scores, Answer]

N_REASONS = 4  # the commentary to Regulation B finds more unhelpful
_VALUES = 32  # per feature and call
# A wide table is screened with fewer, and its strongest features are then measured again.
_SCREEN_ROWS, _LEAST_VALUES, _FINALISTS = 512, 4, 12
_TO_SCREEN = 0.6  # of the rows, at most
_NOISE = 1e-5  # of the scores' spread: the last bits that depend on the size of the batch
_PRINCIPAL = 0.02  # of the strongest reason; less is none
_APART = 0.25  # of the peers' standard deviation; a mean that is nearer shows no direction
_DIGITS = 3  # of an average


class Values(NamedTuple):
    """A few of the peers' values of one feature, each standing for a share of them."""

    donors: Ints  # positions among the peers
    codes: Floats
    shares: Floats


class _Gains(NamedTuple):
    values: Values
    each: Floats

    @property
    def shortfall(self) -> float:
        return float(self.values.shares @ self.each)


class Inquiry:
    """``steps()`` asks for scores as a run does. It scores at most ``n_rows``."""

    def __init__(
        self,
        task: Task,
        standard: Caution,
        k: int,
        n_rows: int,
        has_time: Callable[[], bool] = lambda: True,
    ) -> None:
        self.task, self._standard, self._n_rows, self._has_time = task, standard, n_rows, has_time
        self._n_features = len(task.space.x)
        self._k, self.spent = min(k, self._n_features), 0
        self.reasons = Reasons.none()

    def steps(self) -> Asking[None]:
        if isinstance(self.task.metric, NoRecords):
            raise no_rows_for("find reasons, which compare with those who only just pass")
        affordable = int(_TO_SCREEN * (self._n_rows - 1 - 2 * self._k)) // self._n_features
        n_values = min(max(_SCREEN_ROWS // self._n_features, _LEAST_VALUES), _VALUES, affordable)
        if n_values < 1:
            raise ValueError(
                f"The budget is too small for {self._n_features} features. Raise max_evaluations, "
                "or ask Explainer.reasons."
            )
        own = yield from self._ask(self.task.space.x[None])
        if own.gap[0] == 0:
            return
        edges = self._standard.edges
        missed = int(np.argmin([own.margins[0, edge.side] for edge in edges]))
        self._edge, self._reading = edges[missed], self._standard.readings[missed]
        self._own = float(own.margins[0, self._edge.side])
        self._peers = Peers(self._reading, self._edge.height, self._standard.width())
        if not len(self._peers.rows):
            raise ValueError("The model raised an error on every row of the data.")

        gains = yield from self._gains(np.arange(self._n_features), n_values)
        finalists = _strongest(gains)[: max(_FINALISTS, 2 * self._k)]
        finer = min(_VALUES, (self._left - 2 * self._k) // 2 // len(finalists))
        if finer > n_values and self._has_time():
            gains = yield from self._gains(finalists, finer)
        ranked = _strongest(gains)[: self._k].tolist()
        noise = _NOISE * max(self._reading.spread, abs(self._own))
        least = max(noise, _PRINCIPAL * gains[ranked[0]].shortfall)
        chosen = [j for j in ranked if gains[j].shortfall > least]
        responsive = yield from self._responsive(chosen)
        typical = [self._typical(j, gains[j]) for j in chosen]
        self.reasons = Reasons(
            features=tuple(chosen),
            typical=tuple(code for code, _ in typical),
            is_better=tuple(is_better for _, is_better in typical),
            shortfall=tuple(gains[j].shortfall for j in chosen),
            responsive=tuple(responsive),
            n_near=self._peers.n_near,
        )

    @property
    def _left(self) -> int:
        return self._n_rows - self.spent

    def _ask(self, rows: Request) -> Asking[Scores]:
        self.spent += len(rows)
        return (yield rows)

    def _gains(self, features: Ints, n_values: int) -> Asking[dict[int, _Gains]]:
        """In score, when each feature alone takes the peers' values. No consequences follow."""
        values = [self._peers.values(j, n_values) for j in features.tolist()]
        sizes, donors = [len(each.donors) for each in values], [each.donors for each in values]
        table = self.task.space.original.with_cells_of(
            self._peers.table, np.repeat(features, sizes), np.concatenate(donors)
        )
        scores = yield from self._ask(table)
        heights = np.append(scores.margins[:, self._edge.side], self._own) + self._edge.height
        if self._reading.are_log_odds:
            heights = sharpened(heights, heights[-1])
        gains = np.split(heights[:-1] - heights[-1], np.cumsum(sizes)[:-1])
        return dict(zip(features.tolist(), map(_Gains, values, gains), strict=True))

    def _responsive(self, features: list[int]) -> Asking[list[float]]:
        each = [Responsiveness(self.task.space, j) for j in features]
        for is_first in (True, False):
            if each and (is_first or self._has_time()):
                rows = [one.propose(min(_VALUES, self._left // len(each))) for one in each]
                if (ends := np.cumsum([len(part) for part in rows]))[-1]:
                    scores = yield from self._ask(np.vstack(rows))
                    for one, part, end in zip(each, rows, ends, strict=True):
                        one.record(scores[end - len(part) : end])
        return [one.share() for one in each]

    def _typical(self, j: int, gains: _Gains) -> tuple[float, bool]:
        """The peers' mean, or their commonest better level; and whether the gain lies that way."""
        (_, codes, shares), own = gains.values, self.task.space.x[j]
        if not self.task.space.original.schema.is_number[j]:
            return float(codes[np.argmax(shares * (gains.each > 0))]), True
        column = self._peers.rows[:, j]
        if not len(known := column[column != MISSING]):
            return MISSING, True
        mean = float(rounded(float(known.mean()), _DIGITS))
        that_way = (codes != MISSING) & (np.sign(codes - own) == np.sign(mean - own))
        is_apart = abs(mean - own) > _APART * known.std()
        return mean, bool(is_apart and (shares * that_way) @ gains.each > gains.shortfall / 2)


def _strongest(gains: dict[int, _Gains]) -> Ints:
    return np.array(sorted(gains, key=lambda j: -gains[j].shortfall))


# In standard deviations of the scores. For a usual credit model the first is 50% to 60%.
_JUST_ABOVE, _NEAR = 0.25, 0.5
_ENOUGH = 50  # for steady averages; the band is widened up to "near" to get so many


class Peers:
    def __init__(self, reading: Reading, height: float, width: float) -> None:
        """The target reaches from ``height`` for ``width``, on the reading's scale."""
        lead = reading.margins - height - reading.threshold
        met = (lead >= 0 if height else reading.met) & (lead <= width)
        # If a model has few scores, all who have the lowest that passes are at the cut-off.
        lowest = lead == lead[met].min(initial=np.inf)
        n_just, self.n_near = (
            int((met & (lowest | (lead <= band * reading.spread))).sum())
            for band in (_JUST_ABOVE, _NEAR)
        )
        n = max(n_just, min(self.n_near, _ENOUGH), min(int(met.sum()), Reasons.FEW) or Reasons.FEW)
        chosen = np.lexsort((abs(lead), ~met))[:n]  # if nobody passes, the nearest misses
        self.table: pd.DataFrame = reading.table.iloc[chosen]
        self.rows, self._features = reading.rows[chosen], reading.schema.features

    def values(self, j: int, most: int) -> Values:
        """All distinct ones if they are few. Otherwise the middle one of each equal share."""
        codes = self.rows[:, j]
        keys = codes.copy()
        if self._features[j].sentinels:  # the model can tell them apart
            cells = self.table[self._features[j].name]
            keys[codes == MISSING] *= 2 + pd.factorize(cells)[0][codes == MISSING]
        _, donors, rank, counts = np.unique(keys, True, True, True)
        if len(donors) > most:
            # The greatest value, which may lie far out, and "missing" get groups of their own.
            share = np.cumsum(counts) * (most - 1) // len(codes)
            starts = np.flatnonzero(np.diff(share + (codes[donors] == MISSING), prepend=-1))[:most]
            groups = np.split(np.arange(len(donors)), starts[1:])
            middles = [g[_nearest_the_mean(codes[donors[g]], counts[g])] for g in groups]
            donors, counts = donors[middles], np.add.reduceat(counts, starts)
        return Values(donors, codes[donors], counts / len(rank))


def _nearest_the_mean(values: Floats, counts: Ints) -> int:
    return int(abs(values - np.average(values, weights=counts)).argmin())


_MOVES = 1024  # evenly spread ones stand for all, if there are more
_LEAST_MOVES = 8  # of each cause of a consequence


class Responsiveness:
    """Tries some of the moves, and takes each of the others to end as the nearest tried one."""

    def __init__(self, space: Space, j: int) -> None:
        grid = space.grid
        # What follows from other features is moved through them.
        follows = space.mechanism.is_child[j] and not grid.movable[j]
        levers = np.flatnonzero(grid.movable).tolist() if follows else [j]
        most = max(_MOVES // max(len(levers), 1), _LEAST_MOVES)
        self._rows = np.vstack([space.x[None][:0], *(_moves(space, i, j, most) for i in levers)])
        self._is_tried, self._passed, self._is_above = np.zeros((3, len(self._rows)), dtype=bool)
        self._asked: Ints = np.arange(0)

    def propose(self, most: int) -> Floats:
        """At first across all moves, and then between those that ended differently."""
        in_doubt = np.flatnonzero(~self._is_tried)
        if len(tried := np.flatnonzero(self._is_tried)) > 1:
            after = np.searchsorted(tried, in_doubt)
            ending = self._passed + 2 * self._is_above  # between two misses may lie an interval
            in_doubt = in_doubt[ending[tried[after - 1]] != ending[tried[after]]]
        self._asked = _spread(in_doubt, most)
        return self._rows[self._asked]

    def record(self, scores: Scores) -> None:
        self._is_tried[self._asked], self._passed[self._asked] = True, scores.gap == 0
        self._is_above[self._asked] = scores.margins[:, 1] < 0

    def share(self) -> float:
        if not len(tried := np.flatnonzero(self._is_tried)):
            return 0.0
        return float(np.interp(np.arange(len(self._rows)), tried, self._passed[tried]).mean())


def _moves(space: Space, lever: int, j: int, most: int) -> Floats:
    """The allowed final rows in which a move of the lever alone changes feature ``j``."""
    grid = space.grid
    if grid.count(lever) <= most or lever in grid.choices:
        values = _spread(grid.new_values(lever), most)
    else:
        even = np.linspace(grid.low[lever], grid.high[lever], most)
        values = np.unique(grid.nearest_action(even, np.full(most, lever)))
    actions = np.tile(space.start, (len(values), 1))
    actions[:, lever] = values
    for group in space.free_groups:  # what is tied to it comes along
        if lever in group.positions:
            group.mend(actions, 1.0 * (actions != space.x))
    _, rows, allowed = space.settle(actions)
    return rows[allowed & (rows[:, j] != space.x[j])]


def _spread(items: np.ndarray, most: int) -> np.ndarray:
    """Both ends are among them."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(np.intp)]
