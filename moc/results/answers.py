"""A question, and counterfactuals that answer it."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from moc.arrays import Floats, Ints, Mask
from moc.objectives.costs import GAP
from moc.objectives.targets import Labels, Target
from moc.space.decoder import Original

Status = Literal["found", "already_met", "none_found", "none_exists", "failed"]
UNCHANGED, ACTION, CONSEQUENCE = range(3)


@dataclass(frozen=True, eq=False)
class Question:
    """What was asked, and what the model said about the original row."""

    original: Original
    target: Target
    constraints: tuple[str, ...]  # in words
    gap: float
    prediction: Any
    probability: float


@dataclass(frozen=True, eq=False)
class Answers:
    """Only changed cells are kept, so that thousands of fronts fit in memory."""

    question: Question
    kinds: NDArray[np.int8]  # per row and feature: UNCHANGED, ACTION or CONSEQUENCE
    values: Floats  # the encoded values of the changed cells, row by row
    objectives: Floats
    prediction: NDArray[Any]
    probability: Floats
    dominated: Mask  # not on the front
    is_record: Mask  # equal to a row of the data

    def __len__(self) -> int:
        return len(self.kinds)

    def take(self, positions: Ints | Mask | slice) -> "Answers":
        kinds = self.kinds[positions]
        return Answers(
            self.question,
            kinds,
            self.matrix[positions][kinds != UNCHANGED],
            self.objectives[positions],
            self.prediction[positions],
            self.probability[positions],
            self.dominated[positions],
            self.is_record[positions],
        )

    @property
    def original(self) -> Original:
        return self.question.original

    @property
    def is_valid(self) -> Mask:
        return self.objectives[:, GAP] == 0

    @property
    def matrix(self) -> Floats:
        """The final rows, encoded."""
        matrix = np.tile(self.original.x, (len(self), 1))
        matrix[self.kinds != UNCHANGED] = self.values
        return matrix

    @property
    def ways(self) -> Ints:
        """The direction of each action; 0 for consequences and unchanged features."""
        return self.original.directions(self.matrix) * (self.kinds == ACTION)

    def rows(self) -> pd.DataFrame:
        return self.original.decoder().decode(self.matrix).copy()  # copying consolidates it

    def changes(self) -> pd.DataFrame:
        rows, positions = np.nonzero(self.kinds)
        features = self.original.schema.features
        before = {j: self.original.value(j) for j in set(positions.tolist())}
        after = [features[j].value(code) for j, code in zip(positions, self.values, strict=True)]
        return pd.DataFrame(
            {
                "counterfactual": rows,
                "feature": pd.Series([features[j].name for j in positions], dtype=object),
                "before": pd.Series([before[j] for j in positions.tolist()], dtype=object),
                "after": pd.Series(after, dtype=object),
                "kind": np.where(self.kinds[rows, positions] == ACTION, "action", "consequence"),
            }
        )


@dataclass(frozen=True, eq=False)
class Outcome:
    """All that one search found."""

    answers: Answers  # the front, valid rows first; then the strategies that it dominates
    strategies: Ints  # positions in ``answers``, closest first
    decisive: Mask  # per strategy and feature: the target is lost if that action is undone
    status: Status
    history: Floats  # one row per generation, with the columns of HISTORY
    seed: int
    settings: dict[str, Any]
    versions: dict[str, str]
    error: str = ""  # if the status is "failed"

    @property
    def front(self) -> Answers:
        return self.answers.take(~self.answers.dominated)


HISTORY = {
    "evaluations": "int64",
    "front_size": "int64",
    "n_valid": "int64",
    "closest_distance": "float64",
    "hypervolume": "float64",
}


def prediction_array(predictions: Any, target: Target) -> NDArray[Any]:
    """Numbers as floats. Labels as objects, all rows sharing one copy of each."""
    if not isinstance(target, Labels):
        return np.asarray(predictions, dtype=float)
    codes, labels = pd.factorize(np.asarray(predictions, dtype=object))
    return np.asarray(labels[codes], dtype=object)
