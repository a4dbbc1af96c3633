"""The last tree of a guarded wrapper: grown with the sample's roots, then given its offsets."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.growth import OUT_OF_ITERATIONS, GrowthStep
from alphafair.core.guarded.grower import Grower
from alphafair.core.guarded.newton import Regression, followed_by
from alphafair.core.tree import Tree


class Draft(NamedTuple):
    """Trees on the calibrated scale, the rows of the last one's leaves, and all rows' logits."""

    trees: list[Tree]
    members: dict[int, Ints]
    logits: Floats

    def with_lines(self, lines: Floats) -> list[Tree]:
        """The trees, with a further line, of shape (leaves, 2), after each leaf of the last."""
        *earlier, last = self.trees
        own, leaves = np.column_stack([last.alpha, last.offset]), list(self.members)
        own[leaves] = followed_by(own[leaves], lines)
        return [*earlier, replace(last, alpha=own[:, 0], offset=own[:, 1])]


@dataclass
class LastTree:
    """A tree that grows on the end of ``chain``, with a record of its steps.

    Attributes
    ----------
    labels
        What the finished leaves are fitted to, if not to what the tree was grown toward.
    stages
        If ``staged``, a draft after each step.
    """

    chain: list[Tree]
    grower: Grower
    staged: bool
    labels: Regression | None = None
    steps: list[GrowthStep] = field(default_factory=list)
    stages: list[Draft] = field(default_factory=list)
    stop_reason: str = OUT_OF_ITERATIONS
    _latest: Draft | None = None

    @property
    def draft(self) -> Draft:
        if self._latest is None:
            tree, logits = self.grower.fitted(self.labels)
            self._latest = Draft([*self.chain, tree], self.grower.members(), logits)
        return self._latest

    def extend(self, most: int, advance: Callable[[], GrowthStep | str]) -> None:
        """Take steps until there are ``most`` in all, or ``advance`` says why there is none."""
        self.stop_reason = OUT_OF_ITERATIONS
        while len(self.steps) < most:
            if isinstance(step := advance(), str):
                self.stop_reason = step
                return
            self.steps.append(step)
            self._latest = None
            if self.staged:
                self.stages.append(self.draft)
