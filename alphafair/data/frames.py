"""A frame from Python as a table, so that its columns are read just as a file's are."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from alphafair.errors import AlphaFairError
from alphafair.files.table import Batch, ReadOptions, Table


def frame_table(data: Any, options: ReadOptions) -> Table:
    """Take a pandas, polars or Arrow table, or a dict of columns."""
    if not isinstance(data, pd.DataFrame | dict) and not hasattr(data, "to_pandas"):
        raise AlphaFairError(f"The data must be a DataFrame or a path, not {type(data).__name__}.")
    frame = pd.DataFrame(data) if isinstance(data, pd.DataFrame | dict) else data.to_pandas()

    def batches(positions: Sequence[int]) -> Iterator[Batch]:
        yield [_as_cells(frame.iloc[:, position]) for position in positions], None

    return Table("the data", list(map(str, frame.columns)), batches, options, schema=pa.schema([]))


def _as_cells(values: "pd.Series[Any]") -> Any:
    try:
        cells = pa.array(values)
    except (pa.ArrowException, OverflowError):  # values of several types
        cells = pa.array(values.astype("str"))
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
