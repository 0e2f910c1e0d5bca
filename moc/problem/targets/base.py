"""The interface of a target, and helpers that its kinds share.

A target scores rows against itself, states itself as inequalities for the exact solvers, and puts
itself and a prediction into words.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from moc.common.arrays import Floats, Mask
from moc.common.checks import require_known
from moc.common.numerals import Style
from moc.models.model import Model
from moc.models.parsing.links import Link, ScoreInequality, UnreadableError
from moc.models.scores import Scores

USE_VALUE = "Use a target such as moc.Value(at_least=...) or moc.Value.near(..., tolerance=...)."
ONE_OUTPUT = (
    "The model gives each row several labels. Say what is wanted of each in a dict of targets, "
    "such as {0: moc.Value(at_least=1), 1: moc.Value(at_most=0)}."
)
KINDS: dict[str, type["Target"]] = {}
"""Every kind of target, by the name under which it is stored."""


class Edge(NamedTuple):
    """The lower or upper end of a target.

    Attributes
    ----------
    side
        The column of ``Scores.margins`` that belongs to this end: 0 for the lower, 1 for the upper.
    reference
        A target that is the same for all targets on the same score, wherever their ends
        lie. The data thus needs scoring only once for all of them.
    offset
        A row's margin at this end is its margin under the ``reference``, less the offset. So it is
        the lower end itself, or the upper end negated.
    """

    side: int
    reference: "Target"
    offset: float


class Term(NamedTuple):
    """A phrase of the letter, by its key, and the words that go into it."""

    phrase: str
    words: Sequence[str] = ()


class Verdict(NamedTuple):
    """A prediction and the target in the words of a letter, whose reader knows of no model."""

    subject: Term  # what is predicted, such as "the decision"
    outcome: Term  # what the prediction is
    goal: Term  # what the prediction should be
    chance: Term | None = None  # Its words are the percentage, and then the labels that it is for.


@dataclass(frozen=True)
class Target(ABC):
    """The outcome that is wanted. Each kind is a frozen dataclass, and is stored as its fields.

    The underscores keep these methods out of the users' API; the rest of moc calls them.
    """

    def __init_subclass__(cls) -> None:
        KINDS.setdefault(cls.__name__.lower(), cls)

    @abstractmethod
    def _check(self, model: Model) -> None:
        """Raise if this target does not fit the model, as a label does not fit a regressor."""

    @abstractmethod
    def _score(self, model: Model, frame: pd.DataFrame) -> Scores:
        """Call the model, and say how far each row is from the target."""

    @abstractmethod
    def _accepts(self, prediction: Any) -> bool:
        """Whether one model's prediction meets the target."""

    @abstractmethod
    def _goal(self, style: Style) -> str:
        """The wanted outcome, in words that can follow "makes the prediction"."""

    @abstractmethod
    def _outcome(self, prediction: Any, probability: float, style: Style) -> str:
        """A prediction, in as many digits as show on which side of the target it lies."""

    def _verdict(
        self,
        prediction: Any,
        probability: float,
        is_met: bool,
        classes: Sequence[Any],
        style: Style,
    ) -> Verdict:
        """Word a prediction for a letter.

        With several models, the prediction is the first model's, and ``is_met`` is about all of
        them.
        """
        is_split = self._accepts(prediction) and not is_met
        shown = self._outcome(prediction, probability, style)
        outcome = Term("unconfirmed" if is_split else "value", [shown])
        return Verdict(Term("the_result"), outcome, Term("value", [self._goal(style)]))

    def _inequalities(
        self, model: Model, link: Link, miss: Floats | None = None
    ) -> list[ScoreInequality]:
        """Linear inequalities that a parsed model's raw scores must satisfy to meet the target.

        They may be a relaxation. Given the raw scores of a row that satisfies them and still misses
        the target (``miss``), this returns further inequalities that rule it out.
        """
        raise UnreadableError(f"a {type(self).__name__} is no interval or label. Use one")

    def _labels(self) -> tuple[Any, ...]:
        """The labels that the target names."""
        return ()

    def _outputs(self) -> tuple[Any, ...]:
        """The outputs that the target names, if the model has several."""
        return ()

    def _classes(self, model: Model) -> tuple[Any, ...]:
        """The model's labels, if they are known. The user may give words for each."""
        return tuple(model.classes or ())

    def _edges(self) -> list[Edge]:
        """The ends of the target that a row could miss. With two, a score can also overshoot."""
        return [Edge(0, self, 0.0)]

    def _subject(self, style: Style) -> str:
        """What the target is about, in words."""
        return "the prediction"

    def _numeric_output(self, scores: Scores) -> Floats:
        """The model's output as one number per row, to plot or compare; NaN if there is none."""
        return scores.prediction

    def _numeric_output_title(self) -> str:
        return self._subject(Style(None)).removeprefix("the ")

    def _compact(self, predictions: Any) -> NDArray[Any]:
        """The predictions as the array in which a result keeps them."""
        return np.asarray(predictions, dtype=float)

    def _meaning(self) -> list[Any]:
        """A form that is equal for targets which differ only in how they were written."""
        return [getattr(self, field.name) for field in fields(self)]


def plain(label: Any) -> Any:
    """A NumPy scalar as a Python value; any other label as it is."""
    return label.item() if isinstance(label, np.generic) else label


def require_classifier(model: Model, labels: Sequence[Any]) -> None:
    if model.is_regressor:
        raise ValueError(f"The model is a regressor, so it predicts no labels. {USE_VALUE}")
    if model.has_classes_per_output:
        raise ValueError(ONE_OUTPUT)
    if model.classes:
        wanted_among(model.classes, labels)


def wanted_among(classes: Sequence[Any], labels: Sequence[Any]) -> Mask:
    """Which of the classes are among the labels. A label that is no class is an error."""
    for label in labels:
        require_known(label, classes, "label", "target")
    return np.array([label in labels for label in classes])


def margins_within(value: Floats, low: float, high: float) -> Floats:
    """How far each value lies above ``low`` and below ``high``, as two columns."""
    return np.column_stack([value - low, high - value])
