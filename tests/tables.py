"""Tables, models and constraints for tests."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

import moc

SIZES = ["small", "medium", "large", "huge"]
QUICK = moc.Search(max_evaluations=600)


def make_column(kind, n, rng):
    gaps = rng.random(n) < 0.15
    gaps[:2] = False
    words = rng.choice(["ash", "birch", "cedar"], n)
    return {
        "real": lambda: pd.Series(rng.normal(0, 3, n)),
        "cents": lambda: pd.Series(rng.uniform(0, 50, n).round(2)).mask(gaps),
        "float32": lambda: pd.Series(rng.uniform(0, 5, n).round(1), dtype="float32"),
        "tenths": lambda: pd.Series(rng.integers(1, 10, n) / 10, dtype="float32"),
        "int8": lambda: pd.Series(rng.integers(-3, 4, n), dtype="int8"),
        "count": lambda: pd.Series(rng.integers(0, 1000, n)),
        "nullable": lambda: pd.Series(rng.integers(0, 5, n), dtype="Int64").mask(gaps),
        "constant": lambda: pd.Series(np.full(n, 7.0)),
        "bool": lambda: pd.Series(rng.random(n) < 0.5),
        "text": lambda: pd.Series(words, dtype="string").mask(gaps),
        "object": lambda: pd.Series(words, dtype=object).mask(gaps),
        "category": lambda: pd.Series(words, dtype="category").mask(gaps),
        "ordered": lambda: pd.Series(pd.Categorical(rng.choice(SIZES, n), SIZES, ordered=True)),
    }[kind]()


SMALL_KINDS = ["int8", "nullable", "constant", "bool", "text", "object", "category", "ordered"]
KINDS = ["real", "cents", "float32", "count", *SMALL_KINDS]


def make_table(kinds, n=40, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({f"{kind}_{i}": make_column(kind, n, rng) for i, kind in enumerate(kinds)})


def wiggly_score(frame):
    """A score in which every column matters, some not monotonically."""
    total = np.zeros(len(frame))
    for i, (_, column) in enumerate(frame.items()):
        if column.dtype.kind in "iufb":
            values = column.to_numpy(dtype=float, na_value=0.5)
        else:
            values = np.array([0 if pd.isna(v) else ord(v[0]) % 7 for v in column.tolist()], float)
        total += np.round(np.sin(np.cbrt(values) * (1 + i / 3)), 9)
    return total


class Spy:
    """A function model that keeps every table it is given."""

    def __init__(self, score):
        self.score, self.seen = score, []

    def __call__(self, table):
        self.seen.append(table)
        return self.score(table)

    @property
    def n_rows(self):
        return sum(map(len, self.seen))


@st.composite
def problems(draw, kinds=KINDS, most=6, sizes=(6, 25)):
    """Data, a held-out row, a target, and the arguments of some constraints."""
    chosen = draw(st.lists(st.sampled_from(kinds), min_size=1, max_size=most))
    seed = draw(st.integers(0, 10_000))
    table = make_table(chosen, draw(st.sampled_from(sizes)), seed)
    data, row = table.iloc[:-1], table.iloc[-1:]
    rng = np.random.default_rng(seed)
    target = moc.Value(at_least=wiggly_score(row)[0] + draw(st.sampled_from([0.3, 1, -0.1, 9])))

    rules = {}
    for kind, name in zip(chosen, data, strict=True):
        options = ["free", "free", "fixed"]
        if kind in ("bool", "text", "object", "category"):
            options += ["levels"]
        else:
            options += ["increase", "decrease", "max_shift", "ranges"]
        rule = draw(st.sampled_from(options))
        present = data[name].dropna().sort_values().tolist()
        if data[name].dtype == "float32":  # as a user would type them
            present = [round(value, 1) for value in present]
        if rule == "ranges":
            low, high = sorted(rng.integers(len(present), size=2))
            rules.setdefault(rule, {})[name] = (present[low], present[high])
        elif rule == "levels" and not row[name].isna().any():
            rules.setdefault(rule, {})[name] = [present[0], present[len(present) // 2]]
        elif rule == "max_shift":
            rules.setdefault(rule, {})[name] = draw(
                st.sampled_from([0.2 if kind == "tenths" else 1, 2.5])
            )
        elif rule in ("fixed", "increase", "decrease"):
            rules.setdefault(rule, []).append(name)
    binding = {*rules.get("ranges", ()), *rules.get("levels", ())}
    loose = [name for name in data if name not in binding]
    if draw(st.booleans()):
        rules["max_changes"] = max(len(binding), draw(st.integers(1, 3)))
    if len(loose) > 1 and draw(st.booleans()):
        rules["together"] = [tuple(loose[:2])]
    if loose and draw(st.integers(0, 3)) == 0:
        rules["only"] = [n for n in data if n != loose[-1] and n not in rules.get("fixed", ())]
    return data, row, target, rules
