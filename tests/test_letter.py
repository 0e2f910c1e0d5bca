"""What the person is told, and the user's words in it."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest

import moc
from tests import claims, stored
from tests.test_reasons import DATA, PASSES, ROW, Lender, score

pytestmark = pytest.mark.core

WORDS = {
    "names": {
        "income": "your pay",
        "debt": "what you owe",
        "age": "your years",
        "home": "your roof",
        "shoe": "your feet",
        "prediction": "your request",
    },
    "units": {"age": "years"},
    "formats": {"income": "${:,.0f}"},
    "levels": {
        "home": {"rent": "a tenancy", "own": "a freehold", "parents": "family"},
        "prediction": {"yes": "granted", "no": "refused"},
    },
}
RAW = re.compile(
    r"\b(income|debt|age|home|shoe|rent|own|parents|yes|model|prediction|constraint)\b", re.I
)


def advise(target="yes", model=None, **rules):
    explainer = moc.Explainer(model or Lender(), DATA)
    return explainer.advise(ROW, target, constraints=moc.Constraints(**rules))


def visible(page):
    return html.unescape(re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", "", page))


def in_the_script(page):
    """The words that only the script shows."""
    attributes = re.findall(r'data-(?!page)[a-z-]+="(.*?)"', page)
    lists = re.findall(r"data-labels='(.*?)'", page) + re.findall(r'"texts":(\[.*?\]),"', page)
    return " ".join([*attributes, *(word for each in lists for word in json.loads(each))]).replace(
        "{names}", ""
    )


@pytest.fixture(scope="module")
def found():
    return advise(fixed="age", ranges={"income": (0, 300)})


@pytest.fixture(scope="module")
def refused():
    return advise(
        fixed=["age", "shoe"],
        ranges={"income": (0, 50), "debt": (-np.inf, None)},
        levels={"home": ["rent", "parents"]},
        max_shift={"debt": 10},
        require=lambda d: d.income > 0,
    )


def test_the_letter_gives_the_decision_the_reasons_and_the_plans(found):
    decision, reasons, plans, _, last = found.to_text(**WORDS, next_step="Call {us}.").split("\n\n")
    assert (decision, last) == ("Your request: refused.", "Call {us}.")
    named = re.findall("- We have (.*?) as ", reasons)
    assert named == [WORDS["names"][name] for name in found.reasons.feature]
    assert "- We have your pay as $40. Higher would have helped." in reasons
    assert "- We have what you owe as 120. Lower would have helped." in reasons
    assert "- We have your roof as a tenancy." in reasons
    lead, *lines = plans.splitlines()
    assert lead.endswith("your request would be granted:")
    assert len(lines) == len(found)
    for change in found.changes().query("feature == 'income'").itertuples():
        step = rf"aise your pay to (at least )?\${change.after} \(now \$40\)"
        assert re.search(step, lines[change.counterfactual])


def test_a_change_that_just_passes_and_the_step_that_makes_it_safer_are_one_account():
    data, row = DATA[["income", "home"]], {"income": 100, "home": "rent"}
    explainer = moc.Explainer(lambda d: d.income + 300 * (d.home == "own") - 399.9, data[:49])
    letter = explainer.advise(row, PASSES).to_text()
    assert re.search(r'1\. Raise income to .*, and change home from "rent" to "own"\.\n\n', letter)
    assert (
        'Instead of plan 1, it would just be enough to change home from "rent" to "own". '
        "But doing less leaves less room, so plan 1 is safer."
    ) in letter


def test_a_reason_that_no_plan_changes_is_said_not_to_matter_to_them():
    letter = advise(only="income").to_text(**WORDS)
    assert "Your request can be granted without a change to what you owe or your roof." in letter


def test_without_a_plan_it_gives_the_ways_out_and_the_limits(refused):
    lead, *ways_out, limits = refused.to_text(**WORDS).split("\n\n")[2].splitlines()
    assert lead == "We found no plan with which your request would be granted."
    assert ways_out[0].startswith(
        "- There would be a plan if we dropped this limit: your pay no higher than $50. "
        "It would be enough to raise your pay to $"
    )
    assert limits == (
        "We allowed for changes to your pay, what you owe and your roof. We took your years and "
        "your feet as given. We kept to these limits: your pay no lower than $0; your pay no "
        "higher than $50; your roof limited to a tenancy, family; a change of at most 10 in what "
        "you owe; a further rule of ours."
    )
    letter = refused.to_text(names={name: f"<{name}>" for name in DATA})
    for text in re.findall("be enough to (.*)", letter):
        steps = claims.steps_in(text, refused.original)
        assert score(claims.rows_of(steps, refused.original, DATA, {})).item() > 0
    assert "without a change to" not in letter


def test_a_limit_that_forces_a_step_is_named_and_the_slider_stops_there():
    advice = advise(ranges={"income": (None, 35)})
    assert "We kept to these limits: your pay no higher than $35." in advice.to_text(**WORDS)
    assert '"down to $35"' in advice.to_html(**WORDS)


def test_a_way_out_that_changes_nothing_has_no_steps():
    rules = moc.Constraints(only="income", ranges={"income": (None, 15)})
    advice = moc.Explainer(score, DATA).advise(ROW | {"income": 190}, PASSES, constraints=rules)
    assert (
        "- There would be a plan if we dropped this limit: income no higher than 15.\n"
        in advice.to_text()
    )


def test_the_sender_learns_which_names_are_missing(found):
    names = {name: words for name, words in WORDS["names"].items() if name not in ("home", "shoe")}
    for write in (found.to_text, found.to_html):
        with pytest.warns(UserWarning, match="the column names of 'home'\\.") as warned:
            write(names=names)
        assert warned[0].filename == __file__


def test_a_translation_of_the_released_phrases_still_gives_one_language(found, refused):
    released = json.loads((stored.FOLDER / "phrases-released.json").read_text())
    phrases = {key: "§" + " ".join(re.findall("{.*?}", text)) for key, text in released.items()}
    mine = {
        "names": dict.fromkeys(WORDS["names"], "§"),
        "levels": {key: dict.fromkeys(levels, "§") for key, levels in WORDS["levels"].items()},
        "phrases": phrases | {"limit_max_changes": ""},
    }
    for advice in (found, refused):
        with pytest.warns(UserWarning, match="lacks the phrases .*just_enough"):
            text, page = advice.to_text(**mine), advice.to_html(**mine)
        assert not re.search("[A-Za-z]", text + visible(page) + in_the_script(page))
    changelog = (stored.FOLDER.parents[1] / "CHANGELOG.md").read_text(encoding="utf-8")
    assert [
        key for key in released.keys() ^ moc.Advice.PHRASES.keys() if f"`{key}`" not in changelog
    ] == []


def test_no_raw_word_and_no_probability_gets_through(found, refused):
    for advice in (found, refused):
        for text in (advice.to_text(**WORDS), visible(advice.to_html(**WORDS))):
            assert not RAW.search(text)
            assert "%" not in text
    asked = found.to_text(**WORDS, probabilities=True)
    chances = Lender().predict_proba(pd.concat([found.original, found.rows]))[:, 1]
    assert re.findall(r"chance that your request is granted at (\d+%)", asked)[: len(chances)] == [
        f"{p:.0%}" for p in chances
    ]


def test_every_other_word_is_a_phrase_that_can_be_replaced(found, refused):
    phrases = {
        key: "§" + " ".join(re.findall("{.*?}", text)) for key, text in moc.Advice.PHRASES.items()
    }
    mine = {
        "names": dict.fromkeys(WORDS["names"], "§"),
        "levels": {key: dict.fromkeys(levels, "§") for key, levels in WORDS["levels"].items()},
        "phrases": phrases | {"limit_max_changes": ""},
        "probabilities": True,
    }
    for advice in (found, refused):
        page = advice.to_html(**mine)
        assert not re.search(
            "[A-Za-z]", advice.to_text(**mine) + visible(page) + in_the_script(page)
        )


@pytest.mark.parametrize(
    ("model", "target", "now", "then"),
    [
        (Lender(), moc.Probability("yes", at_least=0.7), "refused", "granted"),
        (Lender(), moc.Probability("no", at_most=0.3), "refused", "granted"),
        (
            Lender(),
            moc.Probability("yes", at_least=0.6, at_most=0.9),
            "outside the range needed for granted",
            "within the range needed for granted",
        ),
        (lambda d: np.where(score(d) > 0, "yes", "no"), "yes", "refused", "granted"),
        ([Lender(-0.001), Lender(-1), Lender()], "yes", "not granted", "granted"),
    ],
)
def test_each_target_reads_as_a_decision(model, target, now, then):
    letter = advise(target, model).to_text(**WORDS)
    assert letter.startswith(f"Your request: {now}.")
    assert f"your request would be {then}" in letter


def test_what_the_user_leaves_unworded_is_made_readable():
    data = pd.DataFrame({"years_in_job": range(100), "has_phone": [True, False] * 50})
    explainer = moc.Explainer(lambda d: d.years_in_job + 100 * d.has_phone - 150, data)
    letter = explainer.advise([1, False], PASSES).to_text(units={"years_in_job": "years"})
    assert "What keeps the result from being at least 0:" in letter
    assert "- We have years in job as 1 year. Higher would have helped." in letter
    assert 'change "has phone" from "no" to "yes"' in letter


def test_a_row_that_passes_but_breaks_a_limit_gets_its_plans():
    rules = moc.Constraints(ranges={"debt": (50, None), "income": (0, 300)})
    advice = moc.Explainer(Lender(), DATA).advise(
        ROW | {"debt": 0, "age": 60}, "yes", constraints=rules
    )
    opening, plans, *_ = advice.to_text(**WORDS).split("\n\n")
    assert opening == (
        "Your request: granted. But something has to change to keep to our limits: what you owe no "
        "lower than 50."
    )
    assert plans.count("what you owe") == len(advice) > 0
    assert "<li" in advice.to_html()


def test_a_missing_value_is_asked_for_and_a_flag_has_no_direction():
    data = DATA.assign(income=DATA.income.mask(DATA.index % 9 == 0), flag=DATA.index % 2 + 1)
    explainer = moc.Explainer(lambda d: score(d.fillna({"income": 0})) + 50 * d.flag, data)
    letter = explainer.advise(ROW | {"income": None, "flag": 1}, PASSES).to_text(
        names=WORDS["names"] | {"flag": "the flag"}
    )
    assert "- We do not know your pay.\n" in letter
    assert "If you can tell us your pay, we can look again." in letter
    assert "- We have the flag as 1.\n" in letter


def test_levels_reach_the_analysts_sentences_and_page_too():
    rules = moc.Constraints(only="home", levels={"home": ["rent", "own"]})
    target = moc.Probability("yes", at_least=0.9)
    front = moc.Explainer(Lender(), DATA).explain(ROW, target, constraints=rules)
    for text in (front.to_text(levels=WORDS["levels"]), front.to_html(levels=WORDS["levels"])):
        assert "makes the probability of granted at least 90%" in text
        assert "If home had been a freehold instead of a tenancy" in text
        assert "home is one of a tenancy, a freehold" in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"levels": {"home": {"owner": "x"}}}, "unknown level 'owner'. Did you mean 'own'"),
        ({"levels": {"prediction": {"maybe": "x"}}}, "unknown level 'maybe'"),
        ({"levels": {"age": {7: "x"}}}, "7 matches nothing"),
        ({"levels": {"home": ["own"]}}, "must be a dict"),
        ({"phrases": {"raise": "{name.title}"}}, "placeholder 'name.title'"),
        ({"phrases": {"raise": "{"}}, "For a brace itself"),
        ({"next_step": ["Call us."]}, "must be text"),
    ],
)
def test_a_mistake_in_the_words_is_named(found, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        found.to_html(**options)


def test_the_page_holds_no_figure_of_anyone_else():
    data = DATA.assign(shoe=DATA.shoe.round(5) * 1001.7)
    explainer = moc.Explainer(lambda d: score(d) + d.shoe / 100 - 400, data)
    theirs = {
        f"{value:,.0f}"
        for value in data.shoe.nlargest(1).tolist() + data.shoe.nsmallest(1).tolist()
    }
    for goal in (0, 9999):
        page = explainer.advise(ROW | {"shoe": 35_000.0}, moc.Value(at_least=goal)).to_html()
        assert not theirs & set(re.findall(r"\d[\d,]*\d", page))
        assert not re.search(r"\d\d,?\d{3}\.\d", page)
