"""Refit a surrogate, for a function or for a model that is too costly to refit.

How steady a model is depends on its kind. So a few kinds are tried, and the one that comes closest
to the model's own scores stands in for it.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from moc.common.arrays import Floats
from moc.models.chance.design import Design
from moc.models.chance.fit_costs import MOST_BINS, MOST_TREES, Columns, fit_seconds
from moc.models.chance.labels import draw
from moc.models.chance.learners import Learner, Scorer, affordable
from moc.models.chance.tree_sums import TreeSum
from moc.models.parsing.ensemble import Ensemble
from moc.models.parsing.from_sklearn import reader_for
from moc.models.scores import log_odds

_CLOSE_ENOUGH = 0.2  # of the scores' spread; no costlier kind is tried after such an error
_TRIALS = 1.3  # Trying the kinds adds this much to the cost of the refits.
_CERTAIN = 5  # Log odds beyond this count as alike.


class Surrogate(Learner):
    """Its scores are log odds if it has two classes, and otherwise what it predicts."""

    def __init__(
        self, template: Any, design: Design, rows: Floats, teacher: Floats, labels: Any
    ) -> None:
        super().__init__(template, design(rows), teacher, labels)
        self._design = design

    def scorer(self, fits: Sequence[Any]) -> Scorer:
        return partial(_scores, self._design, [as_tree_sum(fitted) for fitted in fits])

    def _outputs(self, fitted: Any, table: Any) -> Floats:
        scores = _score(as_tree_sum(fitted), table)
        return scores if self.teacher.ndim == 1 else _as_logits(scores)


def closest_surrogate(
    design: Design,
    rows: Floats,
    scores: Floats,
    are_log_odds: bool,
    labels: NDArray[Any] | None,
    rng: np.random.Generator,
) -> tuple[Surrogate, int]:
    """The surrogate, and the number of fits that it can have."""
    teacher = _as_logits(scores) if are_log_odds else scores
    comparable = partial(np.clip, a_min=-_CERTAIN, a_max=_CERTAIN) if are_log_odds else np.asarray
    every_row, trials = np.arange(len(rows)), []
    for template, learns_by_heart in _kinds(are_log_odds):
        surrogate = Surrogate(template, design, rows, teacher, labels)
        guess: NDArray[Any] = scores
        if are_log_odds:
            guess = 1 * (scores > 0) if learns_by_heart else draw(teacher, every_row, rng)
        if are_log_odds and guess.min() == guess.max():
            continue
        fitted = surrogate.fit(every_row, guess if labels is None else labels, rng)
        own = _score(as_tree_sum(fitted), surrogate.table)
        trials.append((np.std(comparable(own) - comparable(scores)), template, fitted))
        if trials[-1][0] <= _CLOSE_ENOUGH * comparable(scores).std():
            break
    _, template, fitted = min(trials, key=lambda trial: trial[0])
    columns = Columns.of(surrogate.table)
    n, n_fits = affordable(lambda n: _TRIALS * fit_seconds(fitted, columns, n), len(rows))
    labels = None if labels is None else labels[:n]
    return Surrogate(template, design, rows[:n], teacher[:n], labels), n_fits


def small_booster(n_trees: int, n_leaves: int, is_classifier: bool = False) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    kind = HistGradientBoostingClassifier if is_classifier else HistGradientBoostingRegressor
    sizes = {"max_iter": n_trees, "max_leaf_nodes": n_leaves, "max_bins": MOST_BINS}
    return kind(learning_rate=8 / n_trees, early_stopping=False, **sizes)


def as_tree_sum(fitted: Any) -> TreeSum:
    read = reader_for(fitted)
    assert read is not None
    return TreeSum(Ensemble([read(fitted)], most_cells=2**62))


def _kinds(is_classifier: bool) -> Iterator[tuple[Any, bool]]:
    """Estimators, cheapest first, each with whether it learns its labels by heart."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression, Ridge

    yield (LogisticRegression() if is_classifier else Ridge()), False
    yield small_booster(40, 8, is_classifier), False
    yield small_booster(70, 31, is_classifier).set_params(learning_rate=0.14), True
    if is_classifier:
        yield RandomForestClassifier(MOST_TREES), True


def _scores(design: Design, fits: list[TreeSum], _: pd.DataFrame, rows: Floats) -> Floats:
    table = design(rows)
    return np.array([_score(fitted, table) for fitted in fits])


def _score(fitted: TreeSum, table: Floats) -> Floats:
    """Only a forest has two outputs, which are its shares of votes."""
    raw = fitted(table)
    return np.asarray(raw[:, 0] if raw.shape[1] == 1 else log_odds(raw[:, 1], raw[:, 0]))


def _as_logits(scores: Floats) -> Floats:
    return np.column_stack([np.zeros(len(scores)), scores])
