"""The manual's examples run, and its links and reference match the code."""

import doctest
import inspect
import json
import re
import shlex
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pandas as pd
import pytest

import moc
from moc.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODELS = ROOT / "docs" / "tables-and-models.md"
# Never constructed:
RESULTS = (
    "Advice",
    "Counterfactuals",
    "Explanations",
    "ParetoSet",
    "Path",
    "Review",
    "SharedActions",
)


def blocks(page):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    return [
        (kind, code)
        for kind, code in found
        if kind == "python" or kind == "toml" or code.startswith("moc ")
    ]


def run(page, with_torch=False):
    names = {"__name__": "example"}
    for kind, code in blocks(page):
        if kind == "sh":
            assert main(shlex.split(code.replace("\\\n", ""))[1:]) == 0
        elif kind == "toml":
            Path("wording.toml").write_text(code, encoding="utf-8")
        elif with_torch or "import torch" not in code:
            exec(compile(code, page.name, "exec"), names)
    return names


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.filterwarnings("ignore:::distributed", "ignore::ResourceWarning")  # its own sockets
@pytest.mark.parametrize("page", [page for page in PAGES[1:] if blocks(page)], ids=lambda p: p.name)
def test_the_examples_run(page):
    assert "moc" in run(page)


def test_the_readme_example_is_short_and_right(capsys):
    code = next(code for kind, code in blocks(PAGES[0]) if kind == "python")
    assert len([line for line in code.splitlines() if line]) <= 10
    names = run(PAGES[0])
    printed = capsys.readouterr().out
    assert "any one of these plans" in printed
    assert "not make sure of any room" not in printed
    assert printed.count("would have been good") == 3
    assert (names["model"].predict(names["front"].valid.rows) == "good").all()


def test_the_torch_example():
    pytest.importorskip("torch")
    assert "network" in run(MODELS, with_torch=True)


def test_the_remote_scorer_example():
    class Scorer(BaseHTTPRequestHandler):
        def do_POST(self):
            rows = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps([2 * row["a"] for row in rows]).encode())

    with HTTPServer(("127.0.0.1", 0), Scorer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        score = run(MODELS)["remote_scorer"](f"http://127.0.0.1:{server.server_port}")
        explainer = moc.Explainer(score, pd.DataFrame({"a": [0, 10]}))
        front = explainer.explain({"a": 1}, moc.Value(at_least=7))
        server.shutdown()
    assert front.valid.rows.a[0] == 4


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("name", moc.__all__)
def test_the_reference_has_every_public_name_and_option(name):
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    public = getattr(moc, name)
    members = {name: public}
    if inspect.isclass(public):
        members |= {key: getattr(public, key) for key in vars(public) if not key.startswith("_")}
    for key, member in members.items():
        assert re.search(rf"\b{key}\b", reference), key
        if callable(member) and not (name in RESULTS and key == name):
            listed = " ".join(re.findall(rf"\b{key}\((.*?)\)`", reference))
            options = set(inspect.signature(member).parameters) - {"self"}
            assert options <= set(re.findall(r"\w+", listed)), key


def public_members():
    """Every public name, and every member of a class that moc defines."""
    problem = moc.Explainer(len, pd.DataFrame({"a": [0, 1]})).problem([0], moc.Value(at_least=1))
    found = {name: getattr(moc, name) for name in moc.__all__}
    found |= {"load_credit": moc.datasets.load_credit, "problem": type(problem)}
    for name, public in list(found.items()):
        for base in inspect.getmro(public) if inspect.isclass(public) else ():
            for key in vars(base) if base.__module__.startswith("moc.") else ():
                member = getattr(base, key)
                if not key.startswith("_") and (callable(member) or isinstance(member, property)):
                    found[f"{name if base is public else base.__name__}.{key}"] = member
    return found


@pytest.mark.core
@pytest.mark.parametrize(("name", "member"), public_members().items(), ids=list(public_members()))
def test_help_is_enough_to_use_each_public_name(name, member):
    text = inspect.getdoc(member)
    if inspect.isroutine(member):
        assert "\nReturns\n" in text
    if callable(member) and name not in (*RESULTS, "problem"):
        described = re.findall(r"^\w.*", text.partition("\nParameters\n")[2], re.M)
        options = set(inspect.signature(member).parameters) - {"self"}
        assert options <= set(re.findall(r"\w+", " ".join(described)))
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)  # with nothing imported
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted
    assert not failed
