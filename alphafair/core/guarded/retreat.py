"""Give up steps of growth that put the tolerance out of reach.

With tied scores, a split can move a whole block of rows across the threshold, after which no
offset closes the gap. The tolerance comes before the accuracy that such a step brings.
"""

from dataclasses import fields, replace

import numpy as np

from alphafair.arrays import Floats
from alphafair.core.growth import Growth
from alphafair.core.sample import Sample
from alphafair.core.solvers.tolerance import ToleranceSolver
from alphafair.core.tree import LEAF, Tree

_MOST_TRIES = 32
# Where no iteration meets the tolerance, a gap this much narrower is not worth the steps.
_NEGLIGIBLE = 0.005


def retreat(growth: Growth, sample: Sample, logits: Floats, solver: ToleranceSolver) -> Growth:
    """The latest iteration that meets the tolerance, or else that comes about nearest."""
    tried = []
    for count in np.unique(np.linspace(1, len(growth.steps), _MOST_TRIES).round())[::-1]:
        earlier = _first_steps(growth, int(count))
        tree = earlier.grown
        leaves = tree.route(sample.columns, sample.groups)
        current = tree.alpha[leaves] * logits + tree.offset[leaves]
        lines = solver(current)
        tried.append((solver.excess(current, lines), replace(earlier, lines=lines)))
        if not tried[-1][0]:
            return tried[-1][1]
    least = min(excess for excess, _ in tried)
    return next(earlier for excess, earlier in tried if excess <= least + _NEGLIGIBLE)


def _first_steps(growth: Growth, count: int) -> Growth:
    kept, undone = growth.steps[:count], growth.steps[count:]
    if not undone:
        return growth
    tree = growth.grown
    size = len(tree.roots) + 2 * sum(step.kind == "split" for step in kept)
    arrays = {field.name: getattr(tree, field.name)[:size].copy() for field in fields(Tree)}
    for step in undone:
        if step.node < size:
            arrays["feature"][step.node] = arrays["yes"][step.node] = arrays["no"][step.node] = LEAF
        if step.node == step.group:  # a root, which takes only one step
            arrays["alpha"][step.node], arrays["offset"][step.node] = 1.0, 0.0
    return Growth(Tree(**arrays), kept, "later steps took the gap further from the tolerance")
