"""The self-contained page on which an analyst explores a front.

This module prepares its data. Its layout and scripts are in ``templates/``.
"""

from typing import Any

import numpy as np

from moc.common.arrays import Mask, digest
from moc.common.numerals import brief
from moc.problem.objectives import DATA_DISTANCE, DISTANCE, N_CHANGES
from moc.results.result import ACTION, CONSEQUENCE, Question, Result
from moc.views import text
from moc.views.plots.objectives import axes_for
from moc.views.templates import render
from moc.views.wording import Wording


def front_page(result: Result, wording: Wording, include_data_rows: bool) -> str:
    """The page on which an analyst explores the valid counterfactuals."""
    wanted = result.is_valid if result.is_answered else np.arange(len(result)) == 0
    hidden = wanted & result.is_record & (not include_data_rows)
    positions = np.flatnonzero(result.is_valid & ~hidden)
    positions = positions[np.argsort(result.objectives[positions, DISTANCE], kind="stable")]
    shown = result.take(positions)
    needless, axes = _needless_actions(shown), _axes(result.question)

    points: list[dict[str, Any]] = [
        {
            "values": [shown.objectives[i, axis["column"]] for axis in axes],
            "own": [brief(shown.objectives[i, a["column"]]) for a in axes if a["isOwn"]],
            "nChanges": int(shown.objectives[i, N_CHANGES]),
            "isStrategy": i in shown.strategies,
            "actions": [change.position for change in changes if change.is_action],
            "changes": [
                [c.name, c.before, c.after, c.is_action, bool(needless[i, c.position])]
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
    has_checkbox = (shown.kinds == ACTION).any(axis=0)
    return render(
        "page.html",
        page_id=digest(shown.matrix)[:8],
        wording=wording,
        original=original,
        choices=[(j, original[j][0]) for j in np.flatnonzero(has_checkbox)],
        without_box=_without_box(shown, has_checkbox, wording),
        most_changes=max((point["nChanges"] for point in points), default=0),
        points=points,
        axes=axes,
        first_axes=axes_for(result.question, None, None),
        no_answer=no_answer,
        n_hidden=int(hidden.sum()),
    )


def _axes(question: Question) -> list[dict[str, Any]]:
    """The objectives that the page can plot. Those in the user's own units are also listed."""
    distance = "effort" if question.has_own_effort else "distance from the original"
    axes = [
        (DISTANCE, distance, question.has_own_effort),
        (DATA_DISTANCE, "distance to the data", False),
        *((m, name, True) for name, m in question.own_objectives.items()),
    ]
    return [
        {"column": m, "name": question.objectives[m], "title": title, "isOwn": is_own}
        for m, title, is_own in axes
    ]


def _needless_actions(shown: Result) -> Mask:
    """Per row and feature, the actions that the row adds to a strategy which it fully contains."""
    acted, original, matrix = shown.kinds == ACTION, shown.original, shown.matrix
    moves, sizes = original.moves(matrix), abs(matrix - original.x)
    needless = np.zeros_like(acted)
    for i in shown.strategies[::-1]:  # The closest strategy comes last, and so decides.
        holds = (acted & (moves == moves[i]) & (sizes >= sizes[i]))[:, acted[i]].all(axis=1)
        needless[holds] = acted[holds] & ~acted[i]
    needless[shown.strategies] = False
    return needless


def _without_box(shown: Result, has_checkbox: Mask, wording: Wording) -> dict[str, list[str]]:
    """The names of the columns that have no checkbox on the page, grouped by the reason."""
    schema, clauses = shown.original.schema, shown.question.constraints
    follows = (shown.kinds == CONSEQUENCE).any(axis=0)
    by_cause: dict[str, list[str]] = {}
    for j in np.flatnonzero(~has_checkbox).tolist():
        name, cause = schema.names[j], "Changed by no counterfactual on this page"
        if follows[j]:
            cause = "Changed only as a consequence"
        elif any(clause.bars_action_on(name) for clause in clauses):
            cause = "Held by the constraints"
        by_cause.setdefault(cause, []).append(wording.name(name))
    if schema.held:
        by_cause["Never changed, being no number or category"] = [*map(wording.name, schema.held)]
    return by_cause
