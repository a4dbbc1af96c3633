"""Whether a difference between two methods stands out from the noise between folds."""

import math
from collections.abc import Iterable
from enum import StrEnum

import pandas as pd
from scipy import stats

CONFIDENCE = 0.95


class Evidence(StrEnum):
    REPRODUCED = "reproduced"
    CONTRADICTED = "contradicted"
    NOISE = "within the noise between folds"
    TOO_LITTLE = "too little data"


def paired_interval(differences: pd.Series, *, tries: int = 1) -> tuple[float, float]:
    """An interval for the mean of per-fold differences; NaN with fewer than two.

    Folds share training rows, so a plain t interval is too narrow. This widens it by the ratio
    of test to training rows, as Nadeau and Bengio's corrected test does. If the best of several
    ``tries`` will be reported, Bonferroni's correction widens it again.
    """
    folds = int(differences.count())
    if folds < 2:
        return math.nan, math.nan
    error = float(differences.std()) * math.sqrt(1 / folds + 1 / (folds - 1))
    reach = float(stats.t.isf((1 - CONFIDENCE) / 2 / tries, folds - 1)) * error
    return float(differences.mean()) - reach, float(differences.mean()) + reach


def is_below(interval: tuple[float, float], bound: float) -> Evidence:
    """The verdict on a claim that the true value is below ``bound``."""
    low, high = interval
    if math.isnan(low):
        return Evidence.TOO_LITTLE
    if high < bound:
        return Evidence.REPRODUCED
    return Evidence.CONTRADICTED if low >= bound else Evidence.NOISE


def all_of(verdicts: Iterable[Evidence]) -> Evidence:
    """The verdict on a claim that needs every one of its parts."""
    return _first(verdicts, Evidence.CONTRADICTED, Evidence.REPRODUCED)


def any_of(verdicts: Iterable[Evidence]) -> Evidence:
    """The verdict on a claim that something sometimes happens."""
    return _first(verdicts, Evidence.REPRODUCED, Evidence.CONTRADICTED)


def _first(verdicts: Iterable[Evidence], decisive: Evidence, unanimous: Evidence) -> Evidence:
    found = set(verdicts)
    order = (decisive, Evidence.TOO_LITTLE, Evidence.NOISE, unanimous)
    return next((verdict for verdict in order if verdict in found), Evidence.TOO_LITTLE)
