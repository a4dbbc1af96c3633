"""Fill in the table of estimates: for the original scores, and then for a repair's."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from alphafair.arrays import Bools, Floats, Ints
from alphafair.core.sample import Sample
from alphafair.metrics import auc
from alphafair.rates import MEAN_SCORE, SELECTION, STANDARD_RATES, Rate
from alphafair.statistics.estimates import Estimates, Side
from alphafair.statistics.gaps import gap_interval, pair_up
from alphafair.statistics.losses import (
    calibration_bins,
    calibration_intervals,
    cvar_change,
    cvar_interval,
    log_losses,
    observed_over_expected,
)
from alphafair.statistics.means import (
    NO_CHANGE,
    Estimate,
    Means,
    group_shares,
    means_by_group,
    overall_mean,
    row_weights,
)
from alphafair.statistics.ratios import ratios_to_best


def measure(
    sample: Sample,
    rates: Iterable[Rate] = STANDARD_RATES,
    *,
    decisions: Bools | None = None,
    scored: bool = True,
    **about: Any,
) -> Estimates:
    """Measure the sample's scores, leaving out whatever its rows cannot give.

    Parameters
    ----------
    decisions
        Those actually made, where they are not the scores above the threshold.
    scored
        False if there are only ``decisions``. The sample's scores are then not read.
    **about
        The fields of `Estimates` that describe the attribute. Groups are numbered unless named.
    """
    found = Estimates(**{"groups": tuple(map(str, range(sample.n_groups))), **about})
    labelled, (known, _) = sample.outcomes is not None, _in_groups(sample)
    rates = [rate for rate in rates if scored or rate.quantity != "score"]
    rates = [rate for rate in rates if labelled or not rate.needs_labels]
    found.ungrouped = len(sample.groups) - len(known.groups)
    found.add("rows", "before", np.bincount(known.groups, minlength=known.n_groups))
    # Free of the scores, so that the same groups are small before and after a repair.
    zeros = np.zeros(len(known.groups), dtype=bool)
    for rows, rate in {rate.counted_rows: rate for rate in rates}.items():
        sizes = means_by_group(known, zeros, rate.counted(known.outcomes)).size
        found.add(f"effective {rows}", "before", sizes)
    if labelled:
        found.add("positives", "before", _count(known, known.labels))
        found.add("base_rate", "before", means_by_group(known, known.labels))
        found.table["base_rate", "before", "all"] = _overall(sample, sample.labels)
    _add_side(found, "before", sample, rates, decisions, scored)
    if labelled and scored:
        _add_losses(found, "before", sample, log_losses(sample, sample.scores))
    return found


def compare(
    sample: Sample, before: Estimates, scores: Floats, price: float | None = None
) -> Estimates:
    """A copy of the sample's table, with the rows for repaired ``scores`` and for the change.

    Without a ``price``, the scores are taken for probabilities, and the threshold is the price.
    """
    found, repaired = deepcopy(before), replace(sample, scores=scores)
    found.price = price = sample.threshold if price is None else price
    found.moved = not np.array_equal(sample.scores, scores)
    old, new = sample.scores > sample.threshold, scores > sample.threshold

    def add_change(name: str, rises: Floats, widest: float = 1.0) -> None:
        change = _overall(sample, rises, (-widest, widest)) if found.moved else NO_CHANGE
        found.table[name, "change", "all"] = change

    _add_side(found, "after", repaired, before.rates, new, scored=True)
    for rate in before.rates:
        sides = found.means[rate, "before"], found.means[rate, "after"]
        found.paired[rate] = pair_up(sample, rate, scores, sides)
    found.add("raised", "change", _count(sample, new & ~old))
    found.add("lowered", "change", _count(sample, old & ~new))
    add_change("volume", new.astype(float) - old)
    if sample.outcomes is None:
        return found
    was_wrong, is_wrong = old != sample.labels, new != sample.labels
    costs, dearest = 2 * np.where(sample.labels, 1 - price, price), 2 * max(price, 1 - price)
    found.table["cost", "before", "all"] = _overall(sample, costs * was_wrong, (0.0, dearest))
    found.table["cost", "after", "all"] = _overall(sample, costs * is_wrong, (0.0, dearest))
    add_change("cost", costs * is_wrong - costs * was_wrong, dearest)
    tail = cvar_change(sample, scores, found.beta) if found.moved else NO_CHANGE
    found.table["cvar", "change", "all"] = tail
    add_change("error", is_wrong.astype(float) - was_wrong)
    losses = log_losses(sample, scores)
    _add_losses(found, "after", repaired, losses)
    rises = losses - log_losses(sample, sample.scores)
    widest = float(np.abs(rises).max(where=row_weights(sample) > 0, initial=1e-12))
    found.add("log_loss", "change", means_by_group(sample, rises, bounds=(-widest, widest)))
    add_change("log_loss", rises, widest)
    return found


def _add_side(
    found: Estimates,
    side: Side,
    sample: Sample,
    rates: Iterable[Rate],
    decisions: Bools | None,
    scored: bool,
) -> None:
    """The rates and their gaps, and each group against the reference group."""
    decided = sample.scores > sample.threshold if decisions is None else decisions
    known, rows = _in_groups(sample)
    for rate in rates:
        values: Floats | Bools = sample.scores
        if rate.quantity != "score":
            values = rate.values(decided, sample.outcomes, 0.5).astype(bool)
        means = means_by_group(known, values[rows], rate.counted(known.outcomes))
        found.add(rate, side, means)
        found.table[rate, side, "gap"] = gap_interval(means)
    found.add("selected", side, _count(known, decided[rows]))
    found.means["volume", side] = volume = overall_mean(sample, decided)
    found.table["volume", side, "all"] = volume.estimates()[0]
    if sample.outcomes is not None:
        found.table["error", side, "all"] = _overall(sample, decided != sample.labels)
    reference = _add_ratios(found, "impact_ratio", side, found.means[SELECTION, side])
    if scored:
        # The lower of two middle scores. The same rows lie above it as above their midpoint.
        median = np.quantile(sample.scores, 0.5, weights=sample.weights, method="inverted_cdf")
        found.add("scoring_rate", side, means_by_group(known, known.scores > median))
        _add_ratios(found, "scoring_ratio", side, found.means["scoring_rate", side])
        found.add("smd", side, _standardised(found, side, group_shares(known), reference))


def _add_ratios(found: Estimates, name: str, side: Side, means: Means) -> int:
    """Return the reference: the most favoured candidate, or group, that is not small."""
    groups = np.array(found.candidates or range(len(found.groups)))
    for preferred in (means.defined, ~found.small()):
        if preferred[groups].any():
            groups = groups[preferred[groups]]
    favourable = means.complement() if found.adverse else means
    found.references[name, side], ratios = ratios_to_best(favourable, groups)
    found.add(name, side, ratios)
    return found.references[name, side]


def _standardised(found: Estimates, side: Side, shares: Floats, reference: int) -> Floats:
    """Cohen's d against the reference group. It is NaN where neither group's scores vary."""
    scores, rows = found.means[MEAN_SCORE, side], found.values("effective rows")
    squares, both = shares * scores.variance, rows + rows[reference]
    with np.errstate(divide="ignore", invalid="ignore"):
        pooled = (squares + squares[reference]) / (shares + shares[reference]) * both / (both - 2)
        deviation = np.sqrt(np.where(pooled > 1e-20, pooled, np.nan))
    return np.asarray((scores.value - scores.value[reference]) / deviation)


def _add_losses(found: Estimates, side: Side, sample: Sample, losses: Floats) -> None:
    """The measures that need both labels and scores. ``losses`` has each row's log-loss."""
    known, rows = _in_groups(sample)
    by_group = means_by_group(known, losses[rows])
    found.add("log_loss", side, by_group.value)
    found.table["cvar", side, "all"] = cvar_interval(by_group, group_shares(known), found.beta)
    found.table["log_loss", side, "all"] = _overall(sample, losses, (0.0, float(losses.max())))
    area = auc(sample.labels, sample.scores, row_weights(sample))
    found.table["auc", side, "all"] = Estimate(area, area, area)
    excess = means_by_group(known, known.scores - known.labels, bounds=(-1.0, 1.0))
    found.means["excess", side], found.bins[side] = excess, calibration_bins(known)
    found.add("calibration", side, calibration_intervals(known, found.bins[side], excess))
    observed, expected = found.means["base_rate", "before"], found.means[MEAN_SCORE, side]
    found.add("observed_over_expected", side, observed_over_expected(observed, expected, excess))


def _overall(
    sample: Sample, values: Floats | Bools, bounds: tuple[float, float] = (0.0, 1.0)
) -> Estimate:
    return overall_mean(sample, values, bounds).estimates()[0]


def _count(sample: Sample, marked: Bools) -> Ints:
    return np.bincount(sample.groups.compress(marked), minlength=sample.n_groups)


def _in_groups(sample: Sample) -> tuple[Sample, Ints | slice]:
    """The rows whose group is known, and their positions. Only overall figures count the rest."""
    rows = slice(None) if sample.groups.min() >= 0 else np.flatnonzero(sample.groups >= 0)
    names = ("outcomes", "scores", "groups", "weights", "ids")
    arrays = {name: each[rows] for name in names if (each := getattr(sample, name)) is not None}
    return replace(sample, **arrays), rows
