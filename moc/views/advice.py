"""Plans as things to do."""

import numpy as np

from moc.results.result import Plans, Result
from moc.views import text
from moc.views.wording import Change, Wording


def lines(whole: Result, plans: Plans, wording: Wording) -> list[str]:
    if not whole.is_answered:
        return _no_plan(whole, plans, wording)
    shown = whole.take(plans.positions)
    if whole.status == "already_met" or not len(shown):
        return text.sentences(shown, wording)
    ways = "This" if len(shown) == 1 else "Any one of these plans"
    opening = (
        f"Now {wording.subject()} is {wording.current()}. {ways} would make it {wording.goal()}:"
    )
    said = [opening]
    for i, changes in enumerate(wording.changes(shown)):
        steps = [_step(shown, plans, i, change, wording) for change in changes if change.is_action]
        plan = text.joined(steps)
        if effects := [
            f"{c.name} from {c.before} to {c.after}" for c in changes if not c.is_action
        ]:
            plan += f". That takes {text.joined(effects)}"
        said.append(f"{i + 1}. {plan[:1].upper()}{plan[1:]}.")
    if not plans.sturdy.all():
        said.append(
            f"No sturdy plan was found: {'this one works' if len(shown) == 1 else 'these work'} "
            "today, but may fail if the figures or the model change a little."
        )
    return said


def obstacles(plans: Plans, wording: Wording) -> list[str]:
    """Which constraints bind, if that is known."""
    if plans.obstacles is None:
        return []
    if not plans.obstacles:
        return ["None was found without the constraints either, within the range of the data."]
    sets = [text.joined(wording.clauses(each)) for each in plans.obstacles]
    these = "this constraint" if len(plans.obstacles[0]) == 1 else "these constraints"
    return [f"There would be a plan without {these}: {'. Or without: '.join(sets)}."]


def _no_plan(whole: Result, plans: Plans, wording: Wording) -> list[str]:
    verdict, *details = text.no_answer(whole, wording)
    return [verdict, *obstacles(plans, wording), *details]


def _step(shown: Result, plans: Plans, i: int, change: Change, wording: Wording) -> str:
    j, original = change.position, shown.original
    if original.value(j) is None:
        return f"supply {change.name} as {change.after}"
    if np.isnan(end := plans.up_to[i, j]):
        return f"change {change.name} from {change.before} to {change.after}"
    new, up_to = shown.matrix[i, j], wording.exactly(j, end)
    verb, bound, way = (
        ("raise", "least", "up") if new > original.x[j] else ("lower", "most", "down")
    )
    if end == new:
        goal = change.after
    elif plans.is_open[i, j]:
        goal = f"at {bound} {change.after} (checked {way} to {up_to})"
    else:
        goal = "between {} and {}".format(*[change.after, up_to][:: 1 if end > new else -1])
    return f"{verb} {change.name} from {change.before} to {goal}"
