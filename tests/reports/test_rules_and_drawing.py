import itertools
import math
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from scored_files import ROLES, by_hand, chain_wrapper, make_wrapper, small_wrapper

from alphafair.core.tree import Correction, Node, Question, Tree, category_question
from alphafair.data.features import Feature
from alphafair.errors import AlphaFairError
from alphafair.reports.wrapper.drawing import MAX_DRAWN_LEAVES, draw_tree, shortened
from alphafair.reports.wrapper.rules import (
    leaf_rules,
    pass_mark,
    passing_scores,
    question_text,
    ranking_note,
)
from alphafair.reports.wrapper.text import rules_text, worked_example

FEATURES = [Feature("x"), Feature("kind", ("a", "b", "c"))]
QUESTIONS = [
    *(
        Question(0, cut, missing_yes=missing)
        for cut in (0.0, 1.0, 2.0)
        for missing in (True, False)
    ),
    Question(0, math.inf, missing_yes=True),
    *(category_question(1, [code]) for code in (-1, 0, 1, 2)),
    *(category_question(1, codes) for codes in ([0, 1], [-1, 2], [-1, 1, 2])),
]


def random_wrapper(leaves, seed, groups=("F",), features=FEATURES, chain=False):
    random = np.random.default_rng(seed)
    nodes = [Node(123_456) for _ in groups]
    open_nodes = list(range(len(nodes)))
    while len(open_nodes) < leaves:
        node = nodes[open_nodes.pop(-1 if chain else random.integers(len(open_nodes)))]
        node.question = QUESTIONS[random.integers(len(QUESTIONS))]
        node.yes, node.no = len(nodes), len(nodes) + 1
        open_nodes += [node.yes, node.no]
        nodes += [Node(12_345, random.normal(1, 2), random.normal()) for _ in range(2)]
    return make_wrapper(nodes, range(len(groups)), features, groups)


def holds(condition, row):
    """Read a condition as a person would."""
    value = row["kind" if "kind" in condition else "x"]
    if pd.isna(value):
        return "is missing" in condition
    condition = condition.removesuffix(" (or is missing)")
    if condition.endswith(("missing", "any value")):
        return "is not missing" in condition
    if "kind" in condition:
        return (value in re.findall(r"\b[abc]\b", condition)) != (" is no" in condition)
    bounds = dict(re.findall(r"(above|at most) (\S+)", condition))
    return float(bounds.get("above", "-inf")) < value <= float(bounds.get("at most", "inf"))


@given(st.integers(1, 12), st.integers(0, 1000))
def test_each_row_meets_the_rule_of_its_leaf_and_no_other(leaves, seed):
    wrapper = random_wrapper(leaves, seed)
    grid = itertools.product([-1, 0, 0.5, 1, 2, 3, np.nan], ["a", "b", "c", "new", None])
    frame = pd.DataFrame(grid, columns=["x", "kind"])
    rules = leaf_rules(wrapper)
    routed = wrapper.leaves(frame, np.zeros(len(frame), dtype=int))[:, 0]
    assert all(len(rule.conditions) <= len(FEATURES) for rule in rules)
    for row, leaf in zip(frame.to_dict("records"), routed, strict=True):
        met = [rule.leaf for rule in rules if all(holds(text, row) for text in rule.conditions)]
        assert met == [leaf]


def test_a_category_called_missing_is_not_worded_as_a_blank():
    features = [Feature("job", ("missing",))]
    named, blank = (question_text(category_question(0, [code]), features) for code in (0, -1))
    assert (named, blank) == ('job is "missing"', "job is missing")


def test_effects_and_decision_points():
    wrapper = small_wrapper()
    rules = leaf_rules(wrapper)
    assert [
        (rule.leaf, rule.effect, passing_scores(rule.correction, wrapper)) for rule in rules
    ] == [
        (2, "sharpens", "a score above 0.4378"),
        (4, "dampens", "a score above 0.8807"),
        (5, "reverses", "a score below 0.5"),
        (1, "unchanged", "a score above 0.5"),
    ]
    assert passing_scores(rules[2].correction, replace(wrapper, threshold=0.9)) == "no score"


@pytest.mark.parametrize(
    "wrapper",
    [
        random_wrapper(1, 0),
        random_wrapper(33, 1, ["F", "M", "W" * 90], [Feature("W" * 90), FEATURES[1]]),
        random_wrapper(33, 2, chain=True),
        random_wrapper(55, 3, [f"g{number}" for number in range(50)]),
        chain_wrapper(),
    ],
    ids=["one leaf", "long names", "deep", "50 groups", "three trees"],
)
def test_no_text_overlaps_or_leaves_the_page(wrapper):
    figure = draw_tree(wrapper, "A title")
    figure.set_dpi(300)
    renderer = FigureCanvasAgg(figure).get_renderer()
    boxes = np.array([text.get_window_extent(renderer).extents for text in figure.axes[0].texts])
    starts, ends = boxes[:, :2], boxes[:, 2:]
    assert (starts >= 0).all()
    assert (ends <= figure.bbox.max).all()
    crosses = (starts[:, None] < ends[None]).all(axis=2)
    assert (crosses & crosses.T).sum() == len(boxes)


def test_users_text_stays_text():
    names = ["<b>", r"$\x$", "a_b%", "=1+1", "می\u200cشود", "a\x1b[2Jb"]
    wrapper = random_wrapper(6, 0, names)
    shown = [f"sex = {name}" for name in [*names[:5], r"a\x1b[2Jb"]]
    figure = draw_tree(wrapper)
    # Mathtext would fail on \x, also outside our own style.
    FigureCanvasAgg(figure).draw()
    assert set(shown) <= {text.get_text() for text in figure.axes[0].texts}
    assert all(name in rules_text(wrapper) for name in shown)


def test_a_tree_too_large_for_a_page_is_refused():
    with pytest.raises(AlphaFairError, match="Read its rules"):
        draw_tree(random_wrapper(MAX_DRAWN_LEAVES + 1, 0))


@given(st.sampled_from([-2.0, 0.3, 1.0, 4.0]), st.floats(-3, 3), st.sampled_from([9, 550]))
def test_a_pass_mark_divides_the_vendors_scores_as_the_wrapper_does(alpha, offset, span):
    roles = replace(ROLES, score_range=(1.0, 1.0 + span))
    wrapper = make_wrapper([Node(9, alpha, round(offset, 5))], [0], groups=["F"], roles=roles)
    mark = float(pass_mark(leaf_rules(wrapper)[0].correction, wrapper))
    points = np.arange(1, span + 2)
    fair = wrapper.correct(np.zeros((len(points), 1), int), (points - 1) / span)
    assert ((fair > 0.5) == (points > mark if alpha > 0 else points < mark)).all()


def test_a_pass_mark_just_below_a_whole_score_is_not_rounded_up_to_it():
    wrapper = small_wrapper(roles=replace(ROLES, score_range=(0.0, 10.0)))
    assert pass_mark(Correction(offset=1e-6), wrapper) == "4.999"


def test_the_worked_example_is_a_real_path_whose_decision_changes():
    example = worked_example(small_wrapper(roles=replace(ROLES, score_range=(300.0, 850.0))))
    assert "sex = F and age is at most 30 and job is cook. A score of 680 " in example.sentence
    fair = by_hand(380 / 550, "F", 20, "cook")[1]
    assert f"{300 + 550 * fair:.4g}, and the decision changes from 1 to 0" in example.sentence
    assert worked_example(make_wrapper([Node(1), Node(1)], [0, 1])) is None


def test_a_chains_example_takes_leaves_that_one_row_can_reach_together():
    small = small_wrapper()
    nodes = [Node(100, question=Question(0, 45.0), yes=1, no=2), Node(90, offset=0.1), Node(10)]
    example = worked_example(replace(small, trees=(*small.trees, Tree.from_nodes(nodes, [0]))))
    assert "age is at most 30 and job is cook" in example.sentence
    assert [name for name in example.steps if "tree" in name] == ["after tree 1"]


def test_large_offsets_are_called_a_ranking_unless_they_recalibrate():
    wrapper = make_wrapper([Node(9, offset=-2.5), Node(9, offset=1.0)], [0, 1])
    assert ranking_note(wrapper).startswith("In line 0 of the rules, the odds")
    assert ranking_note(make_wrapper([Node(9, 0.5, 1.0), Node(9, 0.05)], [0, 1])).startswith(
        "In line 1 of"
    )
    assert ranking_note(chain_wrapper(blind=True)) is None
    assert ranking_note(replace(wrapper, fitted=replace(wrapper.fitted, constraints=()))) is None


def test_long_names_that_differ_in_the_middle_stay_distinct():
    names = [f"{'Visits in the last year ' * 3}{to}{' for any reason' * 4}" for to in ("GP", "ER")]
    wrapper = random_wrapper(12, 0, names, [Feature(names[0]), Feature(names[1], ("a", "b", "c"))])
    texts = [text.get_text() for text in draw_tree(wrapper).axes[0].texts]
    for start in ("sex = Visits", "Visits"):
        assert {"GP" in text for text in texts if text.startswith(start)} == {True, False}
    assert max(len(text) for text in texts if "Visits" in text) < 100


@given(st.lists(st.text("ab", max_size=30), unique=True, max_size=6))
def test_shortened_texts_are_as_distinct_as_they_were(middles):
    texts = [f"{'x' * 20}{middle}{'a' * 20}" for middle in middles]
    assert len(set(shortened(texts, 16).values())) == len(texts)
