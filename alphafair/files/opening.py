"""Open a file or a frame as a table of cells, so that the columns of both are read alike.

A file's format is told from its first bytes, since exports are often misnamed.
"""

import bz2
import gzip
import io
import lzma
import os
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from alphafair.errors import AlphaFairError, listing
from alphafair.files.table import (
    Batch,
    Cells,
    ReadOptions,
    Table,
    reading,
)

BATCH_CELLS = 1 << 20  # of Parquet, read at a time
MAX_COLUMNS = 20_000
MAX_WORKBOOK_BYTES = 2 << 30

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_DECOMPRESSORS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: io.BufferedReader(pa.input_stream(file, "zstd")),
}


def open_table(data: Any, wanted: Collection[str], options: ReadOptions | None = None) -> Table:
    """Open a frame, a CSV or TSV file (also compressed), Parquet (also in parts) or a workbook.

    The ``wanted`` column names tell the header from a title above it, and one sheet from another.
    """
    options = options or ReadOptions()
    if not isinstance(data, str | os.PathLike):
        return frame_table(data, options)
    name, file = os.fspath(data), Path(data).expanduser()
    if not file.exists():
        raise AlphaFairError(f"There is no file {name}.")
    if file.is_dir():
        return _open_parquet_parts(name, file, options)
    if not file.is_file():
        raise AlphaFairError(f"{name} is a pipe, which cannot be read twice. Name a file.")
    with reading(name, partial(file.open, "rb")) as stream:
        start = stream.read(8)
    members = _zip_members(name, file) if start.startswith(b"PK\x03\x04") else {}
    if start.startswith(_OLD_EXCEL) or {"[Content_Types].xml", "content.xml"} & set(members):
        if sum(members.values()) > MAX_WORKBOOK_BYTES:
            raise AlphaFairError(f"{name} unpacks to over 2 GiB. Save it as CSV or Parquet.")
        from alphafair.files.workbook import open_workbook

        with file.open("rb") as stream:
            table = open_workbook(name, stream, wanted, options, "xl/workbook.xml" in members)
    elif options.sheet is not None:
        raise AlphaFairError(f"{name} is not a workbook, so it has no sheet {options.sheet!r}.")
    elif start.startswith(b"PAR1"):
        table = _open_parquet(name, file, options)
    else:
        from alphafair.files.delimited import open_delimited

        opener = partial(reading, name, _byte_source(name, file, start, list(members)))
        table = open_delimited(name, opener, wanted, options)
    if len(table.header) > MAX_COLUMNS:
        raise AlphaFairError(f"{name} has over {MAX_COLUMNS:,} columns. Leave out the unused ones.")
    return table


def frame_table(data: Any, options: ReadOptions, name: str = "the data") -> Table:
    """Take a pandas, polars or Arrow table, or a dict of columns."""
    if not isinstance(data, pd.DataFrame | dict) and not hasattr(data, "to_pandas"):
        raise AlphaFairError(f"The data must be a DataFrame or a path, not {type(data).__name__}.")
    frame = pd.DataFrame(data) if isinstance(data, pd.DataFrame | dict) else data.to_pandas()

    def batches(positions: Sequence[int]) -> Iterator[Batch]:
        yield [_as_array(frame.iloc[:, position]) for position in positions], None

    header = list(map(str, frame.columns))
    return Table(name, header, batches, replace(options, spelling=""), schema=pa.schema([]))


def cells_of(column: "pd.Series[Any]", missing: tuple[str, ...] = ()) -> Cells:
    """One column, which has at least one row, as cells."""
    table = frame_table(column.to_frame(), ReadOptions(missing=missing))
    return Cells(next(table.chunks()), 0)


def _as_array(column: "pd.Series[Any]") -> Any:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    try:
        array = pa.array(column)
    except (pa.ArrowException, OverflowError, TypeError):  # values of several types
        array = pa.array(column.astype("str"))
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if pa.types.is_boolean(array.type):  # spelled as Python shows them
        return pa.DictionaryArray.from_arrays(array.cast(pa.int8()), ["False", "True"])
    return array


def _zip_members(name: str, file: Path) -> dict[str, int]:
    with reading(name, partial(zipfile.ZipFile, file)) as archive:
        return {
            member.filename: member.file_size
            for member in archive.infolist()
            if not member.is_dir() and not member.filename.startswith("__MACOSX/")
        }


def _byte_source(name: str, file: Path, start: bytes, members: list[str]) -> Callable[[], Any]:
    if len(members) > 1:
        raise AlphaFairError(f"{name} holds several files: {listing(members)}. Unpack one.")
    if members:
        return lambda: zipfile.ZipFile(file).open(members[0])
    for magic, decompress in _DECOMPRESSORS.items():
        if start.startswith(magic):
            return partial(decompress, file)
    return partial(file.open, "rb")


def _open_parquet(name: str, file: Path, options: ReadOptions) -> Table:
    import pyarrow.parquet as pq

    # Buffered, so that a file with one huge row group is not read into memory whole.
    source = partial(pq.ParquetFile, file, buffer_size=1 << 20, pre_buffer=False)
    with reading(name, source) as parquet:
        schema = parquet.schema_arrow

    def batches(positions: Sequence[int]) -> Iterator[Batch]:
        names = [schema.names[position] for position in positions]
        # Arrow selects by name, which is only safe where names are unique.
        by_name = len(set(schema.names)) == len(schema.names)
        with reading(name, source) as parquet:
            size, columns = _batch_rows(len(names)), names if by_name else None
            for batch in parquet.iter_batches(size, columns=columns, use_threads=False):
                yield batch.select(names if by_name else positions).columns, None

    return Table(name, schema.names, batches, options, schema=schema)


def _open_parquet_parts(name: str, folder: Path, options: ReadOptions) -> Table:
    """Open a folder as Spark and its like write one. A subfolder such as year=2024 is a column."""
    from pyarrow import dataset

    try:
        parts = dataset.dataset(folder, format="parquet", partitioning="hive")
        headers = {frozenset(part.physical_schema.names) for part in parts.get_fragments()}
    except (OSError, pa.ArrowException):
        headers = set()
    if len(headers) != 1:
        raise AlphaFairError(
            f"{name} is a folder, but not one of Parquet parts with the same columns. Name a file."
        )

    def batches(positions: Sequence[int]) -> Iterator[Batch]:
        names = [parts.schema.names[position] for position in positions]
        with reading(name, partial(nullcontext, parts.get_fragments())) as fragments:
            for part in fragments:
                size = _batch_rows(len(names))
                for batch in part.to_batches(
                    parts.schema, names, batch_size=size, batch_readahead=1
                ):
                    yield batch.columns, None

    return Table(name, parts.schema.names, batches, options, schema=parts.schema)


def _batch_rows(columns: int) -> int:
    return max(1, BATCH_CELLS // max(columns, 8))
