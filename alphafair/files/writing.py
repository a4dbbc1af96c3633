"""Write a table's rows again, chunk by chunk, with some columns added."""

import bz2
import codecs
import gzip
import lzma
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from alphafair.atomic import atomic_path, remove_abandoned
from alphafair.errors import AlphaFairError
from alphafair.files.arrow_text import as_text, may_hold
from alphafair.files.table import Cells, Chunk, Table

_COMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": partial(gzip.open, compresslevel=4),
    ".bz2": bz2.open,
    ".xz": partial(lzma.open, preset=1),
}
_PARQUET = (".parquet", ".pq")
_NOT_WRITTEN = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".zip", ".zst", ".json", ".feather")

Write = Callable[[Chunk, Sequence[Any]], None]


@contextmanager
def extended_copy(
    destination: str | os.PathLike[str],
    source: Table,
    kept: Sequence[int],
    added: Mapping[str, Any],
    decimal_comma: bool,
) -> Iterator[Write]:
    """Yield a function that takes a chunk of ``source``, and Arrow arrays of the new columns.

    ``kept`` are the positions of the columns to copy, and ``added`` the new ones' names and Arrow
    types. The file appears only if the block ends without an error.
    """
    suffixes = [suffix.lower() for suffix in Path(destination).suffixes[-2:]] or [""]
    if suffixes[-1] in _NOT_WRITTEN or (suffixes[-1] in _COMPRESSORS and suffixes[0] in _PARQUET):
        raise AlphaFairError(
            f"Cannot write {destination}: end the name in .csv, .tsv, .csv.gz or .parquet."
        )
    source.refuse_faults(kept)
    remove_abandoned(destination)
    with atomic_path(destination) as scratch, ExitStack() as stack:
        if suffixes[-1] in _PARQUET:
            write = stack.enter_context(_parquet_copy(scratch, source, kept, added))
        else:
            stream = stack.enter_context(_COMPRESSORS.get(suffixes[-1], open)(scratch, "wb"))
            write = _text_copy(stream, source, kept, list(added), suffixes, decimal_comma)
        yield stack.enter_context(_in_background(write))


@contextmanager
def _in_background(write: Write) -> Iterator[Write]:
    """Write each chunk in a second thread, while the caller prepares the next one."""
    with ThreadPoolExecutor(1) as thread:
        last: Future[None] = thread.submit(lambda: None)

        def later(rows: Chunk, new: Sequence[Any]) -> None:
            nonlocal last
            last.result()
            last = thread.submit(write, rows, new)

        yield later
        last.result()


@contextmanager
def _parquet_copy(
    path: Path, source: Table, kept: Sequence[int], added: Mapping[str, Any]
) -> Iterator[Write]:
    import pyarrow.parquet as pq

    if source.schema is not None:
        fields = [source.schema.field(position) for position in kept]
    else:
        # Parquet's readers want each name once, and a text file may have several blank ones.
        names: list[str] = []
        for position in kept:
            name = source.header[position]
            names.append(f"{name or 'column'}_{position + 1}" if name in names else name)
        cells = [source.head.cells[position] for position in kept]
        fields = [pa.field(name, column.type) for name, column in zip(names, cells, strict=True)]
    metadata = None if source.schema is None else source.schema.metadata
    schema = pa.schema([*fields, *added.items()], metadata)
    with pq.ParquetWriter(path, schema) as writer:

        def write(rows: Chunk, new: Sequence[Any]) -> None:
            arrays = [*(rows.cells[position] for position in kept), *new]
            writer.write_table(pa.Table.from_arrays(arrays, schema=schema))
            # Left to itself, Arrow's allocator holds on to more the longer the file is.
            pa.default_memory_pool().release_unused()

        yield write


def _text_copy(
    stream: IO[bytes],
    source: Table,
    kept: Sequence[int],
    added: list[str],
    suffixes: list[str],
    decimal_comma: bool,
) -> Write:
    """Keep the input's separator, decimal mark and encoding: what opened it will open this."""
    separator = source.separator or ","
    if ".tsv" in suffixes:
        separator = "\t"
    elif ".csv" in suffixes and separator == "\t":
        separator = ","
    plain = source.encoding == "utf-8"  # as Arrow holds text
    # Only a reason can hold a letter that the input's encoding lacks.
    encoder = codecs.getincrementalencoder(source.encoding)(errors="replace")
    try:
        "".join(added).encode(source.encoding)
    except UnicodeError as error:
        raise AlphaFairError(
            f"The output is {source.encoding} text like the input, and cannot hold the name "
            f"{added[0]!r}. Choose another."
        ) from error

    def write_lines(columns: Sequence[Any]) -> None:
        text = _lines(columns, separator)
        stream.write(text if plain else encoder.encode(text.to_pybytes().decode()))

    def write(rows: Chunk, new: Sequence[Any]) -> None:
        texts = [as_text(values) for values in new]
        if decimal_comma:
            texts = [
                pc.replace_substring(text, ".", ",") if pa.types.is_floating(values.type) else text
                for text, values in zip(texts, new, strict=True)
            ]
        write_lines([*(Cells(rows, position).text for position in kept), *texts])

    names = [*(source.header[position] for position in kept), *added]
    write_lines([pa.array([name], pa.large_string()) for name in names])
    return write


def _lines(columns: Sequence[Any], separator: str) -> Any:
    """A buffer of UTF-8, with a line for each row."""
    with suppress(ValueError):  # Arrow's writer is quicker, but refuses a cell that needs quotes
        table = pa.table([column.cast(pa.string()) for column in columns], [""] * len(columns))
        bare = pa.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style="none")
        pa.csv.write_csv(table, sink := pa.BufferOutputStream(), bare)
        return sink.getvalue()
    cells = [_quoted(column, separator) for column in columns]
    lines = pc.binary_join_element_wise(*cells, pa.scalar(separator, pa.large_string()))
    ended = pa.concat_arrays([lines, pa.array([""], lines.type)])
    whole = pa.LargeListArray.from_arrays([0, len(ended)], ended)
    return pc.binary_join(whole, pa.scalar("\n", pa.large_string()))[0].as_buffer()


def _quoted(text: Any, separator: str) -> Any:
    """Quote the cells that need it. Arrow's own writer would quote every one."""
    if not may_hold(text, '"\n\r' + separator):
        return text
    marked = pc.match_substring_regex(text, rf'["\n\r\x{{{ord(separator):x}}}]')
    escaped = pc.replace_substring(text, '"', '""')
    return pc.if_else(marked, pc.replace_substring_regex(escaped, r"(?s)^(.*)$", r'"\1"'), text)
