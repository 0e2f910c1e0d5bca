"""Infer the schema from the data and the models together."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from moc.common.checks import as_tuple
from moc.data.inference import AMOUNTS_AS_TEXT, infer_schema
from moc.data.schema import Schema
from moc.data.source import Source
from moc.models.codes import category_codes, special_codes
from moc.models.encodings import encodings_of, require_categories


def schemas_for(
    models: Sequence[Any], source: Source, *, categorical: Any, one_hot: Any, **hints: Any
) -> tuple[Schema, list[Callable[[], Schema]]]:
    """The schema, and functions for those with less inferred that a checkpoint may have.

    The last of them infers nothing. There are none if they would all equal the schema.
    """
    frame, container = source.made_up() if source.profile else source.rows, source.container
    infers_levels = categorical is None or as_tuple(categorical)
    encodings = encodings_of(models, frame, container) if infers_levels else {}
    if source.rows.empty:
        require_categories(models, encodings, frame)
    encoded_by = {name: (each.source, each.levels) for name, each in encodings.items()}
    coded = category_codes(models, frame, container) if infers_levels else {}

    infer = partial(infer_schema, source, categorical=categorical, **hints)
    schema = infer(
        one_hot=one_hot, encoded_by=coded | encoded_by, special_codes=special_codes(models, frame)
    )
    if not (schema.inferred or AMOUNTS_AS_TEXT in schema.held.values()):
        return schema, []
    return schema, [
        partial(infer, one_hot=one_hot, encoded_by=encoded_by, reads_values=False),
        partial(infer, one_hot=one_hot or {}, encoded_by={}, reads_values=False),
    ]
