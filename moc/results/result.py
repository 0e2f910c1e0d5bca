"""The plain data behind every public result class: a question and its counterfactuals.

It holds no model, no function and no training rows, so it can be pickled and stored.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from moc.common.arrays import Floats, Ints, Mask
from moc.data.original import Original
from moc.problem.constraints.clauses import Clause
from moc.problem.objectives import DISTANCE, GAP, RISK, STANDARD_NAMES, objectives_frame
from moc.problem.targets import Target
from moc.results.alternatives import Alternatives

Status = Literal["found", "already_met", "none_found", "none_exists", "failed"]
UNCHANGED, ACTION, CONSEQUENCE = range(3)  # the kinds of cell in a counterfactual
# These are the columns of a search's history, with their dtypes.
HISTORY = {
    "evaluations": "int64",
    "front_size": "int64",
    "n_valid": "int64",
    "closest_distance": "float64",
    "hypervolume": "float64",
}
SUREST = 0.99
"""No greater chance is stated, as a few refits cannot show one."""
_RISK_AT_USUAL_CAUTION = 0.15


def kinds_of(x: Floats, actions: Floats, rows: Floats) -> NDArray[np.int8]:
    return np.select([actions != x, rows != x], [ACTION, CONSEQUENCE], UNCHANGED).astype(np.int8)


def least_chance(caution: float) -> float:
    """The chance that makes a plan sturdy: 0.85 at a caution of 1, and 0.98 at 2."""
    return min(round(1 - float(_RISK_AT_USUAL_CAUTION**caution), 2), SUREST)


@dataclass(frozen=True, eq=False)
class Question:
    """What was asked, and what the model said about the original row.

    Attributes
    ----------
    search
        The settings of the ``Search``.
    default_limits
        The steps and bounds that the search kept to by default. They are kept only if nothing was
        found.
    rejecting
        If nothing was found: the constraints that rejected nearly all of the search's proposals.
    gap, prediction, probability, n_agreeing
        The original row's scores, as in ``Scores``.
    classes
        The model's labels, if they are known. They are stored only with advice.
    large_effort
        If the ``distance`` comes from the user's function, a very large one in the user's units.
    """

    original: Original
    target: Target
    search: dict[str, Any]
    seed: int
    objectives: tuple[str, ...] = STANDARD_NAMES
    constraints: tuple[Clause, ...] = ()
    default_limits: tuple[Clause, ...] = ()
    rejecting: tuple[Clause, ...] = ()
    n_models: int = 1
    gap: float = 0.0
    prediction: Any = None
    probability: float = np.nan
    n_agreeing: int = 0
    classes: tuple[Any, ...] = ()
    large_effort: float | None = None

    @property
    def has_own_effort(self) -> bool:
        return self.large_effort is not None

    @property
    def own_objectives(self) -> dict[str, int]:
        """The objectives after the standard ones, each with its column."""
        return {name: m for m, name in enumerate(self.objectives) if m >= len(STANDARD_NAMES)}


@dataclass(frozen=True)
class Reasons:
    """Why the original misses the target. Each tuple has one entry per reason, strongest first.

    The row is compared with its peers: rows of the data that only just meet the target.

    Attributes
    ----------
    features
        The positions of the features that count against the row.
    typical
        The peers' typical value, encoded.
    directions
        1 if higher values of a number would have helped, -1 if lower ones, and otherwise 0.
    shortfall
        The mean gain in score when the feature alone takes the peers' values.
    responsive
        The share of the feature's allowed moves that alone meet the target.
    n_near
        The number of rows near the cut-off; None if the row was compared with nobody.
    error
        Why the reasons could not be worked out, if they could not.
    """

    FEW: ClassVar[int] = 10  # An average of fewer rows near the cut-off says little.

    features: tuple[int, ...]
    typical: tuple[float, ...]
    directions: tuple[int, ...]
    shortfall: tuple[float, ...]
    responsive: tuple[float, ...]
    n_near: int | None = None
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
_PER_PLAN = "positions", "sturdy", "up_to", "is_open", "fails_beyond"


@dataclass(frozen=True, eq=False)
class Plans:
    """All that advice adds to a result: the plans, best first, the reasons and any obstacles.

    Attributes
    ----------
    positions
        Where the plans stand among the result's rows.
    sturdy
        Per plan, whether it is as safe as ``caution`` asks, and survives going further.
    up_to
        Per plan and feature, the far end of the checked range; NaN if there is none.
    is_open
        Per plan and feature, whether every value passes from the new one to the end of the data.
    fails_beyond
        Per plan and feature, whether going past ``up_to`` can miss the target or break a rule.
    caution
        As it was asked for.
    obstacles
        If there is no plan: sets of constraints without which there is one. None if that is not
        known.
    alternatives
        The plans, and others for a reader who cannot do all that they ask. If there is no plan,
        the easiest row for each set of obstacles, which breaks just those constraints.
    considered
        The features that could be acted on.
    held
        The features that could not change, even as a consequence.
    broken
        The constraints that the row breaks as it is.
    """

    positions: Ints
    sturdy: Mask
    up_to: Floats
    is_open: Mask
    fails_beyond: Mask
    caution: float
    obstacles: tuple[tuple[Clause, ...], ...] | None = None
    reasons: Reasons = _NOT_STORED
    alternatives: Alternatives | None = None
    considered: tuple[int, ...] = ()
    held: tuple[int, ...] = ()
    broken: tuple[Clause, ...] = ()

    @classmethod
    def unchecked(cls, positions: Ints, n_features: int, caution: float) -> "Plans":
        """Plans that are not sturdy and have no checked ranges."""
        up_to = np.full((len(positions), n_features), np.nan)
        is_open, fails_beyond = np.zeros((2, *up_to.shape), bool)
        return cls(positions, np.zeros(len(up_to), bool), up_to, is_open, fails_beyond, caution)

    def among(self, result: "Result") -> Alternatives:
        """These plans with their rows of the result, which has no effort for single moves."""
        shown = result.take(self.positions)
        is_changed = shown.kinds != UNCHANGED
        return Alternatives(
            shown.kinds,
            shown.values,
            efforts=np.zeros(len(shown.values)),
            is_open=self.is_open[is_changed],
            far_ends=np.where(self.fails_beyond, self.up_to, np.nan)[is_changed],
            effort=shown.objectives[:, DISTANCE],
            prediction=shown.prediction,
            probability=shown.probability,
            chance=shown.chance,
            sturdy=self.sturdy,
        )

    def take(self, plans: Ints) -> "Plans":
        return replace(self, **{name: getattr(self, name)[plans] for name in _PER_PLAN})

    def followed_by(self, others: "Plans") -> "Plans":
        both = {name: [getattr(self, name), getattr(others, name)] for name in _PER_PLAN}
        joined: dict[str, Any] = {name: np.concatenate(parts) for name, parts in both.items()}
        return replace(self, **joined)


@dataclass(frozen=True, eq=False)
class Proof:
    """What an exact search proved, with an entry for each cap on the number of changes.

    Attributes
    ----------
    distances
        The distance of the closest known answer; infinite if there is none.
    lower_bounds
        A distance that no allowed row can beat.
    tested_steps
        The steps of the model's pipeline that were found to treat each column alone, but only by
        trial. The proof assumes that they do.
    """

    TOLERANCE: ClassVar[float] = 1e-4  # A bound within this share of the distance counts as equal.

    caps: Ints
    distances: Floats
    lower_bounds: Floats
    tested_steps: tuple[str, ...] = ()

    @property
    def is_proved(self) -> Mask:
        return self.lower_bounds >= self.distances * (1 - self.TOLERANCE)


@dataclass(frozen=True, eq=False)
class Result:
    """What a search found, whichever solver ran, or some of those rows.

    A whole result has the front, valid rows first, and then the strategies that the front
    dominates. A strategy is a set of features and directions, and its closest minimal, valid row
    stands for it. Only changed cells are kept, so that thousands of results fit in memory.
    """

    question: Question
    status: Status
    error: str  # empty unless the status is "failed"
    history: Floats  # one row per generation, with the columns of HISTORY
    versions: dict[str, str]

    kinds: NDArray[np.int8]  # per row and feature: UNCHANGED, ACTION or CONSEQUENCE
    values: Floats  # the encoded values of the changed cells, row by row
    objectives: Floats
    prediction: NDArray[Any]
    probability: Floats
    n_agreeing: Ints  # per row, the number of models under which it meets the target
    dominated: Mask  # per row, whether it is off the front
    is_record: Mask  # per row, whether it equals a row of the data

    strategies: Ints  # the positions of the strategies, closest first
    decisive: Mask  # per strategy and feature: the target is lost if that action is undone
    plans: Plans | None = None  # only in a whole result, and only for advice
    proof: Proof | None = None
    was_read: bool = False  # whether the search ran on the compiled models

    def __len__(self) -> int:
        return len(self.kinds)

    def take(self, rows: Ints | Mask | slice) -> "Result":
        """A result with only these rows, and without plans."""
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
    def chance(self) -> Floats:
        """For advice, each row's chance of holding after retraining; NaN if it is not known."""
        if (column := self.question.own_objectives.get(RISK)) is None:
            return np.full(len(self), np.nan)
        return (1 - self.objectives[:, column]).round(2)

    @property
    def matrix(self) -> Floats:
        """The final rows, encoded."""
        matrix = np.tile(self.original.x, (len(self), 1))
        matrix[self.kinds != UNCHANGED] = self.values
        return matrix

    @property
    def directions(self) -> Ints:
        """Per row and feature, the direction of the action, or 0 if there is no action."""
        return self.original.directions(self.matrix) * (self.kinds == ACTION)

    def objectives_frame(self) -> pd.DataFrame:
        return objectives_frame(self.objectives, self.question.objectives)

    def rows(self) -> pd.DataFrame:
        return self.original.decoder().decode(self.matrix).copy()  # Copying consolidates the frame.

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
