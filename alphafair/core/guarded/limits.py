"""What a repair aims at, what it may not do on the way, and how two repairs are ranked."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from alphafair.arrays import Array, Floats, Ints
from alphafair.core.constraint import ROUNDING, Band, Constraint, Problem, large_move
from alphafair.core.correction import logit
from alphafair.core.guarded.scale import Scale
from alphafair.core.guarded.windows import has_window

# The most cost that is paid for each unit of a gap that is still open, and once more for closing
# it. Costs here are half of those in a verdict, so the second is two points of error.
PRICE_OF_A_GAP, _PRICE_OF_A_MISS = 0.5, 0.01
_OUT_OF_BAND = 1_000.0
# Rates that are counted can seldom be made more equal than this.
_FINEST_AIM = 0.002


@dataclass(frozen=True)
class Bounds:
    """What a repair may not do, even to meet a limit.

    Attributes
    ----------
    most
        The most that features may add to a calibrated logit, or take from it.
    helps
        1 if scores may only rise, −1 if they may only fall, and otherwise 0.
    band
        Whether the share selected must stay near what it was.
    """

    most: float = np.inf
    helps: int = 0
    band: bool = False

    @property
    def low(self) -> float:
        return 0.0 if self.helps > 0 else -self.most

    @property
    def high(self) -> float:
        return 0.0 if self.helps < 0 else self.most

    @property
    def clips(self) -> bool:
        return self.most < np.inf or self.helps != 0


class Form(NamedTuple):
    """One constraint's rates, as linear in the rows' decisions or scores.

    A row adds its ``slopes`` times its output to the ``constants`` of its group. Only the groups
    at the positions ``compared`` have a rate.
    """

    groups: Ints
    slopes: Array
    constants: Floats
    compared: Ints
    on_scores: bool

    def in_single_precision(self) -> "Form":
        return self._replace(slopes=self.slopes.astype(np.float32))

    def rates(self, outputs: Array) -> Floats:
        sums = np.bincount(self.groups, self.slopes * outputs, len(self.constants))
        return np.asarray(self.constants + sums)[self.compared]


class Limits:
    """A problem's constraints on groups, and last any on the volume, with their rates end to end.

    Attributes
    ----------
    aims
        Each constraint, tightened by ``margin`` standard errors.
    give
        How each one shares in a shortfall: as it did at the start, so that a limit that holds is
        not given up for one that cannot. A volume never gives.
    """

    def __init__(
        self, problem: Problem, scale: Scale, margins: Floats, bounds: Bounds, margin: float
    ) -> None:
        asked = [each for each, compared in problem.compared.items() if compared.any()]
        self.one_gap = has_window(problem)
        self.on_scores = all(each.rate.quantity == "score" for each in problem.constraints)
        if not self.on_scores and all(each.kind != "volume" for each in asked):
            volume = np.average(margins > 0, weights=problem.sample.weights)
            asked.append(_band(float(volume), bounds.band))
        self.problem = replace(problem, constraints=asked)
        self.scale, self.constraints = scale, asked
        labels = problem.sample.outcomes
        self.counted = self.forms(np.zeros(len(margins)) if labels is None else labels)
        ends = np.cumsum([0, *(len(form.compared) for form in self.counted)])
        self.parts = [slice(*pair) for pair in pairwise(ends)]
        self.sizes = [self.problem.sizes(c)[self.problem.compared[c]] for c in asked]
        self.start = self.rates(margins)
        self._errors = [
            margin * _standard_error(self.start[part], sizes)
            for part, sizes in zip(self.parts, self.sizes, strict=True)
        ]
        self.aims = self._aims(np.zeros(len(self.start)))
        beyond = [aim.beyond(self.start[p]) for aim, p in zip(self.aims, self.parts, strict=True)]
        soft = np.array([each.kind != "volume" for each in self.constraints], dtype=bool)
        worst = np.max(beyond, where=soft, initial=ROUNDING)
        self.give = soft * np.maximum(np.array(beyond) / worst, 0.05)

    def allowing_for(self, optimism: Floats) -> "Limits":
        """Limits that aim further inside, where the fitting rows flatter each rate by this much."""
        limits = copy(self)
        limits.aims = self._aims(optimism)
        return limits

    def _aims(self, optimism: Floats) -> list[Constraint]:
        each = zip(self.constraints, self.parts, self.sizes, self._errors, strict=True)
        return [
            _tightened(limit, self.start[part], sizes, error + float(np.ptp(optimism[part])))
            for limit, part, sizes, error in each
        ]

    def forms(
        self, labels: Array, rows: Ints | slice = slice(None), stand_for: Floats | float = 1.0
    ) -> list[Form]:
        """The rates under these labels, or chances of them, of rows that each stand for several."""
        forms = []
        for constraint in self.constraints:
            groups, n_groups = self.problem.groups(constraint)
            weights = self.problem.row_weights(constraint)
            groups = groups[rows].astype(np.intp)
            own = stand_for if weights is None else stand_for * weights[rows]
            counts, constants, slopes = (
                own * (if_no + (if_yes - if_no) * labels)
                for if_no, if_yes in constraint.rate.coefficients()
            )
            totals = np.maximum(np.bincount(groups, counts, n_groups), 1e-300)
            constants = np.bincount(groups, constants, n_groups) / totals
            compared = np.flatnonzero(self.problem.compared[constraint])
            on_scores = constraint.rate.quantity == "score"
            forms.append(Form(groups, slopes / totals[groups], constants, compared, on_scores))
        return forms

    def rates(self, margins: Floats, forms: list[Form] | None = None) -> Floats:
        """All the rates as counted, where rows lie these ``margins`` above the boundary."""
        boundary = logit(self.scale.price)
        found = (
            form.rates(self.scale.scores(margins + boundary) if form.on_scores else margins > 0)
            for form in forms or self.counted
        )
        return np.concatenate([np.empty(0), *found])

    def missed(self, rates: Floats) -> tuple[Constraint, ...]:
        return tuple(each for each, own in self._each(rates) if each.beyond(own) > ROUNDING)

    def on_target(self, rates: Floats) -> bool:
        pairs = zip(self.aims, self.parts, strict=True)
        return all(aim.beyond(rates[part]) <= ROUNDING for aim, part in pairs)

    def fine(self, rates: Floats) -> Floats:
        """What these rates, along the first axis, add to a repair's cost in a ranking."""
        total, worst, missed = np.zeros((3, *rates.shape[1:]))
        for (limit, own), aim, give in zip(self._each(rates), self.aims, self.give, strict=True):
            beyond = limit.beyond(own)
            if not give:
                total += _OUT_OF_BAND * (beyond > ROUNDING) * (1 + beyond)
                continue
            missed = np.maximum(missed, beyond > ROUNDING)
            worst = np.maximum(worst, aim.beyond(own) / give)
            if len(own) > 2:  # reward a step by one group, where several are equally far out
                total += PRICE_OF_A_GAP * aim.outside(own) / len(own)
        return np.asarray(total + PRICE_OF_A_GAP * worst + _PRICE_OF_A_MISS * missed)

    def _each(self, rates: Floats) -> Iterator[tuple[Constraint, Floats]]:
        return zip(self.constraints, (rates[part] for part in self.parts), strict=True)


def _band(volume: float, narrow: bool) -> Band:
    """Selecting everybody meets most limits. So even with no band, a quarter of each side stays."""
    if narrow:
        return Band.between(volume - large_move(volume), volume + large_move(volume))
    return Band.between(volume / 4, 1 - (1 - volume) / 4)


def _standard_error(rates: Floats, sizes: Floats) -> float:
    """Of the gap between the two groups that are furthest apart, once their rates have met."""
    level, apart = _common_rate(rates, sizes), sizes[[rates.argmin(), rates.argmax()]]
    return float(np.sqrt(level * (1 - level) * (1 / apart).sum()))


def _common_rate(rates: Floats, sizes: Floats) -> float:
    return float(np.clip(np.average(rates, weights=sizes), 0.01, 0.99))


def _tightened(limit: Constraint, rates: Floats, sizes: Floats, inside: float) -> Constraint:
    """The limit, with the rates nearer each other by ``inside``.

    It stops short of equality by one row of the smallest group, so that whole rows can meet it.
    """
    if limit.kind == "volume":
        return limit
    level = _common_rate(rates, sizes)
    room = limit.bound if limit.kind == "gap" else (1 - limit.bound) * level
    inside = max(min(inside, room - max(1 / sizes.min(), _FINEST_AIM)), 0.0)
    return replace(limit, bound=limit.bound + (-inside if limit.kind == "gap" else inside / level))
