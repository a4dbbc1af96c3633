"""Sets of rows, as sorted index arrays."""

from collections.abc import Iterator

import numpy as np

from alphafair.arrays import Bools, Ints

# Temporaries of this many rows stay in the processor's cache, so time is linear in the rows.
BLOCK_ROWS = 32_768


def blocks(n_rows: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK_ROWS) for start in range(0, n_rows, BLOCK_ROWS))


def divide(rows: Ints, answers: Bools) -> tuple[Ints, Ints]:
    """The rows that answer yes, and those that answer no."""
    # compress has no branch to mispredict, and is seven times as fast as rows[answers].
    return rows.compress(answers), rows.compress(~answers)


def rows_by_group(groups: Ints, n_groups: int, among: Bools | None = None) -> list[Ints]:
    if n_groups <= 8:
        return [
            np.flatnonzero(groups == group if among is None else (groups == group) & among)
            for group in range(n_groups)
        ]
    codes = (groups if among is None else np.where(among, groups, -1)).astype(np.int16)
    order = np.argsort(codes, kind="stable")  # a radix sort, for 16-bit integers
    ends = np.cumsum(np.bincount(codes + 1, minlength=n_groups + 1))
    return list(np.split(order, ends)[1:-1])
