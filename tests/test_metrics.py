import numpy as np
import pytest
from fairlearn import metrics as fair
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import rel_entr
from sklearn import metrics as sk
from synthetic import make_rows

from alphafair.metrics import RunningMetrics, cvar, evaluate
from alphafair.rates import Rate


@settings(max_examples=6)
@given(st.integers(0, 10**6), st.booleans(), st.floats(0.3, 0.7))
def test_metrics_equal_scikit_learn_and_fairlearn(seed, weighted, threshold):
    rows = make_rows(seed, n=300, n_groups=3)
    y, scores, reference = 1 * rows.labels, rows.scores.round(1), rows.scores
    weights = np.random.default_rng(seed).uniform(1, 5, 300) if weighted else np.ones(300)
    found = evaluate(
        y,
        scores,
        rows.groups,
        3,
        reference=reference,
        threshold=threshold,
        weights=weights if weighted else None,
        rates=[Rate("wrong", "error rate", "mistake")],
    )
    decisions, by = 1 * (scores > threshold), {"sample_weight": weights}
    by_group = by | {"sensitive_features": rows.groups}
    means = fair.MetricFrame(
        metrics=fair.mean_prediction,
        y_true=y,
        y_pred=scores,
        sensitive_features=rows.groups,
        sample_params=by,
    )
    kept = np.clip(scores, 2**-52, 1 - 2**-52)
    inner = scores[(scores > 0) & (scores < 1)]
    half_a_step_inward = np.clip(scores, inner.min() / 2, (1 + inner.max()) / 2)
    del found["cvar"], found["calibration"]
    members = [rows.groups == group for group in range(3)]
    errors = [np.average((y != decisions)[at], weights=weights[at]) for at in members]
    positives = [np.average(scores[at], weights=(weights * y)[at]) for at in members]
    assert found == pytest.approx(
        {
            "eoo": fair.true_positive_rate_difference(y, decisions, **by_group),
            "fpr": fair.false_positive_rate_difference(y, decisions, **by_group),
            "selection_rate": fair.demographic_parity_difference(y, decisions, **by_group),
            "equalized_odds": fair.equalized_odds_difference(y, decisions, **by_group),
            "impact_ratio": fair.demographic_parity_ratio(y, decisions, **by_group),
            "wrong": np.ptp(errors),
            "eoo_score": np.ptp(positives),
            "sp": means.difference(),
            "md": sk.mean_absolute_error(y, scores, **by),
            "error": sk.zero_one_loss(y, decisions, **by),
            "log_loss": sk.log_loss(y, half_a_step_inward, **by),
            "auc": sk.roc_auc_score(y, scores, **by),
            "kl": np.average(
                rel_entr(reference, kept) + rel_entr(1 - reference, 1 - kept), weights=weights
            ),
        }
    )


@given(st.lists(st.tuples(st.floats(0, 3), st.integers(1, 50)), min_size=1), st.floats(0, 0.99))
def test_cvar_is_the_minimum_over_rho(groups, beta):
    losses, sizes = np.array(groups).T
    shares = sizes / sizes.sum()
    least = min(rho + shares @ np.maximum(losses - rho, 0) / (1 - beta) for rho in losses)
    assert cvar(losses, shares, beta) == pytest.approx(least, abs=1e-9)


def test_an_update_equals_a_fresh_evaluation():
    rows, random = make_rows(n=500), np.random.default_rng(0)
    options = {"reference": rows.scores, "weights": random.uniform(1, 3, 500)}
    running, scores = RunningMetrics(rows.labels, rows.groups, 2, **options), rows.scores.copy()
    assert running.update(None, scores)["kl"] == 0
    for size in (100, 0, 300):
        changed = random.choice(500, size, replace=False)
        scores[changed] = random.random(size)
        fresh = evaluate(rows.labels, scores, rows.groups, 2, **options)
        assert running.update(changed, scores) == pytest.approx(fresh)


def test_randomised_rules_are_scored_in_expectation_and_undefined_values_are_nan():
    labels, groups = np.array([1, 0, 1, 0]), np.array([0, 0, 1, 1])
    found = evaluate(labels, np.array([0.9, 0.2, 0.6, 0.1]), groups, 3, randomised=True)
    assert (found["eoo"], found["error"]) == pytest.approx((0.3, 0.2))
    assert np.isnan([found["cvar"], found["log_loss"], found["kl"]]).all()
    assert np.isnan(evaluate(np.array([1, 1, 0, 0]), np.full(4, 0.7), groups, 2)["eoo"])


def test_calibration_is_the_worst_groups_distance_from_its_outcomes():
    labels, groups = np.array([1, 0, 0, 0, 1, 1, 0]), np.array([0, 0, 0, 0, 1, 1, 1])
    scores = np.array([0.25, 0.25, 0.25, 0.25, 1.0, 0.92, 0.31])
    assert evaluate(labels, scores, groups, 3)["calibration"] == pytest.approx((0.08 + 0.31) / 3)
