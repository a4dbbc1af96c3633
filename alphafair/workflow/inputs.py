"""From a file or a frame, and the options that say what its columns mean, to scored rows."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alphafair.arrays import Bools, Floats, Ints
from alphafair.data.column_choice import (
    attribute_columns,
    feature_names,
    listed,
    references,
    refuse_two_roles,
    split_names,
)
from alphafair.data.frames import frame_table
from alphafair.data.grouping import MAX_GROUPS, UNKNOWN_GROUP, GroupColumn, Grouping, find_groups
from alphafair.data.roles import (
    Blanks,
    label_spellings,
    read_ids,
    read_labels,
    read_periods,
    read_weights,
)
from alphafair.data.rows import Attribute, ScoredRows
from alphafair.data.scores import check_scale, read_scores, scaled_threshold, selecting_threshold
from alphafair.data.spelling import find_labels
from alphafair.data.values import read_features
from alphafair.errors import AlphaFairError, listing, warn
from alphafair.files import Cells, Chunk, ReadOptions, Table, open_table
from alphafair.model.new_rows import read_groups, read_routing, read_tested
from alphafair.model.wrapper import ColumnRoles, Wrapper
from alphafair.options import DEFAULT_THRESHOLD, Options

# A wrapper remembers these columns, but new rows may lack them.
_OPTIONAL_ROLES = {"label": "what needs outcomes is left out", "id": "each row counts as a person"}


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
    label_values
        The negative and the positive label as the data spells them, or "" for one that is absent.
    unread
        Reads the other columns when it is called, as codes that are equal where the cells are.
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
    label_values: tuple[str, str] = ("", "")
    unread: Callable[[], dict[str, Ints]] = dict


def read_inputs(
    data: Any, options: Options, wrapper: Wrapper | None = None, *, keep_partly_known: bool = False
) -> Inputs:
    """Read the rows that `audit`, `fit` and `frontier` work on.

    The options default to what ``wrapper`` remembers.

    Parameters
    ----------
    data
        A path, or a pandas, polars or Arrow table.
    keep_partly_known
        With ``drop_blanks``, keep a row that has a group in some attribute. Its group in the
        others is `UNKNOWN_GROUP`.
    """
    decision, by, threshold, select = (
        options.decision,
        options.by,
        options.threshold,
        options.select,
    )
    score, score_range = options.score, _floats(options.score_range)
    group, each, drop_blanks = listed(options.group), listed(options.each), options.drop_blanks
    stored = wrapper.columns if wrapper else None
    scored = bool(score or stored or not decision)
    roles = stored or ColumnRoles(score or decision or "")
    given: dict[str, Any] = {
        "score": score,
        "label": options.label,
        "positive": None if options.positive is None else str(options.positive),
        "weight": options.weight,
        "score_range": score_range,
        "id": options.id,
        "missing": tuple(dict.fromkeys([*roles.missing, *map(str, listed(options.missing))])),
        "select": select,
    }
    roles = replace(roles, **{role: value for role, value in given.items() if value is not None})
    typed = [*group, *each]
    if absent := ["--score"] * (not roles.score) + ["--group"] * (not typed and not wrapper):
        raise AlphaFairError(f"Name the file's columns with {' and '.join(absent)}.")
    if not scored and (threshold, select, score_range) != (None, None, None):
        raise AlphaFairError("--threshold, --select and --score-range need --score.")
    if threshold is None:
        threshold = wrapper.threshold if wrapper else DEFAULT_THRESHOLD
    else:
        threshold = scaled_threshold(threshold, roles.score_range)
        roles = replace(roles, select=None)

    needed = [*(wrapper.required_columns if wrapper else ()), *listed(by)]
    stems = [text.rpartition(":")[0] for text in typed]
    wanted = [roles.score, roles.label, roles.weight, roles.id, decision, *typed, *stems, *needed]
    reading = ReadOptions.taken_from(options, missing=roles.missing)
    table = _open(data, list(filter(None, wanted)), reading)
    for role, loss in _OPTIONAL_ROLES.items():
        if (name := getattr(roles, role)) and given[role] is None and not table.matching(name):
            warn(f"{table.path} has no column {name!r}, so {loss}.")
            roles = replace(roles, **{role: given[role]})

    attributes = attribute_columns(table, group, each)
    if wrapper and not attributes:
        attributes = [grouping.columns for grouping in wrapper.attributes]
    groups = list(dict.fromkeys(column.name for columns in attributes for column in columns))
    roles = replace(roles, reference=references(options.reference, roles.reference, groups))
    own = [roles.score, roles.label, roles.weight, roles.id, decision if scored else None]
    named, codes = list(filter(None, own)), split_names(table, options.categorical)
    table.locate([*named, *groups, *needed, *codes])
    refuse_two_roles(table, named + groups)
    barred = named + groups if options.blind or options.proxy else named
    chosen = feature_names(table, options.features, options.ignore, named + groups, barred)
    cells = table.read([*named, *groups, *needed, *chosen])

    values = _read_roles(cells, roles, scored, decision, by)
    routing = read_routing(cells, wrapper) if wrapper else {}
    sensitive = [_frame(read_groups(cells, columns, wrapper), cells) for columns in attributes]
    unknown = np.array([frame.isna().any(axis="columns") for frame in sensitive])
    excused = ~unknown.all(axis=0) & (drop_blanks and keep_partly_known)
    masks = {name: np.asarray(pd.isna(column)) for (_, name), column in values.items()}
    masks |= {name: np.asarray(pd.isna(column)) for name, column in routing.items()}
    for name, blank in (pair for frame in sensitive for pair in frame.isna().items()):
        masks[str(name)] = masks.get(str(name), False) | (blank.to_numpy() & ~excused)
    keep = _rows_to_keep(cells, masks, drop_blanks)
    found = {role: column[keep] for (role, _), column in values.items()}
    if dropped := len(cells) - len(found["score"]):
        cells, sensitive = cells.select(keep), [frame[keep] for frame in sensitive]
        routing = {name: column[keep] for name, column in routing.items()}

    scores = found["score"]
    check_scale(roles.score_range, score_range is not None, float(scores.max()), len(cells))
    if select is not None:
        threshold = selecting_threshold(select, scores, found.get("weight"))
    rows = ScoredRows(
        features=_frame(read_features(cells, chosen, codes), cells).dropna(axis=1, how="all"),
        scores=scores,
        labels=found["label"] == 1 if roles.label else None,
        attributes=tuple(map(_attribute, sensitive, attributes)),
        weights=found.get("weight"),
        ids=np.unique(found["id"], return_inverse=True)[1] if roles.id else None,
    )
    spellings = label_spellings(cells[roles.label], found["label"]) if roles.label else ("", "")
    return Inputs(
        rows,
        source=Path(table.path).name,
        roles=roles,
        threshold=threshold,
        dropped=dropped,
        unknown=tuple(unknown.sum(axis=1).tolist()),
        costs=_floats(options.costs) or (wrapper.fitted.costs if wrapper else None),
        adverse=options.adverse or bool(wrapper and wrapper.fitted.adverse),
        scored=scored,
        decision=decision,
        decisions=found["decision" if scored else "score"] == 1 if decision else None,
        periods=_periods(by, found["by"]) if by else None,
        wrapper_columns=_frame(read_tested(cells, wrapper) | routing, cells) if wrapper else None,
        label_values=spellings,
        unread=partial(_codes, table, [*named, *groups, *chosen], keep),
    )


def _codes(table: Table, taken: Sequence[str], keep: Bools) -> dict[str, Ints]:
    # No option names these columns, so a fault in one must not stop the work.
    with suppress(AlphaFairError):
        if names := table.other_names(taken):
            cells = table.read(names)
            return {name: cells[name].distinct[1][keep] for name in names}
    return {}


def _floats(pair: tuple[float, float] | None) -> tuple[float, float] | None:
    return None if pair is None else (float(pair[0]), float(pair[1]))


def _open(data: Any, wanted: Sequence[str], options: ReadOptions) -> Table:
    if isinstance(data, str | os.PathLike):
        return open_table(data, wanted, options)
    return frame_table(data, options)


def _frame(columns: Mapping[str, Any], cells: Chunk) -> pd.DataFrame:
    return pd.DataFrame(columns, index=pd.RangeIndex(len(cells)), copy=False)


def _read_roles(
    cells: Chunk, roles: ColumnRoles, scored: bool, decision: str | None, by: str | None
) -> dict[tuple[str, str], Any]:
    """The columns that every row must fill, by their role and name."""

    def decisions(column: Cells) -> Floats:
        return read_labels(column, roles.positive, role="decision")

    def scores(column: Cells) -> Floats:
        return read_scores(column, roles.score_range, "--drop-blanks")

    readers: dict[tuple[str, str | None], Callable[[Cells], Any]] = {
        ("score", roles.score): scores if scored else decisions,
        ("decision", decision if scored else None): decisions,
        ("label", roles.label): lambda column: read_labels(column, roles.positive),
        ("weight", roles.weight): read_weights,
        ("id", roles.id): read_ids,
        ("by", by): read_periods,
    }
    return {(role, name): read(cells[name]) for (role, name), read in readers.items() if name}


def _rows_to_keep(cells: Chunk, masks: Mapping[str, Bools], drop_blanks: bool) -> Bools:
    blanks = Blanks()
    keep = ~blanks.find(cells, masks)
    if not drop_blanks:
        blanks.refuse("Fill them in, or leave such rows out with --drop-blanks.")
    if not keep.any():
        raise AlphaFairError(
            f"No row of {cells.table.path} is left after dropping {blanks.summary()}."
        )
    if blanks.count:
        warn(f"Dropped {blanks.summary()}.")
    return keep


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
