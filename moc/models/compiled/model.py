"""Score encoded rows from the parsed models, with no table built and no pipeline step run."""

from typing import Any

import numpy as np
import pandas as pd
from numba.extending import register_jitable
from numpy.typing import NDArray

from moc.common.arrays import MISSING, TINY, Floats, Ints, Mask, SortedLists
from moc.common.jit import kernel
from moc.models.compiled.bin_table import BinTable
from moc.models.compiled.split_sides import SplitSides
from moc.models.model import Model
from moc.models.parsing.ensemble import SINGLE
from moc.models.parsing.links import UnreadableError
from moc.models.parsing.model import ParsedModel, Part, n_probes

_FEATURE, _FIRST, _FLIP, _SECOND_FLIP, _MORE, _END = range(6)  # the columns of a test
_SPLIT, _LEFT = range(2)  # the columns of a node
_DIGITS = 12  # Sums of leaves are rounded to this, or fifty votes of 0.01 would not make a half.


class CompiledModel:
    """The parsed models as a function of encoded rows, by look-ups in a bin table.

    A value is represented by the sample at or below it, unless an edge of a bin follows that
    sample. The samples of all features are numbered in one sequence.

    Attributes
    ----------
    models
        For each of the user's models, a ``Model`` that turns raw scores into its outputs.
    values, feature, ends_a_bin
        Per sample: its value, its feature, and whether it is the last sample of its bin.
    noise
        Per output, how far rounding may take the real models' raw scores from these.
    """

    def __init__(self, bin_table: BinTable) -> None:
        self.bin_table, self.parsed = bin_table, bin_table.parsed
        self.models = [RawScoreModel(bin_table.parsed, part) for part in bin_table.parsed.parts]
        ensemble, features = bin_table.parsed.ensemble, range(len(bin_table.values))
        self._samples = SortedLists(bin_table.values)
        self.values = self._samples.values
        self.feature: Ints = np.repeat(features, np.diff(bin_table.starts))
        self.ends_a_bin: Mask = np.concatenate([[*bin_table.edges(j), True] for j in features])
        self.ends_a_bin |= ~bin_table.grid.original.schema.is_number[self.feature]
        self.ends_a_bin[:-1] |= self.values[1:] == MISSING
        self._tests = _tests_of(bin_table.sides)
        self._flips = bin_table.sides.flips.astype(np.uint32)
        largest = abs(bin_table.base)
        for c, column in bin_table.columns.items():
            largest[c] = abs(column).max()
        self.noise = bin_table.parsed.noise(largest[None])
        self._offset, self._curve = bin_table.offset, None
        if ensemble.is_linear.any():
            self._curve = np.vstack([bin_table.linear_terms(j) for j in features])
            self._slope = np.zeros_like(self._curve)
            on = np.flatnonzero(~self.ends_a_bin)
            self._slope[on] = np.diff(self._curve, axis=0)[on] / np.diff(self.values)[on, None]

    def locate(self, features: Ints, values: Floats) -> tuple[Ints, Mask]:
        """The sample at or below each value, and whether that sample can represent the value."""
        at = self._samples.search(features, values, "right") - 1
        is_near = (self.values[at] == values) | ~self.ends_a_bin[at]
        return at, is_near & (self.feature[at] == features)

    def raw_scores(self, rows: Floats, x: Floats) -> Floats | None:
        """The raw scores of variations of ``x``; None if the bin table lacks any value."""
        ensemble, every = self.parsed.ensemble, np.arange(len(x))
        features, changed_rows = (rows != x).T.nonzero()
        values = np.concatenate([x, rows[changed_rows, features]])
        at, is_known = self.locate(np.concatenate([every, features]), values)
        if not is_known.all():
            return None
        raw = np.empty((len(rows), len(ensemble.intercept)))
        raw[:] = self._offset
        if self._curve is not None:
            terms = self._curve[at] + self._slope[at] * (values - self.values[at])[:, None]
            raw += terms[: len(x)].sum(axis=0)
            np.add.at(raw, changed_rows, terms[len(x) :] - terms[features])
        if len(ensemble.roots):
            samples = np.empty((1 + len(rows), len(x)), dtype=np.uint32)
            samples[:] = at[: len(x)]
            samples[changed_rows, features] = at[len(x) :]
            trees = ensemble.roots, ensemble.nodes, self._tests, self._flips, ensemble.values
            by_feature = (
                changed_rows.astype(np.uint32),
                features.searchsorted(np.append(every, len(x))),
            )
            _add_leaves(*trees, samples, *by_feature, np.empty((2, len(samples)), np.uint32), raw)
        return raw

    def verify(self) -> None:
        """Raise unless the real models agree on probe rows beside the splits and between them."""
        table, rng = self.bin_table, np.random.default_rng(0)
        x, n = table.grid.x, n_probes(len(table.base)) // 2
        rows = np.tile(x, (n, 1))
        is_changed = rng.random(rows.shape) < np.linspace(0, 2, n)[:, None]
        for j, values in enumerate(table.values):
            if table.grid.movable[j]:
                edges = np.pad(table.edges(j), 1, constant_values=True)
                beside = rng.choice(values[edges[:-1] | edges[1:]], n)
                anywhere = table.allowed(j, np.quantile(values[values != MISSING], rng.random(n)))
                cells = np.where(rng.random(n) < 1 / 4, anywhere, beside)
                is_changed[:, j] &= self.locate(np.full(n, j), cells)[1]
                rows[:, j] = np.where(is_changed[:, j], cells, x[j])
        raw = self.raw_scores(rows, x)
        assert raw is not None
        try:
            self.parsed.verify(table.decoder.decode(rows), raw, self.noise)
        except UnreadableError as error:
            is_linear = bool(self.parsed.ensemble.is_linear.any())
            guess = ", perhaps since a step bends a column" * is_linear
            raise UnreadableError(error.cause + guess) from error


def _tests_of(sides: SplitSides) -> Ints:
    """A table of the splits, each with its first two flips inline.

    A threshold flips sides once and a one-hot column twice, so a walk hardly ever has to branch.
    """
    start, end = sides.starts[:-1], sides.starts[1:]
    flips = np.append(sides.flips, np.iinfo(np.uint32).max)
    inline = (flips[np.where(start + k < end, start + k, -1)] for k in range(2))
    columns = sides.feature.clip(0), sides.first, *inline, start + 2, end
    return np.column_stack(columns).astype(np.uint32)


@register_jitable(_nrt=False, no_cfunc_wrapper=True, forceinline=True)
def _side(tests: Ints, flips: Ints, split: int, sample: int) -> int:
    side = tests[split, _FIRST] ^ (tests[split, _FLIP] <= sample)
    side ^= tests[split, _SECOND_FLIP] <= sample
    for flip in range(tests[split, _MORE], tests[split, _END]):
        side ^= flips[flip] <= sample
    return side


@kernel
def _add_leaves(
    roots: Ints,
    nodes: Ints,
    tests: Ints,
    flips: Ints,
    values: Floats,
    samples: Ints,
    changed_rows: Ints,
    starts: Ints,
    scratch: Ints,
    raw: Floats,
) -> None:
    """Add each row's leaf in each tree to ``raw``.

    The last row of ``samples`` is the original. ``changed_rows`` lists the rows that change each
    feature, and ``starts`` says where each feature's list begins.

    A row shares the original's leaf unless a change takes it off the original's path. The rows that
    leave the path go down a level at a time, so that the processor can walk many at once.
    """
    for node in roots:
        n_walking = 0
        for i in range(len(raw)):
            scratch[0, i] = 0  # This will hold the row's node, once it has left the path.
        while nodes[node, _LEFT]:
            split = nodes[node, _SPLIT]
            j = tests[split, _FEATURE]
            way = _side(tests, flips, split, samples[len(raw), j])
            for entry in range(starts[j], starts[j + 1]):
                i = changed_rows[entry]
                departs = (_side(tests, flips, split, samples[i, j]) != way) & (scratch[0, i] == 0)
                scratch[0, i] += departs * nodes[node, _LEFT + 1 - way]
                scratch[1, n_walking] = i
                n_walking += departs
            node = nodes[node, _LEFT + way]
        while n_walking:
            n_before, n_walking = n_walking, 0
            for walker in range(n_before):
                i = scratch[1, walker]
                at = scratch[0, i]
                split = nodes[at, _SPLIT]
                way = _side(tests, flips, split, samples[i, tests[split, _FEATURE]])
                below = nodes[at, _LEFT + way]
                scratch[0, i], scratch[1, n_walking] = below or at, i
                n_walking += below != 0
        for output in range(raw.shape[1]):
            for i in range(len(raw)):
                raw[i, output] += values[scratch[0, i] or node, output]


class RawScoreModel(Model):
    """Acts as the user's model towards a target, but takes raw scores in place of a table."""

    def __init__(self, parsed: ParsedModel, part: Part) -> None:
        if part.link.kind == "order" and part.model.has_probabilities:
            raise UnreadableError(f"the probabilities of the {part.name} are not read")
        vars(self).update(vars(part.model))
        self._link, self._outputs, self._decimals = part.link, part.outputs, None
        self._is_detector = part.model.is_outlier_detector
        self._has_decisions = hasattr(self.given, "decision_function")
        if part.link.kind == "identity" and not parsed.ensemble.is_linear.any():
            largest = parsed.ensemble.magnitude[part.outputs].max(initial=TINY)
            self._decimals = _DIGITS - int(np.ceil(np.log10(largest)))

    def noise(self, raw: Floats, raw_noise: Floats) -> float:
        """How far rounding may take a margin from the real one. A forest's ties come out exact."""
        if self._decimals is not None and self._link.epsilon < SINGLE:
            return 0.0
        slope = np.exp(raw[:, self._outputs].max(initial=0)) if self._link.kind == "exp" else 1
        return float(2 * slope * raw_noise[self._outputs].max())

    def labels(self, frame: Floats, scores: Floats | None) -> NDArray[Any]:
        return self.predict(frame)

    def predict(self, frame: Floats) -> NDArray[Any]:
        if self.classes:
            return np.array(self.classes, dtype=object)[self._link.winners(self._raw(frame))]
        return np.where(self.values(frame) < 0, -1, 1) if self._is_detector else self.values(frame)

    def values(self, frame: Floats) -> NDArray[Any]:
        return self.probabilities(frame).reshape(len(frame))

    def output_table(self, frame: Floats) -> pd.DataFrame:
        has_labels = self.classes or self._is_detector
        return pd.DataFrame(self.predict(frame) if has_labels else self.probabilities(frame))

    def probabilities(self, frame: Floats) -> Floats:
        """The link applied to the raw scores. For a regressor, these are its predictions."""
        output = self._link(self._raw(frame))
        if not np.isfinite(output).all():
            raise FloatingPointError("The read model overflows.")
        return output.astype("float32") if self._link.epsilon >= SINGLE else output

    def class_scores(self, frame: Floats) -> Floats | None:
        if not (self.has_probabilities or (self.classes and self._has_decisions)):
            return None
        scores = self.probabilities(frame).astype(float)
        is_pair = not self.has_probabilities and scores.shape[1] == 2
        return scores[:, 1:] * [-1, 1] if is_pair else scores

    def _raw(self, frame: Floats) -> Floats:
        raw = frame[:, self._outputs]
        return raw if self._decimals is None else raw.round(self._decimals)
