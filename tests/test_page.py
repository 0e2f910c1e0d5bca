"""The page, in a real browser."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import moc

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


@pytest.fixture
def visit(browser):
    page, trouble = browser.new_page(), []
    for event in ("pageerror", "request", "console"):
        page.on(event, lambda what: trouble.append(what))  # Playwright takes no built-in method

    def open_page(html):
        page.set_content(html)
        return page

    yield open_page
    page.close()
    assert trouble == []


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
    expect(page.locator("#count")).to_contain_text("None of the counterfactuals")
    expect(page.locator(".point")).to_have_count(0)


def test_clicking_a_point_shows_its_changes(visit, front):
    page = visit(front.to_html())
    page.locator(".point.strategy").first.click()
    expect(page.locator("#detail td")).to_have_text(["b", "50", "60", "c", "50", "60"])


def test_the_keyboard_does_everything(visit, front):
    page = visit(front.to_html())
    for key in ["Tab", "Space"]:
        page.keyboard.press(key)
    expect(page.locator("#strategies li")).to_have_count(1)
    for key in ["Space", *["Tab"] * 5, "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#detail td").first).to_have_text("b")
    for key in ["Tab", "Home"]:
        page.keyboard.press(key)
    expect(page.locator("#detail td")).to_have_text(["a", "50", "60"])
    page.keyboard.press("ArrowRight")
    expect(page.locator("#detail p")).to_have_text(front.valid[1].to_text())


def test_text_stays_text_and_fits_a_phone(visit):
    data = pd.DataFrame({TRAP: ["x" * 150, TRAP, TRAP], "n": [0, 5, 9]})
    front = moc.Explainer(lambda d: d[TRAP] == TRAP, data).explain(data.iloc[0], True)
    page = visit(front.to_html())
    page.set_viewport_size({"width": 340, "height": 700})
    expect(page.locator("#detail td")).to_have_text([TRAP, "x" * 150, TRAP])
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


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
