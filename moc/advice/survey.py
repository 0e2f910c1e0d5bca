"""What advice learns from the data once, whoever asks: percentiles, round values and pairs."""

import numpy as np
import pandas as pd

from moc.common.arrays import Floats, digest
from moc.data.pairs import Pairs
from moc.data.percentiles import Percentiles
from moc.data.round_values import RoundValues
from moc.data.schema import Schema

# 20,000 rows give a percentile to within half a point; a wide table makes do with fewer.
_SAMPLE_ROWS, _SAMPLE_CELLS = (2_000, 20_000), 2_000_000


def sample_of(data: pd.DataFrame) -> pd.DataFrame:
    """In random order, so that its first rows are a sample too."""
    size = min(len(data), int(np.clip(_SAMPLE_CELLS // data.shape[1], *_SAMPLE_ROWS)))
    chosen = np.random.default_rng(0).choice(len(data), size, replace=False)
    return data.iloc[chosen].reset_index(drop=True)


class Survey:
    def __init__(self, schema: Schema, sample: Floats, rows: Floats) -> None:
        """Each column of the ``sample`` is spread as the data's. Only ``rows`` show pairs."""
        self._features, self.digest = schema.features, digest(sample)
        self.percentiles, self.pairs = Percentiles(sample), Pairs(schema, rows)
        self._rungs: dict[int, RoundValues] = {}

    def rungs(self, j: int, low: float, high: float) -> RoundValues:
        """Over the data's range, and as far beyond as these ends lie."""
        feature, percentiles = self._features[j], self.percentiles
        is_inside = feature.low <= low and high <= feature.high
        if is_inside and j in self._rungs:
            return self._rungs[j]
        ends = min(low, feature.low), max(high, feature.high)
        rungs = RoundValues(feature, percentiles.column(j), float(percentiles.spread[j]), *ends)
        if is_inside:
            self._rungs[j] = rungs
        return rungs
