"""What is refitted: a clone of the user's estimator, or else a surrogate for it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from moc.common.arrays import Floats, Ints
from moc.models.chance.labels import Labeller, drawn_classes, drawn_values
from moc.models.retraining import seeded

Scorer: TypeAlias = Callable[[pd.DataFrame, Floats], Floats]
"""Takes some rows as a table and encoded, and gives their scores, with a line for each refit."""

_FOREST_SPREAD = 0.85  # Its refits have fewer trees, and so differ more than the real ones would.
_LEAST_FITS, _MOST_FITS = 14, 22
_SECONDS, _USUAL_ROWS = 2.3, 5000  # what the fits may cost on up to so many rows
_OVERRUN = 1.4  # The least number of fits may cost so much more.
_GROWTH = 0.85  # More rows get nearly in proportion more time, so 20,000 get 7 seconds.


class Learner(ABC):
    """An unfitted estimator, the rows that it learns from, and what the model says about them.

    Attributes
    ----------
    table
        The rows, as the estimator takes them.
    teacher
        The model's outputs for them: a number each, or the log probability of each class.
    labels
        The true labels in the form of a ``Labeller``, if the user gave them.
    may_shift
        Whether the classes may weigh otherwise in a refit than they did in the model.
    """

    may_shift = False

    def __init__(
        self, template: Any, table: Any, teacher: Floats, labels: NDArray[Any] | None
    ) -> None:
        self._template, self.table, self.teacher, self.labels = template, table, teacher, labels

    @property
    def spread_factor(self) -> float:
        """The real model's spread under retraining, over that of these refits."""
        return _FOREST_SPREAD if getattr(self._template, "bootstrap", False) is True else 1.0

    def labeller(self, rng: np.random.Generator) -> Labeller:
        if self.labels is not None:
            return self.labels.__getitem__
        draw = drawn_values if self.teacher.ndim == 1 else drawn_classes
        return draw(self.teacher, self, rng)

    def bootstrap(self, rng: np.random.Generator) -> Ints:
        """Rows drawn with replacement. With true classes, each class keeps at least one."""
        rows = rng.integers(len(self.teacher), size=len(self.teacher))
        if self.labels is not None and self.teacher.ndim > 1:
            classes, firsts = np.unique(self.labels, return_index=True)
            rows = np.append(rows, firsts[~np.isin(classes, self.labels[rows])])
        return rows

    def fit(self, rows: Ints, labels: NDArray[Any], rng: np.random.Generator) -> Any:
        estimator = seeded(self._template, int(rng.integers(2**31)))
        return estimator.fit(self._take(rows), self._as_given(labels))

    def outputs(self, fitted: Any, rows: Ints) -> Floats:
        """What a fit says about some of the rows, in the form of ``teacher``."""
        return self._outputs(fitted, self._take(rows))

    @abstractmethod
    def scorer(self, fits: Sequence[Any]) -> Scorer:
        """A function for the scores of any rows."""

    @abstractmethod
    def _outputs(self, fitted: Any, table: Any) -> Floats: ...

    def _as_given(self, labels: NDArray[Any]) -> NDArray[Any]:
        return labels

    def _take(self, rows: Ints) -> Any:
        from sklearn.utils import _safe_indexing

        return _safe_indexing(self.table, rows)


def affordable(seconds: Callable[[int], float], n_rows: int) -> tuple[int, int]:
    """The number of rows and of fits, given what one fit costs on so many rows.

    Rows are given up only if the least number of fits would take too long.
    """
    budget = _SECONDS * max(n_rows / _USUAL_ROWS, 1) ** _GROWTH
    while n_rows > 1 and _LEAST_FITS * seconds(n_rows) > _OVERRUN * budget:
        n_rows = n_rows * 9 // 10
    return n_rows, int(np.clip(budget / seconds(n_rows), _LEAST_FITS, _MOST_FITS))
