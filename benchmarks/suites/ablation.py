"""The search less one operator, over the whole search. Another seed shows the size of the noise."""

from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import moocore
import numpy as np
import pandas as pd

from benchmarks.models import ESTIMATORS
from benchmarks.options import Case, Options, Records
from benchmarks.tables import SOURCES, Table
from benchmarks.tasks import Task, make_task
from moc.search import mating


def cases(options: Options) -> list[Case]:
    return [
        partial(_run, table, kind, options.n_rows(4))
        for table in options.tables(*SOURCES)
        for kind in options.kinds("boosted", "net", "labels only", "rare rule")
    ]


def _task(table: Table, kind: str, n_rows: int) -> Task:
    """Two kinds give no score to follow: a boosted model's labels, and a rule few rows meet."""
    if kind in ESTIMATORS:
        return make_task(table, kind, n_rows)
    task = make_task(table, "boosted", n_rows)
    verdict = _meets_target if kind == "labels only" else _meets_rare_rule
    return replace(task, model=partial(verdict, task), target=True)


def _run(table: Table, kind: str, n_rows: int) -> Records:
    task = _task(table, kind, n_rows)
    records = []
    for label, row in task.rows.iterrows():
        explain = partial(task.explainer.explain, row, task.target)
        whole = explain()
        variants = {"another seed": explain(random_state=1)}
        for operator in mating.SHARES:
            others = {other: share for other, share in mating.SHARES.items() if other != operator}
            with patch.object(mating, "SHARES", others):
                variants[f"no {operator.__name__}"] = explain()
        for name, front in variants.items():
            where = {
                "table": table.name,
                "model": kind,
                "row": label,
                "variant": name,
            }
            records.append(where | _relative(front, whole))
    return records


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
    ways = [_closest_without(each, favourite) for each in (front, whole)]
    volumes = [moocore.hypervolume(each, ref=reference) for each in (ours, full)]
    return {
        "success": 1.0,
        "closest": ours[:, 0].min() / full[:, 0].min(),
        "other_way": np.clip(ways[0] / ways[1], 0.5, 2),
        "valid_hypervolume": max(volumes[0] / volumes[1], 1e-3),
    }


def _closest_without(front: Any, feature: Any) -> float:
    ways = front.strategies()
    avoids = ways.rows[feature] == front.original[feature].iloc[0]
    return float(ways.objectives.distance.to_numpy()[avoids].min(initial=1))


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    groups = results.groupby(["model", "variant"], sort=False)
    ratios = groups[["closest", "other_way", "valid_hypervolume"]].agg(
        lambda ratio: np.exp(np.log(ratio).mean())
    )
    return ratios.assign(success=groups.success.mean()).reset_index()
