"""Grow toward the constraints: their prices become a target and a weight for every row.

This is the paper's own scheme, in which a criterion supplies a measure and a target. A tree that
is grown so finds where a gap is cheapest to close, without predicting anybody's group.
"""

from dataclasses import replace

import numpy as np

from alphafair.arrays import Floats
from alphafair.core.correction import logit
from alphafair.core.guarded.newton import Regression
from alphafair.core.guarded.scale import Scale
from alphafair.core.problem import Problem
from alphafair.metrics import group_means

# Rows within about this many logits of the boundary count most: far from it, no decision turns.
_NEAR = 2.5


def priced(
    problem: Problem, scale: Scale, chances: Floats, data: Regression, prices: Floats
) -> Regression:
    """Targets and weights whose best fit is above the boundary just where selecting a row pays.

    ``prices`` are those of the compared groups' rates, and ``chances`` stand in for the labels
    in those rates.
    """
    extra = _row_prices(problem, scale, chances, data.logits, prices)
    for_yes = data.targets + np.maximum(-extra, 0.0) / (1 - scale.price)
    both = for_yes + 1 - data.targets + np.maximum(extra, 0.0) / scale.price
    weights = both if data.weights is None else both * data.weights
    if any(each.rate.quantity != "score" for each in problem.constraints):
        weights = weights / (1 + ((data.logits - logit(scale.price)) / _NEAR) ** 2) ** 2
    return replace(data, targets=for_yes / both, weights=weights)


def _row_prices(
    problem: Problem, scale: Scale, chances: Floats, logits: Floats, prices: Floats
) -> Floats:
    """What a positive decision for each row costs through the rates."""
    weights, total, first = problem.sample.weights, np.zeros(len(logits)), 0
    for constraint, compared in problem.compared.items():
        own, first = prices[first : first + compared.sum()], first + int(compared.sum())
        if not own.any():
            continue
        groups, n_groups = problem.division(constraint)
        form = constraint.rate.coefficients()[[0, 2]]
        counts, slope = (if_no + (if_yes - if_no) * chances for if_no, if_yes in form)
        mass = np.bincount(groups, weights, n_groups)
        shares = group_means(counts, groups, n_groups, weights) * mass / mass.sum()
        per_row = np.zeros(n_groups)
        per_row[compared] = own / shares[compared]
        if constraint.rate.quantity == "score":
            scores = scale.scores(logits)
            slope *= scale.outward[0] * scores * (1 - scores)
        total += per_row[groups] * slope
    return total
