"""Survey weights. Throughout the core, ``None`` stands for equal weights."""

import numpy as np

from alphafair.arrays import Floats, Ints


def effective_size(weights: Floats) -> float:
    """Kish's effective sample size, (Σw)² / Σw², which scaling leaves alone."""
    largest = weights.max(initial=0.0)
    if largest == 0:
        return 0.0
    scaled = weights / largest
    return float(scaled.sum() ** 2 / np.square(scaled).sum())


def weights_of(weights: Floats | None, rows: Ints) -> Floats | None:
    return None if weights is None else weights.take(rows)


def weighted_sum(values: Floats, weights: Floats | None) -> float:
    # Not np.dot, whose result depends on the number of BLAS threads.
    return float(values.sum() if weights is None else np.einsum("i,i", values, weights))


def total_weight(weights: Floats | None, rows: Ints) -> float:
    return float(len(rows) if weights is None else weights.take(rows).sum())
