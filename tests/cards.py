"""Wrappers with capped points, made by hand, and their arithmetic written out."""

from dataclasses import replace

import numpy as np
from scored_files import make_wrapper

from alphafair.core.tree import Cap, Node, Question, Tree, category_question
from alphafair.data.features import Feature

CAP = Cap(base=0.1, low=-1.0, high=1.0)
FEATURES = (Feature("age"), Feature("job", ("cook", "médecin")))


def scorecard(cap=CAP, **changes):
    """F has an offset of 0.4. Age has the lines 1 (over 50), 3 and 4; job has 1 (cook) and 2."""
    by_age = [
        Node(100, question=Question(0, 50.0), yes=1, no=2),
        Node(30, offset=0.8),
        Node(70, question=Question(0, 30.0, missing_yes=True), yes=3, no=4),
        Node(45),
        Node(25, offset=-0.9),
    ]
    cooks = category_question(1, [0])
    by_job = [Node(100, question=cooks, yes=1, no=2), Node(40, offset=-0.6), Node(60, offset=0.3)]
    start = make_wrapper([Node(60, offset=0.4), Node(40)], [0, 1], FEATURES, **changes)
    lines = (Tree.from_nodes(nodes, [0], cap) for nodes in (by_age, by_job))
    fitted = replace(start.fitted, method="scorecard", max_move=3.0, lines=40)
    return replace(start, trees=(*start.trees, *lines), fitted=fitted)


def capped_chain():
    """`scorecard`, and in the same run a tree that tests both features."""
    nodes = [
        Node(100, question=category_question(1, [-1, 1]), yes=1, no=2),
        Node(30, question=Question(0, 40.0), yes=3, no=4),
        Node(70, offset=0.05),
        Node(18, offset=0.25),
        Node(12, offset=-0.7),
    ]
    card = scorecard()
    trees = (*card.trees, Tree.from_nodes(nodes, [0], CAP))
    return replace(card, trees=trees, fitted=replace(card.fitted, method="guarded"))


def card_by_hand(score, sex, age, job, cap=CAP):
    """The leaf and the fair score of `scorecard`."""
    by_age = (1, 0.8) if age > 50 else (4, -0.9) if age <= 30 else (3, 0.0)
    by_job = (1, -0.6) if job == "cook" else (2, 0.3)
    points = min(max(cap.base + by_age[1] + by_job[1], cap.low), cap.high)
    odds = score / (1 - score) * np.exp(points + (0.4 if sex == "F" else 0.0))
    return f"{by_age[0]}-{by_job[0]}", odds / (1 + odds)
