"""DerEOO, DerSP and DerOdds: the derived predictors of Hardt, Price and Srebro (2016).

Each group chooses at random among decision rules, so that rates are the same in all groups (or
within a tolerance) at the least expected error. The optimum is exact: no grid is searched.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import scipy

from alphafair.arrays import Floats, Ints
from alphafair.baselines.contract import BaselineRows, Fitted, Predictor, require_share
from alphafair.errors import AlphaFairError, require_choice


@dataclass(frozen=True)
class _Hull:
    """A group's best rules by rising rate: the lower convex hull of errors against rate.

    A rule accepts the scores above its threshold or, if it is flipped, all the others.
    """

    rates: Floats
    errors: Floats
    thresholds: Floats
    flipped: bool


@dataclass(frozen=True)
class _Derived:
    version: str = "score"
    tolerance: float = 0.0

    randomised: ClassVar[bool] = True
    uses_features: ClassVar[bool] = False
    positives_only: ClassVar[bool]

    def __post_init__(self) -> None:
        name = type(self).__name__.lower()
        require_choice(f"{name}.version", self.version, ("score", "hard"))
        require_share(f"{name}.tolerance", self.tolerance)

    def fit(self, rows: BaselineRows, labels: Ints) -> Predictor:
        scores = self._seen(rows.scores)
        hulls = [self._hull(scores[member], labels[member]) for member in rows.members()]
        rates = _best_rates(hulls, self.tolerance)
        mixes = [_mix(hull, rate) for hull, rate in zip(hulls, rates, strict=True)]
        strict, lenient, share = np.array(mixes).T
        flipped = np.array([hull.flipped for hull in hulls])

        def predict(new: BaselineRows) -> Floats:
            seen, groups = self._seen(new.scores), new.groups
            seen = np.where(flipped[groups], 1 - seen, seen)
            return np.where(seen > strict[groups], 1.0, share[groups] * (seen > lenient[groups]))

        return Fitted(predict, 2 * rows.n_groups)

    def _seen(self, scores: Floats) -> Floats:
        return (scores > 0.5).astype(np.float64) if self.version == "hard" else scores

    def _hull(self, scores: Floats, labels: Ints) -> _Hull:
        if self.positives_only and not labels.any():
            raise AlphaFairError(
                "A group has no positive fitting rows, so its true-positive rate is undefined."
            )
        # The hard version may also invert a group's decisions. That pays where accepted rows
        # are positive less often than rejected ones.
        flipped = bool(
            self.version == "hard" and scores @ labels * len(labels) < scores.sum() * labels.sum()
        )
        return _Hull(
            *_lower_hull(1 - scores if flipped else scores, labels, self.positives_only), flipped
        )


@dataclass(frozen=True)
class DerEOO(_Derived):
    """Equal true-positive rates. ``version="hard"`` sees decisions at 1/2 instead of scores."""

    positives_only: ClassVar[bool] = True


@dataclass(frozen=True)
class DerSP(_Derived):
    """Equal selection rates. ``version="hard"`` sees decisions at 1/2 instead of scores."""

    positives_only: ClassVar[bool] = False


def _lower_hull(
    scores: Floats, labels: Ints, positives_only: bool
) -> tuple[Floats, Floats, Floats]:
    """The rate, count of errors and threshold at each vertex, by rising rate."""
    values, value_of_row = np.unique(scores, return_inverse=True)
    midpoints = (values[1:] + values[:-1]) / 2
    # Between neighbouring floats the midpoint can round up, which would lose the upper one.
    midpoints = np.where(midpoints < values[1:], midpoints, values[:-1])
    thresholds = np.r_[np.inf, midpoints[::-1], -np.inf]
    accepted = np.r_[0, np.cumsum(np.bincount(value_of_row)[::-1])]
    hits = np.r_[0, np.cumsum(np.bincount(value_of_row, weights=labels)[::-1])]
    errors = (hits[-1] - hits) + (accepted - hits)
    counted = hits if positives_only else accepted

    # Of rules with one rate, the later ones only accept more negatives.
    rules = np.flatnonzero(np.r_[True, np.diff(counted) > 0])
    # The slopes of a lower hull are the isotonic regression of the curve's slopes.
    widths = np.diff(counted[rules])
    vertices = rules[
        scipy.optimize.isotonic_regression(np.diff(errors[rules]) / widths, weights=widths).blocks
    ]
    return counted[vertices] / counted[-1], errors[vertices], thresholds[vertices]


def _best_rates(hulls: list[_Hull], tolerance: float) -> Floats:
    """Each group's rate in the window of width ``tolerance`` that has the fewest errors.

    The total is piecewise linear in the window's position, so its least value has an edge of
    the window at some vertex.
    """
    vertices = np.concatenate([hull.rates for hull in hulls])
    starts = np.unique(np.clip(np.r_[vertices, vertices - tolerance], 0, 1 - tolerance))
    ideal = np.array([hull.rates[np.argmin(hull.errors)] for hull in hulls])
    total = np.zeros(len(starts))
    for hull, rate in zip(hulls, ideal, strict=True):
        total += np.interp(np.clip(rate, starts, starts + tolerance), hull.rates, hull.errors)
    start = starts[np.argmin(total)]
    return np.asarray(np.clip(ideal, start, start + tolerance))


def _mix(hull: _Hull, rate: float) -> tuple[float, float, float]:
    """The strict and the lenient threshold round ``rate``, and the chance of the lenient one."""
    upper = min(int(np.searchsorted(hull.rates, rate, side="right")), len(hull.rates) - 1)
    low, high = hull.rates[upper - 1 : upper + 1]
    share = min((rate - low) / (high - low), 1.0)
    return hull.thresholds[upper - 1], hull.thresholds[upper], share


@dataclass(frozen=True)
class DerOdds:
    """True- and false-positive rates that each differ between groups by at most ``tolerance``.

    A group may need more than two thresholds, and a small linear programme finds their chances.
    """

    tolerance: float = 0.0

    randomised: ClassVar[bool] = True
    uses_features: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require_share("derodds.tolerance", self.tolerance)

    def fit(self, rows: BaselineRows, labels: Ints) -> Predictor:
        curves = [_roc_hull(rows.scores[at], labels[at]) for at in rows.members()]
        thresholds, errors, rates = zip(*curves, strict=True)
        # The unknowns are each threshold's chance, then the least allowed value of each rate.
        least = scipy.sparse.vstack([-scipy.sparse.eye_array(2)] * len(curves))
        above_least = scipy.sparse.hstack([_diagonal(rates), least])
        ones = [np.ones((1, len(each))) for each in thresholds]
        solution = scipy.optimize.linprog(
            np.r_[*errors, 0, 0],
            scipy.sparse.vstack([above_least, -above_least]),
            np.repeat([self.tolerance, 0], 2 * len(curves)),
            _diagonal([*ones, np.empty((0, 2))]),
            np.ones(len(curves)),
            bounds=[(0, None)] * sum(map(len, thresholds)) + [(None, None)] * 2,
        )
        if not solution.success:
            raise AlphaFairError(f"DerOdds's linear programme was not solved: {solution.message}")
        chances = np.split(solution.x, np.cumsum([len(each) for each in thresholds]))

        def predict(new: BaselineRows) -> Floats:
            output = np.zeros(len(new.scores))
            for group, (cuts, shares) in enumerate(zip(thresholds, chances, strict=False)):
                at, used = new.groups == group, shares > 0
                output[at] = (new.scores[at, None] > cuts[used]) @ shares[used]
            return output.clip(0, 1)

        return Fitted(predict, int(np.count_nonzero(solution.x[:-2] > 0)))


def _diagonal(blocks: Sequence[Floats]) -> Any:
    """Of sparse arrays, since SciPy is changing what it returns for dense ones."""
    return scipy.sparse.block_diag([scipy.sparse.coo_array(block) for block in blocks])


def _roc_hull(scores: Floats, labels: Ints) -> tuple[Floats, Floats, Floats]:
    """Thresholds (k,), with their errors (k,), and true- and false-positive rates (2, k)."""
    positives = int(labels.sum())
    if positives in (0, len(labels)):
        raise AlphaFairError("A group's fitting rows have one label, so a rate is undefined.")
    selected, errors, thresholds = _lower_hull(scores, labels, positives_only=False)
    hits = (positives + selected * len(labels) - errors) / 2
    false_alarms = selected * len(labels) - hits
    return (
        thresholds,
        errors,
        np.array([hits / positives, false_alarms / (len(labels) - positives)]),
    )
