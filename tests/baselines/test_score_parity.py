"""OST and RTO, against a general solver that has one variable for each row."""

from dataclasses import replace

import numpy as np
import pytest
from baseline_cases import WORKED, WORKED_LABELS, averaging, fitted_output, simulate, small_cases
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, minimize

from alphafair.baselines import OST, RTO, BaselineRows


@pytest.mark.parametrize(
    ("baseline", "first_group", "second_group"),
    [
        (
            OST(0),
            [0.223255, 0.364674, 0.527166, 0.617824, 0.809574],
            [0.214469, 0.294515, 0.425868, 0.473436, 0.631912, 0.691744, 0.827546],
        ),
        (
            OST(0.05),
            [0.167146, 0.301599, 0.470155, 0.568333, 0.782179],
            [0.237591, 0.324482, 0.464307, 0.513935, 0.674339, 0.73249, 0.858032],
        ),
        (RTO(0.5), [0, 0, 0.570833, 0.970833, 1], [0, 0, 0.186111, 0.386111, 0.986111, 1, 1]),
        (RTO(1, 0.1, 0.3), [0, 0, 0.116667, 0.316667, 0.816667], [0, 0, 0.1, 0.2, 0.5, 0.6, 0.8]),
    ],
)
def test_worked_examples(baseline, first_group, second_group):
    found = fitted_output(baseline, WORKED, WORKED_LABELS)
    assert found == pytest.approx(first_group + second_group, abs=1e-5)


def solve_primal(objective, n_rows, constraint, margin):
    return minimize(
        objective,
        np.full(n_rows, 0.5),
        jac=True,
        method="SLSQP",
        bounds=[(margin, 1 - margin)] * n_rows,
        constraints=constraint,
        options={"ftol": 1e-13, "maxiter": 1000},
    ).x


@given(small_cases, st.sampled_from([0, 0.01, 0.1]))
def test_ost_agrees_with_a_general_solver(case, tolerance):
    rows, labels = case
    old = rows.scores

    def cross_entropy(new):
        losses = -old * np.log(new) - (1 - old) * np.log(1 - new)
        return losses.sum(), (1 - old) / (1 - new) - old / new

    excess = averaging(rows) - 1 / len(old)
    # As equalities, the last constraint follows from the others, which SLSQP cannot take.
    constraint = LinearConstraint(excess if tolerance else excess[:-1], -tolerance, tolerance)
    expected = solve_primal(cross_entropy, len(old), constraint, margin=1e-4)
    assert fitted_output(OST(tolerance), rows, labels) == pytest.approx(expected, abs=1e-5)


@given(
    small_cases,
    st.sampled_from([0.05, 0.3, 1]),
    st.sampled_from([0, 0.02, 0.3]),
    st.sampled_from([None, 0.2, 0.7]),
)
def test_rto_agrees_with_a_general_solver(case, gamma, tolerance, rho):
    rows, labels = case
    margins, aim = 2 * rows.scores - 1, rho or rows.scores.mean()
    expected = solve_primal(
        lambda h: ((gamma / 2 * h - margins) @ h, gamma * h - margins),
        len(margins),
        LinearConstraint(averaging(rows), aim - tolerance / 2, aim + tolerance / 2),
        margin=0,
    )
    found = fitted_output(RTO(gamma, tolerance, rho), rows, labels)
    assert found == pytest.approx(expected, abs=1e-5)


def test_ost_leaves_scores_that_meet_the_tolerance():
    assert fitted_output(OST(0.2), WORKED, WORKED_LABELS) == pytest.approx(WORKED.scores)


def test_ost_meets_its_tolerance_on_scores_of_exactly_0_and_1():
    rows, labels = simulate(5, 300, 4)
    rows = replace(rows, scores=rows.scores.round())
    moved = fitted_output(OST(), rows, labels)
    assert np.abs(averaging(rows) @ moved - moved.mean()).max() == pytest.approx(0.01, abs=1e-5)


def test_rto_takes_the_nearest_start_where_many_fit():
    # Any ramp between the scores 0.7 and 0.9 selects half of the rows.
    rows = BaselineRows(np.array([0.7, 0.9]), np.zeros(2, dtype=int), 1)
    predict = RTO(gamma=0.1, rho=0.5).fit(rows, np.array([0, 1]))
    assert predict(replace(rows, scores=np.array([0.7, 0.725]))) == pytest.approx([0, 0.5])
