from dataclasses import replace

import numpy as np
import pytest
from baseline_cases import WORKED, WORKED_LABELS, averaging, fitted_output, simulate, small_cases
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale

from alphafair.baselines import BaselineRows, InCVaR, incvar
from alphafair.errors import AlphaFairError


@pytest.mark.parametrize(
    ("beta", "weight", "intercept"), [(0.3, 0.850398, -0.360243), (0.9, 0.650894, -0.514128)]
)
def test_worked_examples(beta, weight, intercept):
    # The examples put a penalty of 0.1 on the weight of the raw feature.
    baseline = InCVaR(beta, l2=0.1 / WORKED.features.var())
    expected = expit(weight * WORKED.features[:, 0] + intercept)
    assert fitted_output(baseline, WORKED, WORKED_LABELS) == pytest.approx(expected, abs=1e-5)


def solve_primal(baseline, rows, labels):
    """The variables are three weights, the intercept, ρ, and each group's loss above ρ."""
    design = np.c_[scale(rows.features), np.ones(len(labels))]
    means, shares = averaging(rows), np.bincount(rows.groups) / len(labels)
    if baseline.group_weights == "equal":
        shares = np.full(rows.n_groups, 1 / rows.n_groups)

    def slack(v):
        return v[4] + v[5:] - means @ np.logaddexp(0, (1 - 2 * labels) * (design @ v[:4]))

    best = minimize(
        lambda v: v[4] + shares @ v[5:] / (1 - baseline.beta) + baseline.l2 / 2 * v[:3] @ v[:3],
        np.r_[np.zeros(4), 1, np.zeros(rows.n_groups)],
        method="SLSQP",
        bounds=[(None, None)] * 5 + [(0, None)] * rows.n_groups,
        constraints={"type": "ineq", "fun": slack},
        options={"ftol": 1e-13, "maxiter": 1000},
    )
    return expit(design @ best.x[:4])


@given(
    small_cases,
    st.sampled_from([0.3, 0.6, 0.9]),
    st.sampled_from([0.01, 0.1]),
    st.sampled_from(["empirical", "equal"]),
)
def test_agrees_with_a_general_solver(case, beta, l2, group_weights):
    baseline = InCVaR(beta, l2, group_weights)
    assert fitted_output(baseline, *case) == pytest.approx(solve_primal(baseline, *case), abs=1e-4)


def test_agrees_with_a_general_solver_for_50_groups():
    case, baseline = simulate(1, 2000, 50), InCVaR(beta=0.5)
    expected = solve_primal(baseline, *case)
    assert np.ptp(expected) > 0.2
    assert fitted_output(baseline, *case) == pytest.approx(expected, abs=1e-4)


def test_beta_0_is_logistic_regression():
    rows, labels = simulate(2, 200, 3)
    # Weights set the penalty's strength, since its argument differs between scikit-learn versions.
    weights = np.full(200, 1 / (0.01 * 200))
    model = LogisticRegression(tol=1e-10).fit(scale(rows.features), labels, weights)
    expected = model.predict_proba(scale(rows.features))[:, 1]
    assert fitted_output(InCVaR(0, 0.01), rows, labels) == pytest.approx(expected, abs=1e-5)


def test_units_and_constant_columns_change_nothing():
    rows, labels = simulate(4, 200, 3)
    other = replace(rows, features=np.c_[rows.features * [1e6, 1, 1e-3] + 7, np.full(200, 0.1)])
    expected = fitted_output(InCVaR(), rows, labels)
    assert fitted_output(InCVaR(), other, labels) == pytest.approx(expected, abs=1e-5)


def test_declines_what_it_cannot_fit(monkeypatch):
    with pytest.raises(AlphaFairError, match="both labels"):
        InCVaR().fit(WORKED, WORKED_LABELS * 0)
    with pytest.raises(AlphaFairError, match="features"):
        InCVaR().fit(replace(WORKED, features=None), WORKED_LABELS)
    monkeypatch.setattr(incvar, "MAX_COLUMNS", 2)
    with pytest.raises(AlphaFairError, match="at most 2 columns"):
        InCVaR().fit(*simulate(1, 20, 2))


def test_the_chosen_penalty_beats_a_weak_one_on_new_rows():
    rows, labels = simulate(2, 2150, 2)
    wide = np.c_[rows.features, np.random.default_rng(0).normal(size=(2150, 60))]
    few, new = (
        BaselineRows(rows.scores[at], rows.groups[at], 2, wide[at])
        for at in (slice(150), slice(150, None))
    )
    chosen, weak = (
        log_loss(labels[150:], InCVaR(l2=l2).fit(few, labels[:150])(new)) for l2 in ("auto", 1e-4)
    )
    assert chosen < 0.8 * weak
