"""Turn a command's arguments into the rows that it works on.

This module loads pandas, so a command imports it inside its ``main``.
"""

import argparse
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from alphafair.arrays import Floats, Ints
from alphafair.data.grouping import GroupColumn, parse_group
from alphafair.data.roles import Blanks, read_labels, read_scores, read_weights
from alphafair.data.values import (
    Values,
    read_categories,
    read_dates,
    read_features,
    read_group,
    read_numbers,
)
from alphafair.errors import AlphaFairError, warn
from alphafair.files import Chunk, ReadOptions, Table, open_table
from alphafair.files.table import Column
from alphafair.model.wrapper import ColumnRoles, Wrapper

# With this many scores, and all in the lowest tenth of their range, the scale must have changed.
_ROWS_THAT_SHOW_A_SCALE = 20


@dataclass(frozen=True)
class ScoredRows:
    """A file's usable rows, with scores and ``threshold`` on the scale from 0 to 1."""

    frame: pd.DataFrame  # the group columns, the features, and what the wrapper needs
    feature_names: tuple[str, ...]
    scores: Floats
    labels: Ints
    weights: Floats | None
    group_columns: tuple[GroupColumn, ...]
    roles: ColumnRoles
    threshold: float
    dropped: int


def open_file(path: str, wanted: Sequence[str], arguments: argparse.Namespace) -> Table:
    options = ReadOptions(arguments.encoding, arguments.sheet, arguments.decimal, arguments.dates)
    return open_table(path, wanted, options)


def load_scored_rows(
    arguments: argparse.Namespace,
    *,
    wrapper: Wrapper | None = None,
    features: str | Sequence[str] | None = (),
    ignore: str | Sequence[str] | None = (),
    categorical: str | Sequence[str] | None = (),
) -> ScoredRows:
    """Read the file of `options.add_column_arguments`. The columns default to the wrapper's.

    ``features``, ``ignore`` and ``categorical`` are names, or texts as typed: "A,B" or "all".
    """
    roles = _column_roles(arguments, wrapper)
    threshold = _threshold(arguments.threshold, roles, wrapper)
    typed_groups = arguments.group or []
    named = [roles.score, roles.label, *([roles.weight] if roles.weight else [])]
    needed = list(wrapper.required_columns) if wrapper else []
    stems = [text.rpartition(":")[0] for text in typed_groups if ":" in text]
    table = open_file(arguments.file, [*named, *typed_groups, *stems, *needed], arguments)

    whole_names = [text for text in typed_groups if table.matching(text)]
    for text in typed_groups:
        if text not in whole_names and all(map(table.matching, parts := text.split(","))):
            raise AlphaFairError(f"Name each group column apart: --group {' --group '.join(parts)}")
    groups = tuple(parse_group(text, whole_names) for text in typed_groups)
    if wrapper and not groups:
        groups = wrapper.grouping.columns
    group_names = [group.name for group in groups]
    codes = _split_names(table, categorical)
    table.locate([*named, *group_names, *needed, *codes])
    _refuse_two_roles(table, [*named, *group_names])
    # Proxy groups exist so that the sensitive columns are not needed later.
    barred = named + group_names if getattr(arguments, "proxy", False) else named
    feature_names = _feature_names(table, features, ignore, named + group_names, barred)
    rows = table.read([*named, *group_names, *needed, *feature_names])

    required: dict[str, Values] = {}
    scores = required[roles.score] = read_scores(rows[roles.score], roles.score_range)
    labels = required[roles.label] = read_labels(rows[roles.label], roles.positive)
    weights = None
    if roles.weight:
        weights = required[roles.weight] = read_weights(rows[roles.weight])
    wrapper_groups = wrapper.grouping.columns if wrapper and not wrapper.proxy else ()
    sensitive = read_groups(rows, [*groups, *wrapper_groups])
    blanks = Blanks()
    keep = ~blanks.find(rows, required | sensitive)
    if not arguments.drop_blanks:
        blanks.refuse("Fill them in, or leave such rows out with --drop-blanks.")
    if not keep.any():
        raise AlphaFairError(f"No row of {table.path} is left after dropping {blanks.summary()}.")
    if blanks.count:
        warn(f"Dropped {blanks.summary()}.")
        rows = rows.select(keep)
    check_scale(arguments, roles.score_range, float(scores[keep].max()), len(rows))

    columns = read_features(rows, feature_names, codes)
    if wrapper:
        columns |= read_wrapper_features(rows, wrapper)
    columns |= {name: values[keep] for name, values in sensitive.items()}
    return ScoredRows(
        frame=pd.DataFrame(columns, copy=False),
        feature_names=tuple(name for name in feature_names if pd.notna(columns[name]).any()),
        scores=scores[keep],
        labels=labels[keep].astype(np.int64),
        weights=None if weights is None else weights[keep],
        group_columns=groups,
        roles=roles,
        threshold=threshold,
        dropped=blanks.count,
    )


def read_groups(rows: Chunk, groups: Sequence[GroupColumn]) -> dict[str, Values]:
    banded = {group.name for group in groups if group.cuts}
    names = dict.fromkeys(group.name for group in groups)
    return {name: read_group(rows[name], banded=name in banded) for name in names}


def read_wrapper_features(rows: Chunk, wrapper: Wrapper) -> dict[str, Values]:
    """Read each column that a wrapper tests as the kind that it was when fitted."""
    readers: dict[str, Callable[[Column], Values]] = {
        "number": read_numbers,
        "date": read_dates,
        "category": read_categories,
    }
    return {each.name: readers[each.kind](rows[each.name]) for each in wrapper.all_features}


def check_scale(
    arguments: argparse.Namespace, score_range: tuple[float, float] | None, top: float, rows: int
) -> None:
    """Notice probabilities where a wider scale is expected. ``top`` is the top mapped score."""
    low, high = score_range or (0.0, 1.0)
    if high < 10 or low + top * (high - low) > 1:
        return
    message = (
        f"No score is above 1, yet their range is taken to be {low:g} to {high:g}. "
        "If they are probabilities, give --score-range 0,1"
    )
    if arguments.score_range is None and rows >= _ROWS_THAT_SHOW_A_SCALE:
        raise AlphaFairError(f"{message}; if not, --score-range={low:g},{high:g}.")
    warn(f"{message}.")


def _column_roles(arguments: argparse.Namespace, wrapper: Wrapper | None) -> ColumnRoles:
    stored = wrapper.columns if wrapper else None
    given = {
        role: value
        for role in ("score", "label", "positive", "weight", "score_range")
        if (value := getattr(arguments, role)) is not None
    }
    missing = [f"--{role}" for role in ("score", "label") if role not in given and not stored]
    if not arguments.group and not wrapper:
        missing.append("--group")
    if missing:
        raise AlphaFairError(f"Name the file's columns with {' and '.join(missing)}.")
    return replace(stored, **given) if stored else ColumnRoles(**given)


def _threshold(given: float | None, roles: ColumnRoles, wrapper: Wrapper | None) -> float:
    """Take a threshold between 0 and 1 as a probability, and any other on the scores' scale."""
    if given is None:
        return wrapper.threshold if wrapper else 0.5
    low, high = roles.score_range or (0.0, 1.0)
    if 0 < given < 1:
        if low < given < high < 10 and (low, high) != (0, 1):
            own = low + given * (high - low)
            warn(f"--threshold {given:g} is taken as a probability: {own:g} on the scores' scale.")
        return given
    if not low < given < high:
        raise AlphaFairError(
            f"--threshold must lie between {low:g} and {high:g}, not at {given:g}."
        )
    return (given - low) / (high - low)


def _split_names(table: Table, typed: str | Iterable[str] | None) -> list[str]:
    texts = [typed] if isinstance(typed, str) else typed or []
    parts = (
        part for text in texts for part in ([text] if table.matching(text) else text.split(","))
    )
    return [part.strip() for part in parts if part.strip()]


def _refuse_two_roles(table: Table, names: Sequence[str]) -> None:
    positions = [table.matching(name)[0] for name in names]
    for name, position in zip(names, positions, strict=True):
        if positions.count(position) > 1:
            raise AlphaFairError(
                f"Column {name!r} is named twice among --score, --label, --weight and --group. "
                "Give each its own column."
            )


def _feature_names(
    table: Table,
    features: str | Sequence[str] | None,
    ignore: str | Sequence[str] | None,
    with_roles: Sequence[str],
    barred: Sequence[str],
) -> list[str]:
    names, ignored = _split_names(table, features), _split_names(table, ignore)
    table.locate(name for name in ignored if not table.matching(name))
    if [name.casefold() for name in names] == ["all"]:
        return table.other_names([*with_roles, *ignored])
    left_out = {position for name in ignored for position in table.matching(name)}
    roles = {position: name for name, position in table.locate(with_roles).items()}
    chosen: dict[int, str] = {}
    for name, position in table.locate(names).items():
        if roles.get(position) in barred:
            raise AlphaFairError(f"Column {name!r} has another role. Take it out of --features.")
        if position not in left_out:
            chosen.setdefault(position, roles.get(position, name))
    return list(chosen.values())
