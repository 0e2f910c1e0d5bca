"""What advice learns from the model once: how its scores are spread, and their trend."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from moc.common.arrays import Floats, Ints
from moc.data.schema import Schema
from moc.models.adapter import Model
from moc.problem.scorer import Scorer
from moc.problem.targets import Scores, Target
from moc.problem.trend import Trend, trend_of

_ROWS = 5000  # more hardly change a trend
_SMALLEST_PART = 40  # rows; a part this small on which the model raises is left out whole
_WITNESSES = 16  # rows that are scored again in each call, in case the model has been refitted
_NOISE = 1e-5  # by which a score may differ with the size of the batch


@dataclass(frozen=True)
class Reading:
    """The model's scores on the data, as margins on one scale."""

    are_log_odds: bool
    threshold: float  # 0, unless a classifier has one of its own
    spread: float
    best: float
    trend: Trend | None
    positions: Ints  # of a few rows of the sample, and their scores
    scores: Floats


def n_witnesses(budget: int) -> int:
    return min(_WITNESSES, budget // 10)


class Readings:
    """A cache whose content depends on the model and the data alone, never on who asked first."""

    def __init__(self, models: Sequence[Model], schema: Schema, sample: pd.DataFrame) -> None:
        self._models, self._schema, self._sample = models, schema, sample.iloc[:_ROWS]
        self._known: dict[Target, Reading] = {}

    def of(self, scale: Target, side: int, n_witnesses: int) -> Reading:
        scorer = Scorer(self._models, scale)
        if (known := self._known.get(scale)) is not None:
            parts = self._scored(scorer, known.positions[:n_witnesses])
            now = np.concatenate([[], *(scores.margins[:, side] for _, scores in parts)])
            then = known.scores[:n_witnesses]
            if len(now) == len(then) and np.allclose(now, then, _NOISE, _NOISE * known.spread):
                return known
        reading = self._known[scale] = self._read(scorer, side)
        return reading

    def _read(self, scorer: Scorer, side: int) -> Reading:
        parts = list(self._scored(scorer, np.arange(len(self._sample))))
        if not parts:
            return Reading(False, 0, 0, -np.inf, None, np.empty(0, dtype=np.intp), np.empty(0))
        positions = np.concatenate([positions for positions, _ in parts])
        margins = np.concatenate([scores.margins[:, side] for _, scores in parts])
        met = np.concatenate([scores.gap == 0 for _, scores in parts])
        are_log_odds = not np.isnan(parts[0][1].probability[0])
        rows = self._schema.encode(self._sample.iloc[positions])
        between = margins[~met].max(initial=-np.inf), margins[met].min(initial=np.inf)
        return Reading(
            are_log_odds,
            threshold=float(np.clip(0, *between)),
            spread=float(margins.std()),
            best=float(margins.max()),
            trend=trend_of(self._schema, rows, margins, are_log_odds),
            positions=positions[:_WITNESSES],
            scores=margins[:_WITNESSES],
        )

    def _scored(self, scorer: Scorer, positions: Ints) -> Iterator[tuple[Ints, Scores]]:
        """A row of the data that the model refuses must not stand in everyone else's way."""
        try:
            scores = scorer(self._sample.iloc[positions].reset_index(drop=True))
        except Exception:
            for half in np.array_split(positions, 2) if len(positions) > _SMALLEST_PART else ():
                yield from self._scored(scorer, half)
            return
        yield positions, scores
