from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cards import CAP, capped_chain, card_by_hand, scorecard
from scored_files import ROLES, make_wrapper, scored_frame

from alphafair import AlphaFairError, AlphaTree
from alphafair.cli.main import main
from alphafair.core.tree import Node, Question, Tree
from alphafair.data.features import Feature
from alphafair.model.storage import save_wrapper

PEOPLE = scored_frame(120)
REASONS = ["reason_1", "reason_2", "reason_3", "reason_4"]
POINTS = replace(ROLES, score_range=(300.0, 850.0))


@pytest.fixture
def apply(tmp_path):
    def run(wrapper, people, *options, encoding="utf-8", code=0, **layout):
        paths = [str(tmp_path / name) for name in ("w.json", "in.csv", "out.csv")]
        save_wrapper(wrapper, paths[0])
        people.to_csv(paths[1], index=False, encoding=encoding, **layout)
        command = ["apply", *paths[:2], "--output", paths[2], "--encoding", encoding, *options]
        assert main(command) == code
        return code or pd.read_csv(paths[2], encoding=encoding, **layout)

    return run


def listed(table):
    return [[cell for cell in row if pd.notna(cell)] for row in table[REASONS].to_numpy()]


def reasons(wrapper):
    return listed(AlphaTree.from_wrapper(wrapper).reasons(PEOPLE, scores=PEOPLE.score))


def test_reasons_are_the_lines_that_cost_most(apply):
    found = apply(scorecard(), PEOPLE, "--reasons")
    met = {"age is at most 30": PEOPLE.age <= 30, "job is cook": PEOPLE.job == "cook"}
    expected = [[words for words in met if met[words][row]] for row in PEOPLE.index]
    assert listed(found) == reasons(scorecard()) == expected
    assert found.old_decision.tolist() == (PEOPLE.score > 0.5).tolist()


def test_where_to_be_flagged_is_bad_the_lines_that_add_are_the_reasons():
    card = scorecard()
    met = {
        "age is above 50": PEOPLE.age > 50,
        "the offset for the group sex = F": PEOPLE.sex == "F",
        "job is not cook (or is missing)": PEOPLE.job != "cook",
    }
    expected = [[words for words in met if met[words][row]] for row in PEOPLE.index]
    assert reasons(replace(card, fitted=replace(card.fitted, adverse=True))) == expected


def test_a_line_that_a_chain_repeats_is_one_reason_with_their_sum():
    chain = capped_chain()
    found = reasons(replace(chain, trees=(*chain.trees, chain.trees[2])))
    young_cook = PEOPLE.index[(PEOPLE.age <= 30) & (PEOPLE.job == "cook")][0]
    assert found[young_cook] == ["job is cook", "age is at most 30"]


def test_a_groups_offset_is_not_blamed_on_a_feature(apply, capsys):
    nodes = [Node(60, question=Question(0, 40.0), yes=2, no=3), Node(40)]
    nodes += [Node(30, offset=-1.0), Node(30, offset=-1.5)]
    found = apply(make_wrapper(nodes, [0, 1], [Feature("age")]), PEOPLE, "--reasons")
    women = PEOPLE.sex == "F"
    assert found.reason_1.notna().tolist() == (women & (PEOPLE.age <= 40)).tolist()
    lost = (women & (PEOPLE.age > 40) & (found.fair_decision < found.old_decision)).sum()
    assert f"have no reason: {lost}." in capsys.readouterr().err


def test_reasons_stay_text_in_a_european_spreadsheet(apply):
    card = scorecard()
    nodes = [Node(9, question=Question(0, -2.5), yes=1, no=2), Node(4, offset=-1.0), Node(5)]
    trees = (card.trees[0], Tree.from_nodes(nodes, [0], CAP))
    card = replace(card, trees=trees, features=(Feature("=age"),))
    people = PEOPLE.rename(columns={"age": "=age"})
    found = apply(card, people, "--reasons", encoding="cp1252", sep=";", decimal=",")
    assert set(found.reason_1) == {'"=age" is above -2.5'}


def test_earlier_reasons_are_replaced_and_a_users_own_are_not(apply):
    earlier = apply(scorecard(), PEOPLE, "--reasons")
    assert list(apply(scorecard(), earlier)) == list(earlier)[:-5]
    own = PEOPLE.assign(reason_1="too many enquiries")
    assert apply(scorecard(), own).reason_1.tolist() == own.reason_1.tolist()
    apply(scorecard(), own, "--reasons", code=2)


def test_scores_go_in_and_come_out_on_the_files_scale(apply):
    card, people = scorecard(roles=POINTS), PEOPLE.assign(score=300 + 550 * PEOPLE.score)
    rows = PEOPLE[["score", "sex", "age", "job"]].itertuples(index=False)
    fair = np.array([card_by_hand(*row)[1] for row in rows])
    assert apply(card, people, "--original-scale").fair_score.tolist() == pytest.approx(
        300 + 550 * fair
    )
    tree = AlphaTree.from_wrapper(card)
    assert tree.predict(people, scores=people.score).tolist() == (fair > 0.5).tolist()
    assert tree.transform(people, scores=PEOPLE.score) == pytest.approx(fair)
    ends = tree.transform(people[:2], scores=[0.0, 1.0])
    assert ends.tolist() == tree.transform(people[:2], scores=[300, 850]).tolist()
    points = tree.transform(people, scores=people.score, original_scale=True)
    back = tree.inverse_transform(people, scores=points, original_scale=True)
    assert back == pytest.approx(people.score.to_numpy())
    with pytest.raises(AlphaFairError, match="from 300 to 850"):
        tree.predict(people, scores=people.score - 300)


def test_an_unchanged_score_keeps_its_digits_on_the_files_scale(apply):
    people = scored_frame(551).assign(score=np.arange(300, 851))
    found = apply(make_wrapper([Node(1)], [0], roles=POINTS), people, "--original-scale")
    assert found.fair_score.tolist() == people.score.tolist()
