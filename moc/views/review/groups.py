"""The sections about groups: those that bear more, and those that shared actions leave out."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from moc.results.assessment import Assessment
from moc.views.document import Block, Chart, Heading, Mark, Panels, Section, Table
from moc.views.review.words import (
    WITHHELD,
    Part,
    counted,
    effort,
    listed,
    measure,
    n_rejected,
    named,
    of,
    share,
)

_HEADS = {
    "share_need": "Rejected",
    "share_found": "Have a plan",
    "effort": "Mean effort",
    "share_served": "Served by an action",
}
_TITLES = {
    "share_found": "Share of the rejected who have a plan",
    "effort": "Mean effort of those who have a plan",
}
# A comparison for the summary: the measure of one group, and then that of another.
_CONTRASTS = {
    "share_need": "{} are rejected, against {}",
    "share_found": "{} of the rejected have a plan, against {}",
    "effort": "the mean effort is {}, against {}",
}
_NONE_PROTECTED = "No column was named or recognised as protected, so no such groups are compared."
_FEWEST_TO_SEARCH = 40  # Each half needs ten people inside a group, and ten outside it.


def who_bears_more(found: Assessment) -> Part:
    blocks: list[Block] = [_meaning_of_effort(found), Heading("Groups that the search found")]
    summary = []
    if found.subgroups.empty:
        summary.append(_none_confirmed(found, "as worse off"))
        blocks += summary
    else:
        blocks.append(
            "These groups were found on one half of the rejected people, and confirmed on the "
            "other half. The shares and efforts are from that second half, with 95% intervals. "
            "A person may be in several groups."
        )
    for name, table in found.subgroups.groupby("worse_in", sort=False):
        summary.append(_worst(table, name))
        blocks += (
            _chart(table, table["rule"], name),
            _table_of_rules(table, ("share_found", "effort")),
        )
    blocks += _protected(found)
    return Part([*summary, _protected_gaps(found)], Section("Which groups bear more", blocks))


def what_would_help(found: Assessment) -> Part:
    n, people, actions = n_rejected(found), found.people, found.actions
    if actions.empty:
        sentence = "No change was found that many people could share."
        return Part([sentence], Section("What would help most", [sentence]))
    served = int(people["served"].sum())
    lines = list(actions.itertuples(index=False))
    marks = [Mark(action, k / n, share(k / n)) for action, k, _ in lines]
    marks.append(Mark("None of these works", 1 - served / n, share(1 - served / n), tone="muted"))
    first = "The one that serves the most" if lines[1:] else "That is"
    summary = (
        f"{counted(len(actions), 'shared action')} would get {of(served, n)} of the rejected "
        f"people accepted. {first}: {lines[0].action}."
    )
    blocks: list[Block] = [
        "A shared action is one instruction for many people. It serves a person if it keeps to "
        "the constraints and gets them accepted. Each person counts under their best action.",
        Chart("Share of the rejected people whom each action serves", marks),
        Table(
            ["Action", "People", "Mean effort"],
            [[action, of(k, n), effort(mean)] for action, k, mean in lines],
        ),
    ]
    if served < n:
        own = int((~people["served"] & (people["status"] == "found")).sum())
        blocks += [
            Heading("Whom they leave out"),
            f"They leave out {of(n - served, n)} of the rejected people. A plan of their "
            f"own was found for {f'{own:,}' if own else 'none'} of them.",
        ]
        if len(table := found.left_out):
            blocks += [
                "These groups are served less often. They were found and confirmed as above.",
                _table_of_rules(table, ("share_served", "share_found")),
            ]
        else:
            blocks.append(_none_confirmed(found, "as less often served"))
    return Part([summary], Section("What would help most", blocks))


def _meaning_of_effort(found: Assessment) -> str:
    if found.facts.has_own_effort:
        return "Effort is what a person's easiest plan costs, in the units given for this review."
    return (
        "Effort measures a person's easiest plan. Moving one number past a tenth of the people in "
        "the data counts 0.1, and a new level counts 0.3, unless other weights were given."
    )


def _none_confirmed(found: Assessment, what: str) -> str:
    if n_rejected(found) < _FEWEST_TO_SEARCH:
        return f"Groups were not searched for, as that takes {_FEWEST_TO_SEARCH} rejected people."
    return f"No group was confirmed {what}. The search can miss one, the more so with few people."


def _worst(table: pd.DataFrame, name: str) -> str:
    """The summary of one measure's groups. The table's last line is for everyone else."""
    line, rest, n = table.iloc[0], table.iloc[-1], len(table) - 1
    burden = {
        "share_found": ("has", "have", "a plan less often"),
        "effort": ("needs", "need", "more effort"),
    }
    one, several, what = burden[name]
    contrast = _CONTRASTS[name].format(measure(line, name), measure(rest, name))
    if n == 1:
        return f"One group {one} {what}. Where {line['rule']}, {contrast} elsewhere."
    return (
        f"{n} groups {several} {what}. In the worst, where {line['rule']}, {contrast} outside "
        "these groups."
    )


def _protected(found: Assessment) -> Iterator[Block]:
    yield Heading("Protected groups")
    if (table := found.protected).empty:
        yield _NONE_PROTECTED
        return
    names = [*_measures(found), "share_served"]
    yield (
        "These are always shown, measured on all their people, with 95% intervals. Plans, effort "
        "and the shared actions (see below) are about a group's rejected people. Small groups "
        f'are joined, and "{WITHHELD}" stands where a figure would tell of under ten people, by '
        "itself or with the totals."
    )
    for feature, own in table.groupby("feature", sort=False):
        charts = [_chart(own, own["group"], name)._replace(title=_HEADS[name]) for name in names]
        yield Panels(f"By {named(feature)}", charts[:-1])
        yield _table(own, (named(feature), "group"), ("People", "n_rows"), names)


def _protected_gaps(found: Assessment) -> str:
    """For each measure, the widest gap between two groups whose intervals do not overlap."""
    if (table := found.protected).empty:
        return _NONE_PROTECTED
    gaps = []
    for name in _measures(found):
        sign = -1 if name == "share_found" else 1
        pairs = table.merge(table, on="feature", suffixes=("", "_other"))
        apart = (pairs[f"{name}_low"] > pairs[f"{name}_high_other"]) | (
            pairs[f"{name}_high"] < pairs[f"{name}_low_other"]
        )
        if (gap := (sign * (pairs[name] - pairs[f"{name}_other"]))[apart]).any():
            line = pairs.loc[gap.idxmax()]
            say = effort if name == "effort" else share
            contrast = _CONTRASTS[name].format(say(line[name]), say(line[f"{name}_other"]))
            gaps.append(
                f"Where {named(line['feature'])} is {line['group']}, {contrast} where it is "
                f"{line['group_other']}."
            )
    # A column counts as compared if at least two of its groups have a figure that can differ.
    sizes = table.groupby("feature", sort=False)[_measures(found)].count().max(axis=1)
    compared, others = ([*map(named, sizes.index[own])] for own in (sizes > 1, sizes <= 1))
    sentences = [f"No clear difference shows by {listed(compared)}."] * bool(compared)
    sentences = ["Protected groups differ, most of all as follows.", *gaps] if gaps else sentences
    too_few = f"By {listed(others)}, no two groups are large enough to be compared."
    return " ".join(sentences + [too_few] * bool(others))


def _measures(found: Assessment) -> list[str]:
    """The measures by which protected groups are compared."""
    has_accepted = bool((found.people["status"] == "already_met").any())
    return ["share_need"] * has_accepted + ["share_found", "effort"]


def _chart(table: pd.DataFrame, labels: Sequence[str], name: str) -> Chart:
    marks = [
        Mark(label, line[name], measure(line, name), _interval(line, name), _tone(line))
        for label, (_, line) in zip(labels, table.iterrows(), strict=True)
    ]
    return Chart(_TITLES.get(name, _HEADS[name]), marks, is_share=name != "effort")


def _interval(line: Any, name: str) -> tuple[float, float]:
    return line[f"{name}_low"], line[f"{name}_high"]


def _tone(line: Any) -> str:
    return "plain" if "worse_in" not in line else "alarm" if line["query"] else "muted"


def _table_of_rules(table: pd.DataFrame, names: Sequence[str]) -> Table:
    return _table(table, ("Group", "rule"), ("Rejected people", "n_need"), names)


def _table(
    table: pd.DataFrame, label: tuple[str, str], size: tuple[str, str], names: Sequence[str]
) -> Table:
    """``label`` and ``size`` each have a heading, and the column that goes under it."""
    return Table(
        [label[0], size[0], *(_HEADS[name] for name in names)],
        [
            [line[label[1]], f"{line[size[1]]:,}", *(measure(line, name, True) for name in names)]
            for _, line in table.iterrows()
        ],
    )
