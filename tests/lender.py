"""A lender with known faults, for the tests of the review."""

from functools import cache

import numpy as np
import pandas as pd

import moc

TARGET = moc.Value(at_least=60)
RULES = moc.Constraints(only="income", max_shift={"income": 40})


def applicants(n, seed=0):
    rng = np.random.default_rng(seed)
    is_male = rng.random(n) < 0.5
    sport = np.where(rng.random(n) < np.where(is_male, 0.85, 0.15), "rugby", "netball")
    return pd.DataFrame(
        {
            "income": rng.integers(20, 101, n),
            "hours": rng.integers(0, 61, n),
            "job": pd.Series(rng.choice(["shop", "farm"], n)).mask(rng.random(n) < 0.1),
            "region": rng.choice(["north", "south", "east"], n),
            "sport": sport,
            "sex": np.where(is_male, "male", "female"),
            "shoes": rng.integers(35, 46, n),
        }
    )


def score(d):
    """Farmers in the north have no way out. Long hours count for nothing."""
    extras = 4 * (d.sex == "male") + 8 * (d.sport == "rugby") + 12 * d.job.isna()
    hours = 20 * d.hours.between(20, 45)
    return d.income + extras + hours - 20 - 200 * ((d.region == "north") & (d.job == "farm"))


DATA, ROWS = applicants(600), applicants(300, seed=1)
REJECTED = ROWS[score(ROWS) < 60]


@cache
def review():
    return moc.Explainer(score, DATA).review(ROWS, TARGET, constraints=RULES)
