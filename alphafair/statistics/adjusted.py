"""The table of estimates again, with groups compared only within strata, pair by pair.

Each pair has its own weights, so the gap is that of the widest pair and the ratio that of the
lowest. As for crude figures, only the limit that claims a difference allows for all the pairs.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, NamedTuple, cast

import numpy as np

from alphafair.arrays import Bools, Floats, Ints
from alphafair.core.sample import Sample, rows_by_group
from alphafair.core.strata import Pair, cell_sums, pair_weights
from alphafair.metrics import ratio
from alphafair.rates import SELECTION, Rate, favourable_rate
from alphafair.statistics.estimates import AT_MEDIAN, SCORING, Estimates, Side
from alphafair.statistics.gaps import (
    UNDEFINED_DISPARITY,
    Disparity,
    PairedMeans,
    gap_change,
    gap_interval,
    lowest_ratio,
    pair_limits,
    ratio_change,
    ratios_to,
)
from alphafair.statistics.means import (
    CONFIDENCE,
    FEW_ROWS,
    NO_CHANGE,
    UNDEFINED,
    Estimate,
    Means,
    joint_confidence,
    means_by_group,
    row_weights,
)

# The work grows with the number of pairs, and a repair has a constraint for each.
MOST_GROUPS, MOST_REPAIRED = 24, 10


class Stratum(NamedTuple):
    """The highest and the lowest group in one stratum, and their rates."""

    name: str
    pair: Pair
    means: Means


@dataclass(eq=False)
class Adjusted(Estimates):
    """A copy of a table, whose rates, gaps and ratios are adjusted for the column ``within``.

    A group's own rate and ratio are those of its comparison with the reference group.

    Attributes
    ----------
    pairs, moves : the means of each two groups that share a stratum, the lower number first.
    lost : the share of the counted rows that lie in a stratum with no other group.
    worst : the widest gap in any stratum, among the groups with `FEW_ROWS` counted rows there.
    """

    within: tuple[str, ...] = ()
    pairs: dict[tuple[Rate, Side], dict[Pair, Means]] = field(default_factory=dict)
    moves: dict[Rate, dict[Pair, PairedMeans]] = field(default_factory=dict)
    lost: dict[Rate, float] = field(default_factory=dict)
    worst: dict[tuple[Rate, Side], Stratum | None] = field(default_factory=dict)
    _known: dict[Any, Disparity] = field(default_factory=dict)

    def versus(self, rate: Rate, side: Side, group: int, other: int) -> Means | None:
        """Two groups' means in this order. None if they share no stratum."""
        means = self.pairs[rate, side].get((min(group, other), max(group, other)))
        return means.of(np.array([1, 0])) if means and group > other else means

    def against_reference(
        self, rate: Rate, side: Side, group: int, name: str = "impact_ratio", flip: bool = False
    ) -> tuple[Estimate, Estimate]:
        """The group's rate minus the reference's, and over it. ``flip`` takes the complements."""
        if group == (reference := self.references[name, side]):
            return NO_CHANGE, Estimate(1.0, 1.0, 1.0)
        if (means := self.versus(rate, side, group, reference)) is None:
            return UNDEFINED, UNDEFINED
        means = means.complement() if flip else means
        low, high = (float(ends[0, 1]) for ends in pair_limits(means, means.z))
        return Estimate(float(means.value[0] - means.value[1]), low, high), ratios_to(means, 1)[0]

    def lowest(self, ratio: str) -> Estimate:
        """That of any pair, since a group can be ahead of the crudely most favoured one."""
        rate = favourable_rate(self.adverse)
        rate = rate if ratio == "impact_ratio" else AT_MEDIAN[rate]
        return self.disparity(rate, kind="ratio", groups=self.sizeable())

    def widest(self, rate: Rate, side: Side, kind: str = "gap") -> Pair | None:
        """The pair behind the `disparity`, without tiny groups."""
        pairs = _among(self.pairs[rate, side], self.large(rate))

        def width(pair: Pair) -> float:
            rates = pairs[pair].value
            return float(np.ptp(rates) / (1.0 if kind == "gap" else rates.max() or 1.0))

        return max(pairs, key=width, default=None)

    def disparity(
        self,
        rate: Rate,
        side: Side = "before",
        kind: str = "gap",
        confidence: float = CONFIDENCE,
        groups: Bools | None = None,
    ) -> Disparity:
        key = rate, side, kind, confidence, None if groups is None else groups.tobytes()
        if key not in self._known:
            pairs = _among(self.pairs[rate, side], groups).values()
            self._known[key] = _furthest(list(pairs), kind, max(confidence, self.confidence))
        return self._known[key]

    def change(self, rate: Rate, kind: str, confidence: float, groups: Bools | None) -> Estimate:
        """Each pair on one side is set against itself, and against the worst on the other."""
        moves = [each.at(confidence) for each in _among(self.moves[rate], groups).values()]
        sign, interval, change = (1, gap_interval, gap_change)
        if kind != "gap":
            sign, interval, change = (-1, lowest_ratio, ratio_change)
        if len(moves) < 2:
            return next(map(change, moves), UNDEFINED)

        def ends(estimates: Iterable[Estimate]) -> Floats:
            """The lows, the values and the highs, on a scale where lower is fairer."""
            return np.sort([[sign * x.low, sign * x.value, sign * x.high] for x in estimates]).T

        was, now = ends(self.disparity(rate, x, kind, confidence, groups) for x in self.sides).T
        before, after = (
            ends(interval(x.before) for x in moves),
            ends(interval(x.after) for x in moves),
        )
        own = ends(map(change, moves))
        high = np.minimum(own[2], after[2] - was[0]).max()
        low = np.maximum(own[0], now[0] - before[2]).min()
        limits = sorted([float(sign * low), float(sign * high)])
        return Estimate(float(sign * (now[1] - was[1])), *limits)


def _among(pairs: dict[Pair, Any], groups: Bools | None) -> dict[Pair, Any]:
    return {pair: x for pair, x in pairs.items() if groups is None or groups[list(pair)].all()}


def _furthest(pairs: Sequence[Means], kind: str, confidence: float) -> Disparity:
    if not pairs:
        return UNDEFINED_DISPARITY
    interval, extreme = (gap_interval, max) if kind == "gap" else (lowest_ratio, min)
    alone, jointly = (
        [interval(each.at(level)) for each in pairs]
        for level in (confidence, joint_confidence(len(pairs), confidence))
    )
    lows, highs = (jointly, alone) if kind == "gap" else (alone, jointly)
    return Disparity(
        extreme(each.value for each in alone),
        extreme(each.low for each in lows),
        extreme(each.high for each in highs),
        extreme(each.clear for each in jointly),
    )


def adjust(
    sample: Sample,
    crude: Estimates,
    within: tuple[str, ...],
    names: Sequence[str],
    decisions: Bools | None = None,
    repaired: Floats | None = None,
) -> Estimates:
    """The ``crude`` table with its adjusted one. ``names`` are those of the sample's strata."""
    found = Adjusted(**vars(replace(crude, table=dict(crude.table), adjusted=None)), within=within)
    sides: dict[Side, Floats] = {"before": sample.scores}
    if repaired is not None:
        sides["after"] = repaired
    rows = np.flatnonzero(sample.groups >= 0)
    known = sample.take(rows)
    at_median = [each for each in AT_MEDIAN.values() if each in crude]
    for rate in dict.fromkeys([*crude.rates, favourable_rate(crude.adverse), *at_median]):
        values = {}
        for side, scores in sides.items():
            cut = sample.threshold
            if rate in AT_MEDIAN.values():
                cut = crude.overall("median", side).value
            elif decisions is not None and rate.quantity != "score":
                scores, cut = decisions.astype(np.float64), 0.5
            values[side] = rate.values(scores, sample.outcomes, cut)[rows]
        counted = known.counted(rate)
        shown = ~np.isin(known.groups, () if rate in AT_MEDIAN else crude.withheld)
        chosen = np.flatnonzero(shown if counted is None else shown & counted)
        _add_rate(found, rate, known.take(chosen), {x: values[x][chosen] for x in sides}, names)
    for side in sides:
        for name, rate in {"impact_ratio": SELECTION, "scoring_ratio": SCORING}.items():
            if name in crude:
                groups = range(len(crude.groups))
                both = (found.against_reference(rate, side, g, name, crude.adverse) for g in groups)
                found.add(name, side, [each for _, each in both])
    return replace(crude, adjusted=found)


def _add_rate(
    found: Adjusted, rate: Rate, sample: Sample, values: dict[Side, Floats], names: Sequence[str]
) -> None:
    """``sample`` has only the rows that count toward the rate."""
    cells = sample.groups, sample.n_groups, cast(Ints, sample.strata)
    masses, counts = cell_sums(*cells, row_weights(sample)), cell_sums(*cells, None)
    shared = np.count_nonzero(masses, axis=0) > 1
    found.lost[rate] = float(counts[:, ~shared].sum() / max(counts.sum(), 1))
    found.pairs |= {(rate, side): {} for side in values}
    found.moves[rate] = {}
    for pair, rows, part, weights in _pairs(sample, masses):
        for side, own in values.items():
            means = means_by_group(part, own[rows], weights).at(found.confidence)
            found.pairs[rate, side][pair] = means
        if "after" in values:
            old, new = values["before"][rows], values["after"][rows]
            found.moves[rate][pair] = PairedMeans(
                found.pairs[rate, "before"][pair],
                found.pairs[rate, "after"][pair],
                means_by_group(part, new - old, weights, (-1.0, 1.0)),
                means_by_group(part, new + old, weights, (0.0, 2.0)),
            )
    for side, own in values.items():
        found.table[rate, side, "gap"] = found.disparity(rate, side)
        found.worst[rate, side] = _worst_stratum(sample, own, masses, names, found.confidence)
        others = [found.references["impact_ratio", side], *range(sample.n_groups)]
        for group in range(sample.n_groups):
            first = next(filter(None, (found.versus(rate, side, group, x) for x in others)), None)
            found.table[rate, side, group] = first.estimates()[0] if first else UNDEFINED


def _pairs(sample: Sample, masses: Floats) -> Iterator[tuple[Pair, Ints, Sample, Floats]]:
    """Each two groups that share a stratum: their rows, those as groups 0 and 1, and weights."""
    members = rows_by_group(sample.groups, sample.n_groups)
    for pair in combinations(range(sample.n_groups), 2):
        part = sample.take(rows := np.concatenate([members[group] for group in pair]))
        weights = pair_weights(masses, pair, part.groups, cast(Ints, part.strata))
        if weights.any():
            groups = (part.groups == pair[1]).astype(np.int8)
            yield pair, rows, replace(part, groups=groups, n_groups=2), weights


def _worst_stratum(
    sample: Sample, values: Floats, masses: Floats, names: Sequence[str], confidence: float
) -> Stratum | None:
    """Its intervals allow for every comparison that it was chosen from."""
    cells = sample.groups, sample.n_groups, cast(Ints, sample.strata)
    weights = row_weights(sample)
    large = ratio(masses**2, cell_sums(*cells, weights**2)).round(6) >= FEW_ROWS
    counts = large.sum(axis=0)
    if not len(strata := np.flatnonzero(counts > 1)):
        return None
    rates = np.where(large, ratio(cell_sums(*cells, weights * values), masses), np.nan)[:, strata]
    at = int((np.nanmax(rates, axis=0) - np.nanmin(rates, axis=0)).argmax())
    order = np.argsort(rates[:, at], kind="stable")[: counts[strata[at]]]
    pair = int(order[-1]), int(order[0])
    rows = np.flatnonzero(sample.strata == strata[at])
    means = means_by_group(sample.take(rows), values[rows]).of(np.array(pair))
    level = joint_confidence(int((counts * (counts - 1) // 2).sum()), confidence)
    return Stratum(names[strata[at]], pair, means.at(level))
