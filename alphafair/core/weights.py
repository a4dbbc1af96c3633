"""Survey weights. Throughout the core, ``None`` stands for equal weights."""

import numpy as np

from alphafair.arrays import Floats, Ints


def weights_of(weights: Floats | None, rows: Ints) -> Floats | None:
    return None if weights is None else weights.take(rows)


def weighted_sum(values: Floats, weights: Floats | None) -> float:
    # Not np.dot, whose result depends on the number of BLAS threads.
    return float(values.sum() if weights is None else np.einsum("i,i", values, weights))
