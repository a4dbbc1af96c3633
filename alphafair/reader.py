"""The one reader from a table's cells to columns with a meaning.

`audit`, `fit` and `frontier` read a whole table with it, `apply` and `explain` a chunk at a time,
and an experiment its own dataset. A new role for a column is an option, and a line in `Reader`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from alphafair.arrays import Bools, Floats
from alphafair.data.chances import blank_cells, read_chances, read_places
from alphafair.data.eligibility import refuse_protected_groups
from alphafair.data.features import require_few_features
from alphafair.data.grouping import GroupColumn, parse_group
from alphafair.data.people import expanded, read_counts
from alphafair.data.scores import read_scores
from alphafair.data.values import (
    Blanks,
    Values,
    read_decisions,
    read_features,
    read_group,
    read_ids,
    read_labels,
    read_periods,
    read_weights,
)
from alphafair.errors import AlphaFairError, listing, warn
from alphafair.files import Cells, Chunk, ReadOptions, Table, open_table
from alphafair.files.table import name_key
from alphafair.model.wrapper import Wrapper
from alphafair.options import Names, Options

# The options that name a column which every row must fill, unless it is `Reader.optional`.
ROLES = ("score", "label", "decision", "weight", "count", "id", "by", "place")
# What `apply` adds to a file, after a prefix if one is given.
NEW_COLUMNS = ("fair_score", "fair_decision", "leaf")
REASON_COLUMNS = ("reason_1", "reason_2", "reason_3", "reason_4")
WITH_REASONS = ("old_decision", *REASON_COLUMNS)


def with_remembered(options: Options, wrapper: Wrapper | None, *names: str) -> Options:
    """Default the named options to what the wrapper remembers, and add its spellings of a blank."""
    stored = wrapper.columns if wrapper else None
    unset = [name for name in names if getattr(options, name) is None]
    remembered: dict[str, Any] = {name: getattr(stored, name) for name in unset if stored}
    missing = [*(stored.missing if stored else ()), *map(str, listed(options.missing))]
    return replace(options, **remembered, missing=tuple(dict.fromkeys(missing)))


def open_data(
    data: Any, options: Options, wrapper: Wrapper | None = None, spelling: str = "--"
) -> Table:
    """Open a path or a frame, at the header that has the columns which are asked for."""
    groups = [*listed(options.group), *listed(options.each), *listed(options.within)]
    wanted = [getattr(options, role) for role in ROLES]
    wanted += [*groups, *(text.rpartition(":")[0] for text in groups)]
    wanted += typed_names(options.probabilities)
    wanted += wrapper.required_columns if wrapper else ()
    reading = ReadOptions.taken_from(options, spelling=spelling)
    return open_table(data, list(filter(None, wanted)), reading)


@dataclass(frozen=True)
class Columns:
    """Some rows, as `Reader` has read them.

    Attributes
    ----------
    values
        The column of each role that was named, and each group column. A blank is NaN.
    complete
        Which rows have every value that they need.
    unknown
        For each attribute, how many of the rows that were read have a blank in it.
    """

    cells: Chunk
    values: dict[str | GroupColumn, Any]
    complete: Bools
    unknown: tuple[int, ...]

    def select(self, keep: Bools) -> Self:
        values = {key: column[keep] for key, column in self.values.items()}
        cells = self.cells.select(keep)
        return replace(self, cells=cells, values=values, complete=self.complete[keep])

    def groups(self, columns: Sequence[GroupColumn]) -> pd.DataFrame:
        return self._frame({column.name: self.values[column] for column in columns})

    def features(self, names: Sequence[str], categorical: Sequence[str]) -> pd.DataFrame:
        """The named columns as what they hold, without any that is blank throughout."""
        frame = self._frame(read_features(self.cells, names, categorical))
        return frame.dropna(axis="columns", how="all")

    def for_wrapper(self, wrapper: Wrapper) -> pd.DataFrame:
        """What a wrapper needs to place each row, read as it was at fitting."""
        tested = {each.name: each.read(self.cells[each.name]) for each in wrapper.all_features}
        groups = {each.name: self.values[each] for each in wrapper.group_columns}
        return self._frame(tested | groups)

    def _frame(self, columns: Mapping[str, Values]) -> pd.DataFrame:
        return pd.DataFrame(columns, index=pd.RangeIndex(len(self.cells)), copy=False)


class Reader:
    """Find the columns that the options name, read them, and count the rows with a blank.

    Parameters
    ----------
    attributes
        The group columns of each attribute.
    wrapper
        If there is one, the columns that it needs are read too.
    pass_blanks
        The command's option for rows with a blank, which an error may recommend.
    optional
        The roles whose cells may be blank.
    """

    def __init__(
        self,
        table: Table,
        options: Options,
        attributes: Sequence[Sequence[GroupColumn]] = (),
        wrapper: Wrapper | None = None,
        pass_blanks: str = "--drop-blanks",
        optional: Sequence[str] = (),
    ) -> None:
        self.optional = optional
        self.table, self.options, self.attributes = table, options, attributes
        self.blanks = Blanks()
        # The values of all the rows, if `read_all` has dropped some.
        self.undropped: dict[str | GroupColumn, Any] = {}
        self.roles = {role: name for role in ROLES if (name := getattr(options, role))}
        self.groups = list(dict.fromkeys(column.name for each in attributes for column in each))
        # Periods are the one role whose column may also be a group or a feature.
        self.named = [name for role, name in self.roles.items() if role != "by"]
        self.chances = split_names(table, options.probabilities)
        self.named += self.chances
        self.within = list(dict.fromkeys(group_column(table, x) for x in listed(options.within)))
        needed = [*(wrapper.required_columns if wrapper else ()), *(x.name for x in self.within)]
        self.positions = table.locate([*self.named, *self.groups, *needed, *listed(options.by)])
        self._refuse_two_roles(self.named + self.groups)
        self._refuse_two_roles(self.named + [column.name for column in self.within])
        groupings = (wrapper.grouping, *wrapper.attributes) if wrapper else ()
        self._known = {label for grouping in groupings for key in grouping.keys for label in key}
        self._routing = wrapper.group_columns if wrapper else ()
        # New rows need not have every value that a wrapper remembers.
        typed = not (wrapper and wrapper.columns and wrapper.columns.positive == options.positive)
        self._readers: dict[str, Callable[[Cells], Values]] = {
            "score": partial(read_scores, score_range=options.score_range, pass_blanks=pass_blanks),
            "decision": partial(read_labels, positive=listed(options.selected), role="decision"),
            "label": partial(read_labels, positive=listed(options.positive), strict=typed),
            "count": read_counts,
            "weight": read_weights,
            "id": read_ids,
            "by": read_periods,
            "place": read_places,
        }

    def read(self, cells: Chunk, keep_partly_known: bool = False) -> Columns:
        """Read some rows. With ``keep_partly_known``, a group in one attribute is enough."""
        groups = [*self._routing, *(column for each in self.attributes for column in each)]
        names: dict[Any, str] = self.roles | {column: column.name for column in groups}
        values: dict[str | GroupColumn, Any] = {}
        for key, name in names.items():
            values[key] = self._column(key, cells[name], values.get("label"))
        blank = {key: np.asarray(pd.isna(column)) for key, column in values.items()}
        unknown = [np.any([blank[column] for column in each], axis=0) for each in self.attributes]
        if keep_partly_known:
            for column in set(groups) - set(self._routing):
                blank[column] = blank[column] & np.all(unknown, axis=0)
        by_name: dict[str, Bools] = {}
        for key, name in names.items():
            if key not in self.optional:
                by_name[name] = by_name.get(name, False) | blank[key]
        if self.chances:
            values["chances"] = read_chances(cells, self.chances, self.options.drop_blanks)
            lacking = np.isnan(values["chances"][:, 0])
            by_name |= blank_cells(cells, self.chances, lacking)
        complete = ~self.blanks.find(cells, by_name)
        return Columns(cells, values, complete, tuple(int(each.sum()) for each in unknown))

    def read_all(
        self, others: Sequence[str], refusal: str | None, keep_partly_known: bool = False
    ) -> Columns:
        """Read every row, with the cells of some ``others`` too.

        A row with a blank is an error that ends with ``refusal``. If that is None, it is dropped.
        """
        cells = self.table.read([*self.positions, *others])
        columns = self.read(cells, keep_partly_known)
        if refusal:
            self.blanks.refuse(refusal)
        if self.options.count:
            # Errors have now counted the file's rows. All else counts people.
            self.blanks = Blanks()
            columns = self.read(expanded(cells, self.options.count), keep_partly_known)
        if not self.blanks.count:
            return columns
        dropped = self.blanks.summary()
        if not columns.complete.any():
            raise AlphaFairError(f"No row of {self.table.path} is left after dropping {dropped}.")
        warn(f"Dropped {dropped}.")
        self.undropped = columns.values
        return columns.select(columns.complete)

    def _refuse_two_roles(self, names: Sequence[str]) -> None:
        positions = [self.positions[name] for name in names]
        if twice := [name for name in names if positions.count(self.positions[name]) > 1]:
            raise AlphaFairError(
                f"Column {twice[0]!r} is named twice, for different roles. "
                "Give each its own column."
            )

    def _column(self, key: str | GroupColumn, cells: Cells, labels: Floats | None) -> Values:
        if key == "decision" and not listed(self.options.selected):
            return read_decisions(cells, listed(self.options.positive), labels)
        if isinstance(key, GroupColumn):
            return read_group(cells, banded=bool(key.cuts), known=self._known)
        return self._readers[key](cells)


def listed(values: Any) -> list[Any]:
    """An option that can be repeated, as a list."""
    if values is None:
        return []
    return list(values) if isinstance(values, Iterable) and not np.isscalar(values) else [values]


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


def feature_names(reader: Reader) -> list[str]:
    """The features. None is a column with another role, and "all" has no group column."""
    table, options = reader.table, reader.options
    typed, protected = split_names(table, options.features), split_names(table, options.protected)
    names = [name for name in typed if name.casefold() != "all"]
    ignored = [*split_names(table, options.ignore), *protected]
    table.locate(split_names(table, options.categorical))
    with_roles = reader.named + reader.groups
    barred = with_roles if options.hides_groups else reader.named
    if protected and not options.hides_groups:
        hidden = table.positions(protected)
        read = [name for name in reader.groups if reader.positions[name] in hidden]
        refuse_protected_groups(read, "--blind")
    if names != typed:
        others = table.other_names([*with_roles, *ignored, *names])
        if own := [name for name in _own_columns(table) if name in others]:
            warn(f"The features leave out {listing(own)}, which alphafair itself wrote.")
        names += [name for name in others if name not in own]
        if not names:
            warn(f"{table.path} has no spare column, so there are no features.")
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


def typed_names(typed: Names) -> list[str]:
    """The names in an option such as "A,B", where no table is at hand to tell them apart."""
    return [part.strip() for text in listed(typed) for part in text.split(",") if part.strip()]


def _own_columns(table: Table) -> list[str]:
    """The columns that an earlier `apply` added."""
    first = NEW_COLUMNS[0]
    prefixes = [
        key.removesuffix(first) for key in map(name_key, table.names) if key.endswith(first)
    ]
    names = [prefix + name for prefix in prefixes for name in NEW_COLUMNS + WITH_REASONS]
    return [table.names[position] for name in names for position in table.matching(name)]
