"""Tell a file's format from its first bytes, since exports are often misnamed, and open it."""

import bz2
import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from alphafair.errors import AlphaFairError, listing
from alphafair.files.delimited import open_delimited
from alphafair.files.table import Batch, ReadOptions, Table
from alphafair.files.workbook import open_workbook

MAX_COLUMNS = 20_000
MAX_WORKBOOK_BYTES = 2 << 30
PARQUET_BATCH_CELLS = 1 << 20

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_DECOMPRESSORS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: io.BufferedReader(pa.input_stream(file, "zstd")),
}


def open_table(
    path: str | os.PathLike[str], wanted: Collection[str], options: ReadOptions | None = None
) -> Table:
    """Open a CSV or TSV file (also compressed), Parquet (also in parts) or a workbook.

    The ``wanted`` column names tell the header from a title above it, and one sheet from another.
    """
    name, file, options = os.fspath(path), Path(path).expanduser(), options or ReadOptions()
    if not file.exists():
        raise AlphaFairError(f"There is no file {name}.")
    if file.is_dir():
        return _open_parquet_parts(name, file, options)
    if not file.is_file():
        raise AlphaFairError(f"{name} is a pipe, which cannot be read twice. Name a file.")
    with _reading(name, partial(file.open, "rb")) as stream:
        start = stream.read(8)
    members = _zip_members(name, file) if start.startswith(b"PK\x03\x04") else {}
    if start.startswith(_OLD_EXCEL) or {"[Content_Types].xml", "content.xml"} & set(members):
        if sum(members.values()) > MAX_WORKBOOK_BYTES:
            raise AlphaFairError(f"{name} unpacks to over 2 GiB. Save it as CSV or Parquet.")
        with file.open("rb") as stream:
            table = open_workbook(name, stream, wanted, options)
    elif options.sheet is not None:
        raise AlphaFairError(f"{name} is not a workbook, so it has no sheet {options.sheet!r}.")
    elif start.startswith(b"PAR1"):
        table = _open_parquet(name, file, options)
    else:
        opener = partial(_reading, name, _byte_source(name, file, start, list(members)))
        table = open_delimited(name, opener, wanted, options)
    if len(table.header) > MAX_COLUMNS:
        raise AlphaFairError(f"{name} has over {MAX_COLUMNS:,} columns. Leave out the unused ones.")
    return table


@contextmanager
def _reading(name: str, source: Callable[[], Any]) -> Iterator[Any]:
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


def _zip_members(name: str, file: Path) -> dict[str, int]:
    with _reading(name, partial(zipfile.ZipFile, file)) as archive:
        return {
            member.filename: member.file_size
            for member in archive.infolist()
            if not member.is_dir() and not member.filename.startswith("__MACOSX/")
        }


def _byte_source(name: str, file: Path, start: bytes, members: list[str]) -> Callable[[], Any]:
    if len(members) > 1:
        raise AlphaFairError(f"{name} holds several files: {listing(members)}. Unpack one.")
    if members:
        return partial(_zip_member, file, members[0])
    for magic, decompress in _DECOMPRESSORS.items():
        if start.startswith(magic):
            return partial(decompress, file)
    return partial(file.open, "rb")


@contextmanager
def _zip_member(file: Path, member: str) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(file) as archive, archive.open(member) as stream:
        yield stream


def _open_parquet(name: str, file: Path, options: ReadOptions) -> Table:
    # Buffered, so that a file with one huge row group is not read into memory whole.
    source = partial(pq.ParquetFile, file, buffer_size=1 << 20, pre_buffer=False)
    with _reading(name, source) as parquet:
        schema = parquet.schema_arrow

    def batches(positions: Sequence[int]) -> Iterator[Batch]:
        names = [schema.names[position] for position in positions]
        # Arrow selects by name, which is only safe where names are unique.
        by_name = len(set(schema.names)) == len(schema.names)
        with _reading(name, source) as parquet:
            for batch in parquet.iter_batches(
                _batch_rows(len(names)),
                columns=names if by_name else None,
                use_threads=False,
            ):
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
        with _reading(name, partial(nullcontext, parts.get_fragments())) as fragments:
            for part in fragments:
                size = _batch_rows(len(names))
                for batch in part.to_batches(
                    parts.schema, names, batch_size=size, batch_readahead=1
                ):
                    yield batch.columns, None

    return Table(name, parts.schema.names, batches, options, schema=parts.schema)


def _batch_rows(columns: int) -> int:
    return max(1, PARQUET_BATCH_CELLS // max(columns, 8))
