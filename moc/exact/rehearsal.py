"""A run on the stand-in, which counts only if the user's models then agree with all of it."""

from collections.abc import Generator
from contextlib import suppress
from typing import Protocol

import numpy as np

from moc.exact.compiled import CompiledModel
from moc.problem.margin import held_to
from moc.problem.scorer import Scorer
from moc.problem.targets import Scores
from moc.search.lockstep import Request, Stepwise
from moc.search.run import Run

_LINK_NOISE = 1e-3  # of the largest margin: log odds magnify the last bits of a chance near 1


class Rehearsable(Stepwise, Protocol):
    @property
    def final(self) -> Run:
        """The run whose rows are returned."""


class Rehearsal:
    """Its ``steps()`` are what is left for the user's models: mostly a single call, at the end."""

    def __init__(self, search: Rehearsable, compiled: CompiledModel) -> None:
        self.task, self.search, self._compiled = search.task, search, compiled
        self._scorer = Scorer(compiled.models, search.task.scorer.target)
        self.spent, self.is_confirmed = 0, False  # by the user's models
        self._noise = 0.0

    def steps(self) -> Generator[Request, Scores, None]:
        yield from self._rehearse()
        run = self.search.final
        archive, entries = run.archive, run.kept()
        if run.is_exhaustive and not len(archive.valid):
            return  # that none exists is for the models themselves to say
        rows = archive.rows[entries]
        _, theirs = held_to(run.task.bars, rows, (yield from self._ask(rows)))
        self.is_confirmed = self._agree(archive.scores[entries], theirs)
        archive.scores[entries] = theirs

    def _rehearse(self) -> Generator[Request, Scores, None]:
        steps = self.search.steps()
        with suppress(StopIteration):
            request = next(steps)
            while True:
                try:
                    scores = self._score(request) or (yield from self._ask(request))
                except Exception as error:
                    request = steps.throw(error)
                else:
                    request = steps.send(scores)

    def _ask(self, request: Request) -> Generator[Request, Scores, Scores]:
        self.spent += len(request)
        return (yield request)

    def _score(self, request: Request) -> Scores | None:
        """None for a table, a value that the bin_table lacks, or a row that rounding may decide."""
        compiled, x = self._compiled, self.task.space.x
        if not isinstance(request, np.ndarray) or (raw := compiled.raw_scores(request, x)) is None:
            return None
        try:
            scores = self._scorer(raw)
        except (ValueError, FloatingPointError):  # the models' own error says more
            return None
        noise = max(model.noise(raw, compiled.noise) for model in compiled.models)
        self._noise = max(self._noise, noise)
        return None if (abs(scores.margins) < noise).any() else scores

    def _agree(self, ours: Scores, theirs: Scores) -> bool:
        is_finite = np.isfinite(theirs.margins)
        margins = theirs.margins[is_finite]
        room = _LINK_NOISE * abs(margins).max(initial=0) + self._noise
        is_close = abs(ours.margins[is_finite] - margins) <= room
        return bool(is_close.all() and np.array_equal(ours.n_agreeing, theirs.n_agreeing))
