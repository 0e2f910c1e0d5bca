"""What is read from the models once, for any row."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd

from moc.common import limits
from moc.common.arrays import MISSING, Floats, Mask
from moc.data.decoder import Original
from moc.data.schema import Schema
from moc.models.adapter import Model
from moc.models.replica import Replica
from moc.models.replica.links import Demand
from moc.problem.targets import Target
from moc.solvers.inside.chart import Chart, MixingError
from moc.space.consequences import Mechanism
from moc.space.encoded import EncodedConstraints
from moc.space.space import Space

_QUICKLY_READ = 5_000_000  # nodes times outputs, which take about a second


class Atlas:
    def __init__(self, models: Sequence[Model], schema: Schema, sample: pd.DataFrame) -> None:
        self._models, self._schema, self._sample = models, schema, sample

    @cached_property
    def data(self) -> Floats:
        return self._schema.encode(self._sample)

    def replica(self) -> Replica:
        """Of the models as they are now."""
        replica = Replica(self._models, limits.READ_CELLS)
        if replica.unknown_steps:  # one that mixes columns is refused before any search
            try:
                self._of_the_data(replica)
            except MixingError:
                raise
            except Exception:  # on values that a row's constraints may well rule out
                pass
        return replica

    @cached_property
    def split_points(self) -> tuple[Chart, list[Floats]] | None:
        """Per feature, the values beside each split, if the models are trees and easily read.

        A search only takes hints from these, so whatever goes wrong leaves it a black box.
        """
        with suppress(Exception):
            replica = Replica(self._models, _QUICKLY_READ)
            if not (replica.unknown_steps or replica.ensemble.is_linear.any()):
                chart = self._of_the_data(replica)
                return chart, [v[_beside(chart, j)] for j, v in enumerate(chart.values)]
        return None

    def _of_the_data(self, replica: Replica) -> Chart:
        mechanism, nothing = Mechanism((), len(self._schema.features)), np.empty(0)
        free = EncodedConstraints(None, self._schema, lambda _: nothing, mechanism)
        original = Original(self._schema, self._sample[:1])
        chart = Chart(replica, Space(original, free, mechanism, original.x[None]))
        with np.errstate(all="ignore"):  # no constraint keeps these values from the steps
            chart.explore(self.data)
        return chart


def _beside(chart: Chart, j: int) -> Mask:
    cuts = np.pad(chart.cuts(j), 1, constant_values=True)
    return (cuts[:-1] | cuts[1:]) & (chart.values[j] != MISSING)


def demands_of(replica: Replica, target: Target, miss: Floats | None = None) -> list[Demand]:
    """Of all the models, on the ensemble's raw scores."""
    unit, demands = np.eye(len(replica.ensemble.intercept)), []
    for part in replica.parts:
        own = target._demands(part.model, part.link, None if miss is None else miss[part.outputs])
        demands += [each._replace(weights=each.weights @ unit[part.outputs]) for each in own]
    return demands
