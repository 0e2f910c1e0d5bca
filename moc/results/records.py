"""Small records as JSON data, which the sections of a stored result are made of."""

from dataclasses import fields
from typing import Any

import numpy as np

from moc.common.json_cells import dump_cell, load_cell
from moc.data.features import Feature
from moc.data.tables import Container
from moc.problem.constraints.clauses import Clause
from moc.problem.targets import Target

# These fields of a feature are left out when they are empty.
_OPTIONAL_FIELDS = ("is_two_valued", "sentinels", "source")


def dump_fields(record: Clause | Container | Feature | Target) -> dict[str, Any]:
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    return {
        name: dump_cell(value)
        for name, value in values.items()
        if name not in _OPTIONAL_FIELDS or value
    }


def load_fields(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: load_cell(value) for name, value in stored.items()}


def dump_clauses(clauses: tuple[Clause, ...]) -> list[dict[str, Any]]:
    return [dump_fields(clause) for clause in clauses]


def load_clauses(stored: list[dict[str, Any]]) -> tuple[Clause, ...]:
    return tuple(Clause(**load_fields(clause)) for clause in stored)


def nan_as_null(values: Any) -> Any:
    return np.where(np.isnan(values), np.array(None), values).tolist()
