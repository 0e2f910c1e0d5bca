"""numba's cache: filled by one command, used where it cannot be written to, and never stale."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.core

MODULE = """
from moc.common.jit import kernel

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
FULL_DISK = """
import resource

resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))  # room for an index, but for no code
"""
OTHER_NUMBA = "import numba; numba.__version__ += '.other'; "
CALL = "from some import twice; print(twice(2), len(twice.stats.cache_hits))"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "some.py").write_text(MODULE)
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}

    def run(program):
        command = [sys.executable, "-B", "-c", program]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    return run


def test_a_read_only_install_works_and_uses_a_cache_that_was_filled(run, tmp_path):
    assert run(READ_ONLY + CALL) == ["4", "0"]
    assert not list(tmp_path.rglob("*.nb?"))
    assert run(CALL) == ["4", "0"]
    assert run(READ_ONLY + CALL) == ["4", "1"]


def test_code_of_an_older_source_is_never_loaded_though_the_new_was_not_saved(run, tmp_path):
    assert run(CALL) == ["4", "0"]
    (tmp_path / "some.py").write_text(MODULE.replace("2 * number", "20 * number"))
    assert run(FULL_DISK + CALL) == ["40", "0"]
    assert run(CALL) == ["40", "0"]


def test_each_version_of_numba_loads_its_own_code_alone(run):
    assert run(CALL) == ["4", "0"]
    assert run(FULL_DISK + OTHER_NUMBA + CALL) == ["4", "0"]
    assert run(OTHER_NUMBA + CALL) == ["4", "0"]
    assert run(CALL) == ["4", "1"]


def test_the_cache_outlives_a_change_of_the_files_time(run, tmp_path):
    assert run(CALL) == ["4", "0"]
    os.utime(tmp_path / "some.py", (1, 1))
    assert run(CALL) == ["4", "1"]


@pytest.mark.parametrize(
    "change",
    [
        "del caching.CompileResultCacheImpl.__base__._locator_classes",
        "del caching.IndexDataCacheFile._load_data, caching.IndexDataCacheFile._save_data",
        "caching.FunctionCache.__init__ = None",
    ],
)
def test_kernels_work_if_numbas_private_classes_change(run, change):
    assert run(f"from numba.core import caching; {change}; {CALL}") == ["4", "0"]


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
explainer.explain(row, "good", constraints=moc.Constraints(linear=moc.Linear.constant(list(X)[5:])))
print(signatures() - before)
"""


def test_after_the_command_nothing_is_left_to_compile():
    printed = subprocess.check_output([sys.executable, "-c", COMPILE], text=True)
    assert printed.splitlines() == ["Compiled and cached.", "0"]
