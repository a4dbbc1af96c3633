import numpy as np
import pytest
from fairlearn import metrics as fair
from sklearn.calibration import calibration_curve
from sklearn.metrics import log_loss

from alphafair.core.sample import Sample
from alphafair.rates import FALSE_POSITIVE, MEAN_SCORE, SELECTION, TRUE_POSITIVE
from alphafair.statistics.measurement import measure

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
        np.testing.assert_allclose(audit.rates[name].value, expected.by_group)
        assert audit.gaps[name].value == pytest.approx(expected.difference())
    np.testing.assert_allclose(audit.quality.losses, frame(log_loss, SCORES).by_group)
    np.testing.assert_allclose(
        audit.accuracy.base_rate.value, frame(fair.selection_rate, LABELS).by_group
    )


def test_calibration_is_scikit_learns():
    found = measure(Sample((), LABELS, SCORES, GROUPS, 3)).quality.calibration
    outcomes, scores = calibration_curve(
        LABELS[GROUPS == 1], SCORES[GROUPS == 1], n_bins=10, strategy="uniform"
    )
    rows = found.rows[1]
    np.testing.assert_allclose(found.outcomes[1, rows > 0], outcomes)
    np.testing.assert_allclose(found.scores[1, rows > 0], scores)
    distance = np.average(np.abs(outcomes - scores), weights=rows[rows > 0])
    assert found.error[1] == pytest.approx(distance)


def test_a_weight_of_ten_gives_the_rates_and_losses_of_ten_copies():
    copies = np.repeat(np.arange(900), WEIGHTS.astype(int))
    weighted = measure(Sample((), LABELS, SCORES, GROUPS, 3, WEIGHTS))
    copied = measure(Sample((), LABELS[copies], SCORES[copies], GROUPS[copies], 3))
    np.testing.assert_allclose(weighted.quality.losses, copied.quality.losses)
    np.testing.assert_allclose(weighted.quality.calibration.error, copied.quality.calibration.error)
    for name, gap in weighted.gaps.items():
        np.testing.assert_allclose(weighted.rates[name].value, copied.rates[name].value)
        assert gap.high > copied.gaps[name].high  # copies pass for more evidence; weights do not
