"""What advice learns from the model once: its scores on the data, and their trend."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from moc.common.arrays import Floats, Ints, Mask
from moc.data.schema import Schema
from moc.models.model import Model
from moc.models.surrogate import AdditiveSurrogate, fit_surrogate
from moc.problem.scorer import Scorer
from moc.problem.targets import Scores, Target

_ROWS = 5000  # more hardly change a trend
_SMALLEST_PART = 40  # rows; a part this small on which the model raises is left out whole
_WITNESSES = 16  # rows that are scored again in each call, in case the model has been refitted
_NOISE = 1e-5  # by which a score may differ with the size of the batch


@dataclass(frozen=True, eq=False)
class Reading:
    """The model's scores on the data, as margins on one scale."""

    schema: Schema
    table: pd.DataFrame  # the rows that it could score
    margins: Floats
    met: Mask
    are_log_odds: bool

    @cached_property
    def rows(self) -> Floats:
        return self.schema.encode(self.table)

    @cached_property
    def threshold(self) -> float:
        """0, unless a classifier has one of its own."""
        missed, met = self.margins[~self.met], self.margins[self.met]
        return float(np.clip(0, missed.max(initial=-np.inf), met.min(initial=np.inf)))

    @cached_property
    def spread(self) -> float:
        return float(self.margins.std()) if len(self.margins) else 0.0

    @cached_property
    def best(self) -> float:
        return float(self.margins.max(initial=-np.inf))

    @cached_property
    def trend(self) -> AdditiveSurrogate | None:
        return fit_surrogate(self.schema, self.rows, self.margins, self.are_log_odds)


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
            parts = self._scored(scorer, known.table.index[:n_witnesses].to_numpy())
            now = np.concatenate([[], *(scores.margins[:, side] for _, scores in parts)])
            then = known.margins[:n_witnesses]
            if len(now) == len(then) and np.allclose(now, then, _NOISE, _NOISE * known.spread):
                return known
        reading = self._known[scale] = self._read(scorer, side)
        return reading

    def _read(self, scorer: Scorer, side: int) -> Reading:
        parts = list(self._scored(scorer, np.arange(len(self._sample))))
        parts = parts or [(np.arange(0), Scores.blank(0))]
        return Reading(
            self._schema,
            self._sample.iloc[np.concatenate([positions for positions, _ in parts])],
            margins=np.concatenate([scores.margins[:, side] for _, scores in parts]),
            met=np.concatenate([scores.gap == 0 for _, scores in parts]),
            are_log_odds=bool(np.isfinite(parts[0][1].probability).any()),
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
