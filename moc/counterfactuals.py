"""The results that users hold."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from moc.arrays import Ints
from moc.checks import as_positions, spellchecked
from moc.objectives.costs import OBJECTIVES, objectives_frame
from moc.objectives.hypervolume import hypervolume, reference_point
from moc.objectives.model import as_models
from moc.objectives.scoring import Scorer
from moc.results import selection, storage
from moc.results.answers import HISTORY, Answers, Outcome, Status
from moc.views import page, summary, text
from moc.views.plots import changes, convergence, parallel, tradeoff
from moc.views.wording import Format, Wording

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@spellchecked
class Counterfactuals:
    """Changed versions of one row. Holds data only, and can be indexed by a mask or a slice.

    Every table is built when it is asked for, and numbers the counterfactuals from 0.
    """

    def __init__(self, answers: Answers, unanswered: Outcome | None = None) -> None:
        self._chosen = answers
        self._unanswered = unanswered  # if the search found nothing valid, text says why

    @property
    def _answers(self) -> Answers:
        return self._chosen

    def __len__(self) -> int:
        return len(self._answers)

    def __getitem__(self, key: Any) -> Counterfactuals:
        hint = "For a column, use .rows[name] or .objectives[name]."
        positions = as_positions(key, len(self), hint)
        return Counterfactuals(self._answers.take(positions), self._unanswered)

    def __iter__(self) -> Iterator[Counterfactuals]:
        return (self[position] for position in range(len(self)))

    def __repr__(self) -> str:
        return self._summary().as_text()

    def _repr_html_(self) -> str:
        return self._summary().as_html()

    def _summary(self) -> summary.Summary:
        return summary.of_counterfactuals(self._answers)

    @property
    def original(self) -> pd.DataFrame:
        """The row that is explained."""
        return self._answers.original.frame.copy()

    @property
    def rows(self) -> pd.DataFrame:
        """The counterfactuals, with the columns and dtypes of the data."""
        return self._answers.rows()

    @property
    def objectives(self) -> pd.DataFrame:
        """``target_gap``, ``distance``, ``n_changes`` and ``data_distance``."""
        return objectives_frame(self._answers.objectives)

    @property
    def predictions(self) -> pd.Series:
        """What the target is about: the predicted label, the probability, or the value."""
        return pd.Series(self._answers.prediction, name="prediction", copy=True).infer_objects()

    @property
    def probabilities(self) -> pd.Series:
        """The probability of the wanted label or labels; NaN if the model gives none."""
        return pd.Series(self._answers.probability, name="probability", copy=True)

    @property
    def dominated(self) -> pd.Series:
        """Whether a row of the front beats each one. Only strategies can be dominated."""
        return pd.Series(self._answers.dominated, name="dominated", copy=True)

    @property
    def valid(self) -> Counterfactuals:
        """Those that meet the target."""
        return self[self._answers.is_valid]

    def to_frame(self) -> pd.DataFrame:
        """The rows, then ``prediction``, the objectives and ``dominated``.

        An added column gets a trailing underscore if the data has a column of that name.
        """
        rows = self.rows
        added = pd.concat([self.predictions, self.objectives, self.dominated], axis=1)
        added.columns = [unused_name(name, rows.columns) for name in added.columns]
        return pd.concat([rows, added], axis=1)

    def changes(self) -> pd.DataFrame:
        """One row per changed cell.

        The columns are ``counterfactual``, ``feature``, ``before``, ``after`` and ``kind``, which
        is ``"action"`` or ``"consequence"``.
        """
        return self._answers.changes()

    def holds_under(self, models: Any) -> pd.Series:
        """For each counterfactual, the share of these models under which it meets the target."""
        question = self._answers.question
        scorer = Scorer(as_models(models, question.original.schema), question.target)
        met = [scores.gap == 0 for scores in scorer.each(self.rows)]
        return pd.Series(np.mean(met, axis=0), name="holds")

    def to_text(
        self,
        *,
        names: Mapping[Any, str] | None = None,
        units: Mapping[Any, str] | None = None,
        formats: Mapping[Any, Format] | None = None,
    ) -> str:
        """One sentence per line and counterfactual; for a whole front, those of ``select(3)``.

        If the search found nothing valid, gives the nearest miss and the constraints instead.

        Parameters
        ----------
        names, units, formats
            Keyed by feature, or by ``"prediction"``. A unit follows the value. A format is a
            pattern such as ``"${:,.0f}"``, or a function from a value to text.
        """
        wording = Wording(self._answers.question, names, units, formats)
        if self._unanswered:
            return "\n".join(text.no_answer(self._unanswered, wording))
        picks = self._default_picks()
        return "\n".join(text.sentences(self._answers if picks is None else picks, wording))

    def plot_tradeoff(
        self,
        x: str = "distance",
        y: str = "data_distance",
        *,
        all_pairs: bool = False,
        picks: Counterfactuals | None = None,
        ax: Axes | None = None,
    ) -> Any:
        """Two objectives on the axes, and the other two as colour and marker.

        ``picks`` are ringed and numbered; on a whole front they default to ``select(3)``.
        Returns the axes, or with ``all_pairs`` a 2 by 3 array of them.
        """
        marked = self._default_picks() if picks is None else answers_of(picks, "picks")
        if not all_pairs:
            return tradeoff.plot_pair(self._answers, x, y, marked, ax)
        if ax is not None:
            raise ValueError("all_pairs draws six panels in a figure of its own. Leave out ax.")
        return tradeoff.plot_all_pairs(self._answers, marked)

    def plot_parallel(self, *, max_features: int = 12, ax: Axes | None = None) -> Axes:
        """Each valid counterfactual as a line through the features that change most often."""
        return parallel.plot_parallel(self._answers, max_features, ax)

    def plot_changes(self, *, max_features: int = 25, ax: Axes | None = None) -> Axes:
        """Which features the valid counterfactuals change, how often, and in which direction."""
        return changes.plot_changes(self._answers, max_features, ax)

    def _default_picks(self) -> Answers | None:
        return None


@spellchecked
class ParetoSet(Counterfactuals):
    """The whole front for one row: valid rows first, closest first, then the near misses."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.answers, None if len(outcome.strategies) else outcome)
        self._outcome = outcome

    @property
    def _answers(self) -> Answers:
        return self._outcome.front

    def _summary(self) -> summary.Summary:
        return summary.of_front(self._outcome)

    def _default_picks(self) -> Answers:
        return self.select(3)._answers

    @property
    def status(self) -> Status:
        """``"found"``, ``"already_met"``, ``"none_found"`` or ``"none_exists"``.

        In a batch, a row that raised an error is ``"failed"``.
        """
        return self._outcome.status

    @property
    def history(self) -> pd.DataFrame:
        """The state of the front after each generation, and at the end."""
        history = pd.DataFrame(self._outcome.history, columns=list(HISTORY), copy=True)
        return history.astype(HISTORY).rename_axis("generation")

    def hypervolume(self, reference: Sequence[float] | None = None) -> float:
        """The volume that the front dominates, up to a reference point.

        The default point is the original row's gap (1 if it has none), a distance of 1, the
        number of features, and a data distance of 1.
        """
        answers = self._answers
        point = reference_point(answers.question.gap, len(answers.original.x))
        if reference is not None:
            point = np.asarray(reference, dtype=float)
            if point.shape != (len(OBJECTIVES),) or not np.isfinite(point).all():
                raise ValueError(f"reference needs one finite number for each of {OBJECTIVES}.")
        return hypervolume(answers.objectives, point)

    def strategies(self) -> Counterfactuals:
        """The closest minimal, valid counterfactual for each distinct way; closest first.

        A way is a set of features acted on, with the direction of each number or ordered level.
        Minimal means that undoing any one action loses the target or breaks a constraint.
        Some are not on the front: see ``dominated``.
        """
        return self._subset(self._outcome.strategies)

    def select(self, k: int = 3) -> Counterfactuals:
        """Up to ``k`` strategies, as different from each other as possible; closest first."""
        return self._subset(selection.most_different(self._outcome, k))

    def best(self, weights: Mapping[str, float]) -> Counterfactuals:
        """The row of the front with the lowest weighted sum of the objectives.

        An objective that is left out weighs 0. Unless ``target_gap`` weighs enough, the winner
        is a near miss.
        """
        return self._subset(selection.lowest_weighted_sum(self._answers, weights))

    def conflicts(self) -> pd.DataFrame:
        """Features that some strategies raise (``n_increase``) and some lower (``n_decrease``)."""
        return selection.conflicts(self.strategies()._answers)

    def plot_convergence(self, y: str = "hypervolume", *, ax: Axes | None = None) -> Axes:
        """A column of ``history`` against the rows scored so far."""
        return convergence.plot_convergence(self.history, y, ax)

    def to_html(
        self,
        *,
        names: Mapping[Any, str] | None = None,
        units: Mapping[Any, str] | None = None,
        formats: Mapping[Any, Format] | None = None,
        include_data_rows: bool = False,
    ) -> str:
        """One self-contained page on which a reader explores the valid counterfactuals.

        Those that equal a row of the data are other people's records, and are left out unless
        ``include_data_rows`` is set. The other options are those of ``to_text``.
        """
        wording = Wording(self._answers.question, names, units, formats)
        return page.page(self._outcome, wording, include_data_rows)

    def to_json(self) -> str:
        """Strict, versioned JSON, with the target, constraints, seed and package versions."""
        return storage.to_json(self._outcome)

    @classmethod
    def from_json(cls, text: str | bytes) -> ParetoSet:
        """Restore exactly what ``to_json`` stored."""
        return cls(storage.from_json(text))

    def _subset(self, positions: Ints) -> Counterfactuals:
        return Counterfactuals(self._outcome.answers.take(positions), self._unanswered)


def answers_of(counterfactuals: Any, what: str) -> Answers:
    if not isinstance(counterfactuals, Counterfactuals):
        raise TypeError(
            f"{what} must be counterfactuals such as front.select(3), "
            f"not {type(counterfactuals).__name__}."
        )
    return counterfactuals._answers


def unused_name(name: str, taken: pd.Index) -> str:
    while name in taken:
        name += "_"
    return name
