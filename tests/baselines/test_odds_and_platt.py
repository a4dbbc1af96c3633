from functools import partial

import numpy as np
import pytest
from baseline_cases import averaging, fitted_output, simulate
from scipy.optimize import linprog
from scipy.special import logit

from alphafair.baselines import DerOdds, GroupPlatt
from alphafair.errors import AlphaFairError


@pytest.mark.parametrize(("seed", "tolerance"), [(0, 0.0), (1, 0.0), (2, 0.05), (3, 0.2)])
def test_derodds_is_the_best_mixture_of_all_thresholds(seed, tolerance):
    rows, labels = simulate(seed, 400, 3, decimals=1)
    output = fitted_output(DerOdds(tolerance), rows, labels)
    means = [averaging(rows, labels == label) for label in (0, 1)]
    assert max(np.ptp(mean @ output) for mean in means) <= tolerance + 1e-7

    # No hull and no window: every threshold of every group, and every pair of groups.
    cuts = np.r_[-1, np.unique(rows.scores)]
    rules = np.array([(rows.groups == g) & (rows.scores > t) for g in range(3) for t in cuts]).T
    gaps = [(m[a] - m[b]) @ rules for m in means for a in range(3) for b in range(3) if a != b]
    whole = np.kron(np.eye(3), np.ones(len(cuts)))
    best = linprog((1 - 2 * labels) @ rules, gaps, [tolerance] * len(gaps), whole, np.ones(3))
    assert (1 - 2 * labels) @ output == pytest.approx(best.fun, abs=1e-5)


def test_platt_solves_each_groups_likelihood_equations():
    rows, labels = simulate(4, 3000, 3)
    residuals = labels - fitted_output(GroupPlatt(), rows, labels)
    logits = logit(rows.scores.clip(1e-6, 1 - 1e-6))
    for term in (residuals, residuals * logits):
        assert averaging(rows, True) @ term == pytest.approx(0, abs=1e-5)


def test_a_solver_that_fails_gives_no_predictor(monkeypatch):
    stopping = partial(linprog, options={"maxiter": 0, "presolve": False})
    monkeypatch.setattr("scipy.optimize.linprog", stopping)
    with pytest.raises(AlphaFairError, match="was not solved"):
        DerOdds().fit(*simulate(1, 200, 3))
