"""Every claim of a letter is true of the model, and gives no record away."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

import moc
from moc.exact.boxes import Box
from tests import claims
from tests.zoo import CLASSIFIERS, REGRESSORS, applicants, fitted, meets

STEPS = {"a": 1, "b": 1, "t": 0.1}
MODELS = [*(("label", name) for name in CLASSIFIERS), *(("value", name) for name in REGRESSORS)]


def question(kind, name):
    """A model on a table with a wide column, and targets of each form that it can take."""
    rng = np.random.default_rng(sum(name.encode()))
    X, score = applicants(rng.integers(99), n=400)
    X["a"] = X.a * 20 + rng.integers(0, 20, len(X))
    if kind == "value":
        model = fitted(REGRESSORS[name], X, score)
        low, high = np.quantile(model.predict(X), [0.55, 0.85]) * 0.9993
        return model, X, [moc.Value(at_least=low), moc.Value(at_least=low, at_most=high)]
    model = fitted(CLASSIFIERS[name], X, pd.qcut(score, rng.integers(2, 4), labels=False))
    if not hasattr(model, "predict_proba"):
        return model, X, [[1]]
    low, high = np.quantile(model.predict_proba(X)[:, 1], [0.55, 0.9]) * 0.9993
    return model, X, [[1], moc.Probability(1, at_least=low, at_most=high)]


@pytest.mark.parametrize(("kind", "name"), MODELS)
def test_no_claim_is_false(kind, name):
    model, X, targets = question(kind, name)
    explainer, n_ranges = moc.Explainer(model, X), 0
    for target in targets:
        for _, row in X[~meets(model, target, X)][:2].iterrows():
            advice = explainer.advise(row, target, search=moc.Search(max_evaluations=2000))
            assert claims.false_claims(advice, model, X, target, STEPS) == []
            n_ranges += len(advice.changes().dropna(subset="up_to").query("up_to != after"))
    assert n_ranges


@pytest.mark.parametrize(
    ("kind", "name"), [each for each in MODELS if each[1] not in ("dart", "poisson")]
)
def test_a_box_passes_as_far_as_all_its_rows_do(kind, name):
    model, X, targets = question(kind, name)
    explainer, rng, n_equal = moc.Explainer(model, X), np.random.default_rng(0), 0
    for target in targets:
        for _, row in X[meets(model, target, X)].dropna()[:4].iterrows():
            problem = explainer.problem(row, target)
            problem.compiled = problem.predictor.compiled_for(problem.space.grid)
            x, far = problem.space.x, np.array([rng.choice(X.a), rng.choice(X.b.dropna())])
            corners = np.linspace(x[:2], far, 30).round()
            outcome = Box.of(problem, x, np.arange(2), far).check(corners)

            axes = {n: claims.values_between(x[j], far[j], 1) for j, n in enumerate("ab")}
            rows = claims.box(problem.original.frame, axes)
            failed = abs(rows[~meets(model, target, rows)][["a", "b"]].to_numpy() - x[:2])
            n_passing = sum(not (failed <= abs(c - x[:2])).all(axis=1).any() for c in corners)
            assert outcome.n_passing <= n_passing
            # A tie is left open, and in the float column the values between whole ones count too.
            n_equal += n_passing in range(outcome.n_passing, outcome.n_unrefuted + 1)
    assert n_equal >= 3 * len(targets)


@pytest.mark.parametrize(
    ("kind", "name"), [each for each in MODELS if each[1] not in ("dart", "poisson")]
)
def test_a_point_is_open_only_if_all_beyond_it_passes(kind, name):
    model, X, (target, *_) = question(kind, name)
    explainer, rng, claimed, true = moc.Explainer(model, X), np.random.default_rng(0), [], []
    for _, row in X.dropna()[:8].iterrows():
        problem = explainer.problem(row, target)
        problem.compiled = problem.predictor.compiled_for(problem.space.grid)
        x, far = problem.space.x, np.array([rng.choice(X.a), rng.choice(X.b.dropna())])
        points = (x[:2] + rng.random((6, 2)) * (far - x[:2])).round()
        claimed += Box.of(problem, x, np.arange(2), far).passes_beyond(points).tolist()
        for point in points:
            axes = {n: claims.values_between(point[j], far[j], 1) for j, n in enumerate("ab")}
            true.append(meets(model, target, claims.box(problem.original.frame, axes)).all())
    assert (np.array(claimed) <= true).all()
    assert sum(claimed) >= 0.7 * sum(true)


def with_a_hole(values):
    return 10.0 * ((values >= 500) & ~((values >= 1203) & (values <= 1204)))


@pytest.mark.parametrize("steps", [None, {"a": 10}])
@pytest.mark.parametrize("is_read", [True, False])
def test_a_range_ends_before_a_narrow_hole(is_read, steps):
    X = pd.DataFrame({"a": np.arange(2000)})
    model = DecisionTreeRegressor().fit(X, with_a_hole(X.a))
    advice = moc.Explainer(model, X, read_model=is_read, steps=steps).advise(
        {"a": 400}, moc.Value(at_least=5)
    )
    (move,) = advice.changes().itertuples()
    assert move.after < move.up_to <= 1200
    assert move.up_to == 1200 or not is_read
    said = re.search(r"1\. Raise a to (.*) \(", advice.to_text())[1]
    # A black box may not have been seen to fail, and then the letter speaks of no other value.
    assert said in [f"between {move.after} and {move.up_to:,}", *[str(move.after)] * (not is_read)]


def test_no_value_of_a_few_records_is_quoted():
    X = pd.DataFrame({"pay": [*range(20, 220), 959], "debt": np.arange(201) % 50})
    explainer, row = moc.Explainer(lambda d: d.pay, X), {"pay": 90, "debt": 3}
    for goal in (100, 2000):
        advice = explainer.advise(row, moc.Value(at_least=goal))
        quoted = re.findall(r"(?:to|and|least) (\d+)", advice.to_html())
        assert max(map(int, quoted), default=0) <= 210
    assert explainer.advise(row, moc.Value(at_least=940)).rows.pay.item() <= 950


@pytest.mark.parametrize("dtype", ["int64", "float32", "float64"])
@pytest.mark.parametrize(
    "rules", [{"ranges": {"a": (None, 0.7 * 1300)}}, {"max_shift": {"a": 0.7 * 1300 - 10}}]
)
def test_a_bound_that_misses_a_value_by_float_noise_includes_it(dtype, rules):
    explainer = moc.Explainer(lambda d: d.a, pd.DataFrame({"a": [0, 5, 2000]}, dtype=dtype))
    question = {"a": 10}, moc.Value(at_least=910)
    assert explainer.explain(*question, constraints=moc.Constraints(**rules)).valid.rows.a[0] == 910
    below = moc.Constraints(ranges={"a": (None, 909.999)})
    assert explainer.explain(*question, constraints=below).status == "none_exists"


@pytest.mark.parametrize(
    ("has_hole", "rules", "said"),
    [
        (False, {}, "at least"),
        (False, {"max_shift": {"a": 600}}, "at least"),
        (False, {"ranges": {"a": (0, 1000)}}, "and 1,000 (now"),
        (False, {"require": lambda d: d.a <= 1000}, "and 1,000 (now"),
        (True, {"max_shift": {"a": 600}}, "and 1,000 (now"),
    ],
)
def test_a_far_end_is_given_only_where_going_further_fails(has_hole, rules, said):
    X = pd.DataFrame({"a": np.arange(2000)})
    model = DecisionTreeRegressor().fit(X, with_a_hole(X.a) if has_hole else 10 * (X.a >= 500))
    explainer, rules = moc.Explainer(model, X), moc.Constraints(**rules)
    letter = explainer.advise({"a": 400}, moc.Value(at_least=5), constraints=rules).to_text()
    assert said in re.search(r"1\. .*", letter)[0]


@pytest.mark.parametrize("at_most", [None, 190])
def test_the_end_of_a_black_boxs_check_is_no_far_end(at_most):
    X = pd.DataFrame(
        np.random.default_rng(0).uniform(0, 100, (500, 2)).round(2), columns=["a", "b"]
    )
    explainer, rules = (
        moc.Explainer(lambda d: d.a + d.b, X),
        moc.Constraints(ranges={"a": (None, 90)}),
    )
    advice = explainer.advise([10, 10], moc.Value(at_least=140, at_most=at_most), constraints=rules)
    assert (advice.changes().up_to > advice.changes().after).any()
    assert not re.search(r"to between|no further", advice.to_text())


def test_features_that_move_together_quote_nobodys_figures(loans):
    model, data, rejected = loans
    rules = moc.Constraints(only=["Amount", "Price"], together=[("Amount", "Price")])
    changes = (
        moc.Explainer(model, data).advise_many(rejected[:12], "good", constraints=rules).changes()
    )
    assert len(changes)
    assert all((data[move.feature] == move.after).sum() >= 10 for move in changes.itertuples())


def test_only_the_limits_that_a_passing_row_breaks_are_named():
    explainer = moc.Explainer(lambda d: -d.a, pd.DataFrame({"a": range(100)}))
    rules = {"a over 80": lambda d: d.a > 80, "a is whole": lambda d: d.a % 1 == 0}
    rules = moc.Constraints(require=rules, ranges={"a": (70, 90)})
    advice = explainer.advise({"a": 5}, moc.Value(at_least=-50), constraints=rules)
    letter = moc.Advice.from_json(advice.to_json()).to_text()
    assert "keep to our limits: a no lower than 70; a over 80.\n" in letter
    assert "We found no plan that keeps to them" in letter
