"""Apply a wrapper to a file, one chunk at a time, for `apply` and `explain --row`."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from alphafair.arrays import Bools, Floats, Ints
from alphafair.data.column_choice import NEW_COLUMNS
from alphafair.data.grouping import UNKNOWN_GROUP, Grouping
from alphafair.data.numbers import file_mark
from alphafair.data.roles import Blanks
from alphafair.data.scores import check_scale, read_raw_scores, read_scores
from alphafair.errors import AlphaFairError, listing, warn
from alphafair.files import Chunk, ReadOptions, Table, open_table
from alphafair.files.writing import extended_copy
from alphafair.model.new_rows import FeatureWatch, read_routing, read_tested
from alphafair.model.wrapper import Wrapper

_UNKNOWN_GROUPS_NAMED = 5


@dataclass(frozen=True)
class ScoredChunk:
    """A chunk's results. A row that the wrapper cannot place has leaf −1."""

    frame: pd.DataFrame
    scores: Floats
    leaves: Ints
    fair: Floats


class Scorer:
    """Score the chunks of one file, keeping count of the rows that have to be left as they are."""

    def __init__(
        self,
        wrapper: Wrapper,
        path: str | os.PathLike[str],
        *,
        score: str | None = None,
        score_range: tuple[float, float] | None = None,
        missing: Sequence[str] | None = None,
        **reading: Any,
    ) -> None:
        stored = wrapper.columns
        self.wrapper = wrapper
        self.score: str = score or (stored.score if stored else "score")
        self.range_stated = score_range is not None
        self.score_range = score_range or (stored.score_range if stored else None)
        wanted = [self.score, *wrapper.required_columns]
        blanks = (*(stored.missing if stored else ()), *(missing or ()))
        self.table = open_table(path, wanted, ReadOptions(missing=blanks, **reading))
        self.positions = set(self.table.locate(wanted).values())
        self.blanks = Blanks()
        self.unknown_rows = 0
        self._unknown: Counter[tuple[str, ...]] = Counter()
        self._first_unknown = ""

    def __call__(self, rows: Chunk) -> ScoredChunk:
        wrapper = self.wrapper
        scores = read_scores(rows[self.score], self.score_range, "--keep-unknown")
        sensitive = read_routing(rows, wrapper)
        columns = read_tested(rows, wrapper) | sensitive
        frame = pd.DataFrame(columns, index=pd.RangeIndex(len(rows)), copy=False)
        required = {self.score: scores, **sensitive}
        usable = ~self.blanks.find(
            rows, {name: np.asarray(pd.isna(each)) for name, each in required.items()}
        )
        leaves = np.full((len(rows), len(wrapper.trees)), -1)
        if usable.any():
            chosen = frame if usable.all() else frame[usable]
            groups = None if wrapper.proxy else wrapper.grouping.encode(chosen, allow_unknown=True)
            leaves[usable] = wrapper.leaves(chosen, groups)
        if (unknown := usable & (leaves[:, 0] == UNKNOWN_GROUP)).any():
            self._count_unknown(rows, frame, unknown)
        return ScoredChunk(frame, scores, leaves, wrapper.correct(leaves, scores))

    def _count_unknown(self, rows: Chunk, frame: pd.DataFrame, unknown: Bools) -> None:
        self._first_unknown = self._first_unknown or rows.place(int(unknown.argmax()))
        self.unknown_rows += int(unknown.sum())
        labelled = (
            column.labelled(frame[column.name][unknown]) for column in self.wrapper.grouping.columns
        )
        keys = pd.DataFrame(dict(enumerate(np.array(labels)[codes] for labels, codes in labelled)))
        counts = keys.value_counts(sort=False)
        for key, count in zip(counts.index, counts.tolist(), strict=True):
            # Only a few are kept, or a column of IDs would fill the memory.
            if key in self._unknown or len(self._unknown) < _UNKNOWN_GROUPS_NAMED:
                self._unknown[key] += count

    def unknown_summary(self) -> str:
        names = Grouping(self.wrapper.grouping.columns, tuple(self._unknown)).names
        counts = list(self._unknown.values())
        parts = [f"{listing([n])} ({_rows(count)})" for n, count in zip(names, counts, strict=True)]
        if rest := self.unknown_rows - sum(counts):
            parts.append(f"others ({_rows(rest)})")
        return ", ".join(parts)

    def refuse_unplaced(self, fix: str) -> None:
        """Raise if any row so far had a blank or an unknown group."""
        self.blanks.refuse(fix)
        if self.unknown_rows:
            raise AlphaFairError(
                f"The wrapper was not fitted on {self.unknown_summary()}, first met in "
                f"{self._first_unknown}. Its groups are {listing(self.wrapper.grouping.names, 4)}."
                f"\n{fix}"
            )


@dataclass
class Tally:
    rows: int = 0
    raised: int = 0
    lowered: int = 0


def write_fair_scores(
    scorer: Scorer, output: str | os.PathLike[str], *, keep_unknown: bool = False, prefix: str = ""
) -> Tally:
    """Copy the scorer's file to ``output``, with the new columns."""
    wrapper = scorer.wrapper
    table, leaf = scorer.table, pa.int64() if len(wrapper.trees) == 1 else pa.string()
    names = [prefix + name for name in NEW_COLUMNS]
    added = dict(zip(names, (pa.float64(), pa.int64(), leaf), strict=True))
    kept = _kept_positions(table, names, scorer.positions)
    tally, top, watch = Tally(), 0.0, FeatureWatch(wrapper)
    decimal_comma = table.layout is not None and file_mark(table) == "comma"
    with (
        extended_copy(output, table, kept, added, decimal_comma) as write,
        tqdm(unit=" rows", unit_scale=True, disable=None, leave=False, delay=1) as progress,
    ):
        for rows in table.chunks():
            scored = scorer(rows)
            before, after = scored.scores > wrapper.threshold, scored.fair > wrapper.threshold
            tally.rows += len(rows)
            tally.raised += int(np.sum(after & ~before))
            tally.lowered += int(np.sum(before & ~after))
            top = np.fmax.reduce(scored.scores, initial=top)
            watch.add(scored.frame)
            # After a faulty row, the rest is only read so that the error can give a full count.
            if keep_unknown or not (scorer.blanks.count or scorer.unknown_rows):
                blank = np.isnan(scored.fair)
                fair, decisions = pa.array(scored.fair, mask=blank), pa.array(after * 1, mask=blank)
                write(rows, [fair, decisions, pa.array(wrapper.leaf_labels(scored.leaves), leaf)])
            progress.update(len(rows))
        if not keep_unknown:
            scorer.refuse_unplaced("Correct them, or pass them on unchanged with --keep-unknown.")
        check_scale(scorer.score_range, scorer.range_stated, top, tally.rows)
    for caution in watch.cautions():
        warn(caution)
    if scorer.blanks.count:
        warn(f"Left unchanged, with leaf -1: {scorer.blanks.summary()}.")
    if scorer.unknown_rows:
        warn(f"Left unchanged, with leaf -1: the unknown {scorer.unknown_summary()}.")
    return tally


def explain_row(scorer: Scorer, number: int) -> str:
    """The arithmetic for one row of the scorer's file, counting from 1."""
    from alphafair.reports.explain.row_arithmetic import row_text

    for rows in scorer.table.chunks(scorer.positions):
        if rows.rows[-1] >= number:
            break
    else:
        raise AlphaFairError(
            f"There is no row {number}: {scorer.table.path} has {rows.rows[-1]:,} rows."
        )
    row, wrapper = rows.select(rows.rows == number), scorer.wrapper
    scored = scorer(row)
    scorer.refuse_unplaced("No rule covers this row; `apply --keep-unknown` leaves it unchanged.")
    check_scale(scorer.score_range, scorer.range_stated, float(scored.scores[0]), 1)
    score = float(read_raw_scores(row[scorer.score], scorer.score_range or (0, 1))[0])
    cells = {name: row[name].text[0].as_py().strip() for name in wrapper.required_columns}
    steps = row_text(wrapper, scored.frame, cells, score, scorer.score_range)
    return f"R{row.place(0)[1:]}\n{steps}"


def _kept_positions(table: Table, added: list[str], needed: set[int]) -> list[int]:
    """Keep every column, except the results of an earlier `apply`."""
    clashes = {name: positions for name in added if (positions := table.matching(name))}
    replaced = {position for positions in clashes.values() for position in positions}
    if clashes and (len(clashes) < len(added) or replaced & needed):
        raise AlphaFairError(
            f"{table.path} already has {listing(clashes)} among its columns. "
            "Name the new ones apart, for instance with --prefix new_."
        )
    if clashes:
        warn(f"Replaced the earlier {listing(added)}. To keep both, give --prefix new_.")
    return [position for position in range(len(table.header)) if position not in replaced]


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
