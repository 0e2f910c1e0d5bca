"""The target that keeps several outputs of a model within bounds, given as a dict."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from moc.common.arrays import Floats
from moc.common.checks import require_known
from moc.common.numerals import Style
from moc.models.model import Model, as_tuples
from moc.models.parsing.links import Link, ScoreInequality, UnreadableError
from moc.models.scores import Scores
from moc.problem.targets.base import Target, margins_within, plain
from moc.problem.targets.intervals import Value


@dataclass(frozen=True)
class Outputs(Target):
    """An interval for each of some outputs, all of which must be met.

    A prediction is a tuple, and the gap is the sum of the outputs' gaps. ``keys`` has the outputs'
    names or positions, and ``bounds`` their intervals.
    """

    keys: tuple[Hashable, ...]
    bounds: tuple[tuple[float, float], ...]

    @classmethod
    def of(cls, targets: Mapping[Any, Any]) -> "Outputs":
        if not targets or not all(isinstance(target, Value) for target in targets.values()):
            raise ValueError(
                "A dict of targets needs a moc.Value for each output that it names, as in "
                f"{{0: moc.Value(at_least=5)}}, not {targets!r}. For one per row, use PerRow."
            )
        return cls(tuple(map(plain, targets)), tuple(each.bounds for each in targets.values()))

    @property
    def _parts(self) -> list[Value]:
        return [Value(at_least=low, at_most=high) for low, high in self.bounds]

    def _check(self, model: Model) -> None:
        if not (model.has_predict or model.is_function):
            raise ValueError("A dict of targets needs a function, or a model with predict.")

    def _score(self, model: Model, frame: pd.DataFrame) -> Scores:
        table, gaps, values, inside = model.output_table(frame), [], [], []
        for key, part in zip(self.keys, self._parts, strict=True):
            gap, value = part._gap(_column(table, key))
            gaps.append(gap)
            values.append(value)
            inside.append(margins_within(value, *part.bounds).min(axis=1) / _unit(part))
        # Outside the target, the margin sums all the outputs that miss, so that a step towards any
        # of them is progress. Inside, it is the least of their margins.
        margin = np.maximum(np.min(inside, axis=0), 0) + np.minimum(inside, 0).sum(axis=0)
        margins, predictions = margins_within(margin, 0, np.inf), as_tuples(np.transpose(values))
        return Scores.of(np.sum(gaps, axis=0), margins, predictions, np.nan)

    def _inequalities(
        self, model: Model, link: Link, miss: Floats | None = None
    ) -> list[ScoreInequality]:
        if model.classes or model.is_outlier_detector:
            raise UnreadableError("a dict of targets is read only for a regressor. Use a label")
        inequalities, outputs = [], range(link.n_outputs)
        for key, bounds in zip(self.keys, self.bounds, strict=True):
            require_known(key, outputs, "output", "target")
            inequalities += link.within(outputs.index(key), *bounds, miss)  # type: ignore[arg-type]
        return inequalities

    def _accepts(self, prediction: Any) -> bool:
        return all(part._accepts(v) for part, v in zip(self._parts, prediction, strict=True))

    def _outputs(self) -> tuple[Any, ...]:
        return self.keys

    def _classes(self, model: Model) -> tuple[Any, ...]:
        return ()

    def _goal(self, style: Style) -> str:
        return self._each((part._goal(replace(style, levels={})) for part in self._parts), style)

    def _outcome(self, prediction: Any, probability: float, style: Style) -> str:
        pairs, of_values = zip(self._parts, prediction, strict=True), replace(style, levels={})
        return self._each((part._outcome(v, probability, of_values) for part, v in pairs), style)

    def _each(self, texts: Iterable[str], style: Style) -> str:
        names = (
            style.levels.get(key, f"output {key}" if isinstance(key, int) else key)
            for key in self.keys
        )
        return " and ".join(f"{text} for {name}" for text, name in zip(texts, names, strict=True))

    def _numeric_output(self, scores: Scores) -> Floats:
        return scores.probability

    def _compact(self, predictions: Any) -> NDArray[Any]:
        return np.fromiter(predictions, dtype=object)


def _column(table: pd.DataFrame, key: Hashable) -> NDArray[Any]:
    if key not in table.columns and isinstance(key, int) and 0 <= key < table.shape[1]:
        return table.iloc[:, key].to_numpy()
    require_known(key, table.columns, "output", "target")
    return table[key].to_numpy()


def _unit(part: Value) -> float:
    """Roughly the output's scale, so that one in thousands does not drown one in tenths."""
    low, high = part.bounds
    return (high - low if math.isfinite(high - low) else min(abs(low), abs(high))) or 1.0
