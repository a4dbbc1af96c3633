"""Constraints on how a rate may differ between groups, and the criteria that ask for them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal, Protocol, runtime_checkable

import numpy as np

from alphafair.arrays import Array, Bools, Floats, Ints
from alphafair.core.sample import Sample
from alphafair.core.strata import Pair, cell_sums, pair_weights
from alphafair.metrics import gap, group_means, lowest_over_highest, ratio
from alphafair.rates import SELECTION, Rate

Kind = Literal["gap", "ratio", "volume", "cvar", "calibration"]

# Rates are sums of many rows, so a bound that is met may be passed in the last digits.
ROUNDING = 1e-9
# Not every share can be reached with whole rows, so a volume may be missed by this much.
VOLUME_SLACK = 0.0025


@dataclass(frozen=True)
class Constraint:
    """What a repair must achieve.

    Attributes
    ----------
    kind : {"gap", "ratio", "volume", "cvar", "calibration"}
        The highest group's rate minus the lowest's is at most ``bound``; the lowest over the
        highest is at least ``bound``; or the rate over all rows is ``bound``. The last two are
        losses, which only an audit bounds. They are judged, but never solved or stored.
    attribute : int
        The position of the attribute among those of the fit. A volume has none.
    """

    rate: Rate
    bound: float
    kind: Kind = "gap"
    attribute: int = 0

    @property
    def is_loss(self) -> bool:
        return self.kind in ("cvar", "calibration")

    @property
    def slack(self) -> float:
        """How far a volume may lie from its bound."""
        return VOLUME_SLACK

    def value(self, rates: Floats) -> float:
        """The gap, ratio or volume, from each group's rate. NaN if the groups do not define it."""
        if self.kind == "volume":
            return float(rates[0])
        return gap(rates) if self.kind == "gap" else lowest_over_highest(rates)

    def excess(self, value: float) -> float:
        """By how much ``value`` breaks the bound: 0 if it keeps it, or is undefined."""
        beyond = {
            "gap": value - self.bound,
            "calibration": value - self.bound,
            "ratio": self.bound - value,
            "volume": abs(value - self.bound) - self.slack,
        }[self.kind]
        return beyond if beyond > ROUNDING else 0.0

    def beyond(self, rates: Floats) -> Floats:
        """How far a rate must move to keep the bound. The groups are along the first axis."""
        lowest, highest = rates.min(axis=0), rates.max(axis=0)
        if self.kind == "volume":
            return np.asarray(np.maximum(np.abs(highest - self.bound) - self.slack, 0.0))
        least = highest - self.bound if self.kind == "gap" else highest * self.bound
        return np.asarray(np.maximum(least - lowest, 0.0))

    def window(self) -> Floats:
        """The least and the most for every group's rate, each as (slope, offset) in a free level.

        The window is a little narrow, so that the solver's last small errors keep the bound.
        """
        margin = 2e-4 if self.rate.quantity == "score" else 10 * ROUNDING
        if self.kind == "volume":
            reach = self.slack - min(self.slack, VOLUME_SLACK) / 2
            return np.array([[0.0, self.bound - reach], [0.0, self.bound + reach]])
        if self.kind == "ratio":
            return np.array([[min(self.bound + margin, 1.0), 0.0], [1.0, 0.0]])
        return np.array([[1.0, -max(self.bound - margin, self.bound / 2)], [1.0, 0.0]])

    def outside(self, rates: Floats) -> Floats:
        """How far in all the groups' rates, along the first axis, lie outside a centred window."""
        (low_slope, low), (high_slope, high) = self.window()
        ends = rates.min(axis=0) + rates.max(axis=0)
        level = (ends - low - high) / ((low_slope + high_slope) or 1.0)
        beyond = np.maximum(low_slope * level + low - rates, rates - high_slope * level - high)
        total: Floats = np.maximum(beyond, 0.0).sum(axis=0)
        return total


@dataclass(frozen=True)
class Band(Constraint):
    """A range for the volume. It bounds the solver, and is neither judged nor stored."""

    reach: float = 0.0

    @classmethod
    def between(cls, low: float, high: float) -> "Band":
        return cls(SELECTION, (low + high) / 2, "volume", reach=(high - low) / 2)

    @property
    def slack(self) -> float:
        return self.reach


@dataclass(frozen=True)
class OnPair(Constraint):
    """A constraint on two of the groups, within strata. It is solved, but never stored."""

    pair: Pair = (0, 1)

    @property
    def whole(self) -> Constraint:
        return Constraint(self.rate, self.bound, self.kind, self.attribute)


def large_move(volume: float) -> float:
    """The most that a volume may move: 5 points, or a quarter of the rarer decision's share."""
    return min(0.05, min(volume, 1 - volume) / 4)


# With fewer counted rows a group's rate is mostly noise, which other groups would have to match.
MIN_COUNTED_ROWS = 10


@dataclass(frozen=True)
class Problem:
    """A fit's rows with its constraints, and the rates that those compare.

    The groups of ``sample`` route rows to roots. Constraints compare the groups of ``attributes``,
    which hold the same rows, divided by each attribute in turn.
    """

    sample: Sample
    attributes: Sequence[Sample]
    constraints: Sequence[Constraint]

    def groups(self, constraint: Constraint) -> tuple[Ints, int]:
        """Each row's group among those that a constraint compares, and how many those are."""
        if constraint.kind == "volume":
            return np.zeros(len(self.sample.scores), dtype=np.int8), 1
        attribute = self.attributes[constraint.attribute]
        return attribute.groups, attribute.n_groups

    def row_weights(self, constraint: Constraint) -> Array | None:
        """Each row's weight in its group's rate, whichever its label is. None is 1 for all.

        Every solver and the record take their weights from here.
        """
        weights, known = self.sample.weights, self.sample.known
        own = _product(weights, known if constraint.rate.needs_labels else None)
        if not isinstance(constraint, OnPair) or (strata := self.sample.strata) is None:
            return own
        groups, n_groups = self.groups(constraint)
        masses = cell_sums(groups, n_groups, strata, self.counted_weights(constraint.whole))
        return _product(own, pair_weights(masses, constraint.pair, groups, strata))

    def parts(self, constraint: Constraint) -> list[Constraint]:
        """Within strata, each two groups have their own row weights, and so their own part."""
        if self.sample.strata is None or constraint.kind == "volume":
            return [constraint]
        pairs = combinations(range(self.groups(constraint)[1]), 2)
        return [OnPair(**vars(constraint), pair=pair) for pair in pairs] or [constraint]

    def reached(self, constraint: Constraint, scores: Floats, among: Bools | None = None) -> float:
        """The constraint's value under these scores, ``among`` some groups or among all."""
        rates = (self.rates(part, scores) for part in self.parts(constraint))
        values = [constraint.value(each if among is None else each[among]) for each in rates]
        return float((np.fmin if constraint.kind == "ratio" else np.fmax).reduce(values))

    def counted_weights(self, constraint: Constraint) -> Array | None:
        """The same, but 0 where a row's label keeps it out of the rate."""
        return _product(self.row_weights(constraint), constraint.rate.counted(self.sample.outcomes))

    def sizes(self, constraint: Constraint) -> Floats:
        """The effective number of rows behind each group's rate. A person's rows count as one."""
        groups, n_groups = self.groups(constraint)
        weights, ids = self.counted_weights(constraint), self.sample.ids
        sizes = np.bincount(groups, weights, n_groups).astype(np.float64)
        if ids is not None or (weights is not None and weights.dtype != bool):
            own = np.ones(len(groups)) if weights is None else weights
            squares = own * (own if ids is None else np.bincount(ids, own).take(ids))
            sizes = ratio(sizes**2, np.bincount(groups, squares, n_groups).astype(np.float64))
        return sizes.round(6)

    def large_enough(self, constraint: Constraint) -> Bools:
        """The groups with rows enough to set an offset by."""
        return self.sizes(constraint) >= MIN_COUNTED_ROWS

    @cached_property
    def compared(self) -> dict[Constraint, Bools]:
        """The groups that take part in each constraint: none, where only one is large enough.

        A volume has one group of all the rows, which takes part however few they are.
        """
        large = {constraint: self.large_enough(constraint) for constraint in self.constraints}
        return {
            each: np.array([True]) if each.kind == "volume" else mask & (mask.sum() > 1)
            for each, mask in large.items()
        }

    def rates(self, constraint: Constraint, scores: Floats) -> Floats:
        """Each group's rate under these scores, NaN where it has no counted row."""
        values = constraint.rate.values(scores, self.sample.outcomes, self.sample.threshold)
        return group_means(values, *self.groups(constraint), self.counted_weights(constraint))


def _product(first: Array | None, second: Array | None) -> Array | None:
    return first if second is None else second if first is None else first * second


Targets = Callable[[Ints], Floats]


@runtime_checkable
class Criterion(Protocol):
    @property
    def name(self) -> str: ...

    def constraints(self, guarded: bool, adverse: bool) -> tuple[Constraint, ...]:
        """The constraints on one attribute. A criterion about probabilities has none."""
        return ()


@runtime_checkable
class PaperCriterion(Criterion, Protocol):
    """A criterion for which the paper has a recipe."""

    @property
    def rate(self) -> Rate | None:
        """What the groups are compared on, or None for their log-loss."""

    def groups_to_grow(self, values: Floats, start: Floats, shares: Floats) -> list[int] | str:
        """Groups in order of need, or why growth ends. ``start`` is ``values`` at iteration 0."""

    def targets(self, sample: Sample, clip: float, start: Floats) -> Targets:
        """A function from one group's counted rows to their target η_t."""
