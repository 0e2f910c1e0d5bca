"""The page's answers to random limits, against asking ``advise`` again with those limits."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import moc
from benchmarks.options import Case, Options, Records
from benchmarks.suites.advice import MOST_CHANGES, TABLES
from benchmarks.tables import Table
from benchmarks.tasks import Task, make_task
from moc.results.result import ACTION
from moc.views.plans import costs
from moc.views.wording import Wording

_SETTINGS = 5  # per row
_TICKED, _LIMITED = 0.4, 0.5  # the chance of each, for a feature that the letter's plans change


def cases(options: Options) -> list[Case]:
    return [
        partial(_run, table, kind, options.n_rows(8))
        for table in options.tables(*TABLES)
        for kind in options.kinds("boosted", "forest")
    ]


def _run(table: Table, kind: str, n_rows: int) -> Records:
    task, rng, records = make_task(table, kind, n_rows), np.random.default_rng(0), []
    rules = moc.Constraints(max_changes=MOST_CHANGES)
    for position in range(len(task.rows)):
        advice = task.explainer.advise(task.rows.iloc[[position]], task.target, constraints=rules)
        if len(advice):
            where = {"table": table.name, "model": kind, "kB": len(advice.to_html().encode()) / 1e3}
            records += [where | _one_setting(task, advice, rng) for _ in range(_SETTINGS)]
    return records


def _one_setting(task: Task, advice: moc.Advice, rng: np.random.Generator) -> dict[str, Any]:
    """The effort of the rest by the page and by a new search, each NaN if it has no answer."""
    found, original = advice._plans.alternatives, advice._whole.original
    assert found is not None
    names, x = original.schema.names, original.x
    planned = np.flatnonzero((found.kinds[: len(advice)] == ACTION).any(axis=0))
    ticked = [j for j in planned if rng.random() < _TICKED]
    free = [j for j in planned if j not in ticked and j in found.stops]
    limits = {j: rng.choice(found.stops[j]) for j in free if rng.random() < _LIMITED}

    moves = (found.matrix(x) - x) * (found.kinds == ACTION)
    fits = ~moves[:, ticked].any(axis=1)
    for j, limit in limits.items():
        fits &= (moves[:, j] / (limit - x[j]) >= 0) & (moves[:, j] / (limit - x[j]) <= 1)
    both = costs(found, Wording(advice._whole.question))[1], found.spread(found.efforts)
    ranks, rests = (np.delete(each[fits], list(limits), axis=1).sum(axis=1) for each in both)

    ranges = {names[j]: tuple(sorted([x[j], limit])) for j, limit in limits.items()}
    rules = moc.Constraints(
        fixed=[names[j] for j in ticked], ranges=ranges, max_changes=MOST_CHANGES
    )
    options = {"constraints": rules, "caution": 0, "effort": dict.fromkeys(ranges, 0)}
    again = task.explainer.advise(advice.original, task.target, **options)
    rows = original.decoder().decode(found.matrix(x))
    return {
        "answers": len(found),
        "accepted": 1 - task.misses(rows).mean(),
        "page": rests[ranks.argmin()] if len(rests) else np.nan,
        "again": again.effort.min(),
    }


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    def measures(part: pd.DataFrame) -> dict[str, float]:
        both = part.dropna(subset=["page", "again"])
        return {
            "settings": len(part),
            "answers": part["answers"].mean(),
            "accepted": part["accepted"].min(),
            "most kB": part["kB"].max(),
            "page answers": part["page"].notna().mean(),
            "advise answers": part["again"].notna().mean(),
            "dead ends": (part["page"].isna() & part["again"].notna()).mean(),
            "effort ratio": both["page"].sum() / both["again"].sum(),
        }

    groups = pd.concat([results.assign(table="all"), results]).groupby("table", sort=False)
    return pd.DataFrame([{"table": name} | measures(part) for name, part in groups])
