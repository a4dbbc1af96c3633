import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cards import CAP, capped_chain, card_by_hand, scorecard
from scipy.special import expit, logit
from scored_files import chain_wrapper, scored_frame, small_wrapper

from alphafair.core.chain import invert
from alphafair.core.tree import Cap
from alphafair.errors import AlphaFairError
from alphafair.model.composition import compose
from alphafair.model.storage import dumps, loads

PEOPLE = scored_frame(200)
SCORES = PEOPLE["score"].to_numpy()


def fair(wrapper, scores=SCORES):
    groups = wrapper.grouping.encode(PEOPLE)
    return wrapper.transform(PEOPLE, scores, groups)


def leaves(wrapper):
    return wrapper.leaves(PEOPLE, wrapper.grouping.encode(PEOPLE))


@pytest.mark.parametrize("cap", [CAP, Cap(), Cap(0.1, 0.0, 1.0), Cap(low=0.0)])
def test_a_stored_scorecard_caps_the_sum_of_its_points(cap):
    wrapper = loads(dumps(scorecard(cap)).encode(), "card")
    people = PEOPLE[["score", "sex", "age", "job"]].itertuples(index=False)
    labels, expected = zip(*(card_by_hand(*person, cap) for person in people), strict=True)
    assert fair(wrapper) == pytest.approx(expected, rel=1e-12)
    assert tuple(wrapper.leaf_labels(leaves(wrapper)).tolist()) == labels
    assert wrapper.is_scorecard


def test_a_score_that_nothing_moves_comes_back_exactly():
    wrapper = scorecard(Cap(0.1, 0.0, 1.0))
    held = (PEOPLE.sex == "M") & (PEOPLE.age <= 30)
    assert held.any() and (fair(wrapper)[held] == SCORES[held]).all()
    assert (scorecard().correct(np.full((200, 3), -1), SCORES) == SCORES).all()


@pytest.mark.parametrize("first", [scorecard, capped_chain, small_wrapper])
@pytest.mark.parametrize("second", [scorecard, chain_wrapper])
def test_composing_keeps_each_cap_apart(first, second):
    both = loads(dumps(compose(first(), second())).encode(), "both")
    assert fair(both) == pytest.approx(fair(second(), fair(first())), rel=1e-12)


def test_capped_points_can_be_undone():
    both = compose(scorecard(), capped_chain())
    assert invert(both.trees, leaves(both), fair(both)) == pytest.approx(SCORES, rel=1e-12)
    assert not both.is_scorecard


@pytest.mark.parametrize(
    ("edit", "fault"),
    [
        (lambda trees: trees.pop(0), "its first tree has a cap"),
        (lambda trees: trees[1]["cap"].update(low=2.0), "a cap runs backwards"),
        (lambda trees: trees[1]["nodes"][1].update(alpha=2.0), "an alpha other than 1"),
    ],
)
def test_a_cap_that_makes_no_sense_is_refused(edit, fault):
    document = json.loads(dumps(scorecard()))
    edit(document["trees"])
    with pytest.raises(AlphaFairError, match=fault):
        loads(json.dumps(document).encode(), "w.json")


def leaf_in_the_file(tree, person):
    node = tree["nodes"][tree["roots"][int(len(tree["roots"]) > 1 and person["age"] >= 50)]]
    while ask := node.get("ask"):
        value, named = person[ask["feature"]], ask.get("values", [ask.get("value")])
        yes = value > ask["value"] if ask["test"] == "above" else value in named
        node = tree["nodes"][node["yes" if yes else "no"]]
    return node


@pytest.mark.parametrize("kind", ["scorecard", "chain"])
def test_a_sample_of_format_3_scores_as_its_reference_page_says(kind):
    content = (Path(__file__).parents[1] / f"samples/wrapper_v3_{kind}.json").read_bytes()
    wrapper, trees = loads(content, kind), json.loads(content)["trees"]
    homes = ["child", "spouse", "in other group quarters", "sibling", "new"]
    grid = itertools.product([30, 60], [9, 15, 18, 23], homes)
    people, cap = pd.DataFrame(grid, columns=["age", "schooling", "relationship"]), trees[1]["cap"]
    expected = []
    for person in people.to_dict("records"):
        start, *lines = (leaf_in_the_file(tree, person) for tree in trees)
        move = np.clip(cap["base"] + sum(line["offset"] for line in lines), cap["low"], cap["high"])
        expected.append(expit(start["alpha"] * logit(0.3) + start["offset"] + move))
    found = wrapper.transform(people, np.full(len(people), 0.3), wrapper.grouping.encode(people))
    assert found == pytest.approx(expected, rel=1e-12)
