"""A user's table in any format: its column names, its rows in chunks, and where a cell stands."""

import lzma
import os
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from alphafair.arrays import Bools, Ints
from alphafair.errors import AlphaFairError, listing
from alphafair.files.arrow_text import as_text, empty_rows
from alphafair.options import FileOptions

# Cells (an Arrow array for each column asked for) and each row's line in the file, if it has one.
Batch = tuple[list[Any], Ints | None]


class CellError(AlphaFairError):
    """Cells that cannot be read. The arguments are the fault and the fix."""

    def __str__(self) -> str:
        return "\n".join(self.args)


@dataclass(frozen=True, kw_only=True)
class ReadOptions(FileOptions):
    """What the user has said about a file, where None leaves it to be worked out."""

    full_rows: bool = False  # refuse a short line, as a sign of a file that was cut off
    missing: tuple[str, ...] = ()
    spelling: str = "--"  # how messages spell an option: "--", "dataset.", or "" in Python

    def hint(self, option: str, value: str) -> str:
        """Spell an option as this user would type it."""
        return (
            f"--{option} {value}" if self.spelling == "--" else f"{self.spelling}{option}={value}"
        )


@dataclass(eq=False)
class Table:
    """An opened file. ``batches`` reads the columns at the given positions, from the top."""

    path: str | os.PathLike[str]
    header: Sequence[str]
    batches: Callable[[Sequence[int]], Iterator[Batch]]
    options: ReadOptions
    separator: str | None = None  # delimited text only
    encoding: str = "utf-8"
    schema: Any = None  # Parquet only
    # The columns that a short line must reach, where a blank in their place would mislead.
    required: set[int] = field(default_factory=set)
    # For some columns, why they cannot be used.
    faults: dict[int, str] = field(default_factory=dict)
    # What has been learnt of how numbers and dates are written, so that all chunks read alike.
    notations: dict[tuple[str, int], str | None] = field(default_factory=dict)
    _copied: set[int] = field(default_factory=set)  # columns that others of their name repeat

    @cached_property
    def names(self) -> list[str]:
        return [tidy(cell) for cell in self.header]

    @cached_property
    def _positions_by_key(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            # pandas stores an unnamed index in Parquet under a name of this form.
            if name and not name.startswith("__index_level_"):
                positions.setdefault(name_key(name), []).append(position)
        return positions

    def matching(self, name: str) -> list[int]:
        """Find a name's positions. Letter case only counts where it tells columns apart."""
        positions = self._positions_by_key.get(name_key(name), [])
        return [place for place in positions if self.names[place] == tidy(name)] or positions

    def locate(self, names: Iterable[str]) -> dict[str, int]:
        """Give each name's position, or refuse with every name that is missing."""
        found = {name: self.matching(name) for name in names}
        if missing := [name for name, positions in found.items() if not positions]:
            present = [name for name in self.names if name]
            close = [near for name in missing for near in get_close_matches(name, present, 1)]
            raise AlphaFairError(
                f"{self.path} has no column {listing(missing, len(missing))}. "
                f"Its columns are {listing(dict.fromkeys(close + present), 20)}."
            )
        for name, positions in found.items():
            if len(positions) > 1 and not self._identical(positions):
                numbers = " and ".join(str(position + 1) for position in positions[:2])
                raise AlphaFairError(
                    f"Columns {numbers} of {self.path} are both named {name!r}, and "
                    "differ. Rename one."
                )
        self.refuse_faults(positions[0] for positions in found.values())
        return {name: positions[0] for name, positions in found.items()}

    def refuse_faults(self, positions: Iterable[int]) -> None:
        if faulty := self.faults.keys() & set(positions):
            raise AlphaFairError(self.faults[min(faulty)])

    def _identical(self, positions: Sequence[int]) -> bool:
        if positions[0] not in self._copied:
            for rows in self.chunks(positions):
                first, *others = (Cells(rows, position).text for position in positions)
                if not all(map(first.equals, others)):
                    return False
            self._copied.add(positions[0])
        return True

    def positions(self, names: Sequence[str]) -> set[int]:
        """Where all the columns of these names are, even if two of one name differ."""
        self.locate(name for name in names if not self.matching(name))
        return {position for name in names for position in self.matching(name)}

    def other_names(self, taken: Sequence[str]) -> list[str]:
        """List the other named columns, sorted so that their order in the file changes nothing."""
        used = self.positions(taken)
        named = {position for group in self._positions_by_key.values() for position in group}
        return sorted({self.names[place] for place in named - used}, key=lambda n: (name_key(n), n))

    def chunks(self, positions: Iterable[int] | None = None) -> Iterator["Chunk"]:
        chosen = sorted(set(range(len(self.header)) if positions is None else positions))
        done = 0
        for cells, lines in self.batches(chosen):
            if count := len(cells[0]):
                rows = np.arange(done + 1, done + count + 1)
                yield Chunk(self, dict(zip(chosen, cells, strict=True)), rows, lines)
                done += count
        if not done:
            raise AlphaFairError(f"{self.path} has a header but no rows.")

    def chunks_ahead(self) -> Iterator["Chunk"]:
        """All the columns. A second thread reads each chunk while the caller works on the last."""
        with ThreadPoolExecutor(1) as thread:
            chunks = self.chunks()
            coming = thread.submit(next, chunks, None)
            while (chunk := coming.result()) is not None:
                coming = thread.submit(next, chunks, None)
                yield chunk

    @cached_property
    def head(self) -> "Chunk":
        """The first rows of every column."""
        first = next(self.chunks())
        return first.select(first.rows <= 200)

    def read(self, names: Iterable[str]) -> "Chunk":
        """Read every row of the named columns."""
        parts = list(self.chunks(self.locate(names).values()))
        cells = {
            position: pa.chunked_array([part.cells[position] for part in parts])
            for position in parts[0].cells
        }
        lines = [part.lines for part in parts if part.lines is not None]
        rows = np.concatenate([part.rows for part in parts])
        return Chunk(self, cells, rows, np.concatenate(lines) if lines else None)


@dataclass(frozen=True)
class Chunk:
    """Some rows of a table. ``rows`` counts from 1 below the header, passing over empty rows."""

    table: Table
    cells: dict[int, Any]
    rows: Ints
    lines: Ints | None
    # Each column's `Cells.distinct`, once it has been asked for.
    distinct: dict[int, tuple[Any, Ints]] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> "Cells":
        return Cells(self, self.table.locate([name])[name])

    def select(self, keep: Bools) -> "Chunk":
        return self.take(np.flatnonzero(keep))

    def take(self, places: Ints) -> "Chunk":
        cells = {position: column.take(places) for position, column in self.cells.items()}
        lines = None if self.lines is None else self.lines[places]
        return Chunk(self.table, cells, self.rows[places], lines)

    def place(self, index: int) -> str:
        """Say where a row stands, for a message."""
        line = "" if self.lines is None else f" (line {self.lines[index]})"
        return f"row {self.rows[index]}{line} of {self.table.path}"


@dataclass(frozen=True)
class Cells:
    """One column of a chunk, as it was written."""

    chunk: Chunk
    position: int

    @property
    def table(self) -> Table:
        return self.chunk.table

    @property
    def name(self) -> str:
        return self.table.names[self.position]

    @property
    def array(self) -> Any:
        return self.chunk.cells[self.position]

    @cached_property
    def text(self) -> Any:
        with self._plain():
            return as_text(self.array)

    @property
    def distinct(self) -> tuple[Any, Ints]:
        """The distinct texts without stray spaces, and each row's index among them."""
        if self.position not in self.chunk.distinct:
            self.chunk.distinct[self.position] = self._encoded()
        return self.chunk.distinct[self.position]

    def _encoded(self) -> tuple[Any, Ints]:
        array = self.array
        if pa.types.is_dictionary(array.type):  # which may list values that no row has
            array = array.cast(array.type.value_type)
        with self._plain():
            encoded = pc.dictionary_encode(array, "encode")
            if isinstance(encoded, pa.ChunkedArray):
                encoded = encoded.combine_chunks()
            text = pc.replace_substring(as_text(encoded.dictionary), "\0", "")
        return pc.utf8_trim_whitespace(text), encoded.indices.to_numpy()

    @contextmanager
    def _plain(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
            raise CellError(
                f"Column {self.name!r} of {self.table.path} holds {self.array.type}, which is "
                "neither numbers nor text.",
                "Leave it out, or keep to Parquet.",
            ) from error

    def refuse(self, faulty: Bools, fault: str, fix: str) -> NoReturn:
        """Raise an error that gives the first faulty cell, its place and how many there are."""
        first, count = int(faulty.argmax()), int(faulty.sum())
        more = f" ({count:,} such rows)" if count > 1 else ""
        raise CellError(
            f"Column {self.name!r} holds {listing([self.text[first].as_py()])} in "
            f"{self.chunk.place(first)}, {fault}{more}.",
            self.remark(first) + fix,
        )

    def remark(self, index: int) -> str:
        """A sentence for an error, if the faulty row looks like a total below the table."""
        if index == 0 or index < len(self.chunk) - 1:
            return ""
        row = self.chunk.select(self.chunk.rows == self.chunk.rows[index])
        texts = {place: Cells(row, place).text[0].as_py().strip() for place in row.cells}
        named = any(re.search(r"(?i)\b(total|sum|mean|average)\b", t) for t in texts.values())
        sparse = any(not text for place, text in texts.items() if place != self.position)
        return "The last row looks like a total: if so, delete it. " if named or sparse else ""


def without_empty_rows(cells: Sequence[Any], lines: Ints, positions: Iterable[int]) -> Batch:
    """Drop the rows that are blank in every column, and keep the columns at ``positions``."""
    if not (empty := empty_rows(cells)).any():
        return [cells[position] for position in positions], lines
    return [cells[position].filter(~empty) for position in positions], lines[~empty]


@contextmanager
def reading(name: str, source: Callable[[], Any]) -> Iterator[Any]:
    """Enter ``source()``, and turn whatever goes wrong with the bytes into a message."""
    try:
        with source() as opened:
            yield opened
    except (
        OSError,
        EOFError,
        lzma.LZMAError,
        zlib.error,
        zipfile.BadZipFile,
        RuntimeError,  # zipfile: a password, or a compression method that it lacks
        pa.ArrowException,
    ) as error:
        cause = getattr(error, "strerror", None) or (
            f"it is damaged or cut short ({str(error).strip().splitlines()[0].rstrip('.')})"
        )
        raise AlphaFairError(f"Cannot read {name}: {cause}.") from error


MAX_ROWS_ABOVE_HEADER = 100


def tidy(text: str) -> str:
    """Remove what a reader cannot see: stray spaces, padding and decomposed accents."""
    return unicodedata.normalize("NFC", text.replace("\0", "").replace("\ufeff", "")).strip()


def name_key(name: str) -> str:
    return " ".join(tidy(name).split()).casefold()


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> tuple[int, int, int]:
    """Choose the first row that holds most of the wanted names or, with none, the fullest.

    Returns
    -------
    The number of names that the row holds, its number of filled cells, and its index.
    """
    keys = {name_key(name) for name in wanted}
    ranks = [
        (len(keys & {name_key(cell) for cell in row}), sum(bool(cell.strip()) for cell in row))
        for row in rows
    ]
    best = max(ranks, default=(0, 0))
    return *best, ranks.index(best) if ranks else 0
