"""What many explanations, taken together, say about the model."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from moc.common.arrays import MISSING, Mask
from moc.common.checks import as_dict, require_known
from moc.data.schema import Schema
from moc.problem.objectives import DISTANCE, N_CHANGES
from moc.results import groups as grouping
from moc.results.result import ACTION, Result

_SIGNS = {"increase": 1, "decrease": -1}


def summary(results: Sequence[Result]) -> pd.DataFrame:
    closest = np.full((len(results), 4), np.nan)
    for position, result in enumerate(results):
        if len(result.strategies):
            closest[position] = result.objectives[result.strategies[0]]
    table = pd.DataFrame(
        {
            "status": pd.Series([result.status for result in results], dtype=str),
            "distance": closest[:, DISTANCE],
            "n_changes": closest[:, N_CHANGES],
            "n_strategies": np.array([len(o.strategies) for o in results], dtype=np.int64),
            "error": pd.Series([result.error or None for result in results], dtype=object),
        }
    )
    if any(result.question.search.get("exact") for result in results):
        table["lower_bound"] = [r.proof.lower_bounds[-1] if r.proof else np.nan for r in results]
    return table


def denominators(results: Sequence[Result]) -> dict[str, int]:
    return grouping.denominators([result.status for result in results])


def feature_counts(results: Sequence[Result], schema: Schema) -> pd.DataFrame:
    kinds = ("increase", "decrease", "other")
    people = np.zeros((1 + len(kinds), len(schema.names)), dtype=np.int64)
    reliance = np.zeros((len(kinds), len(schema.names)))
    n_filled = np.zeros_like(people[0])
    for result in (result for result in results if result.status == "found"):
        directions = result.take(result.strategies).directions
        directed = result.original.has_direction
        moves = np.array(
            [(directions > 0) & directed, directions < 0, (directions != 0) & ~directed]
        )
        people += np.vstack([(directions != 0).any(axis=0), moves.any(axis=1)])
        n_filled += _fills(result).any(axis=0)
        reliance += moves.mean(axis=1)  # each person has one vote, split over their strategies
    counts = denominators(results)
    n_need = max(counts["n_need"], 1)
    table = pd.DataFrame(
        {
            "feature": pd.Series(schema.names, dtype=object),
            "n_people": people[0],
            "share": people[0] / n_need,
            **{f"n_{kind}": count for kind, count in zip(kinds, people[1:], strict=True)},
            "reliance": reliance.sum(axis=0) / n_need,
            **{f"reliance_{kind}": r / n_need for kind, r in zip(kinds, reliance, strict=True)},
            **counts,
            "n_filled": n_filled,
        }
    )
    return table.sort_values("reliance", ascending=False, kind="stable", ignore_index=True)


def _fills(result: Result) -> Mask:
    """Per strategy and feature. Supplying a value is no change in the person's circumstances."""
    return (result.kinds[result.strategies] == ACTION) & (result.original.x == MISSING)


def by_group(
    results: Sequence[Result], groups: pd.Series, confidence: float, seed: int
) -> pd.DataFrame:
    people = summary(results).assign(fills=[_fills(result)[:1].any() for result in results])
    parts = grouping.members_of(people, groups)[1]
    return grouping.means(people, groups, confidence, seed).assign(
        n_filled=[int(part.fills.sum()) for part in parts],
        distance_unfilled=[p.distance[(p.status == "found") & ~p.fills].mean() for p in parts],
        n_none_exists=[int((part.status == "none_exists").sum()) for part in parts],
    )


def expected_signs(expected: Any, schema: Schema) -> dict[Hashable, str]:
    expected = as_dict(expected, "expected", '{"Amount": "decrease"}')
    for name, direction in expected.items():
        require_known(direction, _SIGNS, "direction", f"expected[{name!r}]")
        is_ordered = schema.is_ordered[schema.position(name, "expected")]
        if not is_ordered and schema.numbers_in(name) is None:
            raise ValueError(f"expected: the levels of {name!r} have no order, so no direction.")
    return expected


def surprises(results: Sequence[Result], schema: Schema, expected: Any) -> pd.DataFrame:
    expected = expected_signs(expected, schema)
    records = []
    for position, result in enumerate(results):
        strategies = result.take(result.strategies)
        for i, j, name, *move in sorted(_against(strategies, expected), key=lambda m: m[:2]):
            if result.decisive[i, j]:  # a move that a constraint forced says nothing of the model
                cost = strategies.objectives[i, DISTANCE], int(strategies.objectives[i, N_CHANGES])
                records.append((position, i, name, *move, expected[name], *cost))
    columns = ["position", "counterfactual", "feature", "before", "after", "expected"]
    table = pd.DataFrame(records, columns=[*columns, "distance", "n_changes"])
    table.attrs = counts = denominators(results)
    return table.astype({"position": int}).assign(**counts)


def _against(strategies: Result, expected: dict[Hashable, str]) -> Iterator[tuple[Any, ...]]:
    """Each action against its direction: strategy, position, name, and the old and new value."""
    original, matrix, directions = strategies.original, strategies.matrix, strategies.directions
    for name, direction in expected.items():
        j = original.schema.position(name, "expected")
        feature, cells = original.schema.features[j], original.schema.numbers_in(name)
        for i in np.flatnonzero(directions[:, j]).tolist():
            move = original.value(j), feature.value(matrix[i, j])
            sign = directions[i, j] * original.has_direction[j]
            if cells is not None and move[0] is not None:
                if feature.kind == "one-hot":
                    move = int(move[0] == name), int(move[1] == name)
                sign = move[1] - move[0]
            if sign * _SIGNS[direction] < 0:
                yield i, j, name, *move
