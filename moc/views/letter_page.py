"""The letter as a page, which also answers a reader who cannot do all that a plan asks.

The page holds every answer in words. Its script only chooses among them.
"""

from typing import Any

import numpy as np

from moc.common.arrays import Floats, Ints, digest
from moc.data.original import Original
from moc.results.alternatives import Alternatives
from moc.results.result import ACTION
from moc.views.letter import Letter
from moc.views.plans import SAFER_BY, costs, how_safe, safety, worded
from moc.views.templates import render
from moc.views.wording import Wording, capitalised

_DIGITS = 4  # of a cost, which only ranks the answers


def letter_page(letter: Letter) -> str:
    wording, offered, original = letter.wording, letter.offered, letter.result.original
    others = letter.advice.alternatives if letter.plans else None
    what_if = None
    if others:
        # The features are listed in the order in which the reader meets them.
        kinds = np.vstack([offered.kinds, others.kinds])
        features = list(dict.fromkeys(np.nonzero(kinds == ACTION)[1].tolist()))
        what_if = {
            "boxes": [(j, wording.feature(j)) for j in features],
            "sliders": [
                _slider(j, others.stops[j], wording) for j in features if j in others.stops
            ],
            "data": _answers(letter, others)
            | {"offered": _limits_needed(offered, others, original), "saferBy": SAFER_BY},
        }
    return render(
        "letter.html",
        letter=letter,
        what_if=what_if,
        say=wording.sentence,
        word=wording.say,
        capitalised=capitalised,
        page_id=digest((others or offered).matrix(original.x))[:8],
    )


def _slider(j: int, stops: tuple[float, ...], wording: Wording) -> dict[str, Any]:
    """Its first position is no change, and its last is no limit."""
    say, now = wording.say, wording.own(j)
    phrase = "up_to" if stops[0] > wording.question.original.x[j] else "down_to"
    labels = [say(phrase, value=wording.exactly(j, stop)) for stop in stops]
    return {
        "feature": j,
        "name": wording.feature(j),
        "now": say("now", now=now),
        "labels": [say("not_at_all", now=now), *labels, say("no_limit")],
    }


def _answers(letter: Letter, others: Alternatives) -> dict[str, Any]:
    """The answers for ``letter.js``. They share most of their words, so these are listed once."""
    wording, texts = letter.wording, dict[str, int]()
    (totals, parts), safe = costs(others, wording), safety(others)
    needs, answers = _limits_needed(others, others, letter.result.original), []

    def number(text: str) -> int:
        return texts.setdefault(text, len(texts))

    for i, plan in enumerate(worded(others, wording, letter.probabilities)):
        note = how_safe(others, i, letter.advice.caution, wording)
        steps, notes = plan.with_note(note).as_sentence()
        rows = [
            [j, needs[i][j], _brief(parts[i, j]), number(action + separator)]
            for j, action, _, separator in steps
        ]
        ranks = _brief(totals[i]), safe[i], int(others.sturdy[i])
        answers.append([rows, [*map(number, notes)], *ranks])
    return {"answers": answers, "texts": list(texts)}


def _limits_needed(
    plans: Alternatives, others: Alternatives, original: Original
) -> list[dict[int, int]]:
    """Per plan and action, the first position of the feature's slider that allows the action."""
    moves = plans.matrix(original.x) - original.x
    positions = np.ones(moves.shape, dtype=int)
    for j, stops in others.stops.items():
        positions[:, j] += _stops_passed(moves[:, j], np.array(stops) - original.x[j])
    return [
        {j: int(row[j]) for j in np.flatnonzero(kinds == ACTION).tolist()}
        for row, kinds in zip(positions, plans.kinds, strict=True)
    ]


def _stops_passed(moves: Floats, stops: Floats) -> Ints:
    """A move in the other direction is past them all."""
    return np.where(moves * stops[0] < 0, len(stops), abs(stops).searchsorted(abs(moves)))


def _brief(cost: float) -> float:
    return float(f"{cost:.{_DIGITS}g}")
