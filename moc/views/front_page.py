"""One self-contained page on which an analyst explores the front."""

from typing import Any

import numpy as np

from moc.common.arrays import Mask, digest
from moc.problem.objectives import DATA_DISTANCE, DISTANCE, N_CHANGES
from moc.results.result import ACTION, CONSEQUENCE, Result
from moc.views import text
from moc.views.templates import render
from moc.views.wording import Wording


def front_page(result: Result, wording: Wording, include_data_rows: bool) -> str:
    wanted = result.is_valid if result.is_answered else np.arange(len(result)) == 0
    hidden = wanted & result.is_record & (not include_data_rows)
    positions = np.flatnonzero(result.is_valid & ~hidden)
    positions = positions[np.argsort(result.objectives[positions, DISTANCE], kind="stable")]
    shown = result.take(positions)
    spare, directions = _spare(shown), shown.directions

    points: list[dict[str, Any]] = [
        {
            "distance": shown.objectives[i, DISTANCE],
            "dataDistance": shown.objectives[i, DATA_DISTANCE],
            "nChanges": int(shown.objectives[i, N_CHANGES]),
            "isStrategy": i in shown.strategies,
            "actions": [change.position for change in changes if change.is_action],
            "strategy": " ".join(
                f"{c.position}:{directions[i, c.position]}" for c in changes if c.is_action
            ),
            "changes": [
                [c.name, c.before, c.after, c.is_action, bool(spare[i, c.position])]
                for c in changes
            ],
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
    has_box = (shown.kinds == ACTION).any(axis=0)
    return render(
        "page.html",
        page_id=digest(shown.matrix)[:8],
        wording=wording,
        original=original,
        choices=[(j, original[j][0]) for j in np.flatnonzero(has_box)],
        without_box=_without_box(shown, has_box, wording),
        most_changes=max((point["nChanges"] for point in points), default=0),
        points=points,
        no_answer=no_answer,
        n_hidden=int(hidden.sum()),
    )


def _spare(shown: Result) -> Mask:
    """The actions of each row that go beyond a whole strategy, which it holds as well."""
    acted, original, matrix = shown.kinds == ACTION, shown.original, shown.matrix
    moves, sizes = original.moves(matrix), abs(matrix - original.x)
    spare = np.zeros_like(acted)
    for i in shown.strategies[::-1]:  # the closest comes last, and decides
        holds = (acted & (moves == moves[i]) & (sizes >= sizes[i]))[:, acted[i]].all(axis=1)
        spare[holds] = acted[holds] & ~acted[i]
    spare[shown.strategies] = False
    return spare


def _without_box(shown: Result, has_box: Mask, wording: Wording) -> dict[str, list[str]]:
    """The other columns, by the cause."""
    schema, clauses = shown.original.schema, shown.question.constraints
    follows = (shown.kinds == CONSEQUENCE).any(axis=0)
    by_cause: dict[str, list[str]] = {}
    for j in np.flatnonzero(~has_box).tolist():
        name, cause = schema.names[j], "Changed by no counterfactual on this page"
        if follows[j]:
            cause = "Changed only as a consequence"
        elif any(clause.bars_action_on(name) for clause in clauses):
            cause = "Held by the constraints"
        by_cause.setdefault(cause, []).append(wording.name(name))
    if schema.held:
        by_cause["Never changed, being no number or category"] = [*map(wording.name, schema.held)]
    return by_cause
