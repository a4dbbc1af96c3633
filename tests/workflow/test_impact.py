"""Impact ratios, calibration, limits and periods of a plain audit, against pandas."""

import numpy as np
import pandas as pd
import pytest
from audited_files import COLUMNS, biased_frame, run, said, saved

import alphafair
from alphafair import AlphaFairError, AlphaFairWarning

FRAME = biased_frame(3_000, groups=("F", "M", "X"))
ROLES = {"score": "score", "label": "y", "group": "sex"}


def audit(frame=FRAME, **options):
    return alphafair.audit(frame, **(ROLES | options))


def hires(**counts):
    """For each group, so many hired out of so many."""
    rows = [(name, int(i < hired)) for name, (hired, n) in counts.items() for i in range(n)]
    return pd.DataFrame(rows, columns=["sex", "hired"])


@pytest.mark.parametrize("adverse", [False, True])
def test_each_groups_figures_are_those_that_pandas_gives(adverse):
    groups, by_sex = audit(reference="sex=m", adverse=adverse).groups, FRAME.groupby("sex")
    favoured = ((FRAME.score > 0.5) != adverse).groupby(FRAME.sex).mean()
    above = (FRAME.score > FRAME.score.median()).groupby(FRAME.sex).mean()
    scoring = 1 - above if adverse else above
    rows, means, variances = by_sex.size(), by_sex.score.mean(), by_sex.score.var()
    squares = (rows - 1) * variances
    expected = {
        "impact_ratio": favoured / favoured.M,
        "scoring_rate": above,
        "scoring_ratio": scoring / scoring.M,
        "smd": (means - means.M) / np.sqrt((squares + squares.M) / (rows + rows.M - 2)),
        "fnr": (FRAME.score <= 0.5)[FRAME.y == 1].groupby(FRAME.sex).mean(),
        "observed_over_expected": by_sex.y.mean() / means,
        "selected": (FRAME.score > 0.5).groupby(FRAME.sex).sum(),
    }
    for key, values in expected.items():
        assert list(groups[key]) == pytest.approx(list(values)), key
    assert list(groups.below_four_fifths) == [not adverse, False, False]


def test_weights_count_as_copies_in_every_figure():
    frame = FRAME.assign(w=1 + FRAME.y * 2 + (FRAME.job == "cook"))
    weighted, copied = audit(frame, weight="w"), audit(frame.loc[frame.index.repeat(frame.w)])
    for key in ("impact_ratio", "scoring_rate", "observed_over_expected", "calibration", "smd"):
        assert list(weighted.groups[key]) == pytest.approx(list(copied.groups[key]), rel=1e-3)


def test_the_reference_is_the_most_favoured_group_that_is_large_enough():
    frame = hires(F=(40, 100), M=(50, 100), X=(5, 5), Y=(39, 100), Z=(0, 3))
    found = alphafair.audit(frame, decision="hired", group="sex").to_dict()
    assert found["attributes"][0]["reference"] == "sex = M"
    assert [each["impact_ratio"]["value"] for each in found["groups"]] == [0.8, 1, 2, 0.78, 0]
    assert [each["below_four_fifths"] for each in found["groups"]] == [0, 0, 0, 1, 1]
    assert said(found).index('"sex = Y"') < said(found).index('"sex = Z"')
    assert "clearly selected less" not in said(found)
    assert "smd" not in found["groups"][0]


@pytest.mark.parametrize("value", ["20", "<25", "age < 25"])
def test_a_band_is_named_in_any_plain_way(value):
    found = audit(group=["age:25", "sex"], reference=[f"age={value}", "sex=F"]).to_dict()
    assert found["reference"] == "age < 25 & sex = F"


def test_a_reference_that_no_row_has_is_refused():
    with pytest.raises(AlphaFairError, match="Choose from 'F', 'M', 'X'"):
        audit(reference="sex=male")


def test_a_row_with_one_unknown_category_counts_in_the_other_tables():
    frame = FRAME.assign(job=FRAME.job.mask(FRAME.index < 300), sex=FRAME.sex.mask(FRAME.age > 65))
    with pytest.warns(AlphaFairWarning, match="Dropped"):
        result = audit(frame, group=["sex", "job"], each=["sex", "job"], drop_blanks=True)
    found, kept = result.to_dict(), frame.dropna(subset=["sex", "job"], how="all")
    assert found["rows"] == len(kept)
    assert found["error"] == pytest.approx(((kept.score > 0.5) != kept.y).mean())
    for table, columns in zip(found["attributes"], (["sex", "job"], ["sex"], ["job"]), strict=True):
        chosen = (frame.score > 0.5).groupby([frame[name] for name in columns])
        assert table["unknown"] == frame[columns].isna().any(axis=1).sum()
        assert [each["rows"] for each in table["groups"]] == list(chosen.size())
        ratios = [each["impact_ratio"]["value"] for each in table["groups"]]
        assert ratios == pytest.approx(list(chosen.mean() / chosen.mean().max()))
    assert '300 for "job"' in said(found)


def test_calibration_names_the_group_whose_scores_are_off():
    found = audit().to_dict()
    assert 'are too low for "sex = F".' in said(found)
    assert [each["calibration"]["low"] > 0 for each in found["groups"]] == [True, False, False]
    stretched = biased_frame(20_000, bias=0).eval("score = score**3 / (score**3 + (1 - score)**3)")
    assert "off in parts of their range" in said(audit(stretched).to_dict())


def test_one_decision_for_all_comes_first_and_points_to_the_threshold():
    headline = audit(FRAME.eval("score = score / 4")).to_dict()["summary"][0]
    assert headline.startswith("Every row gets the same decision")
    assert "threshold: it is 0.5" in headline


def test_the_ends_of_a_scale_are_no_certainties_and_ties_with_the_threshold_are_counted():
    deciles = np.ceil(FRAME.score * 10).clip(1)
    found = audit(FRAME.assign(score=deciles), score_range=(1, 10), threshold=4).to_dict()
    chances = (deciles.clip(1.5, 9.5) - 1) / 9
    losses = -np.log(chances.where(FRAME.y == 1, 1 - chances))
    assert found["log_loss"] == pytest.approx(losses.mean())
    assert f"{(deciles == 4).sum()} rows score exactly the threshold" in said(found)


@pytest.mark.parametrize(
    ("hired", "holds", "code"), [(490, True, 0), (385, None, 0), (300, False, 3)]
)
def test_strict_fails_only_where_a_limit_is_clearly_broken(tmp_path, hired, holds, code):
    file = saved(hires(F=(hired, 1_000), M=(500, 1_000)), tmp_path)
    assert alphafair.audit(file, decision="hired", group="sex", min_ratio=0.8).holds is holds
    command = ["audit", file, "--decision", "hired", "--group", "sex"]
    assert run(*command, "--min-ratio", 0.8, "--strict")[0] == code
    assert run(*command, "--criterion", "selection_rate", "--tolerance", 0.1, "--strict")[0] == code
    assert run(*command, "--min-ratio", 0.8)[0] == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--strict"], "no limit to judge by"),
        (["--tolerance", 0.1], "Say which"),
        (["--criterion", "cvar"], "no limit to judge by"),
        (["--criterion", "eoo"], "needs outcomes"),
    ],
)
def test_a_limit_that_could_never_be_broken_is_refused(tmp_path, options, words):
    code, _, err = run("audit", saved(FRAME, tmp_path), *COLUMNS[:2], *COLUMNS[4:], *options)
    assert code == 2 and words in err


def test_each_period_is_an_audit_of_its_rows_and_one_bad_month_fails_the_gate():
    months = {
        "2024-01-31": biased_frame(9_000, bias=0, groups=("F", "M", "X")),
        "2024-02-01": biased_frame(600, bias=2),
        "2023-12-15": biased_frame(1, bias=0),
    }
    frame = pd.concat([rows.assign(day=day) for day, rows in months.items()])
    result = audit(frame, by="day", min_ratio=0.8)
    periods = result.to_dict()["periods"]
    assert [each["period"] for each in periods] == ["2023-12", "2024-01", "2024-02"]
    assert [each["holds"] for each in periods] == [None, True, False]
    assert periods[2]["gaps"] == audit(months["2024-02-01"]).to_dict()["gaps"]
    assert audit(frame, min_ratio=0.8).holds and result.holds is False
    assert "broken in 2024-02" in result.to_dict()["summary"][0]
    assert "2024-02" in result.to_html()


def test_dates_that_a_spreadsheet_saved_as_numbers_are_pointed_out():
    with pytest.warns(AlphaFairWarning, match="45292, look like"):
        audit(FRAME.assign(day=45_292 + FRAME.index % 2), by="day")


@pytest.mark.parametrize("options", [{}, {"weight": "w", "id": "person"}])
def test_an_attribute_may_be_unknown_for_a_whole_period(options):
    frame = FRAME.assign(year=2023 + FRAME.index % 2, w=FRAME.age, person=FRAME.index // 3)
    frame["job"] = frame.job.mask(frame.year == 2023)
    result = audit(frame, each="job", by="year", drop_blanks=True, min_ratio=0.8, **options)
    early, late = (each["attributes"][1] for each in result.to_dict()["periods"])
    assert (early["unknown"], early["gaps"]["eoo"]["value"]) == (1_500, None)
    assert late["unknown"] == 0 and late["gaps"]["eoo"]["value"] > 0
