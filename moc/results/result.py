"""A question and its counterfactuals, as plain data: no model, no function, no training rows."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from moc.common.arrays import Floats, Ints, Mask
from moc.data.original import Original
from moc.problem.constraints.clauses import Clause
from moc.problem.objectives import GAP, STANDARD_NAMES, objectives_frame
from moc.problem.targets import Target

Status = Literal["found", "already_met", "none_found", "none_exists", "failed"]
UNCHANGED, ACTION, CONSEQUENCE = range(3)
HISTORY = {
    "evaluations": "int64",
    "front_size": "int64",
    "n_valid": "int64",
    "closest_distance": "float64",
    "hypervolume": "float64",
}


@dataclass(frozen=True, eq=False)
class Question:
    """What was asked, and what the model said about the original row."""

    original: Original
    target: Target
    search: dict[str, Any]
    seed: int
    objectives: tuple[str, ...] = STANDARD_NAMES
    constraints: tuple[Clause, ...] = ()
    grid: tuple[Clause, ...] = ()  # what could be tried; kept only if nothing was found
    n_models: int = 1
    gap: float = 0.0
    prediction: Any = None
    probability: float = np.nan
    n_agreeing: int = 0
    classes: tuple[Any, ...] = ()  # the model's, if they are known; stored only with advice


@dataclass(frozen=True)
class Reasons:
    """Why the original misses the target. Each tuple has one entry per reason, strongest first."""

    FEW: ClassVar[int] = 10  # rows near the cut-off; an average of fewer says little

    features: tuple[int, ...]
    typical: tuple[float, ...]  # encoded
    is_better: tuple[bool, ...]  # most of the shortfall is made up towards the typical value
    shortfall: tuple[float, ...]
    responsive: tuple[float, ...]
    n_near: int | None = None  # None if nobody was compared
    error: str = ""

    @classmethod
    def none(cls, error: str = "") -> "Reasons":
        return cls((), (), (), (), (), error=error)

    @property
    def rest_on_few(self) -> bool:
        return self.n_near is not None and self.n_near < self.FEW

    @property
    def caveat(self) -> str:
        """For the analyst: why the reasons are absent or in doubt, if they are."""
        if self.error:
            return f"The reasons were not worked out. {self.error}"
        if self.rest_on_few:
            return (
                f"Too few rows near the cut-off: only {self.n_near} of the data lie at or just "
                "above it, so the reasons rest on the nearest rows that there are, and are less "
                "certain. Give the Explainer more data."
            )
        return ""


_NOT_STORED = Reasons.none("This advice was stored without them.")


@dataclass(frozen=True, eq=False)
class Plans:
    """The rows of a result that are offered as advice, best first."""

    positions: Ints
    sturdy: Mask
    up_to: Floats  # per plan and feature: the far end of the checked range; NaN if there is none
    is_open: Mask  # the same: nothing beyond the new value was seen to fail
    caution: float
    obstacles: tuple[tuple[Clause, ...], ...] | None = None
    """With no plan: sets of constraints without which there is one. None if that is not known."""
    reasons: Reasons = _NOT_STORED
    reserves: tuple[int, ...] = ()  # positions of the next best plans, which have no range
    n_last_resorts: int = 0  # the last so many of those only meet the target, with less margin
    considered: tuple[int, ...] = ()  # the features that could be acted on
    held: tuple[int, ...] = ()  # those that could not change, even as a consequence

    @classmethod
    def unchecked(cls, positions: Ints, n_features: int, caution: float) -> "Plans":
        up_to = np.full((len(positions), n_features), np.nan)
        return cls(
            positions, np.zeros(len(up_to), bool), up_to, np.zeros(up_to.shape, bool), caution
        )

    def take(self, plans: Ints) -> "Plans":
        columns = "positions", "sturdy", "up_to", "is_open"
        return replace(self, **{name: getattr(self, name)[plans] for name in columns})


@dataclass(frozen=True, eq=False)
class Proof:
    """Per cap on the changes: the closest answer that is known, and what none can beat."""

    TOLERANCE: ClassVar[float] = 1e-4  # of the distance; a gap within it is rounding

    caps: Ints
    distances: Floats
    lower_bounds: Floats
    tested_steps: tuple[str, ...] = ()  # found to treat each column alone, but only by trial

    @property
    def is_proved(self) -> Mask:
        return self.lower_bounds >= self.distances * (1 - self.TOLERANCE)


@dataclass(frozen=True, eq=False)
class Result:
    """What a search found, whichever solver ran; or a part of that.

    The whole is the front, valid rows first, and then the strategies that it dominates, and
    any reserves of advice. Only changed cells are kept, so that thousands of results fit in memory.
    """

    question: Question
    status: Status
    error: str  # if the status is "failed"
    history: Floats  # one row per generation, with the columns of HISTORY
    versions: dict[str, str]

    kinds: NDArray[np.int8]  # per row and feature: UNCHANGED, ACTION or CONSEQUENCE
    values: Floats  # the encoded values of the changed cells, row by row
    objectives: Floats
    prediction: NDArray[Any]
    probability: Floats
    n_agreeing: Ints  # of several models
    dominated: Mask  # not on the front
    is_record: Mask  # equal to a row of the data

    strategies: Ints  # positions, closest first
    decisive: Mask  # per strategy and feature: the target is lost if that action is undone
    plans: Plans | None = None  # only in a whole result, and only for advice
    proof: Proof | None = None
    was_read: bool = False  # the search ran on a stand-in for the models

    def __len__(self) -> int:
        return len(self.kinds)

    def take(self, rows: Ints | Mask | slice) -> "Result":
        positions = np.arange(len(self))[rows]
        new_position = np.full(len(self), -1)
        new_position[positions] = np.arange(len(positions))
        kinds, strategies = self.kinds[positions], new_position[self.strategies]
        columns = "objectives", "prediction", "probability", "n_agreeing", "dominated", "is_record"
        return replace(
            self,
            plans=None,
            kinds=kinds,
            values=self.matrix[positions][kinds != UNCHANGED],
            strategies=strategies[strategies >= 0],
            decisive=self.decisive[strategies >= 0],
            **{name: getattr(self, name)[positions] for name in columns},
        )

    @property
    def front(self) -> "Result":
        return self.take(~self.dominated)

    @property
    def is_answered(self) -> bool:
        return self.status in ("found", "already_met")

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
    def directions(self) -> Ints:
        """Of each action; 0 for consequences and unchanged features."""
        return self.original.directions(self.matrix) * (self.kinds == ACTION)

    def objectives_frame(self) -> pd.DataFrame:
        return objectives_frame(self.objectives, self.question.objectives)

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
