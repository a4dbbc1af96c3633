"""CSV and TSV, a block at a time.

Arrow parses each block in which every line is one full row. Any other block goes to the csv
module, which is slower but can say on which line a quote or a row went wrong.
"""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO, Any

import charset_normalizer
import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from alphafair.arrays import Ints
from alphafair.errors import AlphaFairError, listing, warn
from alphafair.files.header import MAX_ROWS_ABOVE_HEADER, find_header
from alphafair.files.table import Batch, ReadOptions, Table, TextLayout, without_empty_rows

BLOCK_CHARACTERS = 1 << 22
SEPARATORS = ",;\t|"
_SAMPLE_BYTES = 1 << 22
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


def open_delimited(
    path: str, opener: Opener, wanted: Collection[str], options: ReadOptions
) -> Table:
    encoding = options.encoding or _find_encoding(path, opener, options)
    file = _TextFile(path, opener, encoding, options)
    with file.open() as stream:
        top = list(islice(stream, MAX_ROWS_ABOVE_HEADER + 1))
    separator, above = _find_layout(top, wanted)
    if not top or not top[above].strip():
        raise AlphaFairError(f"{path} is empty.")
    if "\0" in top[above].rstrip("\0\r\n"):
        raise file.undecodable()
    # A space after each separator is layout, and would hide the quotes that follow it.
    padded = top[above].count(separator) == top[above].count(separator + " ") > 0
    reader = csv.reader(top[above:], delimiter=separator, skipinitialspace=padded)
    try:
        header = next(reader)
    except csv.Error as error:
        raise AlphaFairError(f"{path} does not start with a table: {error}.") from error
    body = _Body(file, header, separator, padded, above + reader.line_num)
    return Table(path, header, body.batches, options, TextLayout(separator, encoding))


def _find_encoding(path: str, opener: Opener, options: ReadOptions) -> str:
    with opener() as stream:
        # Whole lines keep characters whole.
        sample = stream.read(_SAMPLE_BYTES) + stream.readline(_SAMPLE_BYTES)
    # A table does not look like language, so the library is asked only what decodes the bytes.
    match = charset_normalizer.from_bytes(
        sample + bytes(-len(sample) % 4),  # completes a line end in UTF-16 or UTF-32
        cp_isolation=_ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=100.0,
    ).best()
    fix = options.hint("encoding", "NAME")
    if match is None:
        raise AlphaFairError(f"{path} is not text in a usual encoding. Name its own with {fix}.")
    if match.encoding == "cp1252":
        warn(f"Read {path} as Western Windows text (cp1252). If names look wrong, give {fix}.")
    return "utf-8-sig" if match.bom and match.encoding == "utf_8" else match.encoding


def _find_layout(top: list[str], wanted: Collection[str]) -> tuple[str, int]:
    """Find the separator, and the number of lines above the header."""
    declared = re.fullmatch(r'\W*sep=([^"\r\n])\W*', top[0], re.IGNORECASE) if top else None
    found = {}
    for separator in declared[1] if declared else SEPARATORS:
        # Each line is tried as a fresh start, so that a stray quote in a title swallows nothing.
        rows = [_first_row(top[start:], separator) for start in range(len(top))]
        found[separator] = find_header(rows, wanted)
    best = max(found, key=lambda separator: found[separator][:2])
    return best, found[best][2]


def _first_row(lines: list[str], separator: str) -> list[str]:
    try:
        return next(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []


@dataclass(frozen=True)
class _TextFile:
    path: str
    opener: Opener
    encoding: str
    options: ReadOptions

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        try:
            "".encode(self.encoding)
        except LookupError as error:
            raise AlphaFairError(
                f"There is no encoding {self.encoding!r}. Try utf-8, utf-16, cp1252 or cp1251."
            ) from error
        try:
            with self.opener() as stream:
                yield io.TextIOWrapper(stream, self.encoding, newline="")
        except UnicodeError as error:
            raise self.undecodable() from error

    def undecodable(self) -> AlphaFairError:
        return AlphaFairError(
            f"{self.path} is not {self.encoding} text throughout. "
            f"Name its encoding with {self.options.hint('encoding', 'NAME')}, or save it as UTF-8."
        )


@dataclass
class _Body:
    """The rows below the header."""

    file: _TextFile
    header: list[str]
    separator: str
    padded: bool
    lines_above: int
    warned_of_short_rows: bool = False

    def batches(self, positions: Sequence[int]) -> Iterator[Batch]:
        with self.file.open() as stream:
            done = sum(1 for _ in islice(stream, self.lines_above))
            while block := stream.read(BLOCK_CHARACTERS) + stream.readline():
                count = block.count("\n") + (block[-1] not in "\r\n")
                if "\r" in block:
                    count += block.count("\r") - block.count("\r\n")
                lines: Ints = np.arange(done + 1, done + count + 1)
                cells = self._parse_regular(block, count)
                if cells is None:
                    # A quoted cell may run on past the end of the block.
                    source = chain(io.StringIO(block, newline=""), stream)
                    cells, lines, count = self._parse_irregular(source, count, done)
                done += count
                yield without_empty_rows(cells, lines, positions)

    def _parse_regular(self, block: str, count: int) -> list[Any] | None:
        if self.padded or not self.separator.isascii():
            return None
        names = [str(position) for position in range(len(self.header))]
        data = block.encode()
        try:
            parsed = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=len(data) + 1
                ),
                arrow_csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        if len(parsed) != count or parsed[names[-1]][-1].as_py().endswith(("\n", "\r")):
            return None
        return [column.combine_chunks() for column in parsed.columns]

    def _parse_irregular(
        self, source: Iterable[str], count: int, done: int
    ) -> tuple[list[Any], Ints, int]:
        reader = csv.reader(
            source, delimiter=self.separator, skipinitialspace=self.padded, strict=True
        )
        width = len(self.header)
        rows: list[list[str]] = []
        lines: list[int] = []
        while reader.line_num < count:
            line = done + reader.line_num + 1
            try:
                row = next(reader)
            except csv.Error as error:
                raise AlphaFairError(
                    f"A quote in line {line} of {self.file.path} is not closed at the end of its "
                    f'cell ({error}). Close it, and write a quote inside a cell as "".'
                ) from error
            rows.append(row if len(row) == width else self._fit_to_header(row, line))
            lines.append(line)
        cells = [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]
        return cells, np.array(lines), reader.line_num

    def _fit_to_header(self, row: list[str], line: int) -> list[str]:
        width = len(self.header)
        # Backticks alone close a table that was copied from Markdown.
        if not "".join(row).strip().strip("`\x1a"):
            return [""] * width
        shape = f"Line {line} of {self.file.path} has {len(row)} cells but the header has {width}"
        if surplus := [cell for cell in row[width:] if cell.strip()]:
            raise AlphaFairError(
                f"{shape}, which leaves {listing(surplus, 3)} over. "
                f"Put quotes round any cell that holds {self.separator!r}."
            )
        if self.file.options.full_rows and len(row) < width:
            raise AlphaFairError(f"{shape}. The file may have been cut short: get it again.")
        if "".join(self.header[len(row) :]).strip() and not self.warned_of_short_rows:
            self.warned_of_short_rows = True
            warn(f"{shape}. The last cells of such lines are read as blank.")
        return row[:width] + [""] * (width - len(row))
