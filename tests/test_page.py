"""The analyst's page, in a real browser."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from scipy.spatial.distance import pdist

import moc
from tests.browser import PHONE, TRAP, assert_accessible, at_both_widths, reload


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
    expect(page.locator("#detail td")).not_to_have_text(["a", "50", "60"])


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


def test_the_search_ignores_case_and_what_stands_between_words(visit):
    names = ["Gr_Liv_Area", "LotArea", "année.construite"]
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 101, (200, 3)), columns=names)
    front = moc.Explainer(lambda d: d.max(axis=1), data).explain([9] * 3, moc.Value(at_least=60))
    page = visit(front.to_html())
    for typed, found in {
        "Gr Liv": names[:1],
        "area gr": names[:1],
        "lot_area": names[1:2],
        "ANNEE con": names[2:],
        " ": names,
    }.items():
        page.get_by_role("searchbox").fill(typed)
        expect(page.locator("#boxes label:visible")).to_have_text(found)


@pytest.mark.parametrize(
    ("back", "forth", "coordinate"),
    [("ArrowLeft", "ArrowRight", "cx"), ("ArrowUp", "ArrowDown", "cy")],
)
def test_an_arrow_key_goes_its_own_way_and_reaches_every_point(
    visit, loan_front, back, forth, coordinate
):
    page = visit(loan_front.to_html())
    places = sorted(float(dot.get_attribute(coordinate)) for dot in page.locator(".point").all())
    for _ in places:
        page.locator("#plot").press(back)
    met = []
    for _ in places:
        met.append(float(page.locator(".selected").get_attribute(coordinate)))
        page.locator("#plot").press(forth)
    assert met == places


@pytest.mark.parametrize("screen", [PHONE])
def test_a_shared_address_shows_its_point_also_in_an_open_tab(visit, loan_front):
    page = visit(loan_front.to_html())
    page.get_by_role("checkbox").last.uncheck()
    page.locator("#plot").press("End")
    address, detail = page.evaluate("location.href"), page.locator("#detail").inner_text()
    opened, new = visit(loan_front.to_html()), visit(loan_front.to_html())
    new.goto("about:blank")
    for other in (opened, new):
        other.goto(address)
        expect(other.get_by_role("checkbox").last).not_to_be_checked()
        expect(other.locator("#detail")).to_have_text(detail, use_inner_text=True)
        expect(other.locator("#detail td").first).to_be_in_viewport(ratio=1)
        expect(other.locator(".selected")).to_be_in_viewport(ratio=0.99)
    opened.evaluate("location.hash = ''")
    expect(opened.get_by_role("checkbox").last).to_be_checked()
