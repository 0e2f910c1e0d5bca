"""Batches in which each row has its own target, constraints or effort."""

import numpy as np
import pandas as pd
import pytest

import moc
from tests.tables import Spy

DATA = pd.DataFrame({"a": np.arange(200) * 7 % 101, "b": np.arange(200) * 13 % 97})
ROWS = DATA[1:6].assign(wish=[150, 160, 170, 150, 200]).set_axis(list("vwxyz"))
SMALL = moc.Search(max_evaluations=600)
TARGETS = [moc.Value(at_least=wish) for wish in ROWS.wish]
RULES = [moc.Constraints(max_shift={"b": f"{10 * i}%"}) for i in range(5)]
EFFORTS = [{"a": 1 + 4 * (i % 2)} for i in range(5)]


def score(frame):
    return 2 * frame.a + frame.b


def advise_many(model=score, target=TARGETS, constraints=RULES, effort=EFFORTS, **options):
    return moc.Explainer(model, DATA).advise_many(
        ROWS,
        moc.PerRow(target),
        constraints=moc.PerRow(constraints),
        effort=moc.PerRow(effort),
        search=SMALL,
        **options,
    )


def stored(batch):
    return [each.to_json() for each in batch]


@pytest.fixture(scope="module")
def alone():
    explainer = moc.Explainer(score, DATA)
    return stored(
        explainer.advise(
            ROWS[i : i + 1], TARGETS[i], constraints=RULES[i], effort=EFFORTS[i], search=SMALL
        )
        for i in range(5)
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"target": lambda row: moc.Value(at_least=row.wish)},
        {"effort": pd.Series([*EFFORTS, None], list("vwxyzq"))[::-1]},
        {"n_jobs": 2},
    ],
)
def test_each_row_gets_the_advice_that_it_would_get_alone(options, alone):
    assert stored(advise_many(**options)) == alone


def test_explain_many_takes_them_too(tmp_path):
    explainer = moc.Explainer(score, DATA)
    options = {"constraints": moc.PerRow(RULES), "search": SMALL, "checkpoint": tmp_path}
    expected = stored(
        explainer.explain(ROWS[i : i + 1], TARGETS[i], constraints=RULES[i], search=SMALL)
        for i in range(5)
    )
    for _ in range(2):
        assert stored(explainer.explain_many(ROWS, moc.PerRow(TARGETS), **options)) == expected
    with pytest.raises(ValueError, match="differs in advice"):
        explainer.advise_many(ROWS, moc.PerRow(TARGETS), **options)


def test_a_checkpoint_resumes_and_tells_every_rows_options_apart(tmp_path, alone):
    advise_many(checkpoint=tmp_path)
    spy = Spy(score)
    assert stored(advise_many(spy, checkpoint=tmp_path)) == alone
    assert len(spy.seen) <= 2 + len(ROWS)  # the data, the probes, and each row's stored plans
    rule = moc.Constraints(max_shift={"b": "40%"}, require=lambda d: d.a < 90)
    for name, options in {
        "target": {"target": [*TARGETS[:4], TARGETS[0]]},
        "constraints": {"constraints": [*RULES[:4], None]},
        "require": {"constraints": [*RULES[:4], rule]},
        "effort": {"effort": [*EFFORTS[:4], {"b": 2}]},
        "caution": {"caution": 2},
        "k": {"k": 1},
    }.items():
        with pytest.raises(ValueError, match=f"differs in {name}\\."):
            advise_many(checkpoint=tmp_path, **options)


def test_the_audits_count_the_plans():
    batch = advise_many()
    assert batch.summary().distance.tolist() == [advice.effort[0] for advice in batch]
    assert batch.summary().sturdy.tolist() == [advice.sturdy[0] for advice in batch]
    assert batch.changes().up_to.tolist() == [v for each in batch for v in each.changes().up_to]
    assert isinstance(batch[1:][0], moc.Advice)


def test_a_row_that_fails_has_empty_advice():
    rows = pd.DataFrame({"a": [5, "five"], "b": [1, 1]})
    batch = moc.Explainer(score, DATA).advise_many(rows, TARGETS[0], search=SMALL)
    assert batch.summary().status.tolist() == ["found", "failed"]
    assert (len(batch[1]), batch[1].effort.tolist()) == (0, [])
    assert "'five'" in moc.Advice.from_json(batch[1].to_json()).to_text()


@pytest.mark.parametrize(("own", "far"), [(50, 65), (-50, -35), (0, 0), (0.7, 0.91)])
def test_a_percentage_is_of_the_rows_own_value(own, far):
    explainer = moc.Explainer(lambda d: d.a, pd.DataFrame({"a": [-100, 0.01, 100]}))
    rules = moc.Constraints(max_shift={"a": "30%"})
    for wanted, is_reached in (far, True), (far + 0.01, False):
        front = explainer.explain({"a": own}, moc.Value(at_least=wanted), constraints=rules)
        assert bool(len(front.valid)) == is_reached
    assert rules.describe() == ["a moves by at most 30%"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": TARGETS[:4]}, r"target=PerRow.*wrong length: 4 values for 5 rows"),
        ({"target": TARGETS[:1]}, "1 values for 5 rows"),
        ({"effort": pd.Series(EFFORTS)}, r"effort=PerRow.*index.*lacks 'v'"),
        ({"effort": [*EFFORTS[:4], {"c": 1}]}, "row 'z': effort: unknown feature 'c'"),
        ({"constraints": [*RULES[:4], "a"]}, "row 'z': constraints must be"),
        ({"target": lambda row: row.wanted}, "raised AttributeError for row 'v'"),
        ({"effort": {"a": 2}}, "PerRow takes a sequence"),
    ],
)
def test_a_mistake_is_named_before_any_row_is_searched(options, message):
    spy = Spy(score)
    with pytest.raises((ValueError, TypeError), match=message):
        advise_many(spy, **options)
    assert not spy.seen


def test_a_plain_list_points_to_per_row():
    with pytest.raises(ValueError, match=r"For one per row, pass target=PerRow"):
        moc.Explainer(score, DATA).advise_many(ROWS, list(TARGETS))
