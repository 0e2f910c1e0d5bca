"""What is read from the models once, for any row."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from moc.common import limits
from moc.common.arrays import MISSING, Floats
from moc.common.checks import listing
from moc.data.consequences import Mechanism
from moc.data.original import Original
from moc.data.schema import Schema
from moc.exact.bin_table import BinTable, MixingError
from moc.exact.compiled import CompiledModel
from moc.exact.trust import check_compiled
from moc.models.model import Model
from moc.models.parsing import ParsedModel
from moc.models.parsing.links import ScoreInequality, UnreadableError
from moc.models.parsing.pipelines import Stamp
from moc.problem.targets import Target
from moc.space.encoded import EncodedConstraints
from moc.space.space import Space

_QUICKLY_READ = 5_000_000  # nodes times outputs, which take about a second
_QUICKLY_CHARTED = 5_000_000  # values times columns, the same
_HELD_ROWS = 256  # of the data, which show whether the models use a column that is no feature


class Atlas:
    def __init__(self, models: Sequence[Model], schema: Schema, sample: pd.DataFrame) -> None:
        self._models, self._schema, self._sample = models, schema, sample
        self._compiled: CompiledModel | None = None
        self._stamp, self._uses_held_columns = Stamp([]), False
        self.obstacle = "read_model is False"
        """Why the models are a black box; empty if they are not."""

    @cached_property
    def data(self) -> Floats:
        return self._schema.encode(self._sample)

    def parsed(self) -> ParsedModel:
        """For proofs: of the models as they are now."""
        parsed = ParsedModel(self._models, limits.READ_CELLS)
        if parsed.unknown_steps:  # one that mixes columns is refused before any search
            try:
                self._bin_table(parsed, self._schema, limits.READ_CELLS)
            except MixingError:
                raise
            except Exception:  # on values that a row's constraints may well rule out
                pass
        return parsed

    def read(self) -> None:
        """A search needs no reading, so whatever goes wrong leaves the models a black box."""
        try:
            self._compiled, self.obstacle = self._checked_compiled(), ""
        except UnreadableError as error:
            self._compiled, self.obstacle = None, error.cause
        except Exception as error:
            self._compiled, self.obstacle = None, f"reading raised {type(error).__name__}: {error}"

    def refresh(self) -> None:
        """Read the models again if they have been refitted."""
        if self._compiled is not None and not self._stamp.is_current:
            self.read()

    def compiled(self, space: Space) -> CompiledModel | None:
        """One that knows the row's own cells, and its ranges where they exceed the data's."""
        if (shared := self._compiled) is None:
            return None
        bin_table, grid, x = shared.bin_table, space.grid, space.x
        seen, every = bin_table.space.grid, np.arange(len(x))
        # Each kind of missing value may go its own way, and all are encoded alike.
        unknown = np.flatnonzero(~shared.locate(every, x)[1] | (x == MISSING))
        own = np.where(x == MISSING, seen.low, x)
        is_wider = (grid.low < np.minimum(seen.low, own)) | (grid.high > np.maximum(seen.high, own))
        wider = np.flatnonzero(is_wider & grid.movable & self._schema.is_number).tolist()
        if not (wider or len(unknown) or self._uses_held_columns):
            return shared
        with suppress(Exception), np.errstate(all="ignore"):
            if wider:
                features = list(bin_table.space.original.schema.features)
                for j in wider:
                    low, high = min(seen.low[j], grid.low[j]), max(seen.high[j], grid.high[j])
                    features[j] = replace(features[j], low=float(low), high=float(high))
                bin_table = bin_table.copy(
                    self._space(replace(self._schema, features=tuple(features)))
                )
                bin_table.explore(self.data, wider)
            return CompiledModel(bin_table.with_cells_of(space.original, unknown))
        return None

    def _checked_compiled(self) -> CompiledModel:
        parsed = ParsedModel(self._models, _QUICKLY_READ)
        if names := parsed.unknown_steps:
            raise UnreadableError(f"{listing(names)} may not treat each column alone")
        # As fine as the data, so that its rows lie in the table whatever steps the user asks for.
        features = tuple(replace(each, step=each.precision) for each in self._schema.features)
        bin_table = self._bin_table(
            parsed, replace(self._schema, features=features), _QUICKLY_CHARTED
        )
        check_compiled(compiled := CompiledModel(bin_table))
        rows = self._sample[:_HELD_ROWS]
        self._uses_held_columns = bool(self._schema.held) and bin_table.misses_columns_of(rows)
        self._stamp = Stamp([model.given for model in self._models])
        return compiled

    def _bin_table(self, parsed: ParsedModel, schema: Schema, most_cells: int) -> BinTable:
        bin_table = BinTable(parsed, self._space(schema), most_cells)
        with np.errstate(all="ignore"):  # no constraint keeps these values from the steps
            bin_table.explore(self.data)
        return bin_table

    def _space(self, schema: Schema) -> Space:
        """Of a row of the data, with no constraints."""
        mechanism, nothing = Mechanism((), len(schema.features)), np.empty(0)
        free = EncodedConstraints(None, schema, lambda _: nothing, mechanism)
        original = Original(schema, self._sample[:1])
        return Space(original, free, mechanism, original.x[None])


def inequalities_of(
    parsed: ParsedModel, target: Target, miss: Floats | None = None
) -> list[ScoreInequality]:
    """Of all the models, on the ensemble's raw scores."""
    unit, inequalities = np.eye(len(parsed.ensemble.intercept)), []
    for part in parsed.parts:
        own = target._inequalities(
            part.model, part.link, None if miss is None else miss[part.outputs]
        )
        inequalities += [each._replace(weights=each.weights @ unit[part.outputs]) for each in own]
    return inequalities
