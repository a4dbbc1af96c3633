"""Parquet: one file, or a folder of parts."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from alphafair.errors import AlphaFairError
from alphafair.files.table import Batch, ReadOptions, Table, reading

BATCH_CELLS = 1 << 20


def open_parquet(name: str, file: Path, options: ReadOptions) -> Table:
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


def open_parquet_parts(name: str, folder: Path, options: ReadOptions) -> Table:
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
