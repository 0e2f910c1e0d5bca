"""Fixtures and checks for the tests that open a page in a real browser."""

import json
import os
import re
import shutil
import subprocess

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

PHONE, DESKTOP = {"width": 375, "height": 667}, {"width": 1280, "height": 720}
TRAP = "</script><img src=x onerror=\"document.title='hit'\">"
at_both_widths = pytest.mark.parametrize("screen", [PHONE, DESKTOP], ids=["phone", "desktop"])


def on_path(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        assert not os.environ.get("CI"), f"CI must install {names[0]}"
        pytest.skip(f"{names[0]} is not on PATH, so the page is not tested in it")
    return path


@pytest.fixture(scope="module")
def browser():
    path = on_path("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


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


def in_firefox(html, function, folder):
    """What a JavaScript function returns on the page. Playwright cannot drive a stock Firefox."""
    program, page, profile = (
        on_path("firefox", "firefox-esr"),
        folder / "f.html",
        folder / "profile",
    )
    script = f"<script>dump(`\\nRESULT ${{JSON.stringify(({function})())}}\\n`)</script>"
    page.write_text(html.replace("</body>", f"{script}</body>"), encoding="utf-8")
    profile.mkdir()
    (profile / "user.js").write_text('user_pref("browser.dom.window.dump.enabled", true);')
    options = "--headless", "--profile", profile, "--screenshot", folder / "f.png", page.as_uri()
    run = subprocess.run([program, *options], capture_output=True, timeout=300, check=True)
    return json.loads(re.search(rb"^RESULT (.*)", run.stdout, re.M)[1])
