"""Shared actions, against planted answers, brute force and the user's own model."""

import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import moc
from moc.recourse.shared.cover import covers
from tests.tables import Spy, make_table, wiggly_score

YES = moc.Value(at_least=1)
BY_SEGMENT = moc.Constraints(fixed="segment")


def customers(n, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "segment": pd.Categorical(rng.choice(["saver", "mover", "caller"], n)),
            "savings": rng.integers(0, 3000, n),
            "contract": rng.choice(["monthly", "one year", "two years"], n, p=[0.6, 0.2, 0.2]),
            "calls": rng.integers(0, 10, n),
            "fee": rng.uniform(20, 90, n).round(2),
        },
        index=np.arange(n) * 2 + 1000 * seed,
    )


def stays(d):
    ways = {
        "saver": d.savings >= 2000,
        "mover": d.contract == "two years",
        "caller": (d.calls <= 2) & (d.fee <= 40),
    }
    return 1.0 * sum((d.segment == segment) & is_met for segment, is_met in ways.items())


DATA, STRANGERS = customers(600, 0), customers(90, 5)
LEAVERS = DATA[stays(DATA) == 0][:90]


@pytest.fixture(scope="module")
def planted():
    return moc.Explainer(stays, DATA).shared_actions(LEAVERS, YES, constraints=BY_SEGMENT, k=3)


@pytest.fixture(scope="module")
def lending(loans):
    model, data, rejected = loans
    rules = moc.Constraints(fixed=["Age", "Marital"], decrease="Amount", max_shift={"Time": "50%"})
    return moc.Explainer(model, data).shared_actions(rejected[:60], "good", constraints=rules)


def by_hand(shared, rows):
    """Each action on all the rows, from its description alone."""
    for _, moves in shared.changes().groupby("action"):
        after = rows.copy()
        for _, (_, name, kind, value) in moves.iterrows():
            if kind == "level":
                after.loc[:, name] = value
            elif kind == "shift":
                after[name] += value
            else:
                after[name] = after[name].clip(
                    **{"lower" if kind == "at_least" else "upper": value}
                )
        yield after


def line(score, values, **options):
    return moc.Explainer(score, pd.DataFrame(values), **options)


def test_it_recovers_planted_actions(planted):
    found = {
        frozenset(map(tuple, moves.drop(columns="action").to_numpy()))
        for _, moves in planted.changes().groupby("action")
    }
    assert found == {
        frozenset({("savings", "at_least", 2000)}),
        frozenset({("contract", "level", "two years")}),
        frozenset({("calls", "at_most", 2), ("fee", "at_most", 40)}),
    }
    assert planted.coverage == 1


def test_a_shift_is_found_where_no_level_would_do():
    """Each must land just above their own debt."""
    debt = np.arange(0, 4000, 40)
    explainer = line(lambda d: d.savings - d.debt, {"savings": debt + 500, "debt": debt})
    rows, rules = pd.DataFrame({"savings": debt, "debt": debt}), moc.Constraints(fixed="debt")
    shared = explainer.shared_actions(rows[15:], moc.Value.near(500, 4), constraints=rules)
    assert shared.changes().to_numpy().tolist() == [[0, "savings", "shift", 500]]
    assert shared.coverage == 1


def test_apply_serves_strangers_and_passes_on_the_rest(planted):
    given = STRANGERS.assign(name="someone").iloc[::-1, ::-1]
    before = given.copy()
    after = planted.apply(given)
    assert (stays(after) == 1).all()
    pd.testing.assert_frame_equal(given, before)
    pd.testing.assert_frame_equal(after[stays(given) == 1], given[stays(given) == 1])
    pd.testing.assert_frame_equal(after[["name", "segment"]], given[["name", "segment"]])
    pd.testing.assert_frame_equal(planted.apply(given[:0]), given[:0])
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(planted)).apply(given), after)


def test_coverage_is_what_apply_achieves_at_each_point_of_the_front(lending, loans):
    model, _, rejected = loans
    front = lending.front
    assert lending.coverage == front.coverage[front.chosen].item() == front.coverage.max()
    for position in front.index[:: len(front) // 5]:
        shared = lending.at(position)
        achieved = (model.predict(shared.apply(rejected[:60])) == "good").mean()
        assert achieved == shared.coverage == front.coverage[position]
        assert shared.summary().effort.mean() == pytest.approx(front.effort[position])
        assert len(shared) == front.n_actions[position] == shared.changes().action.nunique()
    points = front[["coverage", "effort", "n_actions"]].to_numpy() * [-1, 1, 1]
    assert all((points <= point).all(axis=1).sum() == 1 for point in points)
    assert set(front.n_actions) == {1, 2, 3, 4}


def test_unseen_people_get_an_action_exactly_if_one_works_for_them(lending, loans):
    model, data, rejected = loans
    rows = rejected[60:].dropna()
    after, summary = lending.apply(rows), lending.summary(rows)
    numbers = data.select_dtypes("number").columns
    low, high = (getattr(pd.concat([data, rows])[numbers], end)() for end in ("min", "max"))
    works = np.array(
        [
            (model.predict(new) == "good")
            & (new.Amount <= rows.Amount)
            & (abs(new.Time - rows.Time) <= rows.Time / 2)
            & ((new[numbers] >= low) & (new[numbers] <= high)).all(axis=1)
            for new in by_hand(lending, rows)
        ]
    )
    assert (summary.status == "found").tolist() == works.any(axis=0).tolist()
    assert works.any(axis=0).mean() >= 0.9
    assert (after != rows).sum(axis=1).tolist() == summary.n_changes.fillna(0).tolist()
    assert summary.n_changes.mean() <= 2
    for action, new in enumerate(by_hand(lending, rows)):
        takes = summary.action.isin([action])
        pd.testing.assert_frame_equal(after[takes], new[takes])


def test_each_takes_the_action_that_costs_them_least():
    explainer = line(lambda d: d.max(axis=1), {"a": range(101), "b": range(101)})
    rows = pd.DataFrame({"a": [10, 70, 60, 20], "b": [70, 10, 20, 60]})
    target = moc.Value(at_least=80)
    shared = explainer.shared_actions(rows, target, k=2, caution=0)
    assert shared.apply(rows).to_numpy().tolist() == [[10, 80], [80, 10], [80, 20], [20, 80]]
    np.testing.assert_allclose(shared.summary().effort, np.array([10, 10, 20, 20]) / 101)
    assert (shared.apply(rows, effort={"a": 50}).a == rows.a).all()
    assert set(explainer.shared_actions(rows, target, effort={"a": 50}).changes().feature) == {"b"}


@pytest.mark.core
def test_each_row_keeps_its_own_question():
    explainer = line(lambda d: d.a + d.b, {"a": range(101), "b": range(101)})
    rows = pd.DataFrame({"a": range(20), "b": 5, "bound": ["a", "b"] * 10})
    asked = {
        "target": moc.PerRow(lambda row: moc.Value(at_least=row.a + 35)),
        "constraints": moc.PerRow([moc.Constraints(fixed=name) for name in rows.bound]),
    }
    shared = explainer.shared_actions(rows, **asked, k=2, caution=0)
    after = shared.apply(rows)
    assert (after.a + after.b == rows.a + 35).all()
    assert (after.a == rows.a).tolist() == (rows.bound == "a").tolist()
    assert shared.to_text().startswith("2 actions would meet the target in all 20 cases")
    pd.testing.assert_frame_equal(shared.apply(rows[::-3]), after[::-3])
    with pytest.raises(ValueError, match=r"says nothing of other rows. Pass constraints="):
        shared.apply(rows.assign(b=6))
    assert (shared.apply(rows.assign(b=6), constraints=moc.Constraints(fixed="b")).b == 6).all()


@pytest.mark.core
def test_any_dtype_keeps_the_promises():
    table = make_table(
        ["real", "cents", "float32", "int8", "nullable", "bool", "text", "ordered"], 120
    )
    spy, target = Spy(wiggly_score), moc.Value(at_least=np.quantile(wiggly_score(table), 0.8))
    rules = moc.Constraints(
        increase="int8_3", max_changes=2, require=lambda d: d.bool_5 | (d.float32_2 < 4)
    )
    rows = table[(wiggly_score(table) < target.at_least)][:30]
    shared = moc.Explainer(spy, table).shared_actions(rows, target, constraints=rules)
    after = shared.apply(rows)
    changed = after.astype(str).ne(rows.astype(str)) & ~(after.isna() & rows.isna())
    served = changed.any(axis=1)
    assert 0.5 < shared.coverage == served.mean() == (wiggly_score(after) >= target.at_least).mean()
    assert all(seen.dtypes.equals(table.dtypes) for seen in [*spy.seen, after])
    assert changed.sum(axis=1).max() <= 2
    assert (after.int8_3 >= rows.int8_3).all()
    assert (after.bool_5 | (after.float32_2 < 4))[served].all()
    assert after.isna().equals(rows.isna())
    assert after.cents_1.equals(after.cents_1.round(2))


def test_a_shift_ends_on_the_step_and_has_its_consequences():
    loan = np.arange(100, 2000, 7)
    values = {"loan": loan, "cap": loan - 300, "rate": loan / 10}
    options = {"steps": {"loan": 50}, "derived": {"rate": lambda d: d.loan / 10}}
    explainer = line(lambda d: d.cap - 10 * d.rate, values, **options)
    rows, rules = pd.DataFrame(values)[60::8], moc.Constraints(fixed="cap")
    shared = explainer.shared_actions(rows, moc.Value(at_least=0), constraints=rules, k=1)
    assert shared.changes().to_numpy().tolist() == [[0, "loan", "shift", -300]]
    after = shared.apply(rows)
    assert after.loan.equals((rows.loan - 300) // 50 * 50)
    assert after.rate.equals(after.loan / 10)


def test_a_row_that_passes_only_in_another_table_is_not_served():
    explainer = line(lambda d: d.a - (len(d) == 3) * 1e-9, {"a": range(11)})
    rows, target = pd.DataFrame({"a": [1, 2, 3]}), moc.Value(at_least=10)
    shared = explainer.shared_actions(rows, target)
    assert shared.coverage == 0
    pd.testing.assert_frame_equal(shared.apply(rows), rows)


def test_faulty_rows_and_new_levels_stop_nobody(planted):
    rows = LEAVERS[:6].astype({"segment": object, "calls": object})
    rows.iloc[0, 0], rows.iloc[1, 3] = "newcomer", "many"
    with pytest.warns(UserWarning, match=r"1 of 6 rows failed.* is \d+: .*'many'") as caught:
        after, summary = planted.apply(rows), planted.summary(rows)
    assert {warning.filename for warning in caught} == {__file__}
    assert summary.status.tolist() == ["none_found", "failed", *["found"] * 4]
    assert after[:2].to_numpy().tolist() == rows[:2].to_numpy().tolist()
    assert after.segment.dtype == "category"


def test_groups_show_who_is_left_out():
    explainer = line(lambda d: d.a - 200 * d.minority, {"a": range(100), "minority": [0, 1] * 50})
    rows = pd.DataFrame({"a": [10, 20, 30, 40, 90], "minority": [0, 0, 1, 1, 0]})
    rules, target = moc.Constraints(fixed="minority"), moc.Value(at_least=50)
    shared = explainer.shared_actions(rows, target, constraints=rules, caution=0)
    table = shared.by_group("minority")
    assert table[["n_rows", "n_need", "coverage"]].to_numpy().tolist() == [[3, 2, 1], [2, 2, 0]]
    assert table.effort[0] == pytest.approx(0.35)
    assert shared.to_text(names={"a": "savings", "prediction": "the score"}).splitlines() == [
        "1 action would make the score at least 50 in 2 of 4 cases (50%):",
        "1. Raise savings to at least 50: 2 cases (50%).",
        "Each case counts under the easiest action that works for it, which takes 1 change on "
        "average.",
        "Once the model is retrained, expect the actions to work in about "
        f"{shared.coverage_under_refits:.0%} of the cases.",
        "No action works for 2 cases. Left out: 1 case that already met the target.",
    ]
    assert shared.plot_by_group("minority")[0].lines[0].get_xdata().tolist() == [1, 0]

    hopeless = explainer.shared_actions(rows[2:4], target, constraints=rules)
    assert (hopeless.coverage, len(hopeless), len(hopeless.changes())) == (0, 0, 0)
    assert hopeless.to_text().startswith("No action was found that would make the prediction")
    pd.testing.assert_frame_equal(hopeless.apply(rows), rows)
    for ax in (hopeless.plot(), hopeless.plot_tradeoff()):
        ax.figure.canvas.draw()


def test_the_plots_show_the_counts_and_keep_text_as_text(planted):
    ax = planted.plot(names={"savings": r"$\nonsense$"})
    ax.figure.canvas.draw()
    shares = LEAVERS.segment.value_counts(normalize=True)
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(shares.tolist())
    drawn = np.vstack([each.get_xydata() for each in planted.plot_tradeoff().lines[:-1]])
    np.testing.assert_array_equal(drawn, planted.front[["coverage", "effort"]])


def test_a_group_too_small_for_the_panel_is_served(monkeypatch):
    monkeypatch.setattr("moc.recourse.shared.search._PANEL", 5)
    values = {"a": range(100), "owns": [False, True] * 50, "rare": [0] * 99 + [1]}
    explainer = line(lambda d: 1.0 * np.where(d.rare, d.owns, d.a >= 90), values)
    rows = pd.DataFrame({"a": range(60), "owns": False, "rare": [1] + [0] * 59})
    shared = explainer.shared_actions(rows, YES, constraints=moc.Constraints(fixed="rare"), k=2)
    assert shared.coverage == 1


def test_the_seed_decides():
    explainer = line(lambda d: d.a + 2 * d.b, {"a": range(100), "b": range(100)})
    rows, target = pd.DataFrame({"a": range(12), "b": range(24, 0, -2)}), moc.Value(at_least=150)
    first, second = (explainer.shared_actions(rows, target, random_state=3) for _ in range(2))
    pd.testing.assert_frame_equal(first.front, second.front)
    pd.testing.assert_frame_equal(first.changes(), second.changes())


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (LEAVERS[:0], {}, "rows is empty"),
        (DATA[stays(DATA) == 1][:5], {}, "All rows already meet the target"),
        (LEAVERS.drop(columns="fee"), {}, "lacks the column"),
        (LEAVERS, {"k": 0}, "k must be a whole number"),
        (LEAVERS, {"k": 21}, "above the limit of 20"),
        (LEAVERS[:3], {"constraints": moc.Constraints(require=lambda d: d.nothing)}, "require"),
    ],
)
def test_mistakes_are_named(rows, options, message):
    with pytest.raises(ValueError, match=message):
        moc.Explainer(stays, DATA).shared_actions(rows, YES, **options)


@pytest.mark.parametrize("seed", range(5))
def test_the_widest_sets_are_those_of_brute_force(seed):
    rng = np.random.default_rng(seed)
    costs = np.where(rng.random((30, 12)) < 0.4, rng.random((30, 12)), np.inf)

    def measured(actions):
        paid = costs[:, list(actions)].min(axis=1)
        return -np.isfinite(paid).sum(), paid[np.isfinite(paid)].mean()

    front = covers(costs, 3, 90)
    for cover in front:
        assert (-cover.n_served, cover.cost) == pytest.approx(measured(cover.actions))
    for size in (1, 2, 3):
        found = min(measured(cover.actions) for cover in front if len(cover.actions) == size)
        assert found == min(map(measured, combinations(range(12), size)))
