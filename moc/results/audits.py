"""The tables behind the audits of ``Explanations``: what many results say about the model.

The means by group, with their confidence intervals, also serve ``SharedActions``.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from moc.common.arrays import MISSING, Floats, Mask
from moc.common.checks import as_dict, require_known
from moc.data.schema import Schema
from moc.models.model import Model
from moc.models.predictor import Predictor
from moc.problem.constraints.clauses import Clause
from moc.problem.objectives import DISTANCE, N_CHANGES
from moc.results import selection
from moc.results.result import ACTION, Result

Groups: TypeAlias = pd.Series | pd.DataFrame
"""A label for each row, or one in each of several columns."""

_SIGNS = {"increase": 1, "decrease": -1}
MEASURES = ("share_need", "share_found", "distance", "n_changes")
_RESAMPLES = 2000  # With this many, 50 resamples lie beyond each end of a 95% interval.
_RESAMPLES_AT_ONCE = _RESULTS_AT_ONCE = 100  # These bound the memory.


def _closest(results: Sequence[Result]) -> pd.DataFrame:
    closest = np.full((len(results), 2), np.nan)
    for position, result in enumerate(results):
        if len(result.strategies):
            closest[position] = result.objectives[result.strategies[0], [DISTANCE, N_CHANGES]]
    return pd.DataFrame(
        {
            "status": pd.Series([result.status for result in results], dtype=str),
            "distance": closest[:, 0],
            "n_changes": closest[:, 1],
            "n_strategies": np.array([len(o.strategies) for o in results], dtype=np.int64),
            "error": pd.Series([result.error or None for result in results], dtype=object),
        }
    )


def summary(results: Sequence[Result], are_advice: bool) -> pd.DataFrame:
    table = _closest(results)
    for name, m in results[0].question.own_objectives.items() if results and not are_advice else ():
        valid = (result.objectives[result.is_valid, m] for result in results)
        table[f"least_{name}"] = [values.min() if len(values) else np.nan for values in valid]
    if any(result.question.search.get("exact") for result in results):
        table["lower_bound"] = [r.proof.lower_bounds[-1] if r.proof else np.nan for r in results]
    return table


def denominators(results: Sequence[Result]) -> dict[str, int]:
    return count_statuses([without_fills(result).status for result in results])


def without_fills(result: Result) -> Result:
    """The result without the rows that supply a missing value, as that is no recourse.

    It changes nothing in the person's life, and the true value may be any other.
    """
    fills = ((result.kinds == ACTION) & (result.original.x == MISSING)).any(axis=1)
    if not fills.any():
        return result
    rest = result.take(~fills)
    if not rest.is_valid.any():
        return replace(rest, status="none_found" if result.is_answered else result.status)
    closest = selection.strategies(rest)
    decisive = np.zeros_like(rest.kinds, dtype=bool)
    decisive[rest.strategies] = rest.decisive
    return replace(rest, strategies=closest, decisive=decisive[closest])


def feature_counts(results: Sequence[Result], schema: Schema) -> pd.DataFrame:
    kinds = ("increase", "decrease", "other")
    people = np.zeros((1 + len(kinds), len(schema.names)), dtype=np.int64)
    reliance = np.zeros((len(kinds), len(schema.names)))
    n_filled = np.zeros_like(people[0])
    for whole in (result for result in results if result.status == "found"):
        n_filled += _fills(whole).any(axis=0)
        if (result := without_fills(whole)).status != "found":
            continue
        directions = result.take(result.strategies).directions
        directed = result.original.has_direction
        moves = np.array(
            [(directions > 0) & directed, directions < 0, (directions != 0) & ~directed]
        )
        people += np.vstack([(directions != 0).any(axis=0), moves.any(axis=1)])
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
    results: Sequence[Result], groups: Groups, confidence: float, seed: int
) -> pd.DataFrame:
    people = _closest([*map(without_fills, results)])
    people["fills"] = [_fills(result)[:1].any() for result in results]
    parts = members_of(people, groups)[1]
    return group_means(people, groups, confidence, seed).assign(
        n_filled=[int(part.fills.sum()) for part in parts],
        distance_unfilled=[p.distance[(p.status == "found") & ~p.fills].mean() for p in parts],
        n_none_exists=[int((part.status == "none_exists").sum()) for part in parts],
    )


def shares_accepting(results: Sequence[Result], models: Sequence[Model]) -> Floats:
    """For all the results' rows in turn, the share of the models that meet their target."""
    predictor, starts = Predictor(models), np.cumsum([0, *map(len, results)])
    alike, shares = defaultdict(list), np.zeros(starts[-1])
    for i, result in enumerate(results):
        if len(result):
            alike[result.question.target, result.original.schema].append(i)
    for (target, _), members in alike.items():
        for part in np.array_split(members, math.ceil(len(members) / _RESULTS_AT_ONCE)):
            table = pd.concat([results[i].rows() for i in part], ignore_index=True)
            places = np.concatenate([np.arange(*starts[i : i + 2]) for i in part])
            shares[places] = predictor.score(predictor.check(target), table).n_agreeing
    return shares / len(models)


def expected_signs(expected: Any, schema: Schema) -> dict[Hashable, str]:
    expected = as_dict(expected, "expected", '{"Amount": "decrease"}')
    for name, direction in expected.items():
        require_known(direction, _SIGNS, "direction", f"expected[{name!r}]")
        is_ordered = schema.is_ordered[schema.position(name, "expected")]
        if not is_ordered and schema.numbers_in(name) is None:
            raise ValueError(f"expected: the levels of {name!r} have no order, so no direction.")
    return expected


def surprises(
    results: Sequence[Result], schema: Schema, expected: Any, are_advice: bool
) -> pd.DataFrame:
    expected = expected_signs(expected, schema)
    for name, direction in expected.items():
        _require_a_way_against(results, schema, name, direction, are_advice)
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


def as_groups(groups: Any, rows: pd.DataFrame, schema: Schema) -> Groups:
    """A group label for each row, from the names of columns or from the labels themselves."""
    one_hot = {f.name: f for f in schema.features if f.kind == "one-hot"}
    names = [*one_hot, *rows.columns]
    if np.isscalar(groups) or (isinstance(groups, tuple) and groups in names):
        require_known(groups, names, "column", "groups")
        if feature := one_hot.get(groups):
            return pd.Series(map(feature.value, feature.encode(rows)))
        return schema.respelt(rows)[groups]
    if isinstance(groups, list | tuple) and _are_columns(groups, names, len(rows)):
        return pd.DataFrame({name: as_groups(name, rows, schema).array for name in groups})
    return one_per_row(groups, rows, "groups", "labels")


def _are_columns(given: Sequence[Any], names: list[Hashable], n_rows: int) -> bool:
    """A list with an entry for each row holds labels, unless it is plainly one of names."""
    is_known = [isinstance(each, Hashable) and each in names for each in given]
    if len(given) != n_rows:
        return any(is_known)
    is_text = all(isinstance(each, str) for each in given)
    return any(is_known) and all(is_known) and is_text and len(set(given)) == len(given)


def one_per_row(given: Any, rows: pd.DataFrame, option: str, what: str) -> pd.Series:
    """The user's values in the order of the rows. A Series is matched by its index."""
    if isinstance(given, pd.Series) and not given.index.equals(rows.index):
        if not (given.index.is_unique and rows.index.isin(given.index).all()):
            raise ValueError(
                f"{option} has an index that does not match the rows'. "
                f"To match by position, pass {option}.to_numpy()."
            )
        return given.loc[rows.index]
    if len(given) != len(rows):
        raise ValueError(f"{option} has {len(given)} {what} for {len(rows)} rows. Give one each.")
    return pd.Series(given)


def group_means(people: pd.DataFrame, groups: Groups, confidence: float, seed: int) -> pd.DataFrame:
    """Each group's counts and ``MEASURES``, with confidence intervals.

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
            estimate = mean_with_interval(sample.to_numpy(), confidence, rng)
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


def members_of(people: pd.DataFrame, groups: Groups) -> tuple[pd.Index, list[pd.DataFrame]]:
    """The sorted group labels, and each group's lines of ``people``."""
    if isinstance(groups, pd.DataFrame):
        grouped = groups.groupby(list(groups), dropna=False, observed=True)
        codes, index = grouped.ngroup().to_numpy(), grouped.size().index
    else:
        codes, labels = pd.factorize(groups, sort=True, use_na_sentinel=False)
        index = pd.Index(labels, name="group", tupleize_cols=False)
    return index, [people[codes == code] for code in range(len(index))]


def _fills(result: Result) -> Mask:
    """Per strategy and feature, whether the action supplies a missing value."""
    return (result.kinds[result.strategies] == ACTION) & (result.original.x == MISSING)


def _require_a_way_against(
    results: Sequence[Result], schema: Schema, name: Hashable, direction: str, are_advice: bool
) -> None:
    """Raise if no row was allowed to move that way. An empty table would then prove nothing."""
    searched = (result for result in results if result.status not in ("already_met", "failed"))
    bars = (_what_bars(result, schema, name, direction, are_advice) for result in searched)
    if (first := next(bars, "")) and all(bars):
        raise ValueError(
            f"expected: no search could move {name!r} against its direction, because of the "
            f"constraint {first!r}. Leave {name!r} out, or make the batch without that constraint."
        )


def _what_bars(
    result: Result, schema: Schema, name: Hashable, direction: str, are_advice: bool
) -> str:
    """In words, a constraint that keeps the row from moving against the direction, if any."""
    j, clauses = schema.position(name, "expected"), result.question.constraints
    feature, own = schema.features[j], result.original.value(j)
    # Version 1 stored only the words of a constraint.
    in_words = {Clause(kind, (name,)).say() for kind in (direction, "fixed")}
    near_end = "at_least" if direction == "increase" else "at_most"
    for clause in clauses:
        is_about_it, words = clause.features == (name,), clause.say()
        is_at_the_end = (
            is_about_it
            and clause.kind == near_end
            and feature.is_number
            and own is not None
            and (clause.values[0] - own) * _SIGNS[direction] >= 0
        )
        cannot_shift = is_about_it and clause.kind.startswith("max_") and not clause.size
        is_held = all(map(clause.bars_action_on, {name, feature.name}))
        if words in in_words or is_held or is_at_the_end or cannot_shift:
            return words
    is_named = any(name in c.features and c.kind != "together" for c in clauses)
    is_protected = are_advice and schema.is_protected[j] and not is_named
    return Clause("protected", (name,)).say() * bool(is_protected)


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


def mean_with_interval(
    sample: NDArray[Any], confidence: float, rng: np.random.Generator
) -> list[float]:
    """A share gets Wilson's interval. A mean gets the bootstrap's, widened for a small sample."""
    from scipy import stats

    if (n := len(sample)) < 2:
        return [float(sample[0]) if n else np.nan, np.nan, np.nan]
    if sample.dtype == bool:
        interval = stats.binomtest(int(sample.sum()), n).proportion_ci(confidence, "wilson")
        return [sample.mean(), interval.low, interval.high]
    # The resamples' spread lacks Bessel's correction, and their tails are normal and not Student's.
    tail = (1 + confidence) / 2
    widening = np.sqrt(n / (n - 1)) * stats.t.ppf(tail, n - 1) / stats.norm.ppf(tail)
    interval = stats.bootstrap(
        (sample,),
        np.mean,
        n_resamples=_RESAMPLES,
        batch=_RESAMPLES_AT_ONCE,
        confidence_level=confidence,
        method="percentile",
        random_state=rng,
    ).confidence_interval
    mean = sample.mean()
    floor = 0 if sample.min() >= 0 else -np.inf  # The user's own effort may be negative.
    return [mean, *(max(mean + widening * (end - mean), floor) for end in interval)]
