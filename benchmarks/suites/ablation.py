"""The search less one operator, over the whole search. Another seed shows the size of the noise."""

from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import moocore
import numpy as np
import pandas as pd

from benchmarks.options import Case, Options, Records
from benchmarks.tables import SOURCES, Table
from benchmarks.tasks import Task, make_task
from moc.search import mating


def cases(options: Options) -> list[Case]:
    return [
        partial(_run, table, kind, has_scores, options.n_rows(4))
        for table in options.tables(*SOURCES)
        for kind in options.kinds("boosted", "net")
        for has_scores in ((True,) if options.quick or kind == "net" else (True, False))
    ]


def _run(table: Table, kind: str, has_scores: bool, n_rows: int) -> Records:
    task = make_task(table, kind, n_rows)
    if not has_scores:
        task = replace(task, model=partial(_meets_target, task), target=True)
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
                "scores": has_scores,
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


def _relative(front: Any, whole: Any) -> dict[str, float]:
    if not len(front.valid) or not len(whole.valid):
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
    groups = results.groupby(["scores", "variant"], sort=False)
    ratios = groups[["closest", "other_way", "valid_hypervolume"]].agg(
        lambda ratio: np.exp(np.log(ratio).mean())
    )
    summary = ratios.assign(success=groups.success.mean()).reset_index()
    return summary.sort_values("scores", ascending=False, kind="stable")
