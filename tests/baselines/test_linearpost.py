from dataclasses import replace

import numpy as np
import pytest
from baseline_cases import simulate
from scipy.optimize import LinearConstraint, milp

from alphafair.baselines import GroupPlatt, LinearPost
from alphafair.baselines.linearpost import fit_chances

LABELS_COUNTED = {
    "eoo": [[1]],
    "fpr": [[0]],
    "selection_rate": [[0, 1]],
    "equalized_odds": [[0], [1]],
}


def pairwise_gaps(chances, criterion):
    """The matrix from decisions to the difference in an expected rate, for each pair of groups."""
    pairs = []
    for labels in LABELS_COUNTED[criterion]:
        counts = chances[:, :, labels].sum(axis=2)
        means = (counts / counts.sum(axis=0)).T
        pairs += [one - other for at, one in enumerate(means) for other in means[:at]]
    return np.array(pairs)


def true_groups(rows, labels):
    positive = GroupPlatt().fit(rows, labels)(rows)
    chances = np.zeros((len(labels), rows.n_groups, 2))
    chances[np.arange(len(labels)), rows.groups] = np.c_[1 - positive, positive]
    return chances


@pytest.mark.parametrize("criterion", LABELS_COUNTED)
@pytest.mark.parametrize(("blind", "decimals"), [(False, 12), (False, 1), (True, 12)])
def test_the_prices_reach_the_optimum_of_the_primal(criterion, blind, decimals):
    random, (rows, labels) = np.random.default_rng(0), simulate(3, 4000, 3, decimals)
    rows = replace(rows, groups=np.where(random.random(4000) < 0.4, labels * 2, rows.groups))
    chances = true_groups(rows, labels)
    if blind:
        chances = 0.6 * chances + 0.4 * random.dirichlet(np.ones(6), 4000).reshape(-1, 3, 2)
    rows = replace(rows, chances=chances)
    gaps, costs = pairwise_gaps(chances, criterion), chances.sum(axis=1) @ [1, -1]
    assert abs(gaps @ (costs < 0)).max() > 0.06
    limits = LinearConstraint(gaps * 4000, -0.02 * 4000, 0.02 * 4000)
    best = milp(costs, constraints=limits, bounds=(0, 1), options={"presolve": False})

    predict = LinearPost(criterion, 0.02, blind).fit(rows, labels)
    found = predict(replace(rows, groups=rows.groups * 0) if blind else rows)
    # The programme parts tied rows by one draw of the noise, and the predictor by its mean.
    # Under equalised odds a whole group can tie.
    slack = 0.03 if decimals == 1 or criterion == "equalized_odds" else 0.005
    assert abs(gaps @ found).max() <= 0.02 + slack
    assert costs @ found / 4000 == pytest.approx(best.fun / 4000, abs=slack / 5)


def test_the_chances_of_fitting_rows_have_not_seen_their_labels():
    random, (rows, _) = np.random.default_rng(0), simulate(0, 600, 2)
    rows = replace(rows, groups=(rows.features[:, 0] > 0).astype(int))
    noise = random.integers(2, size=600)
    chances, predict = fit_chances(rows, noise)
    assert np.mean(chances.sum(axis=2).argmax(axis=1) == rows.groups) > 0.95
    assert abs(np.corrcoef(chances.sum(axis=1)[:, 1], noise)[0, 1]) < 0.15
    assert predict(rows).sum(axis=(1, 2)) == pytest.approx(1)
