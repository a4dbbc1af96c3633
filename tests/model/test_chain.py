from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit
from scored_files import by_hand, chain_wrapper, clerks_are_men, scored_frame, small_wrapper

from alphafair import AlphaFairError
from alphafair.core.chain import invert
from alphafair.data.features import Feature, keep_tested
from alphafair.data.grouping import GroupColumn, Grouping
from alphafair.model.composition import compose
from alphafair.model.storage import dumps, loads


@pytest.fixture
def frame():
    frame = scored_frame(200)
    frame.loc[::7, "job"] = None
    frame.loc[1::9, "job"] = "never seen"
    return frame


def fair(wrapper, frame):
    groups = wrapper.grouping.encode(frame, allow_unknown=True)
    return wrapper.transform(frame, frame["score"].to_numpy(), groups)


def test_a_chain_applies_its_trees_in_turn(frame):
    expected = []
    for row in frame.fillna({"job": ""}).itertuples():
        z = logit(by_hand(row.score, row.sex, row.age, row.job)[1])
        z = 0.8 * z + 0.3 if row.job in ("cook", "médecin", "") else z
        expected.append(expit(z - 0.25 * (row.sex == "F")))
    assert fair(chain_wrapper(), frame) == pytest.approx(expected, abs=1e-12)


def test_untouched_scores_and_unknown_groups_come_back_exactly(frame):
    frame.loc[::5, "sex"] = "X"
    frame.loc[:20, "score"] = np.arange(21) % 2
    left = (frame.sex == "X") | (frame.sex == "M") & frame.job.isin(["clerk", "never seen"])
    assert ((fair(chain_wrapper(), frame) == frame.score) == left).all()


def test_a_blind_wrapper_needs_no_group(frame):
    wrapper = chain_wrapper(blind=True)
    assert wrapper.required_columns == ("age", "job")
    scores = frame["score"].to_numpy()
    assert (wrapper.transform(frame[["age", "job"]], scores, None) == fair(wrapper, frame)).all()


@pytest.mark.parametrize("blind", [False, True])
def test_a_chain_survives_saving_and_dropping_what_it_does_not_test(frame, blind):
    wrapper = chain_wrapper(blind)
    loaded = loads(dumps(wrapper).encode(), "new")
    assert (fair(loaded, frame) == fair(wrapper, frame)).all()
    for name in ("fitted", "attributes", "grouping", "columns"):
        assert getattr(loaded, name) == getattr(wrapper, name)
    padded = [Feature("job", ("clerk", "médecin", "cook")), Feature("unused"), Feature("age")]

    def in_padded(question):
        codes = tuple(sorted({-1: -1, 0: 2, 1: 1}[code] for code in question.codes))
        return question._replace(feature=[2, 0][question.feature], codes=codes)

    moved = [
        replace(tree, questions={node: in_padded(each) for node, each in tree.questions.items()})
        for tree in wrapper.trees
    ]
    trees, features = keep_tested(moved, padded)
    assert features == (Feature("job", ("médecin", "cook")), Feature("age"))
    kept = replace(wrapper, trees=trees, features=features)
    assert (fair(kept, frame) == fair(wrapper, frame)).all()


def test_a_chains_leaf_is_text_and_one_trees_a_number():
    leaves = np.array([[4, 1, 0], [-1, -1, -1]])
    assert chain_wrapper().leaf_labels(leaves).tolist() == ["4-1-0", "-1"]
    assert small_wrapper().leaf_labels(leaves[:, :1]).tolist() == [4, -1]


BY_AGE = Grouping((GroupColumn("age", (40,)),), (("age < 40",), ("age ≥ 40",)))
WRAPPERS = {
    "tree": small_wrapper(),
    "chain": chain_wrapper(),
    "chain by age": replace(chain_wrapper(), grouping=BY_AGE, attributes=(BY_AGE,)),
    "blind": chain_wrapper(blind=True),
    "one set": replace(chain_wrapper(), trees=chain_wrapper().trees[1:2]),
}


@pytest.mark.parametrize("first", WRAPPERS)
@pytest.mark.parametrize("second", WRAPPERS)
def test_composed_chains_equal_the_two_in_turn(frame, first, second):
    first, second = WRAPPERS[first], WRAPPERS[second]
    both = loads(dumps(compose(first, second)).encode(), "new")
    in_turn = fair(second, frame.assign(score=fair(first, frame)))
    assert fair(both, frame) == pytest.approx(in_turn, abs=1e-9)
    assert both.attributes == second.attributes
    count = len(first.trees) + len(second.trees)
    assert len(both.trees) == (1 if count == 2 else count)


def test_a_composed_wrapper_claims_no_bound_that_the_first_breaks():
    bounds = {"only_help": True, "max_move": 3.0, "monotone": (("age", "up"),)}
    free = small_wrapper()
    bounded = replace(free, fitted=replace(free.fitted, **bounds, protected=("job", "race")))
    both = compose(free, bounded).fitted
    assert (both.only_help, both.max_move, both.monotone) == (False, None, ())
    assert both.protected == ("race",)
    assert compose(bounded, bounded).fitted.max_move == 9


def test_a_proxy_composes_with_a_blind_wrapper_only(frame):
    first, blind = small_wrapper(proxy=clerks_are_men()), WRAPPERS["blind"]
    in_turn = fair(blind, frame.assign(score=fair(first, frame)))
    assert fair(compose(first, blind), frame) == pytest.approx(in_turn)
    with pytest.raises(AlphaFairError, match="same proxy"):
        compose(first, small_wrapper())


def test_a_chain_is_inverted_up_to_its_clips(frame):
    wrapper = chain_wrapper()
    leaves = wrapper.leaves(frame, wrapper.grouping.encode(frame))
    clipped = np.where(leaves[:, 0] == 5, frame.score.clip(expit(-1), expit(1)), frame.score)
    assert invert(wrapper.trees, leaves, fair(wrapper, frame)) == pytest.approx(clipped)
