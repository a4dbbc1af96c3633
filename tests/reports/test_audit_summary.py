"""The summary's figures, against pandas and against what the saved repair really does."""

import re
from collections import Counter

import pytest
from audited_files import biased_frame

import alphafair
from alphafair.reports.markup import percents

FRAME = biased_frame(6_000)
OPTIONS = {"score": "score", "label": "y", "group": "sex"}


def said(result):
    return " ".join(result.to_dict()["summary"])


def test_it_names_who_was_worse_off_by_the_labels_own_values():
    frame = FRAME.assign(repaid=FRAME.y.map({0: "No", 1: "Yes"}))
    rates = (frame.score > 0.5)[frame.y == 1].groupby(frame.sex).mean()
    assert (
        f"Of people with repaid = Yes, those with sex = F were selected {rates.F:.0%} of the time, "
        f"and the others {rates.M:.0%}."
    ) in said(alphafair.audit(frame, score="score", label="repaid", group="sex"))


def test_where_a_positive_decision_is_bad_the_most_flagged_are_worst_off():
    result = alphafair.repair(FRAME, **OPTIONS, adverse=True, criterion="impact_ratio")
    rate = (FRAME.score > 0.5)[FRAME.sex == "M"].mean()
    assert f"People with sex = M were flagged {rate:.0%} of the time" in said(result)
    for text in (str(result), result.to_html()):
        assert not re.findall(r"\w* selected|non.selection", text)


def test_a_tiny_group_does_not_lead():
    frame = FRAME.copy()
    frame.loc[:4, ["sex", "score"]] = "X", 0.0
    summary = alphafair.audit(frame, **OPTIONS).to_dict()["summary"]
    assert summary[1].startswith("People with sex = F were selected")


@pytest.mark.parametrize("trees", [1, 2])
def test_the_pass_marks_are_where_the_decisions_turn_on_the_files_own_scale(trees):
    frame = FRAME.assign(score=300 + 550 * FRAME.score)
    result = alphafair.repair(
        frame, **OPTIONS, score_range=(300, 850), criterion="eoo", trees=trees
    )
    assert "The pass mark was 575 " in said(result)
    marks = re.findall(r"sex = (\w), it (?:falls|rises) to (\d+)", said(result))
    assert marks
    for sex, mark in marks:
        people = frame[:2].assign(sex=sex, score=[int(mark) - 1, int(mark) + 1])
        found = alphafair.audit(people.drop(columns="y"), wrapper=result.tree).to_dict()
        assert found["after"]["volume"] == 0.5


def test_how_it_stands_and_the_price_are_the_held_out_figures():
    result = alphafair.repair(FRAME, **OPTIONS, criterion="eoo")
    found = result.to_dict()
    shares = percents(*(group["tpr"] for group in found["after"]["groups"]))
    assert "are selected {} of the time, and the others {}".format(*shares) in said(result)
    shares = percents(found["after"]["groups"][1]["tpr"], found["groups"][1]["tpr"])
    assert "sex = M are selected {} of the time, down from {}.".format(*shares) in said(result)


def test_the_terminal_gives_each_gap_once_and_a_judged_one_at_the_joint_level():
    result = alphafair.repair(FRAME, score="score", label="y", each=["sex", "job"], criterion="eoo")
    text, found = result.to_text(verbose=True), result.to_dict()
    intervals = Counter(re.findall(r"[-+]?\d\.\d+ \([-+]?\d\.\d+ to [-+]?\d\.\d+\)", text))
    assert set(intervals.values()) == {1}
    assert "after (97.5% interval)" in text
    for judged in found["constraints"]:
        assert "{value:.3f} ({low:.3f} to {high:.3f})".format(**judged["after"]) in intervals
    assert result.to_html().count(">share of wrong decisions<") == 1


def test_equal_error_rates_name_who_pays_in_each():
    result = alphafair.repair(FRAME, **OPTIONS, criterion="equalized_odds")
    assert re.search(r"y = 0, those with sex = M are selected \S+ of the time, down", said(result))
    assert re.search(r"y = 1, those with sex = M are selected \S+ of the time, down", said(result))


def test_where_nobody_is_selected_that_is_said_first_and_once():
    text = " ".join(str(alphafair.audit(FRAME.assign(score=FRAME.score / 3), **OPTIONS)).split())
    assert text.count("nobody is selected") == 1
    assert text.index("nobody is selected") < text.index("Who was worse off")
    assert "chance could explain" not in text


@pytest.mark.parametrize(("tiny", "counted"), [(1, False), (25, True)])
def test_a_tiny_group_sets_a_menus_figures_only_if_it_is_clearly_worse(tiny, counted):
    frame = FRAME[:2_000].copy()
    frame.loc[: tiny - 1, ["sex", "score"]] = "X", 0.01
    menu = alphafair.frontier(frame, **OPTIONS, criterion="impact_ratio", min_ratio=0.05)
    rates = (frame.score > 0.5).groupby(frame.sex).mean()
    assert menu.table.impact_ratio[0] == pytest.approx(0 if counted else rates.F / rates.M)


def test_at_several_thresholds_an_interval_is_headed_by_its_own_level():
    result = alphafair.audit(FRAME, **OPTIONS, within="job", threshold=[0.3, 0.5, 0.7])
    blocks = [" ".join(each.split()) for each in result.to_text(verbose=True).split("\n\n")]
    assert [each[:13] for each in blocks if "95%" in each] == ["Over all rows"]
    assert sum("98.3%" in each for each in blocks) == 4


def test_a_gap_that_rests_on_a_tiny_group_is_marked_and_the_mark_explained():
    frame = FRAME.copy()
    frame.loc[:9, ["sex", "score"]] = "X", 0.0
    text = alphafair.audit(frame, **OPTIONS, within="job").to_text(verbose=True)
    assert "selection rate *" in text.split("Gaps within")[1].split("\n\n")[0]
    few = alphafair.audit(FRAME[:150], **OPTIONS, criterion="eoo", by="job").to_text(verbose=True)
    periods = next(each for each in few.split("\n\n") if "worst off" in each)
    assert re.search(r"sex = \w \*", periods) and "* Rests on a tiny group" in periods
