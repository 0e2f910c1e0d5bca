"""Advice never asks a person to be someone else, unless the user names the feature."""

import numpy as np
import pandas as pd
import pytest

import moc

pytestmark = pytest.mark.core

rng = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "pay": rng.integers(0, 100, 300),
        "applicant_age": rng.integers(18, 70, 300),
        "group": rng.choice(["Male", "Female"], 300),
    }
)
ROW, TARGET = {"pay": 10, "applicant_age": 60, "group": "Female"}, moc.Value(at_least=50)


def score(d):
    return d.pay - 3 * d.applicant_age + 150 + 200 * (d.group == "Male")


def is_protected(column, name="x"):
    features = moc.Explainer(len, pd.DataFrame({name: column, "y": 1})).features
    return "advice leaves it alone" in features.note[0]


@pytest.mark.parametrize(
    "name",
    [
        "SEX",
        "gender",
        "applicant_age",
        "AgeGroup",
        "age2",
        "MaritalStatus",
        "marital-status",
        "Race",
        "colour",
        "ethnicity",
        "native-country",
        "citizen",
        "religion",
        "has_disability",
        "is_female",
        "afam",
        "single",
        "year_of_birth",
    ],
)
def test_a_whole_word_of_the_name_is_recognised(name):
    assert is_protected([0, 1], name)


@pytest.mark.parametrize(
    "name",
    [
        "mileage",
        "mortgage",
        "wage",
        "Essex",
        "grace_period",
        "original_amount",
        "white_collar",
        "single_family",
        "f",
    ],
)
def test_a_part_of_a_word_is_not(name):
    assert not is_protected([0, 1], name)


def test_levels_are_recognised():
    for levels in (
        ["m", "f"],
        ["White", "Black", "Other"],
        ["Husband", "Wife", "Own-child"],
        ["Non-White", "White"],
    ):
        assert is_protected(levels)
    for levels in ([*"ABCDEF"], [*"SML"], ["black", "white", "red", "blue"], ["single", "double"]):
        assert not is_protected(levels)
    assert is_protected([0, 1], "group_Male")


@pytest.mark.parametrize("as_dummies", [False, True])
def test_advice_and_shared_actions_leave_them_alone_but_explain_does_not(as_dummies):
    data, rows = PEOPLE, pd.concat([pd.DataFrame([ROW]), PEOPLE[:20]], ignore_index=True)
    model = score
    if as_dummies:
        data, rows = (pd.get_dummies(each, dtype=int) for each in (data, rows))

        def model(d):
            return score(d.assign(group=np.where(d.group_Male, "Male", "Female")))

    explainer = moc.Explainer(model, data)
    advice = explainer.advise(rows[:1], TARGET)
    assert set(advice.changes().feature) == {"pay"}
    assert "applicant_age" in advice.reasons.feature.tolist()
    assert set(explainer.shared_actions(rows, TARGET).changes().feature) == {"pay"}
    assert len(set(explainer.explain(rows[:1], TARGET).strategies().changes().feature)) == 3


@pytest.mark.parametrize(
    "rules",
    [
        {"only": ["applicant_age"]},
        {"decrease": "applicant_age"},
        {"ranges": {"applicant_age": (18, 70)}},
        {"levels": {"applicant_age": [20, 60]}},
        {"max_shift": {"applicant_age": 45}},
    ],
)
def test_a_constraint_that_names_one_frees_it(rules):
    advice = moc.Explainer(score, PEOPLE).advise(ROW, TARGET, constraints=moc.Constraints(**rules))
    assert "applicant_age" in set(advice.changes().feature)
    assert "group" not in set(advice.changes().feature)


@pytest.mark.parametrize("rules", [{}, {"fixed": ["group", "applicant_age"]}])
def test_a_letter_without_a_plan_does_not_suggest_them_either(rules):
    advice = moc.Explainer(score, PEOPLE).advise(
        ROW, moc.Value(at_least=120), constraints=moc.Constraints(**rules)
    )
    assert advice.status == "none_exists"
    assert "There would be a plan" not in advice.to_text()
    assert "We took applicant age and group as given." in advice.to_text()
    assert ("says who the person is" in " ".join(repr(advice).split())) == (not rules)


def test_no_obstacle_is_that_nobody_gets_younger():
    rules = moc.Constraints(increase="applicant_age")
    advice = moc.Explainer(score, PEOPLE).advise(ROW, moc.Value(at_least=120), constraints=rules)
    assert "There would be a plan" not in advice.to_text()
