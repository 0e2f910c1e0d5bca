"""What every kind of target must know."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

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

_SOFTENING = 1e-4  # so that a forest's probability of exactly 0 is not infinitely far away
_BELOW_ITS_OWN, _ZERO = 0.01, 1e-15  # a softening that goes unnoticed; the noise of undoing one


class Edge(NamedTuple):
    """One end of a target. Its margin is the ``scale``'s, less the ``height``."""

    side: int  # the column of the margins
    scale: "Target"  # the same for all targets on the same score, wherever their ends lie
    height: float


class Term(NamedTuple):
    """A phrase of the letter, by its key, and the words that go into it."""

    phrase: str
    words: Sequence[str] = ()


class Verdict(NamedTuple):
    """A prediction and the target, for a reader who has never heard of a model."""

    subject: Term
    outcome: Term
    goal: Term
    chance: Term | None = None  # the percentage, and then the labels that it is for


@dataclass(frozen=True)
class Target(ABC):
    """A frozen dataclass, which is stored as its fields.

    The underscores keep these methods out of the users' API; the rest of moc calls them.
    """

    def __init_subclass__(cls) -> None:
        KINDS.setdefault(cls.__name__.lower(), cls)

    @abstractmethod
    def _check(self, model: Model) -> None:
        """Refuse a model that cannot be held against this target."""

    @abstractmethod
    def _score(self, model: Model, frame: pd.DataFrame) -> Scores:
        """Call the model, and say how far each row is from the target."""

    @abstractmethod
    def _accepts(self, prediction: Any) -> bool:
        """Whether one model's prediction meets the target."""

    @abstractmethod
    def _goal(self, style: Style) -> str:
        """What is wanted, to follow "makes the prediction"."""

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
        """With several models, the prediction is the first's, and ``is_met`` is about all."""
        is_split = self._accepts(prediction) and not is_met
        shown = self._outcome(prediction, probability, style)
        outcome = Term("unconfirmed" if is_split else "value", [shown])
        return Verdict(Term("the_result"), outcome, Term("value", [self._goal(style)]))

    def _inequalities(
        self, model: Model, link: Link, miss: Floats | None = None
    ) -> list[ScoreInequality]:
        """What it takes of a read model's raw scores; with those of a miss, what else it takes."""
        raise UnreadableError(f"a {type(self).__name__} is no interval or label. Use one")

    def _labels(self) -> tuple[Any, ...]:
        """Those that the target names."""
        return ()

    def _outputs(self) -> tuple[Any, ...]:
        """Those that the target names, of a model that has several."""
        return ()

    def _classes(self, model: Model) -> tuple[Any, ...]:
        """All that the user may give words for, if they are known."""
        return tuple(model.classes or ())

    def _edges(self) -> list[Edge]:
        """The ends that a row could miss. With two, more is not better."""
        return [Edge(0, self, 0.0)]

    def _subject(self, style: Style) -> str:
        return "the prediction"

    def _heights(self, scores: Scores) -> Floats:
        """One number per row, to draw or to compare; NaN if the model gives none."""
        return scores.prediction

    def _height_title(self) -> str:
        return self._subject(Style(None)).removeprefix("the ")

    def _compact(self, predictions: Any) -> NDArray[Any]:
        """The predictions as a result keeps them."""
        return np.asarray(predictions, dtype=float)

    def _meaning(self) -> list[Any]:
        """Equal for targets that differ only in how they were written."""
        return [getattr(self, field.name) for field in fields(self)]


def plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label


def require_classifier(model: Model, labels: Sequence[Any]) -> None:
    if model.is_regressor:
        raise ValueError(f"The model is a regressor, so it predicts no labels. {USE_VALUE}")
    if model.has_classes_per_output:
        raise ValueError(ONE_OUTPUT)
    if model.classes:
        wanted_among(model.classes, labels)


def wanted_among(classes: Sequence[Any], labels: Sequence[Any]) -> Mask:
    for label in labels:
        require_known(label, classes, "label", "target")
    return np.array([label in labels for label in classes])


def log_odds(ours: Any, rival: Any) -> Any:
    return np.log((np.maximum(ours, 0) + _SOFTENING) / (np.maximum(rival, 0) + _SOFTENING))


def sharpened(scores: Floats, own: float) -> Floats:
    """Log odds with less softening, where it would flatten those around a tiny probability."""
    p, own_p = (np.clip(expit(s) * (1 + 2 * _SOFTENING) - _SOFTENING, 0, 1) for s in (scores, own))
    softening = min(_SOFTENING, own_p * _BELOW_ITS_OWN) if own_p > _ZERO else _SOFTENING
    return np.asarray(np.log((p + softening) / (1 - p + softening)))


def margins_within(value: Floats, low: float, high: float) -> Floats:
    return np.column_stack([value - low, high - value])
