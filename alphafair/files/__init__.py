"""From a file's bytes to Arrow arrays of its cells, and back. `data` says what the cells mean."""

from alphafair.files.opening import open_table
from alphafair.files.table import Cells, Chunk, ReadOptions, Table

__all__ = ["Cells", "Chunk", "ReadOptions", "Table", "open_table"]
