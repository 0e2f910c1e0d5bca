"""The short view of a result, for a terminal and for a notebook."""

import textwrap
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from moc.common.numerals import brief
from moc.problem.objectives import DISTANCE, RISK, STANDARD_NAMES
from moc.results.result import Plans, Result
from moc.results.selection import most_different
from moc.views.templates import render
from moc.views.text import obstacles, proved, rejections, values_allowed
from moc.views.wording import Change, Wording

# These limits keep a summary to a few lines of a terminal.
_MOST_ROWS, _MOST_STRATEGIES, _MOST_CELLS = 5, 3, 16
_WIDTH, _INDENT = 100, "     "


class Line(NamedTuple):
    """One counterfactual in a summary."""

    changes: list[Change]
    outcome: str
    costs: list[str]  # the distance, and then the user's own objectives
    note: str


@dataclass(frozen=True)
class Summary:
    """What ``repr`` shows of a result. ``cost`` is the word for its distance."""

    title: str
    wording: Wording
    lines: list[Line]
    footer: str
    cost: str = "distance"

    @property
    def cost_names(self) -> list[str]:
        question = self.wording.question
        return ["effort" if question.has_own_effort else self.cost, *question.own_objectives]

    @property
    def situation(self) -> str:
        wording = self.wording
        return f"Now {wording.subject()} is {wording.current()}; wanted: {wording.goal()}."

    @property
    def original(self) -> list[tuple[str, str]]:
        """The original's names and values. A row that failed has none, as it may be unreadable."""
        return [] if self.wording.question.prediction is None else self.wording.original()

    def as_text(self) -> str:
        cells = _some([f"{name}={value}" for name, value in self.original], ", ")
        text = [self.title, self.situation, _wrapped(cells and f"Original: {cells}")]
        for count, line in enumerate(self.lines, start=1):
            moves = [
                f"{'' if c.is_action else 'so '}{c.name} {c.before} -> {c.after}"
                for c in sorted(line.changes, key=lambda change: not change.is_action)
            ]
            costs = map(" ".join, zip(self.cost_names, line.costs, strict=True))
            result = ", ".join(filter(None, [line.outcome, *costs, line.note]))
            text.append(_wrapped(f"  {count}. {_some(moves, '; ') or 'no change'}  =>  {result}"))
        return "\n".join(filter(None, [*text, *map(_wrapped, self.footer.split("\n"))]))

    def as_html(self) -> str:
        original = self.original
        changed = {change.position for line in self.lines for change in line.changes}
        shown = sorted(range(len(original)), key=lambda j: j not in changed)
        columns = sorted(shown[: max(_MOST_CELLS, len(changed))])
        return render("summary.html", summary=self, original=original, columns=columns)


def of_counterfactuals(result: Result) -> Summary:
    more = len(result) - _MOST_ROWS
    return _summary(
        f"Counterfactuals: {len(result):,}, of which {result.is_valid.sum():,} valid",
        result.take(slice(_MOST_ROWS)),
        f"... and {more:,} more: see .rows or .changes()" if more > 0 else "",
    )


def of_front(result: Result) -> Summary:
    front = result.front
    n_valid = int(front.is_valid.sum())
    title = f"ParetoSet ({result.status}): {n_valid:,} valid, {len(front) - n_valid:,} near misses"
    if not n_valid:
        wording = Wording(result.question)
        constraints = "; ".join(wording.clauses(result.question.constraints)) or "none"
        rests_on = values_allowed(wording) if result.status == "none_exists" else []
        footer = " ".join(
            [f"Constraints: {constraints}.", *rests_on, *rejections(wording), *proved(result)]
        )
        return _summary(title, front.take(slice(1)), result.error or footer)
    picks = result.take(most_different(result, _MOST_STRATEGIES))
    more = len(result.strategies) - len(picks)
    rest = [f"... and {more:,} more: see .strategies()"] * bool(more)
    return _summary(title, picks, "\n".join([*rest, *_least(front), *proved(result)]))


def _least(front: Result) -> list[str]:
    """The strategies that are shown are the closest, and need not be best by the user's measure."""
    least, own = front.objectives[front.is_valid].min(axis=0), front.question.own_objectives
    values = ", ".join(f"{name} {brief(least[m])}" for name, m in own.items())
    return [f"Least among the valid: {values}. See .valid.best(...)"] * bool(own)


def of_advice(result: Result, plans: Plans) -> Summary:
    n_plans, n_sturdy = len(plans.positions), int(plans.sturdy.sum())
    title = f"Advice ({result.status})"
    if not result.is_answered:
        summary = of_front(result)
        footer = " ".join([*obstacles(plans, summary.wording), summary.footer])
        return replace(summary, title=title, footer=footer, cost="effort")
    if result.status == "found":
        title += f": {n_plans} plan{'s' * (n_plans != 1)}, {n_sturdy or 'none'} sturdy"
    footer = plans.reasons.caveat if plans.reasons.error else ""
    return replace(
        _summary(title, _with_chance(result.take(plans.positions)), footer), cost="effort"
    )


def _with_chance(plans: Result) -> Result:
    """The plans with their chance in the place of their risk, which is the usual word."""
    if RISK not in plans.question.objectives:
        return plans
    question = replace(plans.question, objectives=(*STANDARD_NAMES, "chance"))
    objectives = np.column_stack([plans.objectives[:, : len(STANDARD_NAMES)], plans.chance])
    return replace(plans, question=question, objectives=objectives)


def _summary(title: str, shown: Result, footer: str) -> Summary:
    wording, columns = Wording(shown.question), [DISTANCE, *shown.question.own_objectives.values()]
    lines = [
        Line(
            changes,
            wording.outcome(shown.prediction[i], shown.probability[i]),
            [*map(brief, shown.objectives[i, columns])],
            "dominated" * bool(shown.dominated[i])
            if shown.is_valid[i]
            else f"misses the target{wording.agreement(shown.n_agreeing[i])}",
        )
        for i, changes in enumerate(wording.changes(shown))
    ]
    return Summary(title, wording, lines, footer)


def _some(parts: list[str], separator: str) -> str:
    more = [f"{len(parts) - _MOST_CELLS} more"] if len(parts) > _MOST_CELLS else []
    return separator.join(parts[:_MOST_CELLS] + more)


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH, subsequent_indent=_INDENT, break_on_hyphens=False)
