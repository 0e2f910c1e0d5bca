"""Draw a path over the density of the data, which is kept as counts and not as rows."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from moc.common.arrays import MISSING, Floats, Ints
from moc.data.features import Feature
from moc.data.schema import Schema
from moc.views.plots import style
from moc.views.plots.plane import Plane

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The colour scale reaches beyond all shades, so that every cell shows and none hides the path.
_WHITE, _BLACK = -60, 500
# This many bins per number are coarse enough to show gaps in a table of a few hundred rows.
_BINS = 20
# A density is kept only for pairs of one of the 4 features that move most and one of the first 16.
_FIRST_AXES, _SECOND_AXES = 4, 16


def plot_path(
    schema: Schema, chain: Floats, found: bool, density: Density, pair: list[int], ax: Axes | None
) -> Axes:
    """Draw the chain in a ``pair`` of features. If no path was found, it is just the two ends."""
    ax, points = style.axes(ax, height=5.2), chain[:, pair]
    plane = Plane(ax, [schema.features[j] for j in pair], [np.unique(codes) for codes in points.T])
    if (shades := density.between(*pair)) is not None:
        shade = np.ma.masked_equal(shades, 0)
        ax.use_sticky_edges = False
        across, up = (density.edges[j] for j in pair)
        ax.pcolormesh(across, up, shade, cmap="Greys", vmin=_WHITE, vmax=_BLACK)
        ax.scatter([], [], marker="s", color=style.GREY, label="data (darker is denser)")
    if found:
        ax.plot(*plane.place(points), "o-", color=style.BLUE, markersize=4, label="path")
    else:
        ax.plot(*plane.place(points), ":", color=style.VERMILION, label="no path")
    plane.draw_original(points[0])
    plane.scatter(points[-1:], s=70, color=style.VERMILION, zorder=4, label="counterfactual")
    plane.legend()
    return ax


@dataclass(frozen=True, eq=False)
class Density:
    """Two-dimensional histograms of the data for pairs of features, as shades from 0 to 255."""

    edges: dict[int, Floats]  # per feature, the edges of the bins on a plot's axis
    shades: dict[tuple[int, int], Ints]

    def between(self, across: int, up: int) -> Ints | None:
        turned = self.shades.get((across, up))
        return self.shades.get((up, across)) if turned is None else turned.T


def density_of(data: Floats, schema: Schema, moved_most: list[int], shown: Floats) -> Density:
    """Count the data in pairs of the features that move most.

    Levels count only if they occur in the rows that are ``shown``.
    """
    edges: dict[int, Floats] = {}
    places = {}
    for j in moved_most[:_SECOND_AXES]:
        column, levels = data[:, j], np.unique(shown[:, j])
        if schema.is_number[j]:
            edges[j], places[j] = _edges(schema.features[j]), column
        else:
            edges[j] = np.arange(len(levels) + 1, dtype=float) - 0.5
            places[j] = np.where(np.isin(column, levels), levels.searchsorted(column), MISSING)
    shades = {}
    for a, b in combinations(edges, 2):
        if a in moved_most[:_FIRST_AXES]:
            counts = np.histogram2d(places[a], places[b], (edges[a], edges[b]))[0]
            shade = np.iinfo(np.uint8).max * np.sqrt(counts / max(counts.max(), 1))
            shades[a, b] = np.ceil(shade).astype(np.uint8)
    return Density(edges, shades)


def _edges(feature: Feature) -> Floats:
    """The edges of a number's bins. Each has equally many possible values, or stripes appear."""
    span = feature.high - feature.low
    grain = feature.precision or span / _BINS**2 or 1
    width = grain * np.ceil((span / grain + 1) / _BINS)
    return feature.low - grain / 2 + width * np.arange((span + grain / 2) // width + 2)
