"""A small file of scores, and wrappers made by hand, for the tests of files and explanations."""

from dataclasses import replace

import numpy as np
import pandas as pd

from alphafair.core.constraint import Constraint
from alphafair.core.tree import Node, Question, Tree, category_question
from alphafair.data.features import Feature
from alphafair.data.grouping import GroupColumn, Grouping
from alphafair.model.proxy import Proxy
from alphafair.model.wrapper import ColumnRoles, FitRecord, Wrapper
from alphafair.rates import TRUE_POSITIVE

ROLES = ColumnRoles("score", "y")


def scored_frame(rows=60, seed=0):
    random = np.random.default_rng(seed)
    scores = random.uniform(0.02, 0.98, rows).round(3)
    return pd.DataFrame(
        {
            "score": scores,
            "y": (random.random(rows) < scores).astype(int),
            "age": random.integers(18, 70, rows),
            "sex": random.choice(["F", "M"], rows),
            "job": random.choice(["cook", "clerk", "médecin"], rows),
        }
    )


def make_wrapper(nodes, roots, features=(), groups=("F", "M"), proxy=None, roles=ROLES):
    grouping = Grouping((GroupColumn("sex"),), tuple((name,) for name in groups))
    record = FitRecord(
        {"eoo": {}},
        "guarded",
        None,
        100,
        2,
        "made by hand",
        (Constraint(TRUE_POSITIVE, 0.02),),
        (None,),
    )
    tree = Tree.from_nodes(nodes, roots)
    return Wrapper((tree,), tuple(features), grouping, proxy, 0.5, record, roles)


def small_wrapper(**changes):
    """M is unchanged (leaf 1). F: over 30 or no age is leaf 2; else cooks 4, and the rest 5."""
    nodes = [
        Node(60, question=Question(0, 30.0, missing_yes=True), yes=2, no=3),
        Node(40),
        Node(25, alpha=2.0, offset=0.5),
        Node(35, question=category_question(1, [0]), yes=4, no=5),
        Node(15, alpha=0.5, offset=-1.0),
        Node(20, alpha=-1.0, low=-1.0, high=1.0),
    ]
    return make_wrapper(nodes, [0, 1], [Feature("age"), Feature("job", ("cook",))], **changes)


def chain_wrapper(blind=False):
    """`small_wrapper`, then a tree for all rows that tests a set, then a table by group."""
    small = small_wrapper()
    jobs = category_question(1, [-1, 0, 1])
    nodes = [Node(100, question=jobs, yes=1, no=2), Node(70, alpha=0.8, offset=0.3), Node(30)]
    by_job = Tree.from_nodes(nodes, [0])
    features = (Feature("age"), Feature("job", ("cook", "médecin")))
    if blind:
        nodes = [
            Node(100, question=Question(0, 45.0), yes=1, no=2),
            Node(45, offset=-0.4),
            Node(55),
        ]
        trees = (by_job, Tree.from_nodes(nodes, [0]))
        return replace(small, trees=trees, features=features, grouping=Grouping((), ((),)))
    by_group = Tree.from_nodes([Node(60, offset=-0.25), Node(40)], [0, 1])
    return replace(small, trees=(*small.trees, by_job, by_group), features=features)


def clerks_are_men():
    nodes = [Node(100, question=category_question(0, [0]), yes=1, no=2), Node(40), Node(60)]
    return Proxy(Tree.from_nodes(nodes, [0]), (Feature("job", ("clerk",)),), np.array([0, 1, 0]))


def by_hand(score, sex, age, job):
    """The leaf and the fair score of `small_wrapper`."""
    if sex == "M":
        return 1, score
    odds = score / (1 - score)
    if not age <= 30:
        leaf, odds = 2, odds**2 * np.exp(0.5)
    elif job == "cook":
        leaf, odds = 4, odds**0.5 / np.e
    else:
        leaf, odds = 5, 1 / np.clip(odds, 1 / np.e, np.e)
    return leaf, odds / (1 + odds)


def staff(rows, seed):
    """The score knows nothing of income and job, which matter, and is too low for group F."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"g": random.choice(["F", "M"], rows)})
    frame["job"] = random.choice(["nurse", "cook", "driver", "clerk"], rows)
    wealth, skill = random.normal(size=(2, rows))
    frame["income"] = np.exp(11 + wealth / 2).round()
    lift = wealth + frame.job.map({"nurse": 1.5, "cook": -1.5}).fillna(0)
    frame["y"] = (random.logistic(size=rows) < skill + lift).astype(int)
    return frame.assign(score=1 / (1 + np.exp((frame.g == "F") - skill)))
