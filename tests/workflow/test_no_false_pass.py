"""Files on which a verdict could easily pass wrongly, name the wrong people or give one away."""

import re

import numpy as np
import pandas as pd
import pytest
from audited_files import COLUMNS, biased_frame, run, said, saved
from scipy.special import expit

import alphafair
from alphafair.reports.audit.repair_words import price_clause
from alphafair.reports.markup import number, percents

pytestmark = pytest.mark.filterwarnings("ignore::alphafair.AlphaFairWarning")
ROLES = {"score": "score", "label": "y", "group": "sex"}


def hires(cells, *columns):
    """Rows from (keys..., people, hired)."""
    rows = [(*keys, int(i < hired)) for *keys, people, hired in cells for i in range(people)]
    return pd.DataFrame(rows, columns=[*columns, "hired"])


def calibrated(rows, seed=0, groups=("F", "M")):
    random = np.random.default_rng(seed)
    score = expit(random.normal(0, 1.5, rows))
    y = (random.random(rows) < score).astype(int)
    return pd.DataFrame({"score": score, "y": y, "sex": random.choice(groups, rows)})


def tone(result):
    return re.search(r'<section id="summary" class="(\w+)"', result.to_html())[1]


@pytest.mark.parametrize("adverse", [False, True])
def test_without_a_threshold_the_scoring_ratio_is_judged_and_leads(adverse):
    frame = calibrated(4_000).eval("score = 0.1 + score / 3 - 0.08 * (sex == 'F')")
    frame["score"] += 0 if adverse else 0.5
    options = {"score": "score", "group": "sex", "min_ratio": 0.8, "adverse": adverse}
    result = alphafair.audit(frame, **options)
    rates = ((frame.score > frame.score.median()) != adverse).groupby(frame.sex).mean()
    assert result.holds is False
    assert f"scoring ratio is {rates.min() / rates.max():.3f}" in result.to_dict()["summary"][0]
    assert result.to_dict()["median"] == pytest.approx(frame.score.median(), abs=1e-3)
    assert f"median score of {result.to_dict()['median']:g}" in said(result.to_dict())
    assert len(alphafair.audit(frame, **options, threshold=0.5).to_dict()["constraints"]) == 1


def test_the_median_counts_the_rows_whose_category_is_unknown():
    frame = calibrated(1_001).drop(columns="y")
    frame["sex"] = frame.sex.mask(frame.score > 0.7)
    found = alphafair.audit(frame, score="score", group="sex", drop_blanks=True).to_dict()
    expected = (frame.score > frame.score.median()).groupby(frame.sex).mean()
    assert [each["scoring_rate"] for each in found["groups"]] == pytest.approx(list(expected))


@pytest.mark.parametrize("reference", [None, "sex=M"])
def test_a_small_group_with_a_fiftieth_of_the_rows_is_the_reference(reference):
    cells = [("F", "a", 20, 16), ("F", "b", 300, 120), ("M", "a", 80, 40), ("M", "b", 300, 180)]
    columns = {"group": ["sex", "race"], "each": ["sex", "race"], "reference": reference}
    found = alphafair.audit(hires(cells, "sex", "race"), decision="hired", **columns).to_dict()
    assert [each["impact_ratio"]["value"] for each in found["groups"]] == [1, 0.5, 0.625, 0.75]


def test_a_group_that_cannot_be_measured_keeps_a_limit_from_holding():
    frame = calibrated(20_000, groups=("F", "M", "X"))
    options = ROLES | {"criterion": "eoo", "tolerance": 0.05}
    assert alphafair.audit(frame, **options).holds
    found = alphafair.audit(frame.eval("y = y * (sex != 'X')"), **options).to_dict()
    assert found["holds"] is None and found["constraints"][0]["unjudged"] == ["sex = X"]
    assert '"sex = X" could not be judged' in found["summary"][0]


def test_a_check_just_beyond_its_limit_is_no_pass():
    frame = biased_frame(20_000)
    tree = alphafair.repair(frame, **ROLES, criterion="impact_ratio").tree
    new = biased_frame(20_000, seed=1)
    ratio = alphafair.audit(new, wrapper=tree).to_dict()["constraints"][0]["after"]["value"]
    limit = round(ratio + 0.005, 3)
    assert alphafair.audit(new, wrapper=tree, min_ratio=ratio - 0.005).holds
    result = alphafair.audit(new, wrapper=tree, min_ratio=limit)
    found = result.to_dict()
    assert (found["holds"], found["verdict"], tone(result)) == (None, "improved", "caution")
    assert f"to {ratio:.3f}, below the limit of {limit:g}" in found["summary"][0]


def test_the_fitting_rows_cannot_show_that_a_repair_holds():
    frame = biased_frame(20_000)
    tree = alphafair.repair(frame, **ROLES, criterion="eoo").tree
    assert alphafair.audit(frame, wrapper=tree).holds is None
    assert alphafair.audit(biased_frame(20_000, seed=1), wrapper=tree).holds


def test_one_drifted_month_gives_one_answer():
    tree = alphafair.repair(biased_frame(8_000), **ROLES, criterion="eoo").tree
    frame = biased_frame(12_000, seed=1).assign(month=lambda rows: rows.index % 12 + 1)
    frame.loc[frame.month == 7, "score"] *= 0.8
    assert alphafair.audit(frame, wrapper=tree).to_dict()["drift"] == []
    found = alphafair.audit(frame, wrapper=tree, by="month").to_dict()
    assert {each["period"] for each in found["drift"]} == {"7"}
    assert "No change" not in said(found) and "changed since fitting" in found["summary"][0]


@pytest.mark.parametrize(
    "names",
    [
        ("Jan", "February", "April"),
        ("Q4 2023", "Q1 2024", "Q2 2024"),
        ("Dec-23", "Apr-24", "May-24"),
    ],
)
def test_the_summary_names_the_bad_period_and_four_people_do_not(names):
    cells = [
        (name, group, people, hired[place])
        for place, name in enumerate(names)
        for group, people, hired in [
            ("a", 500, (300, 300, 300)),
            ("b", 200, (120, 50, 120)),
            ("c", 4, (2, 2, 0)),
        ]
    ]
    result = alphafair.audit(hires(cells, "when", "g"), decision="hired", group="g", by="when")
    found = result.to_dict()
    assert tuple(each["period"] for each in found["periods"]) == names
    assert f"widest gap is in {names[1]}: people with g = b were" in said(found)
    chart = result.to_html().split('id="periods"')[1].split("</table>")[0]
    assert re.findall(r'<div class="after">([\d.]+)<', chart) == ["0.000", "0.350", "0.000"]


@pytest.mark.parametrize("adverse", [False, True])
def test_summary_and_cautions_agree_on_who_false_positives_harm(adverse):
    options = ROLES | {"criterion": "fpr", "adverse": adverse, "force": True}
    found = alphafair.repair(biased_frame(6_000), **options).to_dict()
    worst = (max if adverse else min)(found["groups"], key=lambda group: group["fpr"])["name"]
    assert f"y = 0, those with {worst} were" in said(found)
    assert worst not in found["side_effects"].get("levels_down", [])


@pytest.mark.parametrize("people", [{}, {"id": "person"}])
def test_nothing_gives_the_score_or_outcome_of_a_group_under_five(people):
    rows = 12 if people else 4
    frame = biased_frame(2_000).assign(person=lambda x: x.index.where(x.index >= rows, 0))
    frame.loc[: rows - 1, ["sex", "y", "score"]] = "X", 0, 0.7313
    tree = alphafair.repair(frame, **ROLES, **people, criterion="eoo").tree
    for result in (alphafair.audit(frame, **ROLES, **people), alphafair.audit(frame, wrapper=tree)):
        found = result.to_dict()
        given = {key for key, value in found["groups"][2].items() if isinstance(value, int | float)}
        assert given == {
            "rows",
            "effective_rows",
            "selected",
            "selection_rate",
            "below_four_fifths",
        }
        for key in ("scoring_ratio", "calibration", "observed_over_expected"):
            assert found["groups"][2][key]["value"] is None
        means = [each["mean_score"] for each in found["groups"][:2]]
        assert found["gaps"]["sp"]["value"] == pytest.approx(np.ptp(means))
        lines = result.to_text(verbose=True).splitlines() + result.to_html().splitlines()
        assert not [line for line in lines if "sex = X" in line and "0.73" in line]


def test_a_blind_summary_says_how_well_the_rules_predict_the_group():
    frame = biased_frame(4_000)
    frame["hint"] = (frame.sex == "F") ^ (frame.index % 4 == 0)
    result = alphafair.repair(frame, **ROLES, criterion="eoo", blind=True, features="hint")
    for each in (result, alphafair.audit(frame, wrapper=result.tree)):
        area = re.search(r'predict "sex" with an AUC of (0\.\d+)', " ".join(str(each).split()))
        assert float(area[1]) == pytest.approx(0.75, abs=0.02)


def test_calibration_is_judged_and_gated(tmp_path):
    good = calibrated(30_000)
    bad = good.assign(score=good.score.mask(good.sex == "F", good.score * 0.8))
    gate = [*COLUMNS, "--criterion", "calibration", "--strict"]
    assert [run("audit", saved(each, tmp_path), *gate)[0] for each in (good, bad)] == [0, 3]
    assert alphafair.audit(good, **ROLES, criterion="calibration").holds
    found = alphafair.audit(
        bad, **ROLES, criterion="eoo,calibration", tolerance=[0.5, 0.2]
    ).to_dict()
    limits = {each["kind"]: each for each in found["constraints"]}
    assert (limits["gap"]["bound"], limits["calibration"]["bound"]) == (0.5, 0.2)
    women = bad[bad.sex == "F"]
    error = limits["calibration"]["before"]["value"]
    assert found["holds"] and error == pytest.approx((women.y - women.score).mean(), abs=0.003)
    tree = alphafair.repair(bad, **ROLES, criterion="calibration").tree
    assert alphafair.audit(bad[1:], wrapper=tree, criterion="calibration", tolerance=0.05).holds


def test_small_calibrated_files_do_not_fail_the_gate():
    frames = (calibrated(300, seed, tuple("ABCD")) for seed in range(20))
    answers = [alphafair.audit(each, **ROLES, criterion="calibration").holds for each in frames]
    assert answers.count(False) <= 1


def test_mended_probabilities_are_not_judged_at_a_threshold_that_nobody_set():
    frame = calibrated(8_000)
    frame["y"] *= frame.index % 5 == 0
    found = alphafair.repair(frame, **ROLES, criterion="calibration").to_dict()
    assert found["changed"] and not found["side_effects"] and "selected" not in said(found)
    found = alphafair.repair(frame, **ROLES, criterion="calibration", threshold=0.5).to_dict()
    assert "selects_nobody" in found["side_effects"]


def test_points_are_not_criticised_as_probabilities_and_keep_their_scale():
    frame = biased_frame().eval("score = 300 + 550 * score")
    result = alphafair.audit(frame, **ROLES, score_range=(300, 850), criterion="sp")
    assert "alibration" not in result.to_text(verbose=True)
    assert f"scored {frame.score[frame.sex == 'F'].mean():.1f} on" in said(result.to_dict())


def test_figures_are_written_so_that_they_can_be_compared():
    assert percents(0.064, 0.097) == ["6.4%", "9.7%"]
    assert percents(0.064, 0.3) == ["6.4%", "30.0%"]
    assert [number(x, limit=0.8) for x in (0.79996, 0.8, 0.8003)] == ["0.79996", "0.800", "0.8003"]
    assert "at over 1,000 times" in price_clause(1.4e-7) and "at 3 times" in price_clause(0.25)


def test_the_terminal_takes_one_screen_and_verbose_has_the_rest(tmp_path):
    frame = biased_frame(6_000, groups=tuple("ABCDEFGHIJ"))
    columns = {"score": "score", "label": "y", "each": ["sex", "job", "age:30,50"]}
    fixed = alphafair.repair(frame, **columns, criterion="eoo")
    checked = alphafair.audit(biased_frame(6_000, 3, 1, tuple("ABCDEFGHIJ")), wrapper=fixed.tree)
    for result in (alphafair.audit(frame, **columns), fixed, checked):
        assert len(str(result).splitlines()) <= 32
        verbose = " ".join(result.to_text(verbose=True).split())
        assert all(text in verbose for text in result.to_dict()["summary"])
    assert "Outcomes" in run("audit", saved(frame, tmp_path), *COLUMNS, "--verbose")[1]
