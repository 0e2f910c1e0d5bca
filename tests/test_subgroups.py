"""The search for groups by itself: its error rate, its power and its queries."""

import numpy as np
import pandas as pd
import pytest

import moc
from moc.review.columns import OTHERS, columns_of
from moc.review.groups import Groups

pytestmark = pytest.mark.core


def table(n, rng):
    X = pd.DataFrame(rng.normal(size=(n, 5)).round(2), columns=list("abcde"))
    return X.assign(f=rng.choice(list("pqrs"), n), g=rng.random(n) < 0.5)


def columns(X, rows=None, **options):
    schema = moc.Explainer(len, X, **options)._schema
    return columns_of(X if rows is None else rows, schema, [])


def worse_off(X, has_plan, effort, seed, acted_on=()):
    status = np.where(has_plan, "found", "none_found")
    people = pd.DataFrame({"status": status, "effort": effort, "served": has_plan})
    return Groups(people, columns(X), seed).worse_off(acted_on).query("query != ''")


def overlap(X, query, planted):
    return (X.eval(query) & planted).sum() / (X.eval(query) | planted).sum()


def test_noise_raises_a_group_in_at_most_one_of_twenty():
    n_raised = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        X, has_plan = table(300, rng), rng.random(300) < rng.uniform(0.3, 0.97)
        n_raised += len(worse_off(X, has_plan, rng.lognormal(size=300), seed)) > 0
    assert n_raised <= 5


@pytest.mark.parametrize("query", ["f == 'q'", "a > 0.5 and g", "a <= 0 and b > 0 and f != 'p'"])
@pytest.mark.parametrize("measure", ["share_found", "effort"])
def test_a_planted_group_is_found_in_nine_of_ten(query, measure):
    n_found = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        planted = (X := table(800, rng)).eval(query)
        has_plan = rng.random(800) < np.where(planted & (measure == "share_found"), 0.3, 0.9)
        effort = rng.lognormal(sigma=0.4, size=800) * np.where(
            planted & (measure == "effort"), 2.5, 1
        )
        found = worse_off(X, has_plan, effort, seed)
        n_found += (
            len(found)
            and found.worse_in[0] == measure
            and overlap(X, found["query"][0], planted) > 0.7
        )
    assert n_found >= 9


def test_a_group_that_only_the_searched_half_shows_is_not_listed():
    X = table(400, np.random.default_rng(0))
    people = pd.DataFrame({"status": "found", "effort": 1.0, "served": True}, X.index)
    is_held_out, everyone = Groups(people, columns(X), 0).is_held_out, X.a < 9
    assert worse_off(X, everyone, 1.0 + (~is_held_out & (X.a > 0)), 0).empty
    assert len(worse_off(X, everyone, 1.0 + (X.a > 0), 0)) == 1


def test_a_small_group_with_no_way_out_is_found_whatever_the_split():
    X = table(450, np.random.default_rng(0))
    X["f"] = X.f.mask(X.index < 22, "z")
    for seed in range(10):
        assert worse_off(X, X.f != "z", 1.0, seed)["query"].tolist() == ["f == 'z'"]


def test_a_wider_group_is_listed_where_the_worst_is_too_small_to_confirm():
    X = table(200, np.random.default_rng(0)).assign(a=np.arange(200.0))
    has_plan = (X.a > 20) & ~((X.a < 60) & (X.a % 4 == 0))
    assert all(len(worse_off(X, has_plan, 1.0, seed)) for seed in range(10))


def test_effort_is_not_compared_by_what_people_can_raise():
    X = table(400, np.random.default_rng(0))
    assert len(worse_off(X, X.a < 9, 4 - X.a, 0))
    assert worse_off(X, X.a < 9, 4 - X.a, 0, acted_on=["a"]).empty


def test_every_query_selects_the_people_of_its_condition():
    rng, n = np.random.default_rng(0), 200

    def draw(*values):
        return pd.Series([values[i] for i in rng.integers(len(values), size=n)])

    X = pd.DataFrame(
        {
            "net income ($)": pd.Series(rng.normal(size=n)).mask(draw(True, False, False)),
            "class": draw("it's", 'a "b" and c', "x | @y", None),
            "größe": (rng.integers(1, 30, n) / 10).astype("float32"),
            "count": draw(1, 2, 3, 4, None).astype("Int64"),
            "months": draw(-9, -8, 3, 4, 5, 6),
            "size": pd.Categorical(draw("S", "M", "L", None), ["S", "M", "L"], ordered=True),
            "band": pd.cut(rng.random(n), 3).as_unordered(),
            "flag": draw(True, False),
            "maybe": draw(True, False, None).astype("boolean"),
            "code": draw(10, 20, 30),
            "title": draw("Dr", "Ms"),
        }
    ).join(pd.get_dummies(draw("own", "rent", "kin"), prefix="home", drop_first=True))
    options = {"sentinels": {"months": [-9, -8]}, "categorical": ["code"]}
    typed = X.assign(
        title=X.title.mask(X.index % 3 == 0, X.title.str.upper()).mask(X.index < 30, "Sir")
    )
    for rows in (X, typed, typed.astype({"months": object})):
        for column in columns(X, rows, one_hot={"home": ["home_own", "home_rent"]}, **options):
            conditions = list(column.conditions(np.ones(n, dtype=bool)))
            assert conditions
            for each in conditions:
                assert rows.query(each.query).index.equals(X.index[each.holds]), each.query


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ([40, 30], {"a": 40, "b": 30}),
        ([40, 30, 6, 5], {"a": 40, "b": 30, OTHERS: 11}),
        ([40, 30, 2], {"a": 40, "b or rarer": 32}),
        ([40, 3], {"a or rarer": 43}),
    ],
)
def test_small_protected_groups_are_joined_so_that_none_can_be_worked_out(sizes, expected):
    X = pd.DataFrame({"origin": np.repeat(list("abcd")[: len(sizes)], sizes)})
    assert {name: own.sum() for name, own in columns(X)[0].groups().items()} == expected


def test_the_bands_of_a_number_say_who_is_in_them():
    X = pd.DataFrame({"age": np.random.default_rng(0).integers(18, 80, 500)})
    groups = columns(X)[0].groups()
    ages = [X.age[own] for own in groups.values()]
    middle = [f"{own.min()} to {own.max()}" for own in ages[1:-1]]
    assert list(groups) == [f"at most {ages[0].max()}", *middle, f"above {ages[-1].min() - 1}"]
    assert sum(map(len, ages)) == 500
