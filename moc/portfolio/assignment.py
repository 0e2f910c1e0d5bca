"""Give each row the cheapest of some actions that works for it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from moc.common.arrays import Floats
from moc.data.original import Decoder
from moc.data.schema import Schema
from moc.portfolio.actions import Action
from moc.portfolio.people import People
from moc.problem.scorer import Scorer

_UNSERVED = "none_found", None, np.nan, np.nan, None


class Assignment(NamedTuple):
    """Both are in the order of the rows, and numbered from 0."""

    summary: pd.DataFrame
    rows: pd.DataFrame


def assign(people: People, actions: Sequence[Action]) -> Assignment:
    lines: list[tuple[object, ...]] = [_UNSERVED] * len(people.rows)
    alike: dict[tuple[Schema, Scorer], dict[int, Floats]] = defaultdict(dict)
    for i, trial in people.trials(actions):
        if isinstance(trial, Exception):
            lines[i] = "failed", None, np.nan, np.nan, f"{type(trial).__name__}: {trial}"
            continue
        space = trial.task.space
        alike[space.original.schema, trial.task.scorer][i] = np.array([space.x, trial.row])
        if trial.is_met:
            lines[i] = "already_met", None, 0.0, 0.0, None
        elif trial.n_changes:
            easiest = int(trial.effort.argmin())
            lines[i] = "found", easiest, trial.effort[easiest], float(trial.n_changes), None

    parts = []
    for (schema, scorer), members in alike.items():
        positions, (x, new) = np.array(list(members)), np.stack(list(members.values()), axis=1)
        decoder = Decoder(schema, schema.conform(people.rows.iloc[positions], "rows"), x)
        while True:  # a model's last bits may depend on the table, so it scores the final one
            frame = decoder.decode(new, np.arange(len(x)))
            if not (is_lost := (scorer(frame).gap > 0) & (new != x).any(axis=1)).any():
                break
            new[is_lost] = x[is_lost]
            for i in positions[is_lost]:
                lines[i] = _UNSERVED
        parts.append(frame.set_axis(positions))
    if failed := [i for i, line in enumerate(lines) if line[0] == "failed"]:
        parts.append(people.rows.iloc[failed].set_axis(failed))
    summary = pd.DataFrame(
        lines, columns=["status", "action", "effort", "n_changes", "error"], dtype=object
    )
    dtypes = {"status": str, "action": "Int64", "effort": float, "n_changes": float}
    return Assignment(summary.astype(dtypes), _joined(parts, people.schema))


def _joined(parts: list[pd.DataFrame], schema: Schema) -> pd.DataFrame:
    """A category stays one, with any new levels after the data's."""
    frame = pd.concat(parts).sort_index()
    for name, dtype in schema.template.dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype) and frame[name].dtype != dtype:
            levels = dict.fromkeys([*dtype.categories, *frame[name].dropna()])
            frame[name] = frame[name].astype(pd.CategoricalDtype(list(levels), dtype.ordered))
    return frame
