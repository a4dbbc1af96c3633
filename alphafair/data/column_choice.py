"""Which of a table's columns the options name: the groups, their references and the features."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from alphafair.data.features import require_few_features
from alphafair.data.grouping import GroupColumn, parse_group
from alphafair.errors import AlphaFairError, listing, warn
from alphafair.files import Table
from alphafair.files.text import name_key
from alphafair.options import Names, Options

# What `apply` adds to a file, after a prefix if one is given.
NEW_COLUMNS = ("fair_score", "fair_decision", "leaf")


def listed(values: Any) -> list[Any]:
    """An option that can be repeated, as a list."""
    if values is None:
        return []
    return [values] if np.isscalar(values) else list(values)


def group_column(table: Table, text: str) -> GroupColumn:
    """A name may have a colon in it, so the header decides what is a name and what a cut."""
    return GroupColumn(text) if table.matching(text) else parse_group(text)


def attribute_columns(table: Table, options: Options) -> list[tuple[GroupColumn, ...]]:
    """The columns of the intersection, if any, and then each column that is taken on its own."""
    group, each = listed(options.group), listed(options.each)
    for option, texts in (("--group", group), ("--each", each)):
        for text in texts:
            if not table.matching(text) and all(map(table.matching, parts := text.split(","))):
                apart = " ".join(f"{option} {part}" for part in parts)
                raise AlphaFairError(f"Name each group column apart: {apart}")
    crossed = tuple(group_column(table, text) for text in group)
    # One spelling for a column that is named in both options.
    spellings = {tuple(table.matching(column.name)): column.name for column in crossed}
    spellings.pop((), None)
    alone = [
        (replace(column, name=spellings.get(tuple(table.matching(column.name)), column.name)),)
        for column in (group_column(table, text) for text in each)
    ]
    return list(dict.fromkeys(filter(None, [crossed, *alone])))


def references(
    given: Names | Mapping[str, object], stored: Iterable[tuple[str, str]], groups: Sequence[str]
) -> tuple[tuple[str, str], ...]:
    """Pairs of a group column, spelled as in ``groups``, and a value."""
    names = {name_key(name): name for name in groups}
    texts = [f"{c}={v}" for c, v in given.items()] if isinstance(given, Mapping) else listed(given)
    pairs: dict[str, str] = {}
    for text in texts:
        column, _, value = text.partition("=")
        if name_key(column) not in names or not value.strip():
            raise AlphaFairError(
                f"Write --reference as COL=VALUE, with a group column ({listing(groups)}), "
                f"not as {text!r}."
            )
        if names[name_key(column)] in pairs:
            raise AlphaFairError(f"--reference names {column!r} twice. Choose one of its groups.")
        pairs[names[name_key(column)]] = value.strip()
    kept = {names[name_key(column)]: value for column, value in stored if name_key(column) in names}
    return tuple((kept | pairs).items())


def split_names(table: Table, typed: Names) -> list[str]:
    """Names from texts such as "A,B", unless a column has that very name."""
    texts = listed(typed)
    parts = (
        part for text in texts for part in ([text] if table.matching(text) else text.split(","))
    )
    return [part.strip() for part in parts if part.strip()]


def refuse_two_roles(table: Table, names: Sequence[str]) -> None:
    positions = [table.matching(name)[0] for name in names]
    for name, position in zip(names, positions, strict=True):
        if positions.count(position) > 1:
            raise AlphaFairError(
                f"Column {name!r} is named twice, for different roles. Give each its own column."
            )


def feature_names(table: Table, options: Options, named: list[str], groups: list[str]) -> list[str]:
    """The features. None is a column ``named`` for another role, and "all" has no ``groups``."""
    names, ignored = split_names(table, options.features), split_names(table, options.ignore)
    table.locate(split_names(table, options.categorical))
    with_roles = named + groups
    if [name.casefold() for name in names] == ["all"]:
        names = table.other_names([*with_roles, *ignored])
        if own := [name for name in _own_columns(table) if name in names]:
            warn(f"The features leave out {listing(own)}, which alphafair itself wrote.")
        names = [name for name in names if name not in own]
        if not names:
            warn(f"{table.path} has no spare column, so there are no features.")
        require_few_features(len(names))
        return names
    barred = with_roles if options.blind or options.proxy else named
    require_few_features(len(names))
    left_out = table.positions(ignored)
    roles = {position: name for name, position in table.locate(with_roles).items()}
    chosen: dict[int, str] = {}
    for name, position in table.locate(names).items():
        if roles.get(position) in barred:
            raise AlphaFairError(f"Column {name!r} has another role. Take it out of --features.")
        if position not in left_out:
            chosen.setdefault(position, roles.get(position, name))
    return list(chosen.values())


def _own_columns(table: Table) -> list[str]:
    """The columns that an earlier `apply` added."""
    first = NEW_COLUMNS[0]
    prefixes = [
        key.removesuffix(first) for key in map(name_key, table.names) if key.endswith(first)
    ]
    names = [prefix + name for prefix in prefixes for name in NEW_COLUMNS]
    return [table.names[position] for name in names for position in table.matching(name)]
