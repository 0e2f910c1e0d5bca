"""Where the data lies around a path, as counts that hold nobody's row."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from moc.common.arrays import MISSING, Floats, Ints
from moc.data.features import Feature

_BINS = 20  # per number; coarse enough to show gaps in a table of a few hundred rows
MOST_FEATURES = 8  # the pairs grow with the square


@dataclass(frozen=True, eq=False)
class Ground:
    """For pairs of features, how full each cell of a grid is, from 0 to 255."""

    edges: dict[int, Floats]  # by feature, as places on a plot's axis
    fullness: dict[tuple[int, int], Ints]


def survey(data: Floats, features: dict[int, Feature], shown: Floats) -> Ground:
    """Levels count only if they occur in the rows that are ``shown``."""
    edges, places = {}, {}
    for j, feature in features.items():
        if feature.is_number:
            places[j] = np.where(data[:, j] == MISSING, np.nan, data[:, j])
            edges[j] = np.histogram_bin_edges([], _BINS, (feature.low, feature.high))
        else:
            levels = np.unique(shown[:, j])
            places[j] = np.where(
                np.isin(data[:, j], levels), levels.searchsorted(data[:, j]), np.nan
            )
            edges[j] = np.arange(len(levels) + 1) - 0.5
    fullness = {}
    for a, b in combinations(features, 2):
        counts = np.histogram2d(places[a], places[b], (edges[a], edges[b]))[0]
        shade = np.ceil(np.iinfo(np.uint8).max * np.sqrt(counts / max(counts.max(), 1)))
        fullness[a, b] = shade.astype(np.uint8)
        fullness[b, a] = fullness[a, b].T
    return Ground(edges, fullness)
