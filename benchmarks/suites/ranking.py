"""Euclidean distance as an own objective, against the best of twelve published methods.

Mazzine and Martens, "A Framework and Benchmarking Study for Counterfactual Generating Methods on
Tabular Data", 2021. Each folder in ``--ranking`` is one table. Its ``case.npz`` has ``train``,
``rows``, their ``predicted`` class, and the net ``relu(x @ w1 + b1) @ w2 + b2``. Its
``published.csv.gz`` has ``method``, ``row``, ``valid``, ``l2`` and ``n_changes``.
"""

import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import moc
from benchmarks.options import Case, Options, Records

_RANGE = -50, 50  # in standard deviations; the published answers may leave the data's range too
_MATCH = 1.005


def cases(options: Options) -> list[Case]:
    if options.ranking is None:
        return []
    if not (files := sorted(options.ranking.glob("*/case.npz"))):
        raise ValueError(f"{options.ranking} has no <table>/case.npz.")
    return [partial(_run, file.parent, options.n_rows(50)) for file in files]


def _run(folder: Path, n_rows: int) -> Records:
    case = dict(np.load(folder / "case.npz"))
    published = pd.read_csv(folder / "published.csv.gz").query("valid")
    best = published.groupby("row")[["l2", "n_changes"]].min()
    data = pd.DataFrame(case["train"])
    explainer = moc.Explainer(
        partial(_lead, case), data, steps=dict.fromkeys(data, 0), sentinels=[], one_hot={}
    )
    constraints, records = moc.Constraints(ranges=dict.fromkeys(data, _RANGE)), []
    for i in best.index[:: max(len(best) // n_rows, 1)][:n_rows]:
        target = moc.Value(at_most=-1e-9) if case["predicted"][i] else moc.Value(at_least=1e-9)
        start = time.process_time()
        front = explainer.explain(
            case["rows"][i], target, minimize={"l2": _l2}, constraints=constraints
        )
        ours = front.valid.objectives.min().fillna(np.inf)
        records.append(
            {
                "table": folder.name,
                "row": i,
                "ratio": ours.l2 / best.l2[i],
                "as_sparse": ours.n_changes <= best.n_changes[i],
                "seconds": time.process_time() - start,
            }
        )
    return records


def _lead(net: dict[str, Any], frame: pd.DataFrame) -> Any:
    outputs = np.maximum(frame.to_numpy() @ net["w1"] + net["b1"], 0) @ net["w2"] + net["b2"]
    return outputs[:, 1] - outputs[:, 0]


def _l2(new: pd.DataFrame, old: pd.Series) -> Any:
    return np.linalg.norm(new.to_numpy() - old.to_numpy(), axis=1)


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    results = pd.concat([results, results.assign(table="all")])
    return (
        results.assign(matches=results.ratio <= _MATCH)
        .groupby("table", sort=False)
        .agg(
            rows=("row", "size"),
            median_ratio=("ratio", "median"),
            worst_ratio=("ratio", "max"),
            matches=("matches", "mean"),
            as_sparse=("as_sparse", "mean"),
            seconds=("seconds", "median"),
        )
        .reset_index()
    )
