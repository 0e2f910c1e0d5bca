"""Where the data lies around a path, as counts that hold nobody's row."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from moc.common.arrays import MISSING, Floats, Ints
from moc.data.features import Feature
from moc.data.schema import Schema

_BINS = 20  # per number; coarse enough to show gaps in a table of a few hundred rows
# A pair is kept if one is among so many features that move most, and the other among so many.
_LEADING, _OTHERS = 4, 16


@dataclass(frozen=True, eq=False)
class Ground:
    """For pairs of features, how full each cell of a grid is, from 0 to 255."""

    edges: dict[int, Floats]  # by feature, as places on a plot's axis
    fullness: dict[tuple[int, int], Ints]

    def between(self, across: int, up: int) -> Ints | None:
        turned = self.fullness.get((across, up))
        return self.fullness.get((up, across)) if turned is None else turned.T


def survey(data: Floats, schema: Schema, moved_most: list[int], shown: Floats) -> Ground:
    """Levels count only if they occur in the rows that are ``shown``."""
    edges: dict[int, Floats] = {}
    places = {}
    for j in moved_most[:_OTHERS]:
        column, levels = data[:, j], np.unique(shown[:, j])
        if schema.is_number[j]:
            edges[j], places[j] = _edges(schema.features[j]), column
        else:
            edges[j] = np.arange(len(levels) + 1, dtype=float) - 0.5
            places[j] = np.where(np.isin(column, levels), levels.searchsorted(column), MISSING)
    fullness = {}
    for a, b in combinations(edges, 2):
        if a in moved_most[:_LEADING]:
            counts = np.histogram2d(places[a], places[b], (edges[a], edges[b]))[0]
            shade = np.iinfo(np.uint8).max * np.sqrt(counts / max(counts.max(), 1))
            fullness[a, b] = np.ceil(shade).astype(np.uint8)
    return Ground(edges, fullness)


def _edges(feature: Feature) -> Floats:
    """Each bin holds equally many of the values that the feature can have, or stripes appear."""
    span = feature.high - feature.low
    grain = feature.precision or span / _BINS**2 or 1
    width = grain * np.ceil((span / grain + 1) / _BINS)
    return feature.low - grain / 2 + width * np.arange((span + grain / 2) // width + 2)
