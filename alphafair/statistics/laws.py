"""The normal and the beta law. Importing SciPy's takes longer than a small audit takes to run."""

import math
from statistics import NormalDist

import numpy as np

from alphafair.arrays import Floats

normal_quantile = NormalDist().inv_cdf
_erfc = np.vectorize(math.erfc, otypes=[float])
_log_gamma = np.vectorize(math.lgamma, otypes=[float])

# The trapezoid rule after a double-exponential change of variable integrates a decaying function
# from 0 to ∞ to about ten digits.
_GRID, _STEP = np.linspace(-3.2, 3.8, 41, retstep=True)
_NODES = np.exp(_GRID - np.exp(-_GRID))
_WEIGHTS = _STEP * _NODES * (1 + np.exp(-_GRID))
_MOST_STEPS = 50


def normal_cdf(deviations: Floats) -> Floats:
    return np.asarray(_erfc(-deviations / math.sqrt(2)) / 2)


def beta_limit(a: Floats, b: Floats, z: float) -> Floats:
    """The quantile of Beta(a, b) with as much beyond it as a normal law has beyond ``z`` > 0.

    Newton's method converges on the log of the tail, which is concave in the logit.
    """
    a, b = np.where((a > 0) & (b > 0), [a, b], np.nan)
    wanted = (
        math.log(math.erfc(z / math.sqrt(2)) / 2)
        + _log_gamma(a)
        + _log_gamma(b)
        - _log_gamma(a + b)
    )
    spread = np.sqrt(1 / a + 1 / b)
    logit = np.log(a / b) + z * spread
    with np.errstate(invalid="ignore"):
        for _ in range(_MOST_STEPS):
            log_x, log_rest = -np.logaddexp(0, -logit), -np.logaddexp(0, logit)
            x = np.exp(log_x)
            reach = 1 / (np.abs(b * x - a * np.exp(log_rest)) + 1 / spread)
            onward = reach[..., None] * _NODES
            falls = np.logaddexp(log_rest[..., None], log_x[..., None] + onward)
            densities = np.exp(a[..., None] * onward - (a + b)[..., None] * falls)
            length = reach * (densities @ _WEIGHTS)  # the tail over the density at its start
            step = (a * log_x + b * log_rest + np.log(length) - wanted) * length
            logit += step
            if not (np.abs(step) > 1e-5 * spread).any():
                break
        return np.asarray(np.exp(-np.logaddexp(0, -logit)))
