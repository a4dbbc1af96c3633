"""Save and load wrapper files. They are plain JSON, and loading one runs no code."""

import os
import re
from dataclasses import asdict
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import asdict as entry_fields

from alphafair import __version__
from alphafair.atomic import write_text
from alphafair.criteria import parse_criteria
from alphafair.data.grouping import MAX_GROUPS, GroupColumn, Grouping
from alphafair.data.spelling import key_of, label_of
from alphafair.errors import AlphaFairError
from alphafair.model import file_schema as schema
from alphafair.model.proxy import Proxy
from alphafair.model.tree_entries import build_tree, describe_tree, require
from alphafair.model.wrapper import ColumnRoles, FitRecord, Wrapper

MAX_FILE_BYTES = 16 * 2**20
# An innermost object, or a node around its question: each goes on one line.
_LISTED_OBJECT = re.compile(r"^( {4,})\{\n.*?\n\1\}", re.MULTILINE | re.DOTALL)


def dumps(wrapper: Wrapper) -> str:
    proxy = wrapper.proxy
    document = schema.WrapperFile(
        format=schema.FORMAT,
        format_version=schema.FORMAT_VERSION,
        written_by=f"alphafair {__version__}",
        fitted=schema.FittedEntry(
            **{name: getattr(wrapper.fitted, name) for name in schema.FittedEntry.__struct_fields__}
        ),
        columns=schema.ColumnsEntry(**asdict(wrapper.columns)) if wrapper.columns else None,
        threshold=wrapper.threshold,
        group_columns=[
            schema.GroupColumnEntry(
                name=column.name,
                cuts=column.cuts,
                cut_belongs_to="upper band" if column.cuts else None,
            )
            for column in wrapper.grouping.columns
        ],
        groups=[
            schema.GroupEntry(values=key, root=root)
            for key, root in zip(wrapper.grouping.keys, wrapper.tree.roots.tolist(), strict=True)
        ],
        tree=describe_tree(wrapper.tree, wrapper.features),
        proxy=describe_tree(proxy.tree, proxy.features, proxy.group_of_node) if proxy else None,
    )
    encoded = msgspec.json.encode(document, enc_hook=np.generic.item)
    text = msgspec.json.format(encoded, indent=2).decode()
    return _LISTED_OBJECT.sub(lambda m: m[1] + msgspec.json.format(m[0], indent=0), text) + "\n"


def save_wrapper(wrapper: Wrapper, path: str | os.PathLike[str]) -> None:
    text = dumps(wrapper)
    # Better refused now than found unreadable next month.
    loads(text.encode(), "The new wrapper")
    write_text(path, text)


def load_wrapper(path: str | os.PathLike[str]) -> Wrapper:
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise AlphaFairError(f"Cannot read the wrapper {path}: {error.strerror}.") from error
    return loads(content, str(path))


def loads(content: bytes, source: str) -> Wrapper:
    if len(content) > MAX_FILE_BYTES:
        raise AlphaFairError(
            f"{source} is over {MAX_FILE_BYTES // 2**20} MB, the limit for a wrapper file."
        )
    try:
        text = content.decode("utf-8-sig")
        header = msgspec.json.decode(text, type=schema.Header)
        require(header.format == schema.FORMAT, f"its format is {header.format[:40]!r}")
        require(header.format_version >= 1, f"no format version {header.format_version} exists")
        if header.format_version <= schema.FORMAT_VERSION:
            return _build(msgspec.json.decode(text, type=schema.WrapperFile))
    except (msgspec.DecodeError, UnicodeError, RecursionError, AlphaFairError) as error:
        fault = " ".join(str(error).split())[:200].rstrip(".")
        raise AlphaFairError(
            f"{source} is damaged or not a wrapper file: {fault}. Restore it, or fit it again."
        ) from error
    raise AlphaFairError(
        f"{source} has format version {header.format_version}, and alphafair {__version__} "
        f"reads up to {schema.FORMAT_VERSION}. Upgrade alphafair."
    )


def _build(document: schema.WrapperFile) -> Wrapper:
    grouping = _build_grouping(document)
    tree, features = build_tree(document.tree, [group.root for group in document.groups])
    proxy = None
    if document.proxy:
        proxy_tree, proxy_features = build_tree(document.proxy, [0], proxy=True)
        named = [node.group or 0 for node in document.proxy.nodes]
        require(max(named) < len(grouping.keys), "its proxy names a group that it lacks")
        proxy = Proxy(proxy_tree, proxy_features, np.array(named, dtype=np.int16))
    columns = ColumnRoles(**entry_fields(document.columns)) if document.columns else None
    if columns and columns.score_range:
        require(columns.score_range[0] != columns.score_range[1], "its score range is empty")
    old = entry_fields(document.fitted)
    criterion, tolerance, gap = old.pop("criterion"), old.pop("tolerance"), old.pop("gap")
    constraints = parse_criteria(criterion, tolerance)[0].constraints(True, False)
    fitted = FitRecord(
        {criterion: {}}, constraints=constraints, reached=(gap,) * len(constraints), **old
    )
    return Wrapper(tree, features, grouping, proxy, document.threshold, fitted, columns)


def _build_grouping(document: schema.WrapperFile) -> Grouping:
    require(0 < len(document.groups) <= MAX_GROUPS, f"it needs from 1 to {MAX_GROUPS} groups")
    columns = tuple(GroupColumn(entry.name, entry.cuts) for entry in document.group_columns)
    keys = tuple(group.values for group in document.groups)
    require(all(len(key) == len(columns) for key in keys), "a group lacks a column's value")
    for column, labels in zip(columns, zip(*keys, strict=True), strict=True):
        possible = column.bands or {label_of(label) for label in labels}
        require(set(labels) <= set(possible), f"a group's value does not fit {column.name!r}")
    distinct = {tuple(key_of(label) for label in key) for key in keys}
    require(len(distinct) == len(keys), "it lists a group twice")
    return Grouping(columns, keys)
