"""The person's page in a real browser: every answer that it gives, against the model."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression

import moc
from tests import claims, stored
from tests.browser import PHONE, TRAP, assert_accessible, at_both_widths, in_firefox, reload

# It sets the controls to each combination in turn, and reads the page as a person would.
EVERY_SETTING = """() => {
  const boxes = [...document.querySelectorAll("[type=checkbox]")];
  const seen = [];
  const drive = (i, limits) => {
    if (i === boxes.length) {
      boxes[0].dispatchEvent(new Event("input", { bubbles: true }));
      const said = [...document.querySelectorAll("#answer p")].map((p) => p.textContent);
      const read = ([name, slider]) => [name, slider?.nextElementSibling.textContent ?? "stays"];
      return seen.push([Object.fromEntries(limits.map(read)), said]);
    }
    const [box, name] = [boxes[i], boxes[i].parentElement.textContent.trim()];
    const slider = document.getElementById(`limit-${box.value}`);
    box.checked = true;
    drive(i + 1, [...limits, [name, null]]);
    box.checked = false;
    for (let at = 0; at < (slider?.max ?? 0); at++) {
      slider.value = at;
      drive(i + 1, [...limits, [name, slider]]);
    }
    if (slider) slider.value = slider.max;
    drive(i + 1, limits);
  };
  drive(0, []);
  return seen;
}"""
_rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "pay": _rng.integers(40, 200, 800),
        "debt": _rng.integers(0, 100, 800),
        "term": _rng.choice([12, 24, 36, 48, 60], 800),
    }
)
SCORE = DATA.pay - DATA.debt - DATA.term / 2
ROW, PASSES = {"pay": 90, "debt": 60, "term": 48}, moc.Value(at_least=30)


def score(d):
    return d.pay - d.debt - d.term / 2


@pytest.fixture(scope="module")
def advice():
    return moc.Explainer(score, DATA).advise(ROW, PASSES)


def applicants(kind, loans):
    """A model, its data, a target, constraints, and some rows that miss the target."""
    if kind == "boosted":
        model, data, rejected = loans
        rules = moc.Constraints(only=["Amount", "Time", "Job", "Income"], max_changes=3)
        return model, data, "good", rules, rejected.dropna()[:6]
    noisy = SCORE + np.random.default_rng(1).normal(0, 15, len(DATA))
    model, target = {
        "linear": (LogisticRegression().fit(DATA, noisy > 30), True),
        "forest": (RandomForestRegressor(20, min_samples_leaf=5).fit(DATA, noisy), PASSES),
        "labels": (lambda d: score(d) >= 30, True),
    }[kind]
    return model, DATA, target, None, DATA[SCORE.between(-30, 5)][:2]


def accepts(model, target, rows):
    predictions = getattr(model, "predict", model)(rows)
    return predictions >= target.at_least if target is PASSES else predictions == target


def keeps(changes, limits, row):
    """Whether some changes, by feature, keep the limits as the page words them."""
    for name, value in changes.items():
        limit = re.fullmatch(r"(up|down) to (.*)", limits.get(f"<{name}>", "any"))
        if f"<{name}>" in limits and not limit:
            return False
        ends = limit and sorted([row[name].item(), float(limit[2].replace(",", ""))])
        if ends and not ends[0] <= value <= ends[1]:
            return False
    return True


@pytest.mark.parametrize("kind", ["boosted", "linear", "forest", "labels"])
def test_every_setting_gets_true_answers_and_no_dead_end_while_one_is_known(visit, loans, kind):
    model, data, target, rules, rows = applicants(kind, loans)
    explainer, n_answered = moc.Explainer(model, data), 0
    for advice in explainer.advise_many(rows, target, constraints=rules):
        if not len(advice):
            continue
        row, html = advice.original, advice.to_html(names={name: f"<{name}>" for name in data})
        assert len(html.encode()) < 200_000
        seen = visit(html).evaluate(EVERY_SETTING)
        texts = {text for _, said in seen for text in said if re.search("> (to|from) ", text)}
        plans = {text: claims.steps_in(text, row) for text in texts}
        for text, steps in plans.items():
            box = claims.rows_of(steps, row, data, dict.fromkeys(data.select_dtypes("number"), 1))
            assert accepts(model, target, box).all(), text
            assert not rules or len(steps) <= 3
        changes = {text: {s.feature: s.value for s in steps} for text, steps in plans.items()}
        front = advice.front.valid.changes().groupby("counterfactual")
        known = [dict(zip(one.feature, one.after, strict=True)) for _, one in front]
        known = [*changes.values(), *(one for one in known if agrees(one, advice))]
        for limits, said in seen[:-1]:  # The last setting has no limit.
            shown = [changes[text] for text in said if text in changes]
            assert all(keeps(one, limits, row) for one in shown)
            assert bool(shown) == any(keeps(one, limits, row) for one in known)
            assert ("We found no plan" in said[0]) == (not shown)
            if shown:
                is_offered = all(f"<{name}>" in limits for name in shown[0])
                assert ("already enough" in said[0]) == is_offered
                assert sum("still works" in text for text in said) == len(shown)
                n_answered += 1
    assert n_answered > 100


def agrees(changes, advice):
    """Whether no number moves against the plans."""
    planned = advice.changes().query("up_to == up_to")
    return all(
        (changes.get(move.feature, move.after) > move.before) == (move.after > move.before)
        for move in planned.dropna(subset="up_to").itertuples()
    )


def test_firefox_gives_the_same_answers(visit, advice, tmp_path):
    html = advice.to_html()
    assert in_firefox(html, EVERY_SETTING, tmp_path) == visit(html).evaluate(EVERY_SETTING)


def slide_to(page, name, label):
    slider = page.get_by_role("slider", name=name)
    slider.press("Home")
    for _ in range(int(slider.get_attribute("max"))):
        if slider.get_attribute("aria-valuetext") != label:
            slider.press("ArrowRight")
    expect(slider).to_have_attribute("aria-valuetext", label)


@at_both_widths
def test_half_the_way_by_keyboard_gets_the_rest_and_a_safer_plan(visit, advice):
    page = visit(advice.to_html())
    page.get_by_role("checkbox", name="term").press("Space")
    slide_to(page, "pay", "up to 100")
    lead, least, _, safer, *_ = page.locator("#answer p").all_inner_texts()
    assert (lead, safer) == ("This would make up the rest:", "This is safer:")
    # The score is 16 with that pay, so the debt must fall by 14 to 46.
    assert 42 <= int(re.fullmatch(r"Raise pay to 100, and lower debt to (\d+)\.", least)[1]) <= 46
    expect(page.locator("#answer b").first).to_contain_text("lower debt")
    assert_accessible(page)

    slide_to(page, "debt", "down to 40")
    reload(page)
    expect(page.locator("#answer p").first).to_have_text("What you can do is already enough:")
    page.get_by_role("checkbox", name="debt").press("Space")
    expect(page.get_by_role("status")).to_contain_text("no plan that keeps to what you can do")
    page.get_by_role("checkbox", name="pay").press("Space")
    expect(page.get_by_role("status")).to_contain_text(
        re.compile(r"without a change to \w+, \w+ or")
    )


@pytest.mark.parametrize("screen", [PHONE])
def test_by_touch_no_control_moves_and_the_answer_is_in_sight(visit, loans):
    model, data, rejected = loans
    advice = moc.Explainer(model, data).advise(rejected.iloc[[0]], "good")
    page = visit(advice.to_html(), has_touch=True)
    controls = [*page.get_by_role("slider").all(), *page.get_by_role("checkbox").all()]
    assert len(controls) > 8
    for control in controls:
        control.evaluate("control => control.scrollIntoView({ block: 'end' })")
        before = [each.bounding_box() for each in controls]
        control.tap()
        assert [each.bounding_box() for each in controls] == before
        expect(page.locator("#answer .lead").first).to_be_in_viewport(ratio=1)
    assert_accessible(page)


def test_copied_plans_have_their_numbers_and_a_pasted_address_is_followed(visit, advice):
    page = visit(advice.to_html())
    copied = page.locator("#plans").evaluate(
        "list => (getSelection().selectAllChildren(list), getSelection().toString())"
    )
    assert " ".join(copied.split()) == " ".join(re.findall(r"(?m)^\d\. .*", advice.to_text()))
    page.get_by_role("checkbox", name="pay").check()
    slide_to(page, "debt", "down to 50")
    other = visit(advice.to_html())
    other.goto(page.evaluate("location.href"))
    expect(other.get_by_role("status")).to_have_text(page.get_by_role("status").text_content())
    other.evaluate("location.hash = ''")
    expect(other.get_by_role("checkbox", name="pay")).not_to_be_checked()


def test_print_has_the_readers_answer_and_no_controls(visit, advice):
    page = visit(advice.to_html())
    page.emulate_media(media="print")
    expect(page.get_by_role("status")).to_be_hidden()
    page.emulate_media(media="screen")
    page.get_by_role("checkbox", name="pay").check()
    page.emulate_media(media="print")
    expect(page.get_by_role("status")).to_contain_text("ower debt")
    expect(page.get_by_role("status")).to_be_visible()
    expect(page.get_by_role("checkbox")).to_have_count(0)


@pytest.mark.parametrize("n_rows", [49, 60])
def test_each_answer_says_its_own_safety(visit, n_rows):
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 101, (n_rows, 2)), columns=["a", "b"])
    advice = moc.Explainer(lambda d: d.a + d.b / 5, data).advise([50, 0], moc.Value(at_least=68))
    page = visit(moc.Advice.from_json(advice.to_json()).to_html())
    page.get_by_role("checkbox", name="a", exact=False).first.check()
    _, plan, note = page.locator("#answer p").all_inner_texts()
    assert int(re.fullmatch(r"Raise b to (\d+)\.", plan)[1]) >= 90
    assert note.startswith("This leaves little room" if n_rows < 50 else "If we update our method")


@pytest.mark.parametrize("name", ["advice-v1", "advice-reserves-v1"])
def test_stored_advice_gives_a_page_with_boxes_but_no_sliders(visit, name):
    advice = moc.Advice.from_json((stored.FOLDER / f"{name}.json").read_text())
    page = visit(advice.to_html())
    expect(page.get_by_role("slider")).to_have_count(0)
    answers = {said[1] for _, said in page.evaluate(EVERY_SETTING) if said[1:]}
    assert (len(answers) > len(advice)) == ("reserves" in name)
    assert_accessible(page)


def test_the_page_is_small_with_many_features_and_long_words():
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 1000, (900, 40))).add_prefix("n")
    advice = moc.Explainer(lambda d: d.sum(axis=1), data).advise(
        [400] * 40, moc.Value(at_least=16_700)
    )
    names, units = (
        {name: f"ваш показатель {name} " * 5 for name in data},
        dict.fromkeys(data, "рублей"),
    )
    assert len(advice.to_html(names=names, units=units).encode()) < 200_000


@at_both_widths
def test_the_first_screen_has_the_plans_and_the_page_is_the_whole_letter(visit, loans):
    model, data, rejected = loans
    rules = moc.Constraints(fixed=["Age", "Marital", "Records"], max_changes=3)
    advice = moc.Explainer(model, data).advise(rejected.iloc[[0]], "good", constraints=rules)
    page = visit(advice.to_html(), java_script_enabled=False)
    assert len(advice) == 3
    for part in [page.locator("h1"), *page.locator("#plans li:visible").all()]:
        box = part.bounding_box()
        assert box["y"] + box["height"] <= page.viewport_size["height"]
    assert not page.get_by_role("checkbox").count()
    for media in ("screen", "print"):
        page.emulate_media(media=media)
        shown = " ".join(page.locator("main").inner_text().split())
        for line in advice.to_text().splitlines():
            assert re.sub(r"^- |\.$", "", line) in shown


@pytest.mark.parametrize("has_plan", [True, False])
@at_both_widths
def test_hostile_words_stay_text_for_the_person(visit, has_plan):
    data = pd.DataFrame({TRAP: ["x" * 150, TRAP] * 30, "n": range(60)})
    rules = moc.Constraints(fixed=() if has_plan else TRAP)
    advice = moc.Explainer(lambda d: d[TRAP] == TRAP, data).advise(
        data.iloc[0], True, constraints=rules
    )
    name = f"{TRAP}' {{names}} $& {{{{ 7 }}}}"
    page = visit(
        advice.to_html(
            names={TRAP: name, "n": "n", "prediction": TRAP},
            levels={"prediction": {False: f"</title>{TRAP}"}},
            next_step=TRAP,
        )
    )
    expect(page.locator("#reasons li")).to_have_text([f'We have {name} as "{"x" * 150}".'])
    expect(page.locator("main > :last-child p")).to_have_text(TRAP)
    if has_plan:
        expect(page.locator("#plans li")).to_contain_text(f'to "{TRAP}".')
        page.get_by_role("checkbox").check()
        expect(page.get_by_role("status")).to_contain_text(f"a change to {name}.")
    else:
        expect(page.locator("#no-plan li")).to_contain_text(f"enough to change {name} from")
    assert page.locator("img").count() == 0
    assert_accessible(page)
