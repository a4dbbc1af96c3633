"""Proxy groups: a decision tree that predicts the group, so that new rows need not state it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alphafair.arrays import Floats, Ints
from alphafair.core.binning import BinBounds, bin_column
from alphafair.core.sample import Column, OneHot
from alphafair.core.splitting import MIN_LEAF_ROWS, midpoint
from alphafair.core.tree import Node, Question, Tree
from alphafair.data.features import Feature, encode_features, find_features, keep_tested
from alphafair.data.grouping import Grouping
from alphafair.errors import AlphaFairError
from alphafair.model.settings import Settings

PROXY_DEPTH = 8


@dataclass(frozen=True, eq=False)
class Proxy:
    """A tree with one root, whose leaves name a group in place of a correction."""

    tree: Tree
    features: tuple[Feature, ...]
    group_of_node: Ints

    def leaves(self, frame: pd.DataFrame) -> Ints:
        return self.tree.route(encode_features(frame, self.features), np.zeros(len(frame), np.int8))

    def predict(self, frame: pd.DataFrame) -> Ints:
        return self.group_of_node[self.leaves(frame)]


def fit_proxy(
    features: pd.DataFrame,
    groups: Ints,
    grouping: Grouping,
    settings: Settings,
    weights: Floats | None = None,
) -> Proxy:
    from sklearn.tree import DecisionTreeClassifier  # slow to import, and only proxies need it

    if not features.shape[1]:
        raise AlphaFairError("Proxy groups are predicted from features, and none was given.")
    found, columns = find_features(features)
    # As ranks, since scikit-learn's trees round to float32, which cannot tell dates apart.
    binned = [bin_column(column) for column in columns]
    one_hot = OneHot(
        [
            column if bounds.categorical else Column(np.where(bins, bins, np.float32("nan")))
            for column, (bins, bounds) in zip(columns, binned, strict=True)
        ]
    )
    n_groups = len(grouping.keys)
    weights = np.ones(len(groups)) if weights is None else weights
    mass = np.bincount(groups, weights, n_groups)
    if settings.guarded:
        # Every group weighs the same, or a small one might never be predicted, and take no offset.
        weights = weights / np.where(mass > 0, mass, 1.0)[groups]
    # Whole weights add up exactly, so that the order of the rows cannot break a tie.
    weights = np.ceil((weights / weights.max() * 2**20).round(3))
    # Numbered by size, so that a tie in a leaf does not depend on the groups' names.
    by_size = np.argsort(-mass, kind="stable")
    model = DecisionTreeClassifier(
        max_depth=PROXY_DEPTH,
        min_samples_leaf=MIN_LEAF_ROWS if settings.guarded else 1,
        random_state=settings.seed,
    )
    model.fit(one_hot.matrix(slice(None), np.float32), np.argsort(by_size)[groups], weights)
    predicted = by_size[model.classes_[model.tree_.value[:, 0].argmax(axis=1)]]
    tree, group_of_node = _convert(
        model.tree_, one_hot, [bounds for _, bounds in binned], predicted
    )
    (tree,), tested = keep_tested([tree], found)
    return Proxy(tree, tested, group_of_node)


def _convert(
    fitted: Any, one_hot: OneHot, bounds: list[BinBounds], predicted: Ints
) -> tuple[Tree, Ints]:
    """Copy scikit-learn's tree, without the tests whose every outcome is the same group."""
    left, right = fitted.children_left, fitted.children_right
    settled = left < 0
    for node in np.flatnonzero(~settled)[::-1]:  # its children are numbered after a node
        children = [left[node], right[node]]
        if settled[children].all() and len(set(predicted[children])) == 1:
            settled[node], predicted[node] = True, predicted[left[node]]
    nodes, sources = [], [0]
    for source in sources:
        nodes.append(Node(int(fitted.n_node_samples[source])))
        if not settled[source]:
            feature, code = one_hot.sources[fitted.feature[source]]
            if code is None:
                cut = _cut(bounds[feature], fitted.threshold[source])
                nodes[-1].question = Question(feature, cut, not fitted.missing_go_to_left[source])
            else:
                nodes[-1].question = Question(feature, codes=(code,))
            nodes[-1].yes, nodes[-1].no = len(sources), len(sources) + 1
            sources += [right[source], left[source]]
    return Tree.from_nodes(nodes, [0]), predicted[sources].astype(np.int16)


def _cut(bounds: BinBounds, rank: float) -> float:
    if np.isinf(rank):  # such a split asks only whether a value is missing
        return np.inf
    return midpoint(float(bounds.highest[int(rank)]), float(bounds.lowest[int(rank) + 1]))
