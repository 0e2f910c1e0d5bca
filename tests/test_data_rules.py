"""The data's own rules: which are inferred, and that advice keeps them."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

import moc
from tests import claims
from tests.tables import KINDS, make_table

pytestmark = pytest.mark.core

TIMES = "\N{MULTIPLICATION SIGN}"
TARGET, LIKELY = moc.Value(at_least=0), moc.Probability(1, at_least=0.5)


def table(n=600, seed=0, **formulas):
    rng = np.random.default_rng(seed)
    a, b, other = rng.integers(10, 500, n), rng.integers(20, 300, n), rng.normal(size=n).round(2)
    return pd.DataFrame({"a": a, "b": b, "other": other}).assign(**formulas)


def rules_in(data, **options):
    notes = moc.Explainer(lambda d: np.zeros(len(d)), data, **options).features
    found = (re.findall(r"(?:always|never above) [^:]*", note) for note in notes.note)
    return {name: "; ".join(each) for name, each in zip(notes.feature, found, strict=True) if each}


def share_of(d):
    return (d.amount / d.income).round(2)


def keeps_share(rows):
    return bool((rows.share == share_of(rows)).all())


def plans_of(batch):
    return pd.concat([advice.rows for advice in batch], ignore_index=True)


def fitted(data, is_good):
    model = HistGradientBoostingClassifier(max_iter=40, max_depth=3, random_state=0)
    model.fit(data[200:], is_good[200:])
    return model, data[200:], data[:200][~model.predict(data[:200])][:8]


@pytest.fixture(scope="module")
def shares():
    """A model that looks mostly at the share, its data, and rows that it rejects."""
    rng, n = np.random.default_rng(0), 3000
    data = pd.DataFrame({"amount": rng.integers(20, 300, n), "income": rng.integers(200, 900, n)})
    data = data.assign(years=rng.integers(0, 40, n), share=share_of)
    return fitted(data, data.share - data.years / 400 + rng.normal(0, 0.04, n) < 0.25)


@pytest.fixture(scope="module")
def bills():
    """The same for a model that likes a high latest payment, and a low largest one."""
    rng, n = np.random.default_rng(0), 30_000
    payments = rng.integers(0, 200, (n, 3)) + rng.integers(0, 200, (n, 1))
    data = pd.DataFrame({"latest": payments[:, 0], "largest": payments.max(axis=1)})
    data["years"] = rng.integers(0, 40, n)
    return fitted(data, data.latest - 0.7 * data.largest + data.years + rng.normal(0, 9, n) > 70)


@pytest.fixture(scope="module")
def lender(shares):
    """An explainer of a score that only the share enters, and a row with a share of 0.5."""
    row = pd.DataFrame({"amount": [200], "income": [400], "years": [5], "share": [0.5]})
    return moc.Explainer(lambda d: 0.3 - d.share.fillna(1), shares[1]), row


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        (lambda d: d.a / d.b, "a / b"),
        (lambda d: (d.a / d.b).round(2), "a / b"),
        (lambda d: (d.a / d.b).astype("float32"), "a / b"),
        (lambda d: (d.a / d.b).round(2).astype("float32"), "a / b"),
        (lambda d: (d.a / d.b).map("{:.7g}".format).astype(float), "a / b"),
        (lambda d: (100 * d.b / d.a).round(1), f"100 {TIMES} b / a"),
        (lambda d: (100 * d.a / d.b).astype(int), f"100 {TIMES} a / b"),
        (lambda d: d.a // d.b, "a / b"),
        (lambda d: np.ceil(d.a / d.b), "a / b"),
        (lambda d: (2 * d.a + d.b) // (2 * d.b), "a / b"),
        (lambda d: d.a + d.b, "a + b"),
        (lambda d: d.a - d.b, "a - b"),
        (lambda d: 100 * (d.a - d.b), f"100 {TIMES} (a - b)"),
        (lambda d: d.a * d.b, f"a {TIMES} b"),
        (lambda d: (d.a * d.b / 100).round(1), f"a {TIMES} b / 100"),
    ],
)
def test_a_formula_is_found_and_rounded_as_in_the_data(formula, words):
    data = table(c=formula)
    assert rules_in(data)["c"].startswith(f"always {words}")
    explainer = moc.Explainer(lambda d: d.c - np.quantile(data.c, 0.7), data)
    plans = plans_of(explainer.advise_many(data.nsmallest(200, "c")[::50], TARGET))
    assert len(plans) >= 4
    np.testing.assert_allclose(plans.c, formula(plans), rtol=1e-6)


@pytest.mark.parametrize(("rounding", "tie"), [(np.rint, 2), (lambda v: np.floor(v + 0.5), 3)])
def test_a_tie_is_rounded_as_in_the_data(rounding, tie):
    data = table(3000, c=lambda d: rounding(d.a / d.b))
    row, forced = {"a": 100, "b": 100, "other": 0.0, "c": 1.0}, {"a": [250]}
    advice = moc.Explainer(lambda d: d.a - 200, data).advise(
        row, TARGET, constraints=moc.Constraints(only="a", levels=forced)
    )
    assert advice.rows.c.tolist() == [tie]


def test_gaps_sentinels_and_zero_denominators_hide_no_formula():
    data = table(b=lambda d: d.b.mask(d.index % 9 == 0, 0), c=lambda d: (d.a / d.b).round(2))
    data.loc[data.b == 0, "c"] = 0
    data["a"] = data.a.mask(data.index % 7 == 0).mask(data.index % 11 == 0, -9)
    data = data.assign(c=data.c.mask(data.index % 5 == 0), constant=1, flag=data.index % 2)
    assert rules_in(data, sentinels=[-9]) == {"c": "always a / b"}


@pytest.mark.parametrize("formula", [lambda d: d.a + d.b, lambda d: np.maximum(d.a, d.b)])
def test_one_row_of_many_refutes_a_rule(formula):
    data = table(60_000, c=formula)
    assert rules_in(data)
    data.loc[len(data) - 1, "c"] = 9
    assert not rules_in(data)


def test_an_order_stands_if_a_rare_row_refutes_those_that_it_follows_from():
    data = pd.DataFrame(np.sort(np.random.default_rng(0).random((60_000, 3))), columns=[*"abc"])
    assert rules_in(data) == {"a": "never above b", "b": "never above c"}
    data.loc[len(data) - 1] = 0.4, 0.1, 0.5
    assert rules_in(data) == {"a": "never above c", "b": "never above c"}


def test_few_rows_show_nothing_however_often_they_are_repeated():
    data = table(30, c=lambda d: d.a + d.b, d=lambda d: np.maximum(d.a, d.b))
    assert not rules_in(data)
    assert not rules_in(pd.concat([data] * 50, ignore_index=True))


@pytest.mark.parametrize("n", [60, 300, 3000])
def test_independent_columns_have_no_rules(n):
    rng = np.random.default_rng(n)
    assert not rules_in(make_table(KINDS * 3, n, seed=n))
    assert not rules_in(pd.DataFrame(rng.integers(0, 2, (n, 30))))
    assert not rules_in(pd.DataFrame(rng.poisson(np.geomspace(0.01, 30, 40), (n, 40))))
    assert not rules_in(pd.DataFrame(rng.lognormal(np.arange(20) / 2, 0.3, (n, 20)).round()))


def test_scale_copies_and_disjoint_gaps_are_no_order():
    assert not rules_in(table(c=lambda d: d.a + 450 + d.index % 7))
    assert not rules_in(table(c=lambda d: d.a, d=lambda d: d.a + 0.1))
    is_odd = np.arange(600) % 2 == 1
    assert not rules_in(table(a=lambda d: d.a.mask(is_odd), b=lambda d: d.b.where(is_odd)))


def test_the_most_natural_column_follows():
    def total(d):
        return d.a + d.b

    assert rules_in(table(c=total)[["c", "a", "b"]]) == {"c": "always a + b"}
    assert rules_in(table(c=total).rename(columns={"a": "net"}))["net"] == "always c - b"
    assert "age" not in rules_in(table(age=total))


def test_rules_that_share_columns_are_all_kept():
    data = table(c=lambda d: d.a + d.b, d=lambda d: (d.c * np.linspace(0, 1, 600)).round())
    data = data.assign(e=data.c - data.d, f=lambda d: (d.e / d.c).round(3), g=data.a)
    explainer = moc.Explainer(lambda d: d.f + d.g / 500 + d.d / 800 - 1.6, data)
    plans = plans_of(explainer.advise_many(data[200:400:40], TARGET))
    assert len(plans) >= 5
    assert plans.eval("c == a + b == d + e and g == a").all()
    assert (plans.f == (plans.e / plans.c).round(3)).all()


def test_plans_keep_a_ratio_and_ask_to_borrow_less(shares):
    model, data, rejected = shares
    without = moc.Explainer(model, data, data_rules=False)
    assert not keeps_share(plans_of(without.advise_many(rejected, True)))
    assert not "".join(without.features.note)
    batch = moc.Explainer(model, data).advise_many(rejected, True)
    assert (batch.summary().status == "found").all()
    assert keeps_share(plans_of(batch))
    assert model.predict(plans_of(batch)).all()
    assert re.search(r"Lower amount .* That would also take share from", batch[0].to_text())


def test_plans_keep_an_order(bills):
    model, data, rejected = bills
    without = plans_of(moc.Explainer(model, data, data_rules=False).advise_many(rejected, True))
    assert (without.latest > without.largest).any()
    batch = moc.Explainer(model, data).advise_many(rejected, True)
    assert (batch.summary().status == "found").all()
    assert plans_of(batch).eval("latest <= largest").all()


def test_letters_are_true_and_their_ranges_keep_an_order(bills):
    model, data, rejected = bills
    for advice in moc.Explainer(model, data).advise_many(rejected, LIKELY):
        assert not claims.false_claims(advice, model, data, LIKELY, dict.fromkeys(data, 1))
        for i, moves in advice.changes().groupby("counterfactual"):
            ends = {move.feature: [move.after, move.up_to] for move in moves.itertuples()}
            assert claims.box(advice.rows.iloc[[i]], ends).eval("latest <= largest").all()


def test_letters_are_true_where_a_ratio_follows(shares):
    model, data, rejected = shares
    steps = dict.fromkeys(["amount", "income", "years"], 1)
    for advice in moc.Explainer(model, data).advise_many(rejected, LIKELY):
        assert not claims.false_claims(advice, model, data, LIKELY, steps, {"share": share_of})


def test_shared_actions_keep_the_rules(shares, bills):
    for (model, data, rejected), holds in (
        (shares, keeps_share),
        (bills, lambda rows: rows.eval("latest <= largest").all()),
    ):
        rows = moc.Explainer(model, data).shared_actions(rejected, True, k=2).apply(rejected)
        assert holds(rows)
        assert model.predict(rows).mean() > 0.5


def test_explain_shows_all_that_the_model_responds_to(shares):
    model, data, rejected = shares
    on, off = (moc.Explainer(model, data, data_rules=each) for each in (True, False))
    on.advise(rejected[:1], True)
    rows = on.explain(rejected[:1], True).rows
    pd.testing.assert_frame_equal(rows, off.explain(rejected[:1], True).rows)
    assert not keeps_share(rows)
    assert on.what_if(rejected[:1], {"share": 0.1}, True).rows.share.item() == 0.1


def test_a_path_to_a_plan_keeps_the_rules(lender):
    explainer, row = lender
    rules = moc.Constraints(only="amount")
    path = explainer.path(
        row, explainer.advise(row, TARGET, constraints=rules)[0], constraints=rules, max_step=0.06
    )
    assert len(path.rows) > 2
    assert keeps_share(path.rows)
    assert explainer.path(row, row.assign(share=0.45), max_step=0.1).found


def test_only_may_name_the_result(lender):
    explainer, row = lender
    alone = explainer.advise(row, TARGET, constraints=moc.Constraints(only="share"))
    assert alone.changes().feature.tolist() == ["share"]
    for only in ["amount"], ["amount", "share"]:
        advice = explainer.advise(row, TARGET, constraints=moc.Constraints(only=only))
        assert advice.changes().feature.tolist() == ["amount", "share"]
        assert keeps_share(advice.rows)


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        ({"fixed": "share"}, "if share could change"),
        ({"increase": "share"}, "no fall in share"),
        ({"ranges": {"share": (0.4, None)}}, "share no lower than 0.4"),
        ({"max_shift": {"share": 0.1}}, "a change of at most 0.1 in share"),
        ({"max_shift": {"share": "20%"}}, "a change of at most 20% in share"),
        ({"linear": moc.Linear("share", at_least=0.4)}, "share no lower than 0.4"),
    ],
)
def test_a_limit_on_the_result_binds_and_is_named_as_the_obstacle(lender, limit, words):
    explainer, row = lender
    advice = explainer.advise(row, TARGET, constraints=moc.Constraints(**limit))
    assert not len(advice)
    assert re.search(f"There would be a plan .*{words}", advice.to_text())
    nearer = explainer.advise(row, moc.Value(at_least=-0.13), constraints=moc.Constraints(**limit))
    assert bool(len(nearer)) == ("fixed" not in limit and "increase" not in limit)
    assert (nearer.rows.share >= 0.4).all()


def test_the_effort_of_a_result_goes_to_the_moves_that_change_it(lender):
    explainer, row = lender
    (plain,), (hard,), (other_way,) = (
        explainer.advise(row, TARGET, effort=effort, k=1).effort
        for effort in (None, {"share": {"down": 5}}, {"share": {"up": 5}})
    )
    assert (hard, other_way) == pytest.approx((5 * plain, plain))


def test_the_parts_of_a_fixed_total_trade_off():
    data = table(c=lambda d: d.a + d.b)
    explainer, row = moc.Explainer(lambda d: d.a - 300, data), data[:1] * 0 + [211, 257, 0, 468]
    plans = explainer.advise(row, TARGET, constraints=moc.Constraints(fixed="c")).rows
    assert len(plans)
    assert plans.eval("a + b == c == 468").all()


def test_a_protected_feature_never_follows():
    data = table(age=lambda d: (d.a / d.b).round(1))
    explainer = moc.Explainer(lambda d: d.age + d.other - 3, data)
    rows = data[data.age < 2][:4]
    for advice in explainer.advise_many(rows, TARGET):
        assert len(advice)
        assert (advice.rows.age == advice.original.age.item()).all()


def test_the_users_own_links_come_first(shares):
    data = shares[1]
    derived = {"share": lambda d: d.amount / d.income}
    assert not rules_in(data, derived=derived)
    assert not rules_in(data, causal=moc.Causal({"amount": "share"}, {"amount": lambda d: d.share}))
    causal = moc.Causal({"income": "years"}, {"income": lambda d: 10 * d.years})
    explainer = moc.Explainer(lambda d: 0.3 - d.share, data, causal=causal)
    row = {"amount": 200, "income": 400, "years": 5, "share": 0.5}
    plans = explainer.advise(row, TARGET, constraints=moc.Constraints(only="years")).rows
    assert len(plans)
    assert keeps_share(plans)


@pytest.mark.parametrize(
    "limits",
    [
        {"ranges": {"latest": (300, None)}, "fixed": "largest"},
        {"ranges": {"latest": (300, None)}, "max_changes": 1},
        {"linear": moc.Linear({"latest": 1, "largest": -1}, at_least=10)},
    ],
)
def test_an_order_yields_to_constraints_that_contradict_it(bills, limits):
    explainer = moc.Explainer(lambda d: d.latest - 150, bills[1])
    row = {"latest": 100, "largest": 200, "years": 5}
    plans = explainer.advise(row, TARGET, constraints=moc.Constraints(**limits)).rows
    assert len(plans)
    assert (plans.latest > plans.largest).all()


def test_an_order_is_kept_along_with_a_sum_and_is_no_obstacle(bills):
    explainer = moc.Explainer(lambda d: d.latest - 210, bills[1])
    row, total = {"latest": 100, "largest": 200, "years": 35}, ["largest", "years"]
    advice = explainer.advise(
        row, TARGET, constraints=moc.Constraints(linear=moc.Linear.constant(total))
    )
    assert len(advice)
    assert advice.rows.eval("latest <= largest and largest + years == 235").all()
    advice = explainer.advise(row, TARGET, constraints=moc.Constraints(only="latest"))
    letter = advice.to_text()
    assert "There would be a plan if largest could change." in letter
    assert "these limits: only combinations of details that occur in practice." in letter
    verdict = " ".join(repr(advice).split())
    assert "latest is never above largest, as in the data" in verdict
    assert "data_rules=False" in verdict
    assert moc.Advice.from_json(advice.to_json()).to_text() == letter


def test_a_row_that_breaks_an_order_or_lacks_a_value_gets_plans(bills):
    explainer = moc.Explainer(lambda d: d.latest + d.years - 230, bills[1].astype(float))
    plans = explainer.advise({"latest": 200, "largest": 150, "years": 5}, TARGET).rows
    assert (plans.latest - plans.largest <= 50).all()
    assert len(plans)
    plans = explainer.advise({"latest": 100, "largest": None, "years": 5}, TARGET).rows
    assert len(plans)
    assert plans.largest.isna().all()


@pytest.mark.parametrize(
    "cells", [{"share": 0.777}, {"share": np.nan}, {"income": np.nan}, {"income": 0, "share": 0}]
)
def test_a_row_that_does_not_fit_a_formula_gets_plans(shares, cells):
    explainer = moc.Explainer(lambda d: d.years - d.amount / 10, shares[1].astype(float))
    row = {"amount": 200, "income": 400, "years": 5, "share": 0.5} | cells
    plans = explainer.advise(row, TARGET).rows
    follows = (plans.amount != 200) & (cells == {"share": 0.777})
    assert (plans.amount == 200).any()
    assert (plans.amount != 200).any()
    np.testing.assert_array_equal(plans.share, share_of(plans).where(follows, row["share"]))


def test_prototypes_carry_the_rules(shares, bills):
    model, data, rejected = shares
    few = moc.prototypes(data)
    assert rules_in(few) == rules_in(data) == {"share": "always amount / income"}
    assert keeps_share(plans_of(moc.Explainer(model, few).advise_many(rejected, True)))
    assert not rules_in(few.drop(columns="income"))
    assert not rules_in(few, data_rules=False)
    assert rules_in(moc.prototypes(bills[1][:2000])) == {"latest": "never above largest"}


def test_workers_give_the_same_plans(shares):
    model, data, rejected = shares
    explainer = moc.Explainer(model, data)
    rules = moc.PerRow([moc.Constraints(only="share"), None, None])
    here, there = (
        plans_of(explainer.advise_many(rejected[:3], True, constraints=rules, n_jobs=n_jobs))
        for n_jobs in (1, 2)
    )
    pd.testing.assert_frame_equal(here, there)
    assert not keeps_share(here[:1])
    assert keeps_share(here[1:])


def test_a_checkpoint_is_finished_as_it_was_begun(shares, tmp_path):
    model, data, rejected = shares
    on, off = (moc.Explainer(model, data, data_rules=each) for each in (True, False))

    def run(explainer, folder):
        return plans_of(explainer.advise_many(rejected[:2], True, checkpoint=tmp_path / folder))

    begun = run(off, "off")
    next(tmp_path.glob("off/rows-*")).unlink()
    pd.testing.assert_frame_equal(run(on, "off"), begun)
    pd.testing.assert_frame_equal(run(on, "on"), run(on, "on"))
    with pytest.raises(ValueError, match=r"differs in .*data_rules"):
        run(off, "on")


def test_data_rules_takes_true_or_false():
    with pytest.raises(TypeError, match="data_rules must be True or False"):
        rules_in(table(), data_rules="no")
