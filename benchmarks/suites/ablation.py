"""The search less some of its parts, over the whole search, on tables that it was not tuned on.

Ratios are geometric means, ± the half-width of a 95% interval for their logarithm. The shortfall
is how far a variant's front lies behind the whole search's, over the reverse. Another seed shows
the noise.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import moocore
import numpy as np
import pandas as pd

from benchmarks.models import ESTIMATORS
from benchmarks.options import Case, Options, Records
from benchmarks.scorer import count_sets
from benchmarks.tables import Table
from benchmarks.tasks import Task, make_task
from moc.search.nsga2 import mating, solver, survival
from moc.search.nsga2.screen import Aim

_RATIOS = ["closest", "other_strategy", "sets", "valid_hypervolume", "shortfall"]
# Operators stand in for each other, so those that show little alone are also removed together.
_TOGETHER = [["blend", "approach"], ["refine", "compose"], ["mutate", "scatter"]]


def cases(options: Options) -> list[Case]:
    return [
        partial(_run, table, kind, options.n_rows(10))
        for table in options.tables("attrition", "colleges", "houses", "juice", "schools")
        for kind in options.kinds("boosted", "net", *_WITHOUT_SCORES)
    ]


def _task(table: Table, kind: str, n_rows: int) -> Task:
    """Three kinds give no score to follow: a boosted model's labels, and two rare rules."""
    if kind in ESTIMATORS:
        return make_task(table, kind, n_rows)
    task = make_task(table, "boosted", n_rows)
    return replace(task, model=partial(_WITHOUT_SCORES[kind], task), target=True)


def _variants() -> Iterator[tuple[str, AbstractContextManager[Any]]]:
    rng = np.random.default_rng(0)

    def any_survive(_state: Any, entries: Any, n_survive: int) -> Any:
        return rng.permutation(len(entries))[:n_survive]

    def any_order(objectives: Any, *_: Any) -> Any:
        return rng.permutation(len(objectives))

    yield "random survival", patch.object(solver, "survivors", any_survive)
    yield "elites kept, the rest random", patch.object(survival, "best_first", any_order)
    yield "elites not kept", patch.object(survival, "SHARE_OF_ELITES", 0)
    in_use = [rates for aim, rates in mating.RATES.items() if aim != Aim.OBJECTIVE]
    names = dict.fromkeys(each.__name__ for rates in in_use for each in rates)
    for left_out in [*([name] for name in ("blend", *names)), *_TOGETHER]:
        yield f"no {' or '.join(left_out)}", _without(left_out)


def _without(names: list[str]) -> AbstractContextManager[Any]:
    rates = {
        aim: {mutation: rate for mutation, rate in own.items() if mutation.__name__ not in names}
        for aim, own in mating.RATES.items()
    }
    crossover_rate = 0 if "blend" in names else mating.CROSSOVER_RATE
    return patch.multiple(mating, RATES=rates, CROSSOVER_RATE=crossover_rate)


def _run(table: Table, kind: str, n_rows: int) -> Records:
    task = _task(table, kind, n_rows)
    explain = partial(task.explainer.explain_many, task.rows, task.target)
    wholes, batches = explain(), {"another seed": explain(random_state=1)}
    for name, variant in _variants():
        with variant:
            batches[name] = explain(random_state=1)  # so that no variant shares the whole's luck
    return [
        {"table": table.name, "model": kind, "row": label, "variant": name}
        | _relative(front, whole)
        for name, batch in batches.items()
        for label, front, whole in zip(task.rows.index, batch, wholes, strict=True)
    ]


def _meets_target(task: Task, frame: pd.DataFrame) -> Any:
    predicted = task.model.predict(frame)
    return (
        predicted >= task.target.at_least if task.train.is_regression else predicted == task.target
    )


def _meets_rare_rule(task: Task, frame: pd.DataFrame) -> Any:
    """Two numbers in the top tenth of their range, where the data has few rows or none."""
    X = task.train.X[task.train.numbers[:2]]
    return (frame[X.columns] > X.min() + 0.9 * (X.max() - X.min())).all(axis=1)


def _meets_rare_levels(task: Task, frame: pd.DataFrame) -> Any:
    """A number in the top fifth of its range, with the rarest level of up to two categories."""
    X, number = task.train.X, task.train.numbers[0]
    meets = frame[number] > X[number].min() + 0.8 * (X[number].max() - X[number].min())
    for name in sorted(task.train.categories, key=lambda name: -X[name].nunique())[:2]:
        meets &= frame[name] == X[name].value_counts().index[-1]
    return meets


_WITHOUT_SCORES = {
    "labels only": _meets_target,
    "rare rule": _meets_rare_rule,
    "rare levels": _meets_rare_levels,
}


def _relative(front: Any, whole: Any) -> dict[str, float]:
    if front.status != "found" or whole.status != "found":
        return {"success": float(len(front.valid) > 0)}
    ours, full = (each.valid.objectives.to_numpy(float)[:, 1:] for each in (front, whole))
    reference = 1.1 * full.max(axis=0) + 1e-9
    favourite = whole.valid[0].changes().feature[0]
    others = [_closest_without(each, favourite) for each in (front, whole)]
    volumes = [moocore.hypervolume(each, ref=reference) for each in (ours, full)]
    return {
        "success": 1.0,
        "closest": ours[:, 0].min() / full[:, 0].min(),
        "other_strategy": np.clip(others[0] / others[1], 0.5, 2),
        "sets": _n_sets(front) / _n_sets(whole),
        "valid_hypervolume": max(volumes[0] / volumes[1], 1e-3),
        "shortfall": _shortfall(ours, full) / _shortfall(full, ours),
    }


def _shortfall(front: Any, other: Any) -> float:
    """How far the front is from matching each point of the other, as a mean share of its size."""
    behind = front[None] - other[:, None]
    distances = np.where(behind[..., 1] <= 0, behind[..., [0, 2]].max(axis=2), np.inf)
    return float((distances.min(axis=1) / (other[:, 0] + other[:, 2])).clip(0, 0.2).mean()) + 1e-3


def _n_sets(front: Any) -> int:
    rows = pd.concat([front.valid.rows, front.strategies().rows])
    return count_sets((rows != front.original.iloc[0]).to_numpy())


def _closest_without(front: Any, feature: Any) -> float:
    found = front.strategies()
    avoids = found.rows[feature] == front.original[feature].iloc[0]
    return float(found.objectives.distance.to_numpy()[avoids].min(initial=1))


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    def with_interval(ratios: pd.Series) -> str:
        logs = np.log(ratios.dropna())
        return f"{np.exp(logs.mean()):.3f} ± {1.96 * logs.sem():.3f}"

    results = results.reindex(columns=["model", "variant", "success", *_RATIOS])
    results["model"] = results.model.where(~results.model.isin(ESTIMATORS), "with scores")
    groups = results.groupby(["model", "variant"], sort=False)
    return groups[_RATIOS].agg(with_interval).assign(success=groups.success.mean()).reset_index()
