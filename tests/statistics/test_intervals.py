from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from alphafair.core.sample import Sample
from alphafair.metrics import evaluate, row_losses
from alphafair.rates import MEAN_SCORE, SELECTION
from alphafair.statistics.gaps import (
    gap_change,
    gap_interval,
    lowest_ratio,
    pair_up,
    ratio_change,
    ratios_to,
    tukey_z,
)
from alphafair.statistics.losses import cvar_change, log_losses
from alphafair.statistics.means import Means, means_by_group
from alphafair.statistics.measure import compare, measure


def sample(labels, scores, groups, n_groups, weights=None, threshold=0.5):
    return Sample((), np.asarray(labels, dtype=bool), scores, groups, n_groups, weights, threshold)


def means(values, weights=None, ids=None):
    rows = Sample((), None, values, np.zeros(len(values), dtype=int), 1, weights, ids=ids)
    return means_by_group(rows, values)


def changes(rows, after):
    found = compare(rows, measure(rows), after)
    trends = {
        name: found.overall_trend(name) for name in ("volume", "cost", "cvar", "error", "log_loss")
    }
    trends |= {rate.name: found.trend(rate) for rate in found.paired}
    return trends | {"ratio": found.trend(SELECTION, "ratio")}


def rates(values, sizes):
    values = np.array(values, dtype=float)
    return Means(values, values * (1 - values), np.array(sizes, dtype=float))


def drawn(seed, rows=400, n_groups=4):
    random = np.random.default_rng(seed)
    groups = np.minimum(random.geometric(0.6, rows) - 1, n_groups - 1)
    before = random.uniform(0.02, 0.98, rows).round(1).clip(0.05, 0.95)
    after = before ** (1 + groups / 3)
    return random.random(rows) < before, groups, random.lognormal(size=rows), before, after


def figures(labels, groups, weights, before, after):
    trends = changes(sample(labels, before, groups, 4, weights), after).values()
    return np.concatenate([astuple(estimate) for trend in trends for estimate in trend])


@pytest.mark.parametrize(("hits", "size"), [(0, 3), (1, 3), (10, 10), (7, 100), (500, 1000)])
def test_a_rates_interval_lies_between_jeffreys_and_clopper_pearson(hits, size):
    found = rates([hits / size], [size]).estimates()[0]
    exact = stats.binomtest(hits, size).proportion_ci()
    low, high = stats.beta.ppf([0.025, 0.975], hits + 0.5, size - hits + 0.5)
    assert exact.low <= found.low <= low
    assert high <= found.high <= exact.high


def test_a_mean_of_many_scores_has_the_t_interval():
    scores = np.random.default_rng(0).beta(2, 5, 5_000)
    found = means(scores).estimates()[0]
    expected = stats.ttest_1samp(scores, 0).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected, abs=3e-4)


@pytest.mark.parametrize("sizes", [(3, 3), (7, 7), (5, 40), (12, 12), (10, 30)])
def test_exact_coverage_of_two_small_groups(sizes):
    counts = [np.arange(size + 1) for size in sizes]
    gaps = [
        [gap_interval(rates(np.divide((a, b), sizes), sizes)) for b in counts[1]] for a in counts[0]
    ]
    lows, highs = (
        np.array([[getattr(g, end) for g in row] for row in gaps]) for end in ("low", "high")
    )
    truths = np.linspace(0, 1, 51)
    firsts, seconds = (stats.binom.pmf(count, count[-1], truths[:, None]) for count in counts)
    true_gaps = np.abs(np.subtract.outer(truths, truths))[..., None, None]
    covered = (lows <= true_gaps) & (true_gaps <= highs)
    assert np.einsum("pa,qb,pqab->pq", firsts, seconds, covered).min() >= 0.945


def test_forty_equal_groups_seldom_show_a_gap():
    draws = np.random.default_rng(0).binomial(200, 0.4, (400, 40)) / 200
    shown = np.mean([gap_interval(rates(draw, [200] * 40)).low > 0 for draw in draws])
    assert 0.01 < shown < 0.06


def test_groups_far_from_both_ends_do_not_widen_the_interval():
    gap = gap_interval(rates([0.3, 0.5, 0.5, 0.5, 0.52, 0.48, 0.7], [5_000] * 7))
    margin = 1.96 * np.sqrt(2 * 0.21 / 5_000)
    assert (gap.low, gap.high) == pytest.approx((0.4 - margin, 0.4 + margin), abs=5e-4)


def test_a_tiny_group_widens_only_the_upper_end():
    two = gap_interval(rates([0.5, 0.8], [2_000, 2_000]))
    three = gap_interval(rates([0.5, 0.8, 1 / 3], [2_000, 2_000, 3]))
    assert three.low == pytest.approx(two.low, abs=0.01)
    assert three.high > 0.7
    assert three.clear == pytest.approx(0.3)


def test_effective_size_is_kishs_unless_the_heavy_rows_are_the_rare_ones():
    weights = np.r_[np.full(10, 9.0), np.ones(990)]
    kish = weights.sum() ** 2 / (weights**2).sum()
    assert means(np.arange(1_000) % 2.0, weights).size == pytest.approx(kish)
    assert means((weights > 1) * 1.0, weights).size < kish / 5


@settings(max_examples=15)
@given(st.integers(0, 10_000), st.sampled_from([None, 1e-200, 100.0, 1e200]))
def test_order_names_and_the_scale_of_weights_change_nothing(seed, scale):
    labels, groups, weights, before, after = drawn(seed, rows=60)
    weights = np.ones(60) if scale is None else weights
    random = np.random.default_rng(seed)
    order, renamed = random.permutation(60), random.permutation(4)
    moved = (labels, renamed[groups], weights * (scale or 1), before, after)
    np.testing.assert_allclose(
        figures(*(column[order] for column in moved)),
        figures(labels, groups, weights, before, after),
        atol=1e-7,
    )


def test_changes_are_the_differences_of_the_metrics():
    labels, groups, weights, before, after = drawn(1)
    old, new = (evaluate(labels, s, groups, 4, weights=weights) for s in (before, after))
    trends = changes(sample(labels, before, groups, 4, weights), after)
    for name in ("eoo", "sp", "selection_rate", "fpr", "cvar", "error", "log_loss"):
        change = trends[name].change
        assert change.low < change.value == pytest.approx(new[name] - old[name])
        assert change.value < change.high


def test_far_from_a_kink_paired_intervals_are_those_of_the_paired_t_test():
    random = np.random.default_rng(2)
    groups = np.arange(20_000) % 2
    before = np.where(groups, random.uniform(0.4, 0.6, 20_000), random.uniform(0, 0.2, 20_000))
    labels = random.random(20_000) < before
    after = np.where(groups, before - random.uniform(0, 0.3, 20_000), before)
    rows = sample(labels, before, groups, 2)

    found = gap_change(pair_up(rows, MEAN_SCORE, after))
    expected = stats.ttest_rel(after[1::2], before[1::2]).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected, abs=2e-4)

    found = cvar_change(rows, log_losses(rows, before), log_losses(rows, after))
    losses = [row_losses(labels, scores)[1::2] for scores in (after, before)]
    expected = stats.ttest_rel(*losses).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected, abs=1e-3)


def test_paired_intervals_hold_where_all_groups_tie():
    """Where the bootstrap fails: no gap before, and one group moved after."""
    random = np.random.default_rng(3)
    groups, covered = np.arange(3_600) % 12, []
    grid = np.linspace(0.1, 0.9, 4_001)
    loss_change = np.mean(row_losses(grid, grid**2) - row_losses(grid, grid)) / 12 / 0.1
    for _ in range(60):
        before = random.uniform(0.1, 0.9, 3_600)
        rows = sample(random.random(3_600) < before, before, groups, 12)
        after = np.where(groups == 0, before**2, before)
        gap = gap_change(pair_up(rows, SELECTION, after))
        tail = cvar_change(rows, log_losses(rows, before), log_losses(rows, after))
        truth = (0.5**0.5 - 0.5) / 0.8
        covered.append([gap.low <= truth <= gap.high, tail.low <= loss_change <= tail.high])
    assert (np.mean(covered, axis=0) >= 0.93).all()


@pytest.mark.parametrize(("n_groups", "confidence"), [(3, 0.95), (8, 0.99), (500, 0.95)])
def test_the_allowance_for_many_groups_is_the_studentized_range(n_groups, confidence):
    expected = stats.studentized_range.ppf(confidence, n_groups, np.inf) / np.sqrt(2)
    assert tukey_z(n_groups, confidence) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("confidence", [0.95, 0.9875])
def test_a_ratio_of_many_rows_has_the_interval_of_a_relative_risk(confidence):
    found = rates([0.5, 0.3], [9_000, 4_000]).at(confidence)
    risk = stats.contingency.relative_risk(1_200, 4_000, 4_500, 9_000)
    for ratio in (ratios_to(found, 0)[1], lowest_ratio(found)):
        expected = (0.6, *risk.confidence_interval(confidence))
        assert (ratio.value, ratio.low, ratio.high) == pytest.approx(expected, abs=1.5e-3)


def test_ratios_where_a_rate_is_zero():
    assert astuple(lowest_ratio(rates([0, 0], [50, 50]))) == (1, 0, 1, 1)
    none = lowest_ratio(rates([0, 0.5], [50, 50]))
    assert none.value == none.low == none.clear == 0 < none.high < 0.2
    assert not ratios_to(rates([0, 0.5], [50, 50]), 0)[1].defined


def test_the_lowest_ratio_and_its_change_are_covered():
    random, covered = np.random.default_rng(4), []
    for _ in range(200):
        n_groups = random.integers(2, 6)
        groups = np.repeat(np.arange(n_groups), random.choice([15, 100, 1_000], n_groups))
        noise = random.choice([0, 0.3], (2, 1)) * random.standard_normal((2, n_groups))
        old, new = np.clip(random.uniform(0.05, 0.7) * np.exp(noise), 0.01, 0.95)
        draws = random.random(len(groups))
        before, after = ((draws < truth[groups]) * 1.0 for truth in (old, new))
        paired = pair_up(Sample((), None, before, groups, n_groups), SELECTION, after)
        level, change = lowest_ratio(paired.before), ratio_change(paired)
        was, now = old.min() / old.max(), new.min() / new.max()
        covered.append([level.low <= was <= level.high, change.low <= now - was <= change.high])
    assert (np.mean(covered, axis=0) >= 0.94).all()


def test_copies_of_a_person_add_no_evidence():
    labels, groups, _, before, after = drawn(5)
    copies = np.repeat(np.arange(400), 7)
    copied = replace(sample(labels[copies], before[copies], groups[copies], 4), ids=copies)
    once = changes(sample(labels, before, groups, 4), after)
    for name, trend in changes(copied, after[copies]).items():
        np.testing.assert_allclose(astuple(trend.change), astuple(once[name].change), atol=1e-6)


def test_intervals_hold_where_a_persons_rows_are_alike_but_not_equal():
    random, ids = np.random.default_rng(6), np.repeat(np.arange(40), 10)
    draws = [(random.random(400) < random.beta(1, 1, 40)[ids]) * 1.0 for _ in range(300)]

    def coverage(ids):
        found = [means(values, ids=ids).estimates()[0] for values in draws]
        return np.mean([each.low <= 0.5 <= each.high for each in found])

    assert coverage(None) < 0.8
    assert 0.94 <= coverage(ids) < 0.99


def test_a_measures_own_row_weights_act_as_the_samples_do():
    labels, groups, weights, scores, _ = drawn(7)
    own = means_by_group(sample(labels, scores, groups, 4), scores, weights * labels)
    weighted = means_by_group(sample(labels, scores, groups, 4, weights), scores, labels)
    first = labels & (groups == 0)
    assert own.value[0] == pytest.approx(np.average(scores[first], weights=weights[first]))
    np.testing.assert_allclose([own.value, own.size], [weighted.value, weighted.size])
