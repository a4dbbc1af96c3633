"""A tree as a list of nodes in the user's own names and values, and back."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from alphafair.arrays import Ints
from alphafair.core.correction import UNCLIPPED
from alphafair.core.sample import MISSING
from alphafair.core.tree import LEAF, Node, Question, Tree, category_question
from alphafair.data.features import Feature
from alphafair.data.spelling import key_of, label_of
from alphafair.errors import AlphaFairError
from alphafair.model import file_schema as schema

MAX_NODES = 50_000


def require(holds: object, fault: str) -> None:
    if not holds:
        raise AlphaFairError(fault)


def describe_features(features: Sequence[Feature]) -> list[schema.FeatureEntry]:
    return [schema.FeatureEntry(name=f.name, kind=f.kind, range=f.range) for f in features]


def describe_nodes(
    tree: Tree, features: Sequence[Feature], group_of_node: Ints | None = None
) -> list[schema.NodeEntry]:
    """With ``group_of_node`` the tree is a proxy, and its leaves name groups."""
    nodes = []
    for node in range(len(tree.feature)):
        content: dict[str, Any]
        if tree.feature[node] != LEAF:
            ask = _describe_question(tree.question(node), features)
            content = {"ask": ask, "yes": int(tree.yes[node]), "no": int(tree.no[node])}
        elif group_of_node is not None:
            content = {"group": int(group_of_node[node])}
        else:
            bounds = float(tree.low[node]), float(tree.high[node])
            content = {"alpha": float(tree.alpha[node]), "offset": float(tree.offset[node])}
            content["clip"] = None if bounds == UNCLIPPED else bounds
        nodes.append(schema.NodeEntry(id=node, rows=int(tree.rows[node]), **content))
    return nodes


def _describe_question(question: Question, features: Sequence[Feature]) -> schema.Ask:
    name, categories = features[question.feature].name, features[question.feature].categories
    missing: Literal["yes", "no"] = "yes" if question.takes_missing else "no"
    if categories is None:
        if question.cut == np.inf:
            return schema.IsMissing(feature=name)
        return schema.Above(feature=name, value=question.cut, missing=missing)
    values = tuple(sorted(categories[code] for code in question.codes if code != MISSING))
    if len(question.codes) > 1:
        return schema.OneOf(feature=name, values=values, missing=missing)
    if values:
        return schema.Equals(feature=name, value=values[0])
    return schema.IsMissing(feature=name)


def build_trees(
    entries: Sequence[schema.TreeEntry],
    features: Sequence[schema.FeatureEntry],
    *,
    proxy: bool = False,
) -> tuple[tuple[Tree, ...], tuple[Feature, ...]]:
    """Check that the nodes form a tree under each root, and build the trees and their features."""
    reader = _QuestionReader(features)
    return tuple(_build_tree(entry, reader, proxy) for entry in entries), reader.features()


def _build_tree(entry: schema.TreeEntry, reader: "_QuestionReader", proxy: bool) -> Tree:
    _check_shape(entry.nodes, entry.roots)
    nodes = []
    for item in entry.nodes:
        node = Node(item.rows)
        given = {name for name in item.__struct_fields__[2:] if getattr(item, name) is not None}
        if item.ask is not None:
            expected = {"ask", "yes", "no"}
            node.question, node.yes, node.no = reader.read(item.ask), item.yes or 0, item.no or 0
        elif proxy:
            expected = {"group"}
        else:
            expected = {"alpha", "offset"} | (given & {"clip"})
            node.alpha, node.offset = item.alpha or 0.0, item.offset or 0.0
            node.low, node.high = item.clip or UNCLIPPED
            require(node.low <= node.high, f"node {item.id} has a clip that runs backwards")
        require(given == expected, f"node {item.id} must have just {', '.join(sorted(expected))}")
        nodes.append(node)
    return Tree.from_nodes(nodes, entry.roots)


def _check_shape(nodes: Sequence[schema.NodeEntry], roots: Sequence[int]) -> None:
    require(len(nodes) <= MAX_NODES, f"it has more than the limit of {MAX_NODES:,} nodes")
    reached = list(roots)
    for position, node in enumerate(nodes):
        require(node.id == position, f"node {position} is numbered {node.id}")
        children = [child for child in (node.yes, node.no) if child is not None]
        require(all(child > position for child in children), f"node {position} makes a cycle")
        reached += children
    everyone = list(range(len(nodes)))
    require(sorted(reached) == everyone, "its nodes are not each reached exactly once")


class _QuestionReader:
    """Numbers the features as they are listed, and the categories as they are met."""

    def __init__(self, entries: Sequence[schema.FeatureEntry]) -> None:
        self._entries = entries
        self._index = {entry.name: position for position, entry in enumerate(entries)}
        require(len(self._index) == len(entries), "it lists a feature twice")
        self._categories: dict[str, dict[str, tuple[int, str]]] = {
            entry.name: {} for entry in entries if entry.kind == "category"
        }

    def read(self, ask: schema.Ask) -> Question:
        require(ask.feature in self._index, f"it tests the unlisted feature {ask.feature!r}")
        feature, seen = self._index[ask.feature], self._categories.get(ask.feature)
        if isinstance(ask, schema.IsMissing):
            if seen is None:
                return Question(feature, np.inf, missing_yes=True)
            return category_question(feature, [MISSING])
        if isinstance(ask, schema.Above):
            require(seen is None, f"it tests the category {ask.feature!r} as a number")
            return Question(feature, ask.value, missing_yes=ask.missing == "yes")
        codes = [MISSING] if isinstance(ask, schema.OneOf) and ask.missing == "yes" else []
        for value in ask.values if isinstance(ask, schema.OneOf) else [ask.value]:
            label = label_of(value)
            if seen is None or label in ("", "?"):
                raise AlphaFairError(f"{ask.feature!r} cannot equal the category {value!r}")
            codes.append(seen.setdefault(key_of(label), (len(seen), label))[0])
        return category_question(feature, codes)

    def features(self) -> tuple[Feature, ...]:
        return tuple(
            Feature(entry.name, tuple(label for _, label in self._categories[entry.name].values()))
            if entry.kind == "category"
            else Feature(entry.name, date=entry.kind == "date", range=entry.range)
            for entry in self._entries
        )
