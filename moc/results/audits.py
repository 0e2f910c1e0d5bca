"""The tables behind the audits of ``Explanations``: what many results say about the model.

The means by group, with their bootstrap intervals, also serve ``SharedActions``.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from moc.common.arrays import MISSING, Floats, Mask
from moc.common.checks import as_dict, require_known
from moc.data.schema import Schema
from moc.problem.objectives import DISTANCE, N_CHANGES
from moc.results.result import ACTION, Result

_SIGNS = {"increase": 1, "decrease": -1}
MEASURES = ("share_need", "share_found", "distance", "n_changes")
_RESAMPLES = 2000  # With this many, 50 resamples lie beyond each end of a 95% interval.
_RESAMPLES_AT_ONCE = 100  # This bounds the memory.


def summary(results: Sequence[Result]) -> pd.DataFrame:
    closest = np.full((len(results), 2), np.nan)
    for position, result in enumerate(results):
        if len(result.strategies):
            closest[position] = result.objectives[result.strategies[0], [DISTANCE, N_CHANGES]]
    table = pd.DataFrame(
        {
            "status": pd.Series([result.status for result in results], dtype=str),
            "distance": closest[:, 0],
            "n_changes": closest[:, 1],
            "n_strategies": np.array([len(o.strategies) for o in results], dtype=np.int64),
            "error": pd.Series([result.error or None for result in results], dtype=object),
        }
    )
    if any(result.question.search.get("exact") for result in results):
        table["lower_bound"] = [r.proof.lower_bounds[-1] if r.proof else np.nan for r in results]
    return table


def denominators(results: Sequence[Result]) -> dict[str, int]:
    return count_statuses([result.status for result in results])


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
        reliance += moves.mean(axis=1)  # Each person's weight of 1 is split over their strategies.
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


def by_group(
    results: Sequence[Result], groups: pd.Series, confidence: float, seed: int
) -> pd.DataFrame:
    people = summary(results).assign(fills=[_fills(result)[:1].any() for result in results])
    parts = members_of(people, groups)[1]
    return group_means(people, groups, confidence, seed).assign(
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
        for i, j, name, *move in sorted(_moves_against(strategies, expected), key=lambda m: m[:2]):
            # A move that a constraint forced says nothing about the model.
            if result.decisive[i, j]:
                cost = strategies.objectives[i, DISTANCE], int(strategies.objectives[i, N_CHANGES])
                records.append((position, i, name, *move, expected[name], *cost))
    columns = ["position", "counterfactual", "feature", "before", "after", "expected"]
    table = pd.DataFrame(records, columns=[*columns, "distance", "n_changes"])
    table.attrs = counts = denominators(results)
    return table.astype({"position": int}).assign(**counts)


def as_groups(groups: Any, rows: pd.DataFrame, schema: Schema) -> pd.Series:
    """A group label for each row, from the name of a column or from the labels themselves."""
    one_hot = {f.name: f for f in schema.features if f.kind == "one-hot"}
    names = [*one_hot, *rows.columns]
    if np.isscalar(groups) or (isinstance(groups, tuple) and groups in names):
        require_known(groups, names, "column", "groups")
        if feature := one_hot.get(groups):
            return pd.Series(map(feature.value, feature.encode(rows)))
        return rows[groups]
    if isinstance(groups, pd.Series) and not groups.index.equals(rows.index):
        if not (groups.index.is_unique and rows.index.isin(groups.index).all()):
            raise ValueError(
                "groups has an index that does not match the rows'. "
                "To match by position, pass groups.to_numpy()."
            )
        return groups.loc[rows.index]
    if len(groups) != len(rows):
        raise ValueError(f"groups has {len(groups)} labels for {len(rows)} rows. Give one each.")
    return pd.Series(groups)


def group_means(
    people: pd.DataFrame, groups: pd.Series, confidence: float, seed: int
) -> pd.DataFrame:
    """Each group's counts and ``MEASURES``, with bootstrap intervals.

    ``people`` has a line per person, with the columns ``status``, ``distance`` and ``n_changes``.
    """
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, such as 0.95, not {confidence}.")
    rng, records = np.random.default_rng(seed), []
    index, parts = members_of(people, groups)
    for members in parts:
        need, found = members.status != "already_met", members.status == "found"
        record: dict[str, Any] = count_statuses(members.status.tolist())
        samples = (need, found[need], members.distance[found], members.n_changes[found])
        for name, sample in zip(MEASURES, samples, strict=True):
            estimate = _mean_with_interval(sample.to_numpy(float), confidence, rng)
            record |= dict(zip((name, f"{name}_low", f"{name}_high"), estimate, strict=True))
        records.append(record)
    columns = [*count_statuses([]), *(m + end for m in MEASURES for end in ("", "_low", "_high"))]
    return pd.DataFrame(records, index, columns)


def count_statuses(statuses: Sequence[str]) -> dict[str, int]:
    """The denominators of an audit. A failed row counts as in need, and as having no strategy."""
    return {
        "n_rows": len(statuses),
        "n_need": len(statuses) - statuses.count("already_met"),
        "n_found": statuses.count("found"),
        "n_failed": statuses.count("failed"),
    }


def members_of(people: pd.DataFrame, groups: pd.Series) -> tuple[pd.Index, list[pd.DataFrame]]:
    """The sorted group labels, and each group's lines of ``people``."""
    codes, labels = pd.factorize(groups, sort=True, use_na_sentinel=False)
    index = pd.Index(labels, name="group", tupleize_cols=False)
    return index, [people[codes == code] for code in range(len(labels))]


def _fills(result: Result) -> Mask:
    """Per strategy and feature, whether the action supplies a missing value.

    Fills are counted apart, because they are no change in the person's circumstances.
    """
    return (result.kinds[result.strategies] == ACTION) & (result.original.x == MISSING)


def _moves_against(strategies: Result, expected: dict[Hashable, str]) -> Iterator[tuple[Any, ...]]:
    """Yield each action against its expected direction.

    An item is the strategy, the feature's position and name, and the old and the new value.
    """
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


def _mean_with_interval(sample: Floats, confidence: float, rng: np.random.Generator) -> list[float]:
    from scipy.stats import bootstrap

    if len(sample) < 2:
        return [sample[0] if len(sample) else np.nan, np.nan, np.nan]
    interval = bootstrap(
        (sample,),
        np.mean,
        n_resamples=_RESAMPLES,
        batch=_RESAMPLES_AT_ONCE,
        confidence_level=confidence,
        method="percentile",
        random_state=rng,
    ).confidence_interval
    return [sample.mean(), interval.low, interval.high]
