"""The guarded wrappers that mend probabilities: for the worst groups, or for calibration."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from alphafair.core.growth import OUT_OF_ITERATIONS, Growth, GrowthStep
from alphafair.core.guarded.grower import NOTHING_BEATS_NOISE, Grower, Splitting, Worth
from alphafair.core.guarded.newton import Regression
from alphafair.core.guarded.scale import Scale
from alphafair.core.guarded.targets import group_table, label_regression, shared_chain
from alphafair.core.sample import Sample
from alphafair.core.tree import Tree


@dataclass
class ProbabilityFit:
    """``steps`` is the most steps of growth in each of at most ``trees`` trees."""

    sample: Sample
    splitting: Splitting
    scale: Scale
    trees: int
    steps: int

    def for_worst_groups(self, worth: Worth, staged: bool) -> Growth:
        """Lower the log-loss in the groups that ``worth`` favours."""
        sample, single = self.sample, self.trees == 1
        chain, data = self._shared(self.trees - 1)
        last = Grower(
            self.splitting, chain, data, sample.groups, sample.n_groups, staged and single
        )
        last.grow(self.steps, partial(last.advance, worth))
        trees = last.draft().trees
        if not single:
            return self._as_chain(trees, last.stop_reason)
        stages = [self.scale.for_vendor(draft.trees) for draft in last.stages]
        return Growth(self.scale.for_vendor(trees), last.steps, last.stop_reason, stages)

    def for_calibration(self, attributes: Sequence[Sample]) -> Growth:
        """Trees for all rows, and then a line for each root."""
        chain, data = self._shared(self.trees)
        table = group_table(self.sample, data, attributes, self.splitting.min_leaf)
        reason = OUT_OF_ITERATIONS if len(chain) == self.trees else NOTHING_BEATS_NOISE
        return self._as_chain([*chain, table], reason)

    def _shared(self, trees: int) -> tuple[list[Tree], Regression]:
        data = label_regression(self.sample, self.scale.calibrated(self.sample.scores))
        return shared_chain(self.splitting, data, trees, self.steps)

    def _as_chain(self, trees: list[Tree], stop_reason: str) -> Growth:
        trees = trees if trees[-1].changed or len(trees) == 1 else trees[:-1]
        stages = [self.scale.for_vendor(trees[: end + 1]) for end in range(len(trees))]
        steps = [GrowthStep("split" if tree.questions else "offsets") for tree in trees]
        return Growth(stages[-1], steps, stop_reason, stages)
