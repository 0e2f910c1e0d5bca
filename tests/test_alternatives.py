"""The page's alternatives and the choice of plans, against brute force and the model itself."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer
from sklearn.tree import DecisionTreeRegressor

import moc
from moc.models.predictor import Predictor
from tests.tables import Spy

pytestmark = pytest.mark.core

DATA = pd.DataFrame(np.random.default_rng(0).integers(0, 101, (900, 4)), columns=list("abcd"))
ROW, TARGET = dict.fromkeys("abcd", 30), moc.Value(at_least=300)


def score(d):
    return 3 * d.a + 2 * d.b + d.c + d.d / 2


def alternatives(advice):
    found, original = advice._plans.alternatives, advice._whole.original
    return original.decoder().decode(found.matrix(original.x))


@pytest.mark.parametrize("is_read", [True, False])
def test_the_rest_is_near_the_least_for_any_stop_of_any_number(is_read):
    model = LinearRegression().fit(DATA, score(DATA) + 0.25)
    advice = moc.Explainer(model, DATA, read_model=is_read).advise(ROW, TARGET)
    rows, excess = alternatives(advice), []
    assert (model.predict(rows) >= 300).all()
    for limited, free in permutations("ab"):
        for stop in advice._plans.alternatives.stops["abcd".index(limited)]:
            fitting = rows[(rows[limited] <= stop) & (rows.c == 30) & (rows.d == 30)]
            line = pd.DataFrame([ROW | {limited: stop, free: value} for value in range(30, 101)])
            least = line[free][model.predict(line) >= 300].min()
            assert bool(len(fitting)) == (least <= 100)
            excess += [fitting[free].min() - least] * bool(len(fitting))
    assert max(excess) <= 10
    assert np.mean(excess) < 4


@pytest.mark.parametrize("has_a_peak", [False, True])
def test_on_linear_terms_every_answer_is_open_unless_a_term_turns_back(has_a_peak):
    peak = has_a_peak * (DATA.a - 70).clip(0) * 12
    model = make_pipeline(KBinsDiscretizer(10, strategy="uniform"), LinearRegression())
    model = model if has_a_peak else LinearRegression()
    advice = moc.Explainer(model.fit(DATA, score(DATA) - peak), DATA).advise(ROW, TARGET)
    found, rows = advice._plans.alternatives, alternatives(advice)
    is_open = found.spread(found.is_open)
    assert is_open.any()
    assert (model.predict(rows.mask(is_open, 100)) >= 300).all()
    assert has_a_peak or (is_open == ((rows > 30) & (rows < 100))).all(axis=None)


def test_there_is_an_alternative_wherever_advise_has_a_plan_for_what_is_left(loans):
    model, data, rejected = loans
    explainer, free, n_left = moc.Explainer(model, data), ["Amount", "Time", "Job", "Income"], 0
    for i in range(5):
        row = rejected.dropna().iloc[[i]]
        advice = explainer.advise(row, "good", constraints=moc.Constraints(only=free))
        if not len(advice):
            continue
        is_changed = alternatives(advice)[free].ne(row[free].iloc[0])
        for fixed in (*combinations(free, 1), *combinations(free, 2)):
            rules = moc.Constraints(only=[name for name in free if name not in fixed])
            if len(explainer.advise(row, "good", constraints=rules)):
                n_left += 1
                assert not is_changed[list(fixed)].any(axis=1).all()
    assert n_left > 10


@pytest.mark.parametrize(
    ("rules", "holds"),
    [
        ({"max_changes": 2, "fixed": "b"}, lambda d: (d.b == 30) & ((d != 30).sum(axis=1) <= 2)),
        ({"ranges": {"d": (50, 60)}}, lambda d: d.d.between(50, 60)),
        ({"max_shift": {"a": 20}}, lambda d: d.a <= 50),
        ({"require": lambda d: d.a <= d.b}, lambda d: d.a <= d.b),
        ({"linear": moc.Linear(["a", "b"], at_most=95)}, lambda d: d.a + d.b <= 95),
    ],
)
def test_alternatives_keep_the_constraints_and_the_budget(rules, holds):
    spy, search = Spy(score), moc.Search(max_evaluations=2500)
    explainer = moc.Explainer(spy, DATA)
    explainer.advise(ROW, TARGET)  # The first call also scores the data.
    spy.seen.clear()
    advice = explainer.advise(ROW, TARGET, constraints=moc.Constraints(**rules), search=search)
    rows = alternatives(advice)
    assert len(rows) > len(advice) + 5
    assert holds(rows).all()
    assert (score(rows) >= 300).all()
    assert sum(map(len, spy.seen)) <= 2500


def test_the_strategies_that_were_found_serve_when_the_budget_is_spent():
    advice = moc.Explainer(lambda d: d.max(axis=1), DATA).advise(
        ROW, moc.Value(at_least=60), k=1, search=moc.Search(max_evaluations=400)
    )
    is_changed = alternatives(advice) != 30
    for one in advice.front.strategies():
        others = list(set("abcd") - set(one.changes().feature))
        assert not is_changed[others].any(axis=1).all()
    assert len(is_changed) > 1


def test_a_row_on_the_edge_that_no_feature_moves_has_just_its_plan():
    rules = moc.Constraints(ranges={"a": (50, 60)})
    advice = moc.Explainer(lambda d: 0 * d.a + 300, DATA).advise(ROW, TARGET, constraints=rules)
    assert alternatives(advice).equals(advice.rows)


def test_the_model_itself_scores_each_alternative_of_a_model_that_is_read(monkeypatch):
    model, seen = (
        DecisionTreeRegressor(min_samples_leaf=5, random_state=0).fit(DATA, score(DATA)),
        [],
    )
    explainer, call = moc.Explainer(model, DATA), Predictor.score

    def spied(self, target, table, is_final=True):
        seen.extend([table] * is_final)
        return call(self, target, table, is_final)

    monkeypatch.setattr(Predictor, "score", spied)
    advice = explainer.advise(ROW, TARGET)
    assert advice._whole.was_read
    rows = alternatives(advice)
    assert len(rows.merge(pd.concat(seen).drop_duplicates())) == len(rows) > len(advice)


def test_a_checkpoint_is_refused_if_only_an_alternative_no_longer_passes(tmp_path):
    rows = pd.DataFrame([ROW])
    (advice,) = moc.Explainer(score, DATA).advise_many(rows, TARGET, checkpoint=tmp_path)
    others = pd.concat([advice.front.rows, advice.front.rows, alternatives(advice)])
    lost = others.drop_duplicates(keep=False).iloc[-1]
    explainer = moc.Explainer(lambda d: score(d) - 200 * (d == lost).all(axis=1), DATA)
    with pytest.raises(ValueError, match="model"):
        explainer.advise_many(rows, TARGET, checkpoint=tmp_path)


def test_no_plan_is_another_with_a_needless_step_or_a_token_change(loans):
    model, data, rejected = loans
    batch = moc.Explainer(model, data).advise_many(rejected.dropna()[:15], "good", k=5)
    assert np.mean([len(advice) for advice in batch]) > 3
    for advice in batch:
        plans = [
            {
                move.feature: 1 if isinstance(move.after, str) else abs(move.after - move.before)
                for move in one.changes().itertuples()
            }
            for one in advice
        ]
        for one, other in permutations(plans, 2):
            assert any(other.get(name, 0) <= 0.7 * size for name, size in one.items())


def test_plans_that_differ_only_in_a_tiny_step_are_one_plan():
    def model(d):
        return 1.0 * ((d.a >= 80) & (d[["b", "c", "d"]].max(axis=1) >= 32))

    assert len(moc.Explainer(model, DATA).advise(ROW, moc.Value(at_least=1), caution=0)) == 1
