"""Choose among counterfactuals that were already found."""

from typing import Any

import numpy as np
import pandas as pd

from moc.arrays import Ints
from moc.checks import as_dict, non_negative, require_known, whole_number
from moc.objectives.costs import OBJECTIVES
from moc.results.answers import Answers, Outcome


def most_different(outcome: Outcome, k: int) -> Ints:
    """The closest strategy, then each time the one least like any picked so far; closest first."""
    k = whole_number(k, "k")
    ways = outcome.answers.ways[outcome.strategies]
    used = ways != 0
    picks: list[int] = []
    novelty = np.ones(len(ways))
    for _ in range(min(k, len(ways))):
        pick = int(novelty.argmax())  # of equally new ones, the closest
        picks.append(pick)
        shared = used & used[pick]
        # Moving the same feature the other way is only half as alike.
        alike = (shared.sum(axis=1) + (shared & (ways == ways[pick])).sum(axis=1)) / 2
        novelty = np.minimum(novelty, 1 - alike / np.maximum((used | used[pick]).sum(axis=1), 1))
        novelty[pick] = -1
    return outcome.strategies[np.sort(picks).astype(int)]


def lowest_weighted_sum(front: Answers, weights: Any) -> Ints:
    weights = as_dict(weights, "weights", '{"target_gap": 100, "distance": 1}')
    for name in weights:
        require_known(name, OBJECTIVES, "objective", "weights")
    vector = [non_negative(weights.get(name, 0), f"weights[{name!r}]") for name in OBJECTIVES]
    if not any(vector):
        raise ValueError(f"weights needs a positive weight for at least one of {OBJECTIVES}.")
    return np.argsort((front.objectives * vector).sum(axis=1), kind="stable")[:1]


def conflicts(strategies: Answers) -> pd.DataFrame:
    ways = strategies.ways
    table = pd.DataFrame(
        {
            "feature": pd.Series(strategies.original.schema.names, dtype=object),
            "n_increase": (ways > 0).sum(axis=0),
            "n_decrease": (ways < 0).sum(axis=0),
        }
    )
    return table[(table.n_increase > 0) & (table.n_decrease > 0)].reset_index(drop=True)
