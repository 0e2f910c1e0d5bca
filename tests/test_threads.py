"""The threads that a model sees, and that the user's settings come back. Nothing is timed."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType, SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import ThreadpoolController

import moc
from moc.common import threads
from moc.common.threads import Pace, one_thread, own_threads
from moc.search.local import gaussian_process

pytestmark = pytest.mark.core

DATA = pd.DataFrame(np.random.default_rng(0).uniform(0, 9, (80, 3)).round(1), columns=[*"abc"])
ROWS, TARGET = DATA[DATA.a + DATA.b < 8][:3], moc.Value(at_least=12)
ROW, SEARCH = ROWS[:1], moc.Search(max_evaluations=300)
POOLS = ThreadpoolController()
# Some packages bring an OpenBLAS that was built without threads, and so always reports one.
POOLS.lib_controllers = [
    pool for pool in POOLS.lib_controllers if getattr(pool, "threading_layer", None) != "disabled"
]
OWN = 3


def counts(**kind):
    return {pool.num_threads for pool in (POOLS.select(**kind) if kind else POOLS).lib_controllers}


def score(frame):
    return frame.a + frame.b


@pytest.fixture(autouse=True)
def settings_come_back():
    with POOLS.limit(limits=OWN):
        for pool in POOLS.lib_controllers:  # As by default, any thread may set the limit.
            getattr(pool, "clear_controlling_thread", lambda: None)()
        yield
        assert counts() == {OWN}
        assert joblib.effective_n_jobs(2) == 2


@pytest.fixture
def clock(monkeypatch):
    """Time passes only when a test says so."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(threads, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    return clock


@pytest.fixture
def seen(clock):
    return set()


def watched(function, seen):
    def call(*args, **kwargs):
        seen.update(counts(), [joblib.effective_n_jobs(2)])
        return function(*args, **kwargs)

    return call


CALLS = {
    "explain": lambda e: e.explain(ROW, TARGET, search=SEARCH),
    "explain_many": lambda e: e.explain_many(ROWS, TARGET, search=SEARCH),
    "advise": lambda e: e.advise(ROW, TARGET, search=SEARCH),
    "reasons": lambda e: e.reasons(ROW, TARGET),
    "review": lambda e: e.review(DATA[score(DATA) < 12][:20], TARGET),
    "shared_actions": lambda e: e.shared_actions(ROWS, TARGET, k=1).apply(ROWS[:2]),
    "problem": lambda e: (problem := e.problem(ROW, TARGET)).evaluate(problem.xl[None]),
}


@pytest.mark.parametrize("call", CALLS)
def test_a_function_gets_one_thread(call, seen):
    CALLS[call](moc.Explainer(watched(score, seen), DATA))
    assert seen == {1}


def test_a_pipeline_gets_one_thread_while_it_is_read_and_refitted(seen, monkeypatch):
    model = make_pipeline(StandardScaler(), LinearRegression()).fit(DATA, score(DATA) + DATA.c % 1)
    monkeypatch.setattr(StandardScaler, "transform", watched(StandardScaler.transform, seen))
    monkeypatch.setattr(LinearRegression, "fit", watched(LinearRegression.fit, seen))
    explainer = moc.Explainer(model, DATA)
    assert (explainer.reading, seen) == ("read", {1})
    explainer.advise(ROW, TARGET, search=SEARCH)
    assert seen == {1}


def test_other_functions_and_the_local_search_get_one_thread(seen, monkeypatch):
    in_blas = set()
    monkeypatch.setattr(gaussian_process, "cholesky", watched(gaussian_process.cholesky, in_blas))
    derived = {"d": watched(lambda d: 2 * d.a, seen)}
    explainer = moc.Explainer(score, DATA.assign(d=2 * DATA.a), derived=derived)
    price = watched(lambda new, old: abs(new.a - old.a) + abs(new.b - old.b) ** 2, seen)
    explainer.explain(ROW.assign(d=2 * ROW.a), TARGET, minimize={"price": price})
    assert seen == in_blas == {1}


def test_refit_limits_small_fits_but_keeps_their_workers(seen, monkeypatch):
    monkeypatch.setattr(LinearRegression, "fit", watched(LinearRegression.fit, seen))
    moc.refit(LinearRegression(), DATA, score(DATA), n=1)
    assert seen == {1, 2}
    large = np.ones((500_000, 2))
    moc.refit(LinearRegression(), large, large[:, 0], n=1)
    assert OWN in seen


WORKERS = []


def noting_its_caller(frame):
    WORKERS.append((threading.get_ident(), *counts()))
    return score(frame)


def test_a_batch_keeps_the_users_back_end(clock):
    explainer = moc.Explainer(noting_its_caller, DATA)
    WORKERS.clear()
    with joblib.parallel_config("threading"):
        explainer.explain_many(ROWS, TARGET, search=SEARCH, n_jobs=2)
    callers = {caller for caller, *_ in WORKERS}
    assert callers - {threading.get_ident()}
    assert {tuple(each) for _, *each in WORKERS} == {(1,)}


def test_results_do_not_depend_on_the_threads(monkeypatch):
    with one_thread():
        model = HistGradientBoostingRegressor(max_iter=5).fit(DATA, score(DATA))

    def front():
        explainer = moc.Explainer(model, DATA, read_model=False)
        return explainer.explain(ROW, moc.Value(at_least=9), search=SEARCH).rows

    limited = front()
    monkeypatch.setattr(threads, "MANY_ROWS", 1)
    pd.testing.assert_frame_equal(front(), limited, check_exact=True)


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
@pytest.mark.parametrize("many_rows", [1, threads.MANY_ROWS])
def test_settings_come_back_after_an_error(error, many_rows, monkeypatch):
    def model(_):
        raise error

    monkeypatch.setattr(threads, "MANY_ROWS", many_rows)
    with pytest.raises(error):
        moc.Explainer(model, DATA).explain(ROW, TARGET)


def test_the_first_thread_in_may_be_the_first_out():
    with ThreadPoolExecutor(1) as other:
        before, limit = other.submit(counts).result(), one_thread()
        with one_thread():
            other.submit(limit.__enter__).result()
        assert counts(user_api="openmp") == {OWN}
        assert other.submit(counts).result() == {1}
        other.submit(limit.__exit__, None, None, None).result()
        assert other.submit(counts).result() == before


def test_many_threads_at_once(seen):
    explainer = moc.Explainer(watched(score, seen), DATA)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(CALLS["explain"], [explainer] * 8))
    assert seen == {1}


@pytest.mark.skipif(sys.platform == "win32", reason="Its OpenMP has no active levels.")
def test_lightgbm_runs_no_region_in_parallel():
    levels = pytest.importorskip("lightgbm").basic._LIB.omp_get_max_active_levels
    before = levels()
    with one_thread():
        assert levels() == 0
    assert levels() == before > 0


@pytest.mark.parametrize(
    ("wrap", "has_routing", "expected"),
    [(lambda m: m, False, 1), (make_pipeline, False, 1), (make_pipeline, True, -1)],
)
def test_catboost_is_asked_for_one_thread(wrap, has_routing, expected, seen, monkeypatch):
    catboost = pytest.importorskip("catboost")
    model = catboost.CatBoostClassifier(3, verbose=0, thread_count=1, allow_writing_files=False)
    model, real = wrap(model).fit(DATA, 1 * (score(DATA) > 9)), catboost.CatBoost._base_predict

    def noted(self, *args):
        seen.add(args[4])
        return real(self, *args)

    explainer = moc.Explainer(model, DATA, read_model=False)
    monkeypatch.setattr(catboost.CatBoost, "_base_predict", noted)
    with config_context(enable_metadata_routing=has_routing):
        explainer.explain(ROW, 1, search=SEARCH)
    assert seen == {expected}


def test_libraries_are_sought_again_only_after_an_import(monkeypatch):
    late = SimpleNamespace(filepath="late", n=OWN, get_num_threads=lambda: late.n)
    late.set_num_threads = lambda n: setattr(late, "n", n)
    with monkeypatch.context() as patch, one_thread():
        found = SimpleNamespace(lib_controllers=[late])
        patch.setattr(threads, "ThreadpoolController", lambda: found)
        with one_thread():
            assert late.n == OWN
        patch.setitem(sys.modules, "late", ModuleType("late"))
        with one_thread():
            assert late.n == 1
    threads._settings.cache_clear()
    assert late.n == OWN


def threads_of_calls(clock, sizes, alone, together):
    """The threads of each call to a model that takes so many seconds on one thread, and on more."""
    pace, used = Pace(), []
    with one_thread():
        for n_rows in sizes:
            with pace.call(n_rows):
                (n_threads,) = counts()
                clock.now += alone if n_threads == 1 else together
            used.append(n_threads)
            assert counts() == {1}
    return used


def test_a_long_call_keeps_its_threads(clock):
    assert threads_of_calls(clock, [100, 100, 100, 1, 200], 1, 0.2) == [1, 1, OWN, 1, OWN]


def test_a_large_call_keeps_its_threads(clock):
    assert threads_of_calls(clock, [threads.MANY_ROWS, 100], 1, 0.2) == [OWN, 1]


def test_overhead_is_not_taken_for_a_long_call(clock):
    assert set(threads_of_calls(clock, [1, 1, 1000, 5000], 0.01, 1)) == {1}


def test_threads_that_lose_are_seldom_tried_again(clock):
    assert threads_of_calls(clock, [100] * 200, 1, 5).count(OWN) == 3


def test_a_strict_limit_is_never_lifted(clock):
    with one_thread(strict=True), own_threads():
        assert threads_of_calls(clock, [threads.MANY_ROWS] * 3, 1, 0.2) == [1, 1, 1]
