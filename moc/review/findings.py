"""The faults that single changes show: protected features, proxies, blanks and reversals."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from moc.common.arrays import Floats, Ints, Mask
from moc.common.numerals import percent, without_noise
from moc.models.scores import Scores
from moc.problem.targets.labels import Labels
from moc.recourse.margins import MarginScale
from moc.review.columns import Column
from moc.review.proxies import Proxy, proxies
from moc.review.variations import Variations
from moc.views.review.words import named
from moc.views.wording import Wording

# Any model with trees tips a few people on the edge. A finding needs so many, and this share.
_LEAST_PEOPLE, _LEAST_SHARE = 3, {"proxy": 0.02, "blank": 0.01, "reversal": 0.03}
# These are in standard deviations of the data's scores.
_CLEAR_TURN = 0.5  # by which a person's score must rise, and then fall
_CLEAR_RELIANCE = 0.07  # the standard deviation of the mean score over a proxy's values
_NORMAL_QUARTILE = 0.32  # A quarter of a normal distribution lies this near its mean.
_KINDS = "protected", "proxy", "blank", "reversal"


class _Finding(NamedTuple):
    kind: str
    feature: int
    people: Mask
    person: int  # the example
    changes: Ints  # what the example tries


def findings(
    variations: Variations, columns: Sequence[Column]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table of findings, and the rows of their examples."""
    people = variations.people
    predicted = proxies(columns, people.dataset)
    found = [
        each
        for j in np.unique(variations.changes.features).tolist()
        for each in _findings_on(variations, j, columns[j].is_protected, j in predicted)
        if each.people.sum() >= _least_people(each.kind, len(people.rows))
    ]
    lines, examples = list[tuple[object, ...]](), {}
    for each in sorted(found, key=lambda each: (_KINDS.index(each.kind), -each.people.sum())):
        table, scores, question = variations.example(each.person, each.changes)
        expected = [False, *variations.meets[each.person, each.changes]]
        if (scores.gap == 0).tolist() == expected:
            text = _text(each, variations, predicted.get(each.feature), scores, Wording(question))
            examples[len(lines)] = table
            lines.append((each.kind, people.schema.names[each.feature], each.people.sum(), text))
    dtypes = {"kind": str, "feature": object, "n_rows": int, "text": str}
    table = pd.DataFrame(lines, columns=list(dtypes), dtype=object).astype(dtypes)
    rows = pd.concat(examples or {0: people.schema.template}, names=["finding", "step"])
    return table, rows


def _least_people(kind: str, n: int) -> float:
    return max(_LEAST_PEOPLE, _LEAST_SHARE[kind] * n) if kind in _LEAST_SHARE else 1


def _findings_on(
    variations: Variations, j: int, is_protected: bool, is_proxy: bool
) -> Iterator[_Finding]:
    changes, people = variations.changes, variations.people
    spread = _usual_spread(people.jobs[0].scale)
    values, blanks = (
        np.flatnonzero((changes.features == j) & (changes.is_blank == b)) for b in (False, True)
    )
    curves = variations.margins[:, values]
    curves = curves[~np.isnan(curves).any(axis=1)]
    if is_protected:
        yield from _flips("protected", j, variations, values)
    elif is_proxy and curves.size and curves.mean(axis=0).std() >= _CLEAR_RELIANCE * spread:
        yield from _flips("proxy", j, variations, values)
    yield from _flips("blank", j, variations, blanks)
    # A target with two ends is overshot by any number that helps, which is no fault.
    has_one_end = not any(job.scale.is_interval for job in people.jobs)
    if people.schema.features[j].is_amount and has_one_end and len(values) > 2:
        yield from _reversals(j, variations, values, _CLEAR_TURN * spread)


def _usual_spread(scale: MarginScale) -> float:
    """The standard deviation of the data's scores, or what the scores near the edge suggest.

    A knock-out rule puts some scores far away, which must not make all else look small.
    """
    if not (scale.edges and len((scores := scale.data_scores[0]).margins)):
        return np.inf
    distances = abs(scores.margins - scale.edges[0].offset - scores.threshold)
    return min(scores.spread, np.quantile(distances, 0.25) / _NORMAL_QUARTILE or np.inf)


def _flips(kind: str, j: int, variations: Variations, tried: Ints) -> Iterator[_Finding]:
    """The people whom any of these changes brings to the target, if there are any."""
    meets = variations.meets[:, tried]
    if meets.any():
        counts, is_rare = meets.sum(axis=0), variations.are_rare(tried)
        best = tried[np.lexsort((-counts, is_rare, counts == 0))[0]]
        person = _typical(variations.margins[:, best], variations.meets[:, best])
        yield _Finding(kind, j, meets.sum(axis=1) > 0, person, np.array([best]))


def _reversals(j: int, variations: Variations, tried: Ints, clear: float) -> Iterator[_Finding]:
    """The people whose score rises clearly to meet the target, and falls clearly to miss it."""
    margins, meets = variations.margins[:, tried], variations.meets[:, tried]
    misses = np.where(meets | np.isnan(margins), np.inf, margins)
    least_after = np.minimum.accumulate(misses[:, ::-1], axis=1)[:, ::-1]
    least_before = np.fmin.accumulate(margins, axis=1)
    turns = np.where(meets, margins - np.maximum(least_before, least_after), -np.inf)
    if (people := turns.max(axis=1) >= max(clear, np.finfo(float).tiny)).any():
        i = _typical(turns.max(axis=1), people)
        peak = int(turns[i].argmax())
        places = np.nanargmin(margins[i, :peak]), peak, peak + misses[i, peak:].argmin()
        yield _Finding("reversal", j, people, i, tried[np.array(places)])


def _typical(sizes: Floats, among: Mask) -> int:
    """The position of the median size among some."""
    positions = np.flatnonzero(among)
    return int(positions[np.argsort(sizes[positions], kind="stable")[len(positions) // 2]])


def _outcomes(scores: Scores, wording: Wording) -> tuple[str, list[str]]:
    """What is predicted, and its value for each row. For a label, that is its probability."""
    chances = scores.probability
    if not isinstance(wording.question.target, Labels) or np.isnan(chances).any():
        return wording.subject(), [*map(wording.outcome, scores.prediction, chances)]
    accepted, rejected = chances[scores.gap == 0], chances[scores.gap > 0]

    def said(chance: float) -> str:
        """It has the digits to show on which side of the decision it lies."""
        others = rejected if chance in accepted else accepted
        room = abs(others - chance).min() / 4 or 1
        return percent(chance, lambda shown: abs(shown - chance) <= room)

    return "the probability of acceptance", [*map(said, chances)]


def _text(
    finding: _Finding,
    variations: Variations,
    proxy: Proxy | None,
    scores: Scores,
    wording: Wording,
) -> str:
    j, name = finding.feature, wording.feature(finding.feature)
    subject, (now, *after) = _outcomes(scores, wording)
    subject += " in the first model" * bool(variations.people.jobs[0].predictor.models[1:])
    count = f"{finding.people.sum():,} of the {len(finding.people):,} rejected people"
    one = "For one of them" if finding.people.sum() > 1 else "For that person"
    if finding.kind == "blank":
        column = variations.people.schema.features[j].columns[0]
        (cell,) = variations.changes.donor_of(finding.changes)[column].tolist()
        code = "" if pd.isna(cell) else f" (as {without_noise(cell)!r})"
        return (
            f"Leaving {name} blank{code} would get {count} accepted. "
            f"{one}, it moves {subject} from {now} to {after[0]}."
        )
    values = [wording.exactly(j, value) for value in variations.changes.values[finding.changes]]
    if finding.kind == "reversal":
        return (
            f"A higher {name} first helps and then hurts: {count} would be accepted at one value, "
            f"and rejected at a higher one. {one}, setting it to {wording.listed(values)} "
            f"makes {subject} {wording.listed(after)}."
        )
    new = "a rare level" if variations.are_rare(finding.changes)[0] else values[0]
    effect = (
        f"Changing only {name} would get {count} accepted. "
        f"{one}, changing it to {new} moves {subject} from {now} to {after[0]}."
    )
    if finding.kind == "protected":
        return effect
    assert proxy is not None
    group = f"{named(proxy.protected)} is {proxy.group}"
    predicts = f"which predicts whether {group} (AUC {proxy.auc:.2f})"
    return f"The model relies on {name}, {predicts}. {effect}"
