import math
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from scored_files import ROLES, by_hand, chain_wrapper, clerks_are_men, small_wrapper

from alphafair.cli.main import main
from alphafair.model.storage import save_wrapper

DATA = "Title\nscore,sex,age,job\n0.8,F,,cook\n\n0.9,f,30,pilot\n0.3,M,50,clerk\n0.3,X,50,cook\n"


@pytest.fixture
def explain(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text(DATA)

    def explain(options="", code=0, wrapper=None, **changes):
        save_wrapper(wrapper or small_wrapper(**changes), "w.json")
        assert main(["explain", "w.json", *options.split()]) == code
        printed = capsys.readouterr()
        return printed.err if code else printed.out

    return explain


def test_rules_are_printed_by_group(explain):
    text = explain()
    women, men = text.split("People with sex = F")[1].split("People with sex = M")
    assert re.search(r"a score above 0.4378 +\S+ +25 +2 +age is above 30 \(or is missing\)", women)
    assert re.search(r"a score above 0.5 +0 +40 +1 +sex = M", men)
    assert re.search(r"\n +1 +2 +sharpens +2 +0.5\n", text)


@pytest.mark.parametrize(
    ("row", "values", "path"),
    [
        (
            1,
            (0.8, "F", math.nan, "cook"),
            ["age is above 30 (or is missing)?  yes   (age is blank)"],
        ),
        (2, (0.9, "F", 30, "pilot"), ["?  no   (age is 30)", "job is cook?  no   (job is pilot)"]),
    ],
)
def test_a_rows_arithmetic_can_be_redone_from_the_page(explain, row, values, path):
    text = explain(f"--data in.csv --row {row}")
    leaf, fair = by_hand(*values)
    assert f"Leaf {leaf} " in text
    assert all(step in text for step in path)
    sums = re.findall(r"= ((?:ln\(|1 / |-?[\d.]+ × )[^=]+) = (\S+)", text)
    assert len(sums) == 3
    for expression, result in sums:
        redone = eval(expression.replace("×", "*"), {"ln": math.log, "exp": math.exp})
        assert redone == pytest.approx(float(result), rel=1e-4)
    assert float(sums[-1][1]) == pytest.approx(fair, rel=1e-5)


def test_a_row_is_followed_through_every_tree_of_a_chain(explain):
    text = explain("--data in.csv --row 1", wrapper=chain_wrapper())
    assert re.findall(r"Tree (\d)\n(?:.*\?.*\n)*  Leaf (\d)", text) == [
        ("1", "2"),
        ("2", "1"),
        ("3", "0"),
    ]
    assert "job is one of {cook, médecin} (or is missing)?  yes   (job is cook)" in text
    fair_logit = 0.8 * (2 * math.log(4) + 0.5) + 0.3 - 0.25
    assert f"- 0.25 = {fair_logit:.6g}" in text
    assert re.search(" 2 +1 +job is one of", explain(wrapper=chain_wrapper()))


def test_a_blind_wrapper_says_so_and_shows_no_group(explain):
    assert "It is blind: it was fitted for sex" in explain(wrapper=chain_wrapper(blind=True))
    assert "sex" not in explain("--data in.csv --row 4", wrapper=chain_wrapper(blind=True))


def test_a_score_range_is_the_first_step(explain):
    text = explain("--data in.csv --row 3", roles=replace(ROLES, score_range=(-1.0, 1.0)))
    assert "(0.3 + 1) / (1 + 1) = 0.65" in text
    assert "0.65, as this leaf changes nothing" in text


def test_a_proxy_is_explained_too(explain):
    assert "Predicted as sex = M\n  job is clerk\n" in explain(proxy=clerks_are_men())
    text = explain("--data in.csv --row 4", proxy=clerks_are_men())
    assert "job is clerk?  no   (job is cook)\nPredicted group: sex = F" in text


@pytest.mark.parametrize(
    ("suffix", "start"), [("svg", b"<?xml"), ("pdf", b"%PDF"), ("PNG", b"\x89P")]
)
def test_the_tree_is_drawn(explain, suffix, start):
    explain(f"--output tree.{suffix}")
    assert Path(f"tree.{suffix}").read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--row 1", "both --data"),
        ("--data in.csv --row 0", "counts from 1"),
        ("--data in.csv --row 5", "has 4 rows"),
        ("--data in.csv --row 4", "not fitted on 'sex = X'"),
        ("--output tree.gif", ".svg"),
        ("--output w.json", "also an input"),
    ],
)
def test_mistakes_are_named(explain, options, message):
    assert message in explain(options, code=2)


def test_sample_writes_the_bundled_scores(tmp_path):
    from alphafair.datasets import acs_sample_table

    assert main(["sample", "--year", "2016", "--output", str(tmp_path / "s.csv")]) == 0
    written = pd.read_csv(tmp_path / "s.csv")
    assert written.to_dict("list") == acs_sample_table(2016).to_dict("list")
