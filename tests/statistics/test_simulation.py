"""A short run of scripts/simulate_intervals.py."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from alphafair.rates import STANDARD_RATES

GAP_NAMES = [rate.name for rate in STANDARD_RATES]
SCRIPT = Path(__file__).parents[2] / "scripts" / "simulate_intervals.py"


@pytest.fixture(scope="module")
def simulate():
    return runpy.run_path(str(SCRIPT))["simulate"]


def pooled(answers, start, names):
    return np.mean([answer for name in names for answer in answers[f"{start}: {name}"]])


def test_without_a_gap_intervals_reach_zero(simulate):
    answers = simulate(150, seed=0, gap=False, paired=False)
    for gap in GAP_NAMES:
        assert pooled(answers, "interval covers", [gap]) >= 0.94


def test_with_a_gap_intervals_and_paired_intervals_cover_it(simulate):
    answers = simulate(100, seed=0, gap=True)
    for gap in GAP_NAMES:
        assert pooled(answers, "interval covers", [gap]) >= 0.94
    for name in ("impact_ratio", "calibration", "observed_over_expected"):
        assert pooled(answers, "interval covers", [name]) >= 0.94
    names = [*GAP_NAMES, "cvar", "error", "log_loss"]
    assert pooled(answers, "paired interval covers", names) >= 0.94


def test_on_chances_the_estimate_within_place_covers_where_the_usual_one_does_not():
    answers = runpy.run_path(str(SCRIPT))["simulate_chances"](25, seed=0, fault="none")
    for figure in ("covers an impact ratio", "covers a true-positive rate"):
        assert pooled(answers, figure, ["within_place"]) >= 0.9
        assert pooled(answers, figure, ["weighted"]) < 0.8
    assert not any(answers["a true ratio below 0.8 is said to hold"])


@pytest.mark.parametrize("strata", [5, 200])
def test_adjusted_intervals_cover(strata):
    answers = runpy.run_path(str(SCRIPT))["simulate_within"](25, 0, strata, rows=800)
    assert np.mean(list(answers.values())) >= 0.92
