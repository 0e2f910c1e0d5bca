"""The columns of the data, and how a table with those columns is encoded as a float matrix."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from moc.common.arrays import MISSING, Floats, Mask
from moc.common.checks import listing, suggestion
from moc.data.features import Feature
from moc.data.protected import protected_trait
from moc.data.tables import Container, cast, cast_frame, select_columns
from moc.data.text_cells import folded, unambiguous


@dataclass(frozen=True, eq=False)
class Schema:
    """The layout of the data. An encoded matrix has a column per feature, in their order."""

    template: pd.DataFrame  # the data's columns and dtypes, with no rows
    features: tuple[Feature, ...]
    held: dict[Hashable, str]  # columns that are passed on untouched, each with the reason
    container: Container  # the kind of table that the model gets

    @cached_property
    def names(self) -> list[Hashable]:
        return [feature.name for feature in self.features]

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def is_number(self) -> Mask:
        return np.array([feature.is_number for feature in self.features])

    @cached_property
    def is_ordered(self) -> Mask:
        return np.array([feature.is_ordered for feature in self.features])

    @cached_property
    def first_unknown(self) -> Floats:
        """Per feature, the least code that stands for no known level or number."""
        return np.array([MISSING if f.is_number else len(f.levels) for f in self.features], float)

    @cached_property
    def level_cells(self) -> dict[Hashable, Any]:
        """For each column of a feature with levels: the cell that each level puts there."""
        cells = {}
        for feature in (feature for feature in self.features if not feature.is_number):
            for position, name in enumerate(feature.columns):
                values = list(feature.levels)
                if feature.kind == "one-hot":
                    values = [int(code == position) for code in range(len(values))]
                dtype = self.template[name].dtype
                cells[name] = cast(pd.Series(values, dtype=object), dtype, name)
        return cells

    @cached_property
    def inferred_dummies(self) -> dict[Hashable, int]:
        """The columns of inferred one-hot groups, each with the position of its group.

        The user did not declare these groups, and so may refer to one by any of its columns.
        """
        return {
            name: position
            for position, feature in enumerate(self.features)
            if feature.source and feature.kind == "one-hot"
            for name in feature.columns
        }

    @cached_property
    def inferred(self) -> list[Hashable]:
        """The names of the features whose kind, levels or sentinels were inferred."""
        return [feature.name for feature in self.features if feature.source]

    def numbers_in(self, name: Hashable) -> Floats | None:
        """For a column that was only inferred to hold levels: the number that each puts there."""
        is_code = name in self._positions and self.features[self._positions[name]].is_code
        if is_code or name in self.inferred_dummies:
            return np.asarray(self.level_cells[name], dtype=float)
        return None

    def position(self, name: Hashable, where: str) -> int:
        """Where the feature stands in an encoded matrix."""
        if isinstance(name, Hashable) and name in self._positions:
            return self._positions[name]
        if name in self.inferred_dummies:
            return self.inferred_dummies[name]
        if name in self.held:
            raise ValueError(
                f"{where}: {name!r} is held as it is ({self.held[name]}). "
                f"Pass categorical=[{name!r}] to Explainer to let it change."
            )
        for feature in self.features:
            if name in feature.columns:
                raise ValueError(
                    f"{where}: {name!r} is part of the one-hot group {feature.name!r}. "
                    "Name the group instead."
                )
        raise ValueError(f"{where}: unknown feature {name!r}. {suggestion(name, self.names)}")

    def with_levels_of(self, row: Any) -> "Schema":
        """A schema whose unordered category dtypes also have this row's levels, at their end."""
        unordered = {
            name: dtype.categories
            for name, dtype in self.template.dtypes.items()
            if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered
        }
        if not unordered:
            return self
        frame, wider = select_columns(row, self.template.columns, "row"), {}
        for name, levels in unordered.items():
            cells = frame[name].dropna().tolist()[:1]
            if new := [cell for cell in cells if cell not in levels]:
                wider[name] = pd.CategoricalDtype([*levels, *new])
        return replace(self, template=self.template.astype(wider)) if wider else self

    def respelt(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The rows with each level as the data spells it, such as "Bachelor" for "bachelor "."""
        for name, (levels, by_spelling) in self._spellings.items():
            words = (cell for cell in frame[name].tolist() if isinstance(cell, str))
            if new := {
                w: by_spelling[folded(w)] for w in {*words} - levels if folded(w) in by_spelling
            }:
                frame = frame.copy()
                frame[name] = frame[name].astype(object).replace(new)
        return frame

    @cached_property
    def _spellings(self) -> dict[Hashable, tuple[set[str], dict[str, str]]]:
        """Per column of text: its levels, and those that differ however they are typed."""
        spellings = {}
        for feature in (feature for feature in self.features if feature.kind != "one-hot"):
            if words := [level for level in feature.levels if isinstance(level, str)]:
                spellings[feature.name] = {*words}, unambiguous(words, folded)
        return spellings

    @cached_property
    def is_protected(self) -> Mask:
        """Per feature, whether it says who a person is."""
        return np.array([bool(protected_trait(feature)) for feature in self.features])

    def conform(self, rows: Any, what: str) -> pd.DataFrame:
        """The rows with the data's columns, order and dtypes."""
        frame = select_columns(rows, self.template.columns, what)
        return cast_frame(self.respelt(frame), self.template)

    def conform_one(self, row: Any, what: str = "row") -> pd.DataFrame:
        frame = select_columns(row, self.template.columns, what)
        if len(frame) != 1:
            raise ValueError(
                f"{what} must be a single row, not {len(frame)} rows. "
                "Pick one with .iloc[[0]]; explain_many takes several."
            )
        return cast_frame(self.respelt(frame), self.template)

    def encode(self, frame: pd.DataFrame) -> Floats:
        matrix = np.empty((len(frame), len(self.features)))
        for position, feature in enumerate(self.features):
            matrix[:, position] = feature.encode(frame)
        return matrix

    def describe(self) -> pd.DataFrame:
        """One row per feature or held column, in the data's order."""
        described: dict[Hashable, dict[str, Any]] = {
            name: {"feature": name, "kind": "held", "note": reason}
            for name, reason in self.held.items()
        }
        for feature in self.features:
            values: dict[str, Any] = {"levels": feature.levels}
            if feature.is_number:
                values = {"min": feature.low, "max": feature.high, "step": feature.step}
            codes = f"counted as missing: {listing(feature.sentinels)}" * bool(feature.sentinels)
            two = "keeps to its two values" * feature.is_two_valued
            trait = protected_trait(feature)
            person = f"{trait}: advice leaves it alone" * bool(trait)
            note = "; ".join(filter(None, [feature.source, codes, two, person]))
            entry = {"feature": feature.name, "kind": feature.kind, "note": note}
            described[feature.columns[0]] = entry | values
        return pd.DataFrame(
            [described[name] for name in self.template.columns if name in described],
            columns=["feature", "kind", "min", "max", "step", "levels", "note"],
        )
