"""The adapters, against our exact solvers and against the libraries' own predictions."""

import numpy as np
import pandas as pd
import pytest
from baseline_cases import averaging, fitted_output

from alphafair.baselines import OST, BaselineRows, DerEOO, DerOdds, DerSP
from alphafair.experiment import peers

RANDOM = np.random.default_rng(0)
GROUPS = (RANDOM.random(1500) < 0.3).astype(int)
FEATURES = RANDOM.normal(size=(1500, 1))
SCORES = (1 / (1 + np.exp(-(2 * FEATURES[:, 0] + 0.6 - 1.8 * GROUPS)))).round(2)
LABELS = (RANDOM.random(1500) < SCORES).astype(int)
ROWS = BaselineRows(SCORES, GROUPS, 2, FEATURES)
COUNTED = {
    "eoo": [LABELS == 1],
    "fpr": [LABELS == 0],
    "selection_rate": [True],
    "equalized_odds": [LABELS == 0, LABELS == 1],
}
EXACT = {"eoo": DerEOO, "selection_rate": DerSP, "equalized_odds": DerOdds}


def gap(output, criterion):
    return max(np.ptp(averaging(ROWS, counted) @ output) for counted in COUNTED[criterion])


@pytest.mark.parametrize("criterion", COUNTED)
@pytest.mark.parametrize("kind", [peers.RejectOption, peers.FairlearnThreshold, peers.OxonFair])
def test_thresholds_meet_the_tolerance_near_the_exact_optimum(kind, criterion):
    method = kind(criterion, 0.05)
    output = fitted_output(method, ROWS, LABELS)
    assert gap(output, criterion) <= method.tolerance + 1e-6 < gap(SCORES > 0.5, criterion)
    if criterion in EXACT:
        best = fitted_output(EXACT[criterion](tolerance=method.tolerance), ROWS, LABELS)
        assert -1e-6 <= abs(LABELS - output).mean() - abs(LABELS - best).mean() < 0.01


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::PendingDeprecationWarning")
def test_methods_that_bound_a_distance_from_the_mean_use_the_whole_gap():
    reduction = peers.FairlearnReduction("selection_rate", 0.05, max_leaves=6, max_iter=8)
    for method in (reduction, OST(0.05, of_gap=True)):
        found = gap(fitted_output(method, ROWS, LABELS), "selection_rate")
        assert found == pytest.approx(0.05, abs=1e-3)


def test_calibrated_odds_is_the_mean_of_aif360s_draws():
    from aif360.sklearn.postprocessing import CalibratedEqualizedOdds

    scores = pd.DataFrame(np.c_[1 - SCORES, SCORES], index=pd.Index(GROUPS, name="group"))
    theirs = CalibratedEqualizedOdds(cost_constraint="fnr")
    theirs.fit(scores, pd.Series(LABELS, index=scores.index))
    draws = [theirs.set_params(random_state=seed).predict(scores) for seed in range(200)]
    ours = fitted_output(peers.CalibratedOdds("eoo"), ROWS, LABELS)
    assert ((ours > 0) & (ours < 1)).any()
    assert ours == pytest.approx(np.mean(draws, axis=0), abs=0.15)


@pytest.mark.parametrize("sure", [0.5, 0.9])
def test_blind_oxonfair_takes_a_group_that_is_never_guessed(sure):
    groups = np.where(np.arange(1500) % 9 == 0, 1, 2 * GROUPS)
    guess = np.where(np.eye(3, dtype=bool)[2 * GROUPS], sure, (1 - sure) / 2)
    rows = BaselineRows(SCORES, groups, 3, chances=np.stack([guess / 2] * 2, axis=2))
    output = fitted_output(peers.OxonFair("selection_rate", 0.1, blind=True), rows, LABELS)
    assert np.ptp(averaging(rows) @ output) <= 0.1 + 1e-6
