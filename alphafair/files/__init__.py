"""Read and write users' tables.

`open_table` finds the header and hands out cells as they were written; `values` and `roles`
then say what the cells mean. A cell's meaning never depends on the chunk that it arrives in.
"""

from alphafair.files.opening import open_table
from alphafair.files.table import Chunk, Column, ReadOptions, Table

__all__ = ["Chunk", "Column", "ReadOptions", "Table", "open_table"]
