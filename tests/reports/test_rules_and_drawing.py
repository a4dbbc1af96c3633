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
from scored_files import make_wrapper, small_wrapper

from alphafair.core.tree import Node, Question
from alphafair.data.features import Feature
from alphafair.errors import AlphaFairError
from alphafair.reports.explain.rules import decision_text, leaf_rules, rules_text
from alphafair.reports.explain.tree_drawing import MAX_DRAWN_LEAVES, draw_tree

FEATURES = [Feature("x"), Feature("kind", ("a", "b", "c"))]
QUESTIONS = [
    *(
        Question(0, cut, missing_yes=missing)
        for cut in (0.0, 1.0, 2.0)
        for missing in (True, False)
    ),
    Question(0, math.inf, missing_yes=True),
    *(Question(1, float(code), categorical=True) for code in (-1, 0, 1, 2)),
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
        return (value in re.findall(r"\b[abc]\b", condition)) == (" = " in condition)
    return eval(condition.replace("≤", "<="), {"x": value})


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


def test_effects_and_decision_points():
    wrapper = small_wrapper()
    rules = leaf_rules(wrapper)
    assert [(rule.leaf, rule.effect, decision_text(rule, wrapper)) for rule in rules] == [
        (2, "sharpens", f"decision 1 for a score above {1 / (1 + math.exp(0.25)):.4g}"),
        (4, "dampens", f"decision 1 for a score above {1 / (1 + math.exp(-2)):.4g}"),
        (5, "reverses", "decision 1 for a score below 0.5"),
        (1, "unchanged", "decision 1 for a score above 0.5"),
    ]
    assert decision_text(rules[2], replace(wrapper, threshold=0.9)) == "the decision is always 0"


@pytest.mark.parametrize(
    "wrapper",
    [
        random_wrapper(1, 0),
        random_wrapper(33, 1, ["F", "M", "W" * 90], [Feature("W" * 90), FEATURES[1]]),
        random_wrapper(33, 2, chain=True),
        random_wrapper(55, 3, [f"g{number}" for number in range(50)]),
    ],
    ids=["one leaf", "long names", "one chain", "50 groups"],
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
    names = ["<b>", r"$\x$", "a_b%", "=1+1", "a\x1b[2Jb"]
    wrapper = random_wrapper(5, 0, names)
    shown = [f"sex = {name}" for name in [*names[:4], r"a\x1b[2Jb"]]
    figure = draw_tree(wrapper)
    # Mathtext would fail on \x, also outside our own style.
    FigureCanvasAgg(figure).draw()
    assert set(shown) <= {text.get_text() for text in figure.axes[0].texts}
    assert all(name in rules_text(wrapper) for name in shown)


def test_a_tree_too_large_for_a_page_is_refused():
    with pytest.raises(AlphaFairError, match="Read its rules"):
        draw_tree(random_wrapper(MAX_DRAWN_LEAVES + 1, 0))
