"""Two features as the axes of a plot, whether they hold numbers or levels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from moc.common.arrays import MISSING, Floats
from moc.data.features import Feature
from moc.views.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Plane:
    """A pair of axes. Numbers stand at their values, and the levels in ``ticks`` at 0, 1, ..."""

    def __init__(self, ax: Axes, features: Sequence[Feature], ticks: Sequence[Floats]) -> None:
        self._ax = ax
        self._axes = list(zip(features, ticks, strict=True))
        self._rng = np.random.default_rng(0)
        for axis, (feature, codes) in zip((ax.xaxis, ax.yaxis), self._axes, strict=True):
            axis.set_label_text(style.literal(feature.name, 60))
            if not feature.is_number:
                axis.set_ticks(range(len(codes)), [style.tick(feature, code) for code in codes])
        self._is_slanted = not features[0].is_number and len(ticks[0]) > 4
        if self._is_slanted:
            for label in ax.get_xticklabels():
                label.set(rotation=40, ha="right", rotation_mode="anchor")

    def place(self, points: Floats, jitter: float = 0) -> list[Floats]:
        """The coordinates of encoded points; NaN for those that have no place on the axes."""
        places = []
        for (feature, ticks), codes in zip(self._axes, points.T, strict=True):
            if feature.is_number:
                places.append(np.where(codes == MISSING, np.nan, codes))
            else:
                spread = self._rng.uniform(-jitter, jitter, len(codes))
                spots = np.searchsorted(ticks, codes) + spread
                places.append(np.where(np.isin(codes, ticks), spots, np.nan))
        return places

    def scatter(self, points: Floats, jitter: float = 0, **look: Any) -> None:
        if len(points):
            xs, ys = self.place(points, jitter)
            self._ax.scatter(xs, ys, **look)

    def draw_original(self, point: Floats) -> None:
        is_missing = np.isnan(self.place(point[None])).any()
        self.scatter(
            point[None], s=200, marker="*", color="white", edgecolors="black", zorder=4,
            label="original (not drawn: a value is missing)" if is_missing else "original",
        )  # fmt: skip

    def legend(self) -> None:
        style.legend_below(self._ax, columns=3, drop=95 if self._is_slanted else 38)
