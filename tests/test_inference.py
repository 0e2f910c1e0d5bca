"""Categories and dummy groups that nobody declared."""

import itertools

import category_encoders
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from catboost import CatBoostClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
)

import moc

pytestmark = pytest.mark.core

rng = np.random.default_rng(0)
CODES = [10, 20, 70, 90]
DATA = pd.DataFrame({"pay": rng.integers(0, 50, 300), "region": rng.choice(CODES, 300)})
Y = (DATA.pay + 30 * (DATA.region == 70) > 35).astype(int)
SEARCH = moc.Search(max_evaluations=400)


def encoded(*steps, column="region"):
    prepare = make_column_transformer((make_pipeline(*steps), [column]), remainder=StandardScaler())
    return make_pipeline(prepare, LogisticRegression())


MODELS = {
    "one-hot": lambda: encoded(OneHotEncoder()),
    "imputed": lambda: encoded(SimpleImputer(), OrdinalEncoder()),
    "as text": lambda: encoded(FunctionTransformer(lambda d: d.astype(str)), OneHotEncoder()),
    "weight of evidence": lambda: make_pipeline(
        category_encoders.WOEEncoder(cols=["region"]), LogisticRegression()
    ),
    "reordered": lambda: make_pipeline(
        make_column_transformer((SimpleImputer(), ["region", "pay"])),
        encoded(OneHotEncoder(), column=0),
    ),
    "union": lambda: make_pipeline(make_union(encoded(OneHotEncoder())[0]), LogisticRegression()),
    "search": lambda: GridSearchCV(encoded(OneHotEncoder()), {}, cv=2),
    "calibrated": lambda: CalibratedClassifierCV(encoded(OneHotEncoder()), cv=2),
    "threshold": lambda: FixedThresholdClassifier(encoded(OneHotEncoder()), threshold=0.6),
    "vote": lambda: VotingClassifier([("a", encoded(OneHotEncoder()))], voting="soft"),
    "histogram": lambda: HistGradientBoostingClassifier(
        max_iter=9, categorical_features=["region"]
    ),
    "catboost": lambda: CatBoostClassifier(
        9, cat_features=["region"], verbose=0, allow_writing_files=False
    ),
    "xgboost": lambda: xgboost.XGBClassifier(
        n_estimators=9, feature_types=["q", "c"], enable_categorical=True
    ),
}


def kinds(*arguments, **options):
    return moc.Explainer(*arguments, **options).features.set_index("feature").kind.to_dict()


@pytest.mark.parametrize("name", MODELS)
def test_what_the_model_encodes_is_a_category(name):
    model = MODELS[name]().fit(DATA, Y)
    assert kinds(model, DATA) == {"pay": "integer", "region": "categorical"}
    front = moc.Explainer(model, DATA).explain([10, 20], 1, search=SEARCH)
    assert set(front.rows.region) <= set(CODES)
    assert model.predict(front.valid.rows).all()
    assert moc.ParetoSet.from_json(front.to_json()).to_text() == front.to_text()


def test_lightgbm_arrays_bins_and_overruling():
    table = lightgbm.Dataset(DATA.to_numpy(), Y, categorical_feature=[1])
    assert kinds(lightgbm.train({"verbose": -1}, table, 2), DATA.to_numpy())[1] == "categorical"
    bins = KBinsDiscretizer(2, encode="ordinal", strategy="uniform")
    assert kinds(encoded(bins, OneHotEncoder()).fit(DATA, Y), DATA)["region"] == "integer"
    model = encoded(OneHotEncoder()).fit(DATA, Y)
    assert "OneHotEncoder" in moc.Explainer(model, DATA).features.note[1]
    for declared in ({"categorical": []}, {"steps": {"region": 10}}):
        assert kinds(model, DATA, **declared)["region"] == "integer"
    assert kinds(model, DATA, ordinal={"region": CODES})["region"] == "ordinal"


LEVELS = pd.DataFrame(
    {
        "loan_type": rng.choice(["a", "b_c", "d"], 300),
        "loan_use": rng.choice(["car", "new home", "trip"], 300),
        "has_cat": rng.random(300) < 0.3,
        "has_dog": rng.random(300) < 0.3,
    }
)
DUMMIES = pd.get_dummies(LEVELS, dtype=int).assign(region=DATA.region)


@pytest.mark.parametrize("options", [{}, {"drop_first": True}, {"dummy_na": True, "dtype": float}])
def test_dummies_are_grouped_in_any_order_and_flags_are_not(options):
    table = pd.get_dummies(LEVELS, **options).sample(frac=1, axis=1, random_state=0)
    groups = dict.fromkeys(["loan_type", "loan_use"], "one-hot")
    assert kinds(len, table) == groups | {"has_cat": "boolean", "has_dog": "boolean"}
    assert list(kinds(len, table, one_hot={})) == list(table)


def test_dummies_without_names_are_grouped_as_neighbours():
    assert list(kinds(len, DUMMIES.to_numpy(float)).values()).count("one-hot") == 2


@pytest.mark.parametrize(
    ("rules", "keeps"),
    [
        ({"fixed": "loan_type_a"}, "loan_type_a == 1"),
        ({"fixed": "loan_type_d"}, "loan_type_d == 0"),
        ({"increase": "loan_type_a"}, "loan_type_a == 1"),
        ({"decrease": "loan_use_trip"}, "loan_use_trip == 0"),
        ({"levels": {"loan_type_d": 1}}, "loan_type_d == 1"),
        ({"ranges": {"loan_type_a": (0, 0)}}, "loan_type_a == 0"),
        (
            {"only": ["loan_type_a", "loan_type_d"]},
            "loan_type_b_c + region == 20 & loan_use_car == 1",
        ),
        ({"ranges": {"region": (30, 80)}}, "30 <= region <= 80"),
        ({"decrease": "region"}, "region <= 20"),
        ({"max_shift": {"region": 50}}, "region <= 70"),
    ],
)
def test_a_constraint_on_a_dummy_or_a_code_allows_just_the_rows_that_keep_it(rules, keeps):
    seen, table = [], DUMMIES.drop(columns=["has_cat", "has_dog"])
    record = FunctionTransformer(lambda d: seen.append(d) or d)
    model = make_pipeline(record, encoded(OneHotEncoder())).fit(table, Y)
    explainer, row = moc.Explainer(model, table), [1, 0, 0, 1, 0, 0, 20]
    seen.clear()
    never = moc.Probability(1, at_least=1)
    front = explainer.explain(row, never, constraints=moc.Constraints(**rules))
    assert front.status == "none_exists"
    one = np.eye(3, dtype=int).tolist()
    every = [(*a, *b, code) for a, b, code in itertools.product(one, one, CODES)]
    allowed = pd.DataFrame(every, columns=table.columns).query(keeps)
    tried = set(pd.concat(seen).itertuples(index=False, name=None))
    assert tried == {*allowed.itertuples(index=False, name=None), tuple(row)}


def test_a_dummy_can_be_named_wherever_a_feature_can():
    explainer = moc.Explainer(lambda d: d.loan_type_d, DUMMIES, weights={"loan_type_a": 2})
    rows, goal = DUMMIES[DUMMIES.loan_type_a == 1][:2], moc.Value(at_least=1)
    front = explainer.contest(rows[:1], goal, protected="loan_type_d")
    assert "loan_type had been D instead of a" in front.to_text(names={"loan_type_d": "D"})
    tried = explainer.what_if(rows[:1], {"loan_type_d": 1}, goal)
    assert tried.rows[["loan_type_a", "loan_type_d"]].to_numpy().tolist() == [[0, 1]]
    surprises = explainer.explain_many(rows, goal).surprises({"loan_type_d": "decrease"})
    assert surprises[["before", "after"]].to_numpy().tolist() == [[0, 1]] * 2
    advice = explainer.advise(rows[:1], goal, constraints=moc.Constraints(fixed="loan_type_d"))
    assert "without this constraint: loan_type_d is fixed" in " ".join(repr(advice).split())
    assert "loan type" in advice.to_text()


def test_a_batch_that_began_without_inference_resumes(tmp_path):
    def many(folder, **options):
        explainer = moc.Explainer(lambda d: d.loan_type_d, DUMMIES, **options)
        batch = explainer.explain_many(DUMMIES[:3], moc.Value(at_least=1), checkpoint=folder)
        return [front.to_json() for front in batch]

    assert many(tmp_path / "old", one_hot={}) == many(tmp_path / "old")
    assert many(tmp_path / "new") == many(tmp_path / "new") != many(tmp_path / "old")


@pytest.mark.parametrize("flags", [[], ["loan_insured"], ["loan_a", "loan_z"]])
def test_a_group_is_found_among_others_with_its_prefix(flags):
    table = LEVELS[["loan_type", "loan_use"]].rename(columns={"loan_type": "loan"})
    table = pd.get_dummies(table.replace({"a": "0", "b_c": "b"}), drop_first=True)
    table[flags] = LEVELS[["has_cat", "has_dog"][: len(flags)]].to_numpy()
    expected = dict.fromkeys(["loan", "loan_use"], "one-hot") | dict.fromkeys(flags, "boolean")
    assert kinds(len, table.sort_index(axis=1)) == expected


def test_dummies_that_are_encoded_again_are_still_one_feature():
    prepare = make_column_transformer((OneHotEncoder(), list(DUMMIES)))
    model = make_pipeline(prepare, LogisticRegression()).fit(DUMMIES, Y)
    assert kinds(model, DUMMIES)["loan_type"] == "one-hot"


def test_a_row_with_two_dummies_on_is_explained_as_it_is():
    row = DUMMIES[DUMMIES.loan_type_a == 1][:1].assign(loan_type_b_c=1, has_cat=False)
    explainer = moc.Explainer(lambda d: d.loan_type_d + d.has_cat, DUMMIES)
    for ask in (explainer.explain, explainer.advise):
        for fixed, dummies in (("loan_type", [1, 1, 0]), ("has_cat", [0, 0, 1])):
            answer = ask(row, moc.Value(at_least=1), constraints=moc.Constraints(fixed=fixed))
            assert answer.valid.rows.filter(like="loan_type").iloc[0].tolist() == dummies
        assert "a = 1, loan type b c = 1" in answer.to_text().replace("_", " ")
        assert type(answer).from_json(answer.to_json()).to_html() == answer.to_html()


def test_weights_on_dummies_count_in_any_order():
    def distances(**weights):
        explainer = moc.Explainer(lambda d: d.loan_type_d, DUMMIES, weights=weights)
        front = explainer.explain(DUMMIES[DUMMIES.loan_type_a == 1][:1], moc.Value(at_least=1))
        return front.valid.objectives.distance.min()

    assert distances(loan_type_a=4, loan_type_d=2) == distances(loan_type_d=2, loan_type_a=4) == 0.5


@pytest.mark.parametrize(("harder", "code"), [("up", 10), ("down", 70)])
def test_effort_on_a_code_can_have_a_direction(harder, code):
    model = encoded(OneHotEncoder()).fit(DATA, DATA.region.isin([10, 70]))
    advice = moc.Explainer(model, DATA).advise([10, 20], True, effort={"region": {harder: 9}})
    assert advice.rows.region[0] == code


def test_a_level_that_the_model_cannot_score_is_named():
    def strict(frame):
        return frame.pay + frame.region.astype(object).map(dict.fromkeys(CODES, 0))

    explainer = moc.Explainer(strict, DATA.astype({"region": "category"}))
    with pytest.raises(ValueError, match=r"'region' .* without the level 21.* The model failed"):
        explainer.explain([10, 21], moc.Value(at_least=20))


@pytest.mark.parametrize("kind", [int, str])
def test_a_level_of_the_data_that_the_encoder_does_not_know_is_never_proposed(kind):
    data, is_known = DATA.astype({"region": kind}), DATA.region != 90
    explainer = moc.Explainer(encoded(OneHotEncoder()).fit(data[is_known], Y[is_known]), data)
    assert f"does not know {kind(90)!r}" in explainer.features.note[1]
    for ask in (explainer.explain, explainer.advise):
        answer = ask([10, kind(20)], 1)
        assert answer.status == "found"
        assert kind(90) not in set(answer.rows.region)


def test_a_code_is_told_from_a_column_with_the_same_values():
    data = DATA.assign(copy=DATA.region)
    found = kinds(encoded(SimpleImputer(), OneHotEncoder()).fit(data, Y), data)
    assert found == {"pay": "integer", "region": "categorical", "copy": "integer"}
