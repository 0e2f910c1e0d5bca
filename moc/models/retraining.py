"""Models as they might be after retraining."""

from typing import Any

import numpy as np

from moc.common.checks import as_seed, whole_number


def refit(model: Any, X: Any, y: Any, *, n: int = 30, random_state: int | None = 0) -> list[Any]:
    """Clones of a scikit-learn model, each fitted on a bootstrap sample of the data.

    Pass the list to ``Explainer`` for advice that holds under all of them, or to
    ``Counterfactuals.holds_under`` to test advice. A classifier's samples keep the size of each
    class, so that every clone knows every label.

    Parameters
    ----------
    model
        A scikit-learn estimator or pipeline, fitted or not.
    X, y
        Its training data.
    n
        How many clones.
    random_state
        Seeds the samples, and any clone that has no seed of its own.

    Returns
    -------
    list of fitted estimators

    Examples
    --------
    >>> import moc
    >>> from sklearn.linear_model import LinearRegression
    >>> len(moc.refit(LinearRegression(), [[0], [1], [2], [3]], [0, 1, 2, 4], n=5))
    5
    """
    from sklearn.base import clone, is_classifier
    from sklearn.utils import resample

    if not hasattr(model, "fit") or not hasattr(model, "get_params"):
        raise TypeError(
            f"refit needs a scikit-learn estimator, not {type(model).__name__}. "
            "For other models, train several yourself and pass them as a list."
        )
    unseeded = [
        name
        for name, value in model.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    strata = y if is_classifier(model) else None
    seeds = np.random.default_rng(as_seed(random_state)).integers(2**31, size=whole_number(n, "n"))
    return [
        clone(model)
        .set_params(**dict.fromkeys(unseeded, seed))
        .fit(*resample(X, y, stratify=strata, random_state=seed))
        for seed in seeds.tolist()
    ]
