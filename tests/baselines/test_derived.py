from dataclasses import replace

import numpy as np
import pytest
from baseline_cases import WORKED, WORKED_LABELS, averaging, fitted_output, simulate, small_cases
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from sklearn.base import BaseEstimator

from alphafair.baselines import BaselineRows, DerEOO, DerSP
from alphafair.errors import AlphaFairError

LAST_THREE = [0, 0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize(
    ("baseline", "expected"),
    [
        (DerEOO("hard"), [0, 0, 0, 0, 1, 0, 0, *[0.5] * 5]),
        (DerEOO(), [0, *[0.5] * 3, 1, *LAST_THREE]),
        (DerEOO(tolerance=0.1), [0, *[0.3] * 3, 1, *LAST_THREE]),
        (DerSP("hard"), [*[0.642857] * 4, 1, 0, 0, *[1] * 5]),
        (DerSP(), [0, *[0.380952] * 3, 1, *LAST_THREE]),
        (DerSP(tolerance=0.1), [0, *[0.214286] * 3, 1, *LAST_THREE]),
    ],
)
def test_worked_examples(baseline, expected):
    assert fitted_output(baseline, WORKED, WORKED_LABELS) == pytest.approx(expected, abs=1e-5)


def rate_matrix(baseline, rows, labels):
    return averaging(rows, labels == 1 if isinstance(baseline, DerEOO) else True)


def least_error_by_linear_program(baseline, rows, labels):
    """One chance for each group and distinct input, and a last variable for the lowest rate."""
    seen = rows.scores > 0.5 if baseline.version == "hard" else rows.scores
    cells, cell_of_row = np.unique(np.c_[rows.groups, seen], axis=0, return_inverse=True)
    spread = np.eye(len(cells))[cell_of_row.ravel()]
    rates, ones = rate_matrix(baseline, rows, labels) @ spread, np.ones((rows.n_groups, 1))
    limits = [np.c_[-rates, ones], np.c_[rates, -ones]]
    bounds = [np.zeros(rows.n_groups), np.full(rows.n_groups, baseline.tolerance)]
    if baseline.version == "score":
        rising = -np.diff(np.eye(len(cells) + 1)[:-1], axis=0)[np.diff(cells[:, 0]) == 0]
        limits.append(rising)
        bounds.append(np.zeros(len(rising)))
    costs = np.r_[(1 - 2 * labels) @ spread / len(labels), 0]
    return linprog(costs, np.vstack(limits), np.hstack(bounds), bounds=(0, 1)).fun + labels.mean()


@pytest.mark.parametrize("version", ["score", "hard"])
@pytest.mark.parametrize("kind", [DerEOO, DerSP])
@given(small_cases, st.sampled_from([0, 0.03, 0.2, 1]))
def test_agrees_with_a_linear_program(kind, version, case, tolerance):
    rows, labels = case
    baseline = kind(version, tolerance)
    chances = fitted_output(baseline, rows, labels)
    assert np.ptp(rate_matrix(baseline, rows, labels) @ chances) <= tolerance + 1e-9
    assert np.abs(labels - chances).mean() == pytest.approx(
        least_error_by_linear_program(baseline, rows, labels), abs=1e-8
    )


class FirstColumn(BaseEstimator):
    def fit(self, X, y):
        self.fitted_ = True
        return self

    def predict(self, X):
        return X[:, 0]


@pytest.mark.parametrize("version", ["score", "hard"])
@pytest.mark.parametrize(
    ("kind", "constraint"), [(DerEOO, "true_positive_rate_parity"), (DerSP, "demographic_parity")]
)
def test_agrees_with_fairlearn(kind, constraint, version):
    from fairlearn.postprocessing import ThresholdOptimizer

    rows, labels = simulate(3, 600, 3, decimals=2)
    seen = (rows.scores if version == "score" else rows.scores > 0.5).astype(float)[:, None]
    peer = ThresholdOptimizer(
        estimator=FirstColumn(), constraints=constraint, flip=version == "hard", grid_size=10_000
    ).fit(seen, labels, sensitive_features=rows.groups)
    theirs = peer._pmf_predict(seen, sensitive_features=rows.groups)[:, 1]
    ours = fitted_output(kind(version), rows, labels)
    # fairlearn searches a grid of rates, so it can only be a little worse.
    assert -1e-9 <= np.abs(labels - theirs).mean() - np.abs(labels - ours).mean() <= 1e-4
    assert np.abs(theirs - ours).mean() < 0.002


def test_new_scores_meet_thresholds_midway_between_the_fitted_ones():
    predict = DerEOO().fit(WORKED, WORKED_LABELS)
    new = BaselineRows(np.array([0, 0.14, 0.16, 0.57, 0.58, 1]), np.zeros(6, dtype=int), 2)
    assert predict(new) == pytest.approx([0, 0, 0.5, 0.5, 1, 1])


def test_neighbouring_floats_are_told_apart():
    low = np.nextafter(0.5, 1)
    rows = BaselineRows(np.array([low, np.nextafter(low, 1)]), np.zeros(2, dtype=int), 1)
    assert list(fitted_output(DerSP(), rows, np.array([0, 1]))) == [0, 1]


def test_the_hard_version_can_invert_decisions():
    rows = replace(WORKED, scores=1.0 - WORKED_LABELS)
    assert list(fitted_output(DerEOO("hard"), rows, WORKED_LABELS)) == list(WORKED_LABELS)


def test_only_equal_opportunity_needs_positives_in_every_group():
    labels = WORKED_LABELS * WORKED.groups
    with pytest.raises(AlphaFairError, match="no positive"):
        DerEOO().fit(WORKED, labels)
    assert np.ptp(averaging(WORKED) @ fitted_output(DerSP(), WORKED, labels)) < 1e-12
