import json

import numpy as np
import pytest
from cards import CAP, capped_chain, card_by_hand, scorecard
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
    assert tuple(wrapper.leaf_labels(leaves(wrapper))) == labels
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
