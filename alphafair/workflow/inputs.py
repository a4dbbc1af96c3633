"""From a file or a frame, and the options that say what its columns mean, to scored rows."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alphafair.arrays import Bools, Floats
from alphafair.data.frames import frame_table
from alphafair.data.grouping import (
    MAX_GROUPS,
    UNKNOWN_GROUP,
    GroupColumn,
    Grouping,
    find_groups,
    parse_group,
)
from alphafair.data.roles import Blanks, read_labels, read_scores, read_weights
from alphafair.data.rows import Attribute, ScoredRows
from alphafair.data.spelling import find_labels
from alphafair.data.values import (
    Values,
    read_categories,
    read_dates,
    read_features,
    read_group,
    read_numbers,
    read_periods,
)
from alphafair.errors import AlphaFairError, listing, require_number, warn
from alphafair.files import Cells, Chunk, ReadOptions, Table, open_table
from alphafair.files.header import name_key
from alphafair.model.wrapper import ColumnRoles, Wrapper

# With this many scores, and all in the lowest tenth of their range, the scale must have changed.
_ROWS_THAT_SHOW_A_SCALE = 20

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Inputs:
    """Scored rows, and what a workflow needs to know about them.

    Attributes
    ----------
    source
        The file's name without its folder, or "the data" for a frame.
    roles
        The columns and options, as a wrapper remembers them.
    threshold
        From 0 to 1, like the scores.
    dropped
        How many rows were left out for a blank.
    unknown
        For each attribute, how many rows have a blank in it, whether or not they were dropped.
    decisions, decision
        The decisions actually made, and their column. Without a score column, ``scored`` is
        False, and the decisions stand in for the scores as 0 and 1.
    periods
        Each row's period under ``by``. The grouping's keys are in order of time.
    wrapper_columns
        What the wrapper, if one was given, needs to place each row.
    """

    rows: ScoredRows
    source: str
    roles: ColumnRoles
    threshold: float
    dropped: int = 0
    unknown: tuple[int, ...] = ()
    costs: tuple[float, float] | None = None
    adverse: bool = False
    scored: bool = True
    decision: str | None = None
    decisions: Bools | None = None
    periods: Attribute | None = None
    wrapper_columns: pd.DataFrame | None = None


def read_inputs(
    data: Any,
    *,
    wrapper: Wrapper | None = None,
    score: str | None = None,
    label: str | None = None,
    decision: str | None = None,
    group: Names = None,
    each: Names = None,
    reference: Names | dict[str, object] = None,
    positive: object = None,
    weight: str | None = None,
    id: str | None = None,
    by: str | None = None,
    missing: object = None,
    score_range: tuple[float, float] | None = None,
    threshold: float | None = None,
    select: float | None = None,
    costs: tuple[float, float] | None = None,
    adverse: bool | None = None,
    drop_blanks: bool = False,
    keep_partly_known: bool = False,
    features: Names = None,
    ignore: Names = None,
    categorical: Names = None,
    hide_groups: bool = False,
    encoding: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
) -> Inputs:
    """Read the rows that `audit`, `fit` and `frontier` work on.

    Keywords are the commands' options, and default to what ``wrapper`` remembers.

    Parameters
    ----------
    data
        A path, or a pandas, polars or Arrow table.
    keep_partly_known
        With ``drop_blanks``, keep a row that has a group in some attribute. Its group in the
        others is `UNKNOWN_GROUP`.
    hide_groups
        Refuse group columns as features, as a blind or proxy wrapper must.
    """
    if threshold is not None and select is not None:
        raise AlphaFairError("--select chooses the threshold. Give one of the two.")
    given = {
        "score": score,
        "label": label,
        "positive": None if positive is None else str(positive),
        "weight": weight,
        "score_range": score_range and tuple(score_range),
        "id": id,
        "missing": tuple(map(str, _listed(missing))) or None,
        "select": select,
    }
    stored = (wrapper and wrapper.columns) or ColumnRoles(score or decision or "")
    roles = replace(stored, **{role: value for role, value in given.items() if value is not None})
    if threshold is not None:
        roles = replace(roles, select=None)
    scored = decision is None or score is not None or bool(wrapper and wrapper.columns)
    typed = [*_listed(group), *_listed(each)]
    if absent := ["--score"] * (not roles.score) + ["--group"] * (not typed and not wrapper):
        raise AlphaFairError(f"Name the file's columns with {' and '.join(absent)}.")
    threshold = _threshold(threshold, roles, wrapper)

    needed = list(wrapper.required_columns) if wrapper else []
    stems = [text.rpartition(":")[0] for text in typed if ":" in text]
    wanted = [roles.score, roles.label, roles.weight, roles.id, decision, by, *typed, *stems]
    options = ReadOptions(encoding, sheet, decimal, dates, missing=roles.missing)
    table = open_data(data, [*filter(None, wanted), *needed], options)
    if label is None and roles.label and not table.matching(roles.label):
        warn(f"{table.path} has no column {roles.label!r}, so what needs outcomes is left out.")
        roles = replace(roles, label=None)
    if id is None and roles.id and not table.matching(roles.id):
        warn(f"{table.path} has no column {roles.id!r}, so each row counts as another person.")
        roles = replace(roles, id=None)

    attributes = _attribute_columns(table, _listed(group), _listed(each))
    if wrapper and not attributes:
        attributes = [grouping.columns for grouping in wrapper.attributes]
    group_columns = [column for columns in attributes for column in columns]
    group_names = list(dict.fromkeys(column.name for column in group_columns))
    roles = replace(roles, reference=_references(reference, roles.reference, group_names))
    own = [roles.score, roles.label, roles.weight, roles.id, decision if scored else None]
    named = [name for name in own if name]
    codes = _split_names(table, categorical)
    table.locate([*named, *group_names, *needed, *codes, *_listed(by)])
    _refuse_two_roles(table, [*named, *group_names])
    barred = named + group_names if hide_groups else named
    feature_names = _feature_names(table, features, ignore, named + group_names, barred)
    cells = table.read([*named, *group_names, *needed, *feature_names, *_listed(by)])

    required: dict[str, Any] = {}
    if scored:
        required[roles.score] = read_scores(cells[roles.score], roles.score_range)
    if decision:
        required[decision] = read_labels(cells[decision], roles.positive, role="decision")
    if roles.label:
        required[roles.label] = read_labels(cells[roles.label], roles.positive)
    if roles.weight:
        required[roles.weight] = read_weights(cells[roles.weight])
    if roles.id:
        required[roles.id] = read_categories(cells[roles.id])
    routing = read_groups(cells, wrapper.grouping.columns if wrapper and not wrapper.proxy else ())
    periods = {by: read_periods(cells[by])} if by else {}
    sensitive = [pd.DataFrame(read_groups(cells, columns), copy=False) for columns in attributes]
    unknown = np.array([frame.isna().any(axis="columns") for frame in sensitive])
    excused = ~unknown.all(axis=0) & (drop_blanks and keep_partly_known)
    blanks = Blanks()
    masks = {
        name: np.asarray(values.isna()) for frame in sensitive for name, values in frame.items()
    }
    masks = {name: mask & ~excused for name, mask in masks.items()}
    masks |= {name: pd.isna(values) for name, values in (periods | required | routing).items()}
    keep = ~blanks.find(cells, masks)
    if not drop_blanks:
        blanks.refuse("Fill them in, or leave such rows out with --drop-blanks.")
    if not keep.any():
        raise AlphaFairError(f"No row of {table.path} is left after dropping {blanks.summary()}.")
    if blanks.count:
        warn(f"Dropped {blanks.summary()}.")
        cells = cells.select(keep)
        required, routing, periods = (
            {name: values[keep] for name, values in columns.items()}
            for columns in (required, routing, periods)
        )
        sensitive = [frame[keep] for frame in sensitive]

    scores, weights = required[roles.score], required.get(roles.weight or "")
    check_scale(roles.score_range, score_range is not None, float(scores.max()), len(cells))
    if select is not None:
        threshold = _selecting(select, scores, weights)
    index = pd.RangeIndex(len(cells))
    columns = read_features(cells, feature_names, codes)
    columns = {name: values for name, values in columns.items() if pd.notna(values).any()}
    rows = ScoredRows(
        features=pd.DataFrame(columns, index=index, copy=False),
        scores=scores,
        labels=required[roles.label] == 1 if roles.label else None,
        attributes=tuple(map(_attribute, sensitive, attributes)),
        weights=weights,
        ids=find_labels(pd.Series(required[roles.id]))[1].astype(np.int64) if roles.id else None,
    )
    return Inputs(
        rows,
        source=Path(table.path).name,
        roles=roles,
        threshold=threshold,
        dropped=blanks.count,
        unknown=tuple(unknown.sum(axis=1).tolist()),
        costs=costs or (wrapper.fitted.costs if wrapper else None),
        adverse=bool(adverse or (adverse is None and wrapper and wrapper.fitted.adverse)),
        scored=scored,
        decision=decision,
        decisions=required[decision] == 1 if decision else None,
        periods=_periods(by, periods[by]) if by else None,
        wrapper_columns=wrapper
        and pd.DataFrame(read_wrapper_features(cells, wrapper) | routing, index=index, copy=False),
    )


def open_data(data: Any, wanted: Sequence[str], options: ReadOptions) -> Table:
    if isinstance(data, str | os.PathLike):
        return open_table(data, wanted, options)
    return frame_table(data, options)


def _listed(values: Any) -> list[Any]:
    if values is None:
        return []
    return [values] if np.isscalar(values) else list(values)


def _attribute_columns(
    table: Table, group: Sequence[str], each: Sequence[str]
) -> list[tuple[GroupColumn, ...]]:
    """The columns of the intersection, if any, and then each column that is taken on its own."""
    whole_names = [text for text in (*group, *each) if table.matching(text)]
    for option, texts in (("--group", group), ("--each", each)):
        for text in texts:
            if text not in whole_names and all(map(table.matching, parts := text.split(","))):
                apart = " ".join(f"{option} {part}" for part in parts)
                raise AlphaFairError(f"Name each group column apart: {apart}")
    crossed = tuple(parse_group(text, whole_names) for text in group)
    _refuse_two_roles(table, [column.name for column in crossed if table.matching(column.name)])
    # One spelling for a column that is named in both options.
    spellings = {tuple(table.matching(column.name)): column.name for column in crossed}
    spellings.pop((), None)
    alone = [
        (replace(column, name=spellings.get(tuple(table.matching(column.name)), column.name)),)
        for column in (parse_group(text, whole_names) for text in each)
    ]
    return list(dict.fromkeys(filter(None, [crossed, *alone])))


def _attribute(frame: pd.DataFrame, columns: Sequence[GroupColumn]) -> Attribute:
    known = frame.notna().all(axis="columns").to_numpy()
    if known.all():
        return Attribute(*find_groups(frame, columns))
    if not known.any():
        raise AlphaFairError(f"No row has a group in {listing(frame.columns)}.")
    groups = np.full(len(frame), UNKNOWN_GROUP, dtype=np.int16)
    grouping, groups[known] = find_groups(frame[known], columns)
    return Attribute(grouping, groups)


def _periods(name: str, values: pd.Categorical) -> Attribute:
    labels, codes = find_labels(pd.Series(values))
    if len(labels) > MAX_GROUPS:
        raise AlphaFairError(
            f"--by {name} makes {len(labels):,} periods, and the limit is {MAX_GROUPS}. "
            "Name a column of dates, months or years."
        )
    return Attribute(Grouping((GroupColumn(name),), tuple((label,) for label in labels)), codes)


def _references(
    given: Names | dict[str, object], stored: Iterable[tuple[str, str]], groups: Sequence[str]
) -> tuple[tuple[str, str], ...]:
    """Pairs of a group column, spelled as in ``groups``, and a value."""
    names = {name_key(name): name for name in groups}
    texts = [f"{c}={v}" for c, v in given.items()] if isinstance(given, dict) else _listed(given)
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


def _selecting(share: float, scores: Floats, weights: Floats | None) -> float:
    """The threshold, midway between two scores, that comes nearest to selecting ``share``."""
    wanted = "a share between 0 and 1 (0.2 is the top fifth)"
    require_number("--select", share, lambda value: 0 < value < 1, wanted)
    values, ranks, counts = np.unique(scores, return_inverse=True, return_counts=True)
    if len(values) < 2:
        raise AlphaFairError("Every score is the same, so --select cannot choose among the rows.")
    mass = np.bincount(ranks, weights)
    above = 1 - np.cumsum(mass)[:-1] / mass.sum()
    cut = int(np.abs(above - share).argmin())
    tied = cut + int(above[cut] > share)
    if counts[tied] > 1 and abs(above[cut] - share) > max(0.0005, 1 / len(scores)):
        warn(
            f"--select {share:g} selects {above[cut]:.1%} of the rows, which is the nearest "
            f"share that does not part the {counts[tied]:,} rows with one and the same score."
        )
    middle = (values[cut] + values[cut + 1]) / 2
    return float(middle if middle < values[cut + 1] else values[cut])


def read_groups(rows: Chunk, groups: Sequence[GroupColumn]) -> dict[str, Values]:
    banded = {group.name for group in groups if group.cuts}
    names = dict.fromkeys(group.name for group in groups)
    return {name: read_group(rows[name], banded=name in banded) for name in names}


def read_wrapper_features(rows: Chunk, wrapper: Wrapper) -> dict[str, Values]:
    """Read each column that a wrapper tests as the kind that it was when fitted."""
    readers: dict[str, Callable[[Cells], Values]] = {
        "number": read_numbers,
        "date": read_dates,
        "category": read_categories,
    }
    return {each.name: readers[each.kind](rows[each.name]) for each in wrapper.all_features}


def check_scale(
    score_range: tuple[float, float] | None, stated: bool, top: float, rows: int
) -> None:
    """Notice probabilities where a wider scale is expected.

    ``stated`` says that the range was given now, not remembered. ``top`` is the top mapped score.
    """
    low, high = score_range or (0.0, 1.0)
    if high < 10 or low + top * (high - low) > 1:
        return
    message = (
        f"No score is above 1, yet their range is taken to be {low:g} to {high:g}. "
        "If they are probabilities, give --score-range 0,1"
    )
    if not stated and rows >= _ROWS_THAT_SHOW_A_SCALE:
        raise AlphaFairError(f"{message}; if not, --score-range={low:g},{high:g}.")
    warn(f"{message}.")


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
                f"Column {name!r} is named twice, for different roles. Give each its own column."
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
