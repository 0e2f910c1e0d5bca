"""The two self-contained HTML pages: the letter for a person, and the front for an analyst.

This module prepares their data. Their layout and scripts are in ``templates/``.
"""

from itertools import compress
from typing import Any

import numpy as np

from moc.common.arrays import Mask, digest
from moc.common.numerals import brief
from moc.problem.objectives import DATA_DISTANCE, DISTANCE, N_CHANGES
from moc.results.result import ACTION, CONSEQUENCE, Plans, Question, Result
from moc.views import text
from moc.views.letter import Letter, worded_plans
from moc.views.plots.objectives import axes_for
from moc.views.templates import render
from moc.views.wording import Wording, capitalised


def letter_page(letter: Letter) -> str:
    """The letter as a page, on which the reader can rule out what they cannot change."""
    result, offered, wording = letter.result, letter.offered, letter.wording
    others = np.array(offered.reserves if letter.plans else (), dtype=np.intp)
    is_last_resort = np.arange(len(others)) >= len(others) - offered.n_last_resorts
    kept = ~result.is_record[others]
    others, is_last_resort = others[kept], is_last_resort[kept]
    unchecked = Plans.unchecked(others, len(result.original.x), offered.caution)
    reserves = worded_plans(result, unchecked, wording, letter.probabilities)
    is_unrated = np.isnan(result.chance[others])  # Otherwise a plan states its own chance.
    for plan in compress(reserves, is_last_resort & is_unrated & offered.sturdy.all()):
        plan.notes.append(wording.sentence("less_room"))
    shown = result.take(np.concatenate([offered.positions[: len(letter.plans)], others]))
    moves = result.original.moves(shown.matrix)
    plans = [
        {
            "words": plan,
            "is_reserve": i >= len(letter.plans),
            "actions": np.flatnonzero(shown.kinds[i] == ACTION).tolist(),
            "moves": {j: moves[i, j] for j in np.flatnonzero(shown.kinds[i]).tolist()},
        }
        for i, plan in enumerate([*letter.plans, *reserves])
    ]
    # The features are listed in the order in which the reader meets them.
    acted_on = dict.fromkeys(np.nonzero(shown.kinds == ACTION)[1].tolist())
    return render(
        "letter.html",
        letter=letter,
        say=wording.sentence,
        language=wording.say("language"),
        word_or=wording.say("or"),
        plans=plans,
        choices=[(j, wording.feature(j)) for j in acted_on],
        capitalised=capitalised,
        page_id=digest(shown.matrix)[:8],
    )


def front_page(result: Result, wording: Wording, include_data_rows: bool) -> str:
    """The page on which an analyst explores the valid counterfactuals."""
    wanted = result.is_valid if result.is_answered else np.arange(len(result)) == 0
    hidden = wanted & result.is_record & (not include_data_rows)
    positions = np.flatnonzero(result.is_valid & ~hidden)
    positions = positions[np.argsort(result.objectives[positions, DISTANCE], kind="stable")]
    shown = result.take(positions)
    needless, directions = _needless_actions(shown), shown.directions
    axes = _axes(result.question)

    points: list[dict[str, Any]] = [
        {
            "values": [shown.objectives[i, axis["column"]] for axis in axes],
            "own": [brief(shown.objectives[i, a["column"]]) for a in axes if a["isOwn"]],
            "nChanges": int(shown.objectives[i, N_CHANGES]),
            "isStrategy": i in shown.strategies,
            "actions": [change.position for change in changes if change.is_action],
            "strategy": " ".join(
                f"{c.position}:{directions[i, c.position]}" for c in changes if c.is_action
            ),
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
