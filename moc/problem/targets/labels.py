"""The target that a classifier predicts a given label, or any of several."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from moc.common.arrays import Floats
from moc.common.checks import listing
from moc.common.numerals import Style, percent
from moc.models.model import Model
from moc.models.parsing.links import Link, ScoreInequality, UnreadableError
from moc.models.scores import Scores, log_odds
from moc.problem.targets.base import (
    ONE_OUTPUT,
    USE_VALUE,
    Target,
    Term,
    Verdict,
    margins_within,
    require_classifier,
    wanted_among,
)

# A model with its own threshold can refuse a label that has the highest score. The gap of such a
# miss must stay above zero, so every miss gets a residual gap, which shrinks as the label's lead
# grows.
_RESIDUAL_GAP = 1e-3
_LONGEST_LEAD = 500  # With a longer lead, the residual gap would underflow to zero.
_EVEN = 5e-5  # Only a probability this near a half is shown as 50%.


@dataclass(frozen=True)
class Labels(Target):
    """The target is met if ``predict`` returns one of these labels."""

    labels: tuple[Hashable, ...]

    def _check(self, model: Model) -> None:
        if model.is_multilabel:
            raise ValueError(ONE_OUTPUT)
        require_classifier(model, self.labels)

    def _score(self, model: Model, frame: pd.DataFrame) -> Scores:
        """``predict`` alone says whether the target is met; scores only grade the misses."""
        scores = model.class_scores(frame)
        predicted = model.labels(frame, scores)
        if not model.classes and (model.has_predict or scores is None):
            self._check_looks_like_labels(predicted)
        predicted = predicted.astype(object, copy=False)
        met = reduce(np.logical_or, (predicted == label for label in self.labels))

        miss, margin, probability = np.ones(len(met)), np.where(met, 1.0, -1.0), np.nan
        # Without classes_, the score columns can be matched to labels only if those are 0, 1, ...
        if scores is not None and (model.classes or predicted[0] in range(scores.shape[1])):
            wanted = wanted_among(model.classes or range(scores.shape[1]), self.labels)
            best_wanted = scores[:, wanted].max(axis=1)
            rival = best_wanted if wanted.all() else scores[:, ~wanted].max(axis=1)
            margin = lead = (best_wanted - rival) / 2
            miss = np.maximum(-lead, 0) + _RESIDUAL_GAP * expit(-np.minimum(lead, _LONGEST_LEAD))
            if model.has_probabilities:
                margin, probability = log_odds(best_wanted, rival), scores[:, wanted].sum(axis=1)
        margins = margins_within(margin, 0, np.inf)
        return Scores.of(np.where(met, 0.0, miss), margins, predicted, probability)

    def _inequalities(
        self, model: Model, link: Link, miss: Floats | None = None
    ) -> list[ScoreInequality]:
        if not model.classes:
            raise UnreadableError("the model predicts scores, not labels. Use moc.Value")
        return link.leading(wanted_among(model.classes, self.labels)) if miss is None else []

    def _accepts(self, prediction: Any) -> bool:
        return prediction in self.labels

    def _labels(self) -> tuple[Any, ...]:
        return self.labels

    def _goal(self, style: Style) -> str:
        return " or ".join(map(style.level, self.labels))

    def _outcome(self, prediction: Any, probability: float, style: Style) -> str:
        if math.isnan(probability):
            return style.level(prediction)
        whose = "" if self.labels == (prediction,) else f" for {self._goal(style)}"
        return f"{style.level(prediction)} ({_percent(probability)}{whose})"

    def _verdict(
        self,
        prediction: Any,
        probability: float,
        is_met: bool,
        classes: Sequence[Any],
        style: Style,
    ) -> Verdict:
        wanted, outcome = [*map(style.level, self.labels)], Term("value", [style.level(prediction)])
        if self._accepts(prediction) and not is_met:
            outcome = Term("not_value", wanted)
        chance = (
            None if math.isnan(probability) else Term("chance", [_percent(probability), *wanted])
        )
        return Verdict(Term("the_decision"), outcome, Term("value", wanted), chance)

    def _numeric_output(self, scores: Scores) -> Floats:
        return scores.probability

    def _numeric_output_title(self) -> str:
        return f"probability of {self._goal(Style(None))}"

    def _compact(self, predictions: Any) -> NDArray[Any]:
        """An object array in which all rows share one copy of each label, to save memory."""
        codes, labels = pd.factorize(np.asarray(predictions, dtype=object))
        return np.asarray(labels[codes], dtype=object)

    def _meaning(self) -> list[Any]:
        return sorted(self.labels, key=str)

    def _check_looks_like_labels(self, predicted: NDArray[Any]) -> None:
        if predicted.dtype.kind == "f" and (fractional := predicted != np.rint(predicted)).any():
            raise ValueError(
                f"The model returned the score {predicted[fractional][0]}, which is not a label "
                f"like {listing(self.labels)}. {USE_VALUE}"
            )
        example = predicted[:1].tolist()[0]
        if all(isinstance(label, str) != isinstance(example, str) for label in self.labels):
            raise ValueError(
                f"target: the model returns values such as {example!r}, never "
                f"{listing(self.labels)}. Use a label of that type, or moc.Value for scores."
            )


def _percent(probability: float) -> str:
    return percent(probability, lambda shown: shown != 0.5 or abs(probability - 0.5) < _EVEN)
