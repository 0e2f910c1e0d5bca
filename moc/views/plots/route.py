"""A route over the data."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from moc.results.route import Route
from moc.views.plots import style
from moc.views.plots.plane import Plane

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_route(route: Route, x: Hashable | None, y: Hashable | None, ax: Axes | None) -> Axes:
    schema = route.schema
    spans = [feature.high - feature.low or 1 for feature in schema.features]
    moved_most = np.argsort(
        -np.minimum(abs(route.ends[1] - route.ends[0]) / spans, 1), kind="stable"
    )
    named = [None if name is None else schema.position(name, "plot") for name in (x, y)]
    spare = iter(sorted([j for j in moved_most.tolist() if j not in named][: named.count(None)]))
    pair = [next(spare, 0) if j is None else j for j in named]

    ax = style.axes(ax, height=5.2)
    shown = np.vstack([route.ends, route.chain])[:, pair]
    plane = Plane(ax, [schema.features[j] for j in pair], [np.unique(codes) for codes in shown.T])
    plane.draw_data(route.ground[:, pair])
    if route.obstacle:
        ax.plot(*plane.place(route.ends[:, pair]), ":", color=style.VERMILION, label="no route")
    else:
        steps = plane.place(route.chain[:, pair])
        ax.plot(*steps, "o-", color=style.BLUE, markersize=4, label="route")
    plane.draw_original(route.ends[0, pair])
    plane.scatter(
        route.ends[1:, pair], s=70, color=style.VERMILION, zorder=4, label="counterfactual"
    )
    plane.legend()
    return ax
