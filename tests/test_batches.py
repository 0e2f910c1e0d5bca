import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_info

import moc
from moc.batch import dispatch
from moc.batch.workers import NoWorkersError, WorkerLostError
from tests.tables import Spy

DATA = pd.DataFrame({"a": np.arange(200) * 7 % 101, "b": np.arange(200) * 13 % 97})
TARGET = moc.Value(at_least=220)
SMALL = moc.Search(max_evaluations=200)
ROWS = DATA[:70]


def score(frame):
    return 2 * frame.a + frame.b


def explain_many(model=score, rows=ROWS, target=TARGET, data=DATA, **options):
    return moc.Explainer(model, data).explain_many(rows, target, **{"search": SMALL} | options)


def stored(fronts):
    return [front.to_json() for front in fronts]


@pytest.fixture(scope="module")
def expected():
    explainer = moc.Explainer(score, DATA)
    return stored(explainer.explain(ROWS.iloc[[i]], TARGET, search=SMALL) for i in range(len(ROWS)))


def test_a_batch_shares_calls_and_gives_each_row_its_own_answer(expected):
    spy = Spy(score)
    assert stored(explain_many(spy)) == expected
    assert len(spy.seen) < 2 * len(ROWS)
    assert stored(explain_many(rows=ROWS[::-3])) == expected[::-3]


def test_real_tables_give_the_same_in_a_batch(loans, loan_front):
    model, data, rejected = loans
    rules = moc.Constraints(fixed=["Age", "Marital"])
    batch = moc.Explainer(model, data).explain_many(
        rejected.iloc[[2, 0]], "good", constraints=rules
    )
    assert batch[1].to_json() == loan_front.to_json()


class Traveller:
    """A model that leaves a note wherever it is unpickled, and insists on a single thread."""

    def __init__(self, folder):
        self.folder = folder

    def __setstate__(self, state):
        self.__dict__ = state
        with (self.folder / "arrivals").open("a") as file:
            print(os.getpid(), file=file)

    def __call__(self, frame):
        assert all(pool["num_threads"] == 1 for pool in threadpool_info())
        return score(frame)


def assert_arrived_once_per_worker(folder):
    arrivals = (folder / "arrivals").read_text().split()
    assert len(arrivals) == len(set(arrivals)) <= 2


@pytest.mark.core
def test_processes_give_the_same(expected, tmp_path):
    assert stored(explain_many(Traveller(tmp_path), n_jobs=2)) == expected
    assert_arrived_once_per_worker(tmp_path)


@pytest.mark.filterwarnings("ignore")  # distributed's own, about ports and its shutdown
def test_a_dask_cluster_gives_the_same(expected, tmp_path):
    from distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster), joblib.parallel_config("dask"):
        assert stored(explain_many(Traveller(tmp_path))) == expected
    assert_arrived_once_per_worker(tmp_path)


def test_duplicate_labels_and_an_empty_batch():
    rows = DATA[:3].set_axis(["x", "x", "y"])
    summary = explain_many(rows=rows).summary()
    assert summary.index.tolist() == ["x", "x", "y"]
    assert summary.distance.is_monotonic_decreasing
    empty = explain_many(rows=DATA[:0], n_jobs=2)
    assert (
        len(empty) == len(empty.summary()) == len(empty.changes()) == len(empty.by_group([])) == 0
    )
    assert empty.feature_counts().n_people.tolist() == [0, 0]


def test_a_row_that_raises_fails_alone(tmp_path):
    def fussy(frame):
        if (frame.b == 13).any():
            raise RuntimeError("unlucky")
        return score(frame)

    rows = pd.DataFrame({"a": [0, 1, 2.5, 3], "b": [90, 13, 90, 80]})
    options = {"rows": rows, "constraints": moc.Constraints(fixed="b")}
    batch = explain_many(fussy, checkpoint=tmp_path, **options)
    summary = batch.summary()
    assert summary.status.tolist() == ["found", "failed", "failed", "found"]
    assert summary.error[1] == "RuntimeError: unlucky"
    assert "cannot hold 2.5" in summary.error[2]
    assert batch[3].to_json() == explain_many(**options)[3].to_json()
    for text in (
        repr(batch[1]),
        batch[1].to_html(),
        moc.ParetoSet.from_json(batch[1].to_json()).to_text(),
    ):
        assert "unlucky" in text
    assert batch[1].to_frame().empty


def test_a_mistake_that_concerns_every_row_is_raised():
    with pytest.raises(ValueError, match="unknown feature 'c'"):
        explain_many(constraints=moc.Constraints(fixed="c"))


def test_progress_is_shown_only_on_request(capsys):
    explain_many(rows=DATA[:2])
    assert capsys.readouterr() == ("", "")
    explain_many(rows=DATA[:2], progress=True)
    assert "2/2" in capsys.readouterr().err


DOOMED = """
import os, pathlib, signal, sys
from tests.test_batches import explain_many, score

def doomed(frame):
    if list(pathlib.Path(sys.argv[1]).glob("rows-*.json")):
        os.kill(os.getpid(), getattr(signal, sys.argv[2]))
    return score(frame)

signal.signal(signal.SIGINT, signal.default_int_handler)
explain_many(doomed, checkpoint=sys.argv[1])
"""


@pytest.mark.parametrize("signal", ["SIGKILL", "SIGINT"])
def test_a_killed_batch_resumes(expected, tmp_path, signal):
    command = [sys.executable, "-c", DOOMED, tmp_path, signal]
    assert (
        subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True).returncode < 0
    )
    assert len(list(tmp_path.glob("rows-*.json"))) == 1

    whole, resumed, finished = Spy(score), Spy(score), Spy(score)
    explain_many(whole)
    assert stored(explain_many(resumed, checkpoint=tmp_path)) == expected
    assert stored(explain_many(finished, checkpoint=tmp_path)) == expected
    assert resumed.n_rows < 0.8 * whole.n_rows
    assert len(finished.seen) == 1 + len(list(tmp_path.glob("rows-*.json")))


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ({"model": lambda d: 2 * d.a + 1.001 * d.b}, "model"),
        ({"rows": DATA[1:3]}, "rows"),
        ({"data": DATA[1:]}, "data"),
        ({"data": DATA.astype("int16")}, "features"),
        ({"target": moc.Value(at_least=221)}, "target"),
        ({"constraints": moc.Constraints(require=lambda d: d.a > d.b - 60)}, "require"),
        ({"constraints": moc.Constraints(fixed="a")}, "constraints"),
        ({"search": moc.Search(max_evaluations=201)}, "search"),
        ({"random_state": 1}, "random_state"),
    ],
)
def test_a_folder_from_another_question_is_refused(tmp_path, change, part):
    rule = moc.Constraints(require=lambda d: d.a > d.b - 50)
    question = {"rows": DATA[:2], "constraints": rule, "checkpoint": tmp_path}
    explain_many(**question)
    with pytest.raises(ValueError, match=f"different question.*{part}"):
        explain_many(**question | change)


@pytest.mark.core
def test_the_same_question_in_other_words_resumes(tmp_path):
    def low(d):
        return d.a < 99

    def high(d):
        return d.b > 1

    first = explain_many(
        rows=DATA[:2],
        constraints=moc.Constraints(
            only=["a", "b"], ranges={"a": (0, 95)}, levels={"b": [0, 13, 90]}, require=[low, high]
        ),
        checkpoint=tmp_path,
    )
    spy = Spy(score)
    again = explain_many(
        spy,
        DATA[:2].astype(float)[["b", "a"]],
        moc.Value(at_least=220.0, at_most=np.inf),
        constraints=moc.Constraints(
            levels={"b": [90.0, 0, 13]},
            ranges={"a": (0.0, np.int64(95))},
            max_changes=2,
            require={"b is high": high, "a is low": low},
        ),
        search=moc.Search(max_evaluations=200, population=12),
        checkpoint=tmp_path,
    )
    assert stored(again) == stored(first)
    assert len(spy.seen) == 2


@pytest.mark.core
def test_a_checkpoint_of_format_version_1_opens(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "stored" / "checkpoint-v1", tmp_path / "copy")
    spy = Spy(score)
    batch = explain_many(spy, rows=DATA[10:12], checkpoint=folder)
    assert len(spy.seen) == 2  # the probe, and a second look at the finished rows
    assert [front.valid.rows.iloc[0].tolist() for front in batch] == [[94, 33], [87, 46]]


def test_a_rule_that_no_probe_meets_does_not_hide_a_change_in_another(tmp_path):
    def resume(most):
        rules = moc.Constraints(require=[lambda d: d.a == 200, lambda d: d.b <= most])
        return explain_many(rows=DATA[:1], constraints=rules, checkpoint=tmp_path)

    resume(9)
    with pytest.raises(ValueError, match=r"different question.*require"):
        resume(60)


def test_a_change_too_slight_for_the_probe_rows_is_refused(tmp_path):
    data = pd.DataFrame({"a": [0, 10, 90, 100]})

    def resume(threshold=50, rule=lambda d: d.a != 70):
        rules = moc.Constraints(require={"rule": rule})
        explainer = moc.Explainer(lambda d: d.a >= threshold, data)
        return explainer.explain_many(data[:2], True, constraints=rules, checkpoint=tmp_path)

    assert resume().summary().equals(resume().summary())
    with pytest.raises(ValueError, match=r"different question.*model"):
        resume(threshold=55)
    with pytest.raises(ValueError, match=r"different question.*require"):
        resume(rule=lambda d: d.a != 50)


def test_a_mask_gives_a_smaller_batch():
    batch = explain_many(rows=DATA[:4])
    mask = np.array([True, False, False, True])
    pd.testing.assert_frame_equal(batch[mask].summary(), batch.summary()[mask])


@pytest.mark.parametrize("umask", [0o002, 0o027])
def test_checkpoint_files_follow_the_umask(tmp_path, umask):
    before = os.umask(umask)
    try:
        explain_many(rows=DATA[:1], checkpoint=tmp_path)
    finally:
        os.umask(before)
    assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o666 & ~umask] * 2


@pytest.mark.core
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_multiprocessing_back_end_gives_the_same(expected, tmp_path):
    with joblib.parallel_config("multiprocessing"):
        assert stored(explain_many(Traveller(tmp_path), n_jobs=2)) == expected
    assert_arrived_once_per_worker(tmp_path)


def assert_only_the_fatal_row_fails():
    caller = os.getpid()

    def fatal(frame):
        if os.getpid() != caller and (frame.b == 13).any():
            os._exit(1)
        return 2 * frame.a + frame.b

    rows = pd.DataFrame({"a": [0, 1, 3], "b": [90, 13, 80]})
    options = {"rows": rows, "constraints": moc.Constraints(fixed="b")}
    batch, sound = explain_many(fatal, n_jobs=2, **options), explain_many(**options)
    summary = batch.summary()
    assert summary.status.tolist() == ["found", "failed", "found"], summary.error.tolist()
    assert "A worker died" in summary.error[1]
    assert stored(batch)[::2] == stored(sound)[::2]


@pytest.mark.core
@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
def test_a_row_that_kills_its_process_fails_alone(backend):
    with joblib.parallel_config(backend):
        assert_only_the_fatal_row_fails()


@pytest.mark.filterwarnings("ignore")  # distributed's own, about ports and its shutdown
def test_a_row_that_kills_its_dask_worker_fails_alone():
    import dask
    from distributed import Client, LocalCluster

    with dask.config.set({"distributed.scheduler.allowed-failures": 0}):
        cluster = LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        )
        with cluster, Client(cluster), joblib.parallel_config("dask"):
            assert_only_the_fatal_row_fails()


@pytest.mark.parametrize("n_rows", [1, 5])
def test_rows_lost_by_chance_are_retried(expected, monkeypatch, n_rows):
    losses = [WorkerLostError()]

    def map_on_workers(function, shared, chunks, n_jobs):
        yield from (function(shared, chunk) for chunk in chunks[1:])
        if losses:
            raise losses.pop()
        yield function(shared, chunks[0])

    monkeypatch.setattr(dispatch, "map_on_workers", map_on_workers)
    assert stored(explain_many(rows=ROWS[:n_rows], n_jobs=2)) == expected[:n_rows]


@pytest.mark.parametrize(("loss", "most"), [(WorkerLostError, 35), (NoWorkersError, 1)])
def test_a_batch_gives_up_on_workers_that_never_answer(monkeypatch, loss, most):
    attempts = []

    def map_on_workers(*arguments):
        attempts.append(arguments)
        raise loss

    monkeypatch.setattr(dispatch, "map_on_workers", map_on_workers)
    assert explain_many(n_jobs=2).summary().status.tolist() == ["failed"] * len(ROWS)
    assert len(attempts) <= most


def booster_and_its_threads(library, monkeypatch):
    """A model that wants three threads, and a list of those asked of the library from now on."""
    module, asked = pytest.importorskip(library), []
    if library == "lightgbm":
        model = module.LGBMRegressor(n_estimators=3, nthread=3, verbose=-1)
        owner, name = module.Booster, "predict"
    elif library == "xgboost":
        model = module.XGBRegressor(n_estimators=3, n_jobs=3)
        owner, name = module.Booster, "inplace_predict"
    else:
        model = module.CatBoostRegressor(iterations=3, verbose=0, allow_writing_files=False)
        owner, name = module.CatBoost, "_base_predict"
    model.fit(DATA, score(DATA))
    real = getattr(owner, name)

    def watched(self, *args, **kwargs):
        if library == "xgboost":
            asked.append(int(json.loads(self.save_config())["learner"]["generic_param"]["nthread"]))
        else:
            asked.append(kwargs["num_threads"] if library == "lightgbm" else args[4])
        return real(self, *args, **kwargs)

    monkeypatch.setattr(owner, name, watched)
    return model, asked


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
@pytest.mark.parametrize(
    "wrap",
    [lambda m: m, lambda m: m.predict, lambda m: lambda d: m.predict(d), make_pipeline],
    ids=["bare", "method", "closure", "pipeline"],
)
def test_boosters_use_one_thread_in_workers_only(library, wrap, monkeypatch):
    model, asked = booster_and_its_threads(library, monkeypatch)
    model.predict(DATA)
    own = asked.pop()

    def map_on_workers(function, shared, chunks, n_jobs):
        asked.clear()
        return (function(shared, chunk) for chunk in chunks)

    monkeypatch.setattr(dispatch, "map_on_workers", map_on_workers)
    assert "failed" not in set(explain_many(wrap(model), ROWS[:2], n_jobs=2).summary().status)
    assert set(asked) == {1}
    model.predict(DATA)
    assert asked[-1] == own != 1


@pytest.mark.parametrize("method", ["explain_many", "advise_many"])
def test_a_new_rule_against_a_single_stored_answer_is_noticed(tmp_path, method):
    def ask(model):
        many = getattr(moc.Explainer(model, DATA), method)
        return many(ROWS, TARGET, search=moc.Search(max_evaluations=400), checkpoint=tmp_path)

    last = [each for each in ask(score) if each.status == "found"][-1].valid.rows
    last = last[~last.apply(tuple, axis=1).isin([*map(tuple, DATA.to_numpy())])].iloc[-1]
    with pytest.raises(ValueError, match=r"different question.*model"):
        ask(lambda d: score(d).mask((d == last).all(axis=1), 0))


def test_an_answer_that_noise_tips_over_the_edge_is_searched_again(tmp_path):
    def lower(d):
        return score(d) - 1e-9 * ~(d.a * 1000 + d.b).isin(DATA.a * 1000 + DATA.b)

    first = explain_many(checkpoint=tmp_path)
    assert any((score(front.valid.rows) == 220).any() for front in first)
    for searches in (True, False):
        spy = Spy(lower)
        again = explain_many(spy, checkpoint=tmp_path)
        assert all((lower(front.valid.rows) >= 220).all() for front in again)
        assert (len(spy.seen) > 1 + len(list(tmp_path.glob("rows-*.json")))) == searches
