"""Counterfactuals on the model's prediction over two features, with the data behind them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from moc.common import rounding
from moc.common.arrays import MISSING, Floats, Mask
from moc.data.consequences import Consequences
from moc.data.dataset import Dataset
from moc.data.features import Feature
from moc.models.predictor import Predictor
from moc.results.result import ACTION, Result
from moc.views.plots import style
from moc.views.plots.plane import Plane

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Each axis has evenly spaced points, and some of the rows' own values. The whole grid is scored in
# one call to the model.
_POINTS, _MOST_OWN_POINTS = 60, 20
_MOST_LEVELS, _MOST_DATA_ROWS = 25, 1500  # More would not be legible.
# The axes span these quantiles, as a few extreme rows would squeeze all others into a corner.
_BULK = (0.005, 0.995)


@dataclass(frozen=True)
class Surface:
    """The model's output on a grid of two features, with the others as in the original row."""

    result: Result
    positions: tuple[int, int]  # the two features
    ticks: tuple[Floats, Floats]  # their encoded values along each axis
    height: Floats  # shape (len(ticks[1]), len(ticks[0])); NaN where there is no such row
    meets_target: Mask
    is_graded: bool  # False if the model gives labels alone
    data: Floats  # a sample of the data, in these two features


def compute_surface(
    result: Result, positions: tuple[int, int], dataset: Dataset, predictor: Predictor
) -> Surface:
    original, target = result.original, predictor.check(result.question.target)
    data, mechanism = dataset.rows[: None if dataset.has_rows else 0], dataset.mechanism
    shown = np.vstack([original.x, result.matrix])
    across, up = (_ticks(original.schema.features[j], data[:, j], shown[:, j]) for j in positions)
    actions = np.tile(original.x, (len(across) * len(up), 1))
    actions[:, positions] = np.stack(np.meshgrid(across, up), axis=2).reshape(-1, 2)
    # An axis shows the value that the model gets, so no equation may change its feature.
    links = tuple(link for link in mechanism.links if link.child not in positions)
    _, rows = Consequences(replace(mechanism, links=links), original).apply(actions)
    exists = np.asarray(((rows != MISSING) | (original.x == MISSING)).all(axis=1))
    scores = predictor.score(target, original.decoder().decode(rows[exists]))

    graded = target._numeric_output(scores)
    is_graded = not np.isnan(graded).all()
    height, met = np.full(len(rows), np.nan), np.zeros(len(rows), dtype=bool)
    met[exists] = scores.gap == 0
    height[exists] = graded if is_graded else met[exists]
    shape = len(up), len(across)
    return Surface(
        result,
        positions,
        (across, up),
        height.reshape(shape),
        met.reshape(shape),
        is_graded,
        data[np.random.default_rng(0).permutation(len(data))[:_MOST_DATA_ROWS]][:, positions],
    )


def plot_surface(surface: Surface, ax: Axes | None) -> Axes:
    from matplotlib.collections import LineCollection

    result, _ = style.valid_or_all(surface.result)
    features = [result.original.schema.features[j] for j in surface.positions]
    ax = style.axes(ax, height=5.6)
    edges = [_edges(feature, ticks) for feature, ticks in zip(features, surface.ticks, strict=True)]
    mesh = ax.pcolormesh(*edges, surface.height, cmap="GnBu", alpha=0.7, edgecolors="none")
    title = (
        result.question.target._numeric_output_title() if surface.is_graded else "meets the target"
    )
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


def _ticks(feature: Feature, data: Floats, shown: Floats) -> Floats:
    data = data[data != MISSING]
    if not feature.is_number:
        levels, counts = np.unique(data, return_counts=True)
        others = feature.seen_codes[:_MOST_LEVELS]
        wanted = [*shown, *levels[np.argsort(-counts, kind="stable")], *others]
        return np.sort(list(dict.fromkeys(wanted))[:_MOST_LEVELS])
    data = data if len(data) else np.array([feature.low, feature.high])
    bulk = np.quantile(data, _BULK, method="nearest")
    values = np.concatenate([bulk if np.ptp(bulk) else data, shown[shown != MISSING]])
    ticks = np.linspace(values.min(), values.max(), _POINTS)
    if feature.precision:
        ticks = rounding.to_step(ticks, feature.precision)
    # The first rows' own values join the grid, so that they are drawn on the correct side of the
    # target's edge.
    own = list(dict.fromkeys(shown[shown != MISSING]))[:_MOST_OWN_POINTS]
    return np.union1d(rounding.stored(ticks, feature.storage), own)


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
