"""All that an explainer knows about the data, whichever row it is asked about."""

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from moc.common.arrays import MISSING, Floats, Ints, Mask
from moc.common.checks import whole_number
from moc.data.consequences import Mechanism
from moc.data.pairs import FEW_NUMBERS, Pairs, combinations_in
from moc.data.percentiles import Percentiles
from moc.data.round_values import RoundValues
from moc.data.rule_inference import infer_rules
from moc.data.rules import Rules
from moc.data.schema import Schema
from moc.data.source import Source, no_rows_for

# 20,000 rows give a percentile to within half a point. A wide table makes do with fewer.
_SAMPLE_ROWS, _SAMPLE_CELLS = (2_000, 20_000), 2_000_000
_PROBES = 48
FEW_RECORDS = 10
"""A letter quotes no value that fewer records share or pass."""


class Dataset:
    """The encoded rows, and statistics that are computed when they are first needed.

    Attributes
    ----------
    schema
        The columns, and how a table becomes a float matrix.
    mechanism
        Which features follow from others.
    has_rows
        False if the user gave only ranges and levels. The rows are then made up, and serve only
        to suggest values to a search.
    has_records, n_records
        Whether the rows are the records themselves and not their prototypes, and their number.
    rows
        The encoded records, or their prototypes.
    sample
        Some of those rows as a table, in random order.
    labels
        The true outcomes of the ``sample``, if the user gave them.
    marginal_sample
        A table in which each column is distributed as in the records. Prototypes are not.
    probes
        A few rows as a table. A checkpoint recognises a model by its answers for them.
    """

    def __init__(
        self,
        source: Source,
        schema: Schema,
        mechanism: Mechanism,
        n_neighbors: int,
        labels: NDArray[Any] | None = None,
    ) -> None:
        self.schema, self.mechanism, self.has_rows = schema, mechanism, not source.rows.empty
        table = source.rows if self.has_rows else source.made_up(schema)
        self.has_records, self.n_records = source.profile is None, len(table)
        chosen = _sample_of(table)
        self.sample = table.iloc[chosen].reset_index(drop=True) if self.has_rows else table
        self.labels = None if labels is None else labels[chosen]
        are_prototypes = self.has_rows and source.profile is not None
        self.marginal_sample = source.made_up(schema) if are_prototypes else self.sample
        self.probes = table.iloc[:: max(len(table) // _PROBES, 1)].iloc[:_PROBES].copy()

        rows, self.n_neighbors = schema.encode(table), whole_number(n_neighbors, "neighbors")
        if self.n_neighbors > len(rows):
            raise ValueError(
                f"neighbors is {n_neighbors}, but the data has only {len(rows)} rows. Lower it."
            )
        if self.n_neighbors == 1:  # A repeated row cannot change which row is the nearest.
            rows = rows[~pd.DataFrame(rows, copy=False).duplicated().to_numpy()]
        self.rows: Floats = np.ascontiguousarray(rows)
        if source.profile:  # Prototypes are averages, so they bring the rules of their records.
            self.rules = source.profile.rules.among(f.name for f in schema.features if f.is_number)
        self._medians: dict[int, float] = {}
        self._reaches: dict[int, tuple[float, float]] = {}
        self._combinations: dict[tuple[int, ...], Floats] = {}
        self._round_values: dict[int, RoundValues] = {}

    def real_rows(self, purpose: str) -> Floats:
        """The rows, for a purpose that made-up ones cannot serve."""
        if not self.has_rows:
            raise no_rows_for(purpose)
        return self.rows

    @cached_property
    def marginals(self) -> Floats:
        """The ``marginal_sample``, encoded."""
        return self.schema.encode(self.marginal_sample)

    @cached_property
    def percentiles(self) -> Percentiles:
        return Percentiles(self.marginals)

    @cached_property
    def pairs(self) -> Pairs:
        """The pairs of levels that the data rules out."""
        return Pairs(self.schema, self.schema.encode(self.sample[: None if self.has_rows else 0]))

    @cached_property
    def rules(self) -> Rules:
        """The formulas and orders that all records keep."""
        return infer_rules(self.schema, self.rows)

    def with_mechanism(self, mechanism: Mechanism) -> "Dataset":
        """A copy with other links. It shares the rows, and all that has been computed so far."""
        dataset = copy(self)
        dataset.mechanism = mechanism
        return dataset

    def median(self, j: int) -> float:
        """A value that feature ``j`` has in the data, with as many rows below it as above."""
        if j not in self._medians:
            known = self.rows[self.rows[:, j] != MISSING, j]
            self._medians[j] = float(np.quantile(known, 0.5, method="lower")) if len(known) else 0.0
        return self._medians[j]

    def reach(self, j: int) -> tuple[float, float]:
        """How far down and up ``FEW_RECORDS`` records go in a number."""
        if not self.has_rows:
            return -np.inf, np.inf
        if j not in self._reaches:
            known = np.sort(self.marginals[self.marginals[:, j] != MISSING, j])
            ends = (
                known[[FEW_RECORDS - 1, -FEW_RECORDS]]
                if len(known) >= FEW_RECORDS
                else (np.inf, -np.inf)
            )
            self._reaches[j] = float(ends[0]), float(ends[1])
        return self._reaches[j]

    def is_rare_figure(self, j: int, values: Floats) -> Mask:
        """Whether each value is one that few records have, of a number that has many."""
        seen, counts = np.unique(self.marginals[:, j], return_counts=True)
        is_figure = self.schema.is_number[j] and len(seen) > FEW_NUMBERS
        return ~np.isin(values, seen[counts >= FEW_RECORDS]) & is_figure

    def combinations(self, features: tuple[int, ...]) -> Floats:
        """The distinct combinations that these features have in the data."""
        if features not in self._combinations:
            rows = self.real_rows("know what goes together")
            self._combinations[features] = combinations_in(rows, features)
        return self._combinations[features]

    def round_values(self, j: int, low: float, high: float) -> RoundValues:
        """The round values of feature ``j`` over the data's range, widened to these ends."""
        feature, percentiles = self.schema.features[j], self.percentiles
        is_inside = feature.low <= low and high <= feature.high
        if is_inside and j in self._round_values:
            return self._round_values[j]
        ends = min(low, feature.low), max(high, feature.high)
        values = RoundValues(feature, percentiles.column(j), float(percentiles.spread[j]), *ends)
        if is_inside:
            self._round_values[j] = values
        return values


def _sample_of(table: pd.DataFrame) -> Ints:
    """Positions in random order, so that the first rows of the sample are a sample too."""
    size = min(len(table), int(np.clip(_SAMPLE_CELLS // table.shape[1], *_SAMPLE_ROWS)))
    return np.random.default_rng(0).choice(len(table), size, replace=False)
