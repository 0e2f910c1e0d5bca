"""Advance many searches together, so that they share each call to the model."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from typing import Protocol, TypeAlias

import numpy as np
import pandas as pd

from moc.common.arrays import Floats
from moc.data.original import Decoder
from moc.problem.scorer import Scorer
from moc.problem.targets import Scores
from moc.problem.task import Task

Request: TypeAlias = Floats | pd.DataFrame
"""Rows to be scored: encoded, or as a table if they have cells that no code stands for."""


class Stepwise(Protocol):
    task: Task

    def steps(self) -> Generator[Request, Scores, None]: ...


def run_together(runs: Sequence[Stepwise]) -> list[Exception | None]:
    """Finish the runs. Returns, for each, the error that ended it, if any."""
    alike = defaultdict(list)  # a row with a level of its own has other dtypes than the rest
    for position, run in enumerate(runs):
        alike[run.task.space.original.schema].append(position)
    errors: dict[int, Exception | None] = {}
    for positions in alike.values():
        errors |= zip(positions, _in_step([runs[i] for i in positions]), strict=True)
    return [errors[position] for position in range(len(runs))]


def _in_step(runs: Sequence[Stepwise]) -> list[Exception | None]:
    originals = [run.task.space.original for run in runs]
    decoder = Decoder(
        originals[0].schema,
        pd.concat([original.frame for original in originals]),
        np.array([original.x for original in originals]),
    )
    steps = [run.steps() for run in runs]
    errors: list[Exception | None] = [None] * len(runs)
    replies: dict[int, Scores | Exception | None] = dict.fromkeys(range(len(runs)))
    while replies:
        requests: dict[tuple[Scorer, type], dict[int, Request]] = defaultdict(dict)
        for position, reply in replies.items():
            try:
                search = steps[position]
                if isinstance(reply, Exception):
                    rows = search.throw(reply)
                else:
                    rows = next(search) if reply is None else search.send(reply)
                requests[runs[position].task.scorer, type(rows)][position] = rows
            except StopIteration:
                pass
            except Exception as error:
                errors[position] = error
        replies = {}
        for (scorer, _), asked in requests.items():
            replies.update(_answer(asked, decoder, scorer))
    return errors


def _answer(
    requests: dict[int, Request], decoder: Decoder, scorer: Scorer
) -> Iterator[tuple[int, Scores | Exception]]:
    """Score all requests in one call. If it raises, halve them until the culprit is alone."""
    parts = list(requests.values())
    sizes = [len(rows) for rows in parts]
    try:
        if isinstance(parts[0], pd.DataFrame):
            scores = scorer(pd.concat(parts, ignore_index=True))
        else:
            scores = scorer(decoder.decode(np.vstack(parts), np.repeat(list(requests), sizes)))
    except Exception as error:
        items = list(requests.items())
        if len(items) == 1:
            yield items[0][0], error
            return
        for half in (items[: len(items) // 2], items[len(items) // 2 :]):
            yield from _answer(dict(half), decoder, scorer)
        return
    for position, size, end in zip(requests, sizes, np.cumsum(sizes), strict=True):
        yield position, scores[end - size : end]
