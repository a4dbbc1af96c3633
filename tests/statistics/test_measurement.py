import numpy as np
import pytest
from fairlearn import metrics as fair
from sklearn.calibration import calibration_curve
from sklearn.metrics import log_loss

from alphafair.core.sample import Sample
from alphafair.metrics import evaluate
from alphafair.rates import FALSE_POSITIVE, MEAN_SCORE, SELECTION, TRUE_POSITIVE
from alphafair.statistics.measure import measure

RANDOM = np.random.default_rng(0)
GROUPS = RANDOM.choice(3, 900, p=[0.7, 0.2, 0.1])
SCORES = RANDOM.beta(1 + GROUPS, 2)
LABELS = RANDOM.random(900) < SCORES**1.3
WEIGHTS = RANDOM.integers(1, 11, 900).astype(float)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_group_figures_are_fairlearns(weights):
    audit = measure(Sample((), LABELS, SCORES, GROUPS, 3, weights, 0.4))

    def frame(metric, output):
        return fair.MetricFrame(
            metrics=metric,
            y_true=LABELS,
            y_pred=output,
            sensitive_features=GROUPS,
            sample_params=None if weights is None else {"sample_weight": weights},
        )

    decisions = (SCORES > 0.4).astype(int)
    for name, expected in {
        TRUE_POSITIVE: frame(fair.true_positive_rate, decisions),
        FALSE_POSITIVE: frame(fair.false_positive_rate, decisions),
        SELECTION: frame(fair.selection_rate, decisions),
        MEAN_SCORE: frame(fair.mean_prediction, SCORES),
    }.items():
        np.testing.assert_allclose(audit.values(name), expected.by_group)
        assert audit.gap(name).value == pytest.approx(expected.difference())
    np.testing.assert_allclose(audit.values("log_loss"), frame(log_loss, SCORES).by_group)
    np.testing.assert_allclose(
        audit.values("base_rate"), frame(fair.selection_rate, LABELS).by_group
    )


def test_calibration_is_scikit_learns():
    found = measure(Sample((), LABELS, SCORES, GROUPS, 3))
    outcomes, scores = calibration_curve(
        LABELS[GROUPS == 1], SCORES[GROUPS == 1], n_bins=10, strategy="uniform"
    )
    mean_scores, mean_outcomes, _, rows = found.bins["before"][:, 1]
    np.testing.assert_allclose(mean_outcomes[rows > 0], outcomes)
    np.testing.assert_allclose(mean_scores[rows > 0], scores)
    distance = np.average(np.abs(outcomes - scores), weights=rows[rows > 0])
    assert found.values("calibration")[1] == pytest.approx(distance)


def test_a_weight_of_ten_gives_the_rates_and_losses_of_ten_copies():
    copies = np.repeat(np.arange(900), WEIGHTS.astype(int))
    weighted = measure(Sample((), LABELS, SCORES, GROUPS, 3, WEIGHTS))
    copied = measure(Sample((), LABELS[copies], SCORES[copies], GROUPS[copies], 3))
    np.testing.assert_allclose(weighted.values("log_loss"), copied.values("log_loss"))
    np.testing.assert_allclose(weighted.values("calibration"), copied.values("calibration"))
    for name in weighted.rates:
        np.testing.assert_allclose(weighted.values(name), copied.values(name))
        # Copies pass for more evidence, and weights do not.
        assert weighted.gap(name).high > copied.gap(name).high


def test_an_audit_and_a_run_agree_on_deciles_that_reach_0_and_1():
    deciles = (SCORES.round(1).astype(np.float32)).astype(float)
    assert {0, 1} <= set(deciles)
    audit, run = (
        measure(Sample((), LABELS, deciles, GROUPS, 3)),
        evaluate(LABELS, deciles, GROUPS, 3),
    )
    assert run["log_loss"] == pytest.approx(log_loss(LABELS, deciles.clip(0.05, 0.95)))
    for name in ("log_loss", "cvar"):
        assert audit.overall(name).value == pytest.approx(run[name])
    assert audit.values("calibration").max() == pytest.approx(run["calibration"])
