"""Reviews of random tables: does `review` find what was planted, and nothing where nothing was?"""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier

import moc
from benchmarks.options import Case, Options, Records

PLANTS = ("no plan", "more effort", "blank", "reversal", "proxy", "nothing", "noise")
TABLES, TRAINING, REJECTED = 20, 6000, 400
FIRST_SEED = 1000  # The review's thresholds were set on lower seeds.
LEAST_OVERLAP = 0.7  # of a found group and the planted one, as the Jaccard index
CHANGEABLE = ["income", "savings"]


def cases(options: Options) -> list[Case]:
    seeds = range(FIRST_SEED, FIRST_SEED + (1 if options.quick else TABLES))
    plants, n_rows = PLANTS[: 1 if options.quick else None], options.n_rows(REJECTED, quick=60)
    return [partial(_run, plant, seed, n_rows) for plant in plants for seed in seeds]


def _people(rng: np.random.Generator, n: int) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "income": rng.normal(50, 15, n).round().clip(5).astype(int),
            "savings": rng.gamma(3, 5, n).round(1),
            "tenure": rng.integers(0, 30, n),
            "balance": rng.lognormal(7, 0.6, n).round(),
            "calls": rng.poisson(4, n),
            "region": pd.Categorical(rng.choice(list("ABCD"), n)),
            "job": pd.Categorical(rng.choice(["office", "shop", "farm"], n)),
            "sex": pd.Categorical(rng.choice(["female", "male"], n)),
        }
    )


def _random_group(X: pd.DataFrame, rng: np.random.Generator) -> str:
    """One to three conditions on columns that cannot change, which 8% to 30% of people meet."""
    while True:
        conditions = []
        for name in rng.choice(X.columns.drop(CHANGEABLE), rng.integers(1, 4), replace=False):
            if X[name].dtype == "category":
                conditions.append(f"{name} == {rng.choice(X[name].cat.categories)!r}")
            else:
                cut = X[name].quantile(rng.uniform(0.2, 0.8))
                conditions.append(f"{name} {rng.choice(['<=', '>'])} {cut}")
        if 0.08 <= X.eval(query := " and ".join(conditions)).mean() <= 0.3:
            return query


def _run(plant: str, seed: int, n_rows: int) -> Records:
    """Labels are drawn from log odds that rise with income and savings, and with the plant."""
    rng = np.random.default_rng([seed, PLANTS.index(plant)])
    X = _people(rng, 2 * TRAINING)
    odds = rng.uniform(1.5, 2.5) * (X.income - 50) / 15 + rng.uniform(0.5, 1.5) * (
        X.savings / 15 - 1
    )
    group, feature = _random_group(X, rng), str(rng.choice(["tenure", "balance", "calls"]))
    ranks = X[feature].rank(pct=True)
    if plant == "no plan":
        odds = odds.mask(X.eval(group), -7)
    elif plant == "more effort":
        odds -= rng.uniform(2, 3) * X.eval(group)
    elif plant == "blank":
        X[feature] = X[feature].mask(is_blank := rng.random(len(X)) < rng.uniform(0.05, 0.15))
        odds += rng.uniform(1, 2) * is_blank
    elif plant == "reversal":
        peak = rng.uniform(0.4, 0.7)
        odds += rng.uniform(2.5, 4) * (
            0.5 - np.maximum(1 - ranks / peak, (ranks - peak) / (1 - peak))
        )
    elif plant == "proxy":
        is_male = rng.random(len(X)) < expit(rng.uniform(4, 8) * (ranks - 0.5))
        X["sex"] = pd.Categorical(np.where(is_male, "male", "female"))
        odds += rng.uniform(1.5, 3) * (ranks - 0.5)
    y = rng.random(len(X)) < expit(odds)
    model = HistGradientBoostingClassifier(max_depth=4, random_state=0).fit(
        X[:TRAINING], y[:TRAINING]
    )
    rows = X[TRAINING:][~model.predict(X[TRAINING:])][:n_rows]
    rules: moc.Constraints | moc.PerRow = moc.Constraints(only=CHANGEABLE)
    if plant == "noise":  # A random third may change nothing, so who has a plan is pure chance.
        stuck = moc.Constraints(only=[])
        rules = moc.PerRow([stuck if draw < 1 / 3 else rules for draw in rng.random(len(rows))])
    review = moc.Explainer(model, X[:TRAINING]).review(rows, True, constraints=rules)

    inside = rows.eval(group)
    overlaps = [
        (inside & own).sum() / (inside | own).sum()
        for own in map(rows.eval, review.subgroups["query"])
    ]
    is_planted = (review.findings.kind == plant) & (review.findings.feature == feature)
    has_group = plant in ("no plan", "more effort")
    record = {"planted": plant, "seed": seed, "raises_a_group": bool(overlaps)}
    if plant not in ("nothing", "noise"):
        record["found"] = (
            max(overlaps, default=0) >= LEAST_OVERLAP if has_group else is_planted.any()
        )
    others = review.findings.kind[~is_planted]
    record |= {
        f"other_{kind}": (others == kind).any()
        for kind in ("protected", "proxy", "blank", "reversal")
    }
    return [record | {"group": group * has_group, "rules": "; ".join(review.subgroups["query"])}]


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """Each number counts tables."""
    grouped = results.drop(columns=["seed", "group", "rules"]).groupby("planted", sort=False)
    return grouped.sum(min_count=1).assign(tables=grouped.size()).reset_index()
