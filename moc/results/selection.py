"""Choose among counterfactuals that were already found."""

from typing import Any

import numpy as np
import pandas as pd

from moc.common.arrays import Ints
from moc.common.checks import as_dict, non_negative, require_known, whole_number
from moc.common.diversity import pick_diverse
from moc.problem.objectives import DISTANCE
from moc.results.result import Result

# The penalty is large, so that sharing a feature with two picks is worse than sharing with one.
_OVERLAP_PENALTY = 1000


def strategies(result: Result) -> Ints:
    """The positions of the minimal rows and of the closest valid one, closest first.

    Of rows that move the same features in the same directions, only the closest is kept.
    """
    valid = np.flatnonzero(result.is_valid)
    positions = np.concatenate([result.strategies, valid])
    positions = positions[np.argsort(result.objectives[positions, DISTANCE], kind="stable")]
    positions = positions[np.isin(positions, result.strategies) | (np.arange(len(positions)) == 0)]
    return positions[np.sort(np.unique(result.directions[positions], return_index=True, axis=0)[1])]


def most_different(result: Result, k: int) -> Ints:
    """The positions of ``k`` strategies, in order of distance.

    The closest is picked first, and then each time the one that is least like those picked.
    """
    k, positions = whole_number(k, "k"), strategies(result)
    moves = result.directions[positions].astype(float)
    # With equal costs only the overlap decides, and a tie goes to the closer strategy.
    picks = pick_diverse(moves, np.ones(len(moves)), k, first=0, overlap_penalty=_OVERLAP_PENALTY)
    return positions[np.sort(picks)]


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
    """A table of the features that some strategies raise and others lower."""
    directions = strategies.directions
    table = pd.DataFrame(
        {
            "feature": pd.Series(strategies.original.schema.names, dtype=object),
            "n_increase": (directions > 0).sum(axis=0),
            "n_decrease": (directions < 0).sum(axis=0),
        }
    )
    return table[(table.n_increase > 0) & (table.n_decrease > 0)].reset_index(drop=True)
