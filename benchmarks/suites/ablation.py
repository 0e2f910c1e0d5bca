"""The search less one part, over the whole search, on tables that it was not tuned on.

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
from benchmarks.tables import Table
from benchmarks.tasks import Task, make_task
from moc.search.nsga2 import mating, survival

_RATIOS = ["closest", "other_strategy", "valid_hypervolume", "shortfall"]


def cases(options: Options) -> list[Case]:
    return [
        partial(_run, table, kind, options.n_rows(10))
        for table in options.tables("attrition", "colleges", "houses", "juice", "schools")
        for kind in options.kinds("boosted", "net", "labels only", "rare rule")
    ]


def _task(table: Table, kind: str, n_rows: int) -> Task:
    """Two kinds give no score to follow: a boosted model's labels, and a rule few rows meet."""
    if kind in ESTIMATORS:
        return make_task(table, kind, n_rows)
    task = make_task(table, "boosted", n_rows)
    verdict = _meets_target if kind == "labels only" else _meets_rare_rule
    return replace(task, model=partial(verdict, task), target=True)


def _variants() -> Iterator[tuple[str, AbstractContextManager[Any]]]:
    rng = np.random.default_rng(0)

    def any_survive(_self: Any, _problem: Any, pop: Any, *, n_survive: int, **_: Any) -> Any:
        return pop[rng.permutation(len(pop))[:n_survive]]

    def any_order(objectives: Any, *_: Any) -> Any:
        return rng.permutation(len(objectives))

    yield "random survival", patch.object(survival.RankAndCrowding, "_do", any_survive)
    yield "edges kept, the rest random", patch.object(survival, "best_first", any_order)
    yield "edges not kept", patch.object(survival, "SHARE_OF_EDGES", 0)
    yield "no blend", patch.object(mating, "BLENDS", 0)
    for move in dict.fromkeys(move for litter in mating.BROOD.values() for move in litter):
        brood = {
            aim: {other: share for other, share in litter.items() if other != move}
            for aim, litter in mating.BROOD.items()
        }
        yield f"no {move.__name__}", patch.object(mating, "BROOD", brood)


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
        "valid_hypervolume": max(volumes[0] / volumes[1], 1e-3),
        "shortfall": _shortfall(ours, full) / _shortfall(full, ours),
    }


def _shortfall(front: Any, other: Any) -> float:
    """How far the front is from matching each point of the other, as a mean share of its size."""
    behind = front[None] - other[:, None]
    distances = np.where(behind[..., 1] <= 0, behind[..., [0, 2]].max(axis=2), np.inf)
    return float((distances.min(axis=1) / (other[:, 0] + other[:, 2])).clip(0, 0.2).mean()) + 1e-3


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
