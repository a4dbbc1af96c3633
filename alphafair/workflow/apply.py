"""Apply a wrapper to a file, one chunk at a time, for `apply` and `explain --row`."""

import os
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from alphafair.arrays import Floats, Ints
from alphafair.atomic import Destination
from alphafair.data.grouping import GROUPS_NAMED, group_counts
from alphafair.data.notation import file_mark
from alphafair.data.scores import check_scale, read_raw_scores
from alphafair.errors import AlphaFairError, listing, warn
from alphafair.files import Chunk, Table
from alphafair.files.writing import extended_copy
from alphafair.model.new_rows import Watch
from alphafair.model.wrapper import Wrapper
from alphafair.options import Options
from alphafair.reader import NEW_COLUMNS, WITH_REASONS, Reader, open_data, with_remembered
from alphafair.reports.wrapper.reasons import Reasons
from alphafair.reports.wrapper.rules import on_scale


class Scorer(Reader):
    """A reader that places a file's rows in a wrapper's leaves, and counts those that it cannot."""

    def __init__(self, wrapper: Wrapper, path: str | os.PathLike[str], options: Options) -> None:
        self.wrapper, self._range_stated = wrapper, options.score_range is not None
        options = with_remembered(options, wrapper, "score", "score_range")
        options = replace(options, score=options.score or "score")
        super().__init__(open_data(path, options, wrapper), options, (), wrapper, "--keep-unknown")
        if not options.accept_changes:
            self.table.required.update(self.positions[name] for name in wrapper.feature_columns)
        self.unknown: Counter[str] = Counter()
        self.rows, self._top_score, self._first_unknown = 0, 0.0, ""

    def write(self, output: Destination) -> tuple[int, int]:
        """Copy the file with the new columns. Give how many decisions rose, and fell."""
        wrapper, table, options = self.wrapper, self.table, self.options
        leaf = pa.int64() if len(wrapper.trees) == 1 else pa.string()
        types = dict(zip(NEW_COLUMNS, (pa.float64(), pa.int64(), leaf), strict=True))
        if reasons := Reasons(wrapper) if options.reasons else None:
            types |= dict.fromkeys(WITH_REASONS, pa.large_string()) | {WITH_REASONS[0]: pa.int64()}
        added = {options.prefix + name: kind for name, kind in types.items()}
        kept = _kept_positions(table, options, set(self.positions.values()))
        scale = (options.original_scale and options.score_range) or (0.0, 1.0)
        unexplained = 0
        raised, lowered, watch = 0, 0, Watch(wrapper)
        decimal_comma = table.separator is not None and file_mark(table) == "comma"
        with (
            extended_copy(output, table, kept, added, decimal_comma) as write,
            tqdm(unit=" rows", unit_scale=True, disable=None, leave=False, delay=1) as progress,
        ):
            for rows in table.chunks_ahead():
                frame, scores, leaves = self._place(rows)
                fair = wrapper.correct(leaves, scores)
                before, after = scores > wrapper.threshold, fair > wrapper.threshold
                raised += int(np.sum(after & ~before))
                lowered += int(np.sum(before & ~after))
                watch.add(frame)
                # After a faulty row, the rest is only read so that the error can give a full count.
                if options.keep_unknown or not (self.blanks.count or self.unknown):
                    numbers = on_scale(fair, scale), after.astype(int), before.astype(int)
                    *new, old = (pa.array(each, mask=np.isnan(fair)) for each in numbers)
                    new.append(wrapper.leaf_labels(leaves))
                    if reasons:
                        words = reasons.of(leaves)
                        new += [old, *words]
                        lost = (before != after) & (after == wrapper.fitted.adverse)
                        unexplained += words[0].filter(lost).null_count
                    write(rows, new)
                progress.update(len(rows))
            if not options.keep_unknown:
                self._refuse_unplaced(
                    "Correct them, or pass them on unchanged with --keep-unknown."
                )
            self._check_scale()
            watch.report(options.accept_changes, "--accept-changes")
        if unexplained:
            warn(
                f"Rows that lose the favourable decision and have no reason: {unexplained:,}. What "
                "moved them, such as a slope, is no line of its own.",
                "`alphafair explain --row` shows it.",
            )
        if self.blanks.count:
            warn(f"Left unchanged, with leaf -1: {self.blanks.summary()}.")
        if self.unknown:
            warn(f"Left unchanged, with leaf -1: the unknown {group_counts(self.unknown)}.")
        return raised, lowered

    def explain(self, number: int) -> str:
        """The arithmetic for one row of the file, counting from 1."""
        from alphafair.reports.wrapper.text import row_text

        for rows in self.table.chunks(self.positions.values()):
            if rows.rows[-1] >= number:
                break
        else:
            raise AlphaFairError(
                f"There is no row {number}: {self.table.path} has {rows.rows[-1]:,} rows."
            )
        row, wrapper = rows.select(rows.rows == number), self.wrapper
        frame, _, _ = self._place(row)
        self._refuse_unplaced(
            "No rule covers this row; `apply --keep-unknown` leaves it unchanged."
        )
        self._check_scale()
        scale = self.options.score_range
        score = float(read_raw_scores(row[self.roles["score"]], scale or (0, 1))[0])
        cells = {name: row[name].text[0].as_py().strip() for name in wrapper.required_columns}
        steps = row_text(wrapper, frame, cells, score, scale)
        return f"R{row.place(0)[1:]}\n{steps}"

    def _place(self, rows: Chunk) -> tuple[pd.DataFrame, Floats, Ints]:
        """The wrapper's columns, the scores, and the leaves, with −1 for a row that has none."""
        wrapper, columns = self.wrapper, self.read(rows)
        frame, usable = columns.for_wrapper(wrapper), columns.complete
        self.rows += len(rows)
        self._top_score = np.fmax.reduce(columns.values["score"], initial=self._top_score)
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
        return frame, columns.values["score"], leaves

    def _check_scale(self) -> None:
        check_scale(self.options.score_range, self._range_stated, self._top_score, self.rows)

    def _refuse_unplaced(self, fix: str) -> None:
        """Raise if any row so far had a blank or an unknown group."""
        self.blanks.refuse(fix)
        if self.unknown:
            where = f", first met in {self._first_unknown}"
            raise AlphaFairError(f"{self.wrapper.grouping.complaint(self.unknown, where)}\n{fix}")


def _kept_positions(table: Table, options: Options, needed: set[int]) -> list[int]:
    """Keep every column, except the results of an earlier `apply`."""
    usual, reasons = (
        [options.prefix + name for name in names] for names in (NEW_COLUMNS, WITH_REASONS)
    )
    # Earlier reasons go too, or they would stand beside decisions that they do not explain.
    added = usual + reasons if options.reasons or all(map(table.matching, reasons)) else usual
    clashes = {name: positions for name in added if (positions := table.matching(name))}
    replaced = {position for positions in clashes.values() for position in positions}
    if clashes and (list(clashes) not in (usual, usual + reasons) or replaced & needed):
        raise AlphaFairError(
            f"{table.path} already has {listing(clashes)} among its columns. "
            "Name the new ones apart, for instance with --prefix new_."
        )
    if clashes:
        warn(f"Replaced the earlier {listing(clashes)}.", "To keep both, give --prefix new_.")
    return [position for position in range(len(table.header)) if position not in replaced]
