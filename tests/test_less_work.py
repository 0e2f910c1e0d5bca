"""What makes a search quick, counted in calls and rows, and what must not suffer from it."""

import gc

import numpy as np
import pandas as pd
import pytest
from scipy.stats import percentileofscore
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import moc
from moc.common.jit import kernel
from moc.data.percentiles import Percentiles
from moc.models import predictor
from moc.models.compiled import bin_table
from moc.recourse.chance import Chance

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.integers(0, 101, (600, 4)), columns=list("abcd"))
LABELS = DATA @ [1, 1, 0.5, 0.2] + RNG.normal(0, 15, len(DATA)) > 150


@pytest.fixture(scope="module", params=[LogisticRegression, HistGradientBoostingClassifier])
def rejections(request):
    model = make_pipeline(StandardScaler(), request.param()).fit(DATA, LABELS)
    return moc.Explainer(model, DATA), DATA[~model.predict(DATA)][:10]


def test_advice_in_a_batch_shares_its_calls_to_the_refits(rejections, monkeypatch):
    (explainer, rows), calls, rate = rejections, [], Chance.of
    monkeypatch.setattr(Chance, "of", lambda *given: calls.append(1) or rate(*given))
    alone = [explainer.advise(rows.iloc[[i]], True).to_json() for i in range(len(rows))]
    n_alone = len(calls)
    batch = explainer.advise_many(rows, moc.PerRow([True] * len(rows)))
    assert [advice.to_json() for advice in batch] == alone
    assert 0 < len(calls) - n_alone < n_alone / 2


def test_a_row_on_which_the_refits_raise_fails_alone(rejections, monkeypatch):
    (explainer, rows), rate = rejections, Chance.of

    def choosy(chance, table, *rest):
        if table.eq(rows.iloc[3]).all(axis=1).any():
            raise ValueError("not this one")
        return rate(chance, table, *rest)

    monkeypatch.setattr(Chance, "of", choosy)
    statuses = explainer.advise_many(rows, True).summary().status
    assert (statuses == "failed").tolist() == [i == 3 for i in range(len(rows))]


def test_a_larger_budget_gives_a_denser_front(rejections):
    explainer, rows = rejections
    usual, dense = (
        explainer.explain_many(rows[:4] + 1, True, search=moc.Search(max_evaluations=n))
        for n in (4000, 12_000)
    )
    assert all(front.history.evaluations.max() < 3000 for front in usual)
    assert sum(map(len, dense)) > sum(map(len, usual))


@pytest.mark.parametrize("seed", range(8))
def test_a_second_strategy_is_tight_in_both_its_numbers(seed):
    explainer = moc.Explainer(lambda d: np.maximum(d.a, np.minimum(d.b, d.c)), DATA[list("abc")])
    front = explainer.explain(dict.fromkeys("abc", 50), moc.Value(at_least=60), random_state=seed)
    assert front.strategies().rows.to_numpy().tolist() == [[60, 50, 50], [50, 60, 60]]


def test_the_closest_row_for_a_probability_among_three_classes_is_still_sought():
    grades = pd.cut(DATA.a + DATA.b + DATA.c, [-1, 120, 180, 300], labels=False)
    data = DATA[list("abc")] // 3
    model = RandomForestClassifier(20, min_samples_leaf=8, random_state=0).fit(data, grades)
    every = pd.MultiIndex.from_product([range(34)] * 3, names=list("abc")).to_frame(index=False)
    valid = every[model.predict_proba(every)[:, 1] >= 0.7]
    rows = data[model.predict_proba(data)[:, 1] < 0.3][:12]
    found = moc.Explainer(model, data).explain_many(rows, moc.Probability(1, at_least=0.7))
    least = [abs(valid - row).sum(axis=1).min() / 99 for _, row in rows.iterrows()]
    assert (found.summary().distance / least).mean() < 1.05


def test_a_wide_table_is_read_a_few_rows_at_a_time(monkeypatch):
    monkeypatch.setattr(predictor, "_QUICKLY_BINNED", 1000)
    monkeypatch.setattr(bin_table, "_CELLS_AT_ONCE", 1000)
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"n": rng.integers(0, 3000, 900), "kind": rng.choice(list("uvwxyz"), 900)})
    prepare = make_column_transformer((OneHotEncoder(), ["kind"]), (StandardScaler(), ["n"]))
    model = make_pipeline(prepare.set_params(sparse_threshold=0), HistGradientBoostingRegressor())
    model.fit(data, data.n + 500 * (data.kind == "z"))
    explainer, row = moc.Explainer(model, data), {"n": 100, "kind": "u"}
    rules = moc.Constraints(only="n")
    front = explainer.explain(row, moc.Value(at_least=2500), constraints=rules)

    every = pd.DataFrame({"n": np.arange(100, data.n.max() + 1), "kind": "u"})
    assert front.was_read
    assert front.rows.n[0] == every.n[model.predict(every) >= 2500].min()


def test_percentiles_are_mean_ranks_for_all_features_at_once():
    sample, values = RNG.integers(0, 9, (80, 3)) * 1.0, np.arange(-1, 10, 0.5)
    shares = Percentiles(sample).of(np.arange(3), values[:, None])
    for column, own in zip(sample.T, shares.T, strict=True):
        np.testing.assert_allclose(100 * own, percentileofscore(column, values, kind="mean"))


@pytest.mark.parametrize("is_on", [True, False])
def test_compiling_leaves_the_garbage_collector_as_it_was(is_on):
    namespace = {}
    exec("def double(x): return 2 * x", namespace)  # It has no file, so it is never cached.
    (gc.enable if is_on else gc.disable)()
    try:
        assert kernel(namespace["double"])(2) == 4
        assert gc.isenabled() == is_on
    finally:
        gc.enable()


def test_a_strategy_that_turns_up_late_is_tightened_too():
    X, y = moc.datasets.load_credit()
    model = HistGradientBoostingClassifier(max_depth=3).fit(X[:4000], y[:4000])
    rules = moc.Constraints(only=["Amount", "Time", "Job", "Income", "Expenses"], max_changes=3)
    picks = moc.Explainer(model, X[:4000]).explain(X.loc[4101], "good", constraints=rules).select(3)
    every = X.loc[[4101] * 800].assign(Amount=np.arange(100, 900))
    alone = picks.rows.Amount[picks.objectives.n_changes == 1]
    assert alone.min() == every.Amount[model.predict(every) == "good"].max()
