"""``Explainer.problem``, as any pymoo algorithm would use it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.moo.sms import SMSEMOA
from pymoo.optimize import minimize

import moc
from tests import stored, truth
from tests.tables import problems, wiggly_score

pytestmark = pytest.mark.core


def anywhere(problem, n=40):
    X = np.random.default_rng(0).uniform(problem.xl, problem.xu, (n, problem.n_var))
    return np.vstack([X, problem.xl, problem.xu])


@settings(max_examples=60)
@given(problems())
def test_any_x_decodes_to_an_allowed_row_with_its_true_objectives(question):
    data, row, target, rules = question
    explainer = moc.Explainer(wiggly_score, data)
    problem = explainer.problem(row, target, constraints=moc.Constraints(**rules))
    X, (x,) = anywhere(problem), truth.records(row)
    rows, out = problem.decode(X), problem.evaluate(X, return_as_dictionary=True)

    broken = [truth.breaches(candidate, x, data, rules) for candidate in truth.records(rows)]
    assert all(breach.startswith("together") for breaches in broken for breach in breaches)
    if "together" in rules:
        assert out["G"][:, 0].tolist() == [len(breaches) for breaches in broken]
    assert rows.dtypes.equals(data.dtypes)
    np.testing.assert_array_equal(out["F"], explainer.evaluate(row, rows, target))
    np.testing.assert_allclose(out["F"][:, 1:], truth.costs(data, row, rows), atol=1e-12)

    np.testing.assert_array_equal(problem.evaluate(X[::-2], return_values_of=["F"]), out["F"][::-2])
    again = problem.encode(rows)
    assert ((problem.xl <= again) & (again <= problem.xu)).all()
    pd.testing.assert_frame_equal(problem.decode(again), rows, check_exact=True)


def test_rules_and_limits_on_consequences_are_constraints():
    rules = moc.Constraints(ranges={"rate": (None, 100)}, require=lambda d: d.age < 4 * d.income)
    explainer, row = stored.explainer(), stored.ROWS[:1]
    problem = explainer.problem(row, "good", constraints=rules)
    F, G = problem.evaluate(X := anywhere(problem, 200))
    rows = problem.decode(X)
    np.testing.assert_allclose(rows.rate, rows.amount / rows.months)
    np.testing.assert_array_equal(
        G, np.column_stack([rows.age >= 4 * rows.income, rows.rate > 100])
    )
    np.testing.assert_array_equal(F, explainer.evaluate(row, rows, "good"))
    pd.testing.assert_frame_equal(problem.decode(problem.encode(rows)), rows)


def test_a_consequence_that_cannot_exist_is_infeasible_and_never_reaches_the_model():
    data = pd.DataFrame({"a": [-2, -1, 1, 2]}).assign(inverse=lambda d: 1 / d.a)
    explainer = moc.Explainer(lambda d: d.inverse, data, derived={"inverse": lambda d: 1 / d.a})
    problem = explainer.problem(data[:1], moc.Value(at_least=1))
    F, G = problem.evaluate(np.array([[0.0, 1], [1, 1]]))
    assert (G[:, 0].tolist(), F[1, 0]) == ([1, 0], 0)


@pytest.mark.parametrize("algorithm", [NSGA2, SMSEMOA])
def test_stock_algorithms_find_valid_rows(loans, algorithm):
    model, data, rejected = loans
    rules = moc.Constraints(fixed="Age", max_changes=3, require=lambda d: d.Amount <= d.Price)
    problem = moc.Explainer(model, data).problem(rejected[:1], "good", constraints=rules)
    found = minimize(problem, algorithm(pop_size=40), ("n_gen", 6), seed=0)
    rows = problem.decode(found.X[found.F[:, 0] == 0])
    assert len(rows)
    assert (model.predict(rows) == "good").all()
    assert (rows.Amount <= rows.Price).all()


@pytest.mark.parametrize("X", [[1.0], [np.nan, 1]])
def test_variables_of_the_wrong_shape_or_kind_are_named(X):
    problem = moc.Explainer(len, pd.DataFrame({"a": [0, 9]})).problem([1], moc.Value(at_least=1))
    with pytest.raises(ValueError, match=r"2 finite numbers per row.*encode"):
        problem.decode(X)


def test_with_every_feature_fixed_an_algorithm_gets_the_original():
    explainer = moc.Explainer(lambda d: d.a, pd.DataFrame({"a": [5, 9], "b": ["x", "y"]}))
    rules = moc.Constraints(fixed=["a", "b"])
    problem = explainer.problem([5, "x"], moc.Value(at_least=7), constraints=rules)
    found = minimize(problem, NSGA2(pop_size=4), ("n_gen", 2), seed=0)
    assert truth.as_set(problem.decode(found.X)) == {(5, "x")}


def test_objectives_equal_evaluate_s_even_where_a_consequence_overflows():
    data = pd.DataFrame({"a": [0, 100, 200], "b": np.array([0, 100, 200], dtype="uint8")})
    causal = moc.Causal({"b": ["a"]}, {"b": lambda d: 2 * d.a})
    explainer, target = moc.Explainer(lambda d: d.b, data, causal=causal), moc.Value(at_least=9)
    problem = explainer.problem(data[:1], target, constraints=moc.Constraints(only="a"))
    F, G = problem.evaluate(X := anywhere(problem))
    assert G.any()
    np.testing.assert_array_equal(F, explainer.evaluate(data[:1], problem.decode(X), target))
