"""One self-contained page on which a reader explores the answers."""

from typing import Any

import numpy as np

from moc.problem.objectives import DATA_DISTANCE, DISTANCE, N_CHANGES
from moc.results.result import ACTION, Result
from moc.views import text
from moc.views.templates import render
from moc.views.wording import Wording


def page(result: Result, wording: Wording, include_data_rows: bool) -> str:
    wanted = result.is_valid if result.is_answered else np.arange(len(result)) == 0
    hidden = wanted & result.is_record & (not include_data_rows)
    is_strategy = np.isin(np.arange(len(result)), result.strategies)
    positions = np.flatnonzero(result.is_valid & ~hidden)
    positions = positions[np.argsort(result.objectives[positions, DISTANCE], kind="stable")]
    shown = result.take(positions)

    points: list[dict[str, Any]] = [
        {
            "distance": shown.objectives[i, DISTANCE],
            "dataDistance": shown.objectives[i, DATA_DISTANCE],
            "nChanges": int(shown.objectives[i, N_CHANGES]),
            "isStrategy": bool(is_strategy[positions[i]]),
            "actions": [change.position for change in changes if change.is_action],
            "changes": [[c.name, c.before, c.after, c.is_action] for c in changes],
            "sentence": sentence,
        }
        for i, (changes, sentence) in enumerate(
            zip(wording.changes(shown), text.sentences(shown, wording), strict=True)
        )
    ]
    original = wording.original()
    no_answer = []
    if not result.is_answered:
        no_answer = text.no_answer(result, wording, with_nearest_miss=not hidden.any())
    return render(
        "page.html",
        wording=wording,
        original=original,
        choices=[(j, original[j][0]) for j in np.flatnonzero((shown.kinds == ACTION).any(axis=0))],
        most_changes=max((point["nChanges"] for point in points), default=0),
        points=points,
        no_answer=no_answer,
        n_hidden=int(hidden.sum()),
    )
