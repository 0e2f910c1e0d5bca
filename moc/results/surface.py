"""The prediction over two features, with all else as in the original row."""

from dataclasses import dataclass, replace

import numpy as np

from moc.common.arrays import MISSING, Floats, Mask
from moc.data import steps
from moc.data.features import Feature
from moc.problem.scorer import Scorer
from moc.results.result import Result
from moc.space.consequences import Consequences, Mechanism

_POINTS, _MOST_OWN_POINTS = 60, 20  # per axis; their square is one call to the model
_MOST_LEVELS, _MOST_DATA_ROWS = 25, 1500  # more would not be legible
_BULK = (0.005, 0.995)  # a few extreme rows would squeeze everything else into a corner


@dataclass(frozen=True)
class Surface:
    result: Result
    positions: tuple[int, int]  # of the two features
    ticks: tuple[Floats, Floats]  # their encoded values along each axis
    height: Floats  # shape (len(ticks[1]), len(ticks[0])); NaN where there is no such row
    meets_target: Mask
    is_graded: bool  # False if the model gives labels alone
    data: Floats  # a sample of the data, in these two features


def compute_surface(
    result: Result, positions: tuple[int, int], data: Floats, mechanism: Mechanism, scorer: Scorer
) -> Surface:
    original = result.original
    shown = np.vstack([original.x, result.matrix])
    across, up = (_ticks(original.schema.features[j], data[:, j], shown[:, j]) for j in positions)
    actions = np.tile(original.x, (len(across) * len(up), 1))
    actions[:, positions] = np.stack(np.meshgrid(across, up), axis=2).reshape(-1, 2)
    # An axis shows the value that the model gets, so it follows from nothing.
    links = tuple(link for link in mechanism.links if link.child not in positions)
    _, rows = Consequences(replace(mechanism, links=links), original).apply(actions)
    exists = np.asarray(((rows != MISSING) | (original.x == MISSING)).all(axis=1))
    scores = scorer(original.decoder().decode(rows[exists]))

    graded = scorer.target._heights(scores)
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
        ticks = steps.round_to(ticks, *steps.as_fraction(feature.precision))
    # With their own values on the grid, the first rows lie on the right side of the edge.
    own = list(dict.fromkeys(shown[shown != MISSING]))[:_MOST_OWN_POINTS]
    return np.union1d(steps.stored(ticks, feature.storage), own)
