import re

import numpy as np
import pandas as pd
import pytest
from audited_files import COLUMNS, biased_frame, fit, run, run_json, said, saved

from alphafair.model.storage import load_wrapper

FRAME = biased_frame()


def with_true_positive_rates(rates, positives):
    parts = [
        pd.DataFrame({"score": np.linspace(0, 0.5, n + 1)[1:] + rate / 2, "y": y, "sex": sex})
        for sex, rate, n in zip("FM", rates, positives, strict=True)
        for y in (0, 1)
    ]
    return pd.concat(parts).eval("score = score - 0.2 * (1 - y) * score")


def test_a_large_gap_is_met_and_the_wrapper_closes_it_on_new_rows(tmp_path):
    found = fit(biased_frame(20_000), tmp_path)
    assert (found["changed"], found["verdict"]) == (True, "met")
    assert found["change"]["eoo"]["high"] < -0.25
    assert "--features" in said(found)
    assert found["widened"] == []
    wrapper, new = load_wrapper(tmp_path / "w.json"), biased_frame(20_000, seed=1)
    scores = wrapper.transform(new, new.score.to_numpy(), wrapper.grouping.encode(new))
    assert np.ptp(pd.Series(scores > 0.5)[new.y == 1].groupby(new.sex).mean()) < 0.05


def test_on_fewer_rows_the_same_repair_is_an_improvement_with_the_rows_needed(tmp_path):
    found = fit(FRAME, tmp_path, "--features", "all")
    assert (found["changed"], found["verdict"]) == (True, "improved")
    assert all(3_000 < rows < 6_000 for rows in found["rows_needed"].values())
    assert 'rows of "sex = F" (now' in said(found)
    assert "--features" not in said(found)
    assert "job" in load_wrapper(tmp_path / "w.json").feature_columns


def test_noise_between_100_and_1000_positives_is_not_repaired_unless_forced(tmp_path):
    frame = with_true_positive_rates((0.64, 0.7), (100, 1_000))
    found = fit(frame, tmp_path)
    assert found["gaps"]["eoo"]["value"] == pytest.approx(0.06, abs=0.011)
    assert found["gaps"]["eoo"]["low"] == 0
    assert (found["changed"], found["verdict"], found["after"]) == (False, "not_needed", None)
    assert found["rows_needed"]["sex = F"] > 500
    wrapper = load_wrapper(tmp_path / "w.json")
    assert not wrapper.changed
    assert "cannot be told from chance" in wrapper.fitted.stop_reason
    assert fit(frame, tmp_path, "--force")["changed"]
    assert load_wrapper(tmp_path / "w.json").changed


def test_a_real_gap_within_the_tolerance_is_left_alone(tmp_path):
    frame = with_true_positive_rates((0.67, 0.7), (4_000, 4_000))
    found = fit(frame, tmp_path, "--tolerance", "0.05")
    assert found["gaps"]["eoo"]["low"] > 0
    assert (found["changed"], found["verdict"]) == (False, "not_needed")
    assert "within the limit" in load_wrapper(tmp_path / "w.json").fitted.stop_reason


def test_cvar_is_changed_only_where_held_out_rows_show_a_gain(tmp_path):
    found = fit(FRAME, tmp_path, criterion="cvar")
    assert (found["changed"], found["verdict"]) == (True, "improved")
    assert found["change"]["cvar"]["high"] < 0
    found = fit(biased_frame(bias=0), tmp_path, criterion="cvar")
    assert (found["changed"], found["verdict"]) == (False, "not_needed")


def test_a_repair_that_does_harm_is_not_kept_unless_forced(tmp_path):
    frame, options = biased_frame(12_000, bias=0), ("--method", "conservative")
    found = fit(frame, tmp_path, *options, criterion="cvar")
    assert (found["changed"], found["verdict"]) == (False, "worse")
    assert not load_wrapper(tmp_path / "w.json").changed
    found = fit(frame, tmp_path, *options, "--force", criterion="cvar")
    assert (found["changed"], found["verdict"]) == (True, "worse")


@pytest.mark.parametrize("criterion", ["sp", "selection_rate", "fpr"])
def test_each_criterion_narrows_its_own_gap_at_the_given_threshold(tmp_path, criterion):
    found = fit(FRAME, tmp_path, "--threshold", "0.3", criterion=criterion)
    assert found["after"]["gaps"][criterion]["value"] < 0.04 < found["gaps"][criterion]["low"]
    assert load_wrapper(tmp_path / "w.json").threshold == 0.3


def test_order_group_names_and_the_scale_of_weights_change_nothing(tmp_path):
    frame = FRAME.assign(score=FRAME.score.round(2), w=FRAME.age % 5 + 1)
    options = ("--weight", "w", "--features", "all")
    first = fit(frame, tmp_path, *options)
    first_tree = load_wrapper(tmp_path / "w.json").trees[0]
    moved = frame.sample(frac=1, random_state=0).iloc[:, ::-1].replace({"F": "Z", "cook": "baker"})
    second = fit(moved.eval("w = w * 100"), tmp_path, *options)
    assert first["verdict"] == second["verdict"]
    second_tree = load_wrapper(tmp_path / "w.json").trees[0]
    assert sorted(second_tree.offset) == pytest.approx(sorted(first_tree.offset), abs=1e-5)
    for name, change in first["change"].items():
        assert second["change"][name] == pytest.approx(change, abs=1e-7)


def test_a_cell_of_six_rows_does_not_stop_the_others(tmp_path):
    cell = pd.DataFrame({"score": [0.1, 0.6, 0.3] * 2, "y": [1, 1, 0] * 2, "sex": "X"})
    lone = pd.DataFrame({"score": [0.4], "y": 0, "sex": "Y"})
    found = fit(pd.concat([FRAME, cell, lone]), tmp_path)
    assert (found["changed"], found["verdict"]) == (True, "improved")
    assert found["after"]["gaps"]["eoo"]["without_small_groups"]["value"] < 0.04
    assert next(iter(found["rows_needed"])) == "sex = X"


def test_with_one_defined_rate_there_is_nothing_to_judge(tmp_path):
    for options in ([], ["--force"]):
        found = fit(FRAME[(FRAME.sex == "M") | (FRAME.y == 0)], tmp_path, *options)
        assert found["verdict"] == "inconclusive"
        assert "fewer than two groups have positive rows" in said(found)


def test_a_tolerance_that_ties_put_out_of_reach_is_reported(tmp_path):
    frame = FRAME.assign(score=(FRAME.score * 10).astype(int) / 10 + 0.05)
    found = fit(frame, tmp_path, "--tolerance", "0.0001")
    assert found["verdict"] == "improved"
    assert "tolerance" not in found["summary"][0]
    assert "The tolerance 0.0001 is unreachable" in said(found)


def test_a_proxy_wrapper_is_judged_on_the_true_groups_and_applied_without_them(tmp_path):
    frame = FRAME.assign(height=np.where(FRAME.sex == "F", 160, 175) + FRAME.age % 20)
    found = fit(frame, tmp_path, "--proxy", "--features", "height")
    assert found["changed"]
    assert found["change"]["eoo"]["high"] < 0
    assert load_wrapper(tmp_path / "w.json").required_columns == ("height",)
    check = run_json("audit", tmp_path / "scores.csv", "--wrapper", tmp_path / "w.json")
    assert check["gaps"] == found["gaps"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--criterion", "parity"], "choose from"),
        (["--criterion", "cvar", "--tolerance", "0.1"], "takes no tolerance"),
        (["--tolerance", "nan"], "tolerance"),
        (["--proxy"], "--features"),
        (["--output", "scores.csv"], "also an input"),
        (["--report", "w.html", "--output", "w.html"], "another output"),
        (["--report", "r.pdf"], "in .html"),
        (["--output", "fair.csv"], "`alphafair apply`"),
        (["--group", "age,job"], "--group age --group job"),
        (["--report", "scores.csv/r.html"], "Cannot write"),
        (["--report", "r.html", "--output", "scores.csv/w.json"], "Cannot write"),
    ],
)
def test_a_mistake_leaves_every_file_as_it_was(tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    saved(FRAME[:60], tmp_path)
    (tmp_path / "w.json").write_text("last month's")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    usual = {"--criterion": "eoo", "--output": "w.json"}
    rest = [word for pair in usual.items() if pair[0] not in options for word in pair]
    code, out, err = run("fit", "scores.csv", *COLUMNS, *rest, *options)
    assert (code, out) == (2, "")
    assert words in err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("tiny_group", [False, True])
def test_a_gap_that_the_repair_widens_is_named(tmp_path, tiny_group):
    """F's negatives score as M's do, so raising F's true-positive rate raises its false one."""
    frame = with_true_positive_rates((0.7, 0.7), (1_000, 1_000))
    frame["score"] -= 0.15 * ((frame.sex == "F") & (frame.y == 1))
    cell = pd.DataFrame({"score": [0.9] * 5, "y": 0, "sex": "X"})
    found = fit(pd.concat([frame, cell] if tiny_group else [frame]), tmp_path)
    assert "fpr" in found["widened"]
    among = " among the groups with at least 30 negative rows" * tiny_group
    assert f"widens the gap in false-positive rate{among}, from 0.0" in said(found)


def test_equal_mean_scores_are_not_passed_off_as_equal_decisions(tmp_path):
    frame = FRAME.assign(score=np.where(FRAME.sex == "F", FRAME.score / 2, FRAME.score * 0.8))
    found = fit(frame, tmp_path, "--method", "audacious", criterion="sp")
    assert found["change"]["sp"]["high"] < 0 == found["change"]["selection_rate"]["value"]
    assert found["side_effects"] == {"scores_only": []}
    assert "not equal decisions" in said(found)
    assert fit(FRAME, tmp_path, criterion="sp")["side_effects"] == {}


def test_an_inconclusive_repair_that_is_forced_says_so(tmp_path):
    found = fit(biased_frame(200, bias=0.3), tmp_path, "--force")
    assert (found["verdict"], found["changed"]) == ("inconclusive", True)
    assert "Without --force, no score would have changed" in said(found)


def test_decision_points_are_given_on_the_files_own_scale(tmp_path):
    frame = FRAME.assign(score=300 + 550 * FRAME.score)
    options = ("--score-range", "300,850", "--threshold", "520")
    fit(frame, tmp_path, *options)
    file, wrapper = tmp_path / "scores.csv", tmp_path / "w.json"
    assert "The pass mark was 520 " in run("audit", file, "--wrapper", wrapper)[1]
    points = re.findall(r"a score above ([\d.]+)", run("explain", wrapper)[1])
    assert run("apply", wrapper, file, "--output", tmp_path / "out.csv")[0] == 0
    above = frame.score > frame.sex.map(dict(zip("FM", map(float, points), strict=True)))
    assert pd.read_csv(tmp_path / "out.csv").fair_decision.tolist() == above.tolist()


def test_an_id_and_a_column_that_gives_the_label_away_are_named(tmp_path):
    file = saved(FRAME[:300].assign(ticket=range(300), paid=FRAME.y * 3), tmp_path)
    options = ("--criterion", "eoo", "--features", "all", "--iterations", 2)
    code, _, err = run("fit", file, *COLUMNS, *options, "--output", tmp_path / "w.json")
    assert code == 0
    assert "'ticket' looks like an ID" in err
    assert "leave out 'paid', from which the outcome" in err


def test_a_cut_belongs_to_the_upper_band_in_print_in_the_file_and_on_new_rows(tmp_path):
    file = saved(FRAME.assign(age=np.where(FRAME.sex == "F", 24, 25)), tmp_path)
    wrapper, columns = tmp_path / "w.json", [*COLUMNS[:-1], "age:25"]
    found = run_json("fit", file, *columns, "--criterion", "eoo", "--output", wrapper)
    rows = {group["name"]: group["rows"] for group in found["groups"]}
    assert rows == {"age < 25": sum(FRAME.sex == "F"), "age ≥ 25": sum(FRAME.sex == "M")}
    assert "upper band" in wrapper.read_text(encoding="utf-8")
    new = saved(pd.DataFrame({"score": 0.4, "age": [24, 25, 25.5, 24.99, 90]}), tmp_path)
    assert run("apply", wrapper, new, "--output", tmp_path / "out.csv")[0] == 0
    assert pd.read_csv(tmp_path / "out.csv").leaf.tolist() == [0, 1, 1, 0, 1]
