"""Read CatBoost's symmetric trees from its JSON."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy.special import logit

from moc.models.libraries import probability_threshold
from moc.models.parsing.ensemble import LEAF, Estimator, Tree, through_float32
from moc.models.parsing.links import Kind, UnreadableError

_LINKS: dict[str, Kind] = {
    "Logloss": "logistic",
    "CrossEntropy": "logistic",
    "MultiClass": "softmax",
    "MultiClassOneVsAll": "order",
    "Poisson": "exp",
    "Tweedie": "exp",
}


def read(model: Any) -> Estimator:
    others = model.get_text_feature_indices() or model.get_embedding_feature_indices()
    if others or model.get_cat_feature_indices():
        raise UnreadableError(
            "CatBoost is read only with numeric features. Encode its cat_features in a pipeline"
        )
    with TemporaryDirectory() as folder:  # CatBoost writes JSON only to a file.
        model.save_model(str(path := Path(folder, "model.json")), format="json")
        dump = json.loads(path.read_bytes())
    if "oblivious_trees" not in dump:
        raise UnreadableError("CatBoost is read only with its default grow_policy. Use that")
    features, (scale, bias) = dump["features_info"]["float_features"], dump["scale_and_bias"]
    # A sum of models has no parameters, but keeps the loss that its members share as text.
    info = dump.get("model_info", {})
    loss = info.get("params", info).get("loss_function", {})
    loss = (json.loads(loss) if isinstance(loss, str) else loss).get("type", "")
    is_classifier = type(model).__name__ == "CatBoostClassifier"
    link = _LINKS.get(
        loss, ("logistic" if len(bias) == 1 else "softmax") if is_classifier else "identity"
    )
    return Estimator(
        len(features),
        np.array(bias, dtype=float),
        "identity" if type(model).__name__ == "CatBoost" else link,
        (_tree(tree, features, scale) for tree in dump["oblivious_trees"]),
        threshold=float(logit(probability_threshold(model))) if len(bias) == 1 else 0,
    )


def _tree(tree: dict[str, Any], features: list[dict[str, Any]], scale: float) -> Tree:
    """Expand a symmetric tree, in which all nodes at one depth share a split.

    CatBoost's last split is the highest bit of a leaf's index, so it becomes the root.
    """
    splits = (tree["splits"] or [])[::-1]
    tested = [features[split["float_feature_index"]] for split in splits]
    n_leaves = 2 ** len(splits)
    nodes = np.arange(2 * n_leaves - 1)
    depth = np.log2(nodes + 1).astype(int)
    leaves = scale * np.reshape(tree["leaf_values"], (n_leaves, -1))
    borders = np.array([*(split["border"] for split in splits), 0], dtype="float32")
    return Tree(
        np.where(depth < len(splits), 2 * nodes + 1, LEAF),
        2 * nodes + 2,
        np.array([*(feature["flat_feature_index"] for feature in tested), 0])[depth],
        through_float32(borders)[depth],
        np.array([*(feature["nan_value_treatment"] != "AsTrue" for feature in tested), 0])[depth],
        np.pad(leaves, ((n_leaves - 1, 0), (0, 0))),
    )
