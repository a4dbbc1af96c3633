"""The fast case: one gap between the groups at the roots, closed by one line for each group."""

from itertools import compress

import numpy as np

from alphafair.arrays import Floats
from alphafair.core.guarded.newton import IDENTITY, followed_by
from alphafair.core.guarded.scale import Scale
from alphafair.core.problem import Problem
from alphafair.core.rows import rows_by_group
from alphafair.core.solvers.rate_window import rate_curve, rate_shifts
from alphafair.core.weights import weights_of


def has_window(problem: Problem) -> bool:
    first, *others = problem.constraints
    if others or first.kind != "gap" or first.rate.quantity == "mistake":
        return False
    return np.array_equal(problem.division(first).groups, problem.sample.groups)


def group_lines(problem: Problem, scale: Scale, logits: Floats) -> Floats:
    """Each group's slope and offset for these calibrated logits, of shape (groups, 2)."""
    sample, (constraint,) = problem.sample, problem.constraints
    lines, compared = np.tile(IDENTITY, (sample.n_groups, 1)), problem.compared[constraint]
    if not compared.any():
        return lines
    counted = constraint.rate.counted(sample.outcomes)
    groups = [
        (logits[rows], None if counted is None else counted[rows], weights_of(sample.weights, rows))
        for rows in compress(rows_by_group(sample.groups, sample.n_groups), compared)
    ]
    if constraint.rate.quantity == "score":
        # Imported here, since scipy.optimize takes longer to load than most fits take.
        from alphafair.core.solvers.mean_window import MeanCurve, mean_lines

        slope, offset = scale.outward
        means = [MeanCurve(slope * own + offset, among, mass) for own, among, mass in groups]
        found = mean_lines(means, constraint.bound)
        inside = followed_by(followed_by(scale.outward, found), scale.back_in)
        lines[compared] = np.where((found == IDENTITY).all(axis=1, keepdims=True), found, inside)
    else:
        curves = [rate_curve(*group, scale.price) for group in groups]
        weight = len(logits) if sample.weights is None else float(sample.weights.sum())
        lines[compared, 1] = rate_shifts(curves, constraint.bound, weight)
    return lines
