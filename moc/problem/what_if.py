"""Turn the changes that a user names in ``what_if`` into encoded actions and final rows."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from moc.common.arrays import MISSING, Floats
from moc.common.checks import as_dict, listing
from moc.data.features import NO_DUMMY, encode_numbers
from moc.data.original import Original
from moc.data.tables import cast
from moc.problem.space import Space


def apply_changes(space: Space, changes: Any) -> tuple[Floats, Floats]:
    """The actions and final rows for one dict of new values, or for each of several."""
    listed = changes if isinstance(changes, list | tuple) else [changes]
    actions = np.tile(space.x, (len(listed), 1))
    cells: dict[Hashable, dict[int, Any]] = {}
    for i, given in enumerate(listed):
        given = as_dict(given, "changes", '{"income": 60}, or a list of them')
        for name, value in _dummies_as_levels(given, space.original).items():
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


def _dummies_as_levels(given: dict[Hashable, Any], original: Original) -> dict[Hashable, Any]:
    """Replace changes to single dummies by a change to the level of their group.

    Turning a dummy on turns the others of its group off.
    """
    schema, dummies = original.schema, original.schema.inferred_dummies
    changes = {name: value for name, value in given.items() if name not in dummies}
    for j in {dummies[name] for name in given if name in dummies}:
        group, own = schema.features[j], original.value(j)
        on = [name for name in group.columns if given.get(name, 0) != 0]
        if len(on) > 1 or any(given[name] != 1 for name in on):
            raise ValueError(
                f"changes: at most one of {listing(on)} may be 1 and the rest must be 0, as they "
                f"are dummies of {group.name!r}. If they are not, pass one_hot={{}} to Explainer."
            )
        changes[group.name] = on[0] if on else NO_DUMMY if own in given else own
    return changes


def _encode(space: Space, j: int, values: Mapping[int, Any]) -> Floats:
    """Check and encode the new values of feature ``j``, which are keyed by their row."""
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
        if (is_blank := pd.isna(value) is True) or value in feature.sentinels:
            remedy = f" If it is an amount, pass sentinels={{{name!r}: []}} to Explainer."
            raise ValueError(
                f"changes: {name!r} cannot be made missing, as {value!r} would."
                + remedy * (not is_blank)
            )
    codes = np.array([feature.encode_value(value, "changes") for value in values.values()])
    if not feature.is_number:
        return codes
    stored = cast(pd.Series(list(values.values()), dtype=object), schema.template[name].dtype, name)
    return encode_numbers(pd.Series(stored), name)
