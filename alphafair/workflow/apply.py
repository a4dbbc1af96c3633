"""Apply a wrapper to a file, one chunk at a time, for `apply` and `explain --row`."""

import os
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from alphafair.arrays import Floats, Ints
from alphafair.data.column_choice import NEW_COLUMNS
from alphafair.data.grouping import GROUPS_NAMED, group_counts
from alphafair.data.numbers import file_mark
from alphafair.data.scores import check_scale, read_raw_scores
from alphafair.errors import AlphaFairError, listing, warn
from alphafair.files import Chunk, Table
from alphafair.files.writing import extended_copy
from alphafair.model.new_rows import FeatureWatch
from alphafair.model.wrapper import Wrapper
from alphafair.options import Options
from alphafair.reader import Reader, open_data, with_remembered


@dataclass(frozen=True)
class ScoredChunk:
    """A chunk's results. A row that the wrapper cannot place has leaf −1."""

    frame: pd.DataFrame
    scores: Floats
    leaves: Ints
    fair: Floats


class Scorer:
    """Score the chunks of one file, keeping count of the rows that have to be left as they are."""

    def __init__(self, wrapper: Wrapper, path: str | os.PathLike[str], options: Options) -> None:
        self.wrapper, self._range_stated = wrapper, options.score_range is not None
        options = with_remembered(options, wrapper, "score", "score_range")
        self.score, self.score_range = options.score or "score", options.score_range
        options = replace(options, score=self.score)
        self.table = open_data(path, options, wrapper)
        self.reader = Reader(self.table, options, wrapper=wrapper, pass_blanks="--keep-unknown")
        self.blanks = self.reader.blanks
        self.unknown: Counter[str] = Counter()
        self._first_unknown = ""

    def __call__(self, rows: Chunk) -> ScoredChunk:
        wrapper, columns = self.wrapper, self.reader.read(rows)
        frame, usable = columns.for_wrapper(wrapper), columns.complete
        scores = columns.values["score"]
        leaves = np.full((len(rows), len(wrapper.trees)), -1)
        if usable.any():
            chosen = frame if usable.all() else frame[usable]
            groups, unknown = (None, {}) if wrapper.proxy else wrapper.grouping.match(chosen)
            leaves[usable] = wrapper.leaves(chosen, groups)
            if unknown and not self.unknown:
                self._first_unknown = rows.place(int((usable & (leaves[:, 0] < 0)).argmax()))
            for name, count in unknown.items():
                # Only a few names are kept, or a column of IDs would fill the memory.
                kept = name in self.unknown or len(self.unknown) < GROUPS_NAMED
                self.unknown[name if kept else "others"] += count
        return ScoredChunk(frame, scores, leaves, wrapper.correct(leaves, scores))

    def check_scale(self, top: float, rows: int) -> None:
        check_scale(self.score_range, self._range_stated, top, rows)

    def refuse_unplaced(self, fix: str) -> None:
        """Raise if any row so far had a blank or an unknown group."""
        self.blanks.refuse(fix)
        if self.unknown:
            where = f", first met in {self._first_unknown}"
            raise AlphaFairError(f"{self.wrapper.grouping.complaint(self.unknown, where)}\n{fix}")


@dataclass
class Tally:
    rows: int = 0
    raised: int = 0
    lowered: int = 0


def write_fair_scores(scorer: Scorer, output: str | os.PathLike[str], options: Options) -> Tally:
    """Copy the scorer's file to ``output``, with the new columns."""
    wrapper = scorer.wrapper
    table, leaf = scorer.table, pa.int64() if len(wrapper.trees) == 1 else pa.string()
    names = [options.prefix + name for name in NEW_COLUMNS]
    added = dict(zip(names, (pa.float64(), pa.int64(), leaf), strict=True))
    kept = _kept_positions(table, names, set(scorer.reader.positions.values()))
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
            if options.keep_unknown or not (scorer.blanks.count or scorer.unknown):
                blank = np.isnan(scored.fair)
                fair, decisions = pa.array(scored.fair, mask=blank), pa.array(after * 1, mask=blank)
                write(rows, [fair, decisions, pa.array(wrapper.leaf_labels(scored.leaves), leaf)])
            progress.update(len(rows))
        if not options.keep_unknown:
            scorer.refuse_unplaced("Correct them, or pass them on unchanged with --keep-unknown.")
        scorer.check_scale(top, tally.rows)
    for caution in watch.cautions():
        warn(caution)
    if scorer.blanks.count:
        warn(f"Left unchanged, with leaf -1: {scorer.blanks.summary()}.")
    if scorer.unknown:
        warn(f"Left unchanged, with leaf -1: the unknown {group_counts(scorer.unknown)}.")
    return tally


def explain_row(scorer: Scorer, number: int) -> str:
    """The arithmetic for one row of the scorer's file, counting from 1."""
    from alphafair.reports.explain.row_arithmetic import row_text

    for rows in scorer.table.chunks(scorer.reader.positions.values()):
        if rows.rows[-1] >= number:
            break
    else:
        raise AlphaFairError(
            f"There is no row {number}: {scorer.table.path} has {rows.rows[-1]:,} rows."
        )
    row, wrapper = rows.select(rows.rows == number), scorer.wrapper
    scored = scorer(row)
    scorer.refuse_unplaced("No rule covers this row; `apply --keep-unknown` leaves it unchanged.")
    scorer.check_scale(float(scored.scores[0]), 1)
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
        warn(f"Replaced the earlier {listing(added)}.", "To keep both, give --prefix new_.")
    return [position for position in range(len(table.header)) if position not in replaced]
