"""Hold what was read against the user's own models, before anything rests on it."""

import numpy as np
import pandas as pd

from moc.common.arrays import MISSING, Floats, Ints
from moc.exact.compiled import CompiledModel
from moc.exact.subproblem import Subproblem
from moc.models.parsing import ParsedModel
from moc.models.parsing.links import UnreadableError

_ROWS, _CELLS = (256, 2048), 2_000_000  # the least and most rows; fewer for a wide model


def checked_noise(subproblem: Subproblem) -> Floats:
    """How far rounding may move each raw score. Raises if a model differs by more on any probe.

    The probes lie at the ends of the bins, and so on both sides of the splits.
    """
    bin_table, bins, rng = subproblem.bin_table, subproblem.bins, np.random.default_rng(0)
    points = _probes(subproblem, rng)
    end = rng.integers(2, size=points.shape)
    samples = bins.samples[points, end]
    raw = subproblem.of_trees(points)
    for j in range(points.shape[1]):
        raw += bins.gains[points[:, j], end[:, j]]
    noise = bin_table.parsed.noise(bin_table.table(samples))
    _refuse_a_difference(
        bin_table.parsed, bin_table.space.decoder.decode(bin_table.rows(samples)), raw, noise
    )
    return noise


def check_compiled(compiled: CompiledModel) -> None:
    """The same, on probes that lie beside the splits or anywhere between two samples."""
    bin_table, rng = compiled.bin_table, np.random.default_rng(0)
    x, n = bin_table.space.x, int(np.clip(_CELLS // len(bin_table.base), *_ROWS)) // 2
    rows = np.tile(x, (n, 1))
    is_changed = rng.random(rows.shape) < np.linspace(0, 2, n)[:, None]
    for j, values in enumerate(bin_table.values):
        if bin_table.space.grid.movable[j]:
            cuts = np.pad(bin_table.cuts(j), 1, constant_values=True)
            beside, known = rng.choice(values[cuts[:-1] | cuts[1:]], n), values[values != MISSING]
            anywhere = bin_table.allowed(j, np.quantile(known, rng.random(n)))
            cells = np.where(rng.random(n) < 1 / 4, anywhere, beside)
            is_changed[:, j] &= compiled.locate(np.full(n, j), cells)[1]
            rows[:, j] = np.where(is_changed[:, j], cells, x[j])
    raw, parsed = compiled.raw_scores(rows, x), bin_table.parsed
    assert raw is not None
    try:
        _refuse_a_difference(parsed, bin_table.space.decoder.decode(rows), raw, compiled.noise)
    except UnreadableError as error:
        guess = ", perhaps since a step bends a column" * bool(parsed.ensemble.is_linear.any())
        raise UnreadableError(error.cause + guess) from error


def _refuse_a_difference(
    parsed: ParsedModel, frame: pd.DataFrame, raw: Floats, noise: Floats
) -> None:
    for part in parsed.parts:
        if not (agrees := part.agrees(frame, raw, noise)).all():
            raise UnreadableError(
                f"what was read of the {part.name} differs from its own answer on "
                f"{(~agrees).sum():,} of {len(agrees):,} probe rows. It may have a threshold, an "
                "objective or a transformed output that is not read. Fit it without"
            )


def _probes(subproblem: Subproblem, rng: np.random.Generator) -> Ints:
    """From rows with few changes, as answers have, to rows with all features changed."""
    starts, counts = subproblem.starts[:-1], np.diff(subproblem.starts)
    width = max(len(subproblem.bin_table.base), len(starts), subproblem.reachable.n_trees)
    n = int(np.clip(min(16 * len(subproblem.bins), _CELLS // width), *_ROWS))
    in_turn = rng.permuted(np.tile(np.arange(n)[:, None], len(starts)), axis=0)
    anywhere = starts + (in_turn * np.maximum(counts / n, 1)).astype(np.intp) % counts
    home = subproblem.locate(subproblem.bin_table.space.x[None])
    return np.where(rng.random(anywhere.shape) < np.linspace(0, 2, n)[:, None], anywhere, home)
