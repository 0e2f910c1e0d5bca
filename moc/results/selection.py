"""Choose among counterfactuals that were already found."""

from typing import Any

import numpy as np
import pandas as pd

from moc.common.arrays import Ints
from moc.common.checks import as_dict, non_negative, require_known, whole_number
from moc.problem.objectives import DISTANCE
from moc.results.result import Result


def strategies(result: Result) -> Ints:
    """The rows that were proven minimal, and the closest valid one in any case; closest first."""
    valid = np.flatnonzero(result.is_valid)
    positions = np.concatenate([result.strategies, valid])
    positions = positions[np.argsort(result.objectives[positions, DISTANCE], kind="stable")]
    positions = positions[np.isin(positions, result.strategies) | (np.arange(len(positions)) == 0)]
    return positions[np.sort(np.unique(result.directions[positions], return_index=True, axis=0)[1])]


def most_different(result: Result, k: int) -> Ints:
    """The closest strategy, then each time the one least like any picked so far; closest first."""
    k, positions = whole_number(k, "k"), strategies(result)
    directions = result.directions[positions]
    used = directions != 0
    picks: list[int] = []
    novelty = np.ones(len(positions))
    for _ in range(min(k, len(positions))):
        pick = int(novelty.argmax())  # of equally new ones, the closest
        picks.append(pick)
        shared = used & used[pick]
        # Moving the same feature in the other direction is only half as alike.
        alike = (shared.sum(axis=1) + (shared & (directions == directions[pick])).sum(axis=1)) / 2
        novelty = np.minimum(novelty, 1 - alike / np.maximum((used | used[pick]).sum(axis=1), 1))
        novelty[pick] = -1
    return positions[np.sort(picks).astype(int)]


def lowest_weighted_sum(front: Result, weights: Any) -> Ints:
    names = front.question.objectives
    weights = as_dict(weights, "weights", '{"target_gap": 100, "distance": 1}')
    for name in weights:
        require_known(name, names, "objective", "weights")
    vector = [non_negative(weights.get(name, 0), f"weights[{name!r}]") for name in names]
    if not any(vector):
        raise ValueError(f"weights needs a positive weight for at least one of {names}.")
    return np.argsort((front.objectives * vector).sum(axis=1), kind="stable")[:1]


def conflicts(strategies: Result) -> pd.DataFrame:
    directions = strategies.directions
    table = pd.DataFrame(
        {
            "feature": pd.Series(strategies.original.schema.names, dtype=object),
            "n_increase": (directions > 0).sum(axis=0),
            "n_decrease": (directions < 0).sum(axis=0),
        }
    )
    return table[(table.n_increase > 0) & (table.n_decrease > 0)].reset_index(drop=True)
