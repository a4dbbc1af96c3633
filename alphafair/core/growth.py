"""What a grower returns: the tree, and the steps that replay every iteration."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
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
    """One iteration. ``shifts`` are the groups' offsets after it, where a tolerance sets any."""

    kind: StepKind
    group: int | None = None
    node: int = 0
    shifts: Floats | None = None


@dataclass(frozen=True)
class Growth:
    """``grown`` is the tree without the groups' final ``shifts``."""

    grown: Tree
    steps: Sequence[GrowthStep]
    stop_reason: str
    shifts: Floats | None = None

    @property
    def tree(self) -> Tree:
        if self.shifts is None:
            return self.grown
        shifted = self.grown.offset + self.shifts[self.grown.group_of_node()]
        return replace(self.grown, offset=shifted)

    def replay(
        self, columns: Sequence[Column], scores: Floats, groups: Ints
    ) -> Iterator[tuple[Ints | None, Floats]]:
        """From iteration 0 on: the rows that changed (None for all), and a buffer of all scores."""
        tree = self.grown
        bounds = float(tree.low[0]), float(tree.high[0])
        members = dict(enumerate(rows_by_group(groups, len(tree.roots))))
        alpha, offset = np.ones(len(scores)), np.zeros(len(scores))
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
                alpha[members[node]], offset[members[node]] = tree.alpha[node], tree.offset[node]
            if step.shifts is None:
                current[changed] = correct(
                    scores[changed], alpha[changed], offset[changed], *bounds
                )
                yield changed, current
            else:
                shifts = np.append(step.shifts, 0.0)[groups]  # group −1 stays as it is
                current[:] = correct(scores, alpha, offset + shifts, *bounds)
                yield None, current
