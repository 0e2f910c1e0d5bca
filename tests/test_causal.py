import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import moc
from tests.tables import QUICK, Spy

rng = np.random.default_rng(0)
SALARY = rng.uniform(30_000, 150_000, 2000)
BANK = pd.DataFrame({"salary": SALARY, "balance": 0.3 * SALARY + rng.normal(0, 2500, 2000)}).round()
PERSON = {"salary": 75_000, "balance": 25_000}
APPROVED = moc.Value(at_least=225_000)
KNOWN = moc.Causal({"balance": ["salary"]}, {"balance": lambda d: 0.3 * d.salary})


def bank(causal):
    return moc.Explainer(lambda d: d.salary + 5 * d.balance, BANK, causal=causal)


def explain(causal, **rules):
    return bank(causal).explain(PERSON, APPROVED, constraints=moc.Constraints(**rules))


def test_the_link_lowers_the_raise_that_is_needed():
    assert explain(None, only="salary").valid.rows.iloc[0].tolist() == [100_000, 25_000]
    closest = explain(KNOWN, only="salary").valid[0]
    assert closest.changes().to_numpy()[:, 1:].tolist() == [
        ["salary", 75_000, 85_000, "action"],
        ["balance", 25_000, 28_000, "consequence"],
    ]
    assert closest.objectives.n_changes[0] == 1
    assert closest.objectives.distance[0] == pytest.approx(10_000 / np.ptp(BANK.salary) / 2)
    assert "which would have made balance 28,000 instead of 25,000" in closest.to_text()
    assert "consequence" in closest.plot_changes().get_legend_handles_labels()[1][-1]


@pytest.mark.parametrize("equation", [None, LinearRegression(), make_pipeline(LinearRegression())])
@pytest.mark.core
def test_a_fitted_link_is_close_and_its_quality_is_shown(equation):
    causal = moc.Causal({"balance": "salary"}, equation and {"balance": equation})
    assert explain(causal, only="salary").valid.rows.salary[0] == pytest.approx(85_000, abs=100)
    report = bank(causal).equations.iloc[0]
    assert report.score == pytest.approx(BANK.corr().iloc[0, 1] ** 2, abs=0.005)
    assert equation is not None or report.equation == "linear"


def test_constraints_bind_the_final_row():
    assert explain(KNOWN, fixed="balance").status != "found"
    capped = explain(KNOWN, only="salary", ranges={"balance": (26_000, 29_000)})
    assert capped.rows.balance.between(26_000, 29_000).all()
    assert explain(KNOWN, only="salary", max_changes=1, max_shift={"balance": 1}).status == "found"


def test_evaluate_takes_a_departure_from_the_equation_as_an_action():
    candidates = pd.DataFrame({"salary": 85_000, "balance": [28_000, 25_000, 30_000]})
    assert bank(KNOWN).evaluate(PERSON, candidates, APPROVED).n_changes.tolist() == [1, 2, 2]
    front = explain(KNOWN)
    pd.testing.assert_frame_equal(
        bank(KNOWN).evaluate(PERSON, front.rows, APPROVED), front.objectives
    )


@pytest.mark.parametrize("is_fitted", [False, True])
def test_a_non_linear_chain_keeps_the_persons_noise(is_fitted):
    a = rng.uniform(0, 3, 3000)
    b = a**2 + rng.normal(0, 0.1, 3000)
    data = pd.DataFrame({"c": np.sqrt(b + 1) + a + rng.normal(0, 0.05, 3000), "b": b, "a": a})
    equations = {"b": lambda d: d.a**2, "c": lambda d: np.sqrt(d.b + 1) + d.a}
    causal = moc.Causal({"c": ["a", "b"], "b": ["a"]}, None if is_fitted else equations)
    row = {"a": 1.0, "b": 1.2, "c": np.sqrt(2.2) + 1 - 0.1}
    front = moc.Explainer(lambda d: d.c, data, causal=causal).explain(
        row, moc.Value(at_least=np.sqrt(5.2) + 2 - 0.1), constraints=moc.Constraints(only="a")
    )
    rows, tolerance = front.valid.rows, 0.05 if is_fitted else 1e-9
    np.testing.assert_allclose(rows.b, rows.a**2 + 0.2, atol=tolerance)
    np.testing.assert_allclose(rows.c, np.sqrt(rows.b + 1) + rows.a - 0.1, atol=tolerance)
    assert rows.a[0] == pytest.approx(2, abs=max(tolerance, 1e-3))


def test_a_categorical_child_changes_when_its_equation_does():
    income = rng.integers(0, 100, 600)
    data = pd.DataFrame({"income": income, "home": np.where(income >= 60, "own", "rent")})
    explainer = moc.Explainer(
        lambda d: d.home == "own", data, causal=moc.Causal({"home": "income"})
    )
    front = explainer.explain(
        {"income": 30, "home": "rent"}, True, constraints=moc.Constraints(only="income")
    )
    assert front.valid.rows.iloc[0].tolist() == [60, "own"]
    assert explainer.equations.metric[0] == "accuracy"


def test_derived_columns_are_recomputed_in_order_and_not_counted():
    data = pd.DataFrame({"amount": rng.integers(100, 900, 300), "months": rng.integers(0, 24, 300)})
    data = data.assign(rate=(data.amount / data.months).where(data.months > 0))
    data = data.assign(is_heavy=data.rate > 50)
    derived = {"is_heavy": lambda d: d.rate > 50, "rate": lambda d: d.amount / d.months}
    spy = Spy(lambda d: ~d.is_heavy)
    row = {"amount": 600, "months": 10, "rate": 60.0, "is_heavy": True}
    front = moc.Explainer(spy, data, derived=derived).explain(row, True, search=QUICK)
    seen = pd.concat(spy.seen)
    assert (seen.rate == seen.amount / seen.months).all()
    assert (seen.is_heavy == (seen.rate > 50)).all()
    assert front.valid.rows.iloc[0].tolist() == [600, 12, 50, False]
    assert front.valid.objectives.n_changes[0] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda: {"causal": moc.Causal({"a": "b", "b": "a"})}, "cycle: '.' -> '.' -> '.'"),
        (lambda: {"causal": moc.Causal({"balance": "salery"})}, "'salery'. Did you mean 'salary'"),
        (lambda: {"causal": moc.Causal({"balance": "salary"}, {"x": abs})}, "unknown child 'x'"),
        (lambda: {"derived": {"balance": lambda d: d.wage}}, "raised AttributeError.*wage"),
        (lambda: {"derived": {"balance": lambda d: d.salary}}, "does not reproduce the data"),
        (lambda: {"derived": {"balance": lambda d: 1}}, "one value per row"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        moc.Explainer(len, BANK, **options())
