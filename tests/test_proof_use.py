"""What a proof refuses, what it says, and where it goes: batches, files and the command line."""

import itertools
import json

import joblib
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMRegressor
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import moc
from moc import cli
from moc.common import limits
from moc.exact import branch_and_bound, prover

pytestmark = pytest.mark.core

EXACT = moc.Search(max_evaluations=200, exact=True)
DATA = pd.DataFrame(np.random.default_rng(0).integers(0, 101, (400, 3)), columns=list("abc"))
SCORE = DATA.a + DATA.b / 2 + DATA.c / 4
ROW, HIGH = {"a": 10, "b": 10, "c": 10}, moc.Value(at_least=100.1)
LINEAR = LinearRegression().fit(DATA, SCORE)


def behind(*steps):
    return make_pipeline(*steps, LinearRegression()).fit(DATA, SCORE)


def bonus_in_a_corner(table):
    return table.assign(c=table.c + 900 * ((table.a > 96) & (table.b < 3)))


def bonus_for_one_person(table):
    return table.assign(c=table.c + 900 * table.eq(DATA.iloc[7]).all(axis=1))


class Stricter(LinearRegression):
    def predict(self, X):
        return super().predict(X) - 5


@pytest.mark.filterwarnings("ignore:.*gblinear. is deprecated")
@pytest.mark.parametrize(
    ("model", "name"),
    [
        (lambda: LINEAR.predict, "a function"),
        (lambda: [LINEAR, KNeighborsRegressor().fit(DATA, SCORE)], "KNeighborsRegressor"),
        (lambda: Stricter().fit(DATA, SCORE), "Stricter"),
        (lambda: behind(StandardScaler(), PCA()), "the step 'PCA' does not"),
        (lambda: behind(PolynomialFeatures()), "PolynomialFeatures"),
        (lambda: behind(FunctionTransformer(bonus_in_a_corner)), "bonus_in_a_corner"),
        (lambda: behind(FunctionTransformer(bonus_for_one_person)), "bonus_for_one_person"),
        (lambda: GradientBoostingRegressor(init=LinearRegression()).fit(DATA, SCORE), "init"),
        (lambda: XGBRegressor(booster="gblinear").fit(DATA, SCORE), "gblinear"),
        (lambda: LGBMRegressor(linear_tree=True, verbose=-1).fit(DATA, SCORE), "linear_tree"),
    ],
)
def test_a_model_that_cannot_be_read_is_refused_by_name_before_any_row(model, name):
    explainer = moc.Explainer(model(), DATA)
    with pytest.raises(ValueError, match=f"cannot prove this: .*{name}.* without exact"):
        explainer.explain_many(DATA[:0], HIGH, search=EXACT)
    assert explainer.explain(ROW, HIGH, search=moc.Search(max_evaluations=300)).status == "found"


@pytest.mark.parametrize(
    ("options", "rules", "name"),
    [
        ({}, {"require": {"a is the least": lambda d: d.a <= d.b}}, "rule 'a is the least'"),
        ({}, {"together": [("a", "b")]}, r"together ties \['a', 'b'\]"),
        ({"causal": moc.Causal({"b": "a"}, {"b": lambda d: d.a})}, {}, "equation for 'b'"),
    ],
)
def test_what_ties_features_together_is_refused_by_name(options, rules, name):
    explainer = moc.Explainer(LINEAR, DATA, **options)
    with pytest.raises(ValueError, match=name):
        explainer.explain(ROW, HIGH, constraints=moc.Constraints(**rules), search=EXACT)


def test_other_mistakes_are_named():
    with pytest.raises(TypeError, match="exact must be True or False"):
        moc.Search(exact="yes")
    with pytest.raises(ValueError, match="Advice is not proved"):
        moc.Explainer(LINEAR, DATA).advise(ROW, HIGH, search=EXACT)
    model = CatBoostClassifier(5, cat_features=["c"], verbose=0, allow_writing_files=False)
    with pytest.raises(ValueError, match="only with numeric features"):
        moc.Explainer(model.fit(DATA, SCORE > 90), DATA).explain(ROW, True, search=EXACT)


def test_a_model_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "READ_CELLS", 100)
    explainer = moc.Explainer(DecisionTreeRegressor().fit(DATA, SCORE), DATA)
    with pytest.raises(ValueError, match="above the limit of 100"):
        explainer.explain(ROW, HIGH, search=EXACT)


def test_a_reading_that_differs_from_the_model_proves_nothing():
    altered = LinearRegression().fit(DATA, SCORE)
    altered.predict = lambda X: LINEAR.predict(X) + 50 * (X.b.to_numpy() > 90)
    rooted = LGBMRegressor(reg_sqrt=True, n_estimators=20, verbose=-1).fit(DATA, SCORE)
    for model in (altered, rooted):
        with pytest.raises(ValueError, match="differs from its own answer"):
            moc.Explainer(model, DATA).explain(ROW, HIGH, search=EXACT)


def test_a_model_that_was_refitted_is_read_again():
    model = LinearRegression().fit(DATA, SCORE)
    explainer = moc.Explainer(model, DATA)
    assert explainer.explain(ROW, HIGH, search=EXACT).status == "found"
    model.fit(DATA, SCORE / 2)
    assert explainer.explain(ROW, HIGH, search=EXACT).status == "none_exists"


def test_no_recourse_is_proved_with_all_that_it_rests_on(capfd):
    rules = moc.Constraints(max_shift={"a": 5})
    explainer = moc.Explainer(behind(FunctionTransformer(lambda d: d / 2)), DATA)
    assert explainer.explain(ROW, HIGH, constraints=rules).status == "none_found"
    front = explainer.explain(ROW, HIGH, constraints=rules, search=EXACT)
    assert front.status == "none_exists"
    assert np.isinf(front.proof[["distance", "lower_bound"]]).all(axis=None)
    lines = front.to_text().split("\n")
    assert lines[0] == "No allowed change exists that makes the prediction at least 100.1."
    assert "Values allowed: a from 5 to 15 in steps of 1; b from 1 to 100 in steps" in lines[4]
    assert lines[-2:] == [
        "This is proved for all the values allowed.",
        "The proof assumes what trials showed of the step FunctionTransformer(<lambda>): that it "
        "treats each column alone.",
    ]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("cap", "lines"), [(None, [1, 2, 3]), (2, [1, 2]), (9, [1, 2, 3, 9])])
def test_the_last_line_has_the_questions_cap(cap, lines):
    explainer, rules = moc.Explainer(LINEAR, DATA), moc.Constraints(max_changes=cap)
    assert (
        explainer.explain(ROW, HIGH, constraints=rules, search=EXACT).proof.max_changes.tolist()
        == lines
    )


def test_a_row_that_meets_the_target_and_a_small_space_need_no_solver():
    explainer, rules = moc.Explainer(LINEAR, DATA), moc.Constraints(only="a")
    met = explainer.explain(ROW, moc.Value(at_least=0), search=EXACT).proof
    assert not met[["distance", "lower_bound"]].any(axis=None)
    small = explainer.explain(ROW, HIGH, constraints=rules, search=moc.Search(exact=True)).proof
    np.testing.assert_allclose(small[["distance", "lower_bound"]], 83 / 100 / 3)
    assert explainer.explain(ROW, HIGH).proof is None


@pytest.fixture(scope="module")
def forest():
    model = RandomForestClassifier(20, random_state=0).fit(DATA, SCORE > 100)
    explainer = moc.Explainer(model, DATA)
    return explainer, explainer.explain(ROW, True, search=EXACT)


def test_out_of_time_the_gap_is_honest(forest, monkeypatch):
    """The clock runs out after one branch, except within a small radius."""
    explainer, whole = forest
    solve = branch_and_bound.BranchAndBound.solve

    def hurried(self, inequalities, error_sign, seconds):
        is_small = self._subproblem.radius < 0.55 * whole.proof.distance.min()
        return solve(self, inequalities, error_sign, seconds if is_small else 0)

    monkeypatch.setattr(branch_and_bound.BranchAndBound, "solve", hurried)
    front = explainer.explain(ROW, True, search=EXACT)
    assert front.proof.lower_bound.between(0.01, whole.proof.distance.min() * 0.55).all()
    assert (front.proof.distance >= whole.proof.distance).all()
    assert "Not proved: an answer up to" in repr(front)
    assert "Proved: for each number of changes" in repr(whole)


@pytest.mark.parametrize(
    "search", [{"time_limit": 1e-6}, *({"max_evaluations": n} for n in (1, 3, 9))]
)
def test_no_budget_gives_a_false_bound(forest, search):
    explainer, whole = forest
    front = explainer.explain(ROW, True, search=moc.Search(exact=True, **search))
    assert (front.proof.lower_bound <= whole.proof.distance).all()
    assert front.history.evaluations.max() <= search.get("max_evaluations", np.inf)
    assert front.status == "found" or "This is no proof." in front.to_text()


def test_a_solver_that_overlooks_a_valid_row_is_not_believed(forest, monkeypatch):
    monkeypatch.setattr(
        prover.BranchAndBound, "solve", lambda *_: branch_and_bound.Solution(np.inf, True)
    )
    assert not forest[0].explain(ROW, True, search=EXACT).proof.lower_bound.iloc[-1]


def test_a_proof_is_stored_and_other_results_are_stored_as_before(forest):
    explainer, whole = forest
    restored = moc.ParetoSet.from_json(whole.to_json())
    pd.testing.assert_frame_equal(restored.proof, whole.proof)
    assert (repr(restored), restored.to_json()) == (repr(whole), whole.to_json())
    plain = json.loads(explainer.explain(ROW, True).to_json())
    assert "proof" not in plain
    assert list(plain["search"]) == ["max_evaluations", "population", "time_limit"]


def test_a_batch_counts_who_has_no_recourse(tmp_path):
    rows, explainer = DATA[:8], moc.Explainer(LINEAR, DATA)
    asked = {"constraints": moc.Constraints(fixed="a"), "search": EXACT}
    target = moc.Value(at_least=120.1)
    batch = explainer.explain_many(rows, target, checkpoint=tmp_path, n_jobs=2, **asked)
    is_stuck = rows.a + 75 < 120.1
    assert batch.summary().status.eq("none_exists").equals(is_stuck)
    assert np.isinf(batch.summary().lower_bound).equals(is_stuck)
    groups = rows.b > 50
    assert batch.by_group(groups).n_none_exists.tolist() == is_stuck.groupby(groups).sum().tolist()
    resumed = explainer.explain_many(rows, target, checkpoint=tmp_path, **asked)
    for i in range(3):
        alone = explainer.explain(rows.iloc[[i]], target, **asked)
        assert batch[i].to_json() == resumed[i].to_json() == alone.to_json()
    asked["search"] = moc.Search(max_evaluations=200)
    with pytest.raises(ValueError, match="search"):
        explainer.explain_many(rows, target, checkpoint=tmp_path, **asked)


def test_the_command_line_writes_the_proofs(tmp_path, capsys):
    joblib.dump(LogisticRegression().fit(DATA, SCORE > 120), tmp_path / "model.joblib")
    DATA.to_csv(tmp_path / "data.csv", index=False)
    pd.DataFrame([ROW, ROW | {"a": 90}]).to_csv(tmp_path / "rows.csv", index=False)
    files = {"model": "model.joblib", "data": "data.csv", "rows": "rows.csv", "out": "out"}
    flags = itertools.chain(*([f"--{k}", str(tmp_path / name)] for k, name in files.items()))
    question = "--target True --fixed a --exact --time-limit 99 --quiet"
    assert cli.main(["explain", *flags, *question.split()]) == 0
    assert "1 none_exists" in capsys.readouterr().out
    proof = pd.read_csv(tmp_path / "out/proof.csv")
    assert proof.row.tolist() == [1, 1, 1, 2, 2, 2]
    assert np.isinf(proof.lower_bound).tolist() == [True] * 3 + [False] * 3
    assert "This is proved" in pd.read_csv(tmp_path / "out/summary.csv").note[0]


def test_the_plain_search_finds_an_answer_that_needs_two_small_moves_at_once():
    data = pd.DataFrame(itertools.product([0, 4990, 5000, 5010, 5020, 10**6], repeat=2))
    score = data.eq(5010).all(axis=1) | data.eq(10**6).all(axis=1)
    model = DecisionTreeRegressor(random_state=0).fit(data.to_numpy(), score)
    row, target = np.array([4990, 4990]), moc.Value(at_least=1)
    front = moc.Explainer(model, data.to_numpy()).explain(row, target)
    assert front.valid.rows.iloc[0].tolist() == [5006, 5006]
