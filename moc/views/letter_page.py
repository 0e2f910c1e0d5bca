"""The letter as a page, on which the reader can rule out what they cannot change."""

from itertools import compress

import numpy as np

from moc.common.arrays import digest
from moc.results.result import ACTION, Plans
from moc.views.letter import Letter, worded_plans
from moc.views.templates import render
from moc.views.wording import capitalised


def letter_page(letter: Letter) -> str:
    whole, offered, wording = letter.whole, letter.offered, letter.wording
    others = np.array(offered.reserves if letter.plans else (), dtype=np.intp)
    is_last_resort = np.arange(len(others)) >= len(others) - offered.n_last_resorts
    kept = ~whole.is_record[others]
    others, is_last_resort = others[kept], is_last_resort[kept]
    unchecked = Plans.unchecked(others, len(whole.original.x), offered.caution)
    reserves = worded_plans(whole, unchecked, wording, letter.probabilities)
    for plan in compress(reserves, is_last_resort & offered.sturdy.all()):
        plan.notes.append(wording.sentence("less_room"))
    shown = whole.take(np.concatenate([offered.positions[: len(letter.plans)], others]))
    moves = whole.original.moves(shown.matrix)
    plans = [
        {
            "words": plan,
            "is_reserve": i >= len(letter.plans),
            "actions": np.flatnonzero(shown.kinds[i] == ACTION).tolist(),
            "moves": {j: moves[i, j] for j in np.flatnonzero(shown.kinds[i]).tolist()},
        }
        for i, plan in enumerate([*letter.plans, *reserves])
    ]
    # In the order in which the reader meets them.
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
