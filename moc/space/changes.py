"""Changes that the user names, as actions."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from moc.common.arrays import MISSING, Floats
from moc.common.checks import as_dict
from moc.data.conform import cast
from moc.data.features import encode_numbers
from moc.space.encoded import encode_value
from moc.space.space import Space


def carry_out(space: Space, changes: Any) -> tuple[Floats, Floats]:
    """The actions and final rows for one dict of new values, or for each of several."""
    listed = changes if isinstance(changes, list | tuple) else [changes]
    actions = np.tile(space.x, (len(listed), 1))
    cells: dict[Hashable, dict[int, Any]] = {}
    for i, given in enumerate(listed):
        for name, value in as_dict(given, "changes", '{"income": 60}, or a list of them').items():
            cells.setdefault(name, {})[i] = value
    for name, values in cells.items():
        j = space.original.schema.position(name, "changes")
        actions[list(values), j] = _encode(space, j, values)
    actions, rows = space.consequences.apply(actions)
    for i, j in np.argwhere((rows == MISSING) & (space.x != MISSING))[:1].tolist():
        raise ValueError(
            f"changes: after {listed[i]!r}, the equation for {space.original.schema.names[j]!r} "
            "gives no value that its column can hold. Try a smaller change."
        )
    return actions, rows


def _encode(space: Space, j: int, values: Mapping[int, Any]) -> Floats:
    schema = space.original.schema
    feature, name = schema.features[j], schema.names[j]
    if space.mechanism.is_derived[j]:
        raise ValueError(f"changes: {name!r} is derived. Change what it is computed from.")
    for value in values.values():
        if not pd.api.types.is_scalar(value) and not isinstance(value, Hashable):
            raise ValueError(
                f"changes[{name!r}] must be one value, not {value!r}. To try several, pass a list "
                "of dicts."
            )
        if pd.isna(value) is True or value in feature.sentinels:
            raise ValueError(f"changes: {name!r} cannot be made missing, as {value!r} would.")
    codes = np.array([encode_value(feature, value, "changes") for value in values.values()])
    if not feature.is_number:
        return codes
    stored = cast(pd.Series(list(values.values()), dtype=object), schema.template[name].dtype, name)
    return encode_numbers(pd.Series(stored), name)
