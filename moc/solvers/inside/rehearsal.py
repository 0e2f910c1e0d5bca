"""A run on the stand-in, which counts only if the user's models then agree with all of it."""

from collections.abc import Generator
from contextlib import suppress
from typing import Protocol

import numpy as np

from moc.common.arrays import Floats
from moc.problem.margin import held_to
from moc.problem.scorer import Scorer
from moc.problem.targets import Scores
from moc.solvers.inside.stand_in import StandIn
from moc.solvers.lockstep import Request, Stepwise
from moc.solvers.run import Run

_NOISE = 1e-3  # of the largest margin: far above single precision, and far below another model


class RehearsalError(Exception):
    """The search must begin again. An error that the user should see will then come again too."""


class MisreadError(RehearsalError):
    """The user's models score a row otherwise than the stand-in."""


class Searching(Stepwise, Protocol):
    @property
    def final(self) -> Run:
        """The run whose rows are returned."""


class Rehearsal:
    """Its ``steps()`` are what is left for the user's models: mostly a single call, at the end."""

    def __init__(self, search: Searching, stand_in: StandIn) -> None:
        self.task, self.search, self._stand_in = search.task, search, stand_in
        self._scorer = Scorer(stand_in.models, search.task.scorer.target)

    def steps(self) -> Generator[Request, Scores, None]:
        try:
            yield from self._rehearse()
            run = self.search.final
            archive, entries = run.archive, run.kept()
            if run.is_exhaustive and not len(archive.valid):
                raise RehearsalError("That none exists is for the models themselves to say.")
            rows = archive.rows[entries]
            _, theirs = held_to(run.task.bars, rows, (yield rows))
        except Exception as error:
            raise RehearsalError from error
        if not _agree(archive.scores[entries], theirs):
            raise MisreadError
        archive.scores[entries] = theirs

    def _rehearse(self) -> Generator[Request, Scores, None]:
        """Passes on only tables, and rows with a value that the chart lacks."""
        steps = self.search.steps()
        with suppress(StopIteration):
            request = next(steps)
            while True:
                raw = self._raw_scores(request)
                request = steps.send((yield request) if raw is None else self._scorer(raw))

    def _raw_scores(self, request: Request) -> Floats | None:
        if not isinstance(request, np.ndarray):
            return None
        return self._stand_in.raw_scores(request, self.task.space.x)


def _agree(ours: Scores, theirs: Scores) -> bool:
    is_finite = np.isfinite(theirs.margins)
    margins = theirs.margins[is_finite]
    is_close = abs(ours.margins[is_finite] - margins) <= _NOISE * abs(margins).max(initial=0)
    return bool(is_close.all() and np.array_equal(ours.n_agreeing, theirs.n_agreeing))
