"""The text and the plots of ``SharedActions``."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from moc.common.numerals import brief, percent
from moc.recourse.shared.actions import Action, Move
from moc.views.plots import style
from moc.views.wording import Wording, capitalised

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_VERBS = {
    "at_least": "raise {} to at least {}",
    "at_most": "lower {} to at most {}",
    "top": "raise {} to {}",
    "bottom": "lower {} to {}",
    "level": "change {} to {}",
    "up": "raise {} by {}",
    "down": "lower {} by {}",
}
_BY_EFFORT = "each case counts under the easiest action that works for it"
_BY_EFFORT_AND_SAFETY = "each case counts under its best action by effort and safety"
_LABEL_WIDTH, _TITLE_WIDTH, _MOST_LINES = 52, 68, 3
_MARKERS = "osD^v<>p"


class Report:
    """Words and draws one set of actions, given the ``summary`` of who takes which."""

    def __init__(
        self,
        actions: Sequence[Action],
        summary: pd.DataFrame,
        wording: Wording,
        has_one_target: bool,
        is_cautious: bool,
    ) -> None:
        self._rule = _BY_EFFORT_AND_SAFETY if is_cautious else _BY_EFFORT
        self._wording, self._has_one_target = wording, has_one_target
        self._moves = [[*map(self._move, action)] for action in actions]
        self.sentences = [capitalised(wording.listed(moves)) for moves in self._moves]
        self._served = summary[summary.status == "found"]
        self._takers = [self._served[self._served.action == i] for i in range(len(actions))]
        self._n_met, self._n_failed = (
            int((summary.status == s).sum()) for s in ("already_met", "failed")
        )
        self._n_need = len(summary) - self._n_met
        self._under_refits = coverage_under_refits(summary)
        self._n_left = self._n_need - len(self._served) - self._n_failed

    def as_text(self) -> str:
        lines = [self._headline() + (":" if self.sentences else ".")]
        actions = zip(self.sentences, self._takers, strict=True)
        for number, (sentence, takers) in enumerate(actions, start=1):
            lines.append(f"{number}. {sentence}: {self._cases_with_share(len(takers))}.")
        if self.sentences:
            changes = f"{self._served.n_changes.mean():.1f}".removesuffix(".0")
            lines.append(
                f"{capitalised(self._rule)}, which takes "
                f"{changes} change{'s' * (changes != '1')} on average."
            )
            if not np.isnan(self._under_refits):
                lines.append(
                    "Once the model is retrained, expect the actions to work in about "
                    f"{self._under_refits:.0%} of the cases."
                )
        else:
            lines.append("Loosen a constraint, or allow longer actions with max_changes.")
        others = {
            "No action works for {}.": self._n_left * bool(self.sentences),
            "{} could not be assessed.": self._n_failed,
            "Left out: {} that already met the target.": self._n_met,
        }
        lines.append(" ".join(text.format(_count(n, "case")) for text, n in others.items() if n))
        return "\n".join(filter(None, lines))

    def plot(self, ax: Axes | None) -> Axes:
        labels = [
            _wrapped(capitalised(first), *(f"and {move}" for move in rest))
            for first, *rest in self._moves
        ]
        counts = [len(takers) for takers in self._takers]
        notes = [
            f"{self._cases_with_share(len(t))}, effort {_effort(t.effort.mean())}"
            for t in self._takers
        ]
        for label, n in {"No action works": self._n_left, "Not assessed": self._n_failed}.items():
            if n:
                labels.append(label)
                counts.append(n)
                notes.append(self._cases_with_share(n))
        n_lines = max(label.count("\n") + 1 for label in labels)
        ax = style.axes(ax, 11, style.height_for(len(labels), each=0.3 + 0.2 * n_lines))
        n_actions = len(self.sentences)
        colours = [style.BLUE] * n_actions + [style.GREY] * (len(labels) - n_actions)
        shares = np.divide(counts, self._n_need)
        ax.bar_label(ax.barh(range(len(labels)), shares, 0.6, color=colours), notes, padding=4)
        ax.set_yticks(range(len(labels)), labels)
        ax.set(xlim=(0, 1.7 * shares.max()), ylim=(len(labels) - 0.4, -0.6), xticks=[])
        ax.set_xlabel(self._rule, loc="left")
        ax.spines["bottom"].set_visible(False)
        ax.set_title(_wrapped(self._headline(), width=_TITLE_WIDTH), loc="left")
        return ax

    def _headline(self) -> str:
        wording, n_actions = self._wording, len(self.sentences)
        effect = f"make {wording.subject()} {wording.goal()}"
        effect = effect if self._has_one_target else "meet the target"
        cases = _count(self._n_need, "case")
        if not n_actions:
            return f"No action was found that would {effect} in any of {cases}"
        actions, served = _count(n_actions, "action"), len(self._served)
        if served == self._n_need:
            return f"{actions} would {effect} in {'all ' * (served > 1)}{cases}"
        return f"{actions} would {effect} in {served:,} of {cases} ({self._share(served)})"

    def _move(self, move: Move) -> str:
        j, kind, amount = move
        name = self._wording.feature(j)
        if kind == "shift":
            verb = _VERBS["up" if amount > 0 else "down"]
            return verb.format(name, self._wording.size(j, abs(amount)))
        feature = self._wording.question.original.schema.features[j]
        ends = {("at_most", feature.low): "bottom", ("at_least", feature.high): "top"}
        verb = _VERBS[ends.get((kind, amount), kind)]
        return verb.format(name, self._wording.exactly(j, amount))

    def _cases_with_share(self, n: int) -> str:
        return f"{_count(n, 'case')} ({self._share(n)})"

    def _share(self, n: int) -> str:
        return percent(n / self._n_need, lambda _: True)


def coverage_under_refits(summary: pd.DataFrame) -> float:
    chances = summary.chance[summary.status == "found"]
    return float(chances.sum(skipna=False) / (summary.status != "already_met").sum())


def plot_front(front: pd.DataFrame, chosen: int, ax: Axes | None) -> Axes:
    import matplotlib as mpl

    ax = style.axes(ax)
    if not front.coverage.any():
        return style.say_empty(ax, "no action was found")
    for n, points in front.groupby("n_actions"):
        colour = mpl.colormaps[style.RAMP](0.85 * (n - 1) / max(front.n_actions.max() - 1, 1))
        look = {"color": colour, "marker": _MARKERS[(n - 1) % len(_MARKERS)], "markersize": 4}
        ax.plot(points.coverage, points.effort, label=_count(n, "action"), clip_on=False, **look)
    point = front.coverage[chosen], front.effort[chosen]
    ax.plot(*point, "o", ms=13, mfc="none", color=style.VERMILION, label="chosen", clip_on=False)
    lowest = None if front.effort.min() < 0 else 0  # The user's own effort may be negative.
    ax.set(
        xlim=(0, 1), ylim=(lowest, None), xlabel="coverage", ylabel="mean effort of those served"
    )
    style.as_percent(ax)
    style.legend_below(ax, columns=5)
    return ax


def _effort(mean: float) -> str:
    """With two decimals, unless the user's own units make that too many or too few."""
    return f"{mean:.2f}" if 0.01 <= abs(mean) < 100 else brief(mean)


def _count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def _wrapped(*texts: str, width: int = _LABEL_WIDTH) -> str:
    wrapper = textwrap.TextWrapper(width, max_lines=_MOST_LINES, placeholder=" …")
    return "\n".join(style.literal(line, width) for text in texts for line in wrapper.wrap(text))
