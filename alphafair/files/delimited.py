"""CSV and TSV, a block of whole rows at a time.

Arrow parses the lines that are one full row each. The standard library's slower `csv` parses the
others, since it takes rows of any width and says on which line each one starts.
"""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain, islice, tee
from typing import IO, Any

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.csv

from alphafair.arrays import Ints
from alphafair.errors import AlphaFairError, listing, warn
from alphafair.files.arrow_text import empty_rows, matches
from alphafair.files.table import (
    MAX_ROWS_ABOVE_HEADER,
    Batch,
    ReadOptions,
    Table,
    find_header,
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
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    file = _TextFile(path, opener, options, options.encoding or _encoding(path, opener, options))
    with file.open() as stream:
        top = [line.lstrip("\ufeff") for line in islice(stream, MAX_ROWS_ABOVE_HEADER + 1)]
        file.separator, start, file.lines_above = _find_header(top, wanted)
    line = "".join(top[start : file.lines_above])
    if not line.strip():
        raise AlphaFairError(f"{path} is empty.")
    if "\0" in line.rstrip("\0\r\n"):
        raise file.undecodable()
    file.refuse_open_quote(line, start)
    file.padded = line.count(file.separator) == line.count(file.separator + " ") > 0
    file.header = next(csv.reader([line], delimiter=file.separator, skipinitialspace=file.padded))
    text = file.separator, file.encoding
    return Table(path, file.header, file.batches, options, *text, required=file.required)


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


def _find_header(top: list[str], wanted: Collection[str]) -> tuple[str, int, int]:
    """Find the separator, and the numbers of lines before the header and up to its end."""
    text = "".join(top)
    declared = re.match(r'[^\w\r\n]*sep=([^"\r\n])[^\w\r\n]*[\r\n]', text, re.IGNORECASE)
    found = {}
    for separator in declared[1] if declared else [s for s in SEPARATORS if s in text] or ",":
        lines = list(top) or [""]
        # A title's stray quote must not swallow the header. The header's own is refused later.
        while (stray := _open_quote("".join(lines), separator)) is not None:
            lines[stray] = lines[stray].replace('"', "")
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
        *rank, index = find_header(rows, wanted)
        found[separator] = rank, (0, *ends)[index], ends[index]
    best = max(found, key=lambda separator: found[separator][0])
    return best, *found[best][1:]


def _open_quote(text: str, separator: str) -> int | None:
    """The first line, counting from 0, with a quote that is not closed at the end of its cell."""
    edge = re.escape(separator) + "\r\n"
    # A cell that starts with a quote. Group 1 is the closing quote, if it ends the cell.
    quoted = rf'(?<![^{edge}]) *+"(?:[^"]++|"")*+("(?![^{edge} ]))?'
    for cell in re.finditer(quoted, text + "\n") if '"' in text else ():
        if not cell[1] and re.search("[\r\n]", cell[0]):
            return len(re.findall(r"\r\n?|\n", text[: cell.start()]))
    return None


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
    required: set[int] = field(default_factory=set)  # the table's own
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
            except csv.Error as error:
                raise AlphaFairError(f"Cannot read {self.path}: {error}.") from error

    def undecodable(self) -> AlphaFairError:
        return AlphaFairError(
            f"{self.path} is not {self.encoding} text throughout. "
            f"Name its encoding with {self.options.hint('encoding', 'NAME')}, or save it as UTF-8."
        )

    def batches(self, positions: Sequence[int]) -> Iterator[Batch]:
        with self.open() as stream:
            done = sum(1 for _ in islice(stream, self.lines_above))
            size = BLOCK_CHARACTERS // 16  # at first, since many a reader wants only the top
            while block := stream.read(size) + stream.readline():
                size = BLOCK_CHARACTERS
                if (cells := self._regular_rows(block, positions, done)) is None:
                    cells, lines, done = self._irregular_rows(block, stream, done)
                    yield without_empty_rows(cells, lines, positions)
                    continue
                lines = done + 1 + np.arange(len(cells[0]))
                if empty_rows(cells).any():  # only all of a row's cells can tell that it is empty
                    cells = self._regular_rows(block, range(len(self.header)), done)
                    yield without_empty_rows(cells, lines, positions)
                else:
                    yield cells, lines
                done += len(lines)

    def _regular_rows(self, block: str, positions: Sequence[int], done: int) -> Any:
        """The columns at ``positions``, of a block that follows ``done`` lines.

        None unless each line is one plain row.
        """
        if self.padded or not self.separator.isascii():
            return None
        text = pa.array([block])  # a copy, so that Arrow's threads hold nothing of Python's at exit
        open_quote = rf'(^|[\x{{{ord(self.separator):x}}}\r\n]) *"([^"]|"")*([\r\n]|$)'
        with ThreadPoolExecutor(1) as thread:  # the search takes as long as the parsing
            irregular = thread.submit(lambda: '"' in block and matches(text, open_quote)[0])
            parsed, odd = self._parse(text[0].as_buffer(), positions)
        if irregular.result():
            return None
        columns = [column.combine_chunks() for column in parsed.columns]
        if not odd:
            return columns
        split = csv.reader(odd.values(), delimiter=self.separator)
        rows = [self._fitted(row, done + line) for line, row in zip(odd, split, strict=True)]
        earlier = np.arange(len(rows))
        places = np.array(list(odd)) - 1 - earlier
        order = np.insert(np.arange(len(parsed)), places, len(parsed) + earlier)
        return [
            pa.concat_arrays([column, pa.array([row[at] for row in rows], pa.string())]).take(order)
            for at, column in zip(positions, columns, strict=True)
        ]

    def _parse(self, data: Any, positions: Sequence[int]) -> tuple[Any, dict[int, str]]:
        """A table of text, and the lines with too few or too many cells, by their numbers."""
        names, odd = list(map(str, range(len(self.header)))), dict[int, str]()
        reading = pa.csv.ReadOptions(column_names=names)
        parsing = pa.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False)
        converting = pa.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            include_columns=list(map(str, positions)),
            check_utf8=False,
        )
        with suppress(pa.ArrowInvalid):
            return pa.csv.read_csv(pa.BufferReader(data), reading, parsing, converting), odd

        def set_aside(row: Any) -> str:
            odd[row.number] = row.text
            return "skip"

        # Only a single thread knows the number of a line.
        reading.use_threads, reading.block_size = False, len(data) + 1
        parsing.invalid_row_handler = set_aside
        return pa.csv.read_csv(pa.BufferReader(data), reading, parsing, converting), odd

    def _irregular_rows(self, block: str, stream: IO[str], done: int) -> tuple[Any, Ints, int]:
        """All the columns, each row's line, and the number of lines that are done after them.

        If the block ends inside quotes, the rest of that row is taken from the ``stream``.
        """
        own, (ahead, again) = io.StringIO(block, newline="").readlines(), tee(stream)
        reader = csv.reader(
            chain(own, ahead), delimiter=self.separator, skipinitialspace=self.padded
        )
        width, lines, cells = len(self.header), [], []
        try:
            while (before := reader.line_num) < len(own):
                lines.append(done + before + 1)
                row = next(reader)
                cells += row if len(row) == width else self._fitted(row, lines[-1])
        finally:  # an open quote is also the likely cause of a cell that is too long for `csv`
            rest = islice(again, max(reader.line_num - len(own), 0))
            self.refuse_open_quote(block + "".join(rest), done)
        columns = [pa.array(cells[position::width], pa.string()) for position in range(width)]
        return columns, np.array(lines), done + reader.line_num

    def refuse_open_quote(self, text: str, lines_before: int) -> None:
        """Both parsers would take all the rows after a stray quote for one cell, in silence."""
        if (stray := _open_quote(text, self.separator)) is not None:
            raise AlphaFairError(
                f"A quote in line {lines_before + stray + 1} of {self.path} is not closed at the "
                'end of its cell. Close it, and write a quote inside a cell as "".'
            )

    def _fitted(self, row: list[str], line: int) -> list[str]:
        """Give a row with too few or too many cells the header's width."""
        width, found = len(self.header), len(row)
        # Backticks alone close a table that was copied from Markdown, and Ctrl-Z an old file.
        if not "".join(row).strip().strip("`\x1a"):
            return [""] * width
        shape = f"Line {line} of {self.path} has {found} cells but the header has {width}"
        if surplus := list(filter(str.strip, row[width:])):
            raise AlphaFairError(
                f"{shape}, which leaves {listing(surplus, 3)} over. "
                f"Put quotes round any cell that holds {self.separator!r}."
            )
        if found < width and self.options.full_rows:
            raise AlphaFairError(f"{shape}. The file may have been cut short: get it again.")
        if absent := [self.header[place] for place in sorted(self.required) if place >= found]:
            raise AlphaFairError(
                f"{shape}, so it lacks {listing(absent)}, which the rules test. The file may have "
                "been cut short: get it again or, if those cells are blank, give --accept-changes."
            )
        if "".join(self.header[found:]).strip() and not self.warned_of_short_rows:
            self.warned_of_short_rows = True
            warn(f"{shape}. The last cells of such lines are read as blank.")
        return row[:width] + [""] * (width - found)
