import os

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests run in parallel themselves

import matplotlib
import pytest
from hypothesis import HealthCheck, settings
from sklearn.ensemble import HistGradientBoostingClassifier

import moc

pytest_plugins = ["tests.browser"]
matplotlib.use("Agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture(scope="session")
def loans():
    """A model, its training rows, and held-out rows that it rejects."""
    X, y = moc.datasets.load_credit()
    model = HistGradientBoostingClassifier(max_iter=30, max_depth=3).fit(X[:3500], y[:3500])
    return model, X[:3500], X[3500:][model.predict(X[3500:]) == "bad"]


@pytest.fixture(scope="session")
def loan_front(loans):
    model, data, rejected = loans
    rules = moc.Constraints(fixed=["Age", "Marital"])
    return moc.Explainer(model, data).explain(rejected.iloc[[0]], "good", constraints=rules)
