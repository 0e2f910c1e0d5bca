"""Random tables with one known fault, and boosted trees that have learnt it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier

import moc

CHANGEABLE = ["income", "savings"]
FIRST_SEED = 1000  # The review's thresholds were set on lower seeds.
LEAST_OVERLAP = 0.7  # of a found group and the planted one, as the Jaccard index
_TRAINING = 6000


class Planted(NamedTuple):
    model: Any
    data: pd.DataFrame
    rows: pd.DataFrame  # held out, accepted or not
    rejected: pd.DataFrame
    group: str  # as a query; empty if no group was planted
    feature: str  # the blank, reversal or proxy, if one was planted

    def review(self, constraints: Any = None) -> moc.Review:
        constraints = constraints or moc.Constraints(only=CHANGEABLE)
        explainer = moc.Explainer(self.model, self.data)
        return explainer.review(self.rejected, True, constraints=constraints)

    def overlap(self, members: pd.Series) -> float:
        inside = self.rejected.eval(self.group)
        return (inside & members).sum() / (inside | members).sum()


def plant(fault: str, seed: int, n_rejected: int) -> Planted:
    """Labels are drawn from log odds that rise with income and savings, and with the fault."""
    rng = np.random.default_rng([seed, *fault.encode()])
    X = _people(rng, 2 * _TRAINING)
    odds = rng.uniform(1.5, 2.5) * (X.income - 50) / 15
    odds += rng.uniform(0.5, 1.5) * (X.savings / 15 - 1)
    group, feature = "", str(rng.choice(["tenure", "balance", "calls"]))
    ranks = X[feature].rank(pct=True)
    if fault.startswith("no plan"):
        group = _random_group(X, rng, among="sex == 'female'" * fault.endswith("for women"))
        odds = odds.mask(X.eval(group), -7)
    elif fault == "more effort":
        group = _random_group(X, rng)
        odds -= rng.uniform(2, 3) * X.eval(group)
    elif fault == "blank":
        X[feature] = X[feature].mask(is_blank := rng.random(len(X)) < rng.uniform(0.05, 0.15))
        odds += rng.uniform(1, 2) * is_blank
    elif fault == "reversal":
        peak = rng.uniform(0.4, 0.7)
        off_the_peak = np.maximum(1 - ranks / peak, (ranks - peak) / (1 - peak))
        odds += rng.uniform(2.5, 4) * (0.5 - off_the_peak)
    elif fault.endswith("proxy"):
        is_male = rng.random(len(X)) < expit(rng.uniform(4, 8) * (ranks - 0.5))
        X["sex"] = pd.Categorical(np.where(is_male, "male", "female"))
        odds += rng.uniform(1.5, 3) * (ranks - 0.5) * (fault != "idle proxy")
    y, data, rows = rng.random(len(X)) < expit(odds), X[:_TRAINING], X[_TRAINING:]
    model = HistGradientBoostingClassifier(max_depth=4, random_state=0).fit(data, y[:_TRAINING])
    rejected = rows[~model.predict(rows)][:n_rejected]
    return Planted(model, data, rows.loc[: rejected.index[-1]], rejected, group, feature)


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


def _random_group(X: pd.DataFrame, rng: np.random.Generator, among: str = "") -> str:
    """Up to three conditions on columns that cannot change, which 8% to 30% of people meet."""
    names = [name for name in X if name not in CHANGEABLE and name not in among]
    while True:
        conditions = [among] * bool(among)
        for name in rng.choice(names, rng.integers(1, 4 - len(conditions)), replace=False):
            if X[name].dtype == "category":
                conditions.append(f"{name} == {str(rng.choice(X[name].cat.categories))!r}")
            else:
                cut = X[name].quantile(rng.uniform(0.2, 0.8))
                conditions.append(f"{name} {rng.choice(['<=', '>'])} {cut}")
        if 0.08 <= X.eval(query := " and ".join(conditions)).mean() <= 0.3:
            return query
