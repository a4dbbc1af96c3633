"""What a grower returns: the tree, and the steps that replay every iteration."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.correction import correct
from alphafair.core.rows import divide, rows_by_group
from alphafair.core.sample import Column
from alphafair.core.tree import Tree

StepKind = Literal["start", "split", "offsets"]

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
    """A tree of the paper's, whose inner nodes keep the α that they had as leaves."""

    tree: Tree
    steps: Sequence[GrowthStep]
    stop_reason: str

    def replay(
        self, columns: Sequence[Column], scores: Floats, groups: Ints
    ) -> Iterator[tuple[Ints | None, Floats]]:
        """From iteration 0 on: the rows that changed (None for all), and a buffer of all scores."""
        tree = self.tree
        bounds = float(tree.low[0]), float(tree.high[0])
        members = dict(enumerate(rows_by_group(groups, len(tree.roots))))
        alpha = np.ones(len(scores))
        current = correct(scores, 1.0, 0.0, *bounds)
        yield None, current
        for step in self.steps:
            changed = members[step.node]
            relabelled = [step.node] if step.kind == "start" else []
            if step.kind == "split":
                question = tree.question(step.node)
                answers = question.ask(columns[question.feature].values[changed])
                relabelled = [int(tree.yes[step.node]), int(tree.no[step.node])]
                members.update(zip(relabelled, divide(changed, answers), strict=True))
                del members[step.node]
            for node in relabelled:
                alpha[members[node]] = tree.alpha[node]
            current[changed] = correct(scores[changed], alpha[changed], 0.0, *bounds)
            yield changed, current
