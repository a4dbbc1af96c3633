"""An interval for the highest minus the lowest of several means.

The gap is the largest difference over ordered pairs of groups, so its limits are the largest of
the pairs' limits. The upper one needs no allowance for the number of pairs: it is right whenever
the limit of the truly widest pair is. The lower one does, as any pair can look wide by chance.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtri
from scipy.stats import studentized_range

from alphafair.arrays import Floats
from alphafair.statistics.means import Z_95, Estimate, Means

# Square-and-add is too short where two small groups' rates are near opposite ends. A continuity
# correction of this many rows of the larger group restores the upper limit's coverage.
_CONTINUITY = 0.25


@dataclass(frozen=True)
class Gap(Estimate):
    """A gap between groups.

    Attributes
    ----------
    clear : the largest difference between two groups that noise does not explain, or 0.
    """

    clear: float


@cache
def tukey_z(n_groups: int) -> float:
    """The deviations that no difference among so many equal groups exceeds, 95 times in 100."""
    if n_groups <= 2:
        return Z_95
    return float(studentized_range.ppf(0.95, n_groups, np.inf) / np.sqrt(2))


def pair_limits(means: Means, z: float) -> tuple[Floats, Floats]:
    """Limits of mean i − mean j at [i, j], by Newcombe's square-and-add. The diagonal is −∞."""
    below, above = means.margins(z)
    differences = np.subtract.outer(means.value, means.value)
    np.fill_diagonal(differences, -np.inf)
    margins = np.hypot.outer(below, above)
    return differences - margins, differences + margins.T


def selection_z(means: Means) -> float:
    """The deviations to allow for having picked the pair that looks widest.

    Pairs that are plainly narrower than some other pair were never in the running, so they do
    not count. With one clear highest and one clear lowest group, nothing is added to 1.96.
    """
    z = tukey_z(len(means.value))
    lows, highs = pair_limits(means, z)
    if lows.max() <= 0:
        return z
    contenders = np.count_nonzero(highs >= lows.max())
    return min(z, float(-ndtri(0.025 / contenders)))


def gap_interval(means: Means) -> Gap:
    """The gap among the groups whose mean is defined. It is undefined with fewer than two."""
    means = means.of(means.defined)
    if len(means.value) < 2:
        return Gap(np.nan, np.nan, np.nan, np.nan)
    lows, _ = pair_limits(means, selection_z(means))
    _, highs = pair_limits(means, Z_95)
    span = means.ceiling - means.floor
    highs += _CONTINUITY * span / np.maximum.outer(means.size, means.size)
    differences = np.subtract.outer(means.value, means.value)
    return Gap(
        value=float(differences.max()),
        low=max(float(lows.max()), 0.0),
        high=min(float(highs.max()), span),
        clear=float(differences.max(where=lows > 0, initial=0.0)),
    )
