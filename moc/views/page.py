"""One self-contained page on which a reader explores the answers."""

from typing import Any

import numpy as np

from moc.objectives.costs import DATA_DISTANCE, DISTANCE, N_CHANGES
from moc.results.answers import ACTION, Outcome
from moc.views import text
from moc.views.templates import render
from moc.views.wording import Wording


def page(outcome: Outcome, wording: Wording, include_data_rows: bool) -> str:
    everything = outcome.answers
    wanted = everything.is_valid if len(outcome.strategies) else np.arange(len(everything)) == 0
    hidden = wanted & everything.is_record & (not include_data_rows)
    is_strategy = np.isin(np.arange(len(everything)), outcome.strategies)
    positions = np.flatnonzero(everything.is_valid & ~hidden)
    positions = positions[np.argsort(everything.objectives[positions, DISTANCE], kind="stable")]
    shown = everything.take(positions)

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
    if not len(outcome.strategies):
        no_answer = text.no_answer(outcome, wording, with_nearest_miss=not hidden.any())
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
