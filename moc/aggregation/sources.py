"""Tell the kinds of ``data`` apart. Prototypes carry their profile as JSON in ``attrs``."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from moc.data.conform import cast
from moc.data.containers import Container, read_data
from moc.data.dummies import Dummies
from moc.data.profile import Column, Profile, Source, declared
from moc.results.storage.cells import dump_cell, dump_cells, load_cell, load_cells
from moc.results.storage.envelope import seal, unseal

FORMAT, VERSION = "moc.prototypes", 1


def as_source(data: Any) -> Source:
    if isinstance(data, Mapping):
        return declared(data)
    frame, container = read_data(data)
    if not isinstance(data, pd.DataFrame) or FORMAT not in data.attrs:
        return Source(frame, container)
    stored, _ = unseal(data.attrs[FORMAT], FORMAT, VERSION)
    frame.attrs = {}
    held = {name: why for name, why in load_cells(stored["held"]) if name in frame.columns}
    by_name = {load_cell(column["name"]): column for column in stored["columns"]}
    columns = {n: _column(by_name.get(n), cells) for n, cells in frame.items() if n not in held}
    dummies = tuple(Dummies(*group) for group in load_cells(stored["dummies"]))
    container = Container(stored["kind"], bytes.fromhex(stored["polars_layout"]))
    return Source(frame, container, Profile(columns, held, dummies))


def with_profile(table: pd.DataFrame, container: Container, profile: Profile) -> pd.DataFrame:
    """As text, since pandas copies ``attrs`` in every operation, and Parquet takes only JSON."""
    content = {
        "kind": container.kind,
        "polars_layout": container.polars_layout.hex(),
        "columns": [
            {
                "name": dump_cell(name),
                "values": dump_cells(column.values),
                "counts": column.counts.tolist(),
                "step": column.step,
                "is_complete": column.is_complete,
                "averaged": list(column.averaged),
            }
            for name, column in profile.columns.items()
        ],
        "held": dump_cells(profile.held.items()),
        "dummies": dump_cells(profile.dummies),
    }
    table.attrs = {FORMAT: seal(FORMAT, VERSION, content)}
    return table


def _column(stored: dict[str, Any] | None, cells: pd.Series) -> Column:
    """pandas hands ``attrs`` on to any frame that is made from the prototypes."""
    altered = ValueError(
        f"data comes from prototypes(), but its column {cells.name!r} has been added or altered "
        "since. Alter the records, and call prototypes() again."
    )
    if stored is None:
        raise altered
    values, own = pd.Series(load_cells(stored["values"]), dtype=object), cells.dropna()
    try:
        values = pd.Series(cast(values, cells.dtype, cells.name), dtype=cells.dtype)
        fits = (
            own.isin(values) if stored["is_complete"] else own.between(values.min(), values.max())
        )
    except (ValueError, TypeError) as error:
        raise altered from error
    if not fits.all():
        raise altered
    counts, averaged = np.array(stored["counts"]), tuple(stored["averaged"])
    return Column(values, counts, stored["step"], stored["is_complete"], averaged)
