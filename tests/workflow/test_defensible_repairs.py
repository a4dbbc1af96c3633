"""Repairs that close a gap in a way that nobody should deploy."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import alphafair
from alphafair.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::alphafair.AlphaFairWarning")
ROLES = {"score": "score", "label": "y", "group": "g"}


@pytest.fixture(scope="module")
def census(tmp_path_factory):
    path = tmp_path_factory.mktemp("sample") / "2015.csv"
    assert main(["sample", "--year", "2015", "--output", str(path)]) == 0
    return pd.read_csv(path)


@pytest.mark.parametrize("threshold", [0.5, 0.7])
def test_equal_odds_are_not_bought_with_the_volume(census, threshold):
    roles = {"score": "score", "label": "employed", "group": "age:25", "threshold": threshold}
    result = alphafair.repair(census, **roles, criterion="equalized_odds", force=True)
    selected = result.tree.predict(census, scores=census.score)
    assert abs(selected.mean() - (census.score > threshold).mean()) <= 0.05
    assert result.verdict != "met"
    assert "--features" in next(n for n in result.tree.wrapper_.fitted.notes if "come nearer" in n)


def test_a_repair_without_a_clear_gain_changes_no_score(census):
    roles = {"score": "score", "label": "employed", "each": ["sex", "race"]}
    found = alphafair.repair(census, **roles, criterion="equalized_odds").to_dict()
    assert (found["verdict"], found["changed"]) == ("inconclusive", False)


def test_selecting_a_whole_group_is_kept_only_by_force():
    random = np.random.default_rng(7)
    small, skill = np.arange(3000) >= 2700, random.normal(size=3000)
    y = random.random(3000) < expit(np.where(small, 0, 3 * skill + 3))
    score = expit(np.where(small, skill - 1, 3 * skill + 6)).round(5)
    frame = pd.DataFrame({"g": np.where(small, "B", "A"), "y": y, "score": score})
    found = alphafair.repair(frame, **ROLES, criterion="eoo").to_dict()
    assert (found["verdict"], found["changed"]) == ("worse", False)
    assert alphafair.repair(frame, **ROLES, criterion="eoo", force=True).to_dict()["changed"]


def test_with_a_useless_score_the_rates_meet_between_the_groups():
    random = np.random.default_rng(7)
    g = random.choice(["a", "b"], 6000)
    score = random.normal(0.3, 0.06, 6000) + 0.025 * (g == "b")
    frame = pd.DataFrame({"score": score, "y": random.random(6000) < 0.35, "g": g})
    result = alphafair.repair(frame, **ROLES, criterion="fpr", adverse=True, threshold=0.35)
    flagged = pd.Series(result.tree.predict(frame, scores=frame.score))
    rates = flagged[~frame.y].groupby(frame.g).mean()
    assert rates.between(0.2, 0.35).all()
    assert np.ptp(rates) <= 0.02


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ({}, "scorecard"),
        ({"trees": 1}, "guarded"),
        ({"iterations": 3}, "guarded"),
        ({"criterion": "sp"}, "guarded"),
        ({"criterion": "calibration"}, "guarded"),
    ],
)
def test_the_default_method_is_a_scorecard_unless_trees_are_asked_for(census, options, method):
    roles = {"score": "score", "label": "employed", "group": "sex", "criterion": "eoo"}
    assert alphafair.repair(census[:500], **roles | options).to_dict()["method"] == method
    assert alphafair.AlphaTree().method == "guarded"
