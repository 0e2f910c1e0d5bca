"""The MOC paper's models, rows and budget, against its published fronts.

Dandl, Molnar, Binder and Bischl, "Multi-Objective Counterfactual Explanations", PPSN 2020.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import moc
from benchmarks.options import Case, Options, Records
from benchmarks.scorer import share_of_box

_INPUT_ORDER = {"neuralnet": "data_encoded.csv", "logreg": "data_encoded_refcat.csv"}
_PUBLISHED = ["dist.target", "dist.x.interest", "nr.changed", "dist.train"]
_ACTIVATIONS = {"relu": lambda z: np.maximum(z, 0), "sigmoid": expit, "linear": lambda z: z}


def cases(options: Options) -> list[Case]:
    if options.paper is None:
        return []
    found = [
        partial(_run, weights.parent, kind, options.n_rows(10))
        for kind in _INPUT_ORDER
        for weights in sorted(options.paper.glob(f"saved_objects/benchmark/*/{kind}.h5"))
        if (weights.parent / "moc" / f"cf-moc-{kind}.csv").exists()
    ]
    if not found:
        raise ValueError(
            f"{options.paper} has no saved_objects/benchmark/<data set>/neuralnet.h5. "
            "Pass the root of a clone of github.com/susanne-207/moc."
        )
    return list(found)


def _run(folder: Path, kind: str, n_rows: int) -> Records:
    types = json.loads((folder / "feature_types.json").read_text())
    label = types.pop("target")
    dtypes = {name: float if t == "numeric" else "category" for name, t in types.items()}
    table = pd.read_csv(folder / "data_orig.csv", dtype=dtypes).drop(columns=label)
    ids = [int(word) for word in (folder / "sampled_ids.txt").read_text().split()]
    data = table.drop(index=[row_id - 1 for row_id in ids])
    model = _rebuild(folder, kind, data)
    published = pd.read_csv(folder / "moc" / f"cf-moc-{kind}.csv").query("method == 'mocmod'")

    # The paper takes every number as continuous, and a glucose of 0 as a value like any other.
    steps = dict.fromkeys(data.select_dtypes("number"), 0)
    explainer = moc.Explainer(model, data, steps=steps, sentinels=[])
    search = moc.Search(max_evaluations=3520 + 20 * data.shape[1])
    records = []
    for row_id in ids[:n_rows]:
        row = table.iloc[[row_id - 1]]
        own = model(row)[0]
        target = moc.Value(at_most=0.5) if own > 0.5 else moc.Value(at_least=np.nextafter(0.5, 1))
        ours = explainer.explain(row, target, search=search).objectives.to_numpy(float)
        theirs = published[published.row_ids == row_id][_PUBLISHED].to_numpy(float)
        to_rows = explainer.evaluate(row, data, target).distance.to_numpy()
        where = {"table": folder.name, "model": kind, "row": row_id}
        records.append(where | _compare(ours, theirs, to_rows, abs(own - 0.5), data.shape[1]))
    return records


def _compare(
    ours: Any, theirs: Any, to_rows: Any, own_gap: float, n_features: int
) -> dict[str, float]:
    record = {}
    for name, front in (("moc", ours), ("mocmod", theirs)):
        valid = front[front[:, 0] == 0]
        record[f"{name}_hypervolume"] = share_of_box(front, own_gap, n_features)
        record[f"{name}_distance"], record[f"{name}_changes"] = valid[:, 1:3].min(0, initial=np.inf)
    targets = theirs[theirs[:, 0] == 0]
    # How far our nearest valid point is from weakly dominating each of theirs.
    apart = ours[None, ours[:, 0] == 0] - targets[:, None]
    behind = apart.max(axis=2).min(axis=1, initial=1)
    # On the way to a row of the data, distance rises by just what data_distance falls.
    same_line = (abs(targets[:, [1]] + targets[:, [3]] - to_rows) < 1e-10).any(axis=1)
    return record | {
        "mocmod_valid": len(targets),
        "dominated": int((behind <= 1e-12).sum()),
        "same_line": int((same_line & (behind > 1e-12)).sum()),
        "nearly": int((behind <= 1e-3).sum()),
    }


def _rebuild(folder: Path, kind: str, data: pd.DataFrame) -> Callable[[pd.DataFrame], Any]:
    """The Keras model's dense layers, as NumPy."""
    import h5py

    with h5py.File(folder / f"{kind}.h5") as file:
        config = json.loads(file.attrs["model_config"])["config"]
        layers = []
        for layer in config["layers"] if isinstance(config, dict) else config:
            if layer["class_name"] == "Dense":
                group = file["model_weights"][layer["config"]["name"]]
                kernel, bias = (group[name][()] for name in group.attrs["weight_names"])
                layers.append((kernel, bias, _ACTIVATIONS[layer["config"]["activation"]]))
    inputs = pd.read_csv(folder / _INPUT_ORDER[kind], nrows=0).columns[:-1]
    numbers = data.select_dtypes("number")
    low, span = numbers.min(), numbers.max() - numbers.min()
    dummies = {
        f"{name}{level}": (name, level)
        for name in data.select_dtypes("category")
        for level in data[name].cat.categories
    }

    def column(frame: pd.DataFrame, name: str) -> Any:
        if name in numbers:
            return (frame[name].to_numpy() - low[name]) / span[name]
        return frame[dummies[name][0]] == dummies[name][1]

    def probability(frame: pd.DataFrame) -> Any:
        signal = np.column_stack([column(frame, name) for name in inputs]).astype(float)
        for kernel, bias, activation in layers:
            signal = activation(signal @ kernel + bias)
        return signal[:, 0]

    return probability


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    def measures(part: pd.DataFrame) -> dict[str, float]:
        answered = part[part.mocmod_valid > 0]
        return {
            "rows": len(part),
            "hypervolume_at_least": (part.moc_hypervolume >= part.mocmod_hypervolume - 1e-5).mean(),
            "dominated_per_row": (answered.dominated / answered.mocmod_valid).mean(),
            "dominated_pooled": part.dominated.sum() / part.mocmod_valid.sum(),
            "same_line_per_row": (answered.same_line / answered.mocmod_valid).mean(),
            "within_0.001_pooled": part.nearly.sum() / part.mocmod_valid.sum(),
            "closest_over_mocmod": (answered.moc_distance / answered.mocmod_distance).mean(),
            "changes_at_most": (part.moc_changes <= part.mocmod_changes).mean(),
        }

    parts = [*results.groupby("table"), ("all", results)]
    return pd.DataFrame([{"table": name, **measures(part)} for name, part in parts])
