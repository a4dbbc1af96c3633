"""What a repair does that meeting its constraints would hide."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from alphafair.core.constraint import Constraint
from alphafair.rates import MEAN_SCORE, SELECTION, Rate
from alphafair.statistics.comparison import BeforeAfter, Trend
from alphafair.statistics.goals import Goal

COSTLY = 0.05
# With enough rows every repair clearly moves every gap, so a rise this small is not named.
_WIDER = 0.02
_FURTHER_APART = 0.05
_NEARLY_ALL = 0.99
# A move in volume is large beyond this many points, or this part of the rarer decision's share.
_LARGE_MOVE, _LARGE_PART = 0.05, 0.25

EffectKind = Literal[
    "selects_everybody",
    "selects_nobody",
    "moves_volume",
    "costly",
    "levels_down",
    "widens",
    "scores_only",
]


@dataclass(frozen=True)
class SideEffect:
    """``groups`` are those concerned, or none if all are. ``rate`` is the one concerned, if any."""

    kind: EffectKind
    attribute: int = 0
    groups: tuple[int, ...] = ()
    rate: Rate | None = None

    @property
    def all_or_none(self) -> bool:
        """Whether nearly all the rows now get the same decision."""
        return self.kind in ("selects_everybody", "selects_nobody") and not self.groups


def find_side_effects(
    goals: Sequence[Goal], comparisons: Sequence[BeforeAfter], adverse: bool
) -> tuple[SideEffect, ...]:
    """``comparisons`` has an entry for each attribute."""
    bounded = [goal for goal in goals if isinstance(goal, Constraint) and goal.kind != "volume"]
    found = list(_overall_effects(comparisons[0]))
    for attribute, compared in enumerate(comparisons):
        rates = [goal.rate for goal in bounded if goal.attribute == attribute]
        found += _effects(attribute, compared, rates, adverse)
    return tuple(dict.fromkeys(found))


def higher_is_better(rate: Rate, adverse: bool) -> bool:
    """For the person. Unless it is ``adverse`` or false, a positive decision is a good one."""
    if rate.quantity == "mistake":
        return False
    positive_is_good = not adverse and rate.among != "negatives"
    return positive_is_good != (rate.quantity == "no_decision")


def _overall_effects(compared: BeforeAfter) -> Iterator[SideEffect]:
    was, now, change = compared.overall["volume"]
    large = min(_LARGE_MOVE, _LARGE_PART * min(was.value, 1 - was.value))
    if _to_an_extreme(1 - was.value, 1 - now.value):
        yield SideEffect("selects_everybody")
    elif _to_an_extreme(was.value, now.value):
        yield SideEffect("selects_nobody")
    elif abs(change.value) > large and not change.low <= 0 <= change.high:
        yield SideEffect("moves_volume")
    # Every cost is smaller at a price far from ½, and so is the rise that matters.
    costly = COSTLY * 4 * compared.price * (1 - compared.price)
    if (cost := compared.overall.get("cost")) and cost.change.value > costly:
        yield SideEffect("costly")


def _effects(
    attribute: int, compared: BeforeAfter, repaired: list[Rate], adverse: bool
) -> Iterator[SideEffect]:
    for rate in compared.paired:
        if rate not in repaired and (
            _wider(compared.trend(rate)) or _wider(compared.trend_without_small(rate))
        ):
            yield SideEffect("widens", attribute, rate=rate)
    yield from _extreme_groups(attribute, compared)
    for rate in repaired:
        if rate in compared.paired and (groups := _levelled_down(compared, rate, adverse)):
            yield SideEffect("levels_down", attribute, groups, rate)
    # Scores can meet in the mean without one of them crossing the threshold.
    decided, scored = compared.after.gaps[SELECTION], compared.after.gaps[MEAN_SCORE]
    if repaired == [MEAN_SCORE] and decided.low > scored.value + _FURTHER_APART:
        yield SideEffect("scores_only", attribute)


def _wider(trend: Trend | None) -> bool:
    return trend is not None and trend.change.low > 0 and trend.change.value > _WIDER


def _to_an_extreme(was: Any, now: Any) -> Any:
    """Whether a decision has all but gone. Where it was rare before, most of it must have."""
    return (now <= 1 - _NEARLY_ALL) & (now < was / 2)


def _extreme_groups(attribute: int, compared: BeforeAfter) -> Iterator[SideEffect]:
    rates, (before, after, _) = compared.paired[SELECTION], compared.overall["volume"]
    extremes: dict[EffectKind, int] = {"selects_everybody": 1, "selects_nobody": 0}
    for kind, end in extremes.items():
        gone = _to_an_extreme(np.abs(rates.before.value - end), np.abs(rates.after.value - end))
        groups = np.flatnonzero(gone & ~compared.before.small(SELECTION))
        if len(groups) and not _to_an_extreme(abs(before.value - end), abs(after.value - end)):
            yield SideEffect(kind, attribute, tuple(groups.tolist()))


def _levelled_down(compared: BeforeAfter, rate: Rate, adverse: bool) -> tuple[int, ...]:
    """The groups that lose, if under a tenth of the gap's fall comes from the worst-off gaining."""
    rates, large = compared.paired[rate], compared.before.large(rate)
    groups = np.flatnonzero(rates.before.defined if large is None else large)
    if len(groups) < 2:
        return ()
    sign = 1 if higher_is_better(rate, adverse) else -1
    old, new = sign * rates.before.value[groups], sign * rates.after.value[groups]
    closed = np.ptp(old) - np.ptp(new)
    if closed <= 0.005 or new.min() - old.min() > closed / 10:
        return ()
    return tuple(groups[old - new > closed / 10].tolist())
