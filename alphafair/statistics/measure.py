"""Fill the table of estimates: from a sample's own scores, and then from repaired ones."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from alphafair.arrays import Bools, Floats, Ints
from alphafair.core.sample import FEWEST_PEOPLE, Sample
from alphafair.metrics import auc
from alphafair.rates import MEAN_SCORE, SELECTION, STANDARD_RATES, Rate
from alphafair.statistics.estimates import NON_SCORING, SCORING, Estimates, Side, own
from alphafair.statistics.gaps import (
    gap_interval,
    pair_up,
    ratios_to,
    ratios_to_best,
)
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
    UNDEFINED,
    Estimate,
    Means,
    group_shares,
    means_by_group,
    overall_mean,
    row_weights,
)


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
    (seen, _), (known, _) = sample.with_outcomes(), _in_groups(sample)
    rates = [rate for rate in rates if scored or rate.quantity != "score"]
    rates = [rate for rate in rates if seen.outcomes is not None or not rate.needs_labels]
    found.ungrouped = len(sample.groups) - len(known.groups)
    found.without_outcome = 0 if sample.known is None else int((~sample.known).sum())
    found.estimators = tuple(sample.chances.estimators) if sample.chances else ()
    found.add("rows", "before", _count(known))
    found.withheld = _too_few_to_show(known, found.counts())
    # Free of the scores, so that the same groups are small before and after a repair.
    zeros = np.zeros(len(known.groups), dtype=bool)
    for rows, rate in {rate.counted_rows: rate for rate in rates}.items():
        sizes = means_by_group(known, zeros, known.counted(rate)).size
        found.add(f"effective {rows}", "before", sizes)
    if seen.outcomes is not None:
        positive = np.asarray(known.outcomes)
        found.add("positives", "before", _count(known, positive))
        found.add("base_rate", "before", means_by_group(known, positive, known.known))
        found.table["base_rate", "before", "all"] = _overall(seen, seen.labels)
    with ThreadPoolExecutor(1) as thread:  # the two fill different rows of the table
        side = thread.submit(_add_side, found, "before", sample, rates, decisions, scored)
        if seen.outcomes is not None and scored:
            _add_losses(found, "before", seen, log_losses(seen, seen.scores))
        side.result()
    return found


def compare(sample: Sample, before: Estimates, scores: Floats) -> Estimates:
    """A copy of the sample's table, with the rows for repaired ``scores`` and for the change."""
    found = deepcopy(replace(before, adjusted=None))
    found.moved = not np.array_equal(sample.scores, scores)
    with ThreadPoolExecutor(1) as thread:  # the two fill different rows of the table
        rates = thread.submit(_compare_rates, found, sample, scores, before.rates)
        seen, rows = sample.with_outcomes()
        if seen.outcomes is not None:
            _compare_outcomes(found, seen, scores[rows])
        rates.result()
    return found


def _compare_rates(found: Estimates, sample: Sample, scores: Floats, rates: list[Rate]) -> None:
    old, new = sample.scores > sample.threshold, scores > sample.threshold
    _add_side(found, "after", replace(sample, scores=scores), rates, new, scored=True)
    for rate in rates:
        sides = found.means[rate, "before"], found.means[rate, "after"]
        found.paired[rate] = pair_up(sample, rate, scores, sides)
    found.add("raised", "change", _count(sample, new & ~old))
    found.add("lowered", "change", _count(sample, old & ~new))
    _add_change(found, sample, "volume", new.astype(float) - old)


def _compare_outcomes(found: Estimates, sample: Sample, scores: Floats) -> None:
    old, new = sample.scores > sample.threshold, scores > sample.threshold
    for name, turned in {"raised": new & ~old, "lowered": old & ~new}.items():
        counts, positives = _count(sample, turned), _count(sample, turned & sample.labels)
        shown = np.where((counts < FEWEST_PEOPLE) | bool(found.estimators), np.nan, counts)
        found.add(f"{name}_base_rate", "change", positives / shown)
    more_errors = (new != sample.labels).astype(float) - (old != sample.labels)
    costs, dearest = _error_costs(sample, found.price)
    _add_change(found, sample, "error", more_errors)
    _add_change(found, sample, "cost", costs * more_errors, dearest)
    earlier, losses = log_losses(sample, sample.scores), log_losses(sample, scores)
    _add_losses(found, "after", replace(sample, scores=scores), losses)
    rises = losses - earlier
    widest = float(np.abs(rises).max(where=row_weights(sample) > 0, initial=1e-12))
    if not found.estimators:
        tail = cvar_change(sample, earlier, losses, found.beta) if found.moved else NO_CHANGE
        found.table["cvar", "change", "all"] = tail
        found.add("log_loss", "change", means_by_group(sample, rises, bounds=(-widest, widest)))
    _add_change(found, sample, "log_loss", rises, widest)


def _add_change(
    found: Estimates, sample: Sample, name: str, rises: Floats, most: float = 1.0
) -> None:
    change = _overall(sample, rises, (-most, most)) if found.moved else NO_CHANGE
    found.table[name, "change", "all"] = change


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
        means = means_by_group(known, values[rows], known.counted(rate))
        found.add(rate, side, means)
        found.table[rate, side, "gap"] = gap_interval(found.means[rate, side])
    found.add("selected", side, _count(known, decided[rows]))
    found.means["volume", side] = volume = overall_mean(sample, decided)
    found.table["volume", side, "all"] = volume.estimates()[0]
    seen, rows = sample.with_outcomes()
    if seen.outcomes is not None:
        wrong, (costs, dearest) = decided[rows] != seen.labels, _error_costs(seen, found.price)
        found.table["error", side, "all"] = _overall(seen, wrong)
        found.table["cost", side, "all"] = _overall(seen, costs * wrong, (0.0, dearest))
    reference = _add_ratios(found, "impact_ratio", side, found.means[SELECTION, side])
    if scored:
        median = found.median if side == "before" else None
        if median is None:
            median = median_score(sample.scores, sample.weights)
        found.table["median", side, "all"] = Estimate(*[median] * 3)
        found.add(SCORING, side, means_by_group(known, known.scores > median))
        found.add(NON_SCORING, side, found.means[SCORING, side].complement())
        _add_ratios(found, "scoring_ratio", side, found.means[SCORING, side])
        found.add("smd", side, _standardised(found, side, group_shares(known), reference))


def median_score(scores: Floats, weights: Floats | None) -> float:
    """The lower of two middle scores. The same rows lie above it as above their midpoint."""
    return float(np.quantile(scores, 0.5, weights=weights, method="inverted_cdf"))


def _add_ratios(found: Estimates, name: str, side: Side, means: Means) -> int:
    """Return the reference: the most favoured candidate, or group, that is large enough."""
    groups = np.array(found.candidates or range(len(found.groups)))
    for preferred in (means.defined, found.sizeable()):
        if preferred[groups].any():
            groups = groups[preferred[groups]]
    favourable = means.complement() if found.adverse else means
    found.references[name, side], ratios = ratios_to_best(favourable, groups)
    found.add(name, side, ratios)
    reference = found.references[name, side]
    for estimator, part in zip(found.estimators, favourable.estimators, strict=True):
        for group, ratio in enumerate(ratios_to(part, reference)):
            shown = ratio if ratios[group].defined else UNDEFINED
            found.table[own(estimator, name), side, group] = shown
    return reference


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
    found.table["log_loss", side, "all"] = _overall(sample, losses, (0.0, float(losses.max())))
    area = auc(sample.labels, sample.scores, sample.weights)
    found.table["auc", side, "all"] = Estimate(area, area, area)
    if found.estimators:
        return
    known, rows = _in_groups(sample)
    by_group = means_by_group(known, losses[rows])
    found.add("log_loss", side, by_group.value)
    found.table["cvar", side, "all"] = cvar_interval(by_group, group_shares(known), found.beta)
    excess = means_by_group(known, known.scores - known.labels, bounds=(-1.0, 1.0))
    found.means["excess", side], found.bins[side] = excess, calibration_bins(known)
    found.add("calibration", side, calibration_intervals(known, found.bins[side], excess))
    observed, expected = found.means["base_rate", "before"], means_by_group(known, known.scores)
    found.add("observed_over_expected", side, observed_over_expected(observed, expected, excess))


def _too_few_to_show(known: Sample, rows: Ints) -> tuple[int, ...]:
    people = rows
    if known.ids is not None and not known.chances:
        pairs = np.unique(known.ids.astype(np.int64) * known.n_groups + known.groups)
        people = np.bincount(pairs % known.n_groups, minlength=known.n_groups)
    return tuple(np.flatnonzero((people > 0) & (people < FEWEST_PEOPLE)).tolist())


def _error_costs(sample: Sample, price: float) -> tuple[Floats, float]:
    """What a wrong decision costs for each row, and the most that it can cost."""
    return 2 * np.where(sample.labels, 1 - price, price), 2 * max(price, 1 - price)


def _overall(
    sample: Sample, values: Floats | Bools, bounds: tuple[float, float] = (0.0, 1.0)
) -> Estimate:
    return overall_mean(sample, values, bounds).estimates()[0]


def _count(sample: Sample, marked: Bools | None = None) -> Ints:
    if sample.chances:
        return sample.chances.rows if marked is None else sample.chances.count(marked)
    groups = sample.groups if marked is None else sample.groups.compress(marked)
    return np.bincount(groups, minlength=sample.n_groups)


def _in_groups(sample: Sample) -> tuple[Sample, Ints | slice]:
    """The rows whose group is known, and their positions. Only overall figures count the rest."""
    rows = slice(None) if sample.groups.min() >= 0 else np.flatnonzero(sample.groups >= 0)
    return sample.take(rows), rows
