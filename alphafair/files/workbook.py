"""Excel and OpenDocument workbooks.

calamine reads every kind quickly, but gives a blank for an error and for a formula with no stored
value, and knows no formats. In an xlsx file, openpyxl tells those cells apart.
"""

import datetime
import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, suppress
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pyarrow as pa
from openpyxl import load_workbook
from openpyxl.cell.read_only import EMPTY_CELL
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from alphafair.errors import AlphaFairError, listing
from alphafair.files.table import (
    MAX_ROWS_ABOVE_HEADER,
    Batch,
    ReadOptions,
    Table,
    find_header,
    name_key,
    without_empty_rows,
)

_LARGEST_EXACT_INTEGER = 2**53
# In a workbook's XML: a formula, an error, or a format with leading zeros.
_SPECIAL = re.compile(rb"""[<:]f[ >/]| t=["']e["']|formatCode=["']00""")
_PADDED = re.compile(r"00[0\\ -]*0|00")  # the format of a code, such as 00000 or 000-00-0000


def open_workbook(
    path: str, file: Any, wanted: Collection[str], options: ReadOptions, xlsx: bool
) -> Table:
    try:
        with CalamineWorkbook.from_filelike(file) as book:
            name, above = _choose_sheet(path, book, wanted, options)
            sheet = book.get_sheet_by_name(name)
            rows = sheet.to_python(skip_empty_area=False)
        unstored = _restore_cells(file, name, rows, above) if xlsx else {}
    except AlphaFairError:
        raise
    except (CalamineError, BadZipFile, LookupError, TypeError, ValueError, SyntaxError) as error:
        raise AlphaFairError(
            f"Cannot read {path} as a workbook: {error}. Save it again."
        ) from error
    # Of cells that are merged down a column, only the top one holds the value that all show.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1] if top > above and left < len(rows[0]) else ():
            row[left] = rows[top][left]
    header = [_cell_text(cell) for cell in rows[above]]
    columns = [_sheet_column(column[1:]) for column in zip(*rows[above:], strict=True)]
    lines = np.arange(above + 2, len(rows) + 1)
    # Margins round the table are not columns of it.
    filled = [
        position
        for position, column in enumerate(columns)
        if header[position].strip() or column.null_count < len(column)
    ]

    def batches(positions: Sequence[int]) -> Iterator[Batch]:
        yield without_empty_rows([columns[position] for position in filled], lines, positions)

    faults = {
        filled.index(position): f"Cell {cell} of {path} is a formula with no stored value. "
        "Open the workbook in a spreadsheet program, and save it."
        for position, cell in unstored.items()
        if position in filled
    }
    return Table(path, [header[position] for position in filled], batches, options, faults=faults)


def _restore_cells(file: Any, sheet: str, rows: list[list[Any]], above: int) -> dict[int, str]:
    """Put errors and leading zeros into ``rows``. Give each column's first unstored formula."""
    with ZipFile(file) as parts:  # openpyxl is several times slower, and most files need none of it
        if not any(_SPECIAL.search(parts.read(name)) for name in parts.namelist()):
            return {}
    empty = set()
    for cell in _cells(file, sheet, rows, above, values=True):
        if cell.data_type == "e":
            rows[cell.row - 1][cell.column - 1] = cell.value or ""
        elif cell.value is None and cell.data_type == "n":  # a formula's empty text has type str
            empty.add(cell.coordinate)
        elif type(cell.value) is int and cell.value >= 0 and _PADDED.fullmatch(cell.number_format):
            parts = cell.number_format.replace("\\", "").split("0")
            digits = str(cell.value).zfill(len(parts) - 1)
            shown = "".join(map(str.__add__, digits[1 - len(parts) :], parts[1:]))
            rows[cell.row - 1][cell.column - 1] = digits[: 1 - len(parts)] + shown
    unstored: dict[int, str] = {}
    for cell in _cells(file, sheet, rows, above, values=False) if empty else ():
        if cell.data_type == "f" and cell.coordinate in empty:
            unstored.setdefault(cell.column - 1, cell.coordinate)
    return unstored


def _cells(file: Any, sheet: str, rows: list[list[Any]], above: int, values: bool) -> Iterator[Any]:
    """The cells that are stored below the header, with their values or else with their formulas."""
    with (
        warnings.catch_warnings(action="ignore"),  # of features that openpyxl would not save again
        closing(load_workbook(file, read_only=True, data_only=values, keep_links=False)) as book,
    ):
        for row in book[sheet].iter_rows(above + 2, len(rows), 1, len(rows[0])):
            yield from (cell for cell in row if cell is not EMPTY_CELL)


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
        found[name] = find_header([[_cell_text(cell) for cell in row] for row in top], wanted)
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


def _sheet_column(cells: Sequence[Any]) -> Any:
    """Keep a column of numbers as numbers, so that no notation has to be worked out for it."""
    if all(cell == "" or isinstance(cell, datetime.timedelta) for cell in cells) and any(cells):
        return pa.array([None if cell == "" else cell for cell in cells], pa.duration("us"))
    if all(cell == "" or type(cell) in (int, float) for cell in cells):
        numbers = pa.array([None if cell == "" else float(cell) for cell in cells], pa.float64())
        with suppress(pa.ArrowInvalid):
            return numbers.cast(pa.int64())
        return numbers
    return pa.array([_cell_text(cell) for cell in cells], pa.string())


def _cell_text(cell: Any) -> str:
    if isinstance(cell, datetime.timedelta):
        cell = cell / datetime.timedelta(days=1)
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < _LARGEST_EXACT_INTEGER:
        return str(int(cell))
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(cell)
