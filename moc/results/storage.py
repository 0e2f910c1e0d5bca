"""Results as strict, versioned JSON. ``docs/storage.md`` describes the format."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from moc.common import envelope
from moc.common.checks import listing, require_known
from moc.common.json_cells import (
    dump_cell,
    dump_cells,
    dump_dtype,
    dump_index,
    is_readable,
    load_cell,
    load_cells,
    load_dtype,
    load_index,
)
from moc.data.features import Feature
from moc.data.original import Original
from moc.data.schema import Schema
from moc.data.tables import Container, assemble, cast
from moc.problem.constraints.clauses import Clause
from moc.problem.objectives import GAP, STANDARD_NAMES
from moc.problem.targets import Target
from moc.problem.targets.base import KINDS
from moc.results.advice_sections import dump_advice, load_advice
from moc.results.records import dump_clauses, dump_fields, load_clauses, load_fields, nan_as_null
from moc.results.result import (
    ACTION,
    CONSEQUENCE,
    HISTORY,
    UNCHANGED,
    Proof,
    Question,
    Result,
)

# Each is the name of a format and its newest version.
FRONT, ADVICE = ("moc.ParetoSet", 2), ("moc.Advice", 1)
BATCH, REVIEW = ("moc.Explanations", 1), ("moc.Review", 1)
# Every stored result has these sections.
_VERSION_1 = (
    "status error target constraints seed search versions original changes objectives predictions "
    "probabilities dominated data_rows strategies decisive history schema"
)
_OPTIONAL = (
    "alternatives",
    "claims",
    "clauses",
    "extra_objectives",
    "grid",
    "models",
    "own_effort",
    "plans",
    "proof",
    "read",
    "reasons",
    "rejecting",
    "scope",
)
"""Sections that are written only when they have content. The format grows by adding to these."""


def to_json(result: Result) -> str:
    _require_readable_dtypes(result.original.frame)
    schema = _dump_schema(result.original.schema)
    return envelope.seal(
        *(ADVICE if result.plans else FRONT), dump_result(result) | {"schema": schema}
    )


def from_json(text: str | bytes, kind: tuple[str, int]) -> Result:
    stored, _version = envelope.unseal(text, *kind)
    return load_result(stored, _load_schema(stored["schema"]))


def batch_to_json(
    results: Sequence[Result], rows: pd.DataFrame, schema: Schema, are_advice: bool
) -> str:
    content = {"advice": are_advice, "rows": dump_frame(rows), "schema": _dump_schema(schema)}
    _require_readable_dtypes(schema.template)
    return envelope.seal(*BATCH, content | {"results": [*map(dump_result, results)]})


def batch_from_json(text: str | bytes) -> tuple[list[Result], pd.DataFrame, Schema, bool]:
    stored, _version = envelope.unseal(text, *BATCH)
    schema = _load_schema(stored["schema"])
    results = [load_result(each, schema) for each in stored["results"]]
    return results, load_frame(stored["rows"]), schema, stored["advice"]


def dump_frame(frame: pd.DataFrame) -> dict[str, Any]:
    _require_readable_dtypes(frame)
    return {
        "index": dump_index(frame.index),
        "columns": dump_index(frame.columns),
        "dtypes": [dump_dtype(dtype) for dtype in frame.dtypes],
        "cells": [dump_cells(column.array) for _, column in frame.items()],
    }


def load_frame(stored: dict[str, Any]) -> pd.DataFrame:
    dtypes = map(load_dtype, stored["dtypes"])
    return _frame_of(stored, load_index(stored["columns"]), dtypes)


def dump_result(result: Result) -> dict[str, Any]:
    """The result as JSON data, without the schema, which the rows of a checkpoint share."""
    question, frame = result.question, result.original.frame
    optional = {
        "clauses": dump_clauses(question.constraints),
        "extra_objectives": list(question.own_objectives),
        "grid": dump_clauses(question.default_limits),
        "models": question.n_models > 1
        and {
            "count": question.n_models,
            "original": question.n_agreeing,
            "agreeing": result.n_agreeing.tolist(),
        },
        "own_effort": question.large_effort,
        "proof": result.proof and _dump_proof(result.proof),
        "rejecting": dump_clauses(question.rejecting),
        "read": result.was_read,
        **(dump_advice(result.plans, question) if result.plans else {}),
    }
    return {
        "status": result.status,
        "error": result.error,
        "target": dump_target(question.target),
        "constraints": [clause.say() for clause in question.constraints],
        "seed": question.seed,
        "search": {name: dump_cell(value) for name, value in question.search.items()},
        "versions": result.versions,
        "original": {
            "index": dump_index(frame.index),
            "cells": [dump_cells(column.array) for _, column in frame.items()],
            "target_gap": question.gap,
            "prediction": dump_cell(question.prediction),
            "probability": dump_cell(question.probability),
        },
        "changes": _dump_changes(result),
        "objectives": dict(zip(question.objectives, result.objectives.T.tolist(), strict=True)),
        "predictions": dump_cells(result.prediction),
        "probabilities": nan_as_null(result.probability),
        "dominated": np.flatnonzero(result.dominated).tolist(),
        "data_rows": np.flatnonzero(result.is_record).tolist(),
        "strategies": result.strategies.tolist(),
        "decisive": [np.flatnonzero(features).tolist() for features in result.decisive],
        "history": dict(zip(HISTORY, nan_as_null(result.history.T), strict=True)),
        **{name: section for name, section in optional.items() if section},
    }


def load_result(stored: dict[str, Any], schema: Schema) -> Result:
    """Restore what ``dump_result`` gave. Version 1 is version 2 without the optional sections."""
    if unknown := sorted(set(stored) - {*_VERSION_1.split(), *_OPTIONAL}):
        raise ValueError(
            f"This result has {listing(unknown)}, which only a newer moc reads. Upgrade moc."
        )
    question, n = _load_question(stored, schema), len(stored["predictions"])
    kinds = np.zeros((n, len(schema.features)), dtype=np.int8)
    matrix = np.zeros(kinds.shape)
    for change in stored["changes"]:
        where = change["rows"], change["feature"]
        kinds[where] = ACTION if change["kind"] == "action" else CONSEQUENCE
        matrix[where] = change["values"]
    decisive = np.zeros((len(stored["strategies"]), len(schema.features)), dtype=bool)
    for strategy, features in enumerate(stored["decisive"]):
        decisive[strategy, features] = True
    objectives = np.column_stack([stored["objectives"][name] for name in question.objectives])
    agreeing = stored.get("models", {}).get("agreeing", objectives[:, GAP] == 0)
    result = Result(
        question,
        stored["status"],
        error=stored["error"],
        history=np.array([stored["history"][name] for name in HISTORY], dtype=float).T,
        versions=stored["versions"],
        kinds=kinds,
        values=matrix[kinds != UNCHANGED],
        objectives=objectives,
        prediction=question.target._compact(load_cells(stored["predictions"])),
        probability=np.array(stored["probabilities"], dtype=float),
        n_agreeing=np.array(agreeing, dtype=np.int32),
        dominated=np.isin(np.arange(n), stored["dominated"]),
        is_record=np.isin(np.arange(n), stored["data_rows"]),
        strategies=np.array(stored["strategies"], dtype=np.intp),
        decisive=decisive,
        proof=_load_proof(stored["proof"]) if "proof" in stored else None,
        was_read="read" in stored,
    )
    return replace(result, plans=load_advice(stored, result)) if "plans" in stored else result


def _load_question(stored: dict[str, Any], schema: Schema) -> Question:
    own, models = stored["original"], stored.get("models", {})
    in_words = tuple(map(Clause.text, stored["constraints"]))
    return Question(
        _load_original(own, schema),
        _load_target(stored["target"]),
        load_fields(stored["search"]),
        stored["seed"],
        objectives=(*STANDARD_NAMES, *stored.get("extra_objectives", ())),
        constraints=load_clauses(stored.get("clauses", [])) or in_words,
        default_limits=load_clauses(stored.get("grid", [])),
        rejecting=load_clauses(stored.get("rejecting", [])),
        n_models=models.get("count", 1),
        gap=own["target_gap"],
        prediction=load_cell(own["prediction"]),
        probability=load_cell(own["probability"]),
        n_agreeing=models.get("original", int(own["target_gap"] == 0)),
        classes=tuple(load_cells(stored.get("scope", {}).get("classes", []))),
        large_effort=stored.get("own_effort"),
    )


def _dump_proof(proof: Proof) -> dict[str, Any]:
    return {
        "max_changes": proof.caps.tolist(),
        "distance": dump_cells(proof.distances),
        "lower_bound": dump_cells(proof.lower_bounds),
        "tested_steps": list(proof.tested_steps),
    }


def _load_proof(stored: dict[str, Any]) -> Proof:
    return Proof(
        np.array(stored["max_changes"]),
        np.array(load_cells(stored["distance"]), dtype=float),
        np.array(load_cells(stored["lower_bound"]), dtype=float),
        tuple(stored["tested_steps"]),
    )


def dump_target(target: Target) -> dict[str, Any]:
    return {"kind": type(target).__name__.lower(), **dump_fields(target)}


def _load_target(stored: dict[str, Any]) -> Target:
    parts = load_fields(stored)
    require_known(kind := parts.pop("kind"), KINDS, "kind of target", "This result")
    return KINDS[kind](**parts)


def _dump_changes(result: Result) -> list[dict[str, Any]]:
    matrix = result.matrix
    return [
        {"feature": j, "kind": name, "rows": rows.tolist(), "values": matrix[rows, j].tolist()}
        for j in range(matrix.shape[1])
        for kind, name in ((ACTION, "action"), (CONSEQUENCE, "consequence"))
        if len(rows := np.flatnonzero(result.kinds[:, j] == kind))
    ]


def _load_original(stored: dict[str, Any], schema: Schema) -> Original:
    if all(stored["cells"]):  # A row that failed has no cells.
        own = [load_cell(column[0]) for column in stored["cells"]]
        schema = schema.with_levels_of(pd.Series(own, schema.template.columns, object))
    return Original(schema, _frame_of(stored, schema.template.columns, schema.template.dtypes))


def _frame_of(stored: dict[str, Any], columns: pd.Index, dtypes: Iterable[Any]) -> pd.DataFrame:
    """The table of the stored ``cells`` and ``index``."""
    arrays = [
        cast(pd.Series(load_cells(cells), dtype=object), dtype, name)
        for cells, name, dtype in zip(stored["cells"], columns, dtypes, strict=True)
    ]
    return assemble(arrays, columns).set_axis(load_index(stored["index"])).copy()


def _require_readable_dtypes(frame: pd.DataFrame) -> None:
    dtypes = [(f"Column {name!r}", dtype) for name, dtype in frame.dtypes.items()]
    dtypes += [("The index", frame.index.dtype), ("The column index", frame.columns.dtype)]
    for what, dtype in dtypes:
        if not is_readable(dump_dtype(dtype)):
            inner = dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype
            remedy = (
                "a named time zone, as with tz_convert('UTC')"
                if isinstance(inner, pd.DatetimeTZDtype)
                else "another dtype, as with astype(object)"
            )
            raise TypeError(
                f"{what} holds the dtype {inner}, which cannot be read back from JSON. "
                f"Give it {remedy}, in the data and the row, and ask again."
            )


def _dump_schema(schema: Schema) -> dict[str, Any]:
    return {
        "columns": dump_index(schema.template.columns),
        "dtypes": [dump_dtype(dtype) for dtype in schema.template.dtypes],
        "features": [dump_fields(feature) for feature in schema.features],
        "held": dump_cell(schema.held),
        "container": dump_fields(schema.container),
    }


def _load_schema(stored: dict[str, Any]) -> Schema:
    columns = load_index(stored["columns"])
    empty = {j: pd.Series(dtype=load_dtype(d)) for j, d in enumerate(stored["dtypes"])}
    return Schema(
        pd.DataFrame(empty).set_axis(columns, axis=1),
        tuple(Feature(**load_fields(feature)) for feature in stored["features"]),
        load_cell(stored["held"]),
        Container(**load_fields(stored["container"])),
    )
