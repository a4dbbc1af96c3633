"""Spreadsheets. A sheet has at most about a million rows, and is read whole."""

import datetime
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from alphafair.errors import AlphaFairError, listing
from alphafair.files.table import Batch, ReadOptions, Table, without_empty_rows
from alphafair.files.text import MAX_ROWS_ABOVE_HEADER, find_header, name_key

_LARGEST_EXACT_INTEGER = 2**53


def open_workbook(path: str, file: Any, wanted: Collection[str], options: ReadOptions) -> Table:
    try:
        with CalamineWorkbook.from_filelike(file) as book:
            name, above = _choose_sheet(path, book, wanted, options)
            sheet = book.get_sheet_by_name(name)
            rows = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise AlphaFairError(
            f"Cannot read {path} as a workbook: {error}. Save it again."
        ) from error
    # Of cells that are merged down a column, only the top one holds the value that all show.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1] if top > above and left < len(rows[0]) else ():
            row[left] = rows[top][left]
    header = [_as_text(cell) for cell in rows[above]]
    columns = [_as_array(column[1:]) for column in zip(*rows[above:], strict=True)]
    lines = np.arange(above + 2, len(rows) + 1)
    # Margins round the table are not columns of it.
    filled = [
        position
        for position, column in enumerate(columns)
        if header[position].strip() or column.null_count < len(column)
    ]

    def batches(positions: Sequence[int]) -> Iterator[Batch]:
        yield without_empty_rows([columns[position] for position in filled], lines, positions)

    return Table(path, [header[position] for position in filled], batches, options)


def _choose_sheet(
    path: str, book: CalamineWorkbook, wanted: Collection[str], options: ReadOptions
) -> tuple[str, int]:
    """Find the one sheet that holds the wanted columns, and the number of rows above its header."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if options.sheet is None:
        names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    else:
        names = [sheet.name for sheet in sheets if name_key(sheet.name) == name_key(options.sheet)]
        if not names:
            raise AlphaFairError(
                f"{path} has no sheet {options.sheet!r}, only {listing(book.sheet_names)}."
            )
    found = {}
    for name in names:
        top = book.get_sheet_by_name(name).to_python(False, MAX_ROWS_ABOVE_HEADER + 1)
        found[name] = find_header([[_as_text(cell) for cell in row] for row in top], wanted)
    if not (filled := [name for name in names if found[name][1]]):
        raise AlphaFairError(f"{path} is empty.")
    best = max(filled, key=lambda name: found[name][:2])
    rivals = [name for name in filled if found[name][0] == found[best][0] > 0]
    if len(rivals) > 1:
        raise AlphaFairError(
            f"The sheets {listing(rivals)} of {path} have the same columns. "
            f"Choose one with {options.hint('sheet', 'NAME')}, or save it as a file of its own."
        )
    return best, found[best][2]


def _as_array(cells: Sequence[Any]) -> Any:
    """Keep a column of numbers as numbers, so that no notation has to be worked out for it."""
    if all(cell == "" or isinstance(cell, datetime.timedelta) for cell in cells) and any(cells):
        return pa.array([None if cell == "" else cell for cell in cells], pa.duration("us"))
    if all(cell == "" or type(cell) in (int, float) for cell in cells):
        numbers = pa.array([None if cell == "" else float(cell) for cell in cells], pa.float64())
        with suppress(pa.ArrowInvalid):
            return numbers.cast(pa.int64())
        return numbers
    return pa.array([_as_text(cell) for cell in cells], pa.string())


def _as_text(cell: Any) -> str:
    if isinstance(cell, datetime.timedelta):
        cell = cell / datetime.timedelta(days=1)
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < _LARGEST_EXACT_INTEGER:
        return str(int(cell))
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(cell)
