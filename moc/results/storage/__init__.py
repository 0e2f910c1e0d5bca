"""Results as strict, versioned JSON. ``docs/storage.md`` describes the format."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np
import pandas as pd

from moc.objectives.costs import OBJECTIVES
from moc.objectives.targets import Labels, Probability, Target, Value
from moc.results.answers import (
    ACTION,
    CONSEQUENCE,
    HISTORY,
    UNCHANGED,
    Answers,
    Outcome,
    Question,
    prediction_array,
)
from moc.results.storage import cells, envelope
from moc.space.conform import assemble, cast
from moc.space.containers import Container
from moc.space.decoder import Original
from moc.space.features import Feature
from moc.space.schema import Schema

FORMAT, VERSION = "moc.ParetoSet", 1
_TARGETS: dict[str, Any] = {"labels": Labels, "probability": Probability, "value": Value}


def to_json(outcome: Outcome) -> str:
    schema = dump_schema(outcome.answers.original.schema)
    return envelope.seal(FORMAT, VERSION, dump_outcome(outcome) | {"schema": schema})


def from_json(text: str | bytes) -> Outcome:
    stored = envelope.unseal(text, FORMAT, VERSION)
    return load_outcome(stored, _load_schema(stored["schema"]))


def dump_outcome(outcome: Outcome) -> dict[str, Any]:
    answers, question = outcome.answers, outcome.answers.question
    frame = question.original.frame
    return {
        "status": outcome.status,
        "error": outcome.error,
        "target": dump_target(question.target),
        "constraints": question.constraints,
        "seed": outcome.seed,
        "search": {name: cells.dump_cell(value) for name, value in outcome.settings.items()},
        "versions": outcome.versions,
        "original": {
            "index": cells.dump_index(frame.index),
            "cells": [cells.dump_cells(column.array) for _, column in frame.items()],
            "target_gap": question.gap,
            "prediction": cells.dump_cell(question.prediction),
            "probability": cells.dump_cell(question.probability),
        },
        "changes": _dump_changes(answers),
        "objectives": dict(zip(OBJECTIVES, answers.objectives.T.tolist(), strict=True)),
        "predictions": cells.dump_cells(answers.prediction),
        "probabilities": _nan_as_null(answers.probability),
        "dominated": np.flatnonzero(answers.dominated).tolist(),
        "data_rows": np.flatnonzero(answers.is_record).tolist(),
        "strategies": outcome.strategies.tolist(),
        "decisive": [np.flatnonzero(features).tolist() for features in outcome.decisive],
        "history": dict(zip(HISTORY, _nan_as_null(outcome.history.T), strict=True)),
    }


def load_outcome(stored: dict[str, Any], schema: Schema) -> Outcome:
    own = stored["original"]
    question = Question(
        _load_original(own, schema),
        _load_target(stored["target"]),
        tuple(stored["constraints"]),
        own["target_gap"],
        cells.load_cell(own["prediction"]),
        cells.load_cell(own["probability"]),
    )
    n = len(stored["predictions"])
    kinds = np.zeros((n, len(schema.features)), dtype=np.int8)
    matrix = np.zeros(kinds.shape)
    for change in stored["changes"]:
        where = change["rows"], change["feature"]
        kinds[where] = ACTION if change["kind"] == "action" else CONSEQUENCE
        matrix[where] = change["values"]
    answers = Answers(
        question,
        kinds,
        matrix[kinds != UNCHANGED],
        np.column_stack([stored["objectives"][name] for name in OBJECTIVES]),
        prediction_array(cells.load_cells(stored["predictions"]), question.target),
        np.array(stored["probabilities"], dtype=float),
        np.isin(np.arange(n), stored["dominated"]),
        np.isin(np.arange(n), stored["data_rows"]),
    )
    decisive = np.zeros((len(stored["strategies"]), len(schema.features)), dtype=bool)
    for strategy, features in enumerate(stored["decisive"]):
        decisive[strategy, features] = True
    return Outcome(
        answers,
        np.array(stored["strategies"], dtype=np.intp),
        decisive,
        stored["status"],
        np.array([stored["history"][name] for name in HISTORY], dtype=float).T,
        stored["seed"],
        {name: cells.load_cell(value) for name, value in stored["search"].items()},
        stored["versions"],
        stored["error"],
    )


def dump_target(target: Target) -> dict[str, Any]:
    parts = {field.name: cells.dump_cell(getattr(target, field.name)) for field in fields(target)}
    return {"kind": type(target).__name__.lower(), **parts}


def _load_target(stored: dict[str, Any]) -> Target:
    parts = {name: cells.load_cell(part) for name, part in stored.items() if name != "kind"}
    return _TARGETS[stored["kind"]](**parts)


def _dump_changes(answers: Answers) -> list[dict[str, Any]]:
    matrix = answers.matrix
    return [
        {"feature": j, "kind": name, "rows": rows.tolist(), "values": matrix[rows, j].tolist()}
        for j in range(matrix.shape[1])
        for kind, name in ((ACTION, "action"), (CONSEQUENCE, "consequence"))
        if len(rows := np.flatnonzero(answers.kinds[:, j] == kind))
    ]


def _load_original(stored: dict[str, Any], schema: Schema) -> Original:
    template = schema.template
    arrays = [
        cast(pd.Series(cells.load_cells(column), dtype=object), dtype, name)
        for column, (name, dtype) in zip(stored["cells"], template.dtypes.items(), strict=True)
    ]
    frame = assemble(arrays, template.columns).set_axis(cells.load_index(stored["index"]))
    return Original(schema, frame.copy())


def dump_schema(schema: Schema) -> dict[str, Any]:
    return {
        "columns": cells.dump_index(schema.template.columns),
        "dtypes": [cells.dump_dtype(dtype) for dtype in schema.template.dtypes],
        "features": [_dump_fields(feature) for feature in schema.features],
        "held": cells.dump_cell(schema.held),
        "container": _dump_fields(schema.container),
    }


def _load_schema(stored: dict[str, Any]) -> Schema:
    columns = cells.load_index(stored["columns"])
    empty = {j: pd.Series(dtype=cells.load_dtype(d)) for j, d in enumerate(stored["dtypes"])}
    return Schema(
        pd.DataFrame(empty).set_axis(columns, axis=1),
        tuple(Feature(**_load_fields(feature)) for feature in stored["features"]),
        cells.load_cell(stored["held"]),
        Container(**_load_fields(stored["container"])),
    )


def _dump_fields(record: Feature | Container) -> dict[str, Any]:
    return {name: cells.dump_cell(value) for name, value in asdict(record).items()}


def _load_fields(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: cells.load_cell(value) for name, value in stored.items()}


def _nan_as_null(values: Any) -> Any:
    return np.where(np.isnan(values), np.array(None), values).tolist()
