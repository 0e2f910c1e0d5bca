"""The user's own objectives and effort, in tables, summaries, plots and letters."""

import re

import numpy as np
import pandas as pd
import pytest

import moc

DATA = pd.DataFrame(np.random.default_rng(0).integers(0, 21, (200, 2)), columns=["a", "b"])
ROW, TARGET = pd.Series({"a": 5, "b": 5}), moc.Value(at_least=25)
AWKWARD = r"CO$\nosuch{2$ <b>"


def euros(new, old):
    return 1500 * abs(new.a - old.a) + 1010 * abs(new.b - old.b)


def refund(new, old):
    return euros(new, old) - 50_000


@pytest.fixture(scope="module")
def explainer():
    return moc.Explainer(lambda d: 2 * d.a + d.b, DATA)


@pytest.fixture(scope="module")
def front(explainer):
    return explainer.explain(ROW, TARGET, minimize={"euros": euros, AWKWARD: lambda n, o: -n.b})


@pytest.fixture(scope="module")
def advice(explainer):
    return explainer.advise(ROW, TARGET, effort=euros)


def labels(ax):
    return ax.get_xlabel(), ax.get_ylabel()


def test_summaries_give_own_objectives_in_full(front):
    assert "a 5 -> 10  =>  25, distance 0.125, euros 7,500, " + AWKWARD + " -5" in repr(front)
    assert f"Least among the valid: euros 7,500, {AWKWARD} -20." in repr(front)
    assert "<td>7,500</td>" in front._repr_html_()
    assert "2$ <b>" not in front._repr_html_()


def test_best_weighs_any_name(front):
    assert front.valid.best({AWKWARD: 1}).rows.b[0] == 20
    assert front.valid.best({"euros": 1}).rows.to_numpy().tolist() == [[10, 5]]


def test_own_objectives_are_stored(front):
    stored = moc.ParetoSet.from_json(front.to_json())
    pd.testing.assert_frame_equal(stored.to_frame(), front.to_frame())
    assert (repr(stored), stored.to_html()) == (repr(front), front.to_html())


def test_an_objective_may_have_the_name_of_a_column(explainer):
    table = explainer.explain(ROW, TARGET, minimize={"a": euros, "a_": refund}).to_frame()
    assert table.columns.is_unique
    np.testing.assert_array_equal(table["a__"], euros(table, ROW))
    np.testing.assert_array_equal(table["a_"], refund(table, ROW))


def test_a_batch_gives_each_rows_least(explainer):
    rows = pd.DataFrame({"a": [5, 20, 5], "b": [5, 20, 5]})
    targets = moc.PerRow([TARGET, TARGET, moc.Value(at_least=99)])
    table = explainer.explain_many(rows, targets, minimize={"status": euros}).summary()
    np.testing.assert_array_equal(table.least_status, [7500, 0, np.nan])


def test_the_tradeoff_shows_own_objectives_first(explainer, front):
    ax = front.plot_tradeoff()
    ax.figure.canvas.draw()  # A name that was read as a formula would raise here.
    assert labels(ax) == ("euros", AWKWARD.replace("$", r"\$"))
    assert labels(front.plot_tradeoff(y="euros"))[1] == "euros"
    one = explainer.explain(ROW, TARGET, minimize={"euros": euros})
    assert labels(one.plot_tradeoff()) == ("distance from the original", "euros")
    with pytest.raises(ValueError, match="picks: unknown objective"):
        front.plot_tradeoff(picks=one[:1])


def test_many_objectives_make_a_scatter_matrix(explainer):
    own = {f"cost {i}": lambda new, old, i=i: new.a + i * new.b for i in range(3)}
    front = explainer.explain(ROW, TARGET, minimize=own)
    panels = front.plot_tradeoff(all_pairs=True)
    assert (panels[-1, 3].get_xlabel(), panels[4, 0].get_ylabel()) == ("cost 0", "cost 2")
    (valid,) = [each for each in panels[4, 3].collections if each.get_label() == "valid"]
    np.testing.assert_array_equal(valid.get_offsets(), front.valid.objectives[["cost 0", "cost 2"]])


def test_own_effort_is_called_effort_also_after_storage(explainer, advice):
    front = moc.ParetoSet.from_json(advice.front.to_json())
    assert f"effort {euros(advice.rows, ROW)[0]:,}" in repr(front)
    assert front.plot_tradeoff().get_xlabel() == "effort"
    assert "distance from the original" not in front.to_html()
    assert "own_effort" not in explainer.advise(ROW, TARGET).to_json()


def test_negative_efforts_stay_in_the_picture(explainer):
    rows, groups = DATA[2 * DATA.a + DATA.b < 25][:6], [0, 1] * 3
    shared = explainer.shared_actions(rows, TARGET, effort=refund, k=1)
    assert shared.plot_tradeoff().get_ylim()[0] <= shared.front.effort.min() < 0
    assert f"effort {shared.summary().effort.mean():,.0f}" in shared.plot().texts[0].get_text()
    batch = explainer.advise_many(rows, TARGET, effort=refund)
    table = batch.by_group(groups)
    assert (table.distance_low < table.distance).all()
    assert batch.plot_by_group(groups, "distance").get_xlim()[0] <= table.distance_low.min()
    batch[0].front.plot_parallel().figure.canvas.draw()


@pytest.mark.parametrize(("effort", "verb"), [(euros, "cost"), (refund, "save")])
def test_a_letter_gives_each_plans_cost(explainer, effort, verb):
    advice = moc.Advice.from_json(explainer.advise(ROW, TARGET, effort=effort).to_json())
    wanted = [f"{abs(amount):,}" for amount in effort(advice.rows, ROW)]
    for letter in (advice.to_text(cost="€{:,.0f}"), advice.to_html(cost=lambda n: f"€{n:,}")):
        assert re.findall(rf"This would {verb} €([\d,]+)\.", letter)[: len(advice)] == wanted
        assert "if you go no further than a plan asks" in letter
    assert not re.search("This would (cost|save)|amounts", advice.to_text() + advice.to_html())


def test_the_words_of_a_cost_are_the_users(advice):
    page = advice.to_html(cost="<i>{}", phrases={"cost": "Kosten: {amount}", "cost_of_range": ""})
    assert "Kosten: &lt;i&gt;" in page
    assert not re.search("This would (cost|save)|amounts", page)


def test_a_cost_that_cannot_be_shown_is_refused(explainer, advice):
    with pytest.raises(ValueError, match="Give advise a function as effort"):
        explainer.advise(ROW, TARGET).to_text(cost="€{}")
    with pytest.raises(TypeError, match="cost must be a pattern"):
        advice.to_text(cost=True)
    with pytest.raises(ValueError, match="cost cannot format"):
        advice.to_text(cost="euros")
