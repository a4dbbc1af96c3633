"""Groups compared within strata, against statsmodels and Berkeley's admissions of 1973."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from statsmodels.stats.contingency_tables import StratifiedTable

import alphafair
from alphafair.errors import AlphaFairError, AlphaFairWarning

# Admitted and applied, in departments A to F (Bickel, Hammel and O'Connell, 1975).
BERKELEY = {
    "men": [(512, 825), (353, 560), (120, 325), (138, 417), (53, 191), (22, 373)],
    "women": [(89, 108), (17, 25), (202, 593), (131, 375), (94, 393), (24, 341)],
}
COLUMNS = {"score": "score", "label": "y", "within": "job"}


def staff(rows=3_000, seed=0, bias=0.8):
    """Women apply for the jobs with higher scores, which hides that they score lower in each."""
    random = np.random.default_rng(seed)
    sex, race = random.integers(2, size=rows), random.integers(3, size=rows)
    job = random.integers(6, size=rows) + 2 * sex + race
    logits = random.normal(size=rows) + 0.4 * (job - 4.5) - bias * (sex + race / 2 - 1)
    return pd.DataFrame(
        {
            "score": expit(logits),
            "y": (random.random(rows) < expit(logits)).astype(float),
            "sex": np.array(["m", "f"])[sex],
            "race": np.array(["a", "b", "c"])[race],
            "job": [f"job {each}" for each in job],
        }
    )


def pooled_ratio(frame, column, group, reference, event):
    """statsmodels' Mantel-Haenszel risk ratio."""
    people = frame.assign(w=frame.get("w", 1.0), event=event)
    sums = people.groupby(["job", column, "event"]).w.sum()
    tables = [
        np.array(
            [[sums.get((job, who, x), 0) for x in (True, False)] for who in (group, reference)]
        )
        for job in frame.job.unique()
    ]
    return StratifiedTable([each for each in tables if each.any()]).riskratio_pooled


def test_berkeley():
    frame = pd.DataFrame(
        {"sex": sex, "dept": dept, "admit": admit, "n": count}
        for sex, cells in BERKELEY.items()
        for dept, (admitted, applied) in zip("ABCDEF", cells, strict=True)
        for admit, count in ((1, admitted), (0, applied - admitted))
    )
    options = {"decision": "admit", "group": "sex", "count": "n", "min_ratio": 0.8, "strict": True}
    with pytest.raises(AlphaFairError, match="broken"):
        alphafair.audit(frame, **options)
    result = alphafair.audit(frame, **options, within="dept")
    found = result.to_dict()
    women, worst = found["groups"][1], found["adjusted"]["gaps"]["selection_rate"]["worst_stratum"]
    assert result.holds
    assert women["impact_ratio"]["value"] == pytest.approx(0.681830, abs=1e-6)
    assert women["adjusted"]["impact_ratio"]["value"] == pytest.approx(1.058307, abs=1e-6)
    assert women["adjusted"]["selection_gap"]["value"] == pytest.approx(0.018425, abs=1e-6)
    assert (worst["name"], round(worst["gap"]["value"], 3)) == ("dept = A", 0.203)
    assert result.groups.adjusted_impact_ratio_low[1] < 1
    assert "0.682" in result.to_text() and "0.682" in result.to_html()


@pytest.mark.parametrize("adverse", [False, True])
def test_each_pair_has_statsmodels_ratio_with_weights_and_blank_labels(adverse):
    frame = staff().assign(w=np.random.default_rng(1).lognormal(0, 0.5, 3_000))
    frame.loc[::7, "y"] = np.nan
    options = {"each": ["sex", "race"], "weight": "w", "adverse": adverse, "min_ratio": 0.8}
    found = alphafair.audit(frame, **COLUMNS, **options).to_dict()
    selected, positives = frame.score > 0.5, frame[frame.y == 1]
    for attribute, limit in zip(found["attributes"], found["constraints"], strict=True):
        column, reference = attribute["name"], attribute["reference"].split(" = ")[1]
        for group in attribute["groups"]:
            pair, adjusted = (column, group["name"].split(" = ")[1], reference), group["adjusted"]
            impact = pooled_ratio(frame, *pair, selected != adverse)
            assert adjusted["impact_ratio"]["value"] == pytest.approx(impact)
            true_positive = pooled_ratio(positives, *pair, positives.score > 0.5)
            assert adjusted["tpr_ratio"]["value"] == pytest.approx(true_positive)
        pairs = combinations(frame[column].unique(), 2)
        ratios = np.array([pooled_ratio(frame, column, *x, selected != adverse) for x in pairs])
        assert limit["before"]["value"] == pytest.approx(np.minimum(ratios, 1 / ratios).min())


def test_rows_with_nobody_to_compare_are_counted_and_blanks_are_a_stratum():
    frame = staff()
    frame.loc[::10, "job"] = None
    with pytest.warns(AlphaFairWarning, match="300 rows with a blank"):
        found = alphafair.audit(frame, **COLUMNS, group="sex").to_dict()
    filled = frame.fillna({"job": "other"})
    alone = filled.groupby("job").sex.transform("nunique") == 1
    assert found["adjusted"]["rows_lost"] == pytest.approx(alone.mean()) and alone.any()
    assert found["groups"] == alphafair.audit(filled, **COLUMNS, group="sex").to_dict()["groups"]


def test_a_group_that_shares_no_stratum_keeps_a_limit_from_holding():
    frame = staff(bias=0)
    frame.loc[frame.race == "c", "job"] = "apart"
    result = alphafair.audit(frame, **COLUMNS, group="race", min_ratio=0.5)
    assert result.holds is None and result.to_dict()["constraints"][0]["unjudged"] == ["race = c"]


def test_copies_of_a_person_do_not_narrow_the_interval():
    frame = staff(600).reset_index()
    once, thrice = (
        alphafair.audit(rows, **COLUMNS, group="sex", id="index").groups.adjusted_selection_gap_low
        for rows in (frame, pd.concat([frame] * 3))
    )
    assert thrice.to_numpy() == pytest.approx(once.to_numpy(), abs=0.003)


def test_each_period_is_adjusted_on_its_own_rows():
    frame = staff().assign(year=np.arange(3_000) % 2 + 2020)
    options = COLUMNS | {"group": "sex", "criterion": "selection_rate"}
    result = alphafair.audit(frame, **options, by="year")
    alone = alphafair.audit(frame[frame.year == 2021], **options)
    assert result.to_dict()["periods"][1]["adjusted"] == alone.to_dict()["adjusted"]
    assert result.holds is False and "2021" in result.to_html()


@pytest.mark.parametrize(
    ("control", "message"),
    [
        (lambda frame: (frame.score * 10).astype(int), "follows from the score"),
        (lambda frame: ((frame.score - 0.5).abs() * 6).astype(int), "follows from the score"),
        (lambda frame: frame.score > 0.5, "follows from the score"),
        (lambda frame: frame.sex, "nobody can be compared"),
        (lambda frame: frame.index, "nobody can be compared"),
    ],
)
def test_a_control_that_leaves_nothing_to_see_is_refused(control, message):
    with pytest.raises(AlphaFairError, match=message):
        alphafair.audit(staff().assign(job=control), **COLUMNS, group="sex")


@pytest.mark.parametrize(
    ("group", "limit"),
    [("sex", {"criterion": "eoo"}), ("race", {"criterion": "impact_ratio", "min_ratio": 0.95})],
)
def test_a_repair_meets_the_adjusted_limit_and_remembers_the_column(tmp_path, group, limit):
    frame, path = staff(6_000), tmp_path / "w.json"
    fixed = alphafair.repair(frame, **COLUMNS, group=group, **limit, output=path)
    after = frame.assign(score=fixed.tree.transform(frame, scores=frame.score))
    judged = alphafair.audit(after, **COLUMNS, group=group, **limit).to_dict()["constraints"][0]
    (reached,) = json.loads(path.read_text())["fitted"]["reached"]
    assert reached == pytest.approx(judged["before"]["value"])
    assert reached <= 0.02 if group == "sex" else reached >= 0.95
    check = alphafair.audit(staff(6_000, seed=1), wrapper=path)
    assert check.to_dict()["adjusted"]["within"] == ["job"] and check.holds is not False
    assert "within" in check.to_html()
    with pytest.raises(AlphaFairError, match="job"):
        alphafair.audit(frame.drop(columns="job"), wrapper=path)


def test_the_menu_is_of_adjusted_gaps():
    options = COLUMNS | {"group": "sex", "criterion": "selection_rate"}
    gaps = alphafair.frontier(staff(), **options).table.selection_rate
    start = alphafair.audit(staff(), **options).to_dict()["adjusted"]["gaps"]["selection_rate"]
    assert gaps[0] == pytest.approx(start["value"]) and gaps.iloc[-1] < 0.04 < 0.15 < gaps[0]


def test_a_fit_that_cannot_adjust_is_refused():
    with pytest.raises(AlphaFairError, match="--within"):
        alphafair.repair(staff(), **COLUMNS, group="sex", criterion="calibration")
