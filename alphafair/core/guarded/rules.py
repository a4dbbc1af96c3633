"""Grown rules on all the fitting rows: their margins under some numbers, and their trees."""

from dataclasses import dataclass, replace

import numpy as np

from alphafair.arrays import Floats
from alphafair.core.correction import logit
from alphafair.core.guarded.descent import Numbers
from alphafair.core.guarded.limits import Bounds
from alphafair.core.guarded.newton import followed_by
from alphafair.core.guarded.scale import Scale
from alphafair.core.guarded.shapes import Shape
from alphafair.core.sample import Sample
from alphafair.core.tree import Cap, Node, Tree


@dataclass
class Rules:
    """``unrepaired`` are the margins of the rows of ``sample``: their logits less the boundary."""

    shape: Shape
    sample: Sample
    unrepaired: Floats
    bounds: Bounds
    scale: Scale
    one_tree: bool

    def __post_init__(self) -> None:
        self._places = self.shape.places(self.sample)

    def parts(self, numbers: Numbers) -> tuple[Floats, Floats | float]:
        """The margins without the points, and the points before the clip."""
        outer = (1 + numbers.slope) * self.unrepaired + numbers.offsets.take(self.sample.groups)
        points = self.shape.effect(numbers.values, self._places, self.unrepaired)
        return outer, numbers.base + points

    def margins(self, numbers: Numbers) -> Floats:
        outer, points = self.parts(numbers)
        return np.asarray(outer + np.clip(points, self.bounds.low, self.bounds.high))

    def trees(self, numbers: Numbers, lines: Floats) -> tuple[Tree, ...]:
        """The wrapper's trees, on the vendor's scale. ``lines`` follow, one for each root."""
        trees, bounds = self.shape.trees(numbers.values, self._places), self.bounds
        counts = np.bincount(self.sample.groups, minlength=self.sample.n_groups).tolist()
        first = Tree.from_nodes([Node(count) for count in counts], range(len(counts)))
        if trees and (self.one_tree or self.shape.has_slopes):
            first = trees.pop(0)
            points = np.clip(numbers.base + first.offset, bounds.low, bounds.high)
            first = replace(first, offset=points)
        roots, slopes = first.group_of_node(), first.alpha + numbers.slope
        # The slopes turn about the boundary, and a tree's about 0.
        offsets = first.offset + numbers.offsets[roots] + (1 - slopes) * logit(self.scale.price)
        later, cap = self._centred(trees, numbers.base)
        if cap and not later:
            offsets = offsets + cap.apply(np.zeros(1))
        alpha, offset = followed_by(np.column_stack([slopes, offsets]), lines[roots]).T
        (first,) = self.scale.for_vendor([replace(first, alpha=alpha, offset=offset)], bool(later))
        stretch = float(self.scale.outward[0])
        cap = cap and Cap(*(stretch * each for each in cap))
        return first, *(replace(tree, offset=stretch * tree.offset, cap=cap) for tree in later)

    def _centred(self, trees: list[Tree], base: float) -> tuple[list[Tree], Cap | None]:
        """The trees that ask something, with points that average 0, and the cap on their sum."""
        if not trees or self.shape.has_slopes:
            return trees, None
        centred = []
        for tree in trees:
            mean = float(np.average(tree.offset[tree.leaves], weights=tree.rows[tree.leaves]))
            base += mean
            if tree.questions:
                centred.append(replace(tree, offset=tree.offset - mean))
        return centred, Cap(base, self.bounds.low, self.bounds.high)
