import numpy as np
import pandas as pd
import pytest
from constructed_runs import make_run
from scipy import stats

from alphafair.errors import AlphaFairError
from alphafair.reports.experiment.summary_tables import paired_test
from scripts.claim_parts import Support
from scripts.claims import ClaimVerdict, check_claims, claims_tables

THREE = {"groups": ("young", "middle", "old"), "changes": {"dataset.age_cuts": [25, 50]}}
SCATTER = np.array([0.03, -0.03, 0.0, 0.02, -0.02])
# How far the results lean the paper's way in each fold.
LEANINGS = {
    Support.HOLDS: 0.1 + SCATTER / 10,
    Support.FAILS: -0.1 + SCATTER / 10,
    Support.UNCLEAR: 0.005 + SCATTER,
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
    baselines = {
        name: {"sp": 0.2, "selection_rate": 0.2, "md": 0.3} for name in ("ost", "dersp", "rto")
    }
    return both("sp", {"sp": 0.22 - lean}, {}, baselines)


def exceptions(lean):
    runs = both("cvar", {}, {}, {"incvar": {"cvar": 0.4}}, **THREE)
    runs += both("cvar", {"cvar": 0.4}, {"cvar": 0.5 + lean}, dataset="german")
    for gap in ("eoo", "sp"):
        runs += both(gap, {gap: 0.1}, {gap: 0.1}, dataset="german")
    return runs


def claim(number, runs):
    return check_claims(runs)[number - 1]


@pytest.mark.parametrize("support", LEANINGS)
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
def test_each_claim_follows_the_results(number, runs_for, support):
    found = claim(number, runs_for(LEANINGS[support]))
    assert found.readings[0].support is support
    assert found.verdict == ("reproduced" if support is Support.HOLDS else "not reproduced")


@pytest.mark.parametrize(
    ("grown", "iterations", "verdict"),
    [
        (("old",), 32, "reproduced"),
        (("old", "young"), 32, "not reproduced"),
        (("old",), 4, "not reproduced"),
    ],
)
def test_claim_3_counts_the_groups_that_grew(grown, iterations, verdict):
    assert claim(3, both("cvar", {}, {}, grown=grown, iterations=iterations)).verdict == verdict


def test_without_runs_nothing_is_claimed():
    assert [claim.verdict for claim in check_claims([])] == [ClaimVerdict.NOT_RUN] * 7


def test_a_stall_is_a_cause_and_no_excuse():
    found = claim(4, beats_dereoo(LEANINGS[Support.FAILS], iterations=4, tolerance_met=False))
    assert found.verdict is ClaimVerdict.NOT_REPRODUCED
    assert "0.400 against 0.300" in found.cause
    assert "In 5 of 5 folds, conservative has no split left by iteration 4" in found.cause


def test_a_claim_that_needs_the_released_code_and_the_other_measure_says_so():
    changes = {
        "wrapper.edges": "released",
        "criterion.target": "constant",
        "criterion.early_stop": False,
    }
    dereoo = {"dereoo": {"eoo": 0.3, "eoo_score": 0.3, "md": 0.3}}
    runs = both("eoo", {}, {}, dereoo) + both(
        "eoo", {"eoo_score": 0.1}, {}, dereoo, changes=changes
    )
    claims = check_claims(runs)
    assert claims[3].verdict is ClaimVerdict.UNDER_SETTINGS
    assert claims[3].cause.endswith(
        "code, on the gap in mean score among positives, every part holds."
    )
    rows = [row for row in claims_tables(claims)[1].rows if row[0] == "4"]
    assert [[cell[:5] for cell in row[2:]] for row in rows] == [
        ["fails"] * 2,
        ["holds"] * 2,
        ["fails", "holds"],
    ]


def test_claim_6_names_the_gap_in_decisions_that_is_left():
    baselines = {m: {"sp": 0.1, "selection_rate": 0.1, "md": 0.3} for m in ("ost", "dersp", "rto")}
    found = claim(6, both("sp", {"sp": 0.1}, {}, baselines))
    assert found.verdict is ClaimVerdict.REPRODUCED
    assert "selection rate of conservative less than 0.02 above dersp” fails" in found.cause


def test_claim_4_reads_the_recorded_md_of_random_decisions():
    dereoo = {"dereoo": {"eoo": 0.3, "md": 0.3, "log_loss": np.nan}}
    assert claim(4, both("eoo", {"eoo": 0.1}, {}, dereoo)).verdict is ClaimVerdict.REPRODUCED


def test_other_settings_are_no_evidence():
    runs = beats_dereoo(LEANINGS[Support.HOLDS], changes={"criterion.k": 1.25})
    assert claim(4, runs).verdict is ClaimVerdict.NOT_RUN


def test_two_candidate_studies_are_refused():
    with pytest.raises(AlphaFairError, match="one study of ACS"):
        claim(1, [make_run(iterations=1), make_run(iterations=1, checksum="other rows")])


def test_claim_1_says_when_only_the_clipping_is_beaten():
    found = claim(
        1, both("cvar", {"cvar": 0.45}, {"cvar": 0.4}, {"unclipped": {"cvar": 0.44}, "incvar": {}})
    )
    assert found.verdict is ClaimVerdict.REPRODUCED
    assert "unclipped black box” fails, 0.450 against 0.440" in found.cause


@pytest.mark.parametrize("seeds", [1, 3])
def test_the_paired_test_is_a_t_test_widened_for_shared_training_rows(seeds):
    differences = pd.Series(np.tile(SCATTER, seeds) + 0.01)
    plain = stats.ttest_1samp(differences, 0)
    # Nadeau and Bengio: the variance grows by 1 + differences * test rows / training rows.
    widening = np.sqrt(1 + 5 * seeds * 0.2 / 0.8)
    test = paired_test(differences, folds=5)
    reach = (np.array(plain.confidence_interval(0.95)) - 0.01) * widening
    assert [test.low, test.high] == pytest.approx(0.01 + reach)
    assert test.p == pytest.approx(2 * stats.t.sf(plain.statistic / widening, plain.df))
    assert paired_test(differences, folds=5, tries=10).high > test.high
    assert np.isnan(paired_test(pd.Series([0.1, np.nan]), folds=2).p)
