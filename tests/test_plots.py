import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import moc
from tests.tables import KINDS, QUICK, make_table, wiggly_score

PLOTS = ["plot_tradeoff", "plot_parallel", "plot_changes", "plot_convergence"]


def points(ax, label):
    (collection,) = [c for c in ax.collections if c.get_label() == label]
    return np.asarray(collection.get_offsets())


def test_tradeoff_tells_valid_rows_misses_and_picks_apart(loan_front):
    ax = loan_front.plot_tradeoff("distance", "data_distance")
    objectives, columns = loan_front.objectives, ["distance", "data_distance"]
    np.testing.assert_array_equal(
        points(ax, "valid"), objectives[objectives.target_gap == 0][columns]
    )
    np.testing.assert_array_equal(
        points(ax, "near miss"), objectives[objectives.target_gap > 0][columns]
    )
    np.testing.assert_array_equal(points(ax, "pick"), loan_front.select(3).objectives[columns])
    assert loan_front.plot_tradeoff(all_pairs=True).shape == (2, 3)


def test_a_pick_has_the_colour_that_the_legend_gives_its_number_of_changes():
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 20, (200, 3)), columns=list("abc"))
    explainer, target = moc.Explainer(lambda d: d.sum(axis=1), data), moc.Value(at_least=3)
    shown, picks = (
        explainer.what_if(data[:1] * 0, changes, target)
        for changes in ([{"a": 3}, {"a": 1, "b": 1, "c": 1}], {"a": 2, "b": 2})
    )
    ax = shown.plot_tradeoff(picks=picks)
    legend = {each.get_label(): each for each in ax.get_legend().legend_handles}
    (pick,) = [each for each in ax.collections if each.zorder == 3 and len(each.get_facecolor())]
    assert tuple(pick.get_facecolor()[0]) == legend["2 changes"].get_facecolor()


def test_changes_shows_each_features_share(loan_front):
    strategies = loan_front.strategies()
    ax = strategies.plot_changes()
    totals = np.sum([[bar.get_width() for bar in bars] for bars in ax.containers], axis=0)
    drawn = dict(zip([label.get_text() for label in ax.get_yticklabels()], totals, strict=True))
    assert drawn == pytest.approx(
        (strategies.changes().feature.value_counts() / len(strategies)).to_dict()
    )


def test_the_surface_is_the_models_own():
    data = pd.DataFrame({"a": [0, 1, 2, 3], "b": list("xyzz"), "c": [0, 1, 2, 9]})
    explainer = moc.Explainer(lambda d: d.a + 10 * (d.b == "y") + d.c, data)
    front = explainer.explain({"a": 0, "b": "x", "c": 1}, moc.Value(at_least=12))
    mesh = explainer.plot_surface(front, "a", "b").collections[0]
    assert mesh.get_array().tolist() == [[1, 2, 3, 4], [11, 12, 13, 14], [1, 2, 3, 4]]


def test_the_surface_holds_both_axes_and_lets_the_rest_follow():
    data = pd.DataFrame({"a": [0, 1, 2], "b": [0, 1, 2], "c": [0, 1, 2]})
    causal = moc.Causal({"b": ["a"], "c": ["b"]}, {"b": lambda d: d.a, "c": lambda d: d.b})
    explainer = moc.Explainer(lambda d: 100 * d.a + 10 * d.b + d.c, data, causal=causal)
    front = explainer.explain({"a": 0, "b": 0, "c": 0}, moc.Value(at_least=100))
    mesh = explainer.plot_surface(front, "a", "b").collections[0]
    assert mesh.get_array().tolist() == [[0, 100, 200], [11, 111, 211], [22, 122, 222]]


@pytest.mark.parametrize(
    ("offset", "rules"),
    [(1, {}), (-1, {}), (99, {}), (1, {"only": []})],
    ids=["found", "already met", "out of reach", "empty"],
)
@pytest.mark.core
def test_every_plot_draws_awkward_names_on_the_given_axes(offset, rules):
    names = [rf"_$\nosuch{{{kind}$ " + "long " * 30 + kind for kind in KINDS]
    table = make_table(KINDS).set_axis(names, axis=1)
    table[names[-2]] = table[names[-2]].cat.rename_categories(["$a^$", "_b", "c"])
    row, explainer = table[-1:], moc.Explainer(wiggly_score, table[:-1])
    target = moc.Value(at_least=wiggly_score(row)[0] + offset)
    front = explainer.explain(row, target, constraints=moc.Constraints(**rules), search=QUICK)
    style = dict(plt.rcParams)

    figure, axes = plt.subplots(4, 2, figsize=(16, 16))
    for name, ax in zip(PLOTS, axes.flat, strict=False):
        assert getattr(front, name)(ax=ax) is ax
    for (i, j), ax in zip([(0, 1), (-2, 2), (-1, -3), (6, 7)], axes.flat[4:], strict=True):
        assert explainer.plot_surface(front, names[i], names[j], ax=ax) is ax
    figure.canvas.draw()  # a name that was read as a formula would raise here
    assert max(len(label.get_text()) for ax in axes.flat for label in ax.get_yticklabels()) < 45
    assert dict(plt.rcParams) == style


def test_long_names_that_differ_in_the_middle_stay_apart():
    names = [f"balance_of_all_accounts_in_the_last_{n}_months_before_applying" for n in (3, 6)]
    data = pd.DataFrame([[0, 0], [9, 9]], columns=names)
    front = moc.Explainer(lambda d: d.sum(axis=1), data).explain([0, 0], moc.Value(at_least=5))
    labels = sorted(label.get_text() for label in front.plot_changes().get_yticklabels())
    assert ["_3_" in labels[0], "_6_" in labels[1]] == [True, True]
