"""Compare the scores before and after a repair, on the same rows and one attribute."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from alphafair.arrays import Bools, Floats, Ints
from alphafair.core.sample import Sample
from alphafair.rates import Rate
from alphafair.statistics.gap_change import PairedMeans, gap_change, pair_up
from alphafair.statistics.gaps import Disparity, gap_interval
from alphafair.statistics.means import (
    CONFIDENCE,
    Estimate,
    Means,
    means_by_group,
    overall_mean,
    row_weights,
)
from alphafair.statistics.measurement import Measurement, measure
from alphafair.statistics.ratios import lowest_ratio, ratio_change
from alphafair.statistics.tail import BETA, cvar_change, log_losses

NO_CHANGE = Estimate(0.0, 0.0, 0.0)
# By a constraint's kind: how its figure is estimated, and how the change in it is.
DISPARITIES: dict[str, tuple[Callable[[Means], Disparity], Callable[[PairedMeans], Estimate]]] = {
    "gap": (gap_interval, gap_change),
    "ratio": (lowest_ratio, ratio_change),
}


class Trend(NamedTuple):
    """One figure before and after a repair. The change is after minus before, and is paired."""

    before: Estimate
    after: Estimate
    change: Estimate


@dataclass(frozen=True)
class BeforeAfter:
    """Two measurements of the same rows.

    Attributes
    ----------
    paired : each rate before and after, from which `trend` makes its intervals.
    overall : ``volume``; with labels also ``cost``, ``cvar``, ``error`` and ``log_loss``.
    loss_rises : each group's rise in log-loss, or None without labels.
    price : a false positive's share of the two errors' prices.
    raised, lowered : each group's rows whose decision became positive, and negative.
    moved : whether any score changed.
    """

    before: Measurement
    after: Measurement
    paired: dict[Rate, PairedMeans]
    overall: dict[str, Trend]
    raised: Ints
    lowered: Ints
    moved: bool
    loss_rises: Means | None
    price: float

    def trend(
        self,
        rate: Rate,
        kind: str = "gap",
        groups: Bools | None = None,
        confidence: float = CONFIDENCE,
    ) -> Trend:
        """The gap or the ratio in a rate, among ``groups`` or among all."""
        paired = self.paired[rate].at(confidence)
        if groups is not None:
            paired = paired.of(groups)
        level, change = DISPARITIES[kind]
        before = level(paired.before)
        if not self.moved:
            return Trend(before, before, NO_CHANGE if before.defined else before)
        return Trend(before, level(paired.after), change(paired))

    def trend_without_small(
        self, rate: Rate, kind: str = "gap", confidence: float = CONFIDENCE
    ) -> Trend | None:
        large = self.before.large(rate)
        return None if large is None else self.trend(rate, kind, large, confidence)


def error_costs(price: float) -> tuple[float, float]:
    """Of a false positive and a false negative. At a price of ½, the cost is the error."""
    return 2 * price, 2 * (1 - price)


def mean_cost(measured: Measurement, price: float) -> float:
    """What the wrong decisions cost for each row, or NaN without labels."""
    if measured.accuracy is None:
        return np.nan
    base_rate = np.nansum(measured.shares * measured.accuracy.base_rate.value)
    # The error is the sum of the two kinds, and the volume less the base rate their difference.
    surplus = float(measured.volume.value[0] - base_rate)
    return measured.accuracy.error.value + (2 * price - 1) * surplus


def compare(
    sample: Sample, before: Measurement, scores: Floats, price: float | None = None
) -> BeforeAfter:
    """Compare repaired ``scores`` with the sample's own, of which ``before`` is the measurement.

    Without a ``price``, the scores are taken for probabilities, and the threshold is the price.
    """
    price, loss_rises = sample.threshold if price is None else price, None
    moved = not np.array_equal(sample.scores, scores)
    beta = before.quality.beta if before.quality else BETA
    after = measure(sample, before.rates, repaired=scores, beta=beta) if moved else before
    turned = (scores > sample.threshold).astype(float) - (sample.scores > sample.threshold)

    def mean_change(rises: Floats, widest: float = 1.0) -> Estimate:
        return overall_mean(sample, rises, (-widest, widest)).estimates()[0] if moved else NO_CHANGE

    was, now = (side.volume.estimates()[0] for side in (before, after))
    overall = {"volume": Trend(was, now, mean_change(turned))}
    if before.accuracy and after.accuracy and (old := before.quality) and (new := after.quality):
        tail = cvar_change(sample, scores, beta) if moved else NO_CHANGE
        mistakes = mean_change(np.where(sample.labels, -turned, turned))
        losses = log_losses(sample, scores) - log_losses(sample, sample.scores)
        widest = float(np.abs(losses).max(where=row_weights(sample) > 0, initial=1e-12))
        loss_rises = means_by_group(sample, losses, bounds=(-widest, widest))
        costs = error_costs(price)
        dearest, prices = max(costs), np.where(sample.labels, costs[1], costs[0])
        paid = [prices * ((s > sample.threshold) != sample.labels) for s in (sample.scores, scores)]
        was, now = (overall_mean(sample, each, (0.0, dearest)).estimates()[0] for each in paid)
        overall |= {
            "cost": Trend(was, now, mean_change(paid[1] - paid[0], dearest)),
            "cvar": Trend(old.cvar, new.cvar, tail),
            "error": Trend(before.accuracy.error, after.accuracy.error, mistakes),
            "log_loss": Trend(old.log_loss, new.log_loss, mean_change(losses, widest)),
        }
    raised, lowered = (
        np.bincount(sample.groups[turned == turn], minlength=sample.n_groups) for turn in (1, -1)
    )
    paired = {
        rate: pair_up(sample, rate, scores, (means, after.rates[rate]))
        for rate, means in before.rates.items()
    }
    return BeforeAfter(before, after, paired, overall, raised, lowered, moved, loss_rises, price)
