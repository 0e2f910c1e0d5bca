"""Constraints on a column of numbers that was found to hold levels: a code, or one dummy."""

from typing import NamedTuple

import numpy as np

from moc.common.arrays import Floats, Mask
from moc.common.checks import number
from moc.data.original import Original
from moc.data.schema import Schema
from moc.space.clauses import Clause
from moc.space.constraints import Constraints, clauses_of

_ON_NUMBERS = {"at_least", "at_most", "increase", "decrease", "max_shift", "max_percent"}


class CellLimit(NamedTuple):
    clause: Clause
    position: int  # of the feature
    cells: Floats  # the number that each of its levels puts into the column

    def allows(self, original: Original) -> tuple[Mask, bool]:
        """Which levels keep it, and whether the row's own value does."""
        clause = self.clause
        own = original.frame[clause.features[0]].to_numpy(float, na_value=np.nan)[0]
        new = np.append(self.cells, own)
        values = [number(value, f"A limit on {clause.features[0]!r}") for value in clause.values]
        match clause.kind:
            case "at_least":
                breaks = new < values[0]
            case "at_most":
                breaks = new > values[0]
            case "levels":
                breaks = ~np.isin(new, values)
            case "increase":
                breaks = new < own
            case "decrease":
                breaks = new > own
            case "max_percent":
                breaks = abs(new - own) > clause.size * abs(own) / 100
            case "max_shift":
                breaks = abs(new - own) > clause.size
            case _:
                breaks = (new != own) & np.append(np.ones(len(self.cells), bool), False)
        return ~breaks[:-1], not breaks[-1]


def cell_limits(given: Constraints, schema: Schema) -> list[CellLimit]:
    dummies = schema.inferred_dummies
    clauses = [clause for clause in clauses_of(given) if clause.kind not in ("only", "together")]
    if given.only is not None:
        listed = set(given.only)
        opened = {dummies[name] for name in listed if name in dummies}
        clauses += [
            Clause("unlisted", (name,))
            for name, j in dummies.items()
            if j in opened and name not in listed and schema.names[j] not in listed
        ]
    return [
        CellLimit(clause, schema.position(name, clause.kind), cells)
        for clause in clauses
        for name in clause.features
        if (name in dummies or clause.kind in _ON_NUMBERS)
        and (cells := schema.numbers_in(name)) is not None
    ]
