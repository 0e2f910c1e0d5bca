"""The document of a review: what it says and withholds, and how a browser shows and prints it."""

import re

import numpy as np
import pandas as pd
import pytest

import moc
from tests.browser import TRAP, assert_accessible, at_both_widths
from tests.lender import DATA, REJECTED, ROWS, RULES, TARGET, score

SECTIONS = [
    "Summary",
    "Who has no way out",
    "Which groups bear more",
    "Findings",
    "What would help most",
    "Old letters",
    "Method",
    "What this review cannot show",
]


@pytest.fixture(scope="module")
def review():
    old = moc.Explainer(lambda d: score(d) + 9, DATA).advise_many(
        REJECTED[:15], TARGET, constraints=RULES
    )
    return moc.Explainer(score, DATA).review(ROWS, TARGET, constraints=RULES, letters=old)


def test_the_summary_has_the_numbers_of_the_tables(review):
    summary, n, text = review.summary(), len(REJECTED), repr(review)

    def of(count):
        return f"{count} ({count / n:.0%})"

    assert f"The model rejects {n} of the 300 people." in text
    assert f"sturdy plan for {of(summary.sturdy.sum())}" in text
    assert f"For {of((summary.status == 'none_exists').sum())}, it is proved" in text
    assert f"would get {of(summary.served.sum())} of the rejected" in text
    assert review.subgroups.rule[0] in text
    assert all(f"{f.feature} ({f.n_rows} people)" in text for f in review.findings.itertuples())
    assert f"accepts {review.letters.holds.sum()} (" in text
    assert review.to_text().startswith(text)


def test_the_group_that_the_actions_leave_out_is_named(review):
    part = review.to_text().partition("Whom they leave out")[2].partition("Old letters")[0]
    assert "- job is farm and region is north" in part


@at_both_widths
def test_each_part_has_a_picture_and_a_table(review, visit):
    page = visit(review.to_html())
    assert page.locator("h2").all_inner_texts() == SECTIONS
    for section in page.locator("section").all()[1:-2]:
        assert section.locator("figure svg").count()
        assert section.locator("table").count()
    assert_accessible(page)


def test_bars_are_as_long_as_their_shares_and_nothing_is_cut_in_print(review, visit):
    page = visit(review.to_html())
    page.set_viewport_size({"width": 680, "height": 900})  # A4 less its margins
    page.emulate_media(media="print")
    figure = page.locator("figure").first
    whole = figure.locator("svg").first.evaluate("svg => svg.clientWidth")
    widths = figure.locator("rect").evaluate_all("all => all.map(bar => bar.getBBox().width)")
    status = review.summary().status
    assert widths[-1] / whole == pytest.approx(
        (status == "none_exists").sum() / len(REJECTED), abs=0.01
    )
    assert sum(widths) == pytest.approx(whole, rel=0.01)
    assert page.evaluate("document.documentElement.scrollWidth") <= 680
    assert page.pdf().startswith(b"%PDF")


def test_a_notebook_gets_the_same_document_whose_styles_reach_nothing_else(review):
    part = review._repr_html_()
    assert part.strip() in review.to_html()
    assert "<html" not in part
    rules = re.findall(r"^\s*([^@{}\n]+)\{", re.search("<style>(.*)</style>", part, re.S)[1], re.M)
    assert all(
        each.strip().startswith(".moc-document") for rule in rules for each in rule.split(",")
    )


def test_users_text_stays_text(visit):
    def renamed(table):
        return table.replace({"north": TRAP, "male": "{{ 7 * 7 }}$x$"}).rename(
            columns={"job": f"job {TRAP}"}
        )

    def model(d):
        d = d.rename(columns={f"job {TRAP}": "job"})
        return score(d.replace({TRAP: "north", "{{ 7 * 7 }}$x$": "male"}))

    review = moc.Explainer(model, renamed(DATA)).review(renamed(ROWS), TARGET, constraints=RULES)
    page = visit(review.to_html(examples=True))
    assert page.title() == "Model review"
    assert not page.locator("img, script").count()
    assert f"job {TRAP} is farm and region is {TRAP}" in page.inner_text("main")
    assert "{{ 7 * 7 }}$x$" in page.inner_text("main")


def test_nobodys_row_is_shown_unless_asked():
    rng = np.random.default_rng(0)
    own = {"shoes": lambda d: 1_000_003 + 7919 * rng.permutation(len(d))}
    data, rows = (
        DATA.assign(**own),
        ROWS[:200].assign(**own, name=[f"Person{i}" for i in range(200)]),
    )
    rows.loc[:2, "sex"] = "seldom"
    review = moc.Explainer(score, data).review(rows.set_index("name"), TARGET, constraints=RULES)
    example = review.examples.shoes.iloc[0]
    for text in (review.to_html(), review.to_text(), review._repr_html_(), review.to_json()):
        assert not any(str(n) in text.replace(",", "") for n in rows.shoes)
        assert "seldom" not in text
    assert "Person" not in review.to_html()
    for text in (review.to_html, review.to_text, review.to_json):
        assert str(example) in text(examples=True)
    assert review.protected.n_rows.min() >= 10


def test_no_figure_rests_on_under_ten_people():
    rows = pd.concat([REJECTED.query("sex == 'female'")[:25], REJECTED.query("sex == 'male'")[:4]])
    rows = pd.concat([rows, ROWS[(score(ROWS) >= 60) & (ROWS.sex == "male")][:30]])
    review = moc.Explainer(score, DATA).review(rows, TARGET, constraints=RULES)
    men = review.protected.iloc[1]
    assert men.share_need == 4 / 34
    assert men[["share_found", "effort", "share_served"]].isna().all()
    assert review.protected.share_found.isna().all()  # The women's and the total would give it.
    assert "Have a plan: withheld" in review.to_text()
    assert "Groups were not searched for" in repr(review)
    assert "nan" not in review.to_text()


def test_groups_that_were_not_compared_are_not_called_alike():
    rows = pd.concat([REJECTED.query("sex == 'female'")[:9], REJECTED.query("sex == 'male'")[:12]])
    text = repr(moc.Explainer(score, DATA).review(rows, TARGET, constraints=RULES))
    assert "By sex, no two groups are large enough to be compared." in text
    assert "No clear difference" not in text


def test_efforts_in_own_units_may_be_negative(visit):
    def saving(new, old):
        return 1000.0 * (new.income - old.income) - 50_000

    explainer = moc.Explainer(score, DATA)
    page = visit(explainer.review(ROWS[:70], TARGET, constraints=RULES, effort=saving).to_html())
    places = page.locator("circle").evaluate_all("all => all.map(c => c.getAttribute('cx'))")
    assert all(0 <= float(place[:-1]) <= 100 for place in places)
    assert "in the units given for this review" in page.inner_text("main")


def test_the_text_has_every_section(review):
    assert re.findall(r"(.*)\n---", review.to_text()) == SECTIONS
