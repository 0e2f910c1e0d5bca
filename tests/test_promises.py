"""The six promises, over random tables and constraints."""

import pickle
import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor

import moc
from tests import truth
from tests.tables import QUICK, SMALL_KINDS, Spy, problems, wiggly_score

pytestmark = pytest.mark.core


def explain(problem, model=wiggly_score, search=QUICK, **options):
    data, row, target, rules = problem
    constraints = moc.Constraints(**rules)
    return moc.Explainer(model, data).explain(
        row, target, constraints=constraints, search=search, **options
    )


@settings(max_examples=40)
@given(problems())
def test_rows_are_valid_exactly_when_the_users_model_says_so(problem):
    front = explain(problem)
    meets = wiggly_score(front.rows) >= problem[2].at_least
    assert meets.tolist() == (front.objectives.target_gap == 0).tolist()
    assert len(front.valid) == meets.sum()
    assert (front.status in ("found", "already_met")) == meets.any()
    assert (wiggly_score(front.strategies().rows) >= problem[2].at_least).all()


@settings(max_examples=80)
@given(problems())
def test_every_row_scored_or_returned_meets_the_constraints(problem):
    data, row, _, rules = problem
    spy = Spy(wiggly_score)
    front = explain(problem, spy, moc.Search(max_evaluations=250))
    (x,) = truth.records(row)
    for frame in [front.rows, *spy.seen[1:]]:  # the first call scores the original
        for candidate in truth.records(frame):
            assert truth.breaches(candidate, x, data, rules) == []
    counted = [len(truth.changed(candidate, x)) for candidate in truth.records(front.rows)]
    assert counted == front.objectives.n_changes.tolist()


@settings(max_examples=30)
@given(problems())
def test_the_model_sees_only_tables_like_the_data(problem):
    data, spy = problem[0], Spy(wiggly_score)
    front = explain(problem, spy)
    for frame in [*spy.seen, front.rows]:
        pd.testing.assert_frame_equal(frame.iloc[:0], data.iloc[:0], check_index_type=False)


@settings(max_examples=50)
@given(problems(), st.sampled_from([1, 2, 3, 10, 40, 150, 500]))
def test_the_budget_holds_and_only_valid_rows_are_scored_again(problem, budget):
    spy = Spy(wiggly_score)
    front = explain(problem, spy, moc.Search(max_evaluations=budget))
    assert spy.n_rows == front.history.evaluations.iloc[-1] <= budget
    searched = spy.seen[:-1] if front.status == "found" else spy.seen
    assert len(truth.as_set(pd.concat(searched))) == sum(map(len, searched))


@settings(max_examples=15)
@given(problems())
def test_a_seed_fixes_the_answer_and_nothing_else_is_touched(problem):
    data, row, *_ = problem
    before = pickle.dumps((np.random.get_state(), random.getstate()))  # noqa: NPY002
    copies = data.copy(), row.copy()
    first, second = explain(problem, random_state=5), explain(problem, random_state=5)
    pd.testing.assert_frame_equal(first.to_frame(), second.to_frame())
    assert pickle.dumps((np.random.get_state(), random.getstate())) == before  # noqa: NPY002
    assert data.equals(copies[0])
    assert row.equals(copies[1])


def test_the_answer_does_not_depend_on_how_the_processor_sorts_ties(monkeypatch):
    """NumPy's default sort orders ties differently with AVX-512, and workers' machines differ."""
    argsort = np.argsort

    def last_tie_first(values, axis=-1, kind=None, **options):
        if kind in ("stable", "mergesort"):
            return argsort(values, axis, kind, **options)
        return np.shape(values)[axis] - 1 - argsort(np.flip(values, axis), axis, "stable")

    def search():
        return moc.Explainer(lambda d: d.sum(axis=1), marks).explain(
            marks.min(), moc.Value(at_least=20), search=QUICK
        )

    marks = pd.DataFrame(np.random.default_rng(0).integers(0, 9, (500, 6)), columns=list("abcdef"))
    here = search()
    monkeypatch.setattr(np, "argsort", last_tie_first)
    pd.testing.assert_frame_equal(search().to_frame(), here.to_frame())


def test_nothing_is_printed(loans, capfd):
    model, data, rejected = loans
    moc.Explainer(model, data).explain(rejected.iloc[1], "good", search=QUICK)
    assert capfd.readouterr() == ("", "")


@settings(max_examples=20)
@given(problems(), st.sampled_from(["fixed", "only", "increase", "decrease"]))
def test_an_unknown_name_is_named_before_the_model_is_called(problem, option):
    data, row, target, _ = problem
    spy, name = Spy(wiggly_score), data.columns[0]
    with pytest.raises(ValueError, match=f"{option}.*'{name}x'.*Did you mean '{name}'"):
        explain((data, row, target, {option: name + "x"}), spy)
    assert spy.seen == []


def wiggly_model(kind, data, target):
    """A model of that kind, its target, and the user's own test of a frame."""

    def passes(frame, by=0.0):
        return wiggly_score(frame) >= target.at_least + by

    class Classifier:
        classes_ = ("no", "yes")

        def predict_proba(self, frame):
            yes = expit(wiggly_score(frame) - target.at_least).astype("float32")
            return np.column_stack([1 - yes, yes])

    def as_numbers(frame):
        return np.column_stack([wiggly_score(frame[[name]]) for name in frame])

    if kind == "tree":
        tree = make_pipeline(FunctionTransformer(as_numbers), DecisionTreeRegressor(random_state=0))
        tree.fit(data, wiggly_score(data))
        return tree.predict, target, lambda frame: tree.predict(frame) >= target.at_least
    return {
        "score": (wiggly_score, target, passes),
        "labels": (passes, True, passes),
        "two models": (
            [wiggly_score, lambda d: wiggly_score(d) - 0.25],
            target,
            lambda d: passes(d, 0.25),
        ),
        "probability": (
            Classifier(),
            moc.Probability("yes", at_least=0.5, at_most=0.625),
            lambda d: abs(Classifier().predict_proba(d)[:, 1] - 0.5625) <= 0.0625,
        ),
    }[kind]


@settings(max_examples=80)
@given(
    problems([*SMALL_KINDS, *["tenths"] * 4], most=3),
    st.sampled_from(["score", "labels", "probability", "tree", "two models"]),
    st.sampled_from([12, 60, 4000]),
)
def test_all_six_hold_against_brute_force(problem, kind, budget):
    data, row, target, rules = problem
    model, target, meets = wiggly_model(kind, data, target)
    spy, (x,) = Spy(model) if callable(model) else None, truth.records(row)
    explainer = moc.Explainer(spy or model, data, steps={n: 0.1 for n in data if "tenths" in n})
    options = {
        "constraints": moc.Constraints(**rules),
        "search": moc.Search(max_evaluations=budget),
    }
    front = explainer.explain(row, target, **options)

    rows = pd.concat([row, truth.every_row(data, row)])
    rows = rows.loc[[not truth.breaches(c, x, data, rules) for c in truth.records(rows)]]
    valid = rows[meets(rows)] if len(rows) else rows
    for returned in (front.valid.rows, front.strategies().rows):  # 1 and 2
        assert truth.as_set(returned) <= truth.as_set(valid)
    assert truth.as_set(front.rows) <= truth.as_set(rows)
    if spy:  # 3 and 4
        assert all(frame.dtypes.equals(data.dtypes) for frame in spy.seen)
        assert spy.n_rows <= budget
    if front.status == "none_exists":
        assert valid.empty
        free = [n for n in rules.get("only", data) if n not in rules.get("fixed", ())]
        numbers, text = [n for n in free if data[n].dtype.kind in "if"], front.to_text()
        assert all(f"{n} from" in text or f"{n} only" in text for n in numbers)
    if 2 * len(rows) < budget:
        assert (front.status == "none_exists") == valid.empty
        nearest = truth.costs(data, row, valid)[:, 0].min(initial=np.inf)
        assert min(front.valid.objectives.distance, default=np.inf) == pytest.approx(nearest)
    batch = explainer.explain_many(pd.concat([row, row]), target, **options)  # 5
    assert batch[1].to_json() == front.to_json()
    with pytest.raises(ValueError, match=f"unknown feature.*Did you mean '{data.columns[0]}'"):  # 6
        explainer.explain(row, target, constraints=moc.Constraints(fixed=data.columns[0] + "x"))
