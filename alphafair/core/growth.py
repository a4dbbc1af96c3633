"""What a grower returns: the trees, and the steps that replay every iteration."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.chain import correct, transform
from alphafair.core.constraint import Constraint
from alphafair.core.correction import clip_scores
from alphafair.core.sample import Column
from alphafair.core.tree import Tree

StepKind = Literal["start", "split", "offsets"]
Obstacle = Literal["no_features", "max_move", "band", "only_help", "monotone", "size"]
# From iteration 0 on: the rows that changed (None for all), and a buffer of all scores.
Replay = Iterator[tuple[Ints | None, Floats]]

OUT_OF_ITERATIONS = "the iteration limit was reached"


class GrowthStep(NamedTuple):
    """One iteration.

    With the paper's scorings, ``bound`` is the entropy of the group's tree after it, which bounds
    that group's log-loss against its target on the fitting rows (Theorems 1 and 4).
    """

    kind: StepKind
    group: int | None = None
    node: int = 0
    bound: float | None = None


@dataclass(frozen=True)
class Growth:
    """A wrapper's trees, and how they came about.

    Attributes
    ----------
    steps
        The steps of growth, or in a chain one for each tree.
    stages
        If asked for, all the trees after each step. None for a tree of the paper's, whose inner
        nodes keep the α that they had as leaves, so that it holds its own stages.
    conflict
        The constraints that are not met.
    obstacles
        What then stood in their way.
    slope
        What is left of the score's own weight, where a bounded repair had to lower it.
    """

    trees: tuple[Tree, ...]
    steps: Sequence[GrowthStep]
    stop_reason: str
    stages: Sequence[tuple[Tree, ...]] | None = None
    conflict: tuple[Constraint, ...] = ()
    obstacles: tuple[Obstacle, ...] = ()
    slope: float = 1.0

    def replay(
        self, columns: Sequence[Column], groups: Ints, scores: Floats, clip: float | None
    ) -> Replay:
        """Some rows' scores after each iteration. Iteration 0 only clips them."""
        if self.stages is not None:
            if len(self.stages) < len(self.steps):
                raise RuntimeError("Iterations can be replayed only after a staged fit.")
            yield None, clip_scores(scores, clip)
            yield from ((None, transform(trees, columns, groups, scores)) for trees in self.stages)
            return
        (tree,), nodes = self.trees, groups.astype(np.intp)
        current = transform([Tree.unchanging([0], clip)], [], np.zeros_like(groups), scores)
        yield None, current
        for step in self.steps:
            changed = np.flatnonzero(nodes == step.node)
            if step.kind == "split":
                question = tree.questions[step.node]
                answers = question.ask(columns[question.feature].values[changed])
                nodes[changed] = np.where(answers, tree.yes[step.node], tree.no[step.node])
            current[changed] = correct([tree], nodes[changed, None], scores[changed])
            yield changed, current
