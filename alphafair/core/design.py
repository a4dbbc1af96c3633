"""A dense matrix of the features, for the scikit-learn models that assist a wrapper."""

from collections.abc import Sequence

import numpy as np

from alphafair.arrays import Array, Ints
from alphafair.core.sample import Column

# Only a feature's commonest categories get a column, which bounds the matrix's width.
MAX_INDICATORS = 64


class Design:
    """``sources[j]`` is column j's feature, and its category code or None for a number."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self.sources: list[tuple[int, int | None]] = []
        for feature, column in enumerate(columns):
            if column.n_categories is None:
                self.sources.append((feature, None))
                continue
            counts = np.bincount(column.values.astype(np.intp) + 1)
            commonest = np.argsort(-counts, kind="stable")[:MAX_INDICATORS]
            self.sources += [(feature, int(slot) - 1) for slot in commonest if counts[slot]]

    def matrix(self, rows: Ints | slice, dtype: type[np.floating] = np.float64) -> Array:
        """Shape (rows, sources), with NaN for a missing number."""
        values = [column.values[rows] for column in self._columns]
        matrix = np.empty((len(values[0]), len(self.sources)), dtype=dtype, order="F")
        for position, (feature, code) in enumerate(self.sources):
            matrix[:, position] = values[feature] if code is None else values[feature] == code
        return matrix
