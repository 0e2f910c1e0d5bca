"""Score each person with one feature changed at a time, whatever the constraints are."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from moc.common.arrays import MISSING, Floats, Ints, Mask
from moc.data.dataset import FEW_RECORDS, Dataset
from moc.data.features import Feature
from moc.data.inference import FAR_VALUES
from moc.data.text_cells import folded
from moc.job import job_for
from moc.models.predictor import Final, Steps
from moc.models.scores import Scores
from moc.problem.problem import Problem
from moc.recourse.shared.people import People, Person, in_shared_calls
from moc.results.result import Question

_MOST_LEVELS = 100
_WORDS_FOR_BLANK = {"", "?", "missing", "unknown", "n/a", "na"}


class Changes(NamedTuple):
    """The changes that are tried on everyone, with an entry for each.

    A number's values are in ascending order. A blank has the value ``MISSING``, and comes last.
    """

    features: Ints
    values: Floats
    donors: pd.DataFrame  # for each blank, a row that has it as the model knows it

    @property
    def is_blank(self) -> Mask:
        return self.values == MISSING

    def table(self, problem: Problem, chosen: Ints) -> pd.DataFrame:
        """One person's row after each of the chosen changes, which are all blanks or none."""
        if not self.is_blank[chosen].any():
            return problem.space.decoder.decode(self.rows(problem)[0][chosen])
        donors = self.donor_of(chosen)
        return problem.original.with_cells_of(donors, self.features[chosen], np.arange(len(chosen)))

    def donor_of(self, blanks: Ints) -> pd.DataFrame:
        return self.donors.iloc[blanks - self.is_blank.argmax()]

    def rows(self, problem: Problem) -> tuple[Floats, Mask]:
        """The encoded rows for all but the blanks, and which of them the table can hold."""
        is_set = ~self.is_blank
        actions = np.tile(problem.space.x, (is_set.sum(), 1))
        actions[np.arange(len(actions)), self.features[is_set]] = self.values[is_set]
        return problem.space.apply(actions)[1:]


class Variations:
    """What the model makes of each change, with a row per person and a column per change.

    Attributes
    ----------
    margins
        How far inside the target the row then lies; NaN where it was not scored.
    meets
        Whether it then meets the target.
    n_failed
        The number of people for whom the model raised on some change.
    """

    def __init__(self, people: People) -> None:
        self.people, self.changes = people, _changes_for(people)
        shape = len(people.rows), len(self.changes.values)
        self.margins, self.meets = np.full(shape, np.nan), np.zeros(shape, dtype=bool)
        self.n_failed = 0
        ask = partial(in_shared_calls, steps=self._steps, n_rows=max(shape[1], 1))
        for i, answer in people.each(ask):
            if not (has_failed := isinstance(answer, Exception)):
                self.margins[i], self.meets[i], has_failed = answer
            self.n_failed += has_failed

    def are_rare(self, chosen: Ints) -> Mask:
        """Whether each change is to a level that too few records have for it to be named."""
        dataset, features = self.people.dataset, self.changes.features[chosen]
        values = self.changes.values[chosen]
        counts = (dataset.marginals[:, features] == values).sum(axis=0)
        is_level = ~dataset.schema.is_number[features] & (values != MISSING)
        return is_level & (counts < FEW_RECORDS) & dataset.has_rows

    def example(self, person: int, chosen: Ints) -> tuple[pd.DataFrame, Scores, Question]:
        """One person's row and then that row after each change, with the model's own scores."""
        job = job_for(self.people.jobs, person)
        problem = job.problem(self.people.rows.iloc[[person]])
        table = pd.concat([problem.original.frame, self.changes.table(problem, chosen)])
        table = table.reset_index(drop=True)
        question = Question(problem.original, job.target, {}, job.seed)
        return table, job.predictor.score(job.target, table), question

    def _steps(self, person: Person) -> Steps[tuple[Floats, Mask, bool]]:
        changes, problem = self.changes, person.problem
        margins, meets = np.full(len(changes.values), np.nan), np.zeros_like(changes.is_blank)
        rows, is_possible = changes.rows(problem)
        blanks = np.flatnonzero(changes.is_blank & (problem.space.x[changes.features] != MISSING))
        requests = [(np.flatnonzero(is_possible), rows[is_possible].view(Final))]
        requests += [(blanks, changes.table(problem, blanks))] if len(blanks) else []
        has_failed = False
        for places, request in (each for each in requests if len(each[0])):
            try:
                scores = yield request
            except Exception:  # A model that refuses blanks still shows its other faults.
                has_failed = True
            else:
                margins[places], meets[places] = scores.margins.min(axis=1), scores.gap == 0
        return margins, meets, has_failed


def _changes_for(people: People) -> Changes:
    dataset, schema = people.dataset, people.schema
    free = np.flatnonzero(~dataset.mechanism.is_derived).tolist()
    pairs, donors = [(j, value) for j in free for value in _values(dataset, j)], []
    for j in free:
        feature = schema.features[j]
        for cells in _blanks(feature, dataset.marginal_sample) or _blanks(feature, people.rows):
            donor = dataset.marginal_sample[:1].astype(object)
            donor.loc[:, list(feature.columns)] = np.array([cells], dtype=object)
            donors.append(schema.conform(donor, "rows"))
            pairs.append((j, MISSING))
    features, values = np.array(pairs).reshape(-1, 2).T
    return Changes(features.astype(np.intp), values, pd.concat(donors or [schema.template]))


def _blanks(feature: Feature, table: pd.DataFrame) -> list[tuple[Any, ...]]:
    """The cells of each kind of blank in the table. The model is given no other kind."""
    column = table[feature.columns[0]]
    words = [level for level in feature.levels if folded(str(level)) in _WORDS_FOR_BLANK]
    # A code that only its size gave away may be a cap, as 99,999 is, and no blank.
    caps = [
        code for code in feature.sentinels if FAR_VALUES in feature.source and code > feature.high
    ]
    is_blank = ((feature.encode(table) == MISSING) | column.isin(words)) & ~column.isin(caps)
    cells = table.loc[is_blank, list(feature.columns)].drop_duplicates()
    return list(cells.itertuples(index=False))


def _values(dataset: Dataset, j: int) -> Floats:
    """Round values that enough records reach, or the commonest levels."""
    feature = dataset.schema.features[j]
    if feature.is_amount:
        low, high = dataset.reach(j)
        low, high = (
            (max(low, feature.low), min(high, feature.high))
            if low < high
            else (feature.low, feature.high)
        )
        return dataset.round_values(j, low, high).coarse(low, low, high, density=1)
    if feature.is_number:
        return np.array([feature.low, feature.high])
    counts = np.array([(dataset.marginals[:, j] == code).sum() for code in feature.seen_codes])
    return np.sort(feature.seen_codes[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]])
