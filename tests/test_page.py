"""The analyst's page and the person's, in a real browser."""

import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright
from scipy.spatial.distance import pdist

import moc

PHONE, DESKTOP = {"width": 375, "height": 667}, {"width": 1280, "height": 720}
TRAP = "</script><img src=x onerror=\"document.title='hit'\">"


@pytest.fixture(scope="module")
def browser():
    path = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    if path is None:
        assert not os.environ.get("CI"), "CI must install Chromium"
        pytest.skip("Chromium is not on PATH, so the page is not tested in a browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


at_both_widths = pytest.mark.parametrize("screen", [PHONE, DESKTOP], ids=["phone", "desktop"])


@pytest.fixture
def screen():
    return DESKTOP


@pytest.fixture
def visit(browser, tmp_path, screen):
    pages, trouble, path = [], [], tmp_path / "page.html"

    def open_page(html, **options):
        pages.append(page := browser.new_page(viewport=screen, **options))
        for event in ("pageerror", "console"):
            page.on(event, lambda what: trouble.append(what))  # Playwright takes no built-in method
        page.on("request", lambda asked: asked.is_navigation_request() or trouble.append(asked))
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert trouble == []


def reload(page):
    """From inside, since the browser may not have heard of the page's latest address yet."""
    with page.expect_event("load"):
        page.evaluate("location.reload()")


def assert_accessible(page):
    """WCAG 2.2 at level AA, as far as axe can tell, and nothing is wider than the screen."""
    tags = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]
    found = Axe().run(page, options={"runOnly": tags})
    assert found.response["passes"]
    assert found.generate_snapshot() == ""
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


@pytest.fixture(scope="module")
def front():
    """It takes a, or b and c together."""
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 101, (200, 3)), columns=list("abc"))
    explainer = moc.Explainer(lambda d: np.maximum(d.a, np.minimum(d.b, d.c)), data)
    return explainer.explain(dict.fromkeys("abc", 50), moc.Value(at_least=60))


def test_strategies_and_plot_follow_the_controls(visit, front):
    page = visit(front.to_html())
    expect(page.get_by_text("explains the model, not the world")).to_be_visible()
    expect(page.locator("#strategies li")).to_have_text(front.strategies().to_text().splitlines())
    n_points = page.locator(".point").count()

    page.get_by_label("a", exact=True).uncheck()
    expect(page.locator("#strategies li")).to_have_text([front.strategies()[1].to_text()])
    assert 0 < page.locator(".point").count() < n_points
    page.get_by_label("Most changes").fill("1")
    expect(page.locator("#count")).to_contain_text("With the ticked features it takes 2")
    expect(page.locator(".point")).to_have_count(0)
    page.get_by_label("b", exact=True).uncheck()
    expect(page.locator("#count")).to_contain_text("changes only the ticked features")


def test_clicking_a_point_shows_its_changes(visit, front):
    page = visit(front.to_html())
    page.locator(".point.strategy").last.click()
    expect(page.locator("#detail td")).to_have_text(["b", "50", "60", "c", "50", "60"])


@at_both_widths
def test_own_objectives_are_axes_and_their_least_can_be_chosen(visit):
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 21, (50, 2)), columns=list("ab"))
    own = {"euros": lambda new, old: 900 * new.a + 100 * new.b - 9000, TRAP: lambda new, old: new.b}
    explainer = moc.Explainer(lambda d: 2 * d.a + d.b, data)
    front = explainer.explain({"a": 5, "b": 5}, moc.Value(at_least=25), minimize=own)
    page = visit(front.to_html(include_data_rows=True))
    titles = page.locator("#plot text").filter(has_text=re.compile("[a-z]"))
    expect(titles).to_contain_text(["euros", "</script>"])
    assert_accessible(page)

    def is_outermost(coordinate, end):
        places = [float(p.get_attribute(coordinate)) for p in page.locator(".point").all()]
        return float(page.locator(".selected").get_attribute(coordinate)) == end(places)

    page.get_by_role("button", name=f"euros: {front.valid.objectives.euros.min():,.0f}").click()
    cheapest = front.valid.best({"euros": 1})
    expect(page.locator("#detail")).to_contain_text(cheapest.to_text())
    expect(page.locator("#own")).to_contain_text(f"{TRAP}: {cheapest.rows.b[0]}")
    assert is_outermost("cx", min)
    page.get_by_label("Across").select_option(label="distance to the data")
    page.get_by_label("Up", exact=True).select_option(label="euros")
    reload(page)
    expect(titles).to_have_text(["distance to the data", "euros"])
    assert is_outermost("cy", max)


def test_the_keyboard_does_everything(visit, front):
    page = visit(front.to_html())
    for key in ["Tab", "Space"]:
        page.keyboard.press(key)
    expect(page.locator("#strategies li")).to_have_count(1)
    for key in ["Space", *["Tab"] * 8, "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#detail td").first).to_have_text("b")
    for key in ["Tab", "Home"]:
        page.keyboard.press(key)
    expect(page.locator("#detail td")).to_have_text(["a", "50", "60"])
    page.keyboard.press("ArrowRight")
    changed = page.locator("#detail td:first-child").all_text_contents()
    assert changed != ["a"]  # and not a near-copy


@at_both_widths
def test_text_stays_text_and_fits_a_phone(visit):
    data = pd.DataFrame({TRAP: ["x" * 150, TRAP, TRAP], "n": [0, 5, 9]})
    front = moc.Explainer(lambda d: d[TRAP] == TRAP, data).explain(data.iloc[0], True)
    page = visit(front.to_html())
    expect(page.locator("#detail td")).to_have_text([TRAP, "x" * 150, TRAP])
    assert page.locator("img").count() == 0
    assert_accessible(page)


def test_other_peoples_records_are_left_out():
    data = pd.DataFrame({"a": [0, 777, 1000], "b": [0, 1, 1]})
    front = moc.Explainer(lambda d: d.a, data).explain({"a": 0, "b": 1}, moc.Value(at_least=770))
    assert "a had been 777 " in front.to_html(include_data_rows=True)
    assert "a had been 777 " not in front.to_html()
    assert "a had been 770 " in front.to_html()


@pytest.mark.parametrize(("goal", "words"), [(0, "Nothing has to change"), (99, "Nearest miss")])
def test_pages_with_nothing_to_explore(visit, goal, words):
    data = pd.DataFrame({"a": [0, 9, 3], "b": [0, 0, 9]})
    front = moc.Explainer(lambda d: d.a + d.b, data).explain([1, 1], moc.Value(at_least=goal))
    expect(visit(front.to_html()).get_by_text(words)).to_be_visible()


@pytest.fixture(scope="module")
def wide_front():
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 101, (300, 100))).add_prefix(
        "measure_"
    )
    explainer = moc.Explainer(lambda d: d.iloc[:, :30].max(axis=1), data)
    rules = moc.Constraints(fixed="measure_99")
    return explainer.explain([50] * 100, moc.Value(at_least=60), constraints=rules)


def test_many_features_can_be_searched_and_ticked_together(visit, wide_front):
    page = visit(wide_front.to_html())
    page.get_by_role("button", name="Untick all").click()
    expect(page.locator("#count")).to_contain_text("No feature is ticked")
    page.get_by_role("searchbox").fill("SURE_99")
    expect(page.locator("#found")).to_contain_text("Held by the constraints: measure_99.")
    name = wide_front.select(1).changes().feature[0]
    page.get_by_role("searchbox").fill(name)
    page.get_by_role("button", name="Tick all", exact=True).click()
    expect(page.locator("#strategies li").first).to_contain_text(f"If {name} had")
    listed = page.locator("#strategies li").all_text_contents()
    reload(page)
    expect(page.locator("#strategies li")).to_have_text(listed)
    assert len(listed) < len(wide_front.strategies())


@at_both_widths
def test_the_selected_table_stays_in_view_and_all_strategies_print(visit, wide_front):
    page = visit(wide_front.to_html())
    for chosen in (page.locator("#strategies button").nth(4), page.locator(".point").last):
        chosen.click()
        expect(page.locator("#detail td").first).to_be_in_viewport(ratio=1)
    expect(page.locator("#strategies li:visible")).to_have_count(5)
    page.emulate_media(media="print")
    sentences = wide_front.strategies().to_text().splitlines()
    assert len(sentences) > 5
    expect(page.locator("#strategies li:visible")).to_have_text(sentences)


@at_both_widths
def test_points_keep_apart_and_needless_changes_are_marked(visit, loan_front):
    page = visit(loan_front.to_html())
    places = page.locator(".point").evaluate_all(
        "dots => dots.map(dot => [dot.cx, dot.cy, dot.r].map(length => length.baseVal.value))"
    )
    assert pdist(np.array(places)[:, :2]).min() > 2 * places[0][2]
    page.locator("#plot").press("End")
    assert_accessible(page)
    expect(page.locator("#detail .note")).to_contain_text("towards the data")
    needed = page.locator("#detail td:first-child:not(.spare)").all_text_contents()
    assert needed in [one.changes().feature.tolist() for one in loan_front.strategies()]


@pytest.fixture(scope="module")
def advice():
    """Any one of five will do. Which reserves pass depends on the seed; with this one, c does."""
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 101, (900, 5)), columns=list("abcde"))
    explainer = moc.Explainer(lambda d: d.max(axis=1) >= 70, data)
    return explainer.advise([55, 45, 35, 25, 15], True, k=2, random_state=1)


NAMES = {name: f"your {name * 3}" for name in "abcde"}


@at_both_widths
def test_the_person_rules_out_by_keyboard_and_sees_the_next_best_plans(visit, advice):
    page = visit(advice.to_html(names=NAMES))
    plans = page.locator("#plans li:visible")
    expect(plans).to_contain_text(["your aaa to at least", "your bbb to at least"])
    for key in ["Tab", "Space"]:
        page.keyboard.press(key)
    expect(page.get_by_role("checkbox").first).to_be_checked()
    reload(page)
    expect(plans).to_have_count(2)
    expect(plans).to_contain_text(["your bbb to at least", "your ccc to "])
    assert (
        int(re.fullmatch(r"Raise your ccc to (\d+) \(now 35\)\.", plans.last.inner_text())[1]) > 70
    )
    assert_accessible(page)
    for box in page.get_by_role("checkbox").all():
        box.check()
    expect(plans).to_have_count(0)
    expect(page.get_by_role("status")).to_contain_text("None of the plans that we found")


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
            assert re.sub(r"^(-|\d\.) |\.$", "", line) in shown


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
            names={TRAP: name, "prediction": TRAP},
            levels={"prediction": {False: f"</title>{TRAP}"}},
            next_step=TRAP,
        )
    )
    expect(page.locator("#reasons li")).to_have_text([f"{name}: {'x' * 150}."])
    expect(page.locator("main > :last-child p")).to_have_text(TRAP)
    if has_plan:
        expect(page.locator("#plans li")).to_contain_text(f"to {TRAP}.")
        page.get_by_role("checkbox").check()
        expect(page.get_by_role("status")).to_contain_text(f"a change to {name}.")
    else:
        expect(page.get_by_text("We kept these unchanged")).to_contain_text(name)
    assert page.locator("img").count() == 0
    assert_accessible(page)


@pytest.mark.parametrize("n_rows", [49, 60])
def test_a_less_safe_plan_is_the_last_resort(visit, n_rows):
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 101, (n_rows, 2)), columns=["a", "b"])
    explainer = moc.Explainer(lambda d: d.a + d.b / 5, data)
    advice = explainer.advise([50, 0], moc.Value(at_least=68))
    page = visit(moc.Advice.from_json(advice.to_json()).to_html())
    page.get_by_label("A", exact=True).check()
    last = page.locator("#plans li:visible").inner_text()
    note = (
        "This plan has less room" if n_rows < 50 else "If we update the way we decide, the chance"
    )
    assert int(re.match(rf"Raise b to (\d+) \(now 0\)\.\s+{note}", last)[1]) >= 90
    assert (advice.rows.a > 50).all()
