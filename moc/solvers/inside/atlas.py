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
from moc.data.decoder import Original
from moc.data.schema import Schema
from moc.models.adapter import Model
from moc.models.replica import Replica
from moc.models.replica.links import Demand, UnreadableError
from moc.models.replica.stamp import Stamp
from moc.problem.targets import Target
from moc.solvers.inside.chart import Chart, MixingError
from moc.solvers.inside.stand_in import StandIn
from moc.solvers.inside.trust import check_stand_in
from moc.space.consequences import Mechanism
from moc.space.encoded import EncodedConstraints
from moc.space.space import Space

_QUICKLY_READ = 5_000_000  # nodes times outputs, which take about a second
_QUICKLY_CHARTED = 5_000_000  # values times columns, the same
_HELD_ROWS = 256  # of the data, which show whether the models use a column that is no feature


class Atlas:
    def __init__(self, models: Sequence[Model], schema: Schema, sample: pd.DataFrame) -> None:
        self._models, self._schema, self._sample = models, schema, sample
        self._stand_in: StandIn | None = None
        self._stamp, self._uses_held_columns = Stamp([]), False
        self.obstacle = "read_model is False"
        """Why the models are a black box; empty if they are not."""

    @cached_property
    def data(self) -> Floats:
        return self._schema.encode(self._sample)

    def replica(self) -> Replica:
        """For proofs: of the models as they are now."""
        replica = Replica(self._models, limits.READ_CELLS)
        if replica.unknown_steps:  # one that mixes columns is refused before any search
            try:
                self._chart(replica, self._schema, limits.READ_CELLS)
            except MixingError:
                raise
            except Exception:  # on values that a row's constraints may well rule out
                pass
        return replica

    def read(self) -> None:
        """A search needs no reading, so whatever goes wrong leaves the models a black box."""
        try:
            self._stand_in, self.obstacle = self._checked_stand_in(), ""
        except UnreadableError as error:
            self._stand_in, self.obstacle = None, error.cause
        except Exception as error:
            self._stand_in, self.obstacle = None, f"reading raised {type(error).__name__}: {error}"

    def refresh(self) -> None:
        """Read the models again if they have been refitted."""
        if self._stand_in is not None and not self._stamp.is_current:
            self.read()

    def stand_in(self, space: Space) -> StandIn | None:
        """One that knows the row's own cells, and its ranges where they exceed the data's."""
        if (shared := self._stand_in) is None:
            return None
        chart, grid, x = shared.chart, space.grid, space.x
        seen, every = chart.space.grid, np.arange(len(x))
        # Each kind of missing value may go its own way, and all are encoded alike.
        unknown = np.flatnonzero(~shared.locate(every, x)[1] | (x == MISSING))
        own = np.where(x == MISSING, seen.low, x)
        is_wider = (grid.low < np.minimum(seen.low, own)) | (grid.high > np.maximum(seen.high, own))
        wider = np.flatnonzero(is_wider & grid.movable & self._schema.is_number).tolist()
        if not (wider or len(unknown) or self._uses_held_columns):
            return shared
        with suppress(Exception), np.errstate(all="ignore"):
            if wider:
                features = list(chart.space.original.schema.features)
                for j in wider:
                    low, high = min(seen.low[j], grid.low[j]), max(seen.high[j], grid.high[j])
                    features[j] = replace(features[j], low=float(low), high=float(high))
                chart = chart.copy(self._space(replace(self._schema, features=tuple(features))))
                chart.explore(self.data, wider)
            return StandIn(chart.with_cells_of(space.original, unknown))
        return None

    def _checked_stand_in(self) -> StandIn:
        replica = Replica(self._models, _QUICKLY_READ)
        if names := replica.unknown_steps:
            raise UnreadableError(f"{listing(names)} may not treat each column alone")
        # As fine as the data, so that its rows lie on the chart whatever steps the user asks for.
        features = tuple(replace(each, step=each.precision) for each in self._schema.features)
        chart = self._chart(replica, replace(self._schema, features=features), _QUICKLY_CHARTED)
        check_stand_in(stand_in := StandIn(chart))
        rows = self._sample[:_HELD_ROWS]
        self._uses_held_columns = bool(self._schema.held) and chart.misses_columns_of(rows)
        self._stamp = Stamp([model.given for model in self._models])
        return stand_in

    def _chart(self, replica: Replica, schema: Schema, most_cells: int) -> Chart:
        chart = Chart(replica, self._space(schema), most_cells)
        with np.errstate(all="ignore"):  # no constraint keeps these values from the steps
            chart.explore(self.data)
        return chart

    def _space(self, schema: Schema) -> Space:
        """Of a row of the data, with no constraints."""
        mechanism, nothing = Mechanism((), len(schema.features)), np.empty(0)
        free = EncodedConstraints(None, schema, lambda _: nothing, mechanism)
        original = Original(schema, self._sample[:1])
        return Space(original, free, mechanism, original.x[None])


def demands_of(replica: Replica, target: Target, miss: Floats | None = None) -> list[Demand]:
    """Of all the models, on the ensemble's raw scores."""
    unit, demands = np.eye(len(replica.ensemble.intercept)), []
    for part in replica.parts:
        own = target._demands(part.model, part.link, None if miss is None else miss[part.outputs])
        demands += [each._replace(weights=each.weights @ unit[part.outputs]) for each in own]
    return demands
