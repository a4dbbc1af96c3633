import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.special import expit, logit, rel_entr

from alphafair.core import chain
from alphafair.core.correction import clip_scores
from alphafair.core.paper import MAX_LOGIT, SCORINGS, leaf_alpha, row_edges
from alphafair.core.tree import Node, Tree

unit = st.floats(0, 1)
leaves = st.lists(st.tuples(st.floats(-1, 1), unit), min_size=1, max_size=20).map(
    lambda rows: np.array(rows).T
)
clips = st.floats(0.1, 5)


def correct(scores, alpha, offset, low, high):
    """Each row in a leaf of its own."""
    nodes = [Node(1, each, offset, low, high) for each in np.broadcast_to(alpha, len(scores))]
    rows = np.arange(len(scores))
    return chain.correct([Tree.from_nodes(nodes, rows)], rows[:, None], scores)


def edges(z, target):
    return [side.mean() for side in row_edges(np.asarray(z), np.asarray(target))]


@pytest.mark.parametrize(("name", "alpha"), [("conservative", 0.066691), ("audacious", 0.080043)])
def test_worked_leaf_values(name, alpha):
    found = leaf_alpha(SCORINGS[name], *edges([-1.0, 0.5, 1.0], [0.6] * 3), clip=1)
    assert found == pytest.approx(alpha, abs=1e-5)


@pytest.mark.parametrize("scoring", SCORINGS.values())
def test_pure_leaves_are_capped_and_undecided_ones_keep_their_scores(scoring):
    assert expit(2 * leaf_alpha(scoring, *edges([1.0], [1.0]), clip=2)) == pytest.approx(0.999)
    assert expit(2 * leaf_alpha(scoring, *edges([1.0], [0.0]), clip=2)) == pytest.approx(0.001)
    assert leaf_alpha(scoring, *edges([0.0, 0.0], [1.0, 0.3]), clip=2) == 1


@pytest.mark.parametrize("scoring", SCORINGS.values())
@given(leaves, clips)
def test_theorems_1_and_4_entropy_bounds_the_log_loss(scoring, leaf, clip):
    z, target = leaf
    alpha = leaf_alpha(scoring, *edges(z, target), clip)
    assume(abs(alpha) * clip < MAX_LOGIT - 1e-9)
    logits = alpha * clip * z
    loss = np.mean(np.logaddexp(0, logits) - target * logits)
    assert loss <= scoring.entropy(*edges(z, target)) + 1e-8


@given(leaves)
def test_lemma_3_audacious_entropy_is_the_lower(leaf):
    audacious, conservative = SCORINGS["audacious"], SCORINGS["conservative"]
    assert audacious.entropy(*edges(*leaf)) <= conservative.entropy(*edges(*leaf)) + 1e-12


@given(st.floats(0.05, 3), st.floats(-1, 1))
def test_theorem_2_a_mild_alpha_stays_close_to_the_black_box(clip, distance):
    scores = clip_scores(np.linspace(0, 1, 201), clip)
    fair = correct(scores, 1 + distance / clip, 0.0, -clip, clip)
    divergence = rel_entr(scores, fair) + rel_entr(1 - scores, 1 - fair)
    assert divergence.max() <= np.pi**2 / (6 * (2 + np.exp(clip) + np.exp(-clip)))


@given(unit, st.floats(-2, 2), st.floats(-2, 2), clips)
def test_lemma_1_alphas_multiply(score, first, second, clip):
    scores = np.array([score])
    twice = correct(correct(scores, first, 0.0, -clip, clip), second, 0.0, -20, 20)
    assert twice == pytest.approx(correct(scores, first * second, 0.0, -clip, clip), abs=1e-9)
    assert twice == pytest.approx(expit(first * second * np.clip(logit(score), -clip, clip)))
