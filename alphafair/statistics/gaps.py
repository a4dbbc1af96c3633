"""An interval for the highest minus the lowest of several means.

The gap is the largest difference over ordered pairs of groups, so its limits are the largest of
the pairs' limits. The upper one needs no allowance for the number of pairs: it is right whenever
the limit of the truly widest pair is. The lower one does, as any pair can look wide by chance.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from alphafair.arrays import Floats
from alphafair.statistics.laws import normal_cdf, normal_quantile
from alphafair.statistics.means import Estimate, Means

# Square-and-add is too short where two small groups' rates are near opposite ends. A continuity
# correction of this many rows of the larger group restores the upper limit's coverage.
_CONTINUITY = 0.25


# From means and a number of normal deviations to the lower and upper limits of every pair.
PairLimits = Callable[[Means, float], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Disparity(Estimate):
    """How far apart groups are: a gap, or the lowest rate over the highest.

    Attributes
    ----------
    clear : the same figure for the widest pair that noise does not explain. With no such pair it
        is that of equal groups: 0 for a gap, and 1 for a ratio.
    """

    clear: float


UNDEFINED_DISPARITY = Disparity(np.nan, np.nan, np.nan, np.nan)


@cache
def tukey_z(n_groups: int, confidence: float) -> float:
    """The deviations that no difference among so many equal groups exceeds, at this confidence.

    This is SciPy's ``studentized_range``, whose module takes longer to import than an audit to run.
    """
    if n_groups <= 2:
        return normal_quantile((1 + confidence) / 2)
    lowest, step = np.linspace(-9, 9, 721, retstep=True)
    density = n_groups * step * np.exp(-(lowest**2) / 2) / np.sqrt(2 * np.pi)
    below, short, long = normal_cdf(lowest), 0.0, 16.0
    while long - short > 1e-13:
        width = (short + long) / 2
        within = density @ (normal_cdf(lowest + width) - below) ** (n_groups - 1)
        short, long = (width, long) if within < confidence else (short, width)
    return float(long / np.sqrt(2))


def pair_limits(means: Means, z: float) -> tuple[Floats, Floats]:
    """Limits of mean i − mean j at [i, j], by Newcombe's square-and-add. The diagonal is −∞."""
    below, above = means.margins(z)
    differences = np.subtract.outer(means.value, means.value)
    np.fill_diagonal(differences, -np.inf)
    margins = np.hypot.outer(below, above)
    return differences - margins, differences + margins.T


def selection_z(means: Means, limits: PairLimits = pair_limits) -> float:
    """The deviations to allow for having picked the pair that looks widest.

    Pairs that are plainly narrower than some other pair were never in the running, so they do
    not count. With one clear highest and one clear lowest group, nothing is added to 1.96.
    """
    z = tukey_z(len(means.value), means.confidence)
    lows, highs = limits(means, z)
    if lows.max() <= 0:
        return z
    contenders = np.count_nonzero(highs >= lows.max())
    return min(z, -normal_quantile((1 - means.confidence) / 2 / int(contenders)))


def gap_interval(means: Means) -> Disparity:
    """The gap among the groups whose mean is defined. It is undefined with fewer than two."""
    means = means.of(means.defined)
    if len(means.value) < 2:
        return UNDEFINED_DISPARITY
    lows, _ = pair_limits(means, selection_z(means))
    _, highs = pair_limits(means, means.z)
    span = means.ceiling - means.floor
    highs += _CONTINUITY * span / np.maximum.outer(means.size, means.size)
    differences = np.subtract.outer(means.value, means.value)
    return Disparity(
        value=float(differences.max()),
        low=max(float(lows.max()), 0.0),
        high=min(float(highs.max()), span),
        clear=float(differences.max(where=lows > 0, initial=0.0)),
    )
