"""A path over the data."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from moc.common.arrays import Floats
from moc.data.schema import Schema
from moc.paths.ground import Ground
from moc.views.plots import style
from moc.views.plots.plane import Plane

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WHITE, _BLACK = -60, 500  # beyond any fullness, so that every cell shows and none hides the path


def plot_path(
    schema: Schema, chain: Floats, found: bool, ground: Ground, pair: list[int], ax: Axes | None
) -> Axes:
    """``chain`` is just the two ends if no path was found."""
    ax, points = style.axes(ax, height=5.2), chain[:, pair]
    plane = Plane(ax, [schema.features[j] for j in pair], [np.unique(codes) for codes in points.T])
    if (fullness := ground.between(*pair)) is not None:
        shade = np.ma.masked_equal(fullness, 0)
        ax.use_sticky_edges = False
        across, up = (ground.edges[j] for j in pair)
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
