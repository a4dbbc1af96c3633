"""CSV and TSV. Arrow parses the text, a block of whole rows at a time."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from alphafair.arrays import Ints
from alphafair.errors import AlphaFairError, listing, warn
from alphafair.files.table import (
    MAX_ROWS_ABOVE_HEADER,
    Batch,
    ReadOptions,
    Table,
    TextLayout,
    empty_rows,
    find_header,
    matches,
    without_empty_rows,
)

BLOCK_CHARACTERS = 1 << 22
MAX_CELL_CHARACTERS = 1 << 22
SEPARATORS = ",;\t|"
_SAMPLE_BYTES = 1 << 22
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


def open_delimited(
    path: str, opener: Opener, wanted: Collection[str], options: ReadOptions
) -> Table:
    """Find the encoding, the separator and the header. ``opener`` gives the unpacked bytes."""
    file = _TextFile(path, opener, options, options.encoding or _encoding(path, opener, options))
    with file.open() as stream:
        top = "".join(islice(stream, MAX_ROWS_ABOVE_HEADER + 1))
    separator, start, end = _find_header(top, wanted)
    line = top[start:end].lstrip("\ufeff")
    if not line.strip():
        raise AlphaFairError(f"{path} is empty.")
    if "\0" in line.rstrip("\0\r\n"):
        raise file.undecodable()
    padded = line.count(separator) == line.count(separator + " ") > 0
    file.separator, file.padded = separator, padded
    file.lines_above = _line_count(top[:start] + line.rstrip("\r\n")) + 1
    parsed, uneven = file.parse(line + "\n", 1)
    if uneven:
        parsed, _ = file.parse(line + "\n", uneven[0].actual_columns)
    file.header = [column[0].as_py() for column in parsed.columns]
    return Table(path, file.header, file.batches, options, TextLayout(separator, file.encoding))


def _encoding(path: str, opener: Opener, options: ReadOptions) -> str:
    with opener() as stream:
        sample = stream.read(_SAMPLE_BYTES)
    encoding = chardet.detect(
        sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS, compat_names=False
    )["encoding"]
    fix = options.hint("encoding", "NAME")
    if encoding is None:
        raise AlphaFairError(
            f"{path} is in none of the formats that are read: CSV, TSV, Parquet and Excel. "
            f"Save it as one of them or, if it is text, name its encoding with {fix}."
        )
    if encoding == "cp1252":
        warn(f"Read {path} as Western Windows text (cp1252).", f"If names look wrong, give {fix}.")
    return encoding.replace("ascii", "utf-8")  # of which it is a part


def _quoted_cells(text: str, separator: str, start: int = 0) -> Iterator[re.Match[str]]:
    """Find the cells that start with a quote. Group 1 is the closing quote, if it ends the cell."""
    edge = re.escape(separator) + "\r\n\ufeff"
    return re.compile(rf'(?<![^{edge}]) *+"(?:[^"]++|"")*+("(?![^{edge} ]))?').finditer(text, start)


def _rest_of_cell(stream: IO[str]) -> str:
    """Read the lines up to the one that closes an open quote. Give "" if none does in time."""
    lines, size = [], 0
    while size < MAX_CELL_CHARACTERS and (line := stream.readline()):
        lines.append(line)
        size += len(line)
        if '"' in line.replace('""', ""):
            return _with_line_end("".join(lines))
    return ""


def _with_line_end(text: str) -> str:
    return text if text.endswith(("\r", "\n")) else text + "\n"


def _whole(column: Any) -> Any:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _line_count(text: str) -> int:
    return text.count("\n") + ("\r" in text and text.count("\r") - text.count("\r\n"))


def _find_header(top: str, wanted: Collection[str]) -> tuple[str, int, int]:
    """Find the separator, and where in the text the header starts and ends."""
    declared = re.match(r'[^\w\r\n]*sep=([^"\r\n])[^\w\r\n]*[\r\n]', top, re.IGNORECASE)
    found = {}
    for separator in declared[1] if declared else [s for s in SEPARATORS if s in top] or ",":
        # With the line breaks inside quoted cells hidden, each line is a row.
        pieces, done = [], 0
        for cell in (cell for cell in _quoted_cells(top, separator) if cell[1]):
            pieces += [top[done : cell.start()], re.sub('["\r\n]', " ", cell[0])]
            done = cell.end()
        lines = io.StringIO("".join(pieces) + top[done:], newline="").readlines() or [""]
        *rank, index = find_header([line.split(separator) for line in lines], wanted)
        start = sum(map(len, lines[:index]))
        found[separator] = rank, start, start + len(lines[index])
    best = max(found, key=lambda separator: found[separator][0])
    return best, *found[best][1:]


@dataclass
class _TextFile:
    path: str
    opener: Opener
    options: ReadOptions
    encoding: str
    separator: str = ","
    padded: bool = False  # a space follows each separator
    lines_above: int = 0  # up to the end of the header
    header: Sequence[str] = ()
    warned_of_short_rows: bool = False

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        with self.opener() as stream:
            try:
                text = io.TextIOWrapper(stream, self.encoding, newline="")
            except LookupError as error:
                raise AlphaFairError(
                    f"There is no encoding {self.encoding!r}. Try utf-8, utf-16, cp1252 or cp1251."
                ) from error
            try:
                yield text
            except UnicodeError as error:
                raise self.undecodable() from error

    def undecodable(self) -> AlphaFairError:
        return AlphaFairError(
            f"{self.path} is not {self.encoding} text throughout. "
            f"Name its encoding with {self.options.hint('encoding', 'NAME')}, or save it as UTF-8."
        )

    def parse(self, text: str, width: int, only: Sequence[int] = ()) -> tuple[Any, list[Any]]:
        """Give the rows of ``width`` cells as a table of text, and Arrow's notes on the others.

        The table has ``only`` those columns, if any are given.
        """
        if self.padded:  # a space before a cell would hide its quotes from Arrow
            start = rf"(?<![^{re.escape(self.separator)}\r\n])"
            text = re.sub(rf'{start} *("(?:[^"]++|"")*+")?', r"\1", text)
        names, uneven = list(map(str, range(width))), []
        # Arrow's separator is one byte, so a control character stands in for any other.
        separator = self.separator if self.separator.isascii() else "\x1f"
        data = text.replace(self.separator, separator).encode()

        def set_aside(row: Any) -> str:
            uneven.append(row)
            return "skip"

        parsed = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(
                delimiter=separator, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                include_columns=list(map(str, only)),
                check_utf8=False,
            ),
        )
        if separator != self.separator:
            columns = [pc.replace_substring(each, separator, self.separator) for each in parsed]
            parsed = pa.table(columns, parsed.column_names)
        return parsed, uneven

    def batches(self, positions: Sequence[int]) -> Iterator[Batch]:
        with self.open() as stream:
            done = sum(1 for _ in islice(stream, self.lines_above))
            size = BLOCK_CHARACTERS // 16  # at first, since many a reader wants only the top
            while block := stream.read(size) + stream.readline():
                size = BLOCK_CHARACTERS
                block, continued = self._with_whole_cells(block, stream, done)
                parsed, uneven = self.parse(block, len(self.header), positions)
                count = len(parsed) + len(uneven) + len(continued)
                lines = np.delete(np.arange(done + 1, done + count + 1), continued)
                done += count
                cells = [_whole(column) for column in parsed.columns]
                if not uneven and not empty_rows(cells).any():
                    yield cells, lines
                    continue
                # Only all of a row's cells can tell whether it is empty.
                if len(positions) < len(self.header):
                    parsed, _ = self.parse(block, len(self.header))
                if uneven:
                    parsed = self._with_uneven_rows(parsed, uneven, lines)
                yield without_empty_rows(list(map(_whole, parsed.columns)), lines, positions)

    def _with_whole_cells(self, block: str, stream: IO[str], done: int) -> tuple[str, list[int]]:
        """Read on while the block ends inside quotes. Also list its lines that continue a cell.

        Arrow would take all the rows after a stray quote for one cell, and say nothing.
        """
        block = _with_line_end(block)
        line_break = rf'(^|[\x{{{ord(self.separator):x}}}\r\n]) *"([^"]|"")*[\r\n]'
        if '"' not in block or not matches(pa.array([block]), line_break)[0]:
            return block, []
        continued: list[int] = []
        line = counted = 0  # the number of line ends in the first `counted` characters
        cells = _quoted_cells(block, self.separator)
        while cell := next(cells, None):
            if not (breaks := _line_count(cell[0])):
                continue
            line, counted = line + _line_count(block[counted : cell.start()]), cell.start()
            if cell[1]:
                continued += range(line + 1, line + breaks + 1)
            elif cell.end() == len(block) and (rest := _rest_of_cell(stream)):
                block += rest
                cells = _quoted_cells(block, self.separator, cell.start())
            else:
                raise AlphaFairError(
                    f"A quote in line {done + line + 1} of {self.path} is not closed at the end of "
                    'its cell. Close it, and write a quote inside a cell as "".'
                )
        return block, continued

    def _with_uneven_rows(self, parsed: Any, uneven: list[Any], lines: Ints) -> Any:
        """Fit the rows with too few or too many cells to the header, and put them back in place."""
        width = len(self.header)
        by_width = defaultdict(list)
        for row in uneven:
            by_width[row.actual_columns].append(row)
        parts = [parsed]
        places = [np.delete(np.arange(len(lines)), [row.number - 1 for row in uneven])]
        for found, rows in by_width.items():
            places.append(np.array([row.number - 1 for row in rows]))
            # Backticks alone close a table that was copied from Markdown.
            text = "".join(re.sub(r"^\s*[`\x1a]+\s*$", "", row.text) + "\n" for row in rows)
            cells = self.parse(text, found)[0].columns
            self._check_uneven_rows(cells, lines[places[-1]])
            cells += [pa.repeat("", len(rows))] * (width - found)
            parts.append(pa.table(cells[:width], parsed.column_names))
        return pa.concat_tables(parts).take(np.argsort(np.concatenate(places)))

    def _check_uneven_rows(self, cells: list[Any], lines: Ints) -> None:
        width, found = len(self.header), len(cells)
        filled = np.any([matches(each, r"\S") for each in cells[width:] or cells], axis=0)
        if not filled.any():
            return
        row = int(filled.argmax())
        shape = f"Line {lines[row]} of {self.path} has {found} cells but the header has {width}"
        if found > width:
            surplus = filter(str.strip, (each[row].as_py() for each in cells[width:]))
            raise AlphaFairError(
                f"{shape}, which leaves {listing(surplus, 3)} over. "
                f"Put quotes round any cell that holds {self.separator!r}."
            )
        if self.options.full_rows:
            raise AlphaFairError(f"{shape}. The file may have been cut short: get it again.")
        if "".join(self.header[found:]).strip() and not self.warned_of_short_rows:
            self.warned_of_short_rows = True
            warn(f"{shape}. The last cells of such lines are read as blank.")
