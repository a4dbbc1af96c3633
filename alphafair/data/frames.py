"""A frame from Python as a table of cells, so that its columns are read just as a file's are."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from alphafair.data.spelling import declared_blank, is_number, label_of
from alphafair.errors import AlphaFairError
from alphafair.files import Cells, ReadOptions, Table
from alphafair.files.table import Batch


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


def with_blanks(
    frame: pd.DataFrame, names: Iterable[str], missing: tuple[str, ...]
) -> pd.DataFrame:
    """Blank the cells of the named columns that hold one of the ``missing`` values."""
    frame = frame.copy(deep=False)
    numbers = [float(label) for label in map(label_of, missing) if is_number(label)]
    for name in names if len(frame) else ():
        if frame[name].dtype.kind in "iuf":
            blank = frame[name].isin(numbers).to_numpy()
        else:
            cells = cells_of(frame[name], missing)
            text, codes = cells.distinct
            blank = declared_blank(cells, text)[codes]
        if blank.any():
            frame[name] = frame[name].mask(blank)
    return frame
