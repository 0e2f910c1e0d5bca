"""numba's cache: filled by one command, and used where it cannot be written to."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.core

MODULE = """
from moc.common.compiled import kernel

@kernel
def twice(number):
    return 2 * number
"""
READ_ONLY = """
import tempfile

def refuse(*_, **__):
    raise PermissionError

tempfile.TemporaryFile = refuse  # numba's test of a folder; for root, a mode would not fail it
"""
CALL = "from some import twice; print(twice(2), len(twice.stats.cache_hits))"


def test_a_read_only_install_works_and_uses_a_cache_that_was_filled(tmp_path):
    (tmp_path / "some.py").write_text(MODULE)
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}

    def run(program):
        command = [sys.executable, "-c", program]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert run(READ_ONLY + CALL) == ["4", "0"]
    assert not list(tmp_path.rglob("*.nbi"))
    assert run(CALL) == ["4", "0"]
    assert run(READ_ONLY + CALL) == ["4", "1"]


COMPILE = """
import gc, numba, moc
from moc.cli import main
from sklearn.ensemble import RandomForestClassifier

def signatures():
    kernels = (each for each in gc.get_objects() if type(each) is numba.core.registry.CPUDispatcher)
    return sum(len(each.signatures) for each in kernels if each.__module__.startswith("moc."))

assert main(["compile"]) == 0
before = signatures()
X, y = (part[:600] for part in moc.datasets.load_credit())
X = X.select_dtypes("number")
model = RandomForestClassifier(10, max_depth=4, random_state=0).fit(X, y)
explainer, row = moc.Explainer(model, X), X[model.predict(X) == "bad"][:1]
for exact in (False, True):
    front = explainer.explain(row, "good", search=moc.Search(max_evaluations=600, exact=exact))
explainer.advise(row, "good")
explainer.path(row, front[0])
print(signatures() - before)
"""


def test_after_the_command_nothing_is_left_to_compile():
    printed = subprocess.check_output([sys.executable, "-c", COMPILE], text=True)
    assert printed.splitlines() == ["Compiled and cached.", "0"]
