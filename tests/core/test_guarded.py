import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.metrics import log_loss
from synthetic import fit, make_rows, naive_gap, output, stages

from alphafair.core.guarded.newton import MIN_SLOPE, RIDGE, Regression, fit_line
from alphafair.core.guarded.windows import MeanCurve, mean_lines, rate_curve, rate_shifts

GAPS = ["eoo", "sp", "selection_rate", "fpr"]
seeds = st.integers(0, 10**6)


@given(seeds, st.floats(-2, 3), st.sampled_from([1, 10]))
def test_a_leaf_agrees_with_a_general_solver(seed, true_slope, spread):
    random = np.random.default_rng(seed)
    logits = spread * random.normal(size=300)
    labels = random.random(300) < expit(true_slope * logits + 1)
    weights, parent = random.uniform(0.1, 1, 300), np.array([1.2, -0.3])
    ridge = RIDGE * np.sum(weights**2) / weights.sum()

    def objective(line):
        u = line[0] * logits + line[1]
        return weights @ (np.logaddexp(0, u) - labels * u) + ridge / 2 * np.sum(
            (line - parent) ** 2
        )

    best = minimize(objective, parent, bounds=[(MIN_SLOPE, None), (None, None)], tol=1e-13)
    line, fall = fit_line(Regression(logits, labels, weights), parent)
    assert line == pytest.approx(best.x, abs=1e-4)
    assert fall == pytest.approx(objective(parent) - best.fun, abs=1e-5)


@settings(max_examples=15)
@given(seeds, st.integers(2, 3), st.floats(0.1, 0.3), st.floats(0.3, 0.7))
def test_rate_offsets_are_the_cheapest_of_all_thresholds(seed, n_groups, tolerance, threshold):
    random = np.random.default_rng(seed)
    logits = [random.normal(group - 1, 1, 14) for group in range(n_groups)]
    counted = np.arange(14) < 11

    def outcome(shifts):
        chosen = [expit(u + shift) > threshold for u, shift in zip(logits, shifts, strict=True)]
        cost = sum((threshold - expit(u[c])).sum() for u, c in zip(logits, chosen, strict=True))
        return np.ptp([c[counted].mean() for c in chosen]), cost

    options = [logit(threshold) - np.r_[u - 1e-9, 99] for u in logits]
    outcomes = map(outcome, itertools.product(*options))
    curves = [rate_curve(u, counted, None, threshold) for u in logits]
    gap, cost = outcome(rate_shifts(curves, tolerance, 14 * n_groups))
    assert gap <= tolerance + 1e-12
    assert cost == pytest.approx(min(c for g, c in outcomes if g <= tolerance))


@settings(max_examples=15)
@given(seeds, st.integers(2, 4), st.sampled_from([0.001, 0.02, 0.1]))
def test_mean_lines_cost_about_what_a_general_solver_finds(seed, n_groups, tolerance):
    random = np.random.default_rng(seed)
    logits = [random.normal(group - 1, 1, 20 * (group + 1)) for group in range(n_groups)]
    before = np.concatenate(logits)

    def moved(x):
        return [x[2 * group] * u + x[2 * group + 1] for group, u in enumerate(logits)]

    def loss(x):
        after = np.concatenate(moved(x))
        return np.mean(np.logaddexp(0, after) - expit(before) * after)

    def slack(x):
        above = np.array([expit(u).mean() for u in moved(x)]) - x[-1]
        return np.r_[above, tolerance - above]

    start, constraint = [1, 0] * n_groups + [0.5], {"type": "ineq", "fun": slack}
    best = minimize(loss, start, constraints=constraint, tol=1e-10)
    found = mean_lines([MeanCurve(u, None, None) for u in logits], tolerance).ravel()
    assert np.ptp([expit(u).mean() for u in moved(found)]) <= tolerance
    assert loss(found) == pytest.approx(best.fun, abs=5e-4)  # slopes come from a grid


@pytest.mark.parametrize("criterion", GAPS)
@settings(max_examples=7)
@given(
    seed=seeds,
    n_groups=st.integers(2, 5),
    tolerance=st.floats(0.01, 0.1),
    threshold=st.floats(0.2, 0.8),
    weighted=st.booleans(),
)
def test_every_iteration_meets_the_tolerance(
    criterion, seed, n_groups, tolerance, threshold, weighted
):
    rows = make_rows(seed, n=600 * n_groups, n_groups=n_groups)
    weights = np.random.default_rng(seed).uniform(1, 2, len(rows.labels)) if weighted else None
    fitted = fit(
        rows, criterion, weights=weights, tolerance=tolerance, threshold=threshold, iterations=5
    )
    gaps = [naive_gap(criterion, rows, s, threshold, weights) for s in stages(fitted, rows)[1:]]
    assert max(gaps) <= tolerance + 1e-12
    assert fitted.wrapper.fitted.gap == pytest.approx(gaps[-1])
    assert fitted.wrapper.fitted.tolerance_met
    assert fitted.steps[0].kind == "offsets"


@settings(max_examples=24)
@given(seeds, st.sampled_from(GAPS), st.integers(20, 400), st.sampled_from([1, 2, 9, 1000]))
def test_with_ties_and_few_rows_the_tolerance_is_met_or_reported(seed, criterion, n, levels):
    rows = make_rows(seed, n=n, n_groups=3)
    rows = rows.but(scores=np.round(rows.scores * levels) / levels)
    fitted = fit(rows, criterion)
    record, fair = fitted.wrapper.fitted, output(fitted, rows)
    gap = naive_gap(criterion, rows, fair)
    assert ((fair >= 0) & (fair <= 1)).all()
    assert record.gap == pytest.approx(gap)
    assert record.tolerance_met == (gap <= 0.02 + 1e-9)
    assert record.tolerance_met or record.notes


def test_hard_decisions_are_not_repaired_by_selecting_everybody():
    rows = make_rows(blind=0, bias=2)
    rows = rows.but(scores=1.0 * (rows.scores > 0.5))
    fitted = fit(rows, "eoo")
    assert ((output(fitted, rows) > 0.5) == rows.scores).all()
    assert "unreachable" in fitted.wrapper.fitted.notes[0]


def test_where_positives_are_rare_selecting_nobody_is_no_repair():
    rows, random = make_rows(n=40_000), np.random.default_rng(1)
    labels = random.random(40_000) < 0.02
    flagged = random.random(40_000) < np.where(labels, 0.6 + 0.2 * rows.groups, 0.002)
    rows = rows.but(labels=labels, scores=np.where(flagged, 0.85, 0.006))
    fitted = fit(rows, "eoo", iterations=1)
    assert ((output(fitted, rows) > 0.5) == flagged).all()
    assert not fitted.wrapper.fitted.tolerance_met


def test_a_split_of_tied_scores_does_not_put_the_tolerance_out_of_reach():
    rows, random = make_rows(n=6000), np.random.default_rng(1)
    scores, marked = random.choice([0.2, 0.8], 6000), random.random(6000) < 0.3
    labels = random.random(6000) < np.where(marked & (rows.groups == 1), 0.95, scores)
    rows = rows.but(features=rows.features[[]].assign(marked=marked), labels=labels, scores=scores)
    fitted = fit(rows, "selection_rate", tolerance=0.05)
    assert naive_gap("selection_rate", rows, output(fitted, rows)) <= 0.05
    assert (stages(fitted, rows)[-1] == output(fitted, rows)).all()


def test_flat_scores_keep_their_slope():
    rows = make_rows(blind=0, bias=3)
    rows = rows.but(scores=expit(logit(rows.scores) / 100))
    tree = fit(rows, "sp", tolerance=0.001, iterations=1).wrapper.trees[0]
    assert tree.alpha.tolist() == [1, 1]
    assert tree.offset[0] > 0 > tree.offset[1]


@pytest.mark.parametrize("sharpness", [0.01, 8])
def test_a_proxy_meets_the_tolerance_on_flat_and_on_sharp_scores(sharpness):
    rows = make_rows(bias=3)
    rows = rows.but(scores=expit(sharpness * logit(rows.scores)))
    rows.features["hint"] = rows.groups
    fair = output(fit(rows, "selection_rate", proxy=True, iterations=1), rows)
    assert naive_gap("selection_rate", rows, fair) <= 0.02
    assert 0.2 < np.mean(fair > 0.5) < 0.8


def test_a_tiny_group_and_one_without_positives_do_not_stop_the_others():
    rows = make_rows(bias=2)
    groups = rows.groups.copy()
    groups[np.flatnonzero(rows.labels & (rows.scores < 0.3))[:3]] = 2
    groups[np.flatnonzero(~rows.labels)[:20]] = 3
    rows = rows.but(groups=groups)
    fitted = fit(rows, "eoo")
    fair, large = output(fitted, rows), np.flatnonzero(groups < 2)
    assert naive_gap("eoo", rows.take(large), fair[large]) <= 0.02
    assert (fair[groups >= 2] == rows.scores[groups >= 2]).all()
    undefined, small = fitted.wrapper.fitted.notes
    assert "group = 3" in undefined
    assert "group = 2" in small


@pytest.mark.parametrize("criterion", ["cvar", *GAPS])
@settings(max_examples=3)
@given(seed=seeds, proxy=st.booleans())
def test_scaling_renaming_and_shuffling_change_nothing(criterion, seed, proxy):
    random = np.random.default_rng(seed)
    rows, weights = make_rows(seed, n=1500, n_groups=3), random.uniform(0.5, 3, 1500)
    rows.features["hint"] = (rows.groups + random.normal(0, 0.4, 1500)).round(2)
    order = random.permutation(1500)
    other = rows.but(groups=np.array([2, 0, 1])[rows.groups]).take(order)
    first = fit(rows, criterion, weights=weights, proxy=proxy, iterations=5)
    second = fit(other, criterion, weights=weights[order] * 137.1, proxy=proxy, iterations=5)
    assert output(second, other) == pytest.approx(output(first, rows)[order], abs=1e-6)


@settings(max_examples=10)
@given(seeds)
def test_order_within_a_leaf_is_kept_even_where_scores_point_the_wrong_way(seed):
    rows = make_rows(seed)
    rows = rows.but(scores=np.where(rows.features.job == "smith", 1 - rows.scores, rows.scores))
    rows = rows.take(np.argsort(rows.scores))
    wrapper = fit(rows, "eoo").wrapper
    leaves, fair = wrapper.leaves(rows.features, rows.groups)[:, 0], output(wrapper, rows)
    assert all((np.diff(fair[leaves == leaf]) > 0).all() for leaf in set(leaves))


def test_a_calibrated_fair_black_box_is_left_almost_unchanged():
    changed, moved = [], []
    for seed in range(40):
        rows = make_rows(seed, n=4000, bias=0, blind=0)
        changed.append(fit(rows).wrapper.changed)
        moved.append(np.abs(output(fit(rows, "eoo"), rows) - rows.scores).mean())
    assert np.mean(changed) <= 0.1
    assert np.mean(moved) < 0.005


def test_noise_is_not_mistaken_for_signal_under_uneven_weights():
    weights = np.random.default_rng(0).lognormal(size=3000)
    fits = (fit(make_rows(seed, 3000, bias=0, blind=0), weights=weights) for seed in range(40))
    assert np.mean([fitted.wrapper.changed for fitted in fits]) <= 0.15


def test_the_tree_wins_back_what_the_black_box_missed_on_new_rows():
    fitted, new = fit(make_rows(n=8000), "eoo"), make_rows(seed=1, n=20_000)
    scores = stages(fitted, new)
    assert log_loss(new.labels, scores[-1]) < log_loss(new.labels, scores[0]) - 0.05
    assert naive_gap("eoo", new, scores[-1]) < 0.05 < naive_gap("eoo", new, scores[0])


def test_a_large_gain_does_not_wait_behind_a_small_refit():
    # Group 1 is nearly calibrated as a whole, yet has by far the best split.
    weak, strong = make_rows(n=20_000, bias=0, blind=0.4), make_rows(n=20_000, bias=0, blind=0)
    side = np.where(strong.features.income > 0, 1, -1)
    truth = np.clip(strong.scores + 0.7 * side * np.minimum(strong.scores, 1 - strong.scores), 0, 1)
    labels = np.random.default_rng(1).random(20_000) < expit(logit(truth) + 0.15)
    rows = weak.but(labels=np.where(weak.groups == 1, labels, weak.labels))
    assert fit(rows, "eoo", iterations=2).steps[1][:2] == ("split", 1)


def test_cvar_grows_only_the_worst_groups():
    rows = make_rows(n=6000, n_groups=2)
    easy = rows.groups == 1
    rows = rows.but(scores=np.where(easy, np.where(rows.labels, 0.8, 0.2), rows.scores))
    assert {step.group for step in fit(rows).steps} == {0}


@pytest.mark.parametrize("criterion", GAPS)
@pytest.mark.parametrize("n_groups", [2, 4])
def test_proxy_groups_meet_the_tolerance_between_the_true_ones(criterion, n_groups):
    rows = make_rows(n=6000, n_groups=n_groups, bias=1.5)
    rows.features["hint"] = rows.groups + np.random.default_rng(1).normal(0, 0.4, 6000)
    wrapper = fit(rows, criterion, proxy=True, iterations=4).wrapper
    fair = wrapper.transform(rows.features, rows.scores, None)
    assert naive_gap(criterion, rows, fair) <= 0.02 < naive_gap(criterion, rows, rows.scores)
    assert 0.2 < np.mean(fair > 0.5) < 0.8


def test_large_leaves_grow_as_they_would_with_every_histogram_taken_anew(monkeypatch):
    rows = make_rows(n=120_000)
    quick = output(fit(rows, "eoo", iterations=8, staged=False), rows)
    monkeypatch.setattr("alphafair.core.guarded.grower._LARGE_LEAF", 10**9)
    monkeypatch.setattr("alphafair.core.guarded.newton._LOGIT_BINS", 10**9)
    exact = output(fit(rows, "eoo", iterations=8, staged=False), rows)
    assert log_loss(rows.labels, quick) == pytest.approx(log_loss(rows.labels, exact), abs=1e-3)


def test_fifty_groups():
    rows = make_rows(n=30_000, n_groups=50)
    assert naive_gap("eoo", rows, output(fit(rows, "eoo", iterations=3), rows)) <= 0.02
