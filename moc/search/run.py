"""Solve one problem from start to end, or many in step so that they share calls to the model."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from moc.common.arrays import Floats, Ints
from moc.data.original import Decoder
from moc.models.model import call_on_parts
from moc.models.predictor import CompiledScorer, Final, Rating, Steps
from moc.models.scores import Scores
from moc.problem.objectives import subtract_required_margins
from moc.problem.problem import Candidates, Problem
from moc.search.archive import ORIGINAL, Archive
from moc.search.budget import POLISHED_STRATEGIES, Budget, Search
from moc.search.finish import Finish
from moc.search.solver import Solver

T = TypeVar("T")


class Run:
    """Lets the solvers propose rows in turn, polishes the best, and confirms the valid ones.

    It calls no model itself: ``steps()`` yields rows and is sent their scores. Any
    ``first_actions`` are scored before the solvers start.
    """

    def __init__(
        self,
        problem: Problem,
        search: Search,
        seed: int,
        solvers: Sequence[type[Solver]],
        first_actions: Floats | None = None,
        n_polished: int = POLISHED_STRATEGIES,
    ) -> None:
        self.problem, self.seed, self._solvers = problem, seed, solvers
        self._first_actions = first_actions
        self.archive = Archive(problem, search.max_evaluations)
        self.budget = Budget(search, self.archive)
        self.finish = Finish(problem, self.archive, self.budget, n_polished)
        self.already_met = self.is_exhaustive = False
        self.lower_bounds: Floats | None = None
        self.tested_steps: tuple[str, ...] = ()
        self.risk: Floats | None = None
        """For advice, one more objective per entry. It is NaN for those that are not kept."""
        self.further = self.archive.rows[:0], Scores.blank(0)
        """For advice, rows from outside the archive that the result will hold, and their scores."""

    def steps(self) -> Steps[None]:
        archive, space = self.archive, self.problem.space
        yield from self._score(archive.measure(space.x[None], space.x[None]))
        self.already_met = archive.scores.gap[ORIGINAL] == 0 and space.admits_original
        if self.already_met:
            archive.front, archive.is_valid[ORIGINAL] = np.array([ORIGINAL]), True
        else:
            yield from self._solve()
            yield from self._finish()
        archive.note_progress(self.spent)

    @property
    def spent(self) -> int:
        """The number of rows that were scored."""
        return self.budget.spent

    def kept(self) -> Ints:
        """The entries that ``verify`` scores: all that a result holds, misses included."""
        return np.union1d([ORIGINAL, *self.finish.minimal_entries()], self.front())

    def front(self) -> Ints:
        """The entries from which the result's front is taken.

        A row that meets the target but lacks a required margin is left out.
        """
        archive, front = self.archive, self.archive.front
        return front[archive.is_valid[front] | (archive.scores.gap[front] > 0)]

    def verify(self, scorer: CompiledScorer) -> Steps[bool]:
        """After a run on the compiled models, have the real ones score all that will be returned.

        Their scores replace the compiled ones. Returns whether the run stands: the two must agree,
        and a claim that no answer exists never stands, as only the real models can show that.
        """
        archive, entries = self.archive, self.kept()
        if self.is_exhaustive and not len(archive.valid):
            return False
        rows, (further, their_scores) = archive.rows[entries], self.further
        scores = yield from scorer.pass_on(np.vstack([rows, further]).view(Final))
        # The margins are compared as the models give them, since a forecast jumps at its splits.
        compiled = Scores.stacked([archive.own_scores(entries), their_scores])
        real = subtract_required_margins(self.problem.required_margins, rows, scores[: len(rows)])
        archive.scores[entries] = real
        return scorer.agree(compiled, scores)

    def _finish(self) -> Steps[None]:
        yield from self._score_all(self.finish.polish(self.is_exhaustive), calls_to_come=1)
        yield from self._confirm()

    def _solve(self) -> Steps[None]:
        if self._first_actions is not None:
            first = self.archive.candidates(self.problem.space.grid.snap(self._first_actions))
            yield from self._score_all(iter([first]), calls_to_come=2)
        rng = np.random.default_rng(self.seed)
        finders = [kind for kind in self._solvers if kind.finds_the_closest(self.problem)]
        for kind in self._solvers:
            finders = [later for later in finders if later is not kind]
            solver = kind(self.problem, self.archive, self.budget, rng)
            solver.may_leave_the_closest = bool(finders)
            yield from self._score_all(solver.propose(), calls_to_come=2)
            self.is_exhaustive, self.lower_bounds = solver.is_exhaustive, solver.lower_bounds
            self.tested_steps = solver.tested_steps
            if self.is_exhaustive:
                break
        self.budget.release()

    def _score_all(self, proposals: Iterator[Candidates], calls_to_come: int) -> Steps[None]:
        """Score what is proposed for as long as the budget lasts. The first call is always made.

        Time is held back for so many later calls, such as one to polish and one to confirm.
        """
        for candidates in filter(len, proposals):
            room = self.budget.room()
            is_late = self.archive.size > 1 and not self.budget.has_time_for(1 + calls_to_come)
            if is_late or not room:
                return
            yield from self._score(candidates[:room])
            self.archive.note_progress(self.spent)
            if len(candidates) > room:
                return

    def _ask(self, rows: Floats) -> Steps[Scores]:
        """A subclass may add rows of its own to the call."""
        return (yield rows)

    def _score(self, candidates: Candidates) -> Steps[None]:
        scores = yield from self._ask(candidates.rows)
        self.budget.charge(len(candidates))
        self.archive.add(candidates, scores)

    def _confirm(self) -> Steps[None]:
        """Score the valid rows again as they are returned, as a score can depend on its batch.

        A row that the budget cannot confirm is not returned. After a run on the compiled models,
        the rows are only charged for here, and ``verify`` scores them.
        """
        archive = self.archive
        confirmed = np.zeros_like(archive.is_valid)
        while len(entries := (wanted := self.finish.to_confirm())[~confirmed[wanted]]):
            if not self.budget.left:
                archive.retract(np.flatnonzero(archive.is_valid & ~confirmed))
                return
            entries = archive.in_order(entries[: self.budget.left])
            self.budget.charge(len(entries))
            confirmed[entries] = True
            if self.problem.compiled:
                continue
            scores = yield archive.rows[entries].view(Final)
            if len(failed := np.flatnonzero(scores.gap > 0)):
                archive.retract(entries[failed], scores[failed])


def run_together(searches: Sequence[tuple[Problem, Steps[T]]]) -> list[T | Exception]:
    """Advance the searches in step, so that they share each call to the model.

    Returns each one's result, or the error that ended it. All must be about the same models.
    """
    by_schema = defaultdict(list)  # A row with a level of its own has other dtypes than the rest.
    for position, (problem, _) in enumerate(searches):
        by_schema[problem.original.schema].append(position)
    outcomes: dict[int, T | Exception] = {}
    for positions in by_schema.values():
        outcomes |= zip(positions, _in_step([searches[i] for i in positions]), strict=True)
    return [outcomes[position] for position in range(len(searches))]


def _in_step(searches: Sequence[tuple[Problem, Steps[T]]]) -> list[T | Exception]:
    problems, predictor = [problem for problem, _ in searches], searches[0][0].predictor
    decoder = Decoder(
        problems[0].original.schema,
        pd.concat([problem.original.frame for problem in problems]),
        np.array([problem.original.x for problem in problems]),
    )
    outcomes: dict[int, T | Exception] = {}
    replies: dict[int, Any] = dict.fromkeys(range(len(searches)))
    calls: dict[tuple[Any, type], dict[int, Any]] = defaultdict(dict)
    while replies:
        for i, reply in replies.items():
            problem, steps = searches[i]
            try:
                rows = steps.throw(reply) if isinstance(reply, Exception) else steps.send(reply)
                asked = rows.function if isinstance(rows, Rating) else problem.target
                calls[asked, type(rows)][i] = rows
            except StopIteration as finished:
                outcomes[i] = finished.value
            except Exception as error:
                outcomes[i] = error
        if not calls:
            break
        # Searches that are about to end wait for the others, so that they share their last call.
        asked, kind = max(calls, key=lambda call: (call[1] is not Final, len(calls[call])))
        requests = calls.pop((asked, kind))
        parts, sizes = list(requests.values()), [len(rows) for rows in requests.values()]
        owners = np.repeat(list(requests), sizes)
        if kind is Rating:
            answers = _rate(parts, decoder, owners)
        else:
            if kind is pd.DataFrame:
                table = pd.concat(parts, ignore_index=True)
            else:
                table = decoder.decode(np.asarray(np.vstack(parts)), owners)
            answers = predictor.score_parts(asked, table, sizes, kind is Final)
        replies = dict(zip(requests, answers, strict=True))
    return [outcomes[i] for i in range(len(searches))]


def _rate(ratings: Sequence[Rating], decoder: Decoder, owners: Ints) -> Iterator[Any]:
    rows = np.vstack([each.rows for each in ratings])
    margins = np.vstack([each.margins for each in ratings])
    return call_on_parts(
        lambda table, span: ratings[0].function(table, rows[span], margins[span]),
        decoder.decode(rows, owners),
        [len(each) for each in ratings],
    )
