"""Slow, plain definitions that share no code with the library."""

import itertools

import numpy as np
import pandas as pd


def same(a, b):
    return (pd.isna(a) and pd.isna(b)) or (not pd.isna(a) and not pd.isna(b) and a == b)


def records(frame):
    columns = {name: frame[name].tolist() for name in frame}
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def changed(row, original):
    return [name for name in original if not same(row[name], original[name])]


def difference_of(column, own):
    """The function that gives Gower's difference between two cells of the column."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        levels = list(column.dtype.categories)
        position, span = levels.index, len(levels) - 1
    elif column.dtype.kind in "iuf":
        values = [float(value) for value in [*column, own] if not pd.isna(value)]
        position, span = float, max(values) - min(values)
    else:
        position, span = None, 0

    def difference(a, b):
        if same(a, b):
            return 0.0
        if pd.isna(a) or pd.isna(b) or span == 0:
            return 1.0
        return min(abs(position(a) - position(b)) / span, 1.0)

    return difference


def costs(data, row, candidates, weights=None, neighbors=1):
    """distance, n_changes and data_distance, by looking at every cell."""
    (x,), rows = records(row), records(data)
    delta = {name: difference_of(data[name], x[name]) for name in data}
    weight = {name: (weights or {}).get(name, 1) for name in data}
    table = []
    for c in records(candidates):
        distance = sum(weight[n] * delta[n](c[n], x[n]) for n in x) / sum(weight.values())
        to_rows = sorted(sum(delta[n](c[n], t[n]) for n in x) / len(x) for t in rows)
        table.append([distance, len(changed(c, x)), np.mean(to_rows[:neighbors])])
    return np.array(table).reshape(-1, 3)


def non_dominated(objectives):
    points = np.round(np.asarray(objectives, dtype=float), 11)
    return np.array([not ((points <= p).all(1) & (points < p).any(1)).any() for p in points], bool)


def every_row(data, row):
    """All rows but the original that whole numbers, float32 tenths and seen levels can make."""
    (x,) = records(row)
    options = []
    for name, column in data.items():
        values = column.dropna().tolist()
        if column.dtype.kind in "iuf":
            both = values + ([] if pd.isna(x[name]) else [x[name]])
            values = range(int(min(both)), int(max(both)) + 1)
            if column.dtype == "float32":
                tenths = np.arange(round(10 * min(both)), round(10 * max(both)) + 1)
                values = (tenths / 10).astype("float32").tolist()
        options.append([x[name], *(v for v in dict.fromkeys(values) if not same(v, x[name]))])
    rows = list(itertools.product(*options))[1:]
    return pd.DataFrame(rows, columns=data.columns).astype(data.dtypes.to_dict())


def as_set(frame):
    return {tuple(None if pd.isna(v) else v for v in row.values()) for row in records(frame)}


def breaches(row, x, data, rules):
    """The constraints that a row breaks. ``rules`` holds the arguments of Constraints."""

    def rank(name, value):
        dtype = data[name].dtype
        if dtype == "float32":  # as it is printed
            return float(str(np.float32(value)))
        return list(dtype.categories).index(value) if dtype == "category" else value

    moved = changed(row, x)
    found = [f"blanked {n}" for n in moved if pd.isna(row[n])]
    found += [f"fixed {n}" for n in moved if n in rules.get("fixed", ())]
    found += [f"only {n}" for n in moved if n not in rules.get("only", x)]
    for n in moved:
        if not pd.isna(x[n]) and (data[n].dtype.kind in "iuf" or data[n].dtype == "category"):
            shift = rank(n, row[n]) - rank(n, x[n])
            found += [f"increase {n}"] * (n in rules.get("increase", ()) and shift < 0)
            found += [f"decrease {n}"] * (n in rules.get("decrease", ()) and shift > 0)
            found += [f"shift {n}"] * (
                abs(shift) > rules.get("max_shift", {}).get(n, np.inf) + 1e-9
            )
    for n, (low, high) in rules.get("ranges", {}).items():
        if not pd.isna(row[n]):
            found += [f"low {n}"] * (low is not None and rank(n, row[n]) < rank(n, low))
            found += [f"high {n}"] * (high is not None and rank(n, row[n]) > rank(n, high))
    for n, allowed in rules.get("levels", {}).items():
        found += [f"levels {n}"] * (not pd.isna(row[n]) and row[n] not in allowed)
    found += ["max_changes"] * (len(moved) > rules.get("max_changes", len(x)))
    for group in rules.get("together", ()):
        if set(group) & set(moved):
            combination = tuple(None if pd.isna(row[n]) else row[n] for n in group)
            found += [f"together {group}"] * (combination not in as_set(data[list(group)]))
    return found


def allowed_rows(data, row, rules, weights=None):
    """Every row that constraints on single features allow, with its distance and its changes."""
    (x,), weight = records(row), {name: (weights or {}).get(name, 1) for name in data}
    cells, cost = {}, {}
    for name in data:
        own = {
            kind: {name: rule[name]} if isinstance(rule, dict) else [name]
            for kind, rule in rules.items()
            if kind != "max_changes" and name in rule
        }
        own |= {"fixed": [name]} if name not in rules.get("only", x) else {}
        wider = pd.concat(
            [data[name], pd.Series(own.get("ranges", {}).get(name), dtype=data[name].dtype)]
        )
        options = [x[name], *every_row(wider.to_frame(name), row[[name]])[name].tolist()]
        cells[name] = [v for v in options if not breaches({name: v}, {name: x[name]}, data, own)]
        delta = difference_of(data[name], x[name])
        cost[name] = [delta(v, x[name]) * weight[name] / sum(weight.values()) for v in cells[name]]
    picks = dict(
        zip(data, np.indices([len(c) for c in cells.values()]).reshape(len(x), -1), strict=True)
    )
    rows = {n: pd.Series(cells[n], dtype=data[n].dtype).array.take(picks[n]) for n in data}
    moved = {n: np.array([not same(v, x[n]) for v in cells[n]])[picks[n]] for n in data}
    distance = sum(np.array(cost[name])[picks[name]] for name in data)
    return pd.DataFrame(rows).astype(data.dtypes.to_dict()), distance, sum(moved.values())
