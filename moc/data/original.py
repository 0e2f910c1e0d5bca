"""The row to be explained, and the decoding of its encoded variations into a table."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from moc.common.arrays import MISSING, TINY, Floats, Ints, Mask, changed_cells
from moc.data.features import Feature
from moc.data.schema import Schema
from moc.data.tables import as_frame, assemble, values_of


class Original:
    """The row to be explained, both as a frame and as the vector ``x``."""

    def __init__(self, schema: Schema, frame: pd.DataFrame, x: Floats | None = None) -> None:
        self.schema, self.frame = schema, frame
        if x is None:
            x = schema.encode(frame)[0] if len(frame) else np.full(len(schema.names), MISSING)
        self.x: Floats = x

    @classmethod
    def each_of(cls, schema: Schema, frame: pd.DataFrame) -> list["Original"]:
        """An original for each row. Encoding them all at once is faster."""
        rows = schema.encode(frame)
        rows = np.where(rows == MISSING, rows, np.minimum(rows, schema.first_unknown))
        # These are copies, since a view would hold on to the other people's rows.
        frames = (as_frame(frame.take([i]), frame.columns, "row") for i in range(len(rows)))
        return [cls(schema, own, x.copy()) for own, x in zip(frames, rows, strict=True)]

    @classmethod
    def blank(cls, schema: Schema) -> "Original":
        """A placeholder for no row in particular: all of its values are missing."""
        return cls(schema, schema.template)

    @cached_property
    def scale(self) -> Floats:
        """Per feature, the factor that makes ``min(|a - b| * factor, 1)`` its Gower difference."""
        scale = np.ones(len(self.x))  # The codes of different levels are at least 1 apart.
        for j, (feature, x) in enumerate(zip(self.schema.features, self.x, strict=True)):
            if feature.is_ordered:
                own = x if feature.is_number and x != MISSING else feature.low
                scale[j] = 1 / max(max(feature.high, own) - min(feature.low, own), TINY)
        return scale

    def decoder(self) -> "Decoder":
        return Decoder(self.schema, self.frame, self.x[None])

    def encode_variations(self, frame: pd.DataFrame) -> Floats:
        """Encode other rows so that this row's level keeps its code, even if the data lacks it."""
        columns = self.schema.template.columns
        joined = [_concatenate(values_of(self.frame[n]), values_of(frame[n])) for n in columns]
        return self.schema.encode(assemble(joined, columns))[1:]

    def with_cells_of(self, others: pd.DataFrame, features: Ints, donors: Ints) -> pd.DataFrame:
        """Copies of this row, each with one feature taken from another row, even if it is missing.

        Copy ``i`` takes feature ``features[i]`` from row ``donors[i]`` of ``others``.
        """
        position_of = {name: j for j, f in enumerate(self.schema.features) for name in f.columns}
        columns = self.schema.template.columns
        if not others.dtypes.equals(self.frame.dtypes):  # This row has a level that the data lacks.
            others = self.schema.conform(others, "data")
        arrays = [
            _concatenate(values_of(self.frame[name]), values_of(others[name])).take(
                np.where(features == position_of.get(name, -1), donors + 1, 0)
            )
            for name in columns
        ]
        return assemble(arrays, columns)

    @cached_property
    def has_direction(self) -> Mask:
        """Per feature: whether a change from this row's value goes up or down."""
        return self.schema.is_ordered & (self.x != MISSING)

    def directions(self, matrix: Floats) -> Ints:
        """-1 or 1 for a move down or up, 1 for any other change, 0 for none."""
        return np.sign(self.move_sizes(matrix)).astype(np.int64)

    def move_sizes(self, matrix: Floats) -> Floats:
        """The signed size of each move, and 1 for a change that has no direction."""
        (cells, j), sizes = changed_cells(matrix, self.x), np.zeros(matrix.shape)
        sizes.put(cells, np.where(self.has_direction[j], matrix.take(cells) - self.x[j], 1))
        return sizes

    def moves(self, matrix: Floats) -> Floats:
        """A number per cell, equal for rows that move a feature the same way or to one level."""
        return np.where(self.has_direction, self.directions(matrix), matrix)

    def value(self, position: int) -> Any:
        """The row's own number or level for a feature; None where it is missing."""
        feature, code = self.schema.features[position], self.x[position]
        if feature.kind == "one-hot" and code == len(feature.levels):
            cells = self.frame[list(feature.columns)].to_dict("records")[0]
            return ", ".join(
                f"{name} = {cell}" for name, cell in cells.items() if pd.isna(cell) or cell
            )
        if code == MISSING or feature.kind in ("one-hot", "real"):
            return feature.value(code)
        cell = self.frame[feature.name].tolist()[0]
        return int(cell) if feature.is_number and cell == int(cell) else cell


class Decoder:
    """Decodes variations of some original rows.

    An unchanged cell is copied from its original and never passes through a float. That keeps
    large integers, held columns and levels that the data lacks exactly as they were.
    """

    def __init__(self, schema: Schema, originals: pd.DataFrame, encoded: Floats) -> None:
        self.schema = schema
        self._encoded = encoded
        self._cells = {name: values_of(column) for name, column in originals.items()}
        # The cells of the levels follow those of the originals, so one look-up serves both.
        for name, levels in schema.level_cells.items():
            self._cells[name] = _concatenate(self._cells[name], levels)

    def decode(self, matrix: Floats, owners: Ints | None = None) -> pd.DataFrame:
        """Turn encoded rows into a table with the data's columns and dtypes.

        ``owners`` says which original each row varies; by default it is the first.
        """
        if owners is None:
            owners = np.zeros(len(matrix), dtype=np.intp)
        changed = matrix != self._encoded[owners]
        arrays = {name: self._cells[name].take(owners) for name in self.schema.held}
        for position, feature in enumerate(self.schema.features):
            for name in feature.columns:
                arrays[name] = self._column(
                    feature, name, matrix[:, position], changed[:, position], owners
                )
        columns = self.schema.template.columns
        return assemble([arrays[name] for name in columns], columns)

    def _column(
        self, feature: Feature, name: Hashable, codes: Floats, changed: Mask, owners: Ints
    ) -> Any:
        cells = self._cells[name]
        if not feature.is_number:
            return cells.take(np.where(changed, codes + len(self._encoded), owners).astype(np.intp))
        column = cells.take(owners)
        column[changed] = codes[changed].astype(feature.storage)
        return column


def _concatenate(first: Any, second: Any) -> Any:
    if isinstance(first, np.ndarray):
        return np.concatenate([first, second])
    # This method is part of pandas' documented extension API, despite its underscore.
    return first._concat_same_type([first, second])
