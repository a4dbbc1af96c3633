"""What a repair does that meeting its constraints would hide."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from alphafair.core.constraint import Constraint
from alphafair.rates import MEAN_SCORE, NON_SELECTION, SELECTION, Rate
from alphafair.statistics.comparison import BeforeAfter, Trend
from alphafair.statistics.goals import Goal

COSTLY = 0.05
# With enough rows every repair clearly moves every gap, so a rise this small is not named.
_WIDER = 0.02
_FURTHER_APART = 0.05
_NEARLY_ALL = 0.99

EffectKind = Literal[
    "widens", "selects_everybody", "selects_nobody", "levels_down", "costly", "scores_only"
]


@dataclass(frozen=True)
class SideEffect:
    """``groups`` are those concerned, or none if all are. ``rate`` is the one concerned, if any."""

    kind: EffectKind
    attribute: int = 0
    groups: tuple[int, ...] = ()
    rate: Rate | None = None


def find_side_effects(
    goals: Sequence[Goal], comparisons: Sequence[BeforeAfter]
) -> tuple[SideEffect, ...]:
    """``comparisons`` has an entry for each attribute."""
    bounded = [goal for goal in goals if isinstance(goal, Constraint) and goal.kind != "volume"]
    found: list[SideEffect] = []
    for attribute, compared in enumerate(comparisons):
        rates = [goal.rate for goal in bounded if goal.attribute == attribute]
        found += _effects(attribute, compared, rates)
    return tuple(dict.fromkeys(found))


def higher_is_better(rate: Rate) -> bool:
    """For the person. A positive decision is taken to be good, unless it is a false one."""
    return rate == NON_SELECTION or (
        rate.quantity in ("decision", "score") and rate.among != "negatives"
    )


def _effects(attribute: int, compared: BeforeAfter, repaired: list[Rate]) -> Iterator[SideEffect]:
    for rate in compared.paired:
        if rate not in repaired and (
            _wider(compared.trend(rate)) or _wider(compared.trend_without_small(rate))
        ):
            yield SideEffect("widens", attribute, rate=rate)
    yield from _extreme_selection(attribute, compared)
    for rate in repaired:
        if rate in compared.paired and (groups := _levelled_down(compared, rate)):
            yield SideEffect("levels_down", attribute, groups, rate)
    if attribute == 0 and (error := compared.overall.get("error")) and error.change.value > COSTLY:
        yield SideEffect("costly")
    # Scores can meet in the mean without one of them crossing the threshold.
    decided, scored = compared.after.gaps[SELECTION], compared.after.gaps[MEAN_SCORE]
    if repaired == [MEAN_SCORE] and decided.low > scored.value + _FURTHER_APART:
        yield SideEffect("scores_only", attribute)


def _wider(trend: Trend | None) -> bool:
    return trend is not None and trend.change.low > 0 and trend.change.value > _WIDER


def _extreme_selection(attribute: int, compared: BeforeAfter) -> Iterator[SideEffect]:
    rates, shares = compared.paired[SELECTION], compared.before.shares
    extremes: dict[EffectKind, int] = {"selects_everybody": 1, "selects_nobody": 0}
    for kind, end in extremes.items():
        # The share of each group that gets the other decision.
        was, now = np.abs(rates.before.value - end), np.abs(rates.after.value - end)
        overall_was, overall_now = np.nansum(shares * was), np.nansum(shares * now)
        # Where few were selected to begin with, "nobody" means that most of those few are gone.
        groups = ~compared.before.small(SELECTION) & (1 - now >= _NEARLY_ALL) & (now < was / 2)
        if 1 - overall_now >= _NEARLY_ALL and overall_now < overall_was / 2:
            yield SideEffect(kind)
        elif groups.any():
            yield SideEffect(kind, attribute, tuple(np.flatnonzero(groups).tolist()))


def _levelled_down(compared: BeforeAfter, rate: Rate) -> tuple[int, ...]:
    """The best-off groups, if nine tenths of the gap's fall came from their losing."""
    rates, large = compared.paired[rate], compared.before.large(rate)
    groups = np.flatnonzero(rates.before.defined if large is None else large)
    if len(groups) < 2:
        return ()
    sign = 1 if higher_is_better(rate) else -1
    old, new = sign * rates.before.value[groups], sign * rates.after.value[groups]
    closed = np.ptp(old) - np.ptp(new)
    if closed <= 0.005 or new.min() - old.min() > closed / 10:
        return ()
    return tuple(groups[old - new > closed / 10].tolist())
