"""Counterfactuals in sentences for an analyst, and what to say when there are none."""

import math

from moc.problem.objectives import GAP
from moc.results.result import Plans, Result
from moc.views.binding import OPTIONS, binding, held_by_max_shift
from moc.views.wording import Change, Wording

# At most this many clauses about the grid are shown. The stored result has them all.
_MOST_CLAUSES = 25
_BOUNDED = {"value", "two_values", "span", "steps", "at_least", "at_most"}


def sentences(result: Result, wording: Wording) -> list[str]:
    return [
        _sentence(result, position, changes, wording)
        for position, changes in enumerate(wording.changes(result))
    ]


def no_answer(result: Result, wording: Wording, with_nearest_miss: bool = True) -> list[str]:
    """What to say when nothing is valid: the nearest miss, and all that limited the search."""
    if result.error:
        return [f"This row could not be explained. {result.error}"]
    question = result.question
    verdict = "exists" if result.status == "none_exists" else "was found"
    under = f" under all {question.n_models} models" * (question.n_models > 1)
    lines = [f"No allowed change {verdict} that makes {wording.subject()} {wording.goal()}{under}."]
    nearest, directions = result.take(slice(1)), None
    if len(nearest) and nearest.objectives[0, GAP] >= question.gap > 0:
        worst = " under the strictest model" * (question.n_models > 1)
        lines.append(f"No change that was tried came any nearer than the original{worst}.")
    elif len(nearest):
        directions = nearest.directions[0]
        lines += [f"Nearest miss: {sentences(nearest, wording)[0]}"] * with_nearest_miss
    if clauses := binding(question, directions):
        options = wording.listed(list(dict.fromkeys(OPTIONS[c.kind] for c in clauses)), "or")
        lines.append(f"What binds: {'; '.join(wording.clauses(clauses))}. Loosen {options}.")
    if not len(nearest) and question.n_models > 1 and question.gap > 0:
        lines.append(f"The row as it is misses the target{wording.agreement(question.n_agreeing)}.")
    constraints = [*wording.clauses(question.constraints), "otherwise the range of the data"]
    in_force = "; ".join(constraints) if constraints[1:] else "none but the range of the data"
    lines += [
        f"Constraints in force: {in_force}.",
        *values_allowed(wording, in_full=bool(result.proof)),
    ]
    if result.proof:
        lines += proved(result)
    elif question.rejecting:
        lines += rejections(wording)
    elif result.status == "none_found" and question.default_limits:
        time = ", time_limit=..." * bool(question.search["time_limit"])
        lines.append(f"This is no proof: a larger Search(max_evaluations=...{time}) may find one.")
    return lines


def rejections(wording: Wording) -> list[str]:
    """A sentence on the constraints that left the search almost nothing to score, if any did."""
    if not (clauses := wording.question.rejecting):
        return []
    return [
        "This is no proof. Nearly all proposals were rejected unscored by: "
        f"{'; '.join(wording.clauses(clauses))}. Loosen that, or state it with ranges, levels or "
        "derived, which the search can aim for."
    ]


def proved(result: Result) -> list[str]:
    """Sentences on how far a proof got, and on what it assumes."""
    if (proof := result.proof) is None or result.status == "already_met":
        return []
    distance, bound = proof.distances[-1], proof.lower_bounds[-1]
    more_time = "A larger time_limit or max_evaluations in Search may settle it."
    if proof.tested_steps:
        more_time += " So may narrower ranges or coarser steps, as each value has to be tried."
    if result.status == "none_exists":
        said = "This is proved for all the values allowed."
    elif result.status == "none_found":
        said = f"This is no proof. {more_time}"
    elif proof.is_proved.all():
        said = "Proved: for each number of changes, nothing closer exists. See .proof."
    elif proof.is_proved[-1]:
        said = f"Proved: nothing closer exists. For fewer changes, .proof has a gap. {more_time}"
    else:
        gap = math.ceil(100 * (1 - bound / distance))
        closer = f"an answer up to {gap}% closer" if gap < 100 else "a closer answer"
        said = f"Not proved: {closer} may exist. {more_time}"
    return [said] + [
        f"The proof assumes what trials showed of the step {step}: that it treats each column "
        "alone."
        for step in proof.tested_steps
    ]


def obstacles(plans: Plans, wording: Wording) -> list[str]:
    """A sentence on the constraints that stand in the way of a plan, if they are known."""
    if plans.obstacles is None:
        return []
    if not plans.obstacles:
        return ["None was found without the constraints either, within the range of the data."]
    sets = [wording.listed(wording.clauses(each)) for each in plans.obstacles]
    these = "this constraint" if len(plans.obstacles[0]) == 1 else "these constraints"
    return [f"There would be a plan without {these}: {'. Or without: '.join(sets)}."]


def values_allowed(wording: Wording, in_full: bool = False) -> list[str]:
    """The steps and bounds that a verdict of "none" rests on, and how to lift them."""
    question = wording.question
    if not (grid := question.default_limits):
        return []
    shown = grid if in_full else grid[:_MOST_CLAUSES]
    more = [f"and {len(grid) - len(shown)} more"] * (len(grid) > len(shown))
    kinds = {clause.kind for clause in grid}
    features = question.original.schema.features
    at_finest = {(f.name,) for f in features if f.step == 1 and "int" in f.storage}
    shifted = held_by_max_shift(question)
    remedies = {
        "pass a finer step in Explainer(steps=...), where 0 means any value of a float column": any(
            clause.kind == "steps" and clause.features not in at_finest for clause in grid
        ),
        "widen the bounds with Constraints(ranges=...)": any(
            clause.kind in _BOUNDED and clause.features not in shifted for clause in grid
        ),
        "keep a code as an amount with Explainer(sentinels=...)": "sentinels" in kinds,
        "list a level in Constraints(levels=...)": "unseen" in kinds,
        "name a missing feature in Constraints(ranges=...) or (levels=...)": "unfilled" in kinds,
        "name a protected feature in Constraints(only=...) or (increase=...)": "protected" in kinds,
        "turn a date or text column into a number or a category": "fixed" in kinds,
        "loosen a constraint": bool(question.constraints),
        "ask explain, which tries any pair of levels": "pairs" in kinds,
        "drop the data's rules with Explainer(data_rules=False)": "data_rule" in kinds,
    }
    helpful = ", or ".join(text for text, helps in remedies.items() if helps)
    allowed = f"Values allowed: {'; '.join(wording.clauses(shown) + more)}."
    held = question.original.schema.held
    fixed = [clause.features[0] for clause in shown if clause.kind == "fixed"]
    why = [f"{wording.name(name)} is held ({held[name]})." for name in fixed if name in held]
    return [allowed, *why, *[f"To allow others, {helpful}."] * bool(helpful)]


def _sentence(result: Result, position: int, changes: list[Change], wording: Wording) -> str:
    subject = wording.subject()
    prediction = result.prediction[position]
    outcome = wording.outcome(prediction, result.probability[position])
    if not changes and not result.is_valid[position]:
        return f"With no change, {subject} is {wording.current()}, which misses the target."
    if not changes:
        return f"Nothing has to change: {subject} is already {outcome}."
    actions = [f"{c.name} had been {c.after} instead of {c.before}" for c in changes if c.is_action]
    effects = [f"{c.name} {c.after} instead of {c.before}" for c in changes if not c.is_action]
    making = f", which would have made {wording.listed(effects)}" if effects else ""
    miss = ""
    if not result.is_valid[position]:
        is_split = result.question.target._accepts(prediction)
        miss = ", but not under every model" if is_split else ", which misses the target"
        miss += wording.agreement(result.n_agreeing[position])
    return f"If {wording.listed(actions)}{making}, {subject} would have been {outcome}{miss}."
