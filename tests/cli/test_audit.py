import numpy as np
import pandas as pd
import pytest
from audited_files import COLUMNS, audit, biased_frame, fit, run, run_json, said, saved

FRAME = biased_frame()


@pytest.fixture(scope="module")
def wrapper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    fit(biased_frame(20_000), folder)
    return folder / "w.json"


def test_json_and_text_give_the_rates_that_pandas_does(tmp_path):
    found = audit(FRAME, tmp_path)
    rates = (FRAME.score > 0.5)[FRAME.y == 1].groupby(FRAME.sex).mean()
    assert found["rows"] == 2_000
    assert [group["name"] for group in found["groups"]] == ["sex = F", "sex = M"]
    assert [group["tpr"] for group in found["groups"]] == pytest.approx(list(rates))
    assert set(found["gaps"]) == {"eoo", "sp", "selection_rate", "fpr"}
    assert all(0 < gap["low"] < gap["value"] < gap["high"] for gap in found["gaps"].values())
    code, text, _ = run("audit", tmp_path / "scores.csv", *COLUMNS)
    assert code == 0
    assert f"{rates.F:.0%}" in text and 'of that of "sex = M": clearly for "sex = F"' in text


def test_a_group_without_positives_has_no_rate_and_the_others_still_have_a_gap(tmp_path):
    extra = pd.DataFrame({"score": [0.1, 0.6, 0.3] * 2, "y": 0, "sex": "X"})
    found = audit(pd.concat([FRAME, extra]), tmp_path)
    assert found["groups"][2]["tpr"] is None
    assert found["groups"][2]["undefined"] == {"tpr": "no positive rows"}
    text = run("audit", tmp_path / "scores.csv", *COLUMNS, "--verbose")[1]
    assert 'no true-positive rate for "sex = X", as there are no positive rows' in text
    plain = audit(FRAME, tmp_path)["gaps"]
    assert found["gaps"]["eoo"] == plain["eoo"]
    assert found["gaps"]["fpr"]["without_small_groups"] == plain["fpr"]


def test_one_group_has_no_gap(tmp_path):
    found = audit(FRAME.assign(sex="F"), tmp_path)
    assert all(gap["value"] is gap["low"] is gap["high"] is None for gap in found["gaps"].values())
    assert "only one group" in said(found)


def test_a_group_of_weight_zero_is_undefined(tmp_path):
    frame = biased_frame(groups=("F", "M", "X")).eval("w = 1 * (sex != 'X')")
    found = audit(frame, tmp_path, "--weight", "w", "--report", tmp_path / "r.html")
    assert found["groups"][2]["undefined"]["tpr"] == "no positive rows with a weight above 0"
    without = audit(frame[frame.w > 0], tmp_path)
    assert (found["gaps"], found["cvar"]) == (without["gaps"], without["cvar"])


def test_scores_of_exactly_zero_and_one_give_finite_figures(tmp_path):
    found = audit(FRAME.assign(score=FRAME.score.round()), tmp_path)
    figures = [*found["cvar"].values(), *(group["log_loss"] for group in found["groups"])]
    assert np.isfinite(figures).all()


def test_reversed_scores_are_warned_of_beside_the_json(tmp_path):
    file = saved(FRAME.assign(score=1 - FRAME.score), tmp_path)
    code, out, err = run("audit", file, *COLUMNS, "--json")
    assert (code, out[0], out[-1]) == (0, "{", "}")
    assert "point the wrong way" in err


@pytest.mark.parametrize("dtype", ["str", "category", "Int64"])
def test_storage_types_do_not_matter(tmp_path, dtype):
    frame = FRAME.assign(sex=(FRAME.sex == "M") * 1)
    frame.astype({"score": "float32", "sex": dtype}).to_parquet(tmp_path / "typed.parquet")
    found = run_json("audit", tmp_path / "typed.parquet", *COLUMNS)
    for name, gap in audit(frame, tmp_path)["gaps"].items():
        assert found["gaps"][name] == pytest.approx(gap, abs=1e-6)


@pytest.mark.parametrize(
    ("rows", "bias", "holds", "words"),
    [
        (20_000, 1.5, True, "The repair still holds"),
        (600, 1.5, None, "may still hold"),
        (4_000, 3.0, False, "clearly above the limit of 0.02"),
        (4_000, 0.0, False, "The repair no longer holds"),
    ],
)
def test_next_months_check(tmp_path, wrapper, rows, bias, holds, words):
    file = saved(biased_frame(rows, bias, seed=1), tmp_path)
    found = run_json("audit", file, "--wrapper", wrapper)
    assert found["holds"] is holds
    assert words in found["summary"][0]


def test_the_check_counts_what_apply_does(tmp_path, wrapper):
    file = saved(FRAME, tmp_path)
    found = run_json("audit", file, "--wrapper", wrapper)
    assert run("apply", wrapper, file, "--output", tmp_path / "out.csv")[0] == 0
    applied = pd.read_csv(tmp_path / "out.csv")
    turned = applied.fair_decision - (applied.score > 0.5)
    for key, turn in (("to_positive", 1), ("to_negative", -1)):
        expected = (turned == turn).groupby(applied.sex).sum()
        assert [group[key] for group in found["decisions"]] == list(expected)
    after = run_json("audit", tmp_path / "out.csv", *COLUMNS[2:], "--score", "fair_score")
    assert found["after"]["gaps"]["eoo"] == after["gaps"]["eoo"]
    assert found["gaps"] == audit(FRAME, tmp_path)["gaps"]


def test_an_unchanged_wrapper_is_told_when_a_gap_appears(tmp_path):
    assert not fit(biased_frame(bias=0), tmp_path)["changed"]
    found = run_json("audit", saved(FRAME, tmp_path), "--wrapper", tmp_path / "w.json")
    assert found["holds"] is False
    assert "now calls for a repair" in said(found)


def test_the_check_says_what_differs_from_the_fit(tmp_path, wrapper):
    def check(frame, *options):
        return run("audit", saved(frame, tmp_path), "--wrapper", wrapper, *options)

    assert "Cautions: These seem to be the rows that the repair" in check(biased_frame(20_000))[1]
    assert "not the groups that the repair was fitted for" in check(FRAME, "--group", "age:25")[1]
    assert "no rows of 'sex = F'" in check(FRAME[FRAME.sex == "M"])[1]
    stranger = FRAME.assign(sex=["X", "X", *FRAME.sex[2:]])
    code, _, err = check(stranger)
    assert code == 2
    assert "'sex = X' (2 rows)" in err
    assert "--keep-unknown" in err
    assert "keep their scores: 2." in check(stranger, "--keep-unknown")[1]


def test_the_report_may_not_replace_an_input(tmp_path, wrapper):
    file = saved(FRAME, tmp_path)
    for target in (file, wrapper):
        content, page = target.read_bytes(), tmp_path / f"{target.stem}.html"
        page.hardlink_to(target)
        assert "also an input" in run("audit", file, "--wrapper", wrapper, "--report", page)[2]
        assert target.read_bytes() == content


def test_a_few_rows_without_a_clear_gap_are_not_called_fair(tmp_path):
    found = audit(biased_frame(20, bias=0), tmp_path)
    largest = max(gap["high"] for gap in found["gaps"].values())
    assert f"no proof that the scores are fair: a gap may be as large as {largest:.3f}" in said(
        found
    )
    assert "no proof" not in said(audit(FRAME, tmp_path))


@pytest.mark.parametrize("column", ["age", "id"])
def test_a_raw_age_or_an_id_is_refused_as_a_group_and_bands_are_suggested(tmp_path, column):
    file = saved(FRAME.assign(id=FRAME.index), tmp_path)
    code, out, err = run("audit", file, *COLUMNS, "--group", column)
    assert (code, out) == (2, "")
    assert f"bands, as in {column}:" in err


def test_a_weight_of_ten_is_ten_copies_but_for_the_intervals(tmp_path):
    frame = FRAME.assign(w=np.where(FRAME.age > 60, 10, 1))
    weighted = audit(frame, tmp_path, "--weight", "w")
    copied = audit(frame.loc[frame.index.repeat(frame.w)], tmp_path)
    for key in ("base_rate", "tpr", "fpr", "selection_rate", "log_loss", "calibration_error"):
        expected = [group[key] for group in copied["groups"]]
        assert [group[key] for group in weighted["groups"]] == pytest.approx(expected)
    assert weighted["gaps"]["eoo"]["low"] < copied["gaps"]["eoo"]["low"]
