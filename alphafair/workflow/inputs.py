"""From a file or a frame, and the options that say what its columns mean, to scored rows."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alphafair.arrays import Bools, Ints
from alphafair.core.chances import Chances
from alphafair.data.chances import chance_reference, likeliest_groups
from alphafair.data.grouping import (
    MAX_GROUPS,
    UNKNOWN_GROUP,
    Attribute,
    GroupColumn,
    check_spelling,
    find_groups,
)
from alphafair.data.notation import period_order
from alphafair.data.people import find_key, person_numbers, possible_keys, weights_look_like_counts
from alphafair.data.rows import ScoredRows
from alphafair.data.scores import check_scale, scaled_threshold, selecting_threshold
from alphafair.data.spelling import is_number
from alphafair.data.strata import check_strata, read_strata
from alphafair.data.values import holds_numbers, label_spellings
from alphafair.errors import AlphaFairError, listing, warn
from alphafair.files import Chunk, Table
from alphafair.model.wrapper import ColumnRoles, Wrapper
from alphafair.options import DEFAULT_THRESHOLD, Options
from alphafair.reader import (
    Columns,
    Reader,
    attribute_columns,
    feature_names,
    listed,
    open_data,
    split_names,
    with_remembered,
)
from alphafair.statistics.adjusted import MOST_GROUPS
from alphafair.statistics.measure import median_score
from alphafair.workflow.roles import (
    column_roles,
    has_limits,
    require_named_columns,
    without_absent_columns,
)

_REMEMBERED = ("score", "score_range", "label", "positive", "weight", "count", "id", "within")
_BLANKS_REFUSED = "Fill them in, or leave such rows out with --drop-blanks."
# What --id takes to say that every row is a different person.
_NO_KEY = "none"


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
        From 0 to 1, like the scores. With ``default_cut``, nobody chose it or gave decisions.
    thresholds
        All that were given, in rising order, if there are several. ``threshold`` is one of them.
    median
        If rows were dropped: that of every score, with theirs, as Local Law 144 has it.
    dropped
        How many rows were left out for a blank.
    unknown
        For each attribute, how many rows have a blank in it, whether or not they were dropped.
    decisions, decision
        The decisions actually made, and their column. Without a score column, ``scored`` is
        False, and the decisions stand in for the scores as 0 and 1.
    periods
        Each row's period under ``by``. The grouping's keys are in order of time.
    banded
        The numbers in the group columns that are cut into bands.
    wrapper_columns
        What the wrapper, if one was given, needs to place each row.
    label_values
        The negative and the positive labels as the data spells them, or "" if there are none.
    negatives
        For the label and the decision, if an option chose among their values: the negative ones.
    key
        The column that was found to mark the rows of one person, if --id named none.
    place
        The column of the geography behind the rows' chances.
    distinct
        Whether the user has said that identical rows are different people.
    unread
        Reads the other columns when it is called, as codes that are equal where the cells are.
    """

    rows: ScoredRows
    source: str
    roles: ColumnRoles
    threshold: float
    thresholds: tuple[float, ...] = ()
    default_cut: bool = False
    median: float | None = None
    dropped: int = 0
    unknown: tuple[int, ...] = ()
    adverse: bool = False
    scored: bool = True
    decision: str | None = None
    decisions: Bools | None = None
    periods: Attribute | None = None
    banded: pd.DataFrame = field(default_factory=pd.DataFrame)
    wrapper_columns: pd.DataFrame | None = None
    label_values: tuple[str, str] = ("", "")
    negatives: tuple[tuple[str, list[str]], ...] = ()
    key: str | None = None
    place: str | None = None
    distinct: bool = False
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
    given, options = options, with_remembered(options, wrapper, *_REMEMBERED)
    require_named_columns(options, wrapper)
    table = open_data(data, options, wrapper)
    if distinct := options.id == _NO_KEY and not table.matching(_NO_KEY):
        options = replace(options, id=None)
    options = without_absent_columns(table, options, given)
    attributes = attribute_columns(table, options)
    if wrapper and not (attributes or options.probabilities):
        attributes = [grouping.columns for grouping in wrapper.attributes]
    reader = Reader(table, options, attributes, wrapper, optional=["label", "id"])
    roles = column_roles(
        replace(options, reference=None) if reader.chances else options, wrapper, reader.groups
    )
    features = feature_names(reader)
    refusal = None if options.drop_blanks else _BLANKS_REFUSED
    taken = [*reader.named, *reader.groups, *listed(options.by)]
    taken += [column.name for column in reader.within]
    keys = [] if options.id or options.count or distinct else possible_keys(table, taken)
    columns = reader.read_all(features + keys, refusal, keep_partly_known and options.drop_blanks)

    values, cells = columns.values, columns.cells
    known = ~np.isnan(values["label"]) if options.label else None
    if known is not None and not known.all() and len(np.unique(values["label"][known])) < 2:
        warn(
            f"Column {options.label!r} is blank in {np.count_nonzero(~known):,} rows, and has no "
            "two different outcomes. A blank is taken for an outcome that is not known.",
            "If it means no, fill it in.",
        )
    if options.decision and options.score in reader.blanks.columns and has_limits(options):
        raise AlphaFairError(
            "A limit must count every decision, even for people with a blank score. "
            "Leave out --score."
        )
    rows = ScoredRows(
        features=columns.features(features, split_names(table, options.categorical)),
        scores=values["score" if options.score else "decision"],
        labels=values["label"] == 1 if known is not None and known.any() else None,
        attributes=tuple(_attribute(columns.groups(each), each) for each in attributes),
        weights=values.get("weight"),
        ids=person_numbers(values["id"]) if options.id else None,
        known=None if known is None or known.all() else known,
    )
    if reader.chances:
        rows, roles = _with_chances(rows, roles, reader, values, wrapper)
    if reader.within:
        rows = replace(rows, strata=_strata(reader.within, columns, rows))
    _check_weights(rows, options)
    rows, key = _with_found_key(rows, cells, keys)
    check_scale(roles.score_range, given.score_range is not None, rows.scores.max(), len(cells))
    threshold = wrapper.threshold if wrapper else DEFAULT_THRESHOLD
    cuts = {
        scaled_threshold(x, options.score_range, rows.scores) for x in listed(options.threshold)
    }
    threshold = min(cuts, default=threshold)
    if options.select is not None:
        threshold = selecting_threshold(options.select, rows.scores, rows.weights)
    spellings = {
        role: label_spellings(cells[name], values[role])
        for role in ("decision", "label")
        if (name := getattr(options, role))
    }
    no, yes = spellings.get("label", ([], []))
    chosen = listed(options.positive) or listed(options.selected)
    return Inputs(
        rows,
        source=Path(table.path).name,
        roles=roles,
        threshold=threshold,
        thresholds=tuple(sorted(cuts)) if len(cuts) > 1 else (),
        default_cut=threshold == DEFAULT_THRESHOLD
        and all(each is None for each in (options.threshold, options.select, options.decision)),
        median=_median(reader.undropped),
        dropped=reader.blanks.count,
        unknown=columns.unknown or (reader.blanks.count,),
        adverse=options.adverse or bool(wrapper and wrapper.fitted.adverse),
        scored=bool(options.score),
        decision=options.decision,
        decisions=values["decision"] == 1 if options.decision else None,
        periods=_periods(options.by, values["by"]) if options.by else None,
        banded=columns.groups([column for each in attributes for column in each if column.cuts]),
        wrapper_columns=columns.for_wrapper(wrapper) if wrapper else None,
        label_values=(" or ".join(no), " or ".join(yes)),
        negatives=tuple((role, both[0]) for role, both in spellings.items() if chosen and both[0]),
        key=key,
        place=options.place,
        distinct=distinct,
        unread=partial(_other_columns, table, reader.named + reader.groups + features, cells.rows),
    )


def _with_chances(
    rows: ScoredRows,
    roles: ColumnRoles,
    reader: Reader,
    values: dict[Any, Any],
    wrapper: Wrapper | None,
) -> tuple[ScoredRows, ColumnRoles]:
    """The rows with the groups that their chances name, and the roles with their reference."""
    table = reader.table
    if wrapper and table.positions(wrapper.required_columns) & table.positions(reader.chances):
        raise AlphaFairError(
            "The wrapper's rules read these chances, so they can move the estimates without "
            "moving the true gap. Check it on rows whose groups are known."
        )
    names = [table.names[reader.positions[name]] for name in reader.chances]
    attribute = likeliest_groups(values["chances"], names)
    places = values["place"].astype(np.intp) if "place" in values else None
    chances = Chances(np.ascontiguousarray(values["chances"].T), places)
    given = reader.options.reference
    given = [*map(str, given.values())] if isinstance(given, Mapping) else listed(given)
    roles = replace(roles, reference=chance_reference(given, attribute.grouping))
    return replace(rows, attributes=(attribute,), chances=chances), roles


def _strata(within: Sequence[GroupColumn], columns: Columns, rows: ScoredRows) -> Attribute:
    if (most := max(len(each.grouping.keys) for each in rows.attributes)) > MOST_GROUPS:
        raise AlphaFairError(
            f"--within compares each two groups, and takes up to {MOST_GROUPS}, not {most}. "
            "Merge rare groups, or use --each in place of --group."
        )
    strata = read_strata(columns.cells, within)
    outputs = [columns.values[role] for role in ("score", "decision") if role in columns.values]
    check_strata(strata, rows.attributes, outputs)
    return strata


def _median(values: dict[Any, Any]) -> float | None:
    if "score" not in values:
        return None
    scores, weights = values["score"], values.get("weight")
    kept = ~np.isnan(scores if weights is None else scores + weights)
    return median_score(scores[kept], None if weights is None else weights[kept])


def _check_weights(rows: ScoredRows, options: Options) -> None:
    """Taken as weights, thousands of people would be a few rows, and break no limit clearly."""
    if options.count or not (options.weight and weights_look_like_counts(rows, options.weight)):
        return
    fact = f"Column {options.weight!r} looks like numbers of people, and not like survey weights."
    advice = f"Give --count {options.weight} in place of --weight."
    if has_limits(options):
        raise AlphaFairError(f"{fact} {advice}")
    warn(f"{fact} If so, the intervals are far too wide.", advice)


def _with_found_key(
    rows: ScoredRows, cells: Chunk, candidates: Sequence[str]
) -> tuple[ScoredRows, str | None]:
    """Take a column that looks like a person's key as --id would, and give its name."""
    if not candidates or (key := find_key((cells[name] for name in candidates), rows)) is None:
        return rows, None
    warn(
        f"Column {key.column!r} looks like a person's key, so the {len(key.ids):,} rows count as "
        f"{key.ids.max() + 1:,} people.",
        f"Use --id to name the key, or --id {_NO_KEY} if every row is a different person.",
    )
    # A number such as an income may tell people apart, and still be a fair thing to test.
    tested = [
        name
        for name, column in rows.features.items()
        if cells[str(name)].position != cells[key.column].position
        or (holds_numbers(column) and not key.named)
    ]
    return replace(rows, features=rows.features[tested], ids=key.ids), key.column


def _other_columns(table: Table, taken: Sequence[str], row_numbers: Ints) -> dict[str, Ints]:
    # No option names these columns, so a fault in one must not stop the work.
    with suppress(AlphaFairError):
        if names := table.other_names(taken):
            cells = table.read(names)
            return {name: cells[name].distinct[1][row_numbers - 1] for name in names}
    return {}


def _attribute(frame: pd.DataFrame, columns: Sequence[GroupColumn]) -> Attribute:
    """The groups of one attribute, where a row with a blank is in `UNKNOWN_GROUP`."""
    known = frame.notna().all(axis="columns").to_numpy()
    if not known.any():
        raise AlphaFairError(f"No row has a group in {listing(frame.columns)}.")
    groups = np.full(len(frame), UNKNOWN_GROUP, dtype=np.int16)
    grouping, groups[known] = find_groups(frame if known.all() else frame[known], columns)
    return Attribute(grouping, groups)


def _periods(name: str, values: pd.Categorical) -> Attribute:
    periods = GroupColumn(name).groups(pd.Series(values))
    if (count := len(periods.grouping.keys)) > MAX_GROUPS:
        raise AlphaFairError(
            f"--by {name} makes {count:,} periods, and the limit is {MAX_GROUPS}. "
            "Name a column of dates, months or years."
        )
    check_spelling(periods, "period")
    keys = periods.grouping.keys
    if all(is_number(label) for (label,) in keys):
        return periods
    order = sorted(range(count), key=lambda period: period_order(keys[period][0]))
    in_order = replace(periods.grouping, keys=tuple(keys[period] for period in order))
    return Attribute(in_order, np.argsort(order)[periods.groups])
