"""Files that released versions wrote, and the question that they were asked. Never rewritten."""

from pathlib import Path

import numpy as np
import pandas as pd

import moc

FOLDER = Path(__file__).parent

_i = np.arange(60)
DATA = pd.DataFrame(
    {
        "age": 20 + _i * 7 % 45,
        "income": (10 + _i * 11 % 53 / 10).astype("float32"),
        "amount": 500.0 + _i * 13 % 31 * 50,
        "months": 6 + _i % 4 * 6,
        "job": pd.Categorical.from_codes(_i % 3, ["none", "part", "full"]),
        "home": pd.Categorical.from_codes(_i // 2 % 2, ["rent", "own"]),
    }
).assign(rate=lambda d: d.amount / d.months)
ROWS = DATA[DATA.job == "part"][:6]
TARGET = moc.Probability("good", at_least=0.8)
SEARCH = moc.Search(max_evaluations=150, population=20, time_limit=600)
CONSTRAINTS = {
    "fixed": "age",
    "only": ["income", "amount", "months", "job", "home"],
    "ranges": {"amount": (0.7 * 1300, None), "income": (10, 15.2)},
    "levels": {"job": ["part", "full"]},
    "increase": "income",
    "decrease": "months",
    "max_shift": {"amount": 700},
    "max_changes": 3,
    "together": [("job", "home")],
    "require": [lambda d: d.rate <= 30 * d.income],
}


class Lender:
    classes_ = ("bad", "good")

    def predict_proba(self, d):
        score = d.income.astype(float) - 13 - d.rate / 100 + 2 * (d.job == "full")
        good = 1 / (1 + np.exp(-score.to_numpy()))
        return np.column_stack([1 - good, good])


def explainer(model=None):
    return moc.Explainer(model or Lender(), DATA, derived={"rate": lambda d: d.amount / d.months})


def explain_many(checkpoint, model=None, **changed):
    constraints = moc.Constraints(**CONSTRAINTS | changed)
    return explainer(model).explain_many(
        ROWS, TARGET, constraints=constraints, search=SEARCH, random_state=7, checkpoint=checkpoint
    )


ON_A_BOUND = {"float32-v1": moc.Value(at_least=0.7), "near-v1": moc.Value.near(0.7, 0.1)}


def explain_tenths(checkpoint, target):
    """Scores that lie on the target's bounds, where a release may differ in the last bit."""
    data = pd.DataFrame({"a": range(100)})
    explainer = moc.Explainer(lambda d: (d.a // 10 / 10).astype("float32"), data)
    return explainer.explain_many(data.iloc[[30, 75, 95]], target, checkpoint=checkpoint)


def explain_codes(checkpoint):
    """The folder was begun with the codes and the amounts in text taken at face value."""
    i = np.arange(400)
    data = pd.DataFrame(
        {"wet": np.where(i % 9, 10 + i % 80, -200), "used": [f"{n % 50}.5%" for n in i]}
    )
    explainer = moc.Explainer(lambda d: d.wet, data)
    search = moc.Search(max_evaluations=60)
    return explainer.explain_many(
        data[1:3], moc.Value(at_least=30), search=search, checkpoint=checkpoint
    )
