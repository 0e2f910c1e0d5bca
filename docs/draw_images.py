"""Run the manual's examples, and refresh the pictures and the printed output that follow them.

    python docs/draw_images.py [PAGE.md ...]

A Markdown image gets the last figure drawn above it. A ``text`` block gets what the example
above it printed. A page is run only as far as its last image or ``text`` block.
The picture of the applicant's page needs Chromium.
"""

import io
import re
import shlex
import shutil
import sys
import textwrap
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
from playwright.sync_api import sync_playwright

from moc.cli import main

DOCS = Path(__file__).resolve().parent
PARTS = re.compile(r"^```(?P<kind>\w+)\n(?P<code>.*?)^```|^!\[.*?\]\((?P<image>.*?)\)", re.M | re.S)


def printed_by(kind: str, code: str, names: dict) -> str:
    with redirect_stdout(io.StringIO()) as output:
        if kind == "python":
            exec(code, names)
        elif kind == "toml":
            Path("wording.toml").write_text(code, encoding="utf-8")
        elif code.startswith("moc "):
            main(shlex.split(code.replace("\\\n", ""))[1:])
    lines = output.getvalue().splitlines()
    return "".join(textwrap.fill(line, 100, subsequent_indent="   ") + "\n" for line in lines)


def refresh(page: Path) -> None:
    text = page.read_text(encoding="utf-8")
    results = [part for part in PARTS.finditer(text) if part["image"] or part["kind"] == "text"]
    if not results or "```python" not in text:
        return
    names, printed, end = {"__name__": "example"}, "", results[-1].end()

    def run(part: re.Match) -> str:
        nonlocal printed
        if part["image"]:
            plt.gcf().savefig(page.parent / part["image"], dpi=100)
            plt.close("all")
        elif part["kind"] == "text":
            return f"```text\n{printed}```"
        else:
            printed = printed_by(part["kind"], part["code"], names)
        return part[0]

    with TemporaryDirectory() as folder, chdir(folder):
        page.write_text(PARTS.sub(run, text[:end]) + text[end:], encoding="utf-8")


def draw_the_page() -> None:
    """Three screens of a phone, from the first example of ``letters.md``."""
    names: dict = {}
    exec(PARTS.search((DOCS / "letters.md").read_text(encoding="utf-8"))["code"], names)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 375, "height": 760}, device_scale_factor=1.5)
        page.set_content(names["page"])
        screens = [page.screenshot()]
        page.get_by_role("checkbox", name="job").check()
        page.get_by_role("slider", name="income").fill("3")
        for section in ("#what-if", "#reasons"):
            page.add_style_tag(content="body { padding-bottom: 100vh; }")
            page.locator(section).evaluate("section => scrollTo(0, section.offsetTop - 12)")
            screens.append(page.screenshot())
    figure, axes = plt.subplots(1, 3, figsize=(11.7, 7.7), layout="constrained")
    for ax, screen in zip(axes, screens, strict=True):
        ax.imshow(plt.imread(io.BytesIO(screen)))
        ax.set(xticks=[], yticks=[])
    figure.savefig(DOCS / "images" / "page.png", dpi=130)


if __name__ == "__main__":
    plt.switch_backend("agg")
    for page in sys.argv[1:] or [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]:
        refresh(Path(page).resolve())
        if Path(page).name == "letters.md":
            draw_the_page()
