"""The one way to the user's models: calling them, or scoring rows from their compiled form.

To *read* a model, as the manual says, is to parse it and then to compile it.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, TypeAlias, TypeVar, cast

import numpy as np
import pandas as pd

from moc.common import limits
from moc.common.arrays import MISSING, Floats, Ints
from moc.common.checks import listing
from moc.data.bounds import Bounds
from moc.data.dataset import Dataset
from moc.data.features import Feature
from moc.data.grid import Grid
from moc.data.original import Original
from moc.data.schema import Schema
from moc.models.chance.refits import Refits, refits_for
from moc.models.compiled.bin_table import BinTable, MixingError
from moc.models.compiled.model import CompiledModel
from moc.models.model import Model, call_on_parts, isolate_errors
from moc.models.parsing.links import UnreadableError
from moc.models.parsing.model import ParsedModel
from moc.models.parsing.pipelines import Stamp
from moc.models.scores import DataScores, Scores

if TYPE_CHECKING:
    from moc.problem.targets import Target
    from moc.problem.targets.base import Edge

T = TypeVar("T")


@dataclass(frozen=True)
class Rating:
    """A request for ``function(table, rows, margins)``, which gives a number for each row.

    Refits rate rows this way, so that searches share the calls to them too.
    """

    function: Callable[[pd.DataFrame, Floats, Floats], Floats]
    rows: Floats
    margins: Floats

    def __len__(self) -> int:
        return len(self.rows)

    def steps(self) -> Steps[Floats]:
        return cast(Floats, (yield self))


Request: TypeAlias = Floats | pd.DataFrame | Rating
"""Rows to be scored: encoded, or as a table if they have cells that no code stands for."""
Steps: TypeAlias = Generator[Request, Scores, T]
"""A computation that yields rows, is sent their scores, and in the end returns a ``T``.

Searches never call a model. They are written as steps, so that many can share each call.
"""


class Final(np.ndarray):
    """A view that marks a request's rows as the ones to be returned, so no shortcut scores them."""


_QUICKLY_PARSED = 5_000_000  # nodes times outputs, which take about a second to parse
_QUICKLY_BINNED = 5_000_000  # values times columns, which take about a second to bin
_BINNED_PER_FEATURE = 100_000  # A wide table may take longer, as each search on it would too.
_HELD_ROWS = 256  # rows that show whether the models use a held column (``Schema.held``)
_SCORED_ROWS = 5000  # of the data; more would hardly change a margin or a reason
_SMALLEST_PART = 40  # rows of the data; if the models raise on a part this small, it is left out
_BATCH_NOISE = 1e-5  # by which a score may differ with the size of its batch
_LINK_NOISE = 1e-3  # of the largest margin, as log odds magnify the last bits of a chance near 1


class Predictor:
    """Scores rows under all the user's models, and caches what is learnt about them.

    Attributes
    ----------
    why_black_box
        Why the models were not compiled; empty if they were.
    parsed
        The parsed models, in a copy that ``for_proofs`` made.
    """

    parsed: ParsedModel

    def __init__(self, models: Sequence[Model]) -> None:
        self.models, self.why_black_box = models, "read_model is False"
        self._for_search = [model.for_search() for model in models]
        self._compiled: CompiledModel | None = None
        self._stamp, self._uses_held_columns = Stamp([]), False
        self._data_scores: dict[Target, DataScores] = {}
        self._refits: dict[Target, Refits | None] = {}

    def check(self, target: Target) -> Target:
        """Return the target, or raise if a model cannot be held against it."""
        for model in self.models:
            target._check(model)
        return target

    def score(self, target: Target, table: pd.DataFrame, is_final: bool = True) -> Scores:
        """A final label always comes from the model's own ``predict``."""
        if not len(table):
            return Scores.blank(0)
        models = self.models if is_final else self._for_search
        return Scores.combined([target._score(model, table) for model in models])

    def score_parts(
        self, target: Target, table: pd.DataFrame, sizes: Sequence[int], is_final: bool
    ) -> Iterator[Scores | Exception]:
        """Score the parts of a table in one call. A part on which a model raises gets the error."""
        return call_on_parts(lambda rows, _: self.score(target, rows, is_final), table, sizes)

    def data_scores(self, dataset: Dataset, target: Target, side: int, n_probes: int) -> DataScores:
        """The scores of a sample of the data, with the margins at one side of the target.

        They are cached. A function can change unseen, so each call scores ``n_probes`` rows again.
        """
        table = dataset.sample[:_SCORED_ROWS]
        if (known := self._data_scores.get(target)) is not None:
            now = self._score_data(dataset.schema, known.table[:n_probes], target, side).margins
            then, noise = known.margins[:n_probes], _BATCH_NOISE
            if len(now) == len(then) and np.allclose(now, then, noise, noise * known.spread):
                return known
        self._refits.pop(target, None)
        scores = self._data_scores[target] = self._score_data(dataset.schema, table, target, side)
        return scores

    def refits(self, dataset: Dataset, edge: Edge, progress: bool) -> Refits | None:
        """What retraining does to the score at this edge. It is cached as ``data_scores`` are."""
        if (target := edge.reference) not in self._refits:
            score = partial(self._score_data, dataset.schema, target=target, side=edge.side)
            data = self._data_scores[target]
            self._refits[target] = refits_for(self.models, dataset, edge, data, score, progress)
        return self._refits[target]

    def compile(self, dataset: Dataset) -> None:
        """A search works without it, so whatever goes wrong here leaves the models a black box."""
        self._compiled = None
        try:
            self._compiled, self.why_black_box = self._compile(dataset), ""
        except UnreadableError as error:
            self.why_black_box = error.cause
        except Exception as error:
            self.why_black_box = f"reading raised {type(error).__name__}: {error}"

    def recompile_if_refitted(self, dataset: Dataset) -> None:
        if self._compiled is not None and not self._stamp.is_current:
            self.compile(dataset)

    def compiled_for(self, grid: Grid) -> CompiledModel | None:
        """The compiled models, extended to this row's own cells and to ranges beyond the data."""
        if (shared := self._compiled) is None:
            return None
        table, x, dataset = shared.bin_table, grid.x, grid.bounds.dataset
        seen = table.grid
        # All kinds of missing value are encoded alike, but a model may treat each in its own way.
        unknown = np.flatnonzero(~shared.locate(np.arange(len(x)), x)[1] | (x == MISSING))
        own = np.where(x == MISSING, seen.low, x)
        is_wider = (grid.low < np.minimum(seen.low, own)) | (grid.high > np.maximum(seen.high, own))
        wider = np.flatnonzero(is_wider & grid.movable & dataset.schema.is_number).tolist()
        if not (wider or len(unknown) or self._uses_held_columns):
            return shared
        with suppress(Exception), np.errstate(all="ignore"):
            if wider:
                features = list(seen.original.schema.features)
                for j in wider:
                    low, high = min(seen.low[j], grid.low[j]), max(seen.high[j], grid.high[j])
                    features[j] = replace(features[j], low=float(low), high=float(high))
                table = table.copy(_free_grid(dataset, features))
                table.explore(dataset.marginals, wider)
            return CompiledModel(table.with_cells_of(grid.original, unknown))
        return None

    def for_proofs(self, dataset: Dataset) -> Predictor:
        """A copy with the models parsed afresh, or an error that says why they cannot be.

        It is not compiled, because a proof learns from rows that the models themselves refuse.
        """
        predictor = Predictor(self.models)
        predictor.parsed = parsed = ParsedModel(self.models, limits.READ_CELLS)
        if parsed.unknown_steps:
            try:
                _bin_table(parsed, dataset, dataset.schema.features, limits.READ_CELLS)
            except MixingError:
                raise
            except Exception:  # A row's constraints may well rule out the values that failed.
                pass
        return predictor

    def _compile(self, dataset: Dataset) -> CompiledModel:
        parsed = ParsedModel(self.models, _QUICKLY_PARSED)
        if names := parsed.unknown_steps:
            raise UnreadableError(f"{listing(names)} may not treat each column alone")
        # The table is as fine as the data, so that it holds the data's rows whatever the steps.
        features = [
            replace(each, step=each.precision, is_two_valued=False)
            for each in dataset.schema.features
        ]
        most_cells = np.clip(
            _BINNED_PER_FEATURE * len(features), _QUICKLY_BINNED, limits.READ_CELLS
        )
        table = _bin_table(parsed, dataset, features, int(most_cells))
        compiled = CompiledModel(table)
        compiled.verify()
        rows = dataset.marginal_sample[:_HELD_ROWS]
        self._uses_held_columns = bool(dataset.schema.held) and table.misses_columns_of(rows)
        self._stamp = Stamp([model.given for model in self.models])
        return compiled

    def _score_data(
        self, schema: Schema, table: pd.DataFrame, target: Target, side: int
    ) -> DataScores:
        """Rows on which the models raise are left out, so that they block nobody's advice."""

        def score(rows: Ints) -> Scores:
            return self.score(target, table.iloc[rows].reset_index(drop=True), is_final=False)

        outcomes = isolate_errors(score, np.arange(len(table)), _SMALLEST_PART)
        parts = [(rows, scores) for rows, scores in outcomes if isinstance(scores, Scores)]
        positions, each = zip(*parts or [(np.arange(0), Scores.blank(0))], strict=True)
        return DataScores(
            schema,
            table.iloc[np.concatenate(positions)],
            margins=np.concatenate([scores.margins[:, side] for scores in each]),
            met=np.concatenate([scores.gap == 0 for scores in each]),
            are_log_odds=bool(np.isfinite(each[0].probability).any()),
        )


class CompiledScorer:
    """Answers one search from the compiled models. It counts only if the real ones then agree."""

    def __init__(self, compiled: CompiledModel, target: Target, x: Floats) -> None:
        self._compiled, self._target, self._x = compiled, target, x
        self._noise = self._last_noise = 0.0
        self.n_passed_on = 0
        """The number of rows that went to the real models."""

    def answer(self, steps: Steps[T]) -> Steps[T]:
        """Run the steps, and pass on only the requests that the compiled models cannot answer."""
        try:
            request = next(steps)
            while True:
                try:
                    if (scores := self._score(request)) is None:
                        scores = yield from self.pass_on(request)
                except Exception as error:
                    request = steps.throw(error)
                else:
                    request = steps.send(scores)
        except StopIteration as finished:
            return finished.value

    def pass_on(self, request: Request) -> Steps[Scores]:
        self.n_passed_on += 0 if isinstance(request, Rating) else len(request)
        return (yield request)

    def agree(self, compiled: Scores, real: Scores) -> bool:
        """Whether the two give the same decisions, and the same margins up to rounding."""
        is_finite = np.isfinite(real.margins)
        margins = real.margins[is_finite]
        tolerance = _LINK_NOISE * abs(margins).max(initial=0) + self._noise
        is_close = abs(compiled.margins[is_finite] - margins) <= tolerance
        return bool(is_close.all() and np.array_equal(compiled.n_agreeing, real.n_agreeing))

    def estimate(self, rows: Floats) -> Scores | None:
        """The scores up to rounding; None if the bin table lacks a value."""
        compiled = self._compiled
        if (raw := compiled.raw_scores(rows, self._x)) is None:
            return None
        try:
            scores = Scores.combined([self._target._score(model, raw) for model in compiled.models])
        except (ValueError, FloatingPointError):  # The real models' error will say more.
            return None
        self._last_noise = max(model.noise(raw, compiled.noise) for model in compiled.models)
        self._noise = max(self._noise, self._last_noise)
        return scores

    def _score(self, request: Request) -> Scores | None:
        """None unless the rows are encoded, in the bin table, and not decided by rounding."""
        scores = self.estimate(np.asarray(request)) if isinstance(request, np.ndarray) else None
        return None if scores is None or (abs(scores.margins) < self._last_noise).any() else scores


def _bin_table(
    parsed: ParsedModel, dataset: Dataset, features: Sequence[Feature], most_cells: int
) -> BinTable:
    table = BinTable(parsed, _free_grid(dataset, features), most_cells)
    with np.errstate(all="ignore"):  # No constraint keeps extreme values from the pipeline here.
        table.explore(dataset.marginals)
    return table


def _free_grid(dataset: Dataset, features: Sequence[Feature]) -> Grid:
    """The grid of some row of the data, on which every feature may change, derived ones too."""
    schema = replace(dataset.schema, features=tuple(features))
    bounds = Bounds(Original(schema, dataset.marginal_sample[:1]), dataset)
    bounds.is_actionable[:] = True
    return Grid(bounds)
