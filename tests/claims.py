"""Check what a letter says against the model itself, value by value."""

import json
import re
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import pandas as pd

from tests.zoo import meets

MOST_ROWS = 20_000


STEP = re.compile(
    r"<(?P<name>[^>]*)> (?:from .*? to \"(?P<level>.*?)\"|(?:from \S+ )?to "
    r"(?P<open>at least |at most )?(?:between (?P<low>[-\d,.]*\d) and )?(?P<value>[-\d,.]*\d))"
)


class Step(NamedTuple):
    feature: str
    value: object
    end: object  # how much further it says that one may go: a number, "open" or None


def steps_in(text, row):
    """The steps that a text states, if each feature is named as <feature>."""
    steps = []
    for found in STEP.finditer(text.partition("That would also")[0]):
        name, value, end = found["name"], found["level"], found["open"] and "open"
        if value is None:
            ends = [float(each.replace(",", "")) for each in found.group("low", "value") if each]
            value, *others = sorted(ends, key=lambda each: abs(each - row[name].item()))
            end = others[0] if others else end
        steps.append(Step(name, value, end))
    return steps


def rows_of(steps, row, data, sizes):
    """The rows that the steps allow. ``sizes`` has the distance between each number's values."""
    axes = {}
    for name, value, end in steps:
        if end == "open":
            ends = [value, data[name].min(), data[name].max()]
            end = max(ends) if value > row[name].item() else min(ends)
        axes[name] = [value] if end is None else values_between(value, end, sizes[name])
    return box(row, axes)


def false_claims(advice, model, data, target, steps, derived=None):
    """The false claims of a letter made without constraints, of its ranges and of its page.

    ``steps`` has the numbers' steps, and ``derived`` the formulas of the columns that follow.
    """
    letter = advice.to_text(names={name: f"<{name}>" for name in data})
    row, changes, found = advice.original, advice.changes(), []
    plans = re.findall(r"^\d+\. (.*)", letter, re.M)
    assert len(plans) == len(advice) * (advice.status == "found")
    stated = [steps_in(text, row) for text in plans + re.findall("be enough to (.*)", letter)]
    assert sum(map(len, stated[: len(plans)])) == (changes.kind == "action").sum()
    for _, plan in changes.query("kind == 'action'").groupby("counterfactual"):
        stated.append([Step(move.feature, move.after, move.up_to) for move in plan.itertuples()])
    page = advice.to_html(names={name: f"<{name}>" for name in data})
    for script in re.findall(r'<script id="answers".*?>(.*?)</script>', page):
        texts, answers = itemgetter("texts", "answers")(json.loads(script))
        said = [" ".join(texts[step[-1]] for step in answer[0]) for answer in answers]
        stated += [steps_in(text, row) for text in said if " at " in text][-3:]
    for each in stated:
        if not meets(model, target, rows_of(each, row, data, steps).assign(**derived or {})).all():
            found.append(f"a value fails: {each}")
        for name, value, end in each:
            if end not in (None, "open", value):
                n_reaching = (data[name] >= end if end > value else data[name] <= end).sum()
                found += [f"few records reach {end}: {each}"] * bool(n_reaching < 10)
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
