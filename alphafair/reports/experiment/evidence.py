"""Whether a difference between two methods stands out from the noise between folds."""

import math
from typing import NamedTuple

import pandas as pd
from scipy.special import stdtr, stdtrit

CONFIDENCE = 0.95


class PairedTest(NamedTuple):
    """The mean of per-fold differences, its interval, and the two-sided p-value against 0."""

    difference: float
    low: float
    high: float
    p: float


def paired_test(differences: pd.Series, folds: int, *, tries: int = 1) -> PairedTest:
    """Nadeau and Bengio's corrected t test, for one or more seeds of ``folds`` folds each.

    Folds share training rows, so a plain t interval is too narrow, and would shrink to nothing
    with more seeds. The correction adds the ratio of test to training rows to the variance's 1/n.
    If the best of several ``tries`` will be reported, Bonferroni's correction widens the interval
    again. With fewer than two differences, all but their mean is NaN.
    """
    count, mean = int(differences.count()), float(differences.mean())
    if count < 2:
        return PairedTest(mean, math.nan, math.nan, math.nan)
    error = float(differences.std()) * math.sqrt(1 / count + 1 / (folds - 1))
    reach = -float(stdtrit(count - 1, (1 - CONFIDENCE) / 2 / tries)) * error
    # The floor keeps methods that agree but for rounding from differing "significantly".
    p = 2 * float(stdtr(count - 1, -abs(mean) / max(error, 1e-12)))
    return PairedTest(mean, mean - reach, mean + reach, p)
