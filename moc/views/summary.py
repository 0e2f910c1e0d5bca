"""The short view of a result, for a terminal and for a notebook."""

import textwrap
from dataclasses import dataclass
from typing import NamedTuple

from moc.objectives.costs import DISTANCE
from moc.results.answers import Answers, Outcome
from moc.results.selection import most_different
from moc.views.templates import render
from moc.views.wording import Change, Wording

_MOST_ROWS = 5
_MOST_WAYS = 3
_MOST_CELLS = 16


class Line(NamedTuple):
    changes: list[Change]
    outcome: str
    distance: str
    note: str


@dataclass(frozen=True)
class Summary:
    title: str
    wording: Wording
    lines: list[Line]
    footer: str

    @property
    def situation(self) -> str:
        wording = self.wording
        return f"Now {wording.subject()} is {wording.current()}; wanted: {wording.goal()}."

    @property
    def original(self) -> list[tuple[str, str]]:
        """A row that failed has none: it may be what could not be read."""
        return [] if self.wording.question.prediction is None else self.wording.original()

    def as_text(self) -> str:
        cells = _some([f"{name}={value}" for name, value in self.original], ", ")
        text = [self.title, self.situation, _wrapped(cells and f"Original: {cells}")]
        for count, line in enumerate(self.lines, start=1):
            moves = [
                f"{'' if c.is_action else 'so '}{c.name} {c.before} -> {c.after}"
                for c in sorted(line.changes, key=lambda change: not change.is_action)
            ]
            result = ", ".join(filter(None, [line.outcome, f"distance {line.distance}", line.note]))
            text.append(_wrapped(f"  {count}. {_some(moves, '; ') or 'no change'}  =>  {result}"))
        return "\n".join(filter(None, [*text, _wrapped(self.footer)]))

    def as_html(self) -> str:
        original = self.original
        changed = {change.position for line in self.lines for change in line.changes}
        shown = sorted(range(len(original)), key=lambda j: j not in changed)
        columns = sorted(shown[: max(_MOST_CELLS, len(changed))])
        return render("summary.html", summary=self, original=original, columns=columns)


def of_counterfactuals(answers: Answers) -> Summary:
    more = len(answers) - _MOST_ROWS
    return _summary(
        f"Counterfactuals: {len(answers):,}, of which {answers.is_valid.sum():,} valid",
        answers.take(slice(_MOST_ROWS)),
        f"... and {more:,} more: see .rows or .changes()" if more > 0 else "",
    )


def of_front(outcome: Outcome) -> Summary:
    front = outcome.front
    n_valid = int(front.is_valid.sum())
    title = f"ParetoSet ({outcome.status}): {n_valid:,} valid, {len(front) - n_valid:,} near misses"
    if not n_valid:
        constraints = "; ".join(front.question.constraints) or "none"
        return _summary(title, front.take(slice(1)), outcome.error or f"Constraints: {constraints}")
    picks = outcome.answers.take(most_different(outcome, _MOST_WAYS))
    more = len(outcome.strategies) - len(picks)
    footer = f"... and {more:,} more way{'s' * (more > 1)}: see .strategies()" if more else ""
    return _summary(title, picks, footer)


def _summary(title: str, shown: Answers, footer: str) -> Summary:
    wording = Wording(shown.question)
    lines = [
        Line(
            changes,
            wording.outcome(shown.prediction[i], shown.probability[i]),
            f"{shown.objectives[i, DISTANCE]:.3g}",
            "dominated" if shown.dominated[i] else "" if shown.is_valid[i] else "misses the target",
        )
        for i, changes in enumerate(wording.changes(shown))
    ]
    return Summary(title, wording, lines, footer)


def _some(parts: list[str], separator: str) -> str:
    more = [f"{len(parts) - _MOST_CELLS} more"] if len(parts) > _MOST_CELLS else []
    return separator.join(parts[:_MOST_CELLS] + more)


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 100, subsequent_indent=" " * 5, break_on_hyphens=False)
