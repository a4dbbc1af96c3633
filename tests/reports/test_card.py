import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cards import capped_chain, card_by_hand, scorecard
from scipy.optimize import brentq
from scored_files import ROLES, chain_wrapper, scored_frame

import alphafair
from alphafair.cli.main import main
from alphafair.core.tree import Cap
from alphafair.model.composition import compose
from alphafair.model.storage import save_wrapper
from alphafair.reports.wrapper.card import card_tables, harshest_sentences, offsets_sentences
from alphafair.reports.wrapper.drawing import draw_tree
from alphafair.reports.wrapper.text import row_text, rules_text

POINTS = replace(ROLES, score_range=(300.0, 850.0))


def points_by_search(wrapper, **person):
    """How far below 575 this person's pass mark is."""
    row = pd.DataFrame([person])
    groups = wrapper.grouping.encode(row)
    mark = brentq(lambda s: wrapper.transform(row, np.array([s]), groups)[0] - 0.5, 1e-6, 1 - 1e-6)
    return f"{575 - (300 + 550 * mark):+.0f}"


@pytest.mark.parametrize("slope", [1.0, 0.5])
def test_a_lines_points_are_how_far_it_alone_moves_the_pass_mark(slope):
    card = scorecard(Cap(), roles=POINTS)
    card = replace(card, trees=(replace(card.trees[0], alpha=np.full(2, slope)), card.trees[1]))
    card = replace(card, features=card.features[:1])
    points = {row[0]: row[1] for _, table in card_tables(card) for row in table.rows}
    young, woman = (points_by_search(card, sex=s, age=a) for s, a in (("M", 20), ("F", 40)))
    assert points["age is at most 30"] == young
    assert points["age is above 50"] == points_by_search(card, sex="M", age=60)
    assert points["sex = F"] == woman
    assert f"age is at most 30: {young} points, for 25%" in next(harshest_sentences(card))
    assert f"{woman} for sex = F; 0 for sex = M" in next(offsets_sentences(card))


def test_the_table_comes_before_any_logit():
    card, _ = rules_text(scorecard(roles=POINTS)).split("The arithmetic")
    assert re.search(r"-116 +25 +2 +4 +age is at most 30", card)
    assert not re.search("α|logit", card)


def test_a_row_gets_its_own_pass_mark_and_arithmetic_that_keeps_the_cap():
    card, person = scorecard(roles=POINTS), {"sex": "F", "age": 22, "job": "cook"}
    cells = {name: str(value) for name, value in person.items()}
    text = row_text(card, pd.DataFrame([person]), cells, 620, (300, 850))
    assert f"Points in all: {points_by_search(card, **person)}." in text
    fair = card_by_hand(320 / 550, **person)[1]
    exponent = float(re.search(r"exp\((\S+)\)\)", text)[1])
    assert 1 / (1 + np.exp(exponent)) == pytest.approx(fair, rel=1e-5)
    assert "Reason 1: age is at most 30\nReason 2: job is cook" in text


def test_each_run_of_a_composed_wrapper_is_explained_and_drawn():
    both = compose(scorecard(), capped_chain())
    assert rules_text(both).count("below starts from") == 2
    assert sum("kept within" in each.get_text() for each in draw_tree(both).axes[0].texts) == 2


def test_a_check_at_another_threshold_gives_the_repairs_own_on_the_files_scale():
    people = scored_frame(600).eval("score = 300 + 550 * score")
    tree = alphafair.AlphaTree.from_wrapper(scorecard(roles=POINTS))
    result = alphafair.audit(people, wrapper=tree, group="sex", threshold=600)
    assert "fitted for the threshold 575," in " ".join(result.to_dict()["summary"])


def test_a_check_names_the_offsets_the_harshest_line_and_who_was_swapped():
    people, card = scored_frame(600), scorecard()
    result = alphafair.audit(people, wrapper=alphafair.AlphaTree.from_wrapper(card), group="sex")
    rows = people[["score", "sex", "age", "job"]].itertuples(index=False)
    after = np.array([card_by_hand(*row)[1] for row in rows]) > 0.5
    swapped_in = people[after & (people.score <= 0.5) & (people.sex == "F")]
    found = result.to_dict()
    assert found["decisions"][0]["to_positive_base_rate"] == pytest.approx(swapped_in.y.mean())
    said = " ".join(found["summary"])
    assert f"{len(swapped_in)} with sex = F ({swapped_in.y.mean():.0%} had y = 1)" in said
    assert next(offsets_sentences(card)) in said and next(harshest_sentences(card)) in said
    page = result.to_html().split('id="rules"')[1]
    assert page.index("age is at most 30") < page.index("α") and "selected with" not in page


def test_a_narrow_console_gets_symbols_spelled_out(tmp_path, monkeypatch):
    save_wrapper(chain_wrapper(), tmp_path / "w.json")
    monkeypatch.setattr("sys.stdout", console := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main(["explain", str(tmp_path / "w.json")]) == 0
    console.seek(0)
    assert "alpha × logit" in (text := console.read()) and "\\u" not in text
