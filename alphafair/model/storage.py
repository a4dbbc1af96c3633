"""Save and load wrapper files. They are plain JSON, and loading one runs no code."""

import os
import re
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from alphafair import __version__
from alphafair.arrays import Ints
from alphafair.atomic import write_text
from alphafair.core.correction import UNCLIPPED
from alphafair.core.sample import MISSING
from alphafair.core.tree import Cap, Node, Question, Tree, category_question
from alphafair.data.features import Feature
from alphafair.data.grouping import MAX_GROUPS, GroupColumn, Grouping
from alphafair.data.spelling import key_of, label_of
from alphafair.errors import AlphaFairError, listing
from alphafair.model import file_schema as schema
from alphafair.model.proxy import Proxy
from alphafair.model.wrapper import ColumnRoles, Wrapper

MAX_FILE_BYTES = 16 * 2**20
MAX_NODES = 50_000


def dumps(wrapper: Wrapper) -> str:
    """The text of a wrapper file, in the newest format."""
    document = schema.WrapperFile(
        format=schema.FORMAT,
        format_version=schema.FORMAT_VERSION,
        written_by=f"alphafair {__version__}",
        fitted=wrapper.fitted,
        columns=wrapper.columns,
        threshold=wrapper.threshold,
        attributes=[_describe_grouping(each) for each in wrapper.attributes],
        grouping=_describe_grouping(wrapper.grouping),
        features=describe_features(wrapper.features),
        trees=describe_trees(wrapper),
        proxy=describe_proxy(wrapper.proxy),
        snapshot=wrapper.snapshot,
    )
    return _laid_out(msgspec.to_builtins(document, enc_hook=_as_plain_data)) + "\n"


def _as_plain_data(value: object) -> object:
    """A criterion's parameter may be any object, such as a classifier: store its description."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(repr(value).split()))


def _laid_out(value: object, indent: str = "") -> str:
    """JSON with a line for each node, feature or constraint, for people to read and compare."""
    inner = indent + "  "
    if isinstance(value, dict) and value and (len(indent) <= 2 or "nodes" in value):
        lines = [f"{inner}{_laid_out(key)}: {_laid_out(it, inner)}" for key, it in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list | tuple) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(inner + _laid_out(item, inner) for item in value) + f"\n{indent}]"
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def describe_trees(wrapper: Wrapper) -> list[schema.TreeEntry]:
    """The trees in the user's own names and values. `build_trees` is the inverse."""
    return [
        schema.TreeEntry(
            cap=_describe_cap(tree.cap) if tree.cap else None,
            roots=tree.roots.tolist(),
            nodes=_describe_nodes(tree, wrapper.features),
        )
        for tree in wrapper.trees
    ]


def _describe_cap(cap: Cap) -> schema.CapEntry:
    finite = {name: float(value) for name, value in cap._asdict().items() if np.isfinite(value)}
    return schema.CapEntry(**finite)


def describe_proxy(proxy: Proxy | None) -> schema.ProxyEntry | None:
    """A proxy as it is stored. Two proxies with equal entries predict alike."""
    if proxy is None:
        return None
    nodes = _describe_nodes(proxy.tree, proxy.features, proxy.group_of_node)
    return schema.ProxyEntry(features=describe_features(proxy.features), nodes=nodes)


def _describe_grouping(grouping: Grouping) -> schema.GroupingEntry:
    columns = [
        schema.GroupColumnEntry(
            name=column.name, cuts=column.cuts, cut_belongs_to="upper band" if column.cuts else None
        )
        for column in grouping.columns
    ]
    return schema.GroupingEntry(columns=columns, groups=list(grouping.keys))


def save_wrapper(wrapper: Wrapper, path: str | os.PathLike[str]) -> None:
    """Write a wrapper file atomically."""
    text = dumps(wrapper)
    # Read it back first, so that no file is written that cannot be opened.
    loads(text.encode(), "The new wrapper")
    write_text(path, text)


def load_wrapper(path: str | os.PathLike[str]) -> Wrapper:
    """Read a wrapper file of any format version."""
    return loads(read_wrapper_file(path), str(path))


def read_wrapper_file(path: str | os.PathLike[str]) -> bytes:
    """A file's bytes, up to just past the limit."""
    try:
        with Path(path).expanduser().open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise AlphaFairError(f"Cannot read the wrapper {path}: {error.strerror}.") from error


def loads(content: bytes, source: str) -> Wrapper:
    """The wrapper in a file's bytes. ``source`` names the file in an error."""
    if len(content) > MAX_FILE_BYTES:
        raise AlphaFairError(
            f"{source} is over {MAX_FILE_BYTES // 2**20} MB, the limit for a wrapper file."
        )
    try:
        text = content.decode("utf-8-sig")
        header = msgspec.json.decode(text, type=schema.Header)
        _require(header.format == schema.FORMAT, f"its format is {header.format[:40]!r}")
        _require(header.format_version >= 1, f"no format version {header.format_version} exists")
        if header.format_version <= schema.FORMAT_VERSION:
            for version in range(header.format_version, schema.FORMAT_VERSION):
                text = schema.MIGRATIONS[version](text)
            return _build(_decode(text))
    except (msgspec.DecodeError, UnicodeError, RecursionError, AlphaFairError) as error:
        fault = " ".join(str(error).split())[:200].rstrip(".")
        raise AlphaFairError(
            f"{source} is damaged or not a wrapper file: {fault}. Restore it, or fit it again."
        ) from error
    raise AlphaFairError(
        f"{source} has format version {header.format_version}, and alphafair {__version__} "
        f"reads up to {schema.FORMAT_VERSION}. Upgrade alphafair."
    )


def _decode(text: str) -> schema.WrapperFile:
    document = msgspec.json.decode(text, type=schema.WrapperFile)
    # msgspec skips a dataclass's unknown fields, but a misspelt score_range changes scores.
    given = msgspec.json.decode(text)["columns"] or {}
    unknown = given.keys() - {field.name for field in fields(ColumnRoles)}
    _require(not unknown, f"its columns have the unknown field {listing(sorted(unknown))}")
    return document


def _build(document: schema.WrapperFile) -> Wrapper:
    grouping = _build_grouping(document.grouping)
    attributes = tuple(map(_build_grouping, document.attributes))
    _require(
        all(len(tree.roots) in (1, len(grouping.keys)) for tree in document.trees),
        "a tree needs one root, or one for each group",
    )
    # Or composing could join the last run of one wrapper to the first of the next.
    _require(document.trees[0].cap is None, "its first tree has a cap")
    trees, features = build_trees(document.trees, document.features)
    fitted, columns = document.fitted, document.columns
    _require(
        all(0 <= each.attribute < len(attributes) for each in fitted.constraints),
        "a constraint names an attribute that it lacks",
    )
    _require(not any(each.is_loss for each in fitted.constraints), "a constraint has no bound")
    _require(len(fitted.reached) == len(fitted.constraints), "a constraint lacks its value")
    _require(fitted.criteria, "it names no criterion")
    if columns and columns.score_range:
        _require(columns.score_range[0] < columns.score_range[1], "its score range is empty")
    proxy = _build_proxy(document.proxy, len(grouping.keys)) if document.proxy else None
    threshold, snapshot = document.threshold, document.snapshot
    return Wrapper(
        trees, features, grouping, proxy, threshold, fitted, columns, attributes, snapshot
    )


def _build_proxy(entry: schema.ProxyEntry, n_groups: int) -> Proxy:
    whole = schema.TreeEntry(roots=[0], nodes=entry.nodes)
    (tree,), features = build_trees([whole], entry.features, proxy=True)
    named = [node.group or 0 for node in entry.nodes]
    _require(max(named) < n_groups, "its proxy names a group that it lacks")
    return Proxy(tree, features, np.array(named, dtype=np.int16))


def _build_grouping(entry: schema.GroupingEntry) -> Grouping:
    _require(0 < len(entry.groups) <= MAX_GROUPS, f"it needs from 1 to {MAX_GROUPS} groups")
    columns = tuple(GroupColumn(column.name, column.cuts) for column in entry.columns)
    keys = tuple(entry.groups)
    _require(all(len(key) == len(columns) for key in keys), "a group lacks a column's value")
    for column, labels in zip(columns, zip(*keys, strict=True), strict=True):
        possible = column.bands or {label_of(label) for label in labels} - {"", "?"}
        _require(set(labels) <= set(possible), f"a group's value does not fit {column.name!r}")
    distinct = {tuple(key_of(label) for label in key) for key in keys}
    _require(len(distinct) == len(keys), "it lists a group twice")
    return Grouping(columns, keys)


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise AlphaFairError(fault)


def describe_features(features: Sequence[Feature]) -> list[schema.FeatureEntry]:
    return [
        schema.FeatureEntry(name=f.name, kind=f.kind, range=f.range, others=f.others)
        for f in features
    ]


def _describe_nodes(
    tree: Tree, features: Sequence[Feature], group_of_node: Ints | None = None
) -> list[schema.NodeEntry]:
    """With ``group_of_node`` the tree is a proxy, and its leaves name groups."""
    nodes = []
    for node in range(len(tree.rows)):
        content: dict[str, Any]
        if question := tree.questions.get(node):
            ask = _describe_question(question, features)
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
            _require(node.low <= node.high, f"node {item.id} has a clip that runs backwards")
        _require(given == expected, f"node {item.id} must have just {', '.join(sorted(expected))}")
        nodes.append(node)
    if entry.cap is None:
        return Tree.from_nodes(nodes, entry.roots)
    cap = Cap(**msgspec.to_builtins(entry.cap))
    _require(cap.low <= cap.high, "a cap runs backwards")
    only_points = all((node.alpha, node.low, node.high) == (1, *UNCLIPPED) for node in nodes)
    _require(only_points, "a tree with a cap has an alpha other than 1, or a clip")
    return Tree.from_nodes(nodes, entry.roots, cap)


def _check_shape(nodes: Sequence[schema.NodeEntry], roots: Sequence[int]) -> None:
    _require(len(nodes) <= MAX_NODES, f"it has more than the limit of {MAX_NODES:,} nodes")
    reached = list(roots)
    for position, node in enumerate(nodes):
        _require(node.id == position, f"node {position} is numbered {node.id}")
        children = [child for child in (node.yes, node.no) if child is not None]
        _require(all(child > position for child in children), f"node {position} makes a cycle")
        reached += children
    everyone = list(range(len(nodes)))
    _require(sorted(reached) == everyone, "its nodes are not each reached exactly once")


class _QuestionReader:
    """Numbers the features as they are listed, and the categories as they are met."""

    def __init__(self, entries: Sequence[schema.FeatureEntry]) -> None:
        self._entries = entries
        self._index = {entry.name: position for position, entry in enumerate(entries)}
        _require(len(self._index) == len(entries), "it lists a feature twice")
        self._categories: dict[str, dict[str, tuple[int, str]]] = {
            entry.name: {} for entry in entries if entry.kind == "category"
        }

    def read(self, ask: schema.Ask) -> Question:
        _require(ask.feature in self._index, f"it tests the unlisted feature {ask.feature!r}")
        feature, seen = self._index[ask.feature], self._categories.get(ask.feature)
        if isinstance(ask, schema.IsMissing):
            if seen is None:
                return Question(feature, np.inf, missing_yes=True)
            return category_question(feature, [MISSING])
        if isinstance(ask, schema.Above):
            _require(seen is None, f"it tests the category {ask.feature!r} as a number")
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
            Feature(
                entry.name,
                tuple(label for _, label in self._categories[entry.name].values()),
                others=entry.others,
            )
            if entry.kind == "category"
            else Feature(entry.name, date=entry.kind == "date", range=entry.range)
            for entry in self._entries
        )
