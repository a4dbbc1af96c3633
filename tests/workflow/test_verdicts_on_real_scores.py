"""Scores that are no probabilities, rows that are not independent, and decisions that harm."""

import re

import numpy as np
import pandas as pd
import pytest
from audited_files import said
from scipy.special import expit, logit
from sklearn.metrics import log_loss, roc_auc_score

import alphafair
from alphafair.workflow import repair as repair_module

pytestmark = pytest.mark.filterwarnings("ignore::alphafair.AlphaFairWarning")


def people(rows=6_000, shift=0.5, centre=0.0, seed=0):
    """Group a's scores are too high by ``shift`` in log-odds, and group b's too low."""
    random = np.random.default_rng(seed)
    x, g = random.normal(size=rows), np.resize(["a", "b"], rows)
    score = expit(x + np.where(g == "a", shift, -shift))
    y = (random.random(rows) < expit(x + centre)).astype(int)
    return pd.DataFrame({"score": score, "y": y, "g": g, "noise": random.normal(size=rows)})


BASE, RARE = people(), people(shift=0.3, centre=-2.5)


def repaired(frame, criterion, **options):
    columns = {"score": "score", "label": "y", "group": "g"}
    result = alphafair.repair(frame, criterion=criterion, **columns | options)
    return result, result.to_dict()


def new_scores(result, frame):
    return result.tree.transform(frame, scores=frame.score.to_numpy())


@pytest.mark.parametrize(
    ("scores", "threshold"), [(RARE.score, 0.6), (0.047 + 0.002 * logit(RARE.score), 0.048)]
)
def test_groups_meet_between_their_old_rates_and_the_verdict_gives_the_price(scores, threshold):
    frame = RARE.assign(score=scores)
    result, found = repaired(frame, "selection_rate", threshold=threshold)
    was, now = frame.score > threshold, new_scores(result, frame) > threshold
    assert result.verdict == "met"
    assert was[frame.g == "b"].mean() + 0.05 < now.mean() < was[frame.g == "a"].mean() - 0.05
    near = frame.score.rank(pct=True).between(0.9 - was.mean(), 1.1 - was.mean())
    assert found["price"] == pytest.approx(frame.y[near].mean(), abs=0.02)
    paid = np.where(frame.y, 1 - found["price"], found["price"]) * (was != frame.y)
    assert found["cost"] == pytest.approx(2 * paid.mean())
    rise = found["after"]["cost"] - found["cost"]
    assert found["change"]["cost"]["value"] == pytest.approx(rise)
    assert found["columns_read"] == ["g"]
    cost = f"from {100 * found['cost']:.1f} to"
    for figure in (f"{was.mean():.1%}", cost, f"{found['after']['auc']:.3f}"):
        assert figure in said(found)


def test_a_rise_in_error_is_not_costly_where_the_cost_stays():
    """Group b's scores are too low, so selecting more of it adds errors that are worth making."""
    frame = people(shift=0.6, centre=-3.0)
    _, found = repaired(frame, "selection_rate", threshold=0.8, costs=(1, 15))
    assert found["change"]["error"]["value"] > 0.1
    assert found["change"]["cost"]["value"] < 0
    assert found["side_effects"] == {"moves_volume": []}


def test_selecting_nobody_is_never_met_and_is_kept_only_by_force():
    for force in (False, True):
        result, found = repaired(RARE, "selection_rate", costs=(1, 1), force=force)
        assert (found["verdict"], found["changed"]) == ("worse", force)
        assert found["side_effects"]["selects_nobody"] == []
        assert np.array_equal(new_scores(result, RARE), RARE.score) != force


@pytest.mark.parametrize("criterion", ["eoo", "sp"])
def test_a_threshold_that_selects_nobody_is_named_first(criterion):
    _, found = repaired(BASE.assign(score=BASE.score / 3), criterion)
    assert (found["verdict"], found["changed"]) == ("inconclusive", False)
    assert "same decision" in found["summary"][0]
    assert "threshold" in found["summary"][0]


def test_with_tied_scores_the_verdict_is_about_the_saved_wrapper():
    own_rows = 0
    for levels, seed in [(1, 0), *((levels, seed) for levels in (9, 19) for seed in range(4))]:
        frame = people(2_000, seed=seed)
        frame["score"] = (frame.score * levels).round() / levels
        result, found = repaired(frame, "eoo", force=True)
        now = pd.Series(new_scores(result, frame) > 0.5)
        rates = [group["selection_rate"] for group in found["after"]["groups"]]
        assert rates == pytest.approx(now.groupby(frame.g).mean().tolist(), abs=0.01)
        gap = np.ptp(now[frame.y == 1].groupby(frame.g).mean())
        assert ("tied" in found["summary"][0]) == (gap > 0.02)
        if not found["held_out"]:
            own_rows += 1
            assert found["after"]["gaps"]["eoo"]["value"] == pytest.approx(gap)
            assert "saved repair's own" in said(found)
    assert own_rows


def test_a_repair_that_can_turn_no_decision_is_not_kept():
    _, found = repaired(BASE.assign(score=BASE.score.round()), "eoo")
    assert (found["verdict"], found["changed"]) == ("inconclusive", False)
    assert "tied" in found["summary"][0]


@pytest.mark.parametrize("options", [{}, {"id": "person"}])
def test_copies_of_a_person_are_no_evidence(options):
    frame = people(600, shift=0).rename_axis("person").reset_index()
    frame = frame.loc[frame.index.repeat(10)].reset_index(drop=True)
    if options:
        frame["noise"] += np.random.default_rng(0).normal(0, 1e-4, len(frame))
    _, found = repaired(frame, "cvar", features="noise", **options)
    assert not found["changed"]
    assert ("600 people" in " ".join(found["warnings"])) == (not options)
    _, once = repaired(frame[::10], "selection_rate")
    _, found = repaired(frame, "selection_rate", **options)
    assert found["gaps"]["eoo"] == pytest.approx(once["gaps"]["eoo"])


def test_copies_behind_coarse_scores_are_found_by_the_columns_that_are_not_used(tmp_path):
    frame = people(600, shift=0)
    frame = pd.concat([frame.assign(score=frame.score.round(1))] * 5, ignore_index=True)
    frame.loc[0, "score"] = None
    frame.to_csv(tmp_path / "numbered.csv", index_label="row")
    _, found = repaired(tmp_path / "numbered.csv", "eoo", drop_blanks=True)
    assert "2,999 rows count as 600 people" in found["warnings"][-1]
    nested = frame[1:].assign(noise=[[1]] * 2_999)
    assert repaired(nested, "eoo")[1]["warnings"] == []


def test_copies_are_found_without_outcomes_too():
    frame = people(600).drop(columns="y")
    _, found = repaired(pd.concat([frame] * 5), "selection_rate", label=None)
    assert "600 people" in found["warnings"][0]
    # Here the score gives the group away, and some rows repeat by chance.
    frame = frame.drop(columns="noise")
    frame["score"] = frame.score.round(3) + (frame.g == "a") * 1e-4
    assert repaired(frame, "selection_rate", label=None)[1]["warnings"] == []


@pytest.mark.parametrize("levels", [1, 9, 100])
def test_rows_that_repeat_by_chance_count_in_full(levels):
    frame = BASE.assign(score=(BASE.score * levels).round() / levels, noise=BASE.noise.round())
    _, found = repaired(frame, "eoo", features="noise", iterations=1)
    _, apart = repaired(frame.reset_index(), "eoo", features="noise", iterations=1, id="index")
    assert found["warnings"] == []
    assert found["gaps"]["eoo"] == pytest.approx(apart["gaps"]["eoo"], abs=1e-3)


def test_cautions_follow_who_is_harmed():
    random = np.random.default_rng(0)
    risk = np.r_[random.beta(2, 6, 1_000), random.beta(3, 4, 15_000)]
    groups = np.repeat(["a", "b"], [1_000, 15_000])
    frame = pd.DataFrame({"score": risk, "y": random.random(len(risk)) < risk, "g": groups})
    mirror = frame.assign(score=1 - frame.score, y=~frame.y)
    harmed = {"levels_down": ["g = a"]}
    assert repaired(frame, "selection_rate", adverse=True)[1]["side_effects"] == harmed
    assert repaired(mirror, "selection_rate")[1]["side_effects"] == harmed
    assert repaired(mirror, "selection_rate", adverse=True)[1]["side_effects"] == {}


@pytest.mark.parametrize("by_blank", [False, True])
def test_a_leak_is_a_caution_that_names_its_column(by_blank):
    sure = BASE.noise < 1.5
    later = BASE.noise.where(sure & (BASE.y == 1)) if by_blank else 1 * (~sure | (BASE.y == 1))
    result, found = repaired(BASE.assign(later=later), "fpr", features="later", iterations=4)
    assert "'later' all but gives the label away" in said(found)
    assert result.to_html().count("all but gives the label away") == 1


def test_deciles_get_moderate_scores_and_their_ends_are_no_certainties():
    sizes = {"big": [300] * 10, "small": [14, 5, 4, 1, 2, 3, 1, 1, 0, 1]}
    rows = [
        (decile, int(row < round(size * (decile + 1) / 13)), group)
        for group, counts in sizes.items()
        for decile, size in enumerate(counts, 1)
        for row in range(size)
    ]
    frame = pd.DataFrame(rows, columns=["score", "y", "g"])
    result, found = repaired(frame, "fpr", score_range=(1, 10), threshold=4, force=True)
    assert found["changed"]
    fair = new_scores(result, frame.assign(score=(frame.score - 1) / 9))
    assert fair[frame.score == 2].max() < 0.6
    chances = (frame.score.clip(1.5, 9.5) - 1) / 9
    assert found["log_loss"] == pytest.approx(log_loss(frame.y, chances))
    assert found["after"]["log_loss"] == pytest.approx(found["log_loss"], abs=0.01)


def test_equal_error_rates_hold_together_and_the_verdict_says_who_loses():
    result, found = repaired(BASE, ["eoo", "fpr"])
    now = pd.Series(new_scores(result, BASE) > 0.5).groupby([BASE.y, BASE.g]).mean()
    assert max(np.ptp(now[0]), np.ptp(now[1])) <= 0.02 + 1e-9
    assert [each["rate"] for each in found["constraints"]] == ["eoo", "fpr"]
    assert found["confidence"] == 0.975
    lost = ((BASE.score > 0.5) & (new_scores(result, BASE) <= 0.5) & (BASE.g == "a")).sum()
    told = re.search(r"No longer selected: ([\d,]+) with g = a", said(found))
    assert int(told[1].replace(",", "")) == pytest.approx(lost, rel=0.1)  # told of held-out rows


def test_a_blind_verdict_says_how_well_the_leaves_tell_the_group():
    frame = BASE.assign(height=BASE.noise + 2 * (BASE.g == "a"))
    result, found = repaired(frame, "selection_rate", blind=True, features="height", iterations=6)
    assert found["columns_read"] == ["height"]
    leaves = result.tree.wrapper_.leaves(frame, None)[:, 0]
    shares = (frame.g == "a").groupby(leaves).transform("mean")
    assert f'"g" with an AUC of {roc_auc_score(frame.g == "a", shares):.2f}' in said(found)


def test_blind_without_features_can_only_move_the_pass_mark():
    _, found = repaired(BASE, "impact_ratio", blind=True, min_ratio=0.6)
    assert (found["changed"], found["columns_read"]) == (True, [])
    assert found["after"]["volume"] > found["volume"]
    assert found["after"]["auc"] == pytest.approx(found["auc"], abs=1e-3)


def test_calibration_is_judged_in_every_group_of_every_attribute():
    frame = people(30_000, shift=0)
    frame["old"] = frame.noise > 1.3
    options = {"group": None, "each": ["g", "old"]}
    assert not repaired(frame, "calibration", **options)[1]["changed"]
    frame["score"] = expit(logit(frame.score) + frame.old)
    _, found = repaired(frame, "calibration", **options)
    by_g, by_age = found["constraints"]
    assert (by_g["attribute"], by_age["attribute"], found["changed"]) == ("g", "old", True)
    old = frame[frame.old]
    assert by_age["before"]["value"] == pytest.approx((old.score - old.y).mean(), abs=0.005)
    assert by_age["after"]["high"] < 0.06


def test_the_number_of_threads_changes_nothing(monkeypatch):
    options = {"features": "noise", "iterations": 4, "select": 0.3}
    _, alone = repaired(BASE, "selection_rate", **options)
    monkeypatch.setattr(repair_module, "_ROWS_FOR_THREADS", 0)
    assert repaired(BASE, "selection_rate", **options)[1] == alone
