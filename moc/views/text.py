"""Counterfactuals in sentences."""

from moc.objectives.costs import GAP
from moc.results.answers import Answers, Outcome
from moc.views.wording import Change, Wording


def sentences(answers: Answers, wording: Wording) -> list[str]:
    return [
        _sentence(answers, position, changes, wording)
        for position, changes in enumerate(wording.changes(answers))
    ]


def no_answer(outcome: Outcome, wording: Wording, with_nearest_miss: bool = True) -> list[str]:
    """What to say when nothing is valid: the nearest miss, and the constraints in force."""
    if outcome.error:
        return [f"This row could not be explained. {outcome.error}"]
    verdict = "exists" if outcome.status == "none_exists" else "was found"
    lines = [f"No allowed change {verdict} that makes {wording.subject()} {wording.goal()}."]
    nearest = outcome.answers.take(slice(int(with_nearest_miss)))
    lines += [f"Nearest miss: {sentence}" for sentence in sentences(nearest, wording)]
    if len(nearest) and nearest.objectives[0, GAP] >= nearest.question.gap > 0:
        lines.append("No change that was tried came any nearer than the original.")
    constraints = [*outcome.answers.question.constraints, "otherwise the range of the data"]
    in_force = "; ".join(constraints) if constraints[1:] else "none but the range of the data"
    return [*lines, f"Constraints in force: {in_force}."]


def _sentence(answers: Answers, position: int, changes: list[Change], wording: Wording) -> str:
    subject = wording.subject()
    prediction = answers.prediction[position]
    result = wording.outcome(prediction, answers.probability[position])
    if not changes:
        return f"Nothing has to change: {subject} is already {result}."
    actions = [f"{c.name} had been {c.after} instead of {c.before}" for c in changes if c.is_action]
    effects = [f"{c.name} {c.after} instead of {c.before}" for c in changes if not c.is_action]
    making = f", which would have made {_and(effects)}" if effects else ""
    miss = ""
    if not answers.is_valid[position]:
        is_split = wording.is_wanted(prediction)
        miss = ", but not under every model" if is_split else ", which misses the target"
    return f"If {_and(actions)}{making}, {subject} would have been {result}{miss}."


def _and(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
