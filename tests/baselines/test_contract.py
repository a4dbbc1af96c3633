from dataclasses import replace

import numpy as np
import pytest
from baseline_cases import WORKED, WORKED_LABELS, averaging, fitted_output, simulate

from alphafair.baselines import OST, RTO, DerEOO, DerOdds, DerSP, GroupPlatt, InCVaR
from alphafair.errors import AlphaFairError

every_baseline = pytest.mark.parametrize(
    "baseline",
    [InCVaR(), DerEOO(), DerSP(), OST(), RTO(), DerOdds(), GroupPlatt()],
    ids=lambda baseline: type(baseline).__name__,
)


@pytest.mark.parametrize(
    ("baseline", "allowed"), [(DerEOO(), 0), (DerSP(), 0), (OST(), 0.02), (RTO(), 0)]
)
def test_50_groups_meet_the_constraint(baseline, allowed):
    rows, labels = simulate(7, 20_000, 50, decimals=3)
    means = averaging(rows, labels == 1 if isinstance(baseline, DerEOO) else True)
    assert np.ptp(means @ rows.scores) > 0.3
    assert np.ptp(means @ fitted_output(baseline, rows, labels)) <= allowed + 1e-5


# DerOdds is left out, since many mixtures of thresholds reach the same rates.
@pytest.mark.parametrize("baseline", [InCVaR(), DerEOO(), DerSP(), OST(), RTO(), GroupPlatt()])
def test_renumbering_groups_changes_nothing(baseline):
    rows, labels = simulate(8, 500, 4)
    renumbered = replace(rows, groups=(rows.groups + 1) % 4)
    expected = fitted_output(baseline, rows, labels)
    assert fitted_output(baseline, renumbered, labels) == pytest.approx(expected, abs=1e-5)


@every_baseline
def test_a_group_without_fitting_rows_is_declined(baseline):
    with pytest.raises(AlphaFairError, match="1 of the 3 groups"):
        baseline.fit(replace(WORKED, n_groups=3), WORKED_LABELS)


@pytest.mark.parametrize(
    ("kind", "key", "value"),
    [
        (InCVaR, "beta", 1),
        (InCVaR, "l2", 0),
        (InCVaR, "group_weights", "uniform"),
        (DerEOO, "version", "soft"),
        (DerSP, "tolerance", -0.1),
        (OST, "tolerance", float("nan")),
        (RTO, "gamma", float("inf")),
        (RTO, "rho", 1.5),
    ],
)
def test_a_wrong_setting_is_named(kind, key, value):
    with pytest.raises(AlphaFairError, match=f"{kind.__name__.lower()}.{key} (must|cannot) be"):
        kind(**{key: value})
