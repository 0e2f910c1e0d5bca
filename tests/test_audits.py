"""Each audit must find a planted fault, and nothing in a clean model."""

import numpy as np
import pandas as pd
import pytest

import moc

rng = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "income": rng.integers(0, 101, 300),
        "amount": rng.integers(0, 101, 300),
        "sex": rng.choice(["f", "m"], 300),
    }
)
HALF = PEOPLE[:45]
ROWS = pd.concat([HALF.assign(sex="f"), HALF.assign(sex="m")], ignore_index=True)
TARGET = moc.Value(at_least=30)
EXPECTED = {"amount": "decrease", "income": "increase"}


def clean(d):
    return d.income - 0.5 * d.amount


def biased(d):
    return clean(d) - 45 * (d.sex == "f")


def buggy(d):
    return clean(d) + 200 * (d.amount > 95)


def audit(model, rows=ROWS, **rules):
    return moc.Explainer(model, PEOPLE).explain_many(
        rows, TARGET, constraints=moc.Constraints(**rules), search=moc.Search(max_evaluations=500)
    )


@pytest.fixture(scope="module")
def fair():
    return audit(clean)


def test_reasons_count_people_and_directions(fair):
    counts = fair.feature_counts().set_index("feature")
    need = clean(ROWS) < 30
    assert counts.loc["income", ["n_rows", "n_need", "n_increase", "n_decrease"]].tolist() == [
        90, need.sum(), need.sum(), 0,
    ]  # fmt: skip
    assert counts.loc["amount", "n_increase"] == counts.loc["sex", "n_people"] == 0
    votes = fair.changes().query("feature == 'amount'").groupby("position").size()
    expected = (votes / fair.summary().n_strategies).sum() / need.sum()
    assert counts.loc["amount", "reliance"] == pytest.approx(expected)
    assert audit(biased, ROWS[:10]).feature_counts().set_index("feature").n_other["sex"] > 0
    assert f"{need.sum()} of 90 rows" in fair.plot_feature_counts().get_title()


def test_contest_finds_grounds_only_in_a_biased_model():
    def contest(model, income):
        row = {"income": income, "amount": 20, "sex": "f"}
        return moc.Explainer(model, PEOPLE).contest(row, TARGET, protected="sex")

    assert contest(biased, 60).valid.rows.to_numpy().tolist() == [[60, 20, "m"]]
    assert contest(clean, 30).status == "none_exists"


def test_unequal_effort_shows_as_intervals_that_do_not_overlap(fair):
    batch = audit(biased, fixed="sex")
    groups = batch.by_group("sex")
    assert groups.distance_low["f"] > groups.distance_high["m"]
    summary = batch.summary().groupby(ROWS.sex)
    assert groups.share_need.tolist() == (biased(ROWS) < 30).groupby(ROWS.sex).mean().tolist()
    found = summary.apply(lambda g: g.distance[g.status == "found"].mean())
    assert groups.distance.tolist() == pytest.approx(found.tolist())
    assert batch.plot_by_group("sex").shape == (2, 2)

    even = fair.by_group(ROWS.sex[::-1])  # matched by index
    assert even.distance_low["f"] < even.distance["m"] < even.distance_high["f"]


def test_rows_without_an_answer_or_a_group_are_counted():
    rows = pd.DataFrame({"income": [0, 35, 90, 0.5], "amount": 50, "sex": "f"})
    groups = audit(clean, rows, only="income", max_shift={"income": 25}).by_group(
        ["a", "a", None, "a"]
    )
    columns = ["n_rows", "n_need", "n_found", "n_failed", "share_found"]
    assert groups.loc["a", columns].tolist() == [3, 3, 1, 1, 1 / 3]
    assert groups.n_rows.sum() == 4


def test_surprises_find_a_planted_bug(fair):
    batch = audit(buggy, ROWS[:10])
    found = batch.surprises(EXPECTED)
    assert set(zip(found.feature, found.after, strict=True)) == {("amount", 96)}
    assert set(found.row) == set(np.flatnonzero(buggy(ROWS[:10]) < 30))
    assert batch.plot_surprises(EXPECTED).containers[0][0].get_width() == 1

    assert fair.surprises(EXPECTED).empty
    assert fair.surprises(EXPECTED).attrs["n_rows"] == 90
    assert audit(clean, ROWS[:10], ranges={"amount": (90, None)}).surprises(EXPECTED).empty
    with pytest.raises(ValueError, match="Did you mean 'decrease'"):
        fair.surprises({"amount": "decreas"})


def test_groups_may_be_a_column_that_is_no_feature_or_a_one_hot_group():
    data = pd.DataFrame({"a": [0, 1, 8, 9], "red": [1, 0, 0, 0], "blue": [0, 1, 1, 1]})
    explainer = moc.Explainer(lambda d: d.a > 5, data, one_hot={"colour": ["red", "blue"]})
    batch = explainer.explain_many(data.assign(sex=list("ffmm")), True)
    assert batch.by_group("sex").share_need.to_dict() == {"f": 1, "m": 0}
    assert batch.by_group("colour").n_rows.to_dict() == {"blue": 3, "red": 1}


def test_a_small_group_gets_a_wide_interval(fair):
    few = fair[(fair.summary().status == "found").to_numpy()][:3]
    groups = few.by_group(["all"] * 3)
    assert groups.share_found_low.item() == pytest.approx(3 / (3 + 1.96**2), abs=1e-3)
    assert groups.distance_high.item() > few.summary().distance.max()


@pytest.mark.parametrize(
    ("rules", "named"),
    [
        ({"decrease": "amount"}, "amount may only decrease"),
        ({"fixed": "amount"}, "amount is fixed"),
        ({"only": "income"}, "only income may change"),
        ({"max_shift": {"amount": 0}}, "amount moves by at most 0"),
        ({"ranges": {"amount": (None, 0)}}, "amount is at most 0"),
    ],
)
def test_no_all_clear_is_given_for_a_move_that_was_ruled_out(rules, named):
    batch = audit(buggy, ROWS[:8], **rules)
    with pytest.raises(ValueError, match=named):
        batch.surprises(EXPECTED)
    assert batch.surprises({"income": "increase"}).empty


@pytest.mark.parametrize("rules", [{}, {"max_shift": {"income": "1%"}}])
def test_filling_a_missing_value_is_no_recourse(rules):
    rows = pd.DataFrame({"income": [np.nan, np.nan, np.nan, 10], "amount": 0, "sex": "f"})
    data = PEOPLE.astype({"income": float})
    batch = moc.Explainer(lambda d: clean(d.fillna(0)), data).explain_many(
        rows, TARGET, constraints=moc.Constraints(only="income", **rules)
    )
    groups, n_found = batch.by_group("sex"), 0 if rules else 1
    assert groups[["n_need", "n_found", "n_filled"]].iloc[0].tolist() == [4, n_found, 3 * n_found]
    assert groups.share_found.item() == n_found / 4
    assert batch.feature_counts().n_people.sum() == n_found
    assert all(front.rows.income.isna().all() for front in batch[:3]) == bool(rules)


def test_groups_by_several_columns_are_their_combinations(fair):
    rows = ROWS.assign(
        band=pd.Series(np.where(ROWS.amount > 50, "high", "low")).mask(ROWS.amount < 20)
    )
    batch = moc.Explanations(list(fair), rows, fair._schema)
    table = batch.by_group(["sex", "band"])
    expected = (clean(ROWS) < 30).groupby([rows.sex, rows.band], dropna=False).agg(["size", "sum"])
    assert table.index.equals(expected.index)
    assert table.index.names == ["sex", "band"]
    assert table[["n_rows", "n_need"]].to_numpy().tolist() == expected.to_numpy().tolist()
    labels = [
        t.get_text() for t in batch.plot_by_group(["sex", "band"], "distance").get_yticklabels()
    ]
    assert [label.partition(" (")[0] for label in labels[:3]] == ["f, high", "f, low", "f, missing"]
    assert batch[:2].by_group(["sex", "band"]).index.names == ["sex", "band"]
    assert batch[:2].by_group(["sex", "sex"]).index.tolist() == ["sex"]
    with pytest.raises(ValueError, match=r"unknown column 'bnad'\. Did you mean 'band'"):
        batch.by_group(["sex", "bnad"])


def test_a_batch_holds_under_models_as_each_of_its_rows_does(fair):
    models, batch = [clean, biased], fair[40:50]
    shares = batch.holds_under(models)
    for label, front in zip(ROWS.index[40:50], batch, strict=True):
        expected = np.mean([model(front.rows) >= 30 for model in models], axis=0)
        assert shares[label].tolist() == expected.tolist()
    assert fair[:0].holds_under(clean).empty
