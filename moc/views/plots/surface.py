"""Counterfactuals on the model's surface, with the data behind them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from moc.common.arrays import Floats, Mask
from moc.data.features import Feature
from moc.results.result import ACTION
from moc.results.surface import Surface
from moc.views.plots import style
from moc.views.plots.plane import Plane

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_surface(surface: Surface, ax: Axes | None) -> Axes:
    from matplotlib.collections import LineCollection

    result, _ = style.valid_or_all(surface.result)
    features = [result.original.schema.features[j] for j in surface.positions]
    ax = style.axes(ax, height=5.6)
    edges = [_edges(feature, ticks) for feature, ticks in zip(features, surface.ticks, strict=True)]
    mesh = ax.pcolormesh(*edges, surface.height, cmap="GnBu", alpha=0.7, edgecolors="none")
    title = result.question.target._height_title() if surface.is_graded else "meets the target"
    bar = ax.figure.colorbar(mesh, ax=ax, label=style.literal(title, 60), aspect=30)
    if not surface.is_graded:
        mesh.set_clim(0, 1)
        bar.set_ticks([0, 1], labels=["no", "yes"])
    if border := _border(surface.meets_target, *edges):
        ax.add_collection(LineCollection(border, colors="black", label="edge of the target"))

    plane = Plane(ax, features, surface.ticks)
    plane.scatter(surface.data, 0.35, s=5, color="#222222", alpha=0.3, linewidths=0, label="data")
    points = result.matrix[:, surface.positions]
    on_surface = ~np.delete(result.kinds == ACTION, surface.positions, axis=1).any(axis=1)
    noun = "counterfactual" if result.is_valid.any() else "near miss"
    size = 60 if len(points) < 50 else 20
    plane.scatter(
        points[~on_surface], 0.1, s=size, facecolors="none", edgecolors=style.VERMILION,
        linewidths=1.1, label=f"{noun} with other changes too", clip_on=False,
    )  # fmt: skip
    plane.scatter(
        points[on_surface], s=size, color=style.VERMILION, edgecolors="white", linewidths=0.6,
        label=noun, zorder=5, clip_on=False,
    )  # fmt: skip
    plane.draw_original(result.original.x[list(surface.positions)])
    ax.set(xlim=edges[0][[0, -1]], ylim=edges[1][[0, -1]])
    plane.legend()
    return ax


def _edges(feature: Feature, ticks: Floats) -> Floats:
    if not feature.is_number:
        return np.arange(len(ticks) + 1, dtype=float) - 0.5
    first, last = np.diff(ticks)[[0, -1]] if len(ticks) > 1 else (1, 1)
    padded = np.concatenate([ticks[:1] - first, ticks, ticks[-1:] + last])
    return (padded[:-1] + padded[1:]) / 2


def _border(met: Mask, xs: Floats, ys: Floats) -> list[list[tuple[float, float]]]:
    """The sides between cells that meet the target and cells that miss it."""
    beside, above = np.argwhere(np.diff(met, axis=1)), np.argwhere(np.diff(met, axis=0))
    upright = [[(xs[i + 1], ys[j]), (xs[i + 1], ys[j + 1])] for j, i in beside]
    return upright + [[(xs[i], ys[j + 1]), (xs[i + 1], ys[j + 1])] for j, i in above]
