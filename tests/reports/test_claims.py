import numpy as np
import pandas as pd
import pytest
from constructed_runs import make_run
from scipy import stats

from alphafair.errors import AlphaFairError
from alphafair.reports.experiment.claims import check_claims
from alphafair.reports.experiment.evidence import Evidence, paired_interval
from alphafair.reports.experiment.studies import find_studies

THREE = {"groups": ("young", "middle", "old"), "changes": {"dataset.age_cuts": [25, 50]}}
SCATTER = np.array([0.03, -0.03, 0.0, 0.02, -0.02])
# How far the results lean the paper's way in each fold.
LEANINGS = {
    Evidence.REPRODUCED: 0.1 + SCATTER / 10,
    Evidence.CONTRADICTED: -0.1 + SCATTER / 10,
    Evidence.NOISE: 0.005 + SCATTER,
}


def both(criterion, conservative, audacious, others=None, **options):
    options = {"iterations": 1} | options
    return [
        make_run(name, criterion, {name: values} | (others or {}), **options)
        for name, values in (("conservative", conservative), ("audacious", audacious))
    ]


def beats_incvar(lean):
    return both("cvar", {"cvar": 0.3}, {"cvar": 0.2}, {"incvar": {"cvar": 0.3 + lean}})


def audacious_wins(lean):
    two = both("cvar", {}, {"cvar": 0.4, "md": 0.4})
    return two + both("cvar", {}, {"cvar": 0.4, "md": 0.5 - lean}, **THREE)


def beats_dereoo(lean, **options):
    return both("eoo", {"eoo": 0.3 - lean}, {}, {"dereoo": {"eoo": 0.3, "md": 0.3}}, **options)


def audacious_loses(lean):
    return both("eoo", {"eoo": 0.2, "md": 0.3}, {"eoo": 0.3, "md": 0.35 + lean})


def on_a_par(lean):
    baselines = {name: {"sp": 0.2, "md": 0.3} for name in ("ost", "dersp", "rto")}
    return both("sp", {"sp": 0.22 - lean}, {}, baselines)


def exceptions(lean):
    runs = both("cvar", {}, {}, {"incvar": {"cvar": 0.4}}, **THREE)
    runs += both("cvar", {"cvar": 0.4}, {"cvar": 0.5 + lean}, dataset="german")
    for gap in ("eoo", "sp"):
        runs += both(gap, {gap: 0.1}, {gap: 0.1}, dataset="german")
    return runs


def claim(number, runs):
    return check_claims(find_studies(runs))[number - 1]


@pytest.mark.parametrize("verdict", LEANINGS)
@pytest.mark.parametrize(
    ("number", "runs_for"),
    [
        (1, beats_incvar),
        (2, audacious_wins),
        (4, beats_dereoo),
        (5, audacious_loses),
        (6, on_a_par),
        (7, exceptions),
    ],
)
def test_each_claim_follows_the_results(number, runs_for, verdict):
    assert claim(number, runs_for(LEANINGS[verdict])).verdict is verdict


@pytest.mark.parametrize(
    ("grown", "iterations", "verdict"),
    [
        (("old",), 32, Evidence.REPRODUCED),
        (("old", "young"), 32, Evidence.CONTRADICTED),
        (("old",), 4, Evidence.TOO_LITTLE),
    ],
)
def test_claim_3_counts_the_groups_that_grew(grown, iterations, verdict):
    assert claim(3, both("cvar", {}, {}, grown=grown, iterations=iterations)).verdict is verdict


def test_claim_3_is_noise_when_the_folds_disagree():
    runs = both("cvar", {}, {}, iterations=32)
    metrics = runs[0].metrics
    metrics.loc[(metrics["fold"] == 2) & (metrics["iteration"] == 30), "group"] = "young"
    found = claim(3, runs)
    assert found.verdict is Evidence.NOISE
    assert found.findings[0].figures.endswith("1, 1, 2, 1, 1")


def test_without_runs_nothing_is_claimed():
    assert [claim.verdict for claim in check_claims([])] == [Evidence.TOO_LITTLE] * 7


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ({"iterations": 4, "tolerance_met": False}, Evidence.TOO_LITTLE),
        ({"iterations": 4, "tolerance_met": True}, Evidence.CONTRADICTED),
        ({"iterations": 32, "tolerance_met": False}, Evidence.CONTRADICTED),
    ],
)
def test_only_a_tree_that_ran_out_of_rows_is_excused(options, verdict):
    assert claim(4, beats_dereoo(LEANINGS[Evidence.CONTRADICTED], **options)).verdict is verdict


def test_other_settings_are_no_evidence():
    runs = beats_dereoo(LEANINGS[Evidence.REPRODUCED], changes={"criterion.target": "constant"})
    assert claim(4, runs).verdict is Evidence.TOO_LITTLE


def test_two_candidate_studies_are_refused():
    with pytest.raises(AlphaFairError, match="one study of ACS"):
        claim(1, [make_run(iterations=1), make_run(iterations=1, changes={"seed": 2})])


def test_the_evidence_gives_the_figures_and_the_unclipped_level():
    runs = both("cvar", {"cvar": 0.45}, {}, {"unclipped": {"cvar": 0.46}})
    figures = claim(1, runs).findings[0].figures
    assert figures == "0.450 against 0.500 (-0.050 to -0.050); unclipped 0.460"


def test_the_interval_is_a_t_interval_widened_for_shared_training_rows():
    plain = stats.ttest_1samp(SCATTER, 0).confidence_interval(0.95)
    # Nadeau and Bengio: the variance grows by 1 + folds * test rows / training rows.
    widened = np.array(plain) * np.sqrt(1 + 5 * 0.2 / 0.8)
    assert paired_interval(pd.Series(SCATTER)) == pytest.approx(widened)
    assert paired_interval(pd.Series(SCATTER), tries=10)[1] > widened[1]
    assert np.isnan(paired_interval(pd.Series([0.1, np.nan]))).all()
