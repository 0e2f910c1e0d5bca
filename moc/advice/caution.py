"""What ``caution`` asks of a plan, for one target."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from moc.advice.readings import Reading
from moc.common.arrays import TINY, Floats
from moc.problem.margin import RequiredMargin
from moc.problem.targets import Edge

# The unit of caution. Refits move a score by about this much: in log odds, which makes 50% into
# 67%, and for any other score as a share of its standard deviation.
_LOG_ODDS, _OF_THE_SPREAD = 0.7, 0.25
# It must leave room: inside an interval, and below the best score that the model gives.
_OF_THE_WIDTH, _OF_THE_HEADROOM = 1 / 6, 1 / 2
_FOR_THE_TREND = 0.4  # of a unit; the trend is steadier than the model
_WORTH_A_MOVE = 0.15  # of a unit, on the trend; less is within its own noise
_RADIUS = 0.12  # of the jitter, in percentiles
_WIDE = 2  # standard deviations; a narrower interval gets less jitter


@dataclass(frozen=True)
class Caution:
    edges: tuple[Edge, ...]
    readings: tuple[Reading, ...]

    @property
    def is_interval(self) -> bool:
        return len(self.edges) > 1

    @property
    def has_trend(self) -> bool:
        return bool(self.readings) and all(reading.trend for reading in self.readings)

    def bars(self, caution: float, with_trend: bool = False) -> tuple[RequiredMargin, ...]:
        return tuple(
            RequiredMargin(
                edge.side,
                own=reading.threshold + caution * unit,
                trend=reading.trend if with_trend else None,
                smoothed=reading.threshold + edge.height + caution * unit * _FOR_THE_TREND,
            )
            for edge, reading, unit in zip(self.edges, self.readings, self._units(), strict=True)
            if caution
        )

    def radius(self, caution: float) -> float:
        spread = max((reading.spread for reading in self.readings), default=0)
        width = self.width() or np.inf  # one exact value is sturdy only where the model is flat
        return _RADIUS * caution * min(width / max(_WIDE * spread, TINY), 1)

    def caution_met(self, margins: Floats, bars: tuple[RequiredMargin, ...]) -> Floats:
        """The least caution that each row is known to clear, from its margins over some bars."""
        met = [
            (margins[:, bar.side] + bar.own - reading.threshold) / max(unit, TINY)
            for bar, reading, unit in zip(bars, self.readings, self._units(), strict=False)
        ]
        return np.asarray(np.min(met, axis=0)) if met else np.zeros(len(margins))

    def gauge(self, x: Floats) -> Callable[[Floats], Floats]:
        """What rows gain on the trend at the edge that ``x`` must cross; 1 is worth a move."""
        bars = self.bars(1, with_trend=True)
        edge = int(np.argmin([bar.trend_margin(x[None])[0] for bar in bars]))
        trend, least = bars[edge].trend, max(_WORTH_A_MOVE * self._units()[edge], TINY)
        assert trend is not None
        return lambda rows: trend.gains(x, rows) / least

    def width(self) -> float:
        return abs(sum(edge.height for edge in self.edges)) if self.is_interval else np.inf

    def _units(self) -> list[float]:
        units = []
        for edge, reading in zip(self.edges, self.readings, strict=True):
            usual = _LOG_ODDS if reading.are_log_odds else _OF_THE_SPREAD * reading.spread
            headroom = reading.best - edge.height - reading.threshold
            room = _OF_THE_HEADROOM * headroom if headroom >= 0 else np.inf
            units.append(min(usual, room, _OF_THE_WIDTH * self.width()))
        return units
