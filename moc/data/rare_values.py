"""Take out of the records all that few of them share, before ``prototypes`` summarises them."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from moc.common.arrays import MISSING, Floats, Ints
from moc.data.features import Feature
from moc.data.inference import IDENTIFIER, MOST_LEVELS_OF_ANY_TEXT, NESTED
from moc.data.schema import Schema
from moc.data.tables import assemble, values_of
from moc.data.text_cells import is_text


def without_rare_values(
    frame: pd.DataFrame,
    records: Floats,
    schema: Schema,
    sentinels: Mapping[Hashable, tuple[Any, ...]],
    min_size: int,
) -> pd.DataFrame:
    """The frame with each rare cell replaced by another record's. ``records`` is it encoded.

    A number ends at the value that ``min_size`` records reach. A rare level becomes the commonest.
    """
    cells = {name: values_of(column) for name, column in frame.items()}
    for feature, column in zip(schema.features, records.T, strict=True):
        if feature.is_number:
            is_amount = (column != MISSING) & ~np.isin(column, sentinels.get(feature.name, ()))
            donors = _within_reach(column, np.flatnonzero(is_amount), min_size)
        else:
            _refuse_people_in_a_dtype(feature, frame, min_size)
            donors = _with_shared_levels(column, min_size)
        cells |= {name: cells[name].take(donors) for name in feature.columns}
    for name in (name for name in schema.held if frame[name].dtype.kind in "mM"):
        known = np.flatnonzero(frame[name].notna())
        cells[name] = cells[name].take(
            _within_reach(frame[name].rank().to_numpy(), known, min_size)
        )
    return assemble(list(cells.values()), frame.columns)


def unshared_columns(frame: pd.DataFrame, schema: Schema, min_size: int) -> dict[Hashable, str]:
    """The columns of text in which no level is shared, to be held as identifiers are."""
    return {
        name: IDENTIFIER
        for name in schema.names
        if name in frame and frame[name].dtype != "category" and is_text(frame[name])
        if frame[name].value_counts().iloc[0] < min_size
    }


def held_cells(column: pd.Series, reason: Hashable, group_of: Ints, min_size: int) -> Any:
    """A held column's cell for each group: one that the model can take, but that is nobody's."""
    if column.dtype.kind in "mM" and column.notna().any():
        return values_of(column.groupby(group_of).mean().astype(column.dtype))
    if reason in (IDENTIFIER, NESTED) or column.isna().all():
        filler = "" if reason == IDENTIFIER and is_text(column) else None
    elif (counts := column.value_counts()).iloc[0] >= min_size:
        filler = counts.index[0]
    elif column.count() < 2 * min_size <= len(column):
        filler = None
    else:
        filler = column.dropna().sort_values(key=_as_sortable).iloc[column.count() // 2]
    return values_of(pd.Series([filler] * (group_of.max() + 1), dtype=column.dtype))


def _as_sortable(column: pd.Series) -> pd.Series:
    """Among amounts in text, a longer one is greater."""
    return column.astype(str).str.zfill(column.astype(str).str.len().max())


def _within_reach(column: Floats, known: Ints, min_size: int) -> Ints:
    """For each record, the one whose cell it takes. Only the ``known`` records have amounts."""
    donors, order = np.arange(len(column)), known[np.argsort(column[known], kind="stable")]
    n_outer = min_size - 1
    if len(order) > 2 * n_outer:
        donors[order[:n_outer]], donors[order[::-1][:n_outer]] = order[n_outer], order[-min_size]
    elif len(order):
        # No value has enough records on both sides, so the column is emptied if it can be.
        donors[order] = np.append(np.setdiff1d(donors, known), order[len(order) // 2])[0]
    return donors


def _with_shared_levels(column: Floats, min_size: int) -> Ints:
    _, first, ranks, counts = np.unique(
        column, return_index=True, return_inverse=True, return_counts=True
    )
    is_rare = (counts[ranks] < min_size) & (column != MISSING)
    return np.where(is_rare, first[counts.argmax()], np.arange(len(column)))


def _refuse_people_in_a_dtype(feature: Feature, frame: pd.DataFrame, min_size: int) -> None:
    """The model needs the dtype as it is, so levels that could be people cannot be taken out."""
    if feature.kind == "one-hot" or frame[feature.name].dtype != "category":
        return
    counts = frame[feature.name].value_counts().loc[lambda counts: counts > 0]
    n_rare = int((counts < min_size).sum())
    if n_rare == len(counts) or (
        len(counts) > MOST_LEVELS_OF_ANY_TEXT and 2 * n_rare > len(counts)
    ):
        raise ValueError(
            f"The category dtype of {feature.name!r} lists levels that few records share, and the "
            "prototypes would keep that list. Merge the rare levels, or make the column text."
        )
