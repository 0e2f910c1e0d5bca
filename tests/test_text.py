import re
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import moc

pytestmark = pytest.mark.core

DATA = pd.DataFrame(
    {
        "amount": [500, 900, 1500, 2000],
        "job": ["fixed", "partime"] * 2,
        "income": [1.5, np.nan, 2.25, 3],
    }
)
ROW = {"amount": 1500, "job": "partime", "income": np.nan}


class Lender:
    classes_ = ("bad", "good")

    def predict_proba(self, d):
        good = np.where((d.amount <= 900) & (d.job == "fixed"), 0.7149, 0.2 - d.amount / 1e5)
        return np.column_stack([1 - good, good])


def explain(target="good", model=Lender(), row=ROW, **rules):  # noqa: B008
    return moc.Explainer(model, DATA).explain(row, target, constraints=moc.Constraints(**rules))


def test_a_sentence():
    assert explain().to_text() == (
        "If amount had been 900 instead of 1,500 and job had been fixed instead of partime, "
        "the prediction would have been good (71%)."
    )


def test_names_units_and_formats():
    text = explain().to_text(
        names={"amount": "the loan", "prediction": "the decision"},
        units={"amount": "net"},
        formats={"amount": "${:,.0f}", "job": str.upper},
    )
    assert text == (
        "If the loan had been $900 net instead of $1,500 net and job had been FIXED instead of "
        "PARTIME, the decision would have been good (71%)."
    )
    with pytest.raises(ValueError, match="Did you mean 'amount'"):
        explain().to_text(names={"Amount": "loan"})


def test_rounding_never_makes_a_sentence_false():
    assert (
        "good would have been 71.5%" in explain(moc.Probability("good", at_least=0.712)).to_text()
    )
    target = moc.Value(at_least=2.04, at_most=2.4)
    front = explain(target, lambda d: d.income.fillna(0), only="income")
    text = front.valid[0].to_text(formats={"income": "{:.0f}", "prediction": ".0f"})
    assert re.fullmatch(
        r"If income had been 2 \(exactly 2\.\d+\) instead of missing, "
        r"the prediction would have been 2 \(exactly 2\.\d+\)\.",
        text,
    )


def test_continuous_advice_is_short_and_works_as_written():
    data = pd.DataFrame({"a": np.random.default_rng(0).random(50)})
    front = moc.Explainer(lambda d: d.a * 3, data).explain(
        {"a": 0.123456789}, moc.Value(at_least=2)
    )
    written = re.match(r"If a had been ([\d.]+) instead of 0.1234568,", front.to_text())[1]
    assert len(written) <= 8
    assert float(written) * 3 >= 2


def test_with_nothing_valid_it_gives_the_nearest_miss_and_the_constraints():
    front = explain(fixed=["job", "income"], decrease="amount")
    assert front.to_text() == front.select(3).to_text()
    assert front.to_text().splitlines() == [
        "No allowed change exists that makes the prediction good.",
        "Nearest miss: If amount had been 500 instead of 1,500, the prediction would have been "
        "bad (20% for good), which misses the target.",
        "Constraints in force: job is fixed; income is fixed; amount may only decrease; "
        "otherwise the range of the data.",
        "Values allowed: amount from 500 to 1,500 in steps of 1.",
        "To allow others, widen the bounds with Constraints(ranges=...), or loosen a constraint.",
    ]


def test_a_row_that_needs_no_change():
    assert explain("bad").to_text() == "Nothing has to change: the prediction is already bad (81%)."


def test_repr_is_short_and_shows_only_changed_cells(loan_front):
    lines = repr(loan_front).splitlines()
    assert len(lines) <= 12
    assert f"{len(loan_front.strategies()) - 3} more: see .strategies()" in lines[-1]
    assert "Age" not in repr(loan_front).partition("  1. ")[2]


def test_the_notebook_view_escapes_text():
    data = pd.DataFrame({"<b>": ["<i>", "&"]})
    front = moc.Explainer(lambda d: d["<b>"] == "&", data).explain(data.iloc[0], True)
    for view in (front, front.valid):
        assert "&lt;b&gt;" in view._repr_html_()
        assert "&lt;i&gt;" in view._repr_html_()


def test_years_have_no_separator_and_a_second_model_s_dissent_shows():
    data = pd.DataFrame({"built": [1950, 2020]})
    models = [lambda d: d.built > 1980, lambda d: d.built > 1995]
    front = moc.Explainer(models, data).explain({"built": 1990}, True)
    assert "1996 instead of 1990" in front.select(1).to_text()
    assert "Now the prediction is True, but not under every model" in repr(front)


def test_a_nearest_miss_that_gains_nothing_says_so():
    front = moc.Explainer(lambda d: 0 * d.a, pd.DataFrame({"a": [0, 5]})).explain(
        {"a": 1}, moc.Value(at_least=1)
    )
    assert "No change that was tried came any nearer" in front.to_text()


@pytest.mark.parametrize(
    ("values", "options", "rules", "allowed"),
    [
        ([0.0, 1, 2, 10], {}, {}, "a from 0 to 10 in steps of 1"),
        ([0, 99], {"steps": {"a": 25}}, {"ranges": {"a": (0, 70)}}, "from 0 to 70 in steps of 25"),
        ([0, 99], {"steps": {"a": 25}}, {"max_shift": {"a": 9}}, "from 0 to 10 in steps of 25"),
        ([0.0, 999], {}, {"ranges": {"a": (0, 0.7 * 1300)}}, "a from 0 to 910 in steps of 1"),
        (np.float32([0.1, 9]), {}, {"ranges": {"a": (0, 0.7 - 0.4)}}, "a from 0 to 0.3 in steps"),
    ],
)
def test_none_exists_names_the_steps_and_bounds_that_it_rests_on(values, options, rules, allowed):
    front = moc.Explainer(lambda d: d.a, pd.DataFrame({"a": values}), **options).explain(
        [1], moc.Value(at_least=2.2, at_most=2.8), constraints=moc.Constraints(**rules)
    )
    assert front.status == "none_exists"
    stored = moc.ParetoSet.from_json(front.to_json())
    for text in (front.to_text(), repr(front), front.to_html(), stored.to_text()):
        text = " ".join(text.split())
        assert all(words in text for words in (allowed, "steps="))
        assert ("ranges=" in text) == ("max_shift" not in rules)


@pytest.mark.parametrize(
    ("model", "rules", "binds"),
    [
        (
            lambda d: 99 * (d.a > 70),
            {"max_shift": {"a": 5}},
            "a moves by at most 5. Loosen max_shift",
        ),
        (
            lambda d: d.a,
            {"max_shift": {"a": "10%", "b": 5}},
            "a moves by at most 10%. Loosen max_shift",
        ),
        (
            lambda d: d.a,
            {"ranges": {"a": (20, 60)}, "increase": "a"},
            "a is at most 60. Loosen ranges",
        ),
        (
            lambda d: 100 - d.a,
            {"increase": "a", "max_changes": 1},
            "a may only increase. Loosen increase",
        ),
    ],
)
def test_with_no_answer_the_constraint_that_binds_is_named(model, rules, binds):
    explainer = moc.Explainer(model, pd.DataFrame({"a": range(100), "b": range(100)}))
    rules = moc.Constraints(only="a", **rules)
    front = explainer.explain([50, 50], moc.Value(at_least=80), constraints=rules)
    is_nearer = model(front.rows).max() > model(front.original).item()
    for text in (front.to_text(), front.to_html()):
        assert f"What binds: {binds}." in text
        assert ("Nearest miss" in text) == is_nearer
        assert ("ranges=" in text) == ("max_shift" not in binds)


def test_none_exists_names_the_bounds_of_a_consequence_and_a_held_column():
    data = pd.DataFrame({"a": [1, 2, 4], "b": [2, 1, 3], "day": pd.date_range("2020", periods=3)})
    derived = {"net": lambda d: d.a - d.b}
    explainer = moc.Explainer(lambda d: d.net, data := data.assign(**derived), derived=derived)
    text = explainer.explain(data[:1], moc.Value(at_least=2)).to_text()
    assert text.startswith("No allowed change exists")
    assert "; net is at least -1; net is at most 1; day is fixed." in text


def test_none_exists_names_a_level_that_was_never_proposed():
    data = pd.DataFrame({"job": pd.Categorical(["none", "part"], ["none", "part", "full"])})
    text = moc.Explainer(lambda d: d.job == "full", data).explain(["none"], True).to_text()
    assert "job never full, which the data or the model lacks" in text
    assert "levels=" in text


def test_none_found_says_that_it_is_no_proof():
    explainer = moc.Explainer(lambda d: d.a, pd.DataFrame({"a": [0, 1000]}))
    front = explainer.explain([1], moc.Value(at_least=2000), search=moc.Search(max_evaluations=50))
    assert front.to_text().endswith("a larger Search(max_evaluations=...) may find one.")


def test_with_several_models_a_miss_says_how_many_agree():
    models = [lambda d: d.a, lambda d: d.a - 1, lambda d: d.a - 5]
    front = moc.Explainer(models, pd.DataFrame({"a": [0, 10]})).explain([1], moc.Value(at_least=8))
    assert front.to_text().splitlines()[:2] == [
        "No allowed change exists that makes the prediction at least 8 under all 3 models.",
        "Nearest miss: If a had been 10 instead of 1, the prediction would have been 10, but not "
        "under every model (2 of 3 models accept it).",
    ]
    assert "2 of 3 models" in repr(front)
    assert moc.ParetoSet.from_json(front.to_json()).to_text() == front.to_text()


def test_with_several_models_and_nothing_to_try_it_says_how_many_accept_the_row():
    explainer = moc.Explainer([lambda d: d.a, lambda d: 0 * d.a], pd.DataFrame({"a": [0, 10]}))
    front = explainer.explain([9], moc.Value(at_least=8), constraints=moc.Constraints(fixed="a"))
    assert "The row as it is misses the target (1 of 2 models accepts it)." in front.to_text()


def test_constraints_are_said_in_the_users_words():
    front = explain(
        ranges={"amount": (0.7 * 1300, None)}, max_shift={"amount": 0.1 * 3000}, fixed="job"
    )
    words = {"names": {"amount": "the loan", "job": "work"}, "formats": {"amount": "${:,.0f}"}}
    said = "work is fixed; the loan is at least $910; the loan moves by at most $300"
    for each in (front, moc.ParetoSet.from_json(front.to_json())):
        assert said in each.to_text(**words)
        assert said in each.to_html(**words)
    assert "amount is at least 910;" in repr(front)
    assert "the loan may only decrease" in explain(decrease="amount").to_html(**words)


@pytest.mark.parametrize("bound", [900.1, np.float32(900.1), Fraction(9001, 10)])
def test_any_number_works_as_a_bound_even_if_the_format_does_not_fit_it(bound):
    front = explain(ranges={"amount": (bound, np.inf)})
    for each in (front, moc.ParetoSet.from_json(front.to_json())):
        assert "amount is at least 900.1;" in each.to_text(formats={"amount": "d"})
