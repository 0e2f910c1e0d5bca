"""Explainers that hold no records: on prototypes, and on a dict of ranges and levels."""

import json
import pickle
import struct
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import moc
from moc.data.prototypes import groups_of
from tests.tables import KINDS, QUICK, Spy, make_table, wiggly_score

STORED = Path(__file__).parent / "stored" / "prototypes-1.json"
LAYOUT = {"age": (18, 90), "rate": (0.0, 1.0), "job": ["a", "b"], "term": [12, 24, 36]}
ROW = {"age": 30, "rate": 0.5, "job": "a", "term": 12}


def score(d):
    return d.age + 10 * d.rate + 20 * (d.job == "b") + d.term


def features(data, model=len, **options):
    return moc.Explainer(model, data, **options).features


def within_reach(table, n=10, codes=()):
    """The table with each number cut to the value that n records reach."""
    table = table.copy()
    for name in table.select_dtypes("number"):
        amounts = table[name].dropna()[lambda values: ~values.isin(codes)].sort_values()
        cut = table[name].clip(amounts.iloc[n - 1], amounts.iloc[-n])
        table[name] = cut.where(~table[name].isin(codes), table[name])
    return table


def as_tuples(table):
    return [tuple(map(str, row)) for row in table.astype(object).to_numpy()]


@pytest.fixture(scope="module")
def both(loans):
    model, data, _ = loans
    shipped = pickle.dumps(moc.Explainer(model, pickle.loads(pickle.dumps(moc.prototypes(data)))))
    return moc.Explainer(model, data), pickle.loads(shipped), shipped


@pytest.mark.core
@pytest.mark.parametrize("kinds", [KINDS, ["int8", "nullable", "text", "ordered"], ["count"] * 2])
def test_prototypes_keep_the_features_and_copy_no_rare_record(kinds):
    table = make_table(kinds, 1500)
    before, few = table.copy(), moc.prototypes(table, min_size=8)
    pd.testing.assert_frame_equal(table, before)
    assert few.dtypes.equals(table.dtypes)
    assert 20 < len(few) <= len(table) / 8
    counts = pd.Series(as_tuples(table)).value_counts().to_dict()
    assert not [row for row in as_tuples(few) if 0 < counts.get(row, 0) < 8]
    pd.testing.assert_frame_equal(features(few), features(within_reach(table, 8)))
    pd.testing.assert_frame_equal(moc.prototypes(table, min_size=8), few)


@pytest.mark.parametrize("n", [7, 13, 14, 500])
def test_every_record_is_in_one_group_that_is_large_enough(n):
    rng = np.random.default_rng(n)
    rows = np.column_stack([rng.lognormal(size=n), rng.geometric(0.9, n), np.ones(n)])
    groups = list(groups_of(rows, np.array([True, False, True]), 7, rng))
    assert sorted(np.concatenate(groups)) == list(range(n))
    assert all(7 <= len(group) < 14 for group in groups)


def test_a_prototype_is_the_mean_of_its_cluster():
    centres = [0, 50, 300, 400, 900]
    a = np.repeat(centres, 10) + np.random.default_rng(0).random(50)
    table = pd.DataFrame({"a": a, "b": np.repeat([*"vwxyz"], 10)})
    few = moc.prototypes(table).query("1 < a < 900").set_index("b").sort_index()
    pd.testing.assert_frame_equal(few, table.groupby("b").mean()[1:-1])


def test_a_pickle_holds_no_record_and_no_name():
    rng, n = np.random.default_rng(0), 400
    table = pd.DataFrame(rng.normal(size=(n, 3)), columns=[*"abc"])
    people = table.assign(
        name=[f"person {i}" for i in range(n)],
        seen=pd.Timestamp("2020", tz="Europe/Oslo") + pd.to_timedelta(rng.random(n) * 900, "D"),
        tags=[[f"tag {i}"] for i in range(n)],
    ).set_axis([f"customer {i}" for i in range(n)])

    def leaked(data):
        explainer = moc.Explainer(wiggly_score, data)
        held = pickle.dumps(explainer)
        spellings = [
            (struct.pack("<d", v), struct.pack(">d", v), repr(v).encode())
            for v in table.stack().tolist()
        ]
        cells = sum(any(each in held for each in spelt) for spelt in spellings)
        return cells, sum(word in held for word in (b"person ", b"customer ", b"tag "))

    few = moc.prototypes(people)
    assert leaked(people) == (3 * n, 3)
    assert leaked(few) == (6, 0)  # the two ends of each range
    assert few.dtypes.equals(people.dtypes)
    assert not few.seen.isin(people.seen).any()
    pd.testing.assert_frame_equal(features(few), features(within_reach(people)))


@pytest.mark.parametrize("min_size", [5, 25])
def test_nothing_is_kept_that_few_records_share_or_pass(min_size):
    rng, n = np.random.default_rng(0), 600
    table = pd.DataFrame(
        {
            "pay": rng.lognormal(10, 1, n).round(),
            "children": rng.poisson(1, n),
            "seldom": pd.Series(rng.integers(1000, 9000, 4), dtype=float).reindex(range(n)),
            "town": ["Hermitage", "Twosome", "Twosome", *rng.choice(["Leeds", "York"], n - 3)],
            "mail": [f"person{i % 250}" for i in range(n)],
            "since": pd.Timestamp("2020") + pd.to_timedelta(rng.exponential(99, n).round(), "D"),
        }
    )
    few = moc.prototypes(table, min_size=min_size)
    explainer = moc.Explainer(itemgetter("pay"), few)
    served = explainer.advise(
        table.iloc[3].replace("person3", ""), moc.Value(at_least=9e4)
    ).to_json()
    for stored in (pickle.dumps(explainer), few.attrs["moc.prototypes"].encode(), served.encode()):
        assert not any(word in stored for word in (b"Hermitage", b"Twosome", b"person"))
    assert few.seldom.isna().all()
    listed = json.loads(few.attrs["moc.prototypes"])["columns"]
    values = {each["name"]: each["values"] for each in listed}
    for name in ("pay", "children", "since"):
        shown = [*few[name], *values.get(name, ())]
        assert (table[name] <= min(shown)).sum() >= min_size <= (table[name] >= max(shown)).sum()


def test_a_dtype_that_lists_people_is_refused():
    table = make_table(["real"], 600).assign(mail=pd.Categorical(np.arange(600) % 90, ordered=True))
    with pytest.raises(ValueError, match="dtype of 'mail' lists levels that few records share"):
        moc.prototypes(table)


def test_a_csv_file_keeps_the_ranges_and_levels_and_its_loss_is_named(loans, tmp_path):
    few, path = moc.prototypes(loans[1]), tmp_path / "few.csv"
    kept = features(few)
    few.to_csv(path, index=False)
    read = features(pd.read_csv(path), sentinels=[])
    pd.testing.assert_frame_equal(read[["min", "max"]], kept[["min", "max"]])
    assert [*map(set, read.levels.dropna())] == [*map(set, kept.levels.dropna())]
    few.to_csv(path)
    for options in ({}, {"index_col": 0}):
        with pytest.warns(UserWarning, match="has lost its attrs, as in a CSV file"):
            assert features(pd.read_csv(path, **options)).feature.equals(kept.feature)


@pytest.mark.parametrize(("code", "n"), [(-999, 4), (9999, 4), (-999, 40)])
def test_a_sentinel_is_never_averaged(code, n):
    amounts = np.linspace(100, 900, 600 - n).round(1)
    table = make_table(["real"], 600).assign(s=[code] * n + [*amounts])
    for given in ([code], None):
        few = moc.prototypes(table, sentinels=given)
        assert (few.s.between(100, 900) | (few.s == code)).all()
        assert 100 < features(few)["min"][1] < features(few)["max"][1] < 900
    assert features(moc.prototypes(table, sentinels=[code])).note[1].endswith(f"missing: {code}.0")


def test_a_dict_names_what_may_be_meant_otherwise():
    with pytest.warns(UserWarning, match=r"For a range write \(18, 90\)"):
        assert features({"a": [18, 90]}).equals(features({"a": {18, 90}}))
    table = make_table(["count", "category"], 200).dropna()
    model = LGBMRegressor(n_estimators=2, verbose=-1).fit(table, table.count_0)
    with pytest.raises(ValueError, match="needs 'category_1' as a category dtype"):
        features({"count_0": (0, 999), "category_1": ["ash", "birch", "cedar"]}, model)
    assert len(features({"count_0": (0, 999), "category_1": table.category_1.dtype}, model)) == 2


def test_answers_are_as_good_as_from_the_records(both, loans):
    (full, few, _), (model, data, rejected) = both, loans
    # A distance is a share of a range, so the two are compared on the same ranges.
    cut = moc.Explainer(model, within_reach(data))
    closest = [e.explain_many(rejected[:6], "good").summary().distance for e in (cut, few)]
    assert (closest[1] <= 1.15 * closest[0]).all()
    advice = few.advise_many(rejected[:6], "good")
    assert all((model.predict(each.rows) == "good").all() and each.sturdy.any() for each in advice)
    for _, row in rejected[:6].iterrows():
        assert few.reasons(row, "good").feature[0] in full.reasons(row, "good").feature[:2].tolist()


def test_effort_is_in_the_percentiles_of_the_records():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.lognormal(5, 1, (3000, 6)).round(), columns=[*"abcdef"])
    explainer = moc.Explainer(lambda d: d.a, moc.prototypes(table))
    advice = explainer.advise(
        table.median().mask(lambda s: s.index == "a", 40), moc.Value(at_least=400)
    )
    share = table.a.between(40, advice.rows.a[0]).mean()
    assert advice.effort[0] == pytest.approx(share, abs=0.01)


def test_hints_and_encoders_work_as_on_the_records():
    rng, n = np.random.default_rng(0), 2000
    homes = pd.Series(rng.choice(["own", "rent", "boat"], n, p=[0.5, 0.49, 0.01]))
    table = pd.get_dummies(homes, prefix="home", dtype=int).assign(
        region=rng.integers(1, 60, n) * 10,
        months=np.where(rng.random(n) < 0.2, -9, rng.uniform(3, 400, n).round(1)),
        loan=rng.integers(1000, 90_000, n),
    )
    table["share"] = table.loan / table.region
    encode = make_column_transformer((OneHotEncoder(), ["region"]), remainder="passthrough")
    model, few = (
        make_pipeline(encode, LinearRegression()).fit(table, table.loan),
        moc.prototypes(table),
    )
    assert ((few.months == -9) | (few.months >= 3)).all()
    groups = {"home": ["home_own", "home_rent", "home_boat"]}
    derived = {"share": lambda d: d.loan / d.region}
    for options in (
        {"sentinels": [-9]},
        {"one_hot": groups},
        {"one_hot": {}},
        {"derived": derived},
    ):
        whole = features(table, model, **options)
        pd.testing.assert_frame_equal(
            features(few, model, **options).drop(columns=["min", "max"]),
            whole.drop(columns=["min", "max"]),
        )
    for options in ({}, {"one_hot": groups}):
        explainer = moc.Explainer(lambda d: d.home_boat, few, **options)
        front = explainer.explain(
            table[table.home_own == 1][:1], moc.Value(at_least=1), search=QUICK
        )
        assert front.select(1).changes().after.tolist() == ["home_boat"]


@pytest.mark.parametrize("kind", [np.ndarray, pl.DataFrame])
def test_the_model_still_gets_its_kind_of_table(kind):
    table = make_table(["real", "count"], 200)
    data = table.to_numpy() if kind is np.ndarray else pl.from_pandas(table)
    spy = Spy(lambda d: np.asarray(d)[:, 1])
    explainer = moc.Explainer(spy, moc.prototypes(data))
    assert (
        explainer.explain([0, 5], moc.Value(at_least=70), search=QUICK).valid.rows.iloc[0, 1] == 70
    )
    assert {type(seen) for seen in spy.seen} == {kind}


def test_prototypes_survive_parquet_and_a_choice_of_columns(tmp_path):
    table = make_table(["cents", "count", "category", "bool"], 300)
    moc.prototypes(table).to_parquet(tmp_path / "few.parquet")
    few, names = pd.read_parquet(tmp_path / "few.parquet"), ["category_2", "cents_0"]
    pd.testing.assert_frame_equal(features(few[names]), features(within_reach(table[names])))
    for altered in (
        few.assign(count_1=few.count_1 * 9),
        few.assign(new=1),
        few.astype({"count_1": "category"}),
    ):
        with pytest.raises(ValueError, match="has been added or altered"):
            features(altered)


@pytest.mark.core
def test_stored_prototypes_of_version_1_open():
    few = pd.DataFrame({"a": [4, 14], "b": ["x", "y"]})
    few.attrs["moc.prototypes"] = STORED.read_text(encoding="utf-8")
    found = features(few)
    assert found.loc[0, ["min", "max", "step"]].tolist() == [0, 19, 1]
    assert found.levels[1] == ("x", "y", "z")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: moc.prototypes(make_table(["real"], 9)), "9 rows, fewer than min_size"),
        (lambda: moc.prototypes(make_table(["real"]), min_size=1), "min_size must be"),
        (lambda: moc.prototypes(pd.DataFrame({"a": range(40)})), "Every typical row equals"),
        (
            lambda: features(moc.prototypes(make_table(["real"])), categorical="real_0"),
            "its levels",
        ),
        (lambda: moc.prototypes(moc.prototypes(make_table(["real"], 200))), "prototypes already"),
        (lambda: moc.prototypes(pd.DataFrame({"a": pd.arrays.SparseArray([0, 1])})), "is sparse"),
        (lambda: features({"a": ("18", "90")}), "two finite ends that are numbers"),
        (lambda: features({}), "empty dict"),
        (lambda: features({"a": (9, 1)}), "lower end first"),
        (lambda: features({"a": (0, np.inf)}), "two finite ends"),
        (lambda: features({"a": (0, None)}), "two finite ends"),
        (lambda: features({"a": (1, 2, 3)}), "two finite ends"),
        (lambda: features({"a": "text"}), "Give a range"),
        (lambda: features({"a": []}), "Give a range"),
        (lambda: features({"a": ["x", None]}), "missing or nested"),
        (lambda: features({"a": [1, 2, 2]}), r"repeats 2.*pd.DataFrame\(data\)"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.core
def test_a_dict_is_a_schema_with_no_rows():
    explainer = moc.Explainer(spy := Spy(score), LAYOUT)
    table = explainer.features.set_index("feature")
    assert table.kind.tolist() == ["integer", "real", "categorical", "categorical"]
    assert table.loc[["age", "rate"], ["min", "max", "step"]].to_numpy().tolist() == [
        [18, 90, 1],
        [0, 1, 0],
    ]
    front = explainer.explain(ROW, target := moc.Value(at_least=60))
    assert (front.objectives.data_distance == 0).all()
    assert front.valid.objectives.distance.min() == pytest.approx(13 / 72 / 4)
    assert moc.ParetoSet.from_json(front.to_json()).rows.equals(front.rows)
    advice = explainer.advise(ROW, target)
    assert advice.sturdy.all()
    assert (score(advice.rows) >= 60).all()
    assert "We cannot give the reasons here" in advice.to_text()
    assert all(seen.dtypes.equals(pd.DataFrame([ROW]).dtypes) for seen in spy.seen)
    ax = explainer.plot_surface(front, "age", "term")
    assert len(ax.get_yticks()) == 3
    assert "data" not in ax.get_legend_handles_labels()[1]


def test_a_dict_takes_any_levels_hints_and_given_equations():
    sizes = pd.CategoricalDtype(["small", "large"], ordered=True)
    layout = {"town": [f"t{i}" for i in range(50)], "size": sizes, "ok": [True, False]}
    layout |= {"red": (0, 1), "blue": (0, 1), "a": (0.0, 9.0), "twice": (0.0, 18.0)}
    options = {"one_hot": {"hue": ["red", "blue"]}, "derived": {"twice": lambda d: 2 * d.a}}
    explainer = moc.Explainer(lambda d: d.twice + d.blue, layout, steps={"a": 0.5}, **options)
    assert explainer.features.kind[:4].tolist() == ["categorical", "ordinal", "boolean", "one-hot"]
    front = explainer.explain(
        ["t1", "small", True, 1, 0, 1, 2], moc.Value(at_least=19), search=QUICK
    )
    assert front.valid.rows.iloc[0, 3:].tolist() == [0, 1, 9, 18]


def test_a_read_model_is_proved_on_a_dict():
    table = pd.DataFrame({"a": [0, 10, 0], "b": [0, 0, 10]})
    explainer = moc.Explainer(
        LinearRegression().fit(table, [0, 10, 30]), {"a": (0, 10), "b": (0, 10)}
    )
    front = explainer.explain([0, 0], moc.Value(at_least=14.5), search=moc.Search(exact=True))
    assert explainer.reading == "read"
    assert front.proof.lower_bound.iloc[-1] == pytest.approx(0.25, rel=1e-3)


@pytest.mark.parametrize(
    "call",
    [
        lambda e: e.reasons(ROW, moc.Value(at_least=60)),
        lambda e: e.path(ROW, ROW | {"age": 50}),
        lambda e: e.explain(
            ROW, moc.Value(at_least=60), constraints=moc.Constraints(together=[("job", "term")])
        ),
        lambda e: moc.Explainer(score, LAYOUT, causal=moc.Causal({"rate": "age"})),
    ],
)
def test_what_needs_rows_says_so(call):
    with pytest.raises(ValueError, match="a dict with no rows, and it takes rows to"):
        call(moc.Explainer(score, LAYOUT))
