"""Hold what was read against the user's own models, before anything rests on it."""

import numpy as np
import pandas as pd

from moc.common.arrays import MISSING, Floats, Ints
from moc.models.replica import Replica
from moc.models.replica.links import UnreadableError
from moc.solvers.inside.stand_in import StandIn
from moc.solvers.inside.terrain import Terrain

_ROWS, _CELLS = (256, 2048), 2_000_000  # the least and most rows; fewer for a wide model


def checked_noise(terrain: Terrain) -> Floats:
    """How far rounding may move each raw score. Raises if a model differs by more on any probe.

    The probes lie at the ends of the pieces, and so on both sides of the splits.
    """
    chart, pieces, rng = terrain.chart, terrain.pieces, np.random.default_rng(0)
    points = _probes(terrain, rng)
    end = rng.integers(2, size=points.shape)
    samples = pieces.samples[points, end]
    raw = terrain.of_trees(points)
    for j in range(points.shape[1]):
        raw += pieces.gains[points[:, j], end[:, j]]
    noise = chart.replica.noise(chart.table(samples))
    _refuse_a_difference(chart.replica, chart.space.decoder.decode(chart.rows(samples)), raw, noise)
    return noise


def check_stand_in(stand_in: StandIn) -> None:
    """The same, on probes that lie beside the splits or anywhere between two samples."""
    chart, rng = stand_in.chart, np.random.default_rng(0)
    x, n = chart.space.x, int(np.clip(_CELLS // len(chart.base), *_ROWS)) // 2
    rows = np.tile(x, (n, 1))
    is_changed = rng.random(rows.shape) < np.linspace(0, 2, n)[:, None]
    for j, values in enumerate(chart.values):
        if chart.space.grid.movable[j]:
            cuts = np.pad(chart.cuts(j), 1, constant_values=True)
            beside, known = rng.choice(values[cuts[:-1] | cuts[1:]], n), values[values != MISSING]
            anywhere = chart.allowed(j, np.quantile(known, rng.random(n)))
            cells = np.where(rng.random(n) < 1 / 4, anywhere, beside)
            is_changed[:, j] &= stand_in.locate(np.full(n, j), cells)[1]
            rows[:, j] = np.where(is_changed[:, j], cells, x[j])
    raw, replica = stand_in.raw_scores(rows, x), chart.replica
    assert raw is not None
    try:
        _refuse_a_difference(replica, chart.space.decoder.decode(rows), raw, stand_in.noise)
    except UnreadableError as error:
        guess = ", perhaps since a step bends a column" * bool(replica.ensemble.is_linear.any())
        raise UnreadableError(error.cause + guess) from error


def _refuse_a_difference(replica: Replica, frame: pd.DataFrame, raw: Floats, noise: Floats) -> None:
    for part in replica.parts:
        if not (agrees := part.agrees(frame, raw, noise)).all():
            raise UnreadableError(
                f"what was read of the {part.name} differs from its own answer on "
                f"{(~agrees).sum():,} of {len(agrees):,} probe rows. It may have a threshold, an "
                "objective or a transformed output that is not read. Fit it without"
            )


def _probes(terrain: Terrain, rng: np.random.Generator) -> Ints:
    """From rows with few changes, as answers have, to rows with all features changed."""
    starts, counts = terrain.starts[:-1], np.diff(terrain.starts)
    width = max(len(terrain.chart.base), len(starts), terrain.woods.n_trees)
    n = int(np.clip(min(16 * len(terrain.pieces), _CELLS // width), *_ROWS))
    in_turn = rng.permuted(np.tile(np.arange(n)[:, None], len(starts)), axis=0)
    anywhere = starts + (in_turn * np.maximum(counts / n, 1)).astype(np.intp) % counts
    home = terrain.locate(terrain.chart.space.x[None])
    return np.where(rng.random(anywhere.shape) < np.linspace(0, 2, n)[:, None], anywhere, home)
