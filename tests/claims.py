"""Check what a letter says against the model itself, value by value."""

import re

import numpy as np
import pandas as pd

from tests.zoo import meets

MOST_ROWS = 20_000


def false_claims(advice, model, data, target, steps, derived=None):
    """The false claims of a letter made without constraints.

    ``steps`` has the numbers' steps, and ``derived`` the formulas of the columns that follow.
    """
    derived = derived or {}
    names = {name: f"<{name}>" for name in data}
    letter, row, found = advice.to_text(names=names), advice.original, []
    plans = re.findall(r"^\d+\. (.*)", letter, re.M)
    assert len(plans) == len(advice) * (advice.status == "found")
    for i, sentence in enumerate(plans):
        axes = {}
        for move in (
            advice.changes().query(f"counterfactual == {i}").dropna(subset="up_to").itertuples()
        ):
            column, end, is_rise = data[move.feature], move.up_to, move.after > move.before
            if end != move.after and (column >= end if is_rise else column <= end).sum() < 10:
                found.append(f"few records reach {end}: {sentence}")
            if re.search(rf"{re.escape(names[move.feature])} to at (least|most)", sentence):
                end = max(column.max(), move.after) if is_rise else min(column.min(), move.after)
            axes[move.feature] = values_between(move.after, end, steps[move.feature])
        if not meets(model, target, box(advice.rows.iloc[[i]], axes).assign(**derived)).all():
            found.append(f"a value fails: {sentence}")
    for pattern, is_enough in (
        ("to change just (.*?>)\\.", False),
        ("A change to (.*?) could", True),
    ):
        for name in re.findall("<(.*?)>", "".join(re.findall(pattern, letter))):
            values = data[name].dropna().unique()
            if name in steps:
                both = pd.concat([data[name], row[name]])
                values = values_between(both.min(), both.max(), steps[name])
            rows = box(row, {name: values}).assign(**{} if name in derived else derived)
            if meets(model, target, rows).any() != is_enough:
                found.append(f"changing just {name} is {'not ' * is_enough}enough")
    for name, *ends in re.findall(r"<(.*?)>, from ([-\d,.]*\d) to ([-\d,.]*\d)", letter):
        low, high = (float(end.replace(",", "")) for end in ends)
        own = row[name].item()
        is_rare = (
            (data[name] <= low).sum() < 10 and own > low,
            (data[name] >= high).sum() < 10 and own < high,
        )
        found += [f"few records reach an end of {name}"] * any(is_rare)
    return found


def values_between(one, other, step):
    low, high = sorted([one, other])
    n = round((high - low) / step) + 1 if step else MOST_ROWS // 4
    return np.linspace(low, high, min(n, 20 * MOST_ROWS)).round(10).clip(low, high)


def box(row, axes):
    """Every combination of the values. If they are too many, each value still occurs many times."""
    sizes, rng = [len(values) for values in axes.values()], np.random.default_rng(0)
    if np.prod(sizes, dtype=float) <= max([MOST_ROWS, *sizes]):
        picks = np.indices(sizes).reshape(len(sizes), -1) if sizes else np.empty((0, 1), int)
    else:
        n = max(MOST_ROWS, *sizes)
        picks = np.array([rng.permutation(n) % size for size in sizes])
        # A box is likeliest to fail on its faces.
        ends = rng.integers(2, size=picks.shape) * (np.array(sizes)[:, None] - 1)
        picks = np.hstack([picks, np.where(rng.random(picks.shape) < 0.5, ends, picks)])
    rows = row.iloc[np.zeros(picks.shape[1], int)].reset_index(drop=True)
    for (name, values), chosen in zip(axes.items(), picks, strict=True):
        values = pd.Series(values).iloc[chosen].reset_index(drop=True)
        rows[name] = (values.round() if row[name].dtype.kind == "i" else values).astype(
            row[name].dtype
        )
    return rows
